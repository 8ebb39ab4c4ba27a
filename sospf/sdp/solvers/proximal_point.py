"""The operator solver: the proximal point method, each of whose steps `proximal_dual` solves approximately."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from sospf.sdp.operator_checks import check_infeasibility, measure_violation
from sospf.sdp.operator_problem import OperatorProblem, Tensors

from .operator_scaling import OperatorScaling, compute_norm, extract_units
from .proximal_dual import Iterate, ProximalDual

DEFAULT_TOLERANCE = 1e-3
DEFAULT_ITERATIONS = 3000
# The estimated relative gap may be this multiple of the tolerance.
GAP_FACTOR = 10
# The weight of the normalised objective against the proximal term. A larger one makes steps longer and harder.
_INITIAL_WEIGHT, _MIN_WEIGHT, _MAX_WEIGHT = 1.0, 0.5, 1e4
# A proximal step ends when its residual is this fraction of its length, or after this many iterations.
_RELATIVE_RESIDUAL, _STEP_ITERATIONS = 0.3, 25
_FAST_STEP_ITERATIONS = 6
# Below this residual, the iterate shows the magnitudes of the solution.
_RELIABLE_RESIDUAL = 0.05
# After this fraction of the iterations or the time, the objective is dropped, so that the result is at least feasible.
_OPTIMIZATION_FRACTION = 0.75
# The solver gives up if the residual does not halve in this many iterations, or in as many as it has taken before.
_STALL_ITERATIONS = 300
# Single precision reaches no smaller tolerance.
_SINGLE_PRECISION_TOLERANCE = 5e-5


class Termination(StrEnum):
    CONVERGED = "converged"
    INFEASIBLE = "infeasible"  # `check_infeasibility` accepted the multipliers.
    STALLED = "stalled"
    ITERATION_LIMIT = "iteration limit"
    TIME_LIMIT = "timed out"


@dataclass(frozen=True)
class OperatorSettings:
    """None stands for the default of the solver."""

    tolerance: float | None = None
    iterations: int | None = None
    time_limit: float = np.inf
    start: Iterate | None = None
    on_progress: Callable[[str], object] | None = None


@dataclass
class OperatorSolution:
    """`violation` is the largest `measure_violation` at `iterate`. `gap` estimates the relative error of the value."""

    termination: Termination
    iterate: Iterate
    iterations: int
    violation: float
    gap: float


def _measure_objective(problem: OperatorProblem, steps: Tensors) -> float:
    """Return by how much the objective can change over a distance of 1, in the metric of `steps`."""
    linear = sum(np.sqrt(np.vdot(c**2, steps[name])) for name, c in problem.objective.linear.items())
    return float(linear + sum((q * steps[name]).max() for name, q in problem.objective.quadratic.items()))


class _Run:
    """The state of one solve."""

    def __init__(self, problem: OperatorProblem, settings: OperatorSettings) -> None:
        self.problem, self.settings, self.started = problem, settings, time.monotonic()
        self.tolerance = settings.tolerance or DEFAULT_TOLERANCE
        self.iteration_limit = settings.iterations or DEFAULT_ITERATIONS
        self.scaling = OperatorScaling(problem)
        self.dtype = self.scaling.dtype if self.tolerance >= _SINGLE_PRECISION_TOLERANCE else np.float64
        self.working = problem.convert_precision(self.dtype)
        if settings.start:
            self.scaling.adapt_to(settings.start.tensors, is_reliable=True)
        self.is_optimizing = self.has_objective = _measure_objective(problem, self.scaling.damping) > 0
        self.count, self.weight, self.gap = 0, _INITIAL_WEIGHT, 0.0
        self.best_residual, self.best_count, self.next_ray_count = np.inf, 0, 0
        # The violation is measured only when this multiple of the residual predicts that it is within the tolerance.
        self.violation_ratio = 0.3
        self.restart_from((settings.start or Iterate.create_zero(problem)).convert_precision(self.dtype))

    def restart_from(self, iterate: Iterate) -> None:
        """Set up the proximal step at `iterate` with the current scaling and weight."""
        self.row_scales = [scales.astype(self.dtype) for scales in self.scaling.compute_row_scales()]
        steps = {name: np.asarray(step, self.dtype) for name, step in self.scaling.compute_steps().items()}
        self.objective_size = _measure_objective(self.problem, steps)
        weight = self.weight / self.objective_size if self.is_optimizing else 0.0
        self.dual = ProximalDual(self.working, iterate, weight, steps, self.row_scales)

    def compute_used_fraction(self) -> float:
        elapsed = time.monotonic() - self.started
        return max(self.count / self.iteration_limit, elapsed / max(self.settings.time_limit, 1e-9))

    def solve_step(self) -> int:
        """Solve the current proximal step approximately, and return the number of iterations that took."""
        for step_count in range(1, _STEP_ITERATIONS + 1):
            self.count += 1
            if not self.dual.take_step() or self.compute_used_fraction() >= 1:
                break
            residual = compute_norm(self.dual.residual) if step_count % 3 == 0 else None
            if residual is not None and residual < _RELATIVE_RESIDUAL * self.dual.measure_distance():
                break
        if self.is_optimizing:
            # By convexity, the error is about the step length times the distance to the optimum, over the weight.
            error = self.dual.measure_distance() * self.objective_size / self.weight
            terms = self.problem.objective.measure_terms(self.dual.get_tensors())
            self.gap = (error + self.dual.measure_complementarity()) / max(terms, 1e-3 * self.objective_size)
        return step_count

    def measure_violation(self) -> float:
        iterate = self.dual.build_iterate()
        if not np.isfinite(compute_norm(self.dual.residual)):
            return np.inf
        triples = zip(self.working.constraints, iterate.slacks, self.row_scales, strict=True)
        return max((measure_violation(c, iterate.tensors, s, extract_units(r)) for c, s, r in triples), default=0.0)

    def find_termination(self, residual: float) -> Termination | None:
        is_gap_closed = not self.is_optimizing or self.gap <= GAP_FACTOR * self.tolerance
        if is_gap_closed and self.violation_ratio * residual <= self.tolerance:
            if (violation := self.measure_violation()) <= self.tolerance:
                return Termination.CONVERGED
            self.violation_ratio = violation / (residual or 1.0) / 2
        if self.compute_used_fraction() >= 1:
            return Termination.ITERATION_LIMIT if self.count >= self.iteration_limit else Termination.TIME_LIMIT
        if not np.isfinite(residual) or (self.is_stalled and not self.is_optimizing):
            return Termination.STALLED
        if residual < self.best_residual / 2:
            self.best_residual, self.best_count = residual, self.count
        elif self.count >= max(self.next_ray_count, self.best_count + 2 * _STEP_ITERATIONS):
            self.next_ray_count = 2 * self.count
            if check_infeasibility(self.problem, self.dual.build_iterate().multipliers):
                return Termination.INFEASIBLE
        return None

    @property
    def is_stalled(self) -> bool:
        return self.count > self.best_count + max(_STALL_ITERATIONS, 2 * self.best_count)

    def begin_next_step(self, step_count: int, residual: float) -> None:
        """Adapt the weight and the scaling to a step that took `step_count` iterations, and move the center."""
        needs_restart = self.scaling.adapt_to(self.dual.get_tensors(), residual < _RELIABLE_RESIDUAL)
        if self.is_optimizing:
            weight = self.weight
            if self.is_stalled or self.compute_used_fraction() > _OPTIMIZATION_FRACTION:
                self.gap = np.inf
                self.is_optimizing, self.best_residual, self.best_count, needs_restart = False, np.inf, self.count, True
            elif step_count == _STEP_ITERATIONS:
                self.weight = max(weight / 2, _MIN_WEIGHT)
            elif step_count <= _FAST_STEP_ITERATIONS and self.gap > GAP_FACTOR * max(residual, self.tolerance):
                self.weight = min(3 * weight, _MAX_WEIGHT)
            needs_restart |= self.weight != weight
        if needs_restart:
            iterate = self.dual.build_iterate()
            del self.dual  # Frees the old history before the new one is allocated.
            self.restart_from(iterate)
        else:
            self.dual.move_center()

    def format_progress(self, residual: float) -> str:
        text = f"iteration {self.count} of at most {self.iteration_limit}: residual {residual:.1e}"
        if not self.has_objective:
            return text
        return f"{text}, objective {self.problem.objective.evaluate_at(self.dual.get_tensors()):.5g}"


def solve_by_proximal_point(problem: OperatorProblem, settings: OperatorSettings) -> OperatorSolution:
    """Solve `problem` until the violation is within the tolerance, and the gap within `GAP_FACTOR` times that."""
    run = _Run(problem, settings)
    while True:
        step_count = run.solve_step()
        residual = compute_norm(run.dual.residual)
        if settings.on_progress:
            settings.on_progress(run.format_progress(residual))
        if termination := run.find_termination(residual):
            iterate = run.dual.build_iterate().convert_precision(np.float64)
            return OperatorSolution(termination, iterate, run.count, run.measure_violation(), run.gap)
        run.begin_next_step(step_count, residual)
