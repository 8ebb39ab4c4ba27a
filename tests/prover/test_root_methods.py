"""The methods for roots and piecewise functions. Each theorem has a false variant that must be refuted."""

import time

import pytest

import sospf
from sospf import prove, read_statement
from sospf.kernel import Formula, Polynomial, rules
from sospf.prover.functions import lifted_search
from sospf.prover.functions.decision import FunctionSearch
from sospf.prover.functions.lifting import Lifting
from sospf.prover.functions.samples import Samples
from sospf.prover.proving.termwise import prove_termwise
from sospf.prover.replay import assume_halves, cut_hypothesis
from sospf.prover.scheduler import decide_polynomial
from sospf.prover.symmetries import find_symmetries

BOUNDS, SQUARING = "bounds on the roots", "squaring"
POSITIVE, NONNEGATIVE = "a, b, c > 0", "a, b, c >= 0"


def format_cyclic_sum(term):
    return " + ".join(term.format(*names) for names in ("abc", "bca", "cab"))


RATIO_SUM = format_cyclic_sum("sqrt({0}/({1} + {2}))")
# A goal with a placeholder, the values that make it true and false, the hypotheses, and the method that proves it.
CASES = {
    "strict goal": (RATIO_SUM + " > {}", "2", "2.01", POSITIVE, BOUNDS),
    "cyclic symmetry only": (
        format_cyclic_sum("sqrt({0}/({0} + 2*{1} + {2}))") + " <= {}",
        "3/2",
        "1.49",
        POSITIVE,
        BOUNDS,
    ),
    "zeros of the radicands on the boundary": (
        format_cyclic_sum("sqrt({0}^2 + 3*{0}*{1} + 3*{0}*{2} + 2*{1}*{2})") + " >= {}*sqrt(a*b + b*c + c*a)",
        "4",
        "5.3",
        NONNEGATIVE,
        BOUNDS,
    ),
    "radicals that are irrational in different ways": (
        format_cyclic_sum("sqrt(1 + {0})") + " >= {}",
        "2 + sqrt(2)",
        "3.42",
        NONNEGATIVE + ", a + b + c = 1",
        BOUNDS,
    ),
    "upper bound on cube roots": (
        format_cyclic_sum("(2*{0} + {1})^(1/3)") + " <= {}^(1/3)",
        "54",
        "53",
        NONNEGATIVE + ", a + b + c = 2",
        BOUNDS,
    ),
    "lower bound on cube roots": (
        format_cyclic_sum("(2*{0}/({1} + {2}))^(2/3)") + " >= {}",
        "3",
        "3.01",
        POSITIVE,
        BOUNDS,
    ),
    "hypothesis with denominators": (
        format_cyclic_sum("sqrt({0} - 1)") + " <= {}*sqrt(a + b + c)",
        "1",
        "0.9",
        "a, b, c > 1, 1/a + 1/b + 1/c = 2",
        BOUNDS,
    ),
    "equation between two forms": (
        format_cyclic_sum("sqrt(2*{0} + {1} + {2})") + " >= {}",
        "6",
        "6.01",
        POSITIVE + ", a*b + b*c + c*a = a + b + c",
        BOUNDS,
    ),
    "root of a number in a radicand": (
        format_cyclic_sum("sqrt({0}^2 + sqrt(2)*{0}*{1} + {1}^2 + {2}^2)") + " >= {}*(a + b + c)",
        "2",
        "2.2",
        NONNEGATIVE,
        BOUNDS,
    ),
    "root of a number as a coefficient": (
        "(a + b + c)^3 >= {}*(a - b)*(b - c)*(c - a)",
        "6*sqrt(3)",
        "6*sqrt(3.1)",
        NONNEGATIVE,
        SQUARING,
    ),
    "three square roots": (
        "sqrt(a^2 + b^2) + sqrt(c^2 + d^2) >= {}*sqrt((a + c)^2 + (b + d)^2)",
        "1",
        "1.01",
        (),
        SQUARING,
    ),
    "two roots of different orders": (
        "((a + b)*(b + c)*(c + a))^(1/3) >= sqrt({}*(a*b + b*c + c*a))",
        "4/3",
        "1.34",
        POSITIVE,
        SQUARING,
    ),
    "absolute value of a rational function": (
        "abs(" + format_cyclic_sum("({0} - {1})/({0} + {1})") + ") < {}",
        "1/8",
        "1/30",
        "a + b > c, b + c > a, c + a > b",
        SQUARING,
    ),
}


@pytest.mark.parametrize(("goal", "true_value", "false_value", "given", "method"), CASES.values(), ids=list(CASES))
def test_a_method_proves_its_theorem_and_not_the_false_variant(
    monkeypatch, goal, true_value, false_value, given, method
):
    for name in "_FIRST_SQUARING_SECONDS", "_FIRST_RADICAL_SECONDS", "_FIRST_FACE_SECONDS":
        monkeypatch.setattr(lifted_search, name, 60)
    if method == BOUNDS:
        monkeypatch.setattr(lifted_search.LiftedSearch, "_squaring_plan", None)
    statement, log = read_statement(goal.format(true_value), given), []
    theorem = FunctionSearch(statement, time.monotonic() + 200, decide_polynomial, log.append).decide_statement()
    certificate = sospf.Certificate([sospf.Proof(statement, theorem)])
    assert log[-1].startswith(method) and sospf.check(certificate, goal=goal.format(true_value), given=given)
    assert "theorem claim" in sospf.to_lean(certificate) and r"\ge" in sospf.to_latex(certificate)
    assert prove(goal.format(false_value), given, timeout=60).status == "refuted"


def test_permuted_cases_share_one_proof():
    given = "a, b, c, d >= 0, a + b + c + d = 4"
    result = prove("a*b*c*d <= min(a, b, c, d)*64/27", given, timeout=60)
    assert result.status == "proved" and sum(": " in line and "proved" in line for line in result.tried) == 1
    assert prove("a*b*c*d <= min(a, b, c, d)*2", given, timeout=60).status == "refuted"


def test_a_piecewise_function_is_replaced_in_a_goal_with_roots():
    goal = format_cyclic_sum("sqrt({0}^2 + {1}^2)") + " >= {}*max(a, b, c)"
    assert prove(goal.format(2), NONNEGATIVE, timeout=60).status == "proved"
    assert prove(goal.format(2.01), NONNEGATIVE, timeout=60).status == "refuted"


def lift_statement(goal, given):
    statement = read_statement(goal, given)
    return Lifting(list(map(rules.assume, statement.formulas)), statement.goal, set("abc"), prove_termwise)


@pytest.mark.parametrize(
    ("term", "given", "order"),
    [("sqrt({1} + {2})/{0}", POSITIVE, 6), ("sqrt({0} + 2*{1})", POSITIVE, 3), ("sqrt({0})", POSITIVE + ", a >= b", 1)],
)
def test_the_symmetry_group_preserves_the_hypotheses_and_permutes_the_roots(term, given, order):
    lifting = lift_statement(format_cyclic_sum(term) + " >= 1", given)
    roots = {name: (lifting.lift_term(root.args[0]).expanded, 2) for name, root in lifting.functions.items()}
    assert len(find_symmetries(lifting.statement, roots)) == order


def test_samples_satisfy_an_equation_and_show_a_false_sign():
    lifting = lift_statement("sqrt(a) + b >= 0", "a, b >= 0, a^2 + b^2 = 2")
    samples, root = Samples(lifting, lifting.statement.formulas), Polynomial.from_variable("r1")
    assert len(samples) > 100
    assert not samples.has_violation(Formula(root**4, ">=", 0)) and not samples.has_violation(Formula(2, ">=", root**4))
    assert samples.has_violation(Formula(1, ">=", root))


def test_a_cut_removes_an_equation_only_with_a_proof_of_it():
    statement = read_statement("x^2 = 4", "x = 2, x = 3")
    (premise, other), equation = map(rules.assume, statement.formulas), statement.goal
    theorem = assume_halves(equation)
    proof = rules.scale(premise, premise.conclusion.difference + 4)
    assert cut_hypothesis(theorem, equation, proof).hypotheses == premise.hypotheses
    assert set(cut_hypothesis(theorem, equation, other).hypotheses) >= set(theorem.hypotheses)


def test_a_root_of_a_number_keeps_a_quadratic_proof_plain(monkeypatch):
    monkeypatch.setattr(lifted_search, "_FIRST_PLAIN_SECONDS", 60)
    statement = read_statement("x^2 + 2*y^2 + z^2 + w^2 >= 2*sqrt(2)*x*y")
    theorem = FunctionSearch(statement, time.monotonic() + 200, decide_polynomial, print).decide_statement()
    assert sospf.Proof(statement, theorem).theorem.plain
    assert prove("x^2 + 2*y^2 + z^2 + w^2 >= 2*sqrt(2.1)*x*y").status == "refuted"
