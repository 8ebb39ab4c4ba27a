"""Each format states the claim that the kernel checked."""

import shutil

import pytest

import sospf
from benchmarks.lean import check_in_lean, list_accepted_theorems
from sospf.kernel import (
    Certificate,
    Counterexample,
    Expectation,
    Formula,
    Index,
    Proof,
    Statement,
    Symbol,
    as_term,
    rules,
    summation,
)

X, P, INDEX = Symbol("x"), Symbol("p", ["n"]), Index("i", "n")
x = as_term(X)


@pytest.fixture
def capturing_claims():
    """Counterexamples in which a 'for all' binds an indeterminate of Ẽ: a scalar, and a family."""
    scalar, family = Expectation("E", 2, [X], []), Expectation("E", 2, [P], [])
    above_one = Formula(x * x + scalar(x), ">=", 1, symbols=[X])
    entrywise = Formula(P[INDEX] ** 2 + family(P[INDEX]), ">=", 1, [INDEX], [P])
    return [
        Counterexample(Statement([scalar, above_one], scalar(x) >= 2), {"x": 1}, theorems=[rules.square(x)]),
        Counterexample(
            Statement([family, entrywise], family(summation(INDEX, P[INDEX])) >= 2),
            {"p[0]": 1},
            {"n": 1},
            theorems=[rules.square(Symbol("p[0]"))],
        ),
    ]


def test_a_for_all_does_not_capture_the_point_of_an_expectation(capturing_claims):
    scalar, family = map(sospf.to_lean, capturing_claims)
    assert "(∀ v1 : K, v1 * v1 + x ≥ 1)" in scalar
    assert "(∀ v1₀ : K, v1₀^2 + p₀ ≥ 1)" in family


@pytest.mark.skipif(shutil.which("lean") is None, reason="`lean` is not on PATH (conda-forge: lean4)")
def test_lean_accepts_renamed_and_unassigned_variables(capturing_claims):
    y = as_term(Symbol("y"))
    statement = Statement([Formula((x - y) ** 2, ">=", 0, symbols=[X])], as_term(Symbol("\u0445")) >= 0)
    unassigned = Counterexample(statement, {"\u0445": -1}, theorems=[rules.square(x - y)])
    run = check_in_lean(sospf.to_lean(Certificate([*capturing_claims, unassigned])))
    assert run.returncode == 0, run.stdout[:3000]
    assert len(list_accepted_theorems(run)) == 3


def test_every_format_spells_out_an_ambiguous_name():
    expectation = Expectation("\u0415", 2, [X], [])
    theorem = rules.expect(rules.square(x), expectation)
    claim = Proof(Statement([expectation], theorem.conclusion), theorem)
    for text in (sospf.to_lean(claim), sospf.to_html(claim), sospf.check(claim)._repr_html_()):
        assert "\\u0415" in text
    latex = sospf.to_latex(claim)
    assert latex.index("\nthen\n") < latex.index("spelled") < latex.index(r"\end{lemma}")
