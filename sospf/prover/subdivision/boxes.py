"""Boxes whose sides may be open, infinite or a single point, and the rational points at which they are split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from flint import fmpq

from sospf.algebra.rationals import find_simplest_rational
from sospf.kernel import Formula, Polynomial, Theorem, rules

_GEOMETRIC_RATIO = 16  # An interval whose endpoints differ by a larger factor is split near their geometric mean.


@dataclass(frozen=True, eq=False)
class Bound:
    """`sign`·(`name` - `value`) ≥ 0, or > 0 if `is_strict`. Without a `proof` it is the assumption of a case."""

    name: str
    sign: int
    value: fmpq
    is_strict: bool
    proof: Theorem | None = None

    @cached_property
    def formula(self) -> Formula:
        polynomial = Polynomial({(self.name,): self.sign, (): -self.sign * self.value})
        return Formula(polynomial, ">" if self.is_strict else ">=", 0)

    @cached_property
    def theorem(self) -> Theorem:
        return self.proof or rules.assume(self.formula)


@dataclass(frozen=True, eq=False)
class Interval:
    """The values of the variable `name`. A bound that is None is infinite."""

    name: str
    lower: Bound | None = None
    upper: Bound | None = None

    @staticmethod
    def from_facts(name: str, facts: Sequence[Theorem]) -> Interval:
        """Return the interval that the consistent linear `facts` on the variable `name` define."""
        bounds = {}
        for fact in sorted(facts, key=lambda fact: fact.conclusion.relation == "="):
            terms, relation = fact.conclusion.polynomial.terms, fact.conclusion.relation
            slope = terms[(name,)]
            for sign in (1, -1) if relation == "=" else (1 if slope > 0 else -1,):
                proof = fact
                if relation == "=":
                    proof = rules.scale(fact, sign / slope)
                elif abs(slope) != 1:
                    proof = rules.multiply(rules.number(1 / abs(slope)), fact)
                bounds[sign] = Bound(name, sign, -terms.get((), 0) / slope, relation == ">", proof)
        return Interval(name, bounds.get(1), bounds.get(-1))

    @cached_property
    def endpoints(self) -> tuple[fmpq | None, fmpq | None]:
        return (self.lower.value if self.lower else None), (self.upper.value if self.upper else None)

    @cached_property
    def bounds(self) -> list[Bound]:
        return [bound for bound in (self.lower, self.upper) if bound]

    @cached_property
    def is_point(self) -> bool:
        return len(self.bounds) == 2 and self.endpoints[0] == self.endpoints[1]

    @cached_property
    def width(self) -> fmpq:
        """The length. For an infinite interval, a scale that grows quadratically with the finite endpoint."""
        low, high = self.endpoints
        if low is not None and high is not None:
            return high - low
        distance = max((abs(bound.value) for bound in self.bounds), default=fmpq(0))
        return fmpq(max(1, distance.ceil(), (distance**2 / 4).ceil()))

    @cached_property
    def centre(self) -> fmpq:
        """A short rational in the interval, and in its interior unless `is_point`."""
        (low, high), width = self.endpoints, self.width
        if low is None or high is None:
            if (low is None or low < 0) and (high is None or high > 0):
                return fmpq(0)
            return find_simplest_rational(self.bounds[0].value + self.bounds[0].sign * width, width / 4)
        near, far = sorted([low, high], key=abs)
        if low * high > 0 and abs(far) > _GEOMETRIC_RATIO * max(abs(near), 1):
            return fmpq((max(abs(near), fmpq(1)) * abs(far)).ceil().isqrt()) * (1 if far > 0 else -1)
        return find_simplest_rational((low + high) / 2, width / 8)

    def contains_in_interior(self, value: fmpq) -> bool:
        return all(bound.sign * (value - bound.value) > 0 for bound in self.bounds)

    def split_at(self, value: fmpq, closed_sign: int = 1) -> tuple[tuple[Bound, Interval], ...]:
        """Return the two parts with their new bounds. The first has `value`; it is the upper if `closed_sign` is 1."""
        bounds = Bound(self.name, closed_sign, value, False), Bound(self.name, -closed_sign, value, True)
        return tuple((b, replace(self, lower=b) if b.sign > 0 else replace(self, upper=b)) for b in bounds)


type Box = tuple[Interval, ...]
