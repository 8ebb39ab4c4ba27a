"""Primal-dual path following (Nesterov-Todd scaling, Mehrotra's corrector) on the Schur complement.

Its iterates come to meet the equations while their blocks are still definite, so they can be rounded as they are.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from sospf.algebra.arrays import FloatArray
from sospf.sdp.problem import BlockSdp, Settings, Solution, Status, get_triangle_indices

from .arrow_system import create_newton_system
from .nesterov_todd import compute_scaling

_RAY_TOLERANCE = 1e-8
_MAX_STALLED_ITERATIONS = 8  # Iterations without progress before giving up.
_REFINEMENTS = 3

Stacks = list[FloatArray]  # The blocks, stacked by size.


class _Direction(NamedTuple):
    x: FloatArray
    y: FloatArray
    slack: FloatArray
    scaled_x: Stacks
    scaled_slack: Stacks


class _Path:
    """The current point. `slack` packs the moment matrices as `cost` does, with doubled off-diagonal entries."""

    def __init__(self, sdp: BlockSdp, barrier_weights: FloatArray | None) -> None:
        self.sdp, self.layout, self.system = sdp, sdp.layout, create_newton_system(sdp)
        self.in_block = 1.0 * (np.arange(self.layout.width) < self.layout.packed)
        # The path followed is X·S = μ · emphasis · I.
        barrier_weights = np.ones(len(self.layout.sizes)) if barrier_weights is None else barrier_weights
        self.centres = [
            barrier_weights[self.layout.sizes == size, None, None] * np.eye(size) for size, _ in self.layout.groups
        ]
        self.dimension = max(float(barrier_weights @ self.layout.sizes), 1)
        lengths = np.sqrt(np.bincount(sdp.rows, sdp.values**2, sdp.constraint_count))
        self.row_scale = 1 / np.where(lengths > 0, lengths, 1.0)
        self.x_size = float(np.abs(sdp.rhs * self.row_scale).max(initial=0)) or 1.0
        self.y_size = float(np.abs(sdp.cost).max(initial=0)) or 1.0
        identity = self.in_block * (self.layout.multiplicity == 1)
        self.x, self.slack = 10 * self.x_size * identity, 100 * self.y_size * identity
        self.x[: self.layout.packed] *= barrier_weights[self.layout.entries[0]]
        self.y = np.zeros(sdp.constraint_count)
        self._update_residuals()

    def _update_residuals(self) -> None:
        self.primal_residual = self.sdp.rhs - self.sdp.apply_constraints(self.x)
        self.dual_residual = self.sdp.cost + self.sdp.apply_adjoint(self.y) - self.slack
        self.gap = float(self.x @ self.slack)

    def compute_errors(self) -> tuple[float, float, float]:
        values = float(self.sdp.cost @ self.x), -float(self.sdp.rhs @ self.y)
        gap = max(self.gap, abs(values[0] - values[1])) / max(*map(abs, values), self.x_size * self.y_size)
        primal = float(np.abs(self.primal_residual * self.row_scale).max(initial=0)) / self.x_size
        return primal, float(np.abs(self.dual_residual).max(initial=0)) / self.y_size, gap

    def compute_ray_errors(self) -> tuple[float, float]:
        """How far y is from showing that no x exists, and x that no y does."""
        deficit, descent = -float(self.sdp.rhs @ self.y), -float(self.sdp.cost @ self.x)
        y_error = float(norm(self.dual_residual - self.sdp.cost)) * self.x_size
        x_error = float(norm((self.sdp.rhs - self.primal_residual) * self.row_scale)) * self.y_size
        return y_error / deficit if deficit > 0 else np.inf, x_error / descent if descent > 0 else np.inf

    def _scale_slack(self, slack: FloatArray) -> Stacks:
        stacks = self.layout.unpack_stacks(slack / self.layout.multiplicity)
        return [factor.mT @ stack @ factor for factor, stack in zip(self.factors, stacks, strict=True)]

    def _unscale_x(self, stacks: Stacks) -> FloatArray:
        x = np.zeros(self.layout.width)
        for (size, columns), factor, stack in zip(self.layout.groups, self.factors, stacks, strict=True):
            x[columns] = (factor @ stack @ factor.mT)[:, *get_triangle_indices(size)]
        return x

    def _update_scaling(self) -> Callable[[FloatArray], FloatArray]:
        """Find each block's G with G⁻¹·X·G⁻ᵀ = Gᵀ·S·G = diag(spectrum), and factorise the Newton system."""
        pairs = zip(
            self.layout.unpack_stacks(self.x),
            self.layout.unpack_stacks(self.slack / self.layout.multiplicity),
            strict=True,
        )
        scalings = [compute_scaling(primal, dual) for primal, dual in pairs]
        self.factors, self.spectra = [factor for factor, _ in scalings], [spectrum for _, spectrum in scalings]
        return self.system.build_solver({factor.shape[1]: factor for factor in self.factors})

    def _compute_direction(
        self, solve: Callable[[FloatArray], FloatArray], targets: Stacks, refinements: int
    ) -> _Direction:
        """The step that clears both residuals, and whose two scaled parts add up to `targets`."""
        row_count, packed = self.sdp.constraint_count, self.layout.packed
        slack, y = self.dual_residual, np.zeros(row_count)
        scaled_x = [target - part for target, part in zip(targets, self._scale_slack(slack), strict=True)]
        x = self._unscale_x(scaled_x)
        excess = self.sdp.apply_constraints(x) - self.primal_residual
        for count in range(1 + refinements):
            unknowns = solve(np.concatenate([excess, -slack[packed:]]))
            change = self.sdp.apply_adjoint(unknowns[:row_count])
            scaled_change = self._scale_slack(change)
            refined = x - self._unscale_x(scaled_change)
            refined[packed:] -= unknowns[row_count:]
            before, excess = norm(excess), self.sdp.apply_constraints(refined) - self.primal_residual
            if count and not norm(excess) < before:
                break
            x, y, slack = refined, y + unknowns[:row_count], slack + change
            scaled_x = [old - part for old, part in zip(scaled_x, scaled_change, strict=True)]
            if norm(excess * self.row_scale) < 1e-14 * self.x_size:
                break
        scaled_slack = [target - part for target, part in zip(targets, scaled_x, strict=True)]
        return _Direction(x, y, slack * self.in_block, scaled_x, scaled_slack)

    def _compute_step_lengths(self, direction: _Direction, fraction: float) -> tuple[float, float]:
        """This fraction of the way to the boundary, and at most 1, on the Gram side and on the moment side."""
        lowest = np.full(2, -fraction)
        for spectrum, *steps in zip(self.spectra, direction.scaled_x, direction.scaled_slack, strict=True):
            relative = np.array(steps) / np.sqrt(spectrum[:, :, None] * spectrum[:, None, :])
            lowest = np.minimum(lowest, np.linalg.eigvalsh(relative).min(axis=(1, 2)))
        return -fraction / lowest[0], -fraction / lowest[1]

    def take_step(self) -> bool:
        """Take a step, unless floating point has given out."""
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                self._take_step()
        except np.linalg.LinAlgError, FloatingPointError:
            return False
        return bool(np.isfinite(self.gap))

    def _take_step(self) -> None:
        solve = self._update_scaling()
        points = [spectrum[:, :, None] * np.eye(spectrum.shape[1]) for spectrum in self.spectra]
        predictor = self._compute_direction(solve, [-point for point in points], 0)
        primal, dual = self._compute_step_lengths(predictor, 1.0)
        reached = (self.x + primal * predictor.x) @ (self.slack + dual * predictor.slack)
        shortest = min(primal, dual)
        centring = np.clip(reached / (self.gap or 1.0), 1e-3, 1) ** max(1, 3 * shortest**2)
        goal = centring * self.gap / self.dimension
        targets = []
        for spectrum, point, centre, left, right in zip(
            self.spectra, points, self.centres, *predictor[3:], strict=True
        ):
            product = left @ right
            residual = 2 * (goal * centre - point**2) - product - product.mT
            targets.append(residual / (spectrum[:, :, None] + spectrum[:, None, :]))
        step = self._compute_direction(solve, targets, _REFINEMENTS)
        primal, dual = self._compute_step_lengths(step, 0.9 + 0.08 * shortest)
        self.x = self.x + primal * step.x
        self.y, self.slack = self.y + dual * step.y, self.slack + dual * step.slack
        self._update_residuals()


def solve_by_interior(sdp: BlockSdp, settings: Settings) -> Solution:
    """The best point of the path, with all the others as its `iterates`."""
    deadline, tolerance = time.monotonic() + settings.time_limit, settings.tolerance or 1e-8
    path, iterates = _Path(sdp, settings.barrier_weights), []
    best, best_error = (path.x, path.y), np.inf
    records, last_progress, status = np.full(5, np.inf), 0, None
    while status is None:
        errors, rays = path.compute_errors(), path.compute_ray_errors()
        iterates.append(path.x)
        if max(errors) < best_error:
            best, best_error = (path.x, path.y), max(errors)
        measures = np.maximum([*errors, *rays], tolerance)
        if (improved := measures < 0.7 * records).any():
            records, last_progress = np.where(improved, measures, records), len(iterates)
        if best_error <= tolerance:
            status = Status.SOLVED
        elif errors[1] <= tolerance and sdp.cost.any() and not sdp.rhs.any():
            best, status = (0 * path.x, path.y), Status.SOLVED  # Without an objective, any feasible moments do.
        elif min(rays) <= _RAY_TOLERANCE:
            best, status = (path.x, path.y), Status.INFEASIBLE if rays[0] <= rays[1] else Status.UNBOUNDED
        elif len(iterates) > (settings.iterations or 100) or time.monotonic() > deadline:
            status = Status.LIMIT
        elif len(iterates) - last_progress >= _MAX_STALLED_ITERATIONS or not path.take_step():
            status = Status.INACCURATE
            if min(rays) < min(1e-4, best_error):
                best = path.x, path.y
                status = Status.NEARLY_INFEASIBLE if rays[0] <= rays[1] else Status.NEARLY_UNBOUNDED
    return Solution(sdp, status, *best, "interior", len(iterates) - 1, iterates=iterates)
