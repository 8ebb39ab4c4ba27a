import random
from itertools import product

import pytest
from flint import fmpq

import sospf
from sospf.algebra.polynomials import evaluate_polynomial
from sospf.kernel import Certificate, Formula, Polynomial, Proof, Statement
from sospf.language.inputs import read_statement
from sospf.prover.proving.ordering import prove_by_ordering
from sospf.prover.proving.task import ProofTask, assume_polynomial

SCHUR = "a^5*(a - b)*(a - c) + b^5*(b - a)*(b - c) + c^5*(c - a)*(c - b)"
TRIANGLE = "a + b >= c, b + c >= a, c + a >= b"


def order_and_replay(statement, max_terms=2_000):
    facts = [assume_polynomial(h.polynomial, h.relation) for h in statement.formulas]
    theorem = prove_by_ordering(ProofTask(statement.goal, facts), max_terms)
    if theorem:
        Certificate.from_json(Certificate([Proof(statement, theorem)]).to_json())
    return theorem


def count_steps(theorem, rule):
    return sum(step.rule == rule for step in theorem.steps())


@pytest.mark.parametrize(
    ("goal", "given", "control"),
    [
        (f"{SCHUR} >= 0", "a, b, c >= 0", f"{SCHUR} >= a^7/1000"),
        ("a^4*b + b^4*c + c^4*a >= a*b*c*(a*b + b*c + c*a)", "a, b, c >= 0", "a^4*b + b^4*c + c^4*a >= a^2*b^3"),
        ("a^2 + b^2 + c^2 <= 2*(a*b + b*c + c*a)", f"{TRIANGLE}, a, b >= 0", "a^2 + b^2 + c^2 <= a*b + b*c + c*a"),
        ("a^2 - a*b + b^2 > 0", "a, b > 0, c >= 1", "a^2 - 2*a*b + b^2 > 0"),
        ("a^3 + b^3 + 1 >= 3*a*b", "a, b >= 0", "a^3 + b^3 + 1 >= 3.01*a*b"),
        ("a^3 + 4*b^3 >= 3*a^2*b", "a >= 0, 3*b >= 0", "a^3 + 4*b^3 >= 3.01*a^2*b"),
        ("a^5 + b^5 + c^5 + d^5 + e^5 >= 5*a*b*c*d*e", "a, b, c, d, e >= 0", "a^5 + b^5 >= 5*a*b*c*d*e"),
    ],
)
def test_ordering_proves(goal, given, control):
    assert order_and_replay(read_statement(goal, given))
    assert order_and_replay(read_statement(control, given)) is None


def test_a_strict_goal_needs_a_strict_hypothesis():
    assert order_and_replay(read_statement("a^2 - a*b + b^2 > 0", "a, b >= 0")) is None


def test_symmetric_cases_share_one_proof():
    theorem = order_and_replay(read_statement(f"{SCHUR} >= 0", "a, b, c >= 0"))
    assert (count_steps(theorem, "substitute"), count_steps(theorem, "gram")) == (3, 4)


def test_hypotheses_of_unequal_strictness_are_not_exchanged():
    assert order_and_replay(read_statement(f"{SCHUR} >= 0", "a > 0, b >= 0, c > 0"))


def test_the_term_budget_is_enforced():
    statement = read_statement(f"{SCHUR} >= 0", "a, b, c >= 0")
    assert order_and_replay(statement, max_terms=40) is None


def test_random_goals_are_proved_only_if_nonnegative():
    generator, proved_count = random.Random(0), 0
    hypotheses = read_statement("a >= 0", "a, b, c >= 0").hypotheses
    points = [dict(zip("abc", map(fmpq, values), strict=True)) for values in product(range(4), repeat=3)]
    for _ in range(40):
        monomials = [tuple(sorted(generator.choices("abc", k=3))) for _ in range(6)]
        f = Polynomial({m: generator.randint(-2, 2) for m in monomials}) + Polynomial({(x,) * 3: 2 for x in "abc"})
        if order_and_replay(Statement(hypotheses, Formula(f, ">=", 0)), 300):
            proved_count += 1
            assert min(evaluate_polynomial(f, point) for point in points) >= 0
    assert 5 < proved_count < 40


@pytest.mark.parametrize(
    "normalization",
    ["a + b + c = 3", "a^2 + b^2 + c^2 = 3", "a*b + b*c + c*a = 3*a*b*c", "a + b + c = a*b + b*c + c*a"],
)
def test_prove_orders_a_rational_goal_under_a_normalization(normalization):
    goal, given = "a^4/(b^2 + 1) + b^4/(c^2 + 1) + c^4/(a^2 + 1) >= ", ["a, b, c > 0", normalization]
    result = sospf.prove(f"{goal}3/2", given)
    assert result and "ordering the linear hypotheses, homogenised" in result.tried[-1]
    assert sospf.prove(f"{goal}1.501", given).status == "refuted"


def test_a_cheap_plain_proof_is_preferred():
    assert sospf.prove("a^6 + b^6 + c^6 >= a^5*b + b^5*c + c^5*a", "a, b, c >= 0").plain
    assert sospf.prove("a^6 + b^6 + c^6 >= 2*a^5*b", "a, b, c >= 0").status == "refuted"
