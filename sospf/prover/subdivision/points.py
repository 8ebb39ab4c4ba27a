"""Counterexamples from the boxes that subdivision does not exclude."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from flint import fmpq

from sospf.algebra.float_system import FloatSystem
from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.algebra.scaling import normalize_polynomial
from sospf.local_search.rational_points import Point, find_point_on_variety

from ..functions.algebraic_points import Refutation, certify_nearby_point
from ..refutation.counterexamples import Refuter
from .cases import Case
from .constraints import BoxConstraint
from .system import ViolationSystem
from .tree import Node, SubdivisionTree

_MAX_FAILED_POINTS = 8  # Solutions of the system that do not refute the statement, as where a denominator is 0.
_NEWTON_STEPS = 8
_POINT_TOLERANCES = (1e-2, 1e-6)


class PointSearch:
    """Searches `case` of `system` for a point that `refuter` accepts."""

    def __init__(self, system: ViolationSystem, case: Case, refuter: Refuter) -> None:
        self._system, self._case, self._refuter = system, case, refuter
        self._constraints: Sequence[BoxConstraint] = ()
        self._failure_count, self._projection_counts = 0, Counter[bool]()

    def search_tree(self, tree: SubdivisionTree) -> Iterator[Refutation | None]:
        """Expand `tree`, which belongs to the case, and yield the outcome for each open node."""
        self._constraints = tree.root.constraints
        for node in tree.iterate_open_nodes():
            yield self._search_node(node)
            if self._failure_count >= _MAX_FAILED_POINTS:
                return

    def _search_node(self, node: Node) -> Refutation | None:
        """Test the centre of `node`. Under equations, project it on them, for a decreasing fraction of the nodes."""
        centre = node.centre
        if not all(c.is_satisfied_at(centre) for c in node.constraints if c.relation != "="):
            return None
        if all(c.is_satisfied_at(centre) for c in node.constraints if c.relation == "="):
            self._failure_count += 1
            return self._certify_point(dict(zip(self._case.names, centre, strict=True)))
        has_inequalities = any(c.relation != "=" for c in node.constraints)
        self._projection_counts[has_inequalities] += 1
        count = self._projection_counts[has_inequalities]
        return self._search_variety(centre) if count & (count - 1) == 0 else None

    def _certify_point(self, point: Point) -> Refutation | None:
        completed = self._system.complete_point(self._case, point, self._refuter.names)
        return None if completed is None else self._refuter.certify_point(completed)

    @cached_property
    def _equations(self) -> list[BoxConstraint]:
        return [constraint for constraint in self._constraints if constraint.relation == "="]

    @cached_property
    def _float_equations(self) -> FloatSystem:
        return FloatSystem([normalize_polynomial(c.polynomial) for c in self._equations], self._case.names)

    def _project_on_equations(self, start: Sequence[fmpq]) -> list[fmpq] | None:
        """Return an approximate solution of the equations near `start`, by the Gauss-Newton method, or None."""
        with suppress(OverflowError, np.linalg.LinAlgError):
            point = np.array([[*map(float, start)]])
            for _ in range(_NEWTON_STEPS):
                values, magnitudes = self._float_equations.evaluate_with_magnitudes(point)
                jacobian = self._float_equations.evaluate_jacobians(point)[0]
                if not np.isfinite(magnitudes.sum() + jacobian.sum()):
                    break
                if (np.abs(values) <= 1e-12 * magnitudes).all():
                    return [float_to_rational(value) for value in point[0]]
                norms = np.abs(jacobian).max(axis=1) + 1e-300
                point = point - np.linalg.lstsq(jacobian / norms[:, None], values[0] / norms)[0]
        return None

    def _search_variety(self, start: Sequence[fmpq]) -> Refutation | None:
        """Search near `start` for a counterexample on the equations: a rational one, or else an algebraic one."""
        system, values = self._system, self._project_on_equations(start)
        if values is None or not all(c.is_satisfied_at(values) for c in self._constraints if c.relation != "="):
            return None
        point = dict(zip(self._case.names, values, strict=True))
        if any(b.sign * (point[b.name] - b.value) < 0 for interval in self._case.box for b in interval.bounds):
            return None
        for tolerance in map(float_to_rational, _POINT_TOLERANCES):
            target = {name: find_simplest_rational(value, tolerance * abs(value)) for name, value in point.items()}
            exact = find_point_on_variety([c.polynomial for c in self._equations], target)
            if exact and (claim := self._certify_point(exact)):
                return claim
        self._failure_count += 1
        if (completed := system.complete_point(self._case, point, self._refuter.names)) is None:
            return None
        with suppress(OverflowError):
            constraints = [*((c.polynomial, c.relation) for c in self._equations), *system.original_constraints]
            floats = {name: float(value) for name, value in completed.items()}
            return certify_nearby_point(self._refuter.statement, constraints, floats)
        return None
