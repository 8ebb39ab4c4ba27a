"""Lemmas from other papers, as a newcomer writes them, and the mistakes that a newcomer makes."""

from fractions import Fraction

import pytest
import sympy

import sospf
from sospf.kernel import InputError
from sospf.language.tensors import Sum, boolean, for_all, indices, norm2, parameter, parameters, variable, variables
from sospf.tactics import Lemma, StepError, save, show
from sospf.tactics.inequalities import holder

(i,) = indices("i", "n")
x, y, z = variables("x y z")
f, w = variables("f w", "n")
n, eps = parameters("n eps")


def test_the_loss_of_a_regression_moves_little_when_few_points_change():
    X, Y, slope, label = variable("X", "n", "d"), parameter("Y", "n", "d"), variable("l", "d"), parameter("q", "n")
    agree, few = [for_all(i, w[i] * (X[i] - Y[i]) == 0), w * (f - label) == 0], Sum(1 - w) <= eps * n
    lemma = Lemma(boolean(w), agree, few)
    true, fitted = (label - Y @ slope) ** 2, (f - X @ slope) ** 2
    same = lemma.have(Sum(w * true) == Sum(w * fitted), agree)
    chain = (
        lemma.chain(Sum(true - w * fitted) ** 2)
        .eq(Sum((1 - w) * true) ** 2, same)
        .le(Sum(1 - w) * norm2(true))
        .le(eps * n * norm2(true), few)
    )
    proof = lemma.qed(chain)
    assert proof.statement.goal == (chain.start <= eps * n * norm2(true))
    assert proof.theorem.plain and sospf.check(proof)
    with pytest.raises(StepError, match="not cited for all i∈n, a∈d"):
        lemma.have(Sum(w * true) == Sum(w * fitted), agree[1])


def test_a_failure_lists_the_related_hypotheses_that_were_not_cited():
    lemma = Lemma(x >= 1, y >= x, z >= n, [x + y >= k * z for k in range(1, 6)])
    with pytest.raises(StepError, match=r"(?s)not cited y >= x\n.*and 2 more") as failure:
        lemma.have(y >= 1, x >= 1)
    assert "z >= n" not in str(failure.value) and "not cited x >= 1" not in str(failure.value)


def test_a_failure_says_when_a_parameter_was_taken_for_a_size():
    count = Sum(i, 1) == n
    lemma = Lemma(count)
    with pytest.raises(StepError, match="n is not the size of the set n"):
        lemma.have(Sum(f**2 + 1) >= n)
    with pytest.raises(StepError, match="fails at") as failure:
        lemma.have(Sum(f**2) >= n, count)
    assert "not the size" not in str(failure.value)


def test_a_saved_proof_checks_for_its_goal_alone(tmp_path):
    path = tmp_path / "lemma.json"
    save(path, Lemma().qed(2 * x * y <= x**2 + y**2))
    assert sospf.check(path, goal="2*x*y <= x^2 + y^2")
    assert not sospf.check(path, goal="3*x*y <= x^2 + y^2")


def test_numbers_vectors_and_generators_are_taken_where_they_have_one_meaning():
    assert holder(Lemma(), i, 1, f, 4).conclusion == (Sum(f) ** 4 <= Sum(i, 1) ** 3 * Sum(f**4))
    assert Sum(term**2 for term in (x, y)).expanded == (x**2 + y**2).expanded
    assert Lemma().chain(x - x**2).le(0.25).theorem.conclusion == (x - x**2 <= Fraction(1, 4))


def test_lemmas_chains_and_arrays_print_their_contents():
    lemma = Lemma(x >= y)
    assert "x >= y" in repr(lemma)
    assert "proved  x + 1 >= y" in repr(lemma.chain(y).le(x, x >= y).le(x + 1))
    assert repr(f * w) == "<array of shape (n): f[i]*w[i] for i∈n>"
    assert repr(variable("c", 1000)).endswith("c[5], ...>")
    assert show(Sum(f) >= 0) == "Σ_{i∈n} f[i] >= 0"


INVALID_CALLS = {
    r"write \*\*": lambda: f ^ 2,
    "which index to sum over": lambda: Sum(f[i] ** 2),
    "indices first": lambda: Sum(f[i], i),
    "not the index i": lambda: f * i,
    "its size is symbolic": lambda: f[0],
    r'as in parameter\("X", "n", "d"\)': lambda: parameter("X", n),
    "not text": lambda: Lemma("x >= 0"),
    "not SymPy": lambda: Lemma().have(sympy.Symbol("x") ** 2 >= 0),
    "already compared": lambda: Lemma(sympy.Symbol("x") == 1),
    r"not the term x\^2": lambda: Lemma().have(x**2),
    "not the formula y >= x": lambda: Lemma().chain(x <= y),
    "expected a scalar": lambda: Lemma().chain(f),
    "lemma.use": lambda: Lemma().have(x**2 >= 0, Lemma().qed(x**2 >= 0)),
    "what lemma.qed returns": lambda: save("unwritten.json", Lemma().have(x**2 >= 0)),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_an_invalid_call_raises_a_specific_error(message):
    with pytest.raises(InputError, match=message):
        INVALID_CALLS[message]()
