"""Solve an ill-conditioned program "maximise u" after orthonormalising its equations in exact arithmetic.

The free unknowns are eliminated exactly, so neither their basis nor that of the rows limits the accuracy.
"""

import math
import time

import numpy as np

from sospf.algebra.integer_matrices import orthonormalize_rows, select_independent_rows, to_integer_matrix
from sospf.algebra.polynomials import compute_content
from sospf.compiler.gram_program import GramProgram
from sospf.sdp.problem import BlockSdp, Layout, Solution
from sospf.sdp.solve import solve

from .elimination import Elimination
from .gram_rounding import build_homogeneous_rows

_MAX_DENSE_ENTRIES = 1_500_000
_MAX_BALANCING_ROUNDS = 8


def solve_orthonormalized(program: GramProgram, deadline: float) -> tuple[Solution, float] | None:
    """Return a solution of an equivalent SDP, and the factor that converts its objective to u.

    u is the first free unknown of `program`. The result is None if `program` is too large.
    """
    layout = program.sdp.layout
    if program.sdp.constraint_count * layout.packed > _MAX_DENSE_ENTRIES:
        return None
    rows = Elimination(build_homogeneous_rows(program), range(layout.packed + 1, layout.width), deadline).remaining
    if not rows:
        return None
    matrix = np.zeros((len(rows), layout.packed + 2), dtype=object)  # The last two columns are u and the constant.
    for target, row in zip(matrix, rows, strict=True):
        content = compute_content(row.values())
        for column, value in row.items():
            target[min(column, layout.packed + 1)] = int(value / content)
    matrix = select_independent_rows(to_integer_matrix(matrix))

    # A column of an orthonormal matrix with a norm near 0 or 1 is in the wrong unit.
    shifts = np.zeros(layout.packed + 2, dtype=np.int64)
    for _ in range(_MAX_BALANCING_ROUNDS):
        equations = orthonormalize_rows(matrix, shifts)
        squares = np.clip((equations[:, -2:] ** 2).sum(axis=0), 1e-15, 1 - 1e-15)
        steps = np.rint(np.log2((1 - squares) / squares) / 2).astype(np.int64)
        if np.abs(steps).max() <= 2:
            break
        shifts[-2:] += steps
    else:
        equations = orthonormalize_rows(matrix, shifts)
    row_indices, columns = np.nonzero(equations[:, :-1])
    cost = np.append(np.zeros(layout.packed), -1.0)
    values = equations[row_indices, columns]
    sdp = BlockSdp(Layout(layout.sizes, free=1), row_indices, columns, values, -equations[:, -1], cost)
    solution = solve(sdp, "interior", tolerance=1e-10, time_limit=(deadline - time.monotonic()) / 2)
    return solution, math.ldexp(1.0, int(shifts[-2] - shifts[-1]))
