"""Test a cluster against (d′) and (g′) at t = 2, in floating point.

Each bounds a quartic form on the unit sphere. A direction found by ascent bounds its maximum from below, and an
eigenvalue, which amounts to a sum-of-squares certificate, bounds it from above.
"""

from dataclasses import dataclass

import numpy as np

from .geometry import normalize_rows
from .isotropy import fit_whitening
from .objectives import covariance_features

_STARTS = 6
_ASCENT_STEPS = 15
# A larger cluster is tested on evenly spaced points, as many as have this many features in all.
_MAX_FEATURES = 4_000_000


@dataclass(frozen=True)
class MomentTest:
    """The constraint's left side over its right side, in the worst direction, lies between `at_least` and `at_most`."""

    at_least: float
    at_most: float
    points: int

    @property
    def verdict(self) -> str:
        return "holds" if self.at_most <= 1 else "fails" if self.at_least > 1 else "undecided"


def directional_test(cluster: np.ndarray) -> MomentTest:
    """(d′): the kurtosis is at most 2t^t = 8 in every direction."""
    cluster = _subsample_evenly(cluster)
    whitened = fit_whitening(cluster).transform(cluster) if len(cluster) else cluster
    if not whitened.size:
        return MomentTest(0.0, 0.0, len(cluster))
    # The fourth moment along v is 1 plus the variance of ⟨xxᵀ, vvᵀ⟩.
    upper = 1 + _compute_max_second_moment(covariance_features(whitened))
    return MomentTest(_maximize_fourth_moment(whitened) / 8, upper / 8, len(cluster))


def covariance_test(cluster: np.ndarray, fraction: float) -> MomentTest:
    """(g′), in the form (g*), for a cluster that is the `fraction` N/n of a sample in isotropic position."""
    cluster = _subsample_evenly(cluster)
    if not cluster.size:
        return MomentTest(0.0, 0.0, len(cluster))
    deviations = covariance_features(cluster - cluster.mean(axis=0))
    deviations -= deviations.mean(axis=0)
    # By Cauchy-Schwarz, ⟨y, M⟩⁴ ≤ ‖y‖²⟨y, M⟩² for unit M.
    upper = _compute_max_second_moment(deviations * np.linalg.norm(deviations, axis=1, keepdims=True))
    bound = (4 / fraction) ** 4
    return MomentTest(_maximize_fourth_moment(deviations) / bound, upper / bound, len(cluster))


def _subsample_evenly(cluster: np.ndarray) -> np.ndarray:
    d = cluster.shape[1]
    return cluster[:: 1 + len(cluster) * d * (d + 1) // 2 // _MAX_FEATURES]


def _compute_max_second_moment(vectors: np.ndarray) -> float:
    gram = vectors.T @ vectors if len(vectors) > vectors.shape[1] else vectors @ vectors.T
    return float(np.linalg.eigvalsh(gram)[-1] / len(vectors))


def _maximize_fourth_moment(vectors: np.ndarray) -> float:
    """The greatest fourth moment along a unit vector that ascent from the longest vectors finds."""
    directions = vectors[np.argsort((vectors**2).sum(axis=1))[-_STARTS:]]
    for _ in range(_ASCENT_STEPS):
        projections = normalize_rows(directions) @ vectors.T
        directions = (projections * projections * projections) @ vectors
    return float((projections**4).mean(axis=1).max())
