"""The method `pairwise`: its SDP comes from the audit's certificates, and rounding that SDP finds the clusters."""

import json

import numpy as np
import pytest
from sospf.proofs.evidence import HOME, compute_fingerprint

import sospf
from benchmarks.problems.mixtures import compute_accuracy
from benchmarks.problems.separated_mixtures import draw_separated_covariances, draw_separated_means
from sospf.cli.main import main
from sospf.clustering import pairwise
from sospf.clustering.api import cluster_points
from sospf.clustering.pairwise_lemma import prove_covariance_separation, prove_mean_separation
from sospf.clustering.spectral_rounding import round_spectrally

NOISE = 0.05


def measure_solve_accuracy(points, truth, constraints):
    matrix = pairwise.solve_relaxation(pairwise.build_moment_system(constraints=constraints), points, 2, NOISE)
    return compute_accuracy(truth, round_spectrally(matrix, 2, np.random.default_rng(0)))


def test_the_relaxation_is_derived_from_the_frozen_certificates():
    proofs = {
        f"means-t{pairwise.DEFAULT_MEAN_T}": prove_mean_separation(pairwise.DEFAULT_MEAN_T),
        f"covariances-t{pairwise.COVARIANCE_T}": prove_covariance_separation(pairwise.COVARIANCE_T),
    }
    for name, proof in proofs.items():
        frozen = sospf.Certificate.from_json((HOME / f"certificates/pairwise/{name}.json").read_text(encoding="utf-8"))
        assert compute_fingerprint(frozen.claims) == compute_fingerprint([proof])


def test_unequal_means_are_found_by_the_gram_blocks_and_not_without_them():
    points, truth = draw_separated_means(300, 4, (0.2, 0.8), 6, "groups", seed=0)
    assert measure_solve_accuracy(points, truth, "dg") >= 0.95
    assert measure_solve_accuracy(points, truth, "") < 0.85


def test_covariances_are_found_by_the_gram_blocks_and_not_without_them():
    points, truth = draw_separated_covariances(300, 8, (0.5, 0.5), 0.05, "groups", seed=0)
    assert measure_solve_accuracy(points, truth, "dg") >= 0.95
    assert measure_solve_accuracy(points, truth, "") < 0.85


def test_labels_extend_from_a_subsample_at_any_scale(monkeypatch):
    monkeypatch.setattr(pairwise, "_MIN_SAMPLE_SIZE", 250)
    points, truth = draw_separated_means(8000, 3, (0.2, 0.3, 0.5), 7, "groups", seed=1)
    fractions = []
    result = cluster_points(1e-6 * points + 5, 3, NOISE, 0, method="pairwise", on_progress=fractions.append)
    assert len(result.moments.rows) == 250
    assert compute_accuracy(truth, result.rounded_labels) >= 0.97
    assert np.mean(result.rounded_labels[truth < 0] < 0) >= 0.8
    assert len(fractions) > 2 and fractions == sorted(fractions) and fractions[-1] == 1


def test_rounding_ignores_a_small_block_and_empty_rows():
    truth = np.repeat([0, 1, 2, -1], [60, 20, 4, 3])
    matrix = 1.0 * (truth[:, None] == truth) * (truth >= 0) + 0.02 * np.outer(truth >= 0, truth >= 0)
    labels = round_spectrally(matrix, 2, np.random.default_rng(0))
    assert compute_accuracy(np.where(truth == 2, -1, truth), labels) == 1 and (labels[-3:] == -1).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_clusters_of_coincident_points_are_found():
    truth = 1 * (np.arange(50) < 10)
    assert compute_accuracy(truth, cluster_points(truth[:, None], 2, 0.1, 0, method="pairwise").rounded_labels) == 1


def test_the_estimator_reports_rounded_labels():
    points, truth = draw_separated_means(150, 2, (0.5, 0.5), 8, "box", seed=2)
    model = sospf.RobustClustering(2, random_state=0, method="pairwise").fit(points)
    assert compute_accuracy(truth, model.rounded_labels_) >= 0.97
    assert sospf.RobustClustering(2, random_state=0).fit(points).rounded_labels_ is None


@pytest.mark.parametrize(("separation", "is_guaranteed"), [(16, True), (4, False)])
def test_the_command_states_a_guarantee_or_that_it_is_trivial(tmp_path, capsys, separation, is_guaranteed):
    data_path, certificate_path = tmp_path / "data.npy", tmp_path / "guarantee.json"
    points, truth = draw_separated_means(200, 2, (0.5, 0.5), separation, "groups", seed=3)
    np.save(data_path, points.round(3))
    command = ["cluster", str(data_path), "-k", "2", "--method", "pairwise"]
    assert main([*command, "--certificate", str(certificate_path), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert compute_accuracy(truth, np.array(answer["rounded_labels"])) >= 0.9
    assert (answer["guarantee"] is not None) == certificate_path.exists() == is_guaranteed
    if is_guaranteed:
        assert {"pair_error", "separation", "moment_bound"} <= answer["guarantee"].keys()
        assert main(["check", str(certificate_path)]) == 0
    assert main(command) == 0
    assert ("proved: at most" if is_guaranteed else "trivial") in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize(
    ("shape", "t", "cause"),
    [((100, 40), None, "limit for pairwise is"), ((100, 2), 3, "t must be one of"), ((9, 2), None, "needs 10")],
)
def test_unsupported_input_is_refused(shape, t, cause):
    with pytest.raises(sospf.SospfError, match=cause):
        cluster_points(np.random.default_rng(0).normal(size=shape), 2, method="pairwise", t=t)
