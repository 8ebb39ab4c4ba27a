"""Induction up to a concrete or a symbolic exponent."""

from collections.abc import Callable, Iterable
from itertools import count

from sospf.kernel import Exponent, Formula, Term, Theorem, as_term, rules
from sospf.language.exponents import Power, normalize_power


def derive_by_induction(
    build_formula: Callable[[Power], Formula],
    base: Theorem,
    derive_step: Callable[[Power, Theorem], Theorem],
    value: Power,
    minimum: int = 0,
    context: Iterable[Theorem] = (),
) -> Theorem:
    """Derive F[`value`] for F = `build_formula`, from `base` for F[`minimum`] and `derive_step(k, F[k])` for F[k + 1].

    A concrete `value` is unrolled, so the proof needs no symbolic exponent. `context` lists the theorems that the
    step uses; the induction variable gets a name that their hypotheses do not have.
    """
    if isinstance(value := normalize_power(value), int):
        theorem = rules.restate(base, build_formula(minimum))
        for position in range(minimum, value):
            theorem = rules.restate(derive_step(position, theorem), build_formula(position + 1))
        return theorem
    scope = [build_formula(value), *base.hypotheses, *(h for theorem in context for h in theorem.hypotheses)]
    used_names = {symbol.name for hypothesis in scope for symbol in hypothesis.free_symbols}
    exponent = Exponent(next(name for k in count() if (name := f"ν{k or ''}") not in used_names), minimum)
    formula = build_formula(as_term(exponent))
    step = derive_step(as_term(exponent), rules.assume(formula))
    return rules.induction(base, step, formula, exponent, value)


def derive_exponent_bound(exponent: Exponent) -> Theorem:
    """Derive `exponent` − its minimum ≥ 0."""
    formula = as_term(exponent) >= exponent.minimum
    step = rules.add(rules.assume(formula), rules.number(1))
    return rules.induction(rules.number(0), step, formula, exponent, exponent)


def derive_power_sign(sign: Theorem, base: Term, power: Power) -> Theorem:
    """From `sign`, which shows `base` ≥ 0 or `base` > 0, derive the same of `base`^`power`."""
    relation = ">" if sign.conclusion.relation == ">" else ">="
    return derive_by_induction(
        lambda k: Formula(base**k, relation, 0),
        rules.number(1),
        lambda _, hypothesis: rules.multiply(sign, hypothesis),
        power,
        context=[sign],
    )
