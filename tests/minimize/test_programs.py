import json
import pickle
from fractions import Fraction

import pytest
import sympy

import sospf
from sospf.language.inputs import read_term
from sospf.language.tensors import variables
from sospf.optimization import sos_program
from sospf.prover.errors import InconsistencyError
from sospf.prover.programs import lie_derivative

TIMEOUT = 600


def find_lyapunov_function(field, degree=2):
    x, y = variables("x y")
    program = sospf.SosProgram()
    function = program.polynomial("V", "x y", degree, lowest=2)
    program.require(function >= x**2 + y**2)
    program.require(lie_derivative(function, field) <= 0)
    return function, program.solve(TIMEOUT)


@pytest.mark.parametrize("degree", [2, 4, 10])
def test_a_lyapunov_function_is_found_and_proved(degree):
    field = {"x": "-x^3 + 2*y", "y": "-x - y^3"}
    function, solution = find_lyapunov_function(field, degree)
    assert solution and solution.status == "solved"
    found = solution(function)
    assert sospf.check(solution.certificate, found >= read_term("x^2 + y^2")).valid
    assert sospf.check(solution.certificate, lie_derivative(found, field) <= 0).valid


def test_an_unstable_system_has_no_lyapunov_function():
    _, solution = find_lyapunov_function({"x": "x + y", "y": "-y"})
    assert (solution.status, solution.values, solution.certificate) == ("unknown", {}, None)
    assert not solution
    with pytest.raises(sospf.InputError, match="no values"):
        solution("V[0]")


def test_a_rational_best_constant_is_exact():
    program = sospf.SosProgram("c")
    program.require("(a + b)^4 <= c*(a^4 + b^4)")
    solution = pickle.loads(pickle.dumps(program.minimize("c", TIMEOUT)))
    assert solution.values == {"c": 8} and solution.objective == 8
    assert sospf.check(solution.certificate, "(a + b)^4 <= 8*(a^4 + b^4)").valid


def test_a_solution_is_saved_and_converted_to_json(tmp_path):
    program = sospf.SosProgram("c")
    program.require("x^2 - x >= c")
    solution = program.maximize("c", TIMEOUT)
    solution.save(tmp_path / "solution.json")
    assert sospf.check(tmp_path / "solution.json", "x^2 - x >= -1/4").valid
    assert json.loads(json.dumps(solution.to_json()))["values"] == {"c": "-1/4"}


def test_the_replay_rejects_values_that_the_certificate_does_not_prove(monkeypatch):
    run_search = sos_program.run_search

    def run_search_with_wrong_value(*arguments, **options):
        run = run_search(*arguments, **options)
        run.report.values["c"] += 1
        return run

    monkeypatch.setattr(sos_program, "run_search", run_search_with_wrong_value)
    program = sospf.SosProgram("c")
    program.require("x^2 >= c")
    with pytest.raises(InconsistencyError):
        program.maximize("c", TIMEOUT)


def test_an_irrational_best_constant_is_approached_from_the_feasible_side():
    program = sospf.SosProgram("c")
    program.require("x + y >= c", given="x^2 + y^2 <= 1")
    solution = program.maximize("2*c + 1", TIMEOUT)
    c = solution.values["c"]
    assert c < 0 and 2 < c**2 < 2 + Fraction(1, 10**5)
    assert solution.objective == 2 * c + 1
    assert solution.estimate == pytest.approx(1 - 8**0.5)


def test_each_requirement_keeps_its_own_hypotheses():
    program = sospf.SosProgram("a b unused")
    program.require("a >= x", given="x^2 = 1")
    program.require("b >= x", given=["x^2 = 9", "y >= 0"])
    program.require("b >= 2*a")
    assert program.minimize("a + b", TIMEOUT).values == {"a": 1, "b": 3, "unused": 0}


def test_equations_and_sympy():
    a, b, x = sympy.symbols("a b x")
    program = sospf.SosProgram([a, b])
    program.require(sympy.Eq(a * (x + 1) + b * (x - 1), 3 * x + 2))
    assert program.solve(TIMEOUT).values == {"a": Fraction(5, 2), "b": Fraction(1, 2)}


def test_an_unbounded_objective_is_not_solved():
    program = sospf.SosProgram("c")
    program.require("c*x^2 >= 0")
    solution = program.maximize("c", TIMEOUT)
    assert solution.status == "unknown"
    assert "no limit" in solution.reason


def test_a_term_that_nothing_matches_is_named():
    program = sospf.SosProgram("c")
    program.require("x^3 + c >= 0")
    assert "x^3 of requirement 1" in program.solve(TIMEOUT).reason


def test_an_unknown_that_enters_nonlinearly_is_refused_by_name():
    with pytest.raises(sospf.InputError, match=r"t\^2"):
        sospf.SosProgram("t").require("x^2 + t^2*x + t >= 0")
    assert sospf.prove("x^2 + t^2*x + t >= 0", timeout=TIMEOUT).status == "refuted"


@pytest.mark.parametrize(
    "invalid_call, message",
    [
        (lambda program: program.require("x >= 0", given="x >= c"), "c occurs in the hypothesis"),
        (lambda program: program.require("x^2 + c > 0"), "strict"),
        (lambda program: program.minimize("c + x"), "contains x"),
        (lambda program: program.minimize("c^2"), r"c\^2"),
        (lambda program: program.unknown("x"), "already in use"),
        (lambda program: program.polynomial("V", ["x + 1"], 2), "expected a variable"),
    ],
)
def test_invalid_input_raises_input_error(invalid_call, message):
    program = sospf.SosProgram("c")
    program.require("x^2 + c >= 0")
    with pytest.raises(sospf.InputError, match=message):
        invalid_call(program)
