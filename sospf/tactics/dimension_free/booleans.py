"""Reduction of tensor monomials modulo w² = w, also under sums and under Ẽ, and its derivation in the kernel."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce

from sospf.kernel import Atom, Expectation, Index, Monomial, Polynomial, Symbol, Theorem, rules
from sospf.kernel.atoms import make_moment_atoms, rename_indices
from sospf.kernel.terms import get_scalar_symbol
from sospf.language.tensors import create_fresh_indices
from sospf.prover.syntactic_bound import SignProver
from sospf.rounding.derivation import add_theorems

from .monomials import collect_free_indices, flatten_monomial, monomial_to_term, sum_factors


class BooleanReducer:
    """Reduces by the Boolean constraints that `signs` knows. `moments` gives the reducer for the body of each Ẽ."""

    def __init__(self, signs: SignProver, moments: Mapping[Expectation, BooleanReducer]) -> None:
        self.signs, self.moments = signs, moments
        self.is_boolean_symbol: Callable[[Symbol], bool] = cache(self._is_boolean_symbol)
        self.reduce_monomial: Callable[[Monomial], Monomial] = cache(self._reduce_monomial)

    def is_boolean(self, atom: str) -> bool:
        """Return whether `atom` is an entry of a family whose entries are all Boolean."""
        if not isinstance(atom, Atom):
            return self.is_boolean_symbol(get_scalar_symbol(atom))
        return atom.kind == "symbol" and self.is_boolean_symbol(atom.head)

    def _is_boolean_symbol(self, symbol: Symbol) -> bool:
        entry = symbol[tuple(Index(f"generic{axis}", name) for axis, name in enumerate(symbol.sets))]
        return self.signs.derive_idempotence(entry) is not None

    def reduce_factors(self, factors: Sequence[str]) -> list[str]:
        """Remove the repetitions of Boolean factors from `factors`, which contain no sum."""
        reduced: list[str] = []
        for atom in factors:
            if isinstance(atom, Atom) and atom.kind == "expect" and atom.head in self.moments:
                reduced += make_moment_atoms(atom.head, self.moments[atom.head].reduce_factors(atom.factors))
            elif atom not in reduced or not self.is_boolean(atom):
                reduced.append(atom)
        return reduced

    def reduce_polynomial(self, polynomial: Polynomial) -> Polynomial:
        return Polynomial.from_terms((self.reduce_monomial(m), value) for m, value in polynomial.terms.items())

    def derive_reduction(self, polynomial: Polynomial) -> list[Theorem]:
        """Return equations whose sum is `polynomial` minus its reduced form."""
        equations = []
        for monomial, value in polynomial.terms.items():
            if self.reduce_monomial(monomial) != monomial:
                bound, factors = flatten_monomial(monomial)
                used_names = [index.name for index in collect_free_indices(monomial)]
                named = create_fresh_indices([index.set for index in bound], used_names)
                factors = rename_indices(factors, dict(zip(bound, named, strict=True)))
                equations.append(reduce(rules.sum_over, named, self._derive_product_reduction(factors, value)))
        return equations

    def _derive_product_reduction(self, factors: list[str], coefficient: object) -> Theorem:
        """Derive `coefficient`·(Π`factors` − its reduced form) = 0, one repetition at a time."""
        steps, pending = [], list(factors)
        done: list[str] = []
        while pending:
            atom = pending.pop()
            (reduced,) = self.reduce_factors([atom])
            if reduced != atom:
                assert isinstance(atom, Atom)
                inner = self.moments[atom.head]._derive_product_reduction(list(atom.factors), 1)
                steps.append((rules.expect(inner, atom.head), [*done, *pending]))
            elif atom in pending and self.is_boolean(atom):
                equation = self.signs.derive_idempotence(monomial_to_term([atom]))
                assert equation is not None
                pending.remove(atom)
                steps.append((equation, [*done, *pending]))
                pending.append(atom)
                continue
            done.append(reduced)
        return add_theorems([rules.scale(step, coefficient * monomial_to_term(rest)) for step, rest in steps])

    def _reduce_monomial(self, monomial: Monomial) -> Monomial:
        bound, factors = flatten_monomial(monomial)
        reduced = self.reduce_factors(factors)
        return monomial if reduced == factors else sum_factors(bound, reduced)
