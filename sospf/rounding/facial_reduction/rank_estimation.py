"""Guesses, from the central path, the rational face of a cone that holds its rational points.

An integer vector v lies in the range of a block's limit exactly when vᵀX⁻¹v stays bounded along the path. So LLL
under that norm lists the rational part of the range first, with a gap behind it that widens with the precision.
If the goal vanishes at an irrational point, this finds the polynomials that vanish at all its conjugates; if it
is a sum of a few squares, it finds their span.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.algebra.integer_matrices import (
    IntegerMatrix,
    compute_triangular_factor,
    from_flint,
    normalize_rows,
    round_and_shift,
    to_flint,
)

from .cone import ConeBlock

_CLEAR_GAP = 2.5  # In bits of a norm.
_LATTICE_BITS = 24


@dataclass
class RankEstimate:
    """How a part moves along the path: X = factor·factorᵀ now, and `shrinking` of its eigenvalues are falling to 0."""

    part: ConeBlock
    factor: FloatArray
    shrinking: int

    @cached_property
    def _reduced_basis(self) -> tuple[IntegerMatrix, FloatArray]:
        """A unimodular matrix whose rows are LLL-reduced, and the binary logarithms of their orthogonal lengths."""
        exponents = self.part.exponents
        top = exponents.max()
        lattice = round_and_shift(np.ldexp(np.linalg.inv(self.factor).T, _LATTICE_BITS), (top - exponents)[:, None])
        short, transform = to_flint(lattice).lll(transform=True)
        rows, shifts = normalize_rows(from_flint(short))
        lengths = np.log2(np.abs(compute_triangular_factor(rows).diagonal())) + shifts
        return from_flint(transform), lengths - (top + _LATTICE_BITS)

    def estimate_rank(self, is_lll_reduced: bool) -> int | None:
        """The dimension of the rational part of the range, or None if the precision does not show it yet.

        A `is_lll_reduced` part was already reduced at the start of this path.
        """
        max_rank = self.part.size - self.shrinking
        if max_rank in (0, self.part.size):
            return max_rank
        lengths = self._reduced_basis[1]
        gaps = (np.minimum.accumulate(lengths[::-1])[::-1][1:] - np.maximum.accumulate(lengths)[:-1])[:max_rank]
        if gaps[-1] > _CLEAR_GAP and gaps[-1] > gaps.max() / 2:
            return max_rank
        if gaps.max() > _CLEAR_GAP:
            return int(gaps.argmax()) + 1
        if is_lll_reduced and lengths.min() + self.part.exponents.max() > 2:
            return 0  # Even the shortest vector keeps growing.
        return None

    def restrict_part(self, rank: int) -> ConeBlock:
        """The part over its first `rank` reduced vectors, scaled so that the current point is near the identity."""
        rows, lengths = self._reduced_basis
        return self.part.change_basis(rows[:rank], _round_to_integers(-lengths[:rank]))

    def rescale_part(self) -> ConeBlock:
        """The part over its own basis, scaled so that the current point has a diagonal near 1."""
        sizes = np.log2(np.linalg.norm(self.factor, axis=1))
        return replace(self.part, exponents=self.part.exponents + _round_to_integers(sizes))


def _round_to_integers(values: FloatArray) -> IntArray:
    return np.rint(values).astype(np.int64)


def count_shrinking(earlier: list[FloatArray], later: list[FloatArray], progress: float) -> list[int]:
    """For each block, the eigenvalues that fell by a power of `progress`, the factor by which the gap fell."""
    falls = (np.linalg.svd(np.linalg.solve(b, a), compute_uv=False) ** 2 for a, b in zip(earlier, later, strict=True))
    return [count for fall in falls for count in (fall > progress**0.35).sum(axis=1).tolist()]
