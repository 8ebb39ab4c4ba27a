"""Rational functions: prove the sign of each denominator, clear it, and convert the polynomial proof back."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from math import prod

from sospf.algebra.polynomials import collect_coefficients, factor_polynomial
from sospf.compiler.blocks import ONE
from sospf.kernel import (
    Atom,
    Formula,
    Hypothesis,
    Monomial,
    Polynomial,
    Statement,
    Substitution,
    Theorem,
    iterate_subterms,
    rules,
)
from sospf.kernel.rules import is_flat
from sospf.language.term_printer import normal_form_to_term
from sospf.rounding.derivation import multiply_theorems

from ..replay import discharge_hypotheses
from .condition_search import ConditionSearch
from .termwise import prove_by_factors, prove_termwise


@dataclass(frozen=True)
class _ClearedFraction:
    """scale·f = numerator·Π common + Σ zeros, where scale and each of common are > 0, and each of zeros is 0."""

    numerator: Polynomial
    scale: Theorem
    common: list[Theorem]
    zeros: list[Theorem]


class DenominatorClearing:
    """Converts `original` to the polynomial `statement`, which is equivalent under `assumptions`.

    `assumptions` make those denominators nonzero for which no proof was found. `prove_statement` returns a proof of a
    polynomial statement, or None.
    """

    def __init__(self, original: Statement, prove_statement: Callable[[Statement], Theorem | None]) -> None:
        self.assumptions: list[Formula] = []
        self._goal = original.goal
        self._hypotheses = [formula for formula in original.formulas if not formula.difference.rational]
        self._derived: dict[Hypothesis, Theorem] = {}
        self._sign_proofs: dict[tuple[Polynomial, str], Theorem | None] = {}
        self._nonzero_proofs: dict[Polynomial, Theorem] = {}
        self._factors: dict[Theorem, list[Theorem]] = {}  # Of the sign proofs that are products.
        self._searches = ConditionSearch(prove_statement)
        for hypothesis in original.formulas:
            if hypothesis.difference.rational:
                self._add_hypothesis(hypothesis)
        self._fraction = self._clear_formula(original.goal)
        self.statement = Statement(self._hypotheses, Formula(self._fraction.numerator, original.goal.relation, 0))

    def restore_theorem(self, theorem: Theorem) -> Theorem:
        """Convert `theorem`, a proof of `statement`, to a proof of the original goal."""
        return self._restore_goal(theorem, self._fraction, self._goal)

    def _add_hypothesis(self, hypothesis: Formula) -> None:
        fraction = self._clear_formula(hypothesis)
        cleared = Formula(fraction.numerator, hypothesis.relation, 0)
        negated = rules.scale(rules.add(*fraction.zeros), -1)
        product = rules.add(rules.multiply(fraction.scale, rules.assume(hypothesis)), negated)
        self._derived[cleared] = rules.divide(product, multiply_theorems(fraction.common), cleared)
        self._hypotheses.append(cleared)

    def _restore_goal(self, theorem: Theorem, fraction: _ClearedFraction, goal: Formula) -> Theorem:
        if self._derived:
            theorem = discharge_hypotheses(theorem, Substitution(), self._derived)
        if goal.polynomial == fraction.numerator:
            return rules.restate(theorem, goal)
        product = rules.add(multiply_theorems([*fraction.common, theorem]), *fraction.zeros)
        readable = Formula(fraction.scale.conclusion.difference * goal.difference, goal.relation, 0)
        return rules.divide(rules.restate(product, readable), fraction.scale, goal)

    def _clear_formula(self, formula: Formula) -> _ClearedFraction:
        # A denominator counts even if it cancels, as in 1/x - 1/x.
        for term in iterate_subterms([formula.left, formula.right]):
            if term.op == "inverse":
                self._prove_or_assume_nonzero(term.args[0].expanded)
        return self._clear_polynomial(formula.polynomial)

    def _clear_polynomial(self, polynomial: Polynomial) -> _ClearedFraction:
        scales: list[Theorem] = []
        zeros: list[Theorem] = []
        # A denominator may contain further atoms, which the next round clears.
        while atoms := [name for name in polynomial.variables if isinstance(name, Atom)]:
            numerators = collect_coefficients(polynomial, atoms)
            factors = self._list_common_denominator(numerators)
            scale = prod((factor.conclusion.polynomial for factor in factors), start=ONE)
            zeros = [rules.scale(rules.add(*zeros), normal_form_to_term(scale))] if zeros else []
            parts = []
            for monomial, numerator in numerators.items():
                cofactor = _divide_exactly(scale, prod(map(_get_denominator, monomial), start=ONE))
                assert cofactor is not None
                parts.append(numerator * cofactor)
                if monomial:
                    zeros.append(rules.scale(self._derive_unit(monomial), normal_form_to_term(parts[-1])))
            polynomial = Polynomial.from_sum(parts)
            scales += factors
        numerator, common = self._cancel_common_factors(polynomial, scales)
        return _ClearedFraction(numerator, multiply_theorems(scales), common, zeros)

    def _list_common_denominator(self, monomials: Iterable[Monomial]) -> list[Theorem]:
        """Return positive factors whose product is a multiple of the denominator of each of `monomials` in atoms."""
        theorems: dict[Polynomial, Theorem] = {}
        common: Counter[Polynomial] = Counter()
        for monomial in monomials:
            counts: Counter[Polynomial] = Counter()
            for atom, exponent in Counter(monomial).items():
                positive = self._prove_or_assume_nonzero(denominator := _get_denominator(atom))
                is_square = positive.conclusion.polynomial.degree > denominator.degree
                for factor in self._factors.get(positive, [positive]):
                    theorems.setdefault(factor.conclusion.polynomial, factor)
                    counts[factor.conclusion.polynomial] += (exponent + 1) // 2 if is_square else exponent
            common |= counts
        return [theorems[factor] for factor in common.elements()]

    def _derive_unit(self, monomial: Monomial) -> Theorem:
        """Derive d·u - 1 = 0, for u the product of the atoms in `monomial` and d that of their denominators."""
        denominators = map(_get_denominator, monomial)
        units = [rules.reciprocal(self._prove_or_assume_nonzero(d), normal_form_to_term(d)) for d in denominators]
        return reduce(lambda total, unit: rules.add(rules.scale(total, unit.conclusion.left), unit), units)

    def _cancel_common_factors(self, numerator: Polynomial, scales: list[Theorem]) -> tuple[Polynomial, list[Theorem]]:
        """Divide `numerator` by the factors of `scales` that have a known sign, to lower its degree."""
        flat = dict.fromkeys(scale.conclusion.polynomial for scale in scales if is_flat(scale.conclusion.polynomial))
        common = []
        for factor in dict.fromkeys(factor for scale in flat for factor, _ in factor_polynomial(scale)):
            while (
                numerator
                and _divide_exactly(numerator, factor) is not None
                and (positive := self._prove_nonzero(factor))
            ):
                if (quotient := _divide_exactly(numerator, positive.conclusion.polynomial)) is None:
                    break
                numerator = quotient
                common.append(positive)
        return numerator, common

    def _prove_or_assume_nonzero(self, denominator: Polynomial) -> Theorem:
        """Return d > 0, -d > 0 or d² > 0 for d = `denominator`; assume one if no proof is found."""
        if denominator not in self._nonzero_proofs:
            if (theorem := self._prove_nonzero(denominator)) is None:
                side = next((d for d in (denominator, -denominator) if self._prove_sign(d, ">=")), None)
                condition = (normal_form_to_term(side) if side else normal_form_to_term(denominator) ** 2) > 0
                self.assumptions.append(condition)
                self._sign_proofs.clear()
                if condition.difference.rational:
                    self._add_hypothesis(condition)
                else:
                    self._hypotheses.append(condition)
                theorem = rules.assume(condition)
            self._nonzero_proofs[denominator] = theorem
        return self._nonzero_proofs[denominator]

    def _prove_nonzero(self, d: Polynomial) -> Theorem | None:
        return self._prove_sign(d, ">") or self._prove_sign(-d, ">") or self._prove_sign(d * d, ">")

    def _prove_sign(self, polynomial: Polynomial, relation: str) -> Theorem | None:
        if (polynomial, relation) not in self._sign_proofs:
            goal = Formula(normal_form_to_term(polynomial), relation, 0)
            theorem = self._prove_by_factoring(goal) if polynomial.degree > 1 else None
            self._sign_proofs[polynomial, relation] = (
                theorem or self._prove_termwise(goal) or self._prove_by_search(goal)
            )
        return self._sign_proofs[polynomial, relation]

    def _prove_termwise(self, goal: Formula) -> Theorem | None:
        stated = [hypothesis for hypothesis in self._hypotheses if hypothesis not in self._derived]
        if goal in stated:
            return rules.assume(goal)
        return prove_termwise(Statement(stated, goal)) if is_flat(goal.polynomial) else None

    def _prove_by_factoring(self, goal: Formula) -> Theorem | None:
        """Prove `goal` from the signs of its factors, which have lower degree."""
        factors = factor_polynomial(goal.polynomial) if is_flat(goal.polynomial) else []
        if sum(count for _, count in factors) < 2:
            return None
        parts = []
        for factor, count in factors:
            if (positive := self._prove_sign(factor, ">") or self._prove_sign(-factor, ">")) is not None:
                parts += [positive] * count
            elif count % 2 == 0 and (len(factors), count) != (1, 2) and (positive := self._prove_sign(factor**2, ">")):
                parts += [positive] * (count // 2)
            else:
                return None
        if theorem := prove_by_factors(parts, goal):
            self._factors[theorem] = parts
        return theorem

    def _prove_by_search(self, goal: Formula) -> Theorem | None:
        fraction = self._clear_polynomial(goal.polynomial)
        theorem = self._searches.prove_condition(
            Statement(self._hypotheses, Formula(fraction.numerator, goal.relation, 0))
        )
        return theorem and self._restore_goal(theorem, fraction, goal)


def _get_denominator(atom: str) -> Polynomial:
    assert isinstance(atom, Atom)
    return atom.head


def _divide_exactly(polynomial: Polynomial, divisor: Polynomial) -> Polynomial | None:
    names = sorted({*polynomial.variables, *divisor.variables})
    quotient, remainder = divmod(polynomial.to_flint(names), divisor.to_flint(names))
    return None if remainder else Polynomial.from_flint(quotient, names)
