"""Every statement that is printed reads back as the same statement."""

import json
import random
from fractions import Fraction
from pathlib import Path

import pytest

from sospf import Certificate, Expectation, Formula, InputError, Statement, Symbol, show
from sospf.kernel import Exponent, Index, Term, as_term, make_delta, summation
from sospf.kernel.certificate import _Reader
from sospf.language.inputs import read_statement

ROOT = Path(__file__).parents[2]
DIRECTORIES = [*sorted((ROOT / "proofs/certificates").iterdir()), *sorted((ROOT / "tests/released").glob("v*"))]


def assert_reads_back(statement, text=None):
    text = text or show(statement)
    parsed = read_statement(text)
    assert (parsed.hypotheses, parsed.goal) == (statement.hypotheses, statement.goal), text


def load_statements(path):
    """Read only the objects of a certificate, since replaying its steps takes far longer."""
    document = json.loads(path.read_text(encoding="utf-8"))
    reader = _Reader(document["version"])
    reader.read_section(document, "object", "kind", reader.read_object, reader.objects)
    return [statement for statement in reader.objects if isinstance(statement, Statement)]


@pytest.mark.parametrize("directory", DIRECTORIES, ids=lambda path: path.name)
def test_frozen_statements_read_back(directory):
    statements = [statement for path in sorted(directory.glob("*.json")) for statement in load_statements(path)]
    assert statements
    for text, statement in {show(statement): statement for statement in statements}.items():
        assert_reads_back(statement, text)


@pytest.mark.parametrize("path", sorted((ROOT / "tests/released/v1").glob("*.json")), ids=lambda path: path.stem)
def test_printed_claims_read_back(path):
    for claim in Certificate.from_json(path.read_text(encoding="utf-8")).claims:
        text = show(claim)
        if hasattr(claim, "statement") and "these hypotheses can all hold" not in text:
            assert_reads_back(claim.statement, text)
        else:
            with pytest.raises(InputError):
                read_statement(text)


class StatementGenerator:
    """Random statements, with names that collide with indices, functions and each other."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        names = self.random.sample(
            ["x", "y", "xy", "i", "a", "n", "pi", "ε", "epsilon", "x_1", "x1", "E", "T", "dot"], 4
        )
        self.scalars = [Symbol(name, parameter=self.random.random() < 0.3) for name in names]
        shapes = {"w": ("n",), "u": ("d",), "v": ("d",), "X": ("n", "d"), "A": ("d", "d"), "Σ": ("d", "d")}
        self.families = [Symbol(name, sets, name == "X", name == "Σ") for name, sets in shapes.items()]
        self.families *= self.random.random() < 0.8
        self.exponent = as_term(Exponent("t", self.random.choice([1, 2])))

    def create_index(self):
        return Index(*self.random.choice(["in", "jn", "ad", "bd"]))

    def create_term(self, depth, indices):
        choose = self.random.choice
        kind = choose(["add", "sub", "mul", "power", "sum", "dot", "divide", "neg"] if depth else ["leaf"])
        if kind == "leaf":
            entries = [
                family[tuple(choose([i for i in indices if i.set == name]) for name in family.sets)]
                for family in self.families
                if set(family.sets) <= {index.set for index in indices}
            ]
            deltas = [make_delta(i, j) for i in indices for j in indices if i.set == j.set and i != j]
            number = as_term(Fraction(self.random.randint(-3, 5), choose([1, 1, 2, 7])))
            return choose([*entries, *entries, *deltas[:1], as_term(choose(self.scalars)), number])
        if kind in ("sum", "dot") and self.families:
            index = self.create_index()
            parts = [self.create_term((depth - 1) * (kind == "sum"), [*indices, index]) for _ in range(2)]
            return summation(index, parts[0] if kind == "sum" else parts[0] * choose(parts))
        first, second = self.create_term(depth - 1, indices), self.create_term(depth - 1, indices)
        if kind == "divide":
            return first / (as_term(choose(self.scalars)) + choose([0, 1]))
        if kind == "power":
            return first ** (choose([self.exponent, 2 * self.exponent - 1]) if depth == 1 else choose([0, 1, 2]))
        return {"add": first + second, "sub": first - second, "neg": -first}.get(kind, first * second)

    def create_formula(self, free_indices):
        bound = [self.create_index()] * bool(self.families) * self.random.randint(0, 1)
        symbols = self.random.sample(self.scalars + self.families, self.random.choice([0, 0, 1, 2]))
        left, right = (self.create_term(self.random.randint(0, 3), [*free_indices, *bound]) for _ in range(2))
        return Formula(left, self.random.choice([">=", ">", "="]), right, bound, symbols)

    def create_statement(self):
        free_indices = [self.create_index()] * bool(self.families) * self.random.randint(0, 1)
        hypotheses = [self.create_formula(free_indices) for _ in range(self.random.randint(0, 2))]
        goal = self.create_formula(free_indices)
        if self.random.random() < 0.3:
            z = Symbol("z")
            expectation = Expectation(
                "F" if any(s.name == "E" for s in self.scalars) else "E", 4, [z], [as_term(z) ** 2 <= 1]
            )
            hypotheses += [expectation(as_term(z) ** 3 + 1) >= expectation(1), expectation]
            goal = Formula(Term("add", [goal.left, expectation(z)]), goal.relation, goal.right, goal.indices)
        return Statement(hypotheses, goal)


def test_random_statements_read_back():
    for seed in range(400):
        assert_reads_back(StatementGenerator(seed).create_statement())


def test_a_changed_statement_does_not_read_back():
    statement = read_statement("sets n\nvariables x[n]\nprove sum_{i in n} x[i]^2 >= 0")
    with pytest.raises(AssertionError):
        assert_reads_back(statement, show(statement).replace("^2", "^4"))
