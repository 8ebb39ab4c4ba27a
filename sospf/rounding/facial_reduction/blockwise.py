"""Facial reduction one block at a time, for programs that are too large for the dense method.

It has the precision of one floating-point solve, so it finds only faces with short coefficients. For example, the
last variable of Rosenbrock's function occurs only through (y - x²)², so y and x² occur in a square only as y - x².
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.compiler.gram_program import GramProgram
from sospf.rounding.derivation import combine_polynomials
from sospf.rounding.gram_rounding import ExactSolution, round_solution
from sospf.runtime.deadline import check_deadline
from sospf.sdp.problem import Solution, Status
from sospf.sdp.solve import solve

from .cone import create_full_part
from .rank_estimation import RankEstimate
from .result import ReductionResult, ReductionStatus

_MAX_FACES = 5
_LATTICE_THRESHOLD = 1e-7  # Smaller eigenvalues, relative to the largest entry of the solution, count as zero.
_ECHELON_THRESHOLD = 1e-8  # The same, relative to the largest coefficient of the goal.
_MAX_DENOMINATOR = 1_000

# Rows that span the range of a Gram matrix, or None if it has full rank or no short rational basis is found.
type RangeBasis = Sequence[Sequence[fmpq | int]] | None


def reduce_blockwise(
    program: GramProgram,
    solve_face: Callable[[GramProgram], ExactSolution | Solution | None],
    estimate_ranges: Callable[[Solution], list[RangeBasis]],
    notes: list[str],
) -> ReductionResult:
    """Restrict the blocks of `program` to smaller faces until `solve_face` returns an exact solution.

    Otherwise `solve_face` returns a floating-point solution of maximal rank, from which `estimate_ranges` computes
    the next face, or None to stop. Log messages are appended to `notes`.
    """
    face, indices = program, list(range(len(program.blocks)))
    status = ReductionStatus.NOT_FOUND
    for _ in range(_MAX_FACES):
        solution = solve_face(face)
        if isinstance(solution, ExactSolution):
            by_index = dict(zip(indices, solution.squares, strict=True))
            squares = [by_index.get(index) for index in range(len(program.blocks))]
            return ReductionResult(ReductionStatus.SOLVED, replace(solution, squares=squares))
        if solution is None or not solution.has_point:
            if solution and solution.status is Status.INFEASIBLE:
                status = ReductionStatus.INFEASIBLE
            break
        blocks = [
            block if rows is None else replace(block, basis=[combine_polynomials(r, block.polynomials) for r in rows])
            for block, rows in zip(face.blocks, estimate_ranges(solution), strict=True)
        ]
        if (size := sum(block.size for block in blocks)) == face.sdp.layout.sizes.sum():
            break
        notes.append(f"face of size {size}")
        indices = [index for index, block in zip(indices, blocks, strict=True) if block.size]
        face = GramProgram(program.goal, blocks, program.multiples, program.quotient)
    notes.append(status)
    return ReductionResult(status)


def solve_blockwise(program: GramProgram, deadline: float, notes: list[str]) -> ReductionResult:
    """Solve a feasibility `program` exactly with `reduce_blockwise`. Raise DeadlineExceeded after `deadline`."""

    def solve_face(face: GramProgram) -> ExactSolution | Solution | None:
        if not face.blocks:
            return None
        solution = solve(face.sdp, time_limit=deadline - time.monotonic(), definite=True)
        check_deadline(deadline)
        return (round_solution(face, solution.x, deadline) if solution.has_point else None) or solution

    return reduce_blockwise(program, solve_face, estimate_ranges_by_lattice, notes)


def estimate_ranges_by_lattice(solution: Solution) -> list[RangeBasis]:
    """Estimate the range of each block by LLL reduction, which needs no clear gap in the spectrum."""
    largest = float(np.abs(solution.x).max())
    ranges: list[RangeBasis] = []
    for gram in solution.blocks:
        size, (values, vectors) = len(gram), np.linalg.eigh(gram / largest)
        part = create_full_part(0, size, np.zeros((0, size * (size + 1) // 2), dtype=np.int64))
        factor = vectors * np.sqrt(np.maximum(values, _LATTICE_THRESHOLD**1.5))
        estimate = RankEstimate(part, factor, int((values < _LATTICE_THRESHOLD).sum()))
        rank = estimate.estimate_rank(is_lll_reduced=False)
        ranges.append(None if rank in (None, size) else estimate.restrict_part(rank).basis.tolist() if rank else [])
    return ranges


def estimate_ranges_by_echelon(solution: Solution) -> list[RangeBasis]:
    """Estimate the range of each block from an echelon form. The nonzero eigenvalues must be far from zero."""
    threshold = _ECHELON_THRESHOLD * (np.abs(solution.sdp.rhs).max(initial=0) or 1.0)
    ranges: list[RangeBasis] = []
    for values, vectors in map(np.linalg.eigh, solution.blocks):
        nullity = int((values < threshold).sum())
        if 0 < nullity < len(values):
            # An eigenvalue of ε allows an error of about √ε in its eigenvector.
            tolerance = min(10 * np.sqrt(max(values[nullity - 1], 1e-6 * threshold) / values[nullity]), 1e-2)
            ranges.append(_round_echelon_form(vectors[:, nullity:].T.copy(), float_to_rational(tolerance)))
        else:
            ranges.append([] if nullity else None)
    return ranges


def _round_echelon_form(rows: FloatArray, tolerance: fmpq) -> RangeBasis:
    """Reduce `rows` in place by complete pivoting, and round each entry to a short fraction within `tolerance`."""
    for k in range(len(rows)):
        row, column = divmod(int(np.abs(rows[k:]).argmax()), rows.shape[1])
        rows[[k, k + row]] = rows[[k + row, k]]
        pivot = rows[k] / rows[k, column]
        rows -= np.outer(rows[:, column], pivot)
        rows[k] = pivot
    exact = [[find_simplest_rational(float_to_rational(entry), tolerance) for entry in row] for row in rows.tolist()]
    return exact if all(entry.q <= _MAX_DENOMINATOR for row in exact for entry in row) else None
