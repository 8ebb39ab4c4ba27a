"""The input of the certificates about labelled data."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sospf.clustering.geometry import to_point_matrix
from sospf.datasets.labels import reject_ambiguous_names, reject_reordered_index
from sospf.datasets.points import select_coordinates
from sospf.kernel import InputError

type Indicators = dict[Any, np.ndarray]  # For each label, a Boolean mask of its points.


def read_labelled_points(caller: str, points: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, Indicators]:
    """Return the point matrix, and the indicator of each label other than -1, in sorted order."""
    reject_reordered_index(points, labels)
    data, labels = to_point_matrix(select_coordinates(points), allow_vector=True), np.asarray(labels)
    if labels.shape != data.shape[:1]:
        raise InputError(f"expected n points and n labels, got the shapes {data.shape} and {labels.shape}")
    reject_ambiguous_names(caller, labels.tolist())
    return data, {label: labels == label for label in sorted(set(labels.tolist()) - {-1})}
