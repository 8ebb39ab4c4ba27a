"""The Newton system of an SDP whose blocks fall into cliques that meet only in shared moments and in equations.

The matrix is then an arrow: a dense square for each clique's own moments, and a dense border. Eliminating clique by
clique takes time linear in their number, all of it in LAPACK, where a sparse factorisation works number by number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.sdp.problem import BlockSdp

from .schur_complement import Incidence, LargeBlock, NewtonSystem

_RIDGES = (1e-14, 1e-11, 1e-8)
_FREE_RIDGE = 1e-13
_FEW_BLOCKS = 6
_MIN_CLIQUE_WORK = 3e7  # Nanoseconds an iteration.


class Cliques:
    """Sorts the rows into cliques, and estimates what an iteration costs. Shared rows get the last label."""

    def __init__(self, sdp: BlockSdp, incidence: Incidence) -> None:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        blocks = len(incidence.counts)
        uses = np.bincount(incidence.rows, minlength=sdp.constraint_count)
        is_own = (uses > 0) & (uses <= max(_FEW_BLOCKS, np.sqrt(blocks)))
        owners, own = np.repeat(np.arange(blocks), incidence.counts), is_own[incidence.rows]
        edges = np.ones(own.sum()), (owners[own], blocks + incidence.rows[own])
        _, labels = connected_components(coo_array(edges, shape=(blocks + sdp.constraint_count,) * 2), directed=False)
        names, self.of_block = np.unique(labels[:blocks], return_inverse=True)
        self.count = len(names)
        self.of_row: IntArray = np.where(is_own, np.searchsorted(names, labels[blocks:]), self.count)
        sizes = np.bincount(self.of_row, minlength=self.count + 1).astype(float)
        own_sizes, shared, border = sizes[:-1], sizes[-1], sizes[-1] + sdp.layout.free
        dense = float((own_sizes * (own_sizes + shared) ** 2).sum()) / 20 + border**3 / 40
        filling = 4 * self.count * border**2 + 3 * float(incidence.counts @ sdp.layout.sizes**2)
        self.work = dense + filling + 2e5 * blocks  # In nanoseconds, like `Incidence.work`.
        self.memory = 8 * float(own_sizes @ (own_sizes + shared) + 4 * border**2)


def find_clique_partition(sdp: BlockSdp, incidence: Incidence) -> Cliques | None:
    """The cliques, if eliminating them one by one is the faster way."""
    if incidence.work < _MIN_CLIQUE_WORK or len(incidence.counts) <= 2 * _FEW_BLOCKS:
        return None
    cliques = Cliques(sdp, incidence)
    return cliques if cliques.count > _FEW_BLOCKS and cliques.work < incidence.work else None


def create_newton_system(sdp: BlockSdp) -> ArrowSystem | NewtonSystem:
    cliques = find_clique_partition(sdp, Incidence(sdp))
    return ArrowSystem(sdp, cliques) if cliques else NewtonSystem(sdp)


def _to_index(indices: IntArray) -> Any:
    """An index for these places, which ascend. A slice is much the faster."""
    return slice(indices[0], indices[-1] + 1) if len(indices) and np.ptp(indices) == len(indices) - 1 else indices


def _to_square_index(indices: IntArray) -> Any:
    span = _to_index(indices)
    return (span, span) if isinstance(span, slice) else np.ix_(indices, indices)


class _Clique:
    """Its own rows come first, then the shared ones that it touches."""

    def __init__(self, own: slice, first_shared: int, blocks: list[LargeBlock], free: Any) -> None:
        self.own, self.size, self.blocks = own, own.stop - own.start, blocks
        rows = np.unique(np.concatenate([block.rows[0] for block in blocks]))
        self.entry_indices = [_to_square_index(np.searchsorted(rows, block.rows[0])) for block in blocks]
        self.shared = rows[self.size :] - first_shared
        self.free = free[own].T.tocsr()

    def eliminate_rows(
        self, factors: dict[int, FloatArray], shared: FloatArray, mixed: FloatArray, free: FloatArray
    ) -> None:
        """Adds this clique's Schur complement to the three parts of the border."""
        from scipy.linalg import blas, lapack

        size = self.size
        matrix = np.zeros((size + len(self.shared),) * 2)
        for block, index in zip(self.blocks, self.entry_indices, strict=True):
            matrix[index] += block.compute_contribution(factors[block.size])
        if not size:
            shared[_to_square_index(self.shared)] += matrix
            self.root, self.coupling = matrix[:0, :0], matrix[:0]
            return
        for ridge in _RIDGES:
            lower, failed = lapack.dpotrf(matrix[:size, :size] + np.diag(ridge * matrix.diagonal()[:size]), lower=True)
            if not failed:
                break
        else:
            raise np.linalg.LinAlgError("a clique's Newton system is no longer definite")
        self.root = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]  # rootᵀ·root is the inverse.
        self.coupling = matrix[:size, size:]
        if len(self.shared):
            half = blas.dtrmm(1.0, self.root, self.coupling, lower=True)
            shared[_to_square_index(self.shared)] += matrix[size:, size:] - half.T @ half
            self.coupling = np.ascontiguousarray(blas.dtrmm(1.0, self.root, half, lower=True, trans_a=True))
            mixed[:, _to_index(self.shared)] -= self.free @ self.coupling
        free -= self.free @ np.ascontiguousarray((self.free @ (self.root.T @ self.root)).T)


class ArrowSystem:
    """The same system as `NewtonSystem`."""

    def __init__(self, sdp: BlockSdp, cliques: Cliques) -> None:
        self.order = np.argsort(cliques.of_row, kind="stable")
        ordered = BlockSdp(sdp.layout, np.argsort(self.order)[sdp.rows], sdp.columns, sdp.values, sdp.rhs)
        incidence = Incidence(ordered)
        bounds = np.searchsorted(cliques.of_row[self.order], np.arange(cliques.count + 1)).tolist()
        self.first_shared, self.constraint_count = bounds[-1], sdp.constraint_count
        self.free = ordered.matrix[:, sdp.layout.packed :]
        members: list[list[LargeBlock]] = [[] for _ in range(cliques.count)]
        for block in np.flatnonzero(incidence.counts).tolist():
            members[cliques.of_block[block]].append(LargeBlock(ordered, incidence, block))
        self.cliques = [
            _Clique(slice(start, stop), self.first_shared, blocks, self.free)
            for start, stop, blocks in zip(bounds, bounds[1:], members, strict=False)
            if blocks
        ]

    def build_solver(self, factors: dict[int, FloatArray]) -> Callable[[FloatArray], FloatArray]:
        from scipy.linalg import lapack

        mixed = self.free[self.first_shared :].T.toarray(order="C")
        count = mixed.shape[1]
        shared, free = np.zeros((count, count)), np.zeros((len(mixed), len(mixed)))
        for clique in self.cliques:
            clique.eliminate_rows(factors, shared, mixed, free)
        border = np.block([[shared, mixed.T], [mixed, free]])
        weights = abs(border.diagonal())
        weights[:count] = np.where(weights[:count] > 0, weights[:count], weights[weights > 0].min(initial=1.0))
        weights[count:] += mixed**2 @ (1 / weights[:count])
        scale = np.where(weights > 0, weights, 1.0) ** -0.5
        border *= scale
        border *= scale[:, None]
        border[np.diag_indices(len(border))] += np.where(np.arange(len(border)) < count, _RIDGES[0], -_FREE_RIDGE)
        decomposition, pivots, _ = lapack.dgetrf(border.T, overwrite_a=True)
        return lambda rhs: self._solve(rhs, lambda part: scale * lapack.dgetrs(decomposition, pivots, scale * part)[0])

    def _solve(self, rhs: FloatArray, solve_border: Callable[[FloatArray], FloatArray]) -> FloatArray:
        first, height = self.first_shared, self.constraint_count
        ordered = np.concatenate([rhs[self.order], rhs[height:]])
        own = np.zeros(height)
        for clique in self.cliques:
            own[clique.own] = clique.root @ ordered[clique.own] @ clique.root
            ordered[first + clique.shared] -= ordered[clique.own] @ clique.coupling
        ordered[height:] -= own @ self.free
        border = solve_border(ordered[first:])
        pull = self.free @ border[height - first :]
        for clique in self.cliques:
            own[clique.own] -= clique.root @ pull[clique.own] @ clique.root + clique.coupling @ border[clique.shared]
        own[first:] = border[: height - first]
        solution = np.concatenate([own, border[height - first :]])
        solution[self.order] = own
        return solution
