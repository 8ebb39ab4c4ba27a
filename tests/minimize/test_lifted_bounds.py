"""`minimize` with roots, piecewise functions and logic."""

import pytest

import sospf


@pytest.mark.parametrize(
    ("objective", "given", "minimum"),
    [("max(x, y, 1 - x - y)", (), 1 / 3), ("x^2", "x >= 2 or x <= -1", 1), ("x + x^(-1/2)", "x > 0", 3 / 4 ** (1 / 3))],
)
def test_the_bound_is_certified_for_the_stated_problem(objective, given, minimum):
    result = sospf.minimize(objective, given)
    assert minimum - 1e-4 <= result.lower_bound <= minimum
    assert result.minimizers and set(result.minimizers[0]) <= {"x", "y"}
    assert sospf.check(result, goal=f"{objective} >= {result.lower_bound}", given=given)
    assert not sospf.check(result, goal=f"{objective} >= {result.lower_bound} + 1", given=given)


def test_one_unbounded_case_leaves_no_bound():
    assert sospf.minimize("x", "x >= 1 or x <= -2").lower_bound is None
    assert sospf.minimize("x", "x >= 1 or abs(x) <= -2").lower_bound == 1
    assert sospf.minimize("x", "abs(x) <= -1").status == "infeasible"


def test_an_undefined_root_is_refused():
    with pytest.raises(sospf.InputError, match="x >= 0"):
        sospf.minimize("sqrt(x)")
