"""The unknowns of a sum-of-squares identity: Gram blocks, and free multiples of polynomials."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from flint import fmpq

from sospf.kernel import Monomial, Polynomial

ONE = Polynomial.from_constant(1)
ZERO = Polynomial.from_constant(0)


def divide_monomial(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    """Return `monomial` / `divisor`, or None if that is no monomial."""
    quotient = list(monomial)
    for factor in divisor:
        if factor not in quotient:
            return None
        quotient.remove(factor)
    return tuple(quotient)


def multiply_monomials(*monomials: Monomial) -> Monomial:
    return tuple(sorted(sum(monomials, ())))


def as_polynomial(element: Monomial | Polynomial) -> Polynomial:
    return element if isinstance(element, Polynomial) else Polynomial({element: fmpq(1)})


class _BasisMixin:
    basis: Sequence[Any]

    @property
    def size(self) -> int:
        return len(self.basis)

    @property
    def is_monomial(self) -> bool:
        """Whether the basis holds monomials. It never mixes them with polynomials."""
        return not self.basis or isinstance(self.basis[0], tuple)

    @property
    def polynomials(self) -> list[Polynomial]:
        return [as_polynomial(element) for element in self.basis]


@dataclass(frozen=True)
class Block(_BasisMixin):
    """multiplier · basisᵀ G basis, with G positive semidefinite and cost · trace(G) to be minimised."""

    multiplier: Polynomial
    basis: Sequence[Any]  # All monomials, or all polynomials.
    origin: Hashable = ()
    cost: float = 0.0


@dataclass(frozen=True)
class Multiple(_BasisMixin):
    """polynomial · Σ u_b basis_b, with u free and cost · Σ u_b to be minimised."""

    polynomial: Polynomial
    basis: Sequence[Any] = ((),)
    origin: Hashable = ()
    cost: float = 0.0
