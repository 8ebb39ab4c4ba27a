"""The search behind `sospf.prove` for a statement that is not flat. It runs in the worker process."""

import time
from collections.abc import Iterator
from contextlib import suppress

from sospf.kernel import Certificate, Formula, Proof, Statement, Theorem
from sospf.kernel.degrees import is_at_most
from sospf.prover.search_report import SearchReport
from sospf.prover.syntactic_bound import SignProver
from sospf.runtime.deadline import DeadlineExceeded, compute_subdeadline
from sospf.sdp.isolation import report_progress

from .notes import attach_notes, record_step
from .search import MAX_STEP_WORK, StepSearch
from .small_models import SmallModelSearch, format_sizes
from .vacuity import check_vacuity

MAX_LEMMA_WORK = 20 * MAX_STEP_WORK
_FIRST_SCALAR_SECONDS = 1.0
_FINAL_SECONDS = 10.0  # For each of the last two searches, which do not end by themselves.


def decide_lemma(statement: Statement, degree: int | None, deadline: float) -> SearchReport:
    """Interleave the search for a proof of `statement` at all sizes with that for a counterexample at small sizes."""
    formulas = [hypothesis for hypothesis in statement.hypotheses if isinstance(hypothesis, Formula)]
    search = StepSearch(statement.goal, formulas, SignProver(formulas), statement.indices, deadline)
    models, start, found = SmallModelSearch(statement, deadline), time.monotonic(), None
    with suppress(DeadlineExceeded):
        for theorem in _iterate_proof_attempts(search):
            if theorem is not None and (degree is None or (theorem.plain and is_at_most(theorem.degree, degree))):
                return _report_proof(statement, search, theorem)
            if search.tried:  # A partial report survives a killed worker.
                report_progress(SearchReport(tried=search.tried))
                search.tried.clear()
            if found := models.search_within(_compute_refutation_budget(time.monotonic() - start - models.seconds)):
                break
    if found := found or models.search_within(models.seconds + _FINAL_SECONDS):
        return SearchReport(Certificate([found]).to_json(), [f"a counterexample: found{format_sizes(found.sizes)}"])
    sizes = ";".join(map(format_sizes, models.list_searched_sizes()))
    return SearchReport(tried=[f"a counterexample: none found{sizes}"], timed_out=time.monotonic() >= deadline)


def _compute_refutation_budget(proof_seconds: float) -> float:
    """Most proofs take under 0.3 s. Refutation then gets equal time for a few seconds, and a third of it afterwards."""
    return min(proof_seconds - 0.3, 2 + proof_seconds / 3)


def _iterate_proof_attempts(search: StepSearch) -> Iterator[Theorem | None]:
    yield from search.iterate_quick_attempts()
    yield from search.iterate_long_attempts(MAX_STEP_WORK)
    yield search.prove_beyond_plain(time.monotonic() + _FIRST_SCALAR_SECONDS)
    yield from search.iterate_long_attempts(MAX_LEMMA_WORK)
    yield search.prove_beyond_plain(min(compute_subdeadline(0.5, search.deadline), time.monotonic() + _FINAL_SECONDS))


def _report_proof(statement: Statement, search: StepSearch, theorem: Theorem) -> SearchReport:
    step = record_step(search, theorem, statement.goal)
    evidence = Certificate([attach_notes(Proof(statement, step), search)]).to_json()
    report_progress(SearchReport(evidence))
    names = search.list_cited_names(theorem)
    notes = [f"Standard facts in this proof: {'; '.join(names)}."] if names else []
    return SearchReport(evidence, search.tried, notes).merge_with(check_vacuity(statement, search.deadline))
