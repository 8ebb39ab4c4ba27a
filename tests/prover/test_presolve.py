import pytest

import sospf
from sospf import Formula, rules, variables
from sospf.kernel import Substitution
from sospf.language.inputs import read_formulas
from sospf.prover.linear_projection import project_linear_facts
from sospf.prover.proving.search import find_proof
from sospf.prover.refutation.cell_sampling import iterate_cell_samples
from sospf.prover.replay import discharge_hypotheses

TAYLOR = "y^2/2 - y^4/24 + y^6/720 - y^8/40320 + y^10/3628800 - y^12/479001600"
GIVEN = ["y <= p/2 - 1/5", "3.1415926 < p < 3.1415927", "1/10 <= x", "x < y", "y < unbounded"]


def test_bounds_reach_the_goal_through_other_variables():
    tried = []
    assert find_proof(sospf.read_statement(f"{TAYLOR} <= 1", GIVEN), log=tried.append)
    assert "after eliminating variables" in tried[-1].method
    assert sospf.prove(f"{TAYLOR} <= 0.8", GIVEN).status == "refuted"


def test_projection_keeps_strictness_and_uses_equations():
    facts = [rules.assume(formula) for formula in read_formulas(["x < y", "y <= z", "z = 2*w", "w <= 1", "x <= 5"])]
    (bound,) = project_linear_facts(facts, {"x"})
    assert bound.conclusion == read_formulas("2 > x")[0]
    assert not project_linear_facts(facts, ())


@pytest.mark.parametrize("relation", [">=", ">"])
def test_a_density_step_survives_the_discharge(relation):
    x, y = variables("x y")
    bound = Formula(x, relation, 0)
    product = rules.multiply(rules.square(x), rules.assume(bound))
    theorem = rules.density(product, rules.square(x), x >= 0, {"x": 1})
    given = [x >= y, Formula(y, relation, 0)]
    discharged = discharge_hypotheses(theorem, Substitution(), {bound: rules.add(*map(rules.assume, given))})
    assert set(discharged.hypotheses) == set(given) and discharged.conclusion == (x >= 0)


def test_cell_samples_find_a_narrow_interval_and_nothing_in_an_empty_set():
    def list_samples(text):
        constraints = [(formula.polynomial, formula.relation) for formula in read_formulas(text)]
        return [point for point in iterate_cell_samples(constraints, ["x", "y"]) if point]

    assert list_samples("(x^2 - 2)^2 < 1e-20, y^3 > 1e30*x")
    assert not list_samples("(x^2 - 2)^2 < 0, y > x")
