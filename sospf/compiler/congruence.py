"""Changes Gram blocks from the monomials of a basis to its polynomials."""

from collections.abc import Sequence

import numpy as np

from sospf.algebra.arrays import FloatArray, IntArray, to_floats
from sospf.compiler.blocks import Block
from sospf.kernel import Monomial
from sospf.sdp.problem import Layout, get_triangle_indices

_DENSE_LIMIT = 2_000_000
_ROUNDOFF = 1e-14


def change_basis(
    blocks: Sequence[Block],
    supports: Sequence[Sequence[Monomial]],
    expanded: Layout,
    rows: IntArray,
    columns: IntArray,
    values: FloatArray,
) -> tuple[Layout, IntArray, IntArray, FloatArray]:
    """Takes triplets, sorted by column, over the blocks' `supports`, and gives them over the blocks' own bases."""
    layout = Layout([block.size for block in blocks], expanded.free)
    bounds = np.searchsorted(columns, [*expanded.starts, expanded.width])
    pieces = []
    for index, start in enumerate(layout.starts):
        span = slice(bounds[index], bounds[index + 1])
        piece = rows[span], columns[span] - expanded.starts[index], values[span]
        if index < len(blocks) and not blocks[index].is_monomial:
            piece = _transform_triplets(_build_coefficient_matrix(blocks[index], supports[index]), *piece)
        pieces.append((piece[0], piece[1] + start, piece[2]))
    rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    return layout, rows, columns, values


def _build_coefficient_matrix(block: Block, support: Sequence[Monomial]) -> FloatArray:
    index_of = {monomial: index for index, monomial in enumerate(support)}
    matrix = np.zeros((block.size, len(support)))
    for row, element in zip(matrix, block.basis, strict=True):
        row[[index_of[monomial] for monomial in element.terms]] = to_floats(element.terms.values())
    return matrix


def _transform_triplets(
    basis: FloatArray, rows: IntArray, columns: IntArray, values: FloatArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Each row is a symmetric matrix A over the monomials, and becomes basis · A · basisᵀ."""
    size, width = basis.shape
    used, local = np.unique(rows, return_inverse=True)
    a, b = (side[columns] for side in get_triangle_indices(width))
    flat = np.concatenate([(local * width + a) * width + b, (local * width + b) * width + a])
    halves = np.concatenate([values, values]) / 2
    congruence = (
        _apply_dense_congruence if len(used) * width * max(width, size) <= _DENSE_LIMIT else _apply_sparse_congruence
    )
    # The same sums without signs show which results are mere roundoff; a solver would scale those up into equations.
    indices, bounds = congruence(abs(basis), len(used), flat, abs(halves))
    found, sums = congruence(basis, len(used), flat, halves)
    row, i, j = np.unravel_index(found, (len(used), size, size))
    keep = (i <= j) & (abs(sums) > _ROUNDOFF * bounds[np.searchsorted(indices, found)])
    i, j = i[keep], j[keep]
    return used[row[keep]], Layout([size]).get_column(0, i, j), sums[keep] * (1 + (i != j))


def _apply_dense_congruence(
    basis: FloatArray, count: int, flat: IntArray, values: FloatArray
) -> tuple[IntArray, FloatArray]:
    width = basis.shape[1]
    stack = np.bincount(flat, values, count * width * width).reshape(count, width, width)
    result = (basis @ stack @ basis.T).ravel()
    indices = np.flatnonzero(result)
    return indices, result[indices]


def _apply_sparse_congruence(
    basis: FloatArray, count: int, flat: IntArray, values: FloatArray
) -> tuple[IntArray, FloatArray]:
    from scipy.sparse import csr_array

    size, width = basis.shape
    right = csr_array(basis.T)
    half = (csr_array((values, divmod(flat, width)), shape=(count * width, width)) @ right).tocoo()
    row, a = divmod(half.row.astype(np.int64), width)
    product = csr_array((half.data, (row * size + half.col, a)), shape=(count * size, width)) @ right
    product.sort_indices()
    result = product.tocoo()
    return result.row.astype(np.int64) * size + result.col, result.data
