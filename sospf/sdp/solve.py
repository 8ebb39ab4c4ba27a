"""Choose a solver, refuse what would not fit in memory, and solve."""

import os
import time

import numpy as np

from sospf.algebra.arrays import FloatArray
from sospf.kernel.errors import LimitError
from sospf.sdp.isolation import require_posix
from sospf.sdp.names import require_solver
from sospf.sdp.problem import VERDICTS, BlockSdp, Settings, Solution, Status

from .solvers.arrow_system import find_clique_partition
from .solvers.douglas_rachford import solve_by_splitting
from .solvers.interior_point import solve_by_interior
from .solvers.schur_complement import Incidence

# Work is the rough time of one iteration, in nanoseconds.
_CHEAP_WORK = 6e7
_MODERATE_WORK = 1e9
_AFFORDABLE_WORK = 4e9
_AFFORDABLE_CLIQUE_WORK = 4e10  # Splitting seldom converges on many cliques unless it does so at once.
_TINY_BLOCK = 12
_MEMORY_SHARE = 0.75


def choose_solver(sdp: BlockSdp) -> str:
    """The solver that `solve` tries first."""
    return choose_solvers(sdp)[0][0]


def choose_solvers(sdp: BlockSdp, definite: bool = False, emphasised: bool = False) -> list[tuple[str, int | None]]:
    """The solvers to try until one reaches a verdict, each with its share of iterations (None for its default)."""
    sizes = sdp.layout.sizes.astype(float)
    schur_work, by_cliques = _estimate_schur_cost(sdp)
    is_tiny = sizes.max(initial=0) <= _TINY_BLOCK and sdp.layout.width < 50_000
    if (emphasised or (definite and is_tiny)) and schur_work <= _MODERATE_WORK:
        falls_back = emphasised and sdp.layout.width < 50_000 and (sizes**6).sum() < 8 * _MODERATE_WORK
        return [("interior", None), ("clarabel", None)] if falls_back else [("interior", None)]
    if is_tiny:
        return [("clarabel", None), ("interior" if schur_work <= _AFFORDABLE_WORK else "splitting", None)]
    if schur_work <= _CHEAP_WORK:
        return [("interior", None)]
    if schur_work > (_AFFORDABLE_CLIQUE_WORK if by_cliques else _AFFORDABLE_WORK):
        return [("splitting", None)]
    # Splitting is ten times faster on a well-behaved problem and far slower on others, so it gets a short trial.
    return [
        ("splitting", int((1 if emphasised else 16) * schur_work / _estimate_splitting_cost(sdp)) + 50),
        ("interior", None),
    ]


def _estimate_schur_cost(sdp: BlockSdp) -> tuple[float, bool]:
    """With whether it is done clique by clique."""
    incidence = Incidence(sdp)
    cliques = find_clique_partition(sdp, incidence)
    return (cliques or incidence).work, cliques is not None


def _estimate_splitting_cost(sdp: BlockSdp) -> float:
    sizes = sdp.layout.sizes.astype(float)
    return float((sizes**3 + 100 * sizes**2).sum()) + 10 * len(sdp.values)


def estimate_solve_seconds(sdp: BlockSdp) -> float:
    """The order of magnitude of the time that an accurate solution takes."""
    return 1e-9 * min(20 * _estimate_schur_cost(sdp)[0], 2_000 * _estimate_splitting_cost(sdp))


def estimate_memory(sdp: BlockSdp, solver: str) -> int:
    """An estimate, in bytes, of a solver's peak memory."""
    entries = np.diff(sdp.layout.starts).astype(float)
    linear = 500 * sdp.layout.width + 300 * sdp.constraint_count + 100 * len(sdp.values)
    if solver == "clarabel":  # It holds a square over each block's entries.
        return int(linear + 56 * (entries @ entries))
    if solver in ("splitting", "scs"):
        return linear
    incidence = Incidence(sdp)  # The others hold one over the moments that each block touches.
    cliques = find_clique_partition(sdp, incidence) if solver == "interior" else None
    return int(
        linear + (cliques.memory if cliques else 56 * incidence.entries + 16 * incidence.dense * incidence.order**2)
    )


def get_memory_limit() -> int:
    """The most that one solve may take: a share of the machine's memory."""
    require_posix()
    return int(_MEMORY_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))


def solve(
    sdp: BlockSdp,
    solver: str | None = None,
    *,
    tolerance: float | None = None,
    time_limit: float | None = None,
    iterations: int | None = None,
    start: Solution | None = None,
    definite: bool = False,
    emphasis: FloatArray | None = None,
) -> Solution:
    """Solve in this process. The time limit is looked at between iterations only; `run_isolated` gives a hard one.

    `start` is a solution of an SDP of the same shape. The splitting solver and SCS start from it.
    `definite` asks that the choice favour a solver whose solution has `iterates` to round.
    `emphasis` weighs each block in the interior solver's barrier. Among thousands of blocks a few that decide the
    answer would otherwise come to their boundary early, and keep every step short.
    """
    require_solver(solver)
    deadline = time.monotonic() + (np.inf if time_limit is None else time_limit)
    start = start if start is not None and start.has_point else None
    schedule = [(solver, None)] if solver else choose_solvers(sdp, definite, emphasis is not None)
    best = None
    for name, share in schedule[: 1 if iterations else None]:
        if best is not None and (best.status in VERDICTS or time.monotonic() >= deadline):
            break
        if best is not None and estimate_memory(sdp, name) > get_memory_limit():
            name = "splitting"
        settings = Settings(tolerance, deadline - time.monotonic(), iterations or share, start, emphasis)
        solution = _solve_by(name, sdp, settings)
        if best is None or solution.status in VERDICTS or best.status != Status.INACCURATE:
            best = solution
    assert best is not None
    return best


def _check_memory(sdp: BlockSdp, solver: str) -> None:
    needed = estimate_memory(sdp, solver)
    if needed > get_memory_limit():
        raise LimitError(
            f"{solver} would need about {needed / 1e9:.3g} GB for this SDP ({sdp.layout.width:,} unknowns, "
            f"{sdp.constraint_count:,} moments), and the limit on this machine is {get_memory_limit() / 1e9:.3g} GB"
        )
    if not all(np.isfinite(numbers).all() for numbers in (sdp.values, sdp.rhs, sdp.cost)):
        raise LimitError("a coefficient of the SDP is beyond the range of floating point")


def _solve_by(solver: str, sdp: BlockSdp, settings: Settings) -> Solution:
    _check_memory(sdp, solver)
    if settings.time_limit <= 0:
        return Solution.create_empty(sdp, Status.LIMIT, solver)
    solution = _dispatch_solver(sdp, solver, settings)
    if not (np.isfinite(solution.x).all() and np.isfinite(solution.y).all()):
        return Solution.create_empty(sdp, Status.FAILED, solver)
    return solution


def _dispatch_solver(sdp: BlockSdp, solver: str, settings: Settings) -> Solution:
    # The other solvers reject a problem without equations or without unknowns.
    if solver == "splitting" or not sdp.values.any():
        return solve_by_splitting(sdp, settings)
    if solver == "interior":
        return solve_by_interior(sdp, settings)
    if solver == "mosek":
        from sospf.sdp.modelling import solve_by_mosek

        return solve_by_mosek(sdp, settings)
    from .solvers.conic import solve_by_clarabel, solve_by_scs

    return (solve_by_clarabel if solver == "clarabel" else solve_by_scs)(sdp, settings)
