"""Certificates with true claims that could print something false, or take far more work than their length allows."""

import json

import pytest
from flint import fmpq, fmpq_mat

from sospf.kernel import (
    AlgebraicCounterexample,
    Certificate,
    Expectation,
    Exponent,
    Index,
    LimitError,
    Note,
    Polynomial,
    ProgramDual,
    Proof,
    PsdMatrix,
    Statement,
    Symbol,
    Term,
    as_term,
    rules,
    summation,
)
from sospf.kernel.limits import limit_work
from sospf.language.checking import check
from sospf.language.printing import show

x, t = as_term(Symbol("x")), as_term(Exponent("t", 1))
ZERO, TRIVIAL = rules.number(0), as_term(0) >= 0
CYRILLIC_X = "\u0445"
SPELLING = "is one name, spelled '\\u0445'"


def build_shared_term(op, leaf, depth):
    """Return a term that has 2^`depth` leaves when written out."""
    for _ in range(depth):
        leaf = Term(op, [leaf, leaf])
    return leaf


@pytest.mark.parametrize(("exponent", "expected"), [(as_term(Exponent("t", 100)) - 50, "50"), (t + 49, "t + 49")])
def test_the_printed_degree_has_only_exponents_of_the_statement(exponent, expected):
    theorem = rules.add(rules.square(t), rules.square(x**25), rules.scale(ZERO, x**exponent))
    result = check(Proof(Statement([], t**2 + x**50 >= 0), theorem))
    assert result.statement.endswith(f"a plain SoS proof of degree {expected}")


@pytest.mark.parametrize("name", [CYRILLIC_X, "u"])
def test_a_name_outside_the_formulas_of_a_statement_is_spelled_out(name):
    witness = PsdMatrix(fmpq_mat(1, 1, [0]), fmpq_mat(1, 0, []), [])
    dual = ProgramDual([name], [Statement([], x >= 0)], [0], as_term(-1) >= 0, [{("x",): fmpq(-1)}], [[witness]])
    zero = Polynomial.from_variable(name)
    point = AlgebraicCounterexample(Statement([], x > x), {"x": zero}, zero, fmpq(0), fmpq(0), [ZERO])
    expectation = Expectation("E", 2 * as_term(Exponent(name, 1)), [Symbol("x")], [])
    for claim in (dual, point, Proof(Statement([expectation], TRIVIAL), ZERO)):
        assert show(claim).count(SPELLING) == (name == CYRILLIC_X)


def test_a_proof_degree_that_cannot_be_printed_is_refused():
    theorem = rules.restate(rules.scale(ZERO, x), TRIVIAL)
    for _ in range(3_499):
        theorem = rules.restate(rules.multiply(*[theorem] * 16), TRIVIAL)
    assert str(16**3_499) in show(Proof(Statement([], TRIVIAL), theorem))
    with pytest.raises(LimitError, match="bits of the degree"):
        rules.multiply(*[theorem] * 16)


def test_each_use_of_a_statement_counts_towards_the_work_limit():
    statement = Statement([], build_shared_term("add", x, 15) * 0 == 0)
    assert Certificate.from_json(Certificate([Proof(statement, ZERO)]).to_json())
    dual = ProgramDual([], [statement] * 30, [0] * 30, TRIVIAL, [{}] * 30, [[]] * 30)
    empty_dual = ProgramDual([], [], [], statement.goal.left >= 0, [], [])
    for claims in ([Proof(statement, ZERO)] * 30, [dual], [empty_dual] * 30):
        with pytest.raises(LimitError, match="more work"):
            Certificate.from_json(Certificate(claims).to_json())


def test_slopes_count_towards_the_work_limit():
    power = x ** Term("add", [as_term(Exponent(f"t{k}")) for k in range(900)])
    with limit_work(0):
        assert Term("add", [power] * 2).degree == power.degree
        with pytest.raises(LimitError, match="more work"):
            Term("add", [power] * 1_200)


def test_a_cited_inequality_with_exponentially_many_factors_is_refused():
    theorem = rules.restate(rules.number(1), build_shared_term("mul", as_term(1), 100) >= 0)
    proof = Proof(Statement([], as_term(1) >= 0), theorem, [Note("fact", "holder", steps=(theorem,))])
    with pytest.raises(LimitError, match="number of factors"):
        check(proof)


def test_a_cited_sum_with_exponentially_many_subterms_is_refused():
    i, j, k = (Index(name, "n") for name in "ijk")
    family = Symbol("y", ["n"])
    body = 0 * family[i]
    for _ in range(60):
        body = summation(j, body) + summation(k, body)
    theorem = rules.sum_over(rules.restate(ZERO, summation(i, body) >= 0 * family[j]), j)
    note = Note("fact", "term_le_sum", steps=theorem.premises)
    with pytest.raises(LimitError, match="size of the sum"):
        check(Proof(Statement([], TRIVIAL), theorem, [note]))


def test_the_formula_of_a_note_is_expanded_within_the_work_limit():
    power = Term("add", [as_term(Symbol(f"x{k}")) for k in range(10)]) ** 14
    text = Certificate([Proof(Statement([], TRIVIAL), ZERO, [Note("statement", formulas=(power >= 0,))])]).to_json()
    assert json.loads(text)["notes"]
    with pytest.raises(LimitError, match=r"note 0.*more work"):
        Certificate.from_json(text)
