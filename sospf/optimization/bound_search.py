"""The search loop of `minimize`: it solves relaxations in turn, until a feasible point attains the certified bound."""

import math
import pickle
import time

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.algebra.rationals import compute_log2_magnitude
from sospf.compiler.affine_transform import (
    AffineTransform,
    center_transform,
    choose_initial_transform,
    compute_bounding_box,
    widen_transform,
)
from sospf.compiler.passes.block_selection import Passes
from sospf.kernel import InputError, LimitError, Statement
from sospf.language.term_printer import compute_natural_sort_key
from sospf.local_search.minimizers import MAX_SMALL_DIMENSION, MinimizerSearch, compute_mean_and_deviation
from sospf.prover.lasserre import LasserreRelaxation, Level
from sospf.prover.syntactic_bound import derive_syntactic_bound
from sospf.rounding.optimum import certify_optimum, solve_numerically
from sospf.runtime.deadline import DeadlineExceeded, compute_subdeadline
from sospf.sdp.isolation import report_progress
from sospf.sdp.problem import Solution, Status
from sospf.sdp.solve import estimate_solve_seconds

from .bound_certifier import BoundCertifier
from .bound_report import BoundReport, BoundReporter
from .levels import compute_min_degree, iterate_levels
from .unbounded_curves import find_curve

_DIVERGENCE_NORM = 1e5  # In transformed coordinates.
_MAX_RESOLVED_MOMENTS = 2_000  # A larger relaxation is not solved again for one more digit.
_MAX_ESTIMATE_SECONDS = 5  # For a relaxation that can only add an estimate, because the bound is attained.
_MIN_IMPROVEMENT = 1e-8
_OUTCOMES = {
    Status.INFEASIBLE: "the relaxation seems unbounded",
    Status.NEARLY_INFEASIBLE: "the relaxation may be unbounded",
    Status.UNBOUNDED: "the relaxation seems infeasible",
    Status.NEARLY_UNBOUNDED: "the relaxation may be infeasible",
    Status.FAILED: "the solver failed",
}


class BoundSearch:
    """Minimizes `certifier.minimand`. The parameters are those of `sospf.minimize`."""

    def __init__(
        self,
        certifier: BoundCertifier,
        degree: int | None,
        solver: str | None,
        tolerance: float,
        passes: Passes | None,
        deadline: float,
    ) -> None:
        self.certifier, self.deadline = certifier, compute_subdeadline(0.9, deadline)
        self.degree, self.solver, self.tolerance, self.passes = degree, solver, tolerance, passes
        hypotheses, objective = certifier.hypotheses, certifier.minimand.expanded
        symbols = Statement(hypotheses, certifier.minimand >= 0).symbols
        if any(symbol.sets or symbol.parameter for symbol in symbols) or any(h.quantified for h in hypotheses):
            raise InputError("minimize takes polynomials in scalar variables: for other systems, use relax")
        if degree is not None and degree < objective.degree:
            raise InputError(f"the objective has degree {objective.degree}, so degree {degree} is too low")
        self.names = sorted((symbol.name for symbol in symbols), key=compute_natural_sort_key)
        box = compute_bounding_box(hypotheses)
        self.is_compact = len(box) == len(self.names)
        # Replaced later by the transform that gave the best bound.
        self.transform = choose_initial_transform(self.names, objective, hypotheses, box)
        # Tolerances are absolute below 1, or below the largest coefficient of the objective if that is smaller.
        terms = self.transform.transform_polynomial(objective).terms
        exponent = max((compute_log2_magnitude(value) for monomial, value in terms.items() if monomial), default=0)
        self.search = MinimizerSearch(objective, hypotheses, self.names, self.deadline)
        self.problem = self.search.problem
        self.reporter = BoundReporter(certifier, self.search, tolerance, 2.0 ** float(np.clip(exponent, -900, 0)))
        self.has_searched_curve, self.contradiction_degree = False, -1
        self.solved_degree = -1  # The highest whose relaxation was solved accurately and certified with little loss.

    @np.errstate(all="ignore")  # No claim depends on floats, so an overflow costs at most an attempt.
    def find_bound(self) -> BoundReport:
        """Run the search, and return its final report."""
        advice = None
        try:
            self._run_presolve()
            self._try_levels()
        except DeadlineExceeded:
            advice = "The next step would not fit in the time that is left: raise the timeout."
        except OverflowError:
            return self.reporter.build_report("Values exceeded the floating-point range: rescale the variables.")
        self.search.refine_points(self.transform, self.certifier.bound)
        return self.reporter.build_report(advice or self._choose_advice())

    def _run_presolve(self) -> None:
        """Derive the syntactic bound, and scale the variables to the local minima. Neither needs an SDP."""
        found = derive_syntactic_bound(self.certifier.minimand)
        if found and (self.degree is None or found[0].degree <= self.degree):
            self.certifier.accept_bound(*found)
            self.reporter.log_attempt("the objective as written", f"certified {self._format_value(found[1])}")
        if not self.is_compact and 0 < len(self.names) <= MAX_SMALL_DIMENSION:
            self.search.search_minimizers(self.transform, None)
            if self.search.points and not self._has_diverged():
                self.transform = widen_transform(self.transform, self.search.points[0].coordinates)
            report_progress(self.reporter.build_report())

    def _try_levels(self) -> None:
        levels = iterate_levels(self.problem, self.is_compact) if self.degree is None else [Level(self.degree)]
        for index, level in enumerate(levels):
            try:
                self._try_level(level, is_first=not index)
            except LimitError as error:
                # If even the first relaxation is too large, a curve or the syntactic bound may still give a result.
                if not index and self.certifier.bound is None:
                    self._search_curve()
                elif not index:
                    self.search.search_minimizers(self.transform, None)
                if not index and self.certifier.claim is None:
                    raise
                return self.reporter.log_attempt(level, str(error).partition(":")[0])
            if self._is_finished() or (self.certifier.bound is None and level.power and self._has_diverged()):
                return

    def _is_finished(self) -> bool:
        return self.certifier.has_no_optimum or self.reporter.compute_gap() <= self.tolerance

    def _has_diverged(self) -> bool:
        points = (self.transform.transform_points(point.coordinates) for point in self.search.points[:1])
        return any(np.abs(point).max(initial=0) > _DIVERGENCE_NORM for point in points)

    def _try_level(self, level: Level, is_first: bool) -> None:
        """Solve `level`. If the solution is inaccurate, solve it again centred on the best point."""
        transform = self.transform
        is_settled, deviations = self._solve_relaxation(level, transform, is_first=is_first)
        if self.certifier.bound is None and self.reporter.results.estimate is None:
            self._search_curve()
        if not any(point.is_strict and point.is_verified for point in self.search.points):
            self._search_contradiction(level.degree)
        if level.degree == self.degree and self.problem.constraints:
            # A certificate of lower degree is one of this degree too, and its SDP is better conditioned.
            for degree in reversed(range(compute_min_degree(self.problem), level.degree, 2)):
                if not self._is_finished() and self.solved_degree <= degree:
                    self._solve_relaxation(Level(degree), transform)
        tried = [transform]
        for widths in (deviations, np.maximum(deviations, transform.float_scales)):
            if is_settled or self.certifier.has_no_optimum or not self.search.points:
                return
            point, scale = self.search.points[0].coordinates, self.reporter.compute_scale(self.search.points[0].value)
            if (centred := center_transform(transform, self.problem.objective, point, widths, scale)) not in tried:
                tried.append(centred)
                is_settled, _ = self._solve_relaxation(level, centred, ", recentred")

    def _solve_relaxation(
        self, level: Level, transform: AffineTransform, label_suffix: str = "", is_first: bool = False
    ) -> tuple[bool, FloatArray]:
        """Solve one relaxation, search for minimizers, and certify its bound.

        Return whether solving `level` again cannot help, and the standard deviation of each variable.
        """
        reporter, certifier, label = self.reporter, self.certifier, f"{level}{label_suffix}"
        relaxation = LasserreRelaxation(self.problem.objective, certifier.hypotheses, transform, level, self.passes)
        program, deviations = relaxation.program, np.zeros(len(self.names))
        seconds, accuracy = estimate_solve_seconds(program.sdp), self.tolerance / 10
        if seconds > _MAX_ESTIMATE_SECONDS and self.degree is None and reporter.compute_gap() <= accuracy:
            return True, deviations
        if not is_first and time.monotonic() + 2 * seconds > self.deadline:
            raise DeadlineExceeded
        report_progress(f"{label}: solving for {program.sdp.constraint_count:,} moments")
        solution = None if program.unmatched_monomials else solve_numerically(program, self.solver, self.deadline)
        if solution is None or not solution.has_point:
            self.search.search_minimizers(transform, None)
            reporter.log_attempt(label, _OUTCOMES[Status.INFEASIBLE if solution is None else solution.status])
            return True, deviations

        estimate = float(relaxation.offset) - solution.dual_value
        scale, expectation = reporter.compute_scale(estimate), relaxation.build_expectation(solution)
        report_progress(f"{label}: looking for minimisers")
        self.search.search_minimizers(transform, expectation)
        has_converged = (
            abs(solution.value - solution.dual_value) / scale <= accuracy and solution.status != Status.LIMIT
        )
        is_accurate = has_converged and not reporter.exceeds_best_value(estimate)
        report_progress(f"{label}: certifying {self._format_value(estimate)}")
        previous_bound = certifier.bound
        outcome = self._certify_bound(relaxation, solution, estimate if is_accurate else math.inf)
        loss = math.inf if certifier.bound is None else (estimate - float(certifier.bound)) / scale
        if certifier.bound != previous_bound or (is_accurate and loss > -accuracy):
            if self.degree in (None, level.degree) and reporter.is_consistent(estimate):
                reporter.results.estimate = certifier.sign * estimate
                reporter.results.pickled_expectation = pickle.dumps(relaxation.build_expectation(solution, True))
            self.transform = transform if is_accurate else self.transform
            deviations = compute_mean_and_deviation(expectation, self.names)[1] * transform.float_scales
        source = f"{solution.solver} ({solution.status})"
        reporter.log_attempt(label, f"{source} gave {self._format_value(estimate)}, {outcome}")
        if is_accurate and loss <= accuracy:
            self.solved_degree = max(self.solved_degree, level.degree)
            return True, deviations
        target_gap = accuracy if program.sdp.constraint_count < _MAX_RESOLVED_MOMENTS else self.tolerance / 2
        return reporter.compute_gap() <= target_gap and reporter.results.estimate is not None, deviations

    def _certify_bound(self, relaxation: LasserreRelaxation, solution: Solution, target_bound: float) -> str:
        """Round `solution` if a bound of `target_bound` would be an improvement. Return the outcome for the log."""
        attained, current = self.search.points[0].value if self.search.points else None, self.certifier.bound
        target_bound = target_bound if attained is None else min(target_bound, float(attained))
        if current is not None and target_bound - float(current) <= _MIN_IMPROVEMENT * self.reporter.compute_scale(
            current
        ):
            return "no better"
        exact = certify_optimum(
            relaxation.program, solution, self.deadline, relaxation.offset, self.reporter.unit, attained
        )
        if exact is None:
            return "no certificate"
        bound = exact.free[0] + relaxation.offset
        if current is None or bound > current:
            self.certifier.accept_bound(relaxation.derive_theorem(exact), bound)
        return f"certified {self._format_value(bound)}"

    def _format_value(self, value: float | fmpq) -> str:
        return f"{self.certifier.sign * float(value):.10g}"

    def _search_curve(self) -> None:
        if self.has_searched_curve or self.is_compact:
            return
        self.has_searched_curve, certifier = True, self.certifier
        report_progress("looking for a curve along which the objective is unbounded")
        feasible = np.reshape([point.coordinates for point in self.search.points], (-1, max(len(self.names), 1)))
        divergent = self.search.find_divergent_points(self.transform)
        if claim := find_curve(
            certifier.hypotheses, certifier.minimand, self.names, feasible, divergent, self.deadline
        ):
            certifier.accept_curve(claim)

    def _search_contradiction(self, degree: int) -> None:
        if self.certifier.has_no_optimum or not self.problem.constraints or degree <= self.contradiction_degree:
            return
        self.contradiction_degree = degree
        from sospf.prover.proving.search import find_proof

        report_progress(f"degree {degree}: looking for a contradiction in the hypotheses")
        if theorem := find_proof(self.certifier.contradiction, degree, compute_subdeadline(1 / 4, self.deadline)):
            self.certifier.accept_contradiction(theorem)

    def _choose_advice(self) -> str:
        if self._is_finished():
            is_attained = self.certifier.has_no_optimum or any(point.is_strict for point in self.search.points)
            return "" if is_attained else "The bound is met only where a strict hypothesis fails."
        remedy = "Ask for a higher degree." if self.is_compact else "Bound the variables, if you can."
        remedy = remedy if self.degree is None else "Raise the degree, or leave it out."
        if self.certifier.bound is not None:
            return f"No point was found that attains the bound, which may not be tight. {remedy}"
        if self._has_diverged():
            return "Local search diverges, so the problem may be unbounded, but no exact curve was found to show it."
        return f"An unbounded or infeasible relaxation alone shows nothing about the problem. {remedy}"
