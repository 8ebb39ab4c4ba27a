"""Parse numbers with a decimal point or a decimal comma, and optional thousands separators."""

import math
import re
from collections import Counter
from contextlib import suppress

import numpy as np

from sospf.kernel.errors import InputError

from .grid import SAMPLE_ROW_COUNT, Grid

DASHES = frozenset({"", "-", "--", "–", "—"})
_MISSING = DASHES | {"na", "n/a", "<na>", "nan", "null", "none", "?", "."}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?]|#{2,})", re.IGNORECASE)
_GROUPING = " \u00a0\u202f'’"
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_TO_PYTHON = {mark: str.maketrans(mark, ".", other + _GROUPING) for mark, other in _OTHER_MARK.items()}


def parse_number(cell: str, decimal_mark: str = ".") -> float | None:
    """The finite value of `cell`, or None."""
    text = cell.replace("−", "-")
    if not _NUMBER[decimal_mark].fullmatch(text):
        return None
    value = float(text.translate(_TO_PYTHON[decimal_mark]))
    return value if math.isfinite(value) else None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or bool(_SPREADSHEET_ERROR.fullmatch(cell))


def is_numeric(cell: str) -> bool:
    """Whether `cell` is a number under either mark, also with a currency, a percent sign or an accounting sign."""
    digits = cell.strip("-+−()$€£% \u00a0")
    return any(pattern.fullmatch(digits) for pattern in _NUMBER.values()) or digits.lower() in ("inf", "infinity")


def parse_column(cells: np.ndarray, decimal_mark: str) -> np.ndarray:
    """`parse_number` for each cell, with NaN for None."""
    if not any((np.strings.find(cells, character) >= 0).any() for character in ("_", _OTHER_MARK[decimal_mark])):
        with suppress(ValueError):
            values = (cells if decimal_mark == "." else np.strings.replace(cells, ",", ".")).astype(float)
            return np.where(np.isfinite(values), values, np.nan)
    return np.array([parse_number(cell, decimal_mark) for cell in cells.tolist()], dtype=float)


def detect_decimal_mark(body: Grid, column_indices: list[int]) -> str:
    """The mark under which more cells are numbers. Raises InputError if a cell such as 1,234 stays ambiguous."""
    votes: Counter[str] = Counter()
    has_grouping = False
    for cell in body.cells[:SAMPLE_ROW_COUNT, column_indices].ravel().tolist():
        marks = [mark for mark in ".," if parse_number(cell, mark) is not None]
        if len(marks) == 1:
            votes[marks[0]] += 1
            has_grouping |= _OTHER_MARK[marks[0]] in cell
    mark = "," if votes[","] > votes["."] or (not votes and body.delimiter == ";") else "."
    if has_grouping or (votes and mark == "." and body.delimiter == ","):
        return mark
    for column_index in column_indices:
        column = body.cells[:, column_index]
        for row_index in np.flatnonzero(np.strings.find(column, _OTHER_MARK[mark]) >= 0).tolist():
            if all(parse_number(column[row_index], candidate) is not None for candidate in ".,"):
                raise InputError(
                    f"{body.format_location(row_index)}: the {_OTHER_MARK[mark]!r} in {column[row_index]!r} may mark "
                    "decimals or thousands; use one decimal mark in the file, or pass --decimal . or --decimal ,"
                )
    return mark
