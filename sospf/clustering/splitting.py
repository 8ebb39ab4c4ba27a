"""Split a set of points in two: search over α and the objectives, round, and keep the most likely split."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .gaussians import Gaussians, compute_monomials, compute_posterior
from .geometry import normalize_rows
from .isotropy import fit_whitening
from .objectives import covariance_features, flat_features, mean_features
from .rounding import Moments, mask_largest, round_rows

# Maps a feature matrix and a size N to the Ẽppᵀ that maximises Ẽ‖Σ p_i·feature_i‖² given Σ p_i = N.
type SelectionSolver = Callable[[np.ndarray, int], np.ndarray]

# The objectives, each with the fraction α of the points that it selects.
OBJECTIVES = ((flat_features, 0.4), (mean_features, 0.2), (covariance_features, 0.4))
_SUBSAMPLE_SIZE = 100
_REPETITIONS = 6
# Over-relaxed steps cross the plateau that Gaussian directions form; the plain ones at the end converge.
_ASCENT_STEPS = (4,) * 12 + (1,) * 3
# For each stage: the number of EM steps, and the number of candidates kept after them.
_EM_SCHEDULE = ((6, 8), (10, 3), (20, 1))


@dataclass(frozen=True)
class Split:
    """Each point's responsibility for the first part, and the moment matrices that were computed."""

    responsibilities: np.ndarray
    moments: list[Moments]


def solve_and_round(
    features: np.ndarray, alpha: float, relax: SelectionSolver, rng: np.random.Generator
) -> tuple[np.ndarray, Moments]:
    """Solve on a subsample of `features`, and round several rows of Ẽppᵀ to masks.

    Each mask is extended to the fraction `alpha` of all points with the largest objective contribution.
    """
    sample = rng.permutation(len(features))[:_SUBSAMPLE_SIZE]
    centred = features[sample] - features[sample].mean(axis=0)
    size = max(1, round(alpha * len(sample)))
    matrix = relax(centred, size)
    directions = round_rows(matrix, size, _REPETITIONS, rng) @ centred
    return mask_largest(directions @ features.T, max(1, round(alpha * len(features)))), Moments(matrix, sample)


def best_split(points: np.ndarray, relax: SelectionSolver, rng: np.random.Generator) -> Split | None:
    """Return the most likely two-Gaussian split of `points` from any rounded row, or None if all points coincide."""
    whitened = fit_whitening(points).transform(points)
    if not whitened.size:
        return None
    sets, solved = [], []
    for objective, alpha in OBJECTIVES:
        rounded, moments = solve_and_round(objective(whitened), alpha, relax, rng)
        if objective is not covariance_features:
            rounded = np.vstack([rounded[:2], _maximize_mean_norm(whitened, rounded)])
        sets.append(rounded)
        solved.append(moments)
    return Split(select_by_likelihood(whitened, np.vstack(sets))[1], solved)


def select_by_likelihood(
    whitened: np.ndarray, sets: np.ndarray, schedule: tuple[tuple[int, int], ...] = _EM_SCHEDULE
) -> tuple[int, np.ndarray]:
    """Run EM from each of `sets` and its complement. Return the index and responsibilities of the most likely."""
    features = compute_monomials(whitened)
    responsibilities, indices = np.stack([sets, ~sets], axis=1).astype(float), np.arange(len(sets))
    for steps, keep_count in schedule:
        for _ in range(steps):
            sums = (responsibilities.reshape(-1, len(whitened)) @ features.T).reshape(len(responsibilities), 2, -1)
            responsibilities, log_likelihood = compute_posterior(Gaussians.fit(sums).compute_log_joint(features))
        best = np.argsort(-log_likelihood)[:keep_count]
        responsibilities, indices = responsibilities[best], indices[best]
    return int(indices[0]), responsibilities[0, 0]


def _maximize_mean_norm(whitened: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Improve `sets` by ascent on ‖μ̂‖² over all points; the relaxation used only a subsample."""
    size, directions = int(sets[0].sum()), normalize_rows(sets @ whitened)
    for step in _ASCENT_STEPS:
        sets = mask_largest(directions @ whitened.T, size)
        directions = normalize_rows(directions + step * (normalize_rows(sets @ whitened) - directions))
    return sets
