"""Solves an SoS program: scaling, rising degrees, preconditioning, rounding and bisection."""

import math
import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.kernel import (
    Certificate,
    InputError,
    LimitError,
    Polynomial,
    Proof,
    Statement,
    Substitution,
    Symbol,
    Theorem,
    rules,
)
from sospf.language.printing import show
from sospf.prover.proving.fractions import DenominatorClearing
from sospf.prover.proving.search import find_proof
from sospf.prover.replay import discharge_hypotheses
from sospf.rounding.gram_rounding import ExactSolution
from sospf.rounding.optimum import certify_feasible, certify_near_value, certify_optimum, solve_numerically
from sospf.rounding.preconditioning import solve_orthonormalized
from sospf.rounding.shortening import shorten_solution
from sospf.runtime.deadline import DeadlineExceeded, compute_subdeadline
from sospf.sdp.isolation import report_progress
from sospf.sdp.problem import Solution, Status

from .joint_program import JointProgram
from .program_scaling import choose_scaling
from .requirements import ProgramReport, ProgramTask, Requirement

TOLERANCE = 1e-4  # Relative distance to the optimum up to which a program counts as solved.
_ACCURACY = 1e-5  # Relative duality gap up to which the solver's optimum counts as accurate.
_ZERO = 1e-8  # A scaled optimum below this counts as 0.
_DEGREE_INCREASES = (0, 2, 4)
_MAX_RAISED_UNKNOWNS = 3_000
_MAX_BISECTIONS = 60
_REASONS = {
    Status.INFEASIBLE: "the solver finds no values with proofs of these degrees",
    Status.NEARLY_INFEASIBLE: "there seem to be no values with proofs of these degrees",
    Status.UNBOUNDED: "the solver finds no limit to the objective",
    Status.NEARLY_UNBOUNDED: "there seems to be no limit to the objective",
    Status.FAILED: "the solver failed",
}


class _Candidate(NamedTuple):
    """The result at one degree. `estimate` is in the units of `joint`."""

    joint: JointProgram
    reason: str = ""
    exact: ExactSolution | None = None
    estimate: float | None = None
    is_accurate: bool = False
    seems_infeasible: bool = False
    y: FloatArray | None = None

    @property
    def value(self) -> float:
        return -math.inf if self.exact is None else float(self.exact.free[0])

    @property
    def is_optimal(self) -> bool:
        if self.exact is None or self.estimate is None:
            return self.exact is not None and self.joint.task.objective is None
        restore = self.joint.restore_objective
        size = min(abs(self.estimate), abs(restore(self.estimate)) / float(self.joint.scaling.objective_scale))
        return self.is_accurate and abs(self.value - self.estimate) <= max(TOLERANCE * size, _ZERO * (size < _ZERO))


@np.errstate(all="ignore")  # No claim depends on floats, so an overflow costs at most an attempt.
def solve_sos_program(
    task: ProgramTask, deadline: float, on_report: Callable[[ProgramReport], None] = report_progress
) -> ProgramReport:
    """Solve `task`, raising automatic degrees while that helps. `on_report` receives each improved result."""
    polynomial_task, clearings = clear_denominators(task, deadline)
    scaling = choose_scaling(polynomial_task)
    can_rise = any(r.degree is None and r.statement.formulas for r in task.requirements)
    best, report = None, ProgramReport("out of time")
    for increase in _DEGREE_INCREASES if can_rise else (0,):
        try:
            joint = JointProgram(polynomial_task, scaling, increase)
            if increase and joint.program.unknown_count > _MAX_RAISED_UNKNOWNS:
                break
            candidate = _solve_at_degree(joint, deadline, best)
        except DeadlineExceeded:
            break
        except LimitError:
            if not increase:
                raise
            break
        if best and best.exact and candidate.value <= best.value + TOLERANCE / 10 * abs(best.value) + _ZERO:
            break
        best, report = candidate, _build_report(candidate, task, clearings, deadline)
        on_report(report)
        if candidate.exact and (task.objective is None or task.has_templates):
            break
    return report


def bisect_sos_program(task: ProgramTask, name: str, best: fmpq, worst: fmpq, deadline: float) -> ProgramReport:
    """Find feasible values with the parameter `name` as close to `best` as possible, and no further than `worst`."""

    def solve_at(value: fmpq) -> ProgramReport:
        fixed = [r._replace(statement=r.substitute_unknowns({name: value})) for r in task.requirements]
        subdeadline = compute_subdeadline(1 / 3, deadline)
        if any(requirement.is_lemma for requirement in task.requirements):
            from .lemma_requirements import decide_lemma_requirements, is_convex_in

            is_convex = is_convex_in(task.requirements, name)
            report = decide_lemma_requirements([r.statement for r in fixed], is_convex, subdeadline)
        else:
            report = solve_sos_program(replace(task, requirements=fixed), subdeadline, on_report=lambda _: None)
        return replace(report, values={**report.values, name: value}, estimate=float(value))

    if (failed := solve_at(best)).certificate_json:
        return failed
    if not (feasible := solve_at(worst)).certificate_json:
        return replace(feasible, estimate=None, reason=f"at {name} = {worst}, {feasible.reason}")
    infeasible_value, zero = best if failed.seems_infeasible else None, abs(best - worst) * float_to_rational(_ZERO)
    for _ in range(_MAX_BISECTIONS):
        tolerance = max(abs(worst) * float_to_rational(TOLERANCE), zero)
        feasible.is_optimal = infeasible_value is not None and abs(infeasible_value - worst) <= tolerance
        report_progress(feasible)
        if feasible.is_optimal or abs(best - worst) <= tolerance / 4 or time.monotonic() > deadline:
            break
        middle = find_simplest_rational((best + worst) / 2, abs(best - worst) / 4)
        if (report := solve_at(middle)).certificate_json:
            worst, feasible = middle, report
        else:
            best, infeasible_value = middle, middle if report.seems_infeasible else infeasible_value
    return feasible


def clear_denominators(task: ProgramTask, deadline: float) -> tuple[ProgramTask, list[DenominatorClearing | None]]:
    """Return the equivalent polynomial task, and for each requirement what converts its proof back, if anything."""

    def prove_sign(statement: Statement) -> Theorem | None:
        return find_proof(statement, deadline=min(compute_subdeadline(1 / 20, deadline), time.monotonic() + 3))

    requirements: list[Requirement] = []
    clearings: list[DenominatorClearing | None] = []
    for number, requirement in enumerate(task.requirements, 1):
        statement, clearing = requirement.statement, None
        if any(formula.difference.rational for formula in (statement.goal, *statement.formulas)):
            clearing = DenominatorClearing(statement, prove_sign)
            for assumption in clearing.assumptions:
                raise InputError(f"requirement {number}: its hypotheses are not shown to imply {show(assumption)}")
            statement = clearing.statement
        requirements.append(requirement._replace(statement=statement))
        clearings.append(clearing)
    return replace(task, requirements=requirements), clearings


def _solve_at_degree(joint: JointProgram, deadline: float, previous: _Candidate | None) -> _Candidate:
    program, task = joint.program, joint.task
    for marker, *monomial in program.unmatched_monomials:
        term = show(Polynomial({tuple(monomial): 1}))
        reason = f"nothing can match the term {term} of requirement {int(marker[1:]) + 1}"
        return _Candidate(joint, reason, seems_infeasible=True)
    solution = solve_numerically(program, task.solver, deadline)
    seems_infeasible = solution.status in (Status.INFEASIBLE, Status.NEARLY_INFEASIBLE)
    reason = _REASONS.get(solution.status, f"the solver's answer ({solution.status}) could not be made exact")
    if task.objective is None:
        return _Candidate(joint, reason, certify_feasible(program, solution, deadline), None, False, seems_infeasible)
    candidate = _Candidate(joint, reason, seems_infeasible=seems_infeasible)
    if solution.has_point:
        estimate, is_accurate = -solution.dual_value, _is_accurate(solution)
        candidate = _Candidate(joint, reason, None, estimate, is_accurate, y=solution.y)
        if is_accurate and previous and estimate <= previous.value + TOLERANCE / 10 * abs(estimate) + _ZERO:
            return candidate
        if is_accurate:
            candidate = candidate._replace(exact=_certify(joint, solution, deadline))
    if not candidate.is_optimal:
        with suppress(DeadlineExceeded, LimitError):
            if (refined := _solve_preconditioned(joint, deadline)) and refined.value > candidate.value:
                return refined
    if solution.has_point and not candidate.is_accurate:
        return candidate._replace(exact=_certify(joint, solution, deadline))
    return candidate


def _certify(joint: JointProgram, solution: Solution, deadline: float) -> ExactSolution | None:
    return certify_optimum(joint.program, solution, deadline, unit=1.0 if abs(solution.value) < _ZERO else 0.0)


def _solve_preconditioned(joint: JointProgram, deadline: float) -> _Candidate | None:
    """Solve in Chebyshev bases with orthonormal equations, and round by facial reduction in growing precision."""
    joint = JointProgram(joint.task, joint.scaling, joint.degree_increase, chebyshev=True)
    if not (result := solve_orthonormalized(joint.program, deadline)) or not _is_accurate(result[0]):
        return None
    solution, factor = result
    estimate, error = -solution.dual_value * factor, (abs(solution.value - solution.dual_value) + 1e-10) * factor
    exact = certify_near_value(joint.program, estimate, error, deadline)
    return _Candidate(joint, "", exact, estimate, True) if exact else None


def _is_accurate(solution: Solution) -> bool:
    """Whether the duality gap and the residuals, weighted by the opposite side's solution, are small."""
    if not solution.has_point or solution.status == Status.LIMIT:
        return False
    sdp = solution.sdp
    primal_error = np.abs(solution.y) @ np.abs(sdp.apply_constraints(solution.x) - sdp.rhs)
    dual_error = np.abs(solution.slack[sdp.layout.packed :]) @ np.abs(solution.free)
    error = abs(solution.value - solution.dual_value) + primal_error + dual_error
    return bool(error <= max(_ACCURACY * abs(solution.value), _ZERO))


def _build_report(
    candidate: _Candidate, task: ProgramTask, clearings: Sequence[DenominatorClearing | None], deadline: float
) -> ProgramReport:
    joint, exact, has_objective = candidate.joint, candidate.exact, task.objective is not None
    estimate = None if candidate.estimate is None else joint.restore_objective(candidate.estimate)
    report = ProgramReport(candidate.reason, estimate, seems_infeasible=candidate.seems_infeasible)
    report.degrees = [r.degree for r in joint.requirements]
    if exact is None:
        return report
    max_loss = abs(exact.free[0]) * float_to_rational(TOLERANCE / 100) if has_objective else None
    with suppress(DeadlineExceeded, LimitError):
        exact = shorten_solution(joint.program, exact, range(has_objective, joint.value_count), max_loss, deadline)
    report.values, report.is_optimal = joint.restore_values(exact), candidate._replace(exact=exact).is_optimal
    report.reason = "" if report.is_optimal else "the values are not shown to be within 1e-4 of an accurate optimum"
    substitution = Substitution({Symbol(name): value for name, value in report.values.items()})
    proofs = []
    for index, (requirement, clearing) in enumerate(zip(task.requirements, clearings, strict=True)):
        cleared = joint.task.requirements[index].substitute_unknowns(report.values).goal
        theorem = joint.derive_theorem(index, exact, cleared.polynomial)
        if clearing:
            implication = clearing.restore_theorem(rules.assume(clearing.statement.goal))
            theorem = discharge_hypotheses(implication, substitution, {cleared: theorem})
        proofs.append(Proof(requirement.substitute_unknowns(report.values), theorem))
    report.certificate_json = Certificate(proofs).to_json()
    report.gram_matrices = [joint.extract_gram_matrices(index, exact) for index in range(len(proofs))]
    if candidate.y is not None:
        report.packed_duals = pickle.dumps([joint.extract_dual(k, candidate.y) for k in range(len(proofs))])
    return report
