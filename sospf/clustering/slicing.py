"""Cut a set of points into parallel slabs.

Three layers with a heavy one in the middle fit two Gaussians hardly better than one, so no split in two reveals them.
"""

import numpy as np

from .geometry import normalize_rows
from .isotropy import fit_whitening

_STARTS = 16
_STEPS = 20


def partition_into_slabs(
    points: np.ndarray, slab_count: int, initial_directions: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return one mask for each slab, from the best one-dimensional k-means found on a projection of `points`.

    The search starts from each row of `initial_directions` and from random directions.
    """
    whitened = fit_whitening(points).transform(points)
    projections = np.vstack([initial_directions @ points.T, rng.normal(size=(_STARTS, len(points)))])
    centroids = np.tile(np.linspace(-1.3, 1.3, slab_count), (len(projections), 1))
    for _ in range(_STEPS):
        projections = normalize_rows(projections @ whitened) @ whitened.T
        thresholds = (centroids[:, 1:] + centroids[:, :-1]) / 2
        slab = (projections[:, None] > thresholds[..., None]).sum(axis=1)
        masks = slab[:, None] == np.arange(slab_count)[:, None]
        sizes = masks.sum(axis=2)
        centroids = np.where(sizes > 0, np.einsum("cln,cn->cl", masks, projections) / np.maximum(sizes, 1), centroids)
        projections = np.take_along_axis(centroids, slab, axis=1)
    return masks[(projections**2).sum(axis=1).argmax()]
