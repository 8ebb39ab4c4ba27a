"""Removes roots and absolute values from a goal by comparing powers of its two sides.

A goal A + B·r ≥ 0 compares A² with B²·r². A goal with only two monomials in the roots compares any common power.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import permutations
from math import lcm
from typing import NamedTuple

from sospf.algebra.polynomials import collect_coefficients, divide_in_variable
from sospf.compiler.blocks import ZERO, as_polynomial
from sospf.kernel import Atom, Formula, Monomial, Polynomial, Statement, Theorem, rules
from sospf.language.term_printer import normal_form_to_term

from ..proving.fractions import DenominatorClearing
from .derived_rules import derive_power_comparison, scale_equation, split_on_formula
from .elimination import match_powers
from .root_context import RootContext, StatementProver
from .samples import Samples

type RationalProver = Callable[[Formula, Sequence[Formula]], Theorem | None]
type Plan = Callable[[], Theorem | None]


_MAX_DEGREES = (18, 18, 14, 8)  # Of a goal without roots, by the number of roots that are not constants.


class RootFacts(NamedTuple):
    """Theorems of r ≥ 0 and rⁿ = e, where n is `order`."""

    sign: Theorem
    power: Theorem
    order: int


def plan_squaring(
    context: RootContext, statement: Statement, samples: Samples, prove_polynomial: StatementProver
) -> Plan | None:
    """Return a function that searches for a proof of `statement`, or None if its roots cannot be removed.

    `statement` is in the variables of `context` and has a polynomial goal. `samples` satisfy its hypotheses.
    """
    facts, roots = list(map(context.assume_hypothesis, statement.formulas)), dict[str, RootFacts]()
    for name, function in context.lifting.functions.items():
        excluded = context.inner_names if function.op == "root" else context.nested_names
        powers = ((order, power) for order, _, power in match_powers(name, facts) if order > 1)
        if function.op in ("root", "abs") and name not in excluded and (match := next(powers, None)):
            roots[name] = RootFacts(context.derive_root_sign(name), match[1], match[0])
    count = len(roots.keys() - context.constant_names)
    hypotheses = [h for h in statement.formulas if not any(symbol.name in roots for symbol in h.free_symbols)]
    is_nested = any(len(roots.keys() & root.power.conclusion.polynomial.variables) > 1 for root in roots.values())
    if not roots or is_nested or count >= len(_MAX_DEGREES) or statement.goal.relation == "=" or not samples:
        return None

    def prove_rational(goal: Formula, conditions: Sequence[Formula]) -> Theorem | None:
        clearing = DenominatorClearing(Statement([*hypotheses, *conditions], goal), context.prove_condition)
        theorem = None if clearing.assumptions else prove_polynomial(clearing.statement)
        return theorem and clearing.restore_theorem(theorem)

    return Squaring(roots, samples, prove_rational, _MAX_DEGREES[count]).create_plan(statement.goal)


class Squaring:
    """Eliminates the variables `roots`, none of which occurs in the equation of another.

    `prove_rational` proves a formula without them under further hypotheses. `samples` select the signs to prove.
    No such formula may exceed `max_degree` once its denominators are cleared.
    """

    def __init__(
        self, roots: Mapping[str, RootFacts], samples: Samples, prove_rational: RationalProver, max_degree: int
    ) -> None:
        self._roots, self._samples, self._prove_rational = roots, samples, prove_rational
        self._max_degree = max_degree

    def create_plan(self, goal: Formula, conditions: Sequence[Formula] = ()) -> Plan | None:
        """Return a function that searches for a proof of `goal`, or None if the samples rule out each comparison."""
        if self._samples.has_violation(goal, conditions):
            return None
        if (name := next((x for x in reversed(list(self._roots)) if x in goal.polynomial.variables), None)) is None:
            return (
                partial(self._prove_rational, goal, conditions)
                if _estimate_degree(goal.polynomial) <= self._max_degree
                else None
            )
        f = self._reduce_polynomial(goal.polynomial)
        if any(self._roots[x].order != 2 for x in f.variables if x in self._roots):
            return self._plan_power_comparison(goal, collect_coefficients(f, self._roots), conditions)
        parts = collect_coefficients(f, [name])
        a, b = parts.get((), ZERO), parts.get((name,), ZERO)
        if 2 * max(a.degree, b.degree) > self._max_degree:
            return None
        root = Polynomial.from_variable(name)
        norm = self._reduce_polynomial(a**2 - (b * root) ** 2)
        for sign, dominant, other in (1, a, b), (-1, b, a):
            if not (prove_dominant := self.create_plan(_compare_with_zero(dominant, ">="), conditions)):
                continue
            comparison, negative = _compare_with_zero(norm * sign, goal.relation), _compare_with_zero(-other, ">")
            if prove_norm := self.create_plan(comparison, conditions):
                return partial(self._derive_goal, goal, name, sign, prove_dominant, prove_norm)
            is_root_free = self._roots.keys().isdisjoint(other.variables)
            if (
                is_root_free
                and goal.relation == ">="
                and (prove_norm := self.create_plan(comparison, [*conditions, negative]))
            ):
                return partial(self._derive_by_cases, goal, name, sign, prove_dominant, prove_norm, negative)
        return None

    def _plan_power_comparison(
        self, goal: Formula, parts: Mapping[Monomial, Polynomial], conditions: Sequence[Formula]
    ) -> Plan | None:
        """Like `create_plan`, for the weak `goal` that has the coefficients `parts` in the roots."""
        order = lcm(*[self._roots[name].order for monomial in parts for name in monomial])
        if len(parts) != 2 or goal.relation != ">=" or order * max(p.degree for p in parts.values()) > self._max_degree:
            return None
        for (left, a), (right, b) in permutations(parts.items()):
            gap = self._reduce_polynomial((a * as_polynomial(left)) ** order - (-b * as_polynomial(right)) ** order)
            plans = [self.create_plan(_compare_with_zero(f, ">="), conditions) for f in (a, -b, gap)]
            if all(plans):
                return partial(self._derive_comparison, goal, (left, right), order, list(filter(None, plans)))
        return None

    def _derive_comparison(
        self, goal: Formula, monomials: tuple[Monomial, Monomial], order: int, plans: Sequence[Plan]
    ) -> Theorem | None:
        """Derive `goal` from `plans` for the signs of the coefficients of `monomials`, and for the powers."""
        if not (first := plans[0]()) or not (second := plans[1]()) or not (gap := plans[2]()):
            return None
        larger, smaller = (
            rules.multiply(sign, *[self._roots[name].sign for name in monomial])
            for sign, monomial in zip((first, second), monomials, strict=True)
        )
        powers = larger.conclusion.polynomial**order - smaller.conclusion.polynomial**order
        return self._restate_modulo_roots(
            derive_power_comparison(
                self._restate_modulo_roots(gap, _compare_with_zero(powers, ">=")), larger, smaller, order
            ),
            goal,
        )

    def _restate_modulo_roots(self, theorem: Theorem, goal: Formula) -> Theorem:
        return rules.restate(
            rules.add(theorem, self._derive_zero(goal.polynomial - theorem.conclusion.polynomial)), goal
        )

    def _reduce_polynomial(self, polynomial: Polynomial) -> Polynomial:
        for name, root in self._roots.items():
            polynomial = divide_in_variable(polynomial, root.power.conclusion.polynomial, name)[1]
        return polynomial

    def _derive_zero(self, polynomial: Polynomial) -> Theorem:
        parts = []
        for name, root in self._roots.items():
            quotient, polynomial = divide_in_variable(polynomial, root.power.conclusion.polynomial, name)
            parts += [scale_equation(root.power, quotient)] * bool(quotient)
        return rules.add(*parts)

    def _derive_goal(
        self, goal: Formula, name: str, sign: int, prove_dominant: Plan, prove_norm: Plan
    ) -> Theorem | None:
        """Derive `goal` from A ≥ 0 and A² ≥ B²·r² if `sign` is 1, and else from B ≥ 0 and B²·r² ≥ A²."""
        if not (dominant := prove_dominant()) or not (norm := prove_norm()):
            return None
        term = dominant if sign > 0 else rules.multiply(dominant, self._roots[name].sign)

        def refute_case(negation: Theorem) -> Theorem:
            total = rules.add(rules.multiply(negation, rules.add(negation, term, term)), norm)
            return rules.absurd(rules.add(total, self._derive_zero(-total.conclusion.polynomial)), goal)

        return split_on_formula(goal, lambda case: case, refute_case, goal)

    def _derive_by_cases(
        self, goal: Formula, name: str, sign: int, prove_dominant: Plan, prove_norm: Plan, negative: Formula
    ) -> Theorem | None:
        """Like `_derive_goal`, but `prove_norm` assumes that the other one of A and B is `negative`."""
        if not (dominant := prove_dominant()) or not (
            first := self._derive_goal(goal, name, sign, lambda: dominant, prove_norm)
        ):
            return None
        other = rules.assume(-negative.difference >= 0)
        a, b = (dominant, other) if sign > 0 else (other, dominant)
        second = self._restate_modulo_roots(rules.add(a, rules.multiply(b, self._roots[name].sign)), goal)
        return rules.cases(second, first, -negative.difference)


def _estimate_degree(f: Polynomial) -> int:
    """Estimate the degree of the numerator of the rational function `f`."""
    degrees: dict[str, int] = {name: _estimate_degree(name.head) for name in f.variables if isinstance(name, Atom)}
    denominator = sum(degree * max(monomial.count(atom) for monomial in f.terms) for atom, degree in degrees.items())
    return denominator + max((sum(-degrees.get(name, -1) for name in monomial) for monomial in f.terms), default=0)


def _compare_with_zero(polynomial: Polynomial, relation: str) -> Formula:
    return Formula(normal_form_to_term(polynomial), relation, 0)
