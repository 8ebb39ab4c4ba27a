"""The facts of a dimension-free problem, prepared for instantiation at the free indices of a Gram block."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

from sospf.kernel import (
    Expectation,
    Formula,
    Index,
    Monomial,
    Polynomial,
    Substitution,
    Symbol,
    Term,
    Theorem,
    rules,
)
from sospf.prover.replay import apply_substitution
from sospf.prover.syntactic_bound import KnownFact, SignProver

from .booleans import BooleanReducer
from .denominators import clear_theorem
from .monomials import collect_free_indices, flatten_monomial, get_head, monomial_to_term, rename_monomial


@dataclass(frozen=True, eq=False)
class Premise:
    """`polynomial relation 0` for all values of `indices`. With a `vector`, it is a quadratic form in that."""

    fact: KnownFact
    indices: tuple[Index, ...]
    polynomial: Polynomial  # reduced, and with its denominators cleared
    relation: str
    vector: Symbol | None = None


class Instance(NamedTuple):
    """The premise with this `number` in its `Scope`, at the indices `labels`."""

    number: int
    labels: tuple[Index, ...]

    def rename_labels(self, names: Mapping[Index, Index]) -> Instance:
        return Instance(self.number, tuple(names.get(label, label) for label in self.labels))


class Scope:
    """The premises of the blocks under one `expectation`, or of those under no Ẽ if it is None.

    The indices in `fixed` are free in the goal or the hypotheses. `moments` has the reducer of each Ẽ's scope.
    """

    def __init__(
        self,
        facts: Sequence[KnownFact],
        fixed: frozenset[Index],
        expectation: Expectation | None = None,
        moments: Mapping[Expectation, BooleanReducer] | None = None,
    ) -> None:
        self.expectation, self.fixed = expectation, fixed
        usable = [fact for fact in facts if self._is_usable(fact)]
        self.signs = SignProver([fact for fact in usable if get_formula(fact).relation != "=" or _is_idempotence(fact)])
        self.reducer = BooleanReducer(self.signs, moments or {})
        symbols = {symbol for fact in usable if _is_idempotence(fact) for symbol in get_formula(fact).free_symbols}
        self.boolean_symbols = sorted(filter(self.reducer.is_boolean_symbol, symbols), key=lambda symbol: symbol.name)
        self.premises: list[Premise] = []
        self.equations: list[int] = []
        self.inequalities: list[int] = []
        self.forms: list[int] = []
        self.find_sign = cache(self._find_sign)
        self._get_sign_premise = cache(self._add_sign_premise)
        self.get_polynomial: Callable[[Instance], Polynomial] = cache(self._instantiate_polynomial)
        for fact in usable:
            self._add_fact(fact)

    def _find_sign(self, atom: str, complement: bool = False) -> Instance | None:
        """Return an instance that gives the sign of `atom`, or with `complement` that of 1 − `atom`."""
        labels = sorted(collect_free_indices([atom]) - self.fixed)
        formal = tuple(Index(f"formal{position}", label.set) for position, label in enumerate(labels))
        generic = rename_monomial((atom,), dict(zip(labels, formal, strict=True)))
        number = self._get_sign_premise(generic, formal, complement)
        return None if number is None else Instance(number, tuple(labels))

    def iterate_instances(self, numbers: Sequence[int], labels: Sequence[Index]) -> Iterator[Instance]:
        """Yield the instances of the premises `numbers` at `labels` and the fixed indices."""
        available = [*labels, *sorted(self.fixed)]
        for number in numbers:
            choices = [[label for label in available if label.set == i.set] for i in self.premises[number].indices]
            yield from (Instance(number, chosen) for chosen in product(*choices))

    def get_renaming(self, instance: Instance) -> dict[Index, Index]:
        return dict(zip(self.premises[instance.number].indices, instance.labels, strict=True))

    def derive_instance(self, instance: Instance, value: tuple[tuple[Index, ...], Term] | None = None) -> Theorem:
        """Return the theorem of `instance`. For a quadratic form, `value` is the family at which it is taken."""
        premise = self.premises[instance.number]
        renaming = {old: new for old, new in self.get_renaming(instance).items() if old != new}
        if isinstance(premise.fact, Theorem):
            theorem = apply_substitution(premise.fact, Substitution(indices=renaming))
        else:
            theorem = rules.assume(
                premise.fact, Substitution({premise.vector: value} if premise.vector else {}, renaming)
            )
        return clear_theorem(theorem, self.signs)

    def _is_usable(self, fact: KnownFact) -> bool:
        """Return whether the rule `expect` accepts a proof that depends on `fact`."""
        if self.expectation is None:
            return True
        hypotheses = fact.hypotheses if isinstance(fact, Theorem) else [fact]
        own = all(s.parameter or s in self.expectation.indeterminates for s in get_formula(fact).free_symbols)
        is_plain = not isinstance(fact, Theorem) or fact.plain
        return own and is_plain and all(h.parametric or h in self.expectation.system for h in hypotheses)

    def _add_fact(self, fact: KnownFact) -> None:
        formula = get_formula(fact)
        vector = find_quadratic_vector(formula)
        if formula.symbols and vector is None:
            return
        cleared = clear_theorem(fact if isinstance(fact, Theorem) else rules.assume(fact), self.signs)
        polynomial = self.reducer.reduce_polynomial(cleared.conclusion.polynomial)
        if not polynomial:
            return
        match list(polynomial.terms.items()):
            case [((atom,), value)] if value > 0 and formula.relation != "=" and not vector and self.find_sign(atom):
                return
        group = self.forms if vector else self.equations if formula.relation == "=" else self.inequalities
        group.append(len(self.premises))
        self.premises.append(
            Premise(fact, list_generic_indices(fact, self.fixed), polynomial, formula.relation, vector)
        )

    def _add_sign_premise(self, monomial: Monomial, formal: tuple[Index, ...], complement: bool) -> int | None:
        term = 1 - monomial_to_term(monomial) if complement else monomial_to_term(monomial)
        sign = self.signs.derive_sign(term) or (self.signs.derive_sign(-term) if term.op == "symbol" else None)
        if sign is None or not self._is_usable(sign) or not sign.indices <= {*formal, *self.fixed}:
            return None
        polynomial = self.reducer.reduce_polynomial(sign.conclusion.polynomial)
        self.premises.append(Premise(sign, formal, polynomial, sign.conclusion.relation))
        return len(self.premises) - 1

    def _instantiate_polynomial(self, instance: Instance) -> Polynomial:
        names, terms = self.get_renaming(instance), self.premises[instance.number].polynomial.terms
        return Polynomial.from_terms((rename_monomial(monomial, names), value) for monomial, value in terms.items())


def get_formula(fact: KnownFact) -> Formula:
    return fact.conclusion if isinstance(fact, Theorem) else fact


def list_generic_indices(fact: KnownFact, fixed: frozenset[Index]) -> tuple[Index, ...]:
    """Return the indices of `fact` that may be replaced by any others."""
    if isinstance(fact, Formula):
        return fact.indices
    return tuple(sorted(fact.indices.difference(fixed, *[hypothesis.free_indices for hypothesis in fact.hypotheses])))


def _is_idempotence(fact: KnownFact) -> bool:
    """Return whether the equation `fact` has the monomials w² and w, and no others."""
    monomials = sorted(get_formula(fact).polynomial.terms, key=len)
    return len(monomials) == 2 and monomials[1] == monomials[0] * 2


def find_quadratic_vector(formula: Formula) -> Symbol | None:
    """Return v if `formula` says that a quadratic form in the family v is nonnegative for all v."""
    if len(formula.symbols) != 1 or formula.relation != ">=" or formula.symbols[0].symmetric:
        return None
    (vector,) = formula.symbols
    counts = [Counter(map(get_head, flatten_monomial(monomial)[1])) for monomial in formula.polynomial.terms]
    return vector if vector.sets and all(count[vector] == 2 for count in counts) else None
