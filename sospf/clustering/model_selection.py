"""Choose by penalised likelihood between the affine-invariant fit and fits in the data's own scale.

Whitening shrinks the directions that separate the clusters. With few points for the dimension, a chance split then has
as much likelihood under full covariances as the true one. A constrained covariance has far fewer parameters to overfit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from .covariance_models import STRUCTURES, CovarianceModel
from .geometry import compute_trimmed_axes, fit_kmeans
from .isotropy import WhiteningTransform
from .mixture import Mixture, Sample

_KMEANS_RESTARTS = 10
_SCREENING_STEPS, _FINAL_STEPS = 2, 50
_FINALIST_COUNT = 3
# Outliers are clipped at this many standard deviations, so that squared distances stay finite.
_MAX_COORDINATE = 1e6
# To detect more outliers than `noise`, one fit starts with the first fraction trimmed and may use up to the second.
_RELAXED_TRIM, _RELAXED_NOISE = 0.35, 0.49
# That fit is selected only if it gains this much log-likelihood per point, which mildly heavy tails do not give.
_RELAXED_MARGIN = 0.25


@dataclass(frozen=True)
class Candidate:
    """A mixture, with the covariance model and the bound on the outlier fraction under which it was fitted."""

    mixture: Mixture
    model: CovarianceModel
    noise: float

    @property
    def bic_score(self) -> float:
        """The log-likelihood minus the BIC penalty. Candidates are ordered by it."""
        parameter_count = self.model.count_parameters(self.mixture.component_count)
        return self.mixture.log_likelihood - parameter_count * np.log(self.mixture.responsibilities.shape[1]) / 2

    def __lt__(self, other: Candidate) -> bool:
        return self.bic_score < other.bic_score


def select_model(
    points: np.ndarray, position: WhiteningTransform, sample: Sample, initial: Mixture, k: int, rng: np.random.Generator
) -> Candidate:
    """Return the best of `initial` and of each covariance model, fitted from `initial` and from k-means on `points`.

    `sample` holds the same points in isotropic `position`.
    """
    best = Candidate(initial, CovarianceModel("full", False, k, position), sample.noise)
    scales = position.column_scales
    scaled, standardised = (
        np.clip((points - position.mean) / unit, -_MAX_COORDINATE, _MAX_COORDINATE)
        for unit in (scales.max(), np.where(scales > 0, scales, np.inf))
    )
    subsets = [
        (scaled, np.ones(len(points), dtype=bool)),
        (standardised, position.kept),
        _project_central_points(scaled, k, sample.noise),
    ]
    starts = [start for subset in subsets for start in _start_from_kmeans(*subset, k, sample.noise, rng)]
    best = max([best, *_fit_finalists(sample, position, [_sort_responsibilities(initial), *starts], k)])
    if not sample.noise:
        return best
    relaxed_sample = sample.replace_outlier_model(_RELAXED_NOISE, None)
    starts = [*_start_from_kmeans(*_project_central_points(scaled, k, _RELAXED_TRIM), k, _RELAXED_TRIM, rng)][:1]
    threshold = best.bic_score + _RELAXED_MARGIN * len(points)
    relaxed = _fit_finalists(relaxed_sample, position, [_sort_responsibilities(best.mixture), *starts], k)
    return max((candidate for candidate in relaxed if candidate.bic_score > threshold), default=best)


def _sort_responsibilities(mixture: Mixture) -> np.ndarray:
    """The responsibilities with the heaviest component first and the background last."""
    return mixture.responsibilities[[*np.argsort(-mixture.gaussians.counts), -1]]


def _project_central_points(points: np.ndarray, k: int, trim: float) -> tuple[np.ndarray, np.ndarray]:
    """The points in the top k principal directions of those nearest the median, and a mask of the nearest."""
    axes, central = compute_trimmed_axes(points, trim)
    return points @ axes[:k].T, central


def _start_from_kmeans(
    points: np.ndarray, training: np.ndarray, k: int, trim: float, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Initial responsibilities from k-means on the `training` points.

    The fraction `trim` that is farthest from the centres goes to the background, and then to a component of its own.
    """
    if training.sum() < k:
        return
    distances = fit_kmeans(points[training], k, _KMEANS_RESTARTS, rng).transform(points)
    labels, nearest = distances.argmin(axis=1), distances.min(axis=1)
    labels[nearest > np.quantile(nearest, 1 - trim)] = k
    responsibilities = (labels == np.arange(k + 2)[:, None]).astype(float)
    yield responsibilities[:-1]
    if responsibilities[k].any():
        yield responsibilities


def _fit_finalists(sample: Sample, position: WhiteningTransform, starts: list[np.ndarray], k: int) -> list[Candidate]:
    """Screen each start under each covariance model by a few EM steps, and run the best to convergence."""

    def fit_candidates(model: CovarianceModel, starts: list[np.ndarray], steps: int) -> Iterator[Candidate]:
        model_sample = sample.replace_outlier_model(sample.noise, model.compute_background_shape())
        for start in starts:
            mixture = model_sample.run_em(start, steps, model.fit_gaussians)
            if _is_admissible(mixture, sample, k):
                yield Candidate(mixture, model, sample.noise)

    screened = []
    for structure, tied in product(STRUCTURES, (True, False)):
        model = CovarianceModel(structure, tied, k, position)
        screened += sorted(fit_candidates(model, starts, _SCREENING_STEPS), reverse=True)[:1]
    finalists = sorted(screened, reverse=True)[:_FINALIST_COUNT]
    return [fit for c in finalists for fit in fit_candidates(c.model, [c.mixture.responsibilities], _FINAL_STEPS)]


def _is_admissible(mixture: Mixture, sample: Sample, k: int) -> bool:
    """Whether the first k components are non-empty and the heaviest, and the others fit within the noise bound."""
    counts = mixture.gaussians.counts
    return counts[:k].min() > counts[k:].max(initial=0.5) and mixture.is_admissible(k, sample.max_outlier_count)
