"""Requirements on tensor formulas, decided for all sizes at one value of the program's parameter."""

import time
from collections.abc import Sequence

from sospf.kernel import Certificate, Statement, Symbol
from sospf.tactics import Lemma, StepError
from sospf.tactics.small_models import SmallModelSearch

from .requirements import ProgramReport, Requirement

_REFUTATION_SECONDS = 3.0
_MIN_TIMEOUT = 0.01


def decide_lemma_requirements(statements: Sequence[Statement], is_convex: bool, deadline: float) -> ProgramReport:
    """Prove all `statements`. A counterexample bounds the optimum only if `is_convex`, and sets `seems_infeasible`."""
    proofs = []
    for number, statement in enumerate(statements, 1):
        timeout = None if deadline == float("inf") else max(deadline - time.monotonic(), _MIN_TIMEOUT)
        try:
            proofs.append(Lemma(statement.hypotheses, timeout=timeout).qed(statement.goal, statement.formulas))
        except StepError:
            is_false = SmallModelSearch(statement, deadline).search_within(_REFUTATION_SECONDS) is not None
            reason = f"requirement {number} {'has a counterexample' if is_false else 'was not proved'}"
            return ProgramReport(reason, seems_infeasible=is_false and is_convex)
    return ProgramReport(certificate_json=Certificate(proofs).to_json(), is_optimal=True)


def is_convex_in(requirements: Sequence[Requirement], name: str) -> bool:
    """Whether the scalar `name` occurs only in goals, and linearly, so that its feasible values form an interval."""
    symbol = Symbol(name)
    for statement in (requirement.statement for requirement in requirements):
        difference = statement.goal.difference
        if difference.rational or any(symbol in hypothesis.free_symbols for hypothesis in statement.formulas):
            return False
        if difference.weighted_degree(dict.fromkeys(difference.symbols, 0) | {symbol: 1}) not in (0, 1):
            return False
    return True
