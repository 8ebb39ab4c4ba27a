"""The sparse central path, and the factored Schur complement of a block with a polynomial multiplier."""

import time

import numpy as np
import pytest
from scipy import sparse

from sospf import Proof, read_statement
from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.prover.proving import attempt
from sospf.prover.proving.search import find_proof
from sospf.rounding.facial_reduction.result import ReductionResult, ReductionStatus
from sospf.sdp.problem import BlockSdp, Layout, Status
from sospf.sdp.solvers.definite_point import find_definite_point
from sospf.sdp.solvers.factorization import factorise_symmetric
from sospf.sdp.solvers.projections import Equations
from sospf.sdp.solvers.schur_complement import Incidence, LargeBlock, NewtonSystem

DISC = "1 - x^2 - x*y/3 - 2*y^2 >= 0"


def build_sdp(goal, given, degree):
    statement = read_statement(goal, given)
    problem = PolynomialProblem.from_formulas(statement.goal.polynomial, statement.formulas, ["x", "y"])
    return problem.select_blocks(degree).assemble_program(problem.objective).sdp


@pytest.mark.parametrize("given", [[DISC], [DISC, "x^2*y + x*y^2 + x*y == 1/10"]], ids=["inequality", "equation"])
def test_solution_is_definite_and_satisfies_the_equations(given):
    sdp = build_sdp("x^5*y + x + 2 >= 0", given, 6)
    solution = find_definite_point(sdp)
    assert solution.status is Status.SOLVED
    assert np.abs(sdp.apply_constraints(solution.x) - sdp.rhs).max() < 1e-9
    assert sdp.layout.compute_min_eigenvalue(solution.x) > 1e-6


def test_refinement_converges_if_the_solver_is_wrong_in_some_directions(monkeypatch):
    build_solver = NewtonSystem.build_solver

    def build_inaccurate_solver(system, factors):
        solve, error = build_solver(system, factors), np.where(np.arange(system.order) < 2, 3.0, 1.0)
        return lambda rhs: error * solve(error * rhs)

    monkeypatch.setattr(NewtonSystem, "build_solver", build_inaccurate_solver)
    sdp = build_sdp("x^5*y + x + 2 >= 0", [DISC], 6)
    assert np.abs(sdp.apply_constraints(find_definite_point(sdp).x) - sdp.rhs).max() < 1e-4
    assert not find_definite_point(build_sdp("x^5*y + x + 1/2 >= 0", [DISC], 6)).has_point


def test_free_variables_are_solved_for():
    sdp = BlockSdp(Layout([2], 1), [0, 0, 1, 2, 2], [0, 3, 1, 2, 3], [1, 1, 1, 1, -1], [-5, 1, 8])
    x = find_definite_point(sdp).x
    assert np.allclose(sdp.apply_constraints(x), sdp.rhs) and sdp.layout.compute_min_eigenvalue(x) > 0
    sdp.rhs[1] = 2  # The trace is 3, so the off-diagonal entry is at most 3/2.
    assert find_definite_point(sdp).status is Status.INFEASIBLE


def test_no_point_is_returned_without_a_definite_solution():
    assert find_definite_point(build_sdp("x^5*y + x + 1/2 >= 0", [DISC], 6)).status is Status.INFEASIBLE
    assert not find_definite_point(build_sdp("(x^2 + y - 1)^2 + (x*y)^2 >= 0", [DISC], 4)).has_point


def test_search_does_not_start_after_the_deadline():
    assert find_definite_point(build_sdp("x + 2 >= 0", [DISC], 4), time.monotonic() - 1).status is Status.LIMIT


def test_factored_schur_complement_equals_its_definition():
    sdp = build_sdp("x^5*y + x + 2 >= 0", [DISC], 6)
    index = int(np.flatnonzero(sdp.layout.sizes == 6)[0])
    block = LargeBlock(sdp, Incidence(sdp), index)
    assert block.matrix.nnz == 36  # One entry for each of the Gram matrix, not one for each term of the multiplier.
    factor = np.random.default_rng(0).normal(size=(6, 6))
    rows = sdp.matrix.toarray()[block.rows[0]] / sdp.layout.multiplicity
    scaled = np.array([(factor.T @ sdp.layout.unpack_block(row, index) @ factor).ravel() for row in rows])
    assert np.allclose(block.compute_contribution(factor[None]), scaled @ scaled.T)


@pytest.mark.parametrize(("constant", "is_true"), [("11/10", True), ("9/10", False)])
def test_large_identity_needs_no_facial_reduction(monkeypatch, constant, is_true):
    monkeypatch.setattr(attempt, "find_interior_point", lambda *_: None)
    monkeypatch.setattr(attempt, "solve_exactly", lambda *_, **__: ReductionResult(ReductionStatus.NOT_FOUND))
    statement = read_statement(f"{constant} - (x^2 + x*y/3 + 2*y^2)^9 + (x + y^3)/100 >= 0", [DISC])
    theorem = find_proof(statement, degree=18)
    assert bool(theorem and Proof(statement, theorem)) == is_true


def test_dense_symmetric_matrix_is_solved_or_reported_singular():
    factor = np.random.default_rng(0).normal(size=(220, 220))
    matrix, rhs = factor + factor.T, np.ones(220)
    assert np.allclose(matrix @ factorise_symmetric(sparse.csc_array(matrix))(rhs), rhs)
    matrix[0] = matrix[:, 0] = 0
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        factorise_symmetric(sparse.csc_array(matrix))


def test_projection_handles_a_multiplier_with_many_terms():
    sdp = build_sdp("x^22 + y^22 + 1 >= 0", ["(1 + x/2 + y/3)^10 >= 0"], 22)
    equations = Equations(sdp)
    point = equations.project(equations.project(np.ones(sdp.layout.width)))
    assert np.abs(sdp.apply_constraints(point * equations.scale) - sdp.rhs).max() < 1e-8
