"""Rules for case analysis, piecewise functions and roots, derived from those of the kernel."""

from collections.abc import Callable, Iterable

from sospf.algebra.polynomials import divide_in_variable
from sospf.kernel import Formula, Polynomial, Term, Theorem, rules
from sospf.kernel.functions import get_pieces
from sospf.language.functions import get_relation
from sospf.language.term_printer import normal_form_to_term

type Branch = Callable[[Theorem], Theorem | None]


def split_on_formula(formula: Formula, if_true: Branch, if_false: Branch, goal: Formula) -> Theorem | None:
    """Prove `goal` by `if_true`, from a theorem of `formula`, and by `if_false`, from a theorem of its negation.

    `if_false` runs even if `if_true` fails, since it may raise a counterexample.
    """
    f, negation = formula.difference, rules.negate_formula(formula)
    split = f if formula.relation == ">=" else -f if formula.relation == ">" else -(f**2)
    cases = [split >= 0, -split > 0]
    positive, negative = map(rules.assume, cases[::-1] if formula.relation == ">" else cases)
    if formula.relation == "=":
        positive = derive_zero(positive, f, 2)
    theorems = []
    for branch, premise, conclusion in (if_true, positive, formula), (if_false, negative, negation):
        theorem = branch(rules.restate(premise, conclusion))
        if theorem and premise.hypotheses[0] not in theorem.hypotheses:
            return rules.restate(theorem, goal)
        theorems.append(theorem)
    first, second = theorems[::-1] if formula.relation == ">" else theorems
    return first and second and rules.cases(rules.restate(first, goal), second, split)


def split_on_function(
    function: Term, branch: Callable[[Theorem, Theorem], Theorem | None], goal: Formula
) -> Theorem | None:
    """Prove `goal` by `branch(case, equation)` for each piece of `function`; `equation` gives its value there."""
    return split_on_formula(
        get_test(function),
        lambda case: branch(case, rules.branch(case, function, True)),
        lambda case: branch(case, rules.branch(case, function, False)),
        goal,
    )


def get_test(function: Term) -> Formula:
    """Return the formula that selects the first piece of the piecewise `function`."""
    if function.op == "indicator":
        return get_relation(function)
    return get_pieces(function.op, function.args, function.data).test >= 0


def derive_zero(nonpositive: Theorem, base: Term, exponent: int) -> Theorem:
    """From -`base`^`exponent` ≥ 0, with an even exponent, `base` = 0."""
    sides = [rules.cancel(nonpositive, rules.number(0), side >= 0, exponent) for side in (base, -base)]
    return rules.antisymmetry(*sides)


def derive_piece_bounds(function: Term) -> list[Theorem]:
    """Return m ≥ each piece for m an `abs` or a `max`, and each piece ≥ m for a `min`."""
    pieces, sign = get_pieces(function.op, function.args, function.data), -1 if function.op == "min" else 1

    def derive_bound(piece: Term) -> Theorem:
        goal = function >= piece if sign > 0 else piece >= function

        def prove_case(case: Theorem, equation: Theorem) -> Theorem:
            zero = rules.scale(equation, sign)
            if zero.conclusion.polynomial == goal.polynomial:
                return zero
            return rules.add(zero, *[case] * (2 if function.op == "abs" else 1))

        return require_theorem(split_on_function(function, prove_case, goal))

    return [derive_bound(pieces.if_true), derive_bound(pieces.if_false)]


def derive_piecewise_facts(function: Term) -> list[Theorem]:
    """Return polynomial facts that define `function`: its bounds, and that it equals one of its two pieces."""
    pieces = get_pieces(function.op, function.args, function.data)
    gaps = [function - pieces.if_true, function - pieces.if_false]

    def prove_case(_: Theorem, equation: Theorem) -> Theorem:
        return rules.scale(equation, gaps[equation.arguments[2]])

    product = require_theorem(split_on_function(function, prove_case, gaps[0] * gaps[1] == 0))
    if function.op == "indicator":
        return [product]
    bounds = derive_piece_bounds(function)
    if function.op == "abs":
        bounds.append(rules.divide(rules.add(*bounds), rules.number(2), function >= 0))
    return [*bounds, product]


def derive_power_comparison(gap: Theorem, larger: Theorem, smaller: Theorem, order: int) -> Theorem:
    """From aⁿ - bⁿ ≥ 0, a ≥ 0 and b ≥ 0, a ≥ b, where n is `order`. Likewise for =."""
    a, b = larger.conclusion.difference, smaller.conclusion.difference
    goal = Formula(a, "=" if gap.conclusion.relation == "=" else ">=", b)

    def derive_cofactor(first: Theorem, second: Theorem) -> Theorem:
        return rules.add(*[rules.multiply(*[first] * k, *[second] * (order - 1 - k)) for k in range(order)])

    if (cofactor := derive_cofactor(larger, smaller)).conclusion.relation == ">":
        return rules.divide(gap, cofactor, goal)

    def derive_order(gap: Theorem, nonnegative: Theorem, formula: Formula) -> Theorem:
        def refute_case(reversed_order: Theorem) -> Theorem:
            cofactor = derive_cofactor(rules.add(reversed_order, nonnegative), nonnegative)
            return rules.absurd(rules.add(gap, rules.multiply(reversed_order, cofactor)), formula)

        return require_theorem(split_on_formula(formula, lambda case: case, refute_case, formula))

    at_least = derive_order(gap, larger, a >= b)
    return (
        at_least
        if goal.relation == ">="
        else rules.antisymmetry(at_least, derive_order(rules.scale(gap, -1), smaller, b >= a))
    )


def derive_root_facts(premise: Theorem, root: Term) -> tuple[Theorem, Theorem]:
    """From e ≥ 0, return r ≥ 0 and rⁿ = e for the `root` r of e. From e > 0, r > 0."""
    sign, power = rules.root_sign(premise, root), rules.root_power(premise, root)
    is_strict = premise.conclusion.relation == ">"
    return derive_positive_root(premise, sign, power, root.data) if is_strict else sign, power


def derive_positive_root(premise: Theorem, sign: Theorem, power: Theorem, order: int) -> Theorem:
    """From e > 0, r ≥ 0 and rⁿ = e, where n is `order`, r > 0."""
    root = sign.conclusion.difference
    negated_power = rules.multiply(rules.assume(-root >= 0), *[sign] * (order - 1))
    return rules.cases(rules.absurd(rules.add(negated_power, power, premise), root > 0), rules.assume(root > 0), -root)


def reduce_by_definitions(polynomial: Polynomial, definitions: Iterable[Theorem]) -> tuple[Polynomial, Theorem]:
    """Return the remainder r of `polynomial` by `definitions`, each uⁿ = e, with a proof that `polynomial` = r."""
    parts = []
    for definition in definitions:
        for name in definition.conclusion.left.expanded.variables:
            quotient, polynomial = divide_in_variable(polynomial, definition.conclusion.polynomial, name)
            parts += [scale_equation(definition, quotient)] * bool(quotient)
    return polynomial, rules.add(*parts)


def scale_equation(equation: Theorem, factor: Polynomial) -> Theorem:
    return rules.scale(equation, normal_form_to_term(factor))


def require_theorem(theorem: Theorem | None) -> Theorem:
    assert theorem is not None
    return theorem
