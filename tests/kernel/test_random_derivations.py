"""Whatever the rules derive is true: random derivations, judged by an evaluator that knows nothing of normal forms."""

import random
from collections import Counter
from fractions import Fraction
from itertools import product
from math import prod

import pytest
from flint import fmpq_mat

from sospf.kernel import (
    Expectation,
    Formula,
    Index,
    InputError,
    Proof,
    ProofError,
    PsdMatrix,
    Statement,
    Substitution,
    Symbol,
    Term,
    as_term,
    format_entry_name,
    iterate_subterms,
    make_delta,
    rules,
    summation,
)
from sospf.tactics.instantiate import instantiate

INDICES = {"n": [Index(name, "n") for name in "ijk"], "d": [Index(name, "d") for name in "ab"]}
X, P, V = Symbol("x"), Symbol("p", ("n",)), Symbol("v", ("d",))
INDETERMINATES = [X, P, V, Symbol("M", ("d", "d"), symmetric=True), Symbol("G", ("n", "n"))]
PARAMETERS = [Symbol("c", parameter=True), Symbol("X", ("n", "d"), parameter=True)]
BOUND = Symbol("u", ("d",))
I, A = INDICES["n"][0], INDICES["d"][0]
BOOLEAN = Formula(P[I] ** 2, "=", P[I], [I])
E = Expectation("E", 6, INDETERMINATES, [BOOLEAN])
SIZES = [{"n": n, "d": d} for n, d in [(0, 1), (1, 0), (0, 0), (1, 1), (2, 1), (3, 2)]]


class Model:
    """Random values of all entries. Ẽ is the mean over two further such points, at which p is Boolean."""

    def __init__(self, rng, sizes, support=True):
        self.rng, self.sizes, self.entries = rng, sizes, {}
        self.support = [Model(rng, sizes, support=False) for _ in range(2 * support)]

    def entry(self, name):
        choices = (0, 1) if name.startswith("p[") else (-2, -1, 0, 0, 1, 1, 2)
        return self.entries.setdefault(name, self.rng.choice(choices))

    def iterate_positions(self, sets):
        return product(*[range(self.sizes[name]) for name in sets])

    def value(self, term, at, entry):
        def evaluate_child(child):
            return self.value(child, at, entry)

        match term.op:
            case "polynomial":
                return sum(to_fraction(c) * prod(map(entry, monomial)) for monomial, c in term.data.terms.items())
            case "symbol":
                return entry(format_entry_name(term.data[0], [at[index] for index in term.data[1]]))
            case "delta":
                return int(at[term.data[0]] == at[term.data[1]])
            case "add":
                return sum(map(evaluate_child, term.args))
            case "mul":
                return prod(map(evaluate_child, term.args))
            case "power":
                return evaluate_child(term.args[0]) ** term.data
            case "inverse":
                denominator = evaluate_child(term.args[0])
                return Fraction(1) / denominator if denominator else 7
            case "sum":
                return sum(
                    self.value(term.args[0], {**at, term.data: k}, entry)
                    for (k,) in self.iterate_positions([term.data.set])
                )
            case "gram":
                basis, matrix = list(enumerate(map(evaluate_child, term.args))), term.data.matrix
                return sum(to_fraction(matrix[r, c]) * y * z for r, y in basis for c, z in basis)
        own = {symbol.stem for symbol in term.data.indeterminates}
        points = [override_entries(entry, own, point.entry) for point in self.support]
        return Fraction(sum(self.value(term.args[0], at, point) for point in points), len(points))

    def is_satisfied(self, formula, at):
        """A 'for all u' is tried at a grid, which is exact for the forms that `Deriver.for_all_u` makes."""
        if isinstance(formula, Expectation):
            return True
        names = [
            format_entry_name(symbol, position)
            for symbol in formula.symbols
            for position in self.iterate_positions(symbol.sets)
        ]
        for position in self.iterate_positions([index.set for index in formula.indices]):
            assignment = {**at, **dict(zip(formula.indices, position, strict=True))}
            for numbers in product((0, 1), repeat=len(names)):
                grid = dict(zip(names, numbers, strict=True))
                entry = override_entries(self.entry, {symbol.stem for symbol in formula.symbols}, grid.get)
                gap = self.value(formula.left, assignment, entry) - self.value(formula.right, assignment, entry)
                if not {">=": gap >= 0, ">": gap > 0, "=": gap == 0}[formula.relation]:
                    return False
        return True


def to_fraction(number):
    return int(number.p) if number.q == 1 else Fraction(int(number.p), int(number.q))


def override_entries(entry, stems, other):
    return lambda name: other(name) if name.partition("[")[0] in stems else entry(name)


class Deriver:
    """Applies random rules to random earlier theorems. Many tries are unsound, and the kernel must refuse those."""

    def __init__(self, seed):
        self.rng, self.theorems = random.Random(seed), [rules.assume(BOOLEAN)]

    def index(self, over=None):
        return self.rng.choice(INDICES[over or self.rng.choice("nd")])

    def term(self, depth=2, symbols=(*INDETERMINATES, *PARAMETERS)):
        kind = self.rng.choice(["symbol"] * 3 + ["number", "delta"] + ["add", "mul", "mul", "sum", "sum"] * depth)
        if kind == "symbol":
            symbol = self.rng.choice(symbols)
            return symbol[tuple(map(self.index, symbol.sets))]
        if kind == "number":
            return as_term(self.rng.randint(-2, 3))
        if kind == "delta":
            first = self.index()
            return make_delta(first, self.index(first.set))
        if kind == "sum":
            body = self.term(depth - 1, symbols)
            return summation(self.rng.choice([*sorted(body.indices), self.index()]), body)
        return Term(kind, [self.term(depth - 1, symbols), self.term(depth - 1, symbols)])

    def choose_theorem(self):
        return self.rng.choice(self.theorems[-6:])

    def draw_value(self, symbol):
        formal = tuple(INDICES[over][k] for k, over in enumerate(symbol.sets))
        value = self.term(1, PARAMETERS) if symbol.parameter and self.rng.random() < 0.8 else self.term(1)
        if symbol.symmetric and self.rng.random() < 0.8:
            value += Substitution(indices=dict(zip(formal, formal[::-1], strict=True))).apply_to_term(value)
        return formal, value

    def rewrite_term(self, term):
        """A term that is often equal to this one, and often only looks it."""
        if term.op == "sum" and self.rng.random() < 0.6:
            index, (body,), other = term.data, term.args, self.index(term.data.set)
            if body.op == "sum":
                return summation(body.data, summation(index, self.rewrite_term(body.args[0])))
            if body.op == "add":
                return Term("add", [summation(index, part) for part in body.args])
            if body.op == "mul" and self.rng.random() < 0.5:
                return body.args[0] * summation(index, Term("mul", body.args[1:]))
            return summation(other, Substitution(indices={index: other}).apply_to_term(body))
        if term.op == "mul" and term.args and term.args[0].op == "sum":
            return summation(term.args[0].data, Term("mul", [*term.args[0].args, *term.args[1:]]))
        if term.op == "expect" and term.args[0].op == "mul":
            return Term("mul", map(term.data, term.args[0].args))
        if term.op == "symbol" and self.rng.random() < 0.2:
            return term.data[0][term.data[1][::-1]]
        return Term(term.op, map(self.rewrite_term, term.args), term.data)

    def assume(self):
        body = self.term()
        bound = [index for index in sorted(body.indices) if self.rng.random() < 0.6]
        formula = Formula(body, self.rng.choice([">=", ">=", ">", "="]), 0, bound)
        return rules.assume(formula, Substitution(indices={index: self.index(index.set) for index in bound}))

    def for_all_u(self):
        form = Formula(summation(A, self.term(1) * BOUND[A] ** 2), ">=", 0, (), [BOUND])
        return rules.assume(form, Substitution({BOUND: self.draw_value(BOUND)}))

    def square(self):
        return rules.square(self.term())

    def gram(self):
        return rules.gram([self.term(1), self.term(1)], PsdMatrix(fmpq_mat([[2, -1], [-1, 1]])))

    def add(self):
        return rules.add(self.choose_theorem(), self.choose_theorem())

    def multiply(self):
        return rules.multiply(self.choose_theorem(), self.choose_theorem())

    def scale(self):
        return rules.scale(self.rng.choice([self.theorems[0], self.choose_theorem()]), self.term(1))

    def restate(self):
        premise = self.choose_theorem()
        relation = self.rng.choice([premise.conclusion.relation, ">=", ">"])
        return rules.restate(premise, Formula(self.rewrite_term(premise.conclusion.difference), relation, 0))

    def identity(self):
        """The normal form's claim that two terms are equal."""
        term = self.term(3)
        term = E(term) if self.rng.random() < 0.3 else term
        declared = [rules.expect(rules.number(0), E)] if term.op == "expect" else []
        return rules.restate(rules.add(*declared), term == self.rewrite_term(term))

    def sum_over(self):
        premise = self.choose_theorem()
        return rules.sum_over(premise, self.rng.choice([*sorted(premise.indices), self.index()]))

    def substitute(self):
        premise = self.choose_theorem()
        symbol = self.rng.choice([X, *sorted(premise.conclusion.free_symbols, key=lambda symbol: symbol.name)])
        old = self.index()
        return rules.substitute(premise, Substitution({symbol: self.draw_value(symbol)}, {old: self.index(old.set)}))

    def expect(self):
        return rules.expect(self.choose_theorem(), E)

    def divide(self):
        positive, f = rules.assume(self.term(1) > 0), self.term(1)
        return rules.divide(rules.assume(positive.conclusion.left * f >= 0), positive, f >= 0)

    def reciprocal(self):
        denominator = self.term(1, [X, PARAMETERS[0]]) + as_term(PARAMETERS[0])
        return rules.reciprocal(rules.assume(denominator > 0), denominator)

    def cancel(self):
        multiplier, f, exponent = self.choose_theorem(), self.term(1), self.rng.randrange(4)
        gap = rules.assume(multiplier.conclusion.difference * f >= f**exponent)
        return rules.cancel(gap, multiplier, Formula(f, self.rng.choice([">=", ">"]), 0), exponent)

    def cases(self):
        split, other = self.term(1), self.term(1)
        either = self.rng.choice([split, other])
        first = rules.multiply(*[rules.assume(split >= 0)] * 2)
        return rules.cases(first, rules.multiply(*[rules.assume(-split > 0)] * 2), either)

    def derive(self, steps):
        moves = ["assume", "for_all_u", "square", "gram", "add", "multiply", "scale", "restate", "identity", "expect"]
        moves += ["divide", "reciprocal", "cancel", "cases", *["sum_over", "substitute"] * 3]
        for _ in range(steps):
            try:
                theorem = getattr(self, self.rng.choice(moves))()
            except InputError, ProofError:
                continue
            if theorem.conclusion.difference.size < 80 and len(theorem.hypotheses) <= 3:
                self.theorems.append(theorem)
        return self.theorems


def iterate_models(rng, theorem, sizes, count):
    """Points that satisfy the hypotheses, with a position for each index of the theorem."""
    if all(sizes[index.set] for index in theorem.indices):
        for _ in range(count):
            model = Model(rng, sizes)
            at = {index: rng.randrange(sizes[index.set]) for index in sorted(theorem.indices)}
            if all(model.is_satisfied(hypothesis, at) for hypothesis in theorem.hypotheses):
                yield model, at


@pytest.mark.parametrize("batch", range(4))
def test_conclusions_hold_wherever_their_hypotheses_do(batch):
    confirmed, on_empty_sets = Counter(), 0
    for seed in range(15 * batch, 15 * batch + 15):
        rng = random.Random(seed)
        for theorem, sizes in product(Deriver(seed).derive(60), SIZES):
            for model, at in iterate_models(rng, theorem, sizes, 2):
                assert model.is_satisfied(theorem.conclusion, at), (seed, theorem.rule, sizes, at, model.entries)
                confirmed[theorem.rule] += 1
                on_empty_sets += 0 in sizes.values()
    assert on_empty_sets > 200
    assert len(confirmed) == 14 and min(confirmed.values()) >= 5, confirmed


@pytest.mark.parametrize("batch", range(2))
def test_instances_are_equivalent_theorems_over_scalars(batch):
    instantiated = Counter()
    for seed in range(100 + 15 * batch, 115 + 15 * batch):
        rng = random.Random(seed)
        for theorem, sizes in product(Deriver(seed).derive(60), SIZES):
            for model, at in iterate_models(rng, theorem, sizes, 1):
                goal = theorem.conclusion
                bound = sorted(theorem.indices - Statement(theorem.hypotheses, goal).indices)
                statement = Statement(theorem.hypotheses, Formula(goal.left, goal.relation, goal.right, bound))
                names = [
                    format_entry_name(s, entry) for s in statement.symbols for entry in model.iterate_positions(s.sets)
                ]
                values = {name: model.entry(name) for name in names if rng.random() < 0.4}
                positions = {index.name: position for index, position in at.items()}
                instance = instantiate(Proof(statement, theorem), sizes, values, positions)

                assert not {step.rule for step in instance.theorem.steps()} & {"sum_over", "substitute"}
                assert not any(
                    t.op == "sum" or t.indices for t in iterate_subterms([instance.statement.goal.difference])
                )
                assert all(model.is_satisfied(hypothesis, {}) for hypothesis in instance.statement.hypotheses)
                gap = model.value(instance.statement.goal.difference, {}, model.entry)
                assert gap == model.value(goal.difference, at, model.entry), (seed, theorem.rule, sizes)
                assert instance.theorem.plain >= theorem.plain and instance.theorem.degree <= theorem.degree
                instantiated[theorem.rule] += 1
    assert len(instantiated) == 14, instantiated


def test_the_evaluator_detects_an_unsound_rule(monkeypatch):
    """The control: were a sum over an empty set allowed to stay strict, the random derivations would show it."""
    monkeypatch.setattr(rules, "_weaken_relation", lambda relation: relation)
    rng = random.Random(0)
    assert any(
        not model.is_satisfied(theorem.conclusion, at)
        for seed in range(60)
        for theorem, sizes in product(Deriver(seed).derive(60), SIZES)
        for model, at in iterate_models(rng, theorem, sizes, 2)
    )
