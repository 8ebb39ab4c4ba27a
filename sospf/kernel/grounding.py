"""Instantiate symbolic terms at concrete sizes and data: sums are written out, and `p[i]` becomes the scalar `p[3]`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from .atoms import Index
from .errors import InputError
from .limits import MAX_TERMS, charge_work, check_limit
from .polynomial import Polynomial, to_rational
from .terms import Expectation, Exponent, Formula, Symbol, Term, as_term, get_scalar_symbol

Positions = Mapping[Index, int]


def format_entry_name(symbol: Symbol, position: Sequence[int]) -> str:
    """Return the name of the entry of `symbol` at the 0-based `position`. A symmetric pair is sorted."""
    if symbol.symmetric:
        position = (*position[:-2], *sorted(position[-2:]))
    return f"{symbol.name}[{','.join(map(str, position))}]" if position else symbol.name


class Grounding:
    """`sizes` maps each set to its size, and `values` maps scalars and entries (`format_entry_name`) to numbers."""

    def __init__(self, sizes: Mapping[str, int], values: Mapping[str, object]) -> None:
        self.sizes = dict(sizes)
        self.values = {name: to_rational(value) for name, value in values.items()}
        self._cache: dict[tuple[Any, ...], Term] = {}
        self._expectations: dict[Expectation, Expectation] = {}

    def iterate_positions(self, sets: Sequence[str]) -> Iterator[tuple[int, ...]]:
        for name in sets:
            if self.sizes.get(name, -1) < 0:
                raise InputError(f"the set {name} needs a size of 0 or more")
            check_limit(self.sizes[name], MAX_TERMS, f"the size of {name}")
        charge_work(8 * prod(self.sizes[name] for name in sets) + sum(self.sizes[name] for name in sets))
        return product(*[range(self.sizes[name]) for name in sets])

    def ground_symbols(self, symbols: Iterable[Symbol]) -> list[Symbol]:
        """Return the scalar entries of `symbols`."""
        scalars = (
            self._make_scalar(format_entry_name(s, at), s) for s in symbols for at in self.iterate_positions(s.sets)
        )
        return list(dict.fromkeys(scalars))

    def ground_formula(
        self, formula: Formula, at: Positions | None = None, kept: Iterable[Symbol] = ()
    ) -> list[Formula]:
        """One formula for each value of the bound indices. Bound symbols stay bound, entry by entry."""
        bound, entries = frozenset((*formula.symbols, *kept)), self.ground_symbols(formula.symbols)
        instances = []
        for position in self.iterate_positions([index.set for index in formula.indices]):
            bound_at = {**(at or {}), **dict(zip(formula.indices, position, strict=True))}
            left, right = (
                self.ground_term(formula.left, bound_at, bound),
                self.ground_term(formula.right, bound_at, bound),
            )
            instances.append(Formula(left, formula.relation, right, (), entries))
        return instances

    def ground_expectation(self, expectation: Expectation) -> Expectation:
        if expectation not in self._expectations:
            symbols = expectation.indeterminates
            system = [
                instance for formula in expectation.system for instance in self.ground_formula(formula, {}, symbols)
            ]
            self._expectations[expectation] = Expectation(
                expectation.name, expectation.degree, self.ground_symbols(symbols), system
            )
        return self._expectations[expectation]

    def ground_term(self, term: Term, at: Positions | None = None, kept: frozenset[Symbol] = frozenset()) -> Term:
        """Ground `term` with its free indices at the positions `at`. Symbols in `kept` are bound, and take no value."""
        at, kept = at or {}, kept & term.symbols
        for index in term.indices:
            if not 0 <= at.get(index, -1) < self.sizes.get(index.set, 0):
                raise InputError(f"the index {index.name} needs a position within the size of {index.set}")
        key = (term, kept, *[at[index] for index in term.indices])
        if key not in self._cache:
            self._cache[key] = self._ground_node(term, at, kept)
        return self._cache[key]

    def _ground_node(self, term: Term, at: Positions, kept: frozenset[Symbol]) -> Term:
        match term.op:
            case "polynomial":
                names = [s.name for s in term.symbols - kept if s.name in self.values]
                return as_term(
                    term.data.substitute({name: Polynomial.from_constant(self.values[name]) for name in names})
                )
            case "symbol":
                symbol, indices = term.data
                if isinstance(symbol, Exponent):
                    raise InputError(f"the exponent {symbol.name} must be replaced by an integer first")
                name = format_entry_name(symbol, [at[index] for index in indices])
                if name in self.values and symbol not in kept:
                    return as_term(self.values[name])
                return as_term(self._make_scalar(name, symbol))
            case "delta":
                return as_term(int(at[term.data[0]] == at[term.data[1]]))
            case "expect":
                return self._ground_expectation_term(term, at, kept)
            case "sum":
                parts = [
                    self.ground_term(term.args[0], {**at, term.data: k}, kept)
                    for (k,) in self.iterate_positions([term.data.set])
                ]
                result = Term("add", parts)
            case _:
                result = Term(term.op, [self.ground_term(arg, at, kept) for arg in term.args], term.data)
        is_number = not result.symbols and all(arg.op == "polynomial" for arg in result.args)
        return as_term(result.expanded) if is_number and result.expanded.value is not None else result

    def _make_scalar(self, name: str, symbol: Symbol) -> Symbol:
        return get_scalar_symbol(name, (), symbol.parameter)

    def _ground_expectation_term(self, term: Term, at: Positions, kept: frozenset[Symbol]) -> Term:
        return self.ground_expectation(term.data)(
            self.ground_term(term.args[0], at, kept.union(term.data.indeterminates))
        )


class PointModel(Grounding):
    """A grounding in which every Ẽ is evaluation at the point: a pseudo-expectation of any system that holds there."""

    def _make_scalar(self, name: str, symbol: Symbol) -> Symbol:
        # Only truth matters here, so bound parameters may as well be symbols.
        return get_scalar_symbol(name)

    def _ground_expectation_term(self, term: Term, at: Positions, kept: frozenset[Symbol]) -> Term:
        value = self.ground_term(term.args[0], at, kept)
        for name in {symbol.stem for symbol in value.symbols} & {symbol.stem for symbol in term.data.indeterminates}:
            raise InputError(f"{name} needs a value")
        return value
