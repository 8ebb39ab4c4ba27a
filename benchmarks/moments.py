"""Building and solving large moment systems. Run as `python -m benchmarks.moments [--quick]`."""

import argparse
import resource
import sys
import time
from collections.abc import Iterator

import numpy as np

from sospf import SquaredMeans
from sospf.compiler.moments.relaxation import relax_moments
from sospf.sdp.isolation import run_isolated, stop_workers

from .measure import print_table
from .problems.moment_systems import build_pairwise_system, build_robust_mean_system, draw_clusters

# The system, n, d, the number of clusters, and the distance of the outliers.
QUICK_CASES = [("pairwise", 1000, 20, 3, 40.0), ("pairwise", 1000, 20, 3, 1e4), ("robust mean", 1000, 10, 1, 10.0)]
CASES = [*QUICK_CASES, ("pairwise", 2000, 30, 4, 40.0)]


def solve_case(name: str, n: int, d: int, k: int, outlier_distance: float) -> list[object]:
    """Return the outcome, the CPU seconds and the peak MB of this process."""
    points, labels = draw_clusters(n, d, k, outlier_distance)
    data, start = {"X": points, "N": np.sum(labels == 0)}, time.process_time()
    if name == "pairwise":
        outcome = relax_moments(build_pairwise_system(), data=data | {"A": 30}).solve(SquaredMeans("p"), timeout=None)
    else:
        outcome = relax_moments(build_robust_mean_system(), data=data | {"A": 1.5}).solve(timeout=None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return [outcome.status, outcome.solution.solver, outcome.solution.iterations, time.process_time() - start, peak]


def measure_cases(is_quick: bool) -> Iterator[list[object]]:
    for case in QUICK_CASES if is_quick else CASES:
        yield [*case, *run_isolated(solve_case, *case, timeout=None)]
        stop_workers()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="omit the largest case")
    header = ["system", "n", "d", "k", "outliers at", "status", "solver", "iterations", "CPU seconds", "MB"]
    print_table(header, measure_cases(parser.parse_args().quick))


if __name__ == "__main__":
    from benchmarks.moments import main as run_main  # A worker must be able to import `solve_case`.

    run_main()
