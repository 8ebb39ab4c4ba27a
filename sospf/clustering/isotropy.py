"""Step 1 of Algorithm 1: estimate the mean and covariance despite outliers, and whiten."""

from dataclasses import dataclass, replace

import numpy as np

# After column scaling, singular values below this fraction of the largest are rounding error.
_RANK_TOLERANCE = 1e-7
# A whitened coordinate is clipped here, so that fourth powers of extreme outliers stay finite.
_MAX_COORDINATE = 1e8
# Filtering also removes some inliers, so it may remove this multiple of the noise bound.
_REMOVAL_FACTOR = 1.5
_FILTER_ROUNDS = 15
_POWER_STEPS = 12


@dataclass(frozen=True)
class WhiteningTransform:
    """An affine map under which the `kept` points have mean 0 and covariance I.

    `basis` has one column for each direction in which they vary, so constant and collinear columns drop out.
    """

    mean: np.ndarray
    basis: np.ndarray
    inverse: np.ndarray
    kept: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        return self.inverse.T @ self.inverse

    @property
    def column_scales(self) -> np.ndarray:
        """The standard deviation of each column over the `kept` points."""
        return np.hypot.reduce(np.abs(self.inverse), axis=0)

    def transform(self, points: np.ndarray) -> np.ndarray:
        """Map `points` to isotropic position."""
        return np.clip((points - self.mean) @ self.basis, -_MAX_COORDINATE, _MAX_COORDINATE)


def fit_whitening(points: np.ndarray) -> WhiteningTransform:
    """Fit isotropic position from the unweighted mean and covariance of `points`."""
    # Subtracting a point first makes a constant column exactly zero.
    centred = points - points[0]
    shift = centred.mean(axis=0)
    centred -= shift
    scale = np.abs(centred).max(axis=0)
    scale[scale <= 8 * np.spacing(np.abs(points[0]))] = np.inf
    _, singular_values, axes = np.linalg.svd(np.linalg.qr(centred / scale, mode="r"), full_matrices=False)
    significant = singular_values > _RANK_TOLERANCE * singular_values[0]
    singular_values, axes = singular_values[significant, None] / np.sqrt(len(points)), axes[significant]
    inverse = axes * singular_values * np.where(np.isfinite(scale), scale, 0)
    return WhiteningTransform(
        points[0] + shift, (axes / singular_values / scale).T, inverse, np.ones(len(points), dtype=bool)
    )


def robust_isotropic_position(points: np.ndarray, noise: float) -> WhiteningTransform:
    """Isotropic position after filtering, for points of which at most a fraction `noise` are outliers.

    Each round finds the quadratic form that varies most on the whitened points, which is the top eigenvector of their
    fourth moments, and removes the points on which it is largest. Almost no point of a Gaussian sample is removed.
    """
    kept = np.arange(len(points))
    removal_budget = min(int(np.ceil(_REMOVAL_FACTOR * noise * len(points))), (len(points) - 1) // 2)
    step = -(-removal_budget // _FILTER_ROUNDS)
    position = fit_whitening(points)
    while removal_budget > 0 and position.basis.size:
        whitened = position.transform(points[kept])
        scores = _evaluate_top_quadratic(whitened) ** 2
        if scores.mean() <= _bound_gaussian_variance(*whitened.shape):
            break
        count = min(step, removal_budget)
        kept = np.sort(kept[np.argpartition(scores, -count)[:-count]])
        removal_budget -= count
        position = fit_whitening(points[kept])
    return replace(position, kept=np.isin(np.arange(len(points)), kept))


def _evaluate_top_quadratic(whitened: np.ndarray) -> np.ndarray:
    """⟨xxᵀ − I, M⟩ at each point, for the M of unit Frobenius norm under which it varies most (power iteration)."""
    values = (whitened**2).sum(axis=1) ** 2
    for _ in range(_POWER_STEPS):
        form = (whitened.T * (values - values.mean())) @ whitened
        form /= np.linalg.norm(form) or 1
        values = np.einsum("ij,ij->i", whitened @ form, whitened) - np.trace(form)
    return values


def _bound_gaussian_variance(n: int, d: int) -> float:
    """Bound the variance of `_evaluate_top_quadratic` on `n` Gaussian points in dimension `d`.

    The population value is 2. A sample exceeds it as a Wishart matrix on d(d+1)/2 features does.
    """
    return 3 * (1 + np.sqrt(d * (d + 1) / (2 * n))) ** 2
