"""`sospf check`."""

import argparse
import json
from collections import Counter
from pathlib import Path
from textwrap import indent
from typing import Any

from sospf.kernel import (
    AlgebraicCounterexample,
    Counterexample,
    InputError,
    Instance,
    NoProof,
    ProgramDual,
    Proof,
    Unbounded,
)
from sospf.kernel.certificate import FORMAT
from sospf.language.checking import CheckResult, check_against, read_expected_statement
from sospf.language.claim_facts import compute_claim_degree
from sospf.language.printing import show
from sospf.runtime.files import read_text

from .options import add_given, collect_files
from .output import EXIT_BAD_INPUT, EXIT_REJECTED, EXIT_SUCCESS, open_progress, print_json

# `counts` has a key for each of these kinds, and for another kind only if it occurs.
_BASIC_KINDS = {Proof: "proof", Counterexample: "counterexample", NoProof: "no-proof", Unbounded: "unbounded"}
_KINDS = _BASIC_KINDS | {ProgramDual: "program-dual", Instance: "instance", AlgebraicCounterexample: "counterexample"}
_NOUNS = {"program-dual": "dual certificate", "no-proof": "degree lower bound", "unbounded": "unbounded objective"}


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Replay certificates in exact arithmetic, and print what each one shows.\n"
        "No solver is used, and no code from a file is run."
    )
    parser.epilog = """\
examples:
  sospf check amgm.json
  sospf check certificates/
  sospf check disc.json --goal "x + y <= 3/2" --given "x^2 + y^2 <= 1"

exit codes: 0 all are valid; 1 one is invalid; 2 one cannot be read"""
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a certificate, or a directory to search for *.json")
    parser.add_argument("--goal", metavar="G", action="append", help="require a proof of this goal or .sos file")
    add_given(parser)


def run_command(args: argparse.Namespace) -> int:
    goal, *others = args.goal or [None]
    if others:
        raise InputError("--goal is given more than once: check one goal at a time")
    expected = read_expected_statement(goal, args.given)
    paths, explicit_paths = collect_files(args.paths, ".json"), set(map(Path, args.paths))
    entries, codes, skipped = [], [], []
    counts = Counter(dict.fromkeys(_BASIC_KINDS.values(), 0))
    for number, path in enumerate(paths, 1):
        with open_progress() as show_progress:
            show_progress(f"checking {number} of {len(paths)}: {path}")
            try:
                result = check_against(path, expected)
                codes.append(EXIT_SUCCESS if result else EXIT_REJECTED)
            except InputError as error:
                if path not in explicit_paths and _is_other_json(path):
                    skipped.append(path)
                    continue
                if len(paths) == 1 and not args.json:
                    raise
                result = CheckResult(None, str(error).removeprefix(f"{path}: "))
                codes.append(EXIT_BAD_INPUT)
        if result.certificate:
            counts.update(_KINDS[type(claim)] for claim in result.certificate.claims)
        if args.json:
            entries.append(_result_to_json(path, result))
        else:
            verdict, _, rest = repr(result).partition("\n")
            print(f"{path}: {verdict}\n{indent(rest, '  ')}".rstrip())
    if not codes:
        raise InputError(f"there is no certificate in {', '.join(args.paths)}")
    if args.json:
        print_json({"valid": max(codes) == EXIT_SUCCESS, "counts": counts, "results": entries, "skipped": skipped})
    elif len(paths) > 1:
        rest = f"; {len(skipped)} other JSON files were skipped" if skipped else ""
        totals = {_NOUNS.get(kind, kind): count for kind, count in counts.items()}
        totals |= {"invalid file": codes.count(EXIT_REJECTED), "unreadable file": codes.count(EXIT_BAD_INPUT)}
        contents = ", ".join(_format_count(count, noun) for noun, count in totals.items() if count)
        print(f"checked {_format_count(len(codes), 'file')}: {contents}{rest}")
    return max(codes)


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _is_other_json(path: Path) -> bool:
    """Return whether `path` is valid JSON without certificate keys. A damaged certificate must not be skipped."""
    try:
        document = json.loads(read_text(path))
    except ValueError, RecursionError:
        return False
    if not isinstance(document, dict):
        return True
    return document.get("format") != FORMAT and not {"objects", "steps"} & document.keys()


def _result_to_json(path: Path, result: CheckResult) -> dict[str, Any]:
    claims = []
    for claim in result.certificate.claims if result.certificate else ():
        facts: dict[str, Any] = {"kind": _KINDS[type(claim)], "statement": show(claim)}
        if isinstance(claim, Proof):
            facts |= {"degree": compute_claim_degree(claim), "plain": claim.theorem.plain}
        claims.append(facts)
    statement = "\n\n".join(claim["statement"] for claim in claims) or None
    fields = {key: getattr(result, key) for key in ("valid", "notes", "error")}
    return {"path": path, "statement": statement, "claims": claims} | fields
