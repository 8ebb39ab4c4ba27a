"""Lemma 20 fails with outliers: half of a solution of 𝒜 can be in a cluster while its mean is anywhere."""

from sospf.clustering.systems import Sigma, mu, n, p
from sospf.kernel import Counterexample, Formula, Statement, Term
from sospf.language.tensors import dot, norm2
from sospf.tactics.instantiate import counterexample

from ..evidence import Role, evidence
from .printed import (
    CLEAN_POINTS_ISOTROPIC,
    MEANS_SEPARATED,
    NOISE_BOUND,
    S,
    build_sought_system,
    compute_sample_values,
    compute_selection_values,
    covariances,
    eta,
    j,
    k,
    means,
    separated_sample,
    w,
)


@evidence("jv.lemma20.3", Role.PRINTED, t=(1, 2, 4))
def mean(t: int, outlier: int = 99) -> Counterexample:
    """X = (−1, −1, −1, 1, 1, 1, 99, 99), and p picks 1, 1, 99, 99."""
    return _build_counterexample(t, norm2(mu - means[j]), 2 * (4 * t / w) ** t, outlier)


@evidence("jv.lemma20.3", Role.PRINTED, t=[2])
def mean_low_noise(t: int, outlier: int = 999) -> Counterexample:
    """24 points at each of ±1 and two at 999, and p picks 1, 1, 999, 999. So η = 1/25, below the w/(6k) of the proof of
    Theorem 1.
    """
    return _build_counterexample(
        t, norm2(mu - means[j]), 2 * (4 * t / w) ** t, outlier, cluster_size=24, noise_bound=6 * k * eta < w
    )


@evidence("jv.lemma20.4", Role.PRINTED, t=(1, 2, 4))
def covariance(t: int, outlier: int = 99) -> Counterexample:
    """X = (−1, −1, −1, 1, 1, 1, 99, 99), and p picks 1, 1, 99, 99."""
    return _build_counterexample(t, norm2(Sigma - covariances[j]), (2 * t / w) ** (2 * t), outlier)


def _build_counterexample(
    t: int, distance2: Term, constant: Term, outlier: int, cluster_size: int = 3, noise_bound: Formula = NOISE_BOUND
) -> Counterexample:
    q = dot(S[j], p)
    hypotheses = [*separated_sample(t, MEANS_SEPARATED), *CLEAN_POINTS_ISOTROPIC, noise_bound, *build_sought_system(t)]
    goal = q ** (2 * t) * distance2 ** (2 * t) <= constant * n * distance2**t * q ** (2 * t - 1)
    points = [-1] * cluster_size + [1] * cluster_size + [outlier] * 2
    indices = range(len(points))
    clusters = [indices[:cluster_size], indices[cluster_size:-2]]
    values = compute_sample_values(points, clusters, separation=2) | compute_selection_values(points, indices[-4:])
    return counterexample(Statement(hypotheses, goal), {"n": len(points), "d": 1, "k": 2}, values, at={"j": 1})
