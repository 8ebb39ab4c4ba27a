"""The proof search for a polynomial statement. Floating-point solvers find candidates; the kernel derives theorems."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from itertools import chain, islice

from sospf.kernel import Formula, Hypothesis, Statement, Substitution, Theorem, rules
from sospf.runtime.deadline import compute_subdeadline

from ..errors import require_kernel_agreement
from ..linear_projection import project_linear_facts
from ..replay import discharge_hypotheses
from .ansatz import Form
from .ansatz_queue import AnsatzQueue
from .attempt import Attempt, AttemptStatus, try_ansatz
from .branching import try_case_splits
from .coordinates import find_shortening_transform
from .homogenization import simplify_hypotheses
from .ordering import try_ordering
from .task import ProofTask, assume_polynomial
from .unit_box import search_unit_box

_MAX_IDEAL_ATTEMPTS = 3  # For an equation, before it is proved as two inequalities.
# Each method runs before the first identity above its cost, for its fraction of the remaining time.
_SIMPLIFY_COST, _SIMPLIFY_TIME_FRACTION = 1_500, 0.8
_MAX_SIMPLIFIED_VARIABLES = 6  # Up to this count, a linear normalisation is removed before any identity.
_SHORT_ORDERING_COST, _SHORT_ORDERING_TERMS = 1_000, 500
_LONG_ORDERING_COST, _LONG_ORDERING_TERMS = 4_000, 8_000
_MAX_SHORT_IDENTITY_TERMS = 35  # Those of a quartic in 3 variables.
_SPLIT_COST, _SPLIT_TIME_FRACTION = 12_000, 0.4
_SPLIT_START_FRACTION = 0.15  # After this fraction of the time, case splits start regardless of cost.
_PROJECTED_ATTEMPTS, _PROJECTED_FRACTION, _MAX_PROJECTED_FACTS = 3, 0.15, 60

Search = Generator[Attempt, None, Attempt | None]  # Yields the failed attempts, and returns the successful one.


def find_proof(
    statement: Statement,
    degree: int | None = None,
    deadline: float = math.inf,
    log: Callable[[Attempt], None] | None = None,
) -> Theorem | None:
    """Search for a proof in the calling process, without a search for counterexamples.

    Parameters
    ----------
    statement : Statement
        Polynomial hypotheses and goal in scalar variables.
    degree : int, optional
        Accept only plain SoS proofs up to this total degree.
    deadline : float
        A value of `time.monotonic`.
    log : callable, optional
        Receives each `Attempt`.

    Returns
    -------
    Theorem or None
        None if the search fails, which does not imply that `statement` is false.

    Raises
    ------
    InconsistencyError
        If the kernel rejects an exact solution, which is a bug.
    """
    for attempt in attempts(statement, degree, deadline):
        if log:
            log(attempt)
        if attempt.theorem:
            return attempt.theorem
    return None


def attempts(
    statement: Statement, degree: int | None = None, deadline: float = math.inf, prefers_plain: bool = True
) -> Iterator[Attempt]:
    """Yield the attempts of `find_proof`, which has the same parameters. Only the last can have a theorem.

    Unless `prefers_plain`, a proof by ordering is tried before any identity that is not small.
    """
    with require_kernel_agreement():
        task = ProofTask(statement.goal, [assume_polynomial(h.polynomial, h.relation) for h in statement.formulas])
        value, goal_degree = task.objective.value, task.objective.degree
        orders_first = degree is None and not prefers_plain and not _has_short_identity(task)
        if rules.satisfies_relation(value, task.goal.relation):
            theorem = rules.restate(rules.number(value), task.goal)
            yield Attempt("arithmetic", 0, AttemptStatus.PROVED, ["proved"], theorem=theorem)
        elif degree is not None and goal_degree > degree:
            yield Attempt(f"degree {degree}", degree, notes=[f"the goal itself has degree {goal_degree}"])
        elif orders_first and (success := try_ordering(task, _SHORT_ORDERING_TERMS, deadline)):
            yield success
        else:
            success = None
            if degree is None:
                success = (yield from search_unit_box(task, deadline)) or (yield from _search_projected(task, deadline))
            success = success or (yield from _search_transformed(task, degree, deadline, None, prefers_plain))
            if success:
                yield success


def _search_projected(task: ProofTask, deadline: float) -> Search:
    """Try cheap proofs from the linear bounds on the goal's variables, if the hypotheses have other variables."""
    names = set(task.objective.variables)
    if len(names) == len(task.names) or task.goal.relation == "=" or len(task.facts) > _MAX_PROJECTED_FACTS:
        return None
    for fact in project_linear_facts(task.facts, ()):
        theorem = rules.absurd(fact, task.goal)
        return Attempt("linear hypotheses", 1, AttemptStatus.PROVED, ["proved"], theorem=theorem, is_vacuous=True)
    if not (bounds := project_linear_facts(task.facts, names)):
        return None
    own = [f for f in task.facts if (g := f.conclusion.polynomial).degree > 1 and names.issuperset(g.variables)]
    for facts in [bounds, bounds + own][: 1 + bool(own)]:
        assumed = [assume_polynomial(fact.conclusion.polynomial, fact.conclusion.relation) for fact in facts]
        subdeadline = compute_subdeadline(_PROJECTED_FRACTION, deadline)
        success = yield from _search_transformed(ProofTask(task.goal, assumed), None, subdeadline, _PROJECTED_ATTEMPTS)
        if success and success.theorem:
            proofs = dict[Hypothesis, Theorem](zip((fact.conclusion for fact in assumed), facts, strict=True))
            success.theorem = discharge_hypotheses(success.theorem, Substitution(), proofs)
            success.method += ", after eliminating variables"
            return success
    return None


def _search_transformed(
    task: ProofTask, max_degree: int | None, deadline: float, max_count: int | None = None, prefers_plain: bool = True
) -> Search:
    """Search after the affine transforms that shorten the coefficients of `task`, and transform the proof back."""
    history = []
    while transform := find_shortening_transform(task):
        history.append((transform, task.goal))
        task = task.map_polynomials(transform.transform_polynomial)
    if task.goal.relation == "=" and max_degree is None:
        success = yield from _search_equation(task, deadline)
    else:
        success = yield from _search_by_cost(task, max_degree, deadline, max_count, prefers_plain)
    if history and success and success.theorem:
        for transform, goal in reversed(history):
            success.theorem = rules.restate(transform.restore_theorem(success.theorem), goal)
        success.method += ", in new coordinates"
    return success


def _search_by_cost(
    task: ProofTask, max_degree: int | None, deadline: float, max_count: int | None = None, prefers_plain: bool = True
) -> Search:
    """Try up to `max_count` identities by increasing cost.

    Without limits, also simplify the hypotheses, order them and split into cases.
    """
    may_simplify = may_split = may_order_deeply = max_degree is None and max_count is None
    may_order = may_split and (prefers_plain or _has_short_identity(task))  # Otherwise `attempts` has tried it.
    is_small = len(task.names) <= _MAX_SIMPLIFIED_VARIABLES and task.goal.relation == ">="
    if may_simplify and is_small and all(h.degree == 1 for h in task.equations):
        # After homogenization, only the first identity is plain.
        may_simplify = prefers_plain and bool(task.equations)
        if success := (yield from _search_simplified(task, deadline, prefers_plain, 1 if may_simplify else None)):
            return success
    queue, split_time = AnsatzQueue(task, max_degree), compute_subdeadline(_SPLIT_START_FRACTION, deadline)
    for cost, ansatz in chain(islice(queue, max_count), [(math.inf, None)]):
        if time.monotonic() > deadline:
            break
        is_preferred = ansatz is not None and (ansatz.form is Form.DIRECT or _has_short_identity(task))
        if may_order and (cost > _SHORT_ORDERING_COST or not is_preferred):
            may_order = False
            if success := try_ordering(task, _SHORT_ORDERING_TERMS, deadline):
                return success
        if may_simplify and cost > _SIMPLIFY_COST:
            may_simplify = False
            if success := (yield from _search_simplified(task, deadline, prefers_plain)):
                return success
        if may_order_deeply and queue.has_started and cost > _LONG_ORDERING_COST:
            may_order_deeply = False
            if success := try_ordering(task, _LONG_ORDERING_TERMS, deadline):
                return success
        # The first estimate ignores sparsity, so it does not trigger a split.
        if may_split and queue.has_started and (cost > _SPLIT_COST or time.monotonic() > split_time):
            may_split = False
            if attempt := try_case_splits(task, compute_subdeadline(_SPLIT_TIME_FRACTION, deadline)):
                if attempt.theorem:
                    return attempt
                yield attempt
        if ansatz and (attempt := try_ansatz(queue, ansatz, deadline)):
            if attempt.theorem:
                return attempt
            yield attempt
    return None


def _search_simplified(task: ProofTask, deadline: float, prefers_plain: bool, max_count: int | None = None) -> Search:
    if not (reduction := simplify_hypotheses(task)):
        return None
    subdeadline = compute_subdeadline(_SIMPLIFY_TIME_FRACTION, deadline)
    success = yield from _search_by_cost(reduction.task, None, subdeadline, max_count, prefers_plain)
    return success and reduction.restore_attempt(success, task.goal)


def _has_short_identity(task: ProofTask) -> bool:
    """Return whether an identity is likely to be as quick to find as a proof by ordering. It is easier to read."""
    if task.goal.relation == ">" or any(h.degree > 1 for h in task.equations):
        return False
    return math.comb(len(task.names) + task.objective.degree, len(task.names)) <= _MAX_SHORT_IDENTITY_TERMS


def _search_equation(task: ProofTask, deadline: float) -> Search:
    """Prove the goal as a combination of the equations of `task`, or else as two inequalities."""
    if task.equations and (success := (yield from _search_by_cost(task, None, deadline, _MAX_IDEAL_ATTEMPTS))):
        return success
    left, right = task.goal.left, task.goal.right
    first = yield from _search_by_cost(ProofTask(Formula(left, ">=", right), task.facts), None, deadline)
    if not first or not first.theorem:
        return None
    yield replace(first, status=AttemptStatus.PARTIAL, notes=["proved one direction"], theorem=None)
    second = yield from _search_by_cost(ProofTask(Formula(right, ">=", left), task.facts), None, deadline)
    if not second or not second.theorem:
        return None
    return replace(
        second, notes=["proved the other direction"], theorem=rules.antisymmetry(first.theorem, second.theorem)
    )
