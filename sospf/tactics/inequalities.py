"""The classical inequalities, derived. Each is proved for abstract scalars or vectors and then substituted into."""

from collections.abc import Sequence
from functools import partial

from sospf.kernel import (
    Expectation,
    Index,
    InputError,
    Substitution,
    Term,
    Theorem,
    as_term,
    make_delta,
    rules,
    to_rational,
)
from sospf.language.exponents import Power, normalize_power, to_degree
from sospf.language.tensors import (
    Sum,
    Value,
    as_scalar,
    as_tensor,
    create_fresh_indices,
    dot,
    norm2,
    outer,
    variable,
    variables,
)
from sospf.prover.induction import derive_by_induction
from sospf.prover.syntactic_bound import SignProver

from .lemma import Lemma, at
from .notes import cite_by_name
from .power_laws import (
    derive_tangent_inequality,
    derive_weighted_holder,
    derive_young_inequality,
    raise_inequality,
)


@cite_by_name
def am_gm(first: object, second: object) -> Theorem:
    """2xy ≤ x² + y²."""
    x, y = variables("x y")
    return at(Lemma().sos(2 * x * y <= x**2 + y**2), {x: first, y: second})


@cite_by_name
def jensen(terms: Sequence[object], weights: Sequence[object], exponent: Power) -> Theorem:
    """(Σ λ_r y_r)^m ≤ Σ λ_r y_r^m, for positive numbers λ_r with sum 1. m is 1 or even, and may be symbolic."""
    lambdas = [to_rational(weight) for weight in weights]
    if len(lambdas) != len(terms) or sum(lambdas) != 1 or min(lambdas) <= 0:
        raise InputError("give one weight for each term, all positive and with sum 1")
    y = variable("y", len(terms))
    mean, summands = dot(lambdas, y), list(zip(lambdas, y, strict=True)) if to_degree(exponent) != 1 else []
    gaps = [rules.multiply(rules.number(share), derive_tangent_inequality(x, mean, exponent)) for share, x in summands]
    return at(rules.restate(rules.add(*gaps), mean**exponent <= dot(lambdas, y**exponent)), {y: list(terms)})


@cite_by_name
def triangle(terms: Sequence[object], exponent: Power, weights: Sequence[object] | None = None) -> Theorem:
    """(Σ a_r)^m ≤ Σ λ_r^(1−m) a_r^m. The weights λ_r and m are as for `jensen`, and the weights equal by default."""
    lambdas = [to_rational(weight) for weight in weights] if weights else [to_rational(1) / len(terms)] * len(terms)
    a = variable("a", len(lambdas))
    scaled = jensen([entry / share for entry, share in zip(a, lambdas, strict=True)], lambdas, exponent)
    factors = [(1 / share) ** normalize_power(exponent - 1) for share in lambdas]
    return at(Lemma().have(Sum(a) ** exponent <= dot(factors, a**exponent), scaled), {a: list(terms)})


@cite_by_name
def cauchy_schwarz(first: Value, second: Value) -> Theorem:
    """⟨x, y⟩² ≤ ‖x‖²‖y‖², for arrays of one shape, by Lagrange's identity."""
    lemma, (x, y) = Lemma(), variables("x y", *as_tensor(first).axes)
    lagrange = lemma.have(norm2(outer(x, y) - outer(y, x)) / 2 >= 0)
    return at(lemma.have(dot(x, y) ** 2 <= norm2(x) * norm2(y), lagrange), {x: first, y: second})


@cite_by_name
def term_le_sum(lemma: Lemma, index: Index, term: Value) -> Theorem:
    """f_i ≤ Σ_j f_j, for terms that are syntactically nonnegative in the lemma."""
    term = _get_entry(term, index)
    (other,) = create_fresh_indices([index.set], [taken.name for taken in (index, *term.indices)])
    rest = lemma.have(Sum(other, (1 - make_delta(index, other)) * _rename_index(term, index, other)) >= 0)
    return lemma.have(term <= Sum(index, term), rest)


@cite_by_name
def holder(lemma: Lemma, index: Index, weight: Value, value: Value, exponent: Power) -> Theorem:
    """(Σ_i w_i x_i)^m ≤ (Σ_i w_i)^(m−1) Σ_i w_i x_i^m, for m as in `jensen` and syntactically nonnegative w_i."""
    w, x = _get_entry(weight, index), _get_entry(value, index)
    if to_degree(exponent) == 1:
        return lemma.have(Sum(index, w * x) <= Sum(index, w * x))
    return derive_weighted_holder(index, w, x, exponent, lambda term: lemma.have(term >= 0))


@cite_by_name
def pseudo_cauchy_schwarz(lemma: Lemma, E: Expectation, first: object, second: object) -> Theorem:
    """(Ẽfg)² ≤ Ẽf²·Ẽg²."""
    f, g = as_term(first), as_term(second)
    ff, fg, gg = E(f**2), E(f * g), E(g**2)
    goal = fg**2 <= ff * gg

    def derive_square(s: object, r: object) -> Theorem:
        """Ẽ(sf − rg)² ≥ 0."""
        bound = 2 * fg * s * r <= ff * as_term(s) ** 2 + gg * as_term(r) ** 2
        return lemma.have(bound, lemma.expect(E, am_gm(f * s, g * r)))

    return lemma.cases(
        gg,
        lambda positive: lemma.divide(goal, positive, derive_square(gg, fg)),
        lambda zero: lemma.have(goal, zero, derive_square(fg, ff + 1)),
    )


@cite_by_name
def pseudo_holder(lemma: Lemma, E: Expectation, value: object, exponent: Power) -> Theorem:
    """(Ẽf^(2t−2))^t ≤ (Ẽf^2t)^(t−1) for f = `value` and t = `exponent` ≥ 1, which may be symbolic."""
    f, t, k = as_term(value), normalize_power(exponent), normalize_power(exponent - 1)
    A, B = E(f ** normalize_power(2 * k)), E(f ** normalize_power(2 * t))
    goal = A**t <= B**k
    if to_degree(t) == 1:
        return lemma.have(goal)

    def derive_young_bound(a: Term, c: Term, *facts: Theorem) -> Theorem:
        """Apply Ẽ to Young's inequality at a and c·f²."""
        young = derive_young_inequality(a, c * f**2, t, SignProver([lemma.have(c >= 0, *facts)]))
        return lemma.have(t * a * c**k * A <= a**t + k * c**t * B, lemma.expect(E, young))

    def derive_degenerate_case(zero: Theorem, positive: Theorem) -> Theorem:
        """If B = 0 < A, then A·cᵏ ≤ 1 for all c ≥ 0, which is possible only at k = 0. Take c = 1 + 1/A."""
        c, signs = 1 + 1 / A, SignProver([positive])
        slack = signs.require_sign(k * c**k * A), rules.multiply(signs.require_sign(k * c**t), zero)
        bounded = lemma.have(A * c**k <= 1, rules.add(derive_young_bound(as_term(1), c, positive), *slack))

        above_one, sign = lemma.have(c >= 1, positive), signs.require_sign(c)

        def derive_step(j: Power, _: Theorem) -> Theorem:
            growth = raise_inequality(above_one, sign, rules.number(1), j)
            return lemma.have(c * c**j >= c - B * B**j / A, rules.multiply(sign, growth), positive)

        jump = derive_by_induction(lambda j: c**j >= c - B**j / A, rules.number(0), derive_step, k)
        at_most_one = lemma.have(A <= 1, bounded, rules.multiply(positive, lemma.power(above_one, k)))
        chain = lemma.chain(A**t).le(A, rules.multiply(positive, lemma.power(at_most_one, k)))
        return chain.le(B**k, bounded, rules.multiply(positive, jump), positive).theorem

    def derive_zero_case(zero: Theorem) -> Theorem:
        return lemma.cases(A, partial(derive_degenerate_case, zero), lambda null: lemma.have(goal, null))

    return lemma.cases(B, lambda positive: lemma.divide(goal, positive, derive_young_bound(B, A)), derive_zero_case)


def _get_entry(value: Value, index: Index) -> Term:
    """Return `value` if it is a scalar, and its entry at `index` if it is a vector."""
    tensor = as_tensor(value)
    return as_scalar(tensor[index] if tensor.axes else value)


def _rename_index(term: Term, old: Index, new: Index) -> Term:
    return Substitution(indices={old: new}).apply_to_term(term)
