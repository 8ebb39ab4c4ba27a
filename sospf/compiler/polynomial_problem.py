"""The problem type that proof search, refutation, minimization and SoS programs share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self

from sospf.kernel import Formula, Monomial, Polynomial

from .blocks import Block, Multiple
from .gram_program import GramProgram
from .passes.block_selection import Passes, Plan, select_blocks
from .passes.quotient import Quotient
from .passes.sparsity import prune_blocks

Constraint = tuple[Polynomial, str]  # A polynomial and its relation to 0: ">=", ">" or "=".

_MAX_SHIFTED_VARIABLES = 100
_MAX_SHIFTED_TERMS = 150_000  # Before like terms are collected.


@dataclass(eq=False)
class PolynomialProblem:
    """An `objective` on the set that `constraints` define, in the variables `names`. Treat it as immutable."""

    objective: Polynomial
    constraints: Sequence[Constraint]
    names: Sequence[str]

    @staticmethod
    def from_formulas(objective: Polynomial, hypotheses: Iterable[Formula], names: Sequence[str]) -> PolynomialProblem:
        """Create the problem whose constraints are `hypotheses`."""
        return PolynomialProblem(objective, [(h.polynomial, h.relation) for h in hypotheses], names)

    @cached_property
    def inequalities(self) -> list[Polynomial]:
        return [g for g, relation in self.constraints if relation != "="]

    @cached_property
    def equations(self) -> list[Polynomial]:
        return [h for h, relation in self.constraints if relation == "="]

    @cached_property
    def polynomials(self) -> list[Polynomial]:
        """The objective, then the inequalities, then the equations."""
        return [self.objective, *self.inequalities, *self.equations]

    @cached_property
    def can_shift(self) -> bool:
        """Whether a shift of the origin, which makes the polynomials dense, is within the size limits."""
        term_counts = (prod(m.count(name) + 1 for name in set(m)) for p in self.polynomials for m in p.terms)
        return len(self.names) <= _MAX_SHIFTED_VARIABLES and sum(term_counts) <= _MAX_SHIFTED_TERMS

    def map_polynomials(self, function: Callable[[Polynomial], Polynomial]) -> Self:
        """Return a copy with `function` applied to the objective and to each constraint."""
        constraints = [(function(g), relation) for g, relation in self.constraints]
        return replace(self, objective=function(self.objective), constraints=constraints)

    def partition_by_relation[T](self, items: Sequence[T]) -> tuple[list[T], list[T]]:
        """Split `items`, one per constraint, into those of the inequalities and those of the equations."""
        pairs = list(zip(items, self.constraints, strict=True))
        return [item for item, c in pairs if c[1] != "="], [item for item, c in pairs if c[1] == "="]

    def select_blocks(
        self, degree: int, products: int = 1, passes: Passes | None = None, extra_support: Iterable[Monomial] = ()
    ) -> Plan:
        """Select the unknowns of objective = Σ squares · products of inequalities + Σ multiples of equations.

        The parameters are those of `passes.block_selection.select_blocks`.
        """
        operands = self.objective, self.inequalities, self.equations
        return select_blocks(*operands, degree, products=products, passes=passes, extra_support=extra_support)


def assemble_pruned_program(
    goal: Polynomial, blocks: Sequence[Block], multiples: Sequence[Multiple], quotient: Quotient | None = None
) -> GramProgram:
    """Assemble a Gram program without the basis elements whose diagonal entry is forced to 0.

    With such an element the program has no positive definite solution to round.
    """
    program = GramProgram(goal, blocks, multiples, quotient)
    pruned = prune_blocks(program)
    if sum(block.size for block in pruned) == sum(block.size for block in blocks):
        return program
    return GramProgram(goal, pruned, multiples, quotient)
