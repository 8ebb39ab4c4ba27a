"""Exact Bernstein coefficients of a polynomial on a box, and the kernel proof that nonnegative ones give.

On an interval [l, u], a polynomial of degree d is Σ cₖ·aᵏ·bᵈ⁻ᵏ with the generators a = x - l and b = u - x. At an
infinite end the generator is a positive number instead. A box has one tensor axis for each variable.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from math import comb

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_poly

from sospf.algebra.arrays import FloatArray
from sospf.algebra.integer_matrices import IntegerMatrix
from sospf.algebra.polynomials import divide_in_variable
from sospf.kernel import Formula, Polynomial, Theorem, rules
from sospf.kernel.polynomial import compute_common_denominator
from sospf.rounding.derivation import add_theorems, multiply_theorems

from .boxes import Box, Interval

type Shape = tuple[int, ...]  # For each variable, its degree plus 1.

_FLOAT_BITS = 900


def compute_shape(polynomial: Polynomial, names: Sequence[str]) -> Shape:
    return tuple(1 + max((monomial.count(name) for monomial in polynomial.terms), default=0) for name in names)


class Tensor:
    """The coefficients `scale`·`integers`, with a positive `scale`."""

    def __init__(self, integers: IntegerMatrix, scale: fmpq) -> None:
        self.integers, self.scale = integers, scale

    @staticmethod
    def from_polynomial(polynomial: Polynomial, names: Sequence[str], shape: Shape) -> Tensor:
        """Return the coefficients of the monomials, padded with zeros to `shape`."""
        integers, denominator = np.zeros(shape, dtype=object), compute_common_denominator(polynomial.terms.values())
        for monomial, value in polynomial.terms.items():
            integers[tuple(map(monomial.count, names))] = int(value * denominator)
        return Tensor(integers, fmpq(1, denominator))

    def convert_to_bernstein(self, box: Box) -> Tensor:
        """Convert monomial coefficients. Each variable that occurs must have a bound in `box`."""
        integers, scale = self.integers, self.scale
        for axis, interval in enumerate(box):
            if (length := integers.shape[axis]) > 1:
                matrix, denominator = _build_conversion(*interval.endpoints, interval.width, length - 1)
                integers, scale = (integers.swapaxes(axis, -1) @ matrix).swapaxes(axis, -1), scale / denominator
        return Tensor(integers, scale)

    def __neg__(self) -> Tensor:
        return Tensor(-self.integers, self.scale)

    @cached_property
    def extremes(self) -> tuple[int, int]:
        entries = self.integers.ravel().tolist()
        return min(entries), max(entries)

    @cached_property
    def float_shift(self) -> int:
        return max(max(map(abs, self.extremes)).bit_length() - _FLOAT_BITS, 0)

    @cached_property
    def control_values(self) -> FloatArray:
        """`integers` / 2^`float_shift`, divided by the binomials. They are the Bézier control points, scaled."""
        integers = self.integers >> self.float_shift if self.float_shift else self.integers
        return np.asarray(integers.astype(float) / _compute_float_binomials(integers.shape))

    def find_strict_slice(self, box: Box) -> tuple[int | slice, ...] | None:
        """Return an index that shows nonnegative coefficients to give a positive polynomial on `box`, or None.

        The index has only strict generators, or a whole axis if both are weak; all its coefficients are positive.
        """
        is_positive, choices = self.integers > 0, list[range | None]()
        for axis, (interval, length) in enumerate(zip(box, self.integers.shape, strict=True)):
            weak_lower, weak_upper = (bool(bound and not bound.is_strict) for bound in (interval.lower, interval.upper))
            if weak_lower and weak_upper:
                is_positive = is_positive.all(axis=axis, keepdims=True)
                choices.append(None)
            else:
                choices.append(range(length)[:1] if weak_lower else range(length)[-weak_upper:])
        candidates = np.argwhere(is_positive[np.ix_(*(choice or range(1) for choice in choices))])
        if not len(candidates):
            return None
        return tuple(slice(None) if c is None else c[k] for c, k in zip(choices, candidates[0].tolist(), strict=True))

    def is_nonnegative(self, box: Box, is_strict: bool) -> bool:
        """Return whether the coefficients show that the polynomial is ≥ 0 on `box`, or > 0 if `is_strict`."""
        lowest = self.extremes[0]
        return lowest > 0 or (lowest == 0 and (not is_strict or self.find_strict_slice(box) is not None))


@lru_cache(maxsize=1024)
def _build_conversion(low: fmpq | None, high: fmpq | None, width: fmpq, degree: int) -> tuple[IntegerMatrix, int]:
    """Return an integer matrix and its denominator. Row j has the Bernstein coefficients of xʲ."""
    # x and 1 as linear forms in the generators, at b = 1.
    if low is None:
        assert high is not None
        x, one = fmpq_poly([-1, high / width]), fmpq_poly([0, 1 / width])
    elif high is None:
        x, one = fmpq_poly([low / width, 1]), fmpq_poly([1 / width])
    elif width:
        x, one = fmpq_poly([low, high]) / width, fmpq_poly([1, 1]) / width
    else:
        x, one = fmpq_poly([low]), fmpq_poly([1])
    rows, length = [x**j * one ** (degree - j) for j in range(degree + 1)], degree + 1 if width else 1
    numerators, denominator = fmpq_mat([[row[k] for k in range(length)] for row in rows]).numer_denom()
    return np.array([*map(int, numerators.entries())], dtype=object).reshape(-1, length), int(denominator)


def _compute_binomials(shape: Shape) -> IntegerMatrix:
    axes = (np.array([comb(length - 1, k) for k in range(length)], dtype=object) for length in shape)
    return reduce(np.multiply.outer, axes, np.ones((), dtype=object))


@lru_cache(maxsize=256)
def _compute_float_binomials(shape: Shape) -> FloatArray:
    return _compute_binomials(shape).astype(float)


class BernsteinProver:
    """Derives polynomial inequalities on boxes. Proofs share the products of generators."""

    def __init__(self) -> None:
        self._powers: dict[object, list[Theorem]] = {}
        self._products: dict[tuple[Interval, int, int], list[Theorem]] = {}

    def derive_sign(self, polynomial: Polynomial, shape: Shape, box: Box, is_strict: bool) -> Theorem:
        """Prove `polynomial` ≥ 0, or > 0 if `is_strict`. Its coefficients of `shape` on `box` must show that."""
        names = [interval.name for interval in box]
        tensor = Tensor.from_polynomial(polynomial, names, shape).convert_to_bernstein(box)
        coefficients, parts = tensor.integers * tensor.scale, []
        if is_strict and (margin := self._extract_margin(coefficients, tensor, box)):
            parts.append(margin)
        parts += self._derive_terms(coefficients, box)
        remainder = polynomial
        for interval in box:
            if interval.is_point and interval.name in remainder.variables:
                equation = rules.antisymmetry(*(bound.theorem for bound in interval.bounds))
                quotient, remainder = divide_in_variable(remainder, equation.conclusion.polynomial, interval.name)
                parts.append(rules.scale(equation, quotient))
        return rules.restate(add_theorems(parts), Formula(polynomial, ">" if is_strict else ">=", 0))

    def _extract_margin(self, coefficients: IntegerMatrix, tensor: Tensor, box: Box) -> Theorem | None:
        """Subtract a strict term from `coefficients` and return it, unless one of their own terms is strict."""
        index = tensor.find_strict_slice(box)
        assert index is not None
        axes = list(zip(box, coefficients.shape, index, strict=True))
        closed = [(interval, length) for interval, length, k in axes if isinstance(k, slice)]
        if all(length == 1 for _, length in closed):
            return None
        # On a closed interval, Σ binomial(d, k)·aᵏ·bᵈ⁻ᵏ is the constant widthᵈ.
        binomials = _compute_binomials(tuple(length for _, length in closed))
        margin = (coefficients[index] / binomials).min()
        coefficients[index] -= binomials * margin
        for interval, length in closed:
            margin *= interval.width ** (length - 1)
        factors = [f for i, length, k in axes if isinstance(k, int) for f in self._list_factors(i, k, length - 1 - k)]
        return multiply_theorems([rules.number(margin), *factors])

    def _derive_terms(self, coefficients: IntegerMatrix | fmpq, box: Box) -> list[Theorem]:
        """Return theorems whose sum has these coefficients, nested by axis so that few products are expanded."""
        if isinstance(coefficients, fmpq):
            return [rules.number(coefficients)] if coefficients else []
        degree = len(coefficients) - 1
        return [
            multiply_theorems([add_theorems(inner), *self._list_factors(box[0], k, degree - k)])
            for k, part in enumerate(coefficients)
            if (inner := self._derive_terms(part, box[1:]))
        ]

    def _list_factors(self, interval: Interval, lower_power: int, upper_power: int) -> list[Theorem]:
        """Return the product of these powers of the generators, as a list that is empty for the product 1."""
        key = interval, lower_power, upper_power
        if key not in self._products:
            factors = []
            for bound, power in (interval.lower, lower_power), (interval.upper, upper_power):
                if power and bound:
                    powers = self._powers.setdefault(bound, [bound.theorem])
                    while len(powers) < power:
                        powers.append(rules.multiply(powers[-1], bound.theorem))
                    factors.append(powers[power - 1])
                elif power and interval.width != 1:
                    factors.append(rules.number(interval.width**power))
            self._products[key] = [multiply_theorems(factors)] if factors else []
        return self._products[key]
