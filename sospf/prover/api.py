"""`sospf.prove`. The search runs in a worker process, and the caller replays its certificate."""

import time
from collections.abc import Callable
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from sospf.kernel import (
    AffineDegree,
    AlgebraicCounterexample,
    Certificate,
    Counterexample,
    Expectation,
    Formula,
    InputError,
    LimitError,
    NoProof,
    Proof,
    Statement,
    iterate_subterms,
)
from sospf.language.functions import collect_functions
from sospf.language.inputs import read_lemma_goal, read_statement
from sospf.language.lemmas.reader import AuthoredStatement
from sospf.language.limits import DEFAULT_TIMEOUT, check_search_options
from sospf.language.outline import annotate_statement
from sospf.language.tensors import flatten_formulas
from sospf.language.types import FormulasLike, GoalLike
from sospf.runtime.deadline import compute_deadline
from sospf.runtime.results import ResultStatus
from sospf.runtime.search import run_search

from .errors import InconsistencyError, require_kernel_agreement
from .result import ProveResult
from .search_report import SearchReport

# The search stops itself at the deadline. The worker is killed only after this delay, as a new one is slow to start.
_GRACE_SECONDS = 0.15


def prove(
    goal: GoalLike,
    given: FormulasLike = (),
    degree: int | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    *,
    log: Callable[[str], object] | None = None,
) -> ProveResult:
    """Prove or refute that the hypotheses `given` imply the goal, for all real values of the variables.

    Parameters
    ----------
    goal : str, SymPy relation, Formula or path
        A formula, which may have roots, abs, min, max and logic, or the path or text of a `.sos` file.
        A tensor formula is proved for all sizes.
    given : str, SymPy relation, Formula or an iterable of these
        The hypotheses. A list may also hold an Expectation, and lists or dicts of formulas.
    degree : int, optional
        Accept only plain SoS proofs up to this total degree.
    timeout : float or None
        The time limit in seconds. None means no limit.
    log : callable, optional
        Receives one line for each step of the search.

    Returns
    -------
    ProveResult
        True only if the goal is proved. A timeout or a worker crash gives the status "unknown".

    Raises
    ------
    InputError
        If the statement or an option is invalid.

    Examples
    --------
    >>> prove("x + y <= 3/2", given=["x^2 + y^2 <= 1"]).status
    'proved'
    """
    start_time = time.monotonic()
    statement = read_prove_statement(goal, given, degree, timeout)
    report, _ = search_in_worker(statement, degree, timeout, log, start_time)
    return replay_search_report(statement, degree, report, time.monotonic() - start_time)


def read_prove_statement(goal: GoalLike, given: FormulasLike, degree: int | None, timeout: float | None) -> Statement:
    """Parse `goal` and `given`. Raise `InputError` unless `prove` supports them with `degree` and `timeout`."""
    check_search_options(degree, timeout)
    flattened = list(flatten_formulas(given)) if isinstance(given, dict | list | tuple | Expectation) else None
    if (lemma := read_lemma_goal(goal, given if flattened is None else flattened)) is not None:
        statement: Statement = AuthoredStatement(lemma)
    elif flattened is not None:
        statement = _read_nested_hypotheses(goal, flattened)
    else:
        statement = read_statement(goal, given)
    if degree is not None and any(formula.difference.rational for formula in (statement.goal, *statement.formulas)):
        raise InputError(
            f"degree={degree} requires a plain SoS proof, which cannot divide or use roots, abs, min, max or logic: "
            "clear fractions or omit it"
        )
    if degree is not None and is_flat_statement(statement) and collect_functions([statement.goal, *statement.formulas]):
        raise InputError(f"degree={degree} requires a plain SoS proof, which has no root of a number: omit it")
    return statement


def _read_nested_hypotheses(goal: GoalLike, given: list[Any]) -> Statement:
    """Like `read_statement`, but `given` may declare pseudo-expectations."""
    if not any(isinstance(hypothesis, Expectation) for hypothesis in given):
        return read_statement(goal, given)
    if not all(isinstance(part, Formula | Expectation) for part in given) or not isinstance(goal, Formula):
        raise InputError("with an Expectation in `given`, the goal and all hypotheses must be formulas, not text")
    return Statement(given, goal)


def is_flat_statement(statement: Statement) -> bool:
    """Return whether `statement` has only scalar indeterminates: no parameter, index, 'for all' or Ẽ."""
    formulas = [statement.goal, *statement.hypotheses]
    if any(isinstance(formula, Expectation) or formula.quantified for formula in formulas):
        return False
    terms = iterate_subterms(formula.difference for formula in (statement.goal, *statement.formulas))
    has_indices = any(term.op in ("sum", "delta") for term in terms)
    return not has_indices and not any(symbol.sets or symbol.parameter for symbol in statement.symbols)


def search_in_worker(
    statement: Statement,
    degree: int | None,
    timeout: float | None,
    log: Callable[[str], object] | None = None,
    start_time: float | None = None,
) -> tuple[SearchReport, float]:
    """Return the worker's report, which is partial if it was killed, and the seconds elapsed since `start_time`."""
    start_time = time.monotonic() if start_time is None else start_time
    deadline = compute_deadline(timeout, start_time)

    def log_and_merge(report: SearchReport, later: SearchReport) -> SearchReport:
        if log is not None:
            for line in later.tried:
                log(line)
        return report.merge_with(later)

    arguments = statement, None if degree is None else int(degree), deadline
    worker_timeout = deadline + _GRACE_SECONDS - time.monotonic()
    run = run_search(_run_scheduler, *arguments, initial=SearchReport(), timeout=worker_timeout, merge=log_and_merge)
    run.report.timed_out |= run.timed_out
    if run.failure and not run.timed_out:
        run.report.notes.append(f"The search was aborted: {run.failure}.")
    return run.report, time.monotonic() - start_time


def _run_scheduler(statement: Statement, degree: int | None, deadline: float) -> SearchReport:
    # Only the worker needs the numerical libraries.
    from .scheduler import decide_statement

    # The tactics import this package, so their entry points are resolved by name.
    if isinstance(statement, AuthoredStatement):
        if statement.source is not None:
            return resolve_name("sospf.tactics.lemma_files:search_lemma_file")(statement.source, degree, deadline)
        statement = Statement(statement.hypotheses, statement.goal)
    decide = decide_statement if is_flat_statement(statement) else resolve_name("sospf.tactics.decision:decide_lemma")
    with require_kernel_agreement():
        return decide(statement, degree, deadline)


def replay_search_report(statement: Statement, degree: int | None, report: SearchReport, seconds: float) -> ProveResult:
    """Replay the certificate in `report`, and check its claim against the caller's `statement` and `degree`."""
    evidence, notes = None, list(report.notes)
    labels = statement.labels if isinstance(statement, AuthoredStatement) else None
    statement = statement if labels is None else Statement(statement.hypotheses, statement.goal)
    if report.evidence is not None:
        try:
            with require_kernel_agreement():
                claim = Certificate.from_json(report.evidence).claims[0]
                assert isinstance(claim, Proof | Counterexample | AlgebraicCounterexample | NoProof)
                claim = replace(claim, statement=statement)
                if labels is not None and isinstance(claim, Proof):
                    claim = annotate_statement(claim, labels)
                evidence = Certificate([claim])
        except LimitError as error:
            notes.append(f"A certificate was found, but it is too large to check: {error}.")
    result = ProveResult(statement, evidence, tuple(report.tried), tuple(notes), seconds)
    if degree is not None and result.degree is not None and not (result.plain and result.degree <= degree):
        raise InconsistencyError(f"the search returned a proof outside the plain system of degree {degree}")
    if result.status == ResultStatus.UNKNOWN and report.failed_line is not None:
        cause = [] if notes else [f"{report.tried[-1]}: the step was not proved in time: raise the timeout."]
        return replace(result, notes=(*notes, *cause), failed_line=report.failed_line)
    if result.status == ResultStatus.UNKNOWN:
        return replace(result, notes=(*notes, *_suggest_next_steps(statement, degree, report)))
    return result


def _suggest_next_steps(statement: Statement, degree: int | None, report: SearchReport) -> list[str]:
    advice = []
    if report.timed_out:
        advice.append("The search ran out of time: raise the timeout.")
    if report.too_large:
        advice.append("An SDP was past the limit of size: fewer variables, a lower degree or a smaller lemma may do.")
    # Expanding the goal may be what timed out, and here no timeout applies.
    goal = statement.goal
    goal_degree = goal.difference.degree if report.timed_out or degree is None else goal.polynomial.degree
    if degree is not None and isinstance(goal.difference.degree, AffineDegree):
        advice.append(f"The goal has degree {goal.difference.degree}, so give no constant degree.")
    elif degree is not None and degree >= goal_degree and not statement.hypotheses:
        advice.append("With no hypotheses a higher degree cannot help. Give no degree, which allows multipliers.")
    elif degree is not None:
        next_degree = max(degree + 2 - degree % 2, goal_degree + goal_degree % 2)
        advice.append(f"Try degree {next_degree}, or give no degree, which allows multipliers too.")
    elif not report.notes:
        advice.append("If it is tight, try it with a little slack. If the variables are bounded, add the bounds.")
    return advice
