import json
import random
from dataclasses import replace
from fractions import Fraction

import pytest
import sympy

import sospf
from benchmarks.problems import programs
from sospf import SosProgram, identity, variables
from sospf.language.tensors import as_tensor
from sospf.optimization import program_solver
from sospf.optimization.requirements import ProgramTask

x, y = variables("x y")
SLOW = ("invariant set 12", "Lorenz 6", "Chebyshev 14", "Chebyshev 16", "Chebyshev 20")


@pytest.mark.parametrize("name", [name for name in programs.PROGRAMS if name not in SLOW])
def test_known_programs_reach_their_optimum(name):
    solve_program, options, expected = programs.PROGRAMS[name]
    solution = solve_program(**options)
    assert solution.status == "solved" and sospf.check(solution.certificate)
    if expected is None:
        assert max(value.denominator for value in solution.values.values()) < 10**8
    else:
        assert float(solution.objective) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "name",
    ["interval constant", "quartic minimum", "Chebyshev 24", "Van der Pol 1", "Lorenz 4", "Cantelli", "SoS convexity"],
)
def test_the_optimum_follows_a_rescaling(name):
    (solve_program, options, expected), generator = programs.PROGRAMS[name], random.Random(name)
    for _ in range(4):
        k, u = (Fraction(f"{10 ** generator.uniform(-3, 3):.2g}") for _ in range(2))
        solution = solve_program(**options | {"k": k, "u": u})
        assert solution.status == "solved", (k, u)
        assert float(solution.objective) == pytest.approx(expected, rel=1e-4), (k, u)


def create_triangle_program(**options):
    program = SosProgram("c")
    program.require("x*y + y*z + z*x >= c", given="x^2 = 1, y^2 = 1, z^2 = 1", **options)
    return program


def test_the_degree_rises_unless_it_is_given():
    assert create_triangle_program().maximize("c").objective == -1
    assert create_triangle_program(degree=2).maximize("c").objective == Fraction(-3, 2)


def test_values_short_of_an_accurate_optimum_are_only_feasible(monkeypatch):
    task = ProgramTask(create_triangle_program(degree=2).requirements, ["c"], sospf.variable("c").expanded)
    assert program_solver.solve_sos_program(task, float("inf")).is_optimal
    monkeypatch.setattr(program_solver, "_is_accurate", lambda solution: False)
    report = program_solver.solve_sos_program(task, float("inf"))
    assert report.certificate_json and not report.is_optimal


def test_cheaper_cones_give_weaker_bounds():
    def maximize_in(cone):
        program = SosProgram("c", cone=cone)
        program.require("(x + 2*y + z)^2 + x^2 + y^2 + z^2 >= c*(x^2 + y^2 + z^2)")
        return program.maximize("c").objective

    assert maximize_in("dsos") + Fraction(1, 10) < maximize_in("sdsos") < 0 < maximize_in("sos") == 1


def test_a_matrix_hypothesis_bounds_a_variable():
    disc = as_tensor([[1 + x, y], [y, 1 - x]]) >> 0
    program = SosProgram()
    c = program.unknown("c")
    program.require(3 * x + 4 * y <= c, given=disc)
    solution = program.minimize(c)
    assert float(solution.objective) == pytest.approx(5, rel=1e-4)
    assert sospf.check(solution.certificate, 3 * x + 4 * y <= solution.objective, [disc])
    assert not sospf.check(solution.certificate, 3 * x + 4 * y <= solution.objective)


def test_a_matrix_requirement_on_an_interval():
    program = SosProgram()
    c = program.unknown("c")
    program.require(as_tensor([[2, x], [x, 2]]) >> c * identity(2), given=x**2 <= 1)
    assert program.maximize(c).objective == 1


def test_a_rational_vector_field_and_an_unsigned_denominator():
    program = SosProgram()
    V = program.polynomial("V", [x], 2, lowest=2)
    program.require([x**2 <= V, sospf.lie_derivative(V, {x: -x / (1 + x**2)}) <= -(x**2) / (1 + x**2)])
    assert program.solve()
    program.require(V / x >= 0)
    with pytest.raises(sospf.InputError, match="requirement 3"):
        program.solve(10)


def test_bisection_reports_an_infeasible_range():
    program = SosProgram()
    t = program.parameter("t", 2, 3)
    program.require(x**2 + t**2 * x + 1 >= 0)
    assert program.maximize(t).status == "unknown"
    program = SosProgram()
    t = program.parameter("t", 0, 3)
    program.require(x**2 + t**2 * x + 1 >= 0)
    solution = program.maximize(t)
    assert solution and float(solution.objective) == pytest.approx(2**0.5, rel=1e-4)


def test_duals_and_gram_matrices_are_in_the_users_units():
    solution = programs.solve_cantelli()
    everywhere, tail = solution.duals
    assert tail("1") == pytest.approx(1 / 37, rel=1e-4) and tail("x") == pytest.approx(4 / 37, rel=1e-4)
    assert everywhere("x") + tail("x") == pytest.approx(1)
    for claim, terms in zip(solution.certificate.claims, solution.gram_matrices, strict=True):
        products = [
            multiplier * left * right * matrix[r][c]
            for multiplier, basis, matrix in terms
            for r, left in enumerate(basis)
            for c, right in enumerate(basis)
        ]
        assert sum(products) == claim.statement.goal.polynomial


@pytest.mark.parametrize(
    "solve_program, optimum",
    [
        (programs.solve_cantelli, 1 / 37),
        (programs.solve_quartic_minimum, -(10**8)),
        (programs.solve_van_der_pol, 2.3044776),
    ],
)
def test_the_dual_certificate_bounds_the_optimum(solve_program, optimum):
    dual = solve_program().certify_dual()
    assert dual.status == "bounded" and float(dual.bound) == pytest.approx(optimum, rel=1e-4)
    assert sospf.check(dual.certificate) and "plain SoS proof" in str(dual)
    (claim,) = dual.certificate.claims
    with pytest.raises(sospf.ProofError, match="do not add up"):
        replace(claim, conclusion=claim.conclusion.difference >= Fraction(1, 10**9))
    with pytest.raises(sospf.ProofError, match="localizing"):
        replace(claim, degrees=[degree + 2 for degree in claim.degrees])


def test_the_dual_certificate_shows_that_no_values_exist():
    program = create_triangle_program(degree=2)
    program.require("c >= -1.2")
    dual = program.solve().certify_dual()
    assert dual.status == "infeasible" and json.loads(dual.certificate.to_json())["version"] == 2
    with pytest.raises(sospf.ProofError, match="contains an unknown"):
        replace(dual.certificate.claims[0], unknowns=["c", "x"])
    feasible = create_triangle_program(degree=2)
    feasible.require("c >= -1.6")
    assert not replace(feasible.solve(), certificate=None).certify_dual(10)


def test_the_exports_have_the_optimum_as_their_value():
    pytest.importorskip("cvxpy")
    compiled = create_triangle_program().compile("2*c + 1", maximize=True)
    assert compiled.to_cvxpy().solve(solver="CLARABEL") == pytest.approx(-2)
    assert compiled.report.degree == 2 and "maximum" in compiled.to_sdpa()


def test_calculus_agrees_with_sympy():
    a, b = sympy.symbols("x y")
    rational, polynomial = (x**3 * y + 1) / (1 + y**2), x**4 * y**2 + 3 * x + 2
    difference = sospf.to_sympy(sospf.hessian(rational, [x, y])) - sympy.hessian((a**3 * b + 1) / (1 + b**2), [a, b])
    assert sympy.simplify(difference).is_zero_matrix
    integral = sospf.integrate_over_box(polynomial, {x: (0, 2), y: (-1, 3)})
    assert sospf.to_sympy(integral) == sympy.integrate(sospf.to_sympy(polynomial), (a, 0, 2), (b, -1, 3))
    assert sospf.to_sympy(sospf.average_over_ball(polynomial, [x, y], 2)) == 2 + sympy.Rational(64, 64)
    assert sospf.to_sympy(sospf.substitute(polynomial, {x: y, y: 2})) == 4 * b**4 + 3 * b + 2
