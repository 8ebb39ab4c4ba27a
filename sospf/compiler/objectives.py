"""Additions to an assembled SDP: objectives given by NumPy data, and entrywise bounds on Ẽ[p pᵀ]."""

import copy
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.compiler.blocks import multiply_monomials
from sospf.kernel import InputError, Polynomial
from sospf.sdp.problem import BlockSdp, Layout

from .gram_program import GramProgram


@dataclass(frozen=True)
class QuadraticForm:
    """The objective xᵀ·matrix·x + linear·x.

    Parameters
    ----------
    variables : tensor, array of str, or str
        The n variables x: a tensor, their names, or the name of a tensor.
    matrix, linear : array_like, optional
        Of shapes (n, n) and (n,). The default is zero.
    """

    variables: Any
    matrix: ArrayLike | None = None
    linear: ArrayLike | None = None

    def build_table(self, count: int) -> FloatArray:
        """Return `matrix` with `linear` as one more row. `count` is the number of variables."""
        table = np.zeros((count + 1, count))
        for target, given in (table[:-1], self.matrix), (table[-1], self.linear):
            if given is not None:
                if np.shape(given) != target.shape or not np.isfinite(given).all():
                    raise InputError(f"a form in {count} variables needs finite numbers in the shape {target.shape}")
                target[...] = given
        return table

    def compute_coefficient_vector(self, program: GramProgram, names: list[str]) -> FloatArray:
        """Return the coefficient of the form in each row of `program`. `names` are its variables."""
        table = self.build_table(len(names))
        right = [(name,) for name in names]
        left = [*right, ()]
        rows = program.find_product_rows(left, right)
        vector = np.bincount(rows[rows >= 0], table[rows >= 0], program.sdp.constraint_count)
        rest: dict[tuple[str, ...], Any] = {}
        for i, j in np.argwhere((rows < 0) & (table != 0)).tolist():
            monomial = multiply_monomials(left[i], right[j])
            rest[monomial] = rest.get(monomial, 0) + Fraction(table[i, j])
        return vector + program.compute_coefficient_vector(Polynomial(rest))


@dataclass(frozen=True)
class SquaredMeans:
    """The objective ‖Ẽx‖², which is convex in the moments and can only be minimised. It spreads Ẽx evenly."""

    variables: Any


def with_rhs(sdp: BlockSdp, rhs: FloatArray) -> BlockSdp:
    changed = copy.copy(sdp)
    changed.rhs = rhs
    return changed


def with_blocks(
    sdp: BlockSdp, sizes: IntArray, rows: IntArray, columns: IntArray, values: FloatArray, rhs: ArrayLike = ()
) -> BlockSdp:
    """The SDP with more blocks, whose columns are numbered from 0 in the triplets, and with more rows."""
    old = sdp.layout
    layout = Layout(np.concatenate([old.sizes, sizes]), old.free)
    added = layout.packed - old.packed
    return BlockSdp(
        layout,
        np.concatenate([sdp.rows, rows]),
        np.concatenate([sdp.columns + added * (sdp.columns >= old.packed), columns + old.packed]),
        np.concatenate([sdp.values, values]),
        np.concatenate([sdp.rhs, np.asarray(rhs, dtype=float)]),
        np.concatenate([sdp.cost[: old.packed], np.zeros(added), sdp.cost[old.packed :]]),
    )


def with_squared_means(sdp: BlockSdp, program: GramProgram, names: list[str]) -> BlockSdp:
    """Adds Σ (Ẽx)² over the variables `names` to the objective."""
    means = program.find_rows((name,) for name in names)
    if (means < 0).any():
        raise InputError(f"the relaxation holds no moment of {names[int(means.argmin())]} itself")
    return with_squares(sdp, means)


def with_squares(sdp: BlockSdp, means: IntArray) -> BlockSdp:
    """Adds Σ t_i to the objective, where the new moments t_i make [[1, y_i], [y_i, t_i]] PSD for the rows `means`."""
    count = len(means)
    rows = np.column_stack([np.zeros(count, dtype=np.int64), means, sdp.constraint_count + np.arange(count)]).ravel()
    values = np.tile([1.0, 2.0, 1.0], count)
    return with_blocks(sdp, np.full(count, 2), rows, np.arange(3 * count), values, np.ones(count))


def with_entrywise_bounds(sdp: BlockSdp, program: GramProgram, booleans: list[str], upper: bool) -> BlockSdp:
    """Adds Ẽ[p_i p_j] ≥ 0, and if `upper` Ẽ[p_i (1 - p_j)] ≥ 0, for each pair that the relaxation holds."""
    keys = program.compute_monomial_keys([(name,) for name in booleans])
    i, j = np.triu_indices(len(keys), 1)
    singles, pairs = program.find_rows_by_key(keys), program.find_rows_by_key(keys[i] + keys[j])
    if (singles < 0).any():
        raise InputError(f"entrywise bounds need {booleans[int(singles.argmin())]}, which an equation eliminates")
    i, j, pairs = (array[pairs >= 0] for array in (i, j, pairs))
    count = len(pairs)
    if not upper:
        return with_blocks(sdp, np.ones(count, dtype=np.int64), pairs, np.arange(count), np.ones(count))
    rows = np.concatenate([pairs, pairs, pairs, singles[i], singles[j]])
    columns = np.concatenate([np.arange(3 * count), np.arange(count, 3 * count)])
    values = np.repeat([1.0, -1.0, -1.0, 1.0, 1.0], count)
    return with_blocks(sdp, np.ones(3 * count, dtype=np.int64), rows, columns, values)
