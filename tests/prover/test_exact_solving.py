import math
import random

import numpy as np
import pytest
from flint import fmpq

from sospf.algebra.automorphisms import find_automorphisms
from sospf.algebra.integer_matrices import (
    multiply_matrices,
    orthonormalize_rows,
    select_independent_rows,
    to_integer_matrix,
)
from sospf.compiler.blocks import ONE, Block, Multiple
from sospf.compiler.gram_program import GramProgram
from sospf.compiler.passes.block_selection import select_blocks
from sospf.kernel import Formula, ProofError, rules
from sospf.language.inputs import read_polynomial
from sospf.rounding.derivation import derive_goal
from sospf.rounding.elimination import Elimination
from sospf.rounding.facial_reduction.dense import solve_exactly
from sospf.rounding.gram_rounding import round_solution
from sospf.runtime.deadline import DeadlineExceeded
from sospf.sdp.solvers.definite_point import find_definite_point
from sospf.sdp.solvers.douglas_rachford import find_interior_point

LARGE_HYPOTHESES = [("(1 + x/3 + y/5)^6", ">="), ("x^2*y - x*y^2 + x*y", "=")]


def plain_program(text, degree):
    goal = read_polynomial(text)
    return select_blocks(goal, [], [], degree).assemble_program(goal)


def proves(program, solution):
    theorem = derive_goal(program, solution, Formula(program.goal, ">=", 0), [], [])
    return theorem.conclusion.polynomial == program.goal and not theorem.hypotheses


def test_rounding_a_chain_of_many_cliques():
    program = plain_program(" + ".join(f"x{k}^4 + x{k}^2*x{k + 1}/3 + x{k + 1}^4 + 1" for k in range(200)), 4)
    assert len(program.blocks) >= 200
    x = find_interior_point(program.sdp).x
    assert proves(program, round_solution(program, x))
    assert round_solution(program, -x) is None
    assert round_solution(program, x * np.nan) is None


def test_rounding_a_large_program_builds_no_exact_rows(monkeypatch):
    given = [Formula(read_polynomial(text), relation, 0) for text, relation in LARGE_HYPOTHESES]
    goals = [read_polynomial(f"(1 + x^2 + y^2)^10/1000 + x*y^3/7 + {constant}") for constant in (1, -1)]
    plan = select_blocks(goals[0], [given[0].polynomial], [], 20)
    multiples = [Multiple(given[1].polynomial, [(), ("x",), ("y",)], 0)]
    true, false = (GramProgram(goal, plan.blocks, multiples) for goal in goals)
    x = find_definite_point(true.sdp).x
    monkeypatch.delattr(GramProgram, "build_exact_rows")
    facts = [rules.assume(formula) for formula in given]
    assert derive_goal(true, round_solution(true, x), Formula(goals[0], ">=", 0), facts[:1], facts[1:])
    assert round_solution(false, x) is None


def test_rounding_does_not_mend_a_false_goal():
    true, false = (plain_program(f"x^4 + x^3 + x^2 + x + {constant}", 4) for constant in (1, "1/4"))
    x = find_interior_point(true.sdp).x
    assert proves(true, round_solution(true, x))
    assert round_solution(false, x) is None


def test_a_solution_of_another_goal_is_rejected_by_the_kernel():
    program = plain_program("(x^2 - 2)^2", 4)
    with pytest.raises(ProofError):
        derive_goal(program, solve_exactly(program).solution, Formula(program.goal, ">=", 1), [], [])


def test_the_deadline_ends_a_solve():
    with pytest.raises(DeadlineExceeded):
        solve_exactly(plain_program("(x^2 - 2)^2", 4), deadline=0)


def test_required_blocks():
    for constant, possible in [("1e-30", True), ("0", False)]:
        blocks = [Block(ONE, [(), ("x",)]), Block(ONE, [()])]
        solution = solve_exactly(
            GramProgram(read_polynomial(f"(x - 1)^2 + {constant}"), blocks), required=[[1]]
        ).solution
        assert bool(solution and solution.squares[1]) == possible == (solution is not None)


def group_order(names, generators):
    group = {tuple(names)}
    while fresh := {tuple(g[name] for name in element) for element in group for g in generators} - group:
        group |= fresh
    return len(group)


@pytest.mark.parametrize(
    ("goal", "given", "order"),
    [
        ("a^2 + b^2 + c^2 + d^2 - a*b*c*d", [], 24),
        ("a^2*b + b^2*c + c^2*d + d^2*a", [], 4),
        ("a*b + b*c + c*d + d*a", [], 8),
        ("a + b + c + d", ["a - b", "c - d"], 2),
        ("a - b + 2*c - 2*d", [], 1),
    ],
)
def test_automorphisms(goal, given, order):
    families = [[read_polynomial(goal)], [read_polynomial(text) for text in given]]
    assert group_order("abcd", find_automorphisms("abcd", families)) == order


@pytest.mark.parametrize(("constant", "true"), [("6", True), ("6.001", False)])
def test_block_diagonalisation_shrinks_the_blocks_and_keeps_the_answer(constant, true):
    program = plain_program(f"a^6 + b^6 + c^6 + d^6 + e^6 + f^6 - {constant}*a*b*c*d*e*f", 6)
    program = GramProgram(program.goal, [Block(ONE, [m for block in program.blocks for m in block.basis])])
    notes = []
    solution = solve_exactly(program, notes=notes, renamings=find_automorphisms("abcdef", [[program.goal]])).solution
    assert program.blocks[0].size == 56
    assert notes[0].startswith("symmetry")
    assert int(notes[0].split()[-1]) <= 4
    assert (solution is not None and proves(program, solution)) == true


@pytest.mark.parametrize("seed", range(20))
def test_elimination_solves_what_is_solvable(seed):
    generator = random.Random(seed)
    rows = [{k: fmpq(generator.randint(1, 5)) for k in generator.sample(range(12), 3)} for _ in range(9)]
    rows.append({k: 2 * value for k, value in rows[0].items()})
    equations = Elimination([dict(row) for row in rows], range(12), math.inf)
    values = [fmpq(generator.randint(1, 9)) for _ in range(12)]
    equations.back_substitute(values)
    assert any(values)
    assert not equations.remaining
    assert all(sum(value * values[k] for k, value in row.items()) == 0 for row in rows)


def test_elimination_keeps_what_it_cannot_solve():
    rows = [{0: fmpq(1), 1: fmpq(1)}, {0: fmpq(2), 2: fmpq(1)}]
    (left,) = Elimination(rows, {0}, math.inf).remaining
    assert left[1] / left[2] == -2


@pytest.mark.parametrize("size", [3, 2**30, 10**400])
def test_integer_matrices_are_exact_at_any_size(size):
    matrix = to_integer_matrix([[size, 1, 0], [size + 1, 1, 0], [1, 0, 0]])
    exact = matrix.astype(object)
    assert (multiply_matrices(matrix, matrix.T) == exact @ exact.T).all()
    assert len(select_independent_rows(matrix)) == 2
    rows = orthonormalize_rows(matrix[:2], np.zeros(3, dtype=np.int64))
    assert np.allclose(rows.T @ rows, np.diag([1, 1, 0]), atol=1e-6)
