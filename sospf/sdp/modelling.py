"""The SDP as a cvxpy problem, and MOSEK by way of it."""

import importlib.util
import math
import warnings
from types import ModuleType
from typing import Any

import numpy as np
from scipy.sparse import diags_array

from sospf.kernel.errors import InputError
from sospf.sdp.problem import BlockSdp, Settings, Solution, Status, get_packed_positions, get_triangle_indices

# cvxpy is given the moment side, so its infeasible is our UNBOUNDED and the other way round.
CVXPY_STATUS = {
    "optimal": Status.SOLVED,
    "infeasible": Status.UNBOUNDED,
    "unbounded": Status.INFEASIBLE,
    "optimal_inaccurate": Status.INACCURATE,
    "infeasible_inaccurate": Status.NEARLY_UNBOUNDED,
    "unbounded_inaccurate": Status.NEARLY_INFEASIBLE,
    "user_limit": Status.LIMIT,
    "infeasible_or_unbounded": Status.FAILED,
}


def _import_cvxpy() -> ModuleType:
    try:
        import cvxpy
    except ModuleNotFoundError:
        raise InputError(
            "to_cvxpy and MOSEK need cvxpy, which has no build for Python 3.15 and is not installed: use Python 3.14"
        ) from None
    return cvxpy


def to_cvxpy(sdp: BlockSdp) -> Any:
    """A `cvxpy.Problem` for the moment side, in one vector variable named y. Its value is minus the Gram side's.

    The constraints are the blocks larger than 1 by 1, in order; then all the 1 by 1 blocks; then the equalities.
    """
    cvxpy, layout = _import_cvxpy(), sdp.layout
    y = cvxpy.Variable(sdp.constraint_count, name="y")
    matrix = (diags_array(1 / layout.multiplicity) @ sdp.matrix.T).tocsr()
    offset = sdp.cost / layout.multiplicity

    def evaluate_entries(columns: Any) -> Any:
        return matrix[columns] @ y + offset[columns]

    constraints = [
        cvxpy.reshape(evaluate_entries(start + get_packed_positions(size).ravel()), (size, size), order="C") >> 0
        for start, size in zip(layout.starts[:-1].tolist(), layout.sizes.tolist(), strict=True)
        if size > 1
    ]
    if (layout.sizes == 1).any():
        constraints.append(evaluate_entries(layout.starts[:-1][layout.sizes == 1]) >= 0)
    if layout.free:
        constraints.append(evaluate_entries(np.arange(layout.packed, layout.width)) == 0)
    return cvxpy.Problem(cvxpy.Minimize(sdp.rhs @ y - sdp.constant), constraints)


def solve_through_cvxpy(sdp: BlockSdp, solver: str, **options: object) -> Solution:
    """Solve by any solver that cvxpy knows. An x ray is read from the dual values; cvxpy returns no y ray."""
    cvxpy, problem, layout = _import_cvxpy(), to_cvxpy(sdp), sdp.layout
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")  # The status says so.
            problem.solve(solver=solver, **options)
    except cvxpy.SolverError:
        return Solution.create_empty(sdp, Status.FAILED, solver.lower())
    solution = Solution.create_empty(sdp, CVXPY_STATUS[problem.status], solver.lower())
    if all(constraint.dual_value is not None for constraint in problem.constraints):
        duals = (constraint.dual_value for constraint in problem.constraints)
        for index in np.flatnonzero(layout.sizes > 1):
            solution.x[layout.starts[index] : layout.starts[index + 1]] = next(duals)[
                get_triangle_indices(layout.sizes[index])
            ]
        if (layout.sizes == 1).any():
            solution.x[layout.starts[:-1][layout.sizes == 1]] = next(duals)
        if layout.free:
            solution.x[layout.packed :] = -next(duals)
    if solution.has_point:
        solution.y = problem.variables()[0].value
        solution.iterations = problem.solver_stats.num_iters or 0
    return solution


def mosek_parameters(settings: Settings) -> dict[str, float]:
    parameters: dict[str, float] = {}
    if settings.tolerance:
        names = ("PFEAS", "DFEAS", "REL_GAP")
        parameters |= {f"MSK_DPAR_INTPNT_CO_TOL_{name}": settings.tolerance for name in names}
    if settings.iterations:
        parameters["MSK_IPAR_INTPNT_MAX_ITERATIONS"] = settings.iterations
    if math.isfinite(settings.time_limit):
        parameters["MSK_DPAR_OPTIMIZER_MAX_TIME"] = settings.time_limit
    return parameters


def solve_by_mosek(sdp: BlockSdp, settings: Settings) -> Solution:
    _import_cvxpy()
    if importlib.util.find_spec("mosek") is None:
        raise InputError("MOSEK is not installed: run `pip install mosek`, or choose another solver")
    import mosek

    try:
        # Without `accept_unknown`, cvxpy raises an error when MOSEK stalls or reaches a limit.
        return solve_through_cvxpy(sdp, "MOSEK", accept_unknown=True, mosek_params=mosek_parameters(settings))
    except mosek.Error as error:
        if "license" in str(error.errno):
            raise InputError(
                f"MOSEK has no valid licence ({error.errno}): set MOSEKLM_LICENSE_FILE, or choose another solver"
            ) from None
        raise InputError(f"MOSEK refused the problem ({error.errno})") from None
