"""Solves a Gram program exactly, also when all its solutions are singular or nearly so."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from flint import fmpq, fmpq_mat

from sospf.algebra.arrays import IntArray
from sospf.algebra.automorphisms import Renaming
from sospf.algebra.integer_matrices import (
    IntegerMatrix,
    compute_nullspace,
    multiply_matrices,
    to_flint,
    to_integer_matrix,
)
from sospf.compiler.gram_program import GramProgram
from sospf.kernel import LimitError, Polynomial
from sospf.kernel.polynomial import compute_common_denominator
from sospf.rounding.derivation import combine_polynomials
from sospf.rounding.elimination import Elimination, Row
from sospf.rounding.gram_rounding import ExactSolution, Squares, build_homogeneous_rows, pack_upper_triangle
from sospf.rounding.psd_witness import find_psd_witness, find_short_witness
from sospf.runtime.deadline import check_deadline
from sospf.sdp.problem import Layout

from .cone import Cone, ConeBlock, create_full_part
from .face_search import FaceSearch, Guess, Point
from .result import ReductionResult, ReductionStatus
from .symmetry import Symmetry

_MAX_DENSE_ENTRIES = 12_000_000  # Equations times unknowns.


def solve_exactly(
    program: GramProgram,
    deadline: float = math.inf,
    required: Sequence[Collection[int]] = (),
    notes: list[str] | None = None,
    renamings: Sequence[Renaming] = (),
    guess: Guess | None = None,
    retries: bool = True,
    kernel_vectors: Mapping[int, IntegerMatrix] | None = None,
) -> ReductionResult:
    """An exact solution, in which each `required` group of blocks has a nonzero one. Costs are ignored.

    `notes` receives what happened. `renamings` are symmetries to exploit, and
    `guess` may know a face that the central path does not show. Unless `retries`, a failure is not retried at a
    higher precision. `kernel_vectors` maps the index of a block to rows that its Gram matrix must annihilate.
    Raises DeadlineExceeded after the deadline, and LimitError if the equations are too many to hold densely.
    """
    layout = program.sdp.layout
    notes = [] if notes is None else notes
    unit = len(program.blocks)  # The source of one more 1×1 block, which multiplies the goal.
    extended = Layout([*layout.sizes, 1])
    symmetry = Symmetry(program.blocks, extended, renamings) if renamings else None
    if program.sdp.constraint_count * (symmetry.unknowns if symmetry else layout.packed) > _MAX_DENSE_ENTRIES:
        raise LimitError("the program is too large for facial reduction")
    rows = build_homogeneous_rows(program)
    groups = [frozenset(group) for group in required]
    if not groups or any(layout.width in row for row in rows):
        groups.insert(0, frozenset([unit]))
    equations = Elimination(rows, range(layout.packed, layout.width), deadline)
    triplets, scales = _integer_equations(equations.remaining, extended, layout.width, one_scale=bool(symmetry))
    parts = symmetry.build_parts(*triplets) if symmetry else _build_parts(extended, *triplets)
    parts = [part for part in parts if part.source != unit or unit in groups[0]]
    if symmetry:
        notes.append(f"symmetry leaves blocks of {max(part.size for part in parts)}")
    if kernel_vectors:
        parts = _restrict_parts(parts, kernel_vectors)
        if not all(group & {part.source for part in parts} for group in groups):
            notes.append(ReductionStatus.INFEASIBLE)
            return ReductionResult(ReductionStatus.INFEASIBLE)
    check_deadline(deadline)
    cone = Cone(parts, groups)
    cone.balance_exponents()
    bits = max([program.goal.bits, *(block.multiplier.bits for block in program.blocks)])
    search = FaceSearch(bits, deadline, notes, guess, retries)
    for point in search.find_points(cone):
        point = [(part, matrix * scales[part.source]) for part, matrix in point if any(matrix.entries())]
        divisor = next((_compute_gram(part, matrix)[0, 0] for part, matrix in point if part.source == unit), fmpq(1))
        if divisor < 0 or not cone.is_met_by({part.source for part, _ in point}):
            continue
        point = [(part, matrix / divisor) for part, matrix in point if part.source != unit]
        if symmetry:
            point = symmetry.average_grams([(part.source, _compute_gram(part, matrix)) for part, matrix in point])
        squares = {
            part.source: _build_squares(program.blocks[part.source].polynomials, part, matrix) for part, matrix in point
        }
        if all(squares.values()):
            solution = ExactSolution(
                [squares.get(source) for source in range(unit)], _solve_free_unknowns(layout, equations, point)
            )
            return ReductionResult(ReductionStatus.SOLVED, solution)
    return ReductionResult(search.status)


def _integer_equations(
    rows: list[Row], layout: Layout, last: int, one_scale: bool
) -> tuple[tuple[IntArray, IntArray, IntegerMatrix], list[fmpq]]:
    """Triplets in whole numbers with each entry counted once, and the factor that takes each block back.

    Column `last` of the rows is the goal's. With `one_scale` all other blocks share their factor.
    """
    row_indices = np.array([index for index, row in enumerate(rows) for _ in row], dtype=np.int64)
    columns = np.array([column for row in rows for column in row], dtype=np.int64)
    columns[columns == last] = layout.packed - 1
    values = [value for row in rows for value in row.values()]
    blocks = np.arange(len(layout.sizes))
    groups = (blocks == blocks[-1]).astype(np.int64) if one_scale else blocks
    owners = groups[layout.entries[0][columns]].tolist()
    fractions: list[list[fmpq]] = [[] for _ in range(groups.max() + 1)]
    for owner, value in zip(owners, values, strict=True):
        if value.q != 1:
            fractions[owner].append(value)
    scales = [fmpq(compute_common_denominator(group)) for group in fractions]
    integers = to_integer_matrix([int(value * scales[owner]) for owner, value in zip(owners, values, strict=True)])
    triplets = row_indices, columns, integers * (3 - layout.multiplicity[columns].astype(np.int64))
    return triplets, [scales[group] for group in groups.tolist()]


def _build_parts(layout: Layout, rows: IntArray, columns: IntArray, values: IntegerMatrix) -> list[ConeBlock]:
    matrix = np.zeros((int(rows.max(initial=-1)) + 1, layout.packed), dtype=values.dtype)
    matrix[rows, columns] = values
    starts = layout.starts.tolist()
    return [
        create_full_part(k, size, matrix[:, starts[k] : starts[k + 1]]) for k, size in enumerate(layout.sizes.tolist())
    ]


def _restrict_parts(parts: Sequence[ConeBlock], kernel_vectors: Mapping[int, IntegerMatrix]) -> list[ConeBlock]:
    """Restrict each of `parts` to the face that annihilates the vectors of its source, and remove the empty ones."""
    nullspaces: dict[str, IntegerMatrix] = {}
    restricted = []
    for part in parts:
        vectors = kernel_vectors.get(part.source)
        if vectors is not None and (values := multiply_matrices(vectors, part.basis.T)).any():
            if (key := str(values.tolist())) not in nullspaces:
                nullspaces[key] = compute_nullspace(values) if part.size > 1 else values[:0]
            part = part.change_basis(nullspaces[key], np.zeros(len(nullspaces[key]), dtype=np.int64))
        restricted += [part] * bool(part.size)
    return restricted


def _compute_gram(part: ConeBlock, matrix: fmpq_mat) -> fmpq_mat:
    basis = fmpq_mat(to_flint(part.basis))
    return basis.transpose() * matrix * basis


def _build_squares(polynomials: list[Polynomial], part: ConeBlock, matrix: fmpq_mat) -> Squares | None:
    basis = [combine_polynomials(row, polynomials) for row in part.basis.tolist()]
    witness = find_short_witness(matrix)
    if witness is None:
        # A dominant remainder needs diagonal entries of like size.
        sizes = [(matrix[k, k].p.bit_length() - matrix[k, k].q.bit_length()) // 2 for k in range(part.size)]
        scaling, least = fmpq_mat(part.size, part.size), min(sizes)
        for k, size in enumerate(sizes):
            scaling[k, k] = fmpq(2) ** (least - size)
            basis[k] *= 2 ** (size - least)
        witness = find_psd_witness(scaling * matrix * scaling)
    return Squares(basis, witness) if witness else None


def _solve_free_unknowns(layout: Layout, equations: Elimination, point: Point) -> list[fmpq]:
    """The free unknowns that go with these blocks."""
    if not layout.free:
        return []
    values = [fmpq(0)] * layout.width + [fmpq(1)]
    for part, matrix in point:
        values[layout.starts[part.source] : layout.starts[part.source + 1]] = pack_upper_triangle(
            _compute_gram(part, matrix)
        )
    equations.back_substitute(values)
    return values[layout.packed : layout.width]
