"""Proving on public suites, by halves. The search is tuned on the even rows only, so the odd rows are held out.

The suites are not part of sospf. A suite is a JSON Lines file whose rows have `name`, `goal`, `given` and `truth`
("true" or "false"). Our times are those of `sospf.prove` on text, with parsing and the kernel's check.
"""

import argparse
import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import sospf
from sospf.sdp.isolation import stop_workers

from .measure import print_table, time_call
from .triple_sos import measure_proof_time

HALVES = {"even": 0, "odd": 1}
_STATUSES = {"true": "proved", "false": "refuted"}
_QUICK_ROW_COUNT, _QUICK_TIMEOUT = 4, 2.0
_WARM_UP_STATEMENTS = [
    ("sqrt(x^4 + y^4) >= x*y", []),
    ("x^4*y^2 + x^2*y^4 + 1 >= 3*x^2*y^2", []),
    ("sqrt(a + 2*b) + sqrt(b + 2*a) + abs(a - b)/(a + b + 1) <= 2 + a + b", ["a, b > 0"]),
]


@dataclass
class Measurement:
    """The result of one row. `peer_seconds` is None unless Triple-SOS ran and found a proof."""

    row: dict[str, Any]
    seconds: float
    status: str
    peer_seconds: float | None = None

    @property
    def is_correct(self) -> bool:
        return self.status == _STATUSES[self.row["truth"]]

    @property
    def is_wrong(self) -> bool:
        return not self.is_correct and self.status in _STATUSES.values()

    def describe_miss(self) -> str | None:
        """Return a line if the row is not decided correctly, or if Triple-SOS is faster."""
        name, peer = self.row["name"], f"; Triple-SOS takes {self.peer_seconds:.3f} s" if self.peer_seconds else ""
        if not self.is_correct:
            return f"{'WRONG ANSWER ' * self.is_wrong}{name}: {self.status}{peer}"
        return f"{name}: {self.seconds:.3f} s{peer}" if peer and self.peer_seconds < self.seconds else None


def restart_worker() -> None:
    """Start a worker and load its modules, as imports are left out for the peer too."""
    stop_workers()
    for goal, given in _WARM_UP_STATEMENTS:
        sospf.prove(goal, given, timeout=5)


def measure_rows(rows: Sequence[dict[str, Any]], timeout: float, has_peer: bool) -> list[Measurement]:
    """Run the peer on each of `rows` right after sospf, so that a change in the machine's speed affects both."""
    measurements = []
    restart_worker()
    for row in rows:
        try:
            seconds, result = time_call(partial(sospf.prove, row["goal"], row["given"], timeout=timeout))
        except sospf.InputError:
            measurements.append(Measurement(row, 0.0, "refused"))
            continue
        peer = measure_proof_time(row["goal"], row["given"], timeout) if has_peer and row["truth"] == "true" else None
        measurements.append(Measurement(row, seconds, result.status, peer))
        if seconds >= timeout:
            restart_worker()
    return measurements


def summarize_measurements(measurements: Sequence[Measurement], has_peer: bool) -> list[object]:
    """Return the cells of one line of the table."""
    correct = [m for m in measurements if m.is_correct]
    ratios = [m.peer_seconds / m.seconds for m in correct if m.peer_seconds]
    mean = _compute_geometric_mean([m.seconds for m in correct])
    cells = [f"{len(correct)} of {len(measurements)}", sum(m.is_wrong for m in measurements), mean]
    peer_count, slower_count = sum(bool(m.peer_seconds) for m in measurements), sum(ratio < 1 for ratio in ratios)
    return cells + [peer_count, _compute_geometric_mean(ratios), slower_count] * has_peer


def _compute_geometric_mean(values: Sequence[float]) -> object:
    return statistics.geometric_mean(values) if values else "–"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the directory of the suites")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="file names without .jsonl (default: all)")
    parser.add_argument("--half", choices=HALVES, help="the even or the odd rows only, counted from 0")
    parser.add_argument("--timeout", type=float, metavar="S", help="seconds a problem (default: 10)")
    parser.add_argument("--needs", action="store_true", help="only rows whose `needs` lists a root, abs, min or logic")
    parser.add_argument("--peer", action="store_true", help="also run Triple-SOS (`pip install triples`)")
    parser.add_argument("--quick", action="store_true", help=f"{_QUICK_ROW_COUNT} rows of each half, at 2 s a problem")
    args = parser.parse_args()
    paths = [args.directory / f"{name}.jsonl" for name in args.suites] or sorted(args.directory.glob("*.jsonl"))
    if not paths or not all(path.is_file() for path in paths):
        parser.error(f"{args.directory} has no such .jsonl file")
    timeout, everything = args.timeout or (_QUICK_TIMEOUT if args.quick else 10.0), list[Measurement]()

    def generate_lines() -> Iterator[list[object]]:
        for half in [args.half] if args.half else HALVES:
            start = len(everything)
            for path in paths:
                rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
                chosen = [row for row in rows[HALVES[half] :: 2] if row.get("needs") or not args.needs]
                if args.quick:
                    chosen = chosen[:: max(len(chosen) // _QUICK_ROW_COUNT, 1)][:_QUICK_ROW_COUNT]
                if chosen:
                    everything.extend(measurements := measure_rows(chosen, timeout, args.peer))
                    yield [path.stem, half, *summarize_measurements(measurements, args.peer)]
            if len(paths) > 1:
                yield ["all", half, *summarize_measurements(everything[start:], args.peer)]

    header = ["suite", "rows", "decided", "wrong", "geometric mean, s"]
    print_table(header + ["Triple-SOS proves", "times as fast", "slower on"] * args.peer, generate_lines())
    print("\nMisses:", *[*filter(None, map(Measurement.describe_miss, everything))] or ["none"], sep="\n- ")


if __name__ == "__main__":
    main()
