"""Derivations of AM-GM, Hölder's inequality and Cauchy-Schwarz in a PSD form, by the kernel's rules alone."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import chain, combinations
from math import prod

from flint import fmpq

from sospf.kernel import Formula, Index, Substitution, Symbol, Term, Theorem, as_term, rules, summation
from sospf.language.tensors import create_fresh_indices
from sospf.prover.replay import apply_substitution, discharge_hypotheses
from sospf.rounding.derivation import add_theorems, multiply_theorems


def multiply_terms(factors: Sequence[Term]) -> Term:
    return factors[0] if len(factors) == 1 else Term("mul", factors)


def sum_term(indices: Sequence[Index], body: Term) -> Term:
    return reduce(lambda term, index: summation(index, term), reversed(indices), body)


def derive_am_gm(terms: Sequence[Term], signs: Sequence[Theorem] | None = None) -> Theorem:
    """t·Πz_r ≤ Σz_r^t for the t `terms` z_r. If t is odd, `signs` must show that each is nonnegative."""
    count = len(terms)
    z = [as_term(Symbol(f"z{position}")) for position in range(count)]
    substitution = Substitution({Symbol(f"z{position}"): term for position, term in enumerate(terms)})
    goal = count * multiply_terms(z) <= Term("add", [entry**count for entry in z])
    if count % 2:
        assert signs is not None
        generic = _derive_signed_am_gm(z, [rules.assume(entry >= 0) for entry in z])
        proofs = {term >= 0: sign for term, sign in zip(terms, signs, strict=True)}
        return discharge_hypotheses(rules.restate(generic, goal), substitution, dict(proofs.items()))
    first, second = z[: count // 2], z[count // 2 :]
    halves = [_derive_signed_am_gm([x**2 for x in half], [rules.square(x) for x in half]) for half in (first, second)]
    gap = rules.multiply(rules.number(count // 2), rules.square(multiply_terms(first) - multiply_terms(second)))
    return apply_substitution(rules.restate(rules.add(*halves, gap), goal), substitution)


def _derive_signed_am_gm(z: Sequence[Term], signs: Sequence[Theorem]) -> Theorem:
    """Hurwitz's identity: (t − 1)·P_t = Σ_{r<s} (z_r − z_s)(z_r^(t−1) − z_s^(t−1)) + Σ_r z_r·P_(t−1)(all but z_r)."""

    @cache
    def derive_gap(members: tuple[int, ...]) -> Theorem:
        count = len(members)
        if count == 1:
            return rules.number(0)
        parts = [
            rules.multiply(signs[r], derive_gap(tuple(s for s in members if s != r))) for r in members if count > 2
        ]
        for r, s in combinations(members, 2):
            cofactors = [multiply_theorems([signs[r]] * k + [signs[s]] * (count - 2 - k)) for k in range(count - 1)]
            parts.append(rules.multiply(rules.square(z[r] - z[s]), add_theorems(cofactors)))
        goal = count * multiply_terms([z[r] for r in members]) <= Term("add", [z[r] ** count for r in members])
        return rules.restate(rules.multiply(rules.number(fmpq(1, count - 1)), add_theorems(parts)), goal)

    return derive_gap(tuple(range(len(z))))


def derive_holder(
    indices: Sequence[Index], weight: Theorem, factors: Sequence[tuple[Term, int]], signs: Sequence[Theorem] | None
) -> Theorem:
    """(Σ w·Πu_k^(a_k))^t ≤ Π(Σ w·u_k^t)^(a_k), summed over `indices`, for `factors` (u_k, a_k) and t = Σa_k.

    `weight` shows w ≥ 0. If t is odd, `signs` show u_k ≥ 0. Over t copies of the indices, both sides are sums, and
    their summands compare by AM-GM on the t cyclic shifts of Π_r u_r(copy r). It is derived for plain families.
    """
    used_names = {index.name for index in chain(weight.indices, indices, *[term.indices for term, _ in factors])}
    fresh = iter(create_fresh_indices([index.set for index in indices] * sum(a for _, a in factors), used_names))
    sets = tuple(index.set for index in indices)
    w, *families = (Symbol(f"u{position}", sets) for position in range(len(factors) + 1))
    slots = [family for family, (_, multiplicity) in zip(families, factors, strict=True) for _ in range(multiplicity)]
    count, formal = len(slots), tuple(indices)
    copies = [tuple(next(fresh) for _ in indices) for _ in slots]
    hypotheses = {family: Formula(family[formal], ">=", 0, formal) for family in (w, *families)}

    def assume_sign(family: Symbol, copy: tuple[Index, ...]) -> Theorem:
        return rules.assume(hypotheses[family], Substitution(indices=dict(zip(formal, copy, strict=True))))

    shifts = [list(zip(slots, copies[shift:] + copies[:shift], strict=True)) for shift in range(count)]
    products = [multiply_terms([family[copy] for family, copy in shift]) for shift in shifts]
    product_signs = (
        [rules.multiply(*[assume_sign(*entry) for entry in shift]) for shift in shifts] if count % 2 else None
    )
    weights = [assume_sign(w, copy) for copy in copies]
    summand = rules.multiply(rules.number(fmpq(1, count)), *weights, derive_am_gm(products, product_signs))
    powers = [(family[formal], multiplicity) for family, (_, multiplicity) in zip(families, factors, strict=True)]
    left = sum_term(formal, multiply_terms([w[formal], *[u**a for u, a in powers]])) ** count
    right = prod((sum_term(formal, w[formal] * u**count) ** a for u, a in powers), start=as_term(1))
    generic = rules.restate(reduce(rules.sum_over, chain.from_iterable(copies), summand), left <= right)
    values = [weight.conclusion.difference, *[term for term, _ in factors]]
    substitution = Substitution({family: (formal, value) for family, value in zip(hypotheses, values, strict=True)})
    proofs = zip(map(substitution.apply_to_formula, hypotheses.values()), [weight, *(signs or ())], strict=False)
    return discharge_hypotheses(generic, substitution, dict(proofs))


def derive_discriminant(a: Term, b: Term, c: Term, derive_form: Callable[[Term, Term], Theorem]) -> Theorem:
    """b² ≤ a·c, where `derive_form(s, r)` shows s²·a − 2·s·r·b + r²·c ≥ 0. It splits on the sign of c."""
    goal, zero, one = b**2 <= a * c, as_term(0), as_term(1)
    positive = rules.divide(derive_form(c, b), rules.assume(c > 0), goal)
    a_sign, c_sign = derive_form(one, zero), derive_form(zero, one)
    # With c = 0, the form at (b, a + 1) is −(a + 2)·b².
    doubled = rules.add(
        derive_form(b, a + 1),
        rules.multiply(rules.square(a + 1), rules.assume(c <= 0)),
        rules.multiply(a_sign, rules.square(b)),
    )
    vanishing = rules.add(rules.multiply(rules.number(fmpq(1, 2)), doubled), rules.multiply(a_sign, c_sign))
    return rules.cases(rules.restate(vanishing, goal), positive, -c)
