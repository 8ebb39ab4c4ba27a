"""The kinds of identity that the search tries: their Gram programs, and the theorem that a solution gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import combinations_with_replacement, islice
from math import prod

from sospf.algebra.polynomials import evaluate_polynomial
from sospf.compiler.blocks import ONE, ZERO, Block, Multiple
from sospf.compiler.gram_program import GramProgram
from sospf.compiler.passes.block_selection import Passes
from sospf.compiler.polynomial_problem import PolynomialProblem, assemble_pruned_program
from sospf.kernel import Formula, Monomial, Polynomial, Theorem, rules
from sospf.rounding.derivation import add_theorems, derive_goal, derive_weighted_squares
from sospf.rounding.gram_rounding import ExactSolution

from .polyhedra import sample_feasible_points
from .task import ProofTask, assume_polynomial

_MAX_STRICT_PRODUCTS = 200


class Form(Enum):
    """σ stands for sums of squares times products of the inequalities, plus multiples of the equations."""

    DIRECT = "f = σ"
    MULTIPLIER = "s·f = σ"
    EMPTY = "-1 = σ"


@dataclass(frozen=True)
class Ansatz:
    """The form, total degree and options of one identity."""

    form: Form
    degree: int
    products: int = 1  # The maximum number of inequalities in one product.
    graded: bool = True  # Whether to keep only terms of the goal's weight, where the statement is homogeneous.
    sparse: bool = False  # Whether each square is restricted to one clique of variables that occur together.

    def __str__(self) -> str:
        options = {
            "unknown multiplier": self.form is Form.MULTIPLIER,
            "clash of hypotheses": self.form is Form.EMPTY,
            f"products of {self.products} hypotheses": self.products > 1,
            "terms of all weights": not self.graded,
            "cliques": self.sparse,
        }
        return ", ".join([f"degree {self.degree}", *(label for label, is_set in options.items() if is_set)])


class Identity:
    """The Gram program of `ansatz` for `task`.

    For a multiplier s, the negated goal -f is added to the inequalities and 0 = σ is solved; the terms that contain
    -f once sum to s. A solution is a proof only if it satisfies `required_groups`.
    """

    def __init__(self, task: ProofTask, ansatz: Ansatz) -> None:
        self.task, self.ansatz = task, ansatz
        f, relation = task.objective, task.goal.relation
        is_direct, has_multiplier = ansatz.form is Form.DIRECT, ansatz.form is Form.MULTIPLIER
        negation = [assume_polynomial(-f, ">=" if relation == ">" else ">")] if has_multiplier else []
        self.inequalities, self.negation_index = [*task.inequality_theorems, *negation], len(task.inequalities)
        self.uses_density = has_multiplier and relation == ">=" and task.is_affine
        self._is_strict = not is_direct or relation == ">"
        conclusions = (fact.conclusion for fact in (*task.facts, *negation))
        problem = PolynomialProblem.from_formulas(f if is_direct else ZERO, conclusions, task.names)
        products = min(ansatz.products, len(task.inequalities)) + has_multiplier
        plan = problem.select_blocks(ansatz.degree, products, Passes(correlative=ansatz.sparse), [()] * self._is_strict)
        blocks = [] if relation == "=" and is_direct else plan.blocks
        if self._is_strict and not self.uses_density:
            blocks = [*blocks, *self._generate_strict_blocks(problem.inequalities)]
        blocks, multiples = self._filter_bases(blocks, plan.multiples)
        self.unpruned_sizes = [block.size for block in blocks]
        assemble = assemble_pruned_program if problem.constraints else GramProgram
        self.program = assemble(problem.objective, blocks, multiples, plan.quotient)

    @property
    def required_groups(self) -> list[list[int]]:
        """Groups of block indices. A solution must have a nonzero block in each group."""
        return (
            [[k for k, block in enumerate(self.program.blocks) if self._is_strict_block(block)]]
            if self._is_strict
            else []
        )

    def is_satisfied_by(self, solution: ExactSolution) -> bool:
        return all(any(solution.squares[k] for k in group) for group in self.required_groups)

    def _generate_strict_blocks(self, polynomials: list[Polynomial]) -> Iterator[Block]:
        """Yield a 1×1 block for each product of strict inequalities, including powers and the empty product."""
        strict = [k for k, fact in enumerate(self.inequalities) if fact.conclusion.relation == ">"]
        origins = (
            origin
            for length in range(self.ansatz.degree + 1)
            for origin in islice(combinations_with_replacement(strict, length), 50 * _MAX_STRICT_PRODUCTS)
            if self._allows_degree(sum(polynomials[k].degree for k in origin))
        )
        for origin in islice(origins, _MAX_STRICT_PRODUCTS):
            yield Block(prod((polynomials[k] for k in origin), start=ONE), [()], origin)

    def _allows_degree(self, degree: int) -> bool:
        ansatz = self.ansatz
        exact = ansatz.graded and ansatz.form is not Form.EMPTY and self.task.is_homogeneous
        return degree == ansatz.degree if exact else degree <= ansatz.degree

    def _is_strict_block(self, block: Block) -> bool:
        origin = _get_origin(block)
        if self.uses_density:
            return self.negation_index in origin
        return list(block.basis) == [()] and all(self.inequalities[k].conclusion.relation == ">" for k in origin)

    def _filter_bases(self, blocks: list[Block], multiples: list[Multiple]) -> tuple[list[Block], list[Multiple]]:
        """Remove duplicate blocks, and monomials that have the wrong weight or that an equation sets to 0."""
        has_goal_weight = self._build_weight_filter()
        zeros = [m for h in self.task.equations if len(h.terms) == 1 for m in h.terms if m]

        def filter_basis(factor: Polynomial, basis: Sequence[Monomial], power: int) -> list[Monomial]:
            leading = next(iter(factor.terms), ())
            nonzero = (m for m in basis if not any(all(m.count(x) >= zero.count(x) for x in zero) for zero in zeros))
            return [m for m in nonzero if has_goal_weight(leading + m * power)] if has_goal_weight else list(nonzero)

        blocks = [replace(block, basis=filter_basis(block.multiplier, block.basis, 2)) for block in blocks]
        blocks = list({(block.origin, tuple(block.basis)): block for block in blocks if block.size}.values())
        if has_goal_weight:
            multiples = [
                replace(m, basis=[b for b in m.basis if has_goal_weight(next(iter(m.polynomial.terms)) + b)])
                for m in multiples
            ]
        return blocks, multiples

    def _build_weight_filter(self) -> Callable[[Monomial], bool] | None:
        task, ansatz = self.task, self.ansatz
        if not ansatz.graded or ansatz.form is Form.EMPTY:
            return None
        if ansatz.form is Form.MULTIPLIER and task.is_homogeneous:
            return lambda monomial: len(monomial) == ansatz.degree
        if ansatz.form is Form.MULTIPLIER:
            if not (names := task.cone_variables):
                return None
            degree = sum(x in names for x in next(iter(task.objective.terms))) + ansatz.degree - task.objective.degree
            return lambda monomial: sum(x in names for x in monomial) == degree
        if not task.facts or (weights := task.grading_weights) is None:
            return None
        goal = sum(weights[name] for name in next(iter(task.objective.terms)))
        return lambda monomial: sum(weights[name] for name in monomial) == goal

    def derive_theorem(self, solution: ExactSolution, deadline: float) -> Theorem | None:
        """Derive the goal from `solution`. Return None if the multiplier is 0 on the whole feasible set."""
        task, goal = self.task, self.task.goal
        if self.ansatz.form is Form.DIRECT:
            return self._derive_formula(solution, goal)
        if self.ansatz.form is Form.EMPTY:
            return self._derive_by_contradiction(solution)
        parts, remainder = [], list(solution.squares)
        for k, (block, squares) in enumerate(zip(self.program.blocks, solution.squares, strict=True)):
            if squares and self.negation_index in (origin := _get_origin(block)):
                factors = [self.inequalities[j] for j in origin if j != self.negation_index]
                if len(origin) - len(factors) > 1:
                    return self._derive_by_cases(solution)
                parts += derive_weighted_squares(squares, factors)
                remainder[k] = None
        multiplier = add_theorems(parts)
        is_positive = multiplier.conclusion.relation == ">"
        if not self.uses_density and not (is_positive and goal.relation == ">="):
            return self._derive_by_cases(solution)
        claim = Formula(multiplier.conclusion.difference * goal.difference, ">=", 0)
        scaled = self._derive_formula(ExactSolution(remainder, solution.free), claim)
        if is_positive:
            return rules.divide(scaled, multiplier, goal)
        points = sample_feasible_points(task.hypotheses, task.names, deadline)
        point = next((point for point in points if evaluate_polynomial(multiplier.conclusion.polynomial, point)), None)
        return None if point is None else rules.density(scaled, multiplier, goal, point)

    def _derive_formula(self, solution: ExactSolution, formula: Formula) -> Theorem:
        return derive_goal(self.program, solution, formula, self.inequalities, self.task.equation_theorems)

    def _derive_by_contradiction(self, solution: ExactSolution) -> Theorem:
        return rules.absurd(self._derive_formula(solution, Formula(0, ">", 0)), self.task.goal)

    def _derive_by_cases(self, solution: ExactSolution) -> Theorem:
        """Split on the goal: its negation gives the contradiction in `solution`."""
        goal, f = self.task.goal, self.task.objective
        refuted = self._derive_by_contradiction(solution)
        if goal.relation == ">":
            return rules.cases(refuted, assume_polynomial(f, ">"), -f)
        return rules.cases(rules.restate(assume_polynomial(f, ">="), goal), refuted, f)


def _get_origin(block: Block) -> tuple[int, ...]:
    assert isinstance(block.origin, tuple)
    return block.origin
