"""Hands an exact solution of a Gram program to the kernel, as a derivation."""

import math
from collections.abc import Sequence

from flint import fmpq, fmpq_mat

from sospf.compiler.gram_program import GramProgram
from sospf.kernel import Formula, Polynomial, PsdMatrix, Theorem, rules

from .gram_rounding import ExactSolution, Squares
from .psd_witness import compute_exact_ldl

_MAX_SPELLED_OUT_SIZE = 2  # Up to this size, weighted squares take fewer kernel steps than a Gram matrix.


def derive_goal(
    program: GramProgram,
    solution: ExactSolution,
    goal: Formula,
    inequalities: Sequence[Theorem],
    equations: Sequence[Theorem],
) -> Theorem:
    """The goal, as the sum of the solution's squares times inequalities, and of multiples of the equations.

    Only blocks whose origin is a tuple of positions in `inequalities`, and multiples whose origin is a position in
    `equations`, are used. The caller has moved what the others contribute into the goal. Raises ProofError if the
    kernel rejects `solution`, which indicates a bug in the search: callers must not treat it as a verdict.
    """
    parts = [
        part
        for block, squares in zip(program.blocks, solution.squares, strict=True)
        if squares and isinstance(block.origin, tuple)
        for part in derive_weighted_squares(squares, [inequalities[position] for position in block.origin])
    ]
    for multiple, factor in zip(program.multiples, program.build_free_multipliers(solution.free), strict=True):
        if factor and isinstance(multiple.origin, int):
            parts.append(rules.scale(equations[multiple.origin], factor))
    if program.quotient.rules:
        rest = goal.polynomial - Polynomial.from_sum(part.conclusion.polynomial for part in parts)
        parts += [rules.scale(equations[k], factor) for k, factor in program.quotient.compute_cofactors(rest).items()]
    return rules.restate(add_theorems(parts), goal)


def add_theorems(parts: Sequence[Theorem]) -> Theorem:
    return rules.add(*parts) if len(parts) > 1 else parts[0] if parts else rules.number(0)


def multiply_theorems(parts: Sequence[Theorem]) -> Theorem:
    return rules.multiply(*parts) if len(parts) > 1 else parts[0] if parts else rules.number(1)


def derive_weighted_squares(squares: Squares, factors: Sequence[Theorem]) -> list[Theorem]:
    """Theorems whose sum is the squares times the factors. A constant times strict factors stays strict."""
    if len(squares.basis) > _MAX_SPELLED_OUT_SIZE or not _has_exact_factor(squares.gram):
        return [multiply_theorems([rules.gram(squares.basis, squares.gram), *factors])]
    parts = []
    for weight, root in list_weighted_roots(squares):
        value = root.value
        weight, square = (weight, [rules.square(root)]) if value is None else (weight * value**2, [])
        parts.append([*([] if weight == 1 else [rules.number(weight)]), *square])
    if len(parts) > 1 and factors:
        return [multiply_theorems([add_theorems([multiply_theorems(part) for part in parts]), *factors])]
    return [multiply_theorems([*part, *factors]) for part in parts]


def list_weighted_roots(squares: Squares) -> list[tuple[fmpq, Polynomial]]:
    """Return weights w and polynomials r with `squares` = Σ w·r²."""
    gram = squares.gram if _has_exact_factor(squares.gram) else compute_exact_ldl(squares.gram.matrix, math.inf)
    assert gram is not None
    return [
        (weight, combine_polynomials(column, squares.basis))
        for weight, column in zip(gram.weights, gram.factor.transpose().tolist(), strict=True)
    ]


def _has_exact_factor(gram: PsdMatrix) -> bool:
    weights = fmpq_mat(len(gram.weights), len(gram.weights))
    for k, weight in enumerate(gram.weights):
        weights[k, k] = weight
    return bool(gram.factor * weights * gram.factor.transpose() == gram.matrix)


def combine_polynomials(coefficients: Sequence[fmpq | int], basis: Sequence[Polynomial]) -> Polynomial:
    return Polynomial.from_terms(
        (monomial, value * coefficient)
        for coefficient, element in zip(coefficients, basis, strict=True)
        if coefficient
        for monomial, value in element.terms.items()
    )
