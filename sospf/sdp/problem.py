"""The block SDP that every part of sospf solves, and what a solver hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sospf.algebra.arrays import FloatArray, IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@cache
def get_triangle_indices(size: int) -> tuple[IntArray, IntArray]:
    """The positions (i, j), i <= j, of a block's entries in the order in which they are packed."""
    upper, right = np.triu_indices(size)
    return upper, right


@cache
def get_packed_positions(size: int) -> IntArray:
    """The symmetric table that gives entry (i, j) its index among the packed entries of a block."""
    table = np.empty((size, size), dtype=np.int64)
    i, j = get_triangle_indices(size)
    table[i, j] = table[j, i] = np.arange(len(i))
    return table


class BlockPacking:
    """Packs stacks of blocks of one `size`, with √2 off the diagonal so that vector norms are Frobenius norms."""

    def __init__(self, size: int) -> None:
        self.rows, self.columns = get_triangle_indices(size)
        self.positions = get_packed_positions(size)
        self.weights = np.where(self.rows == self.columns, 1.0, np.sqrt(2))

    def pack_stack(self, matrices: FloatArray) -> FloatArray:
        return matrices[:, self.rows, self.columns] * self.weights

    def unpack_stack(self, packed: FloatArray) -> FloatArray:
        return (packed / self.weights).take(self.positions, axis=1)


class Layout:
    """Numbers the unknowns: each block's upper triangle row by row, then the free variables."""

    def __init__(self, sizes: ArrayLike, free: int = 0) -> None:
        self.sizes: IntArray = np.asarray(sizes, dtype=np.int64).reshape(-1)
        if (self.sizes < 1).any():
            raise ValueError("every block needs at least one row")
        self.free = free
        self.starts: IntArray = np.concatenate([[0], np.cumsum(self.sizes * (self.sizes + 1) // 2)])
        self.packed = int(self.starts[-1])
        self.width = self.packed + free

    def get_column(self, block: ArrayLike, i: ArrayLike, j: ArrayLike) -> IntArray:
        """The column of entry (i, j) of a block, in either order. Arguments broadcast."""
        low, high = np.minimum(i, j), np.maximum(i, j)
        index = np.asarray(block)
        return self.starts[index] + low * (2 * self.sizes[index] - low - 1) // 2 + high

    @cached_property
    def groups(self) -> list[tuple[int, IntArray]]:
        """Each block size with the columns of its blocks, one row a block, so that equal blocks can be batched."""
        return [
            (size, self.starts[:-1][self.sizes == size, None] + np.arange(size * (size + 1) // 2))
            for size in sorted(set(self.sizes.tolist()))
        ]

    @cached_property
    def entries(self) -> tuple[IntArray, IntArray, IntArray]:
        """The block, i and j of every packed column: the inverse of `column`."""
        upper, right = np.empty((2, self.packed), dtype=np.int64)
        for size, columns in self.groups:
            upper[columns], right[columns] = get_triangle_indices(size)
        return np.repeat(np.arange(len(self.sizes)), np.diff(self.starts)), upper, right

    @cached_property
    def multiplicity(self) -> FloatArray:
        """How often each unknown occurs in the blocks: 2 off the diagonal, else 1."""
        _, upper, right = self.entries
        return np.concatenate([1.0 + (upper != right), np.ones(self.free)])

    def unpack_block(self, vector: FloatArray, index: int) -> FloatArray:
        """One block of a packed vector, as a symmetric matrix."""
        return vector[self.starts[index] + get_packed_positions(int(self.sizes[index]))]

    def unpack_blocks(self, vector: FloatArray) -> list[FloatArray]:
        return [self.unpack_block(vector, index) for index in range(len(self.sizes))]

    def pack_blocks(self, blocks: Sequence[FloatArray], free: ArrayLike = ()) -> FloatArray:
        return np.concatenate(
            [*(block[get_triangle_indices(len(block))] for block in blocks), np.asarray(free, dtype=float)]
        )

    @cached_property
    def _stack_indices(self) -> list[IntArray]:
        return [columns[:, get_packed_positions(size)] for size, columns in self.groups]

    def unpack_stacks(self, vector: FloatArray) -> list[FloatArray]:
        """The blocks of a packed `vector` as symmetric matrices, in one stack for each size."""
        return [vector[indices] for indices in self._stack_indices]

    def compute_min_eigenvalue(self, vector: FloatArray) -> float:
        """The least eigenvalue over all blocks of a packed vector."""
        return min((float(np.linalg.eigvalsh(stack).min()) for stack in self.unpack_stacks(vector)), default=np.inf)


class BlockSdp:
    """Minimise cost·x + constant subject to A·x = rhs, where x packs PSD blocks and free variables (see `Layout`).

    A is given by triplets, and repeated ones add up. A value multiplies the single number X[i, j]: a Gram matrix,
    which holds that number twice, contributes 2 off the diagonal. The same goes for `cost`.

    The dual maximises rhs·y + constant with cost - Aᵀy PSD. `Solution.y` is minus that y, so that with one row a
    monomial it is the pseudo-expectation: cost + Aᵀy holds the moment matrices, and vanishes on free variables.
    """

    def __init__(
        self,
        layout: Layout,
        rows: ArrayLike,
        columns: ArrayLike,
        values: ArrayLike,
        rhs: ArrayLike,
        cost: ArrayLike | None = None,
        constant: float = 0.0,
    ) -> None:
        self.layout = layout
        self.rows: IntArray = np.asarray(rows, dtype=np.int64)
        self.columns: IntArray = np.asarray(columns, dtype=np.int64)
        self.values: FloatArray = np.asarray(values, dtype=float)
        self.rhs: FloatArray = np.asarray(rhs, dtype=float)
        self.cost: FloatArray = np.zeros(layout.width) if cost is None else np.asarray(cost, dtype=float)
        self.constant = constant
        if not self.rows.shape == self.columns.shape == self.values.shape or self.cost.shape != (layout.width,):
            raise ValueError("the triplets need one length, and the cost one number a column")

    @property
    def constraint_count(self) -> int:
        return len(self.rhs)

    @cached_property
    def matrix(self) -> csr_array:
        from scipy.sparse import csr_array

        return csr_array((self.values, (self.rows, self.columns)), shape=(self.constraint_count, self.layout.width))

    def apply_constraints(self, x: FloatArray) -> FloatArray:
        """A·x."""
        return np.bincount(self.rows, self.values * x[self.columns], self.constraint_count).astype(float, copy=False)

    def apply_adjoint(self, y: FloatArray) -> FloatArray:
        """Aᵀ·y."""
        return np.bincount(self.columns, self.values * y[self.rows], self.layout.width).astype(float, copy=False)


class Status(StrEnum):
    """A solver's floating-point opinion. The Gram side is x, the moment side is y."""

    SOLVED = "solved"
    INFEASIBLE = "infeasible"  # No x exists. y is a ray: Aᵀy is PSD and rhs·y < 0.
    UNBOUNDED = "unbounded"  # No y exists. x is a ray: A·x = 0 and cost·x < 0.
    INACCURATE = "inaccurate"  # The solver stalled short of its tolerance. x and y are its last iterate.
    NEARLY_INFEASIBLE = "nearly infeasible"  # y is a ray to low accuracy only.
    NEARLY_UNBOUNDED = "nearly unbounded"  # x is a ray to low accuracy only.
    LIMIT = "limit"  # Out of iterations or time. x and y are the last iterate.
    FAILED = "failed"  # x and y mean nothing.


VERDICTS = frozenset({Status.SOLVED, Status.INFEASIBLE, Status.UNBOUNDED})


@dataclass
class Solution:
    """The last iterate of a solver. Only `status` says what it is worth."""

    sdp: BlockSdp = field(repr=False)
    status: Status
    x: FloatArray = field(repr=False)
    y: FloatArray = field(repr=False)
    solver: str
    iterations: int = 0
    step: float | None = field(default=None, repr=False)  # The splitting solver's step size, for warm starts.
    iterates: Sequence[FloatArray] = field(default=(), repr=False)  # Every x of the interior solver. Each is definite.

    @classmethod
    def create_empty(cls, sdp: BlockSdp, status: Status, solver: str) -> Solution:
        return cls(sdp, status, np.zeros(sdp.layout.width), np.zeros(sdp.constraint_count), solver)

    @cached_property
    def blocks(self) -> list[FloatArray]:
        """The Gram matrices."""
        return self.sdp.layout.unpack_blocks(self.x)

    @property
    def free(self) -> FloatArray:
        return self.x[self.sdp.layout.packed :]

    @cached_property
    def slack(self) -> FloatArray:
        """The moment matrices, packed. The cost is left out of a ray."""
        ray = self.status in (Status.INFEASIBLE, Status.NEARLY_INFEASIBLE)
        return (self.sdp.apply_adjoint(self.y) + (0.0 if ray else self.sdp.cost)) / self.sdp.layout.multiplicity

    @property
    def value(self) -> float:
        """The objective on the Gram side."""
        return float(self.sdp.cost @ self.x) + self.sdp.constant

    @property
    def dual_value(self) -> float:
        """The objective on the moment side; it meets `value` from below."""
        return self.sdp.constant - float(self.sdp.rhs @ self.y)

    @property
    def has_point(self) -> bool:
        """Whether x and y approximate a solution, however roughly, and so are worth rounding."""
        return self.status in (Status.SOLVED, Status.INACCURATE, Status.LIMIT)


@dataclass(frozen=True)
class Settings:
    """What `solve` passes to an adapter. None stands for the solver's own default."""

    tolerance: float | None = None
    time_limit: float = np.inf
    iterations: int | None = None
    start: Solution | None = None
    barrier_weights: FloatArray | None = None
