"""Block diagonalisation of a Gram program under permutations of its variables, over the integers.

The unknown becomes a matrix whose average over the group is the Gram matrix. Equations in one orbit then coincide,
and the unknown can be confined to small pieces of one block from each orbit, since averaging restores the rest.
An average of semidefinite matrices is semidefinite, so nothing here can make a solution wrong.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from flint import fmpq, fmpq_mat

from sospf.algebra.arrays import IntArray
from sospf.algebra.automorphisms import Renaming, rename_monomial, rename_polynomial
from sospf.algebra.integer_matrices import (
    IntegerMatrix,
    compute_nullspace,
    from_flint,
    multiply_matrices,
    select_independent_rows,
    to_integer_matrix,
)
from sospf.compiler.blocks import Block
from sospf.rounding.gram_rounding import pack_upper_triangle, unpack_symmetric
from sospf.sdp.problem import Layout, get_packed_positions, get_triangle_indices

from .cone import ConeBlock, create_full_part

_MAX_INVOLUTIONS = 400


class Symmetry:
    """The action of renamings on the entries of monomial blocks. `layout` may end in 1×1 blocks that stay fixed."""

    def __init__(self, blocks: Sequence[Block], layout: Layout, renamings: Sequence[Renaming]) -> None:
        self.layout = layout
        self._firsts = np.cumsum(layout.sizes) - layout.sizes
        self._owners = np.repeat(np.arange(len(layout.sizes)), layout.sizes)
        moves = (self._build_permutation(blocks, renaming) for renaming in renamings)
        self.generators = [move for move in moves if move is not None]
        block, i, j = layout.entries
        first, indices = self._firsts[block], np.arange(len(self._owners)) - self._firsts[self._owners]
        images = [
            layout.get_column(self._owners[g[first]], indices[g[first + i]], indices[g[first + j]])
            for g in self.generators
        ]
        self._orbits, self._orbit_sizes = _compute_orbits(images, layout.packed)
        sizes = self._orbit_sizes.tolist()
        self.unknowns = len(sizes)
        self._weights = to_integer_matrix([math.lcm(*set(sizes))]) // self._orbit_sizes  # Proportional to 1 / size.

    def _build_permutation(self, blocks: Sequence[Block], renaming: Renaming) -> IntArray | None:
        """Where each basis element goes, numbered through all blocks; None if the blocks are not mapped to blocks."""
        candidates: dict[object, list[int]] = {}
        for index, block in reversed(list(enumerate(blocks))):
            candidates.setdefault((block.multiplier, frozenset(block.basis)), []).append(index)
        images = np.arange(len(self._owners))
        for block, first in zip(blocks, self._firsts.tolist(), strict=False):
            basis = [rename_monomial(monomial, renaming) for monomial in block.basis]
            if not (free := candidates.get((rename_polynomial(block.multiplier, renaming), frozenset(basis)))):
                return None
            target = free.pop()
            index_of = {monomial: k for k, monomial in enumerate(blocks[target].basis, self._firsts[target])}
            images[first : first + block.size] = [index_of[monomial] for monomial in basis]
        return images

    def build_parts(self, rows: IntArray, columns: IntArray, values: IntegerMatrix) -> list[ConeBlock]:
        """The pieces of the unknown, with the averages of the equations that these triplets give."""
        sums = np.zeros((int(rows.max(initial=-1)) + 1, len(self._orbit_sizes)), dtype=object)
        np.add.at(sums, (rows, self._orbits[columns]), values.astype(object))
        averages = to_integer_matrix(select_independent_rows(to_integer_matrix(sums)).astype(object) * self._weights)
        element_orbits, _ = _compute_orbits(self.generators, len(self._owners))
        involutions = self._find_involutions()
        parts, seen = [], set()
        for source, (first, size) in enumerate(zip(self._firsts.tolist(), self.layout.sizes.tolist(), strict=True)):
            own = element_orbits[first : first + size]
            if own[0] in seen:
                continue
            seen.update(own.tolist())
            orbits = self._orbits[self.layout.starts[source] : self.layout.starts[source + 1]]
            part = create_full_part(source, size, averages[:, orbits])
            local = [move[first : first + size] - first for move in involutions if self._owners[move[first]] == source]
            invariant = (np.unique(own)[:, None] == own).astype(np.int64)
            pieces = self._remove_redundancy([invariant, *_sign_pieces(local, size)], orbits)
            parts += [part.change_basis(piece, np.zeros(len(piece), dtype=np.int64)) for piece in pieces]
        return parts

    def _find_involutions(self) -> list[IntArray]:
        """Elements of order 2, those that move least first: from short words in the generators, and conjugates."""
        identity = np.arange(len(self._owners))
        words = [*self.generators, *(a[b] for a in self.generators for b in self.generators)]
        words += [word[word] for word in words] + [word[word[word]] for word in words]
        seeds = sorted((w for w in words if (w[w] == identity).all()), key=lambda word: int((word != identity).sum()))
        inverses = [np.argsort(generator) for generator in self.generators]
        found = {identity.tobytes(): identity}
        for seed in seeds:
            pending = [seed]
            while pending and len(found) < _MAX_INVOLUTIONS:
                if (move := pending.pop()).tobytes() not in found:
                    found[move.tobytes()] = move
                    pending += [g[move[inverse]] for g, inverse in zip(self.generators, inverses, strict=True)]
        return list(found.values())[1:]

    def _remove_redundancy(self, pieces: list[IntegerMatrix], orbits: IntArray) -> Iterator[IntegerMatrix]:
        """Each piece without the part that the averages of the earlier ones already reach."""
        totals = np.zeros(len(self._orbit_sizes), dtype=object)
        size = pieces[0].shape[1]
        reached = np.zeros((size, size), dtype=np.int64)
        for piece in pieces:
            overlap = multiply_matrices(multiply_matrices(piece, reached), piece.T)
            if overlap.any():
                piece = multiply_matrices(compute_nullspace(overlap), piece)
            if len(piece):
                yield piece
                np.add.at(totals, orbits, multiply_matrices(piece.T, piece)[get_triangle_indices(size)].astype(object))
                reached = to_integer_matrix(totals * self._weights)[orbits][get_packed_positions(size)]

    def average_grams(self, grams: Sequence[tuple[int, fmpq_mat]]) -> list[tuple[ConeBlock, fmpq_mat]]:
        """The average of a sum of Gram matrices, each given with its block: for each block, on a basis of its range."""
        starts, orbits = self.layout.starts.tolist(), self._orbits.tolist()
        totals = [fmpq(0)] * len(self._orbit_sizes)
        for source, gram in grams:
            for orbit, value in zip(
                orbits[starts[source] : starts[source + 1]], pack_upper_triangle(gram), strict=True
            ):
                totals[orbit] += value
        means = [value / size for value, size in zip(totals, self._orbit_sizes.tolist(), strict=True)]
        averaged = []
        for source, size in enumerate(self.layout.sizes.tolist()):
            if any(entries := [means[orbit] for orbit in orbits[starts[source] : starts[source + 1]]]):
                basis, matrix = _on_range(unpack_symmetric(entries, size))
                averaged.append((ConeBlock(source, basis, np.zeros(len(basis), dtype=np.int64), basis[:0]), matrix))
        return averaged


def _compute_orbits(permutations: Sequence[IntArray], count: int) -> tuple[IntArray, IntArray]:
    """The orbit of each of `count` things, and the size of each orbit."""
    labels, before = np.arange(count), None
    while before is None or (labels != before).any():
        before = labels
        for permutation in permutations:
            labels = np.minimum(labels, labels[permutation])
        labels = labels[labels]
    _, orbits, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return orbits, sizes


def _sign_pieces(involutions: Sequence[IntArray], size: int) -> list[IntegerMatrix]:
    """The common eigenspaces of a maximal set of commuting involutions, smallest first."""
    pieces: list[IntegerMatrix] = [np.eye(size, dtype=np.int64)]
    chosen: list[IntArray] = []
    for move in involutions if size > 1 else ():
        if all((move[other] == other[move]).all() for other in chosen):
            halves = [np.sign(piece + sign * piece[:, move]) for piece in pieces for sign in (-1, 1)]
            halves = [half[half.any(axis=1)] for half in halves if half.any()]
            if len(halves) > len(pieces):
                # Rows with the same first entry are equal up to sign.
                pieces = [half[np.unique((half != 0).argmax(axis=1), return_index=True)[1]] for half in halves]
                chosen.append(move)
    return sorted(pieces, key=len)


def _on_range(gram: fmpq_mat) -> tuple[IntegerMatrix, fmpq_mat]:
    """Independent integer rows B and a matrix X with gram = Bᵀ·X·B."""
    echelon, rank = gram.rref()
    numerators, denominator = echelon.numer_denom()
    basis = from_flint(numerators)[:rank]
    pivots = (basis != 0).argmax(axis=1).tolist()
    return basis, fmpq_mat([[gram[i, j] for j in pivots] for i in pivots]) / denominator**2
