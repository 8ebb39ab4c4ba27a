"""Times prove, check, audit, minimize, relax, cluster and certify, small and large, through each interface.

Each cell is measured in a process of its own. In Python the clock starts after imports and one call on another, tiny
input. The command is timed as a whole process. Peak memory is that of the largest process involved.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import sospf
from sospf.datasets.labels import read_labels
from sospf.datasets.points import read_table
from sospf.kernel import Polynomial
from sospf.language.inputs import read_polynomial
from sospf.language.printing import show

from .measure import convert_to_sympy, print_table, run_command, run_python, time_call

SIZES = {
    "prove": {"quartic, 3 variables": 3, "quartic, 30 variables": 30},
    "check": {"quartic, 3 variables": 3, "quartic, 30 variables": 30},
    "audit": {"Fact 16": 1, "both papers": 0},
    "minimize": {"Rosenbrock expanded, 3 variables": 3, "Rosenbrock expanded, 1,000 variables": 1000},
    "relax": {"quartic on a ball, 3 variables": 3, "quartic on a ball, 20 variables": 20},
    "cluster": {"n = 1,000, d = 4, k = 2": 1000, "n = 1,000,000, d = 4, k = 2": 10**6},
    "certify": {"n = 300, d = 2, k = 2": 300, "n = 3,000, d = 2, k = 2": 3000},
}
WARM_UP_SIZES = {"audit": 2, "cluster": 100, "certify": 10}


def build_polynomial(job: str, size: int) -> Polynomial:
    from .generators import generate_interior_quartic
    from .minimize import build_rosenbrock

    return read_polynomial(build_rosenbrock(size)) if job == "minimize" else generate_interior_quartic(size, seed=7)


def format_ball_constraint(objective: Polynomial) -> str:
    return " + ".join(f"{name}^2" for name in objective.variables) + " <= 1"


def prepare_job(job: str, size: int, directory: Path) -> list[str]:
    """Write the job's input, and return the arguments of its command."""
    path = directory / f"{job}-{size}"
    if job == "audit":
        return ["audit", *[[], ["jv.fact16"], ["jv.fact19"]][size]]
    if job == "cluster":
        run_command("sample", "-n", str(size), "-d", "4", "-k", "2", "-o", f"{path}.csv")
        return ["cluster", f"{path}.csv", "-k", "2", "--seed", "0", "-o", f"{path}-labels.csv"]
    if job == "certify":
        shape = ["--shape", "spheres", "-k", "2", "--separation", "10", "--noise", "0"]
        run_command("sample", "-n", str(size), *shape, "-o", f"{path}.csv", "--labels", f"{path}-labels.csv")
        return ["certify", f"{path}.csv", f"{path}-labels.csv", "-o", f"{path}.json"]
    objective = build_polynomial(job, size)
    if job == "check":
        sospf.prove(f"{show(objective)} >= 0").save(f"{path}.json")
        return ["check", f"{path}.json"]
    lines = {
        "prove": "prove {} >= 0",
        "minimize": "minimize {}",
        "relax": f"given {format_ball_constraint(objective)}\nminimize {{}}",
    }
    path.with_suffix(".sos").write_text(lines[job].format(show(objective)), encoding="utf-8")
    return [job, f"{path}.sos", *(["--degree", "4"] if job == "relax" else [])]


def build_python_call(job: str, size: int, directory: Path, use_sympy: bool) -> Callable[[], object]:
    """Return the job as a function whose result is truthy on success."""
    arguments = prepare_job(job, size, directory)
    if job == "audit":
        from sospf.proofs.audit import audit

        return lambda: audit(arguments[1:]).valid
    if job == "cluster":
        points, model = read_table(arguments[1]).points, sospf.RobustClustering(2, random_state=0)
        return lambda: model.fit_predict(points).max() == 1
    if job == "certify":
        points, labels = read_table(arguments[1]).points, read_labels(arguments[2], size)
        return lambda: sospf.certify(points, labels).certificate
    if job == "check":
        return partial(sospf.check, arguments[1])
    objective = build_polynomial(job, size)
    source = convert_to_sympy(objective) if use_sympy else show(objective)
    if job == "prove":
        return partial(sospf.prove, source >= 0 if use_sympy else f"{source} >= 0")
    if job == "minimize":
        return lambda: sospf.minimize(source).lower_bound is not None
    return lambda: sospf.relax(sospf.System(format_ball_constraint(objective), source), 4).sdp


def measure_cell(job: str, size: int, use_sympy: bool) -> None:
    with tempfile.TemporaryDirectory() as directory:
        build_python_call(job, WARM_UP_SIZES.get(job, 2), Path(directory), use_sympy)()
        seconds, succeeded = time_call(build_python_call(job, size, Path(directory), use_sympy))
    print(seconds if succeeded else "nan")


def measure_jobs(jobs: list[str]) -> Iterator[list[object]]:
    for job in jobs:
        for name, size in SIZES[job].items():
            seconds: list[object] = []
            for interface in ("text", "sympy"):
                if interface == "sympy" and job not in ("prove", "minimize", "relax"):
                    seconds.append("–")
                else:
                    seconds.append(float(run_python("-m", "benchmarks", job, "--cell", str(size), interface).output))
            with tempfile.TemporaryDirectory() as directory:
                command = run_command(*prepare_job(job, size, Path(directory)))
            yield [job, name, *seconds, "failed" if command.code else command.seconds, round(command.megabytes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"some of {', '.join(SIZES)} (default: all)")
    parser.add_argument("--cell", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(SIZES):
        parser.error(f"there is no job {unknown.pop()}")
    if args.cell:
        measure_cell(args.jobs[0], int(args.cell[0]), args.cell[1] == "sympy")
    else:
        header = ["job", "input", "Python, s", "Python with SymPy, s", "command, s", "peak of the command, MB"]
        print_table(header, measure_jobs(args.jobs or list(SIZES)))


if __name__ == "__main__":
    main()
