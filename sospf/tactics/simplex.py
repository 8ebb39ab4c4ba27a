"""Write a polynomial as a nonnegative combination of others, by the simplex method in exact arithmetic.

The programs are small, and their coefficients span too many orders of magnitude for floats.
"""

import math
from collections.abc import Sequence

from flint import fmpq

from sospf.kernel import Monomial, Polynomial
from sospf.runtime.deadline import check_deadline

_TARGET = -1  # the column of the right-hand side


def find_nonnegative_weights(
    target: Polynomial, columns: Sequence[Polynomial], deadline: float = math.inf
) -> dict[int, fmpq]:
    """Return weights, by index in `columns`, whose combination is `target`, or else minimizes the phase-one slack."""
    table: dict[Monomial, dict[int, fmpq]] = {}
    for index, column in [(_TARGET, target), *enumerate(columns)]:
        for monomial, value in column.terms.items():
            table.setdefault(monomial, {})[index] = -value if target.terms.get(monomial, 0) < 0 else value
    rows = list(table.values())
    basis = [_TARGET] * len(rows)  # at first each row has its own artificial variable
    reduced_costs: dict[int, fmpq] = {}
    for row in rows:
        _add_multiple(reduced_costs, row, fmpq(1))
    while reduced_costs.get(_TARGET):
        check_deadline(deadline)
        # Bland's rule: it cannot cycle, and it prefers the earlier columns.
        entering = min((k for k, cost in reduced_costs.items() if k != _TARGET and cost > 0), default=None)
        if entering is None:
            break
        _, _, leaving = min(
            (row.get(_TARGET, 0) / row[entering], basis[r], r) for r, row in enumerate(rows) if row.get(entering, 0) > 0
        )
        pivot = rows[leaving] = {index: value / rows[leaving][entering] for index, value in rows[leaving].items()}
        basis[leaving] = entering
        for row in (*rows, reduced_costs):
            if row is not pivot and entering in row:
                _add_multiple(row, pivot, -row[entering])
    return {index: row[_TARGET] for index, row in zip(basis, rows, strict=True) if index >= 0 and _TARGET in row}


def _add_multiple(row: dict[int, fmpq], other: dict[int, fmpq], factor: fmpq) -> None:
    for index, value in other.items():
        if total := row.get(index, 0) + factor * value:
            row[index] = total
        else:
            del row[index]
