"""Reading and writing the user's files."""

import os
import secrets
import stat
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from sospf.kernel.errors import InputError, LimitError

MAX_FILE_BYTES = 512 * 2**20


def read_text(path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES) -> str:
    """Read a UTF-8 file of at most `limit` bytes."""
    path = Path(path)
    try:
        if path.stat().st_size > limit:
            raise LimitError(f"{path} is larger than the limit of {limit // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}): save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def check_output_paths(outputs: Iterable[str | Path | None], *inputs: str | None) -> None:
    """Raise `InputError` if one of `outputs` has no parent directory, or would overwrite an input or another output."""
    used_paths = {os.path.realpath(name) for name in filter(None, inputs)}
    for name in filter(None, outputs):
        if (path := os.path.realpath(name)) in used_paths:
            raise InputError(f"{name} is named twice, and would be overwritten")
        if not Path(name).parent.is_dir():
            raise InputError(f"cannot write {name}: no such directory")
        used_paths.add(path)


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace the content of `path` completely or not at all. An existing file keeps its mode."""
    data = content.encode() if isinstance(content, str) else content
    requested_path = Path(path)
    if requested_path.exists() and not requested_path.is_file():
        # A pipe or a device such as /dev/stdout must be written to, not replaced.
        requested_path.write_bytes(data)
        return
    target = requested_path.resolve()
    temporary_path = target.with_name(f".sospf-{secrets.token_hex(6)}.tmp")
    try:
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        # The temporary file is never more permissive than the target. `chmod` restores the bits that the umask clears.
        opener = partial(os.open, mode=0o666 if mode is None else mode)
        with open(temporary_path, "xb", opener=opener) as file:
            if mode is not None:
                temporary_path.chmod(mode)
            file.write(data)
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(requested_path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)
