"""Exact counterexamples in few variables: assign one variable at a time, with a sample between each two real roots.

No projection polynomials are computed beyond linear ones, so the search is incomplete, but it is exact at any degree.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations

from flint import fmpq, fmpq_poly

from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.compiler.polynomial_problem import Constraint
from sospf.kernel import Formula, Polynomial, rules

from ..linear_projection import project_linear_facts

MAX_VARIABLES = 5
_MAX_ORDERS = 24
_MAX_NODES_PER_ORDER = 120
_MAX_DEGREE = 100
_DEFAULT_VALUES = (fmpq(1), fmpq(0), fmpq(-1), fmpq(1, 16), fmpq(10), fmpq(-10))

type Point = dict[str, fmpq]


def iterate_cell_samples(constraints: Sequence[Constraint], names: Sequence[str]) -> Iterator[Point | None]:
    """Yield rational points that satisfy `constraints`, and None after each unit of work."""
    if len(names) > MAX_VARIABLES or any(g.degree > _MAX_DEGREE for g, _ in constraints):
        return
    linear = [rules.assume(Formula(g, relation, 0)) for g, relation in constraints if g.degree <= 1]
    orders = list(permutations(names))
    for order in orders[:: -(-len(orders) // _MAX_ORDERS)]:
        facts = [fact for count in range(1, len(order)) for fact in project_linear_facts(linear, order[:count])]
        implied = [(fact.conclusion.polynomial, fact.conclusion.relation) for fact in facts]
        steps = _extend_point([*constraints, *implied], order, {})
        yield from (step for step, _ in zip(steps, range(_MAX_NODES_PER_ORDER), strict=False))


def _extend_point(constraints: list[Constraint], names: Sequence[str], point: Point) -> Iterator[Point | None]:
    if any(g.value is not None and not rules.satisfies_relation(g.value, relation) for g, relation in constraints):
        return
    if not names:
        yield point
        return
    name = names[0]
    own = [(_to_univariate(g), relation) for g, relation in constraints if g.variables == [name]]
    others = [(g, relation) for g, relation in constraints if g.variables not in ([], [name])]
    samples = _list_samples([g for g, _ in own])
    yield None
    for value in samples:
        if all(rules.satisfies_relation(g(value), relation) for g, relation in own):
            values = {name: Polynomial.from_constant(value)}
            reduced = [(g.substitute(values), relation) for g, relation in others]
            yield from _extend_point(reduced, names[1:], point | {name: value})


def _to_univariate(polynomial: Polynomial) -> fmpq_poly:
    coefficients = {len(monomial): value for monomial, value in polynomial.terms.items()}
    return fmpq_poly([coefficients.get(k, 0) for k in range(polynomial.degree + 1)])


def list_real_roots(polynomial: Polynomial) -> list[tuple[fmpq, bool]]:
    """List the real roots of a univariate `polynomial`, each with whether it is exact or only a float approximation."""
    factors = [factor for factor, _ in _to_univariate(polynomial).factor()[1]]
    exact = [(-g[0] / g[1], True) for g in factors if g.degree() == 1]
    return exact + [(root, False) for root in _approximate_real_roots([g for g in factors if g.degree() > 1])]


def _approximate_real_roots(polynomials: list[fmpq_poly]) -> list[fmpq]:
    real_parts = (float(z.real) for g in polynomials for z, _ in g.complex_roots() if z.imag == 0)
    return sorted({float_to_rational(root) for root in real_parts if abs(root) < 1e300})


def _list_samples(polynomials: list[fmpq_poly]) -> list[fmpq]:
    """List points in the middle and near the ends of each interval between real roots, and the rational roots."""
    if not (roots := _approximate_real_roots(polynomials)):
        return list(_DEFAULT_VALUES)
    ends = [roots[0] - 2 * (1 + abs(roots[0])), *roots, roots[-1] + 2 * (1 + abs(roots[-1]))]
    interior = [
        find_simplest_rational(low + (high - low) * part, (high - low) * min(part, 1 - part) / 2)
        for part in (fmpq(1, 2), fmpq(1, 1000), fmpq(999, 1000))
        for low, high in pairwise(ends)
    ]
    return list(dict.fromkeys([*interior, *(root for g in polynomials for root, _ in g.roots())]))
