"""SoS programs with known optima, under default options. Run as `python -m benchmarks.programs [PREFIX...]`."""

import argparse
from collections.abc import Iterator
from functools import partial

from .measure import print_table, time_call
from .problems.programs import PROGRAMS


def measure_programs(prefixes: tuple[str, ...]) -> Iterator[list[object]]:
    for name, (solve_program, options, expected) in PROGRAMS.items():
        if name.startswith(prefixes):
            seconds, solution = time_call(partial(solve_program, **options))
            value = "" if solution.objective is None else f"{float(solution.objective):.8g}"
            bits = max((value.denominator.bit_length() for value in solution.values.values()), default=0)
            yield [name, solution.status, value, "" if expected is None else f"{expected:.8g}", bits, seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", default=[""], help="run the programs whose names start with these")
    header = ["program", "status", "objective", "known optimum", "bits of the longest denominator", "seconds"]
    print_table(header, measure_programs(tuple(parser.parse_args().prefixes)))


if __name__ == "__main__":
    main()
