import numpy as np
import pytest

from benchmarks.problems.mixtures import build_components, draw_mixture
from sospf.clustering.isotropy import fit_whitening, robust_isotropic_position
from sospf.clustering.moment_tests import covariance_test, directional_test
from sospf.clustering.objectives import covariance_features, mean_features
from sospf.clustering.rounding import round_rows
from sospf.clustering.selection import solve_selection
from sospf.clustering.slicing import partition_into_slabs
from sospf.clustering.splitting import solve_and_round


@pytest.mark.parametrize("outliers", ["blob", "box"])
def test_filtering_recovers_the_clean_mean_and_covariance(outliers):
    points, labels = draw_mixture(build_components("pancakes", 6), 2000, 0.05, outliers, 0)

    def compute_error(position):
        clean = position.transform(points[labels >= 0])
        return np.linalg.norm(clean.T @ clean / len(clean) - np.eye(6), 2)

    position = robust_isotropic_position(points, 0.05)
    assert compute_error(position) < 0.15 < 0.3 < compute_error(fit_whitening(points))
    assert np.allclose(position.covariance, np.cov(points[position.kept].T, bias=True))


def test_filtering_keeps_all_of_a_gaussian_sample():
    assert robust_isotropic_position(np.random.default_rng(0).normal(size=(1000, 8)), 0.2).kept.all()


def test_rounding_uses_only_heavy_rows():
    member = np.arange(10) < 4
    matrix = 0.9 * np.outer(member, member) + 0.1 * np.outer(~member, ~member)
    sets = round_rows(matrix, 4, 10, np.random.default_rng(0))
    assert len(sets) == 4 and (sets == member).all()


@pytest.mark.parametrize(
    ("family", "objective", "alpha"), [("spheres", mean_features, 0.2), ("cross", covariance_features, 0.4)]
)
def test_rounded_rows_are_pure_and_random_rows_are_not(family, objective, alpha):
    points, labels = draw_mixture(build_components(family, 10), 1000, 0, "box", 0)
    features, rng = objective(fit_whitening(points).transform(points)), np.random.default_rng(0)

    def compute_purity(relax):
        sets = np.vstack([solve_and_round(features, alpha, relax, rng)[0] for _ in range(3)])
        return np.mean([np.bincount(labels[members]).max() / members.sum() for members in sets])

    assert compute_purity(solve_selection) > 0.8
    assert compute_purity(lambda sample, size: rng.random((len(sample),) * 2) + np.eye(len(sample))) < 0.75


def test_slabs_find_layers_around_a_heavy_middle():
    rng = np.random.default_rng(0)
    layer = rng.choice(3, 900, p=[0.22, 0.56, 0.22])
    points = rng.normal(size=(900, 6)) + np.outer(layer, [7, 0, 0, 0, 0, 0])
    found = partition_into_slabs(points, 3, np.array([[1, 0.5, 0, 0, 0, 0]]), rng).argmax(axis=0)
    assert max(np.mean(found == layer), np.mean(2 - found == layer)) > 0.98


def test_each_moment_test_catches_its_own_violation():
    gaussian = np.random.default_rng(0).normal(size=(2000, 3))
    test = directional_test(gaussian)
    assert 3 / 8 * 0.9 < test.at_least <= test.at_most < 3 / 8 * 1.3
    assert covariance_test(gaussian, 0.5).verdict == "holds"
    spiked = np.vstack([gaussian, np.tile([12.0, 0, 0], (20, 1))]) / 10
    assert [directional_test(spiked).verdict, covariance_test(spiked, 0.5).verdict] == ["fails", "holds"]
    assert [directional_test(3 * gaussian).verdict, covariance_test(3 * gaussian, 0.5).verdict] == ["holds", "fails"]
