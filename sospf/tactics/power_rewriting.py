"""Rewrite symbolic powers into a canonical form, with proof. The kernel itself knows no law of powers.

The canonical form of f^(at + b) is an integer power of f times a product of *basic powers* g^(t − m) and their
reciprocals. Here m is the minimum of t, and g is −1, 0, a prime, or a factor of f with no numerical or monomial factor.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache, reduce
from operator import and_

from flint import fmpq, fmpz

from sospf.algebra.polynomials import compute_content
from sospf.kernel import (
    Exponent,
    Formula,
    Index,
    Polynomial,
    ProofError,
    Term,
    Theorem,
    as_degree,
    as_term,
    iterate_subterms,
    make_inverse,
    rules,
)
from sospf.kernel.degrees import evaluate_at_minimum, get_slopes
from sospf.language.exponents import get_exponent, normalize_power
from sospf.language.term_printer import normal_form_to_term
from sospf.prover.induction import derive_by_induction
from sospf.prover.syntactic_bound import SignProver

type Rewrite = tuple[Term, Theorem | None]  # a term, and a proof of old − new = 0 unless their normal forms are equal
type Factor = tuple[Term, int]

_PRIME_SEARCH_BITS = 16  # Larger prime factors of a number need not be separated.


def derive_power_facts(formulas: list[Formula], signs: SignProver, scope: frozenset[Index]) -> Iterator[Theorem]:
    """Derive t ≥ m for each exponent in `formulas`, gᵉ ≥ 1 if g ≥ 1, and g·gᵉ = g if g is Boolean."""
    subterms = iterate_subterms(formula.difference for formula in formulas)
    terms = [term for term in subterms if term.op == "symbolic_power" or get_exponent(term)]
    for term in {term.expanded: term for term in terms if term.indices <= scope}.values():
        if (bound := signs.derive_bound(term)) and bound[1] > 0:
            yield bound[0]
        elif term.args and (idempotence := signs.derive_idempotence(term.args[0])):
            yield _derive_boolean_power(idempotence, *term.args)


def _derive_boolean_power(idempotence: Theorem, base: Term, power: Term) -> Theorem:
    return derive_by_induction(
        lambda k: base * base**k == base,
        rules.number(0),
        lambda _, hypothesis: rules.add(rules.scale(hypothesis, base), idempotence),
        power,
        context=[idempotence],
    )


class PowerRewriter:
    """Rewrites terms. `signs` shows that denominators are positive, and chooses between a factor and its negative."""

    def __init__(self, signs: SignProver) -> None:
        self.signs = signs
        self.rewrite_term = cache(self._rewrite_term)

    def rewrite_goal(self, goal: Formula) -> tuple[Formula, Theorem | None]:
        """Return the canonical `goal`, and the equation to add to its proof to obtain a proof of `goal`."""
        term, equation = self.rewrite_term(goal.difference)
        return goal if term is goal.difference else Formula(term, goal.relation, 0), equation

    def rewrite_fact(self, fact: Theorem) -> Theorem:
        """Return a theorem whose conclusion is the canonical form of that of `fact`."""
        formula, equation = self.rewrite_goal(fact.conclusion)
        if formula is fact.conclusion:
            return fact
        return rules.restate(fact if equation is None else rules.add(fact, rules.scale(equation, -1)), formula)

    def restate_fact(self, fact: Theorem, goal: Formula) -> Theorem:
        """Conclude `goal`, which has the canonical form of the conclusion of `fact`."""
        _, equation = self.rewrite_goal(goal)
        canonical = self.rewrite_fact(fact)
        return rules.restate(canonical if equation is None else rules.add(canonical, equation), goal)

    def _rewrite_term(self, term: Term) -> Rewrite:
        if not any(isinstance(symbol, Exponent) for symbol in term.symbols):
            return term, None
        if term.op == "symbolic_power":
            return self._rewrite_power(term)
        if term.op not in ("add", "mul", "power", "sum", "expect", "inverse"):
            return term, None
        parts = [self.rewrite_term(arg) for arg in term.args]
        if all(new is old for (new, _), old in zip(parts, term.args, strict=True)):
            return term, None
        rewritten = Term(term.op, [new for new, _ in parts], term.data)
        if all(equation is None for _, equation in parts):
            return rewritten, None
        try:
            equation = self._derive_congruence(term, rewritten, parts)
        except ProofError:  # A denominator has no known sign, or the equation is beyond the degree of an Ẽ.
            return term, None
        return rewritten, rules.restate(equation, term == rewritten)

    def _derive_congruence(self, old: Term, new: Term, parts: list[Rewrite]) -> Theorem:
        """Derive `old` = `new` from the equations in `parts` between their arguments."""
        equations = {position: equation for position, (_, equation) in enumerate(parts) if equation is not None}
        match old.op:
            case "add":
                return rules.add(*equations.values())
            case "mul":
                cofactors = {k: Term("mul", (*new.args[:k], *old.args[k + 1 :])) for k in equations}
                return rules.add(*[rules.scale(equation, cofactors[k]) for k, equation in equations.items()])
            case "power":
                summands = [old.args[0] ** k * new.args[0] ** (old.data - 1 - k) for k in range(old.data)]
                return rules.scale(equations[0], Term("add", summands))
            case "sum":
                return rules.sum_over(equations[0], old.data)
            case "expect":
                return rules.expect(equations[0], old.data)
        first, second = (rules.reciprocal(self.signs.require_sign(d), d) for d in (*old.args, *new.args))
        return rules.add(rules.scale(first, new), rules.scale(second, -old), rules.scale(equations[0], -old * new))

    def _rewrite_power(self, term: Term) -> Rewrite:
        base, degree = term.args[0], as_degree(term.args[1])
        least, slopes = evaluate_at_minimum(degree), sorted(get_slopes(degree).items(), key=lambda pair: pair[0].name)
        parts = [self._split_power(base, slope, normalize_power(as_term(t) - t.minimum)) for t, slope in slopes]
        old = Term("mul", [old for old, _ in parts])
        new = Term("mul", [new for _, (new, _) in parts])
        rest, rewrites = base**least, [rewrite for _, rewrite in parts]
        if all(equation is None for _, equation in rewrites):
            return new * rest, None
        equation = rules.scale(self._derive_congruence(old, new, rewrites), rest)
        return new * rest, rules.restate(equation, term == new * rest)

    def _split_power(self, base: Term, slope: int, power: Term) -> tuple[Term, Rewrite]:
        """Return (`base`^`power`)^`slope`, and its rewriting as a product of basic powers."""
        factors = self._collect_factors(base, slope)

        def build_product(k: Term) -> Term:
            return Term("mul", [(factor**k) ** count for factor, count in factors])

        old, product = (base**power) ** slope, build_product(power)
        equations = []
        if old.expanded != product.expanded:
            equations.append(
                derive_by_induction(
                    lambda k: (base**k) ** slope == build_product(k),
                    rules.number(0),
                    lambda _, hypothesis: rules.scale(hypothesis, base**slope),
                    power,
                )
            )
        parts = [self._rewrite_reciprocal_power(factor, count, power) for factor, count in factors]
        new = Term("mul", [part for part, _ in parts])
        if any(equation is not None for _, equation in parts):
            equations.append(self._derive_congruence(product, new, parts))
        return old, (new, rules.add(*equations) if equations else None)

    def _rewrite_reciprocal_power(self, factor: Term, count: int, power: Term) -> Rewrite:
        """Rewrite (`factor`^`power`)^`count`, with 1/dᵉ for (1/d)ᵉ if `factor` is 1/d with d positive."""
        old, value = factor**power, factor.expanded.value
        d = factor.args[0] if factor.op == "inverse" else as_term(1 / value) if value and 0 < value < 1 else None
        sign = None if d is None else self.signs.derive_sign(d)
        if d is None or sign is None or sign.conclusion.relation != ">":
            return old**count, None
        unit = rules.reciprocal(sign, d)
        product = derive_by_induction(
            lambda k: factor**k * d**k == 1,
            rules.number(0),
            lambda _, hypothesis: rules.add(rules.scale(hypothesis, factor * d), unit),
            power,
            context=[sign],
        )
        inverse, reciprocal = make_inverse(d**power), rules.reciprocal(self.signs.require_sign(d**power), d**power)
        new, rest = self.rewrite_term(inverse)
        equation = rules.add(rules.scale(product, inverse), rules.scale(reciprocal, -old), *filter(None, [rest]))
        return new**count, self._derive_congruence(old**count, new**count, [(new, equation)])

    def _collect_factors(self, base: Term, multiplicity: int) -> list[Factor]:
        """Return factors with distinct normal forms, whose product has the normal form of `base`^`multiplicity`."""
        constant, counts, terms = fmpq(1), Counter[Polynomial](), dict[Polynomial, Term]()
        for factor, count in self._iterate_factors(base, multiplicity):
            if (value := factor.expanded.value) is not None:
                constant *= value**count
            elif count:
                terms.setdefault(factor.expanded, factor)
                counts[factor.expanded] += count
        if not constant:
            return [(as_term(0), 1)]
        numbers = [(fmpq(-1), 1)] * (constant < 0)
        numbers += [(fmpq(prime), count) for prime, count in _factor_integer(abs(constant.p))]
        numbers += [(1 / fmpq(prime), count) for prime, count in _factor_integer(constant.q)]
        return [(as_term(number), count) for number, count in numbers] + [(terms[f], counts[f]) for f in terms]

    def _iterate_factors(self, term: Term, count: int) -> Iterator[Factor]:
        """Split `term` by its syntax where possible, since signs are derived from syntax."""
        if term.op in ("mul", "power") or (term.op == "add" and len(term.args) == 1):
            for part in term.args:
                yield from self._iterate_factors(part, count * term.data if term.op == "power" else count)
            return
        polynomial = term.expanded
        if polynomial.value is not None:
            yield term, count
            return
        common = reduce(and_, map(Counter, polynomial.terms))
        if common.total() > (len(polynomial.terms) == 1):
            rest = Polynomial({tuple((Counter(m) - common).elements()): c for m, c in polynomial.terms.items()})
            for factor in (rest, *map(Polynomial.from_variable, common.elements())):
                yield from self._iterate_factors(normal_form_to_term(factor), count)
            return
        content = compute_content(polynomial.terms.values()) * self._choose_sign(term)
        yield as_term(content), count
        yield term if content == 1 else (1 / content) * term, count

    def _choose_sign(self, term: Term) -> int:
        """Return the sign that makes `term` provably nonnegative, or else its first coefficient positive."""
        for sign, candidate in ((1, term), (-1, -term)):
            if self.signs.derive_sign(candidate) is not None:
                return sign
        return 1 if term.expanded.terms[min(term.expanded.terms)] > 0 else -1


def _factor_integer(number: fmpz) -> list[tuple[fmpz, int]]:
    return [(prime, int(count)) for prime, count in number.factor_smooth(_PRIME_SEARCH_BITS)]
