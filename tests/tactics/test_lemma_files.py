"""The steps of lemma files are checked, and their outlines are shown and cannot be forged."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import sospf
from sospf import Lemma, Statement, Sum, boolean, counterexample, dot, holder, indices, variable, variables
from sospf.cli.main import main
from sospf.export.notebook import format_html
from sospf.language.inputs import read_lemma_goal
from sospf.language.outline_printer import format_argument
from sospf.tactics.lemma_files import FailedStepError, prove_lemma_file

ROOT = Path(__file__).parents[2]
CHAIN = """sets n, d
parameters X[n,d], eps
variables w[n], u[d]
given boolean: for all i in n: w[i]^2 = w[i]
given spread: for all v[d]: sum_i dot(X[i], v)^2 <= eps*norm(v)^2
let W = sum_i w[i]
prove (sum_i w[i]*dot(X[i], u))^2
   <= W*sum_i w[i]*dot(X[i], u)^2   by Hölder
   <= W*sum_i dot(X[i], u)^2        by boolean
   <= eps*W*norm(u)^2               by spread(v = u)
"""


def prove_text(text):
    return prove_lemma_file(read_lemma_goal(text))


def test_prove_and_check_take_a_lemma_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("true.sos").write_text(CHAIN, encoding="utf-8")
    Path("false.sos").write_text(CHAIN.replace("<= eps*W", "<= eps/2*W"), encoding="utf-8")
    assert main(["prove", "true.sos", "-o", "true.json"]) == 0
    assert "<= eps*W*‖u‖^2   by (boolean), (spread) at v = u" in capsys.readouterr().out
    assert main(["check", "true.json", "--goal", "true.sos"]) == 0
    assert main(["check", "true.json", "--goal", "false.sos"]) == 1
    capsys.readouterr()
    assert main(["prove", "false.sos", "--json"]) == 3
    report = json.loads(capsys.readouterr().out)
    assert report["failed_line"] == 10 and report["notes"][0].startswith("false.sos, line 10: <= eps/2*W")
    assert not sospf.prove("true.sos", degree=2)


@pytest.mark.parametrize(
    ("text", "control"),
    [
        (
            "parameters c\nvariables x\ngiven c > 0\ngiven h: c*x >= c\nprove x >= 1 by divide(c), h",
            ("c > 0", "c >= 0"),
        ),
        ("variables x, y\ngiven a: x >= 1\ngiven b: y >= 1\nprove x*y + 1 >= x + y by a*b", ("+ 1 >=", ">=")),
        ("exponents t\nvariables x\ngiven h: x >= 1\nprove x^t >= 1 by h^t", ("x >= 1", "x >= 0")),
        ("exponents t\nparameters c\ngiven c > 0\nprove (1 + c)^t >= 1 + t*c by induction(t)", ("t*c", "2*t*c")),
        ("variables x\nhave a: x^2 + 1 > 2x - 1\nprove x^2 + 3 >= x^2 + 1 > 2x - 1 by a", ("+ 3", "+ 0")),
        (
            "variables x\ngiven h: x^3 >= x^2\nsuppose low: x <= 0\nhave a: x^2 <= 0 by low, h\n"
            "prove x^2 <= x^4 by cases(x), a, h",
            ("cases(x), ", ""),
        ),
    ],
)
def test_each_kind_of_reason_proves_its_step_and_not_a_control(text, control):
    assert sospf.check(prove_text(text), goal=text)
    with pytest.raises(FailedStepError, match="line"):
        prove_text(text.replace(*control).replace("a, h", "a"))


def test_a_used_lemma_needs_its_hypotheses(tmp_path):
    (tmp_path / "cube.sos").write_text("variables x\ngiven h: x >= 0\nprove x^3 >= 0 by h")
    text = 'use "cube.sos"\nvariables y\ngiven y >= 1\nprove (y - 1)^3 >= 0 by cube(x = y - 1)'
    (path := tmp_path / "main.sos").write_text(text)
    assert "by lemma cube" in format_argument(prove_text(path))
    path.write_text(text.replace("y >= 1", "y >= 0"))
    with pytest.raises(FailedStepError, match=r"main\.sos, line 4"):
        prove_text(path)


def test_every_format_shows_the_outline_or_the_kernel_steps():
    proof = sospf.check(prove_text(CHAIN)).certificate.claims[0]
    latex, html = sospf.to_latex(proof), sospf.to_html(proof)
    assert r"by H\"older" in latex and r"\begin{align*}" in latex and r"\varepsilon" in latex and r"\ge" not in latex
    assert "by Hölder" in html and "ε" in html and "by Hölder" in format_html(proof)
    for export in sospf.to_latex, sospf.to_html:
        assert "summing" in export(proof, kernel_steps=True) and "summing" not in export(proof)


def test_a_proof_in_python_has_an_outline():
    (p, x), (i,) = variables("p x", "n"), indices("i", "n")
    lemma = Lemma(boolean(p))
    chain = lemma.chain(dot(p, x) ** 4).le(Sum(p) ** 3 * dot(p, x**4), holder(lemma, i, p, x, 4))
    lines = format_argument(lemma.qed(chain.le(Sum(p) ** 3 * Sum(x**4)))).split("\n")
    assert len(lines) == 3 and re.fullmatch(r" +<= .* by Hölder, \(H1\)", lines[1])


@pytest.mark.parametrize(
    ("role", "change"),
    [
        ("fact", lambda note: {"name": "triangle"}),
        ("fact", lambda note: {"steps": [0]}),
        ("chain", lambda note: {"steps": note["steps"][:-1]}),
        ("chain", lambda note: {"mirrored": False}),
        ("chain", lambda note: {"name": "spread"}),
        ("definition", lambda note: {"name": "eps"}),
        ("statement", lambda note: {"name": r"\input{x}"}),
        ("statement", lambda note: {"claim": 1}),
    ],
)
def test_a_forged_note_makes_the_certificate_invalid(role, change):
    document = json.loads(sospf.Certificate([prove_text(CHAIN)]).to_json())
    assert sospf.check(json.dumps(document))
    note = next(note for note in document["notes"] if note["role"] == role)
    note.update(change(note))
    assert "note" in sospf.check(json.dumps(document)).error


def test_a_counterexample_prints_vectors_and_matrices():
    A, x = variable("A", "d", "d"), variable("x", "d")
    claim = counterexample(Statement([], x @ A @ x >= 0), {"d": 2}, {"A": [[1, 2], [3, -9]], "x": [0, 1]})
    assert "A = [[1, 2], [3, -9]]" in sospf.show(claim) and "x = [0, 1]" in sospf.show(claim)
    assert r"\begin{pmatrix}" in sospf.to_latex(claim) and "<mtable>" in sospf.to_html(claim)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_lemma_20_exports_to_two_pages(tmp_path):
    latex = sospf.to_latex(sospf.check(ROOT / "proofs/certificates/lemma20/means.json"))
    (tmp_path / "lemma.tex").write_text(latex)
    command = ["pdflatex", "-interaction=nonstopmode", "lemma.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert latex.count("\n") <= 200 and re.search(r"\([12] pages?,", log) and "Overfull" not in log
