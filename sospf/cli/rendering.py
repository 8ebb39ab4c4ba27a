"""Tables and colours. Only the commands that need them import this module, since `rich` is slow to load."""

import shutil
from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.table import Column, Table

_UNWRAPPED_WIDTH = 1_000_000


def get_output_width() -> int:
    """Return the width of the terminal. Output to a file or a pipe is not wrapped."""
    return shutil.get_terminal_size((_UNWRAPPED_WIDTH, 0)).columns


def create_table(*headers: str, show_header: bool = True) -> Table:
    """Return a borderless table in which only the last column wraps."""
    columns = [Column(header, no_wrap=True) for header in headers[:-1]] + [Column(headers[-1], overflow="fold")]
    return Table(*columns, box=None, pad_edge=False, header_style="dim", show_header=show_header)


def print_renderables(renderables: Iterable[RenderableType]) -> None:
    """Print `renderables` to standard output. Strings are literal text, not markup."""
    console = Console(width=get_output_width(), height=1, markup=False, emoji=False, highlight=False)
    # If rich wrote the text itself, a closed pipe would give exit code 1, which means "invalid".
    with console.capture() as capture:
        console.print(Group(*renderables), crop=False)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()), flush=True)
