"""Counterexamples. The kernel checks each as it is made, so these tests are about finding them."""

import numpy as np
import pytest
from flint import fmpq

from benchmarks.problems import load_problems
from sospf.algebra.float_system import FloatSystem
from sospf.algebra.polynomials import differentiate_polynomial, evaluate_polynomial
from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.kernel import AlgebraicCounterexample, Formula, Polynomial, Statement
from sospf.language.inputs import read_polynomial, read_statement
from sospf.local_search.multistart import Multistart
from sospf.prover.refutation.counterexamples import Refuter
from sospf.prover.refutation.initial_points import find_points_from_moments
from sospf.prover.refutation.parametrizations import Parametrization

PROBLEMS = {problem["name"]: problem for problem in load_problems("prove")}
TIGHT = [name for name, problem in PROBLEMS.items() if problem["family"] in ("boundary", "boolean")]
TIGHT += [
    "motzkin_skewed",
    "harris",
    "schur_1",
    "vasile_cyclic_cubic",
    "imo_2000_2",
    "usamo_2001_3",
    "stengle_interval",
]


def find_counterexample(statement):
    return Refuter(statement, statement).search_within()


@pytest.mark.parametrize("name", [name for name, problem in PROBLEMS.items() if problem["truth"] == "false"])
def test_false_benchmark_problems_are_refuted(name):
    assert find_counterexample(read_statement(PROBLEMS[name]["goal"], PROBLEMS[name]["given"]))


@pytest.mark.parametrize("name", TIGHT)
def test_tiny_perturbations_of_tight_inequalities_are_refuted(name):
    original = read_statement(PROBLEMS[name]["goal"], PROBLEMS[name]["given"])
    f = original.goal.polynomial
    size = Polynomial.from_sum(Polynomial.from_variable(x) ** 2 for x in f.variables)
    # The perturbation of a form is homogeneous, so that the origin is not a counterexample.
    perturbation = size ** (f.degree // 2) if len({len(m) for m in f.terms}) == 1 and f.degree % 2 == 0 else size + 1
    assert find_counterexample(Statement(original.hypotheses, Formula(f - perturbation * fmpq(1, 10**18), ">=", 0)))


@pytest.mark.parametrize(
    ("goal", "given"),
    [
        ("x^2 + 1e-100*x^3 + 1 >= 0", []),
        ("(x^2 - 2)^2 + (y^2 - 3)^2 >= 1e-60", []),
        ("(x - 1000.5)^4 + (y + 777)^2*(1 + x^2) >= 1e-12", []),
        ("(1e8*x^2 - 2)^2 + (1e-8*y^2 - 3)^2 >= 1e-14", []),
        ("(x^2 - 3*y^2)^2 + 1 >= 1e-14*x^4", []),
        ("(x - 40)^4*(y + 17)^2 + (x - 40)^2*(y + 17)^4 + 1 - 3*(x - 40)^2*(y + 17)^2 >= 1e-10", []),
        ("(x - 1/7)^2 + (y - 22/13)^2 > 0", []),
        ("(x^2 + y^2 - 13/4)^2 > 0", []),
        ("(x - 3*y + 1/7)^2 + (z - x/11 + 5/3)^2 > 0", []),
        ("x*y = 1/4", ["x + y = 1"]),
        ("x >= 1", ["(y - 1/5)^2 = (x - 1/3)^3 - (x - 1/3)^2"]),
        ("x + y <= 1.414213562373095048801688", ["x^2 + y^2 <= 1"]),
        ("x + y + z <= 1.7320508075688", ["x^2 + y^2 + z^2 = 1"]),
        ("a*b*c <= 0.3849", ["a + b + c = 0", "a^2 + b^2 + c^2 = 2"]),
        ("x^2 + y^2 <= 1e30", ["x^2 - 2*y^2 = 1"]),
        ("x >= 1e-30", ["x*y = 1", "y > 0"]),
        ("x <= 0.7", ["x + 2*y >= 1", "x + 2*y <= 1", "x^2 + y^2 <= 0.52"]),
        (
            " + ".join(f"(p{k} - p{(k + 7) % 30})^2" for k in range(30)) + " <= 29",
            [f"p{k}^2 = p{k}" for k in range(30)],
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_finds_tiny_violations_distant_points_and_points_on_varieties(goal, given):
    assert find_counterexample(read_statement(goal, given))


@pytest.mark.parametrize(
    ("goal", "given"), [("(x^2 - 2)^2 >= 0", []), ("x >= 0", ["x^3 >= 0"]), ("x^2 >= x", ["x^2 = x"])]
)
def test_the_search_ends_where_no_point_fails(goal, given):
    assert find_counterexample(read_statement(goal, given)) is None


def test_an_irrational_counterexample_is_algebraic():
    statement = read_statement("x > 0", "x^2 + y^2 = 3")
    claim = Refuter(statement, statement).search_within()
    assert isinstance(claim, AlgebraicCounterexample) and claim.statement is statement


def test_moments_locate_the_global_minimum():
    objective = read_polynomial("(x^2 - 9)^2 + (y - x)^2 + x")
    points = find_points_from_moments(Parametrization(objective, [], ["x", "y"]), 0, np.inf)
    assert points[0] == pytest.approx([-3.0138, -3.0138], abs=1e-3)


def test_float_derivatives_agree_with_exact_ones():
    f, names = read_polynomial("x^3*y^2 - 2*x*z + z^4/3 + 5"), ["x", "y", "z"]
    system, point = FloatSystem([f], names), {"x": fmpq(1, 2), "y": fmpq(-3), "z": fmpq(2)}
    points = np.array([[0.5, -3.0, 2.0]])
    second = [
        [float(evaluate_polynomial(differentiate_polynomial(differentiate_polynomial(f, a), b), point)) for b in names]
        for a in names
    ]
    assert system.evaluate_values(points)[0, 0] == pytest.approx(float(evaluate_polynomial(f, point)))
    assert system.evaluate_jacobians(points)[0, 0] == pytest.approx(
        [float(evaluate_polynomial(differentiate_polynomial(f, a), point)) for a in names]
    )
    assert system.evaluate_hessians(points, np.ones((1, 1)))[0] == pytest.approx(np.array(second))


def test_descent_satisfies_the_constraints():
    objective, half_plane, circle = map(read_polynomial, ["x + y", "x + 3/5", "x^2 + y^2 - 1"])
    starts = np.random.default_rng(0).normal(size=(8, 2))
    problem = PolynomialProblem(objective, [(half_plane, ">="), (circle, "=")], ["x", "y"])
    points, values, _ = Multistart(problem).find_minima(starts)
    assert points[0] == pytest.approx([-0.6, -0.8]) and values[0] == pytest.approx(-1.4)


@pytest.mark.parametrize(
    ("goal", "given"), [("x >= 0", ["x^7 = 0"]), ("x >= 1", ["(x - 1)^9 = 0"]), ("x*y >= 0", ["x^11 = 0", "y^2 = 2"])]
)
def test_infeasible_point_is_not_an_approximate_counterexample(goal, given):
    statement = read_statement(goal, given)
    refuter = Refuter(statement, statement)
    assert refuter.search_within() is None and refuter.approximate_counterexample is None
