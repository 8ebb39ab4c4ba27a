"""Prove a bound on the fraction that a subset with bounded moments takes from one cluster, given that from another.

Every theorem here keeps its sums symbolic. What it needs of the data is a hypothesis on arrays, which the kernel checks
by evaluation, so the number of proof steps does not depend on the number of points.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpq

from sospf.algebra.rationals import float_to_rational
from sospf.clustering.systems import N, X, hopkins_system, i, mu, p, sigma, v
from sospf.kernel import (
    Evaluator,
    Formula,
    RationalArray,
    Statement,
    Substitution,
    Symbol,
    Term,
    Theorem,
    as_term,
    rules,
)
from sospf.language.tensors import Sum, Value, dot, for_all, norm2, parameter, symbols_of, variables
from sospf.prover.errors import InconsistencyError
from sospf.prover.proving.search import find_proof
from sospf.tactics import at
from sospf.tactics.instances import to_rational_array

from .overlap_search import GRID, MAX_COORDINATE, Interval, OverlapSearch

_GAIN_GRID = 2**24  # Gains are rounded up to multiples of its reciprocal.
_BOUND_GRID = 10**6
_MIN_IMPROVEMENT = 0.95  # A bound is proved only if it is below this multiple of the current one.


@dataclass(frozen=True)
class Bound:
    """An upper or lower bound on a fraction, with the theorem that proves it."""

    value: fmpq
    theorem: Theorem


@dataclass(frozen=True, eq=False)
class Cluster:
    """The `mask` of a cluster's points, its `indicator` at i, and the `fraction` of the subset that lies in it."""

    mask: np.ndarray
    indicator: Term
    fraction: Term


class SubsetSystem:
    """Hopkins' system at the given `size` and `scale` σ, with the arrays and the facts that every bound uses."""

    def __init__(self, points: np.ndarray, size: int, scale: fmpq, t: int) -> None:
        self.points, self.size, self.scale, self.t = points, size, scale, t
        numbers = Substitution({symbols_of(N)[0]: size, symbols_of(sigma)[0]: scale})
        self.system = {name: numbers.apply_to_formula(formula) for name, formula in hopkins_system(t).items()}
        self.sizes = {"n": len(points), "d": points.shape[1]}
        self.values: dict[Symbol, RationalArray] = {symbols_of(X)[0]: to_rational_array(points)}
        self.total = rules.assume(self.system["b"])
        idempotent = rules.scale(rules.assume(self.system["a"]), -1)
        self.nonnegative = rules.restate(rules.add(rules.square(p[i]), idempotent), p[i] >= 0)
        self.at_most_one = rules.restate(rules.add(rules.square(1 - p[i]), idempotent), p[i] <= 1)
        y, c = variables("y c")
        convexity = y**t >= c**t + t * c ** (t - 1) * (y - c)
        tangent = find_proof(Statement([], convexity))
        if tangent is None:
            raise InconsistencyError(f"no proof was found that y^{t} is convex")
        self._tangent, self._tangent_variables = rules.restate(tangent, convexity), (y, c)

    def store_array(self, name: str, axis: str, values: Any) -> Value:
        """Declare the parameter `name` over the set `axis`, with these `values`."""
        family = parameter(name, axis)
        self.values[symbols_of(family)[0]] = to_rational_array(values)
        return family

    def store_cluster(self, name: str, mask: np.ndarray) -> Cluster:
        indicator = self.store_array(name, "n", mask)[i]
        return Cluster(mask, indicator, Sum(i, indicator * p[i]) / self.size)

    def evaluate_term(self, term: Term) -> tuple[Sequence[int], int]:
        """Return the numerators and the denominator of `term`, which has at most one free index."""
        evaluator = Evaluator(self.sizes, {symbol: self.values[symbol] for symbol in term.symbols})
        return evaluator.evaluate_entries(term.expanded, list(term.indices))

    def prove_tangent(self, value: Term, point: Term) -> Theorem:
        """Prove that `value`^t is above its tangent at `point`."""
        return at(self._tangent, dict(zip(self._tangent_variables, (value, point), strict=True)))

    def average(self, *factors: Theorem) -> Theorem:
        """Sum the product of `factors` over the points, and divide by N."""
        return add_weighted([rules.sum_over(rules.multiply(*factors), i)], [fmpq(1, self.size)])

    def bound_by_size(self, cluster: Cluster) -> Bound:
        """Bound the fraction of `cluster` by its size divided by N."""
        value = fmpq(int(cluster.mask.sum()), self.size)
        unselected = self.average(assume_pointwise(cluster.indicator >= 0), self.at_most_one)
        return Bound(value, rules.add(unselected, rules.assume(Sum(i, cluster.indicator) / self.size <= value)))

    def prove_partition(self, clusters: Sequence[Cluster]) -> Theorem:
        """Prove that the fractions of `clusters`, which partition the points, sum to 1."""
        partition = assume_pointwise(as_term(sum(cluster.indicator for cluster in clusters)) == 1)
        return rules.add(self.average(rules.scale(partition, p[i])), rules.scale(self.total, fmpq(1, self.size)))


class OverlapProgram:
    """Bounds the fraction of `other`, given that of `main`, on the line between their means."""

    def __init__(self, subsets: SubsetSystem, main: Cluster, other: Cluster) -> None:
        self.subsets, self.main, self.other = subsets, main, other
        t, entries = subsets.t, _compute_direction(subsets, main, other)
        direction = subsets.store_array(f"w{len(subsets.values)}", "d", entries)
        numerators, self.denominator = subsets.evaluate_term(dot(X[i], direction))
        coordinates = np.array(numerators, dtype=object)
        origin = coordinates[main.mask].sum() // (int(main.mask.sum()) * self.denominator)
        self.numerators = coordinates - origin * self.denominator
        self.z, self.mean = dot(X[i], direction) - origin, dot(mu, direction) - origin

        # The mean of z over the subset is `self.mean`.
        (axis,) = subsets.system["c"].indices
        centring = rules.sum_over(rules.scale(rules.assume(subsets.system["c"]), direction[axis]), axis)
        self.centring = rules.add(centring, rules.scale(subsets.total, fmpq(-origin, subsets.size)))
        factor = 2 * t ** (t // 2) * subsets.scale**t
        self.moment_bound = factor * sum(entry**2 for entry in entries) ** (t // 2)
        length = rules.assume(factor * norm2(direction) ** (t // 2) <= self.moment_bound)
        self.moment = rules.add(at(subsets.system["d"], {v: direction}), length)

        limit = int(MAX_COORDINATE) * self.denominator
        floats = (np.clip(self.numerators, -limit, limit) / self.denominator).astype(float)
        self.search = OverlapSearch(floats, main.mask, other.mask, subsets.size, t, float(self.moment_bound))

    def tighten_bound(self, main: Bound, pair: Bound, current_bound: fmpq) -> Bound | None:
        """Bound the fraction of `other` below `current_bound`, or return None.

        `main` and `pair` are lower bounds on the fraction of the main cluster and of both clusters together.
        """
        intervals = self.search.cover_line(float(main.value), float(pair.value))
        if max(*(interval.bound for interval in intervals), 1e-4) >= _MIN_IMPROVEMENT * float(current_bound):
            return None
        low, high = self.numerators.min() // self.denominator - 1, self.numerators.max() // self.denominator + 2
        ends = [fmpq(low), *(float_to_rational(interval.low) for interval in intervals[1:]), fmpq(high)]
        splits = [self.mean - end for end in ends[1:-1]]
        above = [self._bound_mean(ends[0], 1), *(rules.assume(split >= 0) for split in splits)]
        below = [*(rules.assume(-split > 0) for split in splits), self._bound_mean(ends[-1], -1)]
        bounds = [
            self._prove_interval(interval, Bound(ends[k], above[k]), Bound(ends[k + 1], below[k]), main, pair)
            for k, interval in enumerate(intervals)
        ]
        value = fmpq((max(fmpq(0), *(bound.value for bound in bounds)) * _BOUND_GRID).ceil(), _BOUND_GRID)
        goal = self.other.fraction <= value
        theorem, *others = (rules.restate(rules.add(b.theorem, rules.number(value - b.value)), goal) for b in bounds)
        for case, split in zip(others, splits, strict=True):
            theorem = rules.cases(case, theorem, split)
        return Bound(value, theorem) if value < current_bound else None

    def _bound_mean(self, end: fmpq, sign: int) -> Theorem:
        """Prove `sign`·(mean − `end`) ≥ 0, from the same inequality for each point."""
        subsets = self.subsets
        return rules.add(
            subsets.average(assume_pointwise(sign * (self.z - end) >= 0), subsets.nonnegative),
            rules.scale(self.centring, -sign),
            rules.scale(subsets.total, sign * end / subsets.size),
        )

    def _prove_interval(self, interval: Interval, low: Bound, high: Bound, main: Bound, pair: Bound) -> Bound:
        """Bound the fraction of `other` by weak duality, where `low` and `high` bound the mean."""
        subsets = self.subsets
        y_moment, y_main, y_pair, y_mean, y_size = map(float_to_rational, interval.multipliers)
        distance, moment = self._bound_distances(low, high)
        gain = (1 + y_pair) * self.other.indicator + (y_main + y_pair) * self.main.indicator
        gain -= y_moment * distance**subsets.t + y_mean * self.z + y_size
        numerators, denominator = subsets.evaluate_term(gain)
        rounded = [max(0, -(-numerator * _GAIN_GRID // denominator)) for numerator in numerators]
        u = subsets.store_array(f"u{len(subsets.values)}", "n", RationalArray([len(rounded)], rounded, _GAIN_GRID))[i]
        total_gain, end = fmpq(sum(rounded), _GAIN_GRID * subsets.size), high if y_mean > 0 else low
        theorem = rules.add(
            subsets.average(assume_pointwise(u >= gain), subsets.nonnegative),
            subsets.average(assume_pointwise(u >= 0), subsets.at_most_one),
            rules.assume(Sum(i, u) / subsets.size <= total_gain),
            add_weighted([moment, main.theorem, pair.theorem, end.theorem], [y_moment, y_main, y_pair, abs(y_mean)]),
            rules.scale(self.centring, -y_mean),
            rules.scale(subsets.total, -y_size / subsets.size),
        )
        value = total_gain + y_size + y_moment * self.moment_bound + y_mean * end.value
        return Bound(value - y_main * main.value - y_pair * pair.value, theorem)

    def _bound_distances(self, low: Bound, high: Bound) -> tuple[Term, Theorem]:
        """Return c_i, the signed distance of z_i from the interval, and a proof that Σ p_i·c_i^t/N meets the bound."""
        subsets, t, scaled = self.subsets, self.subsets.t, self.numerators * GRID
        right = np.maximum(scaled // self.denominator - int(high.value * GRID), 0)
        left = np.maximum(-scaled // self.denominator + int(low.value * GRID), 0)
        c = subsets.store_array(f"c{len(subsets.values)}", "n", RationalArray([len(right)], right - left, GRID))[i]
        # c·(z − m − c) is nonnegative at both ends, and affine in the mean m.
        ends = [
            rules.multiply(assume_pointwise(c * (self.z - end.value - c) >= 0), opposite.theorem)
            for end, opposite in ((low, high), (high, low))
        ]
        slope = add_weighted(ends, [t / (high.value - low.value)] * 2)
        gap = rules.add(
            subsets.prove_tangent(self.z - self.mean, c), rules.multiply(rules.square(c ** (t // 2 - 1)), slope)
        )
        return c, rules.add(self.moment, subsets.average(gap, subsets.nonnegative))


def assume_pointwise(formula: Formula) -> Theorem:
    """Assume `formula` for all points i."""
    return rules.assume(for_all(i, formula))


def add_weighted(theorems: Sequence[Theorem], weights: Sequence[fmpq]) -> Theorem:
    return rules.add(*[rules.multiply(rules.number(w), theorem) for theorem, w in zip(theorems, weights, strict=True)])


def _compute_direction(subsets: SubsetSystem, main: Cluster, other: Cluster) -> list[fmpq]:
    """Return the direction from the mean of `main` to that of `other`, with a length of about 1/σ."""
    start, end = (subsets.points[cluster.mask].mean(axis=0) for cluster in (main, other))
    length = np.linalg.norm(end - start)
    unit = (end - start) / length if length else np.eye(len(start))[0]
    return [fmpq(round(1000 * entry), 1000) / subsets.scale for entry in unit.tolist()]
