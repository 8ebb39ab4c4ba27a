"""Adapters for Clarabel and SCS. Both are given the moment side: minimise rhs·y with cost + Aᵀy in the cone."""

import math

import numpy as np
from scipy.sparse import csc_matrix

from sospf.algebra.arrays import FloatArray
from sospf.sdp.problem import BlockSdp, Settings, Solution, Status

_RAY_TOLERANCE = 1e-8  # Clarabel's default. SCS's `eps_infeas` is independent of its other tolerances.

# The solvers' "primal" is our moment side, so their infeasible is our UNBOUNDED and the other way round.
CLARABEL_STATUS = {
    "Solved": Status.SOLVED,
    "PrimalInfeasible": Status.UNBOUNDED,
    "DualInfeasible": Status.INFEASIBLE,
    "AlmostSolved": Status.INACCURATE,
    "AlmostPrimalInfeasible": Status.NEARLY_UNBOUNDED,
    "AlmostDualInfeasible": Status.NEARLY_INFEASIBLE,
    "MaxIterations": Status.LIMIT,
    "MaxTime": Status.LIMIT,
    "InsufficientProgress": Status.INACCURATE,
    "NumericalError": Status.INACCURATE,
    "CallbackTerminated": Status.FAILED,
    "Unsolved": Status.FAILED,
}

SCS_STATUS = {
    1: Status.SOLVED,
    -1: Status.INFEASIBLE,
    -2: Status.UNBOUNDED,
    2: Status.LIMIT,  # "Solved (inaccurate)": SCS says so at any limit, even after no iteration.
    -6: Status.NEARLY_INFEASIBLE,
    -7: Status.NEARLY_UNBOUNDED,
    -3: Status.LIMIT,  # "Indeterminate": at a limit, the iterate resembles neither a solution nor a ray.
    -4: Status.FAILED,
}


class _ConicForm:
    """matrix·y + s = offset, with s in a zero cone, a nonnegative cone and PSD cones, in that order."""

    def __init__(self, sdp: BlockSdp, upper_by_columns: bool) -> None:
        layout = sdp.layout
        block, i, j = layout.entries
        # Our packing, the upper triangle by rows, is SCS's lower triangle by columns.
        within = (i, j) if upper_by_columns else (j, i)
        packed = np.lexsort((*within, block, layout.sizes[block] > 1))
        self.order = np.concatenate([np.arange(layout.packed, layout.width), packed])
        self.inverse_order = np.argsort(self.order)
        self.scale = np.sqrt(layout.multiplicity)
        self.sizes: list[int] = layout.sizes[layout.sizes > 1].tolist()
        self.scalars = len(layout.sizes) - len(self.sizes)
        entries = -sdp.values / self.scale[sdp.columns], (self.inverse_order[sdp.columns], sdp.rows)
        self.matrix = csc_matrix(entries, shape=(layout.width, sdp.constraint_count))
        self.offset = (sdp.cost / self.scale)[self.order]

    def to_cone(self, x: FloatArray) -> FloatArray:
        return (x * self.scale)[self.order]

    def from_cone(self, multipliers: FloatArray) -> FloatArray:
        return multipliers[self.inverse_order] / self.scale


def solve_by_clarabel(sdp: BlockSdp, settings: Settings) -> Solution:
    import clarabel

    form = _ConicForm(sdp, upper_by_columns=True)
    cones = [clarabel.ZeroConeT(sdp.layout.free), clarabel.NonnegativeConeT(form.scalars)]
    cones += [clarabel.PSDTriangleConeT(size) for size in form.sizes]
    options = clarabel.DefaultSettings()
    options.verbose = False
    options.chordal_decomposition_enable = False  # It would return a completion in place of the Gram matrix.
    options.tol_feas = options.tol_gap_abs = options.tol_gap_rel = settings.tolerance or 1e-8
    options.max_iter = settings.iterations or 200
    options.time_limit = settings.time_limit
    quadratic = csc_matrix((sdp.constraint_count, sdp.constraint_count))
    try:
        result = clarabel.DefaultSolver(quadratic, sdp.rhs, form.matrix, form.offset, cones, options).solve()
    except BaseException as error:
        # A Rust panic arrives as a class that is no Exception and cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        return Solution.create_empty(sdp, Status.FAILED, "clarabel")
    x = form.from_cone(np.array(result.z))
    return Solution(sdp, CLARABEL_STATUS[str(result.status)], x, np.array(result.x), "clarabel", result.iterations)


def solve_by_scs(sdp: BlockSdp, settings: Settings) -> Solution:
    import scs

    form = _ConicForm(sdp, upper_by_columns=False)
    tolerance = settings.tolerance or 1e-7
    solver = scs.SCS(
        {"A": form.matrix, "b": form.offset, "c": sdp.rhs},
        {"z": sdp.layout.free, "l": form.scalars, "s": form.sizes},
        verbose=False,
        eps_abs=tolerance,
        eps_rel=tolerance,
        eps_infeas=min(tolerance, _RAY_TOLERANCE),
        max_iters=settings.iterations or 20_000,
        time_limit_secs=0.0 if math.isinf(settings.time_limit) else settings.time_limit,  # 0 means no limit.
    )
    if (start := settings.start) is None:
        result = solver.solve(warm_start=False)
    else:
        result = solver.solve(True, x=start.y, y=form.to_cone(start.x), s=form.offset - form.matrix @ start.y)
    info = result["info"]
    if info["status_val"] == scs.SIGINT:  # SCS takes over the signal while it runs.
        raise KeyboardInterrupt
    if info["status_val"] == scs.INDETERMINATE:  # Its vectors are NaN.
        return Solution.create_empty(sdp, SCS_STATUS[scs.INDETERMINATE], "scs")
    # The half of the answer that a certificate of infeasibility does not use is NaN.
    status = SCS_STATUS[info["status_val"]]
    x, y = form.from_cone(result["y"]), result["x"]
    if status in (Status.INFEASIBLE, Status.NEARLY_INFEASIBLE):
        x = np.zeros_like(x)
    if status in (Status.UNBOUNDED, Status.NEARLY_UNBOUNDED):
        y = np.zeros_like(y)
    return Solution(sdp, status, x, y, "scs", info["iter"])
