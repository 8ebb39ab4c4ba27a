"""A second checker for proofs over scalar variables, which follows docs/certificates.md and docs/proof-system.md.

It shares no code with the kernel. A polynomial is a dict from sorted tuples of names to Fractions, and a fact is a
pair (relation, polynomial), which says `polynomial relation 0`.
"""

import json
from collections import namedtuple
from fractions import Fraction
from functools import cache
from math import prod

import pytest

import sospf

Theorem = namedtuple("Theorem", "relation f hypotheses")


class Invalid(Exception):
    pass


def require(condition):
    if not condition:
        raise Invalid


def collect_terms(terms):
    total = {}
    for names, coefficient in terms:
        monomial = tuple(sorted(names))
        total[monomial] = total.get(monomial, 0) + Fraction(coefficient)
    return {monomial: c for monomial, c in total.items() if c}


def make_constant(value):
    return collect_terms([((), value)])


def add(*parts):
    return collect_terms(term for part in parts for term in part.items())


def mul(*parts):
    product = make_constant(1)
    for part in parts:
        product = collect_terms((m + n, c * d) for m, c in product.items() for n, d in part.items())
    return product


def neg(f):
    return mul(make_constant(-1), f)


def make_inverse(f):
    """A variable of its own for each denominator. No identifier starts with a slash."""
    require(f)
    return make_constant(1 / f[()]) if set(f) == {()} else {(f"/{sorted(f.items())}",): Fraction(1)}


def satisfies_relation(value, relation):
    return {">=": value >= 0, ">": value > 0, "=": value == 0}[relation]


def make_fact(relation, f):
    return relation, frozenset(f.items())


def read_matrix(stored, width):
    denominator, rows = Fraction(stored[0]), [row.split() for row in stored[1]]
    require(denominator > 0 and all(len(row) <= width for row in rows))
    return [[int(entry) / denominator for entry in row + ["0"] * (width - len(row))] for row in rows]


def read_gram(basis, psd):
    size, weights = len(basis), [Fraction(weight) for weight in psd[2]]
    lower, factor = read_matrix(psd[0], size), read_matrix(psd[1], len(weights))
    require(len(lower) == len(factor) == size and all(weight >= 0 for weight in weights))
    g = [[lower[max(r, c)][min(r, c)] for c in range(size)] for r in range(size)]
    for r in range(size):
        rest = [g[r][c] - sum(map(prod, zip(factor[r], weights, factor[c], strict=True))) for c in range(size)]
        require(rest[r] >= sum(abs(rest[c]) for c in range(size) if c != r))
    return add(*(mul(make_constant(g[r][c]), basis[r], basis[c]) for r in range(size) for c in range(size)))


def resolve_reference(entries, number):
    require(0 <= number < len(entries))
    return entries[number]


def read_object(entry, objects):
    args = [resolve_reference(objects, number) for number in entry.get("args", [])]
    match entry["kind"]:
        case "polynomial":
            require(all(name.partition("[")[0].isidentifier() for term in entry["data"] for name in term[1:]))
            return collect_terms((term[1:], term[0]) for term in entry["data"])
        case "add":
            return add(*args)
        case "mul":
            return mul(*args)
        case "power" if entry["data"] >= 0:
            return mul(*args * entry["data"])
        case "gram":
            return read_gram(args, entry["data"])
        case "inverse":
            return make_inverse(*args)
        case "formula" if not entry["indices"] and not entry["symbols"]:
            return entry["relation"], add(
                resolve_reference(objects, entry["left"]), neg(resolve_reference(objects, entry["right"]))
            )
        case "substitution" if not entry["values"] and not entry["indices"]:
            return None
        case "statement":
            return [resolve_reference(objects, number) for number in entry["hypotheses"]], resolve_reference(
                objects, entry["goal"]
            )
    raise NotImplementedError(entry["kind"])


def require_conclusion(theorem, relation, f):
    require(theorem.f == f and relation in (theorem.relation, ">="))


def check_density(product, multiplier, f, point):
    def evaluate_at_point(polynomial):
        require(all(name in point and name[0] != "/" for monomial in polynomial for name in monomial))
        return sum(c * prod(Fraction(point[name]) for name in monomial) for monomial, c in polynomial.items())

    require_conclusion(product, ">=", mul(multiplier.f, f))
    require(evaluate_at_point(multiplier.f) > 0 and all(name[0] != "/" for monomial in f for name in monomial))
    for relation, terms in product.hypotheses | multiplier.hypotheses:
        require(
            all(len(monomial) <= 1 for monomial, _ in terms)
            and satisfies_relation(evaluate_at_point(dict(terms)), relation)
        )


def read_step(entry, objects, steps):
    fields = ["premise", "equation", "product", "positive", "gap", "multiplier", "contradiction", "first", "second"]
    used = [
        resolve_reference(steps, k) for k in entry.get("premises", [entry[field] for field in fields if field in entry])
    ]
    hypotheses = set().union(*(premise.hypotheses for premise in used))
    relations = {premise.relation for premise in used}
    term = resolve_reference(objects, entry["term"]) if "term" in entry else None
    relation, f = resolve_reference(objects, entry["formula"]) if "formula" in entry else (">=", None)
    match entry["rule"], used:
        case "assume", []:
            hypotheses = {make_fact(relation, f)}
        case "number", []:
            f = make_constant(entry["value"])
            require(f.get((), 0) >= 0)
            relation = ">" if f else "="
        case "square", []:
            f = mul(term, term)
        case "gram", []:
            f = read_gram([resolve_reference(objects, number) for number in entry["basis"]], entry["matrix"])
        case "add", _:
            relation, f = ">" if ">" in relations else ">=" if ">=" in relations else "=", add(*(p.f for p in used))
        case "multiply", _:
            relation, f = "=" if "=" in relations else ">=" if ">=" in relations else ">", mul(*(p.f for p in used))
        case "scale", [equation]:
            require(equation.relation == "=")
            relation, f = "=", mul(equation.f, term)
        case "restate", [premise]:
            require_conclusion(premise, relation, f)
        case "divide", [product, positive]:
            require(positive.relation == ">")
            require_conclusion(product, relation, mul(positive.f, f))
        case "reciprocal", [positive]:
            d = resolve_reference(objects, entry["denominator"])
            require(positive.relation == ">" and positive.f in (d, neg(d), mul(d, d)))
            relation, f = "=", add(mul(d, make_inverse(d)), make_constant(-1))
        case "cancel", [gap, multiplier]:
            exponent = entry["exponent"]
            require(exponent >= 0 and exponent % 2 == 0 and (relation == ">=" or (relation, exponent) == (">", 0)))
            require_conclusion(gap, ">=", add(mul(multiplier.f, f), neg(mul(*[f] * exponent))))
        case "density", [product, multiplier]:
            require(relation == ">=")
            check_density(product, multiplier, f, dict(entry["point"]))
        case "cases", [first, second]:
            relation, f = first.relation, first.f
            require_conclusion(second, relation, f)
            hypotheses = (first.hypotheses - {make_fact(">=", term)}) | (
                second.hypotheses - {make_fact(">", neg(term))}
            )
        case "absurd", [contradiction]:
            require(
                set(contradiction.f) <= {()}
                and not satisfies_relation(contradiction.f.get((), 0), contradiction.relation)
            )
        case "antisymmetry", [first, second]:
            require_conclusion(second, ">=", neg(first.f))
            relation, f = "=", first.f
        case _:
            raise NotImplementedError(entry["rule"])
    return Theorem(relation, f, hypotheses)


def check_certificate(document):
    """The hypotheses and the goal of the first claim. Raises Invalid unless every claim is proved."""
    require((document["format"], document["version"]) == ("sospf-certificate", 1) and document["claims"])
    objects, steps = [], []
    for entry in document["objects"]:
        objects.append(read_object(entry, objects))
    for entry in document["steps"]:
        steps.append(read_step(entry, objects, steps))
    for claim in document["claims"]:
        require(claim["kind"] == "proof")
        (hypotheses, goal), theorem = (
            resolve_reference(objects, claim["statement"]),
            resolve_reference(steps, claim["theorem"]),
        )
        require_conclusion(theorem, *goal)
        require(theorem.hypotheses <= {make_fact(*hypothesis) for hypothesis in hypotheses})
    return objects[document["claims"][0]["statement"]]


STATEMENTS = [
    ("x^4 + y^4 + z^4 + w^4 >= 4*x*y*z*w", ()),
    ("x^6 + y^6 + z^6 + x*y^2*z - 3*x*y + x^3*z/7 + 9 >= z", ()),
    ("x^2 + 1 > x", ()),
    ("x^4*y^2 + x^2*y^4 + 1 >= 3*x^2*y^2", ()),
    ("x + y <= 3/2", ("x^2 + y^2 <= 1",)),
    ("x*y <= 1/4", ("x + y = 1",)),
    ("x = y", ("x^2 + y^2 <= 2*x*y",)),
    ("x >= 0", ("x^3 >= 0",)),
    ("a/(b + c) + b/(a + c) + c/(a + b) >= 3/2", ("a > 0", "b > 0", "c > 0")),
    ("a*(a - b)*(a - c) + b*(b - a)*(b - c) + c*(c - a)*(c - b) >= 0", ("a >= 0", "b >= 0", "c >= 0")),
]


@cache
def prove_to_json(goal, given):
    return sospf.prove(goal, given).certificate.to_json()


def replace_statement(document, **changes):
    """The certificate, claiming a statement with these fields changed."""
    objects, (claim,) = document["objects"], document["claims"]
    objects = [*objects, objects[claim["statement"]] | changes]
    return document | {"objects": objects, "claims": [claim | {"statement": len(objects) - 1}]}


@pytest.mark.parametrize(("goal", "given"), STATEMENTS)
def test_it_accepts_the_proofs_that_prove_finds(goal, given):
    hypotheses, _ = check_certificate(json.loads(prove_to_json(goal, given)))
    assert len(hypotheses) == len(given)


def test_it_reads_the_statement_that_was_asked():
    hypotheses, goal = check_certificate(json.loads(prove_to_json("x*y <= 1/4", ("x + y = 1",))))
    assert hypotheses == [("=", {("x",): 1, ("y",): 1, (): -1})]
    assert goal == (">=", {(): Fraction(1, 4), ("x", "y"): -1})


@pytest.mark.parametrize(("goal", "given"), STATEMENTS)
def test_it_rejects_a_changed_goal(goal, given):
    document = json.loads(prove_to_json(goal, given))
    objects = document["objects"]
    formula, count = objects[objects[document["claims"][0]["statement"]]["goal"]], len(objects)
    objects += [
        {"kind": "polynomial", "data": [["1/1000000000000"]]},
        {"kind": "add", "args": [formula["right"], count]},
        formula | {"right": count + 1},
        formula,
    ]
    check_certificate(replace_statement(document, goal=count + 3))
    with pytest.raises(Invalid):
        check_certificate(replace_statement(document, goal=count + 2))


@pytest.mark.parametrize(("goal", "given"), [statement for statement in STATEMENTS if statement[1]])
def test_it_rejects_a_statement_without_its_hypotheses(goal, given):
    with pytest.raises(Invalid):
        check_certificate(replace_statement(json.loads(prove_to_json(goal, given)), hypotheses=[]))


def test_it_tests_the_witness_of_a_gram_matrix():
    x, y = {("x",): 1}, {("y",): 1}
    witness = [["2", ["2", "-2"]], ["1"]]
    assert read_gram([x, y], [["3", ["3", "-3 3"]], *witness]) == mul(add(x, neg(y)), add(x, neg(y)))
    with pytest.raises(Invalid):
        read_gram([x, y], [["3", ["3", "-4 3"]], *witness])
