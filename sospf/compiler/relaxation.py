"""The SoS relaxation of a polynomial system: its size, its SDP and its solution."""

from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from sospf.algebra.arrays import FloatArray
from sospf.compiler.bases import Weights
from sospf.compiler.blocks import ONE, ZERO, Multiple
from sospf.compiler.expectation import PseudoExpectation
from sospf.compiler.intervals import bound_variables, require_float_range
from sospf.compiler.objectives import QuadraticForm, SquaredMeans, with_entrywise_bounds, with_rhs, with_squared_means
from sospf.compiler.planning import Options, plan_relaxation
from sospf.kernel import InputError
from sospf.kernel.limits import MAX_DEGREE
from sospf.language.system import System, get_entry_names
from sospf.runtime.display import NotebookDisplay
from sospf.runtime.files import write_atomically
from sospf.sdp.isolation import WorkerCrash
from sospf.sdp.names import require_solver
from sospf.sdp.problem import BlockSdp, Layout, Solution, Status

from . import rays
from .gram_program import GramProgram
from .passes import moment_scaling as scaling
from .passes.block_selection import Passes
from .relaxation_result import (
    GRAM_RAYS,
    MOMENT_RAYS,
    TOLERANCE,
    Deadline,
    Outcome,
    RelaxationStatus,
    Verdict,
    classify_solution,
    solve_within,
)

if TYPE_CHECKING:
    import cvxpy

DEFAULT_TIMEOUT = 600.0
# The ratio between a scaled quantity and its unit beyond which the scaling is rejected.
_SCALE_MISMATCH = 100.0


class _Attempt(NamedTuple):
    """A solution of the SDP in y / sizes, with the objective divided by `unit`."""

    solution: Solution
    sizes: FloatArray
    unit: float

    def can_replace(self, earlier: _Attempt, sdp: BlockSdp) -> bool:
        """Whether this solution, found after rescaling, may replace an earlier attempt that gave no verdict.

        In units that are too large, every error is within the tolerance. So the objective's terms must be near their
        unit, and the solution must be large enough to escape an earlier ray, which it would otherwise contradict.
        """
        ray, terms = earlier.solution, abs(self.solution.sdp.rhs * self.solution.y)
        if self.solution.sdp.rhs.any() and terms.max() < 1 / _SCALE_MISMATCH:
            return False
        if ray.status in GRAM_RAYS:
            moments = self.solution.y * self.sizes / earlier.sizes
            x, _ = rays.project_blocks(ray.sdp.layout, ray.x)
            return bool(2 * ray.sdp.apply_constraints(x) @ moments >= -ray.sdp.cost @ x)
        if ray.status in MOMENT_RAYS:
            gram = self.solution.x * self.unit / scaling.measure_columns(sdp, self.sizes)
            direction = ray.y * earlier.sizes
            return bool(2 * sdp.apply_constraints(gram) @ direction <= sdp.rhs @ direction)
        return True


class Relaxation(NotebookDisplay):
    """The relaxation of a system. The constructor selects the blocks and sets `report`; the SDP is built on first use.

    Parameters
    ----------
    system : System
        The constraints and the objective.
    degree : int, optional
        The total degree. The default is the least even degree that fits `system`.
    passes : Passes, optional
        Overrides the automatic choice of passes.
    weights : mapping of str to int, optional
        The degree of each variable or tensor. The default is 1.
    products : int
        The maximum number of inequalities in a product.
    points : int, optional
        The number of Boolean variables in each per-point clique.
    entrywise : bool or "nonnegative"
        True adds 0 ≤ Ẽ[p_i p_j] ≤ Ẽ[p_i], and "nonnegative" only the first inequality.
    timeout : float, optional
        Seconds allowed for selecting the blocks, which then runs in a worker process.

    Raises
    ------
    InputError
        If an argument is invalid. Its subclass `LimitError`, if the relaxation is too large.
    TimeoutError
        If `timeout` expires.
    """

    def __init__(
        self,
        system: System,
        degree: int | None = None,
        *,
        passes: Passes | None = None,
        weights: Weights | None = None,
        products: int = 1,
        points: int | None = None,
        entrywise: bool | Literal["nonnegative"] = False,
        timeout: float | None = None,
    ) -> None:
        if not isinstance(system, System):
            raise InputError(f"relax takes a System, not a {type(system).__name__}: write System(constraints)")
        for name, number in ("degree", degree), ("products", products), ("points", points):
            if number is not None and not (isinstance(number, int | np.integer) and 1 <= number <= MAX_DEGREE):
                raise InputError(f"{name} must be an integer from 1 to {MAX_DEGREE}, not {number!r}")
        if entrywise not in (False, True, "nonnegative"):
            raise InputError(f"entrywise must be True, False or 'nonnegative', not {entrywise!r}")
        self.system, self.passes, self._entrywise = system, passes or Passes(), entrywise
        options = Options(degree and int(degree), self.passes, weights, points, products)
        run = Deadline(timeout).run_step(plan_relaxation, system, options)
        if run.report is None:
            raise (TimeoutError if run.timed_out else WorkerCrash)(run.failure)
        self.flat, self.plan, self._cliques = run.report
        self.report = self.plan.report
        if entrywise and not self._cliques:
            count = len(self.flat.booleans)
            bounds = [1] * (count * (count - 1) // 2 * (3 if entrywise is True else 1))
            self.report.record_stage("entrywise bounds", [*self.report.blocks, *bounds], note="strengthens")
            self.report.require_within()

    @cached_property
    def program(self) -> GramProgram:
        """The Gram side: objective - bound = Σ blocks + Σ multiples. The bound is the first free unknown."""
        return self.plan.assemble_program(self.flat.objective or ZERO, [Multiple(ONE, cost=-1.0)])

    @cached_property
    def sdp(self) -> BlockSdp:
        """The SDP, unscaled. Its y holds the moments of `program.monomials`."""
        if not self._entrywise or self._cliques:
            return self.program.sdp
        return with_entrywise_bounds(self.program.sdp, self.program, self.flat.booleans, self._entrywise is True)

    @cached_property
    def _scales(self) -> scaling.Scales:
        if not self.passes.scaling:
            return scaling.Scales(np.ones(self.sdp.constraint_count))
        return scaling.guess_scales(self.flat, self.program, self._cliques.points if self._cliques else [])

    @cached_property
    def scaled_sdp(self) -> BlockSdp:
        """The SDP that solvers receive: each moment is divided by its expected magnitude, and the value is the same."""
        return scaling.rescale_sdp(self.sdp, self._scales.moments) if self.passes.scaling else self.sdp

    @cached_property
    def _variable_bounds(self) -> dict[str, float]:
        return bound_variables(self.flat)

    def _build_state(self) -> dict[str, Any]:
        """Build the SDP and return the attributes that a worker must send back to the caller."""
        names = "flat", "plan", "program", "sdp", "_scales", "scaled_sdp"
        return {name: getattr(self, name) for name in names}

    def explicit_form(self) -> str:
        """Return each for-all inequality after quantifier elimination, as text."""
        return "\n".join(map(str, self.flat.quantified))

    def to_sdpa(self) -> str:
        """The moment side in SDPA sparse format. Its value is the least objective, or minus the greatest."""
        from sospf.sdp.sdpa import to_sdpa

        sense = "minus the maximum" if self.system.maximize else "the minimum"
        # Other solvers fail on unscaled cliques. Elsewhere it matters more that the unknowns are the moments.
        sdp = self.scaled_sdp if self._cliques else self.sdp
        return to_sdpa(sdp, [f"sospf relaxation of degree {self.report.degree}; its value is {sense}"])

    def write_sdpa(self, path: str | PathLike[str]) -> None:
        """Write `to_sdpa()` to `path` atomically."""
        write_atomically(path, self.to_sdpa())

    def to_cvxpy(self) -> cvxpy.Problem:
        """Return the moment side as a CVXPY problem."""
        from sospf.sdp.modelling import to_cvxpy

        return to_cvxpy(self.sdp)

    def solve(
        self,
        objective: Any = None,
        *,
        maximize: bool | None = None,
        solver: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        tolerance: float | None = None,
        iterations: int | None = None,
        start: Outcome | None = None,
    ) -> Outcome:
        """Build and solve the SDP.

        Parameters
        ----------
        objective : polynomial, QuadraticForm or SquaredMeans, optional
            Replaces the objective of the system.
        maximize : bool, optional
            The default is the system's sense for its own objective, and False for another.
        solver : str, optional
            The SDP solver. The default depends on the block structure.
        timeout : float or None
            Seconds allowed for building, solving and checking rays in a worker process. None uses this process.
        tolerance, iterations : optional
            The solver's tolerance and its iteration limit.
        start : Outcome, optional
            The initial iterate, from a relaxation of the same shape.

        Returns
        -------
        Outcome
            Its status is "unknown" if `timeout` expires or the worker crashes.
        """
        require_solver(solver)
        deadline = Deadline(timeout)
        if maximize is None:
            maximize = objective is None and self.system.maximize
        if "scaled_sdp" not in vars(self):
            run = deadline.run_step(self._build_state)
            if run.report is None:
                empty = Solution.create_empty(BlockSdp(Layout([]), [], [], [], []), Status.FAILED, "no solver")
                reason = f"building the SDP: {run.failure}"
                return Outcome(RelaxationStatus.UNKNOWN, reason, None, None, empty, self.system, ())
            vars(self).update(run.report)
        sdp = self._apply_objective(objective, maximize)
        has_objective = objective is not None or self.flat.objective is not None
        previous = start.solution if start and start.solution.x.shape == sdp.cost.shape else None
        if has_objective:
            accepted = max(TOLERANCE, 10 * (tolerance or 0))
        else:
            accepted = 10 * tolerance if tolerance else TOLERANCE * self._scales.tolerance_factor
            tolerance = tolerance or accepted / 100
        emphasis = self._scales.barrier_weights
        if emphasis is not None:  # An objective may have added blocks.
            emphasis = np.pad(emphasis, (0, len(sdp.layout.sizes) - len(emphasis)), constant_values=1.0)
        options = {"tolerance": tolerance, "iterations": iterations, "emphasis": emphasis}
        attempts: list[tuple[_Attempt, Verdict]] = []
        for scaled, sizes in self._generate_scalings(sdp, deadline):
            unit = float(abs(scaled.rhs).max(initial=0)) or 1.0
            scaled = with_rhs(scaled, scaled.rhs / unit)
            solution = solve_within(scaled, deadline, solver, start=previous, **options)
            attempt, verdict = _Attempt(solution, sizes, unit), classify_solution(solution, has_objective, accepted)
            is_decided = verdict.status is not RelaxationStatus.UNKNOWN
            if is_decided and all(attempt.can_replace(other, sdp) for other, _ in attempts):
                return self._make_outcome(attempt, verdict, maximize)
            attempts.append((attempt, verdict))
            if solution.status in GRAM_RAYS + MOMENT_RAYS:
                if checked := deadline.run_step(self._check_ray, sdp, attempt).report:
                    return self._make_outcome(attempt, checked, maximize)
            elif len(attempts) == 1 and (iterations or self._cliques or not self.passes.scaling):
                break  # These options fix the iteration count or the scales, and only an unverified ray overrides them.
            elif len(attempts) == 1 and abs(solution.y).max(initial=0) < _SCALE_MISMATCH:
                break  # The scales were not the obstacle.
            previous = None
        return self._make_outcome(*attempts[0], maximize)

    def _generate_scalings(self, sdp: BlockSdp, deadline: Deadline) -> Iterator[tuple[BlockSdp, FloatArray]]:
        """`sdp` in the expected sizes of the moments, then in other sizes, each with those sizes."""
        added = sdp.constraint_count - self.sdp.constraint_count
        sizes = np.pad(self._scales.moments, (0, added), constant_values=1.0)
        yield scaling.rescale_sdp(sdp, sizes) if added else with_rhs(self.scaled_sdp, sdp.rhs * sizes), sizes
        tried = [sizes] if self.passes.scaling else []
        for proposal in deadline.run_step(self._propose_sizes, sdp.rhs[: self.sdp.constraint_count]).report or []:
            sizes = np.pad(proposal, (0, added), constant_values=1.0)
            if all(abs(np.log(sizes / other)).max() > 1 for other in tried):
                tried.append(sizes)
                yield scaling.rescale_sdp(sdp, sizes), sizes

    def _propose_sizes(self, objective: FloatArray) -> list[FloatArray]:
        return list(scaling.propose_moment_scales(self.flat, self.program, objective, self._variable_bounds))

    def _check_ray(self, sdp: BlockSdp, attempt: _Attempt) -> Verdict | None:
        """The verdict that the attempt's ray proves, if any. `sdp` is unscaled."""
        solution, program, layout = attempt.solution, self.program, self.program.sdp.layout
        prefix = f"{solution.solver}, {solution.iterations} iterations"
        own_columns = np.r_[: layout.packed, sdp.layout.packed : sdp.layout.width]
        is_scaled = not np.array_equal(solution.sdp.values, sdp.values)
        units = 1 / scaling.measure_columns(sdp, attempt.sizes)[own_columns] if is_scaled else np.ones(layout.width)
        # These are the rows of SquaredMeans, which is never unbounded.
        added = sdp.constraint_count - program.sdp.constraint_count
        for polynomial in self.flat.list_polynomials():
            require_float_range(polynomial)  # The checks read coefficients as floats.
        if solution.status in MOMENT_RAYS:
            if not added and rays.check_moment_ray_exactly(program, sdp, solution.y, attempt.sizes, units):
                return Verdict(RelaxationStatus.UNBOUNDED, f"{prefix}: this relaxation gives no bound, by an exact ray")
            return None
        bounds = scaling.bound_moments(program, self._variable_bounds)
        # An added row may take the square of a variable as its value.
        largest = max(bounds[np.count_nonzero(program.codes, axis=1) <= 1].tolist())
        bounds = np.pad(bounds, (0, added), constant_values=largest * largest)
        if rays.check_ray_against_bounds(solution.sdp, solution.x, bounds / attempt.sizes):
            evidence = "no real solution, by a ray checked against variable bounds"
        elif rays.check_gram_ray_exactly(program, solution.x[own_columns], units):
            evidence = "no pseudo-expectation exists, by an exact certificate"
        else:
            return None
        if lossy := [inequality.name for inequality in self.flat.quantified if not inequality.is_lossless]:
            evidence = f"infeasible if ({lossy[0]}) must be a sum of squares, which is stronger than nonnegative"
        return Verdict(RelaxationStatus.UNKNOWN if lossy else RelaxationStatus.INFEASIBLE, f"{prefix}: {evidence}")

    def _make_outcome(self, attempt: _Attempt, verdict: Verdict, maximize: bool) -> Outcome:
        solution, sizes, unit = attempt
        expectation = value = None
        if solution.has_point and solution.y[0] > 0:
            y = (solution.y * sizes)[: self.sdp.constraint_count] / solution.y[0]
            shared = self._cliques.get_basis(self._cliques.degree // 2) if self._cliques else ()
            expectation = PseudoExpectation(
                self.program, y, self.plan.signs, self.flat.definitions, shared, self.system.read_polynomial
            )
        if verdict.status is RelaxationStatus.OPTIMAL:
            value = float(solution.sdp.rhs @ solution.y) * (-unit if maximize else unit)
        return Outcome(verdict.status, verdict.reason, value, expectation, solution, self.system, self.flat.quantified)

    def _apply_objective(self, objective: Any, maximize: bool) -> BlockSdp:
        """The unscaled SDP that minimises `objective`, or its negative."""
        sdp, sign = self.sdp, -1 if maximize else 1
        if objective is None:
            # Reduced exactly, so that a coefficient that cancels is 0 and not a rounding error.
            rhs = self.program.compute_coefficient_vector(self.program.goal)
            return with_rhs(sdp, rhs * (-sign if self.system.maximize else sign))
        if isinstance(objective, QuadraticForm | SquaredMeans):
            names = list(get_entry_names(objective.variables, self.program.encoding.names).flat)
            if isinstance(objective, QuadraticForm):
                return with_rhs(sdp, sign * objective.compute_coefficient_vector(self.program, names))
            if maximize:
                raise InputError("SquaredMeans is convex, and can only be minimised")
            return with_squared_means(with_rhs(sdp, np.zeros(sdp.constraint_count)), self.program, names)
        polynomial = self.system.read_polynomial(objective).substitute(self.flat.definitions)
        require_float_range(polynomial)
        return with_rhs(sdp, sign * self.program.compute_coefficient_vector(polynomial))

    def __str__(self) -> str:
        return str(self.report)

    __repr__ = __str__


relax = Relaxation
