import numpy as np
import pytest

from benchmarks.problems.mixtures import compute_accuracy, draw_mixture
from sospf.clustering.api import cluster_points
from sospf.clustering.jia_vempala import peel_with_objective
from sospf.clustering.result import UnidentifiedError
from sospf.clustering.samples import draw_sample

AS_PRINTED = {"method": "jia-vempala", "objective": False, "noise": 0, "seed": 0}


def test_the_moment_constraints_keep_outliers_out_of_the_rounded_set():
    points, truth = draw_mixture([(0.5, np.array([side]), np.array([[0.15]])) for side in (-1, 1)], 80, 0.1, "blob", 0)
    full, bare = (
        peel_with_objective(points, 2, 0.1, np.random.default_rng(0), omit=omit).labels for omit in ((), ("d", "g"))
    )
    assert compute_accuracy(truth, full) >= 0.95 and compute_accuracy(truth, full) > compute_accuracy(truth, bare)
    assert (full[truth < 0] == -1).all() and (bare[truth < 0] >= 0).any()


def test_the_objective_finds_what_algorithm_1_as_printed_cannot():
    points = np.array([[-119], [-79], [79], [119]]) / 101
    with pytest.raises(UnidentifiedError, match="α = 1 is feasible"):
        cluster_points(points, 2, **AS_PRINTED)
    assert compute_accuracy(np.array([0, 0, 1, 1]), cluster_points(points, 2, 0, 0, method="jia-vempala").labels) == 1


def test_algorithm_1_as_printed_works_when_the_whole_sample_breaks_the_bound():
    truth = (np.arange(100) < 5).astype(int)
    points = (np.random.default_rng(0).normal(size=100) + 40 * truth)[:, None]
    assert compute_accuracy(truth, cluster_points(points, 2, **AS_PRINTED).labels) == 1
    with pytest.raises(UnidentifiedError, match="round 3 has no points left"):
        cluster_points(points, 3, **AS_PRINTED)


@pytest.mark.parametrize(("d", "t", "sigma"), [(2, 4, 3.0), (2, 2, None), (60, None, None)])
def test_hopkins(d, t, sigma):
    points, truth = draw_sample("spheres", 600, d, 3, 8, 0.05, 0)
    assert (
        compute_accuracy(truth, cluster_points(3 * points, 3, seed=0, method="hopkins", t=t, sigma=sigma).labels)
        >= 0.97
    )
