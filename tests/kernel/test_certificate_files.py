"""Certificates survive the trip through JSON, and no change to one makes it say something false."""

import itertools
import json
import pickle
import random

import pytest
from flint import fmpq, fmpq_mat, fmpz
from hypothesis import assume, given, settings, strategies as st

from sospf.kernel import (
    Certificate,
    Counterexample,
    Expectation,
    Formula,
    Index,
    InputError,
    LimitError,
    NoProof,
    Polynomial,
    Proof,
    ProofError,
    PsdMatrix,
    Statement,
    Substitution,
    Symbol,
    Unbounded,
    as_term,
    make_delta,
    rules,
    summation,
)

X = Symbol("x")
x, y = as_term(X), as_term(Symbol("y"))
GRID = [
    {"x": Polynomial.from_constant(fmpq(a, 2)), "y": Polynomial.from_constant(fmpq(b, 2))}
    for a, b in itertools.product(range(-4, 5), repeat=2)
]


def build_flat_certificate():
    """Tight at x = y = 1, so that most changes make it false."""
    disc = as_term((x**2 + y**2).expanded) <= 2
    squares = rules.gram([x - 1, y - 1], PsdMatrix(fmpq_mat([[3, 1], [1, 3]]), fmpq_mat([[1], [1]]), [1]))
    theorem = rules.add(squares, rules.multiply(rules.number(3), rules.assume(disc)))
    return Certificate([Proof(Statement([disc], as_term(theorem.conclusion.polynomial) >= 0), theorem)])


def build_certificate_of_every_kind():
    i, j = Index("i", "n"), Index("j", "n")
    p, c = Symbol("p", ["n"]), as_term(Symbol("c", parameter=True))
    boolean = Formula(p[i] ** 2, "=", p[i], [i])
    expectation = Expectation("E", 4, [p], [boolean])
    entry = rules.add(rules.square(p[j]), rules.scale(rules.assume(boolean, Substitution({}, {i: j})), -1))
    positive, square = rules.assume(c > 0), rules.square(x)
    theorems = [
        rules.expect(rules.sum_over(rules.restate(entry, p[j] >= 0), j), expectation),
        rules.substitute(square, Substitution({X: summation(i, make_delta(i, j) * p[i])})),
        rules.divide(rules.multiply(positive, square), positive, x**2 >= 0),
        rules.reciprocal(positive, c),
        rules.cancel(rules.number(0), square, x**2 >= 0, 2),
        rules.density(rules.multiply(square, square), square, x**2 >= 0, {"x": 1}),
        rules.cases(square, square, y),
        rules.absurd(rules.assume(as_term(0) > 0), y >= 0),
        rules.antisymmetry(rules.assume(y >= 0), rules.assume(y <= 0)),
    ]
    return Certificate(
        [
            *build_flat_certificate().claims,
            *(Proof(Statement(theorem.hypotheses, theorem.conclusion), theorem) for theorem in theorems),
            Counterexample(Statement([boolean], p[j] <= 0), {"p[0]": 0, "p[1]": 1}, {"n": 2}, {j: 1}),
            NoProof(
                Statement([], y >= 0), 2, {(): 1, ("y",): -1, ("y", "y"): 1}, [PsdMatrix(fmpq_mat([[1, -1], [-1, 1]]))]
            ),
            Unbounded([y >= 0], -y, {"y": {1: 1}}),
        ]
    )


def test_every_rule_and_claim_survives_json_and_pickle():
    certificate = build_certificate_of_every_kind()
    text = certificate.to_json()
    assert Certificate.from_json(text).to_json() == text
    assert pickle.loads(pickle.dumps(certificate)).to_json() == text
    assert Certificate(pickle.loads(pickle.dumps(certificate.claims))).to_json() == text


def test_long_numbers_survive():
    huge = fmpq(fmpz(10) ** 5000 + 1, fmpz(3) ** 9999)
    theorem = rules.add(rules.gram([x], PsdMatrix(fmpq_mat([[huge]]))), rules.number(huge))
    text = Certificate([Proof(Statement([], huge * (x**2 + 1) > 0), theorem)]).to_json()
    assert Certificate.from_json(text).claims[0].statement.goal.polynomial.terms[()] == huge


def is_false_on_the_grid(statement):
    def holds(formula, point):
        return rules.satisfies_relation(formula.polynomial.substitute(point).value, formula.relation)

    return any(all(holds(h, at) for h in statement.hypotheses) and not holds(statement.goal, at) for at in GRID)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.booleans(),
    st.lists(st.sampled_from(["x", "y"]), max_size=2),
    st.sampled_from([fmpq(1), fmpq(-1), fmpq(-1, 10**40), fmpq(0)]),
    st.sampled_from([">=", ">", "="]),
)
def test_a_statement_changed_to_a_false_one_is_caught(in_goal, monomial, change, relation):
    certificate = build_flat_certificate()
    (hypothesis,), goal = certificate.claims[0].statement.hypotheses, certificate.claims[0].statement.goal
    document = json.loads(certificate.to_json())
    statement = document["objects"][document["claims"][0]["statement"]]
    formula = document["objects"][statement["goal"] if in_goal else statement["hypotheses"][0]]
    document["objects"][formula["left"]]["data"].append([str(change), *monomial])
    formula["relation"] = relation

    def changed(old):
        return Formula(old.left + Polynomial({tuple(sorted(monomial)): change}), relation, old.right)

    assume(
        is_false_on_the_grid(
            Statement([hypothesis], changed(goal)) if in_goal else Statement([changed(hypothesis)], goal)
        )
    )
    with pytest.raises(ProofError):
        Certificate.from_json(json.dumps(document))


def mutate_document(document, rng):
    """Change, copy or delete one random JSON node."""
    junk = [None, True, -1, 0, 1, 2, 7, 10**30, 0.5, "", "-1", "1/0", "2", "x", "1 -5", ">", "=", "add", [], [[]], {}]
    holder = document[rng.choice(["objects", "steps", "claims"])]
    while holder:
        key = rng.choice(list(holder)) if isinstance(holder, dict) else rng.randrange(len(holder))
        if isinstance(holder[key], list | dict) and holder[key] and rng.random() < 0.9:
            holder = holder[key]
        elif rng.random() < 0.1:
            del holder[key]
            return
        else:
            holder[key] = rng.randrange(20) if type(holder[key]) is int and rng.random() < 0.7 else rng.choice(junk)
            return


def iterate_accepted_mutants(certificate, count):
    """Those random mutants that are accepted. The rest must be refused with one of our own errors."""
    text, rng, refused = certificate.to_json(), random.Random(0), 0
    for _ in range(count):
        document = json.loads(text)
        mutate_document(document, rng)
        try:
            yield Certificate.from_json(json.dumps(document))
        except InputError, ProofError:
            refused += 1
    assert refused > count // 2


def test_an_accepted_mutant_is_still_true():
    accepted = list(iterate_accepted_mutants(build_flat_certificate(), 1500))
    assert accepted
    assert not any(is_false_on_the_grid(mutant.claims[0].statement) for mutant in accepted)


def test_any_mutant_gives_a_result_or_a_clear_error():
    assert all(mutant.claims for mutant in iterate_accepted_mutants(build_certificate_of_every_kind(), 1500))


def test_the_failing_step_is_named():
    text = build_flat_certificate().to_json().replace('"value":"3"', '"value":"-3"')
    with pytest.raises(ProofError, match=r"step 1 \(number\): the number is negative"):
        Certificate.from_json(text)


@pytest.mark.parametrize("text", ["", "[]", "[" * 10**5, '{"format":"sospf-certificate","version":3}', "9" * 5000])
def test_what_is_no_certificate_is_bad_input(text):
    with pytest.raises(InputError):
        Certificate.from_json(text)


def build_chain_certificate(first, entry, count):
    """A certificate about the last of a chain of terms, each made from the one before."""
    objects = [{"kind": "polynomial", "data": first}, *(entry(k) for k in range(count))]
    objects.append({"kind": "formula", "left": count, "relation": ">=", "right": 0, "indices": [], "symbols": []})
    objects.append({"kind": "statement", "hypotheses": [], "goal": count + 1})
    claims = [{"kind": "proof", "statement": count + 2, "theorem": 0}]
    steps = [{"rule": "number", "value": "1"}]
    return json.dumps(
        {"format": "sospf-certificate", "version": 1, "objects": objects, "steps": steps, "claims": claims}
    )


@pytest.mark.parametrize(
    "text",
    [
        build_chain_certificate([["1", name] for name in "abcdefgh"], lambda k: {"kind": "mul", "args": [k, k]}, 9),
        build_chain_certificate(
            [["1", name] for name in "abcde"], lambda k: {"kind": "power", "args": [k], "data": 999}, 1
        ),
        build_chain_certificate([["9"]], lambda k: {"kind": "power", "args": [k], "data": 9999}, 4),
        build_chain_certificate([["1", "x"]], lambda k: {"kind": "add", "args": [k, k]}, 150),
        build_chain_certificate([["1", "x"]], lambda k: {"kind": "add", "args": [k]}, 5000),
    ],
    ids=["squaring", "power", "tower", "doubling", "nesting"],
)
def test_a_small_certificate_that_expands_hugely_is_refused(text):
    with pytest.raises(LimitError):
        Certificate.from_json(text)
