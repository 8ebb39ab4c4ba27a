"""Operator norms, conditional quantifiers and factors of PSD matrices."""

import pytest

from sospf import (
    InputError,
    Lemma,
    ProofError,
    Statement,
    StepError,
    Sum,
    boolean,
    check,
    counterexample,
    dot,
    for_all,
    indices,
    norm2,
    operator_norm,
    parameter,
    parameters,
    prove,
    trace,
    variable,
    variables,
)

A, B = parameters("A B", "n", "d")
x, v = variables("x v", "d")
c = parameter("c")


def test_operator_norm_is_subadditive():
    given = [operator_norm(A) <= 2, operator_norm(B) <= 3]
    assert prove(operator_norm(A + B) <= 5, given).status == "proved"
    assert prove(operator_norm(A + B) <= 4, given).status == "refuted"


def test_operator_norm_bound_keeps_its_sign():
    assert (operator_norm(A) <= c) == (c >= 0, operator_norm(A) ** 2 <= c**2)
    assert len(operator_norm(A) <= -1) == 2
    with pytest.raises(InputError, match="upper bound"):
        _ = operator_norm(A) >= 1


def test_named_factor_proves_trace_inequality():
    R, (P, Q) = parameter("R", "k", "d"), (parameter(name, "d", "d", symmetric=True) for name in "PQ")
    assert prove(trace(P @ Q) >= 0, [P == R.T @ R, Q >> 0]).status == "proved"
    assert prove(trace(P @ Q) >= 0, [P == R.T @ R]).status == "refuted"


def test_apply_requires_the_condition():
    a = parameter("a", "d")
    bounded = for_all(v, dot(a, v) <= c, given=norm2(v) <= 4)
    lemma = Lemma(bounded, unit := norm2(x) <= 1)
    assert check(lemma.qed(2 * dot(a, x) <= c, lemma.apply(bounded, {v: 2 * x}, unit)))
    with pytest.raises(StepError):
        lemma.apply(bounded, {v: 3 * x}, unit)
    with pytest.raises(InputError, match="strict"):
        for_all(v, dot(a, v) < c, given=norm2(v) <= 4)


def build_regression_statement(squared_radius):
    (i,), (g, w), y = indices("i", "n"), variables("g w", "n"), parameter("y", "n")
    ell, best = variable("ell", "d"), parameter("best", "d")
    fits = [for_all(i, p[i] * (y[i] - dot(A[i], m)) == 0) for p, m in ((g, best), (w, ell))]
    anticoncentration = for_all(v, norm2(v) * Sum(g) <= c, given=norm2(v) <= squared_radius)
    hypotheses = [boolean(g), boolean(w), *fits, norm2(ell) <= 1, norm2(best) <= 1, anticoncentration]
    return Statement(hypotheses, dot(g, w) * norm2(ell - best) <= c)


def test_counterexample_respects_the_condition():
    values = {"A": [[0]], "y": [0], "g": [1], "w": [1], "ell": [1], "best": [-1], "c": 1}
    assert check(counterexample(build_regression_statement(1), {"n": 1, "d": 1}, values))
    with pytest.raises(ProofError):
        counterexample(build_regression_statement(4), {"n": 1, "d": 1}, values, timeout=2)


def test_prove_refutes_regression_on_the_unit_ball():
    statement = build_regression_statement(1)
    assert prove(statement.goal, statement.hypotheses, timeout=15).status == "refuted"
