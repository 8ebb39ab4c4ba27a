"""EM for a Gaussian mixture with a background density for outliers."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from heapq import nlargest
from itertools import combinations
from math import lgamma
from operator import attrgetter

import numpy as np

from .gaussians import Gaussians, compute_monomials, compute_posterior

_BACKGROUND_SCALE = 2.0
# EM stops when a step gains less log-likelihood than this for each point.
_TOLERANCE = 5e-5
# The fitted weight of the outliers is an estimate, so it may exceed the noise bound by this factor.
NOISE_SLACK = 1.2


def _compute_background(points: np.ndarray, shape: np.ndarray | None) -> np.ndarray:
    """The log-density of scattered outliers: a wide Cauchy distribution with scale matrix `shape`, by default I."""
    d = points.shape[1]
    constant = lgamma((d + 1) / 2) - (d + 1) / 2 * np.log(np.pi) - d * np.log(_BACKGROUND_SCALE)
    if shape is not None:
        factor = np.linalg.cholesky(shape)
        points, constant = points @ np.linalg.inv(factor).T, constant - np.log(factor.diagonal()).sum()
    return constant - (d + 1) / 2 * np.log1p((points**2).sum(axis=1) / _BACKGROUND_SCALE**2)


class Sample:
    """Points in isotropic position, with the monomials and background log-densities that each EM step uses."""

    def __init__(self, points: np.ndarray, noise: float, background_shape: np.ndarray | None = None) -> None:
        self.points, self.noise, self.background_shape = points, noise, background_shape
        self.features = compute_monomials(points)
        self.background = _compute_background(points, background_shape)

    def replace_outlier_model(self, noise: float, background_shape: np.ndarray | None) -> Sample:
        """A copy that shares `points` and `features`."""
        sample = copy(self)
        sample.noise, sample.background_shape = noise, background_shape
        sample.background = _compute_background(self.points, background_shape)
        return sample

    @property
    def max_outlier_count(self) -> float:
        """The largest total count of the background and of the components that model outliers."""
        return NOISE_SLACK * self.noise * len(self.points)

    def compute_log_joint(self, gaussians: Gaussians, background_count: float) -> np.ndarray:
        """One row for each Gaussian, and a last one for the background."""
        weight = np.log(background_count) if background_count else -np.inf
        return np.vstack([gaussians.compute_log_joint(self.features), weight + self.background])

    def compute_responsibilities(self, gaussians: Gaussians, background_count: float) -> np.ndarray:
        return compute_posterior(self.compute_log_joint(gaussians, background_count))[0]

    def fit_single_gaussian(self, kept: np.ndarray) -> Mixture:
        """One Gaussian on the `kept` points."""
        return self.run_em(np.array([kept, ~kept], dtype=float), steps=1)

    def fit_from_labels(self, labels: np.ndarray, kept: np.ndarray, k: int) -> Mixture:
        """Run EM on all points, from `labels` for the leading ones. The initial fit uses only the `kept` points."""
        members = (labels == np.arange(k)[:, None]) & kept[: len(labels)]
        gaussians = Gaussians.fit(members @ self.features[:, : len(labels)].T)
        responsibilities = self.compute_responsibilities(gaussians, 0) * kept
        responsibilities[-1] = ~kept
        return self.run_em(responsibilities)

    def run_em(
        self, responsibilities: np.ndarray, steps: int = 50, fit: Callable[[np.ndarray], Gaussians] = Gaussians.fit
    ) -> Mixture:
        """Run EM for at most `steps`, with `fit` as the M step. The background is the last row."""
        n, previous = len(self.points), -np.inf
        for _ in range(steps):
            gaussians = fit(responsibilities[:-1] @ self.features.T)
            background_count = min(max(responsibilities[-1].sum(), 0.1), self.noise * n)
            responsibilities, total = compute_posterior(self.compute_log_joint(gaussians, background_count))
            log_likelihood = float(total) - n * np.log(gaussians.counts.sum() + background_count)
            if abs(log_likelihood - previous) < _TOLERANCE * n:
                break
            previous = log_likelihood
        return Mixture(gaussians, background_count, responsibilities, log_likelihood, self.background_shape)


@dataclass(frozen=True)
class Mixture:
    """A fitted mixture. `background_count` is the expected number of points from the background density."""

    gaussians: Gaussians
    background_count: float
    responsibilities: np.ndarray
    log_likelihood: float
    background_shape: np.ndarray | None

    @property
    def component_count(self) -> int:
        return len(self.gaussians.counts)

    def is_admissible(self, k: int, max_outlier_count: float) -> bool:
        """Whether there are k components, or more of which all but the k heaviest can count as outliers."""
        if self.component_count <= k:
            return self.component_count == k
        return np.sort(self.gaussians.counts)[:-k].sum() + self.background_count <= max_outlier_count

    def split_component(self, row: int, fraction: np.ndarray) -> np.ndarray:
        """Return responsibilities with a new first component, which takes `fraction` of those of component `row`."""
        responsibilities = np.vstack([self.responsibilities[row] * fraction, self.responsibilities])
        responsibilities[row + 1] -= responsibilities[0]
        return responsibilities


def remove_component(sample: Sample, mixture: Mixture) -> Mixture:
    """Return the most likely mixture with one component fewer, by merging two components or deleting one."""
    starts, components = [], range(mixture.component_count)
    for i, j in combinations(components, 2):
        responsibilities = np.delete(mixture.responsibilities, j, axis=0)
        responsibilities[i] += mixture.responsibilities[j]
        starts.append(sample.run_em(responsibilities, 1))
    log_joint = sample.compute_log_joint(mixture.gaussians, mixture.background_count)
    starts += [sample.run_em(compute_posterior(np.delete(log_joint, j, axis=0))[0], 1) for j in components]
    get_score = attrgetter("log_likelihood")
    return max((sample.run_em(start.responsibilities) for start in nlargest(3, starts, get_score)), key=get_score)
