"""Constrained covariances, which need fewer points a dimension than the unconstrained `Gaussians.fit`."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .gaussians import Gaussians, add_variance_floor, split_moments
from .isotropy import WhiteningTransform

Structure = Literal["spherical", "diagonal", "full"]
STRUCTURES: tuple[Structure, ...] = ("spherical", "diagonal", "full")
# Each cluster's variances are shrunk towards the pooled ones by a prior worth this many points.
_PRIOR_COUNT = 4
# Column scales are clipped to this ratio to the largest, so that a spherical covariance stays finite when whitened.
_MIN_SCALE_RATIO = 1e-6


@dataclass(frozen=True)
class CovarianceModel:
    """A constraint on the covariances of the first `cluster_count` components; further ones model outliers.

    `structure` refers to the data's own columns, which `position` maps to isotropic position. `tied` clusters
    share one covariance.
    """

    structure: Structure
    tied: bool
    cluster_count: int
    position: WhiteningTransform

    def count_parameters(self, component_count: int) -> int:
        """The number of weights, mean coordinates and covariance entries in a mixture."""
        d = self.position.basis.shape[1]
        sizes = {"spherical": 1, "diagonal": d, "full": d * (d + 1) // 2}
        clusters = sizes[self.structure] * (1 if self.tied else self.cluster_count)
        return component_count * (d + 1) + clusters + (component_count - self.cluster_count) * sizes["full"]

    def fit_gaussians(self, sums: np.ndarray) -> Gaussians:
        """`Gaussians.fit` under the constraint."""
        gaussians, k = Gaussians.fit(sums), self.cluster_count
        if self.structure == "full" and not self.tied:
            return gaussians
        counts, means, scatter = split_moments(sums[:k])
        pooled = scatter.sum(axis=0, keepdims=True) / counts.sum()
        covariances = (
            pooled if self.tied else (scatter + _PRIOR_COUNT * pooled) / (counts + _PRIOR_COUNT)[:, None, None]
        )
        if self.structure != "full":
            covariances = self._apply_structure(covariances)
        covariances = np.broadcast_to(covariances, scatter.shape)
        constrained = add_variance_floor(means, covariances)
        return replace(gaussians, covariances=np.concatenate([constrained, gaussians.covariances[k:]]))

    def compute_background_shape(self) -> np.ndarray | None:
        """The scale matrix of the background, in isotropic position.

        The identity is itself a fitted full covariance, whose overfit would take points from constrained clusters.
        So those compete with a background that has only the column variances.
        """
        if self.structure == "full":
            return None
        basis = self.position.basis * self.position.column_scales[:, None]
        return add_variance_floor(np.zeros(basis.shape[1]), basis.T @ basis)

    def _apply_structure(self, covariances: np.ndarray) -> np.ndarray:
        """The diagonal or spherical covariances with the same column variances, or the same total variance."""
        scales = self.position.column_scales
        varying = scales > 0
        scales = scales[varying]
        inverse, basis = self.position.inverse[:, varying] / scales, self.position.basis[varying] * scales[:, None]
        variances = np.abs((covariances @ inverse * inverse).sum(axis=-2))
        if self.structure == "spherical":
            units = np.maximum(scales / scales.max(), _MIN_SCALE_RATIO) ** 2
            variances = (variances * units).mean(axis=-1, keepdims=True) / units
        return (basis.T * variances[:, None]) @ basis
