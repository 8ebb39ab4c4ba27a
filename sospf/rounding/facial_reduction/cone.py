"""The exact homogeneous form of a Gram program: the semidefinite points of a subspace with integer equations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.algebra.integer_matrices import (
    IntegerMatrix,
    multiply_matrices,
    orthonormalize_rows,
    select_independent_rows,
    split_mantissas,
)
from sospf.sdp.problem import Layout, get_packed_positions, get_triangle_indices

_WELL_SCALED_BITS = 6
_REWEIGHTINGS = 6


@dataclass(frozen=True)
class ConeBlock:
    """One semidefinite matrix X. It adds basisᵀ·X·basis to the Gram matrix of block `source`.

    Entry (i, j) of X is expected near 2^(exponents[i] + exponents[j]), and floats see it divided by that.
    """

    source: int
    basis: IntegerMatrix
    exponents: IntArray
    equations: IntegerMatrix  # A row an equation, a column for each entry of the upper triangle, counted once.

    @property
    def size(self) -> int:
        return len(self.basis)

    def change_basis(self, rows: IntegerMatrix, exponents: IntArray) -> ConeBlock:
        """The part with X = rowsᵀ·X'·rows. With fewer rows than its size, that is a face."""
        count, size, new = len(self.equations), self.size, len(rows)
        if not new:
            return ConeBlock(self.source, self.basis[:0], exponents, self.equations[:, :0])
        used = np.flatnonzero((self.equations != 0).any(axis=1))
        half = multiply_matrices(self.equations[used][:, get_packed_positions(size)].reshape(-1, size), rows.T)
        both = multiply_matrices(half.reshape(len(used), size, new).transpose(0, 2, 1).reshape(-1, size), rows.T)
        equations = np.zeros((count, new * (new + 1) // 2), dtype=both.dtype)
        equations[used] = both.reshape(len(used), new, new)[(slice(None), *get_triangle_indices(new))]
        return ConeBlock(self.source, multiply_matrices(rows, self.basis), exponents, equations)


def create_full_part(source: int, size: int, equations: IntegerMatrix) -> ConeBlock:
    """A block itself as a part."""
    return ConeBlock(source, np.eye(size, dtype=np.int64), np.zeros(size, dtype=np.int64), equations)


class Cone:
    """Parts in order of size, whose equations are independent. In each `required` set some source must be nonzero."""

    def __init__(self, parts: Sequence[ConeBlock], required: Sequence[frozenset[int]]) -> None:
        parts = sorted(parts, key=lambda part: part.size)
        self.required = required
        self.layout = Layout([part.size for part in parts])
        self.equations = select_independent_rows(np.hstack([part.equations for part in parts]))
        bounds = self.layout.starts.tolist()
        self.parts = [
            replace(part, equations=self.equations[:, start:stop])
            for part, start, stop in zip(parts, bounds, bounds[1:], strict=False)
        ]

    @cached_property
    def _basis_indices(self) -> tuple[IntArray, IntArray]:
        """The two basis elements of each column, numbered through all parts."""
        block, i, j = self.layout.entries
        first = (np.cumsum(self.layout.sizes) - self.layout.sizes)[block]
        return first + i, first + j

    @property
    def shifts(self) -> IntArray:
        """The expected binary size of each packed entry."""
        exponents = np.concatenate([part.exponents for part in self.parts])
        return exponents[self._basis_indices[0]] + exponents[self._basis_indices[1]]

    @cached_property
    def weighted_equations(self) -> IntegerMatrix:
        """The equations on the packed entries."""
        return self.equations * self.layout.multiplicity.astype(np.int64)

    @cached_property
    def float_equations(self) -> FloatArray:
        """Orthonormal equations on the packed entries, each divided by its expected size."""
        return orthonormalize_rows(self.weighted_equations, self.shifts)

    def balance_exponents(self) -> None:
        """Sets the exponents so that the terms of each equation are alike in size, by least squares on logarithms.

        This undoes any rescaling of the variables or the polynomials. A term far below the others of its equation
        says little, since those can cancel, so it loses its weight in the next fit.
        """
        rows, columns = np.nonzero(self.equations)
        mantissas, exponents = split_mantissas(self.equations[rows, columns])
        logs = exponents + np.log2(np.abs(mantissas))
        height, count = len(self.equations), int(self.layout.sizes.sum())
        left, right = (end[columns] for end in self._basis_indices)
        ends, weights, fitted = np.r_[left, right], np.ones(len(rows)), np.zeros(count)
        for step in range(_REWEIGHTINGS):
            totals = np.bincount(rows, weights, height)
            means = (np.bincount(rows, weights * logs, height) / totals)[rows]
            if step == 0 and np.abs(logs - means).max(initial=0) <= _WELL_SCALED_BITS:
                return
            twice = np.r_[weights, weights]
            pairs = np.bincount(left * count + right, weights, count * count).reshape(count, count)
            in_rows = np.bincount(np.r_[rows, rows] * count + ends, twice, height * count).reshape(height, count)
            normal = pairs + pairs.T + np.diag(in_rows.sum(axis=0) + 1e-9) - (in_rows.T / totals) @ in_rows
            fitted = np.linalg.solve(normal, -np.bincount(ends, twice * np.tile(logs - means, 2), count))
            sizes = logs + fitted[left] + fitted[right]
            deficits = (np.bincount(rows, weights * sizes, height) / totals)[rows] - sizes
            if step == 0 and deficits.max() < _WELL_SCALED_BITS:
                break
            weights = 1 / np.maximum(deficits / 2, 1) ** 3
        pieces = np.split(np.rint(fitted).astype(np.int64), np.cumsum(self.layout.sizes)[:-1])
        self.parts = [replace(part, exponents=piece) for part, piece in zip(self.parts, pieces, strict=True)]

    def is_met_by(self, sources: set[int]) -> bool:
        return all(group & sources for group in self.required)
