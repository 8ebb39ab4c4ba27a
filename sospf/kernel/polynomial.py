"""Sparse polynomials with rational coefficients. Variables are strings; large products go through FLINT."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from math import comb, prod
from numbers import Rational

from flint import fmpq, fmpq_mat, fmpq_mpoly, fmpq_mpoly_ctx, fmpz

from .errors import InputError
from .limits import MAX_BITS, MAX_DEGREE, MAX_TERMS, charge_work, check_limit, compute_word_cost

Monomial = tuple[str, ...]  # sorted, with repetition: x^2*y is ("x", "x", "y")
_ZERO, _ONE = fmpq(0), fmpq(1)


def to_rational(number: object) -> fmpq:
    """Convert `number` to an fmpq. Raise InputError if it is not exact, such as a float."""
    if isinstance(number, (fmpq, fmpz, int)):
        return number if type(number) is fmpq else fmpq(number)
    if isinstance(number, Rational):
        return fmpq(int(number.numerator), int(number.denominator))
    raise InputError(f"expected an exact number, not the {type(number).__name__} {number!r}: use a Fraction, or x/4")


def satisfies_relation(value: fmpq | None, relation: str) -> bool:
    """Return whether `value` is not None and `value relation 0` holds."""
    return value is not None and bool(value > 0 if relation == ">" else value >= 0 if relation == ">=" else value == 0)


def compute_common_denominator(numbers: Iterable[fmpq]) -> fmpz:
    denominator = fmpz(1)
    for other in {number.q for number in numbers}:
        denominator = denominator.lcm(other)
        check_limit(denominator.bit_length(), MAX_BITS, "the bits of a common denominator")
    return denominator


def estimate_psd_bits(matrix: fmpq_mat) -> int:
    """Estimate the bit length of the entries of the PSD `matrix` from its diagonal, which has the largest entry."""
    return max((int(matrix[r, r].height_bits()) for r in range(matrix.nrows())), default=0)


class Polynomial:
    """An immutable polynomial. `terms` maps each monomial to its nonzero coefficient, and must not be modified."""

    __slots__ = ("_bits", "_degree", "terms")

    def __init__(self, terms: Mapping[Monomial, object]) -> None:
        self.terms: dict[Monomial, fmpq] = {m: c if type(c) is fmpq else to_rational(c) for m, c in terms.items() if c}
        self._bits = self._degree = -1

    @staticmethod
    def from_constant(value: object) -> Polynomial:
        return Polynomial({(): to_rational(value)})

    @staticmethod
    def from_variable(name: str) -> Polynomial:
        return Polynomial({(name,): _ONE})

    @staticmethod
    def from_terms(terms: Iterable[tuple[Monomial, fmpq]]) -> Polynomial:
        """Return the sum of `terms`, whose monomials are sorted and may repeat."""
        total: dict[Monomial, fmpq] = {}
        for monomial, coefficient in terms:
            if (earlier := total.get(monomial)) is not None:
                coefficient = earlier + coefficient
                if coefficient.height_bits() > 256:
                    charge_work(compute_word_cost(coefficient.height_bits()))
            total[monomial] = coefficient
        return Polynomial(total)

    @staticmethod
    def from_sum(parts: Iterable[Polynomial]) -> Polynomial:
        tables = [part.terms for part in parts]
        charge_work(sum(map(len, tables)))
        return Polynomial.from_terms(chain.from_iterable(table.items() for table in tables))

    @staticmethod
    def from_quadratic_form(basis: Sequence[Polynomial], matrix: fmpq_mat) -> Polynomial:
        """Σ matrix[r, c]·basis[r]·basis[c], for a symmetric matrix."""
        monomials = list(dict.fromkeys(m for element in basis for m in element.terms))
        size, degree = len(monomials), 2 * max(map(len, monomials), default=0)
        check_limit(degree, MAX_DEGREE, "the degree")
        numerators, denominator = matrix.numer_denom()
        basis_denominator = compute_common_denominator(c for element in basis for c in element.terms.values())
        bits = 2 * (max((element.bits for element in basis), default=0) + basis_denominator.bit_length())
        cost = (1 + degree // 16) * compute_word_cost(bits + estimate_psd_bits(matrix) + denominator.bit_length())
        charge_work(max(size, len(basis)) ** 2 * cost)
        if size != len(basis) or any(e.terms != {m: _ONE} for e, m in zip(basis, monomials, strict=True)):
            change = fmpq_mat(len(basis), size, [element.terms.get(m, _ZERO) for element in basis for m in monomials])
            charge_work(size * len(basis) * (size + len(basis)) * cost // 256)
            numerators, denominator = (change.transpose() * matrix * change).numer_denom()
        total: dict[Monomial, fmpz] = {}
        for r, (left, row) in enumerate(zip(monomials, numerators.tolist(), strict=True)):
            for c in range(r + 1):
                if entry := row[c]:
                    key = tuple(sorted(left + monomials[c]))
                    term = entry if r == c else entry + entry
                    total[key] = total[key] + term if key in total else term
        return Polynomial({monomial: fmpq(entry, denominator) for monomial, entry in total.items()})

    @property
    def degree(self) -> int:
        """The total degree, with 0 for the zero polynomial."""
        if self._degree < 0:
            self._degree = max(map(len, self.terms), default=0)
        return self._degree

    @property
    def variables(self) -> list[str]:
        return sorted(set(chain.from_iterable(self.terms)))

    @property
    def value(self) -> fmpq | None:
        """The constant value, or None if the polynomial has a variable."""
        return self.terms.get((), None if self.terms else _ZERO) if len(self.terms) <= 1 else None

    @property
    def bits(self) -> int:
        if self._bits < 0:
            self._bits = max(map(fmpq.height_bits, self.terms.values()), default=0)
        return self._bits

    def to_flint(self, names: Sequence[str]) -> fmpq_mpoly:
        position = {name: k for k, name in enumerate(names)}
        table: dict[tuple[int, ...], fmpq] = {}
        for monomial, coefficient in self.terms.items():
            exponents = [0] * len(names)
            for name in monomial:
                exponents[position[name]] += 1
            key = tuple(exponents)
            table[key] = table[key] + coefficient if key in table else coefficient
        return fmpq_mpoly_ctx.get(("x", len(names))).from_dict(table)

    @staticmethod
    def from_flint(polynomial: fmpq_mpoly, names: Sequence[str]) -> Polynomial:
        monomials = (
            tuple(sorted(chain.from_iterable(map(repeat, names, e, strict=False)))) for e in polynomial.monoms()
        )
        return Polynomial(dict(zip(monomials, polynomial.coeffs(), strict=True)))

    def substitute(self, values: Mapping[str, Polynomial]) -> Polynomial:
        powers: dict[tuple[str, int], Polynomial] = {}
        parts = []
        for monomial, coefficient in self.terms.items():
            part = Polynomial({tuple(name for name in monomial if name not in values): coefficient})
            for key in Counter(name for name in monomial if name in values).items():
                if key not in powers:
                    powers[key] = values[key[0]] ** key[1]
                part *= powers[key]
            parts.append(part)
        return Polynomial.from_sum(parts)

    def __add__(self, other: object) -> Polynomial:
        return Polynomial.from_sum((self, _as_polynomial(other)))

    def __sub__(self, other: object) -> Polynomial:
        return self + -_as_polynomial(other)

    def __rsub__(self, other: object) -> Polynomial:
        return -self + other

    def __neg__(self) -> Polynomial:
        charge_work(4 + len(self.terms) * compute_word_cost(self.bits + 1))
        return Polynomial({monomial: -coefficient for monomial, coefficient in self.terms.items()})

    def __mul__(self, factor: object) -> Polynomial:
        other = _as_polynomial(factor)
        left, right = self.terms, other.terms
        for short, long in (left, right), (right, left):
            if len(short) == 1 and () in short:
                charge_work(4 + len(long) * compute_word_cost(self.bits + other.bits))
                number = short[()]
                return Polynomial({monomial: coefficient * number for monomial, coefficient in long.items()})
        pairs, degree = len(left) * len(right), self.degree + other.degree
        check_limit(degree, MAX_DEGREE, "the degree")
        cost = (1 + degree // 16) * compute_word_cost(self.bits + other.bits)
        if pairs > 2_000:
            names = sorted({*self.variables, *other.variables})
            size = min(pairs, _bound_term_count((self, other), (1, 1)))
            check_limit(size, MAX_TERMS, "the number of terms")
            # Converting costs a step for each variable of each term, so FLINT is faster only if terms merge.
            if (size + len(left) + len(right)) * len(names) < 4 * pairs:
                cost = (1 + len(names) // 4) * compute_word_cost(self._integer_bits() + other._integer_bits())
                charge_work((size + pairs // 64) * cost)
                return Polynomial.from_flint(self.to_flint(names) * other.to_flint(names), names)
        charge_work(4 + pairs * cost)
        return Polynomial.from_terms((tuple(sorted(m + n)), c * d) for m, c in left.items() for n, d in right.items())

    def __pow__(self, exponent: int) -> Polynomial:
        if exponent < 0:
            raise InputError(f"a polynomial has no negative power, got exponent {exponent}")
        check_limit(self.degree * exponent, MAX_DEGREE, "the degree")
        check_limit(exponent, MAX_BITS, "the exponent")
        count = len(self.terms)
        if exponent < 2 or not count:
            return self if exponent else Polynomial.from_constant(1)
        cost = compute_word_cost((self._integer_bits() + count.bit_length() - 2) * exponent)
        if count == 1:
            charge_work(cost)
            return Polynomial({tuple(sorted(m * exponent)): c**exponent for m, c in self.terms.items()})
        names = self.variables
        if exponent == 2 and count * count <= 2_000 + 8 * count * len(names):
            return self * self
        size = comb(count + exponent - 1, exponent)
        size = size if size < 1_000 else min(size, _bound_term_count((self,), (exponent,)))
        check_limit(size, MAX_TERMS, "the number of terms")
        charge_work(size * cost * (2 + len(names) // 4 + self.degree * exponent // 16 + count // 64))
        return Polynomial.from_flint(self.to_flint(names) ** exponent, names)

    __radd__ = __add__
    __rmul__ = __mul__

    def _integer_bits(self) -> int:
        """Return the bit length of the coefficients over a common denominator, which is FLINT's representation."""
        return self.bits + int(compute_common_denominator(self.terms.values()).bit_length()) - 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms))

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __repr__(self) -> str:
        return " + ".join("*".join((str(c), *m)) for m, c in self.terms.items()) or "0"


def _as_polynomial(value: object) -> Polynomial:
    return value if isinstance(value, Polynomial) else Polynomial.from_constant(value)


def _bound_term_count(factors: Sequence[Polynomial], exponents: Sequence[int]) -> int:
    """Bound the term count of a product of powers, from its degree range and its degree in each variable."""
    min_degree = max_degree = 0
    max_exponents: Counter[str] = Counter()
    for factor, exponent in zip(factors, exponents, strict=True):
        min_degree += exponent * min(map(len, factor.terms))
        max_degree += exponent * factor.degree
        largest: dict[str, int] = {}
        for monomial in factor.terms:
            for name in set(monomial):
                largest[name] = max(largest.get(name, 0), exponent * monomial.count(name))
        max_exponents.update(largest)
    excluded_count = comb(len(max_exponents) + min_degree - 1, len(max_exponents)) if min_degree else 0
    return min(
        comb(len(max_exponents) + max_degree, max_degree) - excluded_count,
        prod(degree + 1 for degree in max_exponents.values()),
    )
