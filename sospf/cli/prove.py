"""`sospf prove`."""

import argparse
import os
from collections import Counter
from pathlib import Path
from typing import Any

from sospf.kernel import InputError, Proof, Statement
from sospf.language.inputs import is_problem_file
from sospf.language.proof_printer import format_proof
from sospf.prover.api import prove, read_prove_statement
from sospf.runtime.files import check_output_paths

from .options import add_degree, add_given, add_timeout, collect_files, parse_positive_int
from .output import (
    EXIT_BAD_INPUT,
    EXIT_REJECTED,
    EXIT_SUCCESS,
    EXIT_UNKNOWN,
    open_progress,
    print_json,
    print_warning,
    save_result,
)

# With several results, the first status of this mapping that occurs sets the exit code.
_EXIT_CODES = {"error": EXIT_BAD_INPUT, "refuted": EXIT_REJECTED, "unknown": EXIT_UNKNOWN, "proved": EXIT_SUCCESS}
_EVIDENCE_NAMES = {"proved": "proof", "refuted": "counterexample", "unknown": "pseudo-expectation"}


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Prove or refute a polynomial inequality for all real values of its variables.\n"
        "A proof is an exact certificate, and a refutation an exact point."
    )
    parser.epilog = """\
examples:
  sospf prove "x^4 + y^4 + z^4 + w^4 >= 4*x*y*z*w" -o amgm.json
  sospf prove "x + y <= 3/2" --given "x^2 + y^2 <= 1"
  sospf prove "a/(b+c) + b/(c+a) + c/(a+b) >= 3/2" --given "a, b, c > 0"
  sospf prove "x^4*y^2 + x^2*y^4 + 1 >= 3*x^2*y^2" --degree 6
  sospf prove lemma.sos -o lemma.json
  sospf prove lemmas/ -o certificates/

exit codes: 0 proved; 1 refuted; 2 bad input; 3 unknown"""
    parser.add_argument(
        "goals", metavar="GOAL_OR_FILE", nargs="+", help="an inequality in quotes, a .sos file, or a directory of them"
    )
    add_given(parser)
    add_degree(parser, "allow only plain SoS proofs up to this total degree, twice Lasserre's order")
    add_timeout(parser)
    parser.add_argument(
        "-o", "--output", metavar="CERT", type=Path, help="save the certificate; for many files, in this directory"
    )
    parser.add_argument("--kernel-steps", action="store_true", help="also print the kernel's steps of the proof")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each step of the search")
    parser.add_argument(
        "-j", "--jobs", metavar="N", type=parse_positive_int, help="files at a time (default: one a core)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="spread the files over this Dask cluster")


def run_command(args: argparse.Namespace) -> int:
    if len(args.goals) > 1 or os.path.isdir(args.goals[0]) or args.scheduler:
        return _run_batch(args)
    check_output_paths([args.output], args.goals[0])
    with open_progress(args.verbose) as show_progress:
        result = prove(args.goals[0], args.given, args.degree, args.timeout, log=show_progress)
    saved = save_result(result, args.output)
    if args.json:
        print_json(result.to_json() | {"certificate": saved})
    else:
        print(repr(result) + (f"\n\nsaved the {_EVIDENCE_NAMES[result.status]} as {saved}" if saved else ""))
        if args.kernel_steps and isinstance(result.claim, Proof):
            print(f"\nkernel steps:\n{format_proof(result.claim.theorem)}")
    return _EXIT_CODES[result.status]


def _run_batch(args: argparse.Namespace) -> int:
    from sospf.prover.batch import create_local_executor, iterate_results
    from sospf.prover.dask_executor import DaskExecutor

    sources: list[str | Path] = []
    for goal in args.goals:
        sources += collect_files([goal], ".sos") if os.path.isdir(goal) or is_problem_file(goal) else [goal]
    output_paths = _prepare_output_paths(sources, args.output)
    tasks = [_read_task(source, args) for source in sources]
    entries = []
    with DaskExecutor(args.scheduler) if args.scheduler else create_local_executor(args.jobs) as executor:
        results = iterate_results(
            [task for task in tasks if isinstance(task, Statement)], args.degree, args.timeout, executor
        )
        for number, (source, task, output_path) in enumerate(zip(sources, tasks, output_paths, strict=True), 1):
            if isinstance(task, InputError):
                print_warning(str(task))
                entry: dict[str, Any] = {"status": "error", "error": str(task)}
            else:
                with open_progress(args.verbose) as show_progress:
                    show_progress(f"proving {number} of {len(sources)}: {source}")
                    result = next(results)
                    for line in result.tried:
                        show_progress(f"  {line}")
                entry = result.to_json() | {"certificate": save_result(result, output_path)}
            entries.append({"source": source} | entry)
            if not args.json:
                print(f"{entry['status']:8} {source}", flush=True)
    counts = Counter(entry["status"] for entry in entries)
    status = next(status for status in _EXIT_CODES if counts[status])
    if args.json:
        print_json({"status": status, "results": entries})
    else:
        print(", ".join(f"{counts[status]} {status}" for status in reversed(_EXIT_CODES) if counts[status]))
    return _EXIT_CODES[status]


def _read_task(source: str | Path, args: argparse.Namespace) -> Statement | InputError:
    """Return the error of an invalid file instead of raising it, so that the other files are still processed."""
    try:
        return read_prove_statement(source, args.given, args.degree, args.timeout)
    except InputError as error:
        if isinstance(source, Path):
            return error
        raise type(error)(f"{error}\nThere are {len(args.goals)} goals. Put each in quotes.") from None


def _prepare_output_paths(sources: list[str | Path], output_directory: Path | None) -> list[Path | None]:
    if output_directory is None:
        return [None] * len(sources)
    names = [source.stem if isinstance(source, Path) else f"goal-{k}" for k, source in enumerate(sources, 1)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} certificates would be saved as {output_directory / name}.json: rename the files")
    output_directory.mkdir(parents=True, exist_ok=True)
    return [output_directory / f"{name}.json" for name in names]
