import pytest

import sospf
from sospf.kernel import Certificate, Proof
from sospf.language.inputs import read_statement
from sospf.prover.proving.condition_search import ConditionSearch
from sospf.prover.proving.fractions import DenominatorClearing
from sospf.prover.proving.search import find_proof
from sospf.prover.proving.termwise import prove_termwise


@pytest.mark.parametrize(
    ("goal", "given", "control"),
    [
        ("a*b + 2*c^2 > 0", "a, b > 0", "a > 0, b >= 0"),
        ("3*x^2 + y^2 > 0", "x^2 + 5*y^2 > 0", "x^2 + 5*y^2 >= 0"),
        ("3*x^2 + y^2 > 0", "x^2 - y^2 > 0", "x^2 + z^2 > 0"),
    ],
)
def test_termwise_signs(goal, given, control):
    statement = read_statement(goal, given)
    assert Proof(statement, prove_termwise(statement))
    assert prove_termwise(read_statement(goal, control)) is None


def test_denominators_are_cleared_over_their_least_common_multiple():
    goal = "1/((a + b)*(a + c)) + 1/((b + c)*(b + a)) + 1/((c + a)*(c + b)) >= "
    statement = read_statement(f"{goal}0", "a, b, c > 0")
    clearing = DenominatorClearing(statement, lambda _: None)
    assert clearing.statement.goal.polynomial == read_statement("2*(a + b + c) >= 0").goal.polynomial
    theorem = clearing.restore_theorem(find_proof(clearing.statement))
    assert Certificate.from_json(Certificate([Proof(statement, theorem)]).to_json())
    assert sospf.prove(f"{goal}1", "a, b, c > 0").status == "refuted"


@pytest.mark.parametrize(
    ("goal", "given", "control"),
    [
        ("1/(1 + 1/(1 + 1/a)) < 1", "a > 0", "1/(1 + 1/(1 + 1/a)) < 0.99"),
        ("(1/x)^3*x^5 + (1/x)^2 >= 2", "x != 0", "(1/x)^3*x^5 + (1/x)^2 >= 2.01"),
        ("(1/x)*(1/y) + x*y >= 2", "x < 0, y < 0", "(1/x)*(1/y) + x*y >= 2.01"),
        ("1/x + 1/(x*y)^2 = (x*y^2 + 1)/(x*y)^2", "x != 0, y < 0", "1/x + 1/(x*y)^2 = (x*y + 1)/(x*y)^2"),
    ],
)
def test_nested_repeated_and_signed_denominators(goal, given, control):
    assert sospf.prove(goal, given)
    assert sospf.prove(control, given).status == "refuted"


@pytest.mark.parametrize(("given", "search_count"), [("x^2 + y^2 <= 1", 1), ("x^2 + 2*y^2 <= 1", 2)])
def test_a_symmetric_condition_is_searched_once(given, search_count):
    searched = []
    search = ConditionSearch(lambda statement: searched.append(statement) or find_proof(statement))
    for goal in ("2 - x > 0", "2 - y > 0"):
        statement = read_statement(goal, given)
        assert Proof(statement, search.prove_condition(statement))
    assert search.prove_condition(read_statement("x > 0", given)) is None
    assert len(searched) == search_count
