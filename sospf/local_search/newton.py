"""Trust-region Newton descent on a variety, from a batch of initial points."""

import math
import time
from collections.abc import Sequence

import numpy as np

from sospf.algebra.arrays import FloatArray
from sospf.algebra.float_system import FloatSystem
from sospf.kernel import Polynomial

MAX_UNKNOWNS = 2_500
# Above this dimension a damped linear solve replaces the eigendecomposition.
_MAX_EIGH_DIMENSION = 150
_EPSILON = 2e-16
_DIVERGENCE_NORM = 1e9


class NewtonDescent:
    """Minimizes `polynomials[0]` on the variety of the others. Norms much smaller than `unit` count as 0."""

    def __init__(self, polynomials: Sequence[Polynomial], names: Sequence[str], unit: float = 1.0) -> None:
        self.system, self.unit = FloatSystem(polynomials, names), unit
        self.constraints = FloatSystem(polynomials[1:], names)

    def append_slacks(self, points: FloatArray) -> FloatArray:
        """Append initial values of the slack variables to `points`. They are positive, since 0 is stationary."""
        count = self.system.dimension - points.shape[1]
        with np.errstate(all="ignore"):
            values, sizes = self.constraints.evaluate_with_magnitudes(np.pad(points, [(0, 0), (0, count)]))
            return np.hstack([points, np.sqrt(np.abs(values) + 1e-8 * sizes + 1e-12)[:, :count]])

    def find_minima(
        self, starts: FloatArray, iterations: int, enough: float = -math.inf, deadline: float = math.inf
    ) -> tuple[FloatArray, FloatArray]:
        """Return the feasible points reached and their ascending values. Stop once a value is below `enough`."""
        if max(self.system.dimension, self.constraints.count) > MAX_UNKNOWNS or not len(starts):
            return starts[:0], np.zeros(0)
        with np.errstate(all="ignore"):
            points, feasible = self.project_points(starts, 50)
            points = points[feasible]
            values, sizes = self._evaluate_objective(points)
            radii = 0.5 * (self.unit + _compute_max_norm(points))
            active = np.flatnonzero(np.isfinite(sizes) & bool(self.system.dimension))
            for _ in range(iterations):
                if not len(active) or (values + 1e-9 * sizes < enough).any() or time.monotonic() > deadline:
                    break
                steps, decreases = self._compute_steps(points[active], radii[active])
                trials, feasible = self.project_points(points[active] + steps, 6)
                new_values, new_sizes = self._evaluate_objective(trials)
                errors, lengths = 4 * _EPSILON * sizes[active], _compute_max_norm(steps)
                better = feasible & (new_values <= values[active] + errors) & np.isfinite(new_sizes)
                moved = active[better]
                points[moved], values[moved], sizes[moved] = trials[better], new_values[better], new_sizes[better]
                radii[active] = np.where(better, np.maximum(radii[active], 2.5 * lengths), 0.25 * lengths)
                norms = _compute_max_norm(points[active])
                has_progress = (decreases > errors) & (lengths > 1e-14 * (self.unit + norms))
                active = active[has_progress & (norms < _DIVERGENCE_NORM * max(self.unit, 1))]
        order = np.argsort(values, kind="stable")
        order = order[np.isfinite(values[order])]
        return points[order], values[order]

    def project_points(self, points: FloatArray, iterations: int) -> tuple[FloatArray, np.ndarray]:
        """Project `points` onto the constraints by Gauss-Newton steps. Return them, and which have converged."""
        if not self.constraints.count:
            return points, np.ones(len(points), dtype=bool)
        points, converged, active = points.copy(), np.zeros(len(points), dtype=bool), np.arange(len(points))
        for _ in range(iterations):
            current = points[active]
            values, sizes = self.constraints.evaluate_with_magnitudes(current)
            normals, lengths = _normalize_rows(self.constraints.evaluate_jacobians(current))
            tolerances = 1e-13 * lengths * (self.unit + _compute_max_norm(current))[:, None] + 16 * _EPSILON * sizes
            converged[active] = (np.abs(values) <= tolerances).all(axis=1) & np.isfinite(tolerances).all(axis=1)
            distances = _zero_overflows(values / lengths)
            points[active] = current - (distances[:, None, :] @ _compute_dual_basis(normals))[:, 0]
            active = active[~converged[active] & np.isfinite(sizes).all(axis=1)]
            if not len(active):
                break
        return points, converged

    def compute_multipliers(self, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return least-squares Lagrange multipliers, the Lagrangian's gradient, and the normal space's projector."""
        jacobians = _zero_overflows(self.system.evaluate_jacobians(points))
        gradients = jacobians[:, 0, :, None]
        normals, lengths = _normalize_rows(jacobians[:, 1:])
        dual = _compute_dual_basis(normals)
        coefficients, transposed = dual @ gradients, normals.transpose(0, 2, 1)
        return coefficients[:, :, 0] / lengths, (gradients - transposed @ coefficients)[:, :, 0], transposed @ dual

    def _evaluate_objective(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        values, sizes = self.system.evaluate_with_magnitudes(points)
        return values[:, 0], sizes[:, 0]

    def _compute_steps(self, points: FloatArray, radii: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return Newton steps along the variety within `radii`, and the predicted decrease of the objective."""
        identity = np.eye(self.system.dimension)
        if self.constraints.count:
            multipliers, gradients, normal = self.compute_multipliers(points)
            hessians = _zero_overflows(self.system.evaluate_hessians(points, np.insert(-multipliers, 0, 1, axis=1)))
            penalty = np.abs(hessians).max(axis=(1, 2)) + _compute_max_norm(gradients) / radii
            hessians = (identity - normal) @ hessians @ (identity - normal) + penalty[:, None, None] * normal
        else:
            gradients = self.system.evaluate_jacobians(points)[:, 0]
            hessians = self.system.evaluate_hessians(points, np.ones((len(points), 1)))
        gradients, hessians = _zero_overflows(gradients), _zero_overflows(hessians)
        if self.system.dimension > _MAX_EIGH_DIMENSION:
            damping = _compute_max_norm(gradients) / radii + 1e-12 * np.abs(hessians).max(axis=(1, 2)) + 1e-100
            steps = -np.linalg.solve(hessians + damping[:, None, None] * identity, gradients[:, :, None])[..., 0]
            slopes = (steps * gradients).sum(axis=1)
            return -np.sign(slopes)[:, None] * steps, np.abs(slopes)
        curvatures, axes = np.linalg.eigh(hessians)
        slopes = (gradients[:, None, :] @ axes)[:, 0]
        max_curvature = np.abs(curvatures).max(axis=1, keepdims=True)
        newton = np.minimum(np.abs(slopes) / (np.abs(curvatures) + 1e-14 * max_curvature + 1e-300), radii[:, None])
        # Along negative curvature, step by the full radius to escape saddle points.
        lengths = np.where(curvatures < -1e-11 * max_curvature, radii[:, None], newton)
        decreases = (lengths * np.abs(slopes) + 0.5 * np.maximum(-curvatures, 0) * lengths**2).sum(axis=1)
        return (axes @ np.where(slopes > 0, -lengths, lengths)[:, :, None])[:, :, 0], decreases


def _compute_max_norm(rows: FloatArray) -> FloatArray:
    return np.abs(rows).max(axis=-1, initial=0.0)


def _zero_overflows(array: FloatArray) -> FloatArray:
    return np.where(np.abs(array) < 1e150, array, 0.0)


def _normalize_rows(jacobians: FloatArray) -> tuple[FloatArray, FloatArray]:
    lengths = _compute_max_norm(jacobians) + 1e-300
    return _zero_overflows(jacobians / lengths[:, :, None]), lengths


def _compute_dual_basis(normals: FloatArray) -> FloatArray:
    """Return (N Nᵀ)⁻¹ N for N = `normals`, damped so that the rows may be linearly dependent."""
    products = normals @ normals.transpose(0, 2, 1)
    damping = 1e-14 * max(normals.shape[2], 1) * np.eye(normals.shape[1])
    return np.asarray(np.linalg.solve(products + damping, normals), dtype=float)
