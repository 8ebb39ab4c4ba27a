"""`cluster_points`, which runs all steps of Algorithm 1."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  Loads SciPy's BLAS: `threadpool_limits` covers only libraries that are already loaded.
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from sospf.kernel import InputError, LimitError
from sospf.runtime.search import run_search
from sospf.sdp.isolation import WorkerCrash, report_progress

from . import hopkins, jia_vempala, pairwise
from .gaussians import Gaussians
from .geometry import to_point_matrix
from .isotropy import WhiteningTransform, fit_whitening, robust_isotropic_position
from .mixture import Sample
from .model_selection import select_model
from .result import Clustering, conclude, extend_labels
from .rounding import Moments
from .selection import solve_selection
from .separation import Peeling
from .splitting import SelectionSolver

METHODS = ("separation", "pairwise", "jia-vempala", "hopkins")
MAX_CLUSTERS = 50
MAX_DIMENSION = 100
# The search runs on a random subsample of a large sample, and the final fit on a larger one.
_SEARCH_POINTS = 6000
_FIT_FEATURES = 12_000_000


@dataclass(frozen=True)
class _Options:
    """The validated arguments of `cluster_points`."""

    k: int
    noise: float
    seed: int | None
    method: str = "separation"
    t: int | None = None
    sigma: float | None = None
    objective: bool = True
    relax: SelectionSolver = solve_selection

    def __post_init__(self) -> None:
        method, t, sigma = self.method, self.t, self.sigma
        if not isinstance(self.k, Integral) or self.k < 1:
            raise InputError(f"the number of clusters must be a positive integer, got {self.k!r}")
        if not isinstance(self.noise, Real) or not 0 <= self.noise < 0.5:
            raise InputError(f"noise must be a fraction, at least 0 and below 0.5, got {self.noise!r}")
        if self.seed is not None and (not isinstance(self.seed, Integral) or self.seed < 0):
            raise InputError(f"the seed must be a nonnegative integer, got {self.seed!r}")
        if method not in METHODS:
            raise InputError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
        if t is not None and (method == "separation" or not isinstance(t, Integral) or t < 1):
            raise InputError(f"t is a positive integer for every method but separation, got {t!r} for {method}")
        if method == "pairwise" and t not in (None, *pairwise.MEAN_ORDERS):
            raise InputError(f"t must be one of {pairwise.MEAN_ORDERS} for the method pairwise, got {t!r}")
        if sigma is not None and (method != "hopkins" or not isinstance(sigma, Real) or not 0 < sigma < np.inf):
            raise InputError(f"sigma is a positive number for the method hopkins, got {sigma!r} for {method}")
        if not self.objective and method != "jia-vempala":
            raise InputError(f"only the method jia-vempala can run without an objective, got {method}")


def cluster_points(
    points: ArrayLike,
    k: int,
    noise: float = 0.05,
    seed: int | None = None,
    *,
    on_progress: Callable[[float], object] = lambda fraction: None,
    timeout: float | None = None,
    **method_options: Any,
) -> Clustering:
    """Cluster the rows of `points` into `k` clusters, with at most the fraction `noise` as outliers.

    Parameters
    ----------
    on_progress : callable
        Receives the completed fraction of the work.
    timeout : float, optional
        A limit in seconds. If it is set, all the work runs in a worker process.
    **method_options
        `method`, `t`, `sigma` and `objective`, as for `RobustClustering`. For control experiments, `relax` replaces
        the relaxation of the method "separation".

    Raises
    ------
    InputError
        If `points` or an option is invalid, or exceeds a limit.
    UnidentifiedError
        If the relaxation does not identify the clusters.
    TimeoutError, WorkerCrash
        If the worker exceeds `timeout`, or dies.
    """
    options = _Options(k, noise, seed, **method_options)
    if timeout is not None and (not isinstance(timeout, Real) or not timeout > 0):
        raise InputError(f"timeout must be a positive number of seconds or None, got {timeout!r}")
    data = to_point_matrix(points)
    if k > len(data):
        raise InputError(f"too few points: cannot make k = {k} clusters of n_samples = {len(data)} points")
    if k > MAX_CLUSTERS:
        raise LimitError(f"k = {k} exceeds the limit of {MAX_CLUSTERS} clusters")
    if timeout is None:
        return _run_clustering(data, options, on_progress)

    def merge_report(_: Clustering | None, report: Any) -> Clustering | None:
        if isinstance(report, Clustering):
            return report
        on_progress(report)
        return None

    run = run_search(_run_clustering, data, options, report_progress, initial=None, timeout=timeout, merge=merge_report)
    if run.timed_out:
        raise TimeoutError(f"clustering did not finish within the timeout of {timeout:g} s")
    if run.report is None:
        raise WorkerCrash(run.failure)
    return run.report


def _run_clustering(data: np.ndarray, options: _Options, on_progress: Callable[[float], object]) -> Clustering:
    k, noise, rng = options.k, options.noise, np.random.default_rng(options.seed)
    order = rng.permutation(len(data))
    subsample = data[order[:_SEARCH_POINTS]]
    # On matrices this small, more threads are slower, and would make the labels depend on the thread count.
    with threadpool_limits(1):
        position = _fit_position(subsample, k, noise, options.method)
        sample = Sample(position.transform(_dither_discrete_columns(subsample, k, rng)), noise)
        moments: list[Moments] = []
        fit: Callable[[np.ndarray], Gaussians] = Gaussians.fit
        rounded_labels = None
        if k == 1:
            mixture = sample.fit_single_gaussian(position.kept)
        elif options.method == "separation":
            peeling = Peeling(sample, k, options.relax, rng)
            mixture, moments = peeling.run(position.kept, on_progress), peeling.moments
            selected = select_model(subsample, position, sample, mixture, k, rng)
            mixture, fit, noise = selected.mixture, selected.model.fit_gaussians, selected.noise
        elif options.method == "pairwise":
            labels, moments = pairwise.solve_and_round(subsample, k, noise, options.t, rng, on_progress)
            rounded_labels = extend_labels(data, order[: len(labels)], labels, position, k, noise)
            mixture = sample.fit_from_labels(labels, position.kept, k)
        else:
            if options.method == "hopkins":
                projected = hopkins.project_on_mean_span(subsample, position, k, options.sigma)
                labels, moments = hopkins.solve_and_round(projected, k, noise, options.t, rng)
            else:
                peel = jia_vempala.peel_with_objective if options.objective else jia_vempala.peel_as_printed
                points = sample.points[: jia_vempala.SAMPLE_SIZES[sample.points.shape[1]]]
                labels, moments = peel(points, k, noise, rng, options.t or 2, on_progress)
            mixture = sample.fit_from_labels(labels, position.kept, k)
        if len(fit_rows := order[: _FIT_FEATURES // len(sample.features)]) > len(subsample):
            points = position.transform(_dither_discrete_columns(data[fit_rows], k, rng))
            sample = Sample(points, noise, mixture.background_shape)
            start = sample.compute_responsibilities(mixture.gaussians, mixture.background_count)
            mixture = sample.run_em(start, steps=20, fit=fit)
        result = conclude(data, position, mixture, k, options.noise, [solved.remap_rows(order) for solved in moments])
    on_progress(1.0)
    return replace(result, rounded_labels=rounded_labels)


def _fit_position(points: np.ndarray, k: int, noise: float, method: str) -> WhiteningTransform:
    """Fit the whitening transform that `method` uses. Raise InputError if `points` cannot form `k` clusters."""
    distinct_count = len(np.unique(points, axis=0))
    if distinct_count < k:
        raise InputError(f"cannot make k = {k} clusters of {distinct_count} distinct point{'s' * (distinct_count > 1)}")
    if distinct_count == 1:
        zero_basis = np.zeros((points.shape[1], 1))
        return WhiteningTransform(points[0], zero_basis, zero_basis.T, np.ones(len(points), dtype=bool))
    if method == "pairwise" and points.shape[1] > pairwise.MAX_DIMENSION:
        raise LimitError(
            f"the data has {points.shape[1]} columns, and the limit for pairwise is {pairwise.MAX_DIMENSION}"
        )
    if method == "hopkins":
        return hopkins.fit_principal_whitening(points, k, noise)
    position = robust_isotropic_position(points, noise)
    if not position.basis.size or len(np.unique(position.transform(points), axis=0)) < k:
        position = fit_whitening(points)
    d = position.basis.shape[1]
    if 1 < k < distinct_count <= d + 1:
        raise InputError(
            f"too few points: an affine-invariant method cannot separate {distinct_count} distinct points in "
            f"{points.shape[1]} dimensions; use more points, fewer columns, or the method hopkins"
        )
    limit = max(jia_vempala.SAMPLE_SIZES) if method == "jia-vempala" else MAX_DIMENSION
    if d > limit:
        raise LimitError(f"the data has {d} independent columns, and the limit for {method} is {limit}")
    return position


def _dither_discrete_columns(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Add uniform noise of one step to each discrete column of `points`.

    Otherwise the points that share a value form a degenerate component of unbounded likelihood. At most 2·`k` distinct
    points are returned unchanged, because they are the clusters.
    """
    steps, level_counts = np.zeros(points.shape[1]), np.zeros(points.shape[1])
    for j, column in enumerate(points.T):
        values, counts = np.unique(column, return_counts=True)
        if 1 < len(values) <= max(len(points) / 10, min(3, len(points) / 4)):
            repeated = values[counts > 1]
            steps[j], level_counts[j] = np.diff(repeated if len(repeated) > 1 else values).min(), len(values)
    if steps.all(where=np.ptp(points, axis=0) > 0) and len(np.unique(points, axis=0)) <= 2 * k:
        return points
    # A few levels that are further apart than any other column is wide are a separation in the data's own scale.
    # A step of 1 is a code for categories, whatever the scale.
    categorical = (steps > 0) & (level_counts <= 2 * k)
    if categorical.any() and (width := np.sqrt(12) * points[:, ~categorical].std(axis=0).max(initial=0)):
        steps[categorical] = np.minimum(steps[categorical], max(1, width))
    return points + steps * rng.uniform(-0.5, 0.5, points.shape) if steps.any() else points
