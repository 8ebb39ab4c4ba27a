"""Factored rational functions, and their products with roots."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import lcm, prod

from flint import fmpq, fmpz

from sospf.algebra.automorphisms import Renaming
from sospf.algebra.polynomials import evaluate_polynomial
from sospf.compiler.blocks import ONE
from sospf.kernel import Monomial, Polynomial
from sospf.local_search.rational_points import Point

from ..symmetries import rename_variables

_MAX_FACTORED_BITS = 100


@dataclass(frozen=True)
class Product:
    """`constant` times the `powers` of irreducible polynomials, whose exponents are nonzero and may be negative."""

    constant: fmpq = field(default_factory=lambda: fmpq(1))
    powers: Mapping[Polynomial, int] = field(default_factory=dict)

    def __mul__(self, other: Product) -> Product:
        powers = {f: self.powers.get(f, 0) + other.powers.get(f, 0) for f in {**self.powers, **other.powers}}
        return Product(self.constant * other.constant, {f: k for f, k in powers.items() if k})

    def __pow__(self, exponent: int) -> Product:
        return Product(self.constant**exponent, {f: k * exponent for f, k in self.powers.items() if exponent})

    @property
    def numerator(self) -> Polynomial:
        return prod((f**k for f, k in self.powers.items() if k > 0), start=ONE * self.constant)

    @property
    def denominator(self) -> Polynomial:
        return prod(self.denominator_factors, start=ONE)

    @property
    def denominator_factors(self) -> list[Polynomial]:
        return [f for f, k in self.powers.items() for _ in range(-k)]

    def evaluate_at(self, point: Point) -> fmpq | None:
        """Return the value at `point`, or None at a pole."""
        factors = [(evaluate_polynomial(factor, point), exponent) for factor, exponent in self.powers.items()]
        if any(exponent < 0 and not base for base, exponent in factors):
            return None
        return prod((base**exponent for base, exponent in factors), start=self.constant)

    def split_root(self, order: int) -> tuple[Product, Product]:
        """Return q and w with this product = q^`order`·w, where w is a polynomial with no such power in it."""
        integer = self.constant.p * self.constant.q ** (order - 1)
        is_power = (root := integer.root(order)) ** order == integer
        primes = integer.factor() if integer.bit_length() <= _MAX_FACTORED_BITS else [(root, order)] * is_power
        outside = prod((prime ** (k // order) for prime, k in primes), start=fmpz(1))
        quotient = Product(
            fmpq(outside, self.constant.q), {f: k // order for f, k in self.powers.items() if k // order}
        )
        return quotient, self * quotient**-order

    def rename_variables(self, renaming: Renaming) -> Product:
        return Product(self.constant, {rename_variables(f, renaming): k for f, k in self.powers.items()})


def compute_common_denominator(products: Iterable[Product]) -> Product:
    """Return the least common multiple of the denominators of `products`."""
    powers: dict[Polynomial, int] = {}
    for product in products:
        powers |= {f: -k for f, k in product.powers.items() if -k > powers.get(f, 0)}
    return Product(powers=powers)


@dataclass(frozen=True)
class Radical:
    """`coefficient` times the root of `radicand` of this `order`, which is 1 for a rational function."""

    coefficient: Product
    radicand: Product
    order: int


@dataclass(frozen=True)
class Summand:
    """The part `lifted` of the goal, which is `coefficient` times `roots`, with `roots`^`order` = `power`."""

    lifted: Polynomial
    coefficient: Product
    roots: Monomial
    order: int
    power: Product

    def multiply_by_root(self, weight: Radical) -> tuple[Radical, Product, int]:
        """Return this summand times `weight`, which has coefficient 1, as a radical N·t/D.

        Also return q and n, where `roots`·`weight` = q·t, and the n-th powers of both sides have no root.
        """
        order = lcm(self.order, weight.order)
        power = self.power ** (order // self.order) * weight.radicand ** (order // weight.order)
        outside, radicand = power.split_root(order)
        divisors = (k for k in range(order, 0, -1) if order % k == 0)
        exponent, base = next(
            (k, base) for k in divisors for base, rest in [radicand.split_root(k)] if rest == Product()
        )
        return Radical(self.coefficient * outside, base, order // exponent), outside, order


UNIT_WEIGHT = Radical(Product(), Product(), 1)
