import numpy as np
import pytest

from benchmarks.cluster import draw_unit_gaussians
from benchmarks.problems.mixtures import compute_accuracy
from sospf.clustering.api import cluster_points
from sospf.clustering.covariance_models import CovarianceModel
from sospf.clustering.gaussians import compute_monomials
from sospf.clustering.isotropy import fit_whitening


@pytest.mark.parametrize(("d", "k"), [(10, 2), (10, 4), (20, 3), (50, 2)])
def test_unit_gaussians_with_2d_points_a_cluster(d, k):
    points, truth = draw_unit_gaussians(2 * d * k, d, k, 10, seed=0)
    result = cluster_points(points, k, seed=0)
    assert compute_accuracy(truth, result.labels) >= 0.97 and result.warning is None


def test_few_points_with_outliers_and_a_constant_column():
    points, truth = draw_unit_gaussians(80, 20, 2, 10, seed=1)
    points[:3] = np.random.default_rng(0).uniform(-100, 100, (3, 20))
    truth[:3] = -1
    labels = cluster_points(np.column_stack([points, np.full(80, 7)]), 2, seed=0).labels
    assert compute_accuracy(truth, labels) >= 0.97 and (labels[:3] == -1).all()


@pytest.mark.parametrize(("unit", "codes"), [(1, [0, 1]), (0.001, [1, 2]), (1, [0, 0, 0, 0, 1]), (1, [0, 1, 2])])
def test_a_random_categorical_column_does_not_decide_the_clusters(unit, codes):
    points, truth = draw_unit_gaussians(60, 2, 2, 10, seed=0)
    column = np.random.default_rng(1).choice(codes, 60)
    assert compute_accuracy(truth, cluster_points(np.column_stack([unit * points, column]), 2, seed=0).labels) >= 0.97


def test_two_levels_far_apart_in_the_own_scale_are_the_clusters():
    truth = np.arange(60) % 2
    points = np.column_stack([np.random.default_rng(0).normal(size=(60, 2)), 50 * truth])
    assert compute_accuracy(truth, cluster_points(points, 2, seed=0).labels) == 1


def test_outliers_beyond_the_noise_bound_give_true_means_and_a_warning():
    points, truth = draw_unit_gaussians(300, 3, 3, 12, seed=0)
    expected_means = np.array([points[truth == j].mean(axis=0) for j in range(3)])
    points = np.vstack([points, np.random.default_rng(1).uniform(-100, 100, (75, 3))])
    result = cluster_points(points, 3, noise=0.05, seed=0)
    assert np.linalg.norm(result.means[:, None] - expected_means, axis=2).min(axis=0).max() < 0.1
    assert "noise = 0.05 was reached: 75 of 375" in result.warning
    assert (result.labels == -1).sum() == 18
    assert cluster_points(points, 3, noise=0.25, seed=0).warning is None


@pytest.mark.parametrize(("structure", "parameter_count"), [("spherical", 9), ("diagonal", 11), ("full", 14)])
def test_tied_covariances_are_constrained_in_the_data_coordinates(structure, parameter_count):
    rng = np.random.default_rng(0)
    points, members = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)), np.arange(200) % 2 == np.c_[:2]
    pooled = np.mean([np.cov(points[mask].T, bias=True) for mask in members], axis=0)
    expected = {"spherical": np.trace(pooled) / 3 * np.eye(3), "diagonal": np.diag(pooled.diagonal()), "full": pooled}
    position = fit_whitening(points)
    model = CovarianceModel(structure, True, 2, position)
    covariances = model.fit_gaussians(members @ compute_monomials(position.transform(points)).T).covariances
    assert np.allclose(position.inverse.T @ covariances @ position.inverse, expected[structure], atol=1e-4)
    assert model.count_parameters(2) == parameter_count
