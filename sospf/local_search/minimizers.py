"""Approximate minimizers: read from the moments, refined by local search, and checked in exact arithmetic."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.algebra.float_system import FloatSystem
from sospf.algebra.polynomials import evaluate_polynomial
from sospf.algebra.rationals import float_to_rational
from sospf.algebra.scaling import normalize_polynomial
from sospf.compiler.affine_transform import AffineTransform
from sospf.compiler.bases import list_monomials
from sospf.compiler.blocks import ONE, multiply_monomials
from sospf.compiler.expectation import PseudoExpectation
from sospf.compiler.polynomial_problem import Constraint, PolynomialProblem
from sospf.kernel import Formula, InputError, Polynomial
from sospf.runtime.deadline import compute_subdeadline

from .binary_descent import find_binary_minima
from .feasibility import FeasibleSet, round_coordinates, to_decimal_point
from .multistart import Multistart

MAX_SMALL_DIMENSION = 60  # A problem with more variables gets fewer initial points.
_FEASIBILITY_TOLERANCE = 1e-9  # Relative to the magnitude of a constraint's terms at the point.
_VALUE_TOLERANCE = 1e-9
_MAX_POINTS = 32
_DIVERGENCE_RADIUS_EXPONENT = 12
_MAX_REFINEMENTS = 30
_REFINEMENT_SECONDS = 3.0
_MIN_STEP = 1e-12  # In transformed coordinates.


class FeasiblePoint(NamedTuple):
    value: fmpq  # The exact objective at the decimals that `coordinates` print as.
    coordinates: FloatArray
    is_strict: bool  # Whether the strict constraints hold strictly.
    is_verified: bool  # Whether the point shows that the constraints are satisfiable, with > read as >=.


class MinimizerSearch:
    """Accumulates in `points` the best feasible points of `problem`, in ascending order of value."""

    def __init__(
        self, objective: Polynomial, hypotheses: Sequence[Formula], names: Sequence[str], deadline: float
    ) -> None:
        problem = PolynomialProblem.from_formulas(objective, hypotheses, names)
        self.problem, self.names, self.deadline = problem, problem.names, deadline
        self.points: list[FeasiblePoint] = []
        self.is_binary = False  # Whether the points come from `find_binary_minima`, and so need no refinement.
        self.rng = np.random.default_rng(0)
        self.feasible_set = FeasibleSet(problem.constraints, problem.names, deadline)

    def search_minimizers(self, transform: AffineTransform, expectation: PseudoExpectation | None) -> None:
        """Descend from points read from `expectation`, which is in transformed coordinates, or from random points."""
        count = len(self.names)
        samples = self.rng.normal(size=(24 if count <= MAX_SMALL_DIMENSION else 2 + 1_000 // count, count))
        starts = samples if expectation is None else _compute_initial_points(expectation, self.names, samples)
        found = self._find_local_minima(transform, starts[np.isfinite(starts).all(axis=1)])
        known = [transform.transform_points(point.coordinates) for point in self.points]
        points = self._select_best_points(transform, np.vstack([*known, found]))
        # An ill-conditioned `transform` can misorder the known points, so the exact values decide.
        slack = abs(points[0].value) / 10**9 + float_to_rational(1e-20) if points else 0
        if points and all(points[0].value <= best.value + slack for best in self.points[:1]):
            self.points = points

    def refine_points(self, transform: AffineTransform, bound: fmpq | None) -> None:
        """Refine `points` at degenerate minima, as of (x - 1)^10, where rounding errors exceed the gradient."""
        if not self.names or self.is_binary or all(p.value == bound for p in self.points) or not self.problem.can_shift:
            return
        deadline = min(self.deadline, time.monotonic() + _REFINEMENT_SECONDS)
        self.points = _sort_distinct([self._refine_point(transform, point, deadline) for point in self.points])

    def _refine_point(self, transform: AffineTransform, start: FeasiblePoint, deadline: float) -> FeasiblePoint:
        """Descend repeatedly with the origin shifted exactly to the point, which removes cancellation errors."""
        best, radius, scales = start, 1 / 16, transform.float_scales

        def accept_if_better(coordinates: FloatArray) -> bool:
            nonlocal best
            point = self._check_point(coordinates, transform)
            if point is None or point.value > best.value or point.is_strict < best.is_strict:
                return False
            best = point
            return True

        for _ in range(_MAX_REFINEMENTS):
            if time.monotonic() > deadline:
                break
            local = AffineTransform.from_exponents(self.names, best.coordinates, np.log2(radius * scales), bits=50)
            found = local.restore_points(self._find_local_minima(local, np.zeros((1, len(self.names)))))
            if not len(found) or np.abs((found[0] - start.coordinates) / scales).max() > 1:
                break
            radius = float(np.abs((found[0] - best.coordinates) / scales).max())
            if radius < _MIN_STEP or not accept_if_better(found[0]):
                break
        if best is not start:
            for rounded in round_coordinates(best.coordinates, scales):
                accept_if_better(rounded)
        return best

    def find_divergent_points(self, transform: AffineTransform) -> FloatArray:
        """Return the local minima within a large ball that lie near its boundary."""
        count = len(self.names)
        exponents = np.log2(transform.float_scales) + _DIVERGENCE_RADIUS_EXPONENT
        enlarged = AffineTransform.from_exponents(self.names, transform.float_centres, exponents, 2)
        ball = ONE - Polynomial({(name, name): 1 for name in self.names})
        starts = self.rng.normal(size=(12 if count <= MAX_SMALL_DIMENSION else 1, count)) / np.sqrt(count + 1)
        found = self._find_local_minima(enlarged, starts, (ball, ">="))
        return enlarged.restore_points(found[np.linalg.norm(found, axis=1) > 0.9])

    def _transform_problem(self, transform: AffineTransform) -> PolynomialProblem:
        """Return the problem in transformed coordinates, normalized, and without the objective's constant term."""
        problem = self.problem.map_polynomials(transform.transform_polynomial)
        objective = problem.objective - problem.objective.terms.get((), 0)
        return replace(problem, objective=objective).map_polynomials(normalize_polynomial)

    def _find_local_minima(
        self, transform: AffineTransform, starts: FloatArray, *extra_constraints: Constraint
    ) -> FloatArray:
        if not len(self.names) or not len(starts):
            return starts[:1]
        problem = self._transform_problem(transform)
        if not extra_constraints and (found := find_binary_minima(problem, starts)) is not None:
            self.is_binary = True
            return found
        multistart = Multistart(replace(problem, constraints=[*problem.constraints, *extra_constraints]))
        return multistart.find_minima(starts, deadline=compute_subdeadline(1 / 4, self.deadline)).points

    def _select_best_points(self, transform: AffineTransform, candidates: FloatArray) -> list[FeasiblePoint]:
        """Return the feasible `candidates` that tie for the least value, one per basin."""
        problem = self._transform_problem(transform)
        system = FloatSystem(problem.polynomials, self.names)
        is_equation = np.arange(len(problem.constraints)) >= len(problem.inequalities)

        def evaluate_objective(points: FloatArray) -> tuple[FloatArray, FloatArray]:
            """Return the objective at each point, or infinity where infeasible, and its rounding error."""
            values, magnitudes = system.evaluate_with_magnitudes(points)
            violations = np.where(is_equation, np.abs(values[:, 1:]), -values[:, 1:])
            feasible = (violations <= _FEASIBILITY_TOLERANCE * np.maximum(magnitudes[:, 1:], 1e-3)).all(axis=1)
            return np.where(feasible, values[:, 0], np.inf), 1e-14 * np.maximum(magnitudes[:, 0], 1e-2)

        values, rounding_error = evaluate_objective(candidates)
        # Prefer 2 to 1.9999999999, and a degenerate minimizer to a point near it.
        for digits in (12, 6, 2):
            rounded = np.round(candidates, digits) + 0.0
            rounded_values = evaluate_objective(rounded)[0]
            better = rounded_values <= values + rounding_error
            candidates, values = (
                np.where(better[:, None], rounded, candidates),
                np.where(better, rounded_values, values),
            )
        threshold = (
            values.min(initial=np.inf) * (1 + _VALUE_TOLERANCE * np.sign(values.min(initial=np.inf)))
            + 100 * rounding_error
        )
        kept: list[FloatArray] = []
        for index in np.argsort(values, kind="stable"):
            if values[index] == np.inf or values[index] > threshold[index] or len(kept) == _MAX_POINTS:
                continue
            point, others = candidates[index], np.reshape(kept, (len(kept), len(self.names)))
            is_near = np.abs(others - point).max(axis=1, initial=0) < 1e-4 * np.abs(point).max(initial=1)
            segment_values = np.maximum(
                *(evaluate_objective(point + part * (others - point))[0] for part in (0.5, 0.382))
            )
            if not (is_near | (segment_values <= threshold[index])).any():
                kept.append(point)
        checked = (self._check_point(transform.restore_points(z), transform) for z in kept)
        return _sort_distinct([point for point in checked if point is not None])

    def _check_point(self, coordinates: FloatArray, transform: AffineTransform) -> FeasiblePoint | None:
        """Return a point at or near `coordinates` that passes the exact feasibility test, or None."""
        if (found := self.feasible_set.find_nearby_point(coordinates, transform.float_scales)) is None:
            return None
        value = evaluate_polynomial(self.problem.objective, to_decimal_point(self.names, found.coordinates))
        return FeasiblePoint(value, found.coordinates, found.is_strict, found.is_verified)


def _sort_distinct(points: Sequence[FeasiblePoint]) -> list[FeasiblePoint]:
    return sorted({point.coordinates.tobytes(): point for point in points}.values(), key=lambda point: point.value)


def compute_mean_and_deviation(expectation: PseudoExpectation, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
    """Return each variable's mean and standard deviation, or 0 and 1 if `expectation` lacks those moments."""
    program = expectation.program
    moments = np.append(expectation.y, np.nan)
    mean, squares = (moments[program.find_rows((name,) * power for name in names)] for power in (1, 2))
    for k, name in enumerate(names):
        if name in program.quotient.rules:
            mean[k], squares[k] = (_get_moment(expectation, (name,) * power) for power in (1, 2))
    mean = np.nan_to_num(mean)
    return mean, np.sqrt(np.maximum(np.nan_to_num(squares - mean**2, nan=1.0), 0))


def _get_moment(expectation: PseudoExpectation, monomial: tuple[str, ...]) -> float:
    try:
        return expectation(monomial)
    except InputError:
        return np.nan


def _compute_initial_points(expectation: PseudoExpectation, names: Sequence[str], samples: FloatArray) -> FloatArray:
    """Return the mean, the atoms of the moment matrix, and `samples` mapped to the first two moments."""
    mean, deviation = compute_mean_and_deviation(expectation, names)
    is_large = len(names) > MAX_SMALL_DIMENSION
    if is_large and (deviation > 0.01).sum() <= 1:
        return np.vstack([mean + deviation, mean - deviation])
    try:
        values, vectors = np.linalg.eigh(expectation.completion(names) - np.outer(mean, mean))
        samples = samples @ (vectors * np.sqrt(np.maximum(values, 0))).T
    except InputError, np.linalg.LinAlgError:
        samples = samples * deviation
    return np.vstack([mean, *([] if is_large else _extract_atoms(expectation, names)), mean + samples])


def _extract_atoms(expectation: PseudoExpectation, names: Sequence[str]) -> FloatArray:
    """Return the joint eigenvalues of multiplication by the variables, on the range of the largest moment matrix.

    For the moments of a measure with small finite support, these are the points of the support.
    """
    degree = len(expectation.program.monomials[-1])
    for half_degree in range((degree - 1) // 2, 0, -1):
        basis = list_monomials(names, half_degree, quotient=expectation.program.quotient)
        if len(basis) ** 2 * len(names) > (20_000 if expectation.program.quotient.rules else 300_000):
            continue
        try:
            moments = expectation.moment_matrix(basis)
            shifted = [
                expectation.evaluate_products(basis, [multiply_monomials(m, (name,)) for m in basis]) for name in names
            ]
        except InputError:
            continue
        if np.isfinite(shifted).all():
            values, vectors = np.linalg.eigh(moments)
            in_range = values > 1e-6 * values[-1]
            whitening = vectors[:, in_range] / np.sqrt(values[in_range])
            operators = whitening.T @ np.array(shifted) @ whitening
            combination = np.tensordot(np.random.default_rng(0).normal(size=len(names)), operators, 1)
            eigenvectors = np.linalg.eigh(combination)[1]
            return np.einsum("ia,nij,ja->an", eigenvectors, operators, eigenvectors)[:_MAX_POINTS]
    return np.zeros((0, len(names)))
