"""Signs and lower bounds from syntax, which the prover and the tactics share."""

import pytest

from sospf import Sum, boolean, parameter, variable, variables
from sospf.prover.syntactic_bound import SignProver, derive_syntactic_bound

x, y = variables("x y")


@pytest.mark.parametrize(
    "term, expected",
    [
        (2 * (1 + x**2) * (3 + y**4) / 4 * 4 - 7, -1),
        (x * y * x * y, 0),
        (x**600, 0),
        ((1 + x**2) ** 151, 0),
        (-(x**2), None),
        (x * y * x, None),
        ((x**2 - 1) * y**2, None),
    ],
    ids=range(7),
)
def test_the_theorem_proves_the_reported_bound(term, expected):
    bound = derive_syntactic_bound(term)
    assert (bound and bound[1]) == expected
    assert bound is None or bound[0].conclusion == (term >= expected) or bound[0].conclusion == (term > expected)


def test_signs_use_hypotheses_and_keep_strictness():
    N, p = parameter("N"), variable("p", "n")
    signs = SignProver([N > 0, boolean(p)])
    assert signs.derive_sign(N**3 * (1 + x**2)).conclusion.relation == ">"
    assert signs.derive_sign(Sum(p) / N).conclusion.relation == ">="
    assert signs.derive_sign(Sum(p) - 1) is None
    assert SignProver([N > 0]).derive_sign(Sum(p) / N) is None
