"""`sospf.prove` and `sospf.check`: the three statuses and their evidence."""

import pickle
from fractions import Fraction

import pytest
import sympy

import sospf
from sospf.kernel import Certificate, InputError, Polynomial
from sospf.language.inputs import read_statement
from sospf.language.proof_printer import build_outline
from sospf.language.tensors import variables
from sospf.prover.api import replay_search_report
from sospf.prover.errors import InconsistencyError
from sospf.prover.search_report import SearchReport

MOTZKIN = "16*x^4*y^2 + 4*x^2*y^4 - 12*x^2*y^2 + 1 >= 0"
NESBITT = "a/(b + c) + b/(c + a) + c/(a + b) >= 3/2"
SIGNS = ["x^2 = 1", "y^2 = 1", "z^2 = 1"]


def prove(goal, given=(), degree=None):
    return sospf.prove(goal, given, degree, timeout=300)


@pytest.mark.parametrize(
    ("goal", "given", "status"),
    [
        (MOTZKIN, [], "proved"),
        ("x^4 + x^2*y^2 - 2*x^2*y*z - 4*x*y*z^2 + y^2*z^2 + 4*z^4 >= 0", [], "proved"),
        ("(x - 2*y)^2 + (y - 3)^2 - 1/10^12 >= 0", [], "refuted"),
        ("x^2*y + x^2 + y^2 + 1 >= 0", [], "refuted"),
        ("7/3 >= 0", [], "proved"),
        ("-1/5 >= 0", [], "refuted"),
        ("(x + 1)^2 - x^2 - 2*x - 1 >= 0", [], "proved"),
        ("x - x > 0", [], "refuted"),
        ("-y^2 - 1 >= 0", ["x - 1 = 0", "x - 2 = 0"], "proved"),
        ("2 - x - y >= 0", ["x^2 = 1", "y^2 = 1"], "proved"),
        ("4 - x^2 >= 0", ["x + 2 >= 0", "2 - x >= 0"], "proved"),
        ("x^2 + t^2*x + t >= 0", [], "refuted"),
        ("x >= 1", ["y^2 == x^3 - x^2"], "refuted"),
    ],
)
def test_edge_cases_have_the_expected_status(goal, given, status):
    result = prove(goal, given)
    assert result.status == status
    assert bool(result) == (result.certificate is not None) == (result.counterexample is None) == (status == "proved")
    assert bool(sospf.check(result.evidence, goal, given)) == (status == "proved")


def test_degree_restricts_proofs_to_the_plain_system():
    assert not prove(MOTZKIN).plain
    unknown = prove(MOTZKIN, degree=6)
    assert (unknown.status, unknown.no_proof_at_degree, unknown.certificate) == ("unknown", 6, None)
    assert "multipliers" in repr(unknown)
    assert sospf.check(unknown.evidence) and not sospf.check(unknown.evidence, MOTZKIN)
    found = prove("2 - x - y >= 0", SIGNS[:2], degree=2)
    assert (found.status, found.degree, found.plain) == ("proved", 2, True)


@pytest.mark.parametrize(
    ("goal", "given", "low_degree", "sufficient_degree"),
    [
        ("x*y + y*z + x*z >= -1", SIGNS, 2, 4),
        ("4 - x^2 >= 0", ["-2 <= x <= 2"], 1, 2),
        ("x^3 >= 0", ["x >= 0"], 2, 3),
        ("x + y + z <= 1", ["x^2 = x", "y^2 = y", "z^2 = z", "x*y = 0", "y*z = 0", "x*z = 0"], 1, 2),
        ("a + b + c + d + e <= 2", [*(f"{v}^2 = {v}" for v in "abcde"), "a*b = b*c = c*d = d*e = e*a = 0"], 2, 4),
    ],
)
def test_a_pseudo_expectation_rules_out_a_degree(goal, given, low_degree, sufficient_degree):
    assert prove(goal, given, low_degree).no_proof_at_degree == low_degree
    assert prove(goal, given, sufficient_degree).status == "proved"


@pytest.mark.parametrize(
    ("goal", "given", "stronger"),
    [
        ("x^2 + x + 1e5000 >= 0", [], "x^2 + x + 1e-5000 >= 0"),
        ("1e-400*x^2 + 1e400*y^2 >= 2*x*y", [], "1e-400*x^2 + 1e400*y^2 >= 3*x*y"),
        ("x^2 <= 4e800", ["0 <= x <= 2e400"], "x^2 <= 3e800"),
        ("x^1000 + 1 > 0", [], "x^1000 > 0"),
    ],
)
def test_coefficients_outside_the_float_range(goal, given, stronger):
    assert prove(goal, given).plain
    assert prove(stronger, given).status == "refuted"


def test_contradictory_hypotheses_give_a_warning():
    assert "clash" in repr(prove("-y^2 - 1 >= 0", ["x = 1", "x = 2"]))
    assert "clash" in repr(prove("y >= 1", ["x >= x + 1", "z - z = 0"]))
    assert "clash" not in repr(prove("x >= 0", ["x = 17/5"]))


@pytest.mark.parametrize(
    ("goal", "given", "stronger"),
    [
        (NESBITT, "a, b, c > 0", NESBITT + " + 1e-12"),
        ("x + 1/x <= -2", "x < 0", "x + 1/x < -2"),
        ("x/(1 + x^2) <= 1/2", [], "x/(1 + x^2) <= 0.499"),
        ("x/y + y/x >= 2", "x*y > 0", "x/y + y/x > 2"),
        ("1/x^2 + (1/x)^3*x > 0", "x^2 > 0", "1/x^3 > 0"),
        ("1/(1/a + 1/b) <= (a + b)/4", "a, b > 0", "1/(1/a + 1/b) <= (a + b)/5"),
        ("a + b >= 4", ["a, b > 0", "1/a + 1/b = 1"], "a + b >= 4.001"),
        ("a + b >= 4e9", ["a, b > 0", "1e9/a + 1e9/b = 1"], "a + b >= 4.001e9"),
        ("x/x = 1", "x > 1", "1/x = 1"),
    ],
)
def test_rational_functions(goal, given, stronger):
    assert sospf.check(prove(goal, given), goal, given)
    assert prove(stronger, given).status == "refuted"


@pytest.mark.parametrize(
    ("goal", "given", "expected_hypothesis"),
    [(NESBITT, "a, b, c >= 0", "b + c > 0"), ("1/x - 1/x >= 0", [], "x^2 > 0")],
)
def test_a_denominator_that_can_vanish_gives_no_proof(goal, given, expected_hypothesis):
    result = prove(goal, given)
    assert result.status == "unknown"
    assert "A denominator is 0 at" in repr(result) and expected_hypothesis in repr(result)


def test_sympy_input_gives_exact_counterexamples():
    x, y = sympy.symbols("x y")
    assert prove(x + y <= sympy.Rational(3, 2), [x**2 + y**2 <= 1]).status == "proved"
    point = prove(x + y <= 1.414, x**2 + y**2 <= 1).counterexample
    assert point["x"] ** 2 + point["y"] ** 2 <= 1 and point["x"] + point["y"] > Fraction(1414, 1000)


@pytest.mark.parametrize(("goal", "degree"), [(MOTZKIN, None), (MOTZKIN, 6), ("x^2 >= x", None)])
def test_results_can_be_pickled(goal, degree):
    result = prove(goal, degree=degree)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.status, copy.counterexample, repr(copy)) == (result.status, result.counterexample, repr(result))


@pytest.mark.parametrize(
    ("goal", "given"), [("x^4 + y^4 + z^4 + w^4 >= 4*x*y*z*w", []), (MOTZKIN, []), (NESBITT, "a, b, c > 0")]
)
def test_printed_identities_hold(goal, given):
    steps = [step for step in build_outline(prove(goal, given).claim.theorem) if step.summands is not None]
    assert steps
    for step in steps:
        total = Polynomial({})
        for summand in step.summands:
            product = Polynomial.from_constant(summand.weight)
            for factor in summand.factors:
                product *= factor.expanded
            total += product
        assert total == step.theorem.conclusion.polynomial


def test_replay_rejects_a_certificate_of_another_statement():
    report = SearchReport(prove("x^2 + 1 >= x").evidence.to_json())
    assert replay_search_report(read_statement("x^2 + 1 >= x"), None, report, 0).status == "proved"
    with pytest.raises(InconsistencyError):
        replay_search_report(read_statement("x^2 >= x"), None, report, 0)
    with pytest.raises(InconsistencyError):
        replay_search_report(read_statement("x^2 >= 0"), None, SearchReport(prove("x^2 > 0").evidence.to_json()), 0)


def test_check_compares_the_goal_and_the_hypotheses(tmp_path):
    result = prove("x*y >= 0", "x, y >= 0")
    result.save(tmp_path / "proof.json")
    for source in (result, result.certificate, result.certificate.to_json(), tmp_path / "proof.json"):
        assert sospf.check(source).valid
    assert sospf.check(result, "0 <= y*x", ["y >= 0", "z >= 5", "x >= 0"])
    for goal, given in [("x*y >= 0", "x >= 0"), ("x*y > 0", "x, y >= 0"), ("x*y >= 1", "x, y >= 0"), ("x*y >= 0", [])]:
        verdict = sospf.check(result, goal, given)
        assert not verdict and not verdict.valid and verdict.statement is None and "INVALID" in repr(verdict)


def test_check_replays_an_object_that_was_changed_in_memory():
    certificate = Certificate(prove("x^2 + 1 >= x").certificate.claims)
    object.__setattr__(certificate.claims[0], "statement", read_statement("x^2 >= x"))
    assert not sospf.check(certificate)


def test_check_rejects_a_result_without_a_proof():
    with pytest.raises(InputError, match="there is none"):
        sospf.check(prove("x >= 0"))


@pytest.mark.parametrize(
    "options", [{"degree": -2}, {"degree": 2.5}, {"degree": 10**6}, {"timeout": 0}, {"timeout": "1"}]
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(InputError, match=next(iter(options))):
        sospf.prove("x^2 >= 0", **options)


def test_the_caller_does_not_expand_the_goal_after_a_timeout(monkeypatch):
    def raise_timeout(*arguments, **options):
        raise TimeoutError

    monkeypatch.setattr("sospf.runtime.search.run_isolated", raise_timeout)
    x = variables(" ".join(f"x{index}" for index in range(20)))
    # Expanding this raises LimitError, so only a caller that leaves it to the worker returns a result.
    result = sospf.prove(sum(x) ** 20 >= x[0])
    assert result.status == "unknown" and any("timeout" in note for note in result.notes)
