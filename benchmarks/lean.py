"""Export the certificate of each problem to Lean, and time Lean on it.

    python -m benchmarks.lean [--quick] [--audit] [NAME ...]

`--quick` takes the first problem of each family. All of them take about six minutes.
`--audit` takes the audit's certificates instead: each at its smallest t, with d = 1 and every other set of size 2.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sospf.proofs.audit import Exhibit, audit

import sospf
from benchmarks.measure import print_table, time_call
from benchmarks.problems import load_problems
from sospf.export.claims import list_exponent_names, list_index_sets
from sospf.kernel import Certificate, InputError, Proof
from sospf.language.term_printer import compute_natural_sort_key

STANDARD_AXIOMS = {"propext", "Classical.choice", "Quot.sound"}
SEARCH_SECONDS = 60
LEAN_SECONDS = 600


def check_in_lean(text: str, timeout: float = LEAN_SECONDS) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "export.lean")
        path.write_text(text, encoding="utf-8")
        return subprocess.run(["lean", "--threads=1", path], capture_output=True, encoding="utf-8", timeout=timeout)


def list_accepted_theorems(run: subprocess.CompletedProcess[str]) -> list[str]:
    """Return the theorems that depend only on Lean's standard axioms. A faulty proof depends on sorryAx."""
    reports = re.findall(r"'(\w+)' (?:depends on axioms: \[(.*?)\]|does not depend)", run.stdout, re.DOTALL)
    return [name for name, axioms in reports if set(re.findall(r"[\w.]+", axioms)) <= STANDARD_AXIOMS]


def reverse_goal(text: str) -> str:
    """Return `text` with the relation of the last theorem's goal reversed."""
    before, sign, after = re.fullmatch(r"(.*) ([≥≤])(\s.*?:=.*)", text, re.DOTALL).groups()  # type: ignore[union-attr]
    return f"{before} {'<' if sign == '≥' else '>'}{after}"


def get_lean_verdict(text: str) -> str:
    try:
        run = check_in_lean(text)
    except subprocess.TimeoutExpired:
        return f"no answer in {LEAN_SECONDS} s"
    return "accepted" if run.returncode == 0 and list_accepted_theorems(run) else "rejected"


def compute_max_gram_size(certificate: Certificate) -> int:
    steps = (step for claim in certificate.claims if isinstance(claim, Proof) for step in claim.theorem.steps())
    return max((len(step.arguments[0]) for step in steps if step.rule == "gram"), default=0)


def measure_export(name: str, certificate: Certificate, sizes: dict[str, int]) -> tuple[list[object], str]:
    """Return the table row for `certificate`, and its Lean text."""
    export_seconds, text = time_call(partial(sospf.to_lean, certificate, sizes))
    return [
        name,
        compute_max_gram_size(certificate),
        len(text.encode()) // 1000,
        export_seconds,
        *time_call(partial(get_lean_verdict, text)),
    ], text


def measure_problems(problems: list[dict[str, Any]]) -> Iterator[list[object]]:
    control = None
    for problem in problems:
        result = sospf.prove(problem["goal"], problem["given"], timeout=SEARCH_SECONDS)
        if result.evidence is None:
            yield [problem["name"], "", "", "", "", "no certificate was found"]
            continue
        row, text = measure_export(problem["name"], result.evidence, {})
        yield row
        if control is None and result.status == "proved":
            control = [
                f"{problem['name']}, goal reversed",
                "",
                "",
                "",
                *time_call(partial(get_lean_verdict, reverse_goal(text))),
            ]
    if control:
        yield control


def measure_audit(names: list[str]) -> Iterator[list[object]]:
    smallest: dict[str, Exhibit] = {}
    for exhibit in sorted(audit().exhibits, key=lambda exhibit: compute_natural_sort_key(exhibit.name)):
        smallest.setdefault(exhibit.script, exhibit)
    for script, exhibit in smallest.items():
        if names and not {script, script.partition("/")[0]} & set(names):
            continue
        sizes = {name: 1 if name == "d" else 2 for proof in exhibit.proofs for name in list_index_sets(proof.statement)}
        sizes |= {name: 1 for proof in exhibit.proofs for name in list_exponent_names(proof.statement)}
        try:
            yield measure_export(exhibit.name, exhibit.certificate, sizes)[0]
        except InputError as error:
            yield [exhibit.name, "", "", "", "", f"not exported: {error}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*", help="problems or families (default: all)")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--audit", action="store_true")
    args = parser.parse_args()
    if shutil.which("lean") is None:
        print("Lean export: skipped, since `lean` is not on PATH.")
        return
    problems = [
        row for row in load_problems("prove") if not args.names or {row["name"], row["family"]} & set(args.names)
    ]
    if args.quick:
        problems = list({row["family"]: row for row in reversed(problems)}.values())[::-1]
    rows = measure_audit(args.names) if args.audit else measure_problems(problems)
    print_table(["Problem", "Largest Gram", "File, kB", "Export, s", "Lean, s", "Lean's answer"], rows)


if __name__ == "__main__":
    main()
