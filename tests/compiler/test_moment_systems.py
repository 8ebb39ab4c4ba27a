"""The lowering of moment systems against the kernel's grounding, and the two routes against each other."""

import numpy as np
import pytest

from benchmarks.problems.moment_systems import (
    X,
    a,
    build_pairwise_system,
    build_robust_mean_system,
    draw_clusters,
    i,
    j,
    v,
)
from sospf import (
    InputError,
    QuadraticForm,
    SquaredMeans,
    Sum,
    System,
    dot,
    for_all,
    identity,
    norm2,
    parameter,
    variable,
)
from sospf.compiler.moment_system import MomentSystem
from sospf.compiler.moments.lowering import Lowering
from sospf.compiler.moments.relaxation import relax_moments
from sospf.kernel import Formula, Grounding, LimitError, format_entry_name
from sospf.sdp.operator_checks import check_infeasibility
from sospf.sdp.solvers.proximal_point import OperatorSettings, solve_by_proximal_point

M, R, W = variable("M", "n", "n", symmetric=True), variable("R", "n", "d"), variable("W", "d", "d", symmetric=True)
V, z, u, t, c = (
    variable("V", "d", "d", symmetric=True),
    variable("z", "n"),
    variable("u"),
    variable("t"),
    parameter("c"),
)
FORMULAS = {
    "quartic": for_all(v, Sum(i, j, M[i, j] * dot(X[i] - X[j], v) ** 4) <= t * c**2 * norm2(v) ** 2),
    "sextic": for_all(v, Sum(i, j, M[i, j] * dot(X[i] - X[j], v) ** 6) <= norm2(v) ** 3 / (1 + c)),
    "matrix direction": for_all(V, Sum(i, j, M[i, j] * (X[i] @ V @ X[i] - X[j] @ V @ X[j]) ** 2) <= t * norm2(V)),
    "stack": for_all(i, u, v, u**2 * M[i, i] + 2 * u * dot(R[i], v) + v @ W @ v + dot(X[i], v) ** 2 >= 0),
    "half contracted": for_all(V, Sum(i, (R[i] @ V @ X[i]) * (X[i] @ V @ X[i])) >= 0),
    "free index on the direction": for_all(i, z, M[i, i] * norm2(z) >= t * z[i] * Sum(j, z[j])),
    "broadcast": for_all(i, j, M[i, j] + Sum(a, R[j, a]) <= M[i, i] * dot(X[i], X[j]) + c),
    "delta and set size": for_all(i, j, M[i, j] * identity("n")[i, j] + Sum(a, t) >= norm2(X[j])),
}


def relax_pairwise(n, d, bound=None, k=2, outlier_distance=20, scale=1):
    points, labels = draw_clusters(n, d, k, outlier_distance)
    data = {"X": scale * points, "N": np.sum(labels == 0)} | ({"A": bound * scale**4} if bound else {})
    return relax_moments(build_pairwise_system(bound is None), data=data), points, labels


def compute_largest_moment(matrix, points, directions):
    projections = points @ (directions / np.linalg.norm(directions, axis=0))
    return max(np.sum(matrix * np.subtract.outer(column, column) ** 4) for column in projections.T) / matrix.sum()


@pytest.mark.parametrize("name", FORMULAS)
def test_operator_agrees_with_grounding_and_with_its_adjoint(name):
    rng, formula = np.random.default_rng(0), FORMULAS[name]
    system = System(formula).instantiate({"n": 4, "d": 3}, {"X": rng.integers(-3, 4, (4, 3)), "c": 2})
    lowering = Lowering(MomentSystem(system))
    arrays, values = dict(system.data), {}
    for symbol in formula.difference.symbols:
        drawn = rng.integers(-3, 4, [system.sizes[axis] for axis in symbol.sets])
        array = np.asarray(arrays.setdefault(symbol.name, drawn + drawn.mT if symbol.symmetric else drawn))
        values |= {format_entry_name(symbol, at): int(array[at]) for at in np.ndindex(array.shape)}
    instances = Grounding(system.sizes, values).ground_formula(Formula(formula.difference, ">=", 0, formula.indices))
    expected = [float(instance.polynomial.value) for instance in instances]

    (constraint,) = lowering.problem.constraints
    tensors = {unknown: np.asarray(arrays[unknown], float) for unknown in lowering.unknowns}
    actual = rows = constraint.evaluate_rows(tensors)
    for _, form in lowering.forms:
        basis = form.basis_weights * [np.prod([values[factor] for factor in monomial]) for monomial in form.basis]
        actual = constraint.gram.apply_adjoint(rows) @ basis @ basis
    assert np.any(expected)
    assert actual.ravel() == pytest.approx(expected)

    multipliers = rng.normal(size=constraint.shape)
    gradients = lowering.problem.apply_adjoint([(constraint, multipliers)])
    product = sum(np.vdot(gradients[unknown], tensors[unknown]) for unknown in gradients)
    assert product == pytest.approx(np.vdot(multipliers, constraint.apply_linear(tensors)))


def test_routes_and_exports_agree():
    relaxation, *_ = relax_pairwise(20, 2)
    written, operator = (
        relaxation.solve(timeout=None),
        relaxation.solve(solver="operator", timeout=None, tolerance=1e-2),
    )
    assert (written.status, operator.status) == ("optimal", "optimal")
    assert written.solution.solver != "operator"
    assert operator.value == pytest.approx(written.value, rel=0.1)
    assert relaxation.to_sdpa().splitlines()[3].split()[0] == "3"
    pytest.importorskip("cvxpy")
    assert relaxation.to_cvxpy().solve(solver="CLARABEL") == pytest.approx(written.value, rel=1e-4)


def test_gram_matrix_is_free_within_its_form():
    # x⁴ − t·x²y² + y⁴ is a sum of squares up to t = 2, and its symmetric Gram matrix is PSD only up to t = 0.
    relaxation = relax_moments(MomentSystem(System(for_all(u, z := variable("y"), u**4 + z**4 >= t * u**2 * z**2))))
    for solver in None, "operator":
        assert relaxation.solve("t", maximize=True, solver=solver, timeout=None).value == pytest.approx(2, rel=0.02)


def test_stack_of_blocks_by_both_routes():
    points, labels = draw_clusters(40, 2, 1, 15)
    relaxation = relax_moments(build_robust_mean_system(), data={"X": points, "N": 36, "A": 2})
    for solver in None, "operator":
        outcome = relaxation.solve(solver=solver, timeout=None, tolerance=1e-2 if solver else None)
        assert outcome.status == "feasible"
        assert outcome.expectation.mean("p")[labels < 0].max() < 0.3
        assert np.linalg.norm(outcome.expectation.mean("mu")) < 1


@pytest.mark.parametrize(("outlier_distance", "scale"), [(20, 1), (1e3, 1), (1e7, 1), (20, 1e6), (20, 1e-6)])
def test_large_system_uses_the_operator_and_meets_its_constraints(outlier_distance, scale):
    relaxation, points, labels = relax_pairwise(120, 4, 25, outlier_distance=outlier_distance, scale=scale)
    outcome = relaxation.solve(SquaredMeans("p"), timeout=None, iterations=800)
    assert (outcome.status, outcome.solution.solver) == ("optimal", "operator")
    matrix, means = outcome.expectation.second_moments("p"), outcome.expectation.mean("p")
    assert matrix.min() >= 0
    assert (matrix - means[:, None]).max() < 1e-3
    assert matrix.sum(axis=1) == pytest.approx(57 * means, abs=0.06)
    assert outcome.value == pytest.approx(57**2 / 114, rel=0.02)
    directions = np.c_[np.random.default_rng(0).normal(size=(4, 50)), [1, -1, 0, 0], np.ones(4)]
    assert compute_largest_moment(matrix, points, directions) < 25.1
    assert compute_largest_moment(np.outer(labels >= 0, labels >= 0), points, directions) > 100


@pytest.mark.parametrize("solver", [None, "operator"])
def test_infeasibility_needs_a_checked_ray(solver):
    assert relax_pairwise(20, 2, 0.01)[0].solve(solver=solver, timeout=None).status == "infeasible"
    unbounded_unknowns = relax_moments(MomentSystem(System(["x - y >= 1", "y - x >= 1"])))
    assert unbounded_unknowns.solve(solver=solver, timeout=None).status == "unknown"


def test_no_ray_refutes_a_feasible_system():
    feasible, infeasible = (relax_pairwise(20, 2, bound)[0] for bound in (25, 0.01))
    ray = solve_by_proximal_point(infeasible.lowering.problem, OperatorSettings()).iterate.multipliers
    assert check_infeasibility(infeasible.lowering.problem, ray)
    assert not check_infeasibility(feasible.lowering.problem, ray)
    assert not check_infeasibility(feasible.lowering.problem, [-rows for rows in ray])


@pytest.mark.parametrize("solver", [None, "operator"])
def test_margin_gives_a_strictly_feasible_point(solver):
    relaxation = relax_moments(MomentSystem(System(["x + y <= 1", "x >= 0", "y >= 1/4", "w = y", "w <= y"])))
    tight, strict = (relaxation.solve("x", maximize=True, solver=solver, margin=m, timeout=None) for m in (0, 0.1))
    assert tight.expectation("x + y") == pytest.approx(1, abs=0.01)
    assert strict.status == "feasible"
    assert strict.expectation("x + y") == pytest.approx(0.9, abs=0.01)
    assert strict.expectation("y") > 0.27


def test_objectives_read_the_moment_table():
    relaxation, points, _ = relax_pairwise(12, 2, 25)
    outcome = relaxation.solve(QuadraticForm("p", points @ points.T, points[:, 0]), maximize=True, timeout=None)
    matrix = outcome.expectation.second_moments("p")
    assert outcome.value == pytest.approx(np.vdot(matrix, points @ points.T) + matrix.diagonal() @ points[:, 0])
    assert relaxation.solve("2*p[0]*p[1] + 1", maximize=True, timeout=None).value == pytest.approx(3, abs=1e-5)
    with pytest.raises(InputError, match="moment"):
        relaxation.solve("p[0]*p[1]*p[2]")


def test_progress_limits_and_warm_start():
    relaxation, messages = relax_pairwise(120, 4, 25)[0], []
    limited = relaxation.solve(iterations=5, on_progress=messages.append)
    assert limited.status == "unknown"
    assert limited.expectation.mean("p").shape == (120,)
    assert messages[-1].startswith("iteration 5 ")
    assert relaxation.solve(timeout=1e-6).reason == "timed out"
    cold = relaxation.solve(timeout=None, tolerance=0.05)
    assert relaxation.solve(start=cold, timeout=None, tolerance=0.05).solution.iterations < cold.solution.iterations


@pytest.mark.parametrize(
    ("formula", "sizes", "error", "message"),
    [
        (t * u >= 0, {}, InputError, "affine"),
        (t >= c, {}, InputError, "needs a value"),
        (for_all(i, z[i] >= t), {}, InputError, "needs a size"),
        (for_all(i, j, M[i, j] >= t), {"n": 10**5}, LimitError, "too large"),
        (for_all(v, t * norm2(v) ** 3 >= 0), {"d": 40}, LimitError, "too large"),
    ],
)
def test_invalid_system_is_refused(formula, sizes, error, message):
    with pytest.raises(error, match=message):
        relax_moments(MomentSystem(System(formula)), sizes)
