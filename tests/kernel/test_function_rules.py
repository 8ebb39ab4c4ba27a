"""The side conditions of roots, piecewise functions and algebraic counterexamples."""

from dataclasses import replace
from fractions import Fraction

import pytest
from flint import fmpq

from sospf import prove, read_statement, sqrt
from sospf.kernel import (
    Counterexample,
    Expectation,
    Index,
    InputError,
    Polynomial,
    ProofError,
    Substitution,
    Symbol,
    Term,
    as_term,
    rules,
)

X, C = Symbol("x"), Symbol("c", parameter=True)
x, y, c = as_term(X), as_term(Symbol("y")), as_term(C)
E = Expectation("E", 4, [X], [x >= 0])


@pytest.mark.parametrize("rule", [rules.root_power, rules.root_sign])
def test_a_root_rule_needs_the_sign_of_its_own_argument(rule):
    assert rule(rules.assume(x >= 0), sqrt(x)).hypotheses == (x >= 0,)
    for premise, term in [(y >= 0, sqrt(x)), (-x >= 0, x ** Fraction(1, 3)), (x >= 0, abs(x))]:
        with pytest.raises(ProofError):
            rule(rules.assume(premise), term)


def test_constants_are_evaluated_only_where_exact():
    assert sqrt(Fraction(9, 4)).expanded.value == fmpq(3, 2)
    assert sqrt(2).expanded.value is None
    assert sqrt(2).expanded != (as_term(2) ** Fraction(1, 3)).expanded
    with pytest.raises(InputError, match="negative"):
        _ = (as_term(-8) ** Fraction(1, 3)).expanded


@pytest.mark.parametrize(
    ("function", "condition", "holds", "value"),
    [
        (abs(x), x >= 0, True, x),
        (abs(x), x < 0, False, -x),
        (Term("min", [x, y]), x <= y, True, x),
        (Term("max", [x, y]), x < y, False, y),
        (Term("indicator", [x, y], ">"), x <= y, False, 0),
        (Term("indicator", [x, y], "="), (x - y) ** 2 > 0, False, 0),
    ],
)
def test_a_branch_follows_from_its_own_condition_only(function, condition, holds, value):
    assert rules.branch(rules.assume(condition), function, holds).conclusion == (function == value)
    with pytest.raises(ProofError):
        rules.branch(rules.assume(condition), function, not holds)


def test_an_indicator_distinguishes_strict_from_weak():
    for relation, condition, holds in [(">", x >= 0, True), (">=", x <= 0, False), ("=", x >= 0, True)]:
        with pytest.raises(ProofError):
            rules.branch(rules.assume(condition), Term("indicator", [x, as_term(0)], relation), holds)


def test_a_function_of_an_indeterminate_is_not_plain_and_stays_outside_expectations():
    assert rules.expect(rules.multiply(rules.root_sign(rules.assume(c >= 0), sqrt(c)), rules.square(x)), E).plain
    assert not rules.root_sign(rules.assume(x >= 0), sqrt(x)).plain
    assert not rules.substitute(rules.square(x), Substitution({X: abs(x)})).plain
    for build in (
        lambda: E(abs(x)),
        lambda: Expectation("E", 2, [X], [sqrt(x) >= 1]),
        lambda: rules.substitute(rules.square(sqrt(c)), Substitution({C: x})),
    ):
        with pytest.raises((InputError, ProofError)):
            build()


def test_no_index_enters_a_function():
    entry = Symbol("a", ["n"])[Index("i", "n")]
    with pytest.raises(InputError, match="free index"):
        abs(entry)
    with pytest.raises(InputError, match="free index"):
        Substitution({X: entry}).apply_to_term(sqrt(x))


def test_a_rational_counterexample_evaluates_roots_exactly():
    statement = read_statement("sqrt(x) > 2")
    assert Counterexample(statement, {"x": fmpq(4)})
    for value in (9, 5, -4):
        with pytest.raises((InputError, ProofError)):
            Counterexample(statement, {"x": fmpq(value)})


def test_an_algebraic_counterexample_needs_a_zero_and_every_proof():
    claim = prove("r <= 0", "r^2 = 3, r > 0").claim
    theta = Polynomial.from_variable("θ")
    for changes, reason in [
        ({"equation": theta**2 + 3}, "change sign"),
        ({"lower": claim.upper, "upper": claim.lower}, "change sign"),
        ({"equation": Polynomial({})}, "one variable"),
        ({"values": {"r": -claim.values["r"]}}, "differs"),
        ({"values": {}}, "symbols"),
        ({"values": {"r": Polynomial.from_variable("s")}}, "polynomials in the variable"),
        ({"theorems": claim.theorems[:-1]}, "need a proof"),
        ({"lower": claim.lower - fmpq(1, 2)}, "hypothesis"),
    ]:
        with pytest.raises(ProofError, match=reason):
            replace(claim, **changes)
