"""Per-point cliques, for Boolean variables that meet only in sums.

Each group of k Booleans ("points") forms a clique with all other variables. A clique has a moment block over the
other variables for each way to fix its Booleans: p and 1 - p when k = 1. The degree counts the other variables only.
"""

from collections.abc import Sequence
from itertools import combinations, product
from math import comb, prod

from sospf.compiler.bases import Weights, compute_weighted_degree, count_monomials, list_monomials
from sospf.compiler.blocks import ONE, Block, Multiple, multiply_monomials
from sospf.compiler.report import SizeReport
from sospf.kernel import InputError, LimitError, Monomial, Polynomial

from .block_selection import Plan
from .quantifiers import QuantifiedInequality
from .quotient import Quotient

MAX_EXPANDED_TERMS = 6_000_000
MAX_MULTIPLIERS = 1_000_000


class PointCliques:
    def __init__(self, points: list[str], shared: list[str], degree: int, group: int, weights: Weights) -> None:
        self.points, self.shared, self.degree, self.weights = points, shared, degree, weights
        self.group = min(group, len(points))
        self._is_point = frozenset(points)
        self._costs = {**weights, **dict.fromkeys(points, 0)}
        self._bases: dict[int, Sequence[Monomial]] = {}

    def get_basis(self, degree: int) -> Sequence[Monomial]:
        if degree not in self._bases:
            self._bases[degree] = list_monomials(self.shared, degree, weights=self.weights)
        return self._bases[degree]

    def block_count(self, points: int) -> int:
        return 2**self.group * comb(points, self.group)

    def check_size(self, report: SizeReport, term_count: int, point_count: int) -> None:
        """Raise LimitError if the blocks of `point_count` points, or `term_count`, exceed a limit."""
        size = count_monomials(self.shared, self.degree // 2, weights=self.weights)
        report.record_stage("per-point cliques", {size: self.block_count(point_count)}, weakens=True)
        report.moments = self._count_moments(point_count)
        report.require_within()
        if term_count > MAX_EXPANDED_TERMS:
            raise LimitError(
                f"the relaxation is too large: its constraints expand to as many as {term_count:,} terms, "
                f"and the limit is {MAX_EXPANDED_TERMS:,}.\n{report}"
            )

    def build_plan(
        self,
        inequalities: Sequence[Polynomial],
        equations: Sequence[Polynomial],
        quantified: Sequence[QuantifiedInequality],
        report: SizeReport,
    ) -> Plan:
        """`equations` leave out p² = p."""
        limits = {
            constraint: self._compute_multiplier_limits([constraint]) for constraint in [ONE, *inequalities, *equations]
        }
        count = sum(2**free_points * comb(len(self.points), free_points) for free_points, _ in limits.values())
        if count > MAX_MULTIPLIERS:
            raise LimitError(
                f"the relaxation is too large: constraints and cliques make {count:,} multipliers, and the limit is "
                f"{MAX_MULTIPLIERS:,}.\n{report}"
            )
        blocks = [
            Block(g * indicator, basis, (position - 1,) if position else ())
            for position, g in enumerate([ONE, *inequalities])
            for indicator, basis in self._list_localizers(*limits[g])
        ]
        if self.group > 1:  # Cliques alone would not make Ẽ[p pᵀ] positive semidefinite.
            # A point that a linear equation gives by the others would only make the block singular.
            linear = (h.variables for h in equations if h.degree == 1 and self._is_point.issuperset(h.variables))
            dependent = {names[-1] for names in linear}
            blocks.append(Block(ONE, [(), *((name,) for name in self.points if name not in dependent)]))
        multiples = []
        for position, h in enumerate(equations):
            free_points, degree = limits[h]
            groups = [group for size in range(free_points + 1) for group in combinations(self.points, size)]
            products = [multiply_monomials(g, m) for g in groups for m in self.get_basis(degree)]
            multiples.append(Multiple(h, products, position))
        for inequality in quantified:
            limit = self._compute_multiplier_limits(list(inequality.coefficients.values()))
            more_blocks, more_multiples = inequality.build_unknowns(self._list_localizers(*limit))
            blocks += more_blocks
            multiples += more_multiples
        report.record_stage("constraints", (block.size for block in blocks))
        report.moments += sum(comb(b.size + 1, 2) for b in blocks if b.origin in quantified)
        report.require_within()
        booleans = [Polynomial({(name, name): 1, (name,): -1}) for name in self.points]
        return Plan(blocks, multiples, Quotient(booleans), report, [])

    def _count_moments(self, points: int) -> int:
        groups = sum(comb(points, size) for size in range(self.group + 1))
        return groups * count_monomials(self.shared, self.degree, weights=self.weights)

    def _compute_multiplier_limits(self, polynomials: Sequence[Polynomial]) -> tuple[int, int]:
        """Return the maximum point count and shared-variable degree of a multiplier of `polynomials`."""
        monomials = {monomial for polynomial in polynomials for monomial in polynomial.terms}
        boolean_count = max((len(self._is_point.intersection(monomial)) for monomial in monomials), default=0)
        if boolean_count > self.group:
            raise InputError(f"a constraint multiplies {boolean_count} Boolean variables: pass points={boolean_count}")
        return self.group - boolean_count, self.degree - compute_weighted_degree(monomials, self._costs)

    def _list_localizers(self, free_points: int, degree: int) -> list[tuple[Polynomial, Sequence[Monomial]]]:
        cases = [
            (Polynomial({(name,): 1}), Polynomial({(): 1, (name,): -1})) for name in self.points * bool(free_points)
        ]
        return [
            (prod(case[1:], start=case[0]) if case else ONE, self.get_basis(degree // 2))
            for group in combinations(cases, free_points)
            for case in product(*group)
        ]
