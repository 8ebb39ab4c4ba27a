"""Exact changes of variables that shorten the coefficients of a statement.

The faces of a problem are found as short integer vectors, so facial reduction succeeds more often in the
coordinates where the coefficients are shortest.
"""

import math
from collections.abc import Sequence

import numpy as np
from flint import fmpq

from sospf.algebra.polynomials import compute_primitive_part
from sospf.algebra.rationals import compute_log2_magnitude
from sospf.algebra.scaling import build_shift_equations
from sospf.compiler.affine_transform import AffineTransform, compute_bounding_box
from sospf.kernel import Polynomial

from .task import ProofTask

_SHORT_BITS = 12  # A statement with coefficients this short is not transformed.
_MIN_SAVED_BITS = 4  # Per coefficient, on average.
_MIN_SAVED_FRACTION = 0.15  # Coefficients that stay long gain nothing, and a scaling may unbalance their magnitudes.
_MAX_TERMS = 100_000
_MAX_SHIFTED_TERMS = 2_000
_MAX_VARIABLES = 60
_PRIMES = [number for number in range(2, 200) if all(number % k for k in range(2, number))]


def find_shortening_transform(task: ProofTask) -> AffineTransform | None:
    """Find a scaling or a shift under which the coefficients of `task` have far fewer bits, or return None."""
    polynomials, names = [p for p in task.polynomials if p], tuple(task.names)
    term_count = sum(len(p.terms) for p in polynomials)
    is_short = all(p.bits <= _SHORT_BITS for p in polynomials)
    if is_short or term_count > _MAX_TERMS or not 0 < len(names) <= _MAX_VARIABLES:
        return None
    transforms = [AffineTransform(names, (fmpq(0),) * len(names), _choose_scales(polynomials, names))]
    if term_count <= _MAX_SHIFTED_TERMS:
        transforms.append(AffineTransform(names, _choose_centres(task), (fmpq(1),) * len(names)))
    bit_counts = {
        t: _count_coefficient_bits([t.transform_polynomial(p) for p in polynomials])
        for t in transforms
        if t.old_variables
    }
    best = min(bit_counts, key=bit_counts.__getitem__, default=None)
    bit_count = _count_coefficient_bits(polynomials)
    min_saving = max(_MIN_SAVED_BITS * term_count, _MIN_SAVED_FRACTION * bit_count)
    return best if best and bit_counts[best] < bit_count - min_saving else None


def _count_coefficient_bits(polynomials: Sequence[Polynomial]) -> int:
    """Count the coefficient bits of `polynomials`, each divided by the best of a few of its own coefficients."""
    total = 0
    for polynomial in polynomials:
        values = list(polynomial.terms.values())
        ratios = ([value / unit for value in values] for unit in values[:: len(values) // 5 + 1])
        total += min(sum(ratio.p.bit_length() + ratio.q.bit_length() for ratio in row) for row in ratios)
    return total


def _choose_scales(polynomials: Sequence[Polynomial], names: Sequence[str]) -> tuple[fmpq, ...]:
    """Choose scales whose powers of each small prime equalize its valuations in the coefficients."""
    integers = np.array([int(c.p) for p in polynomials for c in compute_primitive_part(p).terms.values()], dtype=object)
    common_primes = [p for p in _PRIMES if 2 * np.count_nonzero(integers[:200] % p == 0) > len(integers[:200])]
    scales = [fmpq(1)] * len(names)
    if not common_primes:
        return tuple(scales)
    exponents = np.array([[m.count(name) for name in names] for p in polynomials for m in p.terms])
    lengths = np.array([len(p.terms) for p in polynomials])
    starts = np.cumsum(lengths) - lengths
    centred = exponents - np.repeat(np.add.reduceat(exponents, starts) / lengths[:, None], lengths, axis=0)
    # Where a rescaling changes nothing, as in a homogeneous problem, some variables keep their scale.
    normal = centred.T @ centred
    ranks = [0, *(np.linalg.matrix_rank(normal[:k, :k], hermitian=True) for k in range(1, len(names) + 1))]
    free = np.flatnonzero(np.diff(ranks))
    steps = np.vstack([np.eye(len(names), dtype=np.int64), np.ones(len(names), dtype=np.int64)])
    steps = np.vstack([0 * steps[:1], steps, -steps])
    for prime in common_primes:
        valuations = np.array([_compute_valuation(integer, prime) for integer in integers])
        powers = np.zeros(len(names), dtype=np.int64)
        powers[free] = np.rint(np.linalg.solve(normal[np.ix_(free, free)], -(valuations @ centred[:, free])))
        while True:
            table = valuations[:, None] + exponents @ (powers + steps).T
            spreads = (np.abs(rows - np.median(rows, axis=0)).sum(axis=0) for rows in np.split(table, starts[1:]))
            best = int(np.argmin(sum(spreads)))
            if not best:
                break
            powers += steps[best]
        scales = [scale * fmpq(prime) ** power for scale, power in zip(scales, powers.tolist(), strict=True)]
    return tuple(scales)


def _compute_valuation(integer: int, prime: int) -> int:
    """Return the exponent of `prime` in the nonzero `integer`."""
    if integer % prime:
        return 0
    doubled = 2 * _compute_valuation(integer, prime * prime)
    return doubled + (integer % prime ** (doubled + 1) == 0)


def _choose_centres(task: ProofTask) -> tuple[fmpq, ...]:
    """Choose integer centres: the midpoint of a variable's bounds, or a shift that cancels the second-highest terms."""
    f, centres = task.objective, [0.0] * len(task.names)
    if f.degree > 0 and max(abs(compute_log2_magnitude(value)) for value in f.terms.values()) < 500:
        centres = np.linalg.lstsq(*build_shift_equations(f, task.names))[0].tolist()
    box = compute_bounding_box(task.conclusions)
    midpoints = [sum(box.get(name, (math.inf,))) / 2 for name in task.names]
    return tuple(fmpq(round(m if math.isfinite(m) else c)) for m, c in zip(midpoints, centres, strict=True))
