import itertools
import json
import math
import pickle
import random
import re
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction

import pytest
import sympy

import sospf
from benchmarks.problems import load_problems
from benchmarks.problems.graphs import build_paley_edges, build_stable_set
from sospf.cli.main import main
from sospf.kernel import LimitError, Unbounded
from sospf.language.inputs import read_formulas, read_polynomial, read_term
from sospf.optimization import bound_search
from sospf.optimization.bound_certifier import BoundCertifier
from sospf.optimization.bound_report import BoundReport, NumericalResults
from sospf.optimization.minimize import replay_bound_report
from sospf.prover.errors import InconsistencyError
from sospf.prover.syntactic_bound import derive_syntactic_bound

TIMEOUT = 600
MOTZKIN = "x^4*y^2 + x^2*y^4 - 3*x^2*y^2 + 1"
TRIANGLE = "x*y + y*z + x*z", ["x^2 = 1", "y^2 = 1", "z^2 = 1"]


def minimize(*arguments, **options):
    return sospf.minimize(*arguments, **{"timeout": TIMEOUT} | options)


def create_certifier(objective, given):
    return BoundCertifier(read_term(objective), read_formulas(given), maximize=False)


def evaluate_at(polynomial, point):
    total = Fraction(0)
    for monomial, coefficient in polynomial.terms.items():
        term = Fraction(str(coefficient))
        for name in monomial:
            term *= Fraction(point[name])
        total += term
    return float(total)


def assert_solved(objective, given, minimum, **options):
    """The bound is tight, its certificate proves it and nothing more, and every minimiser is one."""
    result = minimize(objective, given, **options)
    slack = 1e-4 * max(1, abs(minimum))
    assert result and result.status == "bounded"
    assert minimum - slack <= result.lower_bound <= minimum + slack / 100
    assert result.estimate == pytest.approx(minimum, abs=slack)
    polynomial = read_polynomial(objective)
    assert sospf.check(result.certificate, read_term(objective) >= result.lower_bound, given).valid
    assert not sospf.check(result.certificate, read_term(objective) >= result.lower_bound + 1, given).valid
    assert result.minimizers
    for point in result.minimizers:
        assert evaluate_at(polynomial, point) == pytest.approx(minimum, abs=slack)
        for hypothesis in read_formulas(given):
            excess = evaluate_at(hypothesis.polynomial, point)
            assert (-abs(excess) if hypothesis.relation == "=" else excess) > -1e-6
    return result


def round_minimizers(result):
    return [tuple(round(x, 5) for x in point.values()) for point in result.minimizers]


@pytest.mark.parametrize("problem", load_problems("minimize"), ids=lambda problem: problem["name"])
def test_the_published_problems(problem):
    assert_solved(problem["objective"], problem["given"], problem["minimum"])


@pytest.mark.parametrize(
    "objective, given, minimum",
    [
        ("7/3", [], 7 / 3),
        ("x - x", [], 0),
        ("0", ["x >= 0"], 0),
        ("x + 2*y", ["x + y >= 1", "x >= 0", "y >= 0"], 1),
        ("-x^2", ["-2 <= x <= 2"], -4),
        ("-x*y*z", ["x + 2*y + 2*z <= 72", "x >= 0", "y >= 0", "z >= 0"], -3456),
        ("x + y", ["x*y >= 1", "x >= 0", "y >= 0"], 2),
        ("x^2 - 2*10^6*x + 10^12 + 1.23456", [], 1.23456),
        ("10^12*(x^4 - 2*x^2)", [], -1e12),
        ("x*y", ["1000 <= x <= 1001", "-0.002 <= y <= 0.001"], -2.002),
        ("-3*a - 4*b - 5*c - 6*d", ["2*a + 3*b + 4*c + 5*d <= 8", "a^2 = a", "b^2 = b", "c^2 = c", "d^2 = d"], -10),
    ],
)
def test_degenerate_and_badly_scaled_problems(objective, given, minimum):
    assert_solved(objective, given, minimum)


@pytest.mark.parametrize("seed", range(4))
def test_random_boolean_problems_agree_with_enumeration(seed):
    rng, names = random.Random(seed), "abcdef"
    objective = " + ".join(f"({rng.randint(-9, 9)})*{x}*{y}" for x, y in itertools.combinations(names, 2))
    points = (dict(zip(names, signs, strict=True)) for signs in itertools.product((-1, 1), repeat=6))
    minimum = min(evaluate_at(read_polynomial(objective), point) for point in points)
    assert_solved(objective, [f"{x}^2 = 1" for x in names], minimum)


@pytest.mark.parametrize("shifted", [0, 1], ids=["definite", "singular"])
def test_expanded_rosenbrock_function(shifted):
    squares = " + ".join(f"100*(x{i} - x{i - 1}^2)^2 + (1 - x{i - shifted})^2" for i in range(2, 201))
    result = assert_solved(read_polynomial(squares), [], 0)
    assert "written" not in result.attempts[0]


def test_a_minimiser_is_assembled_from_cliques():
    rng = random.Random(0)
    couplings = [rng.choice([-3, -1, 2]) for _ in range(99)]
    objective = " + ".join(f"({c})*x{i}*x{i + 1}" for i, c in enumerate(couplings))
    assert_solved(objective, [f"x{i}^2 = 1" for i in range(100)], -sum(map(abs, couplings)))


@pytest.mark.parametrize("solver", ["clarabel", "scs", "splitting", "interior"])
def test_every_solver_gives_a_certified_bound(solver):
    result = assert_solved("x + y", ["x^4 + y^4 <= 1"], -(2**0.75), solver=solver)
    assert solver in result.attempts[0]


def test_two_minimisers_are_found_and_not_their_mean():
    assert round_minimizers(assert_solved("(x^2 - 4)^2 + (y - x)^2", [], 0)) == [(-2, -2), (2, 2)]


def test_a_curve_of_minimisers_gives_checked_points():
    assert all(x * y == 0 for x, y in round_minimizers(assert_solved("x^2*y^4", [], 0)))


def test_a_tiny_objective_does_not_make_every_point_a_minimiser():
    assert round_minimizers(minimize("(x^4 - 3*x^2 + x)/10^9")) == [(-1.30084,)]


def test_the_pseudo_expectation_of_a_relaxation_that_is_not_tight():
    weak = minimize(*TRIANGLE, degree=2)
    assert weak.lower_bound == Fraction(-3, 2)
    assert [weak.pseudo_expectation(p) for p in ("1", "x^2", "x*y")] == pytest.approx([1, 1, -0.5], abs=1e-6)
    assert not weak.minimizers
    assert weak.best_value == pytest.approx(-1)
    assert minimize(*TRIANGLE, degree=4).lower_bound == minimize(*TRIANGLE).lower_bound == -1


def test_the_pseudo_expectation_is_in_the_users_variables():
    expectation = minimize("(x - 130)^2 - y", ["100 <= x <= 200", "(y - 7)^2 <= 1/10000"]).pseudo_expectation
    assert [expectation(p) for p in ("x", "y", "x*y")] == pytest.approx([130, 7.01, 911.3], rel=1e-4)
    assert expectation.mean(["x", "y"]) == pytest.approx([130, 7.01], rel=1e-4)
    assert expectation.moments["x",] == pytest.approx(130, rel=1e-4)


def test_motzkin_is_never_called_unbounded():
    plain = minimize(MOTZKIN, degree=6)
    assert (plain.status, plain.lower_bound, plain.estimate, plain.minimizers) == ("unknown", None, None, [])
    assert round_minimizers(assert_solved(MOTZKIN, [], 0)) == [(-1, -1), (-1, 1), (1, -1), (1, 1)]


def test_a_point_where_a_strict_hypothesis_fails_is_no_minimiser():
    result = minimize("x", "x > 0")
    assert result.lower_bound == 0
    assert all(point["x"] > 0 for point in result.minimizers)


@pytest.mark.parametrize(
    "objective, given",
    [
        ("x", ["x^2 + 1 <= 0"]),
        ("x*y", ["x^2 + y^2 <= 1", "x + y >= 2"]),
        ("y^3", ["x = 1", "x = 2"]),
        ("x", ["x > 0", "x <= 0"]),
        ("x^2", ["1 <= 0"]),
    ],
)
def test_infeasible_comes_with_a_certificate(objective, given):
    result = minimize(objective, given)
    assert (result.status, result.lower_bound, result.minimizers) == ("infeasible", None, [])
    assert not result
    assert sospf.check(result.certificate, "0 > 0", given).valid


def test_a_barely_feasible_problem_is_not_called_infeasible():
    assert_solved("x*y", ["x^2 + y^2 <= 2", "x + y >= 2 - 1/10^9"], 1)


@pytest.mark.parametrize(
    "objective, given",
    [
        ("x^2*y + x^2 + y^2 + 1", []),
        ("x^2 + y^2 - 2.0001*x*y", []),
        ("(y - x^2 - x)^2 - x", []),
        ("-x", ["x*y = 6", "x >= 0"]),
        ("-x", ["y^2 = x^3"]),
        ("-x - y", ["3*x - 7*y <= 2", "7*y - 3*x <= 5", "x >= 0"]),
        ("x*z", ["x^2 + y^2 = 2"]),
        ("-s", ["1 < x < 2", "s >= x"]),
    ],
)
def test_unbounded_comes_with_a_curve(objective, given):
    result = minimize(objective, given)
    assert (result.status, result.lower_bound, result.estimate) == ("unbounded", None, None)
    assert not result
    [claim] = result.certificate.claims
    assert isinstance(claim, Unbounded)
    far = {x: sum(Fraction(str(c)) * Fraction(10**9) ** k for k, c in path.items()) for x, path in claim.curve.items()}
    assert evaluate_at(read_polynomial(objective), far) < -1e3
    assert all(evaluate_at(hypothesis.polynomial, far) >= 0 for hypothesis in read_formulas(given))


@pytest.mark.parametrize(
    "text, bound",
    [
        ("1 + 100*(y - x^2)^2 + (1 - x)^2", 1),
        ("(2 + (x - y)^4)*(3 + x^2*y^2)/2 - 5", -2),
        ("(x - y)^2 - x^2", None),
        ("(x^2 - 1)*(y^2 - 1)", None),
        ("(x + 1)^3", None),
    ],
)
def test_syntactic_bound(text, bound):
    found = derive_syntactic_bound(read_term(text))
    assert (found and found[1]) == bound
    assert not found or found[0].conclusion.polynomial == read_polynomial(text) - bound


def test_sympy_input_and_pickled_result():
    x = sympy.Symbol("x")
    result = pickle.loads(pickle.dumps(minimize(x**2 - 4 * x + 9, [x >= 3])))
    assert (result.lower_bound, result.minimizers) == (6, [{"x": 3}])
    assert result.pseudo_expectation(x) == pytest.approx(3, abs=1e-5)


def test_a_bound_of_thousands_of_digits_prints_and_saves(tmp_path):
    result = minimize("(x - 1)^2 + 1/10^5000")
    result.save(tmp_path / "long.json")
    assert result.to_json()["lower_bound"] == "1/1" + "0" * 5000
    assert "0" * 5000 in str(result)
    assert sospf.check(tmp_path / "long.json").valid


@pytest.mark.parametrize(
    "problem, status, other_problem",
    [
        (("x^2", ["x >= 1"]), "bounded", ("x^2", [])),
        (("x^2", []), "bounded", ("x^2 - x", [])),
        (("x", ["x^2 <= -1"]), "infeasible", ("x", ["x^2 <= 1"])),
        (("x", []), "unbounded", ("x", ["x >= 0"])),
        (("x", []), "unbounded", ("x^2", [])),
    ],
)
def test_the_replay_rejects_a_certificate_of_another_problem(problem, status, other_problem):
    report = BoundReport(NumericalResults(), minimize(*problem).certificate.to_json())
    assert replay_bound_report(create_certifier(*problem), report).status == status
    with pytest.raises(InconsistencyError):
        replay_bound_report(create_certifier(*other_problem), report)


def test_the_timeout_gives_unknown():
    result = minimize(MOTZKIN, timeout=1e-4)
    assert not result and result.status == "unknown"
    assert "timeout" in result.advice


@pytest.mark.parametrize(
    "objective, options, message",
    [
        ("x^4", {"degree": 2}, "degree 2 is too low"),
        ("x^2 + 10^400", {}, "rescale"),
        ("1/x", {}, "divide by a variable"),
        ("x^2", {"solver": "sedumi"}, "unknown solver"),
        ("x^2", {"tolerance": 0}, "tolerance"),
        ("x^2", {"timeout": -1}, "timeout"),
    ],
)
def test_invalid_input_raises_input_error(objective, options, message):
    with pytest.raises(sospf.InputError, match=message):
        minimize(objective, **options)


def test_a_relaxation_over_the_size_limit_is_rejected_with_its_size():
    ball = " + ".join(f"x{i}^2" for i in range(30)) + " <= 1"
    with pytest.raises(LimitError, match="too large"):
        minimize("x0", ball, degree=20)


def run_command(capsys, *arguments):
    code = main([*arguments, "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_the_command_writes_a_certificate_that_checks(capsys, tmp_path):
    path, disc = str(tmp_path / "bound.json"), ("--given", "x^2 + y^2 <= 1")
    code, answer = run_command(capsys, "minimize", "x*y", *disc, "-o", path)
    assert (code, answer["status"], answer["lower_bound"], len(answer["minimizers"])) == (0, "bounded", "-1/2", 2)
    assert answer["estimate"] == pytest.approx(-0.5)
    assert run_command(capsys, "check", path, "--goal", "x*y >= -1/2", *disc)[0] == 0
    assert run_command(capsys, "check", path, "--goal", "x*y >= -1/2")[0] == 1


def test_the_command_exits_3_without_a_bound(capsys, tmp_path):
    code, answer = run_command(capsys, "minimize", MOTZKIN, "--degree", "6", "-o", str(tmp_path / "none.json"))
    assert (code, answer["status"], answer["lower_bound"]) == (3, "unknown", None)
    assert not list(tmp_path.iterdir())


def test_a_file_may_maximise(capsys, tmp_path):
    (tmp_path / "area.sos").write_text("given x + y = 4\nmaximize x*y\n")
    answer = run_command(capsys, "minimize", str(tmp_path / "area.sos"))[1]
    assert (answer["lower_bound"], answer["upper_bound"], answer["minimizers"]) == (None, "4", [{"x": 2, "y": 2}])
    assert answer["estimate"] == pytest.approx(4)
    assert main(["minimize", str(tmp_path / "area.sos")]) == 0
    assert capsys.readouterr().out.startswith("upper bound: 4 (certified")


@pytest.mark.skipif(shutil.which("csdp") is None, reason="csdp is not installed (Debian: coinor-csdp)")
def test_an_exported_objective_keeps_its_constant_and_sign(capsys, tmp_path):
    (tmp_path / "parabola.sos").write_text("minimize x^2 - 4*x + 9\n")
    exported = str(tmp_path / "parabola.dat-s")
    assert run_command(capsys, "relax", str(tmp_path / "parabola.sos"), "--degree", "2", "-o", exported)[0] == 0
    output = subprocess.run(["csdp", exported], capture_output=True, text=True, timeout=TIMEOUT).stdout
    assert float(re.search(r"Dual objective value: (\S+)", output)[1]) == pytest.approx(5, abs=1e-5)


@pytest.mark.parametrize(
    "objective, given, expected",
    [
        ("(x - 1)^10", [], [(1,)]),
        ("(x - 1.2345)^8 + 3", [], [(1.2345,)]),
        ("(x^2 - 2)^6", [], [(-(2**0.5),), (2**0.5,)]),
        ("(x - 1)^6 + (y + 2)^4", ["x + y <= 5"], [(1, -2)]),
    ],
)
def test_degenerate_minima_are_located_accurately(objective, given, expected):
    actual = [tuple(point.values()) for point in minimize(objective, given).minimizers]
    assert actual == [pytest.approx(point, abs=1e-6) for point in expected]


@pytest.mark.parametrize(
    "given",
    [
        ["x^2 > 0", "x^2 <= 0"],
        ["x^2 > 2", "x^2 = 2"],
        ["x + y > 1", "x + y <= 1", "x >= 0.3"],
        ["1 + 1/10^13 <= x <= 1"],
    ],
)
def test_hypotheses_that_hold_only_within_rounding_error_are_infeasible(given):
    result = minimize("x", given)
    assert (result.status, result.minimizers, result.best_point) == ("infeasible", [], None)


@pytest.mark.parametrize(
    "objective, given",
    [("x + y", ["x^2 + y^2 <= 3"]), ("x", ["3*x >= 1"]), ("-x", ["3*x <= 2"]), ("(x - 1)^2", ["x^4 = 0"])],
)
def test_printed_minimisers_satisfy_the_hypotheses_exactly(objective, given):
    lines = [line for line in str(minimize(objective, given)).splitlines() if line.startswith("minimiser")]
    assert lines
    for line in lines:
        point = dict(re.findall(r"(\w+) = ([^,]+)", line))
        for hypothesis in read_formulas(given):
            residual = evaluate_at(hypothesis.polynomial, point)
            assert residual == 0 if hypothesis.relation == "=" else residual >= 0


def test_an_estimate_lost_to_cancellation_is_omitted():
    result = minimize("x^4 - 2*10^6*x^2 + 10^12")
    assert (result.lower_bound, round_minimizers(result)) == (0, [(-1000,), (1000,)])
    assert result.estimate is None


def test_the_estimate_is_the_solvers_value():
    result = minimize("(x - 1)^10")
    assert any(f"gave {result.estimate:.10g}," in attempt for attempt in result.attempts)


def test_an_inaccurate_relaxation_gives_no_estimate_and_falls_back_to_a_lower_degree(monkeypatch):
    solve_numerically, certify_optimum = bound_search.solve_numerically, bound_search.certify_optimum

    def is_degree_four(program):
        return sum(block.size for block in program.blocks) > 4  # The basis at degree 2 is 1, x, y, z.

    def solve_inaccurately(program, *arguments):
        solution = solve_numerically(program, *arguments)
        return replace(solution, x=solution.x / 2, y=solution.y / 2) if is_degree_four(program) else solution

    def certify_degree_two_only(program, *arguments):
        return None if is_degree_four(program) else certify_optimum(program, *arguments)

    monkeypatch.setattr(bound_search, "solve_numerically", solve_inaccurately)
    monkeypatch.setattr(bound_search, "certify_optimum", certify_degree_two_only)
    monkeypatch.setattr(bound_search, "center_transform", lambda transform, *_: transform)  # No second solve.
    report = bound_search.BoundSearch(create_certifier(*TRIANGLE), 4, None, 1e-4, None, math.inf).find_bound()
    result = replay_bound_report(create_certifier(*TRIANGLE), report)
    assert (result.lower_bound, result.degree, result.best_value) == (Fraction(-3, 2), 2, -1)
    assert result.estimate is None and result.pseudo_expectation is None


def test_a_stable_set_gets_the_theta_bound_and_a_feasible_point():
    edges = build_paley_edges(29)
    result = sospf.minimize(*build_stable_set(29, edges), degree=2)
    assert -(29**0.5) * 1.0001 < result.lower_bound < -(29**0.5)
    assert result.best_value == -4
    assert all(result.best_point[f"x{i}"] * result.best_point[f"x{j}"] == 0 for i, j in edges)
