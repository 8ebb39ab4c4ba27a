"""Proofs that need no SDP, because every term or every factor of the goal is nonnegative."""

from collections.abc import Sequence

from sospf.kernel import Formula, Polynomial, Statement, Theorem, rules
from sospf.rounding.derivation import add_theorems, multiply_theorems


def prove_termwise(condition: Statement) -> Theorem | None:
    """Prove `condition` if each term of its goal is a positive number times squares and nonnegative variables.

    A strict goal may also contain a multiple of one strict hypothesis, as 2·x² + y² > 0 does of x² + y² > 0.
    """
    goal, hypotheses = condition.goal, condition.formulas
    if theorem := _prove_terms(hypotheses, goal):
        return theorem
    coefficients = goal.polynomial.terms
    for hypothesis in hypotheses if goal.relation == ">" else ():
        ratios = [coefficients.get(m, 0) / c for m, c in hypothesis.polynomial.terms.items() if c > 0]
        if hypothesis.relation == ">" and (ratio := min(ratios, default=0)) > 0:
            rest = Formula(goal.polynomial - hypothesis.polynomial * ratio, ">=", 0)
            if theorem := _prove_terms(hypotheses, rest):
                multiple = rules.multiply(rules.number(ratio), rules.assume(hypothesis))
                return rules.restate(rules.add(multiple, theorem), goal)
    return None


def prove_by_factors(factors: Sequence[Theorem], goal: Formula) -> Theorem | None:
    """Prove `goal`, which is a number times the product of `factors`. Return None if that number is negative."""
    product, (monomial, coefficient) = multiply_theorems(factors), next(iter(goal.polynomial.terms.items()))
    ratio = coefficient / product.conclusion.polynomial.terms[monomial]
    if ratio < 0:
        return None
    return rules.restate(product if ratio == 1 else rules.multiply(rules.number(ratio), product), goal)


def _prove_terms(hypotheses: Sequence[Formula], goal: Formula) -> Theorem | None:
    signs: dict[str, Formula] = {}
    for hypothesis in sorted(hypotheses, key=lambda formula: formula.relation == ">"):
        if hypothesis.relation != "=" and [(len(m), c) for m, c in hypothesis.polynomial.terms.items()] == [(1, 1)]:
            signs[hypothesis.polynomial.variables[0]] = hypothesis
    terms = [(m, tuple(x for x in m if x not in signs), c) for m, c in goal.polynomial.terms.items()]
    if any(coefficient < 0 or others[::2] != others[1::2] for _, others, coefficient in terms):
        return None
    is_strict = any(not others and all(signs[x].relation == ">" for x in m) for m, others, _ in terms)
    if (goal.relation == ">" and not is_strict) or (goal.relation == "=" and terms):
        return None
    facts = {name: rules.assume(signs[name]) for name in goal.polynomial.variables if name in signs}
    parts = []
    for monomial, others, coefficient in terms:
        factors = [rules.number(coefficient)] if coefficient != 1 else []
        factors += [facts[name] for name in monomial if name in facts]
        factors += [rules.square(Polynomial({others[::2]: 1}))] if others else []
        parts.append(multiply_theorems(factors))
    return rules.restate(add_theorems(parts), goal)
