"""Theorems at concrete sizes and data. tests/kernel/test_random_derivations.py does the same to random proofs."""

from fractions import Fraction

import numpy as np
import pytest
from sospf.proofs.audit import audit

from sospf.kernel import (
    Certificate,
    Exponent,
    InputError,
    Proof,
    ProofError,
    Statement,
    as_term,
    iterate_subterms,
    rules,
)
from sospf.kernel.degrees import evaluate_at_minimum
from sospf.language.tensors import for_all, norm2, parameter, variable, variables
from sospf.tactics import Lemma, at
from sospf.tactics.instantiate import counterexample, example, instantiate

A, v, x = parameter("A", "d", "d", symmetric=True), variable("v", "d"), variable("x", "d")
c = parameter("c")
BOUNDED = for_all(v, v @ A @ v <= c * norm2(v))


@pytest.fixture
def proof():
    return Lemma(c > 0, BOUNDED).qed(x @ A @ x / c <= norm2(x), at(BOUNDED, {v: x}))


def test_values_are_substituted_and_constant_hypotheses_are_dropped(proof):
    instance = instantiate(proof, {"d": 2}, {"A": np.array([[1.0, 0.5], [0.5, 1.0]]), "c": 2})
    y = variable("x", 2)
    assert instance.statement.goal == ((y[0] ** 2 + y[0] * y[1] + y[1] ** 2) / 2 <= norm2(y))
    assert len(instance.statement.hypotheses) == 1 and instance.statement.hypotheses[0].symbols
    assert Certificate.from_json(Certificate([instance]).to_json()).claims[0].theorem.degree == 2


@pytest.mark.parametrize(
    ("sizes", "values", "message"),
    [
        ({}, {}, "the set d needs a size"),
        ({"d": 2}, {"c": -1}, "a hypothesis fails"),
        ({"d": 2}, {"B": 1}, "no symbol B"),
        ({"d": 2}, {"x": [1, 2, 3]}, "shape"),
        ({"d": 2}, {"c": [1, 2]}, "shape"),
        ({"d": 2}, {"A": [[1, 2], [3, 4]]}, "symmetric"),
        ({"d": 2}, {"c": float("nan")}, "finite"),
    ],
)
def test_invalid_sizes_and_values_are_reported(proof, sizes, values, message):
    with pytest.raises(InputError, match=message):
        instantiate(proof, sizes, values)


def test_free_indices_get_positions():
    ((entry, *_),) = [item.proofs for item in audit(["jv.lemma14"]).exhibits if item.name == "lemma14/entries"]
    for positions, names in [(None, ("p[0]", "p[1]")), ({"x": 2}, ("p[0]", "p[2]"))]:
        goal = instantiate(entry, {"n": 3}, at=positions).statement.goal
        assert list(goal.left.args[0].expanded.terms) == [names]
    for positions, message in [({"x": 3}, "needs a position"), ({"y": 0}, "no free index y")]:
        with pytest.raises(InputError, match=message):
            instantiate(entry, {"n": 3}, at=positions)


def test_a_step_by_density_is_instantiated_whole():
    y, z = variables("y z")
    product = rules.restate(rules.multiply(rules.square(y), rules.assume(z >= 0)), y**2 * z >= 0)
    theorem = rules.density(product, rules.square(y), z >= 0, {"y": 1, "z": 0})
    proof = Proof(Statement([z >= 0], z >= 0), theorem)
    assert instantiate(proof, {}).theorem is theorem
    assert instantiate(proof, {}, {"z": 2}).statement.goal == (as_term(2) >= 0)


def test_every_script_of_the_audit_instantiates():
    smallest = {item.script: item for item in reversed(audit().exhibits)}
    proofs = [proof for item in smallest.values() for proof in item.proofs]
    assert len(proofs) > 30
    for proof in proofs:
        exponents = [symbol for symbol in proof.statement.symbols if isinstance(symbol, Exponent)]
        values = {exponent.name: exponent.minimum for exponent in exponents}
        instance = instantiate(proof, {"n": 2, "d": 1, "k": 2, "I": 2, "r1": 1, "r2": 1}, values)
        assert not any(term.op == "sum" for term in iterate_subterms([instance.statement.goal.difference]))
        assert instance.theorem.plain >= proof.theorem.plain
        assert instance.theorem.degree <= evaluate_at_minimum(proof.theorem.degree)


def test_an_example_proves_its_for_all_hypotheses():
    matrix = [[1, Fraction(1, 2)], [Fraction(1, 2), 1]]
    assert len(example([BOUNDED], {"d": 2}, {"A": matrix, "c": Fraction(3, 2)}).theorems) == 1
    with pytest.raises(ProofError, match="found no proof"):
        example([BOUNDED], {"d": 2}, {"A": matrix, "c": Fraction(149, 100)})


def test_a_counterexample_needs_every_value_and_a_goal_that_fails():
    statement = Statement([BOUNDED], c >= 2)
    assert counterexample(statement, {"d": 1}, {"A": [[1]], "c": 1}).values["c"] == 1
    with pytest.raises(ProofError, match="does not fail"):
        counterexample(statement, {"d": 1}, {"A": [[1]], "c": 2})
    with pytest.raises(InputError, match="A needs a value"):
        counterexample(statement, {"d": 1}, {"c": 1})
