"""Draw a clustering: the points with their ellipses and outliers, and the matrix Ẽppᵀ sorted by cluster."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sospf.clustering.result import OUTLIER, Clustering
from sospf.clustering.rounding import Moments
from sospf.kernel import InputError
from sospf.runtime.files import write_atomically

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_MAX_POINTS = 5000
# An ellipse of this radius, in standard deviations, holds 95% of a Gaussian in the plane.
_RADIUS = 2.45


def get_image_format(path: str | Path) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise InputError(f"cannot tell the format of {path}: end its name in .png, .svg or .pdf")
    return suffix


def plot_clustering(points: np.ndarray, clustering: Clustering, path: str | Path, columns: Sequence[str] = ()) -> None:
    """Write the picture. Above two dimensions it shows the plane in which the clusters differ most."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12 if clustering.moments else 6.5, 5.5), layout="constrained")
    panels = figure.subplots(1, 2 if clustering.moments else 1, squeeze=False)[0]
    _draw_points(panels[0], points, clustering, columns or [f"column {j + 1}" for j in range(points.shape[1])])
    if clustering.moments:
        _draw_moments(panels[1], clustering.moments, clustering.labels)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=get_image_format(path), dpi=130)
    write_atomically(path, buffer.getvalue())


def _find_separating_plane(clustering: Clustering) -> np.ndarray:
    """Two directions, as columns: where the means differ most against the pooled spread, or else the covariances."""
    basis = clustering.classifier.position.basis
    covariances = basis.T @ clustering.covariances @ basis
    identity = np.eye(basis.shape[1])
    variances, axes = np.linalg.eigh(np.tensordot(clustering.weights, covariances, 1) + 1e-9 * identity)
    basis = basis @ axes / np.sqrt(variances)
    offsets = (clustering.means - clustering.weights @ clustering.means) @ basis
    excess = basis.T @ clustering.covariances @ basis - identity
    difference = (offsets.T * clustering.weights) @ offsets + np.tensordot(clustering.weights, excess @ excess, 1)
    return basis @ np.linalg.eigh(difference)[1][:, :-3:-1]


def _draw_points(axes: Any, points: np.ndarray, clustering: Clustering, columns: Sequence[str]) -> None:
    plane, names = np.eye(points.shape[1]), list(columns)
    if len(plane) > 2:
        plane, names = (
            _find_separating_plane(clustering),
            ["most separating direction", "next most separating direction"],
        )
    sample_indices = np.sort(np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS])
    projected, labels = points[sample_indices] @ plane, clustering.labels[sample_indices]
    is_plane = plane.shape[1] == 2
    if not is_plane:
        projected, names = np.column_stack([projected.sum(axis=1), sample_indices + 1]), [names[0], "row"]
    angles = np.linspace(0, 2 * np.pi, 100)
    for j, (mean, covariance) in enumerate(
        zip(clustering.means @ plane, plane.T @ clustering.covariances @ plane, strict=True)
    ):
        size = np.sum(clustering.labels == j)
        axes.scatter(
            *projected[labels == j].T, s=9, alpha=0.6, linewidths=0, color=f"C{j}", label=f"cluster {j} ({size})"
        )
        variances, directions = np.linalg.eigh(covariance)
        radii = _RADIUS * directions * np.sqrt(np.maximum(variances, 0))
        if is_plane:
            axes.plot(*(mean[:, None] + radii @ [np.cos(angles), np.sin(angles)]), color=f"C{j}")
        else:
            axes.axvspan(mean.sum() - radii.sum(), mean.sum() + radii.sum(), color=f"C{j}", alpha=0.12)
    # Far outliers are drawn at the edge, so that they do not shrink the clusters to a dot.
    inliers, outliers = projected[labels != OUTLIER], projected[labels == OUTLIER]
    margin = np.ptp(inliers, axis=0) / 2
    near = np.clip(outliers, inliers.min(axis=0) - margin, inliers.max(axis=0) + margin)
    far = (near != outliers).any(axis=1)
    if len(outliers):
        total = np.sum(clustering.labels == OUTLIER)
        axes.scatter(*near[~far].T, s=22, marker="x", linewidths=1, color="black", label=f"outliers ({total})")
    if far.any():
        axes.scatter(*near[far].T, s=22, marker="D", color="none", edgecolors="black", label="outliers farther out")
    axes.set_title("Clusters, with the region that holds 95% of each" if is_plane else "Clusters")
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(names[1], parse_math=False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=4, fontsize="small", frameon=False)


def _draw_moments(axes: Any, moments: Moments, labels: np.ndarray) -> None:
    own = labels[moments.rows]
    order = np.lexsort((-moments.matrix.diagonal(), own, own == OUTLIER))
    image = axes.imshow(moments.matrix[np.ix_(order, order)], cmap="Greys", vmin=0, interpolation="nearest")
    groups, starts, sizes = np.unique(own[order], return_index=True, return_counts=True)
    for start in starts[starts > 0]:
        axes.axhline(start - 0.5, color="tab:red", linewidth=0.6)
        axes.axvline(start - 0.5, color="tab:red", linewidth=0.6)
    names = ["out" if group == OUTLIER else str(group) for group in groups]
    axes.set_xticks(starts + (sizes - 1) / 2, names)
    axes.set_yticks(starts + (sizes - 1) / 2, names)
    axes.set_title(rf"$\tilde{{E}}\,pp^T$ on {len(own)} points, sorted by cluster")
    axes.set_xlabel("cluster")
    axes.figure.colorbar(image, ax=axes, shrink=0.8)
