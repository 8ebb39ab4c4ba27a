"""Mixtures for demonstrations."""

import numpy as np

from sospf.kernel import InputError, LimitError

from .result import OUTLIER

SHAPES = ("pancakes", "spheres", "concentric")
MAX_ENTRIES = 20_000_000
MAX_DIMENSION = 2000


def draw_sample(
    shape: str, n: int, d: int, k: int, separation: float, noise: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `n` points in dimension `d` from `k` clusters of equal size, with uniform outliers in a box around them.

    Parameters
    ----------
    shape : {"pancakes", "spheres", "concentric"}
        Parallel layers, spheres with σ = 1, or clusters with a common mean.
    separation : float
        The distance between adjacent means in standard deviations; for "concentric", the ratio of successive widths.
    noise : float
        The fraction of outliers.

    Returns
    -------
    points, labels : ndarray
        Outliers have the label -1.
    """
    if n * d > MAX_ENTRIES or d > MAX_DIMENSION:
        raise LimitError(f"a sample has at most {MAX_DIMENSION} dimensions and {MAX_ENTRIES:,} numbers")
    if shape not in SHAPES or not 0 <= noise < 0.5 or seed < 0 or not 1 <= k <= n - int(noise * n):
        raise InputError(f"a sample needs a shape of {SHAPES}, 0 ≤ noise < 0.5, seed ≥ 0 and a point for each cluster")
    if (k if shape == "concentric" else 1) * abs(np.log10(separation)) > 100:
        raise LimitError("that separation is beyond the range of floating point")
    rng = np.random.default_rng(seed)
    outlier_count = int(noise * n)
    labels = np.concatenate([np.arange(n - outlier_count) % k, np.full(outlier_count, OUTLIER)])
    points = rng.normal(size=(n, d))
    if shape == "pancakes":
        points[:, 0] += separation * (labels - (k - 1) / 2)
        points[:, 1:] *= separation * k / 2
        points = points @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    elif shape == "spheres":
        # Each mean is a step from the one before, along the next axis in turn.
        points += separation * ((labels[:, None] + d - 1 - np.arange(d)) // d)
    else:
        points *= float(separation) ** labels[:, None]
    inliers = points[: n - outlier_count]
    points[n - outlier_count :] = inliers.mean(axis=0) + 5 * inliers.std(axis=0).max() * rng.uniform(
        -1, 1, (outlier_count, d)
    )
    order = rng.permutation(n)
    return points[order].round(6), labels[order]
