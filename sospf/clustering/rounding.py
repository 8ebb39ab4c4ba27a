"""Step 2(b) of Algorithm 1: round rows of M = Ẽppᵀ to sets of points."""

from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    """Ẽppᵀ on a subsample, and the row index of each of its points."""

    matrix: np.ndarray
    rows: np.ndarray

    def remap_rows(self, indices: np.ndarray) -> Moments:
        """Map `rows` to a larger set, from which the points were taken at `indices`."""
        return Moments(self.matrix, indices[self.rows])

    def compute_agreement(self, labels: np.ndarray) -> float:
        """The cosine between the covariance of p and the same-cluster matrix, both centred and off the diagonal."""
        row_labels, means = labels[self.rows], self.matrix.diagonal()
        off_diagonal = ~np.eye(len(row_labels), dtype=bool)
        if not off_diagonal.any():
            return 0.0
        first, second = (
            (self.matrix - np.outer(means, means))[off_diagonal],
            (row_labels[:, None] == row_labels)[off_diagonal],
        )
        first, second = first - first.mean(), second - second.mean()
        return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


class RoundingResult(NamedTuple):
    """Labels straight from rounding, -1 for a point in no set, and each Ẽppᵀ that was rounded."""

    labels: np.ndarray
    moments: list[Moments]


def mask_largest(scores: np.ndarray, size: int) -> np.ndarray:
    """A mask of the `size` largest entries in each row."""
    mask = np.zeros(scores.shape, dtype=bool)
    np.put_along_axis(mask, np.argpartition(-scores, size - 1, axis=-1)[..., :size], True, axis=-1)
    return mask


def round_rows(moments: np.ndarray, size: int, repetitions: int, rng: np.random.Generator) -> np.ndarray:
    """Return `repetitions` masks, each of the `size` largest entries in a random row with M_ii ≥ size/(2n)."""
    diagonal = np.diag(moments)
    eligible = np.flatnonzero(diagonal >= min(size / len(moments) / 2, diagonal.max()))
    return mask_largest(moments[rng.permutation(eligible)[:repetitions]], size)
