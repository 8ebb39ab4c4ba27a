"""Move an approximate solution of an operator problem to a nearby point that rounding cannot make infeasible.

Such a point meets the equations to working precision. It meets each inequality and block with a margin, or with all of
its entries exactly 0.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from sospf.sdp.contraction import Array
from sospf.sdp.operator_checks import evaluate_parts, measure_violation
from sospf.sdp.operator_problem import Objective, OperatorConstraint, OperatorProblem, Tensors
from sospf.sdp.solvers.proximal_dual import Iterate
from sospf.sdp.solvers.proximal_point import OperatorSettings, solve_by_proximal_point

# A large margin is quick to reach, and a thin feasible set admits only a small one.
_MARGINS = (2e-3, 2e-4, 2e-5, 2e-6)
_TOLERANCE_RATIO = 0.25  # of the solver's tolerance to the margin
_ITERATIONS = 250  # for the first margin; each further one gets twice as many
_NEGLIGIBLE_RATIO = 20  # An inequality whose terms are below this many margins is taken to be 0 ≥ 0.
_MAX_VIOLATION = 1e-13
_UNITS = np.ones(1)


def generate_interior_points(
    problem: OperatorProblem, start: Iterate, deadline: float
) -> Iterator[tuple[Iterate, Tensors]]:
    """Yield points near `start` that are feasible in floats, with how far each entry may move, until `deadline`."""
    if point := _project_onto_equations(problem, start):
        yield point, _measure_freedom(problem, point.tensors)
    for attempt, margin in enumerate(_MARGINS):
        if (time_limit := deadline - time.monotonic()) <= 0:
            return
        face = _fix_negligible_entries(problem, start.tensors, margin)
        tightened = _tighten_problem(face, start.tensors, margin)
        initial = replace(start, multipliers=[np.zeros_like(rows) for rows in start.multipliers])
        settings = OperatorSettings(_TOLERANCE_RATIO * margin, _ITERATIONS << attempt, time_limit, initial)
        solution = solve_by_proximal_point(tightened, settings)
        if point := _project_onto_equations(face, solution.iterate):
            yield point, _measure_freedom(face, point.tensors)


def _fix_negligible_entries(problem: OperatorProblem, tensors: Tensors, margin: float) -> OperatorProblem:
    """Fix to 0 the entries of each inequality between unknowns whose terms are all negligible at `tensors`.

    A margin in such an inequality would force mass onto what the solution excludes, such as a far outlier.
    """
    pairs = []
    for constraint in problem.constraints:
        is_homogeneous = not constraint.constant.any() and not any(term.operands for term in constraint.terms)
        if is_homogeneous and not constraint.is_equation and constraint.gram is None:
            magnitudes = evaluate_parts(constraint, tensors, _UNITS)[1]
            is_negligible = magnitudes <= _NEGLIGIBLE_RATIO * margin * magnitudes.mean()
            pairs.append((constraint.map_coefficients(abs), is_negligible.astype(float)))
    unknowns = dict(problem.unknowns)
    for name, uses in problem.apply_adjoint(pairs).items():
        unknown = unknowns[name]
        if (is_fixed := (uses > 0) & (unknown.lower <= 0) & (unknown.upper >= 0)).any():
            lower, upper = (np.where(is_fixed, 0.0, bound) for bound in (unknown.lower, unknown.upper))
            unknowns[name] = replace(unknown, lower=lower, upper=upper)
    return replace(problem, unknowns=unknowns)


def _tighten_problem(problem: OperatorProblem, tensors: Tensors, margin: float) -> OperatorProblem:
    """Drop the objective, and shift each constraint by `margin` in the unit of `measure_violation`.

    The solver meets the bounds exactly, and rounding preserves 0, so a bound of 0 stays. So does a constant row.
    """
    generator, unknowns, direction = np.random.default_rng(0), {}, {}
    for name, unknown in problem.unknowns.items():
        lower, upper = unknown.lower, unknown.upper
        direction[name] = unknown.symmetrize_tensor(generator.normal(size=unknown.shape)) * (lower < upper)
        shifts = [
            np.minimum(margin * abs(np.nan_to_num(b, posinf=0, neginf=0)), (upper - lower) / 4) for b in (lower, upper)
        ]
        unknowns[name] = replace(unknown, lower=lower + shifts[0], upper=upper - shifts[1])
    constraints = []
    for constraint in problem.constraints:
        if not constraint.is_equation:
            magnitudes = evaluate_parts(constraint, tensors, _UNITS)[1]
            shift = margin * np.maximum(magnitudes, magnitudes.mean())
            shift = shift * constraint.apply_linear(direction).any(axis=-1, keepdims=True)
            if constraint.gram:
                shift = shift * constraint.gram.apply_forward(np.eye(constraint.gram.side))
            constraint = replace(constraint, constant=constraint.constant - shift)
        constraints.append(constraint)
    return OperatorProblem(unknowns, constraints, Objective())


def _measure_freedom(problem: OperatorProblem, tensors: Tensors) -> Tensors:
    """Return how far each entry may move: its distance from its bounds, up to the largest magnitude in its tensor."""
    return {
        name: np.minimum(
            np.minimum(x - problem.unknowns[name].lower, problem.unknowns[name].upper - x), abs(x).max() or 1
        )
        for name, x in tensors.items()
    }


def _project_onto_equations(problem: OperatorProblem, point: Iterate) -> Iterate | None:
    """Correct `point` to meet the equations, and return it if it then meets the other constraints too."""
    tensors = {}
    for name, unknown in problem.unknowns.items():
        tensor = unknown.symmetrize_tensor(np.asarray(point.tensors[name], dtype=float))
        tensors[name] = np.asarray(np.clip(tensor, unknown.lower, unknown.upper))
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        return None
    if equations := [constraint for constraint in problem.constraints if constraint.is_equation]:
        tensors = _solve_equations(problem, equations, tensors)
    if any((freedom < 0).any() for freedom in _measure_freedom(problem, tensors).values()):
        return None
    for constraint, slack in zip(problem.constraints, point.slacks, strict=True):
        if not constraint.is_equation and measure_violation(constraint, tensors, slack, _UNITS) > _MAX_VIOLATION:
            return None
    return replace(point, tensors=tensors)


def _solve_equations(problem: OperatorProblem, equations: Sequence[OperatorConstraint], tensors: Tensors) -> Tensors:
    """Return the least change of `tensors`, weighted by their freedom, that meets `equations`."""
    weights = {name: freedom * freedom.max() for name, freedom in _measure_freedom(problem, tensors).items()}
    ends = np.cumsum([prod(equation.shape) for equation in equations])

    def compute_change(multipliers: Array) -> Tensors:
        parts = zip(equations, np.split(multipliers, ends[:-1]), strict=True)
        gradients = problem.apply_adjoint([(equation, rows.reshape(equation.shape)) for equation, rows in parts])
        return {name: weights[name] * gradient for name, gradient in gradients.items()}

    def apply_normal(multipliers: Array) -> Array:
        change = compute_change(scales * multipliers)
        return scales * np.concatenate([equation.apply_linear(change).ravel() for equation in equations])

    norms = np.concatenate([abs(e.map_coefficients(np.square).apply_linear(weights)).ravel() for e in equations])
    scales = 1 / np.sqrt(np.where(norms > 0, norms, np.inf))
    residual = scales * np.concatenate([equation.evaluate_rows(tensors).ravel() for equation in equations])
    normal = LinearOperator((len(scales),) * 2, apply_normal, dtype=float)
    change = compute_change(scales * cg(normal, residual, rtol=0, atol=1e-11, maxiter=500)[0])
    return {name: np.asarray(tensor - change.get(name, 0.0)) for name, tensor in tensors.items()}
