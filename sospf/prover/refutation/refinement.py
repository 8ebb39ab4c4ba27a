"""Conversion of a floating-point local minimum to rational candidates for a counterexample."""

from collections.abc import Iterator, Sequence

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.algebra.polynomials import differentiate_polynomial
from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.kernel import Polynomial
from sospf.local_search.newton import NewtonDescent
from sospf.local_search.rational_points import Point, find_point_on_variety

from .parametrizations import Parametrization

_DIGITS = (0.4, 1, 1.5, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40, 60, 90)
_MAX_REFINEMENTS = 7


def round_to_rational_points(problem: Parametrization, centre: Sequence[fmpq], max_digits: int) -> Iterator[Point]:
    """Yield roundings of `centre` with up to `max_digits` digits, shortest first.

    Rounding may violate an active inequality, so points strictly inside it and exactly on it are yielded too.
    """
    size = max(map(abs, centre), default=fmpq(0))
    if problem.is_projective and size:
        centre, size = [value / size for value in centre], fmpq(1)
    active, inward = _find_active_inequalities(problem, np.array([float(value) for value in centre]))
    active_equations = [*problem.equations, *active]
    systems = [problem.equations, active_equations] if active else [active_equations]
    if problem.is_closed and len(problem.objective.terms) < 500:
        # A strict goal may fail only where it is 0, and at a minimum its gradient vanishes too.
        systems.append([*active_equations, problem.objective])
        if problem.objective.degree == 2:
            systems.append(
                [*active_equations, *(differentiate_polynomial(problem.objective, name) for name in problem.names)]
            )
    seen = set()
    for digits in (digits for digits in _DIGITS if digits <= max_digits):
        tolerance = max(size, fmpq(1)) * float_to_rational(10.0**-digits)
        inside = [value + 4 * tolerance * float_to_rational(step) for value, step in zip(centre, inward, strict=True)]
        for target, chosen in [(centre, systems), (inside, systems[:1] if active else [])]:
            rounded = tuple(find_simplest_rational(value, tolerance) for value in target) if chosen else ()
            if rounded and rounded not in seen:
                seen.add(rounded)
                start = dict(zip(problem.names, rounded, strict=True))
                yield from filter(None, (find_point_on_variety(system, dict(start)) for system in chosen))


def simplify_point(point: Point) -> Iterator[Point]:
    """If `point` has long coordinates, yield rounded copies of it, scaled towards the origin."""
    if max((value.height_bits() for value in point.values()), default=0) <= 10:
        return
    size = max(map(abs, point.values()))
    for radius in [*(fmpq(10) ** k for k in (0, 1, 2, 3, 6) if 10**k < size), size]:
        for tolerance in (radius / 8, radius / 1000):
            yield {name: find_simplest_rational(value * radius / size, tolerance) for name, value in point.items()}


def _find_active_inequalities(problem: Parametrization, point: FloatArray) -> tuple[list[Polynomial], FloatArray]:
    """Return the inequalities active at `point`, and a direction that increases them and preserves the equations."""
    count = len(problem.inequalities)
    if not count:
        return [], np.zeros(len(point))
    with np.errstate(all="ignore"):
        values = problem.float_system.evaluate_values(point[None])[0, 1:]
        normals = problem.float_system.evaluate_jacobians(point[None])[0, 1:]
        lengths = np.abs(normals).sum(axis=1) + 1e-300
        distances, normals = values / lengths, np.nan_to_num(normals / lengths[:, None])
    active = np.flatnonzero(distances[:count] < 1e-6 * (1 + np.abs(point).max()))
    rows = np.concatenate([active, np.arange(count, len(values))])
    inward = np.linalg.lstsq(normals[rows], (rows < count).astype(float), rcond=1e-8)[0]
    return [problem.inequalities[k] for k in active], inward


def refine_minimizer(
    problem: Parametrization, start: FloatArray, rng: np.random.Generator, deadline: float
) -> Iterator[list[fmpq]]:
    """Yield increasingly accurate minimizers near `start`, a point with slacks, while the minimum may be ≤ 0.

    An exact shift of the origin to the point removes floating-point cancellation, so each pass gains digits.
    """
    driver = problem.multistart_driver
    polynomials, unknowns = driver.polynomials, driver.unknowns
    if not PolynomialProblem(polynomials[0], [(h, "=") for h in polynomials[1:]], unknowns).can_shift:
        return
    exact = [polynomial.to_flint(unknowns) for polynomial in polynomials]
    centre, step, descent = [fmpq(0)] * len(unknowns), start, driver.newton_descent
    unit = 1e-4 * (1 + np.abs(step).max())
    for _ in range(_MAX_REFINEMENTS):
        if len(exact) > 1:
            # This changes nothing on the constraints, and cancels the gradient across them.
            for weight, constraint in zip(descent.compute_multipliers(step[None])[0][0], exact[1:], strict=True):
                exact[0] = exact[0] - float_to_rational(weight if abs(weight) < 1e100 else 0) * constraint
        shifts = [float_to_rational(value) for value in step]
        centre = [value + shift for value, shift in zip(centre, shifts, strict=True)]
        shifted = [x + shift for x, shift in zip(exact[0].context().gens(), shifts, strict=True)]
        exact = [polynomial.compose(*shifted) for polynomial in exact]
        objective, *constraints = (Polynomial.from_flint(polynomial, unknowns) for polynomial in exact)
        offset = objective.terms.get((), fmpq(0))
        descent = NewtonDescent([objective - offset, *constraints], unknowns, unit)
        starts = unit * rng.normal(size=(3, len(unknowns))) * np.array([[0], [1e-3], [1]])
        points, changes = descent.find_minima(starts, 40, -2 * abs(float(offset)), deadline)
        if not len(points):
            return
        step, lowest = points[0], offset + float_to_rational(changes[0])
        if lowest < 0 or problem.is_closed:
            yield [value + float_to_rational(shift) for value, shift in zip(centre, step, strict=True)][
                : len(problem.names)
            ]
        if lowest and 2 * abs(lowest - offset) < abs(offset):
            return  # Converged to a nonzero value.
        unit = max(1e-4 * min(np.abs(step).max(), unit), 1e-12 * unit)
