"""Randomly drawn corrupted mixtures: a second test of clustering, independent of the families in `mixtures`.

A case has 2 <= d <= 10, 2 <= k <= 6, weights of at least 0.1, at least 20d clean points in every cluster, and a
labelled fit of at least 0.98. Outliers have label -1.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import multivariate_normal

from .mixtures import compute_accuracy

SHAPES = ("ellipsoids", "tied", "layers", "scales", "flats", "nested pairs")
OUTLIERS = ("none", "blobs", "shell", "ray", "heavy", "spike", "near")
NOISE_BOUND = 0.05


@dataclass(frozen=True)
class Case:
    shape: str
    outliers: str
    points: np.ndarray
    labels: np.ndarray

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


def compute_labelled_accuracy(points: np.ndarray, labels: np.ndarray) -> float:
    """Accuracy of Gaussians fitted to the true labels."""
    clusters = [points[labels == j] for j in range(labels.max() + 1)]
    scores = [
        np.log(len(own)) + multivariate_normal(own.mean(axis=0), np.cov(own.T)).logpdf(points) for own in clusters
    ]
    return compute_accuracy(labels, np.argmax(scores, axis=0))


def draw_case(seed: int) -> Case:
    """One case. Any 42 consecutive seeds pair every shape with every kind of outlier."""
    rng = np.random.default_rng([2, seed])
    shape, outliers = SHAPES[seed % len(SHAPES)], OUTLIERS[seed % len(OUTLIERS)]
    while True:
        d, k = int(rng.integers(2, 11)), int(rng.integers(2, 7))
        weights = 0.1 + (1 - 0.1 * k) * rng.dirichlet(np.ones(k))
        sizes = np.ceil(weights * max(600, 20 * d / weights.min())).astype(int)
        labels = np.repeat(np.arange(k), sizes)
        parts = zip(sizes, *_draw_components(shape, k, d, rng), strict=True)
        points = np.vstack([mean + rng.normal(size=(size, d)) @ root for size, mean, root in parts])
        if compute_labelled_accuracy(points, labels) >= 0.98:
            break
    count = 0 if outliers == "none" else int(rng.uniform(0.4, 1) * NOISE_BOUND * len(points))
    points = np.vstack([points, _draw_outliers(outliers, count, points, rng)])
    labels = np.concatenate([labels, np.full(count, -1)])
    distortion = _draw_rotation(d, rng) @ np.diag(np.geomspace(1, 100, d)) @ _draw_rotation(d, rng)
    order = rng.permutation(len(points))
    return Case(shape, outliers, (points @ distortion + rng.normal(scale=50, size=d))[order], labels[order])


def _draw_rotation(d: int, rng: np.random.Generator) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(d, d)))[0]


def _draw_components(shape: str, k: int, d: int, rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """Means, and roots R of the covariances RᵀR."""

    def draw_ellipsoid(low: float, high: float) -> np.ndarray:
        return np.exp(rng.uniform(np.log(low), np.log(high), (d, 1))) * _draw_rotation(d, rng)

    scattered = rng.normal(size=(k, d)) * rng.uniform(5, 9) / np.sqrt(d)
    if shape == "ellipsoids":
        return scattered, [draw_ellipsoid(0.4, 2) for _ in range(k)]
    if shape == "tied":
        return scattered, [np.eye(d)] * k
    if shape == "layers":
        return np.outer(np.cumsum(rng.uniform(6, 10, k)), np.eye(d)[0]), [np.eye(d)] * k
    if shape == "scales":
        return scattered, [draw_ellipsoid(0.8, 1.25) * np.exp(rng.uniform(-1.5, 1)) for _ in range(k)]
    if shape == "flats":
        widths = np.where(np.arange(d) < (d + 1) // 2, 0.05, 1)[:, None]
        return scattered / 20, [widths * _draw_rotation(d, rng) for _ in range(k)]
    return 2 * scattered[np.arange(k) // 2], [draw_ellipsoid(0.7, 1.4) * (0.15 if j % 2 else 1) for j in range(k)]


def _draw_outliers(kind: str, count: int, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Outliers, placed in the coordinates in which the clean points are isotropic."""
    d = clean.shape[1]
    gaussian = rng.normal(size=(count, d))
    centres = rng.normal(size=(3, d))
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    edge = np.sqrt(d) + 2
    placed = {
        "none": gaussian,
        "blobs": (centres * edge * rng.uniform(1.2, 5, (3, 1)))[rng.integers(3, size=count)] + 0.3 * gaussian,
        "shell": 1.5 * edge * gaussian / np.linalg.norm(gaussian, axis=1, keepdims=True),
        "ray": np.outer(rng.uniform(0, 10 * edge, count), centres[0]) + 0.05 * gaussian,
        "heavy": 2 * gaussian / np.abs(rng.normal(size=(count, 1))),
        "spike": np.tile(1.5 * edge * centres[0], (count, 1)),
        "near": 0.8 * edge * centres[0] + 0.2 * gaussian,
    }[kind]
    return clean.mean(axis=0) + placed @ np.linalg.cholesky(np.cov(clean.T)).T
