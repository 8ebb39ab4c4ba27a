"""Options shared by several commands."""

import argparse
import math
from collections.abc import Iterable
from pathlib import Path

from sospf.kernel import InputError
from sospf.language.limits import DEFAULT_TIMEOUT
from sospf.sdp.names import SOLVERS


def parse_positive_int(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19 and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a positive integer, found {text!r}")
    return int(text)


def parse_positive_float(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"expected a positive number, found {text!r}")
    return value


def add_given(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--given", metavar="H", action="append", default=[], help='a hypothesis, such as "0 <= x <= 1"; repeat for more'
    )


def add_degree(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--degree", metavar="D", type=int, help=help)


def add_timeout(parser: argparse.ArgumentParser, default: float | None = DEFAULT_TIMEOUT) -> None:
    description = f"the time limit in seconds (default: {f'{default:g}' if default else 'no limit'})"
    parser.add_argument("--timeout", metavar="S", type=parse_positive_float, default=default, help=description)


def add_solver(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--solver", choices=SOLVERS, help="the SDP solver (default: chosen by block structure)")


def collect_files(arguments: Iterable[str], suffix: str) -> list[Path]:
    """Return the paths in `arguments`, with each directory replaced by its `suffix` files at any depth."""
    files = []
    for path in map(Path, arguments):
        matches = sorted(path.rglob(f"*{suffix}")) if path.is_dir() else [path]
        if not matches:
            raise InputError(f"the directory {path} contains no {suffix} file")
        files += matches
    return files
