"""Runs `sospf.prove` on textbook facts for all n and d, and on a false twin of each."""

import argparse
from collections import Counter
from collections.abc import Iterator
from functools import partial
from statistics import median

import sospf

from .measure import print_table, time_call
from .problems.lemmas import FACTS, HELD_OUT_FACTS, make_false_twin

FACT_SETS = {"development": FACTS, "held out": HELD_OUT_FACTS}


def measure_facts(timeout: float, twin_timeout: float) -> Iterator[list[object]]:
    for label, facts in FACT_SETS.items():
        runs = {
            name: time_call(partial(sospf.prove, goal, given, timeout=timeout)) for name, (given, goal) in facts.items()
        }
        seconds = [elapsed for elapsed, result in runs.values() if result]
        missed = [f"{name} ({result.status})" for name, (_, result) in runs.items() if not result]
        twins = Counter(
            str(sospf.prove(make_false_twin(goal), given, timeout=twin_timeout).status)
            for given, goal in facts.values()
        )
        yield [
            label,
            f"{len(seconds)} of {len(facts)}",
            median(seconds),
            max(seconds),
            ", ".join(missed),
            twins["refuted"],
            twins["proved"],
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="give each false twin 0.5 s instead of 10 s")
    args = parser.parse_args()
    sospf.prove("x^2 + 1 >= x")  # Starts the worker.
    header = ["facts", "proved", "median, s", "slowest, s", "not proved", "twins refuted", "twins proved"]
    print_table(header, measure_facts(10, 0.5 if args.quick else 10))


if __name__ == "__main__":
    main()
