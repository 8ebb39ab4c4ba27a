"""Load a file as a matrix of strings with pandas, or as an array with NumPy."""

import io
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from sospf.kernel.errors import InputError

# The delimiter, the decimal mark and the header are inferred from this many leading rows.
SAMPLE_ROW_COUNT = 1000
MAX_CELL_COUNT = 100_000_000
# In order of precedence: a comma inside a semicolon-separated file is a decimal comma.
_DELIMITERS = "\t;|, "


@dataclass(frozen=True)
class Grid:
    """The non-empty rows of a file, as stripped strings padded with "". `delimiter` is "" for a worksheet."""

    path: Path
    cells: np.ndarray
    line_numbers: np.ndarray
    delimiter: str
    empty_lines: np.ndarray

    def select_rows(self, selection: Any) -> Self:
        return replace(self, cells=self.cells[selection], line_numbers=self.line_numbers[selection])

    def format_location(self, row_index: int) -> str:
        return f"{self.path}, {'line' if self.delimiter else 'row'} {self.line_numbers[row_index]}"


def read_grid(path: Path, sheet: str | None = None) -> Grid:
    if path.suffix.lower() == ".xlsx":
        cells, delimiter = _read_worksheet(path, sheet), ""
        line_numbers = np.arange(len(cells)) + 1
    elif sheet is not None:
        raise InputError(f"--sheet applies to .xlsx files, not to {path}")
    else:
        text = _read_text(path)
        delimiter = _detect_delimiter(path, text)
        cells = _parse_text(path, text, delimiter)
        line_counts = 1 + np.strings.count(cells, "\n").sum(axis=1)
        line_numbers = 1 + np.cumsum(line_counts) - line_counts
    cells = np.strings.strip(cells)
    is_empty = (cells == "").all(axis=1)
    return Grid(path, cells, line_numbers, delimiter, line_numbers[is_empty]).select_rows(~is_empty)


def read_npy(path: Path) -> np.ndarray:
    # Mapping the file checks the header against its length before anything is allocated, and never unpickles.
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a .npy array without Python objects: {error}") from None


def get_row_widths(cells: np.ndarray) -> np.ndarray:
    """For each row, the 1-based index of its last non-empty cell."""
    return ((cells != "") * np.arange(1, cells.shape[1] + 1, dtype=np.int32)).max(axis=1, initial=0)


def get_modal_width(cells: np.ndarray) -> int:
    """The most frequent row width. A tie goes to the later rows, which are less likely to be titles."""
    return Counter(get_row_widths(cells)[::-1].tolist()).most_common(1)[0][0] if len(cells) else 0


def _read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV (UTF-8), .xlsx or .npy") from None
    # pandas would truncate the cell at the NUL.
    if "\0" in text:
        raise InputError(f"{path}, line {text.count('\n', 0, text.index('\0')) + 1}: NUL character; remove it")
    return text


def _read_worksheet(path: Path, sheet: str | None) -> np.ndarray:
    # openpyxl reports error cells such as #N/A, so a row of them is not mistaken for an empty row.
    try:
        frames = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (BadZipFile, KeyError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a valid .xlsx workbook: {error}") from None
    names = [name for name, frame in frames.items() if frame.size] or list(frames)[:1]
    if sheet not in frames and (sheet is not None or len(names) != 1):
        raise InputError(f"{path} has the sheets {', '.join(map(repr, names))}; select one with --sheet")
    cells = frames[sheet or names[0]].to_numpy().astype(np.dtypes.StringDType())
    return cells[:, (cells != "").any(axis=0).argmax() :] if cells.size else cells


def _parse_text(path: Path, text: str, delimiter: str, row_count: int | None = None) -> np.ndarray:
    lines = text.split("\n", row_count or -1)[:row_count]
    # An upper bound on the width, with which pandas pads short rows and never takes a column for the index.
    width = 1 + max(len(line.split()) if delimiter == " " else line.count(delimiter) for line in lines)
    if width * len(lines) > MAX_CELL_COUNT:
        raise InputError(f"{path} has more than {MAX_CELL_COUNT} cells; save it as .npy")
    separator = r"\s+" if delimiter == " " else delimiter
    # The first row is synthetic. It fixes the width, with room for a record that a quoted line break splits.
    width *= 1 + any(line.count('"') % 2 for line in lines)
    try:
        with pd.read_csv(
            io.BytesIO(f"{delimiter.join('x' * width)}\n{text}".encode()),
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            nrows=row_count,
            chunksize=50_000,
        ) as chunks:
            return np.concatenate([chunk.to_numpy().astype(np.dtypes.StringDType()) for chunk in chunks])[1:]
    except pd.errors.ParserError as error:
        raise InputError(f"{path} has unbalanced quotes or irregular rows: {str(error).strip()}") from None


def _detect_delimiter(path: Path, text: str) -> str:
    """The first delimiter with which most rows have several cells, and mostly the same number."""
    lines = [line.rstrip() for line in text.split("\n", SAMPLE_ROW_COUNT)[:SAMPLE_ROW_COUNT] if line.strip()]
    for delimiter in _DELIMITERS:
        if not any(delimiter in line for line in lines):
            continue
        try:
            cells = np.strings.strip(_parse_text(path, text, delimiter, SAMPLE_ROW_COUNT))
        except InputError:
            if 2 * sum(delimiter in line for line in lines) >= len(lines):
                return delimiter
            continue
        widths = get_row_widths(cells[~np.strings.startswith(cells[:, 0], "# ") & (cells[:, 0] != "#")])
        counts = Counter(widths[widths > 1].tolist())
        if counts and 2 * counts.total() >= np.count_nonzero(widths) and 2 * max(counts.values()) >= counts.total():
            return delimiter
    trailing = (mark for mark in ";," if 2 * sum(line.endswith(mark) for line in lines) > len(lines))
    return next(trailing, "\t")
