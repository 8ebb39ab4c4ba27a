"""Moves a definite floating-point point of a cone to a rational one with short entries."""

import math
from collections.abc import Iterator

import numpy as np
from flint import fmpq, fmpq_mat

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.algebra.integer_matrices import to_flint
from sospf.sdp.problem import get_packed_positions

from .cone import Cone

_SMALL_DENOMINATORS = (1, 2, 3, 4, 6, 8, 12, 24, 60, 360)
_BINARY_PLACES = (*range(2, 30, 2), 34, 40, 46, 52)
_MODERATE_BITS = 30


def round_cone_point(cone: Cone, point: FloatArray) -> Iterator[list[fmpq]]:
    """Packed points that meet the equations exactly and look semidefinite to floats, the shortest first.

    One entry of a required part is 1. Most others are rounded, and the equations decide the rest.
    """
    layout, equations, shifts = cone.layout, cone.float_equations, cone.shifts
    anchors = [int(layout.starts[k]) for k, part in enumerate(cone.parts) if part.source in cone.required[0]]
    anchor = max(anchors, key=lambda column: point[column])
    point, shifts = point / point[anchor], shifts - shifts[anchor]
    pivots = _select_pivots(equations, anchor)
    others = np.setdiff1d(np.arange(layout.width), pivots)

    # Each candidate rounds the true value point·2^shifts to a multiple of 2^places / denominator.
    grids = [(1, shifts - bits) for bits in _BINARY_PLACES]
    if np.abs(shifts).max() < _MODERATE_BITS:
        grids[:0] = [(denominator, np.zeros_like(shifts)) for denominator in _SMALL_DENOMINATORS]
    units = np.array([np.ldexp(1 / denominator, exponents - shifts) for denominator, exponents in grids])
    counts = np.rint(point / units)
    trials = counts * units
    trials[:, pivots] = -np.linalg.solve(equations[:, pivots], equations[:, others] @ trials[:, others].T).T
    lowest = np.full(len(grids), math.inf)
    for size, columns in layout.groups:
        spectra = np.linalg.eigvalsh(trials[:, columns[:, get_packed_positions(size)]])
        lowest = np.minimum(lowest, spectra.min(axis=(1, 2)))

    exact = cone.weighted_equations
    solved, given = fmpq_mat(to_flint(exact[:, pivots])), fmpq_mat(to_flint(exact[:, others]))
    for index in np.flatnonzero(lowest > -1e-13 * np.abs(point).max()).tolist():
        denominator, exponents = grids[index]
        units_of = {exponent: fmpq(2) ** exponent / denominator for exponent in set(exponents.tolist())}
        values = [
            int(n) * units_of[exponent] for n, exponent in zip(counts[index].tolist(), exponents.tolist(), strict=True)
        ]
        if len(pivots):
            known = fmpq_mat(len(others), 1, [values[column] for column in others.tolist()])
            for column, value in zip(pivots.tolist(), solved.solve(given * known).entries(), strict=True):
                values[column] = -value
        yield values


def _select_pivots(equations: FloatArray, anchor: int) -> IntArray:
    """As many well-conditioned columns as there are equations, chosen greedily, without the anchor."""
    row_count = len(equations)
    remaining = (equations**2).sum(axis=0)
    remaining[anchor] = -math.inf
    found = np.zeros(equations.shape)
    pivots = np.zeros(row_count, dtype=np.int64)
    for step in range(row_count):
        pivots[step] = column = remaining.argmax()
        row = equations[:, column] @ equations - found[:step, column] @ found[:step]
        found[step] = row / math.sqrt(max(row[column], 1e-300))
        remaining -= found[step] ** 2
        remaining[column] = -math.inf
    return pivots
