"""Read one label for each point, and align the labels with the data by id."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sospf.kernel.errors import InputError

from .columns import ID_NAME, LABEL_NAME, find_columns, name_columns
from .grid import SAMPLE_ROW_COUNT, get_modal_width, get_row_widths, read_grid, read_npy
from .layout import find_comments, is_units_row
from .numbers import is_missing, parse_number


def read_labels(
    path: str | Path, row_count: int, keys: Mapping[str, np.ndarray] | None = None, column: str | None = None
) -> np.ndarray:
    """`row_count` labels: integers, or the user's names in an object array. The integer -1 marks an outlier.

    `keys` are the data's non-coordinate columns (`Table.keys`). `column` names or numbers the label column.
    """
    path = Path(path)
    header, cells = _read_label_rows(path, row_count)
    if len(cells) != row_count:
        raise InputError(f"{path} has {len(cells)} labels, but the data has {row_count} rows")
    names = name_columns(header, cells.shape[1])
    id_indices = [index for index, name in enumerate(header) if ID_NAME.fullmatch(name) or not (name or index)]
    if not header and len(names) == 2:
        id_indices = [0]
    label_index = _find_label_column(path, names, id_indices, keys or {}, column)
    labels = _parse_labels(path, cells[:, label_index].tolist())
    if not header and isinstance(labels[0], str) and row_count > 3 and (labels == labels[0]).sum() == 1:
        raise InputError(
            f"{path}: {labels[0]!r} occurs once, and may be a header or a label; "
            "start the file with the header `label`, followed by one label for each data row"
        )
    other_columns = {name: cells[:, index] for index, name in enumerate(names) if index != label_index}
    return labels[_join_rows(path, other_columns, [names[index] for index in id_indices], keys or {}, row_count)]


def _read_label_rows(path: Path, row_count: int) -> tuple[list[str], np.ndarray]:
    if path.suffix.lower() == ".npy":
        return [], read_npy(path).astype(str).reshape(-1, 1)
    grid = read_grid(path)
    cells = grid.cells[~find_comments(grid)] if grid.cells.size else grid.cells
    if len(cells) == 1 and not any(map(LABEL_NAME.fullmatch, cells[0].tolist())):
        return [], cells[0, : get_modal_width(cells), None]
    width = get_modal_width(cells)
    start = 0
    # A title or header has a usual name for labels, or is surplus text that no data row repeats.
    for row in cells[:SAMPLE_ROW_COUNT].tolist():
        strings = [(index, cell) for index, cell in enumerate(row) if cell and parse_number(cell) is None]
        unique = [cell for index, cell in strings if not is_missing(cell) and cell not in cells[start + 1 :, index]]
        is_surplus = len(cells) - start > row_count
        is_title = is_surplus and unique and (len(unique) == len(strings) == sum(map(bool, row)) or not row[width - 1])
        is_filler = row[:width] == ["", "0"] or (start > 0 and is_units_row(row) and not any(map(str.isalpha, row)))
        if not (is_title or (is_surplus and is_filler) or any(map(LABEL_NAME.fullmatch, unique))):
            break
        start += 1
    width = get_row_widths(cells[max(start - 1, 0) :]).max(initial=width)
    headers = cells[:start, :width].tolist()[::-1]
    named_headers = (row for row in headers if any(map(LABEL_NAME.fullmatch, row)))
    return next(named_headers, headers[0] if headers else []), cells[start:, :width]


def _find_label_column(
    path: Path, names: list[str], id_indices: list[int], keys: Mapping[str, np.ndarray], column: str | None
) -> int:
    if column is not None:
        return find_columns(path, names, [column])[0]
    candidates = [index for index, name in enumerate(names) if LABEL_NAME.fullmatch(name)]
    candidates = candidates or [i for i, name in enumerate(names) if i not in id_indices and name not in keys]
    candidates = candidates or [index for index in range(len(names)) if index not in id_indices]
    if not candidates:
        raise InputError(f"{path} has ids ({', '.join(names)}), but no label column")
    if len(candidates) != 1:
        listed = ", ".join(names[index] for index in candidates)
        raise InputError(f"{path}: the labels may be in any of {listed}; select one with --label-column")
    return candidates[0]


def _parse_labels(path: Path, cells: list[str]) -> np.ndarray:
    values = {cell: parse_number(cell) for cell in dict.fromkeys(cells)}
    for cell, value in values.items():
        if is_missing(cell) or (value is not None and not (value.is_integer() and abs(value) < 2**53)):
            raise InputError(f"{path}: label {cells.index(cell) + 1} is {cell!r}, not an integer or a name")
    names = [cell for cell, value in values.items() if value is None]
    if not names:
        return np.array([values[cell] for cell in cells], dtype=int)
    if any(value not in (None, -1) for value in values.values()):
        raise InputError(f"{path}: label {cells.index(names[0]) + 1} is {names[0]!r}, among labels that are numbers")
    reject_ambiguous_names(path, cells)
    return np.array([cell if values[cell] is None else -1 for cell in cells], dtype=object)


def reject_ambiguous_names(source: object, labels: list[Any]) -> None:
    """Raise InputError if two names in `labels` differ only in case, spacing or Unicode form."""
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(label for label in labels if isinstance(label, str)):
        first = spellings.setdefault(_normalize_name(name), name)
        if first != name:
            raise InputError(
                f"{source}: the labels {first!r} (label {labels.index(first) + 1}) and {name!r} (label "
                f"{labels.index(name) + 1}) may be one cluster or two; use one spelling, or distinct names"
            )


def reject_reordered_index(points: Any, labels: Any) -> None:
    """Raise InputError if a Series of `labels` has the index of the DataFrame `points` in another order."""
    if not (isinstance(points, pd.DataFrame) and isinstance(labels, pd.Series)):
        return
    if not points.index.equals(labels.index) and set(points.index) == set(labels.index):
        raise InputError(
            "labels has the index of points in another order; pass labels.loc[points.index] to match by index, "
            "or labels.to_numpy() to match by position"
        )


def _normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _normalize_ids(cells: np.ndarray) -> list[str]:
    """7 and 7.0 are one id. Ids stay strings, because a float would merge long ones."""
    return [cell.removesuffix(".0") for cell in cells.tolist()]


def _join_rows(
    path: Path, columns: dict[str, np.ndarray], id_names: list[str], keys: Mapping[str, np.ndarray], row_count: int
) -> np.ndarray:
    """For each data row, the index of its row in the label file."""
    data_ids = {_normalize_name(name): _normalize_ids(cells) for name, cells in keys.items()}
    for name in sorted(columns, key=lambda name: name not in id_names):
        ids = _normalize_ids(columns[name])
        row_indices = {row_id: index for index, row_id in enumerate(ids)}
        expected = data_ids.get(_normalize_name(name))
        if expected is None and name in id_names:
            expected = next((other for other in data_ids.values() if set(other) == set(ids)), None)
        if expected is None:
            numbers = np.array([parse_number(row_id) for row_id in ids], dtype=float)
            if name in id_names and (np.diff(numbers) < 0).any():
                raise InputError(
                    f"{path}: {name!r} is not in ascending order, and the data has no such column to join on; "
                    "add it to the data, or remove it if the labels are in the data's order"
                )
        elif len(row_indices) == row_count and set(expected) == set(ids):
            return np.array([row_indices[row_id] for row_id in expected])
        elif expected != ids:
            index = next(index for index in range(row_count) if expected[index] != ids[index])
            raise InputError(
                f"{path}: label {index + 1} has {name} {ids[index]!r}, but data row {index + 1} has "
                f"{expected[index]!r}; to be joined, both files must have the same unique values of {name!r}"
            )
    return np.arange(row_count)
