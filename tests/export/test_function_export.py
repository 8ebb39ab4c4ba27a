"""Roots, piecewise functions and logic in text, LaTeX, HTML and Lean."""

import shutil

import pytest

import sospf
from benchmarks.lean import check_in_lean, list_accepted_theorems

STATEMENTS = [
    ("sqrt(a*b) <= (a + b)/2", "a, b >= 0"),
    ("x = 0 or not (y != -3)", "x*(y + 3) = 0 or abs(x) <= 0"),
    ("min(a, b) + max(b, a) = a + b and 2^(1/3) < 3/2", ()),
]


@pytest.fixture(scope="module")
def certificate():
    return sospf.Certificate(sospf.prove(*statement).claim for statement in STATEMENTS)


def test_printed_formulas_read_back(certificate):
    for claim in certificate.claims:
        for formula in (*claim.statement.formulas, claim.statement.goal):
            assert sospf.read_statement(sospf.show(formula)).goal == formula
    assert sospf.show(certificate.claims[1].statement.goal) == STATEMENTS[1][0]


def test_typeset_formats_have_the_functions(certificate):
    latex, html = sospf.to_latex(certificate), sospf.to_html(certificate)
    assert all(command in latex for command in (r"\sqrt{", r"\sqrt[3]{", r"\lvert", r"\min", r"\lor", r"\lnot", r"\ne"))
    assert all(markup in html for markup in ("<msqrt>", "<mroot>", "≠"))


def test_an_algebraic_counterexample_is_typeset_and_refused_by_lean():
    evidence = sospf.prove("r <= 0", "r^2 = 3, r > 0").evidence
    assert r"\theta" in sospf.to_latex(evidence) and "θ" in sospf.to_html(evidence)
    with pytest.raises(sospf.InputError, match="irrational"):
        sospf.to_lean(evidence)


@pytest.mark.skipif(shutil.which("lean") is None, reason="`lean` is not on PATH (conda-forge: lean4)")
def test_lean_accepts_the_functions_and_rejects_a_changed_connective(certificate):
    text = sospf.to_lean(sospf.Certificate([*certificate.claims, certificate.claims[1]]))
    head, _, tail = text.rpartition("(x = 0) ∨")
    run = check_in_lean(f"{head}(x = 0) ∧{tail}")
    assert list_accepted_theorems(run) == ["claim1", "claim2", "claim3"], run.stdout[:3000]
