"""The method `pairwise` and its controls: python -m benchmarks.pairwise [--seeds N] [--quick].

Accuracy is that of rounding the matrix alone, on the subsample that the method solves: an inlier without a label
counts as an error. Each control replaces only that matrix. The last two columns are what the command reports.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

import numpy as np
from sklearn.neighbors import kneighbors_graph

from sospf.clustering import pairwise
from sospf.clustering.api import cluster_points
from sospf.clustering.spectral_rounding import round_spectrally

from .measure import print_table, time_call
from .problems.mixtures import compute_accuracy
from .problems.separated_mixtures import OUTLIER_KINDS, Labelled, draw_separated_covariances, draw_separated_means

NOISE = 0.05
FIRST_SEED = 100  # Smaller seeds were used to choose the method's constants.
FIVE_WEIGHTS = (0.15, 0.15, 0.2, 0.2, 0.3)
MIXTURES: dict[str, Callable[[str, int], Labelled]] = {
    "5 means, n = 1,000, d = 10": partial(draw_separated_means, 1000, 10, FIVE_WEIGHTS, 6),
    "2 covariances, n = 1,000, d = 10": partial(draw_separated_covariances, 1000, 10, (0.5, 0.5), 0.1),
    "2 means, n = 1,000, d = 20": partial(draw_separated_means, 1000, 20, (0.15, 0.85), 6),
    "2 covariances, n = 1,000, d = 20": partial(draw_separated_covariances, 1000, 20, (0.5, 0.5), 0.2),
    "5 means, n = 2,000, d = 30": partial(draw_separated_means, 2000, 30, FIVE_WEIGHTS, 6),
}
QUICK_MIXTURE_COUNT = 2


def iterate_controls(points: np.ndarray, k: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the solve without Q₁ and Q₂, random rows, and the graph of the N nearest neighbours."""
    yield pairwise.solve_relaxation(pairwise.build_moment_system(constraints=""), points, k, NOISE)
    random_rows = rng.random((len(points), len(points)))
    yield random_rows + random_rows.T
    neighbours = kneighbors_graph(points, pairwise.choose_subset_size(len(points), k, NOISE), include_self=True)
    yield (neighbours + neighbours.T).toarray()


def measure_mixture(points: np.ndarray, truth: np.ndarray, seed: int) -> list[float]:
    k, rng = int(truth.max()) + 1, np.random.default_rng(seed)
    seconds, result = time_call(partial(cluster_points, points, k, NOISE, seed, method="pairwise"))
    matrix, rows = result.moments
    matrices = [matrix, *iterate_controls(points[rows], k, rng)]
    scores = [compute_accuracy(truth[rows], round_spectrally(matrix, k, rng)) for matrix in matrices]
    return [*scores, compute_accuracy(truth, result.rounded_labels), compute_accuracy(truth, result.labels), seconds]


def measure_mixtures(names: list[str], seed_count: int) -> Iterator[list[object]]:
    for name in names:
        cases = zip(cycle(OUTLIER_KINDS), range(FIRST_SEED, FIRST_SEED + seed_count))
        runs = np.array([measure_mixture(*MIXTURES[name](outliers, seed), seed) for outliers, seed in cases])
        yield [name, *runs.mean(axis=0)[:-1], runs[:, -3].min(), np.median(runs[:, -1])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="samples of each mixture (default: 3)")
    parser.add_argument("--quick", action="store_true", help="one sample of each mixture with d = 10")
    args = parser.parse_args()
    names = list(MIXTURES)[: QUICK_MIXTURE_COUNT if args.quick else None]
    header = ["mixture", "Ẽppᵀ", "without Q₁, Q₂", "random rows", "nearest neighbours", "`rounded_labels`", "`labels`"]
    print_table(
        [*header, "least `rounded_labels`", "seconds"], measure_mixtures(names, 1 if args.quick else args.seeds)
    )


if __name__ == "__main__":
    main()
