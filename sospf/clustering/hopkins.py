"""The `hopkins` method, for spherical components: sets whose t-th moments are bounded in units of σ."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from sospf.compiler.objectives import SquaredMeans
from sospf.compiler.relaxation import relax
from sospf.language.system import System

from .geometry import clip_norms, compute_trimmed_axes
from .isotropy import WhiteningTransform, robust_isotropic_position
from .result import OUTLIER, UnidentifiedError
from .rounding import Moments, RoundingResult, round_rows
from .systems import hopkins_system

_POINTS_PER_CLUSTER = 50
_EXTRA_DIMENSIONS = 10
_TOLERANCE = 1e-3
_REPETITIONS_PER_CLUSTER = 25


def fit_principal_whitening(points: np.ndarray, k: int, noise: float) -> WhiteningTransform:
    """Fit robust isotropic position within the top principal axes of `points`, whose span contains the `k` means."""
    dimension = k + _EXTRA_DIMENSIONS
    if points.shape[1] <= dimension:
        return robust_isotropic_position(points, noise)
    axes, central = compute_trimmed_axes(points, noise)
    centre, axes = points[central].mean(axis=0), axes[:dimension]
    inner = robust_isotropic_position((points - centre) @ axes.T, noise)
    return replace(inner, mean=centre + inner.mean @ axes, basis=axes.T @ inner.basis, inverse=inner.inverse @ axes)


def project_on_mean_span(points: np.ndarray, position: WhiteningTransform, k: int, sigma: float | None) -> np.ndarray:
    """Project a subsample of `points` on the top k − 1 principal axes, in units of `sigma` (estimated if None).

    The axes are orthonormal, so spherical components stay spherical.
    """
    axes = np.linalg.svd(position.inverse, full_matrices=False)[2][: max(1, k - 1)]
    projected = (points[: _POINTS_PER_CLUSTER * k] - position.mean) @ axes.T
    # Clusters of identical points have σ = 0, for which any small unit works.
    return projected / (sigma or max(_estimate_sigma(projected, k), 1e-3 * float(np.linalg.norm(position.inverse))))


def _estimate_sigma(points: np.ndarray, k: int) -> float:
    """Estimate σ from the median radius of the ball around a point that contains half a cluster."""
    n, d = points.shape
    radii = np.sort(cdist(points, points, "sqeuclidean"), axis=1)[:, min(n - 1, max(1, n // (2 * k)))]
    chi_squared_median = d * (1 - 2 / (9 * d)) ** 3
    return float(np.sqrt(np.median(radii) / (2 * chi_squared_median)))


def solve_and_round(
    points: np.ndarray, k: int, noise: float, t: int | None, rng: np.random.Generator
) -> RoundingResult:
    """Cluster `points`, which are in units of σ, with one solve: minimizing ‖Ẽp‖² covers every cluster.

    N is n/(2k), so that smaller clusters also have feasible subsets.
    """
    n, d = points.shape
    size = max(1, n // (2 * k))
    # For d > 3, the blocks at t = 4, of side (d + 2 choose 2), would take minutes to solve.
    t = t or (4 if d <= 3 else 2)
    clipped = clip_norms(points, 2 * np.quantile(np.linalg.norm(points, axis=1), 1 - 1.5 * noise) + 10)
    system = System(hopkins_system(t)).instantiate({"n": n, "d": d}, {"X": clipped.round(6), "N": size, "sigma": 1})
    result = relax(system).solve(SquaredMeans("p"), tolerance=_TOLERANCE)
    if result.status == "infeasible":
        raise UnidentifiedError(f"no {size} of {n} sampled points meet the moment bound: σ may be too small")
    if result.expectation is None:
        raise UnidentifiedError(f"the solver failed ({result.reason}): try t = 2, or a larger σ")
    matrix = result.expectation.completion("p")
    attempts = (_round_clusters(matrix, size, k, rng) for _ in range(_REPETITIONS_PER_CLUSTER * k))
    labels = min(attempts, key=lambda labels: _compute_trimmed_cost(clipped, labels, k, noise))
    return RoundingResult(labels, [Moments(matrix, np.arange(n))])


def _round_clusters(matrix: np.ndarray, size: int, k: int, rng: np.random.Generator) -> np.ndarray:
    """Round `k` rows of `matrix` to labels. After each, exclude the 2·`size` points most correlated with the row."""
    labels, remaining = np.full(len(matrix), OUTLIER), np.arange(len(matrix))
    for j in range(k):
        chosen = remaining[round_rows(matrix[np.ix_(remaining, remaining)], size, 1, rng)[0]]
        labels[chosen] = j
        remaining = np.setdiff1d(remaining, chosen)
        affinity = matrix[np.ix_(chosen, remaining)].sum(axis=0) / np.maximum(matrix[remaining, remaining], 1e-9)
        remaining = remaining[np.argsort(affinity)[: max(len(remaining) - size, (k - j - 1) * size)]]
    return labels


def _compute_trimmed_cost(points: np.ndarray, labels: np.ndarray, k: int, noise: float) -> float:
    """Return the k-means cost of the cluster medians, without the fraction `noise` of farthest points."""
    centres = np.array([np.median(points[labels == j], axis=0) for j in range(k)])
    distances = cdist(points, centres, "sqeuclidean").min(axis=1)
    return float(np.sort(distances)[: round((1 - noise) * len(points))].sum())
