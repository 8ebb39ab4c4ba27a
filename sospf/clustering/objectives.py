"""The two separations of Theorem 1, as objectives for points in isotropic position.

Each is ‖(1/N)Σ p_i f(X_i)‖² for some features f, and so is linear in Ẽppᵀ.
"""

import numpy as np

_FLAT_DIRECTIONS = 2


def mean_features(whitened: np.ndarray) -> np.ndarray:
    """For ‖μ̂‖²."""
    return whitened


def flat_features(whitened: np.ndarray) -> np.ndarray:
    """For ‖μ̂‖² within the plane in which the points have the lightest tails.

    For large α the degree-2 relaxation cannot tell a gap between clusters from an average over many Gaussian
    directions. Fourth moments find the plane of such a gap, since two balanced clusters have low kurtosis across it.
    """
    damping = 1 / (1 + (whitened**2).mean(axis=1))
    return whitened @ np.linalg.eigh((whitened.T * damping) @ whitened)[1][:, -_FLAT_DIRECTIONS:]


def covariance_features(whitened: np.ndarray) -> np.ndarray:
    """For the squared Frobenius norm of (1/N)Σ p_i X_i X_iᵀ − I."""
    first, second = np.triu_indices(whitened.shape[1])
    products = whitened[:, first] * whitened[:, second]
    return np.where(first == second, products - 1, np.sqrt(2) * products)
