import json
import subprocess
import sys

import pytest

import sospf
from sospf.compiler.relaxation import Relaxation
from sospf.export import notebook
from sospf.kernel import Polynomial

IN_IPYTHON = """
import json
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
import sospf
from sospf.kernel import Certificate, Proof, Statement, Symbol, as_term, rules
theorem = rules.square(as_term(Symbol("x")) - 1)
certificate = Certificate([Proof(Statement([], theorem.conclusion), theorem)])
things = theorem, theorem.conclusion, certificate, sospf.check(certificate)
print(json.dumps([shell.display_formatter.format(thing)[0] for thing in things]))
"""


def test_ipython_typesets_the_objects_of_the_kernel(tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    run = subprocess.run([sys.executable, "-c", IN_IPYTHON], capture_output=True, text=True, timeout=600, check=True)
    bundles = json.loads(run.stdout)
    assert len(bundles) == 4
    for bundle in bundles:
        assert "<mi>x</mi>" in bundle["text/html"]
        assert r"( x - 1 )^{2} \ge 0" in bundle["text/latex"]
        assert "(x - 1)^2 >= 0" in bundle["text/plain"]


def test_results_say_which_answer_they_are():
    proved, refuted = (sospf.prove(goal)._repr_html_() for goal in ("x^2 + 1 >= 2*x", "x^2 >= x"))
    assert "<i>proved" in proved and "<summary>Proof" in proved
    assert "<i>FALSE" in refuted and "<i>proved" not in refuted
    minimum = sospf.minimize("x^2 - 2*x")._repr_html_()
    assert "lower bound" in minimum and "<math>" in minimum


def test_a_failed_check_shows_no_proof():
    result = sospf.check(sospf.prove("x^2 >= 0").certificate, goal="x^2 >= 1")
    assert "INVALID" in result._repr_html_() and "<math>" not in result._repr_html_()
    assert result._repr_latex_() is None


def test_a_system_and_its_size_report():
    system = sospf.System({"<ball>": "x^2 + y^2 <= 1"}, "x*y")
    assert "&lt;ball&gt;" in system._repr_html_() and "minimize" in system._repr_html_()
    assert r"x^{2} + y^{2} \le 1" in system._repr_latex_()
    relaxation = Relaxation(system, degree=2)
    assert relaxation._repr_html_().count("<tr>") == len(relaxation.report.format_table())


def test_a_long_sum_is_cut_short_and_says_so():
    shown = notebook.format_html(Polynomial.from_sum(Polynomial.from_variable(f"x{k}") for k in range(5000)))
    assert len(shown) < 20_000 and "4,960" in shown
