"""Decides a statement with functions: a tableau, cases for the piecewise functions, then new variables for roots."""

import math
import time
from collections.abc import Callable, Iterable, Sequence

from sospf.kernel import Formula, Statement, Theorem, rules
from sospf.language.printing import show
from sospf.runtime.deadline import compute_subdeadline

from .algebraic_points import Refutation, certify_rational_point
from .conditions import ConditionProver, PolynomialDecider
from .derived_rules import derive_piecewise_facts
from .lifted_search import LiftedSearch
from .lifting import LiftedProof, Lifting, collect_piecewise_functions
from .logic import prove_by_tableau
from .piecewise_cases import collect_split_functions, split_on_value
from .point_prover import prove_closed_formula
from .power_substitution import PowerSubstitution
from .proof_cache import ProofCache
from .simplification import Simplification

type _CaseKey = tuple[frozenset[Formula], Formula]
type _CaseSearch = Callable[[float], LiftedProof | None]  # Takes a deadline.

_FIRST_ROUND_SECONDS = 0.3  # For each case.
_FIRST_POWER_SECONDS = 1.0
_MIN_LIFTED_PIECEWISE = 4  # From this many piecewise functions, new variables are tried before cases.


class _RefutedError(Exception):
    """Ends the search in all cases. The argument is the counterexample."""


class FunctionSearch:
    """Proves or refutes `statement` before `deadline`. `notes` explain a failure, and `log` receives progress.

    If `prefers_plain`, the search that can give a plain SoS proof runs first.
    """

    def __init__(
        self,
        statement: Statement,
        deadline: float,
        decide_polynomial: PolynomialDecider,
        log: Callable[[str], object],
        prefers_plain: bool = False,
    ) -> None:
        self._prefers_plain = prefers_plain
        self.notes: dict[str, None] = {}
        self._statement, self._deadline, self._decide_polynomial, self._log = (
            statement,
            deadline,
            decide_polynomial,
            log,
        )
        self._names = {symbol.name for symbol in statement.symbols}
        self._proofs: dict[_CaseKey, LiftedProof] = {}
        self._searches: dict[_CaseKey, _CaseSearch] = {}
        self._cache = ProofCache()
        self._conditions = ConditionProver(self._names, deadline, decide_polynomial)
        self._case_seconds, self._open_count, self._is_first_round = _FIRST_ROUND_SECONDS, 0, True

    def decide_statement(self) -> Theorem | Refutation | None:
        """Visit all cases in rounds, with more time for each open case in each round."""
        statement, goal = self._statement, self._statement.goal
        if not self._names and (outcome := prove_closed_formula(goal) or certify_rational_point(statement, {})):
            self._log("interval arithmetic: decided")
            return outcome
        facts = [rules.assume(hypothesis) for hypothesis in statement.formulas]
        while time.monotonic() < self._deadline:
            self._open_count, start = 0, time.monotonic()
            try:
                if theorem := prove_by_tableau(facts, goal, self._prove_leaf):
                    return theorem
            except _RefutedError as error:
                return error.args[0]
            is_exhausted = time.monotonic() - start < self._case_seconds / 2
            if self._case_seconds == math.inf or (is_exhausted and not self._is_first_round):
                break
            remaining = self._deadline - time.monotonic()
            self._case_seconds = (
                math.inf if self._open_count <= 1 else max(remaining / self._open_count, 3 * self._case_seconds)
            )
            self._is_first_round = False
        return None

    def _prove_leaf(self, facts: Sequence[Theorem], goal: Formula) -> Theorem | None:
        formulas = [*(fact.conclusion for fact in facts), goal]
        functions = collect_split_functions(formulas)
        if len(functions) >= _MIN_LIFTED_PIECEWISE:
            definitions = [
                fact for term in collect_piecewise_functions(formulas) for fact in derive_piecewise_facts(term)
            ]
            deadline = min(compute_subdeadline(0.3, self._deadline), time.monotonic() + 3 * self._case_seconds)
            if theorem := self._prove_case([*facts, *definitions], goal, deadline):
                return theorem
        elif len(functions) == 1 and functions[0].op == "abs" and not collect_piecewise_functions(formulas[:-1]):
            # Squaring covers both signs at once, and keeps a symmetry that exchanges them.
            lifting = self._create_lifting([*facts, *derive_piecewise_facts(functions[0])[2:]], goal)
            deadline = min(compute_subdeadline(0.4, self._deadline), time.monotonic() + 2 * self._case_seconds)
            if not lifting.assumptions and (proof := self._create_search(lifting).prove_by_squaring(deadline)):
                return lifting.restore_proof(proof, goal)

        def prove_cases(facts: Sequence[Theorem], index: int) -> Theorem | None:
            if time.monotonic() > self._deadline:
                return None
            if index < len(functions):
                return split_on_value(functions[index], lambda new: prove_cases([*facts, *new], index + 1), goal)
            if not functions and goal is self._statement.goal and all(fact.rule == "assume" for fact in facts):
                self._case_seconds = math.inf  # This is the only case.
            theorem = self._prove_case(facts, goal, min(time.monotonic() + self._case_seconds, self._deadline))
            self._open_count += theorem is None
            return theorem

        return prove_cases(facts, 0)

    def _prove_case(self, facts: Sequence[Theorem], goal: Formula, deadline: float) -> Theorem | None:
        """Prove `goal` from `facts`, which have no logic and define every piecewise function."""
        lifting = self._create_lifting(facts, goal)
        if lifting.assumptions:
            self._add_note("The argument of a root is not shown to be nonnegative", lifting.assumptions)
        key = frozenset(lifting.statement.formulas), lifting.statement.goal
        if key not in self._proofs:
            if key not in self._searches:
                self._searches[key] = self._prepare_search(lifting)
            if (proof := self._searches[key](deadline)) is None:
                return None
            self._proofs[key] = proof
        return None if lifting.assumptions else lifting.restore_proof(self._proofs[key], goal)

    def _prepare_search(self, lifting: Lifting) -> _CaseSearch:
        """Return a function that searches for a proof of the statement of `lifting`, and resumes in a later round."""
        simplification = Simplification(lifting, self._conditions.prove_polynomial)
        search, powers = self._create_search(simplification.lifting), PowerSubstitution(simplification.lifting)
        if assumptions := search.clearing.assumptions:
            self._add_note("A denominator is not shown to differ from 0", map(lifting.restore_formula, assumptions))
        substituted = self._create_search(powers.lifting) if powers.orders else None

        def find_simplified_proof(deadline: float) -> LiftedProof | None:
            if substituted is None:
                return search.find_proof(deadline)
            for seconds in _FIRST_POWER_SECONDS, math.inf:
                if proof := substituted.find_proof(min(compute_subdeadline(0.5, deadline), time.monotonic() + seconds)):
                    return powers.restore_proof(proof)
                if proof := search.find_proof(min(deadline, time.monotonic() + seconds)):
                    return proof
            return None

        def find_proof(deadline: float) -> LiftedProof | None:
            if assumptions or lifting.assumptions:
                search.search_directly(compute_subdeadline(0.5, deadline))  # For a counterexample.
                return None
            proof = find_simplified_proof(deadline)
            return proof and simplification.restore_proof(proof)

        return find_proof

    def _create_lifting(self, facts: Sequence[Theorem], goal: Formula) -> Lifting:
        return Lifting(facts, goal, self._names, self._conditions.prove_rational)

    def _create_search(self, lifting: Lifting) -> LiftedSearch:
        return LiftedSearch(
            lifting, self._conditions.prove_polynomial, self._prove_polynomial, self._log, self._prefers_plain
        )

    def _prove_polynomial(self, statement: Statement, deadline: float, is_equivalent: bool) -> Theorem | None:
        """Prove `statement`. If it `is_equivalent` to a case, log the search and also look for a counterexample."""
        if theorem := self._cache.find_theorem(statement):
            return theorem
        target = self._statement if is_equivalent else statement
        outcome = self._decide_polynomial(target, statement, deadline, is_equivalent)
        if isinstance(outcome, Theorem):
            self._cache.add_theorem(outcome)
            return outcome
        if outcome is not None and is_equivalent:
            raise _RefutedError(outcome)
        return None

    def _add_note(self, problem: str, assumptions: Iterable[Formula]) -> None:
        needed = ", ".join(show(formula, limit=12) for formula in assumptions)
        self.notes[f"{problem} under the hypotheses. Add the hypotheses {needed}."] = None
