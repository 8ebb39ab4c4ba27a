"""Gaussians fitted to weighted points, many at a time.

A log-density is linear in the monomials of degree at most 2, and a fit needs only their sums. So both halves of an EM
step are one matrix product, whatever the number of Gaussians.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

# Points are in isotropic position, so this floor on variances is relative to the whole sample.
_VARIANCE_FLOOR = 1e-9
# A component of d + 1 points gets a prior worth this many times its own points; the prior decays as 1/count².
_SHRINKAGE = 16


# Indices of the upper triangle of a matrix of the given side.
_get_triangle_indices = cache(np.triu_indices)


def compute_monomials(points: np.ndarray) -> np.ndarray:
    """Return the upper triangle of (1, x)(1, x)ᵀ, with a row for each monomial and a column for each of `points`."""
    lifted = np.vstack([np.ones(len(points)), points.T])
    first, second = _get_triangle_indices(len(lifted))
    return lifted[first] * lifted[second]


def split_moments(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts, means and scatter matrices, given weighted `sums` of `compute_monomials`."""
    d = (int(np.sqrt(8 * sums.shape[-1] + 1)) - 3) // 2
    first, second = _get_triangle_indices(d + 1)
    moments = np.empty((*sums.shape[:-1], d + 1, d + 1))
    moments[..., first, second] = moments[..., second, first] = sums
    counts = sums[..., 0] + 1e-9
    means = moments[..., 0, 1:] / counts[..., None]
    scatter = moments[..., 1:, 1:] - means[..., :, None] * moments[..., None, 0, 1:]
    return counts, means, scatter


def add_variance_floor(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Keep `covariances` positive definite despite the rounding error of moments about the origin."""
    floor = _VARIANCE_FLOOR * (1 + (means**2).sum(axis=-1) + np.trace(covariances, axis1=-2, axis2=-1))
    return covariances + floor[..., None, None] * np.eye(means.shape[-1])


@dataclass(frozen=True)
class Gaussians:
    """The components of a mixture lie along the last axis of `counts`; axes before it hold separate mixtures."""

    counts: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def fit(cls, sums: np.ndarray) -> Gaussians:
        """Fit from `sums` = `responsibilities @ compute_monomials(points).T`.

        A component with few points for its dimension is shrunk towards the pooled covariance at its own scale. This is
        affine-invariant, and keeps the likelihood of a few points in a hyperplane finite.
        """
        counts, means, scatter = split_moments(sums)
        d = means.shape[-1]
        sizes = counts[..., None, None]
        pooled = scatter.sum(axis=-3, keepdims=True) / sizes.sum(axis=-3, keepdims=True)
        pooled += _VARIANCE_FLOOR * np.eye(d)
        dimension_ratio = (d + 1) / (sizes + 1)
        relative_scatter = (np.linalg.inv(pooled) * scatter).sum(axis=(-2, -1), keepdims=True) / d
        scale = (np.abs(relative_scatter) + dimension_ratio**4) / (sizes + dimension_ratio**4)
        prior = _SHRINKAGE * (d + 1) * dimension_ratio**2
        covariances = (scatter + prior * scale * pooled) / (sizes + prior)
        return cls(counts, means, add_variance_floor(means, covariances))

    def compute_log_joint(self, features: np.ndarray) -> np.ndarray:
        """Return log(count · density) of each component at the points whose monomials are `features`."""
        d = self.means.shape[-1]
        precisions = np.linalg.inv(self.covariances)
        natural_means = np.einsum("...ij,...j->...i", precisions, self.means)
        form = np.empty((*self.counts.shape, d + 1, d + 1))
        log_peaks = np.log(self.counts) - np.linalg.slogdet(2 * np.pi * self.covariances)[1] / 2
        form[..., 0, 0] = (natural_means * self.means).sum(axis=-1) - 2 * log_peaks
        form[..., 0, 1:] = -natural_means
        form[..., 1:, 1:] = precisions
        first, second = _get_triangle_indices(d + 1)
        coefficients = form[..., first, second] * np.where(first == second, -0.5, -1)
        return (coefficients.reshape(-1, len(first)) @ features).reshape(*self.counts.shape, -1)


def compute_posterior(log_joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the responsibilities, and the log-likelihood of each mixture up to a constant."""
    max_log_joint = log_joint.max(axis=-2, keepdims=True)
    responsibilities = log_joint - max_log_joint
    # Clipping keeps subnormal numbers, which are slow, out of the products that follow.
    np.exp(np.maximum(responsibilities, -200, out=responsibilities), out=responsibilities)
    total = responsibilities.sum(axis=-2, keepdims=True)
    responsibilities /= total
    return responsibilities, (max_log_joint + np.log(total)).sum(axis=(-2, -1))
