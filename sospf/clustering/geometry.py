"""Operations on matrices with one point in each row."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from sospf.kernel import InputError

_MAX_MAGNITUDE = 1e150


def to_point_matrix(points: ArrayLike, allow_vector: bool = False) -> np.ndarray:
    """Convert `points` to a matrix of floats. Raise InputError if it is empty, or an entry is missing or too large."""
    try:
        data = np.asarray(points, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"points must be a matrix of numbers: {error}") from None
    data = data[:, None] if allow_vector and data.ndim == 1 else data
    if data.ndim != 2 or not data.size:
        raise InputError(f"points must be a matrix with one row for each point, got the shape {data.shape}")
    if not (data.min() > -_MAX_MAGNITUDE and data.max() < _MAX_MAGNITUDE):
        i, j = np.argwhere(~(np.abs(data) < _MAX_MAGNITUDE))[0]
        problem = "a missing value" if np.isnan(data[i, j]) else f"{data[i, j]:g}, beyond {_MAX_MAGNITUDE:g}"
        raise InputError(f"row {i + 1}, column {j + 1} holds {problem}")
    return data


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each nonzero row of `vectors` to unit norm."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def clip_norms(points: np.ndarray, max_norm: float) -> np.ndarray:
    """Scale down each row of `points` whose norm exceeds `max_norm`, so that outliers leave an SDP well scaled."""
    return points * (max_norm / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), max_norm))


def fit_kmeans(
    points: np.ndarray, k: int, restart_count: int, rng: np.random.Generator, weights: np.ndarray | None = None
) -> Any:
    """Return scikit-learn's `KMeans`, fitted to `points` on one thread."""
    # Imported here because it takes about a second, which `certify` and some methods need not spend.
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
        return KMeans(k, n_init=restart_count, random_state=rng.integers(2**31)).fit(points, sample_weight=weights)


def compute_trimmed_axes(points: np.ndarray, trim: float) -> tuple[np.ndarray, np.ndarray]:
    """Drop the fraction `trim` of `points` farthest from the median. Return the principal axes and mask of the rest."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    central = distances <= np.quantile(distances, 1 - trim)
    return np.linalg.svd(points[central] - points[central].mean(axis=0), full_matrices=False)[2], central
