"""The last step: label every point, and estimate weights, means and covariances."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sospf.kernel.errors import SospfError

from .isotropy import WhiteningTransform
from .mixture import NOISE_SLACK, Mixture, Sample
from .moment_tests import MomentTest, covariance_test, directional_test
from .rounding import Moments

OUTLIER = -1
# A point is labelled an outlier only above these log odds.
_OUTLIER_LOG_ODDS = np.log(9)
_CHUNK_FEATURES = 2_000_000


class UnidentifiedError(SospfError, ValueError):
    """The polynomial system does not identify the clusters of the sample."""


@dataclass(frozen=True)
class Classifier:
    """Labels points by likelihood. `clusters` lists the components that are clusters; the others model outliers."""

    position: WhiteningTransform
    mixture: Mixture
    clusters: np.ndarray
    threshold: float = _OUTLIER_LOG_ODDS

    def score_chunks(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each chunk of `points`, yield the clusters' responsibilities and the log odds of being an outlier."""
        chunk_size = max(1, _CHUNK_FEATURES // (self.position.basis.shape[1] + 1) ** 2)
        for start in range(0, len(points), chunk_size):
            whitened = self.position.transform(points[start : start + chunk_size])
            sample = Sample(whitened, 0, self.mixture.background_shape)
            log_joint = sample.compute_log_joint(self.mixture.gaussians, self.mixture.background_count)
            inlier = np.logaddexp.reduce(log_joint[self.clusters])
            outlier = np.logaddexp.reduce(np.delete(log_joint, self.clusters, axis=0))
            yield np.exp(log_joint[self.clusters] - inlier), outlier - inlier

    def predict(self, points: np.ndarray) -> np.ndarray:
        """Return the most likely cluster of each of `points`, or OUTLIER if its log odds exceed `threshold`."""
        chunks = self.score_chunks(points)
        return np.concatenate([np.where(odds > self.threshold, OUTLIER, rows.argmax(axis=0)) for rows, odds in chunks])


@dataclass(frozen=True)
class Clustering:
    """The estimates are in the data's own coordinates and leave out outliers.

    `moments` is the Ẽppᵀ, of all that were solved for, that agrees best with the labels. `warning` is set if
    more points are outlying than `noise` allows: the excess has cluster labels, but is left out of the estimates.
    `rounded_labels`, which the method "pairwise" sets, are those from rounding, before any reassignment.
    """

    labels: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    tests: list[dict[str, MomentTest]]
    moments: Moments | None
    classifier: Classifier
    warning: str | None = None
    rounded_labels: np.ndarray | None = None


def conclude(
    points: np.ndarray, position: WhiteningTransform, mixture: Mixture, k: int, noise: float, solved: list[Moments]
) -> Clustering:
    """Label `points` by the `k` heaviest components of `mixture`, with at most the fraction `noise` as outliers."""
    clusters = np.argsort(-mixture.gaussians.counts)[:k]
    classifier, log_odds = _fit_threshold(Classifier(position, mixture, clusters), points, noise)
    labels = classifier.predict(points)
    moments = max(solved, key=lambda moments: moments.compute_agreement(labels), default=None)
    tests = []
    for j in range(k):
        members = position.transform(points[labels == j])
        tests.append({"d": directional_test(members), "g": covariance_test(members, len(members) / len(points))})
    outlying = log_odds > _OUTLIER_LOG_ODDS
    warning = _describe_excess_outliers(int(outlying.sum()), len(points), noise)
    inliers = points[~outlying if warning and not outlying.all() else labels != OUTLIER]
    return Clustering(labels, *_estimate_parameters(inliers, classifier), tests, moments, classifier, warning)


def extend_labels(
    points: np.ndarray, rows: np.ndarray, labels: np.ndarray, position: WhiteningTransform, k: int, noise: float
) -> np.ndarray:
    """Extend `labels`, those of `points[rows]`, to all `points`, by one Gaussian for each of the `k` labelled sets.

    A point that has a cluster keeps it. Any other gets its most likely cluster, or OUTLIER.
    """
    members = np.vstack([labels == np.arange(k)[:, None], labels == OUTLIER]).astype(float)
    mixture = Sample(position.transform(points[rows]), noise).run_em(members, steps=1)
    extended = _fit_threshold(Classifier(position, mixture, np.arange(k)), points, noise)[0].predict(points)
    extended[rows[labels != OUTLIER]] = labels[labels != OUTLIER]
    return extended


def _fit_threshold(classifier: Classifier, points: np.ndarray, noise: float) -> tuple[Classifier, np.ndarray]:
    """Raise the threshold until at most the fraction `noise` of `points` exceed it. Also return their log odds."""
    log_odds = np.concatenate([log_odds for _, log_odds in classifier.score_chunks(points)])
    max_inlier_odds = np.sort(log_odds)[-1 - int(noise * len(points) + 1e-9)]
    return replace(classifier, threshold=max(classifier.threshold, max_inlier_odds)), log_odds


def _describe_excess_outliers(outlier_count: int, point_count: int, noise: float) -> str | None:
    if outlier_count <= NOISE_SLACK * noise * point_count + 1:
        return None
    ratio = outlier_count / point_count
    return (
        f"the bound noise = {noise:g} was reached: {outlier_count} of {point_count} points ({ratio:.1%}) fit no "
        "cluster. The estimates exclude them all, but those beyond the bound have cluster labels; increase --noise or k"
    )


def _estimate_parameters(inliers: np.ndarray, classifier: Classifier) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Estimate weights, means and covariances from `inliers`, weighted by their responsibilities."""
    responsibilities = np.hstack([cluster_weights for cluster_weights, _ in classifier.score_chunks(inliers)]) + 1e-200
    counts = responsibilities.sum(axis=1)
    means = responsibilities @ inliers / counts[:, None]
    covariances = [np.cov(inliers, rowvar=False, aweights=row / row.sum(), bias=True) for row in responsibilities]
    return counts / counts.sum(), means, np.reshape(covariances, (*means.shape, -1))
