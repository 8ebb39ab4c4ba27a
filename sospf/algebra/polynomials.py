"""Exact operations on polynomials. This module imports no NumPy, because `sospf check` uses it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import reduce

from flint import fmpq, fmpz

from sospf.kernel.polynomial import Monomial, Polynomial, compute_common_denominator

_MAX_FACTORED_VARIABLES = 30


def evaluate_polynomial(polynomial: Polynomial, point: Mapping[str, fmpq]) -> fmpq:
    """Return the value of `polynomial` at `point`, which maps each of its variables to a number."""
    total = fmpq(0)
    for monomial, value in polynomial.terms.items():
        for name in monomial:
            value *= point[name]
        total += value
    return total


def differentiate_polynomial(polynomial: Polynomial, name: str) -> Polynomial:
    """Return the partial derivative of `polynomial` with respect to the variable `name`."""
    terms = ((monomial, monomial.index(name), c) for monomial, c in polynomial.terms.items() if name in monomial)
    return Polynomial({m[:index] + m[index + 1 :]: c * m.count(name) for m, index, c in terms})


def divide_in_variable(f: Polynomial, divisor: Polynomial, name: str) -> tuple[Polynomial, Polynomial]:
    """Return the quotient and remainder of `f` by `divisor`, whose leading coefficient in `name` is a number."""
    names = [name, *sorted({*f.variables, *divisor.variables} - {name})]
    quotient, remainder = divmod(f.to_flint(names), divisor.to_flint(names))
    return Polynomial.from_flint(quotient, names), Polynomial.from_flint(remainder, names)


def factor_polynomial(polynomial: Polynomial) -> list[tuple[Polynomial, int]]:
    """Return the irreducible factors of `polynomial` with their multiplicities, up to a constant.

    A polynomial in more than `_MAX_FACTORED_VARIABLES` variables is returned as its only factor.
    """
    names = polynomial.variables
    if len(names) > _MAX_FACTORED_VARIABLES or polynomial.degree == 1:
        return [(polynomial, 1)]
    factors = polynomial.to_flint(names).factor()[1] if names else []
    return [(Polynomial.from_flint(factor, names), int(multiplicity)) for factor, multiplicity in factors]


def compute_content(coefficients: Collection[fmpq | fmpz]) -> fmpq:
    """Return the positive rational that divides `coefficients` into coprime integers, or 0 if all are zero."""
    rationals = list(map(fmpq, coefficients))
    return fmpq(reduce(fmpz.gcd, (value.p for value in rationals), fmpz(0)), compute_common_denominator(rationals))


def compute_primitive_part(polynomial: Polynomial) -> Polynomial:
    """Return `polynomial` divided by its content: the coefficients become coprime integers of the same signs."""
    content = compute_content(polynomial.terms.values())
    return Polynomial({monomial: value / content for monomial, value in polynomial.terms.items()})


def collect_coefficients(polynomial: Polynomial, names: Collection[str]) -> dict[Monomial, Polynomial]:
    """Map each monomial in the variables `names` to its coefficient, a polynomial in the other variables."""
    if not names:
        return {(): polynomial}
    coefficients: dict[Monomial, dict[Monomial, fmpq]] = defaultdict(dict)
    for monomial, value in polynomial.terms.items():
        selected = tuple([name for name in monomial if name in names])
        coefficients[selected][tuple([name for name in monomial if name not in names])] = value
    return {monomial: Polynomial(terms) for monomial, terms in coefficients.items()}
