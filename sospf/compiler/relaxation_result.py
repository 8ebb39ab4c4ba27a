"""Solving a relaxation within a time limit, and what may be concluded from the solver's answer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from sospf.algebra.arrays import FloatArray
from sospf.compiler.expectation import PseudoExpectation
from sospf.kernel import InputError
from sospf.language.system import System, get_entry_names
from sospf.runtime.display import NotebookDisplay
from sospf.runtime.search import SearchRun, run_search
from sospf.sdp.problem import BlockSdp, Solution, Status
from sospf.sdp.solve import solve

from .passes.quantifiers import QuantifiedInequality

# Of residuals in the scaled SDP, where moments and coefficients are near 1.
TOLERANCE = 1e-6
# Solvers check their time limit only between iterations, so it is this fraction of the worker's timeout.
SOLVER_TIME_FRACTION = 0.9

GRAM_RAYS = Status.UNBOUNDED, Status.NEARLY_UNBOUNDED  # They suggest that no pseudo-expectation exists.
MOMENT_RAYS = Status.INFEASIBLE, Status.NEARLY_INFEASIBLE  # They suggest that no bound does.


class Deadline:
    """One `timeout` in seconds for several steps. With None, the steps run in this process and have no limit."""

    def __init__(self, timeout: float | None, on_progress: Callable[[str], object] | None = None) -> None:
        if timeout is not None and not timeout > 0:
            raise InputError(f"timeout must be positive, got {timeout}")
        self._end = None if timeout is None else time.monotonic() + timeout
        self._on_progress = on_progress

    def get_timeout(self) -> float | None:
        """Return the remaining seconds, or None without a deadline."""
        return None if self._end is None else self._end - time.monotonic()

    def run_step[Result](self, function: Callable[..., Result], *args: object) -> SearchRun[Result | None]:
        """Run `function(*args)` in a worker that is killed at the deadline. After a failure the report is None."""
        if (timeout := self.get_timeout()) is None:
            return SearchRun(function(*args))
        if timeout <= 0:
            return SearchRun(None, "timed out", timed_out=True)
        run: SearchRun[Result | None] = run_search(
            function, *args, initial=None, timeout=timeout, on_progress=self._on_progress
        )
        return replace(run, failure="timed out") if run.timed_out else run


class RelaxationStatus(StrEnum):
    OPTIMAL = "optimal"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    UNKNOWN = "unknown"


class Verdict(NamedTuple):
    status: RelaxationStatus
    reason: str


@dataclass
class Outcome(NotebookDisplay):
    """The result of `Relaxation.solve`, in floating point.

    Attributes
    ----------
    status : RelaxationStatus
        "optimal" (with an objective), "feasible" (without one), "infeasible", "unbounded" or "unknown".
    reason : str
        The solver, its iteration count, and the evidence for `status`.
    value : float or None
        The optimum, if `status` is "optimal".
    expectation : PseudoExpectation or None
        The solution. If `status` is "unknown", it may hold the last iterate.
    """

    status: RelaxationStatus
    reason: str
    value: float | None
    expectation: PseudoExpectation | None
    solution: Solution = field(repr=False)
    system: System = field(repr=False)
    quantified: Sequence[QuantifiedInequality] = field(repr=False)

    def factor(self, name: str) -> FloatArray:
        """The Q in f = ‖Q z(v)‖², where f is averaged by Ẽ.

        Given the name of a for-all constraint, Q has a column for each monomial of z (see `explicit_form`). Given the
        name of a matrix that the system itself writes out, such as "Q1", the result has the shape of that matrix.
        """
        if self.expectation is None:
            raise InputError(f"there is no solution to take {name} from: the status is {self.status}")
        for inequality in self.quantified:
            stems = {symbol.stem for symbol in inequality.squares.unknowns} if inequality.squares else set()
            if name == inequality.name or name in stems:
                values, vectors = np.linalg.eigh(self.expectation.second_moments(inequality.row))
                factor = (vectors * np.sqrt(np.maximum(values, 0))).T[::-1]
                if name not in stems:
                    return factor
                entries = inequality.convert_factor(factor, self.system.create_grounding())
                return np.vectorize(entries.__getitem__, otypes=[float])(get_entry_names(name, entries))
        known = ", ".join(dict.fromkeys(inequality.name for inequality in self.quantified)) or "none"
        raise InputError(f"{name} is no for-all inequality, nor the Q of one. The system's are: {known}")

    def to_json(self) -> dict[str, Any]:
        """Return `status`, `value` and `reason` as JSON values."""
        return {"status": self.status.value, "value": self.value, "reason": self.reason}

    def __str__(self) -> str:
        value = "" if self.value is None else f", value {self.value:.8g}"
        return f"{self.status}{value} ({self.reason})"


def solve_within(sdp: BlockSdp, deadline: Deadline, solver: str | None, **options: Any) -> Solution:
    """Solve `sdp` before `deadline`. A timeout or a worker crash gives an empty solution."""
    options |= {"solver": solver, "definite": True}  # The interior solver is the more accurate on small problems.
    if (timeout := deadline.get_timeout()) is not None:
        options["time_limit"] = SOLVER_TIME_FRACTION * timeout
    run = deadline.run_step(_solve_without_sdp, sdp, options)
    if run.report is None:
        return Solution.create_empty(sdp, Status.LIMIT if run.timed_out else Status.FAILED, solver or "the solver")
    return replace(run.report, sdp=sdp)


def _solve_without_sdp(sdp: BlockSdp, options: dict[str, Any]) -> Solution:
    """Solve `sdp` and omit it from the result, so that the worker does not serialize it again."""
    return replace(solve(sdp, **options), sdp=None)  # type: ignore[arg-type]


def _compute_optimality_residual(solution: Solution) -> float:
    """Return the maximum of the duality gap and the Gram side's equation and PSD residuals."""
    sdp, x = solution.sdp, solution.x
    gap = abs(solution.value - solution.dual_value) / max(1.0, abs(solution.value))
    residual = float(abs(sdp.apply_constraints(x) - sdp.rhs).max(initial=0))
    return max(gap, residual, -sdp.layout.compute_min_eigenvalue(x))


def classify_solution(solution: Solution, has_objective: bool, tolerance: float) -> Verdict:
    """Return a verdict from the recomputed residuals of `solution`. A ray is "unknown" until `rays` verifies it."""
    prefix = f"{solution.solver}, {solution.iterations} iterations"
    if solution.status in GRAM_RAYS + MOMENT_RAYS:
        suggestion = "infeasible" if solution.status in GRAM_RAYS else "unbounded"
        return Verdict(RelaxationStatus.UNKNOWN, f"{prefix}: its ray suggests {suggestion}, but could not be verified")
    if not solution.has_point:
        return Verdict(RelaxationStatus.UNKNOWN, f"{prefix}: {solution.status}")
    layout, slack = solution.sdp.layout, solution.slack
    residual = max(float(abs(slack[layout.packed :]).max(initial=0)), -layout.compute_min_eigenvalue(slack))
    if has_objective and solution.status is Status.SOLVED:
        # The solver's tests are relative to the largest moment, and with huge moments they let the value drift.
        drift = float(solution.y @ (solution.sdp.apply_constraints(solution.x) - solution.sdp.rhs))
        residual = max(residual / max(1.0, abs(solution.y).max()), abs(drift) / max(1.0, abs(solution.value)) / 10)
    elif has_objective:
        residual = max(residual, _compute_optimality_residual(solution))
    if residual <= tolerance:
        status = RelaxationStatus.OPTIMAL if has_objective else RelaxationStatus.FEASIBLE
        return Verdict(status, f"{prefix}, residual {residual:.0e}")
    return Verdict(RelaxationStatus.UNKNOWN, f"{prefix}: {solution.status}, with residual {residual:.0e}")
