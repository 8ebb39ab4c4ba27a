"""Monomials in the bound variables of a formula, as integer arrays, and the Gram basis of a form in them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, combinations_with_replacement, product
from math import comb, factorial, prod

import numpy as np
from scipy.sparse import csr_array

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.compiler.bases import compute_newton_bases
from sospf.compiler.report import MAX_BLOCK
from sospf.kernel import LimitError, Monomial, Symbol, format_entry_name
from sospf.sdp.operator_problem import GramMap


def number_entries(shape: Sequence[int], is_symmetric: bool) -> IntArray:
    """Return the array that numbers the distinct entries of a tensor from 0."""
    if not is_symmetric:
        return np.arange(prod(shape)).reshape(shape)
    side = shape[-1]
    low, high = np.minimum.outer(*[np.arange(side)] * 2), np.maximum.outer(*[np.arange(side)] * 2)
    offsets = np.arange(prod(shape[:-2])).reshape(*shape[:-2], 1, 1) * (side * (side + 1) // 2)
    return offsets + low * (2 * side - low - 1) // 2 + high


def multiply_monomial_lists(left: IntArray, right: IntArray) -> IntArray:
    """Return each product of a row of `left` and a row of `right`, in row-major order."""
    return np.hstack([np.repeat(left, len(right), axis=0), np.tile(right, (len(left), 1))])


class BoundVariables:
    """Numbers the entries of the bound `symbols` from 1. A monomial is a row of such numbers, where 0 stands for 1."""

    def __init__(self, symbols: Sequence[Symbol], sizes: Mapping[str, int], degree: int) -> None:
        self.degree = degree
        self.numbers: dict[str, IntArray] = {}
        self.names, self._families = [""], [0]
        for family, symbol in enumerate(symbols, 1):
            shape = [sizes[axis] for axis in symbol.sets]
            self.numbers[symbol.name] = len(self.names) + number_entries(shape, symbol.symmetric)
            names = dict.fromkeys(format_entry_name(symbol, position) for position in np.ndindex(*shape))
            self.names += names
            self._families += [family] * len(names)
        if len(self.names) ** degree >= 2**63:
            raise LimitError(f"a form of degree {degree} in {len(self.names) - 1:,} variables is too large")

    def encode_monomials(self, monomials: IntArray) -> IntArray:
        """Return an integer key for each monomial. The key of a product does not depend on the order of its factors."""
        descending = -np.sort(-monomials, axis=1)[:, : self.degree]
        return descending @ len(self.names) ** np.arange(descending.shape[1])

    def compute_degrees(self, keys: IntArray) -> IntArray:
        """Return the degree in each family of the monomials with these `keys`."""
        numbers = keys[:, None] // len(self.names) ** np.arange(self.degree) % len(self.names)
        degrees: IntArray = (np.array(self._families)[numbers, None] == np.arange(1, len(self.numbers) + 1)).sum(axis=1)
        return degrees

    def build_basis(self, patterns: Collection[Monomial]) -> tuple[IntArray, FloatArray]:
        """Return the Gram basis of a form whose terms are products of the families that `patterns` name.

        The second array weights each monomial so that the basis z has ‖z‖² = ‖v‖^2k, whatever the orientation of v.
        """
        halves = [Counter(half) for half in compute_newton_bases(patterns)[0]]
        entries = {name: np.unique(numbers).tolist() for name, numbers in self.numbers.items()}
        side = sum(prod(comb(len(entries[name]) + k - 1, k) for name, k in half.items()) for half in halves)
        if side > MAX_BLOCK:
            raise LimitError(f"the relaxation is too large: a Gram block has {side:,} rows, over {MAX_BLOCK:,}")
        copies = Counter(number for numbers in self.numbers.values() for number in numbers.ravel().tolist())
        basis = np.zeros((side, self.degree // 2), dtype=np.int64)
        weights: list[float] = []
        for half in halves:
            for parts in product(*(combinations_with_replacement(entries[name], k) for name, k in half.items())):
                monomial = list(chain(*parts))
                basis[len(weights), : len(monomial)] = monomial
                orderings = prod(map(factorial, half.values())) / prod(map(factorial, Counter(monomial).values()))
                weights.append(orderings * prod(copies[number] for number in monomial))
        return basis, np.sqrt(weights)


class FormRows:
    """The rows of a constraint: one for each monomial in `monomial_lists` or in the square of the Gram `basis`."""

    def __init__(
        self, variables: BoundVariables, monomial_lists: Sequence[IntArray], basis: IntArray, weights: FloatArray
    ) -> None:
        self._variables, self.basis_weights = variables, weights
        self.basis = [tuple(sorted(variables.names[k] for k in monomial if k)) for monomial in basis.tolist()]
        products = variables.encode_monomials(multiply_monomial_lists(basis, basis))
        self.keys = np.unique(np.concatenate([products, *map(variables.encode_monomials, monomial_lists)]))
        rows, products_weights = np.searchsorted(self.keys, products), np.outer(weights, weights)
        norms = np.sqrt(np.bincount(rows, products_weights.ravel() ** 2, len(self.keys)))
        self._scales = 1 / np.where(norms > 0, norms, 1.0)
        rows = rows.reshape(products_weights.shape)
        self.gram = GramMap(rows, products_weights * self._scales[rows], variables.compute_degrees(self.keys))

    def build_scatter(self, monomials: IntArray) -> csr_array:
        """Return the matrix that maps coefficients of `monomials` to rows."""
        rows = np.searchsorted(self.keys, self._variables.encode_monomials(monomials))
        return csr_array((self._scales[rows], rows, np.arange(len(rows) + 1)), (len(rows), len(self.keys)))
