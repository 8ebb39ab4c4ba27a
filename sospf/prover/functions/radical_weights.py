"""Selects the root by which a sum of radicals is multiplied, and the number field of its bounds.

A rational function can bound a root tightly only where the root has a value in the field of its coefficients.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import lcm
from typing import NamedTuple

from flint import fmpq

from sospf.algebra.automorphisms import Renaming
from sospf.algebra.polynomials import compute_primitive_part, evaluate_polynomial
from sospf.kernel import Polynomial
from sospf.kernel.rules import satisfies_relation
from sospf.local_search.rational_points import Point, find_rational_roots

from .radical_sums import RadicalSum
from .radical_terms import UNIT_WEIGHT, Product, Radical

_MAX_ENUMERATED_VARIABLES = 5
_MAX_BITS = 500  # Of a value that is converted to a float.
_MAX_WEIGHT_ORDER = 4


class Weighting(NamedTuple):
    """The goal is multiplied by `weight`. The bounds have coefficients in ℚ(√`field`), or in ℚ if `field` is 1."""

    weight: Radical
    field: fmpq


def list_weightings(radical_sum: RadicalSum, symmetries: Sequence[Renaming]) -> list[Weighting]:
    """Return the weightings, best first, for which the radicals have the simplest values where the goal is tight."""
    summands = radical_sum.summands
    if not 1 < (order := lcm(*[summand.order for summand in summands])) <= _MAX_WEIGHT_ORDER:
        return [Weighting(UNIT_WEIGHT, fmpq(1))]
    points = [point for point in _generate_simple_points(radical_sum) if _is_tight(radical_sum, point)]
    ranked: list[tuple[int, int, int, Weighting]] = []
    for radicand in _list_invariant_radicands(radical_sum, symmetries, order):
        weight = _create_weight(radicand, order)
        radicals = [summand.multiply_by_root(weight)[0] for summand in summands]
        classes = _list_root_classes(radicals, points, order) or _list_constant_radicands(radicals, order)
        if classes and 1 not in classes:
            weight = _create_weight(weight.radicand * (Product(classes[0]) ** (order - 1)).split_root(order)[1], order)
            radicals = [summand.multiply_by_root(weight)[0] for summand in summands]
            classes = _list_root_classes(radicals, points, order)
        irrational = [value for value in classes if value != 1]
        has_field = order == 2 and len(irrational) == 1
        is_fractional = radical_sum.is_homogeneous(radicals) and radical_sum.compute_radical_degree(radicals[0]).q != 1
        rank = 3 if is_fractional else 1 if has_field else 2 if irrational else 0
        cost = sum(radical_sum.compute_degree(radical.radicand) for radical in radicals)
        ranked.append((rank, cost, len(ranked), Weighting(weight, irrational[0] if has_field else fmpq(1))))
    ranked.sort()
    return [weighting for rank, *_, weighting in ranked if rank == ranked[0][0]]


def _create_weight(radicand: Product, order: int) -> Radical:
    return UNIT_WEIGHT if radicand == Product() else Radical(Product(), radicand, order)


def _list_invariant_radicands(radical_sum: RadicalSum, symmetries: Sequence[Renaming], order: int) -> list[Product]:
    """Return the radicands of the weights of this `order` that `symmetries` preserve.

    The candidates are 1, those that make a radical rational, and the powers of the sum of the linear hypotheses.
    """
    radicals = (summand.multiply_by_root(UNIT_WEIGHT)[0] for summand in radical_sum.summands)
    radicands = [
        Product(),
        *((Product(powers=r.radicand.powers) ** (order - order // r.order)).split_root(order)[1] for r in radicals),
    ]
    linear = [h.polynomial for h in radical_sum.hypotheses if h.relation != "=" and h.polynomial.degree == 1]
    if (total := compute_primitive_part(Polynomial.from_sum(linear))).degree and radical_sum.is_nonnegative(total):
        radicands += [Product(powers={total: exponent}) for exponent in range(order - 1, 0, -1)]
    return [
        radicand
        for index, radicand in enumerate(radicands)
        if radicand not in radicands[:index] and all(radicand.rename_variables(s) == radicand for s in symmetries)
    ]


def _generate_simple_points(radical_sum: RadicalSum) -> Iterator[Point]:
    """Yield rational points of the closed feasible set on the rays through {0, 1, 2}ⁿ."""
    if radical_sum.constants:
        return
    names, hypotheses = radical_sum.variables, radical_sum.hypotheses
    equations = [h.polynomial for h in hypotheses if h.relation == "="]
    origin = dict.fromkeys(names, fmpq(0))
    values = (1, 0, 2) if len(names) <= _MAX_ENUMERATED_VARIABLES else (1,)
    for ray in (ray for ray in product(values, repeat=len(names)) if 1 in ray):
        direction = dict(zip(names, map(fmpq, ray), strict=True))
        for scale in find_rational_roots(equations[0], origin, direction) if equations else [1]:
            point = {name: value * scale for name, value in direction.items()}
            if all(
                satisfies_relation(evaluate_polynomial(h.polynomial, point), "=" if h.relation == "=" else ">=")
                for h in hypotheses
            ):
                yield point


def _is_tight(radical_sum: RadicalSum, point: Point) -> bool:
    values = []
    for summand in radical_sum.summands:
        coefficient, power = summand.coefficient.evaluate_at(point), summand.power.evaluate_at(point)
        if coefficient is None or power is None or max(coefficient.height_bits(), power.height_bits()) > _MAX_BITS:
            return False
        values.append(float(coefficient) * abs(float(power)) ** (1 / summand.order))
    return abs(sum(values)) <= 1e-12 * sum(map(abs, values))


def _list_constant_radicands(radicals: Sequence[Radical], order: int) -> list[fmpq]:
    """Return the constant radicands, including the 1 of a rational function. Any tight point has these classes."""
    return [
        radical.radicand.constant ** (order // radical.order) for radical in radicals if not radical.radicand.powers
    ]


def _list_root_classes(radicals: Sequence[Radical], points: Sequence[Point], order: int) -> list[fmpq]:
    """Return the distinct nonzero values at `points` of the roots to the power `order`, modulo such powers.

    A radical with coefficient 0 counts only if all are 0 at that point, since then their derivatives must cancel.
    """
    classes: dict[fmpq, None] = {}
    for point in points:
        for radical in [radical for radical in radicals if radical.coefficient.evaluate_at(point)] or radicals:
            if value := radical.radicand.evaluate_at(point):
                classes[Product(abs(value) ** (order // radical.order)).split_root(order)[1].constant] = None
    return list(classes)
