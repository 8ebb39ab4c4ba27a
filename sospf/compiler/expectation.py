"""Pseudo-expectations: the moment side of a solved relaxation. These are floats, and prove nothing."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sospf.algebra.arrays import FloatArray, to_floats
from sospf.compiler.blocks import ONE, as_polynomial, multiply_monomials
from sospf.kernel import InputError, Monomial, Polynomial
from sospf.language.inputs import read_polynomial
from sospf.language.system import get_entry_names

from .gram_program import GramProgram, create_missing_moment_error

# Below this fraction of the largest eigenvalue, a solver's moments are noise.
_NOISE = 1e-7


class PseudoExpectation:
    """A linear functional on the polynomials whose monomials a relaxation holds. Call it on one.

    `signs` gives a nonzero class to the monomials that sign symmetry set to zero. `definitions` are the variables
    that substitution removed. `shared` is the basis common to all per-point cliques.
    """

    def __init__(
        self,
        program: GramProgram,
        y: FloatArray,
        signs: Callable[[Monomial], int] | None = None,
        definitions: Mapping[str, Polynomial] | None = None,
        shared: Sequence[Monomial] = (),
        reader: Callable[[Any], Polynomial] = read_polynomial,
    ) -> None:
        self.program, self.y = program, np.asarray(y, dtype=float)
        self._signs, self._definitions, self._shared = signs, definitions or {}, shared
        self._reader, self._given, self._mass = reader, ONE, 1.0

    def __call__(self, polynomial: object) -> float:
        """Ẽ of text, a SymPy expression, a term or a polynomial."""
        return float(self._evaluate_polynomials([self._read_element(polynomial)])[0])

    @cached_property
    def moments(self) -> dict[Monomial, float]:
        """Ẽ of every monomial that the SDP holds."""
        monomials = self.program.monomials
        values = self._evaluate_polynomials(map(as_polynomial, monomials), strict=False)
        return {monomial: value for monomial, value in zip(monomials, values.tolist(), strict=True) if value == value}

    def mean(self, variables: Any) -> FloatArray:
        """Ẽ of each of some variables: a tensor, an array of names, or the name of a family such as "p"."""
        names = self._get_entry_names(variables)
        return self._evaluate_polynomials(map(Polynomial.from_variable, names.flat)).reshape(names.shape)

    def moment_matrix(self, basis: Sequence[Any]) -> FloatArray:
        """Ẽ[b bᵀ] for a basis of monomials or of anything that can be evaluated."""
        return self._require_all_moments(self.evaluate_products(basis, basis), basis)

    def second_moments(self, variables: Any) -> FloatArray:
        """Ẽ[x xᵀ], if the relaxation holds all of it. See `completion` otherwise."""
        return self.moment_matrix([(name,) for name in self._get_entry_names(variables).flat])

    def completion(self, variables: Any) -> FloatArray:
        """A PSD completion of Ẽ[x xᵀ]. Entries across cliques are estimates, not moments of the relaxation.

        They are what Ẽ would give if cliques were uncorrelated once the variables that they share are accounted for.
        """
        names = list(self._get_entry_names(variables).flat)
        basis: list[Monomial] = [(name,) for name in names]
        if self._shared:
            known = self.evaluate_products(basis, basis)
            cross = self._require_all_moments(self.evaluate_products(basis, self._shared), basis, self._shared)
            return np.where(
                np.isnan(known), cross @ _compute_pseudoinverse(self.moment_matrix(self._shared)) @ cross.T, known
            )
        others = sorted(set(self.program.encoding.names) - set(names))
        basis += [(), *((name,) for name in others)]
        matrix = self.evaluate_products(basis, basis)
        self._require_all_moments(np.diag(matrix.diagonal()[: len(names)]), basis)
        return _complete_chordal(matrix)[: len(names), : len(names)]

    def condition(self, variable: object) -> PseudoExpectation:
        """Ẽ given that a Boolean variable is 1: f ↦ Ẽ[p·f] / Ẽ[p]. Pass `1 - p` for the other case."""
        event = self._read_element(variable)
        mass = self(event)
        # Where no rewrite rule says that it is Boolean, the moments must.
        if self.program.quotient.reduce_polynomial(event * event - event) and abs(self(event * event) - mass) > 1e-6:
            raise InputError(f"only a Boolean variable can be conditioned on, and {variable} is none")
        if mass < _NOISE:
            raise InputError(f"cannot condition on {variable}: its pseudo-probability is {max(mass, 0):.1e}")
        conditioned = copy.copy(self)
        conditioned.__dict__.pop("moments", None)
        conditioned._given, conditioned._mass = self._given * event, self._mass * mass
        return conditioned

    def __repr__(self) -> str:
        return f"<pseudo-expectation: {len(self.y):,} moments of {len(self.program.encoding.names):,} variables>"

    def _read_element(self, source: object) -> Polynomial:
        if isinstance(source, Polynomial) or (isinstance(source, tuple) and all(isinstance(x, str) for x in source)):
            return as_polynomial(source if isinstance(source, Polynomial) else multiply_monomials(source))
        return self._reader(source)

    def _get_entry_names(self, variables: Any) -> np.ndarray:
        return get_entry_names(variables, [*self.program.encoding.names, *self._definitions])

    def _evaluate_polynomials(self, polynomials: Iterable[Polynomial], strict: bool = True) -> FloatArray:
        """Ẽ of each polynomial. One that needs a missing moment is an error if `strict`, and NaN otherwise."""
        tables = []
        for polynomial in polynomials:
            if self._given != ONE:
                polynomial = polynomial * self._given
            if self._definitions and any(name in self._definitions for name in polynomial.variables):
                polynomial = polynomial.substitute(self._definitions)
            tables.append(self.program.quotient.reduce_polynomial(polynomial).terms)
        monomials = [monomial for table in tables for monomial in table]
        rows = self.program.find_rows(monomials)
        values = np.append(self.y, np.nan)[rows]
        for index in np.flatnonzero(rows < 0).tolist():
            if self._is_zero_by_symmetry(monomials[index]):
                values[index] = 0.0
            elif strict:
                raise create_missing_moment_error(monomials[index])
        values *= to_floats(value for table in tables for value in table.values()) / self._mass
        owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        return np.bincount(owners, values, len(tables)).astype(float)

    def _is_zero_by_symmetry(self, monomial: Monomial) -> bool:
        known = self.program.encoding.numbers
        within = len(monomial) <= self.program.codes.shape[1] and all(name in known for name in monomial)
        return bool(self._signs and within and self._signs(monomial))

    def evaluate_products(self, left: Sequence[Any], right: Sequence[Any]) -> FloatArray:
        """Ẽ[left_i · right_j], with NaN where a moment is missing."""
        matrix = np.full((len(left), len(right)), np.nan)
        pending = np.ones(matrix.shape, dtype=bool)
        sides = [*left, *right]
        if self._given == ONE and all(isinstance(m, tuple) and self._definitions.keys().isdisjoint(m) for m in sides):
            rows = self.program.find_product_rows(left, right)
            matrix = np.append(self.y, np.nan)[rows]
            # A product that has no row may still be rewritten, or be zero by symmetry.
            pending = self._may_rewrite(left, right)
            if self._signs:
                classes: dict[int, int] = {}
                a, b = ([classes.setdefault(self._signs(m), len(classes)) for m in side] for side in (left, right))
                pending |= np.not_equal.outer(a, b)
            pending &= rows < 0
        first, second = ([self._read_element(element) for element in side] for side in (left, right))
        products = (first[i] * second[j] for i, j in np.argwhere(pending).tolist())
        matrix[pending] = self._evaluate_polynomials(products, strict=False)
        return matrix

    def _may_rewrite(self, left: Sequence[Monomial], right: Sequence[Monomial]) -> np.ndarray:
        quotient = self.program.quotient
        rewritable = np.logical_or.outer(*([not quotient.is_standard(m) for m in side] for side in (left, right)))
        touched: dict[int, tuple[list[int], list[int]]] = {}
        for side, monomials in enumerate((left, right)):
            for index, monomial in enumerate(monomials):
                for rule in filter(None, map(quotient.rules.get, monomial)):
                    touched.setdefault(rule.position, ([], []))[side].append(index)
        for i, j in touched.values():
            rewritable[np.ix_(i, j)] = True
        return rewritable

    def _require_all_moments(
        self, matrix: FloatArray, left: Sequence[Any], right: Sequence[Any] | None = None
    ) -> FloatArray:
        for i, j in np.argwhere(np.isnan(matrix))[:1].tolist():
            self(self._read_element(left[i]) * self._read_element((right or left)[j]))
        return matrix


def _compute_pseudoinverse(matrix: FloatArray) -> FloatArray:
    """A pseudo-inverse that does not depend on the units of the variables."""
    scale = 1 / np.sqrt(np.maximum(matrix.diagonal(), _NOISE**2))
    values, vectors = np.linalg.eigh(scale[:, None] * matrix * scale)
    kept = values > 100 * _NOISE * values.max(initial=0)
    factor = scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
    return factor @ factor.T


def _complete_chordal(matrix: FloatArray) -> FloatArray:
    """Fills the NaNs of a partial PSD matrix. In maximum-cardinality order, known earlier entries form a clique."""
    known = ~np.isnan(matrix)
    matrix = matrix.copy()
    visited = np.zeros(len(matrix), dtype=bool)
    neighbours = np.where(known.diagonal(), 0.0, -np.inf)
    for _ in range(known.diagonal().sum()):
        new = int(neighbours.argmax())
        clique, missing = np.flatnonzero(visited & known[new]), np.flatnonzero(visited & ~known[new])
        if len(missing):
            weights = matrix[new, clique] @ _compute_pseudoinverse(matrix[np.ix_(clique, clique)])
            matrix[new, missing] = matrix[missing, new] = weights @ matrix[np.ix_(clique, missing)]
        visited[new] = True
        neighbours += known[new]
        neighbours[new] = -np.inf
    return matrix
