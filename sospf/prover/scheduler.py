"""The search that runs in the worker: it interleaves proof attempts and refutation, by increasing cost."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from sospf.kernel import (
    AlgebraicCounterexample,
    Certificate,
    Claim,
    Counterexample,
    Formula,
    LimitError,
    Proof,
    Statement,
    Theorem,
    rules,
)
from sospf.kernel.rules import satisfies_relation
from sospf.language.claim_facts import INFEASIBILITY_WARNING, has_contradictory_hypotheses
from sospf.language.functions import collect_functions
from sospf.language.notation import TEXT
from sospf.language.printing import format_assignment, show
from sospf.language.term_printer import Printer
from sospf.runtime.deadline import compute_subdeadline
from sospf.sdp.isolation import report_progress

from .functions.algebraic_points import Refutation
from .proving.attempt import Attempt, AttemptStatus
from .proving.rescaling import scale_to_float_range
from .proving.search import attempts, find_proof
from .proving.simple_points import find_simple_point
from .refutation.counterexamples import Refuter
from .search_report import SearchReport
from .subdivision.schedule import interleave_subdivision
from .syntactic_bound import derive_syntactic_bound

_MIN_REFUTATION_SECONDS = 0.0002
_PROOF_TIME_FRACTION = 0.9  # Of the timeout. The remainder is reserved for refutation.
_SIGN_TIME_FRACTION = 0.1  # Of the remaining time, for the sign of one denominator.


@np.errstate(all="ignore")  # Floats only propose candidates, so an overflow needs no warning.
def decide_statement(statement: Statement, degree: int | None, deadline: float) -> SearchReport:
    """Return the final report. Partial reports go to `report_progress`, so that they survive a killed worker."""
    report = SearchReport()
    if collect_functions([statement.goal, *statement.formulas]):
        outcome = _decide_with_functions(statement, deadline, report)
    elif any(formula.difference.rational for formula in (statement.goal, *statement.formulas)):
        outcome = _decide_with_fractions(statement, deadline, report)
    else:
        outcome = _interleave_searches(statement, statement, degree, deadline, report, report_progress, True)
    report.evidence = _serialize_claim(Proof(statement, outcome) if isinstance(outcome, Theorem) else outcome)
    report.timed_out |= outcome is None and time.monotonic() >= deadline
    return report


def _serialize_claim(claim: Claim | None) -> str | None:
    return Certificate([claim]).to_json() if claim else None


def _interleave_searches(
    statement: Statement,
    polynomial_form: Statement,
    degree: int | None,
    deadline: float,
    report: SearchReport,
    on_progress: Callable[[SearchReport], None],
    prefers_plain: bool = False,
) -> Theorem | Refutation | None:
    """Find a proof of `polynomial_form` or a counterexample to `statement`, and update `report`."""

    def log_stage(line: str) -> None:
        on_progress(SearchReport(tried=[line]))

    if (theorem := _prove_syntactically(polynomial_form.goal)) and (degree is None or theorem.degree <= degree):
        report.tried.append("a sum of squares as it is written: proved")
        return theorem
    start, refuter = time.monotonic(), Refuter(statement, polynomial_form, deadline)
    initial_budget = _compute_initial_refutation_budget(polynomial_form, deadline - start)
    if found := refuter.search_within(initial_budget):
        report.tried.append(f"looking for a counterexample: {refuter.stages[-1]}")
        return found
    proof_deadline = start + _PROOF_TIME_FRACTION * (deadline - start)
    scaled, restore_theorem = scale_to_float_range(polynomial_form)
    outcomes: Iterator[Attempt | Refutation] = (identities := attempts(scaled, degree, proof_deadline, prefers_plain))
    if degree is None and scaled is polynomial_form:
        outcomes = interleave_subdivision(identities, polynomial_form, refuter, deadline)
    for attempt in outcomes:
        if not isinstance(attempt, Attempt):
            report.tried.append("looking for a counterexample: subdivision")
            return attempt
        if attempt.status is AttemptStatus.PROVED:
            report.tried.append(str(attempt))
            return restore_theorem(_record_contradiction(scaled, attempt, degree, deadline, report))
        on_progress(SearchReport(tried=[str(attempt)], too_large=attempt.status is AttemptStatus.TOO_LARGE))
        report.timed_out |= attempt.status is AttemptStatus.TIMED_OUT
        budget = initial_budget + _compute_refutation_budget(time.monotonic() - start - refuter.seconds)
        if found := refuter.search_within(budget, log_stage):
            return found
    report.timed_out |= time.monotonic() >= proof_deadline
    if degree is not None:
        if found := refuter.search_within(refuter.seconds + 0.02, log_stage):
            return found
        _report_no_proof(statement, degree, deadline)
        refuter.round_count = 2  # A query about one degree does not justify a long search for a counterexample.
    found = refuter.search_within(math.inf, log_stage)
    if not found and (point := refuter.approximate_counterexample):
        values = ", ".join(f"{name} = {value:.6g}" for name, value in list(point.items())[:12])
        report.notes.append(f"It may be false: it fails in floats near {values}, but at no exact point found.")
    return found


def _prove_syntactically(goal: Formula) -> Theorem | None:
    """Prove `goal` if its unexpanded form is a sum of squares plus a constant of the required sign."""
    term = goal.difference
    is_negative_term = term.op == "polynomial" and any(c < 0 and m for m, c in term.data.terms.items())
    bound = None if goal.relation == "=" or is_negative_term else derive_syntactic_bound(term)
    if bound is None or not satisfies_relation(bound[1], goal.relation):
        return None
    return rules.restate(rules.add(bound[0], rules.number(bound[1])), goal)


def _compute_initial_refutation_budget(statement: Statement, remaining_seconds: float) -> float:
    """Return the seconds of refutation before the first proof attempt: a small fraction of a dense SDP's time."""
    half_degree = (statement.goal.polynomial.degree + 1) // 2
    gram_size = min(math.comb(len(statement.symbols) + half_degree, half_degree), 10**4)
    return _MIN_REFUTATION_SECONDS + min(2e-7 * gram_size**2, 0.05 * remaining_seconds, 1.0)


def _compute_refutation_budget(proof_seconds: float) -> float:
    """Return the additional seconds of refutation after `proof_seconds` of proof attempts.

    Most proofs are found early and most counterexamples within 0.1 s, so the budget starts small, rises quickly by
    0.15 s, and then grows linearly.
    """
    ramp = min(0.6 * max(proof_seconds - 0.06, 0.0), 0.15)
    return 0.001 + 0.12 * proof_seconds + ramp + 0.3 * max(proof_seconds - 0.8, 0.0)


def _find_contradiction(statement: Statement, success: Attempt, deadline: float) -> Theorem | None:
    """Search briefly for a proof of -1 >= 0 from the hypotheses, unless a feasible point is found first."""
    if find_simple_point(statement.formulas, [symbol.name for symbol in statement.symbols]) is not None:
        return None
    absurd = Statement(statement.hypotheses, Formula(-1, ">=", 0))
    if Refuter(absurd, absurd, deadline).search_within(0.002 + success.seconds / 30):
        return None
    # An attempt can overrun its deadline, which must not cost the proof that is already found.
    deadline = min(time.monotonic() + 0.02 + success.seconds / 4, compute_subdeadline(0.25, deadline))
    theorem = find_proof(absurd, max(success.degree, 2), deadline)
    return theorem and rules.restate(theorem, absurd.goal)


def _record_contradiction(
    statement: Statement, success: Attempt, degree: int | None, deadline: float, report: SearchReport
) -> Theorem:
    """Return the theorem of `success`, with any contradiction in the hypotheses added at weight 0 for `check`."""
    theorem, goal = success.theorem, statement.goal
    assert theorem is not None
    if success.is_vacuous or goal.polynomial.value is not None:
        if success.is_vacuous or not satisfies_relation(goal.polynomial.value, goal.relation):
            report.notes.append(INFEASIBILITY_WARNING)
    elif theorem.hypotheses and (contradiction := _find_contradiction(statement, success, deadline)):
        report.notes.append(INFEASIBILITY_WARNING)
        if degree is None or contradiction.degree <= degree:
            return rules.restate(rules.add(theorem, rules.multiply(rules.number(0), contradiction)), goal)
    return theorem


def _report_no_proof(statement: Statement, degree: int, deadline: float) -> None:
    from .refutation.no_proof import find_no_proof

    start, claim = time.monotonic(), None
    with suppress(LimitError):
        claim = find_no_proof(statement, degree, deadline)
    outcome = "found" if claim else "none found"
    line = f"a pseudo-expectation of degree {degree} that breaks the goal: {outcome} ({time.monotonic() - start:.3f} s)"
    report_progress(SearchReport(_serialize_claim(claim), [line]))


def decide_polynomial(target: Statement, form: Statement, deadline: float, logs: bool) -> Theorem | Refutation | None:
    """Prove the polynomial statement `form`, or refute `target`. If `logs`, report each attempt as progress."""
    report = SearchReport()
    outcome = _interleave_searches(target, form, None, deadline, report, report_progress if logs else lambda _: None)
    if logs:
        report_progress(SearchReport(tried=report.tried))
    return outcome


def _decide_with_functions(statement: Statement, deadline: float, report: SearchReport) -> Theorem | Refutation | None:
    from .functions.decision import FunctionSearch

    search = FunctionSearch(
        statement, deadline, decide_polynomial, lambda line: report_progress(SearchReport(tried=[line]))
    )
    outcome = search.decide_statement()
    if outcome is None:
        report.notes += search.notes
    elif isinstance(outcome, Theorem) and has_contradictory_hypotheses(Proof(statement, outcome)):
        report.notes.append(INFEASIBILITY_WARNING)
    return outcome


def _decide_with_fractions(statement: Statement, deadline: float, report: SearchReport) -> Theorem | Refutation | None:
    from .proving.fractions import DenominatorClearing

    def decide_condition(condition: Statement) -> Theorem | Refutation | None:
        subdeadline = compute_subdeadline(_SIGN_TIME_FRACTION, deadline)
        return _interleave_searches(condition, condition, None, subdeadline, SearchReport(), lambda _: None)

    def prove_sign(condition: Statement) -> Theorem | None:
        if not isinstance(outcome := decide_condition(condition), Theorem):
            return None
        report_progress(SearchReport(tried=[f"the sign of a denominator: {show(condition.goal, limit=6)}"]))
        return outcome

    clearing = DenominatorClearing(statement, prove_sign)
    outcome = _interleave_searches(statement, clearing.statement, None, deadline, report, report_progress)
    if isinstance(outcome, Counterexample | AlgebraicCounterexample):
        return outcome
    if not clearing.assumptions:
        return outcome and clearing.restore_theorem(outcome)
    note, first = "A denominator is not shown to differ from 0 under the hypotheses.", clearing.assumptions[0]
    is_polynomial = not any(formula.difference.rational for formula in (first, *statement.formulas))
    if is_polynomial and isinstance(zero := decide_condition(Statement(statement.formulas, first)), Counterexample):
        values = format_assignment(zero.values, Printer(TEXT, 12))
        note = f"A denominator is 0 at {values}, which the hypotheses allow; there the goal has no meaning."
    advice = "It is proved with the further hypotheses" if outcome else "Add the hypotheses"
    report.notes += [note, f"{advice} {', '.join(show(formula, limit=12) for formula in clearing.assumptions)}."]
    return None
