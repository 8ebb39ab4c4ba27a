"""Search, in floats, for multipliers that bound the fraction that a subset takes from one cluster.

The points are projected on a line, in units of σ. If the subset's mean lies in an interval, a point is at least as far
from the mean as from the interval, and the bound is a linear program. The search covers the line by intervals.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from sospf.algebra.arrays import FloatArray

GRID = 4096  # The ends of intervals and the distances from them are multiples of σ/GRID.
MAX_COORDINATE = 1e30  # Coordinates are clipped to this magnitude, so that their powers are finite.
_MAX_SPLITS = 32
_MIN_WIDTH = 1 / 32
_NEGLIGIBLE_BOUND = 1e-5
_MERGE_TOLERANCE = 1.015
# The cost of violating a constraint bounds the multipliers, and with them the effect of binning. Each is tried in turn.
_PENALTIES = (100.0, 10.0, 1.0)
_MAX_LP_MOMENT = 1e6  # in units of the moment bound
_MAX_LP_COORDINATE = 1e6


class Multipliers(NamedTuple):
    """The dual variables of the constraints on a subset."""

    moment: float  # ≥ 0
    main: float  # ≥ 0, of the lower bound on the main cluster's fraction
    pair: float  # ≥ 0, of the lower bound on both clusters' fractions together
    mean: float  # positive for the interval's upper end, negative for its lower end
    size: float


class Interval(NamedTuple):
    """If the subset's mean lies between `low` and `high`, `multipliers` bound the other cluster's fraction."""

    low: float
    high: float
    bound: float
    multipliers: Multipliers


class OverlapSearch:
    """The search for subsets of `size` of the coordinates `z`, with a `t`-th moment of at most `moment_bound`.

    `main` and `other` are the indicators of two clusters.
    """

    def __init__(
        self, z: FloatArray, main: np.ndarray, other: np.ndarray, size: int, t: int, moment_bound: float
    ) -> None:
        self.z, self.main, self.other = z, main.astype(float), other.astype(float)
        self.size, self.t, self.moment_bound = size, t, moment_bound
        # The linear programs see bins, σ/8 wide near the origin. Their multipliers are evaluated on all the points.
        keys = 3 * np.rint(40 * np.arcsinh(z / 5)) + self.main + 2 * self.other
        _, bins, self.bin_sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self.bin_means = [np.bincount(bins, values) / self.bin_sizes for values in (z, self.main, self.other)]

    def cover_line(self, main_fraction: float, pair_fraction: float) -> list[Interval]:
        """Return consecutive intervals that cover `z`, given lower bounds on the two fractions."""

        def bound_interval(low: float, high: float) -> Interval:
            candidates = []
            for penalty in _PENALTIES:
                multipliers, estimate = self._solve_dual(low, high, main_fraction, pair_fraction, penalty)
                candidates.append(self._evaluate_dual(low, high, main_fraction, pair_fraction, multipliers))
                if candidates[-1].bound <= max(1.1 * estimate, _NEGLIGIBLE_BOUND):
                    break
            return min(candidates, key=lambda interval: interval.bound)

        intervals = [bound_interval(float(np.floor(self.z.min())) - 1, float(np.ceil(self.z.max())) + 1)]
        for _ in range(_MAX_SPLITS):
            index = max(range(len(intervals)), key=lambda index: intervals[index].bound)
            low, high, bound, _ = intervals[index]
            middle = round(float(np.sinh((np.arcsinh(low) + np.arcsinh(high)) / 2)) * GRID) / GRID
            if high - low < _MIN_WIDTH or bound < _NEGLIGIBLE_BOUND or not low < middle < high:
                break
            intervals[index : index + 1] = bound_interval(low, middle), bound_interval(middle, high)
        # Each interval adds arrays to the certificate.
        target = max(_MERGE_TOLERANCE * max(interval.bound for interval in intervals), _NEGLIGIBLE_BOUND)
        merged = intervals[:1]
        for interval in intervals[1:]:
            union = bound_interval(merged[-1].low, interval.high)
            merged[-1:] = [union] if union.bound <= target else [merged[-1], interval]
        return merged

    def _solve_dual(
        self, low: float, high: float, main_fraction: float, pair_fraction: float, penalty: float
    ) -> tuple[Multipliers, float]:
        """Return the multipliers and the value of the linear program on the bins."""
        z, main, other = self.bin_means
        reach = (_MAX_LP_MOMENT * self.moment_bound) ** (1 / self.t)
        z = np.clip(z, low - reach, high + reach)
        moments = (z - np.clip(z, low, high)) ** self.t / self.moment_bound
        z, (lower, upper) = (np.clip(x, -_MAX_LP_COORDINATE, _MAX_LP_COORDINATE) for x in (z, np.array([low, high])))
        rows = np.array([moments, -main, -main - other, z, -z])
        solution = linprog(
            np.r_[-other, np.full(len(rows), penalty)],
            np.hstack([rows, -np.eye(len(rows))]),
            [1, -main_fraction, -pair_fraction, upper, -lower],
            [np.r_[np.ones(len(z)), np.zeros(len(rows))]],
            [1],
            np.c_[np.zeros(len(z) + len(rows)), np.r_[self.bin_sizes / self.size, np.full(len(rows), np.inf)]],
        )
        if not solution.success:
            return Multipliers(0, 0, 0, 0, 0), 0.0
        moment, main_dual, pair_dual, above, below = np.maximum(-solution.ineqlin.marginals, 0).tolist()
        return Multipliers(moment / self.moment_bound, main_dual, pair_dual, above - below, 0), -solution.fun

    def _evaluate_dual(
        self, low: float, high: float, main_fraction: float, pair_fraction: float, y: Multipliers
    ) -> Interval:
        """Return the bound that `y` gives on all the points, with the best multiplier of the size."""
        gains = (1 + y.pair) * self.other + (y.main + y.pair) * self.main - y.mean * self.z
        gains -= y.moment * (np.trunc((self.z - np.clip(self.z, low, high)) * GRID) / GRID) ** self.t
        largest = np.partition(gains, -self.size)[-self.size :]
        bound = largest.mean() + y.moment * self.moment_bound + y.mean * (high if y.mean > 0 else low)
        bound -= y.main * main_fraction + y.pair * pair_fraction
        return Interval(low, high, float(bound), y._replace(size=float(largest[0])))
