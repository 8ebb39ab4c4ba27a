"""Degrees that depend on symbolic exponents: b + a·t + ..., with integer coefficients."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .errors import InputError
from .limits import charge_work

Degree = Any  # an int, or an AffineDegree


@dataclass(frozen=True)
class AffineDegree:
    """`offset` plus the sum of slope·exponent over `slopes`, which is not empty. Construct it with `make_degree`.

    It has no comparison operators, since the order is partial: use `is_at_most` and `compute_max_degree`.
    """

    offset: int
    slopes: frozenset[tuple[Any, int]]  # pairs of an Exponent and its nonzero coefficient

    def __add__(self, other: Degree) -> Degree:
        slopes = Counter(get_slopes(self))
        slopes.update(get_slopes(other))
        return make_degree(self.offset + (other if isinstance(other, int) else other.offset), slopes)

    def __mul__(self, factor: Degree) -> Degree:
        if not isinstance(factor, int):
            raise InputError(f"the degree would be ({self})·({factor}), and a degree must have the form a·t + b")
        return make_degree(self.offset * factor, {exponent: slope * factor for exponent, slope in self.slopes})

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Degree) -> Degree:
        return self + -1 * other

    def __rsub__(self, other: Degree) -> Degree:
        return -1 * self + other

    def __repr__(self) -> str:
        terms = [f"{slope if slope != 1 else ''}{name}" for name, slope in sorted((t.name, a) for t, a in self.slopes)]
        return " + ".join(terms + [str(self.offset)] * bool(self.offset)).replace("+ -", "- ")


def make_degree(offset: int, slopes: Mapping[Any, int]) -> Degree:
    """Return `offset` plus the sum of slope·exponent over `slopes`; an int if all slopes are 0."""
    charge_work(4 + len(slopes))
    nonzero = frozenset((exponent, slope) for exponent, slope in slopes.items() if slope)
    return AffineDegree(offset, nonzero) if nonzero else offset


def get_slopes(degree: Degree) -> dict[Any, int]:
    """Map each exponent of `degree` to its coefficient."""
    return dict(degree.slopes) if isinstance(degree, AffineDegree) else {}


def evaluate_at_minimum(degree: Degree) -> int:
    """Return the value of `degree` when each exponent has its minimum."""
    if isinstance(degree, AffineDegree):
        return degree.offset + sum(a * t.minimum for t, a in degree.slopes)
    return int(degree)


def compute_max_coefficient(degree: Degree) -> int:
    """Return the largest absolute value among the slopes of `degree` and its value at the minimum."""
    if isinstance(degree, int):
        return abs(degree)
    return max(map(abs, [evaluate_at_minimum(degree), *get_slopes(degree).values()]))


def is_at_most(small: Degree, large: Degree) -> bool:
    """Return whether `small` ≤ `large` for all values of the exponents."""
    gap = large - small
    return evaluate_at_minimum(gap) >= 0 and all(slope > 0 for slope in get_slopes(gap).values())


def compute_max_degree(degrees: Iterable[Degree]) -> Degree:
    """Return the least degree that is at least 0 and at least each of `degrees`, for all values of the exponents."""
    least = 0
    slopes: dict[Any, int] = {}
    for degree in degrees:
        if isinstance(degree, int):
            least = max(least, degree)
        else:
            charge_work(2 * len(degree.slopes))
            least = max(least, evaluate_at_minimum(degree))
            slopes |= {t: max(a, slopes.get(t, 0)) for t, a in degree.slopes}
    return make_degree(least - sum(a * t.minimum for t, a in slopes.items()), slopes) if slopes else least
