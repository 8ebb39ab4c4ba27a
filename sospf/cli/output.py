"""Output shared by the commands: exit codes, JSON, progress and certificates."""

import json
import math
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TextIO

from flint import fmpq, fmpz

from sospf.kernel import AffineDegree
from sospf.runtime.results import CertifiedResult

EXIT_SUCCESS, EXIT_REJECTED, EXIT_BAD_INPUT, EXIT_UNKNOWN = 0, 1, 2, 3
EXIT_INTERNAL_ERROR, EXIT_INTERRUPTED = 70, 130

_CLEAR_LINE = "\r\x1b[K"


def print_json(value: Any) -> None:
    """Print one strict JSON value. Exact numbers become strings, and floats that are not finite become null."""
    print(json.dumps(_to_json_value(value), allow_nan=False))


def _to_json_value(value: Any) -> Any:
    if isinstance(value, fmpq | fmpz | AffineDegree | os.PathLike):
        return str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if hasattr(value, "tolist"):
        return _to_json_value(value.tolist())
    return value


def print_warning(text: str) -> None:
    """Print `text` to standard error, ignoring write errors."""
    try:
        print(f"sospf: {text}", file=sys.stderr, flush=True)
    except OSError:
        discard_stream(sys.stderr)


def save_result(result: CertifiedResult, path: str | os.PathLike[str] | None) -> str | None:
    """Save the certificate of `result` if `path` is given, and return the path written. Warn if there is none."""
    if not path:
        return None
    if result.get_evidence() is None:
        print_warning(f"{path} was not written: there is no certificate")
        return None
    result.save(path)
    return os.fspath(path)


def discard_stream(stream: TextIO) -> None:
    """Redirect an unwritable stream to the null device, so that the flush at exit cannot change the exit code."""
    with open(os.devnull, "wb") as null_device:
        os.dup2(null_device.fileno(), stream.fileno())


@contextmanager
def open_progress(verbose: bool = False) -> Iterator[Callable[[str], None]]:
    """Yield a callback that prints to standard error: every line if `verbose`, else a transient line on a terminal."""
    is_transient = not verbose and sys.stderr.isatty()

    def show_progress(text: str) -> None:
        if verbose:
            print(text, file=sys.stderr, flush=True)
        elif is_transient:
            width = shutil.get_terminal_size().columns - 1
            print(_CLEAR_LINE + text[:width], end="", file=sys.stderr, flush=True)

    try:
        yield show_progress
    finally:
        if is_transient:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
