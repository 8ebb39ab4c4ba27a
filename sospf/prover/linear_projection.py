"""Fourier-Motzkin elimination on linear hypotheses, with a kernel derivation of each consequence."""

from collections.abc import Collection, Iterable
from itertools import product

from flint import fmpq

from sospf.kernel import Polynomial, Theorem, rules

_MAX_COMBINATIONS = 200  # Per variable. Beyond it the variable's inequalities are dropped, which only weakens.


def project_linear_facts(facts: Iterable[Theorem], names: Collection[str]) -> list[Theorem]:
    """Derive from the linear `facts` the linear consequences in `names` alone, without dominated ones."""
    pending = [fact for fact in facts if fact.conclusion.polynomial.degree <= 1]
    while others := {x for fact in pending for x in fact.conclusion.polynomial.variables if x not in names}:
        name = min(others, key=lambda x: (sum(bool(_get_coefficient(fact, x)) for fact in pending), x))
        involved = [fact for fact in pending if _get_coefficient(fact, name)]
        pending = [fact for fact in pending if not _get_coefficient(fact, name)]
        if equation := next((fact for fact in involved if fact.conclusion.relation == "="), None):
            ratios = ((fact, -_get_coefficient(fact, name) / _get_coefficient(equation, name)) for fact in involved)
            pending += [rules.add(fact, rules.scale(equation, ratio)) for fact, ratio in ratios if fact is not equation]
        else:
            lower, upper = ([f for f in involved if _get_coefficient(f, name) * sign > 0] for sign in (1, -1))
            for pair in product(lower, upper) if len(lower) * len(upper) <= _MAX_COMBINATIONS else ():
                weighted = (rules.multiply(rules.number(1 / abs(_get_coefficient(f, name))), f) for f in pair)
                pending.append(rules.add(*weighted))
        pending = _remove_dominated(pending)
    return _remove_dominated(pending)


def _get_coefficient(fact: Theorem, name: str) -> fmpq:
    return fact.conclusion.polynomial.terms.get((name,), fmpq(0))


def _remove_dominated(facts: Iterable[Theorem]) -> list[Theorem]:
    """Keep the equations, and the strongest of the inequalities that have each direction."""
    strongest: dict[object, tuple[tuple[fmpq, bool], Theorem]] = {}
    for fact in facts:
        polynomial, relation = fact.conclusion.polynomial, fact.conclusion.relation
        if rules.satisfies_relation(polynomial.value, relation):
            continue
        scale = max((abs(c) for monomial, c in polynomial.terms.items() if monomial), default=fmpq(1))
        direction = Polynomial({monomial: c / scale for monomial, c in polynomial.terms.items() if monomial})
        key = fact.conclusion if relation == "=" else direction
        weakness = polynomial.terms.get((), fmpq(0)) / scale, relation != ">"
        if key not in strongest or weakness < strongest[key][0]:
            strongest[key] = weakness, fact
    return [fact for _, fact in strongest.values()]
