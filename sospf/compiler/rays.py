"""Checks a solver's rays. A ray is approximate, and by itself excludes only solutions of moderate size.

A Gram ray reads λ + Σ blocks + Σ multiples = r, with λ > 0 and a small residual polynomial r. It shows that the system
has no real solution if r can be made exactly 0, or if |r| < λ wherever the variables are within their proved bounds.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain

import numpy as np
from flint import fmpq, fmpq_mat

from sospf.algebra.arrays import FloatArray
from sospf.algebra.integer_matrices import from_flint, select_independent_rows, to_flint
from sospf.sdp.problem import BlockSdp, Layout, get_packed_positions, get_triangle_indices
from sospf.sdp.solve import estimate_memory, get_memory_limit
from sospf.sdp.solvers.arrow_system import create_newton_system

from .gram_program import GramProgram

Equation = dict[int, fmpq]  # Σ coefficient · unknown = 0, by the index of the unknown.

_EPSILON = float(np.finfo(float).eps)
_REFINEMENT_STEPS = 6
_MAX_EXACT_COEFFICIENTS = 500_000
_MAX_EXACT_EQUATIONS = 500
# Diagonal entries below such a fraction of the largest are taken for 0, each in one attempt.
_ZERO_THRESHOLDS = (0.0, 1e-9, 1e-7, 1e-5, 1e-3, 1e-1)
_GRIDS = (2**50, 5040, 12)


def check_ray_against_bounds(sdp: BlockSdp, x: FloatArray, moment_bounds: FloatArray) -> bool:
    """Whether the Gram ray `x`, or a refinement of it, excludes every y with |y| ≤ `moment_bounds`."""
    if not np.isfinite(moment_bounds).all():
        return False
    term_counts = np.bincount(sdp.rows, minlength=sdp.constraint_count)
    for ray in _refine_ray(sdp, x):
        magnitudes = np.bincount(sdp.rows, abs(sdp.values * ray[sdp.columns]), sdp.constraint_count)
        rounding = _EPSILON * (term_counts + 32) * magnitudes
        if 2 * (abs(sdp.apply_constraints(ray)) + rounding) @ moment_bounds < -sdp.cost @ ray:
            return True
    return False


def _refine_ray(sdp: BlockSdp, x: FloatArray) -> Iterator[FloatArray]:
    """Yields `x` with PSD blocks, then Newton steps towards A·x = 0 in the metric of those blocks."""
    x, factors = project_blocks(sdp.layout, x)
    yield x
    if estimate_memory(sdp, "interior") > get_memory_limit():
        return
    system = create_newton_system(sdp)
    for _ in range(_REFINEMENT_STEPS):
        try:
            step = system.build_solver(factors)(np.concatenate([sdp.apply_constraints(x), np.zeros(sdp.layout.free)]))
        except np.linalg.LinAlgError:
            return
        change, x = sdp.apply_adjoint(step[: sdp.constraint_count]) / sdp.layout.multiplicity, x.copy()
        for size, columns in sdp.layout.groups:
            metric = factors[size] @ factors[size].mT
            correction = metric @ change[columns[:, get_packed_positions(size)]] @ metric
            x[columns] -= correction[:, *get_triangle_indices(size)]
        x[sdp.layout.packed :] -= step[sdp.constraint_count :]
        if not np.isfinite(x).all():
            return
        x, factors = project_blocks(sdp.layout, x)
        yield x


def project_blocks(layout: Layout, x: FloatArray) -> tuple[FloatArray, dict[int, FloatArray]]:
    """`x` with eigenvalues raised above the rounding error of its blocks, and the blocks' square roots by size."""
    x, factors = x.copy(), {}
    for size, columns in layout.groups:
        values, vectors = np.linalg.eigh(x[columns[:, get_packed_positions(size)]])
        floor = 2 * size**2 * _EPSILON * abs(values).max(axis=1, keepdims=True)
        factors[size] = vectors * np.sqrt(np.maximum(values, floor))[:, None, :]
        x[columns] = (factors[size] @ factors[size].mT)[:, *get_triangle_indices(size)]
    return x, factors


def check_gram_ray_exactly(program: GramProgram, x: FloatArray, units: FloatArray) -> bool:
    """Whether a rational point near `x · units` has A·x = 0, PSD blocks and λ > 0."""
    sdp, layout = program.sdp, program.sdp.layout
    if len(sdp.values) > _MAX_EXACT_COEFFICIENTS:
        return False
    rows = program.build_exact_rows()
    forced = _find_zero_columns(layout, rows)
    x = np.where(np.isin(np.arange(layout.width), list(forced)), 0.0, x)
    for zeros in _guess_zero_columns(layout, x, forced):
        for ray in _round_onto_equations(x, units, [*rows, *({column: fmpq(1)} for column in zeros)]):
            if ray[layout.packed] > 0 and _are_blocks_psd(layout, ray):
                return True
    return False


def check_moment_ray_exactly(
    program: GramProgram, sdp: BlockSdp, y: FloatArray, sizes: FloatArray, units: FloatArray
) -> bool:
    """Whether a rational ray near `y · sizes` shows that no Gram matrices give the objective `sdp.rhs` a bound.

    `sdp` is `program.sdp`, possibly with more blocks. `units` are the scales of the program's unknowns.
    """
    layout = program.sdp.layout
    if len(sdp.values) > _MAX_EXACT_COEFFICIENTS:
        return False
    rows = program.build_exact_rows()
    # The ray must vanish on the rows of the further blocks, which then play no part.
    pinned = set(sdp.rows[(sdp.columns >= layout.packed) & (sdp.columns < sdp.layout.packed)].tolist())
    # Columns that are 0 in every Gram solution impose nothing on the ray.
    unused = _find_zero_columns(layout, [row for k, row in enumerate(rows) if not sdp.rhs[k] and k not in pinned])
    columns: list[Equation] = [{} for _ in range(layout.width)]
    for index, row in enumerate(rows):
        for column in row.keys() - unused:
            columns[column][index] = row[column] / int(layout.multiplicity[column])
    fixed = [*columns[layout.packed :], *({index: fmpq(1)} for index in pinned)]
    y = y.copy()
    y[0] = 0.0  # Ẽ1 stays 1 along a ray.
    for index, row in enumerate(rows):
        if row.keys() <= unused and index not in pinned:
            if sdp.rhs[index]:
                return True  # No unknown reaches this term of the objective.
            y[index] = 0.0
    slack = program.sdp.apply_adjoint(y * sizes) * units
    slack[list(unused)] = 0.0
    for zeros in _guess_zero_columns(layout, slack, unused):
        for ray in _round_onto_equations(y, sizes, [*fixed, *(columns[column] for column in zeros)]):
            terms = sdp.rhs * np.array(list(map(float, ray)))
            blocks = [sum((value * ray[k] for k, value in column.items()), fmpq(0)) for column in columns]
            if terms.sum() < -1e-12 * abs(terms).sum() and _are_blocks_psd(layout, blocks):
                return True
    return False


def _expand_diagonals(layout: Layout, columns: Collection[int]) -> set[int]:
    """The columns that vanish in PSD blocks if `columns` do: a zero on the diagonal clears its row."""
    is_zero = np.isin(np.arange(layout.width), list(columns))
    block, i, j = layout.entries
    cleared = is_zero[layout.get_column(block, i, i)] | is_zero[layout.get_column(block, j, j)]
    return {*columns, *np.flatnonzero(cleared).tolist()}


def _find_zero_columns(layout: Layout, equations: Sequence[Equation]) -> set[int]:
    """Columns that the equations force to 0: a sum of diagonal entries with one sign vanishes only if each does."""
    diagonals = set(np.flatnonzero(layout.multiplicity[: layout.packed] == 1).tolist())
    zeros: set[int] = set()
    while True:
        found: set[int] = set()
        for equation in equations:
            live = equation.keys() - zeros
            if live <= diagonals and len({equation[column] > 0 for column in live}) == 1:
                found |= live
        if not found:
            return zeros
        zeros = _expand_diagonals(layout, zeros | found)


def _guess_zero_columns(layout: Layout, blocks: FloatArray, known: set[int]) -> Iterator[set[int]]:
    diagonals = np.flatnonzero(layout.multiplicity[: layout.packed] == 1)
    values, previous = blocks[diagonals], None
    for threshold in _ZERO_THRESHOLDS:
        zeros = _expand_diagonals(layout, known.union(diagonals[values <= threshold * values.max(initial=0)].tolist()))
        if zeros != previous:
            yield zeros
        previous = zeros


def _round_onto_equations(vector: FloatArray, units: FloatArray, equations: Sequence[Equation]) -> Iterator[list[fmpq]]:
    """`vector · units`, rounded to each grid and projected exactly onto the equations, orthogonally in `units`."""
    zeros: set[int] = set()
    while found := {key for equation in equations if len(equation) == 1 for key in equation}:
        zeros |= found
        equations = [{key: value for key, value in equation.items() if key not in found} for equation in equations]
    equations = [dict(items) for items in dict.fromkeys(tuple(equation.items()) for equation in equations if equation)]
    mantissas, exponents = np.frexp(units)
    vector = np.where(np.isin(np.arange(len(vector)), list(zeros)), 0.0, vector * mantissas)
    if len(equations) > _MAX_EXACT_EQUATIONS or not vector.any():
        return
    scales = [fmpq(2) ** exponent for exponent in exponents.tolist()]
    positions = {key: position for position, key in enumerate(dict.fromkeys(chain.from_iterable(equations)))}
    matrix = fmpq_mat(len(equations), len(positions))
    for index, equation in enumerate(equations):
        for key, value in equation.items():
            matrix[index, positions[key]] = value * scales[key]
    independent = to_flint(select_independent_rows(from_flint(matrix.numer_denom()[0]))) if equations else None
    for grid in _GRIDS:
        point = [fmpq(int(entry)) for entry in np.rint(vector / abs(vector).max() * grid).tolist()]
        if independent is not None:
            part = fmpq_mat(len(positions), 1, [point[key] for key in positions])
            part -= independent.transpose() * fmpq_mat(independent * independent.transpose()).solve(independent * part)
            if any((matrix * part).entries()):  # The rows were selected modulo a prime, and may not span the others.
                return
            for key, entry in zip(positions, part.entries(), strict=True):
                point[key] = entry
        yield [entry * scale for entry, scale in zip(point, scales, strict=True)]


def _are_blocks_psd(layout: Layout, entries: Sequence[fmpq]) -> bool:
    """A symmetric M is PSD exactly if det(tI + M) has no negative coefficient."""
    for start, size in zip(layout.starts.tolist(), layout.sizes.tolist(), strict=False):
        negated = fmpq_mat(size, size, [-entries[start + k] for k in get_packed_positions(size).ravel().tolist()])
        if any(negated[k, k] > 0 for k in range(size)) or any(c < 0 for c in negated.charpoly().coeffs()):
            return False
    return True
