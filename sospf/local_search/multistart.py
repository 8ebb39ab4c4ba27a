"""The multistart driver: Newton descent on a `PolynomialProblem` from a batch of initial points.

Each inequality g >= 0 becomes the equation g = s² in a slack variable s, so that the feasible set is a variety.
"""

import math
from functools import cached_property
from typing import NamedTuple

from sospf.algebra.arrays import FloatArray
from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.kernel import Polynomial

from .newton import NewtonDescent


class LocalMinima(NamedTuple):
    """The feasible points that descent reached, one per row, in ascending order of `values`."""

    points: FloatArray
    values: FloatArray
    lifted_points: FloatArray  # `points`, followed by the slack variables.


class Multistart:
    """Local minimization of `problem`.

    `polynomials` holds the objective, the inequalities as equations with slack variables, and the equations.
    `unknowns` holds `problem.names`, then the slack variables.
    """

    def __init__(self, problem: PolynomialProblem) -> None:
        slacks = [f"slack {k}" for k in range(len(problem.inequalities))]
        lifted = [Polynomial({**g.terms, (s, s): -1}) for g, s in zip(problem.inequalities, slacks, strict=True)]
        self.polynomials, self.unknowns = [problem.objective, *lifted, *problem.equations], [*problem.names, *slacks]

    @cached_property
    def newton_descent(self) -> NewtonDescent:
        return NewtonDescent(self.polynomials, self.unknowns)

    def find_minima(
        self, starts: FloatArray, iterations: int = 60, target: float = -math.inf, deadline: float = math.inf
    ) -> LocalMinima:
        """Descend from each row of `starts`, until a value is below `target` or `iterations` steps are done."""
        lifted, values = self.newton_descent.find_minima(
            self.newton_descent.append_slacks(starts), iterations, target, deadline
        )
        return LocalMinima(lifted[:, : starts.shape[1]], values, lifted)
