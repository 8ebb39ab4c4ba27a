"""The exact test that a matrix is positive semidefinite."""

from collections.abc import Sequence
from typing import Any

from flint import fmpq_mat, fmpz_mat

from .errors import ProofError
from .limits import MAX_GRAM, charge_work, check_limit, compute_word_cost
from .polynomial import compute_common_denominator, to_rational


class PsdMatrix:
    """A symmetric matrix G with the witness that G = L·diag(w)·Lᵀ + R, where w ≥ 0 and R is diagonally dominant.

    An exact LDLᵀ has R = 0, a rounded Cholesky factor has a small R, and a diagonal matrix needs no factor.

    Parameters
    ----------
    matrix, factor, weights
        G, L and w.

    Raises
    ------
    ProofError
        If the witness does not show that G is positive semidefinite.
    """

    def __init__(self, matrix: fmpq_mat, factor: fmpq_mat | None = None, weights: Sequence[object] = ()) -> None:
        size, rank = matrix.nrows(), len(weights)
        check_limit(max(size, rank), MAX_GRAM, "the side of a Gram matrix")
        # These copy, since FLINT's matrices are mutable.
        self.matrix = fmpq_mat(matrix)
        self.factor = fmpq_mat(size, 0) if factor is None else fmpq_mat(factor)
        self.weights = tuple(map(to_rational, weights))
        if self.matrix != self.matrix.transpose():
            raise ProofError("the Gram matrix is not symmetric")
        if (self.factor.nrows(), self.factor.ncols()) != (size, rank):
            raise ProofError(f"the factor must have {size} rows, and a column for each of the {rank} weights")
        if any(weight < 0 for weight in self.weights):
            raise ProofError("a weight of the factor is negative")
        for r, row in enumerate(self._compute_remainder().tolist()):
            if 2 * row[r] < sum(map(abs, row)):
                raise ProofError(f"the Gram matrix is not shown to be PSD: row {r} of the remainder is not dominant")

    def _compute_remainder(self) -> fmpz_mat:
        """Return a positive integer multiple of the remainder R."""
        (matrix, matrix_denominator), (factor, factor_denominator) = (
            self.matrix.numer_denom(),
            self.factor.numer_denom(),
        )
        size, rank, weight_denominator = factor.nrows(), factor.ncols(), compute_common_denominator(self.weights)
        weights = [(weight * weight_denominator).p for weight in self.weights]
        entries = factor.entries()
        sizes = [max(map(abs, group), default=0).bit_length() for group in (entries, weights)]
        scale = factor_denominator**2 * weight_denominator
        cost = compute_word_cost(max(2 * sizes[0] + sizes[1] + matrix_denominator.bit_length(), scale.bit_length()))
        charge_work(size * (size + rank + size * rank // 256) * cost)
        weighted = fmpz_mat(size, rank, [entry * weight for entry, weight in zip(entries, weights * size, strict=True)])
        return matrix * scale - weighted * factor.transpose() * matrix_denominator

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_matrix, (self.matrix.nrows(), self.matrix.entries(), self.factor.entries(), self.weights)


def _unpickle_matrix(size: int, matrix: list[object], factor: list[object], weights: Sequence[object]) -> PsdMatrix:
    return PsdMatrix(fmpq_mat(size, size, matrix), fmpq_mat(size, len(weights), factor), weights)
