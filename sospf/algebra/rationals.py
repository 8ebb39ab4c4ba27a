"""Between floats, exact numbers and the Fractions that users are given."""

import math
from fractions import Fraction

from flint import fmpq


def float_to_rational(value: float) -> fmpq:
    return fmpq(*float(value).as_integer_ratio())


def to_fraction(value: fmpq) -> Fraction:
    """For results: unlike an fmpq, it compares with floats and with other Fractions."""
    return Fraction(int(value.p), int(value.q))


def compute_log2_magnitude(number: fmpq) -> float:
    """log₂|number|, whatever its length."""
    return math.log2(abs(int(number.p))) - math.log2(int(number.q))


def find_simplest_rational(value: fmpq, tolerance: fmpq) -> fmpq:
    """The first convergent of the value's continued fraction that lies within the tolerance."""
    if abs(value) <= tolerance:
        return fmpq(0)
    numerator, denominator = value.p, value.q
    (p, q), (last_p, last_q) = (1, 0), (0, 1)
    while True:
        quotient, remainder = divmod(numerator, denominator)
        (p, q), (last_p, last_q) = (quotient * p + last_p, quotient * q + last_q), (p, q)
        if not remainder or abs(fmpq(p, q) - value) <= tolerance:
            return fmpq(p, q)
        numerator, denominator = denominator, remainder
