"""Rational points on polynomial equations, near a given point.

A variable that enters linearly is solved for. Otherwise a line is drawn from a known rational point through the
target: it meets a quadric, or a cubic from a singular point, in one more point, which is rational too.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, combinations_with_replacement, islice, product

from flint import fmpq, fmpq_poly

from sospf.algebra.polynomials import differentiate_polynomial, evaluate_polynomial, factor_polynomial
from sospf.kernel import Polynomial

Point = dict[str, fmpq]

_SMALL_RATIONALS = tuple(fmpq(*value) for value in [(0,), (1,), (-1,), (2,), (-2,), (1, 2), (-1, 2), (3,), (-3,)])
_MAX_OFFSETS = 120
_MAX_DENOMINATOR_BITS = 4_000


def find_rational_roots(polynomial: Polynomial, point: Mapping[str, fmpq], direction: Mapping[str, fmpq]) -> list[fmpq]:
    """Return the rational roots t of `polynomial` on the line `point` + t·`direction`, or [0] if it vanishes there."""
    lines = {name: fmpq_poly([point[name], step]) for name, step in direction.items()}
    total = fmpq_poly()
    for monomial, value in polynomial.terms.items():
        for name in monomial:
            value = value * lines.get(name, point[name])
        total += value
    return [root for root, _ in total.roots()] if total else [fmpq(0)]


def find_point_on_variety(equations: Sequence[Polynomial], target: Mapping[str, fmpq]) -> Point | None:
    """Return a solution of `equations` that changes few coordinates of `target`, or None. It need not be close."""
    point = dict(target)
    if not any(evaluate_polynomial(equation, point) for equation in equations):
        return point
    return point if _solve_equations(tuple(equations), point) else None


def _solve_equations(equations: tuple[Polynomial, ...], point: Point) -> bool:
    """Update `point` to solve `equations` in turn, fixing the variables of each. Return whether that succeeded."""
    remaining, definitions = _eliminate_linear_variables(equations)
    occurrences = Counter(name for equation in remaining for name in equation.variables)
    # An equation with a variable of its own can be solved last, whatever the others have fixed.
    ordered = sorted(remaining, key=lambda h: (any(occurrences[name] == 1 for name in h.variables), len(h.variables)))
    fixed: dict[str, Polynomial] = {}
    for equation in ordered:
        if evaluate_polynomial(equation, point):
            found = _select_nearest(_iterate_solutions(equation.substitute(fixed) if fixed else equation, point), point)
            if found is None:
                return False
            point.update(found)
        fixed.update({name: Polynomial.from_constant(point[name]) for name in equation.variables})
    for name, value in reversed(definitions):
        point[name] = evaluate_polynomial(value, point)
    return True


@lru_cache(maxsize=16)
def _eliminate_linear_variables(
    equations: tuple[Polynomial, ...],
) -> tuple[list[Polynomial], list[tuple[str, Polynomial]]]:
    """Solve for variables whose only term in an equation is linear. Return the other equations and the solutions."""
    pending, remaining, definitions = sorted(equations, key=lambda h: -h.degree), list[Polynomial](), []
    # Do not eliminate a variable that has a univariate equation, such as a Boolean variable.
    pinned = {names[0] for h in equations if len(names := h.variables) == 1 and h.degree > 1}
    while pending:
        equation = pending.pop()
        occurrences = Counter(chain.from_iterable(equation.terms))
        name = next(
            (m[0] for m in equation.terms if len(m) == 1 and occurrences[m[0]] == 1 and m[0] not in pinned), None
        )
        if name is None:
            remaining += [equation] if equation else []
            continue
        value = Polynomial.from_variable(name) - equation * (1 / equation.terms[(name,)])
        definitions.append((name, value))
        for others in (pending, remaining):
            others[:] = [h.substitute({name: value}) if any(name in m for m in h.terms) else h for h in others]
    return remaining, definitions


def _select_nearest(candidates: Iterator[Point], target: Point) -> Point | None:
    def compute_distance(candidate: Point) -> fmpq:
        return max((abs(value - target[name]) for name, value in candidate.items()), default=fmpq(0))

    short = (c for c in candidates if all(value.q.bit_length() < _MAX_DENOMINATOR_BITS for value in c.values()))
    return min(short, key=compute_distance, default=None)


def _iterate_solutions(equation: Polynomial, target: Point) -> Iterator[Point]:
    for factor, _ in _factor_cached(equation):
        names = factor.variables
        for name in names[:8]:
            yield from ({name: target[name] + t} for t in find_rational_roots(factor, target, {name: fmpq(1)}))
        if len(names) > 1 and all(any(m.count(name) > 1 for m in factor.terms) for name in names):
            for base in _find_base_points(factor):
                direction = {name: target[name] - base[name] for name in names}
                for t in find_rational_roots(factor, base, direction):
                    yield {name: base[name] + t * direction[name] for name in names}


_factor_cached = lru_cache(maxsize=64)(factor_polynomial)


@lru_cache(maxsize=64)
def _find_base_points(equation: Polynomial) -> list[Point]:
    """Return rational solutions of `equation` on axis-parallel lines near the origin or the centre of a quadric."""
    names = equation.variables
    gradient = tuple(differentiate_polynomial(equation, name) for name in names)
    centres = [dict.fromkeys(names, fmpq(0))]
    if equation.degree == 2 and _solve_equations(gradient, centre := dict(centres[0])) and centre != centres[0]:
        centres.insert(0, centre)
    regular, singular = list[Point](), list[Point]()
    for offsets, centre in product(islice(_iterate_offsets(len(names) - 1), _MAX_OFFSETS), centres):
        for name in names[:3]:
            others = (other for other in names if other != name)
            start = centre | {other: centre[other] + offset for other, offset in zip(others, offsets, strict=False)}
            for t in find_rational_roots(equation, start, {name: fmpq(1)}):
                point = start | {name: start[name] + t}
                found = regular if any(evaluate_polynomial(derivative, point) for derivative in gradient) else singular
                found += [point] * (point not in found)
        if equation.degree == 2 and len(regular) >= 2:
            break
    return regular[:3] if equation.degree == 2 else singular[:4] + regular[:1]


def _iterate_offsets(count: int) -> Iterator[tuple[fmpq, ...]]:
    """Yield small values for at most 4 of `count` variables, the simplest first."""
    if count == 1:
        yield from ((value,) for value in _SMALL_RATIONALS)
        yield from ((fmpq(p, q),) for p in range(1, 16) for q in range(1, 8))
    for size in range(1, len(_SMALL_RATIONALS) + 1):
        choices = combinations_with_replacement(_SMALL_RATIONALS[:size], min(count, 4) - 1)
        yield from ((_SMALL_RATIONALS[size - 1], *rest) for rest in choices)
