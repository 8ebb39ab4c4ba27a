import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import check_estimator

from benchmarks.problems import random_mixtures
from benchmarks.problems.mixtures import build_components, compute_accuracy, draw_mixture
from sospf import InputError, RobustClustering
from sospf.clustering.api import cluster_points
from sospf.clustering.samples import draw_sample

POINTS, TRUTH = draw_mixture(build_components("unequal", 4), 400, 0.05, "blob", 0)


@pytest.fixture(scope="module")
def fitted():
    return RobustClustering(2, random_state=0).fit(POINTS)


def test_estimates_are_those_of_the_true_clusters(fitted):
    assert (fitted.labels_ == TRUTH).all()
    assert (fitted.predict(POINTS) == TRUTH).all()
    for j in range(2):
        own = POINTS[np.equal(TRUTH, j)]
        assert fitted.weights_[j] == pytest.approx(len(own) / 380)
        assert np.allclose(fitted.means_[j], own.mean(axis=0))
        assert np.allclose(fitted.covariances_[j], np.cov(own.T, bias=True))
        assert [test.verdict for test in fitted.moment_tests_[j].values()] == ["holds", "holds"]


def test_affine_maps_and_redundant_columns_change_nothing(fitted):
    moved = POINTS @ np.random.default_rng(1).normal(size=(4, 4)) * [1e-9, 1, 1e9, 1] + [0, 1e6, 0, 0]
    frame = pd.DataFrame(moved, columns=list("abcd")).assign(constant=0.1, twice=2 * moved[:, 0])
    assert (RobustClustering(2, random_state=0).fit_predict(frame) == fitted.labels_).all()


@pytest.mark.parametrize("family", ["spheres", "stack", "concentric", "mixed"])
def test_hard_families_reach_the_labelled_fit(family):
    points, truth = draw_mixture(build_components(family, 10), 1000, 0.05, "box", 7)
    found = cluster_points(points, truth.max() + 1, seed=0)
    assert compute_accuracy(truth, found.labels) >= random_mixtures.compute_labelled_accuracy(points, truth) - 0.02


def test_concentrated_outliers_between_clusters_are_not_a_cluster():
    points, truth = draw_sample("spheres", 600, 2, 3, 10, 0.05, 0)
    points[truth < 0] = [2, 8] + 0.05 * np.random.default_rng(0).normal(size=(30, 2))
    labels = cluster_points(points, 3, seed=0).labels
    assert compute_accuracy(truth, labels) > 0.99 and (labels[truth < 0] == -1).all()


def test_noise_is_a_bound_and_not_a_quota():
    assert (cluster_points(POINTS[TRUTH >= 0], 2, noise=0.2, seed=0).labels >= 0).all()
    assert (cluster_points(POINTS, 1, noise=0.02, seed=0).labels < 0).sum() <= 8


def test_repeated_and_rounded_points():
    points, truth = draw_sample("spheres", 300, 2, 2, 8, 0, 0)
    assert compute_accuracy(np.tile(truth, 3), cluster_points(np.tile(points.round(), (3, 1)), 2, seed=0).labels) > 0.99


def test_a_large_sample_is_subsampled_and_fully_labelled():
    points, truth = draw_sample("pancakes", 40_000, 3, 2, 10, 0.05, 0)
    found = cluster_points(points, 2, seed=0)
    assert compute_accuracy(truth, found.labels) > 0.995
    assert found.moments.compute_agreement(truth) > 0.3


def test_iris():
    points, truth = load_iris(return_X_y=True)
    assert compute_accuracy(truth, cluster_points(points, 3, noise=0, seed=0).labels) > 0.95


def test_the_seed_fixes_the_whole_run(fitted):
    first, again, other = fitted.clustering_, cluster_points(POINTS, 2, seed=0), cluster_points(POINTS, 2, seed=1)
    assert (first.labels == again.labels).all() and np.array_equal(first.moments.matrix, again.moments.matrix)
    assert not np.array_equal(first.moments.matrix, other.moments.matrix)


def test_timeout_stops_the_run_and_otherwise_changes_nothing(fitted):
    with pytest.raises(TimeoutError, match=r"timeout of 0\.001 s"):
        cluster_points(POINTS, 2, timeout=0.001)
    shares_done = []
    assert (
        cluster_points(POINTS, 2, seed=0, timeout=600, on_progress=shares_done.append).labels == fitted.labels_
    ).all()
    assert shares_done[-1] == 1


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        ([[0, 1], [np.nan, 2], [3, 4]], {}, "row 2, column 1 holds a missing value"),
        (POINTS[:3], {"k": 4}, "too few points"),
        (POINTS[:4], {}, "too few points"),
        (np.ones((9, 2)), {}, "1 distinct point"),
        (POINTS, {"k": 0}, "positive integer"),
        (POINTS, {"k": 51}, "limit of 50"),
        (POINTS, {"timeout": 0}, "timeout must be a positive"),
        (POINTS, {"noise": 5}, "below 0.5"),
        (POINTS, {"method": "kmeans"}, "unknown method"),
        (POINTS, {"sigma": 1}, "for the method hopkins"),
        (POINTS, {"method": "jia-vempala"}, "4 independent columns"),
    ],
)
def test_bad_input_names_the_cause(points, options, cause):
    with pytest.raises(InputError, match=cause):
        cluster_points(points, **{"k": 2} | options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_accepts_the_estimator():
    assert sum(result["status"] == "passed" for result in check_estimator(RobustClustering())) > 30
