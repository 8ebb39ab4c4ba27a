"""Whether a proved lemma says anything: a point that satisfies its hypotheses, or a proof that none exists."""

import time
from contextlib import suppress

from sospf.kernel import Formula, Statement
from sospf.language.claim_facts import INFEASIBILITY_WARNING
from sospf.prover.search_report import SearchReport
from sospf.prover.syntactic_bound import SignProver
from sospf.runtime.deadline import DeadlineExceeded

from .search import StepSearch
from .small_models import SmallModelSearch, format_sizes
from .specialization import list_exponents

_FIRST_SECONDS, _TOTAL_SECONDS = 0.1, 2.0


def check_vacuity(statement: Statement, deadline: float) -> SearchReport:
    """Search briefly for a point at which the hypotheses hold and a side of the goal is not 0, and for a clash."""
    if not statement.formulas or list_exponents(statement):
        return SearchReport()
    deadline = min(deadline, time.monotonic() + _TOTAL_SECONDS)
    goal = statement.goal
    sides = [side for side in (goal.right, goal.left) if side.expanded.value is None]
    # A goal such as ‖Ax‖² = 0 says that its side is 0, so any point will do.
    side = sides[0] if len(sides) > (goal.relation == "=") else 1
    search = SmallModelSearch(
        Statement(statement.hypotheses, Formula(side, "=", 0, goal.indices, goal.symbols)), deadline
    )
    point = search.search_within(_FIRST_SECONDS)
    if point is None and _prove_clash(statement, deadline):
        return SearchReport(notes=[INFEASIBILITY_WARNING])
    if point := point or search.search_within(_TOTAL_SECONDS):
        return SearchReport(tried=[f"a nontrivial point that meets the hypotheses: found{format_sizes(point.sizes)}"])
    return SearchReport(notes=["A short search found no nontrivial point that meets the hypotheses: see `example`."])


def _prove_clash(statement: Statement, deadline: float) -> bool:
    formulas = [hypothesis for hypothesis in statement.hypotheses if isinstance(hypothesis, Formula)]
    with suppress(DeadlineExceeded):
        searches = (
            StepSearch(Formula(left, relation, 0), formulas, SignProver(formulas), statement.indices, deadline)
            for left, relation in ((0, ">"), (-1, ">="))
        )
        return any(search.prove_quickly() for search in searches)
    return False
