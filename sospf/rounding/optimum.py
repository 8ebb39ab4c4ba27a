"""From the solved SDP "maximise u" to an exact solution whose u is as large as can be certified.

An optimal Gram matrix is singular, and cannot be rounded. So we give up a little of u for definite blocks, or else
fix u and leave the rest to facial reduction. In every program here, u is the first free unknown, with cost -1.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.compiler.gram_program import GramProgram
from sospf.runtime.deadline import DeadlineExceeded, compute_subdeadline
from sospf.sdp.problem import BlockSdp, Solution
from sospf.sdp.solve import choose_solver, estimate_solve_seconds, solve
from sospf.sdp.solvers.douglas_rachford import find_interior_point
from sospf.sdp.solvers.projections import Equations, PsdCone

from .facial_reduction.blockwise import estimate_ranges_by_echelon, reduce_blockwise
from .facial_reduction.dense import solve_exactly
from .gram_rounding import ExactSolution, round_solution

# Losses are relative to the size of the optimum.
_SMALLEST_LOSS = 1e-8
_GOOD_LOSS = 1e-5
_LOSSES = (1e-6, 2e-5, 1e-3, 1e-1)
_MAX_DENOMINATOR = 500
_QUICK_FACIAL_REDUCTION = 400  # Unknowns up to which the optimum itself is worth a try.
_MAX_REDUCTION_UNKNOWNS = 3_000
_LARGE_SDP_LOSS = 6e-6
_ROUNDINGS = 4
_MAX_PRECISE_CONSTRAINTS = 1_000  # In a larger SDP, the smallest loss would cost a second solve as long as the first.


def solve_numerically(program: GramProgram, solver: str | None, deadline: float) -> Solution:
    tolerance = 1e-7 if (solver or choose_solver(program.sdp)) in ("splitting", "scs") else 1e-10
    # Leave time for rounding.
    return solve(program.sdp, solver, tolerance=tolerance, time_limit=(deadline - time.monotonic()) / 2, definite=True)


def certify_optimum(
    program: GramProgram,
    solution: Solution,
    deadline: float,
    offset: fmpq | int = 0,
    unit: float = 1.0,
    attained: fmpq | None = None,
) -> ExactSolution | None:
    """The user's optimum is u + `offset`. Losses count against its size, or against `unit` if that is larger.

    `attained` is a value that the user's optimum is known not to exceed.
    """
    optimum = float_to_rational(-solution.value) + offset
    size = max(unit, abs(float(optimum)))
    uncertainty = abs(solution.value - solution.dual_value) + 1e-9 * abs(solution.value) + 1e-10 * size
    guess = optimum if attained is None or float(attained - optimum) > 10 * uncertainty else attained
    simple = find_simplest_rational(guess, float_to_rational(10 * uncertainty if guess is optimum else 1e-12 * size))
    values = [simple] if simple.q <= _MAX_DENOMINATOR else []
    is_quick = program.unknown_count <= _QUICK_FACIAL_REDUCTION
    if values and is_quick and (exact := _solve_at(program, values.pop() - offset, deadline)):
        return exact

    best = _round_near_optimum(program, solution, offset, size, deadline)
    if best is None and not is_quick:
        best = _round_on_face(program, solution, offset, size, deadline)
    if best is not None and not is_quick:
        return best
    losses = sorted({max(loss * size, uncertainty) for loss in _LOSSES})
    for value in values + [_round_down(optimum - float_to_rational(loss), loss) for loss in losses]:
        if best is not None and float(min(value, optimum) - offset - best.free[0]) <= _GOOD_LOSS * size:
            break
        if exact := _solve_at(program, value - offset, deadline):
            return exact
    return best


def certify_near_value(program: GramProgram, optimum: float, error: float, deadline: float) -> ExactSolution | None:
    """Fix u at a short number within `error` of `optimum`, then at values below it, and reduce faces."""
    exact_optimum = float_to_rational(optimum)
    losses = sorted({max(loss * abs(optimum), error) for loss in _LOSSES})
    values = [_round_down(exact_optimum - float_to_rational(loss), loss) for loss in losses]
    for value in [find_simplest_rational(exact_optimum, float_to_rational(10 * error)), *values]:
        if exact := _solve_at(program, value, deadline):
            return exact
    return None


def certify_feasible(program: GramProgram, solution: Solution, deadline: float) -> ExactSolution | None:
    """For a program without costs."""
    if program.unknown_count > _QUICK_FACIAL_REDUCTION and solution.has_point:
        for x in _select_definite_points(
            program.sdp, solution.iterates or [(find_interior_point(program.sdp) or solution).x]
        ):
            if exact := round_solution(program, x):
                return exact
    return _reduce_faces(program, deadline)


def _round_near_optimum(
    program: GramProgram, solution: Solution, offset: fmpq | int, size: float, deadline: float
) -> ExactSolution | None:
    layout = program.sdp.layout
    for x in _select_definite_points(
        program.sdp, chain(_select_iterates(solution, size), _solve_with_margins(solution, size, deadline))
    ):
        # Left free, u would be rounded as coarsely as the blocks allow.
        margin = min(layout.compute_min_eigenvalue(x), _SMALLEST_LOSS * size)
        value = _round_down(float_to_rational(x[layout.packed]) + offset, margin / 8) - offset
        if exact := round_solution(_fix_objective(program, value), np.delete(x, layout.packed)):
            return replace(exact, free=[value, *exact.free])
    return None


def _round_on_face(
    program: GramProgram, solution: Solution, offset: fmpq | int, size: float, deadline: float
) -> ExactSolution | None:
    """Remove the directions in which the blocks are singular even for a much smaller u, and solve again."""
    slack_value = _round_down(float_to_rational(-solution.value - size), size)

    def solve_face(face: GramProgram) -> ExactSolution | Solution | None:
        if face is not program:
            optimum = solve_numerically(face, "interior", deadline)
            if not optimum.has_point:
                return None
            if exact := _round_near_optimum(face, optimum, offset, size, deadline):
                return exact
        remaining = deadline - time.monotonic()
        if 8 * estimate_solve_seconds(face.sdp) > remaining:
            return None
        return solve(_fix_objective(face, slack_value).sdp, "interior", tolerance=1e-11, time_limit=remaining)

    return reduce_blockwise(program, solve_face, estimate_ranges_by_echelon, []).solution


def _round_down(value: fmpq, slack: float) -> fmpq:
    """The value rounded down to the fewest decimals that keep it within the slack."""
    step = fmpq(10) ** int(np.floor(np.log10(max(slack, 1e-300))))
    return (value / step).floor() * step


def _fix_objective(program: GramProgram, value: fmpq) -> GramProgram:
    first, *others = program.multiples
    return GramProgram(program.goal - first.polynomial * value, program.blocks, others, program.quotient)


def _solve_at(program: GramProgram, value: fmpq, deadline: float) -> ExactSolution | None:
    if program.unknown_count > _MAX_REDUCTION_UNKNOWNS:
        return None
    exact = _reduce_faces(_fix_objective(program, value), compute_subdeadline(1 / 8, deadline))
    return exact and replace(exact, free=[value, *exact.free])


def _reduce_faces(program: GramProgram, deadline: float) -> ExactSolution | None:
    try:
        is_skipped = program.unmatched_monomials or program.unknown_count > _MAX_REDUCTION_UNKNOWNS
        return None if is_skipped else solve_exactly(program, deadline).solution
    except DeadlineExceeded:
        return None


def _select_iterates(solution: Solution, size: float) -> Iterator[FloatArray]:
    """The interior solver's points, best first, and none needlessly close to the boundary: those take more digits."""
    losses = [float(solution.sdp.cost @ x) - solution.value for x in solution.iterates]
    last = max((k for k, loss in enumerate(losses) if abs(loss) > _SMALLEST_LOSS * size), default=-1) + 1
    return reversed(solution.iterates[: last + 1])


def _solve_with_margins(solution: Solution, size: float, deadline: float) -> Iterator[FloatArray]:
    """Solve again, with every block at least ε times the identity. That costs ε times the trace of the moments."""
    sdp = solution.sdp
    identity = PsdCone(sdp.layout).identity
    trace = max(float(solution.slack @ identity), 1.0)
    losses = (_LARGE_SDP_LOSS, *_LOSSES[1:]) if sdp.constraint_count > _MAX_PRECISE_CONSTRAINTS else _LOSSES
    for loss in () if solution.iterates else losses:
        margin = loss * size / trace * identity
        shifted = BlockSdp(
            sdp.layout, sdp.rows, sdp.columns, sdp.values, sdp.rhs - sdp.apply_constraints(margin), sdp.cost
        )
        tolerance = float(np.clip(0.01 * margin.max(initial=0) / (np.abs(sdp.rhs).max() or 1.0), 1e-12, 1e-6))
        time_limit = (deadline - time.monotonic()) / 3
        found = solve(shifted, solution.solver, tolerance=tolerance, time_limit=time_limit, start=solution)
        if not found.has_point:
            return
        yield found.x + margin


def _select_definite_points(sdp: BlockSdp, points: Iterable[FloatArray]) -> Iterator[FloatArray]:
    """The first few points that are still definite when moved onto the equations, with room for as much again."""
    equations, cone = Equations(sdp), PsdCone(sdp.layout)
    given = (x / equations.scale for x in points)
    pairs = ((z, equations.project(equations.project(z))) for z in given)
    definite = (moved for z, moved in pairs if cone.is_interior(moved) and cone.is_interior(2 * moved - z))
    return (moved * equations.scale for moved in islice(definite, _ROUNDINGS))
