"""Inequalities between powers, each derived by one induction, at a concrete or a symbolic exponent."""

from collections.abc import Callable

from flint import fmpq

from sospf.kernel import Formula, Index, Substitution, Symbol, Term, Theorem, as_term, rules, summation
from sospf.language.exponents import Power, halve_power, normalize_power
from sospf.language.tensors import create_fresh_indices
from sospf.prover.induction import derive_by_induction, derive_power_sign
from sospf.prover.syntactic_bound import SignProver

_X, _Y = Symbol("x"), Symbol("y")


def derive_young_inequality(x: Term, y: Term, power: Power, signs: SignProver, order: int = 1) -> Theorem:
    """aᵉ + (e − 1)bᵉ ≥ e·a·bᵉ⁻¹ for e = `power` ≥ 1, a = x^`order` and b = y^`order`, where `signs` shows a, b ≥ 0.

    The gap U satisfies U(1) = 0 and U(k + 1) = a·U(k) + k·bᵏ⁻¹·(a − b)².
    """
    a, b = x**order, y**order
    sign_a, sign_b = signs.require_sign(a), signs.require_sign(b)

    def derive_step(k: Power, hypothesis: Theorem) -> Theorem:
        weight = signs.require_sign(k * y ** (order * (k - 1)))
        return rules.add(rules.multiply(sign_a, hypothesis), rules.multiply(weight, rules.square(a - b)))

    return derive_by_induction(
        lambda k: x ** (order * k) + (k - 1) * y ** (order * k) >= k * a * y ** (order * (k - 1)),
        rules.number(0),
        derive_step,
        power,
        minimum=1,
        context=[sign_a, sign_b],
    )


def derive_tangent_inequality(point: Term, centre: Term, power: Power) -> Theorem:
    """xᵐ ≥ m·x·yᵐ⁻¹ − (m − 1)yᵐ for x = `point`, y = `centre` and an even m = `power`, as a sum of squares.

    It is derived for plain variables, so the kernel expands only the powers in its conclusion.
    """
    x, y, half, signs = as_term(_X), as_term(_Y), halve_power(power), SignProver([])
    rest = rules.multiply(signs.require_sign(half * y ** (power - 2)), rules.square(x - y))
    total = rules.add(derive_young_inequality(x, y, half, signs, order=2), rest)
    generic = rules.restate(total, x**power >= power * x * y ** (power - 1) - (power - 1) * y**power)
    return rules.substitute(generic, Substitution({_X: point, _Y: centre}))


def derive_chebyshev_inequality(first: Term, second: Term, half: Power) -> Theorem:
    """(x² − y²)(x²ʰ − y²ʰ) ≥ 0 for x = `first`, y = `second` and h = `half`, as a sum of squares."""
    x, y = as_term(_X), as_term(_Y)
    generic = derive_by_induction(
        lambda k: (x**2 - y**2) * (x ** (2 * k) - y ** (2 * k)) >= 0,
        rules.number(0),
        lambda k, hypothesis: rules.add(
            rules.multiply(rules.square(x), hypothesis), rules.square(y**k * (x**2 - y**2))
        ),
        half,
    )
    return rules.substitute(generic, Substitution({_X: first, _Y: second}))


def derive_weighted_holder(
    index: Index, w: Term, x: Term, power: Power, derive_sign: Callable[[Term], Theorem]
) -> Theorem:
    """L^m ≤ Q^(m−1)·Σ w x^m for L = Σ w x, Q = Σ w and an even m = `power`. `derive_sign` shows w ≥ 0."""
    (other,) = create_fresh_indices([index.set], [taken.name for taken in (index, *w.indices, *x.indices)])
    renaming = Substitution(indices={index: other})
    y, sign = renaming.apply_to_term(x), derive_sign(w)
    total, linear = summation(index, w), summation(index, w * x)
    half_product = rules.multiply(rules.number(fmpq(1, 2)), sign, derive_sign(renaming.apply_to_term(w)))

    def sum_over_pairs(theorem: Theorem) -> Theorem:
        return rules.sum_over(rules.sum_over(rules.multiply(half_product, theorem), other), index)

    def build_formula(k: Power) -> Formula:
        m = normalize_power(2 * k)
        return linear**m <= total ** normalize_power(m - 1) * summation(index, w * x**m)

    def derive_step(k: Power, hypothesis: Theorem) -> Theorem:
        """H(k+1) = Q^2k (Q·M(k+1) − M(1)·M(k)) + Q^(2k−1) M(k)·H(1) + L²H(k), for M(k) = Σ w x^2k and the gap H."""
        chebyshev = sum_over_pairs(derive_chebyshev_inequality(x, y, k))
        moment = rules.sum_over(rules.multiply(sign, rules.square(x**k)), index)
        return rules.add(
            rules.multiply(rules.square(total**k), chebyshev),
            rules.multiply(rules.square(total ** (k - 1)), moment, variance),
            rules.multiply(rules.square(linear), hypothesis),
        )

    base = sum_over_pairs(rules.square(x - y))
    variance = rules.sum_over(rules.multiply(sign, rules.square(total * x - linear)), index)  # Q·H(1)
    return derive_by_induction(build_formula, base, derive_step, halve_power(power), minimum=1)


def raise_equation(equation: Theorem, power: Power) -> Theorem:
    """From a = b, derive aᵉ = bᵉ for e = `power`."""
    a, b = equation.conclusion.left, equation.conclusion.right
    return derive_by_induction(
        lambda k: a**k == b**k,
        rules.number(0),
        lambda k, hypothesis: rules.add(rules.scale(hypothesis, a), rules.scale(equation, b**k)),
        power,
        context=[equation],
    )


def raise_inequality(inequality: Theorem, large_sign: Theorem, small_sign: Theorem, power: Power) -> Theorem:
    """From a ≥ b, `large_sign` for a ≥ 0 and `small_sign` for b ≥ 0, derive aᵉ ≥ bᵉ for e = `power`."""
    a, b = inequality.conclusion.left, inequality.conclusion.right

    def derive_step(k: Power, hypothesis: Theorem) -> Theorem:
        increment = rules.multiply(derive_power_sign(small_sign, b, k), inequality)
        return rules.add(rules.multiply(large_sign, hypothesis), increment)

    context = [inequality, large_sign, small_sign]
    return derive_by_induction(lambda k: a**k >= b**k, rules.number(0), derive_step, power, context=context)


def raise_inequality_by_tangent(inequality: Theorem, small_sign: Theorem, power: Power) -> Theorem:
    """As `raise_inequality`, for an even m = `power`. It uses each premise once, so the degree is lower.

    aᵐ − bᵐ is the gap to the tangent at b, plus m·bᵐ⁻¹·(a − b).
    """
    a, b, y = inequality.conclusion.left, inequality.conclusion.right, as_term(_Y)
    generic = rules.restate(SignProver([]).require_sign(power * y ** (power - 2)), power * y ** (power - 2) >= 0)
    slope = rules.multiply(rules.substitute(generic, Substitution({_Y: b})), rules.multiply(small_sign, inequality))
    return rules.restate(rules.add(derive_tangent_inequality(a, b, power), slope), a**power >= b**power)
