"""Feasible points with small coordinates. They show zeros of a goal, and signs that cannot be proved."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.algebra.float_system import FloatSystem
from sospf.compiler.blocks import ONE
from sospf.compiler.polynomial_problem import Constraint
from sospf.kernel import Formula, Polynomial
from sospf.kernel.rules import satisfies_relation
from sospf.local_search.rational_points import Point

from .polyhedra import is_feasible

_VALUES = {halves / 2: fmpq(halves, 2) for halves in (2, 0, -2, 4, 1, 6, -4, 3, 8, -1)}  # By their floats.
_MAX_POINTS, _MAX_ZEROS = 350, 24
_MAX_TERMS, _MAX_BITS = 2_000, 200
_TOLERANCE = 1e-12  # Relative to the magnitude of the terms.


class SimplePoints:
    """The points of a small grid in the variables `names` that satisfy `constraints`, with > read as ≥."""

    def __init__(self, constraints: Sequence[Constraint], names: Sequence[str]) -> None:
        self._constraints, self._names = constraints, names
        inequalities = {g for g, relation in constraints if relation != "="}
        variables = [Polynomial.from_variable(name) for name in names]
        self._points = _build_grid(tuple(variable in inequalities for variable in variables))
        if others := [(g, r) for g, r in constraints if r == "=" or g not in variables]:
            signs = self._compute_signs([g for g, _ in others])
            is_equation = np.array([relation == "=" for _, relation in others])
            self._points = self._points[((signs == 0) | ((signs > 0) & ~is_equation)).all(axis=1)]

    def list_zeros(self, polynomial: Polynomial, is_cone: bool) -> list[Point]:
        """Return some points at which `polynomial` is exactly 0; if `is_cone`, at most one on each ray."""
        closure = [(g, "=" if relation == "=" else ">=") for g, relation in self._constraints]
        indices = np.flatnonzero(self._compute_signs([polynomial])[:, 0] == 0)
        if is_cone:
            rows = zip(indices[::-1].tolist(), self._points[indices[::-1]].tolist(), strict=True)
            rays = {tuple(x / scale for x in row): k for k, row in rows if (scale := max(map(abs, row)))}
            indices = np.array(sorted(rays.values()), dtype=np.int64)
        return list(self._iterate_verified(indices[:_MAX_ZEROS], [(polynomial, "="), *closure]))

    def find_point(self, polynomial: Polynomial, relation: str) -> Point | None:
        """Return a point that exactly satisfies the constraints and the inequality `polynomial` `relation` 0."""
        strict = [g for g, other in self._constraints if other == ">"]
        signs = self._compute_signs([polynomial, *strict])
        indices = np.flatnonzero((signs[:, 0] >= (relation == ">")) & (signs[:, 1:] > 0).all(axis=1))
        return next(self._iterate_verified(indices[:4], [(polynomial, relation), *self._constraints]), None)

    def _compute_signs(self, polynomials: Sequence[Polynomial]) -> FloatArray:
        """Estimate the sign of each of `polynomials` at each point. It is NaN past the size limits."""
        is_small = sum(len(p.terms) for p in polynomials) <= _MAX_TERMS and all(p.bits < _MAX_BITS for p in polynomials)
        if not is_small or not len(self._points):
            return np.full((len(self._points), len(polynomials)), np.nan)
        values, magnitudes = FloatSystem(polynomials, self._names).evaluate_with_magnitudes(self._points)
        return np.sign(values) * (np.abs(values) > _TOLERANCE * magnitudes)

    def _iterate_verified(self, indices: IntArray, constraints: Sequence[Constraint]) -> Iterator[Point]:
        exact = [(g.to_flint(self._names), relation) for g, relation in constraints] if len(indices) else []
        for row in self._points[indices].tolist():
            values = [_VALUES[value] for value in row]
            if all(satisfies_relation(g(*values), relation) for g, relation in exact):
                yield dict(zip(self._names, values, strict=True))


def find_simple_point(hypotheses: Sequence[Formula], names: Sequence[str]) -> Point | None:
    """Return a point on the diagonal or on the grid of `SimplePoints` that satisfies `hypotheses`, or None."""
    for value in (fmpq(1), fmpq(0), fmpq(1, max(len(names), 1))):
        if is_feasible(hypotheses, point := dict.fromkeys(names, value)):
            return point
    return SimplePoints([(h.polynomial, h.relation) for h in hypotheses], names).find_point(ONE, ">")


@lru_cache(maxsize=32)
def _build_grid(nonnegative: tuple[bool, ...]) -> FloatArray:
    """Return one point a row, simplest first, with no negative value for a variable whose flag is set."""
    count = int(_MAX_POINTS ** (1 / len(nonnegative))) if nonnegative else 0
    if count < 2:
        return np.zeros((0, len(nonnegative)))
    axes = [np.array([value for value in _VALUES if value >= 0 or not flag][:count]) for flag in nonnegative]
    choices = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
    choices = choices[:, np.argsort(choices.max(axis=0), kind="stable")]
    return np.column_stack([axis[indices] for axis, indices in zip(axes, choices, strict=True)])
