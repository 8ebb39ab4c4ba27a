"""Read points from a file or a DataFrame, one point for each data row."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sospf.kernel.errors import InputError

from .columns import Table, classify_columns, find_columns, is_date_name, name_columns
from .grid import SAMPLE_ROW_COUNT, Grid, get_modal_width, get_row_widths, read_grid, read_npy
from .layout import detect_layout
from .numbers import detect_decimal_mark, is_missing, is_numeric, parse_column, parse_number

_SUMMARY_NAME = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|std\.?( ?dev\.?)?|stdev|sd|standard deviation|variance|"
    r"minimum|maximum|count):?",
    re.IGNORECASE,
)
_SUMMARY_ROW_COUNT = 10


def read_table(
    path: str | Path,
    columns: Sequence[str] | None = None,
    *,
    has_header: bool | None = None,
    decimal_mark: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read the `columns` with these names or 1-based numbers; by default, all that hold measurements."""
    path = Path(path)
    if path.suffix.lower() == ".npy":
        return _read_npy_table(path, columns)
    grid = read_grid(path, sheet)
    if decimal_mark != "." and _may_be_one_column(grid):
        raise InputError(
            f"{path} may hold two columns of integers, or one with decimal commas: "
            "pass --decimal . for two columns, or save the one column with decimal points"
        )
    layout = detect_layout(grid, has_header)
    body = layout.body
    width = max(get_modal_width(body.cells[:SAMPLE_ROW_COUNT]), len(layout.header))
    names = name_columns(layout.header, width)
    row_widths = get_row_widths(body.cells)
    if row_widths.max() > width:
        index = int(np.argmax(row_widths > width))
        raise InputError(f"{body.format_location(index)}: {row_widths[index]} cells, but the table has {width} columns")

    indices = find_columns(path, names, columns) if columns else [i for i in layout.numeric_indices if i < width]
    if not indices:
        raise InputError(f"{path} has no column of numbers")
    decimal_mark = decimal_mark or detect_decimal_mark(body, [i for i in indices if not is_date_name(names[i])])
    values = {index: parse_column(body.cells[:, index], decimal_mark) for index in indices}
    ignored = {}
    if not columns:
        roles = classify_columns(path, layout.header, values, "--columns")
        indices = [index for index in indices if index not in roles]
        ignored = {
            names[index]: roles.get(index) or ("text" if (body.cells[:, index] != "").any() else "empty")
            for index in range(width)
            if index not in indices
        }
    points = np.column_stack([values[index] for index in indices])
    keys = {names[index]: body.cells[:, index].copy() for index in range(width) if index not in indices}
    _reject_summary_rows(body, points, keys)
    if np.isnan(points).any():
        row_index, index = np.argwhere(np.isnan(points))[0].tolist()
        cell = body.cells[row_index, indices[index]]
        cause = "missing value" if is_missing(cell) else f"{cell[:40]!r} is not a finite number"
        if any(parse_number(cell, mark) is not None for mark in ".,"):
            cause += f" with the decimal mark {decimal_mark!r}"
        raise InputError(
            f"{body.format_location(row_index)}, {names[indices[index]]}: {cause}; correct it or remove the row"
        )
    return Table(points, [names[index] for index in indices], ignored, keys, layout.skipped_lines)


def select_coordinates(data: Any, columns: Sequence[str | int] | None = None) -> Any:
    """The coordinate columns of a DataFrame, by the rule for files, with a warning that lists the others.

    Any other `data` is returned unchanged.
    """
    if not isinstance(data, pd.DataFrame):
        if columns is not None:
            raise InputError(f"columns applies to a DataFrame, not to {type(data).__name__}")
        return data
    names = list(map(str, data.columns))
    if columns is not None:
        return data.iloc[:, find_columns("the DataFrame", names, columns)]
    values = {index: _convert_series(data.iloc[:, index]) for index in range(len(names))}
    numeric_columns = {index: column for index, column in values.items() if column is not None}
    if not numeric_columns:
        raise InputError("the DataFrame has no column of numbers")
    roles = {index: "not numeric" for index in values if index not in numeric_columns}
    roles |= classify_columns(
        "the DataFrame", names, numeric_columns, "`columns` of RobustClustering, or pass them as an array"
    )
    if roles:
        ignored = ", ".join(f"{names[index]} ({roles[index]})" for index in sorted(roles))
        warnings.warn(f"ignored columns: {ignored}", stacklevel=3)
    return data.iloc[:, [index for index in values if index not in roles]]


def _convert_series(series: pd.Series) -> np.ndarray | None:
    """The values as floats, with NaN for the invalid ones, or None if the column is empty or mostly not numeric."""
    if series.dtype.kind in "mM":
        return None
    if series.dtype.kind not in "biuf":
        present_count = series.count()
        series = pd.to_numeric(series.astype(str), errors="coerce")
        if 2 * series.count() < present_count:
            return None
    return series.to_numpy(dtype=float, na_value=np.nan) if series.count() else None


def _read_npy_table(path: Path, columns: Sequence[str] | None) -> Table:
    values = read_npy(path)
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or not values.size:
        raise InputError(f"{path}: expected a matrix of real numbers, found {values.dtype} of shape {values.shape}")
    values = values.reshape(len(values), -1)
    names = name_columns([], values.shape[1])
    indices = find_columns(path, names, columns) if columns else list(range(len(names)))
    points = np.ascontiguousarray(values[:, indices], dtype=float)
    if not np.isfinite(points).all():
        i, j = np.argwhere(~np.isfinite(points))[0]
        raise InputError(f"{path}, row {i + 1}, {names[indices[j]]}: missing or infinite value ({points[i, j]})")
    return Table(points, [names[index] for index in indices])


def _may_be_one_column(grid: Grid) -> bool:
    """Whether lines such as 1,05 are below a single name, or have a leading zero after the comma."""
    if grid.delimiter != "," or not grid.cells.size:
        return False
    lines = [",".join(row).rstrip(",") for row in grid.cells[:SAMPLE_ROW_COUNT].tolist()]
    pairs = [re.fullmatch(r"-?\d+,(\d+)", line) for line in lines if "," in line]
    has_single_name = "," not in lines[0] and not is_numeric(lines[0])
    has_leading_zero = any(pair and re.match(r"0\d", pair[1]) for pair in pairs)
    return bool(pairs) and all(pairs) and (has_single_name or has_leading_zero)


def _reject_summary_rows(body: Grid, points: np.ndarray, keys: dict[str, np.ndarray]) -> None:
    """Raise InputError if a trailing row is named like a statistic, or the last row is the sum of the others."""
    for index in range(max(len(points) - _SUMMARY_ROW_COUNT, 0), len(points)):
        for column in keys.values():
            # A repeated value, such as the rating "average", is a category. Min and Max are also given names.
            is_extremum = {cell.lower() for cell in column[index : index + 2]} == {"min", "max"}
            if (is_extremum or _SUMMARY_NAME.fullmatch(column[index])) and (column == column[index]).sum() == 1:
                raise InputError(f"{body.format_location(index)}: {column[index]!r} marks a summary row; remove it")
    is_total = np.allclose(points[:-1].sum(axis=0), points[-1], rtol=1e-9, atol=0)
    if is_total and (np.count_nonzero(points[:-1], axis=0) > 3).any():
        raise InputError(f"{body.format_location(-1)}: a summary row, the sum of the rows above it; remove it")
