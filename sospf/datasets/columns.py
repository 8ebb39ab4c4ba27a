"""Decide which columns are coordinates. Files and DataFrames share this rule."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sospf.kernel.errors import InputError

ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|(row[ _.-]?)?(index|idx)|row|no\.?|nr\.?|#|unnamed: 0(\.\d+)?)|.*[a-z]I[dD]")
LABEL_NAME = re.compile(r"(.*[ _.-])?(labels?|cluster|class|target|species|group|component|truth)", re.IGNORECASE)
_INDEX_SUFFIX = re.compile(r".*[ _.-](index|idx)", re.IGNORECASE)
_DATE_NAME = re.compile(r"(.*[ _.-])?(date|datetime|timestamp)|date[ _.-].*", re.IGNORECASE)
# With fewer rows, an integer measurement is too often consecutive, or sorted, by chance.
_MIN_COUNTER_ROW_COUNT = 5
_MIN_AMBIGUOUS_ROW_COUNT = 10


@dataclass(frozen=True)
class Table:
    """`points` has one row for each data row. `ignored` maps each excluded column to the reason.

    `keys` holds the other columns, for joining labels. `skipped_lines` are titles, comments and gaps in the data.
    """

    points: np.ndarray
    columns: list[str]
    ignored: dict[str, str] = field(default_factory=dict)
    keys: dict[str, np.ndarray] = field(default_factory=dict)
    skipped_lines: list[int] = field(default_factory=list)

    def format_summary(self) -> str:
        parts = [f"{len(self.points)} rows", f"columns used: {', '.join(self.columns)}"]
        if self.ignored:
            parts.append("ignored: " + ", ".join(f"{name} ({reason})" for name, reason in self.ignored.items()))
        if self.skipped_lines:
            suffix = ", …" * (len(self.skipped_lines) > 10)
            parts.append(f"skipped lines: {', '.join(map(str, self.skipped_lines[:10]))}{suffix}")
        return "; ".join(parts)


def name_columns(header: Sequence[str], width: int) -> list[str]:
    return [(header[index] if index < len(header) else "") or f"column {index + 1}" for index in range(width)]


def find_columns(source: object, names: list[str], requested: Sequence[str | int]) -> list[int]:
    """The indices of the columns with these names or 1-based numbers."""
    indices = {str(index + 1): index for index in range(len(names))} | {name: i for i, name in enumerate(names)}
    for name in map(str, requested):
        if name not in indices:
            raise InputError(f"{source} has no column {name!r}; it has {', '.join(names)}")
        if names.count(name) > 1:
            raise InputError(f"{source} has {names.count(name)} columns named {name!r}; select one by its number")
    return [indices[str(name)] for name in requested]


def is_date_name(name: str) -> bool:
    return bool(_DATE_NAME.fullmatch(name))


def classify_columns(
    source: object, header: Sequence[str], numeric_columns: dict[int, np.ndarray], option: str
) -> dict[int, str]:
    """The role ("id", "labels" or "date") of each numeric column that is not a coordinate.

    Raises InputError, which names `option`, if a column may be an id or a coordinate.
    """
    if len(numeric_columns) == 1:
        return {}
    names, roles = name_columns(header, max(numeric_columns) + 1), {}
    for index, values in numeric_columns.items():
        is_unnamed_index = index == 0 and bool(header) and not header[0]
        role = _classify_column(names[index], values[np.isfinite(values)], index == 0, is_unnamed_index)
        if role == "ambiguous":
            raise InputError(
                f"{source}: {names[index]!r} may be a row id or a measurement; list the columns to use with {option}"
            )
        if role:
            roles[index] = role
    return roles if len(roles) < len(numeric_columns) else {}


def _classify_column(name: str, values: np.ndarray, is_first: bool, is_unnamed_index: bool) -> str:
    if is_date_name(name):
        return "date"
    if not len(values) or (values != np.round(values)).any():
        return "ambiguous" if is_unnamed_index else ""
    if LABEL_NAME.fullmatch(name):
        return "labels"
    steps, sorted_steps = np.diff(values), np.diff(np.sort(values))
    if is_unnamed_index or ID_NAME.fullmatch(name) or (len(values) >= _MIN_COUNTER_ROW_COUNT and (steps == 1).all()):
        return "id"
    if len(values) < _MIN_AMBIGUOUS_ROW_COUNT or not sorted_steps.all():
        return ""
    is_id_like = (sorted_steps == 1).all() or (is_first and (steps > 0).all()) or _INDEX_SUFFIX.fullmatch(name)
    return "ambiguous" if is_id_like else ""
