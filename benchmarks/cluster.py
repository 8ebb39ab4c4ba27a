"""Accuracy and speed of clustering: python -m benchmarks.cluster [SECTION...] [--seeds N] [--quick]."""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from sospf.clustering import jia_vempala
from sospf.clustering.api import cluster_points
from sospf.clustering.isotropy import fit_whitening, robust_isotropic_position
from sospf.clustering.mixture import Sample
from sospf.clustering.samples import draw_sample
from sospf.clustering.selection import solve_selection
from sospf.clustering.splitting import OBJECTIVES, SelectionSolver, select_by_likelihood, solve_and_round
from sospf.datasets.writers import write_points

from .measure import print_table, run_command, run_python, time_call
from .problems import random_mixtures
from .problems.mixtures import FAMILIES, OUTLIERS, build_components, compute_accuracy, draw_mixture
from .problems.random_mixtures import compute_labelled_accuracy

NOISE = 0.05
MARGIN = 0.02
# Earlier cases of the second generator were looked at while the method was designed.
FIRST_UNSEEN_CASE = 1008
Case = tuple[str, int, np.ndarray, np.ndarray]  # group, seed, points, true labels

TIMED_FIT = """
import sys, time, numpy, sospf
points, model = numpy.load(sys.argv[1]), sospf.RobustClustering(int(sys.argv[2]), random_state=0)
start = time.perf_counter()
model.fit(points)
print(time.perf_counter() - start)
"""


def make_random_solver(seed: int) -> SelectionSolver:
    """The control: a random matrix in place of Ẽppᵀ. Everything else stays as it is."""
    rng = np.random.default_rng(seed)
    return lambda features, size: rng.random((len(features), len(features))) + np.eye(len(features))


def measure_rounding_accuracy(
    points: np.ndarray, truth: np.ndarray, relax: SelectionSolver, seed: int
) -> tuple[float, float]:
    """Accuracy on the filtered points when rounded sets are the parts, and after one reassignment.

    Likelihood only chooses among the sets. Their sizes are the fixed α of the search, which caps the first figure.
    """
    rng = np.random.default_rng(seed)
    position = robust_isotropic_position(points, NOISE)
    sample, truth = Sample(position.transform(points[position.kept]), 0), truth[position.kept]

    def split_part(part: np.ndarray) -> list[np.ndarray]:
        whitened = fit_whitening(sample.points[part]).transform(sample.points[part])
        sets = np.vstack(
            [solve_and_round(objective(whitened), alpha, relax, rng)[0] for objective, alpha in OBJECTIVES]
        )
        half = part.copy()
        half[part] = sets[select_by_likelihood(whitened, sets, schedule=((1, 1),))[0]]
        return [half, part & ~half]

    def fit_parts(parts: list[np.ndarray]):
        return sample.run_em(np.array([*parts, np.zeros(len(truth))]), steps=1)

    parts, halves = [np.ones(len(truth), dtype=bool)], []
    while len(parts) <= truth.max():
        halves += [split_part(part) for part in parts[len(halves) :]]
        options = [parts[:j] + parts[j + 1 :] + halves[j] for j in range(len(parts))]
        best = int(np.argmax([fit_parts(option).log_likelihood for option in options]))
        parts = options[best]
        del halves[best]
    return compute_accuracy(truth, np.argmax(parts, axis=0)), compute_accuracy(
        truth, fit_parts(parts).responsibilities.argmax(axis=0)
    )


def measure_sospf(points: np.ndarray, truth: np.ndarray, seed: int, noise: float = NOISE, **options) -> float:
    return compute_accuracy(truth, cluster_points(points, int(truth.max()) + 1, noise, seed, **options).labels)


def measure_scikit_learn(points: np.ndarray, truth: np.ndarray, seed: int) -> float:
    return compute_accuracy(truth, GaussianMixture(truth.max() + 1, n_init=10, random_state=seed).fit_predict(points))


def print_comparison(cases: Iterable[Case]) -> None:
    """Mean accuracy by group, and how many runs come within the margin of the labelled fit."""
    groups = defaultdict(list)
    for group, seed, points, truth in cases:
        scores = [compute_labelled_accuracy(points, truth), measure_sospf(points, truth, seed)]
        scores += [
            measure_sospf(points, truth, seed, relax=make_random_solver(seed)),
            measure_scikit_learn(points, truth, seed),
        ]
        stages = [
            measure_rounding_accuracy(points, truth, relax, seed)
            for relax in (solve_selection, make_random_solver(seed))
        ]
        groups[group].append([*scores, *np.ravel(stages, order="F")])
    runs = np.vstack(list(groups.values()))
    rows = [[group, *np.mean(scores, axis=0)] for group, scores in (groups | {"all": runs}).items()]
    rows.append([f"runs within {MARGIN}, of {len(runs)}", *(runs >= runs[:, :1] - MARGIN).sum(axis=0)])
    header = ["labelled fit", "sospf", "with random rows", "scikit-learn", "straight from rounding", "with random rows"]
    print_table(["mixture", *header, "reassigned once", "with random rows"], rows)


def generate_family_cases(seeds: int, dimensions: Iterable[int] = (4, 10), noise: float = NOISE) -> Iterator[Case]:
    for family in FAMILIES:
        for d in dimensions:
            for outliers in OUTLIERS:
                for seed in range(seeds):
                    yield family, seed, *draw_mixture(build_components(family, d), 1000, noise, outliers, seed)


def families(seeds: int) -> None:
    """28 cases a seed: 7 families, d = 4 and 10, two kinds of outlier, n = 1000, 5% noise."""
    print_comparison(generate_family_cases(seeds))


def generator(seeds: int) -> None:
    """42 random cases a seed: k ≤ 6, d ≤ 10, unequal weights, 6 shapes, 7 kinds of outlier."""
    cases = map(random_mixtures.draw_case, range(FIRST_UNSEEN_CASE, FIRST_UNSEEN_CASE + 42 * seeds))
    print_comparison((case.shape, seed, case.points, case.labels) for seed, case in enumerate(cases))


def noise(seeds: int) -> None:
    """Mean accuracy at d = 10, 14 cases a seed, with the bound at the true fraction of outliers."""

    def measure_row(fraction: float) -> list[object]:
        runs = np.array(
            [
                (
                    compute_labelled_accuracy(points, truth),
                    measure_sospf(points, truth, seed, fraction),
                    measure_scikit_learn(points, truth, seed),
                )
                for _, seed, points, truth in generate_family_cases(seeds, [10], fraction)
            ]
        )
        return [f"{fraction:.0%}", *runs.mean(axis=0), f"{np.sum(runs[:, 1] >= runs[:, 0] - MARGIN)} of {len(runs)}"]

    header = ["outliers", "labelled fit", "sospf", "scikit-learn", f"sospf within {MARGIN}"]
    print_table(header, map(measure_row, (0, 0.02, 0.05, 0.1, 0.15)))


def real(seeds: int) -> None:
    """Mean accuracy on scikit-learn's data sets, with noise = 0."""

    def measure_row(name: str) -> list[object]:
        points, truth = getattr(datasets, f"load_{name}")(return_X_y=True)
        whitened = fit_whitening(points).transform(points)
        runs = [
            (
                measure_sospf(points, truth, seed, 0),
                measure_sospf(points, truth, seed, 0, relax=make_random_solver(seed)),
                measure_scikit_learn(whitened, truth, seed),
                measure_scikit_learn(points, truth, seed),
            )
            for seed in range(seeds)
        ]
        return [name, *np.mean(runs, axis=0), min(run[0] for run in runs)]

    header = ["data", "sospf", "with random rows", "scikit-learn, whitened", "scikit-learn, raw", "sospf, worst seed"]
    print_table(header, map(measure_row, ("iris", "wine", "breast_cancer")))


def draw_unit_gaussians(n: int, d: int, k: int, separation: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and labels of k ≤ d unit Gaussians whose means are pairwise `separation` apart, in random directions."""
    rng, labels = np.random.default_rng(seed), np.arange(n) % k
    means = separation / np.sqrt(2) * np.linalg.qr(rng.normal(size=(d, k)))[0].T
    return rng.normal(size=(n, d)) + means[labels], labels


def few_points(seeds: int) -> None:
    """Unit Gaussians 10σ apart, with 2d points a cluster or n = 2000, and the default options."""

    def measure_row(n: int, d: int, k: int) -> list[object]:
        runs = []
        for seed in range(seeds):
            points, truth = draw_unit_gaussians(n, d, k, 10, seed)
            kmeans_labels = KMeans(k, n_init=10, random_state=seed).fit_predict(points)
            runs.append((measure_sospf(points, truth, seed), compute_accuracy(truth, kmeans_labels)))
        return [n, d, k, *np.mean(runs, axis=0), np.min(runs, axis=0)[0]]

    sizes = [(2 * d * k, d, k) for d in (10, 20, 30, 50) for k in (2, 3, 5)] + [(2000, 30, 3), (2000, 50, 3)]
    print_table(["n", "d", "k", "sospf", "k-means", "sospf, worst seed"], (measure_row(*size) for size in sizes))


def a_hat(seeds: int) -> None:
    """jia-vempala straight from rounding: two pancakes of 80 points in all, 10% of them a distant group of outliers."""

    def measure_row(d: int) -> list[object]:
        thin, axis = np.diag([0.15] + [1.0] * (d - 1)), np.eye(d)[0]
        cells: list[object] = [d]
        for omit in ((), ("d", "g")):
            runs = []
            for seed in range(seeds):
                points, truth = draw_mixture([(0.5, -axis, thin), (0.5, axis, thin)], 80, 0.1, "blob", seed)
                labels = jia_vempala.peel_with_objective(points, 2, 0.1, np.random.default_rng(seed), omit=omit).labels
                runs.append((compute_accuracy(truth, labels), np.mean(labels[truth < 0] >= 0)))
            cells += list(np.mean(runs, axis=0))
        return cells

    print_table(
        ["d", "accuracy", "outliers let in", "without (d′) and (g′)", "outliers let in"], map(measure_row, (1, 2))
    )


def hopkins(seeds: int) -> None:
    """hopkins: k = 3, Δ = 8, n = 1000, 5% outliers, σ estimated."""

    def measure_row(d: int, t: int) -> list[object]:
        samples = [draw_sample("spheres", 1000, d, 3, 8, NOISE, seed) for seed in range(seeds)]
        runs = [measure_sospf(*sample, seed, method="hopkins", t=t) for seed, sample in enumerate(samples)]
        return [d, t, np.mean(runs), min(runs)]

    print_table(["d", "t", "mean accuracy", "worst"], (measure_row(d, t) for d in (2, 10, 200) for t in (2, 4)))


def timings(_seeds: int) -> None:
    """d = 10, 5% outliers. The command is timed as a whole process, and reads CSV."""

    def measure_row(family: str, n: int, directory: str) -> list[object]:
        points, truth = draw_mixture(build_components(family, 10), n, NOISE, "blob", 0)
        k, npy, csv = str(truth.max() + 1), Path(directory, "data.npy"), Path(directory, "data.csv")
        write_points(npy, points)
        write_points(csv, points)
        fit = run_python("-c", TIMED_FIT, str(npy), k)
        command = run_command("cluster", str(csv), "-k", k, "-o", str(Path(directory, "labels.csv")))
        accuracy = compute_accuracy(truth, np.loadtxt(Path(directory, "labels.csv"), dtype=int, skiprows=1))
        baseline = time_call(lambda: measure_scikit_learn(points, truth, 0))
        return [f"{n:,}", k, float(fit.output), fit.megabytes, command.seconds, command.megabytes, accuracy, *baseline]

    with tempfile.TemporaryDirectory() as directory:
        rows = (
            measure_row(*case, directory) for case in (("pancakes", 1000), ("spheres", 1000), ("spheres", 1_000_000))
        )
        header = ["n", "k", "fit, s", "MB", "command, s", "MB", "accuracy", "scikit-learn, s", "its accuracy"]
        print_table(header, rows)


SECTIONS = {
    section.__name__: section for section in (families, generator, noise, real, few_points, a_hat, hopkins, timings)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--seeds", type=int, default=5, help="default: 5, which takes most of an hour in all")
    parser.add_argument("--quick", action="store_true", help="one seed, and by default only families, real and hopkins")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}")
    for name in args.sections or (("families", "real", "hopkins") if args.quick else SECTIONS):
        print(f"\n### {name}\n\n{SECTIONS[name].__doc__}", flush=True)
        SECTIONS[name](1 if args.quick else args.seeds)


if __name__ == "__main__":
    main()
