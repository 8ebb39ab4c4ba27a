"""The `jia-vempala` method: step 2 of Algorithm 1 on the compiled Â, with Q₁ and Q₂ in every solve."""

from collections.abc import Callable, Collection

import numpy as np

from sospf.compiler.relaxation import Relaxation, relax
from sospf.kernel import InputError
from sospf.language.system import System
from sospf.language.tensors import norm2, outer, trace

from .geometry import clip_norms
from .isotropy import fit_whitening, robust_isotropic_position
from .result import OUTLIER, UnidentifiedError
from .rounding import Moments, RoundingResult, round_rows
from .splitting import select_by_likelihood
from .systems import Sigma, mu, sizes, system_a_hat

# The size of the subsample, by dimension. The blocks of Â grow as d^(2t).
SAMPLE_SIZES = {1: 200, 2: 100, 3: 60}
_ITERATIONS = 400
_REPETITIONS = 12
_FEASIBILITY_TIMEOUT = 300
_ALPHA_STEP = 0.05
_MAX_SIZE_ATTEMPTS = 3
# Outliers are clipped to this radius, where they still violate (g′) but leave the SDP well scaled.
_MAX_RADIUS = 10
_UNIDENTIFIED = "the system does not identify these clusters"


def compile_a_hat(whitened: np.ndarray, size: int, t: int = 2, omit: Collection[str] = ()) -> Relaxation:
    """The relaxation of Â for sets of `size` points. `omit` leaves out constraints, such as "d" and "g"."""
    n, d = whitened.shape
    system = System({name: formula for name, formula in system_a_hat(t).items() if name not in omit})
    data = {"X": clip_norms(whitened, _MAX_RADIUS).round(6), "N": size, "n": n}
    return relax(system.instantiate(sizes(n, d, t), data), 2 * t if omit else None, points=1)


def largest_feasible(whitened: np.ndarray, largest: int, smallest: int, t: int = 2) -> tuple[int, np.ndarray]:
    """Step 2(a): the largest N for which Â has a pseudo-expectation, and its Ẽppᵀ.

    Feasibility is not monotone in N, so this scans downwards and does not bisect.
    """
    for size in range(largest, smallest - 1, -max(1, round(_ALPHA_STEP * len(whitened)))):
        result = compile_a_hat(whitened, size, t).solve(timeout=_FEASIBILITY_TIMEOUT)
        if result.status == "feasible" and result.expectation:
            return size, result.expectation.completion("p")
        if result.status != "infeasible":
            raise UnidentifiedError(f"the solver could not decide whether N = {size} is feasible ({result.reason})")
    raise UnidentifiedError(f"{_UNIDENTIFIED}: no α above the noise bound is feasible")


def peel_as_printed(
    whitened: np.ndarray,
    k: int,
    noise: float,
    rng: np.random.Generator,
    t: int = 2,
    on_progress: Callable[[float], object] = lambda fraction: None,
) -> RoundingResult:
    """Algorithm 1 with no objective: k times, round the largest feasible set and remove it."""
    n = len(whitened)
    labels, moments = np.full(n, OUTLIER), []
    inlier_count = size = int((1 - noise) * n)
    for j in range(k):
        remaining = np.flatnonzero(labels == OUTLIER)
        if len(remaining) <= noise * n:
            raise UnidentifiedError(f"{_UNIDENTIFIED}: round {j + 1} has no points left")
        size, matrix = largest_feasible(
            whitened[remaining], min(size, len(remaining)), int(noise * inlier_count) + 1, t
        )
        if size == inlier_count and k > 1:
            raise UnidentifiedError(f"{_UNIDENTIFIED}: α = 1 is feasible, so the whole sample is one cluster")
        rows = round_rows(matrix, size, _REPETITIONS, rng)
        # Repetition: keep the set on which the rows agree most.
        labels[remaining[rows[(rows @ rows.sum(axis=0)).argmax()]]] = j
        moments.append(Moments(matrix, remaining))
        on_progress((j + 1) / k)
    return RoundingResult(labels, moments)


def peel_with_objective(
    points: np.ndarray,
    k: int,
    noise: float,
    rng: np.random.Generator,
    t: int = 2,
    on_progress: Callable[[float], object] = lambda fraction: None,
    omit: Collection[str] = (),
) -> RoundingResult:
    """Algorithm 1 with the separation objectives. The last cluster is what remains, less what filtering removes.

    Filtering sets the position of each round, but every point stays in the system: (d′) and (g′) keep outliers out.
    """
    if t < 2:
        raise InputError("the separation objectives need t of at least 2")
    labels, moments = np.full(len(points), OUTLIER), []
    kept = robust_isotropic_position(points, noise).kept
    for j in range(k):
        remaining = np.flatnonzero(labels == OUTLIER)
        if kept[remaining].sum() < k - j:
            raise UnidentifiedError(f"{_UNIDENTIFIED}: round {j + 1} has no points left")
        chosen = kept[remaining]
        if j < k - 1:
            whitened = fit_whitening(points[remaining[chosen]]).transform(points[remaining])
            if not whitened.size:
                raise UnidentifiedError(f"the points left for round {j + 1} all coincide")
            chosen, matrix = _find_best_set(whitened, kept[remaining], k - j, t, omit, rng)
            moments.append(Moments(matrix, remaining))
        labels[remaining[chosen]] = j
        on_progress((j + 1) / max(k - 1, j + 1))
    return RoundingResult(labels, moments)


def _find_best_set(
    whitened: np.ndarray, kept: np.ndarray, k: int, t: int, omit: Collection[str], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The most likely rounded set, and its Ẽppᵀ. N starts at n/`k`, and then follows the fitted weight."""
    second_moment = Sigma + outer(mu, mu)
    objectives = norm2(mu), norm2(second_moment) - 2 * trace(second_moment)
    candidates: list[tuple[np.ndarray, np.ndarray]] = []
    sizes_tried: list[int] = []
    size = max(1, int(kept.sum()) // k)
    while size not in sizes_tried and len(sizes_tried) < _MAX_SIZE_ATTEMPTS:
        sizes_tried.append(size)
        relaxation = compile_a_hat(whitened, size, t, omit)
        for objective in objectives:
            result = relaxation.solve(
                objective, maximize=True, solver="splitting", timeout=None, iterations=_ITERATIONS
            )
            if result.expectation:
                matrix = result.expectation.completion("p")
                candidates += [(row, matrix) for row in round_rows(matrix, size, _REPETITIONS, rng)]
        if not candidates:
            size = max(1, size // 2)
            continue
        sets = np.array([row[kept] for row, _ in candidates])
        best = select_by_likelihood(whitened[kept], sets, schedule=((1, 1),))[0]
        reassigned = select_by_likelihood(whitened[kept], sets)[1] > 0.5
        if (sets[best] == reassigned).all() or (sets[best] != reassigned).all():
            break
        size = max(1, int(reassigned.sum()))
        # At that size the objective may favour the other cluster, whose own size is then the one to try.
        if size in sizes_tried and k == 2:
            size = max(1, len(reassigned) - size)
    if not candidates:
        raise UnidentifiedError(f"Â has no solution of size {' or '.join(map(str, sizes_tried))} on these points")
    return candidates[best]
