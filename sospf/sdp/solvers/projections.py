"""The two projections of the splitting solver: on the equations, and on the PSD blocks.

Both act on scaled vectors, in which off-diagonal entries carry √2 so that lengths are Frobenius norms.
"""

import math
from collections.abc import Callable

import numpy as np

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.sdp.problem import BlockPacking, BlockSdp, Layout

_DENSE_ENTRIES = 200_000  # Up to here a dense A beats importing and calling a sparse library.
_LARGE_BLOCK = 100
_FEW_CALLS = 30
_DENSE_ROWS = 300
_MAX_DENSE_BORDER_ENTRIES = 10_000_000
_RIDGE = 1e-11  # Lets dependent equations through a factorisation without pivoting.
_FREE_WEIGHT = 10.0  # Free variables belong to no cone, so the projection should move them first.


class Equations:
    """A·x = rhs in scaled unknowns z = x / `scale`, with rows of length 1 and A·Aᵀ factorised once."""

    def __init__(self, sdp: BlockSdp) -> None:
        self.constraint_count, self.width = sdp.constraint_count, sdp.layout.width
        keys, position = np.unique(sdp.columns * self.constraint_count + sdp.rows, return_inverse=True)
        values = np.bincount(position, sdp.values, len(keys))
        self.columns, self.rows = np.divmod(keys[values != 0], max(self.constraint_count, 1))
        root = np.sqrt(sdp.layout.multiplicity)
        values = values[values != 0] / root[self.columns]
        weights = self._column_weights(sdp.layout, values)
        self.scale = weights / root
        values = values * weights[self.columns]
        self.row_scale = 1 / self._row_lengths(values)
        self.values = values * self.row_scale[self.rows]
        self.rhs = sdp.rhs * self.row_scale
        self.apply: Callable[[FloatArray], FloatArray] = self._apply_by_counting
        self.adjoint: Callable[[FloatArray], FloatArray] = self._adjoint_by_counting
        self.solve: Callable[[FloatArray], FloatArray] = self._factorise_normal_matrix()

    def _row_lengths(self, values: FloatArray) -> FloatArray:
        lengths = np.sqrt(np.bincount(self.rows, values**2, self.constraint_count))
        return np.where(lengths > 0, lengths, 1.0)

    def _column_weights(self, layout: Layout, values: FloatArray) -> FloatArray:
        """One weight for each block and free variable, which evens out the largest entries of rows and blocks."""
        count = len(layout.sizes)
        owner = np.concatenate([layout.entries[0], count + np.arange(layout.free)])
        owners, sizes = owner[self.columns], np.abs(values)
        weights = np.ones(count + layout.free)
        for _ in range(3 if len(weights) > 1 else 0):
            row_peak, owner_peak = np.zeros(self.constraint_count), np.zeros(len(weights))
            np.maximum.at(row_peak, self.rows, sizes * weights[owners])
            np.maximum.at(owner_peak, owners, sizes * weights[owners] / row_peak[self.rows])
            weights /= np.sqrt(np.where(owner_peak > 0, owner_peak, 1.0))
        weights[count:] *= _FREE_WEIGHT
        return weights[owner]

    def _apply_by_counting(self, z: FloatArray) -> FloatArray:
        return np.bincount(self.rows, self.values * z[self.columns], self.constraint_count).astype(float, copy=False)

    def _adjoint_by_counting(self, y: FloatArray) -> FloatArray:
        return np.bincount(self.columns, self.values * y[self.rows], self.width).astype(float, copy=False)

    def _factorise_normal_matrix(self) -> Callable[[FloatArray], FloatArray]:
        """The map r ↦ (A·Aᵀ)⁻¹r, by the cheapest route that the pattern of A allows."""
        uses = np.bincount(self.columns, minlength=self.width)
        if uses.max(initial=0) <= 1:  # As in a Gram matrix: each entry belongs to one row, and A·Aᵀ = I.
            return lambda residual: residual
        if self.constraint_count <= _DENSE_ROWS and self.constraint_count * self.width <= _DENSE_ENTRIES:
            dense = np.zeros((self.constraint_count, self.width))
            dense[self.rows, self.columns] = self.values
            return np.linalg.pinv(dense @ dense.T, rcond=1e-13, hermitian=True).__matmul__

        from scipy import sparse

        from .factorization import factorise_dense, factorise_symmetric

        matrix = sparse.csc_array((self.values, (self.rows, self.columns)), shape=(self.constraint_count, self.width))
        self.apply, self.adjoint = matrix.tocsr().__matmul__, matrix.T.__matmul__
        # A long column would fill A·Aᵀ, so it stays outside, as a border.
        is_long = uses > max(30, np.sqrt(self.constraint_count))
        short, long = matrix[:, ~is_long], matrix[:, is_long]
        normal = short @ short.T + _RIDGE * sparse.eye_array(self.constraint_count)
        if not is_long.any():
            return factorise_symmetric(normal)
        if 4 * long.shape[1] >= self.constraint_count and math.prod(long.shape) <= _MAX_DENSE_BORDER_ENTRIES:
            columns = long.toarray()  # The border would be about as large as A·Aᵀ, and fill in completely.
            return factorise_dense(columns @ columns.T + normal.toarray())
        normal = normal + np.sqrt(_RIDGE) * sparse.diags_array(1.0 * (normal.diagonal() < 2 * _RIDGE))
        border = -sparse.eye_array(long.shape[1])
        solve = factorise_symmetric(sparse.block_array([[normal, long], [long.T, border]]))
        padding = np.zeros(long.shape[1])
        return lambda residual: solve(np.concatenate([residual, padding]))[: self.constraint_count]

    def compute_multipliers(self, z: FloatArray) -> FloatArray:
        """The λ for which z - Aᵀλ is the nearest solution."""
        return self.solve(self.apply(z) - self.rhs)

    def project(self, z: FloatArray) -> FloatArray:
        return z - self.adjoint(self.compute_multipliers(z))


class _EqualBlocks:
    """All blocks of one size, as one stack for LAPACK."""

    def __init__(self, size: int, columns: IntArray) -> None:
        self.columns, self.packing = columns, BlockPacking(size)
        self.calls = 0
        self.sign, self.rank = 1, size  # The side of the spectrum that had fewer eigenvalues last time, and how many.

    def unpack_stack(self, z: FloatArray) -> FloatArray:
        return self.packing.unpack_stack(z[self.columns])

    def positive_part(self, z: FloatArray, precision: type[np.floating]) -> FloatArray:
        stack = self.unpack_stack(z)
        size = stack.shape[1]
        self.calls += 1
        # SciPy can work in single precision and on part of the spectrum, but is slow to import.
        if len(stack) == 1 and size >= _LARGE_BLOCK and (precision is np.float32 or self.calls > _FEW_CALLS):
            factor = self._factor_of_large(self.sign * stack[0], precision)[None]
            sign = self.sign
            self.rank = factor.shape[2]
            if 2 * self.rank > size:
                self.sign, self.rank = -sign, size - self.rank
        else:
            values, vectors = np.linalg.eigh(stack)
            # Eigenvalues ascend, so only the last or the first few vectors matter: rebuild from the fewer.
            positive, negative = int((values > 0).sum(axis=1).max()), int((values < 0).sum(axis=1).max())
            sign, kept = (1, slice(size - positive, size)) if positive <= negative else (-1, slice(negative))
            factor = vectors[:, :, kept] * np.sqrt(np.maximum(sign * values[:, None, kept], 0))
        stack = factor @ factor.mT if sign > 0 else stack + factor @ factor.mT
        return self.packing.pack_stack(stack)

    def _factor_of_large(self, matrix: FloatArray, precision: type[np.floating]) -> FloatArray:
        """F with F·Fᵀ the positive part. If that had a low rank last time, no other eigenvector is computed."""
        from scipy.linalg import eigh

        options = (
            {"driver": "evr", "subset_by_value": (0, np.inf)} if 8 * self.rank < len(matrix) else {"driver": "evd"}
        )
        values, vectors = eigh(matrix.astype(precision), overwrite_a=True, check_finite=False, **options)
        return vectors[:, values > 0] * np.sqrt(values[values > 0])


class PsdCone:
    """The product of the PSD blocks and the free variables."""

    def __init__(self, layout: Layout) -> None:
        self.groups = [_EqualBlocks(size, columns) for size, columns in layout.groups if size > 1]
        self.scalars = layout.starts[:-1][layout.sizes == 1]
        self.floor = np.full(layout.width, -np.inf)
        self.floor[self.scalars] = 0.0
        self.identity = 1.0 * (layout.multiplicity == 1)
        self.identity[layout.packed :] = 0.0

    def project(self, z: FloatArray, precision: type[np.floating] = np.float64) -> FloatArray:
        nearest = np.maximum(z, self.floor)
        for group in self.groups:
            nearest[group.columns] = group.positive_part(z, precision)
        return nearest

    def is_interior(self, z: FloatArray) -> bool:
        if not (z[self.scalars] > 0).all():
            return False
        try:
            for group in self.groups:
                np.linalg.cholesky(group.unpack_stack(z))
        except np.linalg.LinAlgError:
            return False
        return True
