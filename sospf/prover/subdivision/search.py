"""Decides a statement by subdivision, in short steps that the scheduler interleaves with the other searches."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from math import prod

from sospf.kernel import LimitError, Statement, Theorem, rules
from sospf.runtime.deadline import DeadlineExceeded

from ..errors import require_kernel_agreement
from ..functions.algebraic_points import Refutation
from ..proving.attempt import Attempt, AttemptStatus
from ..refutation.counterexamples import Refuter
from .bernstein import compute_shape
from .cases import Case
from .constraints import BoxConstraint
from .points import PointSearch
from .system import ViolationSystem
from .tree import SubdivisionTree

_MAX_STATEMENT_VARIABLES, _MAX_HYPOTHESES = 10, 60
_MAX_VARIABLES, _MAX_LENGTH, _MAX_COEFFICIENTS = 6, 61, 5_000  # Of the tensor of a constraint, after presolve.
_SECONDS_PER_COEFFICIENT = 4e-4  # To derive, write and replay a proof.


class SubdivisionSearch:
    """Proves `polynomial_form`, or finds a point that `refuter` accepts. `deadline` is a value of `time.monotonic`."""

    def __init__(self, polynomial_form: Statement, refuter: Refuter, deadline: float) -> None:
        self.seconds = 0.0
        self._form, self._refuter, self._deadline = polynomial_form, refuter, deadline
        self._steps = self._run_steps()
        self._proof_seconds = 0.0  # The estimated time to derive a proof that the search has found.

    def search_within(self, budget_seconds: float, proof_seconds: float) -> Attempt | Refutation | None:
        """Resume the search while its total time is within `budget_seconds`. An `Attempt` is a successful one.

        Deriving a proof may take longer than finding it, so it is deferred while its estimate exceeds `proof_seconds`.
        """
        start, outcome = time.monotonic(), None
        end = min(start + budget_seconds - self.seconds, self._deadline)
        with require_kernel_agreement(), suppress(StopIteration, LimitError, DeadlineExceeded):
            while outcome is None and (
                self._proof_seconds <= proof_seconds if self._proof_seconds else time.monotonic() < end
            ):
                outcome = next(self._steps)
        self.seconds += time.monotonic() - start
        if isinstance(outcome, Attempt):
            outcome.seconds = self.seconds
        return outcome

    def _run_steps(self) -> Iterator[Attempt | Refutation | None]:
        form = self._form
        is_large = len(form.symbols) > _MAX_STATEMENT_VARIABLES or len(form.formulas) > _MAX_HYPOTHESES
        if is_large or form.goal.relation == "=":
            return
        system = ViolationSystem(form)
        open_cases = [case for case in system.cases.iterate_cases() if not case.contradiction]
        if not all(map(_is_within_limits, open_cases)):
            return
        trees = {case: SubdivisionTree(case.box, _build_constraints(case)) for case in open_cases}
        searches = [PointSearch(system, case, self._refuter).search_tree(tree) for case, tree in trees.items()]
        for outcomes in zip_longest(*searches):
            yield next(filter(None, outcomes), None)
        if any(tree.root.used_bounds is None for tree in trees.values()):
            return
        sizes = [prod(exclusion.shape) for tree in trees.values() for exclusion in tree.root.iterate_exclusions()]
        self._proof_seconds = _SECONDS_PER_COEFFICIENT * (1 + sum(sizes))
        yield None

        def prove_case(case: Case) -> Theorem:
            if case.contradiction:
                return rules.absurd(case.contradiction, system.goal)
            return trees[case].derive_theorem(system, self._deadline)

        theorem = system.cases.join_proofs(prove_case)
        is_vacuous = _is_absurd_in_all_cases(theorem) and not system.uses_goal(theorem)
        method = "Bernstein coefficients" if sizes else "linear hypotheses"
        notes = [f"proved in {len(sizes)} cases" if len(sizes) > 1 else "proved"]
        theorem = system.restore_theorem(theorem)
        yield Attempt(method, theorem.degree, AttemptStatus.PROVED, notes, theorem=theorem, is_vacuous=is_vacuous)


def _is_absurd_in_all_cases(theorem: Theorem) -> bool:
    return theorem.rule == "absurd" or (theorem.rule == "cases" and all(map(_is_absurd_in_all_cases, theorem.premises)))


def _is_within_limits(case: Case) -> bool:
    shapes = (compute_shape(fact.conclusion.polynomial, case.names) for fact in case.constraints)
    return len(case.names) <= _MAX_VARIABLES and all(
        prod(shape) <= _MAX_COEFFICIENTS and max(shape) <= _MAX_LENGTH for shape in shapes
    )


def _build_constraints(case: Case) -> list[BoxConstraint]:
    """Return the constraints of `case`, the cheapest first."""
    return sorted((BoxConstraint(fact, case.names) for fact in case.constraints), key=lambda c: prod(c.shape))
