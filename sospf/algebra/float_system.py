"""Polynomials in floating point: values and derivatives at many points at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from sospf.algebra.arrays import FloatArray, IntArray, to_floats
from sospf.kernel import Polynomial


@dataclass(frozen=True)
class _Terms:
    """One row a term: coefficient · Π x[variables]^exponents, of the polynomial `owners`, to be added into `cells`."""

    coefficients: FloatArray
    variables: IntArray
    exponents: IntArray
    owners: IntArray
    cells: IntArray

    def differentiate_terms(self, count: int) -> _Terms:
        """The terms of all first derivatives, with the variable as a further last axis of the cells."""
        term, slot = np.nonzero(self.exponents)
        exponents = self.exponents[term]
        coefficients = self.coefficients[term] * exponents[np.arange(len(term)), slot]
        exponents[np.arange(len(term)), slot] -= 1
        cells = self.cells[term] * count + self.variables[term, slot]
        return _Terms(coefficients, self.variables[term], exponents, self.owners[term], cells)

    def at(self, points: FloatArray) -> FloatArray:
        """The value of each term, one row a point."""
        top, indices = self._power_indices
        factors = np.ones((len(points), max(points.shape[1], 1), top + 1))
        factors[:, : points.shape[1], 1:] = points[:, :, None]
        powers = factors.cumprod(axis=2).reshape(len(points), factors.shape[1] * (top + 1))
        values = powers[:, indices[0]] * self.coefficients
        for column in indices[1:]:
            values *= powers[:, column]
        return values

    @cached_property
    def _power_indices(self) -> tuple[int, IntArray]:
        top = int(self.exponents.max(initial=0))
        return top, np.ascontiguousarray((self.variables * (top + 1) + self.exponents).T)


def _add_into(cells: IntArray, values: FloatArray, size: int) -> FloatArray:
    indices = (np.arange(len(values))[:, None] * size + cells).ravel()
    return np.bincount(indices, values.ravel(), len(values) * size).reshape(len(values), size).astype(float, copy=False)


class FloatSystem:
    """Points are rows, with a column for each of `names`."""

    def __init__(self, polynomials: Sequence[Polynomial], names: Sequence[str]) -> None:
        self.count, self.dimension = len(polynomials), len(names)
        position = {name: k for k, name in enumerate(names)}
        monomials = [monomial for polynomial in polynomials for monomial in polynomial.terms]
        rows = np.repeat(np.arange(len(monomials)), np.fromiter(map(len, monomials), np.int64))
        codes = np.fromiter(map(position.__getitem__, chain.from_iterable(monomials)), np.int64)
        # A run of one variable within one monomial is a power, and takes one slot of that row.
        starts = np.flatnonzero(np.diff(rows * (len(names) + 1) + codes, prepend=-1))
        rows = rows[starts]
        slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
        width = 1 + int(slots.max(initial=0))
        variables, exponents = np.zeros((2, len(monomials), width), dtype=np.int64)
        variables[rows, slots], exponents[rows, slots] = codes[starts], np.diff(starts, append=len(codes))
        owners = np.repeat(np.arange(self.count), [len(polynomial.terms) for polynomial in polynomials])
        coefficients = to_floats(value for polynomial in polynomials for value in polynomial.terms.values())
        self._terms = _Terms(coefficients, variables, exponents, owners, owners)
        # About the numbers that one point takes up while it is evaluated.
        self.cost = (len(monomials) + 1) * width + self.dimension * (1 + int(exponents.max(initial=0)))

    def get_exponents(self, index: int) -> FloatArray:
        """The exponent of each variable in each term of one polynomial."""
        terms, own = self._terms, self._terms.owners == index
        table = np.zeros((int(own.sum()), max(self.dimension, 1)))
        np.add.at(table, (np.arange(len(table))[:, None], terms.variables[own]), terms.exponents[own])
        return table[:, : self.dimension]

    def evaluate_values(self, points: FloatArray) -> FloatArray:
        """Indexed by point and polynomial."""
        return _add_into(self._terms.cells, self._terms.at(points), self.count)

    def evaluate_with_magnitudes(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """With the sums of the terms' absolute values, to which rounding errors are proportional."""
        terms, cells = self._terms.at(points), self._terms.cells
        return _add_into(cells, terms, self.count), _add_into(cells, np.abs(terms), self.count)

    def evaluate_jacobians(self, points: FloatArray) -> FloatArray:
        """Indexed by point, polynomial and variable."""
        flat = _add_into(self._first_derivatives.cells, self._first_derivatives.at(points), self.count * self.dimension)
        return flat.reshape(len(points), self.count, self.dimension)

    def evaluate_hessians(self, points: FloatArray, weights: FloatArray) -> FloatArray:
        """At each point, the Hessian of the combination of the polynomials with that point's row of weights."""
        second, n = self._second_derivatives, self.dimension
        values = second.at(points) * weights[:, second.owners]
        return _add_into(second.cells % (n * n), values, n * n).reshape(len(points), n, n)

    @cached_property
    def _first_derivatives(self) -> _Terms:
        return self._terms.differentiate_terms(self.dimension)

    @cached_property
    def _second_derivatives(self) -> _Terms:
        return self._first_derivatives.differentiate_terms(self.dimension)
