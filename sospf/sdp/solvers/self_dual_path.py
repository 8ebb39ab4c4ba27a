"""Floating-point search for a definite point in a subspace of block-diagonal symmetric matrices.

The search follows the central path of the self-dual pair "X ⪰ 0 in the subspace, S ⪰ 0 orthogonal to it" from
X = S = I. Its limit has the largest possible rank on both sides, so if no point is definite the path shows the
smallest face that holds them all. After each step the space is rescaled (Nesterov-Todd) so that X = S is diagonal;
a Newton step is then one orthogonal projection.

interior_point.py takes the same kind of step, but towards an optimum, through a sparse Schur complement, and it stops
where that turns singular. Here the singular end of the path is the answer, so the equations are dense and are kept
nearly orthonormal. definite_point.py follows the same path through the Schur complement.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol

import numpy as np

from sospf.algebra.arrays import FloatArray
from sospf.algebra.integer_matrices import invert_cholesky_factor
from sospf.sdp.problem import BlockPacking, Layout

from .nesterov_todd import compute_scaling

_STEP_FRACTION = 0.93
_MAX_STEPS = 60
_DRIFT = 100  # The condition at which the normals are made orthonormal again.
_DEFINITE = 0.1  # A projection counts as definite when it is at least this multiple of the current point.


@dataclass
class Iterate:
    """A point of the path. Block k of X is factors[k]·factors[k]ᵀ, and S is about gap·X⁻¹."""

    gap: float
    stacks: list[FloatArray]  # The factors, stacked by size.
    solution: FloatArray | None = None  # A definite point of the subspace, packed, if one has been met.
    is_infeasible: bool = False  # A definite S has been met, so only X = 0 is feasible.

    @property
    def factors(self) -> list[FloatArray]:
        return [factor for stack in self.stacks for factor in stack]


class Stack(BlockPacking):
    """The blocks of one size: their slice of a packed vector, and their scaling so far."""

    def __init__(self, size: int, start: int, count: int) -> None:
        self.size, self.count = size, count
        super().__init__(size)
        self.span = slice(start, start + count * len(self.rows))
        self.identity = np.eye(size)
        self.scaling: FloatArray = np.tile(self.identity, (count, 1, 1))
        self.spectrum: FloatArray = np.ones((count, size))

    def pack_vector(self, matrices: FloatArray) -> FloatArray:
        return self.pack_stack(matrices).ravel()

    def unpack_vector(self, vector: FloatArray) -> FloatArray:
        return self.unpack_stack(vector[self.span].reshape(self.count, -1))

    def diagonal(self, values: FloatArray) -> FloatArray:
        return values[:, :, None] * self.identity

    def relative_spectrum(self, matrices: FloatArray) -> FloatArray:
        """The eigenvalues of these matrices relative to the current point."""
        root = self.spectrum**-0.5
        relative = matrices * (root[:, :, None] * root[:, None, :])
        return relative if self.size == 1 else np.asarray(np.linalg.eigvalsh(relative))

    def apply_step(self, primal_step: FloatArray, dual_step: FloatArray) -> FloatArray:
        """Take the step, and return the factor by which `scaling` changes."""
        point = self.diagonal(self.spectrum)
        primal, dual = point + primal_step, point + dual_step
        if self.size == 1:
            self.spectrum = np.sqrt(primal * dual)[:, 0]
            change = (primal / dual) ** 0.25
        else:
            change, self.spectrum = compute_scaling(primal, dual)
        self.scaling = self.scaling @ change
        return change

    def factors(self) -> FloatArray:
        return self.scaling * np.sqrt(self.spectrum)[:, None, :]

    def pack_unscaled(self, matrices: FloatArray) -> FloatArray:
        return (self.scaling @ matrices @ self.scaling.mT)[:, self.rows, self.columns].ravel()


class Normals(Protocol):
    """The orthogonal complement of the subspace, in the scaled space of `stacks`."""

    stacks: list[Stack]

    def build_projection(self) -> Callable[[FloatArray], FloatArray]:
        """Return the orthogonal projection on the complement, at the current scaling."""

    def apply_scaling(self, stack: Stack, change: FloatArray) -> None:
        """Record that the scaling of `stack` was multiplied by `change`."""


def create_stacks(layout: Layout) -> list[Stack]:
    """Create the stacks of `layout`, whose slices follow each other in order of block size."""
    starts = accumulate((columns.size for _, columns in layout.groups), initial=0)
    return [Stack(size, start, len(columns)) for (size, columns), start in zip(layout.groups, starts, strict=False)]


class _DenseNormals:
    """A dense basis, one vector a column, that is rescaled in place and kept nearly orthonormal."""

    def __init__(self, layout: Layout, equations: FloatArray) -> None:
        self.stacks = create_stacks(layout)
        self._basis = np.ascontiguousarray((equations / np.sqrt(layout.multiplicity)).T)

    def build_projection(self) -> Callable[[FloatArray], FloatArray]:
        inverse = invert_cholesky_factor(self._basis.T @ self._basis)
        if np.abs(inverse).max(initial=0) * np.abs(self._basis).max(initial=0) > _DRIFT:
            self._basis, inverse = self._basis @ inverse.T, np.eye(len(inverse))
        return lambda vector: self._basis @ ((inverse @ (vector @ self._basis)) @ inverse)

    def apply_scaling(self, stack: Stack, change: FloatArray) -> None:
        if stack.size == 1:
            self._basis[stack.span] *= change[:, 0] ** 2
            return
        count, size, equations = stack.count, stack.size, self._basis.shape[1]
        packed = self._basis[stack.span].reshape(count, len(stack.rows), equations)
        full = (packed / stack.weights[:, None]).take(stack.positions.ravel(), axis=1)
        half = (change.mT @ full.reshape(count, size, size * equations)).reshape(count, size, size, equations)
        both = change.mT[:, None] @ half
        np.multiply(both[:, stack.rows, stack.columns], stack.weights[:, None], out=packed)


def follow_central_path(layout: Layout, equations: FloatArray) -> Iterator[Iterate]:
    """Yield points of the path until one settles the question or floats give out.

    The blocks of `layout` must be sorted by size. The subspace is {x : equations·x = 0} for packed x.
    """
    return iterate_path(_DenseNormals(layout, equations))


def iterate_path(normals: Normals) -> Iterator[Iterate]:
    """Like `follow_central_path`, for the subspace that is orthogonal to `normals`."""
    stacks = normals.stacks
    dimension = sum(stack.size * stack.count for stack in stacks)
    try:
        for _ in range(_MAX_STEPS):
            project = normals.build_projection()
            point = np.concatenate([stack.pack_vector(stack.diagonal(stack.spectrum)) for stack in stacks])
            iterate = Iterate(float(point @ point) / dimension, [stack.factors() for stack in stacks])
            outside = project(point)
            inside = [stack.unpack_vector(point - outside) for stack in stacks]
            spectra = np.concatenate(
                [stack.relative_spectrum(part).ravel() for stack, part in zip(stacks, inside, strict=True)]
            )
            low, high = float(spectra.min()), float(spectra.max())
            if low > _DEFINITE:
                iterate.solution = np.concatenate(
                    [s.pack_unscaled(part) for s, part in zip(stacks, inside, strict=True)]
                )
            iterate.is_infeasible = high < 1 - _DEFINITE / 10
            yield iterate
            if iterate.solution is not None or iterate.is_infeasible:
                return
            centring = max((1 - 1 / max(1 - low, high)) ** 2, 1e-3)
            for stack, step in zip(
                stacks, _compute_steps(stacks, project, point, inside, centring, iterate.gap), strict=True
            ):
                normals.apply_scaling(stack, stack.apply_step(step[0], step[1]))
    except np.linalg.LinAlgError:
        return


def _compute_steps(
    stacks: list[Stack],
    project: Callable[[FloatArray], FloatArray],
    point: FloatArray,
    inside: list[FloatArray],
    centring: float,
    gap: float,
) -> list[FloatArray]:
    """Mehrotra's corrected steps of X and of S, towards the point of the path at centring·gap."""
    targets = []
    for stack, part in zip(stacks, inside, strict=True):
        second_order = part @ (stack.diagonal(stack.spectrum) - part)
        correction = (second_order + second_order.mT) / (stack.spectrum[:, :, None] + stack.spectrum[:, None, :])
        targets.append(stack.pack_vector(stack.diagonal(centring * gap / stack.spectrum) - correction))
    target = np.concatenate(targets)
    primal = target - centring * point
    primal -= project(primal + (1 - centring) * point)
    dual = target - point - primal
    steps = [np.stack([stack.unpack_vector(primal), stack.unpack_vector(dual)]) for stack in stacks]
    lowest = min(float(stack.relative_spectrum(step).min()) for stack, step in zip(stacks, steps, strict=True))
    length = _STEP_FRACTION / max(-lowest, _STEP_FRACTION)
    return [length * step for step in steps]
