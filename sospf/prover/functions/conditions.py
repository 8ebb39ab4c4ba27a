"""Proves side conditions: the signs of radicands and denominators."""

from collections.abc import Callable

from sospf.algebra.polynomials import factor_polynomial
from sospf.kernel import Formula, Statement, Theorem, rules
from sospf.runtime.deadline import compute_subdeadline

from ..proving.condition_search import ConditionSearch
from ..proving.fractions import DenominatorClearing
from ..proving.termwise import prove_by_factors, prove_termwise
from .algebraic_points import Refutation
from .elimination import eliminate_variables

# Takes a statement to refute, its polynomial form to prove, a deadline, and whether to log.
type PolynomialDecider = Callable[[Statement, Statement, float, bool], Theorem | Refutation | None]

_CONDITION_TIME_FRACTION = 0.1  # Of the remaining time, for the sign of one denominator or radicand.


class ConditionProver:
    """Proves and caches conditions in the variables `names` and in new variables for functions."""

    def __init__(self, names: set[str], deadline: float, decide_polynomial: PolynomialDecider) -> None:
        self._names, self._deadline, self._decide_polynomial = names, deadline, decide_polynomial
        self._conditions: dict[tuple[frozenset[Formula], Formula], Theorem | None] = {}
        self._searches = ConditionSearch(self._search_condition)

    def prove_rational(self, condition: Statement) -> Theorem | None:
        """Like `prove_polynomial`, but `condition` may have denominators."""
        goal_symbols = condition.goal.free_symbols
        is_usable = [
            f
            for f in condition.formulas
            if not f.difference.rational or self._is_original(f) or f.free_symbols & goal_symbols
        ]
        for hypotheses in dict.fromkeys([tuple(f for f in is_usable if not f.difference.rational), tuple(is_usable)]):
            clearing = DenominatorClearing(Statement(hypotheses, condition.goal), self.prove_polynomial)
            if not clearing.assumptions and (theorem := self.prove_polynomial(clearing.statement)):
                return clearing.restore_theorem(theorem)
        return None

    def _is_original(self, formula: Formula) -> bool:
        return all(symbol.name in self._names for symbol in formula.free_symbols)

    def prove_polynomial(self, condition: Statement) -> Theorem | None:
        """Prove the polynomial `condition`, first without the equations of the new variables that it lacks."""
        goal = condition.goal
        if theorem := prove_termwise(condition):
            return theorem
        if theorem := self._prove_by_factoring(condition):
            return theorem
        names = self._names.union(goal.polynomial.variables)
        direct = [f for f in condition.formulas if names.issuperset(f.polynomial.variables)]
        # The definition of a root says nothing about the variables in its argument.
        constrains_originals = any(
            f.relation != "=" and len(f.free_symbols) > 1 for f in condition.formulas if f not in direct
        )
        candidates = [direct, condition.formulas] if constrains_originals or not self._is_original(goal) else [direct]
        for hypotheses in candidates:
            if (key := (frozenset(hypotheses), goal)) not in self._conditions:
                self._conditions[key] = self._searches.prove_condition(Statement(hypotheses, goal))
            if theorem := self._conditions[key]:
                return theorem
        return None

    def _prove_by_factoring(self, condition: Statement) -> Theorem | None:
        """Prove the weak `condition` from the signs of the factors of its goal, if it has several."""
        f = condition.goal.polynomial
        factors = factor_polynomial(f) if condition.goal.relation == ">=" else []
        if sum(count for _, count in factors) < 2:
            return None
        parts = [rules.square(factor ** (count // 2)) for factor, count in factors if count > 1]
        for factor in (factor for factor, count in factors if count % 2):
            signs = (Statement(condition.formulas, Formula(side, ">=", 0)) for side in (factor, -factor))
            if (sign := next(filter(None, map(self.prove_polynomial, signs)), None)) is None:
                return None
            parts.append(sign)
        return prove_by_factors(parts, condition.goal)

    def _search_condition(self, condition: Statement) -> Theorem | None:
        lifted = sorted(set(condition.goal.polynomial.variables) - self._names)
        statement, restore = eliminate_variables(condition, lifted)
        deadline = compute_subdeadline(_CONDITION_TIME_FRACTION, self._deadline)
        outcome = self._decide_polynomial(statement, statement, deadline, False)
        return restore(outcome) if isinstance(outcome, Theorem) else None
