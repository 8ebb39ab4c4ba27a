"""The `sospf` command: picks a subcommand, and turns errors into one line and an exit code."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from sospf import __version__
from sospf.cli.output import (
    EXIT_BAD_INPUT,
    EXIT_INTERNAL_ERROR,
    EXIT_INTERRUPTED,
    EXIT_REJECTED,
    discard_stream,
    print_json,
    print_warning,
)
from sospf.kernel.errors import InputError, ProofError

COMMANDS = {
    "prove": "prove or refute a polynomial inequality, exactly",
    "check": "replay certificates, with no solver",
    "audit": "replay the machine-checked audit of the two papers",
    "minimize": "find a certified lower bound, and minimisers",
    "relax": "compile a polynomial system into an SDP relaxation",
    "cluster": "cluster a Gaussian mixture with outliers",
    "sample": "write demonstration data",
    "certify": "certify that the clusters of a data set are identifiable",
    "export": "write a certificate as Lean, LaTeX or HTML",
}

EXAMPLES = """\
examples:
  sospf prove "x^4 + y^4 + z^4 + w^4 >= 4*x*y*z*w" -o amgm.json
  sospf check amgm.json
  sospf export amgm.json --to lean -o amgm.lean
  sospf minimize "x*y" --given "x^2 + y^2 <= 1"
  sospf audit

`sospf COMMAND --help` describes a command.
exit codes: 0 done, proved or valid; 1 refuted or invalid; 2 bad input; 3 unknown"""

_LONG_OPTION = re.compile(r"--[a-z][a-z-]*(=.*)?", re.DOTALL)
_SHORT_OPTION = re.compile(r"-\w[\w./]*")


class _Parser(argparse.ArgumentParser):
    def _parse_optional(self, arg_string: str) -> Any:
        # A formula may begin with a minus sign. None tells argparse that the argument is a value.
        is_short = _SHORT_OPTION.fullmatch(arg_string) and arg_string[:2] in self._option_string_actions
        return super()._parse_optional(arg_string) if is_short or _LONG_OPTION.fullmatch(arg_string) else None

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    # Our matrices are small enough that starting and waking threads costs more than they save.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Python sets a stream to None if its file descriptor is closed at startup.
    if sys.stderr is None:
        sys.stderr = io.StringIO()
    if sys.stdout is None:
        print_warning("cannot write to standard output: it is closed")
        return EXIT_BAD_INPUT
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _run_and_report_errors(arguments)
        finally:
            sys.stdout.flush()
    except OSError as error:
        discard_stream(sys.stdout)
        if not isinstance(error, BrokenPipeError):  # A reader such as `head` closes the pipe on purpose.
            print_warning(f"cannot write to standard output: {error.strerror}")
        return EXIT_BAD_INPUT


def _run_and_report_errors(arguments: list[str]) -> int:
    """Return the exit code. Raise `OSError` only if standard output is unwritable."""
    try:
        return _dispatch_command(arguments)
    except BrokenPipeError:
        raise
    except InputError as error:
        message, code = str(error), EXIT_BAD_INPUT
    except OSError as error:
        message, code = f"{error.filename}: {error.strerror}" if error.filename else str(error), EXIT_BAD_INPUT
    except ProofError as error:
        message, code = str(error), EXIT_REJECTED
    except KeyboardInterrupt:
        message, code = "interrupted", EXIT_INTERRUPTED
    except Exception as error:
        # Python would exit with 1, which a script reads as "refuted".
        sys.excepthook(type(error), error, error.__traceback__)
        message, code = "internal error: this is a bug in sospf, not a verdict on the input", EXIT_INTERNAL_ERROR
    if "--json" in arguments:
        print_json({"error": message})
    sys.stdout.flush()
    print_warning(message)
    return code


def _dispatch_command(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        overview = _create_overview_parser()
        overview.parse_args(arguments)
        overview.print_help(sys.stderr)
        return EXIT_BAD_INPUT
    name, *rest = arguments
    command = import_module(f"sospf.cli.{name}")
    parser = _Parser(prog=f"sospf {name}", formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False)
    command.configure_parser(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON value and nothing else")
    return command.run_command(parser.parse_args(rest))


def _create_overview_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="sospf",
        description="Exact sum-of-squares proofs, and a compiler from polynomial systems to SDP relaxations.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"sospf {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
