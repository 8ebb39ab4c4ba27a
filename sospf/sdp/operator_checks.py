"""What can be said of a point or a ray of an operator problem, whichever solver found it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import prod

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from .contraction import Array, list_distinct_axes
from .operator_problem import OperatorConstraint, OperatorProblem, Tensors

_PROPAGATION_ROUNDS = 3
# Relative to the sum of absolute values. It bounds the rounding error of sums of up to 10^6 terms along each axis.
_ROUNDING_ERROR = 1e-9


def evaluate_parts(constraint: OperatorConstraint, tensors: Tensors, units: Array) -> tuple[Array, Array]:
    """Return the rows, and for each batch index the largest of their parts in these `units`.

    An unknown's terms with data form one part, because they may be the cancelling terms of an expanded power.
    """
    groups = [[term] for term in constraint.terms if not term.operands]
    groups += ([t for t in constraint.terms if t.operands and t.unknown == name] for name in constraint.unknown_names)
    parts = [np.broadcast_to(constraint.constant, constraint.shape)]
    parts += (replace(constraint, terms=terms).apply_linear(tensors) for terms in groups if terms)
    magnitudes = reduce(np.maximum, map(abs, parts))
    if constraint.shape[-1] > 1:
        magnitudes = (magnitudes * units).max(axis=-1, keepdims=True)
    return reduce(np.add, parts), magnitudes


def measure_violation(constraint: OperatorConstraint, tensors: Tensors, slack: Array | None, units: Array) -> float:
    """Return the largest violation of `constraint`, relative to the largest term of its row or block.

    A row whose terms are smaller than the average is measured against the average. `slack` suggests a Gram matrix,
    and `units` is a factor for each row of a form.
    """
    rows, magnitudes = evaluate_parts(constraint, tensors, units)
    if constraint.gram and slack is not None:
        gram = constraint.gram.correct_matrices(slack, rows) * constraint.expand_row_scales(units)
        outside = np.delete(rows * units, constraint.gram.rows.ravel(), axis=-1)
        excess = np.concatenate([-np.linalg.eigvalsh(gram)[..., :1], abs(outside)], axis=-1)
    else:
        excess = abs(rows) * units if constraint.is_equation else -rows
    return max(0.0, float((excess / np.maximum(magnitudes, magnitudes.mean() or 1.0)).max()))


def _draw_equation_kernel(problem: OperatorProblem) -> Tensors:
    """Return a random direction along which every equation without data stays satisfied."""
    generator = np.random.default_rng(0)
    direction = {name: u.symmetrize_tensor(generator.normal(size=u.shape)) for name, u in problem.unknowns.items()}
    equations = [c for c in problem.constraints if c.is_equation and c.terms and not any(t.operands for t in c.terms)]
    if not equations:
        return direction
    ones = {name: np.ones(unknown.shape) for name, unknown in problem.unknowns.items()}
    norms = np.concatenate([c.map_coefficients(np.square).apply_linear(ones).ravel() for c in equations])
    scales = 1 / np.sqrt(np.where(norms > 0, norms, 1.0))

    def apply_forward(tensors: Tensors) -> Array:
        return scales * np.concatenate([equation.apply_linear(tensors).ravel() for equation in equations])

    def apply_adjoint(rows: Array) -> Tensors:
        parts = np.split(scales * rows, np.cumsum([prod(equation.shape) for equation in equations[:-1]], dtype=int))
        return problem.apply_adjoint([(c, part.reshape(c.shape)) for c, part in zip(equations, parts, strict=True)])

    def apply_normal(rows: Array) -> Array:
        return apply_forward(apply_adjoint(rows))

    normal = LinearOperator((len(scales),) * 2, apply_normal, apply_normal, dtype=float)
    change = apply_adjoint(lsqr(normal, apply_forward(direction), atol=1e-11, btol=1e-11, iter_lim=300)[0])
    return {name: tensor - change.get(name, 0.0) for name, tensor in direction.items()}


def tighten_problem(problem: OperatorProblem, tensors: Tensors, margin: float) -> OperatorProblem:
    """Return `problem` with each inequality and block tightened by `margin` times its largest term at `tensors`.

    An inequality that the equations without data make constant, such as x ≤ y beside x = y, stays as it is.
    """
    direction, unknowns, constraints = _draw_equation_kernel(problem), {}, []
    for name, unknown in problem.unknowns.items():
        shift = margin * abs(tensors[name]) * (abs(direction[name]) > 1e-7)
        shift = np.minimum(shift, (unknown.upper - unknown.lower) / 4)
        unknowns[name] = replace(unknown, lower=unknown.lower + shift, upper=unknown.upper - shift)
    for constraint in problem.constraints:
        if not constraint.is_equation:
            shift = margin * evaluate_parts(constraint, tensors, np.ones(1))[1]
            if constraint.gram:
                shift = shift * constraint.gram.apply_forward(np.eye(constraint.gram.side))
            elif not any(term.operands for term in constraint.terms):
                shift = shift * (abs(constraint.apply_linear(direction)) > 1e-7)
            constraint = replace(constraint, constant=constraint.constant - shift)
        constraints.append(constraint)
    return replace(problem, unknowns=unknowns, constraints=constraints)


def propagate_bounds(problem: OperatorProblem) -> tuple[Tensors, Tensors]:
    """Return lower and upper bounds on the unknowns, from their own bounds and the scalar constraints without data."""
    lower = {name: np.full(unknown.shape, unknown.lower) for name, unknown in problem.unknowns.items()}
    upper = {name: np.full(unknown.shape, unknown.upper) for name, unknown in problem.unknowns.items()}
    usable = [c for c in problem.constraints if c.shape[-1] == 1 and not any(t.operands for t in c.terms)]
    usable = [c for c in usable if not any(term.scatter is not None or not term.coefficient for term in c.terms)]
    cases = [(c, sign, term) for c in usable for sign in (1, -1)[: 1 + c.is_equation] for term in c.terms]
    for constraint, sign, term in cases * _PROPAGATION_ROUNDS:
        axes = list_distinct_axes(term.unknown_axes)
        if not set(axes) <= set(term.batch_axes):
            continue
        others = np.broadcast_to(constraint.constant, constraint.shape).copy()
        for other in constraint.terms:
            if other is not term:
                other.add_forward((upper if sign * other.coefficient > 0 else lower)[other.unknown], others)
        bound = np.moveaxis(-others[..., 0] / term.coefficient, axes, range(len(axes)))
        table, tighten = (lower, np.maximum) if sign * term.coefficient > 0 else (upper, np.minimum)
        bound = tighten.reduce(bound, axis=tuple(range(len(axes), bound.ndim)))
        entries = term.select_diagonal(table[term.unknown])
        tighten(entries, bound, out=entries)
    return lower, upper


def _move_into_dual_cone(constraint: OperatorConstraint, rows: Array) -> Array | None:
    """Return multipliers near `rows` whose product with any feasible value of `constraint` is nonnegative."""
    if constraint.gram is None:
        return rows if constraint.is_equation else np.maximum(rows, 0)
    interior = constraint.gram.apply_forward(np.eye(constraint.gram.side))
    if (least := np.linalg.eigvalsh(constraint.gram.apply_adjoint(interior))[0]) <= _ROUNDING_ERROR:
        return None
    values = np.linalg.eigvalsh(constraint.gram.apply_adjoint(rows))
    deficit = np.maximum(_ROUNDING_ERROR * abs(values).max(axis=-1, keepdims=True) - values[..., :1], 0)
    moved: Array = rows + 1.001 * deficit / least * interior
    return moved


def check_infeasibility(problem: OperatorProblem, multipliers: Sequence[Array]) -> bool:
    """Whether Σ ⟨multipliers, constraints⟩, which is nonnegative at a feasible point, is negative within the bounds."""
    pairs = []
    for constraint, rows in zip(problem.constraints, multipliers, strict=True):
        if not np.isfinite(rows).all() or (moved := _move_into_dual_cone(constraint, rows.astype(float))) is None:
            return False
        pairs.append((constraint, moved))
    gradients, (lower, upper) = problem.apply_adjoint(pairs), propagate_bounds(problem)
    magnitudes = problem.apply_adjoint([(constraint.map_coefficients(abs), abs(rows)) for constraint, rows in pairs])
    total = sum(float((c.constant * rows + _ROUNDING_ERROR * abs(c.constant * rows)).sum()) for c, rows in pairs)
    for name, gradient in gradients.items():
        is_used = magnitudes[name] > 0
        middle, error = np.asarray(gradient)[is_used], _ROUNDING_ERROR * np.asarray(magnitudes[name])[is_used]
        with np.errstate(invalid="ignore"):  # 0·∞ gives NaN, and then False.
            corners = [(middle + e) * np.asarray(b[name])[is_used] for e in (error, -error) for b in (lower, upper)]
            total += float(np.max(corners, axis=0).sum())
    return total < 0
