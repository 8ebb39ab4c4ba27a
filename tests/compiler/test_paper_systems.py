"""Â and Hopkins' system, lowered from the formulas that the proofs assume."""

import numpy as np
import pytest
from sospf.proofs.jia_vempala import lemma7

from sospf import Passes, QuadraticForm, System, relax
from sospf.clustering.isotropy import fit_whitening
from sospf.clustering.systems import hopkins_system, mu, sizes, system_a_hat
from sospf.kernel import LimitError
from sospf.language.tensors import dot, norm2, outer, variable
from sospf.sdp.solvers import arrow_system as arrow


def a_hat(points, size, t=2, without=""):
    points = np.asarray(points, dtype=float).reshape(len(points), -1)
    count, dimension = points.shape
    system = System({name: formula for name, formula in system_a_hat(t).items() if name not in without})
    return system.instantiate(sizes(count, dimension, t), {"X": points, "N": size, "n": count})


def get_status(system, **options):
    return relax(system, 4, points=1, **options).solve(timeout=None).status


def isotropic(points):
    points = np.asarray(points, dtype=float).reshape(len(points), -1)
    return fit_whitening(points).transform(points)


def two_clusters(count, dimension, outliers=0):
    points = np.random.default_rng(0).normal(size=(count, dimension))
    points[: count // 2, 0] += 6
    points[count - outliers :, -1] = [60, -70][:outliers]
    return isotropic(points)


@pytest.mark.parametrize(("count", "dimension"), [(60, 1), (24, 2)])
def test_clusters_are_feasible_and_a_forced_outlier_is_not(count, dimension):
    points = two_clusters(count, dimension, outliers=2)
    assert get_status(a_hat(points, count // 2)) == "feasible"
    assert get_status(a_hat(points, count - 2)) == "feasible"
    assert get_status(a_hat(points, count - 1)) == "infeasible"


def test_what_is_lowered_is_the_hypothesis_of_lemma_7():
    (proof, _) = lemma7.implication(1)
    written = [formula for (formula,) in a_hat([0, 1], 1, t=1).constraints.values()]
    assert set(written) <= set(proof.statement.hypotheses)


def test_only_d_decides():
    # Any 37 of these have a kurtosis above 9, but with a single far point their squares vary little.
    points = isotropic([*np.linspace(-0.1, 0.1, 36), -3, -3, 3, 3])
    assert get_status(a_hat(points, 37)) == "infeasible"
    assert get_status(a_hat(points, 37, without="g")) == "infeasible"
    assert get_status(a_hat(points, 37, without="d")) == "feasible"


def test_only_g_decides():
    # One far point leaves the kurtosis below 8, but not the eighth moment below its bound.
    points = isotropic([*np.linspace(-1, 1, 98), -3.1, 3.1])
    assert get_status(a_hat(points, 99)) == "infeasible"
    assert get_status(a_hat(points, 99, without="d")) == "infeasible"
    assert get_status(a_hat(points, 99, without="g")) == "feasible"


def test_size_is_linear_in_the_number_of_points():
    sdps = [relax(a_hat(two_clusters(count, 1), 10)).sdp for count in (20, 40, 60)]
    for measure in (
        [sdp.constraint_count for sdp in sdps],
        [sdp.layout.width for sdp in sdps],
        [len(s.values) for s in sdps],
    ):
        assert measure[2] - measure[1] == measure[1] - measure[0] > 0


def test_block_sizes_with_and_without_the_shift():
    system = a_hat(two_clusters(6, 2), 3)
    report = relax(system).report
    assert report.blocks == [21] * 12 + [6, 3]
    largest = {stage.name: stage.max_block_size for stage in report.stages}
    assert [largest[name] for name in ("per-point cliques", "weighted degree", "shift")] == [126, 39, 21]
    weighted = relax(system, passes=Passes(shift=False)).report
    assert (weighted.degree, weighted.blocks[:12]) == (8, [39] * 12)
    assert any(stage.weakens for stage in weighted.stages if stage.name == "per-point cliques")


def test_q1_and_q2_satisfy_the_equations_as_written():
    points = two_clusters(10, 2)
    outcome = relax(a_hat(points, 7)).solve(timeout=None)
    E, Q1, Q2 = outcome.expectation, outcome.factor("Q1"), outcome.factor("Q2")
    assert (Q1.shape, Q2.shape) == ((4, 2, 2), (16, 2, 2, 2, 2))
    v, M = np.array([0.6, -1.3]), np.array([[0.7, -0.2], [-0.2, 1.1]])
    p, mean, Sigma = variable("p", 10), variable("mu", 2), variable("Sigma", 2, 2, symmetric=True)
    moment = sum(p[i] * dot(points[i] - mean, v) ** 4 for i in range(10)) / 7
    assert E(moment) + np.sum((Q1 @ v @ v) ** 2) == pytest.approx(E(8 * (v @ Sigma @ v) ** 2), rel=1e-5)
    moment = sum(p[i] * dot(outer(points[i] - mean, points[i] - mean) - Sigma, M) ** 4 for i in range(10)) / 7
    slack = np.sum(np.einsum("rabce,ab,ce->r", Q2, M, M) ** 2)
    assert E(moment) + slack == pytest.approx((40 / 7) ** 4 * np.sum(M * M) ** 2, rel=1e-5)


def test_the_completion_shows_the_clusters():
    points = isotropic([*np.linspace(-1.1, -0.9, 10), *np.linspace(0.9, 1.1, 10)])
    E = relax(a_hat(points, 10)).solve(norm2(mu), maximize=True, timeout=None).expectation
    matrix = E.completion("p")
    assert np.allclose(matrix, np.kron(np.eye(2), np.full((10, 10), 0.5)), atol=0.05)
    assert np.linalg.eigvalsh(matrix).min() > -1e-4
    assert abs(E.condition("p[0]").mean("mu")[0]) == pytest.approx(1, abs=0.02)


def overlap(first, second):
    """q_1·q_2, for the clusters of the first so many points and of the rest."""
    matrix = np.zeros((first + second,) * 2)
    matrix[:first, first:] = 1
    return QuadraticForm("p", matrix)


def assert_lemma_14(expectation, size):
    matrix = expectation.second_moments("p")
    assert matrix.min() > -1e-5 and matrix.max() < 1 + 1e-5
    assert (matrix <= matrix.diagonal()[:, None] + 1e-5).all()
    assert matrix.sum(axis=1) == pytest.approx(size * matrix.diagonal(), abs=1e-4)


def test_lemma_14_and_an_overlap_bound_hold_with_products_of_points():
    # For clusters at 0 and L, (g*) at t = 1 reads q_1·q_2·(Y_2 - Y_1)² ≤ 4n², and Y_2 - Y_1 = L²(1 - 2·q_2/N).
    n, size, distance = 13, 12, 3.6
    points = [0] * 12 + [distance]
    assert np.mean(np.square(points)) <= 1
    bound = 4 * n**2 / (distance**2 * (1 - 2 / size)) ** 2
    relaxation = relax(a_hat(points, size, t=1), 4, points=2)
    outcome = relaxation.solve(overlap(12, 1), maximize=True, solver="clarabel", timeout=None)
    assert_lemma_14(outcome.expectation, size)
    assert outcome.value <= bound + 1e-4
    control = relax(a_hat(points, size, t=1, without="g"), 4, points=2)
    assert control.solve(overlap(12, 1), maximize=True, timeout=None).value > 1.5 * bound


def test_lemma_14_holds_at_a_total_degree_with_no_cliques():
    relaxation = relax(a_hat([-1, -0.5, 0.5, 1], 2, t=1), 6, passes=Passes(point_cliques=False))
    outcome = relaxation.solve(overlap(2, 2), timeout=None)
    assert_lemma_14(outcome.expectation, 2)


@pytest.mark.parametrize("options", [{"degree": 2, "points": 2}, {"degree": 6, "passes": Passes(point_cliques=False)}])
def test_hopkins_overlap_bound(options):
    # Lemma 1 at t = 2 gives α_1·α_2·Δ² ≤ 32(α_1 + α_2), where α_j = q_j/N.
    system = System(hopkins_system(2)).instantiate(data={"X": [[-1], [1], [19], [21]], "N": 2, "sigma": 1})
    outcome = relax(system, **options).solve(overlap(2, 2), maximize=True, timeout=None)
    assert_lemma_14(outcome.expectation, 2)
    assert outcome.expectation("(p[0] + p[1])*(p[2] + p[3])") / 4 <= 32 / 20**2
    control = relax(system.instantiate(data={"sigma": 10}), **options)
    assert control.solve(overlap(2, 2), maximize=True, timeout=None).value / 4 > 32 / 20**2


def test_the_arrow_factorisation_agrees_with_the_general_one():
    sdp = relax(a_hat(two_clusters(8, 1), 4)).scaled_sdp
    rng = np.random.default_rng(0)
    factors = {size: np.eye(size) + 0.1 * rng.random((len(group), size, size)) for size, group in sdp.layout.groups}
    rhs = rng.normal(size=sdp.constraint_count + sdp.layout.free)
    cliques = arrow.Cliques(sdp, arrow.Incidence(sdp))
    assert cliques.count >= 8
    general = arrow.NewtonSystem(sdp).build_solver(factors)(rhs)
    assert np.allclose(
        arrow.ArrowSystem(sdp, cliques).build_solver(factors)(rhs), general, atol=1e-3 * abs(general).max()
    )


@pytest.mark.parametrize("shape", [(1000, 10), (1_000_000, 1)])
def test_too_much_data_is_refused_before_it_is_written_out(shape):
    with pytest.raises(LimitError, match="per-point cliques"):
        relax(a_hat(np.ones(shape), 10))
