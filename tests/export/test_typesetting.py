"""LaTeX and HTML: real pdflatex, and an XML parser, are the judges."""

import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from flint import fmpz
from sospf.proofs.audit import audit

import sospf
from sospf.export.html import audit_to_html
from sospf.export.latex_notation import LatexNotation
from sospf.export.mathml import MathmlNotation, render_inline_math
from sospf.kernel import Certificate, Polynomial, Symbol, as_term
from sospf.language.inputs import read_term
from sospf.language.printing import show

CHILDREN = {"msub": 2, "msup": 2, "msubsup": 3, "mfrac": 2, "mover": 2}


@pytest.fixture(scope="module")
def all_claims(flat_proofs, cauchy_schwarz, other_claims):
    return Certificate([*flat_proofs.values(), cauchy_schwarz, *other_claims.values()])


def find_elements(page, tag):
    return [ElementTree.fromstring(found) for found in re.findall(rf"<{tag}[ >].*?</{tag}>", page, re.DOTALL)]


def assert_well_formed(page):
    formulas = find_elements(page, "math")
    assert formulas
    for element in (part for formula in formulas for part in formula.iter()):
        assert len(element) == CHILDREN.get(element.tag, len(element))
    assert not re.search(r'<script|<link|<img|src=|url\(|href="(?!#)|https?:', page)


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="`pdflatex` is not on PATH")
def test_pdflatex_sets_everything_within_the_margins(all_claims, tmp_path):
    text = sospf.to_latex(all_claims)
    assert text.isascii() and max(map(len, text.splitlines())) < 1000
    (tmp_path / "all.tex").write_text(text)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "all.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=600)
    log = (tmp_path / "all.log").read_text(encoding="latin-1")
    assert run.returncode == 0, log[-2000:]
    assert "Overfull" not in log and "Missing character" not in log


def test_a_lemma_has_its_hypotheses_and_its_goal(flat_proofs):
    lemma = sospf.to_latex(flat_proofs["equation"]).partition(r"\begin{lemma}")[2].partition(r"\end{lemma}")[0]
    assert re.fullmatch(r"\sFor all real \$x\$, if.*\$x\^\{2\} = x\$.*then.*\$x\^\{3\} = x\$.*", lemma, re.DOTALL)


def test_a_gram_matrix_that_is_not_written_as_squares_is_listed(flat_proofs):
    listed = " ".join(sospf.to_latex(flat_proofs["small gram"]).split())
    assert "has the basis $x + 1, \\allowbreak y$" in listed and "$-1, \\allowbreak 3$" in listed
    assert "Gram" not in sospf.to_latex(flat_proofs["square"])


def test_a_substitution_says_what_is_put_for_what(flat_proofs):
    written = re.sub(r"\\allowbreak|\\text|[\s{}]|\\[ ,\n]", "", sospf.to_latex(flat_proofs["for all"]))
    assert "substitutingin(1):x=xy,y=x+1" in written


def test_the_page_is_well_formed_and_offline(all_claims):
    page = sospf.to_html(all_claims)
    assert_well_formed(page)
    assert page.count("<section>") == len(all_claims.claims)


def test_the_graph_has_the_steps_of_the_written_proof(cauchy_schwarz):
    page = sospf.to_html(cauchy_schwarz)
    (graph,) = find_elements(page, "svg")
    titles = [node.find("text").text for node in graph.iter("g")]
    assert sorted(re.findall(r"\(\d+\)", " ".join(titles))) == sorted(set(re.findall(r"<i>(\(\d+\))", page)))
    assert "hypothesis 1" in titles
    assert len(list(graph.iter("path"))) == len(titles) - 1
    assert len({node.get("transform") for node in graph.iter("g")}) == len(titles)


def test_a_number_of_thousands_of_digits_survives(flat_proofs):
    digits, claim = str(fmpz(10) ** 4400 + 1), flat_proofs["huge number"]
    assert digits in sospf.to_lean(claim)
    assert digits in re.sub(r"\\allowbreak|\s", "", sospf.to_latex(claim))
    assert digits in re.sub(r"<[^>]*>", "", sospf.to_html(claim))


@pytest.mark.parametrize("kind", [LatexNotation, MathmlNotation])
def test_no_two_names_look_alike(kind):
    names = [
        "x1",
        "x_1",
        "x[1]",
        "x01",
        "mu",
        "μ",
        "x_1[2]",
        "x[1,2]",
        "x12",
        "o",
        "ο",
        "A",
        "Α",
        "e",
        "é",
        "ab",
        "a_b",
    ]
    notation = kind()
    assert len({show(as_term(Symbol(name)), notation) for name in names}) == len(names)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("x1^2 - mu*y_a", r"x_{1}^{2} - {\mu}\, y_{a}"),
        ("(a + b)^2/(a - 1)", r"\dfrac{( a + b )^{2}}{a - 1}"),
        ("a1[2]^2", "a_{1, 2}^{2}"),
        ("a - (b - c)", "a - ( b - c )"),
        ("my_long_name", r"\mathit{my\_long\_name}"),
    ],
)
def test_latex_spelling(text, latex):
    assert show(read_term(text), LatexNotation()) == latex


def test_a_wide_formula_can_break_inside_brackets_and_fractions():
    wide = as_term(Polynomial.from_sum(Polynomial.from_variable(f"x{k}") for k in range(60)))
    assert "frac" not in show(wide**2 / wide, LatexNotation())
    pieces = find_elements(render_inline_math(show(wide**2 / wide, MathmlNotation())), "math")
    assert max(len("".join(piece.itertext())) for piece in pieces) < 20


def test_the_audit_page_has_every_verdict_and_keeps_text_as_text():
    report = audit(["jv.fact16", "jv.fact17"])
    first = replace(report.findings[0], summary="<script>a & b</script>")
    page = audit_to_html(replace(report, findings=[first, *report.findings[1:]], problems=["<b>broken</b>"]))
    assert_well_formed(page)
    assert "&lt;script&gt;a &amp; b" in page and "&lt;b&gt;broken" in page
    for finding in report.findings:
        assert re.search(rf'<section id="{finding.id}">\n.*>{finding.verdict}</span>', page)
        assert all(exhibit.name in page for exhibit in finding.exhibits)
