"""Initial points for descent, from the moments of a relaxation, which can locate a global minimum."""

import time
from math import comb

import numpy as np

from sospf.algebra.arrays import FloatArray
from sospf.compiler.affine_transform import choose_initial_transform, compute_bounding_box
from sospf.kernel import Formula, LimitError
from sospf.local_search.minimizers import MinimizerSearch
from sospf.prover.lasserre import LasserreRelaxation, Level
from sospf.sdp.solve import solve

from .parametrizations import Parametrization

_MAX_MATRIX_SIZE = 60


def find_points_from_moments(problem: Parametrization, extra_degree: int, deadline: float) -> FloatArray:
    """Return zero or more points, one per row, from the relaxation `extra_degree` above the minimal degree."""
    order = (max(polynomial.degree for polynomial in problem.polynomials) + extra_degree + 1) // 2
    objective, no_points = problem.normalized_problem.objective, np.zeros((0, len(problem.names)))
    if comb(len(problem.names) + order, order) > _MAX_MATRIX_SIZE or objective.value is not None:
        return no_points
    hypotheses = [Formula(g, relation, 0) for g, relation in problem.constraints]
    try:
        transform = choose_initial_transform(problem.names, objective, hypotheses, compute_bounding_box(hypotheses))
        relaxation = LasserreRelaxation(objective, hypotheses, transform, Level(2 * order), None)
        solution = solve(relaxation.program.sdp, "interior", time_limit=deadline - time.monotonic())
        if not solution.has_point:
            return no_points
        search = MinimizerSearch(objective, hypotheses, problem.names, deadline)
        search.search_minimizers(transform, relaxation.build_expectation(solution))
    except LimitError:
        return no_points
    return np.vstack([no_points, *(point.coordinates for point in search.points)])
