"""Find frozen proofs again: each Gram matrix from its polynomial, and the short lemmas from their statements."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from sospf.kernel import Certificate, Formula, Polynomial, Proof, ProofError, Statement, Theorem, rules
from sospf.language.printing import show
from sospf.prover.proving.search import find_proof
from sospf.prover.replay import replay_theorem
from sospf.runtime.deadline import compute_deadline
from sospf.tactics.decision import decide_lemma
from sospf.tactics.specialization import list_exponents, specialize

from .audit import Exhibit, Report

# The scripts whose statements the search proves unaided. A symbolic half exponent takes these values: t = 2 and 4.
SEARCHED_SCRIPTS = (
    "fact17/first_form",
    "fact17/second_form",
    "fact19/cauchy_schwarz",
    "fact19/polynomials",
    "overlap/overlap_lemma",
)
_HALF_EXPONENTS = (1, 2)
_SEARCH_TIMEOUT = 300.0


def resolve_proof(proof: Proof) -> tuple[Proof, int]:
    """The proof with each Gram leaf replaced by what the prover finds for it, and the number of those leaves."""
    replacements = {step: _reprove_leaf(step) for step in proof.theorem.steps() if step.rule == "gram"}
    return Proof(
        proof.statement, replay_theorem(proof.theorem, replacements.get) if replacements else proof.theorem
    ), len(replacements)


def reprove_statements(exhibit: Exhibit) -> list[Proof]:
    """Prove the statements of `exhibit` without its proofs, if its script is among `SEARCHED_SCRIPTS`."""
    statements: list[Statement] = []
    for proof in exhibit.proofs if exhibit.script in SEARCHED_SCRIPTS else ():
        names = [exponent.name for exponent in list_exponents(proof.statement)]
        instances = (specialize(proof.statement, dict.fromkeys(names, value)) for value in _HALF_EXPONENTS)
        statements += instances if names else [proof.statement]
    return list(map(_reprove_statement, statements))


def _reprove_statement(statement: Statement) -> Proof:
    evidence = decide_lemma(statement, None, compute_deadline(_SEARCH_TIMEOUT)).evidence
    claim = Certificate.from_json(evidence).claims[0] if evidence else None
    if not isinstance(claim, Proof):
        raise ProofError(f"the search finds no proof of {show(statement.goal, limit=6)}")
    return replace(claim, statement=statement)


def resolve_all(report: Report, on_progress: Callable[[str], None]) -> tuple[Report, dict[str, int]]:
    """The report with any failure among its problems, and for each exhibit the leaves and statements found again."""
    counts, problems = {}, list(report.problems)
    for exhibit in report.exhibits:
        if exhibit.proofs:
            on_progress(f"resolving {exhibit.name}")
            try:
                counts[exhibit.name] = sum(resolve_proof(proof)[1] for proof in exhibit.proofs)
                counts[exhibit.name] += len(reprove_statements(exhibit))
            except ProofError as error:
                problems.append(f"{exhibit.name}: {error}")
    return replace(report, problems=problems), counts


def _reprove_leaf(leaf: Theorem) -> Theorem:
    return rules.restate(_prove_nonnegative(leaf.conclusion.polynomial), leaf.conclusion)


@cache
def _prove_nonnegative(polynomial: Polynomial) -> Theorem:
    theorem = find_proof(Statement([], Formula(polynomial, ">=", 0)), polynomial.degree)
    if theorem is None:
        raise ProofError(f"the prover finds no Gram matrix for {show(polynomial, limit=6)}")
    return theorem
