"""An operator problem as a block SDP with explicit coefficients, for export and for the second-order solvers."""

from itertools import pairwise, starmap
from math import prod

import numpy as np
from scipy import sparse

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.compiler.objectives import with_rhs, with_squares
from sospf.kernel import LimitError
from sospf.sdp.contraction import Array
from sospf.sdp.operator_problem import GramMap, Objective, OperatorConstraint, OperatorProblem, Tensors
from sospf.sdp.problem import BlockSdp, Layout, get_packed_positions, get_triangle_indices

from .forms import number_entries

MAX_COEFFICIENTS = 20_000_000
_MIN_STACK_SIZE = 20
_BARRIER_WEIGHT_RATIO = 0.3


def has_block_stack(problem: OperatorProblem) -> bool:
    """Whether a constraint of `problem` is a stack of many PSD blocks."""
    return any(c.gram and c.batch_size >= _MIN_STACK_SIZE for c in problem.constraints)


def _find_distinct_rows(table: sparse.csr_array) -> IntArray:
    """Return the index of one copy of each row. An equation between symmetric matrices has most rows twice."""
    spans = enumerate(starmap(slice, pairwise(table.indptr.tolist())))
    rows = {(table.indices[span].tobytes(), table.data[span].tobytes()): index for index, span in spans}
    return np.sort(list(rows.values()))


def _split_gram_map(gram: GramMap) -> tuple[sparse.csr_array, sparse.csr_array, IntArray]:
    """Parametrise the Gram matrices of a form. Both matrices have one row for each packed entry, in SDP columns.

    Return a map from the form's rows to one Gram matrix, a basis of the Gram matrices of 0, and the rows that no Gram
    entry reaches.
    """
    triangle = get_triangle_indices(gram.side)
    rows, inverse_weights = gram.rows[triangle], 1 / gram.weights[triangle]
    reached, first, groups = np.unique(rows, return_index=True, return_inverse=True)
    particular = sparse.csr_array((inverse_weights[first], (first, reached)), (len(rows), len(gram.row_degrees)))
    others = np.setdiff1d(np.arange(len(rows)), first)
    entries, numbers = np.r_[others, first[groups[others]]], np.tile(np.arange(len(others)), 2)
    values = inverse_weights[entries] * np.repeat([1.0, -1.0], len(others))
    kernel = sparse.csr_array((values, (entries, numbers)), (len(rows), len(others)))
    return particular, kernel, np.setdiff1d(np.arange(len(gram.row_degrees)), reached)


class WrittenOutProblem:
    """`sdp` has no objective. Its y holds 1, then the unknowns' distinct entries, then auxiliary variables.

    `rows` maps the name of each unknown to the array of its entries' rows in y.
    """

    def __init__(self, problem: OperatorProblem) -> None:
        if (count := problem.count_coefficients()) > MAX_COEFFICIENTS:
            raise LimitError(
                f"written out, the relaxation has {count:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}: "
                'only solver="operator" handles it'
            )
        self._problem, self._entry_count = problem, 1
        self.rows: dict[str, IntArray] = {}
        for name, unknown in problem.unknowns.items():
            self.rows[name] = np.asarray(self._entry_count + number_entries(unknown.shape, unknown.is_symmetric))
            self._entry_count = int(self.rows[name].max()) + 1
        # A table has a row for each of its SDP columns, and a column for each row of y so far.
        self._row_count = self._entry_count
        self._cones: list[sparse.csr_array] = []
        self._equations = [sparse.eye_array(1, self._entry_count, format="csr")]
        self._sides: list[int] = []
        self._distinct_rows: dict[int, IntArray] = {}
        self._added_rows: list[tuple[OperatorConstraint, slice]] = []
        self._tables = [self._add_constraint(constraint) for constraint in problem.constraints]
        bounds = self._write_bounds()
        layout = Layout(self._sides + [1] * bounds.shape[0], sum(table.shape[0] for table in self._equations))
        table = sparse.vstack([self._widen_table(t) for t in (*self._cones, bounds, *self._equations)]).tocoo()
        table.eliminate_zeros()
        cost = np.zeros(layout.width)
        cost[layout.packed] = -1.0
        self.sdp = BlockSdp(layout, table.col, table.row, table.data, np.zeros(self._row_count), cost)

    def _widen_table(self, table: sparse.csr_array) -> sparse.csr_array:
        return sparse.csr_array((table.data, table.indices, table.indptr), (table.shape[0], self._row_count))

    def _add_variables(self, constraint: OperatorConstraint, count: int) -> sparse.csr_array:
        """Append `count` rows to y, of the magnitude of `constraint`, and return the table that selects them."""
        self._added_rows.append((constraint, slice(self._row_count, self._row_count + count)))
        self._row_count += count
        return sparse.eye_array(count, self._row_count, k=self._row_count - count, format="csr")

    def _add_constraint(self, constraint: OperatorConstraint) -> int:
        """Return the index of the constraint's table, among the equations if it is one, and else among the cones."""
        table, gram = self._write_rows(constraint), constraint.gram
        if constraint.is_equation:
            self._distinct_rows[len(self._equations)] = kept = _find_distinct_rows(table)
            self._equations.append(table[kept])
            return len(self._equations) - 1
        is_long = table.nnz > _MIN_STACK_SIZE * table.shape[0]
        if is_long and constraint.batch_size < _MIN_STACK_SIZE and has_block_stack(self._problem):
            # A block that depends on the whole stack would merge its cliques in the Newton system. Equations do not.
            copies = self._add_variables(constraint, table.shape[0])
            self._equations.append(self._widen_table(table) - copies)
            table = copies
        if gram:
            (particular, kernel, outside), identity = _split_gram_map(gram), sparse.eye_array(constraint.batch_size)
            self._equations.append(
                table[np.arange(table.shape[0]).reshape(-1, constraint.shape[-1])[:, outside].ravel()]
            )
            free = self._add_variables(constraint, constraint.batch_size * kernel.shape[1])
            table = sparse.kron(identity, particular, "csr") @ self._widen_table(table)
            table += sparse.kron(identity, kernel, "csr") @ free
        else:  # 0 ≥ 0 would leave the SDP without an interior point, and becomes 1 ≥ 0.
            table += sparse.csr_array(1.0 * (abs(table).sum(axis=1) == 0)[:, None]) @ sparse.eye_array(
                1, table.shape[1]
            )
        self._sides += [gram.side if gram else 1] * constraint.batch_size
        self._cones.append(table)
        return len(self._cones) - 1

    def _write_rows(self, constraint: OperatorConstraint) -> sparse.csr_array:
        constant = np.broadcast_to(constraint.constant, constraint.shape).ravel()
        parts = [(np.arange(len(constant)), np.zeros(len(constant), dtype=np.int64), constant)]
        for term in constraint.terms:
            rows, entries, values = term.list_coefficients()
            parts.append((rows, self.rows[term.unknown].ravel()[entries], values))
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array((values, (rows, columns)), (prod(constraint.shape), self._entry_count))

    def _write_bounds(self) -> sparse.csr_array:
        identity, tables = sparse.eye_array(self._entry_count, format="csr"), [sparse.csr_array((0, self._entry_count))]
        for name, unknown in self._problem.unknowns.items():
            rows, first = np.unique(self.rows[name], return_index=True)
            for sign, bound in (1, unknown.lower), (-1, unknown.upper):
                values = np.broadcast_to(bound, unknown.shape).ravel()[first]
                kept = np.isfinite(values)
                tables.append(sign * (identity[rows[kept]] - sparse.csr_array(values[kept, None]) @ identity[:1]))
        return sparse.vstack(tables).tocsr()

    def apply_objective(self, objective: Objective) -> BlockSdp:
        """Return the SDP that minimises `objective`, whose quadratic coefficients must be integers."""
        rhs = np.zeros(self.sdp.constraint_count)
        rhs[0] = objective.constant
        for name, weights in objective.linear.items():
            np.add.at(rhs, self.rows[name].ravel(), weights.ravel())
        squares = [np.repeat(self.rows[name], q.astype(int).ravel()) for name, q in objective.quadratic.items()]
        return with_squares(with_rhs(self.sdp, rhs), np.concatenate(squares)) if squares else with_rhs(self.sdp, rhs)

    def expand_sizes(self, entry_sizes: Tensors, objective: Objective) -> FloatArray:
        """Return the expected magnitude of each row of y in `apply_objective`, given those of the unknowns' entries."""
        sizes = np.ones(self.sdp.constraint_count)
        for name, rows in self.rows.items():
            sizes[rows] = entry_sizes[name]
        for constraint, span in self._added_rows:
            sizes[span] = abs(constraint.constant).max() + abs(constraint.apply_linear(entry_sizes)).max() or 1.0
        squares = [np.repeat(entry_sizes[name] ** 2, q.astype(int).ravel()) for name, q in objective.quadratic.items()]
        return np.concatenate([sizes, *squares])

    def compute_barrier_weights(self, block_count: int) -> FloatArray | None:
        """Return weights by which a lone block counts about as much as a stack, or None if there is no stack."""
        if not has_block_stack(self._problem):
            return None
        counts = [c.batch_size for c in self._problem.constraints if not c.is_equation]
        weights = np.repeat([max(1.0, _BARRIER_WEIGHT_RATIO * max(counts) / count) for count in counts], counts)
        return np.pad(weights, (0, block_count - len(weights)), constant_values=1.0)

    def read_tensors(self, y: FloatArray) -> Tensors:
        return {name: np.asarray(y[rows]) for name, rows in self.rows.items()}

    def split_columns(self, vector: FloatArray) -> list[Array]:
        """Return the part of a vector over the SDP's columns for each constraint: Gram matrices, or else rows."""
        pieces = np.split(
            vector[: self.sdp.layout.packed], np.cumsum([table.shape[0] for table in self._cones], dtype=int)
        )
        equations = np.split(vector[self.sdp.layout.packed :], np.cumsum([table.shape[0] for table in self._equations]))
        parts = []
        for constraint, index in zip(self._problem.constraints, self._tables, strict=True):
            if constraint.is_equation:
                part = np.bincount(self._distinct_rows[index], equations[index], prod(constraint.shape))
            else:
                part = pieces[index]
            part = part.reshape(*constraint.shape[:-1], -1)
            parts.append(part[..., get_packed_positions(constraint.gram.side)] if constraint.gram else part)
        return parts
