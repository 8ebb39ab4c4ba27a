"""The level schedule of `minimize`: which relaxations to try, in which order."""

from collections.abc import Iterator
from math import comb

from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.prover.lasserre import Level

_MAX_DEGREE_INCREASE = 10
_MAX_INEQUALITY_PAIRS = 600


def compute_min_degree(problem: PolynomialProblem) -> int:
    """Return the least positive even degree that is at least the degree of each polynomial of `problem`."""
    degree = max(2, *(polynomial.degree for polynomial in problem.polynomials))
    return degree + degree % 2


def iterate_levels(problem: PolynomialProblem, is_compact: bool) -> Iterator[Level]:
    """Yield levels in ascending order of degree. Denominators are used only if `is_compact` is false."""
    min_degree, degrees = compute_min_degree(problem), sorted(g.degree for g in problem.inequalities)
    for degree in range(min_degree, min_degree + _MAX_DEGREE_INCREASE + 1, 2):
        has_pairs = 0 < comb(len(degrees), 2) <= _MAX_INEQUALITY_PAIRS and sum(degrees[:2]) <= degree
        # Without constraints, a higher degree helps only with a denominator.
        if problem.constraints or degree == min_degree:
            yield Level(degree)
        if has_pairs:
            yield Level(degree, 2)
        if degree > min_degree and not is_compact:
            yield Level(degree, 1 + has_pairs, (degree - problem.objective.degree) // 2)
