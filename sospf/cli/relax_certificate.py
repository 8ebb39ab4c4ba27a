"""`sospf relax CERT`: the relaxation that is derived from a proof."""

import argparse
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sospf.cli.options import parse_positive_int
from sospf.cli.output import print_warning
from sospf.cli.relax_worker import Request, Update, export_and_solve
from sospf.cli.table_options import load_table
from sospf.kernel import Certificate, InputError, Proof, ProofError
from sospf.language.checking import read_certificate
from sospf.language.inputs import read_lemma_goal, read_polynomial
from sospf.language.lemmas.reader import LemmaSource, read_lemma
from sospf.language.lemmas.statements import has_lemma_syntax
from sospf.language.limits import MAX_TEXT
from sospf.prover.api import is_flat_statement
from sospf.runtime.files import read_text
from sospf.sdp.isolation import report_progress

if TYPE_CHECKING:
    from sospf.derivation.api import DerivedRelaxation

_DERIVATION_OPTIONS = "data", "set_size", "keep", "claim", "squared_means", "certificate"
_SYSTEM_OPTIONS = "degree", "system", "size", "t", "whiten", "sigma", "dense", "with_", "without_", "points"
_MAX_PRINTED_MEANS = 50


def add_derivation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("relaxations derived from a certificate").add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--data", metavar="NAME=VALUE", help="a parameter of the system: a number or a data file", **repeated)
    add("--set-size", metavar="SET=K", help="the size of an index set that the data does not determine", **repeated)
    add("--keep", metavar="CERT", help="proofs of consequences of the system, to be the constraints", **repeated)
    add("--claim", metavar="K", type=parse_positive_int, help="which claim of the certificate, counted from 1")
    add("--squared-means", metavar="NAME", help="minimise the squared norm of this variable's pseudo-expectation")
    add("--certificate", metavar="OUT.json", help="write soundness and completeness; with --solve, exact moments")


def reject_derivation_options(args: argparse.Namespace) -> None:
    _reject_options(args, _DERIVATION_OPTIONS, "goes with a certificate, whose name ends in .json")


def list_data_paths(args: argparse.Namespace) -> list[str]:
    return [assignment.partition("=")[2] for assignment in args.data]


def prepare_derivation(args: argparse.Namespace) -> tuple[Any, ...]:
    """Return the worker's function and its arguments."""
    _reject_options(args, _SYSTEM_OPTIONS, "does not apply to a certificate, whose proof determines the relaxation")
    if args.products != 1:
        raise InputError("--products does not apply to a certificate, whose proof determines the relaxation")
    if args.squared_means and not args.solve:
        raise InputError("--squared-means needs --solve")
    data = {name: _read_value(name, text, args) for name, text in _split_assignments("--data", args.data).items()}
    try:
        sizes = {
            name: parse_positive_int(text) for name, text in _split_assignments("--set-size", args.set_size).items()
        }
    except argparse.ArgumentTypeError as error:
        raise InputError(f"--set-size: {error}") from None
    return _run_derivation, args, sizes, data


def _reject_options(args: argparse.Namespace, options: tuple[str, ...], reason: str) -> None:
    for option in options:
        if getattr(args, option):
            raise InputError(f"--{option.rstrip('_').replace('_', '-')} {reason}")


def _split_assignments(option: str, assignments: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for assignment in assignments:
        name, _, value = map(str.strip, assignment.partition("="))
        if not name or not value:
            raise InputError(f"{option} needs NAME=VALUE, not {assignment!r}")
        if name in values:
            raise InputError(f"{option} gives {name} twice")
        values[name] = value
    return values


def _read_value(name: str, text: str, args: argparse.Namespace) -> Any:
    """Read `text` as the path of a table or an array, or else as an exact number."""
    from sospf.datasets.grid import read_npy

    if Path(text).is_file():
        if text.lower().endswith(".npy") and not args.columns:
            return read_npy(Path(text))
        table = load_table(text, args)
        if table.ignored or table.skipped_lines or not args.json:
            print_warning(table.format_summary())
        return table.points
    try:
        value = read_polynomial(text).value
    except InputError:
        value = None
    if value is None:
        raise InputError(f"--data {name}: {text!r} is neither a number nor a file")
    return Fraction(int(value.p), int(value.q))


def is_lemma_file(path: str) -> bool:
    """Whether `path` is a `.sos` file whose goal is about sets, parameters or Ẽ, and so not a polynomial problem."""
    if not path.lower().endswith(".sos") or not has_lemma_syntax(text := read_text(path, MAX_TEXT)):
        return False
    lemma = read_lemma(LemmaSource(text, Path(path)))
    return lemma.goal is not None and not is_flat_statement(lemma.statement)


def _replay_certificate(path: str) -> Certificate:
    """Replay the certificate `path`, or prove the lemma file `path`."""
    from sospf.tactics.lemma_files import FailedStepError, prove_lemma_file

    try:
        if path.lower().endswith(".sos") and (lemma := read_lemma_goal(path)):
            return Certificate([prove_lemma_file(lemma)])
        return read_certificate(Path(path))
    except FailedStepError as error:
        raise InputError(str(error)) from None
    except ProofError as error:
        raise InputError(f"{path} is not a valid certificate: {error}") from None


def _derive_from_files(args: argparse.Namespace) -> DerivedRelaxation:
    from sospf.derivation.api import derive_relaxation

    certificate = _replay_certificate(args.input)
    if args.claim:
        if args.claim > len(certificate.claims):
            raise InputError(f"--claim {args.claim} is more than the {len(certificate.claims)} of {args.input}")
        certificate = Certificate([certificate.claims[args.claim - 1]])
    kept = [claim for path in args.keep for claim in _replay_certificate(path).claims if isinstance(claim, Proof)]
    return derive_relaxation(certificate, keep=kept)


def _run_derivation(args: argparse.Namespace, sizes: dict[str, int], data: dict[str, Any], request: Request) -> Update:
    import numpy as np

    from sospf.compiler.objectives import SquaredMeans

    report_progress(Update("deriving the relaxation"))
    derived = _derive_from_files(args)
    certificate = derived.certificate.to_json() if args.certificate and not request.solve else ""
    report_progress(Update(fields={"derived": derived.report.to_json()}, text=str(derived), certificate=certificate))
    if not (data or sizes or request.solve or request.export):
        return Update()
    report_progress(Update("building the SDP"))
    for symbol in derived.moment_system.system.symbols:
        # A table with one column is a vector.
        if len(symbol.sets) == 1 and np.shape(data.get(symbol.name))[1:] == (1,):
            data[symbol.name] = data[symbol.name][:, 0]
    objective = SquaredMeans(args.squared_means) if args.squared_means else None
    outcome: Any = export_and_solve(derived.instantiate(sizes, data), request, objective)
    if outcome is None or outcome.status not in ("feasible", "optimal"):
        return Update()
    expectation, certificate = outcome.expectation, ""
    if args.certificate:
        report_progress(Update("making the moments exact"))
        try:
            certificate = outcome.certify(timeout=None).to_json()
        except ProofError as error:
            reason = f"{args.certificate} was not written: {error}"
            return Update(fields={"status": "unknown", "reason": reason}, text=f"unknown ({reason})")
        expectation = outcome.certified_expectation
    # A tensor holds the mean of a variable if it is linear in it, or if its diagonal is.
    moments = [m for m in derived.moment_system.moments if m.monomial.degree == 1 + len(m.booleans)]
    names = [symbol.name for m in moments if len(m.monomial.symbols) == 1 for symbol in m.monomial.symbols]
    means = {name: expectation.mean(name) for name in names}
    lines = (
        f"mean of {name}: {np.array2string(x, precision=6, threshold=_MAX_PRINTED_MEANS)}" for name, x in means.items()
    )
    fields = {"means": {name: x.tolist() for name, x in means.items()}}
    return Update(fields=fields, text="\n".join(lines), certificate=certificate)
