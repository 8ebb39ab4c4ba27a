"""The search for an exact counterexample, in short steps that the scheduler interleaves with proof attempts."""

import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, takewhile

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.algebra.polynomials import factor_polynomial
from sospf.algebra.rationals import float_to_rational
from sospf.kernel import AlgebraicCounterexample, Counterexample, LimitError, Statement
from sospf.local_search.feasibility import FeasibleSet
from sospf.local_search.rational_points import Point

from ..functions.algebraic_points import Refutation, certify_nearby_point, certify_rational_point
from .cell_sampling import iterate_cell_samples
from .parametrizations import Parametrization
from .refinement import refine_minimizer, round_to_rational_points, simplify_point
from .sampling import Grid, sample_rays

# A search yields the name of its next stage, with its estimated seconds, and then the points to check.
Stage = tuple[str, float]
Search = Generator[Stage | Point | AlgebraicCounterexample | Counterexample]

_SIMPLE_POINT_TERM_BUDGET = 150
_MAX_ROUNDS = 6
_MAX_BATCH_FLOATS = 1_000_000
_MAX_ENUMERATED_FLOATS = 1_000_000_000
_MAX_GENERATIONS = 150
_MAX_REFINED_MINIMA = 4
_DESCENT_SECONDS = 0.01


class Refuter:
    """Searches for a point that violates `polynomial_form`, as a counterexample to `statement`.

    `statement` may contain fractions and functions, for which `polynomial_form` has further variables.
    `deadline` is a value of `time.monotonic`.
    """

    def __init__(self, statement: Statement, polynomial_form: Statement, deadline: float = math.inf) -> None:
        self.statement, self.deadline = statement, deadline
        self.seconds = 0.0
        self.stages: list[str] = []  # The distinct stages started so far.
        self.approximate_counterexample: dict[str, float] | None = None  # Set even if no rational one is found.
        self.round_count = _MAX_ROUNDS  # Of descent. The caller may lower it during the search.
        goal, names = polynomial_form.goal, sorted({s.name for s in (*statement.symbols, *polynomial_form.symbols)})
        self.names = names
        constraints = [(formula.polynomial, formula.relation) for formula in polynomial_form.formulas]
        objectives = [goal.polynomial, -goal.polynomial] if goal.relation == "=" else [goal.polynomial]
        self._problems = [
            Parametrization(objective, constraints, names, goal.relation == ">") for objective in objectives
        ]
        self._visited: set[tuple[Parametrization, bytes]] = set()
        self._unrounded_minima: list[tuple[Parametrization, Sequence[fmpq]]] = []
        self._search = self._run_stages()
        self._next_stage: Stage | None = ("a few plain points", 0.0)

    @property
    def is_exhausted(self) -> bool:
        return self._next_stage is None

    def search_within(
        self, budget_seconds: float = math.inf, on_stage: Callable[[str], object] | None = None
    ) -> Refutation | None:
        """Resume the search while its total time, including the next step, is within `budget_seconds`.

        `on_stage` receives a log line when a new stage starts.
        """
        while (
            self._next_stage
            and self.seconds + self._next_stage[1] <= budget_seconds
            and time.monotonic() < self.deadline
        ):
            start, stage = time.monotonic(), self._next_stage[0]
            if stage not in self.stages:
                self.stages.append(stage)
                if on_stage:
                    on_stage(f"looking for a counterexample: {stage}")
            try:
                found = self._run_step()
            except LimitError:
                found, self._next_stage = None, None
            self.seconds += time.monotonic() - start
            if found:
                return found
        return None

    def _run_step(self) -> Refutation | None:
        self._next_stage = None
        for item in self._search:
            if isinstance(item, tuple):
                self._next_stage = item
                return None
            if not isinstance(item, dict):
                return item
            if claim := self.certify_point(item):
                return claim
        return None

    def certify_point(self, point: Point) -> Refutation | None:
        """Return the claim that `point`, with a value for each of `names`, or a shorter one refutes `statement`."""
        shorter = (p for p in simplify_point(point) if any(problem.is_counterexample(p) for problem in self._problems))
        return next(filter(None, (certify_rational_point(self.statement, p) for p in chain(shorter, [point]))), None)

    def _run_stages(self) -> Search:
        for problem in self._problems:
            yield from _filter_counterexamples(problem, _generate_simple_points(problem))
        if not self._problems[0].names:
            return
        # Most statements are true, and creating a generator costs as much as the check above.
        yield "a small grid", 0.0005 + 2e-6 * len(self._problems[0].objective.terms)
        self._rng = np.random.default_rng(0)
        for problem in self._problems:
            grid = Grid(problem, 5)
            yield from _filter_counterexamples(
                problem,
                grid.screen_choices(grid.sample_choices(_compute_batch_size(problem, 256, 30_000), self._rng))[0],
            )
        if grid.finite_count == len(grid.domains):
            for problem in self._problems:
                yield from self._search_grid(problem)
            factors = (factor for h in problem.equations if len(h.variables) == 1 for factor, _ in factor_polynomial(h))
            if all(factor.degree == 1 for factor in factors):
                return
        for problem in self._problems:
            yield "rays out of the Newton polytope", 0.001
            yield from _filter_counterexamples(problem, sample_rays(problem, self._rng))
        yield from _interleave_searches([self._run_descent_rounds(problem) for problem in self._problems])

    def _run_descent_rounds(self, problem: Parametrization) -> Search:
        yield "descent", _DESCENT_SECONDS
        yield from self._descend_from(problem, self._sample_starts(problem, 0))
        violation = (-problem.objective, ">=" if problem.is_closed else ">")
        for point in iterate_cell_samples([*problem.constraints, violation], problem.names):
            yield ("samples between real roots", 0.0005) if point is None else point
        yield "descent, in other coordinates and towards infinity", _DESCENT_SECONDS
        shifted = problem.shift_origin()
        changed = [
            other for other in (shifted and (shifted.balance_scales() or shifted), problem.balance_scales()) if other
        ]
        best = changed[0] if changed else problem
        variants = [*changed, *map(Parametrization.to_projective, [*changed[:1], problem])]
        for round_index in takewhile(lambda index: index < self.round_count, range(_MAX_ROUNDS)):
            for other in [problem] * (round_index > 0) + variants:
                yield "descent, in other coordinates and towards infinity", _DESCENT_SECONDS
                yield from self._descend_from(other, self._sample_starts(other, round_index))
            while self._unrounded_minima:  # A rational counterexample is preferred, so these wait for a whole round.
                yield from self._search_algebraic_point(*self._unrounded_minima.pop(0))
            if round_index == 0:
                for other in best.generate_singular_loci():
                    yield "singular points of the hypotheses", _DESCENT_SECONDS
                    yield from self._descend_from(other, self._sample_starts(other, 1))
                yield from self._search_grid(problem)
            if round_index in (0, 2):
                yield from self._descend_from_moments(best, extra_degree=round_index)

    def _search_grid(self, problem: Parametrization) -> Search:
        yield "a larger grid", _DESCENT_SECONDS
        grid, count = Grid(problem, 11), _compute_batch_size(problem, 8192)
        best = None
        for _ in range(_MAX_GENERATIONS if grid.finite_count and grid.size > count else 1):
            yield "a larger grid", 0.002
            choices = (
                grid.sample_choices(count, self._rng)
                if best is None
                else grid.mutate_choices(best, min(count, 512), self._rng)
            )
            points, best = grid.screen_choices(choices)
            yield from _filter_counterexamples(problem, points)
        if grid.finite_count and count < grid.size <= _MAX_ENUMERATED_FLOATS // problem.float_system.cost:
            for start in range(0, grid.size, count):
                yield "every value of the finite variables", _DESCENT_SECONDS
                yield from _filter_counterexamples(
                    problem, grid.screen_choices(grid.enumerate_choices(start, start + count))[0]
                )

    def _descend_from_moments(self, problem: Parametrization, extra_degree: int) -> Search:
        yield "descent from the moments of a relaxation", 5 * _DESCENT_SECONDS
        from .initial_points import find_points_from_moments

        yield from self._descend_from(problem, find_points_from_moments(problem, extra_degree, self.deadline))

    def _sample_starts(self, problem: Parametrization, round_index: int) -> FloatArray:
        """Sample starts; their count and range grow with `round_index`. Under inequalities, half are nonnegative."""
        unknown_count = len(problem.multistart_driver.unknowns)
        count = min(
            _compute_batch_size(problem, 8 << min(round_index, 3), _MAX_BATCH_FLOATS // 10),
            1 + 10**7 // unknown_count**3,
        )
        starts = self._rng.normal(size=(count, len(problem.names)))
        starts *= 10 ** self._rng.normal(0, 0.3 + round_index / 2, (count, 1))
        starts[1::2] = np.abs(starts[1::2]) if problem.inequalities else starts[1::2]
        return starts / np.linalg.norm(starts, axis=1, keepdims=True) if problem.is_projective else starts

    def _descend_from(self, problem: Parametrization, starts: FloatArray) -> Search:
        driver = problem.multistart_driver
        points, values, lifted_points = driver.find_minima(starts, 50, target=0.0, deadline=self.deadline)
        if not len(points):
            return
        noise = 1e-10 * np.maximum(driver.newton_descent.system.evaluate_with_magnitudes(lifted_points)[1][:, 0], 1)
        indices = (k for k in np.flatnonzero(values <= noise) if self._mark_visited(problem, points[k]))
        minima = {k: [float_to_rational(x) for x in points[k]] for k in islice(indices, _MAX_REFINED_MINIMA)}
        for centre in minima.values():
            yield "rounding a local minimum", 0.001
            yield from _filter_counterexamples(problem, round_to_rational_points(problem, centre, 1))
        for k, centre in minima.items():
            is_violated = problem.is_closed or values[k] < -noise[k]
            if is_violated and len(problem.names) - problem.is_projective > len(self.statement.symbols):
                yield from self._search_algebraic_point(problem, centre)  # A root is seldom rational.
            yield "rounding a local minimum", 0.002
            yield from _filter_counterexamples(problem, round_to_rational_points(problem, centre, 20))
            if is_violated:
                self._unrounded_minima.append((problem, centre))
            if values[k] < -1e7 * noise[k] and problem.equations and problem in self._problems:
                self._record_violation(problem, points[k])
            elif values[k] >= -noise[k]:
                yield "descent in higher precision", _DESCENT_SECONDS
                for refined in refine_minimizer(problem, lifted_points[k], self._rng, self.deadline):
                    yield from _filter_counterexamples(problem, round_to_rational_points(problem, refined, 90))
                    yield "descent in higher precision", _DESCENT_SECONDS

    def _search_algebraic_point(self, problem: Parametrization, centre: Sequence[fmpq]) -> Search:
        yield "real algebraic points", 0.002
        with suppress(ZeroDivisionError, OverflowError):  # The point is at infinity.
            point = problem.restore_point(dict(zip(problem.names, centre, strict=True)))
            for base in self._problems:
                constraints = [*base.constraints, (-base.objective, ">=" if base.is_closed else ">")]
                if claim := certify_nearby_point(self.statement, constraints, {x: float(point[x]) for x in base.names}):
                    yield claim

    def _record_violation(self, problem: Parametrization, point: FloatArray) -> None:
        """Record a point near `point` that violates the goal, if exact residuals verify that it is feasible."""
        violations = FeasibleSet([*problem.constraints, (-problem.objective, ">")], problem.names, self.deadline)
        found = violations.find_nearby_point(point, np.ones(len(point)))
        if found is not None and found.is_verified and found.is_strict:
            self.approximate_counterexample = dict(zip(problem.names, found.coordinates.tolist(), strict=True))

    def _mark_visited(self, problem: Parametrization, point: FloatArray) -> bool:
        """Record `point`, rounded to 3 decimals, and return whether it is new."""
        key, before = (problem, (point.round(3) + 0.0).tobytes()), len(self._visited)
        self._visited.add(key)
        return len(self._visited) > before


def _generate_simple_points(problem: Parametrization) -> Iterator[Point]:
    """Return the origin and points on the diagonal and the axes, within the budget of term evaluations."""
    terms = len(problem.objective.terms) + sum(len(g.terms) for g, _ in problem.constraints)
    origin = dict.fromkeys(problem.names, fmpq(0))
    diagonal = (dict.fromkeys(problem.names, fmpq(sign)) for sign in (1, -1))
    axes = (origin | {name: fmpq(sign)} for name in problem.names for sign in (1, -1))
    return islice(chain([origin], diagonal, axes), max(_SIMPLE_POINT_TERM_BUDGET // (terms + 10), not problem.names))


def _filter_counterexamples(problem: Parametrization, points: Iterable[Point]) -> Iterator[Point]:
    return (problem.restore_point(point) for point in points if problem.is_counterexample(point))


def _compute_batch_size(problem: Parametrization, max_size: int, max_floats: int = _MAX_BATCH_FLOATS) -> int:
    return max(1, min(max_size, max_floats // problem.float_system.cost))


def _interleave_searches(searches: Sequence[Search]) -> Search:
    """Run one step of each of `searches` in round-robin order."""
    queue = list(searches)
    while queue:
        search = queue.pop(0)
        for item in search:
            yield item
            if isinstance(item, tuple):
                queue.append(search)
                break
