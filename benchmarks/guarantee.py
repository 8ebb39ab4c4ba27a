"""Exact certificates about data: python -m benchmarks.guarantee [SECTION...] [--quick]."""

import argparse
import tempfile
from functools import partial
from itertools import combinations
from math import dist
from pathlib import Path

import numpy as np

import sospf
from sospf.clustering.pairwise_lemma import prove_mean_separation

from .measure import print_table, run_command, time_call


def draw_mixture(n: int, d: int, weights: np.ndarray, separation: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw unit Gaussians with these `weights`, whose means are `separation` apart. There are at most `d` of them."""
    rng = np.random.default_rng(seed)
    truth = np.searchsorted(np.cumsum(weights / weights.sum()), (np.arange(n) + 0.5) / n)
    means = np.linalg.qr(rng.normal(size=(d, d)))[0] * separation / 2**0.5
    return means[truth] + rng.normal(size=(n, d)), truth


def estimate_fourth_moment(residuals: np.ndarray) -> float:
    """Maximise the mean of ⟨x, v⟩⁴ over unit vectors by power iteration, started at each of the longest rows."""
    directions = residuals[np.argsort(-np.linalg.norm(residuals, axis=1))[:30]].T
    for _ in range(100):
        directions = residuals.T @ (residuals @ directions) ** 3
        directions /= np.linalg.norm(directions, axis=0)
    return float(((residuals @ directions) ** 4).mean(axis=0).max())


def compute_pair_error(labels: np.ndarray, truth: np.ndarray) -> float:
    counts = np.array([np.bincount(truth[labels == label], minlength=truth.max() + 1) for label in set(labels)])
    sizes = counts.sum(axis=1)
    return float((sizes @ sizes - (counts**2).sum()) / (sizes @ (sizes - 1)))


def meets_hypotheses(points: np.ndarray, truth: np.ndarray, guarantee: sospf.Guarantee) -> bool:
    clusters = [points[truth == label] for label in set(truth)]
    separation = min(dist(a.mean(axis=0), b.mean(axis=0)) for a, b in combinations(clusters, 2))
    moment = max(estimate_fourth_moment(cluster - cluster.mean(axis=0)) for cluster in clusters)
    assert guarantee.separation is not None and guarantee.moment_bound is not None
    return separation >= guarantee.separation and moment <= guarantee.moment_bound


def run_samples(quick: bool) -> None:
    """Random sizes, weights and separations, with up to 3 wrong labels. The control shuffles the labels."""
    sample_count, rows, shuffled_count = 8 if quick else 100, [], 0
    for seed in range(sample_count):
        rng = np.random.default_rng([seed, 1])
        k = int(rng.integers(2, 5))
        points, truth = draw_mixture(1000, int(rng.integers(k, 11)), rng.uniform(1, 2, k), rng.uniform(10, 24), seed)
        labels, wrong = truth.copy(), rng.choice(len(truth), seed % 4, replace=False)
        labels[wrong] = (labels[wrong] + 1) % k
        shuffled_count += bool(sospf.certify_labels(points, rng.permutation(labels)))
        guarantee, error = sospf.certify_labels(points, labels), compute_pair_error(labels, truth)
        if guarantee.pair_error is not None:
            is_met = meets_hypotheses(points, truth, guarantee)
            rows.append((True, is_met, is_met and error > 0, is_met and error > guarantee.pair_error))
    header = ["samples", "guarantees", "hypotheses met", "of those, with wrong labels", "contradicted", "shuffled"]
    print_table(header, [[sample_count, *np.sum(rows, axis=0).tolist(), shuffled_count]])


def run_separations(quick: bool) -> None:
    """Three equal clusters with their true labels, at n = 1000 and d = 10."""
    rows = []
    for separation in [14] if quick else [8, 10, 12, 14, 20]:
        samples = [draw_mixture(1000, 10, np.ones(3), separation, seed) for seed in range(2 if quick else 5)]
        results = [time_call(partial(sospf.certify_labels, *sample)) for sample in samples]
        errors = [float(result.pair_error) for _, result in results if result.pair_error is not None]
        extremes = (min(errors), max(errors)) if errors else ("–", "–")
        rows.append([separation, len(errors), *extremes, max(seconds for seconds, _ in results)])
    print_table(["separation", "guarantees", "least pair_error", "greatest", "seconds"], rows)


def run_certify(quick: bool) -> None:
    """`sospf certify` on two clusters 10σ apart, and `sospf check` on its certificate, as whole processes."""
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        data, labels, output = (str(Path(directory, name)) for name in ("data.npy", "labels.npy", "out.json"))
        for n, d in [(20_000, 2)] if quick else [(20_000, 2), (2_000, 20)]:
            for path, array in zip((data, labels), draw_mixture(n, d, np.ones(2), 10, 0), strict=True):
                np.save(path, array)
            built, checked = run_command("certify", data, labels, "-o", output), run_command("check", output)
            rows.append([n, d, built.seconds, built.megabytes, checked.seconds, Path(output).stat().st_size / 1e6])
    print_table(["n", "d", "certify, s", "peak, MB", "check, s", "certificate, MB"], rows)


def run_moments(quick: bool) -> None:
    """Exact moments for the derived pairwise relaxation: three clusters 6σ apart, and 5% scattered outliers."""
    n, d = (300, 5) if quick else (1000, 20)
    points, _ = draw_mixture(n, d, np.ones(3), 6, 0)
    points[::20] *= 8
    derived = sospf.derive_relaxation(prove_mean_separation(2))
    outcome = derived.instantiate({}, {"X": points, "N": n * 28 // 100, "A": 40}).solve(sospf.SquaredMeans("p"))
    certify_seconds, certificate = time_call(outcome.certify)
    text = certificate.to_json()
    check_seconds, result = time_call(lambda: sospf.check(text))
    row = [n, d, certify_seconds, check_seconds, result.status, len(text) / 1e6]
    print_table(["n", "d", "certify, s", "check, s", "status", "certificate, MB"], [row])


SECTIONS = {"moments": run_moments, "separations": run_separations, "samples": run_samples, "certify": run_certify}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS)
    parser.add_argument("--quick", action="store_true", help="fewer and smaller cases")
    args = parser.parse_args()
    for name in args.sections or SECTIONS:
        SECTIONS[name](args.quick)


if __name__ == "__main__":
    main()
