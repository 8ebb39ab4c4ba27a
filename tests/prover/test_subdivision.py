"""Subdivision with Bernstein coefficients. Each proof is replayed, and has a false variant that must be refuted."""

import math
import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest

import sospf
from sospf import Certificate, Proof, read_statement
from sospf.kernel import AlgebraicCounterexample, Counterexample
from sospf.prover.proving.attempt import Attempt
from sospf.prover.refutation.counterexamples import Refuter
from sospf.prover.subdivision.search import SubdivisionSearch

EXP = "1 + t + t^2/2 + t^3/6 + t^4/24 + t^5/120 + t^6/720 + t^7/5040 + t^8/40320 + t^9/362880 + t^10/3628800"


def create_search(goal, given):
    statement = read_statement(goal, given)
    return statement, SubdivisionSearch(statement, Refuter(statement, statement), math.inf)


@np.errstate(all="ignore")
def decide_by_subdivision(goal, given, max_steps=3_000):
    statement, search = create_search(goal, given)
    outcome = next(filter(None, islice(search._steps, max_steps)), None)
    if isinstance(outcome, Attempt):
        Certificate.from_json(Certificate([Proof(statement, outcome.theorem)]).to_json())
    return outcome


@pytest.mark.parametrize(
    ("true_goal", "false_goal", "given"),
    [
        pytest.param(f"{EXP} < 2.7183", f"{EXP} < 2.7182", "0 <= t <= 1", id="closed interval"),
        pytest.param("x^5 - x^7 > 0", "x^5 - 2*x^7 > 0", "0 < x < 1", id="zeros at open ends"),
        pytest.param("x^3 - x^4 >= 0", "x^3 - x^4 > 0", "0 <= x < 1", id="zero at a closed end"),
        pytest.param("x^3 - 40*x^2 + 9482 > 0", "x^3 - 40*x^2 + 9481 > 0", "x >= -1", id="half-line"),
        pytest.param("x^4 + x^3 + 0.106 > 0", "x^4 + x^3 + 0.105 > 0", [], id="whole line"),
        pytest.param("x^3*y < 8", "x^3*y < 7.9", "0 <= x < u, u + v <= 3, v >= 1, 0 < y <= 1", id="linear bounds"),
        pytest.param("x^3 + y > 0", "x^3 + y > 0.1", "x >= 0, x^2 > 0, y = x^4", id="excluded endpoint"),
        pytest.param("x*y^2 <= 0.385", "x*y^2 <= 0.384", "x^2 + y^2 <= 1, -1 <= x <= 1, -1 <= y <= 1", id="disc"),
        pytest.param("x + y < 1.415", "x + y < 1.414", "x^2 + y^2 = 1", id="circle"),
        pytest.param("r^2*x >= 5*x", "r^3*x >= 12*x", "r^2 = 5, r > 0, x > 0", id="univariate equation"),
        pytest.param("x^2*y + y^3 > 0", "x^2*y + y^3 > 5", "1 <= 2*x <= 1, y > 0", id="opposite inequalities"),
        pytest.param("x*y <= 2", "x*y < 2", "x + y <= 3, x >= 1, y >= 2", id="box of one point"),
        pytest.param("(x^3 - 2)^4*(x + 1) >= 0", "(x^3 - 2)^4*(x + 1) > 0", "x >= 0", id="repeated factor"),
        pytest.param("x > 1.2", "x > 1.3", "(x^3 - 2)^2*(x - 5) >= 0", id="isolated zero of a hypothesis"),
        pytest.param("(x - y)^2*(x*y + 2) >= 0", "(x - y)^2*(x*y + 2) > 0", "1 < x < 2, y > 0", id="repeated line"),
        pytest.param("x*y >= 1", "x*y > 1", "(x*y - 1)*(x^2 + y^2 + 1) = 0", id="reducible equation"),
        pytest.param("(x^2 - y^3)*x > 0", "(x^2 - y^3)*(x - 2) > 0", "x^2 > y^3, x > 1", id="positive factor"),
        pytest.param("y^5 > x^5/2", "y^5 > 2*x^5", "1 <= x < y, y <= 9", id="linear constraint"),
    ],
)
def test_true_goal_is_proved_and_false_goal_is_refuted(true_goal, false_goal, given):
    assert isinstance(decide_by_subdivision(true_goal, given), Attempt)
    assert isinstance(decide_by_subdivision(false_goal, given), Counterexample | AlgebraicCounterexample)


def test_counterexample_is_algebraic_only_if_no_rational_one_is_found():
    assert isinstance(decide_by_subdivision("a + b > 3", "a^3 = z, b^3 = z + 1, 2 < z < 3"), AlgebraicCounterexample)
    assert isinstance(decide_by_subdivision("a + b > 1.2", "a^2 + b^2 = 1, a > 0.1, b > 0.1"), Counterexample)


def test_counterexample_is_extended_to_the_eliminated_variables():
    given = "t >= 0, t <= 0, u^2 + v^2 = 1, u + t*v^2 >= 2*v"
    assert isinstance(decide_by_subdivision("u + t*v^2 > 2*v", given), AlgebraicCounterexample)
    assert isinstance(decide_by_subdivision("u + t*v^2 >= 2*v - t", given), Attempt)
    assert isinstance(
        decide_by_subdivision("w^3 < 2", "u^2 + v^2 = 1, (u - 2*v)*(w^2 + 1) = 0"), AlgebraicCounterexample
    )


def test_proof_on_one_box_is_plain():
    assert decide_by_subdivision("x^3*y - x*y^2 + 2 > 0", "0 <= x <= 1, 0 <= y <= 1").theorem.plain
    assert not decide_by_subdivision("x^4 + x^3 + 0.106 > 0", "-1 <= x <= 1").theorem.plain


def test_proof_omits_the_splits_that_it_does_not_use():
    outcome = decide_by_subdivision("x^4 + x^3 + 0.106 > 0", "-1 <= x <= 1, y^3 - y*z^2 > 1/7")
    assert {symbol.name for step in outcome.theorem.steps() for symbol in step.conclusion.free_symbols} == {"x"}


def test_contradictory_hypotheses_are_reported():
    assert decide_by_subdivision("x > 7", "x^5 + x > 3, 0 <= x <= 1").is_vacuous
    assert decide_by_subdivision("y > 7", "x^4 + x^3 + 0.106 < 0").is_vacuous
    assert not decide_by_subdivision("x > 1", "x^5 + x > 3, 0 <= x <= 2").is_vacuous


def test_interior_zero_gives_no_verdict():
    assert decide_by_subdivision("(x^2 - 2)^2 + (y^2 - 3)^2 >= 0", "0 <= x <= 2, 0 <= y <= 2") is None


def test_search_towards_infinity_terminates():
    assert decide_by_subdivision("(x - y)^2 + 1 > 0", "x >= 0, y >= 0", max_steps=600) is None


def test_expensive_proof_is_deferred():
    _, search = create_search("x^4 + x^3 + 0.106 > 0", [])
    assert search.search_within(math.inf, proof_seconds=0) is None
    assert search.search_within(0, proof_seconds=math.inf).theorem


def test_prove_uses_subdivision_for_badly_scaled_statements():
    polynomial = "1e15*u^2*(1 - v^2/2 + v^4/24 - v^6/720 + v^8/40320 - v^10/3628800) + u^4*v^9"
    given = "200 <= u <= 250, w/8 <= v <= w/3, 3.14159 < w < 3.1416"
    result = sospf.prove(f"{polynomial} >= 1.9e19", given)
    assert result and result.tried[-1].startswith("Bernstein coefficients")
    assert sospf.prove(f"{polynomial} >= 2.1e19", given).status == "refuted"


@pytest.mark.parametrize("seed", range(2))
def test_kernel_accepts_every_verdict_on_random_systems(seed):
    generator = random.Random(seed)

    def create_relation(max_degree, relations):
        monomials = ("*".join(generator.choices("xyz", k=generator.randint(1, max_degree))) for _ in range(2))
        terms = [f"({generator.randint(-2, 2)})*{monomial}" for monomial in monomials]
        factor = generator.choice(["1", "1", "1", "(x - y)^2", "(z^2 - 2)^3", "(x*z + 1)"])
        return f"{factor}*({' + '.join(terms)} + {generator.randint(-1, 2)}) {generator.choice(relations)} 0"

    verdicts = Counter()
    for _ in range(60):
        bounds = [f"{x} {generator.choice(['<', '<=', '>', '>='])} {generator.randint(-1, 1)}" for x in "xxyz"]
        others = [create_relation(generator.randint(1, 3), [">", ">=", ">=", "="]) for _ in range(2)]
        given = generator.sample(bounds + others, generator.randint(2, 6))
        verdicts[type(decide_by_subdivision(create_relation(4, [">", ">="]), given, max_steps=40))] += 1
    assert verdicts[Attempt] >= 10 and verdicts[Counterexample] >= 10
