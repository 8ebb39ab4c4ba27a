"""Signs and constant lower bounds that follow from the syntax of a term and from facts about its subterms.

For example, 1 + 100·(y - x²)² + (1 - x)² has the bound 1. The prover and the tactics both use this module.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import product

from flint import fmpq

from sospf.kernel import (
    Exponent,
    Formula,
    Index,
    Polynomial,
    ProofError,
    Substitution,
    Term,
    Theorem,
    as_term,
    iterate_subterms,
    rules,
)
from sospf.language.exponents import is_even_power, split_even_part
from sospf.language.term_printer import normal_form_to_term
from sospf.rounding.derivation import add_theorems, multiply_theorems

from .induction import derive_by_induction, derive_exponent_bound, derive_power_sign

type KnownFact = Formula | Theorem
type Bound = tuple[Theorem, fmpq]  # a theorem that term - value >= 0, and the value

_ZERO = rules.number(0)
_MAX_IDEMPOTENT_SIZE = 16


def derive_syntactic_bound(term: Term) -> Bound | None:
    """Return a theorem that `term` - value >= 0 from no hypotheses, and the value; or None if the syntax gives none."""
    return SignProver([]).derive_bound(term)


def iterate_instances(fact: KnownFact, scope: Iterable[Index]) -> Iterator[Theorem]:
    """Yield each instance of `fact` whose free indices are all in `scope`."""
    available = sorted(scope)
    if isinstance(fact, Theorem):
        if fact.indices.issubset(available):
            yield fact
    elif fact.free_indices.issubset(available):
        for chosen in product(*[[index for index in available if index.set == bound.set] for bound in fact.indices]):
            renaming = {old: new for old, new in zip(fact.indices, chosen, strict=True) if old != new}
            yield rules.assume(fact, Substitution(indices=renaming))


class SignProver:
    """Derives signs of terms from `known` hypotheses and theorems. Each method returns None if it finds no proof."""

    def __init__(self, known: Sequence[KnownFact]) -> None:
        self.known = [fact for fact in known if isinstance(fact, Theorem) or not fact.symbols]
        self.derive_bound = cache(self._derive_bound)

    def derive_sign(self, term: Term) -> Theorem | None:
        """Derive `term` > 0 if possible, and otherwise `term` >= 0."""
        bound = self.derive_bound(term)
        return None if bound is None or bound[1] < 0 else _bound_to_sign(bound)

    def require_sign(self, term: Term) -> Theorem:
        """As `derive_sign`, but raise ProofError if there is no proof."""
        if (sign := self.derive_sign(term)) is None:
            raise ProofError(f"the sign of {term!r} does not follow from its syntax")
        return sign

    def derive_idempotence(self, term: Term) -> Theorem | None:
        """Derive term² - term = 0, for a Boolean entry, a Kronecker delta, a product of those, or 1 minus any."""
        if term.size > _MAX_IDEMPOTENT_SIZE or not (self.known or term.indices):
            return None
        gap = (term**2 - term).expanded
        if not gap:
            return rules.restate(_ZERO, term**2 == term)
        for fact in self._iterate_related_facts(term):
            if fact.conclusion.relation == "=" and fact.conclusion.polynomial in (gap, -gap):
                return fact if fact.conclusion.polynomial == gap else rules.scale(fact, -1)
        if any(part.op == "sum" for part in iterate_subterms([term])):
            return None
        for polynomial in (term.expanded, 1 - term.expanded):  # t and 1 - t have the same gap.
            match list(polynomial.terms.items()):
                case [((first, *rest), coefficient)] if rest and coefficient == 1:
                    a, b = (normal_form_to_term(Polynomial({atoms: 1})) for atoms in ((first,), tuple(rest)))
                    if (left := self.derive_idempotence(a)) and (right := self.derive_idempotence(b)):
                        return rules.add(rules.scale(left, b**2), rules.scale(right, a))
        return None

    def derive_reciprocal(self, denominator: Term) -> Theorem | None:
        """Derive d·(1/d) = 1 for d = `denominator`."""
        sign = self._derive_positivity(denominator) or self._derive_positivity(-denominator)
        return sign and rules.reciprocal(sign, denominator)

    def _derive_positivity(self, term: Term) -> Theorem | None:
        sign = self.derive_sign(term)
        return sign if sign and sign.conclusion.relation == ">" else None

    def _iterate_related_facts(self, term: Term) -> Iterator[Theorem]:
        for fact in self.known:
            if (fact.conclusion if isinstance(fact, Theorem) else fact).free_symbols == term.symbols:
                yield from iterate_instances(fact, term.indices)

    def _derive_bound(self, term: Term) -> Bound | None:
        if not term.symbols and (value := term.expanded.value) is not None:
            return _ZERO, value
        if term.op == "symbol" and isinstance(exponent := term.data[0], Exponent) and exponent.minimum:
            return derive_exponent_bound(exponent), fmpq(exponent.minimum)
        for fact in self._iterate_related_facts(term):
            slack = (term.expanded - fact.conclusion.polynomial).value
            if slack is not None and slack >= 0:
                return _bound_to_sign((fact, slack)), fmpq(0)
        if equation := self.derive_idempotence(term):
            return rules.add(rules.square(term), rules.scale(equation, -1)), fmpq(0)
        match term.op:
            case "polynomial":  # Each monomial becomes a product of symbols, only when it is reached.
                scalars = Substitution({symbol: symbol[()] for symbol in term.symbols})
                monomials = (as_term(Polynomial({monomial: c})) for monomial, c in term.data.terms.items())
                return self._bound_sum(map(scalars.apply_to_term, monomials))
            case "add":
                return self._bound_sum(term.args)
            case "mul" | "power":
                return self._bound_product(term)
            case "symbolic_power":
                return self._bound_symbolic_power(*term.args)
        try:
            sign = self._derive_operator_sign(term)
        except ProofError:  # The rule `expect` or `sum_over` does not apply to the proof for the argument.
            return None
        return None if sign is None else (sign, fmpq(0))

    def _derive_operator_sign(self, term: Term) -> Theorem | None:
        match term.op:
            case "symbol" if isinstance(term.data[0], Exponent):
                return derive_exponent_bound(term.data[0])
            case "gram":
                return rules.gram(term.args, term.data)
            case "sum" | "expect" if sign := self.derive_sign(term.args[0]):
                return (rules.sum_over if term.op == "sum" else rules.expect)(sign, term.data)
            case "inverse" if sign := self._derive_positivity(term.args[0]):
                return rules.divide(rules.add(rules.reciprocal(sign, term.args[0]), rules.number(1)), sign, term > 0)
        return None

    def _bound_sum(self, summands: Iterable[Term]) -> Bound | None:
        theorems, total = [], fmpq(0)
        for bound in map(self.derive_bound, summands):
            if bound is None:
                return None
            theorems.append(bound[0])
            total += bound[1]
        return add_theorems([theorem for theorem in theorems if theorem is not _ZERO] or [_ZERO]), total

    def _bound_symbolic_power(self, base: Term, power: Term) -> Bound | None:
        bound = self.derive_bound(base) if base.parametric else None
        if bound and bound[1] >= 1:
            excess, sign = _bound_to_sign((bound[0], bound[1] - 1)), _bound_to_sign(bound)
            theorem = derive_by_induction(
                lambda k: base**k >= 1,
                _ZERO,
                lambda _, hypothesis: rules.add(rules.multiply(sign, hypothesis), excess),
                power,
                context=[sign],
            )
            return theorem, fmpq(1)
        is_even, (half, rest) = is_even_power(power), split_even_part(power)
        if (base.parametric or not is_even) and (positive := self._derive_positivity(base)):
            return derive_power_sign(positive, base, power), fmpq(0)
        factors = [] if isinstance(half, int) and not half else [rules.square(base**half)]
        if not is_even:
            if (base_sign := self.derive_sign(base)) is None:
                return None
            factors.append(derive_power_sign(base_sign, base, rest))
        return multiply_theorems(factors), fmpq(0)

    def _bound_product(self, term: Term) -> Bound | None:
        bounds: list[Bound | None] = []
        for base, exponent in collect_factors(term):
            if (value := base.expanded.value) is not None:
                bounds.append((_ZERO, value**exponent))
            elif exponent > 1 and (exponent % 2 or base.parametric) and (sign := self._derive_positivity(base)):
                bounds += [(sign, fmpq(0))] * exponent
            else:
                if exponent > 1:
                    bounds.append((rules.square(base ** (exponent // 2) if exponent > 3 else base), fmpq(0)))
                if exponent % 2:
                    bounds.append(self.derive_bound(base))
        factors = [bound for bound in bounds if bound and bound[1] >= 0]
        if len(factors) < len(bounds):
            return None
        if all(value > 0 for _, value in factors):
            return reduce(_multiply_bounds, factors, (_ZERO, fmpq(1)))
        return multiply_theorems(list(map(_bound_to_sign, factors))), fmpq(0)


def _bound_to_sign(bound: Bound) -> Theorem:
    """From term - value >= 0 with value >= 0, derive the sign of the term."""
    excess, value = bound
    if not value:
        return excess
    return rules.number(value) if excess is _ZERO else rules.add(excess, rules.number(value))


def _multiply_bounds(first: Bound, second: Bound) -> Bound:
    """(a + s)·(b + t) - a·b = s·(b + t) + a·t, for positive bounds a and b with excesses s and t."""
    (s, a), (t, b) = first, second
    parts = [] if s is _ZERO else [rules.multiply(s, _bound_to_sign(second))]
    if t is not _ZERO:
        parts.append(t if a == 1 else rules.multiply(rules.number(a), t))
    return add_theorems(parts or [_ZERO]), a * b


def collect_factors(term: Term) -> list[tuple[Term, int]]:
    """Flatten nested products and powers into bases with distinct normal forms, and their exponents."""
    exponents: Counter[Polynomial] = Counter()
    bases: dict[Polynomial, Term] = {}
    pending = [(term, 1)]
    while pending:
        factor, exponent = pending.pop()
        if factor.op in ("mul", "power"):
            pending += [(part, exponent * (factor.data if factor.op == "power" else 1)) for part in factor.args]
        elif exponent:
            bases.setdefault(factor.expanded, factor)
            exponents[factor.expanded] += exponent
    return list(zip(bases.values(), exponents.values(), strict=True))
