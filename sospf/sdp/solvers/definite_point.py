"""Search for a definite solution of a large SDP, on the self-dual central path and through the Schur complement.

The equations stay sparse, so a step is far cheaper than one of facial reduction. In exchange the path can be followed
only while it is well conditioned, which suffices if the SDP is strictly feasible or strongly infeasible.
"""

import time
from collections.abc import Callable

import numpy as np
from numpy.linalg import norm

from sospf.algebra.arrays import FloatArray
from sospf.sdp.problem import BlockSdp, Layout, Solution, Status

from .schur_complement import Incidence, NewtonSystem
from .self_dual_path import Stack, create_stacks, iterate_path

_MIN_GAP = 1e-8
_RHS_SIZE = 100  # The largest entry of the right side after scaling, against the identity as the starting point.
_MAX_SCHUR_ENTRIES = 40_000_000  # Summed over the blocks.
_MIN_STEPS = 3  # The search starts only if this many steps fit before the deadline.
_MAX_REFINEMENTS = 25
_REFINEMENT_TOLERANCE = 1e-6  # Relative to the norm of the projected vector.


class _SparseNormals:
    """The row space of the equations of `sdp`, restricted to the combinations in which its free variables cancel."""

    def __init__(self, sdp: BlockSdp) -> None:
        self.sdp, self.stacks, self._system = sdp, create_stacks(sdp.layout), NewtonSystem(sdp)
        self._columns = np.concatenate([columns.ravel() for _, columns in sdp.layout.groups])
        self._free = np.zeros(sdp.layout.free)

    def build_projection(self) -> Callable[[FloatArray], FloatArray]:
        solve = self._system.build_solver({stack.size: stack.scaling for stack in self.stacks})
        # An ill-conditioned Schur complement is wrong in some directions, where plain refinement diverges. So the
        # corrections are made orthonormal, and kept for the other projections at this scaling.
        directions = np.zeros((0, len(self._columns)))

        def project_vector(vector: FloatArray) -> FloatArray:
            nonlocal directions
            for _ in range(_MAX_REFINEMENTS):
                projection = directions @ vector @ directions
                correction = self._estimate_projection(solve, vector - projection)
                if norm(correction) <= _REFINEMENT_TOLERANCE * norm(vector):
                    return projection + correction
                for _ in range(2):
                    correction -= directions @ correction @ directions
                directions = np.vstack([directions, correction / norm(correction)])
            raise np.linalg.LinAlgError("iterative refinement of the projection did not converge")

        return project_vector

    def _estimate_projection(self, solve: Callable[[FloatArray], FloatArray], vector: FloatArray) -> FloatArray:
        """Project `vector` by one solve, and store the free variables that go with the rest of `vector`."""
        sdp, self._free = self.sdp, np.zeros(self.sdp.layout.free)
        blocks = [stack.pack_unscaled(stack.unpack_vector(vector)) for stack in self.stacks]
        unknowns = solve(np.concatenate([sdp.matrix @ self.restore_point(np.concatenate(blocks)), self._free]))
        self._free = -unknowns[sdp.constraint_count :]
        slacks = sdp.layout.unpack_stacks(unknowns[: sdp.constraint_count] @ sdp.matrix / sdp.layout.multiplicity)
        pairs = zip(self.stacks, slacks, strict=True)
        return np.concatenate([stack.pack_vector(stack.scaling.mT @ slack @ stack.scaling) for stack, slack in pairs])

    def apply_scaling(self, stack: Stack, change: FloatArray) -> None:
        """Do nothing, because `build_projection` reads the scalings from the stacks."""

    def restore_point(self, blocks: FloatArray) -> FloatArray:
        """Return the unknowns of `sdp`, from `blocks` in stack order and the free variables of the last projection."""
        point = np.concatenate([blocks, self._free])
        point[self._columns] = blocks
        return point


@np.errstate(all="ignore")
def find_definite_point(sdp: BlockSdp, deadline: float = np.inf) -> Solution:
    """Return a definite solution of `sdp` (SOLVED), or else a status without a point. The cost is ignored.

    INFEASIBLE is a floating-point estimate, LIMIT means that `sdp` is too large, and FAILED shows nothing.
    `deadline` is a value of `time.monotonic`.
    """
    unit, scale = sdp.layout.packed, float(np.abs(sdp.rhs).max(initial=0)) / _RHS_SIZE or 1.0
    rows = np.flatnonzero(sdp.rhs)
    # One more 1×1 block, in column `unit`, multiplies the right side.
    homogeneous = BlockSdp(
        Layout([*sdp.layout.sizes, 1], sdp.layout.free),
        np.concatenate([sdp.rows, rows]),
        np.concatenate([sdp.columns + (sdp.columns >= unit), np.full(len(rows), unit)]),
        np.concatenate([sdp.values, -sdp.rhs[rows] / scale]),
        np.zeros(sdp.constraint_count),
    )
    incidence = Incidence(homogeneous)
    if incidence.entries > _MAX_SCHUR_ENTRIES or time.monotonic() + _MIN_STEPS * incidence.work / 2e9 > deadline:
        return Solution.create_empty(sdp, Status.LIMIT, "interior")
    normals = _SparseNormals(homogeneous)
    for count, iterate in enumerate(iterate_path(normals)):
        if iterate.solution is not None:
            point = normals.restore_point(iterate.solution)
            x = np.delete(point, unit) * (scale / point[unit])
            return Solution(sdp, Status.SOLVED, x, np.zeros(sdp.constraint_count), "interior", count)
        if iterate.is_infeasible:
            return Solution.create_empty(sdp, Status.INFEASIBLE, "interior")
        if not iterate.gap > _MIN_GAP or time.monotonic() > deadline:
            break
    return Solution.create_empty(sdp, Status.FAILED, "interior")
