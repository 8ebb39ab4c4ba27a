"""The `pairwise` method: solve the relaxation that is derived from the proofs in `pairwise_lemma`, and round it."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache

import numpy as np

from sospf.compiler.moment_system import MomentSystem
from sospf.compiler.moments.relaxation import relax_moments
from sospf.derivation.api import derive_relaxation
from sospf.derivation.monomials import map_formula, rewrite_term
from sospf.kernel import Formula, InputError, Term
from sospf.language.system import System
from sospf.language.tensors import for_all, parameter, symbols_of, variable

from .geometry import clip_norms
from .pairwise_lemma import prove_covariance_separation, prove_mean_separation
from .result import UnidentifiedError
from .rounding import Moments, RoundingResult
from .spectral_rounding import round_spectrally
from .systems import A, B, i, j

MAX_DIMENSION = 32
MEAN_ORDERS = (1, 2)
DEFAULT_MEAN_T = 2
COVARIANCE_T = 1
# The relaxation is solved on a subsample. Fourth moments in more dimensions need more points.
_MIN_SAMPLE_SIZE = 1000
_POINTS_PER_DIMENSION = 50
# N is a lower bound on the size of a cluster: this fraction of the inliers, or of an equal share if that is less.
_MIN_WEIGHT = 0.14
_MIN_RELATIVE_WEIGHT = 0.65
_MIN_SUBSET_SIZE = 5
# The objective is A + 6B. Clusters that differ only in covariance have a smaller A when mixed, so B must weigh more.
_COVARIANCE_WEIGHT = 6
# The least A and B, for normalised points. Clusters of coincident points would give 0, which the solver cannot scale.
_MIN_BOUND = Fraction(1, 10_000)
# Rounding is stable long before the solver converges.
_ITERATIONS = 120
_SOLVER_FRACTION = 0.9  # of the reported progress


def solve_and_round(
    points: np.ndarray,
    k: int,
    noise: float,
    t: int | None,
    rng: np.random.Generator,
    on_progress: Callable[[float], object],
) -> RoundingResult:
    """Cluster a leading part of `points`, which are in random order, with one solve."""
    subsample = points[: max(_MIN_SAMPLE_SIZE, _POINTS_PER_DIMENSION * points.shape[1])]
    matrix = solve_relaxation(build_moment_system(t or DEFAULT_MEAN_T), subsample, k, noise, on_progress)
    return RoundingResult(round_spectrally(matrix, k, rng), [Moments(matrix, np.arange(len(subsample)))])


@cache
def build_moment_system(mean_t: int = DEFAULT_MEAN_T, constraints: str = "dg") -> MomentSystem:
    """Join the relaxations that are derived from both parts of Lemma 6, and add what rounding needs.

    σ is unknown, so the bounds A and B become unknowns to minimise. M_ij ≤ max_mass spreads Ẽ over all the clusters.
    For control experiments, `constraints` selects among the Gram blocks: "d" for Q₁, and "g" for Q₂.
    """
    parts = {
        "d": (prove_mean_separation(mean_t), A, 1),
        "g": (prove_covariance_separation(COVARIANCE_T), B, _COVARIANCE_WEIGHT),
    }
    formulas, costs = [], []
    for name, (proof, bound, weight) in parts.items():
        derived, unknown = derive_relaxation(proof).moment_system, variable(symbols_of(bound)[0].name)
        for formula in derived.system.formulas:
            if name in constraints or not formula.symbols:
                formulas.append(_replace_parameter(formula, bound, unknown))
        if name in constraints:
            costs.append(weight * unknown)
            formulas.append(unknown >= _MIN_BOUND)
    (moment,) = derived.moments
    formulas.append(for_all(i, j, moment.symbol[i, j] <= parameter("max_mass")))
    return MomentSystem(System(list(dict.fromkeys(formulas)), sum(costs) if costs else None), [moment])


def _replace_parameter(formula: Formula, old: Term, new: Term) -> Formula:
    return map_formula(formula, lambda side: rewrite_term(side, lambda term: new if term is old else None))


def choose_subset_size(point_count: int, k: int, noise: float) -> int:
    """Return N, which is meant to be at most the size of the smallest cluster."""
    if point_count < _MIN_SUBSET_SIZE * k:
        raise InputError(f"too few points: pairwise needs {_MIN_SUBSET_SIZE * k} for k = {k}, got {point_count}")
    size = int((1 - noise) * point_count * min(_MIN_WEIGHT, _MIN_RELATIVE_WEIGHT / k))
    return max(size, _MIN_SUBSET_SIZE)


def solve_relaxation(
    moment_system: MomentSystem,
    points: np.ndarray,
    k: int,
    noise: float,
    on_progress: Callable[[float], object] = lambda fraction: None,
) -> np.ndarray:
    """Return Ẽppᵀ for `points`, of which all but the fraction `noise` lie in `k` clusters."""
    n, d = points.shape
    size = choose_subset_size(n, k, noise)
    data = {"X": _normalize_points(points, noise), "N": size, "max_mass": size / ((1 - noise) * n)}

    def report_iteration(line: str) -> None:
        if match := re.match(r"iteration (\d+)", line):
            on_progress(_SOLVER_FRACTION * int(match[1]) / _ITERATIONS)

    relaxation = relax_moments(moment_system, {"n": n, "d": d}, data)
    outcome = relaxation.solve(solver="operator", timeout=None, iterations=_ITERATIONS, on_progress=report_iteration)
    if outcome.expectation is None:
        raise UnidentifiedError(f"the solver found no pseudo-expectation: {outcome.reason}")
    return np.maximum(outcome.expectation.second_moments("p"), 0)


def _normalize_points(points: np.ndarray, noise: float) -> np.ndarray:
    """Centre `points` at their median, shorten far outliers, and scale the coordinates to a mean square of 1."""
    centred = points - np.median(points, axis=0)
    norms = np.linalg.norm(centred, axis=1)
    clipped = clip_norms(centred, 2 * np.quantile(norms, 1 - 1.5 * noise) or norms.max())
    return clipped / np.sqrt(np.mean(clipped**2))
