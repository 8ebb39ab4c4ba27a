"""Runs the passes over a whole system, up to the choice of blocks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import comb

from sospf.algebra.polynomials import collect_coefficients
from sospf.compiler.bases import Weights, compute_weighted_degree, count_monomials, list_monomials
from sospf.compiler.blocks import ONE, ZERO
from sospf.compiler.lowering import GroundSystem, count_grounded_terms, ground_system
from sospf.compiler.report import SizeReport
from sospf.kernel import InputError, Polynomial
from sospf.language.system import System

from .passes.block_selection import SMALL_BLOCK, Passes, Plan, select_blocks
from .passes.boolean_cliques import PointCliques
from .passes.quantifiers import QuantifiedInequality

_MIN_TERMS_FOR_SAMPLING = 100_000  # Terms after grounding.
_SAMPLE_SIZE = 4


@dataclass(frozen=True)
class Options:
    degree: int | None
    passes: Passes
    weights: Weights | None
    points: int | None
    products: int


@dataclass
class FlatSystem:
    """A system as polynomials: inequalities are ≥ 0, equations are 0, and the objective is minimised."""

    objective: Polynomial | None
    inequalities: list[Polynomial]
    equations: list[Polynomial]  # Without p² = p.
    quantified: list[QuantifiedInequality]
    booleans: list[str]
    definitions: Mapping[str, Polynomial]

    def list_polynomials(self) -> list[Polynomial]:
        parts = [part for inequality in self.quantified for part in inequality.coefficients.values()]
        return [self.objective or ZERO, *self.inequalities, *self.equations, *parts]


def plan_relaxation(system: System, options: Options) -> tuple[FlatSystem, Plan, PointCliques | None]:
    _check_size_on_sample(system, options)
    prepared = _PreparedSystem(system, options)
    report, weights = prepared.report, prepared.weights
    if cliques := prepared.cliques:
        cliques.check_size(report, prepared.bound_term_count(), len(cliques.points))
        flat = _expand_system(prepared.grounded, system.maximize)
        return flat, cliques.build_plan(flat.inequalities, flat.equations, flat.quantified, report), cliques
    flat, degree = _expand_system(prepared.grounded, system.maximize), options.degree
    if degree is None or degree < prepared.needed or degree < 2:
        # Terms may cancel, so only the expanded system can tell that the degree is too low.
        degrees = (compute_weighted_degree(polynomial.terms, weights) for polynomial in flat.list_polynomials())
        degree = _resolve_degree(degree, max(1 + bool(flat.booleans), *degrees))
    report.degree = degree
    if flat.definitions or flat.quantified:
        prepared.record_dense(degree, degree)
    return flat, _build_standard_plan(flat, degree, options.passes, weights, options.products, report), None


class _PreparedSystem:
    """A system after the passes that come before expansion."""

    def __init__(self, system: System, options: Options) -> None:
        passes, degree = options.passes, options.degree
        self.grounded = ground_system(system)
        self.report = SizeReport(0, len(self.grounded.variables))
        booleans = dict.fromkeys(self.grounded.booleans, 0)
        half = ((degree or self.grounded.bound_degree({})) + 1) // 2
        is_large = count_monomials(self.grounded.variables, half) > SMALL_BLOCK
        if _is_enabled(passes.substitution, is_large or bool(options.points)):
            self._apply_substitution(None if passes.substitution else degree, booleans)
        points = options.points or self._choose_clique_size(passes.point_cliques, is_large)
        if points and not booleans:
            raise InputError("per-point cliques need Boolean variables: constraints p^2 == p")
        free = booleans if points else {}
        unshifted = self.grounded
        if options.weights is not None:
            self.weights = _expand_weights(options.weights, unshifted)
        else:
            self.grounded = unshifted.shift_variables(free) if _is_enabled(passes.shift, bool(points)) else unshifted
            self.weights = self.grounded.infer_weights() if points else {}
        self.needed = self.grounded.bound_degree(self.weights | free)
        self.cliques = None
        if points:
            self.report.degree = degree = _resolve_degree(degree, self.needed)
            self.cliques = PointCliques(list(booleans), self.grounded.shared, degree, points, self.weights)
            self._record_cliques(self.cliques, unshifted)

    def _record_cliques(self, cliques: PointCliques, unshifted: GroundSystem) -> None:
        """Record the moment blocks that the system would have had without each later pass."""
        plain = max(cliques.degree, unshifted.bound_degree(dict.fromkeys(cliques.points, 0)))
        self.record_dense(cliques.degree + cliques.group, plain + cliques.group)

        def record_blocks(name: str, variables: list[str], degree: int, weights: Weights | None = None) -> None:
            size = count_monomials(variables, (degree + 1) // 2, weights=weights)
            self.report.record_stage(name, {size: cliques.block_count(len(cliques.points))}, weakens=True)

        record_blocks("per-point cliques", unshifted.shared, plain)
        if unshifted is not self.grounded:
            record_blocks("weighted degree", unshifted.shared, plain, unshifted.infer_weights())
        name = "weighted degree" if unshifted is self.grounded else "shift"
        record_blocks(name, cliques.shared, cliques.degree - cliques.degree % 2, self.weights)

    def _apply_substitution(self, degree: int | None, booleans: Weights) -> None:
        """Substitute definitions, unless the system would then exceed `degree`."""
        candidate = self.grounded.substitute_definitions()
        if candidate is not self.grounded and (
            not degree or candidate.shift_variables(booleans).bound_degree(booleans) <= degree
        ):
            self.grounded = candidate

    def _choose_clique_size(self, requested: bool | None, is_large: bool) -> int | None:
        """The Booleans of a clique: 1 if they meet only in sums, and more only if cliques were asked for."""
        shared = self.grounded.shared
        if not _is_enabled(requested, is_large and bool(shared) and len(self.grounded.booleans) > 1):
            return None
        boolean_degree = self.grounded.bound_degree(dict.fromkeys(shared, 0))
        return max(boolean_degree, 1) if requested or boolean_degree <= 1 else None

    def bound_term_count(self) -> int:
        return sum(
            self.grounded.expander.bound_term_count(constraint.difference) for constraint in self.grounded.constraints
        )

    def record_dense(self, before: int, after: int) -> None:
        """Record the dense moment matrix at the degrees `before` and `after` substitution."""
        stages = [("dense", self.report.variables, before), ("substitution", len(self.grounded.variables), after)]
        for name, count, degree in stages[: 1 + bool(self.grounded.definitions)]:
            self.report.record_stage(name, [comb(count + (degree + 1) // 2, count)], weakens=name != "dense")


def _check_size_on_sample(system: System, options: Options) -> None:
    """Check the size limits of a large `system` on a sample of its points, since grounding all of it is slow."""
    if count_grounded_terms(system) < _MIN_TERMS_FOR_SAMPLING:
        return
    axis = max(system.sizes, key=lambda axis: (any(s.sets == (axis,) for s in system.symbols), system.sizes[axis]))
    if system.sizes[axis] <= 4 * _SAMPLE_SIZE:
        return
    prepared = _PreparedSystem(system.truncate_index_set(axis, _SAMPLE_SIZE), options)
    if (cliques := prepared.cliques) and len(cliques.points) == _SAMPLE_SIZE:
        count = system.sizes[axis]
        report = SizeReport(cliques.degree, count + len(cliques.shared))
        cliques.check_size(report, prepared.bound_term_count() * count // _SAMPLE_SIZE, count)


def _is_enabled(choice: bool | None, automatic: bool) -> bool:
    return automatic if choice is None else choice


def _expand_weights(weights: Weights, grounded: GroundSystem) -> dict[str, int]:
    """A family's weight holds for each of its entries."""
    stems = {name: name.partition("[")[0] for name in grounded.variables}
    for name, weight in weights.items():
        if name not in stems and name not in stems.values():
            raise InputError(f"weights: unknown variable {name!r}")
        if not isinstance(weight, int) or weight < 1:
            raise InputError(f"weights[{name!r}] must be a positive integer, got {weight!r}")
    return {name: weight for name, stem in stems.items() if (weight := weights.get(name, weights.get(stem, 1))) > 1}


def _resolve_degree(degree: int | None, needed: int) -> int:
    if degree is not None and degree < needed:
        raise InputError(f"degree {degree} is too low: the system has degree {needed}")
    return needed + needed % 2 if degree is None else degree


def _expand_system(grounded: GroundSystem, maximize: bool) -> FlatSystem:
    objective = None if grounded.objective is None else grounded.expander.expand(grounded.objective)
    inequalities, equations, quantified = list[Polynomial](), list[Polynomial](), list[QuantifiedInequality]()
    for constraint in grounded.constraints:
        polynomial = grounded.expander.expand(constraint.difference)
        if constraint.is_equation:
            equations += collect_coefficients(polynomial, constraint.bound).values()
        elif constraint.bound:
            quantified.append(QuantifiedInequality(constraint.source, len(quantified), polynomial, constraint.bound))
        else:
            inequalities.append(polynomial)
    return FlatSystem(
        -objective if maximize and objective is not None else objective,
        list(dict.fromkeys(filter(None, inequalities))),
        list(dict.fromkeys(filter(None, equations))),
        quantified,
        grounded.booleans,
        grounded.definitions,
    )


def _build_standard_plan(
    flat: FlatSystem, degree: int, passes: Passes, weights: Weights, products: int, report: SizeReport
) -> Plan:
    if flat.quantified or flat.objective is None:
        # These two passes need the objective and every constraint.
        passes = replace(passes, newton=False, sign_symmetry=False)
    equations = [Polynomial({(name, name): 1, (name,): -1}) for name in flat.booleans] + flat.equations
    supports = [{m for part in inequality.coefficients.values() for m in part.terms} for inequality in flat.quantified]
    plan = select_blocks(
        flat.objective or ZERO,
        flat.inequalities,
        equations,
        degree,
        products=products,
        passes=passes,
        extra_support=set().union([()], *supports),
        weights=weights,
        report=report,
    )
    for inequality, monomials in zip(flat.quantified, supports, strict=True):
        names = {name for monomial in monomials for name in monomial}
        enclosing_clique = next((clique for clique in plan.cliques if names.issubset(clique)), ())
        remaining_degree = (degree - compute_weighted_degree(monomials, weights)) // 2
        basis = list_monomials(enclosing_clique, remaining_degree, weights=weights, quotient=plan.quotient)
        blocks, multiples = inequality.build_unknowns([(ONE, basis)])
        plan.blocks += blocks
        plan.multiples += multiples
        report.moments += sum(block.size * (block.size + 1) // 2 for block in blocks)
    report.record_stage("quantifier elimination", (block.size for block in plan.blocks), weakens=True)
    report.require_within()
    return plan
