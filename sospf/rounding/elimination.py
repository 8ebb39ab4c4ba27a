"""Sparse Gaussian elimination over the rationals."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Container, MutableSequence
from itertools import chain

from flint import fmpq

from sospf.runtime.deadline import check_deadline

Row = dict[int, fmpq]


class Elimination:
    """Solves the equations row·x = 0 for as many of the given columns as possible. It takes over the rows.

    A column that occurs in few rows goes first, so the many Gram entries that lie in one equation cost nothing.
    `remaining` holds the equations that are left, in the other columns.
    """

    def __init__(self, rows: list[Row], columns: Container[int], deadline: float) -> None:
        self._pivots: list[tuple[int, Row]] = []
        holders: dict[int, set[int]] = defaultdict(set)
        counts = Counter(chain.from_iterable(rows))
        for index, row in enumerate(rows):
            own = next((column for column in row if counts[column] == 1 and column in columns), None)
            if own is not None:
                self._pivots.append((own, row))
                rows[index] = {}
            for column in rows[index]:
                if column in columns:
                    holders[column].add(index)
        pending = [(len(indices), column) for column, indices in holders.items()]
        heapq.heapify(pending)
        while pending:
            count, column = heapq.heappop(pending)
            indices = holders[column]
            if count != len(indices) or not count:
                continue
            check_deadline(deadline)
            chosen = _steady_row(rows, indices, column) if count > 1 else next(iter(indices))
            pivot, rows[chosen] = rows[chosen], {}
            self._pivots.append((column, pivot))
            for index in indices - {chosen}:
                row = rows[index]
                ratio = row[column] / pivot[column]
                for other, value in pivot.items():
                    if total := row.pop(other, 0) - ratio * value:
                        row[other] = total
                    if other in holders:
                        (holders[other].add if total else holders[other].discard)(index)
            for other in pivot:
                if other in holders:
                    holders[other].discard(chosen)
                    if holders[other]:
                        heapq.heappush(pending, (len(holders[other]), other))
        self.remaining = [row for row in rows if row]

    def back_substitute(self, values: MutableSequence[fmpq]) -> None:
        """Overwrites the eliminated unknowns, so that every equation holds if the remaining ones do."""
        zero = fmpq(0)
        for column, row in reversed(self._pivots):
            values[column] = zero
            values[column] = -sum([value * values[other] for other, value in row.items()], zero) / row[column]


def _steady_row(rows: list[Row], indices: set[int], column: int) -> int:
    """The shortest row among those where the column is not small, since a small pivot magnifies rounding."""
    least = max(abs(rows[index][column]) for index in indices) / 4
    return min((len(rows[index]), index) for index in indices if abs(rows[index][column]) >= least)[1]
