"""Tests whether a floating-point vector satisfies polynomial constraints, using exact residuals.

A coordinate stands for the decimal that Python prints for it, so the point that is checked is the one that is shown.
A small residual alone is no evidence: x^7 is 1e-14 at x = 0.01. So it is compared with Σ|x_i·∂g/∂x_i|, which gives
about the relative change in the coordinates that would remove it.
"""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.compiler.polynomial_problem import Constraint
from sospf.kernel import Polynomial

from .rational_points import Point

_MAX_RELATIVE_ERROR = 1e-12
_ACTIVE_DISTANCE = 1e-7  # An inequality within this relative distance of its boundary is active.
_INTERIOR_MARGIN = 1e-15  # A few units in the last place.
_MAX_NEWTON_STEPS = 40
_NEWTON_BUDGET = 2_000  # Newton steps times variables.
_ROUNDING_DIGITS = (12, 9, 6, 3, 2, 1, 0)


def to_decimal_point(names: Sequence[str], coordinates: FloatArray) -> Point:
    return {x: fmpq(*Decimal(repr(c)).as_integer_ratio()) for x, c in zip(names, coordinates.tolist(), strict=True)}


def round_coordinates(coordinates: FloatArray, scales: FloatArray) -> Iterator[FloatArray]:
    """Yield `coordinates` rounded to each of `_ROUNDING_DIGITS` decimal digits, relative to `scales`."""
    exponents = np.floor(np.log10(scales)).astype(int).tolist()
    for digits in _ROUNDING_DIGITS:
        yield np.array([round(x, digits - e) + 0.0 for x, e in zip(coordinates.tolist(), exponents, strict=True)])


@dataclass(frozen=True)
class Residuals:
    """The constraints at one point. `signs` are exact, and `values` and `jacobian` are rounded from exact numbers."""

    coordinates: FloatArray
    relations: np.ndarray
    signs: FloatArray
    values: FloatArray
    jacobian: FloatArray

    @cached_property
    def row_sensitivities(self) -> FloatArray:
        return np.abs(self.jacobian) @ np.abs(self.coordinates)

    @cached_property
    def is_violated(self) -> np.ndarray:
        """The constraints that fail in exact arithmetic, with > read as >=."""
        return np.where(self.relations == "=", self.signs != 0, self.signs < 0)

    @cached_property
    def is_active(self) -> np.ndarray:
        return (self.relations == "=") | (self.values <= _ACTIVE_DISTANCE * self.row_sensitivities)

    @cached_property
    def relative_error(self) -> float:
        distances = np.maximum(np.abs(self.values), 5e-324) / np.maximum(self.row_sensitivities, 5e-324)
        return float(distances[self.is_violated].max(initial=0))

    @cached_property
    def is_verified(self) -> bool:
        """Whether the point is exactly feasible, or the active gradients are independent so that one nearby is."""
        if not self.is_violated.any():
            return True
        rows = self.jacobian[self.is_active] * np.where(self.coordinates, np.abs(self.coordinates), 1)
        norms = np.linalg.norm(rows, axis=1, keepdims=True)
        if len(rows) > len(self.coordinates) or not norms.all():
            return False
        smallest = np.linalg.svd(rows / norms, compute_uv=False).min()
        return bool(smallest**2 > 1e3 * max(self.relative_error, 1e-16))

    @property
    def is_strict(self) -> bool:
        """Whether the strict constraints hold, and not merely through the error in the others."""
        strict = self.relations == ">"
        return bool((self.signs[strict] > 0).all() and (not self.is_active[strict].any() or self.is_verified))

    def step_towards_feasibility(self) -> FloatArray:
        """One Gauss-Newton step onto the equations, and to just inside the active inequalities."""
        targets = np.where(self.relations == "=", 0, np.maximum(self.values, _INTERIOR_MARGIN * self.row_sensitivities))
        weights = np.abs(self.coordinates)  # A coordinate that is 0 stays 0.
        rows = self.jacobian[self.is_active] * weights
        norms = np.abs(rows).max(axis=1, initial=1e-300)
        step = np.linalg.lstsq(rows / norms[:, None], (targets - self.values)[self.is_active] / norms, rcond=1e-10)[0]
        return np.asarray(self.coordinates + weights * step)


class FeasibleSet:
    def __init__(self, constraints: Sequence[Constraint], names: Sequence[str], deadline: float = math.inf) -> None:
        self.constraints, self.names, self.deadline = constraints, names, deadline
        self.columns = {name: index for index, name in enumerate(names)}
        self.relations = np.array([relation for _, relation in constraints], dtype=str)

    @np.errstate(all="ignore")
    def find_nearby_point(self, coordinates: FloatArray, scales: FloatArray) -> Residuals | None:
        """Return a point near `coordinates` within `_MAX_RELATIVE_ERROR` of each constraint (> read as >=), or None.

        One that satisfies all inequalities exactly is preferred. `scales` are the typical sizes of the variables.
        """
        fallback = None
        for start in (coordinates, *round_coordinates(coordinates, scales)):
            for candidate in self._iterate_newton(start):
                if candidate.relative_error <= _MAX_RELATIVE_ERROR:
                    if not candidate.is_violated[self.relations != "="].any():
                        return candidate
                    if fallback is not None and fallback.relative_error <= candidate.relative_error:
                        break
                    fallback = candidate
            if fallback is not None:
                break
        return fallback

    def _iterate_newton(self, coordinates: FloatArray) -> Iterator[Residuals]:
        previous_error = math.inf
        for _ in range(min(_MAX_NEWTON_STEPS, 3 + _NEWTON_BUDGET // max(len(self.names), 1))):
            if (residuals := self._compute_residuals(coordinates)) is None:
                return
            yield residuals
            has_stalled = residuals.relative_error > max(0.9 * previous_error, _MAX_RELATIVE_ERROR)
            if has_stalled or time.monotonic() > self.deadline:
                return
            previous_error, coordinates = residuals.relative_error, residuals.step_towards_feasibility()

    def _compute_residuals(self, coordinates: FloatArray) -> Residuals | None:
        """Return the residuals at `coordinates`, or None on floating-point overflow."""
        if not np.isfinite(coordinates).all():
            return None
        point = to_decimal_point(self.names, coordinates)
        signs, values = np.zeros((2, len(self.constraints)))
        jacobian = np.zeros((len(self.constraints), len(self.names)))
        for row, (polynomial, _) in enumerate(self.constraints):
            value, gradient = _evaluate_with_gradient(polynomial, point)
            # Only ratios within a row matter, so each row is normalised before it is rounded.
            size = max([abs(value), *map(abs, gradient.values())]) or fmpq(1)
            signs[row], values[row] = (value > 0) - (value < 0), float(value / size)
            for name, derivative in gradient.items():
                jacobian[row, self.columns[name]] = float(derivative / size)
        residuals = Residuals(coordinates, self.relations, signs, values, jacobian)
        return residuals if np.isfinite(residuals.row_sensitivities).all() else None


def _evaluate_with_gradient(polynomial: Polynomial, point: Point) -> tuple[fmpq, Point]:
    value, gradient = fmpq(0), Point()
    for monomial, coefficient in polynomial.terms.items():
        factors = [point[name] for name in monomial]
        value += math.prod(factors, start=coefficient)
        for name in dict.fromkeys(monomial):
            index = monomial.index(name)
            derivative = math.prod(factors[:index] + factors[index + 1 :], start=coefficient * monomial.count(name))
            gradient[name] = gradient.get(name, fmpq(0)) + derivative
    return value, gradient
