"""An exact certificate that every subset with bounded moments lies almost within one labelled cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, cast

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from sospf.clustering.systems import X, hopkins_system, mu, p
from sospf.kernel import (
    Certificate,
    InputError,
    Instance,
    ProofError,
    RationalArray,
    Statement,
    Theorem,
    rules,
    to_rational,
)
from sospf.kernel.errors import SospfError
from sospf.kernel.limits import check_limit
from sospf.language.tensors import symbols_of
from sospf.runtime.results import CertifiedResult, ResultStatus
from sospf.runtime.search import run_search
from sospf.sdp.isolation import report_progress
from sospf.tactics.instances import build_instance, prove_trivial_goal

from .labelled_points import Indicators, read_labelled_points
from .overlap_bound import Bound, Cluster, OverlapProgram, SubsetSystem, add_weighted

MAX_ORDER = 8
MAX_CLUSTERS = 12
MAX_POINTS = 200_000
MAX_MOMENT_ENTRIES = 2_000_000  # d^t
MAX_FEATURE_ENTRIES = 4_000_000  # n·d^(t/2)
_MAX_ROUNDS = 4


@dataclass(frozen=True)
class Identifiability(CertifiedResult):
    """The result of `certify`. It is true only if it has a certificate.

    Attributes
    ----------
    size : int
        The subset size N.
    certificate : Certificate or None
        The proof of the bound, and a subset that satisfies its hypotheses.
    reason : str or None
        Why there is no certificate.
    """

    size: int
    certificate: Certificate | None = None
    reason: str | None = None

    @property
    def status(self) -> ResultStatus:
        return ResultStatus.UNKNOWN if self.certificate is None else ResultStatus.PROVED

    @property
    def delta(self) -> fmpq | None:
        """The δ in the certificate's goal: every N-subset with bounded moments has Σ_j (q_j/N)² ≥ 1 − δ."""
        if self.certificate is None:
            return None
        return 1 - cast(Any, self.certificate.claims[0]).statement.goal.right.expanded.value

    def to_json(self) -> dict[str, Any]:
        delta = None if self.delta is None else str(self.delta)
        return {"status": self.status, "delta": delta, "size": self.size, "reason": self.reason}

    def __str__(self) -> str:
        if self.delta is None:
            return f"no certificate: {self.reason}"
        return (
            f"proved: some subset of N = {self.size} points meets the moment bound, and every such subset has\n"
            f"Σ_j (q_j/N)² ≥ 1 − δ with δ = {self.delta} ≈ {float(self.delta):.3g}, "
            "where q_j counts its points in cluster j.\n"
            "This does not show that each label is a single cluster, nor that each label has such a subset"
        )


class _CertificationError(SospfError):
    """No certificate was found, for the reason given."""


def certify(
    points: ArrayLike,
    labels: ArrayLike,
    t: int = 4,
    sigma: float | Fraction = 1,
    size: int | None = None,
    timeout: float | None = 600,
    on_progress: Callable[[str], None] | None = None,
) -> Identifiability:
    """Certify that each `size`-subset with t-th moments at most 2·t^(t/2)·σ^t lies almost within one cluster.

    Parameters
    ----------
    points : array-like or DataFrame
        One row for each point. Floats are read as their shortest decimals. The text, date, id and label columns of a
        DataFrame are ignored, with a warning.
    labels : array-like
        One label for each point; -1 marks an outlier.
    t : int
        The moment order: even, and at most 8.
    sigma : float
        The standard deviation of the clusters.
    size : int, optional
        The subset size N; by default, the size of the smallest cluster.
    timeout : float or None
        The time limit in seconds.
    on_progress : callable, optional
        Receives progress messages.

    Returns
    -------
    Identifiability
        True if certified. After a failed search, a timeout or a worker crash, it is false and has a `reason`.

    Raises
    ------
    InputError
        If an argument is invalid or exceeds a limit.
    """
    data, indicators = read_labelled_points("certify", points, labels)
    if not 0 < float(sigma) < np.inf:
        raise InputError(f"sigma must be positive, got {sigma}")
    if len(indicators) < 2:
        raise InputError(f"labels must name at least two clusters, got {len(indicators)}")
    size = min(int(mask.sum()) for mask in indicators.values()) if size is None else size
    if not 0 < size <= len(data):
        raise InputError(f"size must be between 1 and the point count {len(data)}, got {size}")
    hopkins_system(t)
    check_limit(t, MAX_ORDER, "t")
    check_limit(len(indicators), MAX_CLUSTERS, "the number of clusters")
    check_limit(len(data), MAX_POINTS, "the number of points to certify")
    check_limit(data.shape[1] ** t, MAX_MOMENT_ENTRIES, "the number d^t of entries of the moment tensor")
    check_limit(len(data) * data.shape[1] ** (t // 2), MAX_FEATURE_ENTRIES, "the number n·d^(t/2) of products")
    arguments = data, indicators, t, to_rational(Fraction(str(sigma))), int(size)
    # Unpickling a Certificate replays it, so the kernel of this process checks the worker's result.
    run = run_search(_build_result, *arguments, initial=Identifiability(size), timeout=timeout, on_progress=on_progress)
    return Identifiability(size, reason=run.failure) if run.failure else run.report


def _build_result(data: np.ndarray, indicators: Indicators, t: int, sigma: fmpq, size: int) -> Identifiability:
    subsets = SubsetSystem(data, size, sigma, t)
    clusters = {label: subsets.store_cluster(f"s{j}", mask) for j, (label, mask) in enumerate(indicators.items())}
    try:
        witness = _find_witness_subset(subsets, indicators)
        theorem = _prove_purity(subsets, clusters)
    except _CertificationError as failure:
        return Identifiability(size, reason=str(failure))
    report_progress("checking the certificate")
    statement = Statement(dict.fromkeys([*subsets.system.values(), *theorem.hypotheses]), theorem.conclusion)
    values = {symbol: subsets.values[symbol] for symbol in statement.symbols if symbol in subsets.values}
    return Identifiability(size, Certificate([Instance(statement, theorem, subsets.sizes, values), witness]))


def _find_witness_subset(subsets: SubsetSystem, indicators: Indicators) -> Instance:
    """Find a subset that satisfies the system, which shows that the theorem is not vacuous.

    The candidates are the points nearest to each cluster's centre.
    """
    report_progress("finding a subset that meets the moment bound")
    data, size, t, ratios = subsets.points, subsets.size, subsets.t, []
    for mask in indicators.values():
        chosen = np.flatnonzero(mask)
        for _ in range(10):
            chosen = np.argsort(np.linalg.norm(data - data[chosen].mean(axis=0), axis=1))[:size]
        centred = (data[chosen] - data[chosen].mean(axis=0)) / float(subsets.scale)
        axes = np.linalg.eigh(centred.T @ centred)[1]
        ratios.append(((centred @ axes) ** t).mean(axis=0).max() / (2 * t ** (t // 2)))
        if ratios[-1] > 1:
            continue
        points = subsets.values[symbols_of(X)[0]]
        totals = np.array(points.numerators, dtype=object).reshape(data.shape)[chosen].sum(axis=0)
        values = {
            symbols_of(X)[0]: points,
            symbols_of(p)[0]: np.bincount(chosen, minlength=len(data)),
            symbols_of(mu)[0]: RationalArray(totals.shape, totals, size * points.denominator),
        }
        try:
            return build_instance(prove_trivial_goal(list(subsets.system.values())), subsets.sizes, values)
        except ProofError:
            continue
    min_sigma = float(subsets.scale) * max(min(ratios), 1) ** (1 / t)
    raise _CertificationError(
        f"no subset of {size} points was found to meet the moment bound; try a sigma above {min_sigma:.3g}"
    )


def _prove_purity(subsets: SubsetSystem, clusters: dict[Any, Cluster]) -> Theorem:
    """Prove a lower bound on Σ (q_j/N)², by cases on which cluster has at least the average fraction."""
    unlabelled = subsets.store_cluster("outliers", ~np.any([cluster.mask for cluster in clusters.values()], axis=0))
    outliers = subsets.bound_by_size(unlabelled)
    inliers = _subtract_fractions(Bound(fmpq(1), subsets.prove_partition([*clusters.values(), unlabelled])), [outliers])
    if inliers.value < 0 or inliers.value**2 * 2 <= 1:
        raise _CertificationError(f"the outliers alone could make up {min(float(outliers.value), 1):.0%} of a subset")
    average_fraction = inliers.value / len(clusters)
    fractions = [cluster.fraction for cluster in clusters.values()]
    splits = [fraction - average_fraction for fraction in fractions]
    lower_bounds = [
        _prove_dominant_fraction(subsets, clusters, label, Bound(average_fraction, rules.assume(split >= 0)), inliers)
        for label, split in zip(clusters, splits, strict=True)
    ]
    purity = (min(main_bound.value for main_bound in lower_bounds) ** 2 * 10**4).floor() / fmpq(10**4)
    goal = sum(fraction**2 for fraction in fractions) >= purity
    theorem = rules.absurd(rules.add(inliers.theorem, *[rules.assume(-split > 0) for split in splits]), goal)
    for j, (main_bound, split) in enumerate(zip(lower_bounds, splits, strict=True)):
        # With a the fraction and s its bound, a² = (a − s)² + 2s(a − s) + s².
        squares = [rules.square(f - main_bound.value if l == j else f) for l, f in enumerate(fractions)]
        rest = add_weighted([main_bound.theorem], [2 * main_bound.value]), rules.number(main_bound.value**2 - purity)
        theorem = rules.cases(rules.restate(rules.add(*squares, *rest), goal), theorem, split)
    return theorem


def _subtract_fractions(total: Bound, parts: Sequence[Bound]) -> Bound:
    """From a lower bound on a `total` fraction and upper bounds on some of its `parts`, bound the rest from below."""
    theorem = rules.add(total.theorem, *[part.theorem for part in parts])
    return Bound(total.value - sum(part.value for part in parts), theorem)


def _prove_dominant_fraction(
    subsets: SubsetSystem, clusters: dict[Any, Cluster], label: Any, main_bound: Bound, inliers: Bound
) -> Bound:
    """Raise `main_bound`, a lower bound on the fraction of cluster `label`, by bounding each other cluster in turn."""
    others = {other: subsets.bound_by_size(cluster) for other, cluster in clusters.items() if other != label}
    programs = {other: OverlapProgram(subsets, clusters[label], clusters[other]) for other in others}
    for _ in range(_MAX_ROUNDS):
        previous_values = [bound.value for bound in others.values()]
        for other, program in programs.items():
            report_progress(f"bounding cluster {other} in subsets dominated by cluster {label}")
            pair_bound = _subtract_fractions(inliers, [bound for name, bound in others.items() if name != other])
            others[other] = program.tighten_bound(main_bound, pair_bound, others[other].value) or others[other]
            remainder = _subtract_fractions(inliers, list(others.values()))
            main_bound = max(main_bound, remainder, key=lambda bound: bound.value)
        if previous_values == [bound.value for bound in others.values()]:
            break
    if main_bound.value**2 * 2 <= 1:
        worst = max(others, key=lambda other: others[other].value)
        overlap = min(float(others[worst].value), 1 - float(main_bound.value))
        raise _CertificationError(
            f"clusters {label} and {worst} are not separated at sigma = {float(subsets.scale):g}: the relaxation "
            f"allows a subset dominated by cluster {label} to take {overlap:.0%} of its points from cluster {worst}"
        )
    return main_bound
