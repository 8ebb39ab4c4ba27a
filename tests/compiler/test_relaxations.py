"""Relaxations against the plain dense one, and against known answers."""

import pickle
import random
from dataclasses import replace

import numpy as np
import pytest

from sospf import InputError, Passes, QuadraticForm, SquaredMeans, System, relax
from sospf.compiler.bases import list_monomials
from sospf.compiler.relaxation_result import RelaxationStatus, classify_solution
from sospf.kernel import Index, LimitError, Polynomial
from sospf.language.tensors import Sum, boolean, dot, for_all, norm2, parameter, variable
from sospf.sdp.problem import Solution, Status

DENSE = Passes.dense()
TRIANGLE = System(["x^2 = 1", "y^2 = 1", "z^2 = 1"], "x*y + y*z + x*z")
CHAIN = System([f"x{k}^2 + x{k + 1}^2 <= 1" for k in range(4)], " + ".join(f"x{k}*x{k + 1}^3 - x{k}" for k in range(4)))
SYSTEMS = {
    "signs": TRIANGLE,
    "booleans": System(["a^2 = a", "b^2 = b", "c^2 = c", "a + b + c = 2"], "a*b - 2*b*c + 3*a"),
    "even": System([], "x^4 + y^4 - 3*x*y + x^2*y^2"),
    "newton": System([], "x^2*y^2 + x^2 + y^2 - 2*x*y - x + 1"),
    "sphere": System(["x^2 + y^2 + z^2 = 4", "x + 2*y = z"], "x^2*y*z + y"),
    "odd equation": System(["x^3 = x", "y^2 <= 2"], "x*y - y^4"),
    "box": System(["0 <= x <= 30", "0 <= y <= 1/10"], "x*y - x - y^2"),
    "chain": CHAIN,
}


def solve_system(system, degree=None, **options):
    return relax(system, degree, **options).solve(timeout=None)


@pytest.mark.parametrize("name", SYSTEMS)
def test_lossless_passes_keep_the_dense_value(name):
    reference = solve_system(SYSTEMS[name], 4, passes=DENSE)
    assert reference.status == "optimal"
    single = [replace(DENSE, **{name: True}) for name in ("quotient", "newton", "sign_symmetry", "scaling")]
    for passes in [Passes(), *single]:
        relaxation = relax(SYSTEMS[name], 4, passes=passes)
        assert relaxation.solve(timeout=None).value == pytest.approx(reference.value, abs=1e-4)
        assert not any(stage.weakens for stage in relaxation.report.stages)
        assert relaxation.report.blocks == sorted(relaxation.sdp.layout.sizes, reverse=True)
        assert relaxation.report.moments >= relaxation.sdp.constraint_count


@pytest.mark.parametrize("seed", range(6))
def test_no_relaxation_cuts_off_a_point(seed):
    rng = random.Random(seed)
    terms = rng.sample(list_monomials("abcd", 4), 6)
    objective = Polynomial({monomial: rng.randint(-5, 5) or 1 for monomial in terms})
    system = System(["a^2 + b^2 <= 2", "c^2 = c", "d^2 <= 1", "a*d >= -1/2"], objective)
    points = np.random.default_rng(seed).uniform(-1.4, 1.4, (4000, 4))
    points[:, 2] = points[:, 2] > 0
    a, b, _, d = points.T
    columns = dict(zip("abcd", points[(a**2 + b**2 <= 2) & (d**2 <= 1) & (a * d >= -0.5)].T, strict=True))
    values = sum(float(c) * np.prod([columns[x] for x in m], axis=0) for m, c in objective.terms.items())
    dense = solve_system(system, 4, passes=DENSE).value
    assert dense <= values.min() + 1e-6
    for passes in Passes(correlative=True), Passes(term_sparsity=True), Passes(correlative=True, term_sparsity=True):
        outcome = solve_system(system, 4, passes=passes)
        assert outcome.status == "unbounded" or outcome.value <= dense + 1e-5


def test_correlative_sparsity_is_reported_as_weakening():
    relaxation = relax(CHAIN, 4, passes=Passes(correlative=True))
    assert max(relaxation.report.blocks) == 6
    assert [stage.name for stage in relaxation.report.stages if stage.weakens] == ["correlative sparsity"]
    assert "weakens" in str(relaxation)
    assert relaxation.solve(timeout=None).value == pytest.approx(solve_system(CHAIN, 4, passes=DENSE).value, abs=1e-4)


def test_a_long_chain_is_split_by_default():
    objective = " + ".join(f"100*(x{k + 1} - x{k}^2)^2 + (1 - x{k})^2" for k in range(100))
    assert max(relax(System([], objective)).report.blocks) == 6


def test_products_of_inequalities_strengthen():
    system = System(["-2 <= x <= 2"], "4 - x^2")
    assert solve_system(system, 2).status != "optimal"
    assert solve_system(system, 2, products=2).value == pytest.approx(0, abs=1e-5)


def test_weights_and_definitions():
    system = System(["y = x^2"], "y^2 - 2*y + x^2")
    weighted = relax(system, 4, weights={"y": 2}, passes=DENSE)
    assert weighted.report.blocks == [4]
    assert weighted.solve(timeout=None).value == pytest.approx(-1 / 4, abs=1e-5)
    defined = solve_system(System([], "y^2 - 2*y + x^2", definitions="y = x^2"))
    assert defined.value == pytest.approx(-1 / 4, abs=1e-5)
    assert defined.expectation("y") == pytest.approx(1 / 2, abs=1e-3)


def test_the_pseudo_expectation_of_a_constrained_problem():
    outcome = relax(TRIANGLE, 2).solve()
    E = pickle.loads(pickle.dumps(outcome)).expectation
    assert [outcome.value, E("1"), E("x^2"), E("x*y"), E("x")] == pytest.approx([-1.5, 1, 1, -0.5, 0], abs=1e-5)
    assert E.moments["y", "z"] == pytest.approx(-0.5, abs=1e-5)
    assert np.allclose(E.second_moments(["x", "y", "z"]), 1.5 * np.eye(3) - 0.5, atol=1e-5)
    with pytest.raises(InputError, match="no moment of w"):
        E("w")
    assert solve_system(TRIANGLE, 4).value == pytest.approx(-1, abs=1e-5)


def test_a_moment_beyond_the_degree_is_an_error():
    E = solve_system(System(["x^2 + y^2 <= 1"], "x*y"), 2).expectation
    for polynomial in "x^4", "x^3":
        with pytest.raises(InputError, match=r"no moment of x\*x\*x"):
            E(polynomial)


def test_conditioning():
    p = variable("p", 4)
    system = System([boolean(p), Sum(p) == 2], p[0] * p[1] + p[2] * p[3], maximize=True)
    E = solve_system(system, 4).expectation
    assert E.mean(p) == pytest.approx([0.5] * 4, abs=1e-4)
    assert E.condition(p[0]).mean("p") == pytest.approx([1, 1, 0, 0], abs=1e-4)
    assert E.condition(1 - p[0]).second_moments(p)[2] == pytest.approx([0, 0, 1, 1], abs=1e-4)
    with pytest.raises(InputError, match="pseudo-probability"):
        E.condition(p[0]).condition(p[2])
    with pytest.raises(InputError, match="Boolean"):
        E.condition(2 * p[0])


def test_completion_across_cliques():
    x = variable("x", 5)
    system = System([x**2 == 1], sum(x[k] * x[k + 1] for k in range(4)))
    E = solve_system(system, 2, passes=Passes(correlative=True)).expectation
    with pytest.raises(InputError, match="no moment"):
        E.second_moments(x)
    signs = (-1.0) ** np.arange(5)
    assert np.allclose(E.completion(x), np.outer(signs, signs), atol=1e-4)


def test_other_objectives_need_no_rebuilding():
    p = variable("p", 6)
    relaxation = relax(System([boolean(p), Sum(p) == 2]), 2, entrywise=True)
    matrix = np.random.default_rng(0).integers(-5, 6, (6, 6))
    form = relaxation.solve(QuadraticForm(p, matrix, np.arange(6)), maximize=True, timeout=None)
    written = relaxation.solve(p @ matrix @ p + dot(np.arange(6), p), maximize=True, timeout=None)
    assert form.value == pytest.approx(written.value, abs=1e-5)
    moments = form.expectation.second_moments(p)
    assert moments.min() > -1e-6 and (moments <= moments.diagonal() + 1e-6).all()
    spread = relaxation.solve(SquaredMeans(p), timeout=None)
    assert spread.expectation.mean(p) == pytest.approx([1 / 3] * 6, abs=1e-3)
    assert spread.value == pytest.approx(2 / 3, abs=1e-5)


def test_entrywise_bounds_are_what_degree_two_lacks():
    p = variable("p", 4)
    system = System([boolean(p), Sum(p) == 2], p[0] * p[1] + p[0] * p[2])
    assert solve_system(system, 2).value < -0.01
    assert solve_system(system, 2, entrywise="nonnegative").value == pytest.approx(0, abs=1e-5)


def test_a_for_all_constraint_on_data():
    A, v, top = parameter("A", "d", "d", symmetric=True), variable("v", "d"), variable("top")
    matrix = np.array([[2, 1, 0], [1, 3, 0.5], [0, 0.5, -1]])
    system = System({"spectrum": for_all(v, v @ A @ v <= top * norm2(v))}, top).instantiate(data={"A": matrix})
    relaxation = relax(system)
    outcome = relaxation.solve(timeout=None)
    assert outcome.value == pytest.approx(np.linalg.eigvalsh(matrix)[-1], abs=1e-5)
    factor = outcome.factor("spectrum")
    assert np.allclose(factor.T @ factor, outcome.value * np.eye(3) - matrix, atol=1e-4)
    assert "z = (v[0], v[1], v[2])" in relaxation.explicit_form()


def test_a_for_all_equation_matches_coefficients():
    v, a, b = map(variable, "vab")
    E = solve_system(System([for_all(v, (v + a) ** 2 == v**2 + 6 * v + b)])).expectation
    assert [E(a), E(b)] == pytest.approx([3, 9], abs=1e-4)


def test_a_joint_gram_block_is_stronger():
    # For real x the constraint says x >= 0. Only multiplied by squares in x does it say so to Ẽ[x^3].
    v, x = variable("v"), variable("x")
    system = System([for_all(v, x * v**2 >= 0), x**2 <= 1], x**3)
    assert solve_system(system, 4).value == pytest.approx(0, abs=1e-5)
    assert solve_system(System([x**2 <= 1], x**3), 4).value == pytest.approx(-1, abs=1e-5)


def test_a_symmetric_matrix_variable():
    S = variable("S", 2, 2, symmetric=True)
    E = solve_system(System([norm2(S) <= 2], dot(S, np.array([[0, 1], [1, 0]])), maximize=True)).expectation
    assert np.allclose(E.mean("S"), [[0, 1], [1, 0]], atol=1e-4)


@pytest.mark.parametrize(
    ("system", "status"),
    [
        (System(["x^2 + y^2 <= 1", "x >= 2"]), "infeasible"),
        (System(["x = 1", "x = 2"]), "infeasible"),
        (System(["0 >= 1"]), "infeasible"),
        (System(["x^2 + y^2 <= 1", "x >= 1/2"]), "feasible"),
        (System([]), "feasible"),
        (System([], "-x^2"), "unbounded"),
        (System([], "x^3"), "unbounded"),
        (System([], "7"), "optimal"),
    ],
)
def test_statuses(system, status):
    outcome = solve_system(system)
    assert outcome.status is RelaxationStatus(status)
    assert outcome.to_json() == {"status": status, "value": outcome.value, "reason": outcome.reason}


def test_an_unfinished_solve_decides_nothing():
    relaxation = relax(System(["x^2 + y^2 <= 1", "x >= 1001/1000"]))
    for solver in "scs", "splitting", "interior", "clarabel":
        assert relaxation.solve(solver=solver, iterations=1, timeout=None).status == "unknown"
    assert relaxation.solve(timeout=1e-9).status == "unknown"
    for status in Status.SOLVED, Status.NEARLY_UNBOUNDED:
        assert classify_solution(Solution.create_empty(relaxation.sdp, status, "mock"), False, 1e-6).status == "unknown"


def test_a_value_with_huge_moments_is_accurate_or_unknown():
    outcome = relax(SYSTEMS["box"], 4, passes=DENSE).solve(solver="clarabel", timeout=None)
    assert outcome.status == "unknown" or outcome.value == pytest.approx(-30, abs=1e-3)


def test_cvxpy_is_given_the_same_problem():
    pytest.importorskip("cvxpy")
    assert relax(TRIANGLE, 2).to_cvxpy().solve(solver="CLARABEL") == pytest.approx(-1.5, abs=1e-5)


def test_too_large_a_problem_is_refused_with_its_report():
    x = variable("x", 200)
    with pytest.raises(LimitError, match=r"too large(.|\n)*dense +2 +1,373,701"):
        relax(System([norm2(x) <= 1], Sum(x)), 6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: relax(System([], "x^4"), 2), "degree 2 is too low"),
        (lambda: relax(TRIANGLE, 0), "degree must be"),
        (lambda: relax("x >= 0"), "takes a System"),
        (lambda: relax(TRIANGLE, weights={"w": 2}), "weights"),
        (lambda: relax(TRIANGLE, points=1), "need Boolean"),
        (lambda: relax(System([], variable("x") * parameter("c"))), "parameter c needs a value"),
        (lambda: relax(System([], 1 / variable("x"))), "divide"),
        (lambda: relax(System([], "x", definitions="x + y = 1")), "must read variable"),
        (lambda: relax(System([], "x", definitions=["x = y", "y = x"])), "must be defined before"),
        (lambda: relax(System([variable("p", "n")[Index("i", "n")] >= 0]).instantiate({"n": 2})), "index i is free"),
        (lambda: System([], norm2(parameter("X", "n"))).instantiate({"n": 2}, {"X": [1, 2, 3]}), "3 entries along n"),
        (lambda: System([], norm2(parameter("X", "n"))).instantiate(data={"X": [np.nan]}), "missing"),
        (lambda: relax(TRIANGLE).solve(solver="best"), "unknown solver"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
