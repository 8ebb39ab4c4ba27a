"""The pseudo-expectation that the tensors of a solved moment system define. These are floats, and prove nothing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, permutations
from typing import Any

import numpy as np

from sospf.algebra.arrays import FloatArray
from sospf.compiler.expectation import PseudoExpectation
from sospf.compiler.gram_program import create_missing_moment_error
from sospf.compiler.moment_system import MomentSystem, MomentTensor
from sospf.kernel import Index, InputError, Monomial, Polynomial, Symbol, format_entry_name
from sospf.kernel.atoms import Atom
from sospf.language.system import get_entry_names
from sospf.language.tensors import Tensor, symbols_of

type Factor = tuple[str, tuple[Any, ...]]  # The name of a family, and an index or a position for each axis.
type _Row = tuple[str, tuple[Index, ...], list[Factor]]  # An unknown, its indices, and the factors of its monomial.


class MomentTable:
    """Finds the entries of the unknowns that hold given moments."""

    def __init__(self, moment_system: MomentSystem) -> None:
        self.sizes = moment_system.system.sizes
        self.symbols: dict[str, Symbol] = {}
        self._rows: list[_Row] = []
        unknowns = {symbol.name: symbol for symbol in moment_system.unknowns}
        diagonals: list[_Row] = []
        for moment in moment_system.moments:
            self.symbols |= {symbol.name: symbol for symbol in moment.monomial.symbols}
            if moment.symbol.name in unknowns and (factors := _list_factors(moment)) is not None:
                self._rows.append((moment.symbol.name, moment.indices, factors))
                diagonals += _iterate_diagonals(moment.symbol.name, moment.indices, factors, moment.booleans)
        self._rows += diagonals
        for name in unknowns.keys() - self.symbols.keys():  # An unknown is also its own first moment.
            indices = tuple(Index(f"k{axis}", size) for axis, size in enumerate(unknowns[name].sets))
            self.symbols[name] = unknowns[name]
            self._rows.append((name, indices, [(name, indices)]))

    def get_symbol(self, variables: Any) -> Symbol | None:
        """Return the family that `variables` is or names, or None if it is a list of entries."""
        if isinstance(variables, Tensor) and not all(isinstance(axis, int) for axis in variables.axes):
            variables = symbols_of(variables)[0].name
        return self.symbols.get(variables) if isinstance(variables, str) else None

    def locate_product(self, factors: Sequence[Factor]) -> tuple[str, tuple[Any, ...]] | None:
        """Return the unknown and the position that hold Ẽ of the product of `factors`. Positions may be arrays."""
        for name, indices, pattern in self._rows:
            if sorted(family for family, _ in pattern) != sorted(family for family, _ in factors):
                continue
            for ordered in permutations(factors):
                if any(left[0] != right[0] for left, right in zip(pattern, ordered, strict=True)):
                    continue
                pairs = [p for a, b in zip(pattern, ordered, strict=True) for p in zip(a[1], b[1], strict=True)]
                positions = dict(pairs)
                if all(np.array_equal(positions[index], position) for index, position in pairs):
                    return name, tuple(positions[index] for index in indices)
        return None

    def locate_families(self, *symbols: Symbol) -> tuple[str, tuple[Any, ...]] | None:
        """Like `locate_product`, for the outer product of whole families."""
        grids = iter(np.ix_(*(np.arange(self.sizes[axis]) for symbol in symbols for axis in symbol.sets)))
        return self.locate_product([(symbol.name, tuple(next(grids) for _ in symbol.sets)) for symbol in symbols])

    def locate_monomial(self, monomial: Monomial) -> tuple[str, tuple[Any, ...]] | None:
        """Like `locate_product`, for a product of scalar names such as `p[3]`."""
        factors: list[tuple[str, tuple[int, ...]]] = []
        for name in monomial:
            stem, _, suffix = name.partition("[")
            symbol = self.symbols.get(stem)
            if symbol is None or not symbol.sets:
                factors.append((name, ()))
                continue
            position = tuple(map(int, suffix[:-1].split(","))) if suffix else ()
            shape = [self.sizes[axis] for axis in symbol.sets]
            if len(position) != len(shape) or any(at >= size for at, size in zip(position, shape, strict=True)):
                return None
            factors.append((stem, position))
        return self.locate_product(factors)

    def list_entry_names(self) -> list[str]:
        """Return the scalar names of the original variables and of the auxiliary unknowns."""
        moments = {name for name, _, factors in self._rows if factors[0][0] != name}
        symbols = (s for s in self.symbols.values() if s.name not in moments and self.sizes.keys() >= set(s.sets))
        return [format_entry_name(s, at) for s in symbols for at in np.ndindex(*(self.sizes[a] for a in s.sets))]


def _iterate_diagonals(
    name: str, indices: tuple[Index, ...], factors: list[Factor], booleans: frozenset[str]
) -> Iterator[_Row]:
    """Yield the moments of lower degree that an unknown holds where two Boolean factors coincide."""
    for first, second in combinations(factors, 2):
        if first[0] == second[0] and first[0] in booleans:
            merged = dict(zip(second[1], first[1], strict=True))
            row = name, tuple(merged.get(i, i) for i in indices), [factor for factor in factors if factor is not second]
            yield row
            yield from _iterate_diagonals(*row, booleans)


def _list_factors(moment: MomentTensor) -> list[Factor] | None:
    """Return the factors of the moment's monomial, or None if it is no plain product of variables."""
    terms = moment.monomial.expanded.terms
    if list(terms.values()) != [1]:
        return None
    factors: list[Factor] = []
    for atom in next(iter(terms)):
        if isinstance(atom, Atom) and atom.kind != "symbol":
            return None
        factors.append((atom.head.name, atom.indices) if isinstance(atom, Atom) else (atom, ()))
    return factors


class TensorExpectation(PseudoExpectation):
    """A linear functional on the monomials of a moment system. `tensors` maps each unknown's name to its value."""

    def __init__(self, moment_system: MomentSystem, tensors: Mapping[str, FloatArray]) -> None:
        self.tensors, self._table = dict(tensors), MomentTable(moment_system)
        self._reader = moment_system.system.read_polynomial

    @cached_property
    def moments(self) -> dict[Monomial, float]:
        raise InputError("the moments of a moment system are arrays: use tensors, mean or second_moments")

    def mean(self, variables: Any) -> FloatArray:
        symbol = self._table.get_symbol(variables)
        if symbol is not None and (found := self._table.locate_families(symbol)):
            return np.asarray(self.tensors[found[0]][found[1]])
        return super().mean(variables)

    def second_moments(self, variables: Any) -> FloatArray:
        symbol = self._table.get_symbol(variables)
        if symbol is not None and (found := self._table.locate_families(symbol, symbol)):
            side = int(np.prod([self._table.sizes[axis] for axis in symbol.sets]))
            return np.reshape(self.tensors[found[0]][found[1]], (side, side))
        return super().second_moments(variables)

    def completion(self, variables: Any) -> FloatArray:
        return self.second_moments(variables)

    def condition(self, variable: object) -> PseudoExpectation:
        raise InputError(f"cannot condition on {variable}: a moment system holds only the moments that it constrains")

    def evaluate_products(self, left: Sequence[Any], right: Sequence[Any]) -> FloatArray:
        first, second = ([self._read_element(element) for element in side] for side in (left, right))
        products = (a * b for a in first for b in second)
        return self._evaluate_polynomials(products, strict=False).reshape(len(left), len(right))

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}{list(np.shape(value)) or ''}" for name, value in self.tensors.items())
        return f"<pseudo-expectation with the moment tensors {shapes}>"

    def _get_entry_names(self, variables: Any) -> np.ndarray:
        return get_entry_names(variables, self._table.list_entry_names())

    def _evaluate_polynomials(self, polynomials: Iterable[Polynomial], strict: bool = True) -> FloatArray:
        def evaluate_monomial(monomial: Monomial) -> float:
            if not monomial:
                return 1.0
            if found := self._table.locate_monomial(monomial):
                return float(self.tensors[found[0]][found[1]])
            if strict:
                raise create_missing_moment_error(monomial)
            return np.nan

        sums = (sum(float(c) * evaluate_monomial(m) for m, c in polynomial.terms.items()) for polynomial in polynomials)
        return np.fromiter(sums, float)
