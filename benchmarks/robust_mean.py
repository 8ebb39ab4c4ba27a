"""The robust mean of docs/robust-mean.md beside the spectral filter. Run as `python -m benchmarks.robust_mean`."""

import argparse
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sospf
from benchmarks.measure import print_table, time_call

PAGE = Path(__file__).parent.parent / "docs" / "robust-mean.md"
EPSILON, SIGMA = 0.1, 1.15
# The distance of the outliers from the good mean. At 2 they barely raise the variance.
OUTLIER_DISTANCES = 2, 4, 20


def prove_manual_lemma() -> sospf.Proof:
    """Run the blocks of the manual page up to its proof."""
    namespace: dict[str, Any] = {}
    for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE):
        if "proof" not in namespace:
            exec(block, namespace)
    return namespace["proof"]


def draw_points(count: int, dimension: int, distance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return unit Gaussians with a fraction EPSILON moved to one small cluster, and the mean of the others."""
    points, outlier_count = np.random.default_rng(0).normal(size=(count, dimension)), round(EPSILON * count)
    points[:outlier_count] = 0.3 * points[:outlier_count] + distance / np.sqrt(dimension)
    points = points.round(3)
    good = points[outlier_count:]
    if np.linalg.eigvalsh(np.cov(good.T, bias=True))[-1] > SIGMA**2:
        raise ValueError(f"the good points have a variance above SIGMA={SIGMA} squared")
    return points, good.mean(axis=0)


def filter_spectrally(points: np.ndarray) -> np.ndarray:
    """Downweight points by their squared projection on the top eigenvector, until the variance is at most SIGMA²."""
    weights = np.ones(len(points))
    while True:
        mean = np.average(points, axis=0, weights=weights)
        values, vectors = np.linalg.eigh(np.cov(points.T, aweights=weights, bias=True))
        if values[-1] <= SIGMA**2:
            return mean
        scores = ((points - mean) @ vectors[:, -1]) ** 2
        weights *= np.maximum(1 - scores / scores[weights > 0].max(), 0)


def measure_estimates(count: int, dimension: int, distances: tuple[int, ...]) -> Iterator[list[object]]:
    derived = sospf.derive_relaxation(prove_manual_lemma())
    bound = 2 * SIGMA * np.sqrt(EPSILON * (1 - EPSILON)) / (1 - 2 * EPSILON)
    for distance in distances:
        points, mean = draw_points(count, dimension, distance)
        data = {"X": points, "n": count, "eps": EPSILON, "sigma": SIGMA}
        solve_seconds, outcome = time_call(partial(lambda values: derived.instantiate({}, values).solve(), data))
        try:
            certify_seconds, _ = time_call(outcome.certify)
            expectation, guarantee = outcome.certified_expectation, [float(bound), certify_seconds]
        except sospf.SospfError as error:
            expectation, guarantee = outcome.expectation, [f"none: {error}", ""]
        estimates = points.mean(axis=0), filter_spectrally(points), expectation.mean("mu")
        errors = [float(np.linalg.norm(estimate - mean)) for estimate in estimates]
        yield [distance, *errors, outcome.status, solve_seconds, *guarantee]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only outliers at distance 4")
    distances = (4,) if parser.parse_args().quick else OUTLIER_DISTANCES
    print(f"n = 1000, d = 10, ε = {EPSILON}, σ = {SIGMA}. Errors are distances from the mean of the good points.")
    header = [
        "outlier distance",
        "sample mean",
        "spectral filter",
        "SDP",
        "status",
        "solve, s",
        "guarantee",
        "certify, s",
    ]
    print_table(header, measure_estimates(1000, 10, distances))


if __name__ == "__main__":
    main()
