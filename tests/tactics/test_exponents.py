"""The tactics at symbolic exponents. Each proof has a control that is false at some t, and must fail."""

from fractions import Fraction

import pytest

from sospf import (
    Certificate,
    Expectation,
    Index,
    InputError,
    Lemma,
    ProofError,
    Statement,
    StepError,
    Sum,
    at,
    boolean,
    counterexample,
    dot,
    exponent,
    holder,
    instantiate,
    jensen,
    parameter,
    prove,
    pseudo_holder,
    specialize,
    symbols_of,
    to_lean,
    triangle,
    variables,
)
from sospf.tactics.specialization import uses_exponents

t, u, w, i = exponent("t"), exponent("u", minimum=0), parameter("w"), Index("i", "n")
a, b = variables("a b")
p, x = variables("p x", "n")
LEMMA = Lemma(w > 0, boolean(p))


@pytest.mark.parametrize(
    ("goal", "control"),
    [
        ((a * b) ** t == a**t * b**t, (a + b) ** t == a**t + b**t),
        ((a - b) ** (2 * t) == (b - a) ** (2 * t), (a - b) ** t == (b - a) ** t),
        ((6 * t / w) ** t * w**t == 2**t * (3 * t) ** t, (6 * t / w) ** t == 2**t * (3 * t) ** t),
        (Sum((-2 * x) ** (2 * t)) == 4**t * Sum(x ** (2 * t)), Sum((-2 * x) ** t) == 2**t * Sum(x**t)),
        ((1 / w) ** t == 1 / w**t, (1 / a) ** t == 1 / a**t),
        ((a**2 + b**2) ** t >= 0, a**t >= 0),
        (2**t >= 2, 2**u >= 2),
        (w**u > 0, (a**2) ** t > 0),
        (p[i] ** t == p[i], p[i] ** u == p[i]),
        (a ** (t + u) == a**t * a**u, a**t == a**u),
    ],
    ids=str,
)
def test_have_knows_the_laws_of_powers(goal, control):
    proof = LEMMA.qed(goal)
    assert Certificate.from_json(Certificate([proof]).to_json()).claims[0].statement.goal == goal
    with pytest.raises(StepError):
        LEMMA.have(control)


@pytest.mark.parametrize("m", [6, 10, 2 * t, 4 * u + 2], ids=str)
def test_the_classical_inequalities_hold_at_every_even_exponent(m):
    third = Fraction(1, 3)
    stated = {
        triangle([a, b], m): (a + b) ** m <= 2 ** (m - 1) * (a**m + b**m),
        jensen([a, b], [third, 2 * third], m): (a / 3 + 2 * b / 3) ** m <= a**m / 3 + 2 * b**m / 3,
        holder(LEMMA, i, p, x, m): dot(p, x) ** m <= Sum(p) ** (m - 1) * dot(p, x**m),
    }
    for theorem, formula in stated.items():
        assert theorem.conclusion == formula and theorem.plain
        assert uses_exponents(theorem) == (not isinstance(m, int))


@pytest.mark.parametrize("m", [3, t, 2 * t + 1, 2 * u, 0], ids=str)
def test_an_exponent_that_may_be_odd_or_zero_is_refused(m):
    with pytest.raises(InputError, match="must be even and 2 or more"):
        triangle([a, b], m)
    with pytest.raises(InputError, match="must be even and 2 or more"):
        holder(LEMMA, i, p, x, m)


@pytest.mark.parametrize("power", [t, t - 1, 2 * t], ids=str)
def test_power_needs_the_sign_of_the_smaller_side(power):
    assert LEMMA.power(LEMMA.have(a**2 <= a**2 + w), power).conclusion == ((a**2) ** power <= (a**2 + w) ** power)
    assert Lemma(a == b).power(a == b, power).conclusion == (a**power == b**power)
    with pytest.raises(StepError):
        LEMMA.power(LEMMA.have(a <= a + w), power)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ((a + b) ** (2 * t), 2 ** (2 * t - 1) * (a ** (2 * t) + b ** (2 * t))),
        ((a**2 + b**2) ** t, 2 ** (t - 1) * (a ** (2 * t) + b ** (2 * t))),
        (Sum(p * (x - a) ** (2 * t)), 2 ** (2 * t - 1) * Sum(p * (x ** (2 * t) + a ** (2 * t)))),
        (dot(p, x) ** (2 * t), Sum(p) ** (2 * t - 1) * dot(p, x ** (2 * t))),
    ],
    ids=["triangle", "nonnegative", "summed", "holder"],
)
def test_have_finds_the_standard_fact_and_the_constant_is_tight(small, large):
    assert LEMMA.have(small <= large).plain
    with pytest.raises(StepError, match="fails at  t = 1"):
        LEMMA.have(small <= large * 9 / 10)


def test_prove_respects_a_degree_at_every_t():
    goal = (a + b) ** (2 * t) <= 2 ** (2 * t - 1) * (a ** (2 * t) + b ** (2 * t))
    assert str(prove(goal).degree) == "2t"
    assert prove(goal, degree=100).status == "unknown"


def test_a_failed_step_names_the_first_t_at_which_it_fails():
    with pytest.raises(StepError, match="fails at  t = 3") as caught:
        LEMMA.have(2**t <= 2 * t)
    assert caught.value.counterexample.statement.goal.polynomial.value == -2


def test_induction_checks_the_base_and_the_step():
    assert LEMMA.induction((1 + w) ** t >= 1 + t * w, t).hypotheses == (w > 0,)
    for control in ((1 + w) ** t >= 2 + t * w, (1 + w) ** t <= 1 + t * w):
        with pytest.raises(StepError):
            LEMMA.induction(control, t)
    with pytest.raises(ProofError, match="free in another hypothesis"):
        Lemma(t <= 1).induction(t * t <= 4, t, t <= 1)
    with pytest.raises(InputError, match="needs an exponent"):
        LEMMA.induction(w >= 0, w)


def test_use_replaces_an_exponent_and_discharges_a_hypothesis_inside_an_induction():
    general = Lemma(a >= 0).qed(a**t >= 0)
    for value in (3, t, 2 * u + 1):
        theorem = LEMMA.use(general, {a: w + b**2, t: value})
        assert (theorem.conclusion, theorem.hypotheses) == ((w + b**2) ** value >= 0, (w > 0,))
    with pytest.raises(StepError):
        LEMMA.use(general, {a: b})
    with pytest.raises(InputError, match="must be 1 or more, not u"):
        at(general.theorem, {t: u})


def test_pseudo_holder_needs_the_degree_2t():
    E = Expectation("E", 2 * t, symbols_of(a), [])
    proof = Lemma(E).qed(pseudo_holder(Lemma(E), E, a, t))
    assert proof.statement.goal == (E(a ** (2 * t - 2)) ** t <= E(a ** (2 * t)) ** (t - 1))
    for value in (1, 2, 3):
        (declared,) = specialize(proof, {"t": value}).statement.hypotheses
        assert declared.degree == 2 * value
    low = Expectation("E", 2 * t - 1, symbols_of(a), [])
    with pytest.raises(InputError, match="has degree 2t - 1, not 2t"):
        pseudo_holder(Lemma(low), low, a, t)


@pytest.mark.parametrize("value", range(1, 6))
def test_an_instance_is_the_concrete_theorem(value):
    proof = LEMMA.qed(holder(LEMMA, i, p, x, 2 * t))
    concrete = specialize(proof, {"t": value})
    assert concrete.statement.goal == holder(LEMMA, i, p, x, 2 * value).conclusion
    assert concrete.theorem.degree == 4 * value + 2 and '"version":1' in Certificate([concrete]).to_json()
    tight = instantiate(proof, {"n": 2}, {"t": value, "p": [1, 1], "x": [3, 3]})
    assert tight.statement.goal.polynomial.value == 0


def test_concrete_results_need_a_value_in_the_range_of_the_exponent():
    proof, false = Lemma().qed(triangle([a, b], 2 * t)), Statement([], 2**t <= t + 1)
    assert "(a + b)^6" in to_lean(proof, {"t": 3})
    assert counterexample(false, {}, {"t": 2})
    with pytest.raises(ProofError, match="does not fail"):
        counterexample(false, {}, {"t": 1})
    with pytest.raises(InputError, match="add --exponent t=2"):
        to_lean(proof)
    for values, message in (
        ({}, "needs an integer"),
        ({"t": Fraction(3, 2)}, "needs an integer"),
        ({"t": 0}, "1 or more"),
    ):
        with pytest.raises(InputError, match=message):
            instantiate(proof, {}, values)
    with pytest.raises(InputError, match="no exponent s"):
        specialize(proof, {"s": 1})
