"""Exact sum-of-squares proofs for dense polynomials in many variables, where an interior-point solver is too slow.

The Gram matrices of a polynomial are an affine space with a closed-form projection. L-BFGS maximises a smoothed least
eigenvalue over it, at the cost of one eigendecomposition per step.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import factorial, prod
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from sospf.algebra.arrays import FloatArray
from sospf.algebra.rationals import float_to_rational
from sospf.kernel import Monomial, Polynomial, Theorem, rules
from sospf.kernel.limits import MAX_GRAM, check_limit

from .psd_witness import find_definite_witness

_TEMPERATURES = 3.0 ** -np.arange(1, 8)  # in units of the eigenvalues' standard deviation
_STEPS_PER_TEMPERATURE = 30
_BOUND_TEMPERATURE_COUNT = 3  # `bound_form` stops earlier than `prove_nonnegative`, which can thus prove its bound.
_ROUNDING_BITS = 40


class GramEstimate(NamedTuple):
    """A solver's Gram matrix of some polynomial, in the monomials `basis`."""

    basis: Sequence[Monomial]
    matrix: FloatArray


class _GramSpace:
    """The Gram matrices of `polynomial` / `unit`, in the scaled monomial basis where that of ‖v‖^2t is the identity."""

    def __init__(self, polynomial: Polynomial) -> None:
        names, low, high = polynomial.variables, min(map(len, polynomial.terms)), polynomial.degree
        self.basis: list[Monomial] = []
        for degree in range((low + 1) // 2, high // 2 + 1):
            for monomial in combinations_with_replacement(names, degree):
                self.basis.append(monomial)
                check_limit(len(self.basis), MAX_GRAM, "the side of a Gram matrix")
        self.polynomial, self.unit = polynomial, max(map(abs, polynomial.terms.values()))
        self.products: dict[Monomial, int] = {}
        self.classes = np.array(
            [
                [self.products.setdefault(tuple(sorted(r + c)), len(self.products)) for c in self.basis]
                for r in self.basis
            ],
            dtype=np.int64,
        )
        scales = np.sqrt([factorial(len(m)) / prod(map(factorial, Counter(m).values())) for m in self.basis])
        self.weights = np.outer(scales, scales)

    def _spread_coefficients(self, coefficients: FloatArray) -> FloatArray:
        """Return the Gram matrix of least norm with these `coefficients`."""
        norms = np.bincount(self.classes.ravel(), self.weights.ravel() ** 2)
        return np.asarray((coefficients / norms)[self.classes] * self.weights)

    def _project(self, matrix: FloatArray) -> FloatArray:
        """Project `matrix` on the Gram matrices of 0."""
        return matrix - self._spread_coefficients(np.bincount(self.classes.ravel(), (matrix * self.weights).ravel()))

    def maximize_eigenvalue(
        self, temperatures: FloatArray, target: float, estimates: Sequence[GramEstimate] = ()
    ) -> tuple[FloatArray, float]:
        """Return a Gram matrix and its least eigenvalue, which is maximised until it exceeds `target`."""
        coefficients = [float(self.polynomial.terms.get(monomial, 0) / self.unit) for monomial in self.products]
        gram = self._spread_coefficients(np.array(coefficients))
        eigenvalues = np.linalg.eigvalsh(gram)
        spread, least = float(eigenvalues.std()), float(eigenvalues[0])
        for basis, matrix in estimates:
            if sorted(basis) == sorted(self.basis):
                order = [basis.index(monomial) for monomial in self.basis]
                candidate = gram + self._project(matrix[np.ix_(order, order)] / self.weights / float(self.unit) - gram)
                if (value := float(np.linalg.eigvalsh(candidate)[0])) > least:
                    gram, least = candidate, value

        def evaluate_loss(step: FloatArray, start: FloatArray, temperature: float) -> tuple[float, FloatArray]:
            values, vectors = np.linalg.eigh(start / temperature + step.reshape(start.shape))
            return logsumexp(-values), -self._project((vectors * softmax(-values)) @ vectors.T).ravel()

        is_unique = len(self.products) == len(gram) * (len(gram) + 1) // 2
        for temperature in temperatures * spread:
            if least > target or is_unique or not spread:
                break
            options = {"maxfun": _STEPS_PER_TEMPERATURE, "gtol": 0}
            arguments = gram, temperature
            step = minimize(evaluate_loss, np.zeros(gram.size), arguments, "L-BFGS-B", True, options=options).x
            candidate = gram + temperature * self._project(step.reshape(gram.shape))
            if (value := float(np.linalg.eigvalsh(candidate)[0])) > least:
                gram, least = candidate, value
        return gram, least

    def round_matrix(self, gram: FloatArray) -> fmpq_mat:
        """Round `gram`, and correct one symmetric pair of entries for each coefficient of the polynomial."""
        size, step = len(gram), fmpq(2) ** (self.unit.p.bit_length() - self.unit.q.bit_length() - _ROUNDING_BITS)
        rounded = np.rint((gram + gram.T) / 2 * self.weights * float(self.unit / step)).astype(np.int64)
        totals = np.zeros(len(self.products), dtype=np.int64)
        np.add.at(totals, self.classes, rounded)
        matrix = fmpq_mat(size, size, rounded.ravel().tolist()) * step
        first_entries = np.unique(self.classes, return_index=True)[1].tolist()
        for monomial, total, entry in zip(self.products, totals.tolist(), first_entries, strict=True):
            (row, column), residual = divmod(entry, size), self.polynomial.terms.get(monomial, 0) - total * step
            matrix[row, column] += residual / 2
            matrix[column, row] += residual / 2
        return matrix


def prove_nonnegative(polynomial: Polynomial, estimates: Sequence[GramEstimate] = ()) -> Theorem | None:
    """Prove `polynomial` ≥ 0, which is not constant, by one Gram matrix, or return None.

    Above degree 2, the polynomial needs a positive definite Gram matrix in all monomials of its degree range.
    The search starts from the best of `estimates`.
    """
    space = _GramSpace(polynomial)
    if not polynomial.terms.keys() <= space.products.keys():
        return None
    gram, least = space.maximize_eigenvalue(_TEMPERATURES, 1e-7, estimates)
    if least < -1e-9 or (witness := find_definite_witness(space.round_matrix(gram))) is None:
        return None
    return rules.gram([Polynomial({monomial: 1}) for monomial in space.basis], witness)


def bound_form(form: Polynomial) -> fmpq:
    """Estimate the least B for which B·‖v‖^2t − `form` is a sum of squares. `form` is homogeneous of degree 2t."""
    if not form:
        return fmpq(0)
    space = _GramSpace(-form)
    _, least = space.maximize_eigenvalue(_TEMPERATURES[:_BOUND_TEMPERATURE_COUNT], np.inf)
    return -float_to_rational(least) * space.unit
