import itertools
from fractions import Fraction

import numpy as np
import pytest

import sospf
from sospf import certify_labels
from sospf.clustering.certification.pair_lemma import prove_pair_lemma
from sospf.kernel import Instance, ProofError, RationalArray


def draw_mixture(n, k, d, separation, seed=0):
    truth = np.arange(n) % k
    return np.random.default_rng(seed).normal(size=(n, d)) + np.eye(d)[truth] * separation / 2**0.5, truth


def compute_pair_error(labels, truth):
    same_label = (labels[:, None] == labels) & (labels >= 0) & ~np.eye(len(labels), dtype=bool)
    return Fraction(int((same_label & (truth[:, None] != truth)).sum()), int(same_label.sum()))


def test_three_clusters_14_sigma_apart_in_10_dimensions():
    points, truth = draw_mixture(1000, 3, 10, 14)
    guarantee = certify_labels(points, truth)
    assert guarantee and guarantee.pair_error <= Fraction(1, 10) and 12.5 < guarantee.separation < 14
    assert guarantee.to_json()["guarantee"] == {
        "pair_error": str(guarantee.pair_error),
        "separation": str(guarantee.separation),
        "moment_bound": str(guarantee.moment_bound),
        "cluster_count": 3,
    }
    assert f"at most {float(100 * guarantee.pair_error):g}% of the pairs" in str(guarantee)


def test_the_certificate_assumes_only_what_the_sentence_states():
    (claim,) = certify_labels(*draw_mixture(60, 2, 2, 14)).certificate.claims
    assert {symbol.name for h in claim.assumed for symbol in h.free_symbols - claim.values.keys()} == {"s", "b"}
    assert len(claim.assumed) == 4 and claim.statement.goal == prove_pair_lemma().statement.goal
    symbols = {symbol.name: symbol for symbol in claim.values}
    for name, factor in ("pair_error", (9, 10)), ("separation", (9, 10)), ("moment_bound", (5, 4)), ("A", (1, 2)):
        array = claim.values[symbols[name]]
        changed = RationalArray([], [array.numerators[0] * factor[0]], array.denominator * factor[1])
        with pytest.raises(ProofError):
            Instance(
                claim.statement, claim.theorem, claim.sizes, claim.values | {symbols[name]: changed}, claim.witnesses
            )


@pytest.mark.parametrize("seed", range(5))
def test_wrong_labels_do_not_contradict_the_guarantee(seed):
    points, truth = draw_mixture(400, 2, 2, 14, seed)
    labels = np.where(np.arange(400) <= seed, 1 - truth, truth)
    centres = np.array([points[truth == k].mean(axis=0) for k in range(2)])
    # The squared norm of a residual bounds its square in every direction.
    moment_bound = max(np.mean(np.sum((points[truth == k] - centres[k]) ** 2, axis=1) ** 2) for k in range(2))
    separation = np.linalg.norm(centres[0] - centres[1])
    guarantee = certify_labels(points, labels, separation=separation, moment_bound=moment_bound)
    assert guarantee.separation <= separation and guarantee.moment_bound >= moment_bound
    assert 0 < compute_pair_error(labels, truth) <= guarantee.pair_error


def test_the_guarantee_bounds_every_ground_truth_of_a_tiny_sample():
    points, labels = np.r_[0:6, 20:26] / 2, np.repeat([0, 1], 6)
    guarantee, errors = certify_labels(points, labels, separation=9, moment_bound=3), []
    for truth in map(np.array, itertools.product(range(2), repeat=12)):
        clusters = [points[truth == k] for k in set(truth)]
        is_bounded = all(np.mean((cluster - cluster.mean()) ** 4) <= 3 for cluster in clusters)
        if is_bounded and abs(clusters[0].mean() - clusters[1].mean()) >= 9:
            errors.append(compute_pair_error(labels, truth))
    assert max(errors) <= guarantee.pair_error


def test_shuffled_labels_and_close_clusters_get_no_guarantee():
    points, truth = draw_mixture(300, 3, 3, 14)
    for guarantee in (
        certify_labels(points, np.random.default_rng(0).permutation(truth)),
        certify_labels(*draw_mixture(300, 3, 3, 5)),
        certify_labels(points, np.zeros(300, dtype=int)),
        certify_labels(points, np.full(300, -1)),
        certify_labels(np.ones((300, 2)), truth),
    ):
        assert not guarantee and guarantee.bounds_to_json() is None and "trivial" in str(guarantee)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_outliers_unequal_sizes_and_units(scale):
    points, labels = draw_mixture(200, 2, 3, 20)
    points[:60:2], labels[:60:2] = 1e4, -1
    guarantee = certify_labels(points * scale, labels)
    assert guarantee.pair_error < 0.02 and 18 < guarantee.separation / scale < 20 and sospf.check(guarantee)


def test_labels_whose_points_coincide():
    assert certify_labels([0, 0, 1, 1], ["a", "a", "b", "b"]).pair_error < 1e-6


@pytest.mark.parametrize("option", [{"cluster_count": 0}, {"separation": -1}, {"moment_bound": np.nan}])
def test_invalid_options_are_named(option):
    with pytest.raises(sospf.InputError, match=next(iter(option))):
        certify_labels([0, 1, 10, 11], [0, 0, 1, 1], **option)
