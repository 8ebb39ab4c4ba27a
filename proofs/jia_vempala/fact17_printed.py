"""The first form of Fact 17 fails at t = 1, where dropping p_i from p_i·x_i needs x_i ≥ 0."""

from sospf.kernel import Counterexample, Statement
from sospf.language.tensors import Sum, boolean, dot, variables
from sospf.tactics.instantiate import counterexample

from ..evidence import Role, evidence


@evidence("jv.fact17", Role.ERRATUM, t=[1])
def first_form(t: int) -> Counterexample:
    """The first form reads 0 ≤ −1 at p = 0, x = −1."""
    return _refute_first_form(t, [0], [-1])


@evidence("jv.fact17", Role.NOTE, t=[3])
def odd_exponent(t: int) -> Counterexample:
    """The paper is right to ask for a power of two: the first form reads 0 ≤ −1 at p = (1, 0), x = (0, −1)."""
    return _refute_first_form(t, [1, 0], [0, -1])


def _refute_first_form(t: int, p_values: list[int], x_values: list[int]) -> Counterexample:
    p, x = variables("p x", "n")
    statement = Statement([boolean(p)], dot(p, x) ** t <= Sum(p) ** (t - 1) * Sum(x**t))
    return counterexample(statement, {"n": len(p_values)}, {"p": p_values, "x": x_values})
