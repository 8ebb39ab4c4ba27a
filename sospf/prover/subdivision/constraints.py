"""The constraints of a subdivision, and the tests that show them to be violated on a whole box."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, islice, product
from math import prod
from typing import NamedTuple

import numpy as np
from flint import fmpq

from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.kernel import Polynomial, Theorem, rules

from ..refutation.cell_sampling import list_real_roots
from .bernstein import Shape, Tensor, compute_shape
from .boxes import Bound, Box

_MAX_PAIRS = 10
_MAX_PAIR_COEFFICIENTS = 1_500
_MAX_CACHED_TENSORS = 2_000
_RATIO_TOLERANCE = 1e-12


class BoxConstraint:
    """The conclusion of `fact`, as a constraint on the variables `names`."""

    def __init__(self, fact: Theorem, names: Sequence[str]) -> None:
        self.fact, self.names = fact, names
        self.polynomial, self.relation = fact.conclusion.polynomial, fact.conclusion.relation
        self.shape = compute_shape(self.polynomial, names)
        self.axes = [axis for axis, length in enumerate(self.shape) if length > 1]
        self.signs = (1, -1) if self.relation == "=" else (1,)  # Those that its multiplier may have.
        self._monomial_tensors: dict[Shape, Tensor] = {}
        self._tensors: dict[object, Tensor] = {}
        self._flint = self.polynomial.to_flint(names)

    def compute_tensor(self, box: Box, shape: Shape | None = None) -> Tensor:
        """Return the Bernstein coefficients on `box`, at the degrees of `shape` or else the polynomial's own."""
        shape = shape or self.shape
        key = shape, *(interval.endpoints for interval, length in zip(box, shape, strict=True) if length > 1)
        if key not in self._tensors:
            if shape not in self._monomial_tensors:
                self._monomial_tensors[shape] = Tensor.from_polynomial(self.polynomial, self.names, shape)
            if len(self._tensors) >= _MAX_CACHED_TENSORS:
                self._tensors.clear()
            self._tensors[key] = self._monomial_tensors[shape].convert_to_bernstein(box)
        return self._tensors[key]

    def is_satisfied_at(self, point: Sequence[fmpq]) -> bool:
        return rules.satisfies_relation(self._flint(*point), self.relation)

    def is_satisfied_on(self, box: Box) -> bool:
        tensor = self.compute_tensor(box)
        return tensor.extremes == (0, 0) if self.relation == "=" else tensor.is_nonnegative(box, self.relation == ">")

    @cached_property
    def real_roots(self) -> list[tuple[fmpq, bool]]:
        """The roots of a univariate constraint, each with whether it is exact. Empty for any other."""
        return list_real_roots(self.polynomial) if len(self.axes) == 1 else []


class Exclusion(NamedTuple):
    """A combination of constraints that is nonnegative, but whose coefficients of `shape` on `box` deny that."""

    weights: list[tuple[BoxConstraint, fmpq]]
    shape: Shape
    box: Box

    @property
    def polynomial(self) -> Polynomial:
        return Polynomial.from_sum(constraint.polynomial * weight for constraint, weight in self.weights)

    @property
    def is_strict(self) -> bool:
        """Whether the combination is positive, so that nonpositive coefficients suffice."""
        return any(constraint.relation == ">" for constraint, _ in self.weights)

    @property
    def used_bounds(self) -> frozenset[Bound]:
        return frozenset(b for i, length in zip(self.box, self.shape, strict=True) if length > 1 for b in i.bounds)

    def derive_combination(self) -> list[Theorem]:
        return [
            rules.scale(c.fact, weight) if c.relation == "=" else rules.multiply(rules.number(weight), c.fact)
            for c, weight in self.weights
        ]


def find_single_exclusion(constraint: BoxConstraint, box: Box) -> Exclusion | None:
    tensor = constraint.compute_tensor(box)
    for sign in constraint.signs:
        is_nonpositive = max(sign * value for value in tensor.extremes) <= 0
        if is_nonpositive and (-tensor if sign > 0 else tensor).is_nonnegative(box, constraint.relation != ">"):
            return Exclusion([(constraint, fmpq(sign))], constraint.shape, box)
    return None


def find_pair_exclusion(constraints: Sequence[BoxConstraint], box: Box) -> Exclusion | None:
    """Search for two of `constraints` with a combination that excludes `box`, as where their boundaries are close."""
    pairs = ((g, h) for g, h in combinations(constraints, 2) if set(g.axes) & set(h.axes))
    for first, second in islice(pairs, _MAX_PAIRS):
        shape = tuple(map(max, first.shape, second.shape, strict=True))
        if prod(shape) > _MAX_PAIR_COEFFICIENTS:
            continue
        g, h = first.compute_tensor(box, shape), second.compute_tensor(box, shape)
        for s, t in product(first.signs, second.signs):
            if (weight := _find_weight(g, s, h, t)) is None:
                continue
            exclusion = Exclusion([(first, fmpq(s)), (second, t * weight)], shape, box)
            ratio = t * weight * h.scale / g.scale
            negated = Tensor(g.integers * int(-s * ratio.q) - h.integers * int(ratio.p), g.scale / ratio.q)
            if negated.is_nonnegative(box, not exclusion.is_strict):
                return exclusion
    return None


def _find_weight(first: Tensor, first_sign: int, second: Tensor, second_sign: int) -> fmpq | None:
    """Return a short λ > 0 for which `first_sign`·`first` + λ·`second_sign`·`second` is nonpositive in floats."""
    g, h = first_sign * first.control_values, second_sign * second.control_values
    if ((g > 0) & (h >= 0)).any():
        return None
    low, high = float(np.max(-g[h < 0] / h[h < 0], initial=0)), float(np.min(-g[h > 0] / h[h > 0], initial=np.inf))
    high = min(high, 4 * low)
    if not 0 < low <= high * (1 + _RATIO_TOLERANCE) < np.inf:
        return None
    unit = first.scale / second.scale * fmpq(2) ** (first.float_shift - second.float_shift)
    tolerance = max((high - low) / 4, _RATIO_TOLERANCE * low)
    return find_simplest_rational(float_to_rational((low + high) / 2) * unit, float_to_rational(tolerance) * unit)
