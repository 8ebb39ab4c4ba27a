"""Proving: the problem set beside Triple-SOS, fresh generated problems, and large quartics.

Our times are those of `sospf.prove` on text, so they include parsing, the search and the kernel's check.
"""

import argparse
import importlib.util
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import sospf
from sospf.kernel import Statement
from sospf.language.printing import show

from . import generators, problems
from .measure import print_table, run_command, time_call
from .triple_sos import measure_proof_time

TIMEOUT = 10.0


def measure_decision(name: str, goal: str, given: Sequence[str], expected: str, misses: list[str]) -> float | None:
    """The time to the expected answer. Any other goes to `misses`, with the last thing tried."""
    log: list[str] = []
    seconds, result = time_call(lambda: sospf.prove(goal, given, timeout=TIMEOUT, log=log.append))
    if result.status == expected:
        return seconds
    wrong = "WRONG ANSWER " if result.status != "unknown" else ""
    misses.append(f"{wrong}{name}: {result.status}, expected {expected}; last step: {log[-1] if log else 'none'}")
    return None


def measure_problem_set(peer_limit: float, misses: list[str]) -> None:
    rows = problems.load_problems("prove")
    answers = {"true": "proved", "false": "refuted"}
    ours = {
        row["name"]: measure_decision(row["name"], row["goal"], row["given"], answers[row["truth"]], misses)
        for row in rows
    }
    true = [row for row in rows if row["truth"] == "true"]
    has_peer = bool(peer_limit) and importlib.util.find_spec("triples") is not None
    theirs: dict[str, float | None] = {}

    def generate_rows() -> Iterator[list[object]]:
        for row in true:
            mine = ours[row["name"]]
            theirs[row["name"]] = peer = measure_proof_time(row["goal"], row["given"], peer_limit) if has_peer else None
            yield [row["name"], mine or "missed", peer or "–", peer / mine if peer and mine else "–"]

    print_table(["problem", "sospf, s", "Triple-SOS, s", "ratio"], generate_rows())
    proved = [seconds for row in true if (seconds := ours[row["name"]])]
    refuted = sum(bool(ours[row["name"]]) for row in rows if row["truth"] == "false")
    print(f"\nProved {len(proved)} of {len(true)}, in {statistics.geometric_mean(proved):.3f} s (geometric mean).")
    print(f"Refuted {refuted} of {len(rows) - len(true)}.")
    if ratios := [peer / mine for name, peer in theirs.items() if peer and (mine := ours[name])]:
        print(f"Triple-SOS proved {sum(map(bool, theirs.values()))} within {peer_limit:g} s each.")
        print(f"On the {len(ratios)} that both prove, sospf is {statistics.geometric_mean(ratios):.1f} times as fast.")
    else:
        print("Triple-SOS was skipped: it needs `pip install triples`, and a --peer-limit above 0.")


def format_statement(statement: Statement) -> tuple[str, list[str]]:
    return show(statement.goal), [show(hypothesis) for hypothesis in statement.formulas]


def measure_generated(count: int, seed: int, misses: list[str]) -> Iterator[list[object]]:
    for family, members in groupby(generators.generate_problems(count, seed), key=lambda problem: problem.family):
        times, variant_statuses = [], []
        for index, problem in enumerate(members):
            times.append(measure_decision(f"{family} {index}", *format_statement(problem.statement), "proved", misses))
            variant_statuses.append(sospf.prove(*format_statement(problem.false_variant), timeout=1).status)
        proved = [seconds for seconds in times if seconds]
        mean = statistics.geometric_mean(proved) if proved else "–"
        yield [
            family,
            f"{len(proved)} of {count}",
            mean,
            variant_statuses.count("proved"),
            variant_statuses.count("refuted"),
        ]


def measure_quartics(counts: Sequence[int], misses: list[str]) -> Iterator[list[object]]:
    for count in counts:
        goal = f"{show(generators.generate_interior_quartic(count))} >= 0"
        seconds = measure_decision(f"quartic in {count} variables", goal, [], "proved", misses)
        with tempfile.TemporaryDirectory() as directory:
            source, certificate = Path(directory, "quartic.sos"), Path(directory, "quartic.json")
            source.write_text(f"prove {goal}\n", encoding="utf-8")
            proving = run_command("prove", str(source), "-o", str(certificate), "--json")
            checking = run_command("check", str(certificate), "--json")
        if proving.code or checking.code:
            misses.append(f"quartic in {count} variables: the commands exited {proving.code} and {checking.code}")
        side = (count + 1) * (count + 2) // 2
        yield [count, side, seconds or "missed", proving.seconds, proving.megabytes, checking.seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer generated problems, and 2 s a problem for the peer")
    parser.add_argument("--peer-limit", type=float, metavar="S", help="seconds a problem for Triple-SOS; 0 skips it")
    parser.add_argument("--seed", type=int, default=0, help="for the generated problems")
    args = parser.parse_args()
    sospf.prove("x^4 + y^4 >= x*y^3")  # Starts the worker, as imports are left out for the peer too.
    misses: list[str] = []
    print_table(
        ["family", "proved", "geometric mean, s", "false twins proved", "false twins refuted"],
        measure_generated(5 if args.quick else 25, args.seed, misses),
    )
    print_table(
        ["variables", "Gram side", "sospf.prove, s", "sospf prove, s", "peak, MB", "sospf check, s"],
        measure_quartics([20, 30], misses),
    )
    measure_problem_set((2.0 if args.quick else TIMEOUT) if args.peer_limit is None else args.peer_limit, misses)
    print("\nMisses:", *misses or ["none"], sep="\n- ")


if __name__ == "__main__":
    main()
