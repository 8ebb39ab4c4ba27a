"""What suits a polynomial to floating point: a constant factor, scales for its variables, and an origin."""

from collections.abc import Mapping, Sequence
from math import log10, prod

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray, to_floats
from sospf.algebra.polynomials import differentiate_polynomial
from sospf.kernel import Polynomial

from .float_system import FloatSystem
from .rationals import compute_log2_magnitude

_MAX_RESCALED_VARIABLES = 200  # variables


def get_largest_coefficient(polynomial: Polynomial) -> fmpq:
    """In absolute value, and 1 for the zero polynomial."""
    return max(map(abs, polynomial.terms.values()), default=fmpq(1))


def normalize_polynomial(polynomial: Polynomial) -> Polynomial:
    largest = get_largest_coefficient(polynomial)
    return polynomial if largest == 1 else Polynomial({m: c / largest for m, c in polynomial.terms.items()})


def scale_variables(polynomial: Polynomial, scales: Mapping[str, fmpq]) -> Polynomial:
    return Polynomial({m: c * prod(scales.get(name, 1) for name in m) for m, c in polynomial.terms.items()})


def compute_balancing_scales(polynomials: Sequence[Polynomial], names: Sequence[str]) -> dict[str, fmpq]:
    """The powers of ten by which to scale variables so that each polynomial's coefficients are most alike in size."""
    if len(names) > _MAX_RESCALED_VARIABLES:
        return dict.fromkeys(names, fmpq(1))
    polynomials = [polynomial for polynomial in polynomials if polynomial]
    supports = FloatSystem([Polynomial(dict.fromkeys(polynomial.terms, fmpq(1))) for polynomial in polynomials], names)
    normal, right = 1e-7 * np.eye(len(names)), np.zeros(len(names))
    for index, polynomial in enumerate(polynomials):
        exponents = supports.get_exponents(index)
        exponents -= exponents.mean(axis=0)
        normal += exponents.T @ exponents
        right -= exponents.T @ [log10(2) * compute_log2_magnitude(c) for c in polynomial.terms.values()]
    return {
        name: fmpq(10) ** int(power) for name, power in zip(names, np.linalg.solve(normal, right).round(1), strict=True)
    }


def build_shift_equations(polynomial: Polynomial, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
    """A and b such that moving the origin to c cancels the terms of second highest degree if A·c = b."""
    degree = polynomial.degree
    top, below = ({m: c for m, c in polynomial.terms.items() if len(m) == k} for k in (degree, degree - 1))
    leading = Polynomial(top)
    columns = [*(differentiate_polynomial(leading, name).terms for name in names), below]
    monomials = sorted(set().union(*columns))
    table = to_floats(column.get(m, fmpq(0)) for m in monomials for column in columns).reshape(-1, len(columns))
    return table[:, :-1], -table[:, -1]
