"""`infeasible` and `unbounded` need evidence that holds however large the moments are."""

from fractions import Fraction

import numpy as np
import pytest

from sospf import Passes, System, relax
from sospf.compiler import rays
from sospf.compiler.intervals import bound_variables
from sospf.kernel import LimitError
from sospf.language.tensors import for_all, variable
from sospf.sdp.solve import solve

SOLVERS = [None, "interior", "clarabel", "scs", "splitting"]


def solve_system(constraints, objective=None, degree=None, solver=None, **options):
    return relax(System(constraints, objective), degree, **options).solve(solver=solver, timeout=None)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("constraints", "objective", "degree", "expected"),
    [
        (["x >= 10", "z = x^4"], "z", None, 10_000),
        (["x >= 1000", "z = x^2"], "z", None, 10**6),
        (["x*y >= 10000", "x >= 0", "y >= 0"], None, 4, None),
        ([], "x^6 - 1000*x^5", None, -((2500 / 3) ** 5) * 500 / 3),
    ],
)
def test_large_moments_are_solved(constraints, objective, degree, expected, solver):
    outcome = solve_system(constraints, objective, degree, solver)
    assert outcome.status == ("optimal" if objective else "feasible")
    assert outcome.value == (expected and pytest.approx(expected, rel=1e-4))


def test_an_unverified_ray_is_rescaled_even_without_the_scaling_pass():
    outcome = solve_system(["x >= 100", "z = x^4"], "z", passes=Passes(scaling=False))
    assert outcome.value == pytest.approx(1e8, rel=1e-4)


@pytest.mark.parametrize("solver", SOLVERS[:-1])  # Splitting reaches its iteration limit on the first system.
@pytest.mark.parametrize(
    ("constraints", "objective", "expected"),
    [
        (["x >= 10", "z = x^4", "z <= 9000"], None, "infeasible"),
        (["x*y >= 10000", "x*y <= 5000"], None, "infeasible"),
        (["x + y >= 1", "x + y <= 0"], None, "infeasible"),
        (["x*y >= 1"], "-x^2", "unbounded"),
        ([], "x^4 - 3*x^2*y^2 + y^4", "unbounded"),
    ],
)
def test_true_rays_are_verified(constraints, objective, expected, solver):
    assert solve_system(constraints, objective, solver=solver).status == expected


def test_a_ray_is_accepted_only_within_the_bounds_that_it_excludes():
    relaxation = relax(System(["x >= 100", "z = x^4"]), passes=Passes(scaling=False))
    solution, sdp = solve(relaxation.sdp, "interior"), relaxation.sdp
    assert rays.check_ray_against_bounds(sdp, solution.x, np.ones(sdp.constraint_count))
    moments = [100.0 ** (m.count("x") + 4 * m.count("z")) for m in relaxation.program.monomials]
    assert not rays.check_ray_against_bounds(sdp, solution.x, np.array(moments))
    assert not rays.check_gram_ray_exactly(relaxation.program, solution.x, np.ones(sdp.layout.width))


def test_a_loose_constraint_does_not_hide_a_contradiction():
    assert solve_system(["y^2 >= 2", "y^2 <= 1", "y <= 10^10"]).status == "infeasible"


def test_a_nonnegative_polynomial_that_is_no_sum_of_squares_is_not_infeasible():
    v = variable("v", 2)
    a, b = v[0], v[1]
    outcome = solve_system([for_all(v, a**4 * b**2 + a**2 * b**4 - 3 * a**2 * b**2 + 1 >= 0)])  # Motzkin.
    assert outcome.status == "unknown" and "sum of squares" in outcome.reason
    assert solve_system([for_all(v, a**4 + b**4 - 3 * a**2 * b**2 + 1 >= 0)]).status == "infeasible"


def test_an_underflowing_coefficient_gives_no_verdict():
    with pytest.raises(LimitError, match="below the range"):
        solve_system([], "x^2/10^400 + x")


def test_an_underflowing_product_gives_no_variable_bound():
    constraints = ["0 <= x <= 1/10^200", "0 <= y <= 10^150", "0 <= z <= 1 + 10^110*x^2*y^2"]
    assert bound_variables(relax(System(constraints)).flat).get("z", np.inf) >= 10**10


def test_a_distant_ball_has_tight_bounds():
    bounds = bound_variables(relax(System(["(x - 10^6)^2 + (y + 3)^2 <= 4"])).flat)
    assert 10**6 + 2 <= bounds["x"] < 10**6 + 2.1 and 5 <= bounds["y"] < 5.1


def generate_twins(seed):
    """A point, constraints that it meets, and the same with one more constraint that contradicts the first."""
    rng = np.random.default_rng(seed)
    names = ["x", "y", "z"][: rng.integers(2, 4)]
    point = {name: Fraction(f"{rng.choice([-1, 1]) * 10 ** rng.uniform(-3, 4):.2g}") for name in names}

    def draw_polynomial():
        monomials = {tuple(sorted(rng.choice(names, rng.integers(1, 5)))) for _ in range(rng.integers(1, 3))}
        terms = [(int(rng.choice([-3, -1, 1, 2])), monomial) for monomial in sorted(monomials)]
        values = [coefficient * np.prod([point[name] for name in monomial]) for coefficient, monomial in terms]
        return " + ".join(f"({c})*{'*'.join(m)}" for c, m in terms), sum(values), sum(map(abs, values))

    first, value, size = draw_polynomial()
    constraints = [f"{first} >= {value - size / 10}"]
    for _ in range(rng.integers(1, 3)):
        other, other_value, other_size = draw_polynomial()
        relation = f"= {other_value}" if rng.random() < 0.3 else f"<= {other_value + other_size}"
        constraints.append(f"{other} {relation}")
    constraints += [f"({name} - ({point[name]}))^2 <= {point[name] ** 2 / 4}" for name in names if rng.random() < 0.4]
    return point, constraints, [*constraints, f"{first} <= {value - size / 2}"]


def test_feasible_systems_are_never_infeasible_and_their_empty_twins_are():
    twins = [generate_twins(seed) for seed in range(200)]
    assert [feasible for _, feasible, _ in twins if solve_system(feasible).status == "infeasible"] == []
    assert sum(solve_system(empty).status == "infeasible" for _, _, empty in twins) >= 180


def test_variable_bounds_hold_at_a_feasible_point():
    bound_count = 0
    for point, constraints, _ in map(generate_twins, range(200)):
        bounds = bound_variables(relax(System(constraints)).flat)
        assert all(abs(point[name]) <= bound for name, bound in bounds.items())
        bound_count += len(bounds)
    assert bound_count > 200


def test_the_timeout_covers_planning_and_building():
    system = System(["x^2 + y^2 <= 1"], "x")
    with pytest.raises(TimeoutError):
        relax(system, timeout=1e-9)
    relaxation = relax(system, timeout=600)
    outcome = relaxation.solve(timeout=1e-9)
    assert (outcome.status, outcome.reason) == ("unknown", "building the SDP: timed out")
    assert relaxation.solve().value == pytest.approx(-1, abs=1e-6)
