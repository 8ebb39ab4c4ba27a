"""Evaluate formulas at concrete data. Each sum of the normal form is a contraction of arrays."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product, repeat
from math import lcm
from operator import add

from flint import fmpq

from .arrays import Factor, RationalArray, Sizes, contract_factors, count_entries, gather_entries, reserve_entries
from .atoms import Atom, Index
from .errors import InputError, ProofError
from .grounding import format_entry_name
from .limits import MAX_TERMS, charge_work, check_limit, compute_word_cost
from .polynomial import Monomial, Polynomial
from .rules import satisfies_relation
from .terms import Exponent, Formula, Hypothesis, Symbol, get_scalar_symbol, iterate_subterms, require_names

Occurrence = tuple[Symbol, tuple[Index, ...]]  # an entry of a symbol


class Evaluator:
    """Evaluates formulas, given the `sizes` of the index sets and the `values` of the free symbols."""

    def __init__(self, sizes: Sizes, values: Mapping[Symbol, RationalArray]) -> None:
        self.sizes, self.values = dict(sizes), dict(values)
        require_names(*self.sizes)
        for name, size in self.sizes.items():
            if size < 1:
                raise InputError(f"the set {name} needs a size of 1 or more")
        for symbol, array in self.values.items():
            if isinstance(symbol, Exponent):
                raise InputError(f"the exponent {symbol.name} must be replaced by an integer first")
            if type(symbol) is not Symbol:  # A subclass may range over less than the reals.
                raise InputError(f"{symbol.name} is not a real variable, and cannot take a value")
            axes = self._create_axes(symbol)
            if type(array) is not RationalArray or array.shape != tuple(self.sizes[name] for name in symbol.sets):
                raise InputError(f"the value of {symbol.name} needs the shape ({', '.join(symbol.sets)})")
            # The normal form reorders the indices of a symmetric family.
            swapped = (*axes[:-2], *axes[:-3:-1]) if symbol.symmetric else axes
            if tuple(gather_entries(array.numerators, axes, swapped, self.sizes)) != array.numerators:
                raise InputError(f"{symbol.name} is symmetric, and its value is not")

    def is_determined(self, hypothesis: Hypothesis) -> bool:
        """Return whether `hypothesis` is a formula with no Ẽ, no free index, and a value for each free symbol."""
        return (
            isinstance(hypothesis, Formula)
            and not hypothesis.free_indices
            and hypothesis.free_symbols <= self.values.keys()
            and all(term.op != "expect" for term in iterate_subterms([hypothesis.difference]))
        )

    def evaluate_entries(self, polynomial: Polynomial, indices: Sequence[Index]) -> tuple[Sequence[int], int]:
        """Return the numerators of `polynomial` for all values of `indices`, and their positive denominator."""
        self._require_sizes(indices)
        terms, denominator = self._contract_terms(polynomial, indices, ())
        reserve_entries(indices, self.sizes, max((factor.bits for factor, _ in terms), default=0))
        total = [0] * count_entries(indices, self.sizes)
        for factor, _ in terms:
            entries = gather_entries(factor.entries, factor.indices, indices, self.sizes)
            total = list(map(add, total, entries, strict=True))
        return total, denominator

    def evaluate_forms(self, formula: Formula) -> list[Polynomial]:
        """Return left − right for all values of the bound indices, as polynomials in the bound symbols' entries."""
        self._require_sizes(formula.indices)
        terms, denominator = self._contract_terms(formula.polynomial, formula.indices, formula.symbols)
        form_count = count_entries(formula.indices, self.sizes)
        check_limit(form_count, MAX_TERMS, "the number of instances of a 'for all'")
        charge_work(8 * form_count)
        forms: list[dict[Monomial, int]] = [defaultdict(int) for _ in range(form_count)]
        for factor, occurrences in terms:
            axes = tuple(dict.fromkeys([*formula.indices, *(index for _, at in occurrences for index in at)]))
            reserve_entries(axes, self.sizes, factor.bits)
            charge_work(count_entries(axes, self.sizes) * (1 + len(occurrences) // 8))
            numbers = gather_entries(range(form_count), formula.indices, axes, self.sizes)
            coefficients = gather_entries(factor.entries, factor.indices, axes, self.sizes)
            names = [gather_entries(self._list_names(symbol), at, axes, self.sizes) for symbol, at in occurrences]
            monomials = zip(*names, strict=True) if names else repeat(())
            for number, coefficient, monomial in zip(numbers, coefficients, monomials, strict=False):
                if coefficient:
                    forms[number][tuple(sorted(monomial))] += coefficient
        return [Polynomial({monomial: fmpq(c, denominator) for monomial, c in form.items()}) for form in forms]

    def collect_obligations(self, hypotheses: Sequence[Hypothesis]) -> Iterator[Formula]:
        """Check the determined `hypotheses`, and yield their instances that are not constant in the bound symbols."""
        for number, formula in enumerate(hypotheses, 1):
            if not (isinstance(formula, Formula) and self.is_determined(formula)):
                continue
            if formula.symbols:
                forms = self.evaluate_forms(formula)
                yield from (Formula(form, formula.relation, 0) for form in forms if form.value is None)
                constants = [form.value for form in forms if form.value is not None]
            else:
                numerators, _ = self.evaluate_entries(formula.polynomial, formula.indices)
                constants = [fmpq(min(numerators)), fmpq(max(numerators))]  # Each relation holds on an interval.
            if not all(satisfies_relation(value, formula.relation) for value in constants):
                raise ProofError(f"hypothesis {number} does not hold at the data")

    def _contract_terms(
        self, polynomial: Polynomial, indices: Sequence[Index], bound: Sequence[Symbol]
    ) -> tuple[list[tuple[Factor, list[Occurrence]]], int]:
        """Return each term as a factor times entries of the `bound` symbols, and the terms' common denominator.

        A term is still to be summed over the indices of those entries, except for `indices`.
        """
        networks, denominator = [], 1
        for monomial, coefficient in polynomial.terms.items():
            factors: list[Factor] = []
            occurrences: list[Occurrence] = []
            summed: list[Index] = []
            for atom, at in _flatten_monomial(monomial, {index: index for index in indices}, summed):
                self._require_sizes(at)
                kind, head = (atom.kind, atom.head) if isinstance(atom, Atom) else ("symbol", get_scalar_symbol(atom))
                if kind == "symbol" and head in bound:
                    occurrences.append((head, at))
                elif kind == "symbol" and head in self.values:
                    factors.append(Factor(at, self.values[head].numerators, self.values[head].bits))
                    coefficient /= self.values[head].denominator
                elif kind == "delta":
                    reserve_entries(at, self.sizes, 1)
                    positions = range(self.sizes[at[0].set])
                    factors.append(Factor(at, [int(r == c) for r in positions for c in positions], 1))
                elif kind == "inverse" and isinstance(head, Polynomial):
                    coefficient /= self._evaluate_divisor(head, bound)
                else:
                    raise ProofError(f"{atom:.60} cannot be evaluated at the data")
                charge_work(compute_word_cost(coefficient.height_bits()))
            self._require_sizes(summed)
            kept = {index for _, at in occurrences for index in at}
            networks.append((factors, [index for index in summed if index not in kept], occurrences, coefficient))
            denominator = lcm(denominator, int(coefficient.q))
            charge_work(compute_word_cost(denominator.bit_length()) ** 2)
        terms, total_size = [], 0
        for factors, summed, occurrences, coefficient in networks:
            multiplier = int((coefficient * denominator).p)
            result = contract_factors([*factors, Factor((), [multiplier], multiplier.bit_length())], summed, self.sizes)
            total_size += len(result.entries)
            check_limit(total_size, 20 * MAX_TERMS, "the number of entries of the terms of a formula")
            terms.append((result, occurrences))
        return terms, denominator

    def _evaluate_divisor(self, divisor: Polynomial, bound: Sequence[Symbol]) -> fmpq:
        terms, denominator = self._contract_terms(divisor, (), bound)
        numerator = sum(factor.entries[0] for factor, _ in terms)
        if any(occurrences for _, occurrences in terms) or not numerator:
            raise ProofError("a denominator is 0 at the data, or contains a bound symbol")
        return fmpq(numerator, denominator)

    def _require_sizes(self, indices: Sequence[Index]) -> None:
        for index in indices:
            if index.set not in self.sizes:
                raise InputError(f"the set {index.set} needs a size")

    def _create_axes(self, symbol: Symbol) -> tuple[Index, ...]:
        axes = tuple(Index(str(axis), name) for axis, name in enumerate(symbol.sets))
        self._require_sizes(axes)
        return axes

    def _list_names(self, symbol: Symbol) -> list[str]:
        entry_count = count_entries(self._create_axes(symbol), self.sizes)
        check_limit(entry_count, MAX_TERMS, f"the number of entries of {symbol.name}")
        charge_work(4 * entry_count)
        return [format_entry_name(symbol, at) for at in product(*[range(self.sizes[name]) for name in symbol.sets])]


def _flatten_monomial(
    monomial: Monomial, renaming: Mapping[Index, Index], summed: list[Index]
) -> Iterator[tuple[str, tuple[Index, ...]]]:
    """Yield each factor under the sums of `monomial` with its indices, and append a fresh index per sum to `summed`."""
    for atom in monomial:
        if isinstance(atom, Atom) and atom.kind == "sum":
            summed.append(Index(f"?{len(summed)}", atom.indices[0].set))
            yield from _flatten_monomial(atom.factors, {**renaming, atom.indices[0]: summed[-1]}, summed)
        else:
            yield atom, tuple(renaming[index] for index in atom.indices) if isinstance(atom, Atom) else ()
