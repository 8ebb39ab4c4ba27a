"""Eliminates variables that an equation determines, such as the root of a perfect square."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from math import prod

from flint import fmpq

from sospf.algebra.polynomials import divide_in_variable, factor_polynomial
from sospf.compiler.blocks import ONE, as_polynomial
from sospf.kernel import Formula, Polynomial, Statement, Theorem, rules

from ..proving.termwise import prove_termwise
from .derived_rules import derive_power_comparison, derive_zero
from .discharge import discharge_by_facts


def eliminate_variables(
    statement: Statement, names: Sequence[str], assume_formula: Callable[[Formula], Theorem] = rules.assume
) -> tuple[Statement, Callable[[Theorem], Theorem]]:
    """Eliminate from the polynomial `statement`, in order, each of `names` that is a polynomial in the other variables.

    Return the new statement, and the function that converts its proof to one of `statement`. That proof has
    `assume_formula` of each hypothesis as its premise.
    """
    facts, goal, zeros = [*map(assume_formula, statement.formulas)], statement.goal.polynomial, []
    for name in [*names, *names]:  # An elimination can make an earlier variable determined.
        if (equation := next(_derive_values(name, facts), None)) is None:
            continue
        divisor, previous, facts = equation.conclusion.polynomial, facts, []
        for fact in previous:
            quotient, remainder = divide_in_variable(fact.conclusion.polynomial, divisor, name)
            reduced = Formula(remainder, fact.conclusion.relation, 0)
            if not rules.satisfies_relation(remainder.value, reduced.relation):
                facts.append(
                    rules.restate(rules.add(fact, rules.scale(equation, -quotient)), reduced) if quotient else fact
                )
        quotient, goal = divide_in_variable(goal, divisor, name)
        zeros.append(rules.scale(equation, quotient))
    if not zeros:
        return statement, lambda theorem: theorem
    result = Statement([fact.conclusion for fact in facts], Formula(goal, statement.goal.relation, 0))
    return result, lambda theorem: rules.restate(rules.add(discharge_by_facts(theorem, facts), *zeros), statement.goal)


def _derive_values(name: str, facts: Sequence[Theorem]) -> Iterator[Theorem]:
    """Yield consequences `name` = q of `facts`, for q a polynomial in the other variables."""
    hypotheses = [fact.conclusion for fact in facts]

    def prove_sign(polynomial: Polynomial) -> Theorem | None:
        theorem = prove_termwise(Statement(hypotheses, Formula(polynomial, ">=", 0)))
        return theorem and discharge_by_facts(theorem, facts)

    for order, radicand, equation in sorted(
        match_powers(name, facts), key=lambda match: (match[0], len(match[1].terms))
    ):
        variable = Polynomial.from_variable(name)
        if order == 1:
            yield equation
        elif not radicand:
            base = Formula(variable, "=", 0).left
            yield derive_zero(rules.scale(equation, -(base**order)), base, 2 * order)
        elif nonnegative := prove_sign(variable):
            for value, zero in _derive_roots(name, radicand, order, facts):
                if sign := prove_sign(value):
                    yield derive_power_comparison(rules.add(equation, zero), nonnegative, sign, order)


def match_powers(name: str, facts: Iterable[Theorem]) -> Iterator[tuple[int, Polynomial, Theorem]]:
    """Yield n, e and a proof of `name`ⁿ = e, for each of `facts` of that form."""
    for fact in facts:
        polynomial = fact.conclusion.polynomial
        monomials = [monomial for monomial in polynomial.terms if name in monomial]
        if fact.conclusion.relation == "=" and len(monomials) == 1 and set(monomials[0]) == {name}:
            leading = polynomial.terms[monomials[0]]
            equation = fact if leading == 1 else rules.scale(fact, 1 / leading)
            yield len(monomials[0]), as_polynomial(monomials[0]) - equation.conclusion.polynomial, equation


def _derive_roots(
    name: str, radicand: Polynomial, order: int, facts: Sequence[Theorem]
) -> Iterator[tuple[Polynomial, Theorem]]:
    """Yield q with a proof of `radicand` = q^`order`. The root of a number may be a product of other such roots."""
    factors = factor_polynomial(radicand) if radicand.degree else []
    if any(multiplicity % order for _, multiplicity in factors):
        return
    base = prod((factor ** (multiplicity // order) for factor, multiplicity in factors), start=ONE)
    monomial, coefficient = next(iter(radicand.terms.items()))
    constant = coefficient / (base**order).terms[monomial]
    names = sorted(
        {x for fact in facts if len(variables := fact.conclusion.polynomial.variables) == 1 for x in variables} - {name}
    )
    surds = [(x, e.value, proof) for x in names for n, e, proof in match_powers(x, facts) if n == order and e.value]
    for subset in (subset for size in range(3) for subset in combinations(surds, size)):
        ratio = constant / prod((value for _, value, _ in subset), start=fmpq(1))
        if ratio > 0 and (root := fmpq(ratio.p.root(order), ratio.q.root(order))) ** order == ratio:
            value = base * root * as_polynomial(tuple(x for x, _, _ in subset))
            remainder, zeros = radicand - value**order, []
            for x, _, proof in subset:
                quotient, remainder = divide_in_variable(remainder, proof.conclusion.polynomial, x)
                zeros.append(rules.scale(proof, quotient))
            yield value, rules.add(*zeros)
