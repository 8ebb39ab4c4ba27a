"""Building relaxations beside Drake, and building and solving Â. Run as `python -m benchmarks.relax`."""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import sospf
from benchmarks import drake
from benchmarks.measure import print_table, run_command, time_call
from sospf.compiler.bases import list_monomials
from sospf.kernel import Formula, Monomial, Polynomial, as_term

Quartic = dict[Monomial, int]


def build_by_sospf(quartic: Quartic, ball: Formula) -> object:
    return sospf.relax(sospf.System([ball], Polynomial(quartic)), 4).sdp


def measure_building() -> Iterator[list[object]]:
    for count in 10, 20, 30:
        names, rng = [f"x{k}" for k in range(count)], random.Random(count)
        quartic = {monomial: rng.randint(1, 99) * rng.choice([-1, 1]) for monomial in list_monomials(names, 4)}
        ball = as_term(1 - Polynomial({(name, name): 1 for name in names})) >= 0
        ours, _ = time_call(partial(build_by_sospf, quartic, ball), 3)
        if find_spec("pydrake") is None:
            yield [count, ours, "not installed", ""]
        else:
            theirs, _ = time_call(drake.create_builder(Polynomial(quartic), [ball], 4), 3)
            yield [count, ours, theirs, theirs / ours]


def draw_points(count: int, dimension: int) -> np.ndarray:
    """Two Gaussian clusters, and two far outliers."""
    points = np.random.default_rng(count).normal(size=(count, dimension))
    points[: count // 2, 0] += 6
    points[-2:, -1] = np.sqrt(count) * np.array([3, -4])
    return points


def measure_a_hat(shapes: list[tuple[int, int]]) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory, "points.npy"))
        for count, dimension in shapes:
            np.save(path, draw_points(count, dimension))
            for size in count // 2, count - 1:
                options = f"--system jia-vempala --t 2 --whiten --size {size} --solve --json".split()
                run = run_command("relax", path, *options)
                answer = json.loads(run.output)
                blocks = f"{answer['blocks'].count(answer['blocks'][0])} of {answer['blocks'][0]}"
                yield [count, dimension, size, blocks, answer["moments"], answer["status"], run.seconds, run.megabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out d = 3, which takes minutes")
    shapes = [(200, 1), (2000, 1), (200, 2)] + [(60, 3)] * (not parser.parse_args().quick)
    print("Building the degree-4 relaxation of a dense quartic on the unit ball.")
    print_table(["variables", "sospf (s)", "Drake (s)", "ratio"], measure_building())
    print("\nÂ at t = 2, as a whole process. N = n/2 fits a cluster; N = n - 1 forces an outlier in.")
    print_table(["n", "d", "N", "largest blocks", "moments", "status", "seconds", "MB"], measure_a_hat(shapes))


if __name__ == "__main__":
    main()
