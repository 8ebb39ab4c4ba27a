"""Symbolic exponents: each known way to prove something false with them is refused, beside a valid twin."""

import json
import tracemalloc

import pytest

from sospf.kernel import (
    Certificate,
    Counterexample,
    Expectation,
    Exponent,
    Formula,
    Index,
    InputError,
    Instance,
    LimitError,
    Proof,
    ProofError,
    Statement,
    Substitution,
    Symbol,
    Term,
    as_degree,
    as_term,
    rules,
    summation,
)
from sospf.kernel.arrays import RationalArray
from sospf.kernel.degrees import compute_max_degree, is_at_most
from sospf.tactics.specialization import list_exponents, specialize
from tests.kernel.test_certificate_files import GRID, iterate_accepted_mutants

K, T, X, Y, C = Exponent("k", 0), Exponent("t", 1), Symbol("x"), Symbol("y"), Symbol("c", parameter=True)
k, t, x, y, c = map(as_term, (K, T, X, Y, C))
ZERO, ONE = rules.number(0), rules.number(1)


def derive_power_sign(sign, value=t):
    """From a >= 0, a^value >= 0."""
    formula = sign.conclusion.difference**k >= 0
    return rules.induction(ONE, rules.multiply(rules.assume(formula), sign), formula, K, value)


def derive_product_law(value=t):
    formula = (x * y) ** k == x**k * y**k
    return rules.induction(ZERO, rules.scale(rules.assume(formula), x * y), formula, K, value)


def test_zero_to_the_zero_is_one():
    assert (as_term(0) ** (k + 1)).expanded == as_term(0).expanded
    assert (as_term(0) ** k).expanded.value is None
    assert Term("symbolic_power", (as_term(0), as_term(0))).expanded.value == 1
    formula = as_term(0) ** k == 0
    with pytest.raises(ProofError, match="differs"):
        rules.induction(ZERO, ZERO, formula, K, k)
    assert rules.induction(ZERO, ZERO, k * as_term(0) ** k == 0, K, k).hypotheses == ()


@pytest.mark.parametrize("power", [k - 1, t - 2, 3 - t, t - k, t / 2, t * t, c, x, t + c - c, 2**t])
def test_an_exponent_is_a_natural_number_for_all_values(power):
    with pytest.raises(InputError, match="an exponent or a degree must be"):
        x**power
    with pytest.raises(InputError, match="an exponent or a degree must be"):
        Expectation("E", power, [X], [])
    assert (x ** (t - 1) * x).expanded == (x**t).expanded


@pytest.mark.parametrize("value", [k, t - 1, 0, t / 2, c])
def test_induction_concludes_nothing_below_its_base(value):
    step = rules.add(rules.assume(t >= 1), ONE)
    assert rules.induction(ZERO, step, t >= 1, T, k + 1).conclusion == (k >= 0)
    with pytest.raises((InputError, ProofError), match=r"minimum|must be"):
        rules.induction(ZERO, step, t >= 1, T, value)


def test_induction_is_not_over_the_reals():
    formula = c * (c - 1) >= 0
    with pytest.raises(ProofError, match="needs an exponent"):
        rules.induction(ZERO, ZERO, formula, C, c)


def test_exponents_with_one_name_are_different_variables():
    for other in (Exponent("t", 0), Symbol("t", parameter=True), Symbol("t")):
        assert as_term(other).expanded != t.expanded
        with pytest.raises(InputError, match="two things"):
            Statement([], as_term(other) >= t)
    assert (x ** as_term(Exponent("t", 0))).expanded != (x ** (t - 1)).expanded


def test_the_induction_hypothesis_does_not_leak():
    formula = k <= 0  # true at 0 only
    with pytest.raises(ProofError, match="free in another hypothesis"):
        rules.induction(ZERO, rules.assume(k + 1 <= 0), formula, K, k)
    # The base case may not use it, even where the step does.
    formula = k + c >= 0
    step, base = rules.add(rules.assume(formula), ONE), rules.assume(c >= 0)
    assert rules.induction(base, step, formula, K, t).hypotheses == (c >= 0,)
    with pytest.raises(ProofError, match="free in another hypothesis"):
        rules.induction(rules.add(base, rules.multiply(ZERO, rules.assume(formula))), step, formula, K, t)
    circular = rules.induction(base, base, c >= 0, K, t)
    assert circular.hypotheses == (c >= 0,)


def test_a_hypothesis_on_the_exponent_blocks_induction():
    """A hypothesis holds at one k only. An Ẽ mentions k through its degree or its system."""
    with pytest.raises(ProofError, match="free in another hypothesis"):
        rules.induction(ZERO, rules.add(rules.assume(k * c >= 0), rules.assume(c + k >= k)), k * c >= 0, K, k)
    for E in (Expectation("E", k, [X], []), Expectation("E", 2, [X], [x >= k])):
        with pytest.raises(ProofError, match="free in another hypothesis"):
            rules.induction(ZERO, rules.expect(ZERO, E), as_term(0) >= 0, K, k)


def test_no_other_rule_sees_an_undischarged_induction_hypothesis():
    formula, E = k * c**2 >= 0, Expectation("E", 2, [X], [])
    step = rules.add(rules.assume(formula), rules.square(c))
    assert rules.induction(ZERO, step, formula, K, t).plain
    detours = {
        "substitute": rules.substitute(step, Substitution({X: y})),
        "cases": rules.cases(step, step, y),
        "divide": rules.divide(step, ONE, step.conclusion),
    }
    for rule, detour in detours.items():
        with pytest.raises(ProofError, match=f"`{rule}` cannot use an induction hypothesis"):
            rules.induction(ZERO, detour, formula, K, t)
    with pytest.raises(ProofError, match="`expect` cannot use an induction hypothesis"):
        rules.induction(ZERO, rules.expect(step, E), formula, K, t)
    with pytest.raises(ProofError, match="must be polynomials"):
        rules.density(step, ONE, step.conclusion, {})


def test_an_exponent_is_neither_substituted_nor_bound_nor_given_a_value():
    with pytest.raises(ProofError, match="is an exponent"):
        Substitution({T: t - 1})
    with pytest.raises(InputError, match="cannot bind an exponent"):
        Formula(t, ">=", 1, (), [T])
    for goal in (t >= 1, x**t >= x**t + 1):
        with pytest.raises(InputError, match="replaced by an integer"):
            Counterexample(Statement([], goal), {"t": 0, "x": 1})
    bound = rules.induction(ZERO, rules.add(rules.assume(t >= 1), ONE), t >= 1, T, t)
    with pytest.raises(InputError, match="replaced by an integer"):
        Instance(Statement([], t >= 1), bound, {}, {T: RationalArray((), (1,), 2)})


def test_the_order_of_degrees_holds_for_all_values():
    a, b = as_degree(2 * t + 4), as_degree(3 * t)
    assert not is_at_most(a, b) and not is_at_most(b, a) and not is_at_most(a, 1000)
    assert is_at_most(6, a) and not is_at_most(7, a)
    assert compute_max_degree([a, b]) == as_degree(3 * t + 3)


def test_expect_refuses_a_degree_that_is_too_high_at_any_t():
    square = rules.square(x**t)
    assert rules.expect(square, Expectation("E", 2 * t, [X], [])).conclusion.relation == ">="
    for degree in (2 * t - 1, t + 100, 1000, 3 * t - 2, 2 * k + 2):
        with pytest.raises(ProofError, match="more than that of E"):
            rules.expect(square, Expectation("E", degree, [X], []))
        with pytest.raises(InputError, match="has degree"):
            Expectation("E", degree, [X], [])(x ** (2 * t))


def test_the_degree_counts_every_unrolled_step():
    """Each step multiplies by a proof of x >= 0 of degree 2, although the degree of x^t is t."""
    boolean = rules.assume(x == x**2)
    theorem = derive_power_sign(rules.restate(rules.add(boolean, rules.square(x)), x >= 0))
    assert is_at_most(as_degree(2 * t), theorem.degree)
    with pytest.raises(ProofError, match="more than that of E"):
        rules.expect(theorem, Expectation("E", t + 50, [X], theorem.hypotheses))
    assert derive_power_sign(rules.assume(x >= 0)).degree == as_degree(t)


def test_the_degree_follows_a_later_substitution():
    assert rules.substitute(derive_product_law(), Substitution({X: y**3})).degree == as_degree(4 * t)
    assert rules.substitute(derive_product_law(), Substitution({X: c, Y: c**t})).degree == 0
    with pytest.raises(InputError, match="must have the form"):
        rules.substitute(derive_product_law(), Substitution({X: y**t}))
    formula = k * x**2 >= 0
    linear = rules.induction(ZERO, rules.add(rules.assume(formula), rules.square(x)), formula, K, 1)
    assert rules.substitute(linear, Substitution({X: y**t})).degree == as_degree(2 * t)
    with pytest.raises(ProofError, match="captured by induction"):
        rules.substitute(linear, Substitution({X: y**k}))


def test_a_degree_that_grows_faster_than_linearly_is_refused():
    formula = x**2 >= 0
    hypothesis, square = rules.assume(formula), rules.square(x)
    for factor, reason in ((hypothesis, "by itself"), (rules.square(y**k), "factor of degree 2k")):
        step = rules.add(square, rules.multiply(ZERO, hypothesis, factor))
        with pytest.raises(ProofError, match=reason):
            rules.induction(square, step, formula, K, t)


def test_induction_keeps_a_premise_beyond_sums_of_squares_from_expect():
    sign = rules.cases(rules.square(x), rules.square(x), y)
    assert derive_power_sign(rules.square(x)).plain and not derive_power_sign(sign).plain


def test_a_power_of_an_indeterminate_stays_under_the_expectation():
    E = Expectation("E", 2 * t, [X], [])
    assert E(c**t * x).expanded == (c**t * E(x)).expanded
    assert E(x**t * x**t).expanded != (E(x**t) * E(x**t)).expanded
    assert E(x**t).expanded != (E(x) ** t).expanded


def test_renaming_does_not_capture_an_index_inside_a_power():
    i, j, G = Index("i", "n"), Index("j", "n"), Symbol("G", ("n", "n"))

    def sum_powers(outer, inner, entry):
        return summation(outer, summation(inner, entry) ** t).expanded

    assert sum_powers(i, j, G[i, j]) == sum_powers(j, i, G[j, i])
    distinct = [sum_powers(i, j, entry) for entry in (G[i, j], G[j, i], G[j, j], G[i, i])]
    assert len(set(distinct)) == 4
    assert (G[i, j] ** t).expanded != (G[j, i] ** t).expanded
    assert summation(i, G[i, j] ** t).expanded != (summation(i, G[i, j]) ** t).expanded


def build_exponent_certificate():
    """Bernoulli's inequality, which is tight at x = 0 and at t = 1, and a law of powers under Ẽ."""
    formula = (1 + x**2) ** t >= 1 + t * x**2
    positive = rules.add(rules.induction(ZERO, rules.add(rules.assume(t >= 1), ONE), t >= 1, T, t), ONE)
    growth = rules.multiply(rules.assume(formula), rules.add(ONE, rules.square(x)))
    bernoulli = rules.induction(ZERO, rules.add(growth, rules.multiply(positive, rules.square(x**2))), formula, T, t)
    law = rules.expect(derive_product_law(2 * t - 1), Expectation("E", 4 * t - 2, [X, Y], []))
    return Certificate(
        [Proof(Statement(theorem.hypotheses, theorem.conclusion), theorem) for theorem in (bernoulli, law)]
    )


def test_a_certificate_with_exponents_survives_json():
    text = build_exponent_certificate().to_json()
    assert json.loads(text)["version"] == 2
    assert Certificate.from_json(text).to_json() == text


def test_version_1_has_no_symbolic_degree():
    objects = [{"kind": "expectation", "name": "E", "degree": [2, []], "indeterminates": [], "system": []}]
    with pytest.raises(ProofError, match="written as an integer"):
        Certificate.from_json(json.dumps({"format": "sospf-certificate", "version": 1, "objects": objects}))


def test_an_accepted_mutant_is_true_at_each_small_t():
    checked_count = 0
    for mutant in iterate_accepted_mutants(build_exponent_certificate(), 800):
        for proof in mutant.claims:
            if isinstance(proof, Proof) and not proof.statement.hypotheses:
                for offset in range(3):
                    values = {s.name: s.minimum + offset for s in list_exponents(proof.statement)}
                    goal = specialize(proof.statement, values).goal
                    gaps = [goal.polynomial.substitute(point).value for point in GRID[::10]]
                    assert all(gap is None or rules.satisfies_relation(gap, goal.relation) for gap in gaps)
                checked_count += 1
    assert checked_count > 10


def build_tower_document(entries):
    """A certificate of 0 = 0 times the last of `entries`, which may refer to t (1), x + y (2) and each other."""
    objects = [
        {"kind": "exponent", "name": "t", "minimum": 1},
        {"kind": "symbol", "data": [0, []]},
        {"kind": "polynomial", "data": [["1", "x"], ["1", "y"]]},
        *entries,
    ]
    last = len(objects) - 1
    objects.append({"kind": "formula", "left": last, "relation": "=", "right": last, "indices": [], "symbols": []})
    steps = [{"rule": "number", "value": "0"}, {"rule": "restate", "premise": 0, "formula": last + 1}]
    return json.dumps({"format": "sospf-certificate", "version": 2, "objects": objects, "steps": steps, "claims": []})


def list_doubling_entries(count):
    """f -> f^t + (f + t)^t, which doubles the name of the atom at each level."""
    entries, base = [], 1
    for _ in range(count):
        first = 3 + len(entries)
        entries.append({"kind": "add", "args": [base, 1]})
        entries += [{"kind": "symbolic_power", "args": [operand, 1]} for operand in (base, first)]
        entries.append({"kind": "add", "args": [first + 1, first + 2]})
        base = first + 3
    return entries


@pytest.mark.parametrize(
    "entries",
    [
        [{"kind": "symbolic_power", "args": [1 if level == 0 else 2 + level, 1]} for level in range(190)],
        list_doubling_entries(60),
        [
            {"kind": "polynomial", "data": [["1" + "0" * 30]]},
            {"kind": "mul", "args": [1, 3]},
            {"kind": "symbolic_power", "args": [1, 4]},
        ],
        [
            {"kind": "variable", "name": "G", "sets": ["n"] * 12, "parameter": False, "symmetric": False},
            {"kind": "symbol", "data": [3, [[f"i{axis}", "n"] for axis in range(12)]]},
            {"kind": "symbolic_power", "args": [4, 1]},
        ],
    ],
    ids=["tower", "doubling", "slope", "indices"],
)
def test_a_small_certificate_with_huge_powers_is_refused_in_bounded_memory(entries):
    tracemalloc.start()
    try:
        with pytest.raises(LimitError):
            Certificate.from_json(build_tower_document(entries))
        assert tracemalloc.get_traced_memory()[1] < 300_000_000
    finally:
        tracemalloc.stop()
