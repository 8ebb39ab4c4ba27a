"""Turns a definite floating-point solution of a Gram program into an exact one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from flint import fmpq, fmpq_mat

from sospf.algebra.arrays import FloatArray
from sospf.compiler.blocks import ONE
from sospf.compiler.gram_program import GramProgram
from sospf.kernel import Polynomial, PsdMatrix
from sospf.rounding.elimination import Elimination, Row
from sospf.runtime.deadline import check_deadline
from sospf.sdp.problem import get_packed_positions

from .psd_witness import find_definite_witness

_MIN_EXPANDED_COEFFICIENTS = 10_000  # From this size, the equations are repaired without exact rows if possible.


@dataclass
class Squares:
    """basisᵀ·gram·basis, a sum of squares."""

    basis: list[Polynomial]
    gram: PsdMatrix


@dataclass
class ExactSolution:
    """Values that meet the identity of a program exactly: one entry a block (None for zero), and the free unknowns."""

    squares: list[Squares | None]
    free: list[fmpq]


def build_homogeneous_rows(program: GramProgram) -> list[Row]:
    """The equations as row·x = 0, where x ends in one more unknown that is 1."""
    rows = program.build_exact_rows()
    for row, value in zip(rows, program.build_exact_rhs(), strict=True):
        if value:
            row[program.unknown_count] = -value
    return rows


def unpack_symmetric(entries: Sequence[fmpq], size: int) -> fmpq_mat:
    """The symmetric matrix with this upper triangle."""
    return fmpq_mat(size, size, [entries[index] for index in get_packed_positions(size).ravel().tolist()])


def pack_upper_triangle(matrix: fmpq_mat) -> list[fmpq]:
    return [entry for i, row in enumerate(matrix.tolist()) for entry in row[i:]]


def _build_repair(program: GramProgram, deadline: float) -> Callable[[list[fmpq]], None] | None:
    """Return a function that changes some unknowns so that the equations hold exactly, or None if they never do."""
    sdp = program.sdp
    is_plain = not program.quotient.rules and all(block.is_monomial for block in program.blocks)
    if is_plain and len(sdp.values) >= _MIN_EXPANDED_COEFFICIENTS:
        is_unit = np.array([block.multiplier == ONE for block in program.blocks], dtype=bool)
        in_unit_block = np.concatenate([is_unit[sdp.layout.entries[0]], np.zeros(sdp.layout.free, dtype=bool)])
        triplets = np.flatnonzero(in_unit_block[sdp.columns])
        rows, first = np.unique(sdp.rows[triplets], return_index=True)
        if len(rows) == sdp.constraint_count:
            return partial(_absorb_residual, program, sdp.columns[triplets[first]].tolist())
    equations = Elimination(build_homogeneous_rows(program), range(sdp.layout.width), deadline)
    return None if equations.remaining else equations.back_substitute


def _absorb_residual(program: GramProgram, pivots: Sequence[int], values: list[fmpq]) -> None:
    """Add the residual of row r to `values`[`pivots`[r]], an entry of a block with multiplier 1.

    The residual is expanded as a polynomial, which is far cheaper than exact rows if a multiplier has many terms.
    """
    layout = program.sdp.layout
    parts = [
        block.multiplier * Polynomial.from_quadratic_form(block.polynomials, unpack_symmetric(values[a:b], block.size))
        for block, a, b in zip(program.blocks, layout.starts, layout.starts[1:], strict=False)
    ]
    factors = program.build_free_multipliers(values[layout.packed : layout.width])
    parts += [multiple.polynomial * factor for multiple, factor in zip(program.multiples, factors, strict=True)]
    residual = (program.goal - Polynomial.from_sum(parts)).terms
    for row, value in zip(program.find_rows(residual).tolist(), residual.values(), strict=True):
        values[pivots[row]] += value / int(layout.multiplicity[pivots[row]])


def round_solution(program: GramProgram, x: FloatArray, deadline: float = math.inf) -> ExactSolution | None:
    """Round x, which must nearly meet the equations and have definite blocks, and repair the equations exactly.

    The grid is as coarse as the smallest eigenvalue allows. None means that x was too far off or too near singular.
    """
    layout = program.sdp.layout
    if not np.isfinite(x).all() or not (repair_equations := _build_repair(program, deadline)):
        return None
    largest = float(np.abs(x).max(initial=0)) or 1.0
    margin = min(layout.compute_min_eigenvalue(x), largest)
    if margin < -1e-6 * largest:
        return None
    # A singular solution can still be met if its entries are short fractions.
    grids = [fmpq(1), fmpq(12), fmpq(5040)] if margin < 1e-7 * largest else []
    if margin > 0:
        bits = math.ceil(math.log2(4 * math.sqrt(layout.sizes.max(initial=1)) / margin))
        grids += [fmpq(2) ** (bits + more) for more in (0, 6, 20)]
    for grid in grids:
        values = [int(numerator) / grid for numerator in np.rint(x * float(grid)).tolist()] + [fmpq(1)]
        repair_equations(values)
        squares: list[Squares | None] = []
        for block, start, stop in zip(program.blocks, layout.starts, layout.starts[1:], strict=False):
            check_deadline(deadline)
            if not any(entries := values[start:stop]):
                squares.append(None)
            elif witness := find_definite_witness(unpack_symmetric(entries, block.size)):
                squares.append(Squares(block.polynomials, witness))
            else:
                break
        else:
            return ExactSolution(squares, values[layout.packed : layout.width])
    return None
