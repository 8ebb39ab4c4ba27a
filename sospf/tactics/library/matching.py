"""Find the instances of standard facts that concern the terms of a goal."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import combinations, islice, product
from typing import NamedTuple

from flint import fmpq

from sospf.kernel import (
    Expectation,
    Formula,
    Index,
    ProofError,
    Substitution,
    Term,
    Theorem,
    as_term,
    iterate_subterms,
    rules,
)
from sospf.kernel.degrees import compute_max_degree, is_at_most
from sospf.language.exponents import get_min_power, is_even_power, to_degree
from sospf.prover.syntactic_bound import KnownFact, SignProver, collect_factors

from ..dimension_free.monomials import polynomial_to_term
from ..dimension_free.premises import find_quadratic_vector
from ..goal_instances import list_family_values, split_nested_sum
from ..power_laws import derive_weighted_holder
from .derivations import derive_discriminant, derive_holder, multiply_terms, sum_term
from .holder import HolderMatcher
from .triangle import iterate_triangle_facts

_MAX_FACTS = 24  # of each kind


class NamedFact(NamedTuple):
    name: str
    theorem: Theorem


def match_plain_facts(formulas: Sequence[Formula], signs: SignProver, scope: frozenset[Index]) -> list[NamedFact]:
    """Return the instances of Hölder's and the triangle inequality for the terms of `formulas` that are in `scope`."""
    terms = _list_terms(formulas, scope)
    shapes = dict.fromkeys(tuple(i.set for i in split_nested_sum(term)[0]) for term in terms if term.op == "sum")
    holder = (fact for sets in shapes for fact in HolderMatcher(terms, sets, signs, scope).iterate_facts())
    triangle = (fact for term in terms for fact in iterate_triangle_facts(term, signs))
    facts = [*_select_distinct_facts(holder), *_select_distinct_facts(triangle)]
    facts += _select_distinct_facts(fact for term in terms for fact in _iterate_symbolic_holder_facts(term, signs))
    return [fact for fact in facts if fact.theorem.indices <= scope]


def match_form_facts(goal: Formula, known: Sequence[KnownFact], scope: frozenset[Index]) -> list[NamedFact]:
    """Return the instances of Cauchy-Schwarz for the sums and Ẽ[f] in `goal`, and in the PSD forms of `known`."""
    terms = [term for term in _list_terms([goal], scope) if term.op in ("sum", "expect")]
    forms = [fact for fact in known if isinstance(fact, Formula) and not fact.indices and find_quadratic_vector(fact)]
    return [
        *_select_distinct_facts(fact for term in terms for fact in _iterate_split_facts(term, scope)),
        *_select_distinct_facts(fact for form in forms for fact in _iterate_form_facts(goal, form, scope)),
    ]


def _iterate_symbolic_holder_facts(term: Term, signs: SignProver) -> Iterator[NamedFact]:
    """Yield Hölder's inequality for an even symbolic power of a sum, with its nonnegative factors as the weight."""
    if term.op != "symbolic_power" or term.args[0].op != "sum":
        return
    total, power = term.args
    if is_even_power(power) and get_min_power(power) >= 2:
        factors = [base if k == 1 else base**k for base, k in collect_factors(total.args[0])]
        weights = [factor for factor in factors if signs.derive_sign(factor)]
        for count in range(len(weights) + 1):
            for chosen in combinations(weights, count):
                rest = multiply_terms([factor for factor in factors if all(factor is not other for other in chosen)])
                theorem = derive_weighted_holder(total.data, multiply_terms(chosen), rest, power, signs.require_sign)
                yield NamedFact(f"Hölder's inequality at exponent {to_degree(power)}", theorem)


def _select_distinct_facts(facts: Iterable[tuple[str, Theorem]]) -> list[NamedFact]:
    distinct: dict[Formula, NamedFact] = {}
    for name, theorem in islice(facts, 2 * _MAX_FACTS):
        distinct.setdefault(theorem.conclusion, NamedFact(name, theorem))
    return list(distinct.values())[:_MAX_FACTS]


def _list_terms(formulas: Sequence[Formula], scope: frozenset[Index]) -> list[Term]:
    return [term for term in iterate_subterms(formula.difference for formula in formulas) if term.indices <= scope]


def derive_cauchy_schwarz(indices: Sequence[Index], expectation: Expectation | None, f: Term, g: Term) -> Theorem:
    """(Ẽ Σfg)² ≤ Ẽ Σf²·Ẽ Σg², with the sums over `indices`. Without `expectation` it is a plain SoS theorem."""
    if expectation is None:
        return derive_holder(indices, rules.restate(rules.number(1), as_term(1) >= 0), [(f, 1), (g, 1)], None)

    def derive_form(s: Term, r: Term) -> Theorem:
        return rules.expect(reduce(rules.sum_over, indices, rules.square(s * f - r * g)), expectation)

    a, b, c = (expectation(sum_term(indices, body)) for body in (f**2, f * g, g**2))
    return derive_discriminant(a, b, c, derive_form)


def _iterate_split_facts(term: Term, scope: frozenset[Index]) -> Iterator[NamedFact]:
    """Yield Cauchy-Schwarz for each split of the factors of a sum or an Ẽ[f]; under Ẽ, also for the new moments."""
    outer, body = split_nested_sum(term)
    expectation = body.data if body.op == "expect" else None
    inner, body = split_nested_sum(body.args[0]) if expectation else ((), body)
    indices, seen = (*outer, *inner), set()
    pending = [collect_factors(body)] if len(set(indices)) == len(indices) and scope.isdisjoint(indices) else []
    for factors in pending:  # The list grows.
        bases = [(b, k) for b, k in factors if not b.indices.isdisjoint(indices) or (expectation and not b.parametric)]
        splits = product(*[range(k + 1) if expectation else (0, k) for _, k in bases])
        for split in sorted(islice(splits, 4 * _MAX_FACTS), key=lambda split: sum(map(bool, split))):
            left = [(base, k) for (base, _), k in zip(bases, split, strict=True) if k]
            right = [(base, e - k) for (base, e), k in zip(bases, split, strict=True) if e > k]
            f, g = (multiply_terms([base if k == 1 else base**k for base, k in half]) for half in (left, right))
            key = frozenset([f.expanded, g.expanded])
            if len(key) < 2 or key in seen:
                continue
            seen.add(key)
            if expectation is None and f.indices.issuperset(indices) and g.indices.issuperset(indices):
                yield NamedFact("Cauchy-Schwarz", derive_cauchy_schwarz(indices, None, f, g))
            elif expectation and is_at_most(2 * compute_max_degree([f.degree, g.degree]), expectation.degree):
                yield NamedFact("Cauchy-Schwarz under Ẽ", derive_cauchy_schwarz(indices, expectation, f, g))
                pending += [[(base, 2 * k) for base, k in half] for half in (left, right)]


def _iterate_form_facts(goal: Formula, form: Formula, scope: frozenset[Index]) -> Iterator[NamedFact]:
    (vector,) = form.symbols
    for (formal, x), (_, y) in combinations(list_family_values(goal, vector, scope), 2):

        def derive_form(s: Term, r: Term, x: Term = x, y: Term = y, formal: tuple[Index, ...] = formal) -> Theorem:
            return rules.assume(form, Substitution({vector: (formal, s * x - r * y)}))

        with suppress(ProofError):  # A 'for all' over a parameter takes no indeterminate.
            a, c, gap = (derive_form(as_term(s), as_term(r)).conclusion.polynomial for s, r in ((1, 0), (0, 1), (1, 1)))
            first, mixed, second = map(polynomial_to_term, (a, (a + c - gap) * fmpq(1, 2), c))
            yield NamedFact("Cauchy-Schwarz in a PSD form", derive_discriminant(first, mixed, second, derive_form))
