"""Scaling: estimates the magnitude of each moment, and divides the moment by it.

Solvers measure errors absolutely. Unscaled, a moment of -1e-9 beside a coefficient of 1e12 would pass for feasible.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from sospf.algebra.arrays import FloatArray, to_floats
from sospf.compiler.gram_program import GramProgram
from sospf.compiler.intervals import bound_variables
from sospf.compiler.planning import FlatSystem
from sospf.kernel import Monomial, Polynomial
from sospf.sdp.problem import BlockSdp

from .quantifiers import QuantifiedInequality

# The total barrier weight of the dominant blocks, relative to that of all other blocks.
_BARRIER_WEIGHT_RATIO = 0.3
# The factor between successive retries, once the scales that the coefficients suggest have failed.
_GROWTH = 10.0


class Scales(NamedTuple):
    moments: FloatArray  # The size of each row's monomial.
    # The least ratio of a for-all constraint's constant to its other terms, which cancel and must be that accurate.
    tolerance_factor: float = 1.0
    barrier_weights: FloatArray | None = None  # One for each block, with per-point cliques.


def guess_scales(flat: FlatSystem, program: GramProgram, points: Sequence[str]) -> Scales:
    """Estimate the moment scales. A point that dominates a for-all gets a small scale and a large barrier weight."""
    scales = _estimate_variable_scales([*flat.equations, *flat.inequalities], set(flat.booleans))
    if scales and not points:  # A loose constraint suggests too large a unit, in which violations would pass.
        bounds = bound_variables(flat)
        scales = {name: min(scale, bounds.get(name) or scale) for name, scale in scales.items()}
    sizes = _compute_moment_scales(program, scales | {entry: 0.0 for each in flat.quantified for entry in each.row})
    relative_loads, tolerance_factor = np.zeros(len(points)), 1.0
    for inequality in flat.quantified:
        budget, loads = _measure_contributions(program, inequality, sizes, points)
        scales |= dict.fromkeys(inequality.row, float(np.sqrt(budget)))
        relative_loads = np.maximum(relative_loads, loads / budget)
        constants = abs(to_floats(part.terms.get((), 0) for part in inequality.coefficients.values()))
        tolerance_factor = min(tolerance_factor, constants.max(initial=0) / budget or 1.0)
    scales |= zip(points, (1 / np.maximum(relative_loads, 1)).tolist(), strict=True)
    if not points:
        return Scales(_compute_moment_scales(program, scales), tolerance_factor)
    total, relative_loads = _BARRIER_WEIGHT_RATIO * len(points), np.minimum(relative_loads, 1)
    weights = dict(zip(points, (total * relative_loads / max(relative_loads.sum(), 1)).tolist(), strict=True))
    block_weights = [
        min((weights[name] for name in block.multiplier.variables if name in weights), default=total)
        for block in program.blocks
    ]
    return Scales(_compute_moment_scales(program, scales), tolerance_factor, np.maximum(block_weights, 1.0))


def propose_moment_scales(
    flat: FlatSystem, program: GramProgram, objective: FloatArray, bounds: Mapping[str, float]
) -> Iterator[FloatArray]:
    """Other sizes for the moments, to try when those of `guess_scales` lead to no verdict.

    The first balance the terms of each polynomial. The others are large enough for the terms of top degree to dominate,
    though never beyond the `bounds` on the variables. `objective` has a coefficient for each row.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import lsqr

    names, booleans = program.encoding.names, set(flat.booleans)
    goal = {program.monomials[row]: abs(objective[row]) for row in np.flatnonzero(objective[1:]) + 1}
    constraints = [*flat.equations, *flat.inequalities, *(h for each in flat.quantified for h in each.equations)]
    polynomials = [goal, *(_measure_coefficients(constraint, booleans) for constraint in constraints)]
    terms = [(k, m, size) for k, polynomial in enumerate(polynomials) for m, size in polynomial.items() if size]
    if not terms:
        return
    owners, monomials, magnitudes = zip(*terms, strict=True)
    codes, owner = program.encoding.encode(monomials), np.array(owners)
    is_scalable = np.array([False, *(name not in booleans for name in names), False])
    term, position = np.nonzero(is_scalable[codes])
    # In logarithms, each term should equal a level that its polynomial has.
    exponents = csr_array((np.ones(len(term)), (term, codes[term, position] - 1)), shape=(len(terms), len(names)))
    centring = csr_array((np.ones(len(terms)), (np.arange(len(terms)), owner)))
    centring = centring / np.sqrt(np.maximum(centring.sum(axis=0), 1))
    logs = np.log(magnitudes)
    balanced = lsqr(exponents - centring @ (centring.T @ exponents), centring @ (centring.T @ logs) - logs)[0]
    logs, degrees, growth = logs + exponents @ balanced, exponents.sum(axis=1), 0.0
    for indices in np.split(np.arange(len(terms)), np.flatnonzero(np.diff(owner)) + 1):
        gaps = degrees[indices].max() - degrees[indices]
        excess = logs[indices] - logs[indices][gaps == 0].max()
        growth = max(growth, (excess[gaps > 0] / gaps[gaps > 0]).max(initial=0))
    for shift in 0.0, growth, growth + np.log(_GROWTH), growth + 2 * np.log(_GROWTH):
        with np.errstate(over="ignore", invalid="ignore"):
            scales = zip(names, np.exp(balanced + shift * is_scalable[1:-1]).tolist(), strict=True)
            sizes = _compute_moment_scales(
                program, {name: min(scale, bounds.get(name) or np.inf) for name, scale in scales}
            )
        if ((sizes > 1e-100) & (sizes < 1e100)).all():
            yield sizes


def bound_moments(program: GramProgram, bounds: Mapping[str, float]) -> FloatArray:
    """A bound on each row's monomial from `bounds` on the variables. It is not finite if a variable has none."""
    with np.errstate(over="ignore", invalid="ignore"):
        return _compute_moment_scales(program, dict.fromkeys(program.encoding.names, np.inf) | {**bounds})


def _estimate_variable_scales(constraints: Iterable[Polynomial], booleans: Collection[str]) -> dict[str, float]:
    """The size of each variable that a constraint defines or bounds, as a root of that constraint would have it."""
    pending = [_measure_coefficients(constraint, booleans) for constraint in constraints]
    scales: dict[str, float] = {}
    while pending:
        found: dict[str, float] = {}
        waiting = []
        for terms in pending:
            if not (roots := _estimate_roots(terms, scales)):
                waiting.append(terms)
            else:
                found |= {name: max(root, found.get(name, 0)) for name, root in roots.items()}
        if not found:
            break
        scales |= found
        pending = waiting
    return scales


def _measure_coefficients(polynomial: Polynomial, booleans: Collection[str]) -> dict[Monomial, float]:
    """The size of each monomial's coefficient, with the Booleans at one half."""
    sizes: dict[Monomial, float] = defaultdict(float)
    for monomial, size in zip(polynomial.terms, abs(to_floats(polynomial.terms.values())).tolist(), strict=True):
        rest = tuple([name for name in monomial if name not in booleans])
        sizes[rest] += size * 0.5 ** (len(monomial) - len(rest))
    return sizes


def _estimate_roots(terms: Mapping[Monomial, float], scales: Mapping[str, float]) -> dict[str, float] | None:
    """Sizes for the variables without one, if each term that has them is a pure power."""
    known, powers = 0.0, {}
    for monomial, size in sorted(terms.items(), key=lambda term: len(term[0])):
        if all(name in scales for name in monomial):
            known = max(known, size * prod(scales[name] for name in monomial))
        elif monomial[0] == monomial[-1]:
            powers[monomial[0]] = len(monomial), size
        else:
            return None
    return {name: (known / size) ** (1 / k) for name, (k, size) in powers.items() if known and size}


def _compute_moment_scales(program: GramProgram, scales: Mapping[str, float]) -> FloatArray:
    table = np.array([1.0, *(scales.get(name, 1.0) for name in program.encoding.names)])
    return table[program.codes].prod(axis=1)


def _measure_contributions(
    program: GramProgram, inequality: QuantifiedInequality, sizes: FloatArray, points: Sequence[str]
) -> tuple[float, FloatArray]:
    """The size of a for-all constraint's sides, and what each point would contribute to them if it were chosen."""
    sdp, numbers = program.sdp, program.encoding.numbers
    # An equation's first unknown is its constant multiplier.
    counts = [multiple.size for multiple in program.multiples]
    firsts = (sdp.layout.packed + np.cumsum(counts) - counts)[[m.origin is inequality for m in program.multiples]]
    selected = np.isin(sdp.columns, firsts)
    rows = sdp.rows[selected]
    point_indices = np.zeros(len(numbers) + 1, dtype=np.int64)  # 0 stands for no point.
    point_indices[[numbers[point] for point in points]] = 1 + np.arange(len(points))
    loads = np.zeros(len(points) + 1)
    np.maximum.at(loads, point_indices[program.codes[rows]].max(axis=1), abs(sdp.values[selected]) * sizes[rows])
    return max(loads[0], len(points) * np.median(loads[1:]) if points else 0.0) or 1.0, loads[1:]


def rescale_sdp(sdp: BlockSdp, sizes: FloatArray) -> BlockSdp:
    """The same problem in y / sizes, in which equations and the diagonals of blocks have coefficients up to 1."""
    values, lengths = sdp.values * sizes[sdp.rows], measure_columns(sdp, sizes)
    values /= lengths[sdp.columns]
    return BlockSdp(sdp.layout, sdp.rows, sdp.columns, values, sdp.rhs * sizes, sdp.cost / lengths)


def measure_columns(sdp: BlockSdp, sizes: FloatArray) -> FloatArray:
    """The factor by which `rescale_sdp` multiplies each unknown of the Gram side."""
    layout = sdp.layout
    values = sdp.values * sizes[sdp.rows]
    peaks = np.zeros(layout.width)
    np.maximum.at(peaks, sdp.columns, abs(values))
    peaks[peaks == 0] = 1.0
    block, i, j = layout.entries
    roots = np.sqrt(peaks[: layout.packed])
    diagonals = roots[layout.get_column(block, i, i)] * roots[layout.get_column(block, j, j)]
    return np.concatenate([diagonals, peaks[layout.packed :]])
