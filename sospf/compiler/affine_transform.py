"""Affine changes of variables, x = centre + scale·z. The new variables keep the old names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.algebra.rationals import compute_log2_magnitude
from sospf.algebra.scaling import compute_balancing_scales, scale_variables
from sospf.compiler.intervals import Interval, propagate_intervals
from sospf.kernel import Formula, Polynomial, Substitution, Symbol, Theorem, rules

_BALANCED_BITS = 10  # Coefficients that differ by fewer bits need no balancing.
_MAX_EXPONENT = 300
_MIN_EXPONENT = 1.5  # A scale this close to 1 is rounded to 1, for a simpler certificate.


@dataclass(frozen=True)
class AffineTransform:
    """The change of variables x = centre + scale·z, with one exact centre and scale for each of `names`."""

    names: tuple[str, ...]
    centres: tuple[fmpq, ...]
    scales: tuple[fmpq, ...]
    _cache: dict[Polynomial, Polynomial] = field(default_factory=dict, init=False, compare=False, repr=False)

    @staticmethod
    def from_exponents(names: Sequence[str], centres: FloatArray, exponents: FloatArray, bits: int) -> AffineTransform:
        """Create a transform with power-of-two scales near 2^`exponents`, and `centres` rounded to scale/2^`bits`."""
        exponents = np.clip(exponents, -_MAX_EXPONENT, _MAX_EXPONENT)
        powers = np.where(np.abs(exponents) < _MIN_EXPONENT, 0, np.rint(exponents)).astype(int).tolist()
        steps = [fmpq(2) ** (exponent - bits) for exponent in powers]
        rounded = (round(centre / float(step)) * step for centre, step in zip(centres.tolist(), steps, strict=True))
        return AffineTransform(tuple(names), tuple(rounded), tuple(fmpq(2) ** exponent for exponent in powers))

    @staticmethod
    def from_balancing(polynomials: Sequence[Polynomial], names: Sequence[str]) -> AffineTransform:
        """Create the scaling by powers of ten that best equalizes the coefficients of each of `polynomials`."""
        scales = compute_balancing_scales(polynomials, names)
        return AffineTransform(tuple(names), (fmpq(0),) * len(names), tuple(scales.values()))

    @cached_property
    def _changed_variables(self) -> list[tuple[str, fmpq, fmpq]]:
        return [row for row in zip(self.names, self.centres, self.scales, strict=True) if row[1] or row[2] != 1]

    @cached_property
    def old_variables(self) -> dict[str, Polynomial]:
        """Each changed variable x as a polynomial in its z."""
        return {name: Polynomial({(): centre, (name,): scale}) for name, centre, scale in self._changed_variables}

    def transform_polynomial(self, polynomial: Polynomial) -> Polynomial:
        """Express `polynomial` in the new variables. Results are cached."""
        if not self._changed_variables:
            return polynomial
        if polynomial not in self._cache:
            self._cache[polynomial] = (
                polynomial.substitute(self.old_variables)
                if any(self.centres)
                else scale_variables(polynomial, dict(zip(self.names, self.scales, strict=True)))
            )
        return self._cache[polynomial]

    def assume_hypothesis(self, hypothesis: Formula) -> Theorem:
        """Assume `hypothesis` in the new variables, times a power of two that brings its coefficients near 1."""
        polynomial = self.transform_polynomial(hypothesis.polynomial)
        theorem = rules.assume(Formula(polynomial, hypothesis.relation, 0))
        exponent = round(max(map(compute_log2_magnitude, polynomial.terms.values()), default=0))
        return rules.multiply(rules.number(fmpq(2) ** -exponent), theorem) if abs(exponent) > 3 else theorem

    @cached_property
    def new_variables(self) -> dict[str, Polynomial]:
        """Each changed variable z as a polynomial in its x."""
        return {name: Polynomial({(): -c / s, (name,): 1 / s}) for name, c, s in self._changed_variables}

    def restore_polynomial(self, polynomial: Polynomial) -> Polynomial:
        """Express `polynomial` in the old variables."""
        return polynomial.substitute(self.new_variables) if self._changed_variables else polynomial

    def restore_theorem(self, theorem: Theorem) -> Theorem:
        """Express `theorem`, including its hypotheses, in the old variables."""
        values = {Symbol(name): value for name, value in self.new_variables.items()}
        return rules.substitute(theorem, Substitution(values)) if values else theorem

    def restore_exact_point(self, point: dict[str, fmpq]) -> dict[str, fmpq]:
        """Map a rational `point` from the new variables to the old."""
        return point | {name: centre + scale * point[name] for name, centre, scale in self._changed_variables}

    def transform_points(self, points: FloatArray) -> FloatArray:
        return (points - self.float_centres) / self.float_scales

    def restore_points(self, points: FloatArray) -> FloatArray:
        return points * self.float_scales + self.float_centres

    @cached_property
    def float_centres(self) -> FloatArray:
        return np.array([float(centre) for centre in self.centres])

    @cached_property
    def float_scales(self) -> FloatArray:
        return np.array([float(scale) for scale in self.scales])


def choose_initial_transform(
    names: Sequence[str], objective: Polynomial, hypotheses: Sequence[Formula], box: dict[str, Interval]
) -> AffineTransform:
    """Map the intervals of `box` to about [-1, 1], and scale the other variables to balance the coefficients."""
    polynomials = [objective - objective.terms.get((), 0), *(hypothesis.polynomial for hypothesis in hypotheses)]
    exponents = np.zeros(len(names))
    if any(
        np.ptp([compute_log2_magnitude(value) for value in p.terms.values()]) > _BALANCED_BITS for p in polynomials if p
    ):
        exponents += [compute_log2_magnitude(scale) for scale in compute_balancing_scales(polynomials, names).values()]
    centres = np.zeros(len(names))
    equations = {h.polynomial for h in hypotheses if h.relation == "="}
    for k, name in enumerate(names):
        low, high = box.get(name, (0, 0))
        # Centring a Boolean variable would turn an equation such as x·y = 0 into a dense one.
        if any(Polynomial({(name, name): sign, (name,): -sign}) in equations for sign in (1, -1)):
            exponents[k] = 0
        elif low < high:
            centres[k], exponents[k] = (low + high) / 2, math.log2((high - low) / 2)
    return AffineTransform.from_exponents(names, centres, exponents, bits=2)


def widen_transform(transform: AffineTransform, point: FloatArray) -> AffineTransform:
    """Increase the scales of `transform` until `point` is in the unit box, which keeps its moments bounded."""
    distances = np.abs(transform.transform_points(point))
    # The splitting solver converges fastest if the norm of the point, not only each coordinate, is about 1.
    min_factor = max(1.0, 0.6 * math.sqrt(len(point)) * np.sort(distances)[(len(point) - 1) // 2])
    exponents = np.log2(transform.float_scales * np.maximum(distances, min_factor))
    return replace(
        transform,
        scales=AffineTransform.from_exponents(transform.names, transform.float_centres, exponents, bits=0).scales,
    )


def center_transform(
    transform: AffineTransform, objective: Polynomial, point: FloatArray, spread: FloatArray, size: float
) -> AffineTransform:
    """Center `transform` on `point`, so that no large terms cancel there.

    Each scale is the distance over which `objective` changes by about `size`, and at least `spread`.
    """
    centred = AffineTransform.from_exponents(transform.names, point, np.log2(transform.float_scales), bits=40)
    log_radii: dict[str, float] = {}
    for monomial, value in centred.transform_polynomial(objective).terms.items():
        if len(monomial) > 1 and monomial[0] == monomial[-1]:
            log_radii[monomial[0]] = min(
                log_radii.get(monomial[0], 0), (math.log2(size) - compute_log2_magnitude(value)) / len(monomial)
            )
    adjustments = np.array([log_radii.get(name, 0) for name in transform.names])
    exponents = np.log2(centred.float_scales) + np.where(adjustments < -_BALANCED_BITS / 2, adjustments, 0)
    return AffineTransform.from_exponents(
        transform.names, point, np.maximum(exponents, np.log2(np.maximum(spread, 1e-300))), bits=10
    )


def compute_bounding_box(hypotheses: Sequence[Formula]) -> dict[str, Interval]:
    """Estimate finite intervals for the variables from the `hypotheses` that are sums of univariate quadratics."""
    inequalities = [h.polynomial for h in hypotheses] + [-h.polynomial for h in hypotheses if h.relation == "="]
    separable = (g for g in inequalities if all(len(m) <= 2 and len(set(m)) <= 1 for m in g.terms))
    return propagate_intervals(separable, {}, padding=0)
