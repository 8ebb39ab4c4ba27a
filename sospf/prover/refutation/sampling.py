"""Candidate counterexamples that need no descent: small grids, finite domains, and rays out of the Newton polytope."""

from collections.abc import Iterator
from itertools import pairwise
from math import prod
from operator import getitem

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.algebra.polynomials import evaluate_polynomial
from sospf.compiler.polynomial_problem import Constraint
from sospf.kernel.rules import satisfies_relation
from sospf.local_search.rational_points import Point, find_point_on_variety, find_rational_roots

from .parametrizations import Parametrization

_VALUES = tuple(fmpq(*value) for value in [(0,), (1,), (-1,), (2,), (-2,), (1, 2), (-1, 2), (3,), (-3,), (10,), (-10,)])
_MAX_EXACT_CHECKS = 4
_PARENT_COUNT = 16
_MAX_EXPONENT_ENTRIES = 4_000_000
_MAX_RAY_BITS = 20_000


class Grid:
    """A product of finite domains: about `value_count` small feasible values, or the roots of a univariate equation.

    A row of choices holds one index into each domain.
    """

    def __init__(self, problem: Parametrization, value_count: int) -> None:
        self.problem = problem
        univariate: dict[str, list[Constraint]] = {name: [] for name in problem.names}
        for g, relation in problem.constraints:
            if len(names := g.variables) == 1:
                univariate[names[0]].append((g, relation))
        self.domains = [_build_domain(name, univariate[name], _VALUES[:value_count]) for name in problem.names]
        self.finite_count = sum(
            any(relation == "=" for _, relation in constraints) for constraints in univariate.values()
        )
        self.radices = np.array([len(domain) for domain in self.domains], dtype=np.int64)
        self.size = prod(map(len, self.domains))
        self._floats = np.zeros((len(self.domains), self.radices.max(initial=1)))
        for row, domain in zip(self._floats, self.domains, strict=True):
            row[: len(domain)] = [float(value) if abs(value) < 10**300 else np.inf for value in domain]

    def enumerate_choices(self, start: int, stop: int) -> IntArray:
        """Return the choices of the grid points numbered from `start` to `stop`."""
        strides = np.cumprod([1, *self.radices[:-1]])
        return np.arange(start, min(stop, self.size))[:, None] // strides % self.radices

    def sample_choices(self, count: int, rng: np.random.Generator) -> IntArray:
        if self.size <= count:
            return self.enumerate_choices(0, count)
        # Each row has its own bias towards the first values, to sample sparse and nearly constant points.
        bias = rng.random((count, len(self.radices))) ** (4 * rng.random((count, 1)) + 0.5)
        choices = (bias * self.radices).astype(np.int64) + rng.integers(2, size=(count, 1))
        choices[:3] = np.array([[1], [0], [2]])[:count]
        return choices % self.radices

    def mutate_choices(self, parents: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        children = parents[np.arange(count) % len(parents)]
        for fraction in (1.0, 0.6, 0.2):
            rows = np.arange(len(parents), max(int(fraction * count), len(parents)))
            columns = rng.integers(len(self.radices), size=len(rows))
            children[rows, columns] = rng.integers(self.radices[columns])
        return children

    def screen_choices(self, choices: IntArray) -> tuple[list[Point], IntArray]:
        """Return the candidates for an exact check, and the rows of `choices` that are closest to counterexamples."""
        coordinates = self._floats[np.arange(len(self.radices)), choices]
        with np.errstate(all="ignore"):
            values, magnitudes = self.problem.float_system.evaluate_with_magnitudes(coordinates)
            split = 1 + len(self.problem.inequalities)
            violations = np.hstack([np.maximum(-values[:, 1:split], 0), np.abs(values[:, split:])])
            feasible = (violations <= 1e-13 * magnitudes[:, 1:]).all(axis=1) & self._check_strict_inequalities(
                values, magnitudes
            )
            margin = values[:, 0] / (magnitudes[:, 0] + 1e-300)
            fitness = values[:, 0] + 10 * violations.sum(axis=1)
        # Rank 0: negative. Rank 1: within rounding error of 0. Rank 2: all terms vanish.
        rank = np.where(margin < -1e-13, 0, np.where(magnitudes[:, 0] > 0, 1, 2))
        order = np.lexsort([choices.sum(axis=1), rank])
        is_candidate = (feasible & (margin < 1e-13) & (rank < 2 + self.problem.is_closed)) | ~np.isfinite(
            magnitudes
        ).all(axis=1)
        rows = order[is_candidate[order]][:_MAX_EXACT_CHECKS]
        points = [
            dict(zip(self.problem.names, map(getitem, self.domains, row, strict=True), strict=True))
            for row in choices[rows]
        ]
        # Ties go to later rows, so that mutation can cross regions of constant fitness.
        return points, choices[::-1][np.argsort(fitness[::-1], kind="stable")[:_PARENT_COUNT]]

    def _check_strict_inequalities(self, values: FloatArray, magnitudes: FloatArray) -> np.ndarray:
        relations = [relation for _, relation in self.problem.constraints if relation != "="]
        columns = [k for k, relation in enumerate(relations, 1) if relation == ">"]
        return np.asarray((values[:, columns] > 1e-15 * magnitudes[:, columns]).all(axis=1))


def _build_domain(name: str, constraints: list[Constraint], values: tuple[fmpq, ...]) -> list[fmpq]:
    roots = sorted({root for g, _ in constraints for root in find_rational_roots(g, {name: fmpq(0)}, {name: fmpq(1)})})
    midpoints = [(low + high) / 2 for low, high in pairwise(roots)]
    neighbors = [root + step for root in roots for step in (1, -1, 2, -2)]
    allowed = [
        value
        for value in dict.fromkeys([*roots, *values, *midpoints, *neighbors])
        if all(satisfies_relation(evaluate_polynomial(g, {name: value}), relation) for g, relation in constraints)
    ]
    return allowed[: max(len(values), len(roots))] or [fmpq(0)]


def sample_rays(problem: Parametrization, rng: np.random.Generator) -> Iterator[Point]:
    """Yield x = ±t^w for increasing t, where w exposes a vertex of the Newton polytope whose term can be negative."""
    terms, names = problem.objective.terms, problem.names
    if not terms or len(terms) * len(names) > _MAX_EXPONENT_ENTRIES:
        return
    exponents = problem.float_system.get_exponents(0)
    count = min(600, _MAX_EXPONENT_ENTRIES // len(terms))
    max_weights = np.geomspace(1, 4 * problem.objective.degree + 1, count).astype(np.int64)[:, None]
    weights = rng.integers(-max_weights, max_weights + 1, (count, len(names)))
    signs = np.where(rng.random(weights.shape) < rng.random((count, 1)) ** 2, -1, 1)
    heights = weights @ exponents.T
    vertex = heights.argmax(axis=1)
    is_unique = (heights == heights.max(axis=1, keepdims=True)).sum(axis=1) == 1
    flipped = (exponents[vertex] * (signs < 0)).sum(axis=1) % 2 == 1
    negative = flipped != np.array([value < 0 for value in terms.values()])[vertex]
    max_bits = _MAX_RAY_BITS // (21 if problem.constraints else 1)
    for ray in np.flatnonzero(is_unique & negative)[: 8 if problem.constraints else 1]:
        bits, direction = 1, list(zip(names, signs[ray].tolist(), weights[ray].tolist(), strict=True))
        while bits * int(max_weights[ray, 0]) * max(problem.objective.degree, 1) <= max_bits:
            start = {name: sign * fmpq(2) ** (bits * weight) for name, sign, weight in direction}
            if (point := find_point_on_variety(problem.equations, start)) is not None:
                yield point
            bits *= 2
