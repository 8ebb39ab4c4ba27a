"""Separate a grid's data rows from its titles, header, units row, comments and footnotes."""

import re
from dataclasses import dataclass

import numpy as np

from sospf.kernel.errors import InputError

from .columns import ID_NAME, LABEL_NAME
from .grid import SAMPLE_ROW_COUNT, Grid, get_modal_width, get_row_widths
from .numbers import DASHES, is_missing, is_numeric, parse_number

_UNIT_SYMBOL = (
    r"(?:[nµμumcdkMG]?(?:m|g|s|l|L|V|A|W|J|N|K|Pa|Hz|mol|eV|B)|°[CF]?|%|h|min|sec|deg|rad|ppm|px|in|ft|lbs?|"
    r"units?|count|pcs|years?|days?|USD|EUR|GBP|[$€£])(?:\^?-?[23²³])?"
)
_UNIT = re.compile(rf"\(.*\)|\[.*\]|{_UNIT_SYMBOL}(?:[/·* ]{_UNIT_SYMBOL})*|1/{_UNIT_SYMBOL}")
_FOOTNOTE = re.compile(r"(?i:sources?|notes?)\b.*|[*©].*|[^\W\d][^:]*: .*|(\S+ ){4}.*")


@dataclass(frozen=True)
class Layout:
    """`header` is empty if there is none. `skipped_lines` are the other lines outside `body`, and the gaps in it."""

    header: list[str]
    body: Grid
    numeric_indices: list[int]
    skipped_lines: list[int]


def find_comments(grid: Grid) -> np.ndarray:
    """A mask of the rows that start with #, or are code fences. `#N/A` is a value, and `#12` beside numbers an id."""
    mask = np.strings.startswith(grid.cells[:, 0], "#")
    for index in np.flatnonzero(mask):
        first, *others = grid.cells[index].tolist()
        mask[index] = not is_missing(first) and (first.split()[0] == "#" or not any(map(is_numeric, others)))
    return mask | np.strings.startswith(grid.cells[:, 0], "```")


def detect_layout(grid: Grid, has_header: bool | None) -> Layout:
    """`has_header` is None to infer it; an ambiguous first row then raises InputError."""
    is_comment = find_comments(grid) if grid.cells.size else np.zeros(0, dtype=bool)
    content = grid.select_rows(~is_comment) if is_comment.any() else grid
    sample = content.cells[:SAMPLE_ROW_COUNT]
    width = get_modal_width(sample)
    rows = sample.tolist()
    numeric_indices = [index for index in range(sample.shape[1]) if _is_numeric_column(sample[:, index].tolist())]
    if not numeric_indices:
        raise InputError(f"{grid.path} has no column of numbers")
    core_indices = [index for index in numeric_indices if index < width] or numeric_indices

    header_index = None if has_header is False else _find_text_header(content, rows, core_indices, width)
    start = header_index or 0
    if header_index is None:
        while start < len(rows) - 1 and width > 1 and _is_title(rows[start], rows[start + 1 :]):
            start += 1
        comments = grid.cells[is_comment & (grid.line_numbers < content.line_numbers[start])]
        header = _parse_comment_header(comments[-1].tolist(), width) if len(comments) else []
        if has_header or (has_header is None and _is_numeric_header(content, rows, start, core_indices)):
            header_index = start
    if header_index is not None:
        header = rows[start][: get_row_widths(sample)[start]]
        # R omits the name of its column of row names.
        if len(header) == width - 1 and header[0] and _has_row_names(rows[start + 1 :], 0 in numeric_indices):
            header = ["", *header]
        start += 1
        start += start < len(rows) and is_units_row(rows[start])

    stop = len(content.cells)
    while stop > start and _is_footnote(content.cells[stop - 1].tolist()):
        stop -= 1
    body = content.select_rows(slice(start, stop))
    if not len(body.cells):
        raise InputError(f"{grid.path} has no rows of numbers")
    header_lines = [] if header_index is None else [content.line_numbers[header_index]]
    skipped_lines = np.setdiff1d(grid.line_numbers, np.append(body.line_numbers, header_lines), assume_unique=True)
    gaps = grid.empty_lines[(body.line_numbers[0] < grid.empty_lines) & (grid.empty_lines < body.line_numbers[-1])]
    return Layout(header, body, numeric_indices, np.union1d(skipped_lines, gaps).tolist())


def _has_row_names(rows: list[list[str]], is_first_numeric: bool) -> bool:
    """Whether the first column is text, or ascending integers."""
    values = np.array([parse_number(row[0]) for row in rows], dtype=float)
    return not is_first_numeric or bool((values == np.round(values)).all() and (np.diff(values) > 0).all())


def _is_numeric_column(cells: list[str]) -> bool:
    """Whether at least half of the values are numbers. Up to 5 leading strings may be titles and names."""
    flags = [is_numeric(cell) for cell in cells if not is_missing(cell)]
    return any(flags) and 2 * sum(flags) >= len(flags) - min(flags.index(True), 5, sum(flags))


def _is_name(cell: str) -> bool:
    return not is_missing(cell) and not is_numeric(cell)


def _is_title(row: list[str], later_rows: list[list[str]]) -> bool:
    """A lone string. Above a column of row names it may be a row without values, so it must read as a sentence."""
    if any(row[1:]) or not _is_name(row[0]):
        return False
    return not _is_name(later_rows[-1][0]) or bool(_FOOTNOTE.fullmatch(row[0])) or row[0].startswith("sep=")


def _is_footnote(row: list[str]) -> bool:
    return bool(_FOOTNOTE.fullmatch(row[0])) and not any(row[1:])


def is_units_row(row: list[str]) -> bool:
    return all(cell in DASHES or (_UNIT.fullmatch(cell) and not is_numeric(cell)) for cell in row)


def _find_text_header(content: Grid, rows: list[list[str]], numeric_indices: list[int], width: int) -> int | None:
    """The index of the row with names, and no numbers, above the numeric columns."""
    header_index, best_count = None, 0
    for index, row in enumerate(rows):
        cells = [row[column_index] for column_index in numeric_indices]
        if all(map(is_numeric, cells)) or is_numeric(row[0]):
            break
        name_count = len(set(filter(_is_name, row)))
        if any(map(is_numeric, cells)) or not any(map(_is_name, cells)) or not any(row[max(width - 2, 0) :]):
            continue
        if width > 1 and not any(row[1:]) and (0 in numeric_indices or content.delimiter not in (" ", "\t")):
            continue
        # Directly below a header, a row with no more names than it is a units row or a damaged data row.
        is_adjacent = header_index is not None and np.diff(content.line_numbers[index - 1 : index + 1])[0] == 1
        if not is_adjacent or name_count > best_count:
            header_index, best_count = index, name_count
    return header_index


def _parse_comment_header(row: list[str], width: int) -> list[str]:
    """The names in a comment such as `numpy.savetxt` writes, if there is one for each column."""
    names = [cell for cell in row if cell]
    names = names[1:] if names[0] == "#" and len(names) > width else [names[0].removeprefix("# "), *names[1:]]
    return names if len(names) == width and row[0].startswith("#") else []


def _is_numeric_header(content: Grid, rows: list[list[str]], start: int, numeric_indices: list[int]) -> bool:
    """Whether the row at `start`, which holds numbers, is a header. Raises InputError if it is ambiguous."""
    first_row = rows[start]
    first_cells = [first_row[index] for index in numeric_indices]
    names = [cell for cell in first_row if cell]
    if any(ID_NAME.fullmatch(cell) or LABEL_NAME.fullmatch(cell) for cell in first_cells):
        return True
    values = np.array([[_parse_either(row[index]) for index in numeric_indices] for row in rows[start:]], dtype=float)
    first, others = values[0], values[1:][np.isfinite(values[1:]).all(axis=1)]
    is_fractional = others != np.round(others)
    # pandas writes 0, 1, 2 above unnamed columns, after an empty cell if it writes the index.
    is_range = len(names) > 1 and names == list(map(str, range(len(names))))
    if is_range and (not first_row[0] or is_fractional.any(axis=0).all()):
        return True
    is_named = np.isfinite(first)
    first, others, is_fractional = first[is_named], others[:, is_named], is_fractional[:, is_named]
    is_ambiguous = is_range or any(map(_is_name, first_cells))
    if len(others) > 1 and len(first) and len(set(first)) == len(first):
        is_outside = (first < others.min(axis=0)) | (first > others.max(axis=0))
        is_distant = abs(first - np.median(others, axis=0)) > 2 * np.ptp(others, axis=0)
        if all(cell.isdigit() for cell in first_cells if cell):
            is_consecutive = len(first) > 1 and (np.diff(first) == 1).all()
            is_ambiguous |= is_distant.all() or (is_fractional.mean(axis=0) > 0.8).all()
            is_ambiguous |= is_consecutive and is_outside.any()
        if len(first) > 2:
            is_ambiguous |= _is_evenly_spaced(first) and not _is_evenly_spaced(others[0])
            is_ambiguous |= is_distant.all() and (np.diff(first) > 0).all()
    if is_ambiguous:
        raise InputError(
            f"{content.format_location(start)}: {', '.join(names[:6])!r} may be a header or a data row; "
            "pass --header or --no-header"
        )
    return False


def _parse_either(cell: str) -> float | None:
    value = parse_number(cell)
    return parse_number(cell, ",") if value is None else value


def _is_evenly_spaced(values: np.ndarray) -> bool:
    return bool(np.allclose(np.diff(values), values[1] - values[0], rtol=1e-9, atol=0))
