"""Round float tensors to rationals that meet affine tensor equations exactly, by correcting a few entries."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.kernel import Evaluator, Formula, Index, RationalArray, Symbol

from .elimination import Elimination, Row

_ROUNDING_BITS = 34
_MIN_CANDIDATES = 3  # entries of each term in each row


class _LinearTerm(NamedTuple):
    """Row r of an equation has the term `coefficients[r, k]` times the entry of `unknown` numbered `entries[r, k]`."""

    unknown: Symbol
    coefficients: np.ndarray  # integers
    entries: np.ndarray  # flat indices; a symmetric pair has the smaller one


class _Linearizer(Evaluator):
    def iterate_terms(self, formula: Formula, unknowns: Sequence[Symbol]) -> Iterator[tuple[_LinearTerm, int]]:
        """Yield each term of `formula` that has one of `unknowns`, with its denominator."""
        terms, denominator = self._contract_terms(formula.polynomial, formula.indices, unknowns)
        for factor, occurrences in terms:
            for unknown, at in occurrences:
                axes = tuple(dict.fromkeys([*formula.indices, *at]))
                shape = [self.sizes[index.set] for index in axes]
                grids = dict(zip(axes, np.indices(shape, sparse=True), strict=True))
                row_count = math.prod(shape[: len(formula.indices)])
                tables = (np.array(factor.entries, dtype=object), factor.indices), (self._number_entries(unknown), at)
                arrays = [
                    np.broadcast_to(self._select(*table, grids), shape).reshape(row_count, -1) for table in tables
                ]
                yield _LinearTerm(unknown, *arrays), denominator

    def _select(self, table: np.ndarray, at: Sequence[Index], grids: Mapping[Index, np.ndarray]) -> np.ndarray:
        return np.asarray(table.reshape([self.sizes[i.set] for i in at])[(*(grids[i] for i in at), ...)])

    def _number_entries(self, unknown: Symbol) -> np.ndarray:
        shape = [self.sizes[name] for name in unknown.sets]
        numbers = np.arange(math.prod(shape)).reshape(shape)
        return np.minimum(numbers, numbers.mT) if unknown.symmetric else numbers


def round_tensors(
    equations: Sequence[Formula],
    sizes: Mapping[str, int],
    data: Mapping[Symbol, RationalArray],
    tensors: Mapping[Symbol, FloatArray],
    freedom: Mapping[Symbol, FloatArray],
    deadline: float,
) -> dict[Symbol, RationalArray]:
    """Round `tensors`, which meet `equations` in floats. Only entries with positive `freedom` are corrected.

    The result meets the equations unless those entries do not suffice. An equation with bound symbols is ignored.
    """
    rounded = {symbol: _round_tensor(tensor) for symbol, tensor in tensors.items()}
    evaluator, generator = _Linearizer(sizes, {**data, **rounded}), np.random.default_rng(0)
    equations = [equation for equation in equations if not equation.symbols]
    terms = [list(evaluator.iterate_terms(equation, list(tensors))) for equation in equations]
    # Column 0 holds the residuals, and each other column is an entry that may be corrected.
    columns = {symbol: np.zeros(tensor.size, dtype=np.int64) for symbol, tensor in tensors.items()}
    for term, _ in (pair for group in terms for pair in group):
        scores = np.ravel(freedom[term.unknown])[term.entries] * (term.coefficients != 0)
        # All rows prefer the same points, so that the blocks of a matrix equation share one determinant.
        scores = scores * generator.uniform(0.5, 1, scores.shape[1])
        count = min(_MIN_CANDIDATES + math.isqrt(len(scores)), scores.shape[1])
        chosen = np.arange(len(scores))[:, None], np.argpartition(-scores, count - 1, axis=1)[:, :count]
        columns[term.unknown][term.entries[chosen][scores[chosen] > 0]] = 1
    column_count = 1
    for numbers in columns.values():
        numbers[:] = numbers * (column_count - 1 + numbers.cumsum())
        column_count += np.count_nonzero(numbers)
    rows: list[Row] = []
    for equation, group in zip(equations, terms, strict=True):
        residuals, denominator = evaluator.evaluate_entries(equation.polynomial, equation.indices)
        block: list[Row] = [defaultdict(fmpq, {0: fmpq(residual, denominator)}) for residual in residuals]
        for term, denominator in group:
            numbers = columns[term.unknown][term.entries]
            for row, k in np.argwhere(numbers).tolist():
                block[row][int(numbers[row, k])] += fmpq(term.coefficients[row, k], denominator)
        rows += ({column: value for column, value in row.items() if value} for row in block)
    corrections = [fmpq(1), *[fmpq(0)] * (column_count - 1)]
    # A correction may have a long denominator. An entry of a tensor over the largest set is in few blocks.
    largest_set = max(sizes, key=sizes.__getitem__, default=None)
    preferred = {
        k for symbol, numbers in columns.items() if largest_set in symbol.sets for k in numbers[numbers > 0].tolist()
    }
    elimination = Elimination(rows, preferred, deadline)
    Elimination(elimination.remaining, range(1, column_count), deadline).back_substitute(corrections)
    elimination.back_substitute(corrections)
    return {symbol: _correct_entries(symbol, array, columns[symbol], corrections) for symbol, array in rounded.items()}


def _round_tensor(tensor: FloatArray) -> RationalArray:
    exponent = math.frexp(abs(tensor).max())[1] - _ROUNDING_BITS
    numerators = np.rint(np.ldexp(tensor, -exponent)).astype(np.int64).ravel().tolist()
    if exponent > 0:
        return RationalArray(tensor.shape, [numerator << exponent for numerator in numerators])
    return RationalArray(tensor.shape, numerators, 1 << -exponent)


def _correct_entries(
    symbol: Symbol, array: RationalArray, columns: np.ndarray, corrections: Sequence[fmpq]
) -> RationalArray:
    changes = {entry: corrections[columns[entry]] for entry in np.flatnonzero(columns).tolist()}
    denominator = math.lcm(array.denominator, *(int(change.q) for change in changes.values()))
    numerators = np.array(array.numerators, dtype=object) * (denominator // array.denominator)
    for entry, change in changes.items():
        numerators[entry] += int((change * denominator).p)
    if symbol.symmetric:
        numerators = numerators.reshape(array.shape)
        numerators = np.where(np.tri(array.shape[-1], dtype=bool), numerators.mT, numerators)
    return RationalArray(array.shape, numerators.ravel().tolist(), denominator)
