"""A tableau that reduces `and`, `or`, `not` and outermost `min` and `max` to statements without them."""

from collections.abc import Callable, Sequence
from functools import partial

from sospf.kernel import Formula, Term, Theorem, rules
from sospf.language.term_printer import is_zero

from .derived_rules import derive_piece_bounds, get_test, require_theorem, split_on_formula, split_on_function

type LeafProver = Callable[[Sequence[Theorem], Formula], Theorem | None]


def prove_by_tableau(facts: Sequence[Theorem], goal: Formula, prove_leaf: LeafProver) -> Theorem | None:
    """Prove `goal` from `facts`. `prove_leaf` is called for every leaf, also after one has failed."""
    facts = [part for fact in facts for part in _expand_conjunction(fact)]
    for fact in facts:
        value = fact.conclusion.polynomial.value
        if value is not None and not rules.satisfies_relation(value, fact.conclusion.relation):
            return rules.absurd(fact, goal)
    if contradiction := _find_opposite_facts(facts):
        return rules.absurd(contradiction, goal)
    if connective := _match_connective(goal):
        return _split_goal(facts, goal, *connective, prove_leaf)
    for index, fact in enumerate(facts):
        if connective := _match_connective(fact.conclusion):
            return _split_disjunction(fact, *connective, [*facts[:index], *facts[index + 1 :]], goal, prove_leaf)
    return prove_leaf(facts, goal)


def _match_connective(formula: Formula) -> tuple[Term, int] | None:
    """Return (m, s) if `formula` is s·m ≥ 0 or s·m > 0, for s = ±1 and m a `min`, a `max` or an indicator."""
    for term, other, sign in (formula.left, formula.right, 1), (formula.right, formula.left, -1):
        is_literal = term.op == "indicator" and formula.relation == (">" if sign > 0 else ">=")
        if is_zero(other) and formula.relation != "=" and (is_literal or term.op in ("min", "max")):
            return term, sign
    return None


def _compare_with_zero(term: Term, sign: int, relation: str) -> Formula:
    return Formula(term, relation, 0) if sign > 0 else Formula(0, relation, term)


def _is_disjunction(term: Term, sign: int) -> bool:
    return term.op == ("max" if sign > 0 else "min")


def _expand_conjunction(fact: Theorem) -> list[Theorem]:
    """Return the consequences of `fact` that need no case split: relations and disjunctions."""
    if not (connective := _match_connective(fact.conclusion)) or _is_disjunction(*connective):
        return [fact]
    term, sign = connective
    if term.op == "indicator":
        return _expand_conjunction(_derive_test(fact, term, sign))
    parts = [
        rules.restate(rules.add(fact, bound), _compare_with_zero(arg, sign, fact.conclusion.relation))
        for arg, bound in zip(term.args, derive_piece_bounds(term), strict=True)
    ]
    return [consequence for part in parts for consequence in _expand_conjunction(part)]


def _get_literal(indicator: Term, sign: int) -> Formula:
    return get_test(indicator) if sign > 0 else rules.negate_formula(get_test(indicator))


def _derive_test(fact: Theorem, indicator: Term, sign: int) -> Theorem:
    """From `indicator` > 0, its relation. From 0 ≥ `indicator`, with `sign` -1, the negation."""
    literal = _get_literal(indicator, sign)

    def prove_case(case: Theorem, equation: Theorem) -> Theorem:
        if equation.arguments[2] == (sign > 0):
            return case
        return rules.absurd(rules.add(fact, rules.scale(equation, -sign)), literal)

    return require_theorem(split_on_function(indicator, prove_case, literal))


def _find_opposite_facts(facts: Sequence[Theorem]) -> Theorem | None:
    """Return 0 > 0 if one of `facts` is the negation of another."""
    by_polynomial = {fact.conclusion.polynomial: fact for fact in facts}
    for fact in facts:
        if fact.conclusion.relation == ">" and (opposite := by_polynomial.get(-fact.conclusion.polynomial)):
            return rules.add(fact, opposite)
    return None


def _split_disjunction(
    fact: Theorem, term: Term, sign: int, others: Sequence[Theorem], goal: Formula, prove_leaf: LeafProver
) -> Theorem | None:
    relation = fact.conclusion.relation
    first, second = (_compare_with_zero(arg, sign, relation) for arg in term.args)
    known = {other.conclusion for other in others}
    if any(_get_literal(arg, sign) in known for arg in term.args if arg.op == "indicator"):
        return prove_by_tableau(others, goal, prove_leaf)

    def prove_second(negation: Theorem) -> Theorem | None:
        def derive_second(_: Theorem, equation: Theorem) -> Theorem:
            piece = rules.add(fact, rules.scale(equation, -sign))
            return rules.absurd(rules.add(piece, negation), second) if equation.arguments[2] else piece

        derived = require_theorem(split_on_function(term, derive_second, second))
        return prove_by_tableau([*others, negation, derived], goal, prove_leaf)

    return split_on_formula(first, lambda case: prove_by_tableau([*others, case], goal, prove_leaf), prove_second, goal)


def _split_goal(
    facts: Sequence[Theorem], goal: Formula, term: Term, sign: int, prove_leaf: LeafProver
) -> Theorem | None:
    prove = partial(prove_by_tableau, prove_leaf=prove_leaf)
    if term.op == "indicator":
        if not (literal := prove(facts, _get_literal(term, sign))):
            return None
        equation = rules.branch(literal, term, sign > 0)
        return rules.restate(rules.add(equation, rules.number(1)) if sign > 0 else rules.scale(equation, -1), goal)
    parts = [_compare_with_zero(arg, sign, goal.relation) for arg in term.args]
    if _is_disjunction(term, sign):
        bounds = derive_piece_bounds(term)

        def prove_second(negation: Theorem) -> Theorem | None:
            theorem = prove([*facts, negation], parts[1])
            return theorem and rules.add(theorem, bounds[1])

        return split_on_formula(parts[0], lambda case: rules.add(case, bounds[0]), prove_second, goal)
    first, second = (prove(facts, part) for part in parts)
    if not first or not second:
        return None
    return split_on_function(
        term,
        lambda _, equation: rules.add(first if equation.arguments[2] else second, rules.scale(equation, sign)),
        goal,
    )
