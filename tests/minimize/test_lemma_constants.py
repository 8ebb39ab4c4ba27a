"""The best constant of a lemma for all sizes."""

import pytest

from sospf import InputError, SosProgram, check, dot, norm2, variables

x, y = variables("x y", "d")


def minimize_constant(build_requirement, high):
    program = SosProgram()
    constant = program.parameter("K", 0, high)
    program.require(*build_requirement(constant))
    return program.minimize(constant)


def test_linear_constant_is_solved():
    solution = minimize_constant(lambda K: (dot(x, y) <= K, [norm2(x) <= 1, norm2(y) <= 4]), 8)
    assert solution.status == "solved"
    assert 2 <= solution.objective <= 2.001
    assert check(solution.certificate)


def test_nonlinear_constant_is_only_feasible():
    assert minimize_constant(lambda K: (norm2(x) <= K**2 * norm2(x),), 2).status == "feasible"


def test_range_below_the_optimum_has_no_solution():
    solution = minimize_constant(lambda K: (norm2(x + y) <= K * (norm2(x) + norm2(y)),), 1)
    assert solution.status == "unknown"
    assert "counterexample" in solution.reason


def test_tensor_formula_rejects_an_unknown():
    program = SosProgram()
    with pytest.raises(InputError, match="parameter"):
        program.require(norm2(x) <= program.unknown("K"))
