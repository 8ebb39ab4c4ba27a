"""The arithmetic of exponents that are concrete or symbolic."""

from typing import Any

from sospf.kernel import Degree, Exponent, InputError, Term, as_degree
from sospf.kernel.degrees import evaluate_at_minimum, get_slopes, make_degree

from .term_printer import degree_to_term

Power = Any  # an int, or a Term of the form a·t + b


def get_exponent(value: object) -> Exponent | None:
    """Return the exponent that `value` is, as a symbol or as a term; None if it is anything else."""
    symbol = value.data[0] if isinstance(value, Term) and value.op == "symbol" else value
    return symbol if isinstance(symbol, Exponent) else None


def to_degree(power: Power) -> Degree:
    """Convert `power` to an int or an AffineDegree. Raise InputError if it is neither an integer nor a·t + b."""
    if isinstance(power, Term):
        return as_degree(power)
    if not hasattr(power, "__index__"):
        raise InputError(f"an exponent must be an integer or a term a·t + b, not {power!r}")
    return int(power)


def normalize_power(power: Power) -> Power:
    """Return `power` as an int if it is constant, and otherwise as the term a·t + b."""
    return _degree_to_power(to_degree(power))


def get_min_power(power: Power) -> int:
    """Return the least value that `power` takes."""
    return evaluate_at_minimum(to_degree(power))


def split_even_part(power: Power) -> tuple[Power, Power]:
    """Return (h, r) with `power` = 2h + r, both nonnegative and r least. For an even `power`, r is the int 0."""
    degree = to_degree(power)
    slopes = {t: slope // 2 for t, slope in get_slopes(degree).items()}
    half = make_degree(evaluate_at_minimum(degree) // 2 - sum(a * t.minimum for t, a in slopes.items()), slopes)
    return _degree_to_power(half), _degree_to_power(degree - 2 * half)


def is_even_power(power: Power) -> bool:
    """Return whether `power` is even for all values of its exponents."""
    return to_degree(split_even_part(power)[1]) == 0


def halve_power(power: Power) -> Power:
    """Return `power`/2. Raise InputError unless `power` is always even and at least 2."""
    if get_min_power(power) < 2 or not is_even_power(power):
        raise InputError(f"the exponent must be even and 2 or more, such as 6 or 2*t, not {to_degree(power)}")
    return split_even_part(power)[0]


def _degree_to_power(degree: Degree) -> Power:
    return degree if isinstance(degree, int) else degree_to_term(degree)
