"""Certified bounds by `sospf.minimize`, and the solvers side by side. Run as `python -m benchmarks.minimize`."""

import argparse
import random
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import combinations, combinations_with_replacement
from typing import Any

import sospf
from benchmarks import drake
from benchmarks.measure import print_table, run_command, time_call
from benchmarks.problems import load_problems
from benchmarks.problems.graphs import build_max_cut, build_paley_edges, build_stable_set, draw_edges
from sospf.compiler.blocks import ONE, Multiple
from sospf.compiler.passes.block_selection import select_blocks
from sospf.language.inputs import read_formulas, read_polynomial
from sospf.language.printing import show
from sospf.sdp.solve import solve

Problem = tuple[str, str, list[str]]

SOLVER_SECONDS = 5
PEER_SECONDS = 20


def build_rosenbrock(count: int, shift: int = 0) -> str:
    return "1 + " + " + ".join(f"100*(x{i} - x{i - 1}^2)^2 + (1 - x{i - shift})^2" for i in range(2, count + 1))


def build_dense_objective(count: int, degree: int) -> str:
    rng, names = random.Random(count), ["1", *(f"x{i}" for i in range(count))]
    return " + ".join(f"({rng.randint(-9, 9)})*{'*'.join(m)}" for m in combinations_with_replacement(names, degree))


def format_power_sum(count: int, exponent: int) -> str:
    return " + ".join(f"x{i}^{exponent}" for i in range(count))


def build_box_constraints(count: int) -> list[str]:
    return [f"0 <= x{i} <= 1" for i in range(count)]


def expand_objective(objective: str) -> str:
    """Multiplied out, an objective no longer shows its squares, so the bound must come from the SDP."""
    return show(read_polynomial(objective))


def generate_problems(quick: bool) -> Iterator[Problem]:
    rng = random.Random(0)
    cut = " + ".join(f"(x{i}*x{j} - 1)/2" for i, j in combinations(range(16), 2) if rng.random() < 0.3)
    yield "max-cut, 16 vertices", cut, [f"x{i}^2 = 1" for i in range(16)]
    yield "quadratic on a box, 10 variables", build_dense_objective(10, 2), build_box_constraints(10)
    yield "quartic on a sphere, 8 variables", build_dense_objective(8, 4), [format_power_sum(8, 2) + " = 1"]
    yield "Rosenbrock, 1,000 variables", build_rosenbrock(1000), []
    if not quick:
        yield "the same, multiplied out", expand_objective(build_rosenbrock(1000)), []
        yield "the same with (1 - x[i-1])^2, multiplied out", expand_objective(build_rosenbrock(1000, shift=1)), []
        yield "quartic on a ball, 20 variables", build_dense_objective(20, 4), [format_power_sum(20, 2) + " <= 1"]
        yield "quartic, 20 variables", f"{build_dense_objective(20, 3)} + 20*({format_power_sum(20, 4)})", []


def format_relative_gap(bound: float, minimum: float) -> str:
    return f"{abs(minimum - bound) / max(1, abs(minimum)):.0e}"


def measure_bound(name: str, objective: str, given: list[str], minimum: float | None = None) -> list[object]:
    seconds, result = time_call(lambda: sospf.minimize(objective, given))
    reference = result.best_value if minimum is None else minimum
    if result.lower_bound is None or reference is None:
        return [name, result.status, "", "", "", seconds]
    gap = format_relative_gap(result.lower_bound, reference)
    return [name, f"{float(result.lower_bound):.9g}", gap, result.degree, len(result.minimizers), seconds]


def measure_peer(problem: dict[str, Any], ours: float) -> list[object]:
    """Drake is told the degree at which the bound is tight, and certifies nothing."""
    answer = drake.measure_minimize(problem["objective"], problem["given"], 2 * problem["order"], PEER_SECONDS)
    if answer is None:
        return [problem["name"], ours, f"over {PEER_SECONDS}", "", ""]
    seconds, bound = answer
    return [problem["name"], ours, seconds, seconds / ours, format_relative_gap(bound, problem["minimum"])]


def measure_solvers(name: str, objective: str, given: list[str], degree: int) -> list[object]:
    goal, inequalities = read_polynomial(objective), [formula.polynomial for formula in read_formulas(given)]
    plan = select_blocks(goal, inequalities, [], degree, extra_support=[()])
    sdp = plan.assemble_program(goal, [Multiple(ONE, cost=-1)]).sdp
    row: list[object] = [name, f"{len(sdp.layout.sizes)} of up to {sdp.layout.sizes.max()}", sdp.constraint_count]
    for solver in ("clarabel", "interior", "splitting", "scs"):
        seconds, solution = time_call(partial(solve, sdp, solver, tolerance=1e-8, time_limit=SOLVER_SECONDS))
        row.append(f"{seconds:.2g}" + f" ({solution.status})" * (solution.status != "solved"))
    return row


def measure_graph(name: str, objective: str, given: list[str]) -> list[object]:
    solve_seconds, _ = time_call(lambda: sospf.relax(sospf.System(given, objective=objective), 2).solve())
    seconds, result = time_call(lambda: sospf.minimize(objective, given, degree=2))
    return [
        name,
        f"{float(result.lower_bound):.7g}",
        result.best_value,
        solve_seconds,
        seconds,
        seconds / solve_seconds,
    ]


def measure_graphs(quick: bool) -> Iterator[list[object]]:
    for count in (61,) if quick else (61, 197):
        yield measure_graph(f"stable set, Paley {count}", *build_stable_set(count, build_paley_edges(count)))
        yield measure_graph(f"stable set, random {count}", *build_stable_set(count, draw_edges(count, 0.1, seed=1)))
        yield measure_graph(f"max-cut, random {count}", *build_max_cut(count, draw_edges(count, 0.1, seed=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the largest problems, the solvers and the peer")
    quick = parser.parse_args().quick
    sospf.minimize(
        build_dense_objective(8, 2), build_box_constraints(8), degree=4
    )  # Start the worker, and let it import.
    header = ["bound", "relative gap", "degree", "minimisers", "seconds"]
    published = {p["name"]: (p["objective"], p["given"], p["minimum"]) for p in load_problems("minimize")}
    rows = [measure_bound(name, *rest) for name, rest in published.items()]
    print_table(["published problem", *header], rows)
    print_table(["generated problem", *header], (measure_bound(*problem) for problem in generate_problems(quick)))
    print_table(["graph", "bound", "best point", "relax, s", "minimize, s", "ratio"], measure_graphs(quick))
    runs = {name: run_command("minimize", published[name][0]) for name in ("six_hump_camel", "rosenbrock_100")}
    print_table(["`sospf minimize`", "seconds", "MB"], ((name, *run[:2]) for name, run in runs.items()))
    if not quick:
        for solver in ("clarabel", "scs"):
            solve(select_blocks(ONE, [], [], 0).assemble_program(ONE).sdp, solver)  # Import it.
        cases = [
            ("six_hump_camel", *published["six_hump_camel"][:2], 6),
            ("floudas_3_4", *published["floudas_3_4"][:2], 4),
            ("floudas_2_2", *published["floudas_2_2"][:2], 6),
            ("broyden_tridiagonal_100", *published["broyden_tridiagonal_100"][:2], 4),
            ("quartic on a ball, 10 variables", build_dense_objective(10, 4), [format_power_sum(10, 2) + " <= 1"], 4),
        ]
        header = [f"SDP (seconds; limit {SOLVER_SECONDS})", "blocks", "moments"]
        print_table([*header, "clarabel", "interior", "splitting", "scs"], (measure_solvers(*case) for case in cases))
    if not quick and find_spec("pydrake"):
        peer_rows = (
            measure_peer(problem, row[-1]) for problem, row in zip(load_problems("minimize"), rows, strict=True)
        )
        print_table(["published problem", "sospf, s", "Drake, s", "ratio", "Drake's relative gap"], peer_rows)


if __name__ == "__main__":
    main()
