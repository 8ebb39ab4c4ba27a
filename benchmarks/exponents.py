"""Replay the audit's certificates for all t, and specialize them at concrete exponents.

python -m benchmarks.exponents [--quick]

`--quick` specializes at 2 only, and the default at 2 and 3.
"""

import argparse
from collections.abc import Iterator, Sequence
from functools import partial

from sospf.proofs.audit import audit

from benchmarks.measure import print_table, time_call
from sospf import Certificate, specialize
from sospf.export.claims import list_exponent_names


def measure_exhibits(values: Sequence[int]) -> Iterator[list[object]]:
    for exhibit in audit().exhibits:
        if exhibit.is_for_all_t:
            text, proof = exhibit.path.read_text(encoding="utf-8"), exhibit.proofs[-1]
            names = list_exponent_names(proof.statement)
            calls = [partial(Certificate.from_json, text)]
            calls += [partial(specialize, proof, dict.fromkeys(names, value)) for value in values]
            yield [exhibit.name, exhibit.degree, len(text.encode()) // 1000, *[time_call(call)[0] for call in calls]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    values = [2] if parser.parse_args().quick else [2, 3]
    header = ["certificate", "degree", "kB", "replay, s", *[f"specialize at {value}, s" for value in values]]
    print_table(header, measure_exhibits(values))


if __name__ == "__main__":
    main()
