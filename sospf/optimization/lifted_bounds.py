"""`minimize` with roots, piecewise functions and logic: one polynomial problem in new variables for each case."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from sospf.kernel import Certificate, Formula, InputError, Proof, Theorem, rules
from sospf.language.printing import show
from sospf.prover.functions.conditions import ConditionProver
from sospf.prover.functions.derived_rules import derive_piecewise_facts
from sospf.prover.functions.lifting import Lifting, collect_piecewise_functions
from sospf.prover.functions.logic import prove_by_tableau
from sospf.prover.scheduler import decide_polynomial
from sospf.runtime.deadline import compute_subdeadline
from sospf.runtime.results import ResultStatus

from .bound_certifier import BoundCertifier
from .bound_report import BoundReport, FinalBoundReport, NumericalResults

_SEARCH_TIME_FRACTION = 0.9  # The remainder is for converting the proofs back.


class _Case(NamedTuple):
    lifting: Lifting
    certifier: BoundCertifier
    results: NumericalResults


def find_lifted_bound(
    certifier: BoundCertifier, search_bound: Callable[[BoundCertifier, float], BoundReport], deadline: float
) -> FinalBoundReport:
    """Bound the problem of `certifier`. `search_bound` bounds a polynomial problem before a deadline."""
    symbols, deadline = certifier.contradiction.symbols, compute_subdeadline(_SEARCH_TIME_FRACTION, deadline)
    names = {symbol.name for symbol in (*symbols, *certifier.objective.symbols)}
    hypotheses = [rules.assume(hypothesis) for hypothesis in certifier.hypotheses]
    leaves: list[Sequence[Theorem]] = []
    prove_by_tableau(hypotheses, certifier.contradiction.goal, lambda facts, _: leaves.append(facts))
    conditions, cases = ConditionProver(names, deadline, decide_polynomial), dict[frozenset[Formula], _Case]()
    for index, facts in enumerate(leaves):
        formulas = [certifier.minimand >= 0, *(fact.conclusion for fact in facts)]
        definitions = [fact for term in collect_piecewise_functions(formulas) for fact in derive_piecewise_facts(term)]
        lifting = Lifting([*facts, *definitions], formulas[0], names, conditions.prove_polynomial, lifts_inverses=True)
        if lifting.assumptions:
            needed = ", ".join(show(formula, limit=12) for formula in lifting.assumptions)
            raise InputError(f"a root or a quotient is not shown to be defined: add the hypotheses {needed}")
        lifted = BoundCertifier(lifting.lift_term(certifier.objective), lifting.statement.formulas, certifier.maximize)
        report = search_bound(lifted, compute_subdeadline(1 / (len(leaves) - index), deadline))
        cases[frozenset(formulas[1:])] = _Case(lifting, lifted, report.results)
    if all(isinstance(case.certifier.claim, Proof) for case in cases.values()):
        _combine_proofs(certifier, hypotheses, cases)
    results = _combine_results(certifier, list(cases.values()), names)
    return FinalBoundReport(results, Certificate([certifier.claim]).to_json() if certifier.claim else None)


def _combine_proofs(
    certifier: BoundCertifier, hypotheses: Sequence[Theorem], cases: dict[frozenset[Formula], _Case]
) -> None:
    """Record in `certifier` the lowest bound of `cases`, or a contradiction if all are infeasible."""
    bound = min((case.certifier.bound for case in cases.values() if case.certifier.bound is not None), default=None)

    def prove_leaf(facts: Sequence[Theorem], goal: Formula) -> Theorem:
        lifting, lifted, _ = cases[frozenset(fact.conclusion for fact in facts)]
        assert isinstance(lifted.claim, Proof)
        theorem = lifting.restore_theorem(lifted.claim.theorem, lifting.restore_formula(lifted.claim.statement.goal))
        if lifted.bound is None:
            return rules.absurd(theorem, goal)
        return rules.restate(rules.add(theorem, rules.number(lifted.bound - bound)), goal)

    goal = certifier.contradiction.goal if bound is None else certifier.minimand - bound >= 0
    theorem = prove_by_tableau(hypotheses, goal, prove_leaf)
    assert theorem is not None
    if bound is None:
        certifier.accept_contradiction(theorem)
    else:
        certifier.accept_bound(theorem, bound)


def _combine_results(certifier: BoundCertifier, cases: Sequence[_Case], names: set[str]) -> NumericalResults:
    """Return the results of the case with the lowest bound and the best point of all `cases`, in the user's `names`."""

    def restrict_point(point: dict[str, float]) -> dict[str, float]:
        return dict.fromkeys(sorted(names), 0.0) | {name: value for name, value in point.items() if name in names}

    attempts = [attempt for case in cases for attempt in case.results.attempts]
    feasible = [case for case in cases if case.certifier.status != ResultStatus.INFEASIBLE]
    if not feasible:
        return NumericalResults(attempts=attempts)
    weakest = min(feasible, key=lambda case: -math.inf if case.certifier.bound is None else float(case.certifier.bound))
    results = replace(
        weakest.results, attempts=attempts, minimizers=list(map(restrict_point, weakest.results.minimizers))
    )
    values = [(certifier.sign * c.results.best_value, c.results) for c in feasible if c.results.best_value is not None]
    if values and (best := min(values, key=lambda pair: pair[0])[1]).best_point is not None:
        results.best_point, results.best_value = restrict_point(best.best_point), best.best_value
    if weakest.certifier.status == ResultStatus.UNBOUNDED:
        results.advice = "The objective is unbounded in one case, but a certificate of that needs a polynomial problem."
    return results
