"""Round M = Ẽppᵀ to k clusters of any sizes, from the matrix alone."""

import numpy as np
from scipy.linalg import eigh

from .geometry import fit_kmeans, normalize_rows
from .result import OUTLIER

# A point whose row sum is below this fraction of the median row sum is left unlabelled.
_MIN_RELATIVE_MASS = 0.25
# A tight group of outliers can take an eigenvector, so rounding is repeated with this many beyond the top k.
_EXTRA_EIGENVECTORS = (0, 1, 2, 4)
_RESTARTS = 5
_VOTING_ROUNDS = 5


def round_spectrally(moments: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Partition the rows of `moments` into `k` sets with little mass between them. Rows of low mass get OUTLIER.

    By Lemma 6, M has little mass between clusters, so its top eigenvectors are nearly constant on each of them.
    """
    masses = moments.sum(axis=1)
    selected = np.flatnonzero(masses >= min(_MIN_RELATIVE_MASS * np.median(masses), np.sort(masses)[-k]))
    block, masses, count = moments[np.ix_(selected, selected)], np.maximum(masses[selected], 1e-300), len(selected)
    top = [max(0, count - k - max(_EXTRA_EIGENVECTORS)), count - 1]
    vectors = eigh(block / np.sqrt(masses) / np.sqrt(masses)[:, None], subset_by_index=top)[1][:, ::-1]
    candidates = []
    for extra in _EXTRA_EIGENVECTORS:
        groups = fit_kmeans(normalize_rows(vectors[:, : k + extra]), k, _RESTARTS, rng, masses).labels_
        candidates.append(_vote_by_rows(block, np.eye(k)[groups]))
    labels = np.full(len(moments), OUTLIER)
    labels[selected] = max(candidates, key=lambda members: _compute_association(block, members)).argmax(axis=1)
    return labels


def _vote_by_rows(moments: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Move each point to the set that holds most of its row, unless a set would be empty. `members` is one-hot."""
    for _ in range(_VOTING_ROUNDS):
        voted = np.eye(members.shape[1])[(moments @ members).argmax(axis=1)]
        if not voted.any(axis=0).all():
            break
        members = voted
    return members


def _compute_association(moments: np.ndarray, members: np.ndarray) -> float:
    """Sum, over the sets, the fraction of a set's mass that stays within it."""
    between = members.T @ moments @ members
    return float((between.diagonal() / np.maximum(between.sum(axis=1), 1e-300)).sum())
