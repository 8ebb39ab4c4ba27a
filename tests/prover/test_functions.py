"""`prove` on roots, piecewise functions and logic. Each theorem has a false variant that must be refuted."""

from fractions import Fraction

import pytest
import sympy as sp

import sospf
from sospf import InputError, prove

HOLDER_SUM = "a/sqrt(a^2 + 8*b*c) + b/sqrt(b^2 + 8*c*a) + c/sqrt(c^2 + 8*a*b)"
NORM_SUM = "sqrt(a^2 + a*b + b^2) + sqrt(b^2 + b*c + c^2) + sqrt(c^2 + c*a + a^2)"
# A true goal, a false goal, and their hypotheses.
PAIRS = [
    ("sqrt(a*b) <= (a + b)/2", "sqrt(a*b) <= (a + b)/3", "a, b >= 0"),
    ("x^(1/3) <= (x + 2)/3", "x^(1/3) <= (x + 1)/3", "x >= 0"),
    ("x^(-3/2) + 3*x/2 >= 5/2", "x^(-3/2) + 3*x/2 > 5/2", "x > 0"),
    ("sqrt(x + 1/x) >= sqrt(2)", "sqrt(x + 1/x) >= 3/2", "x > 0"),
    ("x^2 + 1 >= k*x or k > 2", "x^2 + 1 >= k*x", "k >= sqrt(2)"),
    ("k^2 >= 2*k + 1", "k^2 >= 2*k + 1.01", "k >= 1 + sqrt(2)"),
    ("1/x^2 <= 3", "1/x^2 <= 2.99", "x > 0, 1/x <= sqrt(3)"),
    ("sqrt(a) + sqrt(b) <= 3 + a*b", "sqrt(a) + sqrt(b) <= 1.9 + a*b", "0 <= a <= 4, 0 <= b <= a"),
    ("sqrt(a) + sqrt(b) >= 2*sqrt(2)", "sqrt(a) + sqrt(b) >= 2.83", "a, b > 0, a*b = 4"),
    ("sqrt(10^400*a + b) + sqrt(c + d) >= 0", "sqrt(10^400*a + b) + sqrt(c + d) >= 1", "a, b, c, d >= 0"),
    ("sqrt(x^2) = abs(x)", "sqrt(x^2) = x", ()),
    ("sqrt(2) + sqrt(3) < 3.15", "sqrt(2) + sqrt(3) < 3.14", ()),
    ("sqrt(x + sqrt(x)) <= sqrt(x) + 1/2", "sqrt(x + sqrt(x)) <= sqrt(x) + 2/5", "x >= 0"),
    ("sqrt(2)*sqrt(3) = sqrt(6)", "sqrt(2)*sqrt(3) = sqrt(7)", ()),
    (f"{HOLDER_SUM} >= 1", f"{HOLDER_SUM} >= 1.001", "a, b, c > 0"),
    (f"{NORM_SUM} >= sqrt(3)*(a + b + c)", f"{NORM_SUM} >= sqrt(3.01)*(a + b + c)", "a, b, c >= 0"),
    ("|x + y| <= |x| + |y|", "|x - y| <= ||x| - |y||", ()),
    ("min(a, b, c) <= (a + b + c)/3", "max(a, b, c) <= (a + b + c)/3", ()),
    ("1/max(a, b) <= 2/(a + b)", "1/min(a, b) <= 2/(a + b)", "a, b > 0"),
    ("|a/b| + |b/a| >= 2", "|a/b| + |b/a| >= 2.01", "a != 0, b != 0"),
    ("max(a/b, b/c, c/a) >= 1", "min(a/b, b/c, c/a) >= 1", "a, b, c > 0"),
    ("x != 0", "x != 2", "x*y = 1"),
    ("x^2 > 0", "x > 0", "x != 0"),
    ("x = 0 or y = 0", "x = 0 and y = 0", "x*y = 0"),
    ("x^2 >= 1", "x >= 1", "x >= 1 or x <= -1"),
    ("not (x > 1 and y > 1)", "not (x > 1 or y > 1)", "x + y <= 2"),
    ("x < 0 or sqrt(x) <= x + 1/4", "x < 0 or sqrt(x) <= x + 1/5", ()),
    ("-1 <= x <= 1", "0 <= x <= 1", "not (x^2 > 1)"),
    ("r > 1", "r <= 0", "r^2 = 3, r > 0"),
    ("x > 1", "x < 1", "x^5 = x + 1"),
    ("x*y < 3", "x*y < 2", "x^2 = 2, y^2 = 3"),
    ("x^2 != -2", "x^2 != 2", ()),
    ("x^4*y^2 + x^2*y^4 + 1 >= 3*x^2*y^2", "x^4*y^2 + x^2*y^4 + 1 > 3*x^2*y^2", "x >= 0 or y >= 0"),
]


@pytest.mark.parametrize(("true_goal", "false_goal", "given"), PAIRS)
def test_a_theorem_is_proved_and_its_false_variant_refuted(true_goal, false_goal, given):
    result = prove(true_goal, given)
    assert result.status == "proved" and "proved" in repr(result)
    assert sospf.check(result, goal=true_goal, given=given)
    assert not sospf.check(result, goal=false_goal, given=given)
    refutation = prove(false_goal, given)
    assert refutation.status == "refuted" and "FALSE" in repr(refutation)
    assert sospf.check(refutation.evidence) and refutation.to_json()["counterexample"] is not None


@pytest.mark.parametrize("goal", ["sqrt(x) >= 0", "sqrt(x)^2 = x", "sqrt(x) - sqrt(x) = 0", "(x^3)^(1/3) = x"])
def test_a_root_needs_a_nonnegative_argument(goal):
    result = prove(goal, timeout=3)
    assert result.status == "unknown" and "not shown to be nonnegative" in " ".join(result.notes)
    assert prove(goal, "x >= 0")


def test_an_irrational_counterexample_is_an_exact_sympy_number():
    assert prove("r <= 0", "r^2 = 3, r > 0").counterexample == {"r": sp.sqrt(3)}
    assert prove("sqrt(x) < 1", "x = 2").counterexample == {"x": Fraction(2)}


def test_sympy_functions_and_connectives_read_as_the_text_does():
    x, y = sp.symbols("x y")
    goal = (sp.Max(x, y) <= sp.sqrt(x**2 + y**2) + sp.Abs(y)) | ~(sp.Ne(x, 0) & (y > 1))
    assert prove(goal)
    assert prove(sp.Implies(x > 1, x**2 > 1))
    assert prove(sp.Implies(x**2 > 1, x > 1)).status == "refuted"


@pytest.mark.parametrize("goal", ["abs(x) >= x", "x^2 + sqrt(2) >= 0"])
def test_a_plain_proof_cannot_be_requested(goal):
    with pytest.raises(InputError, match="plain SoS"):
        prove(goal, degree=2)


def test_a_lemma_step_uses_the_definitions_of_functions():
    u, v = sospf.variables("u v", "d")
    lemma = sospf.Lemma()
    squared = lemma.have(sospf.dot(u, v) ** 2 <= sospf.norm2(u) * sospf.norm2(v))
    norms = sospf.sqrt(sospf.norm2(u)) * sospf.sqrt(sospf.norm2(v))
    proof = lemma.qed(sospf.dot(u, v) <= norms, squared)
    assert sospf.check(proof) and not proof.theorem.plain
    with pytest.raises(sospf.ProofError):
        sospf.Proof(sospf.Statement([], 2 * sospf.dot(u, v) <= norms), proof.theorem)
