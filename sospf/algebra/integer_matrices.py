"""Exact integer matrices held in NumPy arrays: int64 while the entries are small, Python integers beyond."""

import random
from contextlib import suppress
from typing import Any

import numpy as np
from flint import fmpz_mat, nmod_mat
from numpy.typing import NDArray

from sospf.algebra.arrays import FloatArray, IntArray

type IntegerMatrix = NDArray[Any]

_EXACT_IN_FLOATS = 2**53
_PRIME = 1_048_573  # Small enough that products of matrices of residues stay exact in floats.
_MAX_PRECONDITIONINGS = 40
_bit_lengths = np.frompyfunc(int.bit_length, 1, 1)
_python_integers = np.frompyfunc(int, 1, 1)


def to_integer_matrix(entries: Any) -> IntegerMatrix:
    """An array of these Python integers, in int64 if they fit with room to spare."""
    array = np.asarray(entries, dtype=object)
    return array.astype(np.int64) if _compute_max_magnitude(array) < _EXACT_IN_FLOATS else array


def _compute_max_magnitude(matrix: IntegerMatrix) -> int:
    return max(int(matrix.max()), -int(matrix.min())) if matrix.size else 0


def to_flint(matrix: IntegerMatrix) -> fmpz_mat:
    return fmpz_mat(*matrix.shape, matrix.ravel().tolist())


def from_flint(matrix: fmpz_mat) -> IntegerMatrix:
    return to_integer_matrix(list(map(int, matrix.entries()))).reshape(matrix.nrows(), matrix.ncols())


def multiply_matrices(left: IntegerMatrix, right: IntegerMatrix) -> IntegerMatrix:
    """The exact matrix product, through BLAS when no partial sum can be rounded."""
    if max(_compute_max_magnitude(left), 1) * max(_compute_max_magnitude(right), 1) * left.shape[1] < _EXACT_IN_FLOATS:
        return (left.astype(float) @ right.astype(float)).astype(np.int64)
    return from_flint(to_flint(left) * to_flint(right))


def select_independent_rows(matrix: IntegerMatrix) -> IntegerMatrix:
    """Rows that are independent, and that span the others unless a random choice modulo a prime is unlucky."""
    matrix = matrix[(matrix != 0).any(axis=1)]
    height, width = matrix.shape
    small = _compute_max_magnitude(matrix) < _PRIME
    residues = (matrix if small else matrix % _PRIME).astype(np.int64, copy=False)
    if height <= width:
        with suppress(np.linalg.LinAlgError):
            rows = residues / np.maximum(np.abs(residues).max(axis=1, initial=0, keepdims=True), 1)
            if small and np.abs(invert_cholesky_factor(rows @ rows.T)).max(initial=0) < 1e3:
                return matrix
        weights = np.array(random.Random(0).choices(range(1, _PRIME), k=width))
        residues = _modular_product(residues * weights % _PRIME, residues.T)
    echelon, rank = nmod_mat(*residues.T.shape, residues.T.ravel().tolist(), _PRIME).rref()
    chosen: list[int] = []
    for column in range(height):
        if len(chosen) < rank and int(echelon[len(chosen), column]):
            chosen.append(column)
    return matrix[chosen]


def _modular_product(left: IntArray, right: IntArray) -> IntArray:
    step = _EXACT_IN_FLOATS // _PRIME**2
    parts = (multiply_matrices(left[:, k : k + step], right[k : k + step]) % _PRIME for k in range(0, len(right), step))
    return sum(parts, np.zeros((len(left), right.shape[1]), dtype=np.int64)) % _PRIME


def compute_nullspace(matrix: IntegerMatrix) -> IntegerMatrix:
    """Short integer rows that span the vectors which `matrix` sends to zero."""
    spanning, nullity = to_flint(matrix).nullspace()
    rows = from_flint(spanning).T[:nullity]
    if not nullity:
        return rows
    return from_flint(to_flint(rows // np.gcd.reduce(rows, axis=1)[:, None]).lll())


def split_mantissas(matrix: IntegerMatrix) -> tuple[FloatArray, IntArray]:
    """Mantissas and binary exponents, as `numpy.frexp` gives them, for integers of any length."""
    try:
        mantissas, exponents = np.frexp(matrix.astype(float))
        return mantissas, exponents.astype(np.int64)
    except OverflowError:
        excess = np.maximum(_bit_lengths(matrix) - 64, 0)
        mantissas, exponents = np.frexp((matrix >> excess).astype(float))
        return mantissas, exponents + excess.astype(np.int64)


def normalize_rows(matrix: IntegerMatrix, column_shifts: IntArray | int = 0) -> tuple[FloatArray, IntArray]:
    """Floats with rows near 1, and `shifts` with matrix[i, j]·2^column_shifts[j] = floats[i, j]·2^shifts[i]."""
    mantissas, exponents = split_mantissas(matrix)
    exponents = exponents + column_shifts
    shifts = np.where(mantissas != 0, exponents, np.iinfo(np.int32).min).max(axis=1)
    return np.ldexp(mantissas, np.clip(exponents - shifts[:, None], -2000, 0)), shifts


def round_and_shift(values: FloatArray, shifts: IntArray) -> IntegerMatrix:
    """The integers round(values)·2^shifts, for shifts that are not negative."""
    return to_integer_matrix(_python_integers(np.rint(values)) << shifts.astype(object))


def compute_triangular_factor(rows: FloatArray) -> FloatArray:
    """R in rowsᵀ = Q·R. Its diagonal has the Gram-Schmidt lengths, up to sign."""
    return np.asarray(np.linalg.qr(rows.T, mode="r"))


def invert_cholesky_factor(gram: FloatArray) -> FloatArray:
    """The inverse of the Cholesky factor. NumPy has no triangular inverse, and its general one is slow."""
    size, half = len(gram), len(gram) // 2
    if size <= 32:
        return np.linalg.inv(np.linalg.cholesky(gram))
    inverse = np.zeros((size, size))
    inverse[:half, :half] = top = invert_cholesky_factor(gram[:half, :half])
    corner = gram[half:, :half] @ top.T
    inverse[half:, half:] = bottom = invert_cholesky_factor(gram[half:, half:] - corner @ corner.T)
    inverse[half:, :half] = -bottom @ (corner @ top)
    return inverse


def orthonormalize_rows(matrix: IntegerMatrix, column_shifts: IntArray) -> FloatArray:
    """An accurate orthonormal basis for the span of independent rows, after column j is scaled by 2^column_shifts[j].

    The rows may be far closer to dependent than floats can tell. A float QR then still gives a preconditioner,
    which is applied exactly and gains about a float's worth of digits each time.
    """
    if not len(matrix):
        return np.zeros(matrix.shape)
    for _ in range(_MAX_PRECONDITIONINGS):
        rows, shifts = normalize_rows(matrix, column_shifts)
        with suppress(np.linalg.LinAlgError):
            inverse = invert_cholesky_factor(rows @ rows.T)
            if np.abs(inverse).max() < 1e3:  # Then the rows come out nearly orthonormal, in the right span.
                break
        upper = compute_triangular_factor(rows)
        diagonal = np.abs(upper.diagonal())
        np.fill_diagonal(upper, np.copysign(np.maximum(diagonal, 1e-16), upper.diagonal()))
        inverse = np.asarray(np.linalg.inv(upper).T, dtype=float)
        sizes = np.abs(inverse).max(axis=1, keepdims=True)
        if sizes.max() < 1e3:
            break
        # A triangular matrix with no zero on its diagonal keeps the rows independent.
        weights = np.asarray(inverse / sizes * 2.0**52, dtype=float)
        np.fill_diagonal(weights, np.copysign(np.maximum(np.abs(weights.diagonal()), 1), weights.diagonal()))
        matrix = multiply_matrices(round_and_shift(weights, shifts.max() - shifts), matrix)
    return inverse @ rows
