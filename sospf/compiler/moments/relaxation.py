"""The relaxation of a moment system, behind the interface of `Relaxation`."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from sospf.compiler.moment_system import MomentSystem
from sospf.compiler.relaxation import DEFAULT_TIMEOUT, Relaxation
from sospf.compiler.relaxation_result import SOLVER_TIME_FRACTION, Deadline, Outcome, RelaxationStatus, Verdict
from sospf.compiler.report import SizeReport
from sospf.kernel import InputError
from sospf.sdp.isolation import report_progress
from sospf.sdp.names import SOLVERS, require_solver
from sospf.sdp.operator_problem import OperatorProblem
from sospf.sdp.problem import BlockSdp, Layout, Solution, Status
from sospf.sdp.solvers.proximal_point import OperatorSettings

from .expectation import MomentTable, TensorExpectation
from .lowering import Lowering
from .objectives import read_objective
from .outcome import MomentOutcome
from .routes import OPERATOR_SOLVER, RouteResult, solve_problem
from .written_out import WrittenOutProblem

# The operator solver's iterates, preconditioner and L-BFGS history.
_BYTES_PER_ENTRY = 300


class _MomentReport(SizeReport):
    @property
    def memory(self) -> int:
        return _BYTES_PER_ENTRY * self.stages[-1].entry_count


def _build_report(moment_system: MomentSystem, problem: OperatorProblem) -> SizeReport:
    sides: Counter[int] = Counter()
    moment_count = 0
    for constraint in problem.constraints:
        if not constraint.is_equation:
            sides[constraint.gram.side if constraint.gram else 1] += constraint.batch_size
    for unknown in problem.unknowns.values():
        count, side = prod(unknown.shape), unknown.shape[-1] if unknown.is_symmetric else 1
        moment_count += (count := count * (side + 1) // (2 * side))
        sides[1] += count * sum(bool(np.isfinite(bound).any()) for bound in (unknown.lower, unknown.upper))
    degree = max((moment.monomial.degree for moment in moment_system.moments), default=1)
    report = _MomentReport(degree, len(MomentTable(moment_system).list_entry_names()), moments=moment_count)
    report.record_stage("moment system", sides)
    return report


class MomentRelaxation(Relaxation):
    """The SDP of a moment system with sizes and data. Its sums stay tensor contractions until an export needs `sdp`."""

    def __init__(self, moment_system: MomentSystem) -> None:
        self.moment_system, self.system, self._cliques = moment_system, moment_system.system, None
        self.lowering = Lowering(moment_system)
        self.report = _build_report(moment_system, self.lowering.problem)

    @cached_property
    def sdp(self) -> BlockSdp:
        """The written-out SDP. Its y holds 1, the distinct entries of the unknowns by name, then Gram coefficients."""
        objective = read_objective(self.moment_system, self.lowering, None, self.system.maximize)
        return WrittenOutProblem(self.lowering.problem).apply_objective(objective)

    @cached_property
    def scaled_sdp(self) -> BlockSdp:
        return self.sdp

    def explicit_form(self) -> str:
        lines = (
            f"({constraint.name}) = ‖Q z‖² for z of length {len(rows.basis)}; coefficient equations: {len(rows.keys)}; "
            f"blocks: {constraint.batch_size}"
            for constraint, rows in self.lowering.forms
        )
        return "\n".join(lines)

    def solve(
        self,
        objective: Any = None,
        *,
        maximize: bool | None = None,
        solver: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        tolerance: float | None = None,
        iterations: int | None = None,
        start: Outcome | None = None,
        margin: float = 0.0,
        on_progress: Callable[[str], object] | None = None,
    ) -> MomentOutcome:
        """Solve the SDP. The parameters are those of `Relaxation.solve`, with these additions.

        Parameters
        ----------
        solver : str, optional
            "operator" is the first-order solver that applies sums as contractions, and the default for a large system.
        margin : float
            Tightens each inequality and block by this fraction of its largest term, at `start` or at a first solution.
        on_progress : callable, optional
            Receives a line of text after every few iterations.

        Returns
        -------
        MomentOutcome
            With an objective, the status is "feasible" if the constraints converged and the objective did not.
        """
        require_solver(solver, (*SOLVERS, OPERATOR_SOLVER))
        if not 0 <= margin < 1:
            raise InputError(f"margin must be at least 0 and less than 1, got {margin}")
        for name, value in ("tolerance", tolerance), ("iterations", iterations):
            if value is not None and not value > 0:
                raise InputError(f"{name} must be positive, got {value}")
        deadline = Deadline(timeout, on_progress)
        if maximize is None:
            maximize = objective is None and self.system.maximize
        function = read_objective(self.moment_system, self.lowering, objective, maximize)
        problem = replace(self.lowering.problem, objective=function)
        has_objective = objective is not None or self.system.objective is not None
        iterate = start.iterate if isinstance(start, MomentOutcome) else None
        remaining = deadline.get_timeout()
        settings = OperatorSettings(
            tolerance,
            iterations,
            np.inf if remaining is None else SOLVER_TIME_FRACTION * remaining,
            iterate if iterate and iterate.has_shapes_of(problem) else None,
            on_progress if on_progress and remaining is None else report_progress,
        )
        run = deadline.run_step(solve_problem, problem, has_objective, solver, margin, settings)
        result = run.report or RouteResult(Verdict(RelaxationStatus.UNKNOWN, str(run.failure)), None, "no solver", 0)
        (status, reason), expectation, value = result.verdict, None, None
        if result.iterate:
            expectation = TensorExpectation(self.moment_system, result.iterate.tensors)
            if status is RelaxationStatus.OPTIMAL:
                value = function.evaluate_at(result.iterate.tensors) * (-1 if maximize else 1)
        solver_status = Status.FAILED if status is RelaxationStatus.UNKNOWN else Status.SOLVED
        solution = Solution.create_empty(BlockSdp(Layout([]), [], [], [], []), solver_status, result.solver)
        solution.iterations = result.iterations
        return MomentOutcome(status, reason, value, expectation, solution, self.system, (), self, result.iterate)


def relax_moments(
    moment_system: MomentSystem, sizes: Mapping[str, int] | None = None, data: Mapping[str, Any] | None = None
) -> MomentRelaxation:
    """Return the relaxation of `moment_system` with these `sizes` of index sets and `data` for its parameters."""
    return MomentRelaxation(replace(moment_system, system=moment_system.system.instantiate(sizes, data)))
