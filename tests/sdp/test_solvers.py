"""Each problem is written once and given to every solver."""

import importlib.util
import itertools
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from sospf.kernel.errors import InputError, LimitError
from sospf.sdp.modelling import CVXPY_STATUS, mosek_parameters, solve_through_cvxpy, to_cvxpy
from sospf.sdp.names import SOLVERS
from sospf.sdp.problem import BlockSdp, Layout, Settings, Status
from sospf.sdp.sdpa import to_sdpa
from sospf.sdp.solve import choose_solver, solve
from sospf.sdp.solvers import schur_complement as schur
from sospf.sdp.solvers.conic import CLARABEL_STATUS, SCS_STATUS
from sospf.sdp.solvers.douglas_rachford import find_interior_point
from sospf.sdp.solvers.factorization import factorise_permuted, factorise_symmetric, find_elimination_order
from sospf.sdp.solvers.projections import PsdCone

FREE_SOLVERS = [name for name in SOLVERS if name != "mosek"]
every_solver = pytest.mark.parametrize("solver", FREE_SOLVERS)
needs_csdp = pytest.mark.skipif(shutil.which("csdp") is None, reason="csdp is not installed (Debian: coinor-csdp)")
needs_cvxpy = pytest.mark.skipif(importlib.util.find_spec("cvxpy") is None, reason="cvxpy is not installed")
needs_mosek = pytest.mark.skipif(importlib.util.find_spec("mosek") is None, reason="mosek is not installed")


def planted(sizes, free, height, seed=0, density=1.0):
    """A random SDP built around a complementary pair, and its optimal value."""
    rng = np.random.default_rng(seed)
    layout = Layout(sizes, free)
    grams, moments = [], []
    for size in sizes:
        vectors = np.linalg.qr(rng.normal(size=(size, size)))[0]
        in_gram = rng.random(size) < 0.5
        grams.append(vectors * (in_gram * rng.uniform(1, 2, size)) @ vectors.T)
        moments.append(vectors * (~in_gram * rng.uniform(1, 2, size)) @ vectors.T)
    x = layout.pack_blocks(grams, rng.normal(size=free))
    slack = layout.pack_blocks(moments, np.zeros(free)) * layout.multiplicity
    matrix = rng.normal(size=(height, layout.width)) * (rng.random((height, layout.width)) < density)
    cost = slack - matrix.T @ rng.normal(size=height)
    rows, columns = np.nonzero(matrix)
    return BlockSdp(layout, rows, columns, matrix[rows, columns], matrix @ x, cost, 7.0), cost @ x + 7.0


def quartic(count, rank, shift):
    """The Gram equations of a random quartic that has a Gram matrix of this rank, plus `shift` times the identity."""
    basis = list(itertools.combinations_with_replacement(range(count + 1), 2))
    layout, monomials = Layout([len(basis)]), {}
    pairs = itertools.combinations_with_replacement(basis, 2)
    rows = np.array([monomials.setdefault(tuple(sorted(a + b)), len(monomials)) for a, b in pairs])
    factor = np.random.default_rng(0).normal(size=(len(basis), rank))
    gram = layout.pack_blocks([factor @ factor.T + shift * np.eye(len(basis))])
    rhs = np.bincount(rows, layout.multiplicity * gram)
    return BlockSdp(layout, rows, np.arange(layout.width), layout.multiplicity, rhs)


def no_gram_side():
    """X00 = 1, X11 = 1 and X01 = 2."""
    return BlockSdp(Layout([2]), [0, 1, 2], [0, 2, 1], [1, 1, 1], [1, 1, 2])


def no_moment_side():
    """Minimise -X01 with X00 = X11."""
    return BlockSdp(Layout([2]), [0, 0], [0, 2], [1, -1], [0], [0, -1, 0])


def assert_optimal(solution, value, tolerance=1e-4):
    sdp = solution.sdp
    assert solution.status == Status.SOLVED
    assert solution.value == pytest.approx(value, rel=tolerance)
    assert solution.dual_value == pytest.approx(value, rel=tolerance)
    assert np.abs(sdp.apply_constraints(solution.x) - sdp.rhs).max() < tolerance
    assert sdp.layout.compute_min_eigenvalue(solution.x) > -tolerance
    assert sdp.layout.compute_min_eigenvalue(solution.slack) > -tolerance
    assert np.abs(solution.slack[sdp.layout.packed :]).max(initial=0) < tolerance


def test_columns_are_numbered_as_blocks_are_packed():
    layout = Layout([3, 1, 4], free=2)
    block, i, j = layout.entries
    assert layout.get_column(block, j, i).tolist() == list(range(layout.packed))
    assert layout.unpack_block(np.arange(layout.width), 2)[1].tolist() == [8, 11, 12, 13]


@every_solver
@pytest.mark.parametrize("sizes, free, height", [([4], 0, 5), ([5, 1, 3, 1, 5], 2, 20), ([1] * 9, 1, 5)])
def test_the_planted_optimum_is_found(solver, sizes, free, height):
    sdp, value = planted(sizes, free, height)
    # With some BLAS kernels Clarabel stalls at 3e-6 on the second problem. The choice by structure must get past that.
    assert_optimal(solve(sdp, solver, tolerance=1e-5 if solver == "clarabel" else None), value)
    assert_optimal(solve(sdp), value)


@every_solver
def test_many_sparse_blocks(solver):
    sdp, value = planted([3] * 120 + [1] * 30, 3, 400, density=0.01)
    assert_optimal(solve(sdp, solver), value, 1e-3)


@every_solver
def test_repeated_and_empty_equations_do_no_harm(solver):
    sdp, value = planted([4, 2], 1, 6)
    rows = np.concatenate([sdp.rows, sdp.rows + 6])
    rhs = np.concatenate([sdp.rhs, sdp.rhs, [0]])
    doubled = BlockSdp(sdp.layout, rows, np.tile(sdp.columns, 2), np.tile(sdp.values, 2), rhs, sdp.cost, 7.0)
    assert_optimal(solve(doubled, solver), value)


@every_solver
def test_an_infeasible_gram_side_comes_with_a_ray(solver):
    solution = solve(no_gram_side(), solver)
    assert solution.status == Status.INFEASIBLE
    deficit = -solution.sdp.rhs @ solution.y
    assert deficit > 0
    assert np.linalg.eigvalsh(solution.sdp.layout.unpack_block(solution.slack, 0)).min() > -1e-6 * deficit


@every_solver
def test_an_infeasible_moment_side_comes_with_a_ray(solver):
    solution = solve(no_moment_side(), solver)
    assert solution.status == Status.UNBOUNDED
    descent = -solution.sdp.cost @ solution.x
    assert descent > 0
    assert abs(solution.sdp.apply_constraints(solution.x)).max() < 1e-6 * descent
    assert np.linalg.eigvalsh(solution.blocks[0]).min() > -1e-6 * descent


@every_solver
def test_problems_without_equations_or_unknowns(solver):
    assert solve(BlockSdp(Layout([]), [], [], [], []), solver).status == Status.SOLVED
    assert solve(BlockSdp(Layout([]), [], [], [], [1.0]), solver).status == Status.INFEASIBLE
    assert solve(BlockSdp(Layout([2]), [], [], [], [], [1, 0, 1]), solver).status == Status.SOLVED
    assert solve(BlockSdp(Layout([], 1), [], [], [], [], [1]), solver).status == Status.UNBOUNDED


@every_solver
def test_a_limit_is_never_a_verdict(solver):
    sdp, _ = planted([8], 0, 15)
    assert solve(sdp, solver, iterations=2).status == Status.LIMIT
    assert solve(sdp, solver, time_limit=0).status == Status.LIMIT


def test_scs_never_fails_at_an_iteration_limit():
    for sdp in (planted([8], 0, 15)[0], planted([5, 1, 3], 2, 12)[0], no_gram_side(), no_moment_side()):
        assert Status.FAILED not in {solve(sdp, "scs", iterations=count).status for count in range(1, 12)}


def test_a_sparse_factorisation_solves_or_reports_a_singular_matrix():
    matrix = sparse.csc_array([[2.0, 0.0, 1.0], [0.0, 2.0, 1.0], [1.0, 1.0, -1e-10]])
    permutation = find_elimination_order(matrix, trailing_count=1)
    assert permutation[-1] == 2
    expected = np.array([1.0, 2.0, 3.0])
    solve_system = factorise_permuted(matrix[permutation][:, permutation], permutation)
    assert solve_system(matrix @ expected) == pytest.approx(expected, rel=1e-12)
    with pytest.raises(np.linalg.LinAlgError):
        factorise_symmetric(sparse.csc_array(np.ones((3, 3))))


def test_the_sparse_newton_system_agrees_with_the_dense_one(monkeypatch):
    """A chain of 300 blocks, each of which shares a row with the next, and one free variable."""
    rng, layout = np.random.default_rng(0), Layout([2] * 300, 1)
    rows = [*(np.arange(900) - np.arange(900) // 3), 0]
    sdp = BlockSdp(layout, rows, np.arange(901), rng.uniform(1, 2, 901), np.ones(601))
    factors, rhs = {2: np.eye(2) + 0.1 * rng.normal(size=(300, 2, 2))}, rng.normal(size=602)
    sparse_system = schur.NewtonSystem(sdp)
    monkeypatch.setattr(schur, "_ALWAYS_DENSE", 1000)
    dense_system = schur.NewtonSystem(sdp)
    assert dense_system.dense and not sparse_system.dense
    assert sparse_system.build_solver(factors)(rhs) == pytest.approx(dense_system.build_solver(factors)(rhs), rel=1e-9)


def test_every_status_of_the_solvers_is_translated_and_no_rough_one_is_a_verdict():
    import clarabel
    import scs

    verdicts = {Status.SOLVED, Status.INFEASIBLE, Status.UNBOUNDED}
    assert set(CLARABEL_STATUS) == {name for name in dir(clarabel.SolverStatus) if name[0].isupper()}
    firm = {name for name, status in CLARABEL_STATUS.items() if status in verdicts}
    assert firm == {"Solved", "PrimalInfeasible", "DualInfeasible"}
    firm = {code for code, status in SCS_STATUS.items() if status in verdicts}
    assert firm == {scs.SOLVED, scs.INFEASIBLE, scs.UNBOUNDED}


@pytest.mark.parametrize("solver", ["splitting", "scs"])
def test_a_warm_start_saves_iterations(solver):
    sdp, _ = planted([10, 4], 1, 25)
    cold = solve(sdp, solver)
    assert solve(sdp, solver, start=cold).iterations < cold.iterations / 2


@pytest.mark.parametrize("shift", [-14, 0, 14, 100])
def test_a_large_block_is_projected_alike_whichever_side_of_its_spectrum_is_short(shift):
    layout = Layout([110])
    noise = np.random.default_rng(0).normal(size=(110, 110))
    matrix = (noise + noise.T) / 2 + shift * np.eye(110)
    values, vectors = np.linalg.eigh(matrix)
    root = np.sqrt(layout.multiplicity)
    expected = layout.pack_blocks([vectors * np.maximum(values, 0) @ vectors.T]) * root
    cone = PsdCone(layout)
    for precision, error in [(np.float32, 1e-3)] * 3 + [(np.float64, 1e-10)] * 32:
        assert np.abs(cone.project(layout.pack_blocks([matrix]) * root, precision) - expected).max() < error


def test_the_interior_point_is_ready_to_round():
    sdp = quartic(6, rank=3, shift=0.05)
    solution = find_interior_point(sdp)
    assert np.abs(sdp.apply_constraints(solution.x) - sdp.rhs).max() < 1e-12
    assert sdp.layout.compute_min_eigenvalue(solution.x) > 1e-6


@pytest.mark.filterwarnings("error")
def test_the_search_for_an_interior_point_does_not_overflow():
    sdp = quartic(6, rank=3, shift=0.05)
    x = find_interior_point(BlockSdp(sdp.layout, sdp.rows, sdp.columns, sdp.values, sdp.rhs * 1e200)).x / 1e200
    assert np.abs(sdp.apply_constraints(x) - sdp.rhs).max() < 1e-12
    assert sdp.layout.compute_min_eigenvalue(x) > 1e-6
    assert find_interior_point(BlockSdp(sdp.layout, sdp.rows, sdp.columns, sdp.values * 1e200, sdp.rhs)) is None


def test_no_interior_point_is_found_where_there_is_none():
    assert find_interior_point(quartic(4, rank=2, shift=-0.01)) is None
    assert find_interior_point(no_gram_side()) is None
    assert find_interior_point(BlockSdp(Layout([1]), [0, 1], [0, 0], [1, 1], [1, 2])) is None


def test_the_solver_is_chosen_by_block_size():
    assert choose_solver(quartic(2, 2, 1)) == "clarabel"
    assert choose_solver(quartic(6, 2, 1)) == "interior"
    assert choose_solver(quartic(20, 2, 1)) == "splitting"


def test_a_problem_too_large_for_the_solver_is_refused():
    with pytest.raises(LimitError, match=r"clarabel would need about .* GB"):
        solve(BlockSdp(Layout([1500]), [0], [0], [1], [1]), "clarabel")


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="unknown solver 'sedumi'"):
        solve(no_gram_side(), "sedumi")
    with pytest.raises(LimitError, match="floating point"):
        solve(BlockSdp(Layout([1]), [0], [0], [1], [np.inf]))


@needs_cvxpy
def test_the_cvxpy_problem_is_the_moment_side():
    sdp, value = planted([5, 1, 3], 2, 12)
    assert to_cvxpy(sdp).solve(solver="CLARABEL") == pytest.approx(-value, rel=1e-6)


@needs_cvxpy
def test_the_route_that_mosek_takes_reads_answers_back():
    sdp, value = planted([5, 1, 3, 1], 2, 12)
    assert_optimal(solve_through_cvxpy(sdp, "CLARABEL"), value)
    assert solve_through_cvxpy(no_gram_side(), "CLARABEL").status == Status.INFEASIBLE
    assert solve_through_cvxpy(no_moment_side(), "CLARABEL").status == Status.UNBOUNDED


@needs_cvxpy
def test_the_ray_of_an_infeasible_moment_side_is_read_from_cvxpy():
    solution = solve_through_cvxpy(no_moment_side(), "CLARABEL")
    assert solution.sdp.cost @ solution.x < -0.1
    assert abs(solution.sdp.apply_constraints(solution.x)).max() < 1e-6
    assert np.linalg.eigvalsh(solution.blocks[0]).min() > -1e-6


@needs_cvxpy
def test_every_status_of_cvxpy_is_translated():
    from cvxpy import settings

    assert set(CVXPY_STATUS) == {*settings.SOLUTION_PRESENT, *settings.INF_OR_UNB}


def test_without_cvxpy_the_error_is_one_line_that_names_the_python_version(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    for function in (to_cvxpy, lambda sdp: solve(sdp, "mosek")):
        with pytest.raises(InputError, match=r"^to_cvxpy and MOSEK need cvxpy.*use Python 3\.14$"):
            function(no_gram_side())


@needs_cvxpy
@needs_mosek
def test_mosek_takes_the_problem_and_solves_it_or_asks_for_a_licence():
    sdp, value = planted([5, 1, 3], 2, 12)
    try:
        solution = solve(sdp, "mosek", tolerance=1e-8, time_limit=60, iterations=100)
    except InputError as error:
        assert re.fullmatch("MOSEK has no valid licence.*", str(error))
    else:
        assert_optimal(solution, value)


@needs_mosek
def test_mosek_knows_our_parameters():
    import mosek

    with mosek.Task() as task:
        for name, value in mosek_parameters(Settings(1e-7, 5.0, 30)).items():
            task.putparam(name, str(value))
        assert task.getdouparam(mosek.dparam.optimizer_max_time) == 5.0
        assert task.getintparam(mosek.iparam.intpnt_max_iterations) == 30


@needs_cvxpy
def test_without_mosek_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="MOSEK is not installed"):
        solve(no_gram_side(), "mosek")


def run_csdp(sdp, folder):
    (folder / "problem.dat-s").write_text(to_sdpa(sdp, ["a comment\non two lines"]))
    return subprocess.run(["csdp", "problem.dat-s"], cwd=folder, capture_output=True, text=True, timeout=120)


@needs_csdp
@pytest.mark.parametrize("sizes, free, height", [([4], 0, 5), ([5, 1, 3, 1], 2, 12), ([1] * 9, 1, 5)])
def test_csdp_solves_the_exported_file(tmp_path, sizes, free, height):
    sdp, value = planted(sizes, free, height)
    padded = BlockSdp(sdp.layout, sdp.rows, sdp.columns, sdp.values, [*sdp.rhs, 0], sdp.cost, sdp.constant)
    output = run_csdp(padded, tmp_path).stdout
    assert float(re.search(r"Dual objective value: (\S+)", output)[1]) == pytest.approx(-value, rel=1e-5)


@needs_csdp
def test_csdp_sees_which_side_is_infeasible(tmp_path):
    assert "SDP is primal infeasible" in run_csdp(no_gram_side(), tmp_path).stdout
    assert "SDP is dual infeasible" in run_csdp(no_moment_side(), tmp_path).stdout
