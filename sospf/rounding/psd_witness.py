"""Finds the witness with which the kernel checks that a rational matrix is positive semidefinite."""

import math

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from sospf.algebra.integer_matrices import from_flint, split_mantissas
from sospf.kernel import ProofError, PsdMatrix

_READABLE_SIZE = 40
_READABLE_BITS = 48


def find_psd_witness(matrix: fmpq_mat) -> PsdMatrix | None:
    """The matrix with a witness that the kernel has accepted, or None if it is not positive semidefinite."""
    return find_short_witness(matrix) or _compute_rounded_cholesky(matrix) or compute_exact_ldl(matrix, math.inf)


def find_short_witness(matrix: fmpq_mat) -> PsdMatrix | None:
    """An exact LDLᵀ, if it is short enough to be read as a sum of weighted squares."""
    size = matrix.nrows()
    return compute_exact_ldl(matrix, _READABLE_BITS if size > 2 else math.inf) if size <= _READABLE_SIZE else None


def find_definite_witness(matrix: fmpq_mat) -> PsdMatrix | None:
    """Like `find_psd_witness`, but gives up on a large matrix that is singular to floats, where LDLᵀ is slow."""
    if matrix.nrows() <= _READABLE_SIZE:
        return find_psd_witness(matrix)
    return _compute_rounded_cholesky(matrix)


def compute_exact_ldl(matrix: fmpq_mat, max_bits: float) -> PsdMatrix | None:
    size = matrix.nrows()
    rest, columns, weights = fmpq_mat(matrix), [], []
    for k in range(size):
        pivot = rest[k, k]
        column = [rest[k, j] for j in range(size)]
        if pivot < 0 or (not pivot and any(column)) or pivot.height_bits() > max_bits:
            return None
        if pivot:
            # Whole columns keep the kernel from a common denominator of all the pivots' products.
            numerators, denominator = (fmpq_mat(1, size, column) / pivot).numer_denom()
            weights.append(pivot / denominator**2)
            columns += numerators.entries()
            rest -= fmpq_mat(numerators.transpose() * numerators) * weights[-1]
    return PsdMatrix(matrix, fmpq_mat(len(weights), size, columns).transpose(), weights)


def _compute_rounded_cholesky(matrix: fmpq_mat) -> PsdMatrix | None:
    """Factor matrix - λ/2·I in floats. The λ/2 left on the diagonal dominates the errors of rounding the factor."""
    numerators, denominator = matrix.numer_denom()
    mantissas, exponents = split_mantissas(from_flint(numerators))
    size, shift = len(mantissas), int(exponents.max(initial=0))
    floats = np.ldexp(mantissas, np.maximum(exponents - shift, -2000))
    margin = float(np.linalg.eigvalsh(floats).min(initial=1)) / 2
    if margin < 1e-15 * size:
        return None
    lower = np.linalg.cholesky(floats - margin * np.eye(size))
    for safety in (2, size):
        bits = min(52, math.ceil(math.log2(safety * size / margin)))
        factor = fmpz_mat(size, size, np.rint(np.ldexp(lower, bits)).astype(np.int64).ravel().tolist())
        try:
            return PsdMatrix(matrix, fmpq_mat(factor), [fmpq(2) ** (shift - 2 * bits) / denominator] * size)
        except ProofError:
            continue
    return None
