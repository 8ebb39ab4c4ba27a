"""Evaluation by matrix products, compared with writing the sums out, and the conditions of an `Instance`."""

import json
import random
from itertools import product
from math import prod

import pytest
from flint import fmpq

import sospf
from sospf.kernel import (
    Certificate,
    Evaluator,
    Expectation,
    Formula,
    Index,
    InputError,
    Instance,
    LimitError,
    PointModel,
    ProofError,
    RationalArray,
    Statement,
    Symbol,
    as_term,
    format_entry_name,
    make_delta,
    rules,
    summation,
)

i, j, k, a, b = Index("i", "n"), Index("j", "n"), Index("k", "n"), Index("a", "d"), Index("b", "d")
X, A, w = Symbol("X", ["n", "d"], True), Symbol("A", ["n", "n"]), Symbol("w", ["n"], True)
c, s = Symbol("c", parameter=True), Symbol("s")
v, V, u = Symbol("v", ["d"]), Symbol("V", ["d", "d"], symmetric=True), Symbol("u")


def create_random_term(generator, depth):
    if not depth:
        first, second, axis, other = *generator.choices([i, j, k], k=2), *generator.choices([a, b], k=2)
        leaves = [X[first, axis], A[first, second], w[first], make_delta(first, second), v[axis], V[axis, other]]
        return as_term(generator.choice([*leaves, c, s, u, fmpq(-2, 3), 1 / (summation(i, w[i] ** 2) + 1)]))
    left, right = create_random_term(generator, depth - 1), create_random_term(generator, depth - 1)
    term = generator.choice([left + right, left * right, left * right])
    return summation(generator.choice([i, j, k, a, b]), term) if generator.random() < 0.6 else term


@pytest.mark.parametrize("seed", range(60))
def test_evaluation_agrees_with_written_out_sums(seed):
    generator = random.Random(seed)
    sizes, values, entries = {"n": generator.randint(1, 3), "d": generator.randint(1, 2)}, {}, {}
    for symbol in X, A, w, c, s:
        shape = [sizes[name] for name in symbol.sets]
        array = RationalArray(shape, [generator.randint(-9, 9) for _ in range(prod(shape))], generator.randint(1, 6))
        values[symbol] = array
        for position, numerator in zip(product(*map(range, shape)), array.numerators, strict=True):
            entries[format_entry_name(symbol, position)] = fmpq(numerator, array.denominator)
    term = create_random_term(generator, 3)
    formula = Formula(term, ">=", 0, sorted(term.indices), [v, V, u])
    expected = [instance.polynomial for instance in PointModel(sizes, entries).ground_formula(formula)]
    evaluator = Evaluator(sizes, values)
    assert evaluator.evaluate_forms(formula) == expected
    if term.symbols.isdisjoint(formula.symbols):
        numerators, denominator = evaluator.evaluate_entries(formula.polynomial, formula.indices)
        assert [fmpq(numerator, denominator) for numerator in numerators] == [form.value for form in expected]


def create_instance(hypotheses, values, sizes=None, witnesses=()):
    statement = Statement(hypotheses, Formula(0, "=", 0))
    return Instance(statement, rules.number(0), sizes or {"n": 2}, values, witnesses)


@pytest.mark.parametrize(
    ("relation", "valid", "invalid"), [(">=", [0, 1], [1, -1]), (">", [1, 2], [1, 0]), ("=", [0, 0], [0, 1])]
)
def test_every_entry_must_satisfy_the_relation(relation, valid, invalid):
    hypotheses = [Formula(w[i], relation, 0, [i])]
    assert create_instance(hypotheses, {w: RationalArray([2], valid)}).checked == tuple(hypotheses)
    with pytest.raises(ProofError, match="hypothesis 1 does not hold"):
        create_instance(hypotheses, {w: RationalArray([2], invalid)})


def test_each_form_needs_its_own_witness_with_no_hypotheses():
    hypotheses, values = [Formula(w[i] * u[()] ** 2, ">=", 0, [i], [u])], {w: RationalArray([2], [1, 4])}
    first, second = rules.square(u), rules.square(2 * u[()])
    assert create_instance(hypotheses, values, witnesses=[first, second]).assumed == ()
    for witnesses in [], [first], [second, first], [first, rules.assume(4 * u[()] ** 2 >= 0)]:
        with pytest.raises(ProofError):
            create_instance(hypotheses, values, witnesses=witnesses)
    with pytest.raises(ProofError, match="does not hold"):
        create_instance([Formula(w[i] * u[()] ** 2, ">=", 1, [i], [u])], {w: RationalArray([2], [0, 0])})


def test_undetermined_hypotheses_stay_assumptions():
    expectation = Expectation("E", 2, [s], [])
    hypotheses = [w[i] >= 5, summation(i, w[i]) >= c, expectation, expectation(s) >= summation(i, w[i])]
    instance = create_instance(hypotheses, {w: RationalArray([2], [1, 2])})
    assert instance.checked == () and instance.assumed == tuple(hypotheses)


def test_the_theorem_must_prove_the_statement():
    with pytest.raises(ProofError):
        Instance(Statement([], c[()] >= 0), rules.assume(c[()] >= 0), {}, {c: RationalArray([], [1])})


def test_invalid_values_are_rejected():
    symmetric = Symbol("S", ["n", "n"], True, True)
    with pytest.raises(InputError, match="symmetric"):
        create_instance([Formula(symmetric[i, j], ">=", 0, [i, j])], {symmetric: RationalArray([2, 2], [1, 2, -3, 4])})
    with pytest.raises(InputError, match="shape"):
        create_instance([Formula(w[i], ">=", 0, [i])], {w: RationalArray([1], [1])})
    with pytest.raises(InputError, match="size of 1"):
        create_instance([summation(i, 1) >= 0], {}, {"n": 0})
    with pytest.raises(InputError, match="positive denominator"):
        RationalArray([1], [1], -1)
    with pytest.raises(ProofError, match="bound or absent"):
        create_instance([Formula(u[()] ** 2, ">=", 0, [], [u])], {u: RationalArray([], [1])})
    with pytest.raises(ProofError, match="denominator"):
        create_instance([1 / c[()] >= 0], {c: RationalArray([], [0])})
    with pytest.raises(ProofError, match="denominator"):
        create_instance([Formula(1 / u[()], ">=", 0, [], [u])], {})


@pytest.mark.parametrize(
    "formula", [summation(i, 1) >= 0, Formula(1, ">=", 0, [i]), Formula(make_delta(i, j), ">=", 0, [i, j], [u])]
)
def test_large_sets_are_refused_before_allocation(formula):
    with pytest.raises(LimitError):
        create_instance([formula], {}, {"n": 10**12})


def test_a_certificate_stores_arrays_and_prints_what_remains_assumed():
    checked, assumed = summation(i, w[i]) >= 1, s[()] >= summation(i, w[i])
    theorem = rules.add(rules.assume(checked), rules.assume(assumed))
    instance = Instance(
        Statement([checked, assumed], s[()] >= 1), theorem, {"n": 2}, {w: RationalArray([2], [3, -1], 2)}
    )
    text = Certificate([instance]).to_json()
    assert json.loads(text)["version"] == 2 and '"numerators":"3 -1"' in text
    labels = [line.split()[0] for line in sospf.check(text).statement.splitlines()]
    assert labels[-3:] == ["checked", "given", "proved"]
    assert not sospf.check(text.replace("3 -1", "3 -2")) and not sospf.check(text.replace("3 -1", "3 1.0"))
    assert not sospf.check(text, "s >= 1")
    assert "Theorem at data" in sospf.to_html(instance) and "checked" in sospf.to_latex(instance)
    with pytest.raises(InputError, match="Lean"):
        sospf.to_lean(instance)


def test_a_shared_factor_of_the_numerators_is_stored_once():
    factor = 7**100
    array = RationalArray([6], [2 * factor, 3 * factor, -5 * factor, 0, 11 * factor, 13], factor)
    text = Certificate([create_instance([summation(i, w[i]) >= 11], {w: array}, {"n": 6})]).to_json()
    assert f'"{factor}: 2* 3* -5* 0* 11* 13"' in text
    assert Certificate.from_json(text).claims[0].values[w].numerators == array.numerators
    assert not sospf.check(text.replace("11* 13", "11 13"))
