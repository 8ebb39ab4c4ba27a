"""One step of a proof, abstracted to scalars, and its two proof methods: multiples of facts, and SDP."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from flint import fmpq

from sospf.compiler.passes.quotient import Quotient
from sospf.kernel import Formula, Monomial, Polynomial, Statement, Theorem, rules
from sospf.prover.replay import discharge_hypotheses
from sospf.prover.syntactic_bound import SignProver
from sospf.rounding.derivation import add_theorems
from sospf.runtime.deadline import check_deadline

from .abstraction import Abstraction
from .leaves import fold_gram_leaves
from .simplex import find_nonnegative_weights

# Limits of the search for multiples: the rounds of column generation, and the total number of columns.
MAX_ROUNDS = 6
MAX_MULTIPLES = 1_500

SignedMonomial = tuple[Monomial, bool]  # a monomial, and whether its coefficient is positive
Multiple = tuple[int, Monomial, int]  # the index of a fact, and the monomial and sign that multiply it


class Step:
    """A `goal` and the facts cited for it, with what `signs` derives about their opaque terms.

    The searches raise `DeadlineExceeded` after `deadline`, a value of `time.monotonic`.
    """

    def __init__(
        self, goal: Formula, cited: Sequence[Theorem], signs: SignProver, abstraction: Abstraction, deadline: float
    ) -> None:
        self.goal, self.signs, self.abstraction, self.deadline = goal, signs, abstraction, deadline
        for fact in cited:
            self.abstract_fact(fact)
        self.target = abstraction.abstract_term(goal.difference)
        self.nonnegative: dict[str, Theorem] = {}
        self.inverses: dict[str, str] = {}
        self.identities: list[Theorem] = []  # d·(1/d) = 1 and p² = p
        bounds = [signs.derive_sign(term) for term in abstraction.dependent]
        index = 0
        while index < len(abstraction.definitions):  # a denominator may introduce new scalars
            name, term = list(abstraction.definitions.items())[index]
            index += 1
            if (sign := signs.derive_sign(term)) is not None:
                self.nonnegative[name] = sign
            if (equation := signs.derive_idempotence(term)) is not None:
                self.identities.append(equation)
                bounds.append(signs.derive_sign(1 - term))
            if term.op == "inverse" and (equation := signs.derive_reciprocal(term.args[0])) is not None:
                self.identities.append(equation)
                match list(abstraction.abstract_term(term.args[0]).terms):
                    case [(partner,)]:
                        self.inverses |= {name: partner, partner: name}
                    case [monomial]:  # so that 1/(N²w) can be rewritten as (1/N)²(1/w)
                        for factor in dict.fromkeys(monomial):
                            abstraction.abstract_term(1 / abstraction.definitions[factor])
        self.identities.sort(key=lambda identity: self.abstract_fact(identity).degree)
        self.facts = [*cited, *filter(None, bounds)]

    def prove_by_multiples(self) -> Theorem | None:
        """Prove the goal as a sum of facts times monomials of known sign. Equations take any monomial."""
        search = _MultipleSearch(self)
        for _ in range(MAX_ROUNDS):
            if search.add_columns() and (weights := search.find_exact_weights()) is not None:
                return self._derive_goal(search, weights)
        return None

    def find_residual(self) -> Polynomial:
        """Return the goal minus the closest combination of multiples of the facts."""
        search = _MultipleSearch(self)
        search.add_columns()
        return search.compute_residual(search.find_weights(search.columns))

    def build_statement(self) -> tuple[Statement, dict[Formula, Theorem]]:
        """Return the step in the abstract scalars, and a map from each hypothesis to the proof of its concrete form."""
        proofs = {self.abstraction.abstract_formula(fact.conclusion): fact for fact in (*self.facts, *self.identities)}
        for name, sign in self.nonnegative.items():
            proofs[Formula(Polynomial.from_variable(name), sign.conclusion.relation, 0)] = sign
        return Statement(proofs, Formula(self.target, self.goal.relation, 0)), proofs

    def prove_by_sdp(self, degree: int | None, is_plain: bool = True) -> Theorem | None:
        from sospf.prover.proving.search import find_proof

        statement, proofs = self.build_statement()
        if degree is None and is_plain:
            largest = max(formula.polynomial.degree for formula in (*proofs, statement.goal))
            degree = largest + largest % 2 + 2 * bool(proofs)
        theorem = find_proof(statement, degree, self.deadline)
        if theorem is None:
            check_deadline(self.deadline)
            return None
        substitution = self.abstraction.build_substitution()
        concrete = {substitution.apply_to_hypothesis(h): proofs[h] for h in proofs if h in theorem.hypotheses}
        return rules.restate(discharge_hypotheses(fold_gram_leaves(theorem), substitution, concrete), self.goal)

    def abstract_fact(self, fact: Theorem) -> Polynomial:
        return self.abstraction.abstract_term(fact.conclusion.difference)

    def _derive_goal(self, search: _MultipleSearch, weights: dict[Multiple, fmpq]) -> Theorem | None:
        multipliers: dict[int, Polynomial] = defaultdict(lambda: Polynomial({}))
        for (fact_index, monomial, sign), weight in weights.items():
            multipliers[fact_index] += Polynomial({monomial: sign * weight})
        parts, remainder = [], self.target
        for fact_index, multiplier in sorted(multipliers.items()):
            parts.append(self._multiply_fact(search.facts[fact_index], multiplier))
            remainder -= multiplier * self.abstract_fact(search.facts[fact_index])
        cofactors = search.quotient.compute_cofactors(remainder)
        total = add_theorems(parts + [self._multiply_fact(self.identities[k], q) for k, q in cofactors.items()])
        return rules.restate(total, self.goal) if self.goal.relation in (">=", total.conclusion.relation) else None

    def _multiply_fact(self, fact: Theorem, multiplier: Polynomial) -> Theorem:
        if multiplier.value == 1:
            return fact
        if fact.conclusion.relation == "=":
            return rules.scale(fact, self.abstraction.concretize_polynomial(multiplier))
        sign = self.signs.derive_sign(self.abstraction.concretize_polynomial(multiplier))
        assert sign is not None
        return sign if fact.rule == "number" and fact.arguments == (1,) else rules.multiply(sign, fact)


class _MultipleSearch:
    """Backward column generation: each multiple provides a required monomial, and its other monomials must cancel."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.quotient = Quotient([step.abstract_fact(identity) for identity in step.identities])
        self.facts = [rules.number(1), *step.facts, *[step.identities[k] for k in self.quotient.unused]]
        self.images = [self.quotient.reduce_polynomial(step.abstract_fact(fact)) for fact in self.facts]
        self.target = self.quotient.reduce_polynomial(step.target)
        self.columns: dict[Multiple, Polynomial] = {}
        self.frontier = _list_signed_monomials(self.target, True)
        self.seen = set(self.frontier)

    def add_columns(self) -> bool:
        """Add the multiples that provide the monomials of the frontier. Return whether the program is worth solving."""
        frontier, self.frontier, before = self.frontier, [], len(self.columns)
        for need in frontier:
            check_deadline(self.step.deadline)
            for multiple in self._iterate_multiples(*need):
                if multiple not in self.columns and len(self.columns) < MAX_MULTIPLES:
                    fact_index, monomial, sign = multiple
                    column = self.quotient.reduce_polynomial(self.images[fact_index] * Polynomial({monomial: sign}))
                    self.columns[multiple] = column
                    self.frontier += [new for new in _list_signed_monomials(column, False) if new not in self.seen]
                    self.seen.update(self.frontier)
        return len(self.columns) > before or not self.target

    def find_exact_weights(self) -> dict[Multiple, fmpq] | None:
        # A multiple is useless if it has a monomial that is not in the target and that no other multiple cancels.
        candidates, required = self.columns, set(_list_signed_monomials(self.target, True))
        while True:
            check_deadline(self.step.deadline)
            allowed = required.union(*[_list_signed_monomials(column, False) for column in candidates.values()])
            useful = {key: c for key, c in candidates.items() if allowed.issuperset(_list_signed_monomials(c, True))}
            if len(useful) == len(candidates):
                break
            candidates = useful
        weights = self.find_weights(candidates)
        return None if self.compute_residual(weights) else weights

    def find_weights(self, columns: dict[Multiple, Polynomial]) -> dict[Multiple, fmpq]:
        weights = find_nonnegative_weights(self.target, list(columns.values()), self.step.deadline)
        return {multiple: weights[index] for index, multiple in enumerate(columns) if index in weights}

    def compute_residual(self, weights: dict[Multiple, fmpq]) -> Polynomial:
        return self.target - Polynomial.from_sum(self.columns[key] * weight for key, weight in weights.items())

    def _iterate_multiples(self, required: Monomial, positive: bool) -> Iterable[Multiple]:
        for fact_index, (fact, image) in enumerate(zip(self.facts, self.images, strict=True)):
            is_equation = fact.conclusion.relation == "="
            # The slack of a strict goal must be positive, since no other part need be strict.
            strict = fact_index == 0 and self.step.goal.relation == ">"
            for monomial, value in image.terms.items() if is_equation or self.step.goal.relation != "=" else ():
                sign = 1 if (value > 0) == positive else -1
                factor = self._divide_monomial(required, monomial)
                if factor is not None and (is_equation or (sign > 0 and self._has_sign(factor, strict))):
                    yield fact_index, factor, sign

    def _has_sign(self, monomial: Monomial, strict: bool) -> bool:
        signs = self.step.nonnegative
        if strict:
            return all(name in signs and signs[name].conclusion.relation == ">" for name in monomial)
        return all(name in signs for name, exponent in Counter(monomial).items() if exponent % 2)

    def _divide_monomial(self, monomial: Monomial, divisor: Monomial) -> Monomial | None:
        remainder = list(monomial)
        for name in divisor:
            if name in remainder:
                remainder.remove(name)
            elif name in self.step.inverses:
                remainder.append(self.step.inverses[name])
            else:
                return None
        return tuple(sorted(remainder))


def _list_signed_monomials(polynomial: Polynomial, keep_signs: bool) -> list[SignedMonomial]:
    return [(monomial, bool(value > 0) == keep_signs) for monomial, value in polynomial.terms.items()]
