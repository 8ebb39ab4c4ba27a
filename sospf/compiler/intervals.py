"""Bounds on the variables that hold at every real solution of a system, by interval propagation in floating point."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import groupby
from math import inf, isfinite, prod, sqrt
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sospf.algebra.arrays import to_floats
from sospf.compiler.blocks import multiply_monomials
from sospf.kernel import LimitError, Monomial, Polynomial

if TYPE_CHECKING:
    from sospf.compiler.passes.quantifiers import QuantifiedInequality
    from sospf.compiler.planning import FlatSystem

Interval = tuple[float, float]
Powers = tuple[tuple[str, int], ...]

_PADDING = 1e-8  # Relative, and far above the rounding error of any one step.
_MAX_ROUNDS = 12


class _Inequality(NamedTuple):
    """Σ `other_terms` + Σ `parts`[x][k] · (x - `centres`[x])^k ≥ 0. A missing centre is 0."""

    other_terms: list[tuple[Powers, float]]
    parts: dict[str, dict[int, float]]
    centres: dict[str, float]


def bound_variables(flat: FlatSystem) -> dict[str, float]:
    """Return an upper bound on |x| for each variable that `flat` bounds, and for the entries of each for-all's Q."""
    inequalities = [*flat.inequalities, *flat.equations, *(-h for h in flat.equations)]
    intervals = propagate_intervals(inequalities, dict.fromkeys(flat.booleans, (0.0, 1.0)), _PADDING)
    bounds = {name: max(abs(low), abs(high)) for name, (low, high) in intervals.items()}
    for inequality in flat.quantified:
        bounds |= dict.fromkeys(inequality.row, _bound_factor(inequality, bounds))
    return {name: bound for name, bound in bounds.items() if isfinite(bound)}


def propagate_intervals(
    inequalities: Iterable[Polynomial], initial: Mapping[str, Interval], padding: float
) -> dict[str, Interval]:
    """Return the finite intervals that follow from the `initial` ones and g ≥ 0 for each g in `inequalities`.

    Each derived endpoint moves outwards by the fraction `padding`. With `padding` 0 the intervals are estimates.
    """
    intervals: dict[str, Interval] = defaultdict(lambda: (-inf, inf), initial)
    parsed = []
    for polynomial in inequalities:
        with suppress(LimitError):  # Omitting an inequality only widens the intervals.
            parsed.append(_split_inequality(polynomial))
    # An underflow would drop a term, so it ends the propagation. The endpoints derived before it are valid.
    with np.errstate(all="ignore", under="raise"), suppress(FloatingPointError):
        for _ in range(_MAX_ROUNDS):
            finite_count = np.isfinite(list(intervals.values())).sum()
            for inequality in parsed:
                _tighten_intervals(inequality, intervals, padding)
            if np.isfinite(list(intervals.values())).sum() == finite_count:
                break
    return {name: (float(low), float(high)) for name, (low, high) in intervals.items() if isfinite(low + high)}


def require_float_range(polynomial: Polynomial) -> None:
    """Raise LimitError if a coefficient of `polynomial` overflows or underflows a float."""
    if abs(to_floats(polynomial.terms.values())).min(initial=1) < np.finfo(float).smallest_normal:
        raise LimitError("a coefficient is below the range of floating point (1e-308); rescale the problem")


def _count_powers(monomial: Monomial) -> Powers:
    return tuple((name, len(list(run))) for name, run in groupby(monomial))


def _split_inequality(polynomial: Polynomial) -> _Inequality:
    """Group the terms of `polynomial` by variable. The square of each quadratic part is completed exactly."""
    terms, centres = dict(polynomial.terms), {}
    degrees = {m[0]: len(m) for m in sorted(terms, key=len) if m and m[0] == m[-1]}
    for name, degree in degrees.items():
        if degree == 2 and (linear := terms.pop((name,), 0)):
            centres[name] = -linear / (2 * terms[name, name])
            terms[()] = terms.get((), 0) + linear * centres[name] / 2
    polynomial = Polynomial(terms) if centres else polynomial
    require_float_range(polynomial)
    inequality = _Inequality([], defaultdict(dict), dict(zip(centres, to_floats(centres.values()), strict=True)))
    for powers, value in zip(map(_count_powers, polynomial.terms), to_floats(polynomial.terms.values()), strict=True):
        if len(powers) == 1:
            inequality.parts[powers[0][0]][powers[0][1]] = value
        else:
            inequality.other_terms.append((powers, value))
    return inequality


def _maximize_term(powers: Powers, coefficient: float, intervals: Mapping[str, Interval]) -> float:
    low = high = coefficient
    for name, exponent in powers:
        left, right = intervals[name]
        ends = [left**exponent, right**exponent, *([0.0] if left < 0 < right else [])]
        products = [a * b if a and b else 0.0 for a in (low, high) for b in ends]
        low, high = min(products), max(products)
    return high


def _bound_roots(coefficients: Mapping[int, float], padding: float) -> float:
    """Return a radius beyond which Σ `coefficients`[k] · x^k has the sign of its leading term (Fujiwara's bound)."""
    degree = max(coefficients)
    radii = [abs(c / coefficients[degree]) ** (1 / (degree - k)) for k, c in coefficients.items() if k < degree and c]
    return (2 if len(radii) > 1 else 1) * max(radii, default=0.0) * (1 + padding)


def _maximize_univariate(coefficients: Mapping[int, float], interval: Interval, padding: float) -> float:
    degree, (low, high), radius = max(coefficients), interval, _bound_roots(coefficients, padding)
    # Beyond the radius, on a side where the leading term is negative, the polynomial is below its value at 0.
    if coefficients[degree] < 0 and low <= 0 <= high:
        high = min(high, radius)
    if coefficients[degree] * (-1) ** degree < 0 and low <= 0 <= high:
        low = max(low, -radius)
    return _sum_upwards((_maximize_term((("x", k),), c, {"x": (low, high)}) for k, c in coefficients.items()), padding)


def _sum_upwards(values: Iterable[float], padding: float) -> float:
    total = sum(value + padding * abs(value) for value in values)
    return total if isfinite(total) else inf


def _shift_interval(interval: Interval, offset: float, padding: float) -> Interval:
    margin = padding * abs(offset)
    return interval[0] + offset - margin, interval[1] + offset + margin


def _tighten_intervals(inequality: _Inequality, intervals: dict[str, Interval], padding: float) -> None:
    """Update `intervals`: each univariate part of `inequality`, plus the maximum of the other terms, is nonnegative."""
    other_terms, parts, centres = inequality
    maxima = {
        name: _maximize_univariate(part, _shift_interval(intervals[name], -centres.get(name, 0), padding), padding)
        for name, part in parts.items()
    }
    other_maximum = _sum_upwards((_maximize_term(powers, c, intervals) for powers, c in other_terms), padding)
    unbounded = [name for name, maximum in maxima.items() if maximum == inf]
    total = _sum_upwards([other_maximum, *filter(isfinite, maxima.values())], padding)
    if total == inf or len(unbounded) > 1:
        return
    for name in unbounded or parts:
        part, rest = parts[name], total - (0.0 if unbounded else maxima[name])
        degree, (low, high) = max(part), intervals[name]
        radius = _bound_roots({**part, 0: rest}, padding) if degree > 1 else 0.0
        centre = centres.get(name, 0) if degree > 1 else -rest / part[1]
        lower, upper = _shift_interval((-radius, radius), centre, padding)
        if part[degree] < 0 and upper < high:
            high = upper
        if part[degree] * (-1) ** degree < 0 and lower > low:
            low = lower
        if low <= high:  # Infeasibility is decided from the solver's ray, so an empty interval is discarded.
            intervals[name] = low, high


def _compute_gaussian_moment(monomial: Monomial) -> float:
    return float(prod(0 if k % 2 else prod(range(1, k, 2)) for _, k in _count_powers(monomial)))


def _bound_factor(inequality: QuantifiedInequality, bounds: Mapping[str, float]) -> float:
    """Return a bound on ‖Q‖. Averaged over Gaussian v, f(x, v) = ‖Q z(v)‖² gives ‖Q‖² · λ_min(E zzᵀ) ≤ E f."""
    terms = (
        weight * abs(float(value)) * prod(bounds.get(name, inf) for name in monomial)
        for outer, part in inequality.coefficients.items()
        if (weight := _compute_gaussian_moment(outer))
        for monomial, value in part.terms.items()
    )
    gram = [[_compute_gaussian_moment(multiply_monomials(a, b)) for a in inequality.basis] for b in inequality.basis]
    spectrum = np.linalg.eigvalsh(gram or [[1.0]])
    smallest = spectrum[0] - 1e-12 * spectrum[-1]
    return sqrt(_sum_upwards(terms, _PADDING) / smallest) if smallest > 0 else inf
