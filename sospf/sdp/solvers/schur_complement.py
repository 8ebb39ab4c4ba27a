"""The Newton system of the interior-point solver, reduced to one unknown a moment.

Clarabel factorises a square over each block's n(n+1)/2 entries. A Gram matrix has far fewer moments than entries,
so the Schur complement M[r, s] = ⟨A_r, W·A_s·W⟩ is much the smaller matrix.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.sdp.problem import BlockSdp, get_triangle_indices

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LARGE_BLOCK = 36  # From here on, the sparsity of A_r pays for a loop over blocks.
_CHUNK = 400_000  # Numbers handled at once, to stay in cache.
_SINGLE_ROW_BLOCK = 110  # From this size, transposing a chunk costs more than a call for each row.
_TALL_BLOCK_SIZE, _TALL_BLOCK_ROWS = 20, 600  # A block with both counts as large, too.
_MIN_FACTORED_DENSITY = 1.9  # Coefficients for each entry of a block.
_ALWAYS_DENSE = 400
_NUMPY_ROWS = 120  # Up to here, factorising for every solve costs less than importing SciPy.
_RIDGE = 1e-14  # Both let dependent equations and free variables through. Refinement takes their effect out.
_FREE_RIDGE = 1e-10


class Incidence:
    """Which rows each block occurs in. It gives the cost of an iteration before anything large is built."""

    def __init__(self, sdp: BlockSdp) -> None:
        layout = sdp.layout
        self.in_block = sdp.columns < layout.packed
        self.owner = layout.entries[0][sdp.columns[self.in_block]]
        pairs, position = np.unique(self.owner * sdp.constraint_count + sdp.rows[self.in_block], return_inverse=True)
        self.rows: IntArray = pairs % max(sdp.constraint_count, 1)
        self.counts: IntArray = np.bincount(pairs // max(sdp.constraint_count, 1), minlength=len(layout.sizes))
        self.first: IntArray = np.cumsum(self.counts) - self.counts
        self.local_row = position - self.first[self.owner]
        self.order = sdp.constraint_count + layout.free
        counts, sizes = self.counts.astype(float), layout.sizes.astype(float)
        self.entries = float(counts @ counts)
        # Factorising takes a cube for each block's rows, and about one more for the rows that many blocks share.
        shared = float((np.bincount(self.rows) > 4).sum())
        sparse_work = float((counts**3).sum()) + min(shared, 20 * counts.max(initial=0)) ** 3
        self.dense = self.order <= _ALWAYS_DENSE or self.order**3 < 15 * sparse_work
        # In nanoseconds, roughly.
        factorising = self.order**3 / 50 if self.dense else sparse_work / 4
        self.work = factorising + 20 * self.entries + 8 * float(counts @ sizes**2)

    @cached_property
    def _sorted_triplets(self) -> tuple[IntArray, IntArray, IntArray]:
        order = np.argsort(self.owner, kind="stable")
        starts = np.searchsorted(self.owner[order], np.arange(len(self.counts) + 1))
        return order, np.flatnonzero(self.in_block)[order], starts

    def select_triplets(self, block: int) -> tuple[IntArray, IntArray]:
        """Return the indices of the triplets of `block`: in `owner`, and in the SDP."""
        order, triplets, starts = self._sorted_triplets
        span = slice(starts[block], starts[block + 1])
        return order[span], triplets[span]


class _SmallBlocks:
    """Blocks of one size with about as many rows each, held as dense matrices A_r."""

    def __init__(self, sdp: BlockSdp, incidence: Incidence, blocks: IntArray) -> None:
        layout = sdp.layout
        self.size, height = int(layout.sizes[blocks[0]]), int(incidence.counts[blocks].max())
        self.members = np.searchsorted(np.flatnonzero(layout.sizes == self.size), blocks)
        slots = np.minimum(np.arange(height), incidence.counts[blocks, None] - 1)  # Padding repeats a row, with zeros.
        self.rows = incidence.rows[incidence.first[blocks, None] + slots]
        ours = np.isin(incidence.owner, blocks)
        columns, halves = sdp.columns[incidence.in_block][ours], sdp.values[incidence.in_block][ours] / 2
        self.matrices = np.zeros((len(blocks), height, self.size, self.size))
        place = np.searchsorted(blocks, incidence.owner[ours]), incidence.local_row[ours]
        np.add.at(self.matrices, (*place, layout.entries[1][columns], layout.entries[2][columns]), halves)
        self.matrices = self.matrices + self.matrices.mT

    def compute_contribution(self, factors: FloatArray) -> FloatArray:
        count, height, size, _ = self.matrices.shape
        factors = factors[self.members]
        half = (self.matrices.reshape(count, -1, size) @ factors).reshape(self.matrices.shape)
        scaled = (half.mT.reshape(count, -1, size) @ factors).reshape(count, height, -1)
        return scaled @ scaled.mT


class LargeBlock:
    """One block, in which W·A_r·W is a sum of a few outer products.

    If the block multiplies a polynomial, its A_r are combinations of far sparser matrices, one for each monomial of
    the quadratic form. The products are then formed for those, and `_combinations` maps the result back.
    """

    def __init__(self, sdp: BlockSdp, incidence: Incidence, block: int) -> None:
        from scipy.sparse import csr_array

        layout = sdp.layout
        self.size, height = int(layout.sizes[block]), int(incidence.counts[block])
        self.member = int((layout.sizes[:block] == self.size).sum())
        self.rows = incidence.rows[None, incidence.first[block] : incidence.first[block] + height]
        ours, triplets = incidence.select_triplets(block)
        columns, values = sdp.columns[triplets], sdp.values[triplets]
        shape = height, int(layout.starts[block + 1] - layout.starts[block])
        packed = csr_array((values, (incidence.local_row[ours], columns - layout.starts[block])), shape=shape)
        self._combinations, packed = _factor_parallel_columns(packed)
        height = packed.shape[0]
        i, j = (side[packed.indices] for side in get_triangle_indices(self.size))
        half = csr_array((packed.data / 2, i * self.size + j, packed.indptr), shape=(height, self.size**2))
        self.matrix = half + csr_array((packed.data / 2, j * self.size + i, packed.indptr), shape=half.shape)
        lengths = np.diff(packed.indptr)
        self.chunks = []
        chunk_count = height if self.size >= _SINGLE_ROW_BLOCK else min(height, 1 + height * self.size**2 // _CHUNK)
        for rows in np.array_split(np.argsort(lengths), chunk_count):
            slots = np.arange(lengths[rows].max())
            places = np.minimum(packed.indptr[rows, None] + slots, packed.nnz - 1)
            self.chunks.append((rows, i[places], j[places], packed.data[places] * (slots < lengths[rows, None])))

    def compute_contribution(self, factors: FloatArray) -> FloatArray:
        scaling = factors[self.member] @ factors[self.member].T
        result = np.empty((self.matrix.shape[0],) * 2)
        for rows, i, j, values in self.chunks:
            products = (scaling[i] * values[:, :, None]).mT @ scaling[j]
            result[rows] = (self.matrix @ products.reshape(len(rows), -1).T).T
        return result if self._combinations is None else self._combinations @ (self._combinations @ result).T


def _factor_parallel_columns(matrix: csr_array) -> tuple[csr_array | None, csr_array]:
    """Return G and H with `matrix` = G·H and one entry in each column of H, or (None, `matrix`) if H is no sparser."""
    from scipy.sparse import csr_array

    if matrix.nnz < _MIN_FACTORED_DENSITY * matrix.shape[1]:
        return None, matrix
    columns = matrix.tocsc()
    columns.eliminate_zeros()
    used = np.flatnonzero(np.diff(columns.indptr))
    leading = columns.data[columns.indptr[used]]
    normalized = columns[:, used].multiply(1 / leading).tocsc()
    hashes = normalized.T @ np.random.default_rng(0).random(matrix.shape[0])
    _, first, groups = np.unique(hashes, return_index=True, return_inverse=True)
    combinations = normalized[:, first]
    if len(first) > 2 * matrix.shape[0] or (combinations[:, groups] != normalized).nnz:
        return None, matrix
    return combinations.tocsr(), csr_array((leading, (groups, used)), shape=(len(first), matrix.shape[1]))


class NewtonSystem:
    """[[M, F], [Fᵀ, 0]], where F holds the columns of the free variables."""

    def __init__(self, sdp: BlockSdp) -> None:
        layout, incidence = sdp.layout, Incidence(sdp)
        self.constraint_count, self.order, self.dense = sdp.constraint_count, incidence.order, incidence.dense
        is_tall = (layout.sizes >= _TALL_BLOCK_SIZE) & (incidence.counts >= _TALL_BLOCK_ROWS)
        used, large = incidence.counts > 0, (layout.sizes >= _LARGE_BLOCK) | is_tall
        self.parts: list[_SmallBlocks | LargeBlock] = [
            LargeBlock(sdp, incidence, int(block)) for block in np.flatnonzero(used & large)
        ]
        kinds = 100 * layout.sizes + np.log2(np.maximum(incidence.counts, 4) - 0.5).astype(int)
        for kind in set(kinds[used & ~large].tolist()):
            self.parts.append(_SmallBlocks(sdp, incidence, np.flatnonzero((kinds == kind) & used)))
        free = ~incidence.in_block
        self.border = sdp.rows[free], sdp.columns[free] - layout.packed + sdp.constraint_count, sdp.values[free]
        rows, columns, _ = self.border
        # A part of one block that covers the whole dense matrix is added to it without indices.
        self.full_parts = [part for part in self.parts if self.dense and part.rows.shape == (1, self.order)]
        self.parts = [part for part in self.parts if part not in self.full_parts]
        places = [(part.rows[:, :, None] * self.order + part.rows[:, None, :]).ravel() for part in self.parts]
        diagonal = np.arange(self.order) * (self.order + 1)
        self.entry_indices = np.concatenate([*places, rows * self.order + columns, columns * self.order + rows])
        self.ridge = np.where(np.arange(self.order) < self.constraint_count, _RIDGE, -_FREE_RIDGE)
        if self.dense:
            self.diagonal, self.length = diagonal, self.order**2
        else:
            self._build_sparse_pattern(diagonal)

    def _build_sparse_pattern(self, diagonal: IntArray) -> None:
        """Choose the elimination order, and store the entries in the CSC order of the permuted matrix."""
        from scipy.sparse import csc_array

        from .factorization import find_elimination_order

        pattern, indices = np.unique(np.concatenate([diagonal, self.entry_indices]), return_inverse=True)
        self.length = len(pattern)
        # Each value is the index of its entry, so permuting the matrix also gives the entries' new order.
        matrix = csc_array((np.arange(self.length), np.divmod(pattern, self.order)))
        # A free variable that is eliminated early has its ridge as the pivot, at a cost of ten digits.
        # So they come last, unless they are so many that the fill-in would dominate.
        free_count = self.order - self.constraint_count
        are_few = free_count * min(10 * np.sqrt(self.order), self.constraint_count) <= len(self.entry_indices) / 2
        self.permutation = find_elimination_order(matrix, free_count if are_few else 0)
        permuted = matrix[self.permutation][:, self.permutation].sorted_indices()
        self.row_indices, self.column_starts = permuted.indices, permuted.indptr
        indices = np.argsort(permuted.data)[indices]
        self.diagonal, self.entry_indices = indices[: self.order], indices[self.order :]

    def build_solver(self, factors: dict[int, FloatArray]) -> Callable[[FloatArray], FloatArray]:
        """The solution map for the scalings W = G·Gᵀ, given the stacks of G by block size."""
        rows, columns, border = self.border
        parts = [part.compute_contribution(factors[part.size]).ravel() for part in self.parts]
        values = np.concatenate([*parts, border, border])
        entries = np.bincount(self.entry_indices, values, self.length).astype(float, copy=False)
        for part in self.full_parts:
            entries += part.compute_contribution(factors[part.size]).ravel()
        diagonal = entries[self.diagonal]
        weights = np.where(diagonal > 0, diagonal, diagonal[diagonal > 0].min(initial=1.0))
        lengths = np.bincount(columns, border**2 / weights[rows], self.order)[self.constraint_count :]
        weights[self.constraint_count :] = np.where(lengths > 0, lengths, 1.0)
        entries[self.diagonal] += self.ridge * weights
        scale = weights**-0.5
        solve = self._factorise_dense(entries, scale) if self.dense else self._factorise_sparse(entries, scale)
        return lambda rhs: scale * solve(scale * rhs)

    def _factorise_dense(self, entries: FloatArray, scale: FloatArray) -> Callable[[FloatArray], FloatArray]:
        matrix = entries.reshape(self.order, self.order)
        matrix *= scale
        matrix *= scale[:, None]
        if self.order <= _NUMPY_ROWS:
            return partial(np.linalg.solve, matrix)
        from scipy.linalg import lapack

        factors, pivots, _ = lapack.dgetrf(matrix.T, overwrite_a=True)
        return lambda rhs: lapack.dgetrs(factors, pivots, rhs)[0]

    def _factorise_sparse(self, entries: FloatArray, scale: FloatArray) -> Callable[[FloatArray], FloatArray]:
        from scipy.sparse import csc_array

        from .factorization import factorise_permuted

        scale = scale[self.permutation]
        entries *= scale[self.row_indices]
        entries *= np.repeat(scale, np.diff(self.column_starts))
        return factorise_permuted(csc_array((entries, self.row_indices, self.column_starts)), self.permutation)
