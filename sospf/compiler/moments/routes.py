"""The two ways to solve an operator problem: by the operator solver, or written out by a block SDP solver."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sospf.compiler.objectives import with_rhs
from sospf.compiler.passes.moment_scaling import measure_columns, rescale_sdp
from sospf.compiler.relaxation_result import GRAM_RAYS, TOLERANCE, RelaxationStatus, Verdict, classify_solution
from sospf.sdp.operator_checks import check_infeasibility, tighten_problem
from sospf.sdp.operator_problem import OperatorProblem
from sospf.sdp.solve import estimate_solve_seconds, solve
from sospf.sdp.solvers.operator_scaling import OperatorScaling
from sospf.sdp.solvers.proximal_dual import Iterate
from sospf.sdp.solvers.proximal_point import (
    DEFAULT_TOLERANCE,
    GAP_FACTOR,
    OperatorSettings,
    Termination,
    solve_by_proximal_point,
)

from .written_out import MAX_COEFFICIENTS, WrittenOutProblem, has_block_stack

OPERATOR_SOLVER = "operator"
# Up to this many unknown entries and Gram entries, a second-order solver takes about a second.
_MAX_DENSE_ENTRIES = 800
_MAX_STACK_SECONDS = 120
_INFEASIBLE = "no moments exist, by a ray checked against the bounds of the unknowns"


class RouteResult(NamedTuple):
    verdict: Verdict
    iterate: Iterate | None
    solver: str
    iterations: int


def is_operator_preferred(problem: OperatorProblem) -> bool:
    """Whether `problem` is too large for a second-order solver to be the better choice."""
    entries = sum(np.prod(u.shape, dtype=int) // (1 + u.is_symmetric) for u in problem.unknowns.values())
    entries += sum(c.batch_size * (c.gram.rows.size // 2 - c.shape[-1]) for c in problem.constraints if c.gram)
    if problem.count_coefficients() > MAX_COEFFICIENTS:
        return True
    if entries > _MAX_DENSE_ENTRIES and has_block_stack(problem):  # The interior solver eliminates these one by one.
        return estimate_solve_seconds(WrittenOutProblem(problem).sdp) > _MAX_STACK_SECONDS
    return bool(entries > _MAX_DENSE_ENTRIES)


def solve_problem(
    problem: OperatorProblem, has_objective: bool, solver: str | None, margin: float, settings: OperatorSettings
) -> RouteResult:
    """Solve `problem` by `solver`, or by the one that suits it. A positive `margin` is relative to a first solution."""
    if solver is None and is_operator_preferred(problem):
        solver = OPERATOR_SOLVER

    def solve_once(problem: OperatorProblem, settings: OperatorSettings) -> RouteResult:
        if solver == OPERATOR_SOLVER:
            return _solve_by_operator(problem, has_objective, settings)
        result = _solve_written_out(problem, has_objective, solver or "interior", settings)
        remaining = time_limit - (time.monotonic() - started)
        if solver or result.verdict.status is not RelaxationStatus.UNKNOWN or remaining <= 0 or settings.iterations:
            return result
        # The interior solver needs an interior point, which inequalities that are implicit equations exclude.
        second = _solve_written_out(problem, has_objective, None, replace(settings, time_limit=remaining))
        return result if second.verdict.status is RelaxationStatus.UNKNOWN else second

    started, time_limit = time.monotonic(), settings.time_limit
    if not margin:
        return solve_once(problem, settings)
    if (start := settings.start) is None:
        first = solve_once(problem, replace(settings, time_limit=settings.time_limit / 2))
        if (start := first.iterate) is None:
            return first
    tolerance = settings.tolerance or (min(DEFAULT_TOLERANCE, margin / 4) if solver == OPERATOR_SOLVER else None)
    remaining = time_limit - (time.monotonic() - started)
    tightened = tighten_problem(problem, start.tensors, margin)
    result = solve_once(tightened, replace(settings, start=start, tolerance=tolerance, time_limit=remaining))
    status, reason = result.verdict
    if status is RelaxationStatus.INFEASIBLE:  # The ray concerns the tightened problem only.
        status, reason = RelaxationStatus.UNKNOWN, f"{result.solver}: no moments exist"
    elif status is RelaxationStatus.OPTIMAL:
        status = RelaxationStatus.FEASIBLE
    return result._replace(verdict=Verdict(status, f"{reason}, with margin {margin:g}"))


def _solve_by_operator(problem: OperatorProblem, has_objective: bool, settings: OperatorSettings) -> RouteResult:
    solution, tolerance = solve_by_proximal_point(problem, settings), settings.tolerance or DEFAULT_TOLERANCE
    status, detail = RelaxationStatus.FEASIBLE, f", residual {solution.violation:.0e}"
    if solution.termination is Termination.INFEASIBLE:
        status, detail = RelaxationStatus.INFEASIBLE, f": {_INFEASIBLE}"
    elif not solution.violation <= tolerance:
        status, detail = RelaxationStatus.UNKNOWN, f": {solution.termination}, with residual {solution.violation:.0e}"
    elif has_objective and solution.gap <= GAP_FACTOR * tolerance:
        status, detail = RelaxationStatus.OPTIMAL, f"{detail}, estimated gap {solution.gap:.0e}"
    elif has_objective:
        detail += ", objective not converged"
    has_point = status is not RelaxationStatus.INFEASIBLE and np.isfinite(solution.violation)
    verdict = Verdict(status, f"{OPERATOR_SOLVER}, {solution.iterations} iterations{detail}")
    return RouteResult(verdict, solution.iterate if has_point else None, OPERATOR_SOLVER, solution.iterations)


def _solve_written_out(
    problem: OperatorProblem, has_objective: bool, solver: str | None, settings: OperatorSettings
) -> RouteResult:
    written = WrittenOutProblem(problem)
    sdp = written.apply_objective(problem.objective)
    sizes = written.expand_sizes(OperatorScaling(problem).compute_entry_sizes(), problem.objective)
    scaled, lengths = rescale_sdp(sdp, sizes), measure_columns(sdp, sizes)
    unit = float(abs(scaled.rhs[1:]).max(initial=0)) or 1.0
    if settings.on_progress:
        settings.on_progress(f"solving for {sdp.constraint_count:,} moments")
    solution = solve(
        with_rhs(scaled, np.r_[0.0, scaled.rhs[1:] / unit]),
        solver,
        tolerance=settings.tolerance,
        time_limit=settings.time_limit,
        iterations=settings.iterations,
        emphasis=written.compute_barrier_weights(len(sdp.layout.sizes)),
    )
    verdict = classify_solution(solution, has_objective, max(TOLERANCE, 10 * (settings.tolerance or 0)))
    pairs = zip(problem.constraints, written.split_columns(solution.x * unit / lengths), strict=True)
    multipliers = [constraint.gram.apply_forward(part) if constraint.gram else part for constraint, part in pairs]
    iterate = None
    if solution.status in GRAM_RAYS and check_infeasibility(problem, multipliers):
        reason = f"{solution.solver}, {solution.iterations} iterations: {_INFEASIBLE}"
        verdict = Verdict(RelaxationStatus.INFEASIBLE, reason)
    elif solution.has_point and solution.y[0] > 0:
        pairs = zip(problem.constraints, written.split_columns(solution.slack * lengths / solution.y[0]), strict=True)
        slacks = [None if constraint.is_equation else part for constraint, part in pairs]
        iterate = Iterate(written.read_tensors(solution.y * sizes / solution.y[0]), slacks, multipliers)
    return RouteResult(verdict, iterate, solution.solver, solution.iterations)
