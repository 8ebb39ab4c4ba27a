"""One Lasserre relaxation of a minimization problem, built in transformed coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq

from sospf.compiler.affine_transform import AffineTransform
from sospf.compiler.blocks import ONE, Multiple
from sospf.compiler.expectation import PseudoExpectation
from sospf.compiler.passes.block_selection import Passes
from sospf.compiler.polynomial_problem import PolynomialProblem, assemble_pruned_program
from sospf.kernel import Formula, Polynomial, Theorem, as_term, rules
from sospf.rounding.derivation import derive_goal, multiply_theorems
from sospf.rounding.gram_rounding import ExactSolution
from sospf.sdp.problem import Solution

from .errors import require_kernel_agreement


class Level(NamedTuple):
    """(1 + Σx²)^power · (f - bound) = squares times products of up to `products` inequalities, within a degree."""

    degree: int
    products: int = 1
    power: int = 0

    def __str__(self) -> str:
        extras = ["products of hypotheses"] * (self.products > 1) + ["a denominator"] * (self.power > 0)
        return f"degree {self.degree}" + (f" with {' and '.join(extras)}" if extras else "")


class LasserreRelaxation:
    """The relaxation of "minimize `objective` under `hypotheses`" at `level`, in the coordinates of `transform`.

    `program` maximizes its first free unknown, which is the bound minus `offset`.
    """

    def __init__(
        self,
        objective: Polynomial,
        hypotheses: Sequence[Formula],
        transform: AffineTransform,
        level: Level,
        passes: Passes | None,
    ) -> None:
        self.transform, self.power = transform, level.power
        transformed = transform.transform_polynomial(objective)
        self.offset = transformed.terms.get((), fmpq(0))
        self.objective = transformed - self.offset
        self.denominator = (ONE + Polynomial({(name, name): 1 for name in transform.names})) ** level.power
        goal, facts = self.denominator * self.objective, [transform.assume_hypothesis(h) for h in hypotheses]
        problem = PolynomialProblem.from_formulas(goal, (fact.conclusion for fact in facts), transform.names)
        self.inequalities, self.equations = problem.partition_by_relation(facts)
        plan = problem.select_blocks(level.degree, level.products, passes, self.denominator.terms)
        multiples = [Multiple(self.denominator, cost=-1), *plan.multiples]
        self.signs, self.program = plan.signs, assemble_pruned_program(goal, plan.blocks, multiples, plan.quotient)

    def build_expectation(self, solution: Solution, for_user: bool = False) -> PseudoExpectation:
        """Return the moments of `solution` in the transformed variables or, if `for_user`, in the original ones."""
        y = solution.y / solution.y[0] if self.power and solution.y[0] > 0 else solution.y
        return PseudoExpectation(self.program, y, self.signs, self.transform.old_variables if for_user else None)

    @require_kernel_agreement()
    def derive_theorem(self, exact: ExactSolution) -> Theorem:
        """Derive objective ≥ bound from `exact`, in the original variables."""
        excess = self.objective - exact.free[0]
        goal = as_term(self.denominator * excess) >= 0
        theorem = derive_goal(self.program, exact, goal, self.inequalities, self.equations)
        if self.power:
            base = rules.add(
                rules.number(1), *(rules.square(Polynomial.from_variable(x)) for x in self.transform.names)
            )
            theorem = rules.divide(theorem, multiply_theorems([base] * self.power), as_term(excess) >= 0)
        return self.transform.restore_theorem(theorem)
