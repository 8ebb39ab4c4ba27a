"""Mixtures in their own scale, separated by means or by covariances alone, with outliers that have the label -1."""

from collections.abc import Sequence

import numpy as np

OUTLIER_KINDS = ("groups", "box", "near")
Labelled = tuple[np.ndarray, np.ndarray]  # points, true labels


def draw_separated_means(
    n: int, d: int, weights: Sequence[float], separation: float, outliers: str, seed: int, noise: float = 0.05
) -> Labelled:
    """Unit Gaussians with these `weights`, of which every two means are `separation` apart."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(weights), n, p=weights)
    points = separation / np.sqrt(2) * np.eye(len(weights), d)[labels] + rng.normal(size=(n, d))
    return _corrupt_and_rotate(points, labels, noise, outliers, rng)


def draw_separated_covariances(
    n: int, d: int, weights: Sequence[float], small_variance: float, outliers: str, seed: int, noise: float = 0.05
) -> Labelled:
    """Centred Gaussians, each with variance 2 − `small_variance` on its own axes and `small_variance` on the rest."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(weights), n, p=weights)
    is_own_axis = np.arange(d) % len(weights) == labels[:, None]
    points = rng.normal(size=(n, d)) * np.sqrt(np.where(is_own_axis, 2 - small_variance, small_variance))
    return _corrupt_and_rotate(points, labels, noise, outliers, rng)


def _corrupt_and_rotate(
    points: np.ndarray, labels: np.ndarray, noise: float, outliers: str, rng: np.random.Generator
) -> Labelled:
    """Replace the fraction `noise` of `points`: by two far tight groups, a uniform box, or one central group."""
    (n, d), centre, scale = points.shape, points.mean(axis=0), points.std(axis=0).max()
    count = int(noise * n)
    offsets = {
        "groups": 4 * rng.normal(size=(2, d))[rng.integers(2, size=count)] + rng.normal(size=(count, d)) / 20,
        "box": rng.uniform(-6, 6, (count, d)),
        "near": rng.normal(size=d) / 2 + rng.normal(size=(count, d)) / 10,
    }
    points[:count], labels[:count] = centre + scale * offsets[outliers], -1
    order = rng.permutation(n)
    return (points @ np.linalg.qr(rng.normal(size=(d, d)))[0])[order], labels[order]
