"""Facial reduction from rational or algebraic zeros of the goal.

Every square whose multiplier is positive at such a point vanishes there. A zero is cheap to refine to thousands of
bits, enough for LLL to find all short integer polynomials that vanish at it, and so at its conjugates.
"""

from collections.abc import Sequence
from functools import cache
from math import prod

import numpy as np
from flint import fmpq, fmpz_mat

from sospf.algebra.arrays import FloatArray
from sospf.algebra.float_system import FloatSystem
from sospf.algebra.integer_matrices import IntegerMatrix, from_flint, to_flint, to_integer_matrix
from sospf.algebra.polynomials import differentiate_polynomial, evaluate_polynomial
from sospf.algebra.rationals import float_to_rational
from sospf.compiler.blocks import Block
from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.kernel import Monomial, Polynomial
from sospf.kernel.polynomial import compute_common_denominator
from sospf.local_search.multistart import Multistart
from sospf.local_search.rational_points import Point
from sospf.rounding.facial_reduction.cone import Cone, ConeBlock
from sospf.runtime.deadline import check_deadline

from .task import ProofTask

_START_COUNT = 40
_MAX_ZEROS = 4
_BITS_PER_DIMENSION = 20  # About the bit length of the coefficients that LLL can find.
_CHECK_BITS = 64  # Withheld from LLL, to distinguish a true relation from a spurious one.


def compute_kernel_vectors(blocks: Sequence[Block], zeros: Sequence[Point]) -> dict[int, IntegerMatrix]:
    """Map the index of a monomial block to rows that its Gram matrix annihilates, as the goal is 0 at `zeros`."""
    if not zeros:
        return {}
    # With a common denominator q, the value of a monomial m times q^degree is an integer.
    unit = compute_common_denominator(value for zero in zeros for value in zero.values())
    scaled = [{name: int(value * unit) for name, value in zero.items()} for zero in zeros]

    @cache
    def evaluate_basis(basis: tuple[Monomial, ...]) -> IntegerMatrix:
        powers = [int(unit) ** (max(map(len, basis)) - len(monomial)) for monomial in basis]
        rows = [[prod([zero[x] for x in m], start=k) for m, k in zip(basis, powers, strict=True)] for zero in scaled]
        return to_integer_matrix(rows)

    vectors = {}
    for index, block in enumerate(blocks):
        if positive := [k for k, zero in enumerate(zeros) if evaluate_polynomial(block.multiplier, zero)]:
            vectors[index] = evaluate_basis(tuple(block.basis))[positive]
    return vectors


def find_face_from_zeros(task: ProofTask, blocks: Sequence[Block], cone: Cone, deadline: float) -> Cone | None:
    """Return the face of `cone` that vanishes at the zeros found by local search, or None if it is not proper."""
    bits = _BITS_PER_DIMENSION * max(part.size for part in cone.parts) + 2 * task.objective.bits
    zeros = _find_zeros(task, bits + _CHECK_BITS, deadline)
    parts = []
    for part in cone.parts:
        check_deadline(deadline)
        if part.source < len(blocks):
            block = blocks[part.source]
            positive = [zero for zero in zeros if evaluate_polynomial(block.multiplier, zero) > fmpq(2) ** (-bits // 2)]
            part = _restrict_to_vanishing(part, block.polynomials, positive, bits) if positive else part
        if part.size:
            parts.append(part)
    if sum(part.size for part in parts) == cone.layout.sizes.sum() or not cone.is_met_by({p.source for p in parts}):
        return None
    face = Cone(parts, cone.required)
    face.balance_exponents()
    return face


def _restrict_to_vanishing(
    part: ConeBlock, basis: Sequence[Polynomial], zeros: Sequence[Point], bits: int
) -> ConeBlock:
    """Restrict `part` to the short integer combinations of `basis` that vanish at `zeros`."""
    unit = 2 ** (bits + _CHECK_BITS)
    values = to_flint(part.basis) * fmpz_mat(
        [[(evaluate_polynomial(b, zero) * unit).floor() for zero in zeros] for b in basis]
    )
    lattice = [
        [int(i == j) for j in range(part.size)] + [v >> _CHECK_BITS for v in row]
        for i, row in enumerate(values.tolist())
    ]
    short = from_flint(fmpz_mat(lattice).lll())[:, : part.size]
    residuals = np.abs(from_flint(to_flint(short) * values)).max(axis=1)
    rows = short[residuals <= np.abs(short).max(axis=1).astype(object) << _CHECK_BITS // 2]
    return part if len(rows) == part.size else part.change_basis(rows, np.zeros(len(rows), dtype=np.int64))


def _find_zeros(task: ProofTask, bits: int, deadline: float) -> list[Point]:
    """Find feasible points at which the goal is 0, accurate to `bits` bits."""
    generator = np.random.default_rng(0)
    starts = generator.normal(size=(_START_COUNT, len(task.names))) * 2 ** generator.uniform(-1, 2, (_START_COUNT, 1))
    # The sphere excludes the trivial zero of a homogeneous problem.
    sphere = [(Polynomial({(name, name): 1 for name in task.names}) - 1, "=")] * task.is_homogeneous
    problem = PolynomialProblem(task.objective, [*task.constraints, *sphere], task.names)
    points = Multistart(problem).find_minima(starts, deadline=deadline).points
    values, magnitudes = FloatSystem([task.objective, *task.inequalities], task.names).evaluate_with_magnitudes(points)
    seen: list[FloatArray] = []
    zeros = []
    for point, vanishes in zip(points, np.abs(values) <= 1e-9 * magnitudes + 1e-12, strict=True):
        if vanishes[0] and len(seen) < _MAX_ZEROS and not any(np.allclose(point, other, atol=1e-4) for other in seen):
            seen.append(point)
            active = [g for g, is_zero in zip(task.inequalities, vanishes[1:], strict=True) if is_zero]
            if zero := _refine_zero(task, [*active, *task.equations], point, bits, deadline):
                zeros.append(zero)
    return zeros


def _refine_zero(
    task: ProofTask, constraints: list[Polynomial], start: FloatArray, bits: int, deadline: float
) -> Point | None:
    """Refine `start` to a minimum of value 0 by Newton's method, with exact residuals and a float Jacobian."""
    multipliers = [f"factor {k}" for k in range(len(constraints))]
    lagrangian = task.objective - Polynomial.from_sum(
        Polynomial.from_variable(x) * c for x, c in zip(multipliers, constraints, strict=True)
    )
    names = [*task.names, *multipliers]
    conditions = [task.objective, *constraints, *(differentiate_polynomial(lagrangian, name) for name in task.names)]
    system, exact = FloatSystem(conditions, names), [condition.to_flint(names) for condition in conditions]
    floats = np.concatenate([start, np.zeros(len(multipliers))])
    for _ in range(8):
        inverse = np.linalg.pinv(system.evaluate_jacobians(floats[None])[0], rcond=1e-9)
        floats = floats - inverse @ system.evaluate_values(floats[None])[0]
        if not np.isfinite(floats).all():
            return None
    point, previous_bits = [float_to_rational(value) for value in floats], 0
    while True:
        check_deadline(deadline)
        residuals = [condition(*point) for condition in exact]
        accurate_bits = min((r.q.bit_length() - r.p.bit_length() for r in residuals if r), default=2 * bits)
        if accurate_bits > bits:
            return dict(zip(task.names, point, strict=False))
        if accurate_bits < previous_bits + 8:
            return None  # The zero is degenerate, or the goal is only small here.
        previous_bits, unit = accurate_bits, fmpq(2) ** accurate_bits
        step = inverse @ np.array([float(residual * unit) for residual in residuals])
        point = [value - float_to_rational(change) / unit for value, change in zip(point, step.tolist(), strict=True)]
