"""The cases of a system, by whether a factor of a constraint vanishes, each as constraints on a box.

A constraint with a repeated factor touches zero without changing sign, so no box around such a zero can be excluded.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from sospf.algebra.polynomials import compute_primitive_part, divide_in_variable, factor_polynomial
from sospf.kernel import Formula, Polynomial, Theorem, rules

from ..functions.derived_rules import derive_zero
from ..linear_projection import project_linear_facts
from .boxes import Box, Interval

_MAX_SPLIT_DEPTH = 3
_MAX_FACTORED_TERMS = 500


class Case:
    """The consequences of `facts`: `constraints` on `box`, without the variables that occur only in linear facts."""

    def __init__(self, facts: Sequence[Theorem]) -> None:
        self.facts = facts
        nonlinear = [fact for fact in facts if fact.conclusion.polynomial.degree > 1]
        self.names = sorted({name for fact in nonlinear for name in fact.conclusion.polynomial.variables})
        self._linear = project_linear_facts(facts, self.names)
        self.constraints = [*nonlinear, *(f for f in self._linear if len(f.conclusion.polynomial.variables) > 1)]

    @cached_property
    def contradiction(self) -> Theorem | None:
        """A false relation between numbers, if the linear facts imply one. `box` requires that they do not."""
        systems = [self._linear, *self._bounding_facts.values()]
        return next((fact for facts in systems for fact in project_linear_facts(facts, ())), None)

    @cached_property
    def _bounding_facts(self) -> dict[str, list[Theorem]]:
        return {name: project_linear_facts(self._linear, [name]) for name in self.names}

    @cached_property
    def box(self) -> Box:
        return tuple(Interval.from_facts(name, facts) for name, facts in self._bounding_facts.items())

    def iterate_cases(self) -> Iterator[Case]:
        yield self

    def join_proofs(self, prove_case: Callable[[Case], Theorem]) -> Theorem:
        return prove_case(self)


class FactorSplit(NamedTuple):
    """The cases in which `factor` is zero and nonzero."""

    factor: Polynomial
    zero: Case | FactorSplit
    nonzero: Case | FactorSplit

    def iterate_cases(self) -> Iterator[Case]:
        yield from self.nonzero.iterate_cases()
        yield from self.zero.iterate_cases()

    def join_proofs(self, prove_case: Callable[[Case], Theorem]) -> Theorem:
        """Combine the proofs of one conclusion that `prove_case` gives."""
        return rules.cases(self.zero.join_proofs(prove_case), self.nonzero.join_proofs(prove_case), -(self.factor**2))


def split_into_cases(facts: Sequence[Theorem], depth: int = 0) -> Case | FactorSplit:
    """Simplify `facts`, and split on repeated factors and on the factors of equations."""
    case = Case(merge_opposite_facts(_cancel_positive_factors(_reduce_by_equations(facts))))
    if depth >= _MAX_SPLIT_DEPTH or case.contradiction or not (factor := _choose_factor(case.constraints)):
        return case
    base, square = Formula(factor, "=", 0).left, factor**2
    equation = derive_zero(rules.assume(Formula(-square, ">=", 0)), base, 2)
    positive = rules.assume(Formula(square, ">", 0))
    nonzero = [_cancel_factor(fact, factor, positive) for fact in case.facts]
    return FactorSplit(
        factor, split_into_cases([equation, *case.facts], depth + 1), split_into_cases([positive, *nonzero], depth + 1)
    )


def merge_opposite_facts(facts: Iterable[Theorem]) -> list[Theorem]:
    """Replace each pair g ≥ 0, -c·g ≥ 0 with c > 0 by the equation g = 0."""
    merged: list[Theorem] = []
    weak: dict[Polynomial, Theorem] = {}
    for fact in facts:
        g = fact.conclusion.polynomial
        if fact.conclusion.relation != ">=" or not g.degree:
            merged.append(fact)
        elif opposite := weak.pop(-(key := compute_primitive_part(g)), None):
            monomial = next(iter(g.terms))
            ratio = -g.terms[monomial] / opposite.conclusion.polynomial.terms[monomial]
            merged.append(rules.antisymmetry(fact, rules.multiply(rules.number(ratio), opposite)))
        else:
            weak[key] = fact
    return [*merged, *weak.values()]


def _reduce_by_equations(facts: Sequence[Theorem]) -> list[Theorem]:
    """Reduce each of `facts` modulo the other equations that are linear or univariate, or that divide it."""
    reduced = list(facts)
    for index in range(len(reduced)):
        equation = reduced[index]
        h = equation.conclusion.polynomial
        if equation.conclusion.relation != "=" or not h.degree:
            continue
        for other, fact in enumerate(reduced):
            quotient, remainder = divide_in_variable(fact.conclusion.polynomial, h, h.variables[0])
            if quotient and other != index and (h.degree == 1 or len(h.variables) == 1 or not remainder):
                reduced[other] = rules.add(fact, rules.scale(equation, -quotient))
    return reduced


def _cancel_positive_factors(facts: Sequence[Theorem]) -> list[Theorem]:
    """Divide each of `facts` by the other strict ones that divide it, except by bounds on one variable."""
    reduced = list(facts)
    for index in range(len(reduced)):
        positive = reduced[index]
        p = positive.conclusion.polynomial
        if positive.conclusion.relation != ">" or (p.degree <= 1 and len(p.variables) <= 1):
            continue
        for other, fact in enumerate(reduced):
            if other != index and (g := fact.conclusion.polynomial).degree >= p.degree:
                quotient, remainder = divide_in_variable(g, p, p.variables[0])
                if not remainder:
                    reduced[other] = rules.divide(fact, positive, Formula(quotient, fact.conclusion.relation, 0))
    return reduced


def _choose_factor(facts: Iterable[Theorem]) -> Polynomial | None:
    """Return a factor to split on. Subdivision itself handles rational roots in one variable, and q² > 0."""
    for fact in facts:
        g, relation = fact.conclusion.polynomial, fact.conclusion.relation
        factors = factor_polynomial(g) if len(g.terms) <= _MAX_FACTORED_TERMS else []
        if relation == "=" and len(factors) > 1 and len(g.variables) > 1:
            return min((factor for factor, _ in factors), key=lambda factor: factor.degree)
        for factor, multiplicity in factors:
            is_repeated = multiplicity > 1 and (factor.degree > 1 or len(factor.variables) > 1)
            if is_repeated and (relation != ">" or compute_primitive_part(g) != compute_primitive_part(factor**2)):
                return factor
    return None


def _cancel_factor(fact: Theorem, factor: Polynomial, positive: Theorem) -> Theorem:
    """Given `positive`, which is `factor`² > 0, cancel every even power of `factor` in `fact`; in an equation, all."""
    relation, name = fact.conclusion.relation, factor.variables[0]
    while g := fact.conclusion.polynomial:
        quotient, remainder = divide_in_variable(g, factor if relation == "=" else factor**2, name)
        if remainder:
            break
        product = rules.scale(fact, factor) if relation == "=" else fact
        fact = rules.divide(product, positive, Formula(quotient, relation, 0))
    return fact
