"""Sparse factorisation of symmetric quasi-definite matrices by SuperLU, with diagonal pivots."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from sospf.algebra.arrays import FloatArray, IntArray

_DENSE_COLUMN_FACTOR = 10  # A column with more than this times √order entries counts as dense.
_MIN_DENSE_ORDER, _MIN_DENSE_FRACTION = 200, 0.15  # A matrix with this order and fraction of entries goes to LAPACK.


def find_elimination_order(matrix: Any, trailing_count: int = 0) -> IntArray:
    """A fill-reducing permutation for the pattern of a symmetric CSC `matrix`.

    Dense columns go after the others, since minimum degree takes quadratic time on them. The last `trailing_count`
    columns stay at the end.
    """
    order = matrix.shape[0]
    is_deferred = np.diff(matrix.indptr) > _DENSE_COLUMN_FACTOR * np.sqrt(order)
    is_deferred[order - trailing_count :] = True
    kept = np.flatnonzero(~is_deferred)
    # SciPy exposes its ordering only through a factorisation, so it gets a diagonally dominant matrix of this pattern.
    pattern = sparse.csc_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)[kept][:, kept]
    positions = _run_superlu(pattern + order * sparse.eye_array(len(kept)), "MMD_AT_PLUS_A").perm_c
    return np.concatenate([kept[np.argsort(positions)], np.flatnonzero(is_deferred)])


def factorise_symmetric(matrix: Any) -> Callable[[FloatArray], FloatArray]:
    """The map rhs ↦ matrix⁻¹·rhs. Raises `LinAlgError` if `matrix` is singular."""
    if matrix.shape[0] >= _MIN_DENSE_ORDER and matrix.nnz >= _MIN_DENSE_FRACTION * matrix.shape[0] ** 2:
        return factorise_dense(matrix.toarray())
    matrix = matrix.tocsc()
    permutation = find_elimination_order(matrix)
    return factorise_permuted(matrix[permutation][:, permutation], permutation)


def factorise_permuted(permuted: Any, permutation: IntArray) -> Callable[[FloatArray], FloatArray]:
    """`factorise_symmetric(matrix)`, given `permuted = matrix[permutation][:, permutation]`."""
    try:
        factor = _run_superlu(permuted, "NATURAL")
    except RuntimeError as error:
        raise np.linalg.LinAlgError(str(error)) from error
    inverse = np.argsort(permutation)
    return lambda rhs: factor.solve(rhs[permutation])[inverse]


def factorise_dense(matrix: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """Like `factorise_symmetric`, for a dense `matrix`, which is overwritten."""
    factors, pivots, zero_pivot = lapack.dgetrf(matrix.T, overwrite_a=True)
    if zero_pivot:
        raise np.linalg.LinAlgError(f"the matrix is singular at pivot {zero_pivot}")
    return lambda rhs: lapack.dgetrs(factors, pivots, rhs)[0]


def _run_superlu(matrix: Any, ordering: str) -> Any:
    # On Schur complements, narrow panels and unrelaxed supernodes are faster than the defaults.
    return splu(matrix.tocsc(), ordering, diag_pivot_thresh=0, relax=1, panel_size=8, options={"SymmetricMode": True})
