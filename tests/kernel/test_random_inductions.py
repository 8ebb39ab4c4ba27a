"""Random derivations with symbolic exponents are true at t = 1 to 5, and unroll to proofs within their degree."""

import random
from collections import Counter
from itertools import product

import pytest

from sospf.kernel import Expectation, Exponent, Formula, InputError, ProofError, Term, as_term, rules
from sospf.kernel.degrees import evaluate_at_minimum, get_slopes
from sospf.kernel.substitution import replace_exponent
from sospf.language.term_printer import normal_form_to_term
from sospf.tactics.specialization import specialize_theorem, uses_exponents
from tests.kernel.test_random_derivations import BOOLEAN, INDETERMINATES, SIZES, Deriver, Model

T, K = Exponent("t", 1), Exponent("k", 0)
t, k = as_term(T), as_term(K)
E = Expectation("E", 4 * t + 2, INDETERMINATES, [BOOLEAN])


class ExponentModel(Model):
    def __init__(self, rng, sizes, exponents):
        super().__init__(rng, sizes)
        self.entries |= {exponent.name: value for exponent, value in exponents.items()}

    def value(self, term, at, entry):
        if term.op == "symbolic_power":
            base, power = (self.value(arg, at, entry) for arg in term.args)
            return base**power
        return super().value(term, at, entry)


class InductionDeriver(Deriver):
    """Adds symbolic powers to the terms, and inductions to the moves. Many of those inductions are unsound."""

    def draw_power(self):
        return self.rng.choice([t, t, t - 1, 2 * t - 1, t + 1, k])

    def term(self, depth=2, *arguments):
        if depth and self.rng.random() < 0.15:
            return (
                super().term(depth - 1, *arguments) ** self.draw_power()
                if self.rng.random() < 0.8
                else self.draw_power()
            )
        return super().term(depth, *arguments)

    def rewrite_term(self, term):
        if term.op == "symbolic_power" and self.rng.random() < 0.4:
            base, power = term.args
            parts = [part**power for part in base.args] if base.op in ("add", "mul") else None
            return Term(base.op, parts) if parts else self.rng.choice([base, self.term(1)]) * base ** (power - 1)
        return super().rewrite_term(term)

    def conclude_induction(self, build_formula, base, derive_step):
        exponent = self.rng.choice([K, K, T])
        formula = build_formula(as_term(exponent) - self.rng.choice([exponent.minimum] * 3 + [0]))
        step = derive_step(rules.assume(formula), replace_exponent(formula, exponent, as_term(exponent) + 1))
        return rules.induction(base, step, formula, exponent, self.draw_power())

    def induct_product(self):
        """aᵏ·b from a and b."""
        a, b = self.choose_theorem(), self.choose_theorem()
        relation = self.rng.choice([b.conclusion.relation, ">=", ">"])
        return self.conclude_induction(
            lambda n: Formula(a.conclusion.difference**n * b.conclusion.difference, relation, 0),
            b,
            lambda hypothesis, _: rules.multiply(hypothesis, a),
        )

    def induct_law(self):
        a, b = self.term(1), self.term(1)
        return self.conclude_induction(
            lambda n: (a * b) ** n == a**n * b**n, rules.number(0), lambda hypothesis, _: rules.scale(hypothesis, a * b)
        )

    def induct_increment(self):
        """The step assumes its increment, which is sound only if that does not depend on the exponent."""
        a, b = self.term(1), self.choose_theorem()

        def assume_increment(hypothesis, goal):
            increment = normal_form_to_term(goal.polynomial - hypothesis.conclusion.polynomial)
            return rules.add(hypothesis, rules.assume(increment >= 0))

        return self.conclude_induction(
            lambda n: self.rng.choice([n * a, n * (3 - n), a**n - 1]) + b.conclusion.difference >= 0,
            b,
            assume_increment,
        )

    def expect(self):
        return rules.expect(self.choose_theorem(), E)

    def derive(self, steps):
        moves = ["assume", "square", "add", "multiply", "restate", "identity", "expect", "sum_over", "substitute"]
        moves += ["substitute", "induct_product", "induct_law", "induct_increment", "induct_product"]
        for _ in range(steps):
            try:
                theorem = getattr(self, self.rng.choice(moves))()
            except InputError, ProofError:
                continue
            if theorem.conclusion.difference.size < 50 and len(theorem.hypotheses) <= 3:
                self.theorems.append(theorem)
        return [theorem for theorem in self.theorems if uses_exponents(theorem)]


def iterate_verdicts(seeds):
    """Yield each theorem, and whether its conclusion holds, at random points that satisfy its hypotheses."""
    for seed in seeds:
        rng = random.Random(seed)
        for theorem, value in product(InductionDeriver(seed).derive(50), range(1, 6)):
            sizes = rng.choice(SIZES)
            if all(sizes[index.set] for index in theorem.indices):
                model = ExponentModel(rng, sizes, {T: value, K: rng.randrange(5)})
                at = {index: rng.randrange(sizes[index.set]) for index in sorted(theorem.indices)}
                if all(model.is_satisfied(hypothesis, at) for hypothesis in theorem.hypotheses):
                    yield theorem, model.is_satisfied(theorem.conclusion, at)


def test_conclusions_hold_at_t_from_1_to_5():
    confirmed = Counter()
    for theorem, holds in iterate_verdicts(range(60)):
        assert holds, theorem
        confirmed[theorem.rule] += 1
    assert confirmed["induction"] > 200 and len(confirmed) >= 9, confirmed


@pytest.mark.parametrize("value", range(1, 6))
def test_each_theorem_unrolls_within_its_degree(value):
    rng, unrolled_count, tight_count = random.Random(value), 0, 0
    for theorem in [theorem for seed in range(12) for theorem in InductionDeriver(100 * value + seed).derive(50)]:
        exponents = {T: value, K: rng.randrange(4)}
        slopes = get_slopes(theorem.degree).items()
        bound = evaluate_at_minimum(theorem.degree) + sum(a * (exponents[s] - s.minimum) for s, a in slopes)
        if bound <= 16:
            instance = specialize_theorem(theorem, exponents)
            assert not uses_exponents(instance)
            assert instance.degree <= bound and instance.plain >= theorem.plain, theorem
            unrolled_count += theorem.rule == "induction"
            tight_count += theorem.rule == "induction" and instance.degree == bound > 0
    assert unrolled_count > 20 and tight_count > 5, (unrolled_count, tight_count)


def test_the_evaluator_detects_an_exponent_that_is_free_in_a_hypothesis(monkeypatch):
    """The control: without that side condition, the random derivations prove something false."""
    require = rules._require
    monkeypatch.setattr(rules, "_require", lambda condition, reason: require(condition or "another" in reason, reason))
    assert not all(holds for _, holds in iterate_verdicts(range(60)))
