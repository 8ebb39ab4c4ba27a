"""One proximal step of the operator solver, as a smooth and unconstrained problem in the multipliers of the rows.

With slacks s in their cones, the constraints are the equations E·x + b = s. For multipliers y, the x and s that
minimise the Lagrangian plus a proximal term are projections onto bounds and cones. The residual of the equations there
is the gradient of a convex function of y, which L-BFGS minimises with one adjoint and one forward map an iteration.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from math import prod

import numpy as np
import scipy.linalg

from sospf.sdp.contraction import Array
from sospf.sdp.operator_problem import OperatorProblem, Tensors, Unknown

_HISTORY_LENGTH = 5
_MAX_LINE_SEARCH_STEPS = 12
# A step is accepted if the slope along it, relative to the initial magnitude, lies in this interval.
_SLOPE_INTERVAL = (-0.8, 0.6)


@dataclass
class Iterate:
    """The unknowns, and for each constraint its slack (None for an equation) and its multipliers, all unscaled."""

    tensors: Tensors
    slacks: list[Array | None]
    multipliers: list[Array]

    @classmethod
    def create_zero(cls, problem: OperatorProblem) -> Iterate:
        return cls(
            {name: np.zeros(unknown.shape) for name, unknown in problem.unknowns.items()},
            [
                None if constraint.is_equation else np.zeros(constraint.slack_shape)
                for constraint in problem.constraints
            ],
            [np.zeros(constraint.shape) for constraint in problem.constraints],
        )

    def has_shapes_of(self, problem: OperatorProblem) -> bool:
        def list_shapes(iterate: Iterate) -> list[object]:
            arrays = *iterate.tensors.values(), *iterate.slacks, *iterate.multipliers
            return [*iterate.tensors, *(None if array is None else array.shape for array in arrays)]

        return list_shapes(self) == list_shapes(Iterate.create_zero(problem))

    def convert_precision(self, dtype: type[np.floating]) -> Iterate:
        return Iterate(
            {name: np.asarray(tensor, dtype) for name, tensor in self.tensors.items()},
            [None if slack is None else np.asarray(slack, dtype) for slack in self.slacks],
            [np.asarray(rows, dtype) for rows in self.multipliers],
        )


def project_onto_psd(matrices: Array) -> Array:
    if matrices.ndim == 2:
        values, vectors = scipy.linalg.eigh(matrices, driver="evd", check_finite=False)  # NumPy's is always double.
    else:
        values, vectors = np.linalg.eigh(matrices)
    factor = vectors * np.sqrt(np.maximum(values, 0))[..., None, :]
    return factor @ factor.mT


def _project_onto_bounds(unknown: Unknown, tensor: Array) -> Array:
    if np.isfinite(unknown.lower).any():
        tensor = np.maximum(tensor, unknown.lower, dtype=tensor.dtype)
    return np.minimum(tensor, unknown.upper, dtype=tensor.dtype) if np.isfinite(unknown.upper).any() else tensor


@dataclass
class _Block:
    """An unknown or a slack, whose `value` is the projection of `point`.

    A change g of the adjoint moves `point` by `step`·g, and a change c of `center` by `shrinkage`·c. `step` is negative
    for a slack, which has a minus sign in its equation.
    """

    center: Array
    point: Array
    step: Array | float
    project: Callable[[Array], Array]
    shrinkage: Array | float = 1.0

    def __post_init__(self) -> None:
        self.value = self.project(self.point)


class _History:
    """The latest steps and gradient changes of L-BFGS, in one matrix, with their inner products."""

    def __init__(self, size: int, dtype: np.dtype) -> None:
        self._vectors = np.zeros((2 * _HISTORY_LENGTH, size), dtype)  # Steps in even rows, changes in odd rows.
        self._products = np.zeros((2 * _HISTORY_LENGTH,) * 2)  # Only the columns of changes are filled.
        self._gradient_products = np.zeros(2 * _HISTORY_LENGTH)
        self._order: list[int] = []

    def clear(self) -> None:
        self._order.clear()

    def replace_gradient(self, gradient: Array) -> None:
        used = 2 * len(self._order)
        self._gradient_products[:used] = self._vectors[:used] @ gradient

    def record_step(self, direction: Array, length: float, gradient: Array, new_gradient: Array) -> None:
        row = self._order.pop(0) if len(self._order) == _HISTORY_LENGTH else 2 * len(self._order)
        self._order.append(row)
        step = np.multiply(direction, length, out=self._vectors[row])
        change = np.subtract(new_gradient, gradient, out=self._vectors[row + 1])
        used = 2 * len(self._order)
        latest = self._vectors[:used] @ new_gradient
        column = latest - self._gradient_products[:used]
        column[row], column[row + 1] = step @ change, change @ change
        self._products[:used, row + 1] = self._products[row + 1, :used] = column
        self._gradient_products[:used] = latest
        if not column[row] > 1e-10 * column[row + 1] > 0:
            self.clear()

    def compute_direction(self, gradient: Array) -> Array:
        """Return minus the inverse Hessian estimate times `gradient`, by the compact form of the L-BFGS update."""
        if not self._order:
            return -gradient
        steps = np.array(self._order)
        changes = steps + 1
        upper = np.triu(self._products[np.ix_(steps, changes)])
        scale = upper[-1, -1] / self._products[changes[-1], changes[-1]]
        first = scipy.linalg.solve_triangular(upper, self._gradient_products[steps])
        inner = np.diag(upper.diagonal()) + scale * self._products[np.ix_(changes, changes)]
        weights = np.zeros(2 * len(steps), gradient.dtype)
        weights[steps] = -scipy.linalg.solve_triangular(
            upper, inner @ first - scale * self._gradient_products[changes], trans="T"
        )
        weights[changes] = scale * first
        direction: Array = weights @ self._vectors[: len(weights)]
        direction -= float(scale) * gradient
        return direction


class ProximalDual:
    """Minimises `weight`·objective + ½‖(x, s) − `center`‖², in the metric of `steps` and `row_scales`.

    `residual` holds the scaled residuals of all rows at the current multipliers.
    """

    def __init__(
        self, problem: OperatorProblem, center: Iterate, weight: float, steps: Tensors, row_scales: Sequence[Array]
    ) -> None:
        self._problem, self._row_scales, self._weight = problem, row_scales, weight or 1.0
        self._offsets = list(pairwise(accumulate((prod(c.shape) for c in problem.constraints), initial=0)))
        dtype = next(iter(steps.values())).dtype
        self._multipliers = np.zeros(self._offsets[-1][1] if self._offsets else 0, dtype)
        for rows, given, scales in zip(self.split_rows(self._multipliers), center.multipliers, row_scales, strict=True):
            rows[...] = given * self._weight / scales if weight else 0
        gradients = iter(self._apply_adjoint(self._multipliers))
        self._blocks: list[_Block] = []
        for name, unknown in problem.unknowns.items():
            point, step, shrinkage = center.tensors[name], steps[name], np.ones((), dtype)
            if name in problem.objective.linear:
                point = point - step * (weight * problem.objective.linear[name]).astype(dtype)
            if name in problem.objective.quadratic:
                shrinkage = 1 / (1 + step * (2 * weight * problem.objective.quadratic[name]).astype(dtype))
                point, step = point * shrinkage, step * shrinkage
            project = partial(_project_onto_bounds, unknown)
            self._blocks.append(_Block(center.tensors[name], point + step * next(gradients), step, project, shrinkage))
        for constraint, slack, scales in zip(problem.constraints, center.slacks, row_scales, strict=True):
            if slack is not None:
                point = slack * constraint.expand_row_scales(scales)
                cone = project_onto_psd if constraint.gram else partial(np.maximum, 0)
                self._blocks.append(_Block(point, point - next(gradients), -1.0, cone))
        self._steps = steps
        self._history = _History(len(self._multipliers), dtype)
        self.residual = self._compute_residual()

    def move_center(self) -> None:
        """Start the next proximal step from the current values. The Hessian's structure, and its history, remain."""
        for block in self._blocks:
            block.point = block.point + block.shrinkage * (block.value - block.center)
            block.center, block.value = block.value, block.project(block.point)
        self.residual = self._compute_residual()
        self._history.replace_gradient(self.residual)

    def split_rows(self, vector: Array) -> list[Array]:
        """Return views of `vector`, one in the shape of each constraint."""
        pairs = zip(self._offsets, self._problem.constraints, strict=True)
        return [vector[start:stop].reshape(constraint.shape) for (start, stop), constraint in pairs]

    def _apply_adjoint(self, multipliers: Array) -> list[Array]:
        """Return the adjoint of the scaled rows for each unknown, then that of the slack maps for each slack."""
        pairs = list(zip(self._problem.constraints, self.split_rows(multipliers), strict=True))
        scaled = [(c, rows * scales) for (c, rows), scales in zip(pairs, self._row_scales, strict=True)]
        gradients = self._problem.apply_adjoint(scaled)
        return [
            *(
                gradients[x] if x in gradients else np.zeros(u.shape, multipliers.dtype)
                for x, u in self._problem.unknowns.items()
            ),
            *(c.gram.apply_adjoint(rows) if c.gram else rows for c, rows in pairs if not c.is_equation),
        ]

    def get_tensors(self) -> Tensors:
        return {
            name: np.asarray(block.value) for name, block in zip(self._problem.unknowns, self._blocks, strict=False)
        }

    def _compute_residual(self) -> Array:
        residual, tensors = np.empty_like(self._multipliers), self.get_tensors()
        slacks = (block.value for block in self._blocks[len(tensors) :])
        for constraint, rows, scales in zip(
            self._problem.constraints, self.split_rows(residual), self._row_scales, strict=True
        ):
            constraint.evaluate_rows(tensors, rows)
            rows *= scales
            if not constraint.is_equation:
                rows -= constraint.gram.apply_forward(next(slacks)) if constraint.gram else next(slacks)
        return residual

    def take_step(self) -> bool:
        """Take one L-BFGS step. Return False if there is no descent direction, as when the residual is 0."""
        direction = self._history.compute_direction(self.residual)
        if not (slope := float(direction @ self.residual)) < 0:
            self._history.clear()
            direction, slope = -self.residual, -float(self.residual @ self.residual)
            if not -np.inf < slope < 0:
                return False
        length = self._search_line(self._apply_adjoint(direction), slope)
        self._multipliers += direction if length == 1 else length * direction
        previous, self.residual = self.residual, self._compute_residual()
        self._history.record_step(direction, length, previous, self.residual)
        return True

    def _search_line(self, gradients: Sequence[Array], slope: float) -> float:
        """Move the blocks along the direction whose adjoint is `gradients`. Trial points cost only projections."""
        low, low_slope, high, high_slope, length = 0.0, -1.0, np.inf, np.inf, 1.0
        for attempt in range(_MAX_LINE_SEARCH_STEPS, 0, -1):
            points, values, relative = [], [], -1.0
            for block, gradient in zip(self._blocks, gradients, strict=True):
                point = gradient * (block.step if length == 1 else length * block.step)
                point += block.point
                points.append(point)
                values.append(block.project(point))
                sign = block.step if isinstance(block.step, float) else 1.0
                relative -= sign * float(np.vdot(gradient, values[-1] - block.value)) / slope
            if _SLOPE_INTERVAL[0] <= relative <= _SLOPE_INTERVAL[1] or attempt == 1:
                break
            if relative < 0:
                low, low_slope = length, relative
            else:
                high, high_slope = length, relative
            if high == np.inf:
                length /= max(1 + relative, 0.1)
            else:
                fraction = low_slope / (low_slope - high_slope)
                length = low + (high - low) * (min(max(fraction, 0.1), 0.9) if low else fraction)
        for block, point, value in zip(self._blocks, points, values, strict=True):
            block.point, block.value = point, value
        return length

    def measure_distance(self) -> float:
        """Return the distance from the center, in the metric of the proximal term."""
        changes = [block.value - block.center for block in self._blocks]
        # A step size that underflowed to 0 belongs to an entry that does not change.
        steps = [np.maximum(step, np.finfo(self._multipliers.dtype).tiny) for step in self._steps.values()]
        unknowns = sum(float(np.vdot(change, change / step)) for change, step in zip(changes, steps, strict=False))
        return float(np.sqrt(unknowns + sum(float(np.vdot(c, c)) for c in changes[len(steps) :])))

    def measure_complementarity(self) -> float:
        """Return by how much the residual can change the objective, to first order."""
        return abs(float(self._multipliers @ self.residual)) / self._weight

    def build_iterate(self) -> Iterate:
        tensors = self.get_tensors()
        values = (block.value for block in self._blocks[len(tensors) :])
        pairs = zip(self._problem.constraints, self._row_scales, strict=True)
        slacks = [None if c.is_equation else next(values) / c.expand_row_scales(scales) for c, scales in pairs]
        rows = zip(self.split_rows(self._multipliers), self._row_scales, strict=True)
        return Iterate(tensors, slacks, [multipliers * scales / self._weight for multipliers, scales in rows])
