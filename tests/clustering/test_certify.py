import itertools
import json
import os
import signal

import numpy as np
import pytest
from flint import fmpq

import sospf
from sospf.cli.main import main
from sospf.kernel import Instance, Proof, ProofError, RationalArray, Statement
from sospf.sdp.isolation import run_isolated


def draw_mixture(n, k, d, separation):
    labels = np.arange(n) % k
    return np.random.default_rng(0).normal(size=(n, d)) + separation * np.eye(d)[0] * labels[:, None], labels


def test_two_clusters_at_distance_10_are_identified():
    result = sospf.certify(*draw_mixture(300, 2, 2, 10))
    proof, witness = result.certificate.claims
    assert result and result.status == "proved" and result.to_json()["delta"] == str(result.delta)
    assert result.delta <= fmpq(1, 20)
    assert proof.statement.goal.right.expanded.value == 1 - result.delta
    assert len(proof.assumed) == 4 and witness.checked == proof.assumed and not witness.assumed
    (points,) = (symbol for symbol in proof.values if symbol.name == "X")
    assert witness.values[points].numerators == proof.values[points].numerators
    reversed_points = RationalArray((300, 2), proof.values[points].numerators[::-1], proof.values[points].denominator)
    with pytest.raises(ProofError, match="does not hold"):
        Instance(proof.statement, proof.theorem, proof.sizes, proof.values | {points: reversed_points})
    with pytest.raises(ProofError):
        Proof(Statement(proof.statement.hypotheses, proof.statement.goal.left >= 1), proof.theorem)
    without_moments = [hypothesis for hypothesis in proof.statement.hypotheses if not hypothesis.symbols]
    with pytest.raises(ProofError):
        Proof(Statement(without_moments, proof.statement.goal), proof.theorem)


def test_delta_bounds_every_subset_of_a_tiny_sample():
    points, labels = draw_mixture(16, 2, 1, 6)
    delta = float(sospf.certify(points, labels).delta)
    subsets = np.array(list(itertools.combinations(range(16), 8)))
    chosen = points[subsets, 0]
    bounded = ((chosen - chosen.mean(axis=1, keepdims=True)) ** 4).mean(axis=1) <= 32
    share = labels[subsets[bounded]].mean(axis=1)
    assert 1 - delta <= (share**2 + (1 - share) ** 2).min() < 1


def test_three_clusters_with_an_outlier_in_other_units():
    points, labels = draw_mixture(61, 3, 1, 20)
    points[-1], labels[-1] = 500, -1
    assert fmpq(1, 20) < sospf.certify(points / 100, labels, sigma=0.01).delta < fmpq(1, 5)


def test_data_far_from_the_origin_gives_the_same_bound():
    points, labels = draw_mixture(40, 2, 2, 10)
    assert abs(sospf.certify(points + 1e9, labels).delta - sospf.certify(points, labels).delta) < fmpq(1, 200)


@pytest.mark.parametrize(("t", "dimension"), [(4, 8), (6, 3), (8, 2)])
def test_higher_orders_and_dimensions(t, dimension):
    result = sospf.certify(*draw_mixture(100, 2, dimension, 12), t=t)
    assert result.delta <= fmpq(1, 20) and sospf.check(result)


def test_clusters_very_far_apart():
    assert sospf.certify(*draw_mixture(30, 2, 1, 10**4), t=2).delta < fmpq(1, 100)


def test_shuffled_labels_give_the_reason(tmp_path, capsys):
    points, labels = draw_mixture(60, 2, 2, 10)
    np.save(tmp_path / "data.npy", points)
    np.save(tmp_path / "labels.npy", np.random.default_rng(1).permutation(labels))
    paths = [str(tmp_path / name) for name in ("data.npy", "labels.npy", "out.json")]
    assert main(["certify", *paths[:2], "-o", paths[2], "--json"]) == 3
    output = json.loads(capsys.readouterr().out)
    assert output["delta"] is None and "not separated" in output["reason"]
    assert not (tmp_path / "out.json").exists()


def test_a_bound_that_no_subset_meets_is_not_certified():
    points, labels = draw_mixture(40, 2, 2, 10)
    result = sospf.certify(100 * points, labels)
    assert not result and result.certificate is None and "try a sigma above" in result.reason
    assert result.to_json() == {"status": "unknown", "delta": None, "size": 20, "reason": result.reason}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"labels": [0, 1]}, "shapes"),
        ({"labels": [0, 0, 0, -1]}, "two"),
        ({"points": [0, 1, np.nan, 3]}, "row 3"),
        ({"t": 3}, "even"),
        ({"sigma": 0}, "sigma"),
        ({"size": 5}, "size"),
        ({"points": np.ones((4, 200))}, "limit"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(sospf.InputError, match=cause):
        sospf.certify(**{"points": [0, 1, 10, 11], "labels": [0, 0, 1, 1]} | change)


def test_too_many_points_are_refused_before_building():
    with pytest.raises(sospf.InputError, match="number of points to certify would be 300,000"):
        sospf.certify(*draw_mixture(300_000, 2, 2, 10))


def test_a_killed_worker_gives_a_reason():
    worker_pid = run_isolated(os.getpid)  # The next call reuses this worker.
    result = sospf.certify(
        *draw_mixture(300, 2, 2, 10), on_progress=lambda message: os.kill(worker_pid, signal.SIGKILL)
    )
    assert result.delta is None and "ended unexpectedly" in result.reason


def test_delta_does_not_show_that_a_label_is_a_single_cluster():
    points, components = draw_mixture(45, 3, 1, 30)
    result = sospf.certify(points, np.minimum(components, 1))
    assert result.delta <= fmpq(1, 20) and "does not show that each label is a single cluster" in str(result)
