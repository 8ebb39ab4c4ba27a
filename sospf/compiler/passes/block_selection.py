"""Chooses the blocks of a relaxation. Sizes are counted before any basis is listed."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import chain, combinations
from math import comb, prod
from typing import NamedTuple

from sospf.compiler.bases import (
    SignClasses,
    Weights,
    compute_newton_bases,
    compute_sign_classes,
    compute_weighted_degree,
    count_monomials,
    list_monomials,
)
from sospf.compiler.blocks import ONE, Block, Multiple
from sospf.compiler.gram_program import GramProgram
from sospf.compiler.report import MAX_BLOCK, SizeReport
from sospf.kernel import LimitError, Monomial, Polynomial

from .quotient import Quotient
from .sparsity import collect_interactions, find_chordal_cliques, split_by_sign, split_by_terms

Clique = tuple[str, ...]

MAX_PRODUCTS_OF_HYPOTHESES = 200_000
# Blocks up to this size are cheap, so weakening passes are off for them by default.
SMALL_BLOCK = 60
# Rewriting by a longer equation causes fill-in in the SDP.
_MAX_RULE_TERMS = 12
# Bases are listed before the last passes shrink them, so they may be this large at first.
_MAX_LISTED_BLOCK = 300_000
_MAX_LISTED = 3_000_000


@dataclass(frozen=True)
class Passes:
    """Enables or disables each compiler pass. With None, a pass runs only on large relaxations.

    Parameters
    ----------
    quotient, newton, sign_symmetry, scaling : bool
        Lossless passes: rewriting by equations, the Newton polytope, splitting by sign symmetry, moment scaling.
    correlative, term_sparsity : bool or None
        Weakening passes that split blocks by variable cliques, and by the terms that occur.
    substitution, shift, point_cliques : bool or None
        Weakening passes of `relax`: eliminating defined variables, shifting variables, a clique for each Boolean.
    """

    quotient: bool = True
    newton: bool = True
    sign_symmetry: bool = True
    correlative: bool | None = None
    term_sparsity: bool = False
    substitution: bool | None = None
    shift: bool | None = None
    point_cliques: bool | None = None
    scaling: bool = True

    @classmethod
    def dense(cls) -> Passes:
        """The plain relaxation: one moment matrix over all monomials, and every equation times every monomial."""
        return cls(*[False] * len(fields(cls)))


@dataclass
class Plan:
    """The unknowns of a relaxation."""

    blocks: list[Block]
    multiples: list[Multiple]
    quotient: Quotient
    report: SizeReport
    cliques: list[Clique]
    signs: SignClasses | None = None

    def assemble_program(self, goal: Polynomial, multiples: Iterable[Multiple] = ()) -> GramProgram:
        return GramProgram(goal, self.blocks, [*multiples, *self.multiples], self.quotient)


class _BlockSpec(NamedTuple):
    """A block before its basis is listed."""

    origin: tuple[int, ...]
    clique: Clique
    degree: int


def select_blocks(
    goal: Polynomial,
    inequalities: Sequence[Polynomial],
    equations: Sequence[Polynomial],
    degree: int,
    *,
    products: int = 1,
    passes: Passes | None = None,
    extra_support: Iterable[Monomial] = (),
    weights: Weights | None = None,
    report: SizeReport | None = None,
) -> Plan:
    """The unknowns of goal = Σ squares · products of inequalities + Σ multiples of equations, within a degree.

    A block's origin is the indices of its inequalities, at most `products` of them; a multiple's is the index of
    its equation. `extra_support` lists the monomials that the caller's own unknowns add to the goal. A `report`
    of earlier passes is continued.
    """
    passes = passes or Passes()
    support = [*goal.terms, *extra_support]
    variables = tuple(sorted(set(chain(*support, *(h.variables for h in (*inequalities, *equations))))))
    degrees = [compute_weighted_degree(g.terms, weights) for g in inequalities]
    report = report or SizeReport(degree, len(variables))
    quotient = Quotient(equations, _MAX_RULE_TERMS if passes.quotient else 0)

    def count_block_sizes(specs: list[_BlockSpec], modulo: Quotient | None = quotient) -> list[int]:
        count = cache(lambda clique, max_degree: count_monomials(clique, max_degree, weights=weights, quotient=modulo))
        return [count(spec.clique, spec.degree) for spec in specs]

    cliques = [variables]
    members_by_clique = {variables: list(range(len(inequalities)))}
    specs = _list_block_specs(members_by_clique, degrees, degree, 1 if passes.correlative else products)
    name = "constraints" if report.stages else "weighted degree" if weights else "dense"
    report.record_stage(name, count_block_sizes(specs, None))
    if quotient.rules:
        report.record_stage("equality reduction", count_block_sizes(specs))
    largest = report.stages[-1].max_block_size
    if passes.correlative or (passes.correlative is None and largest > SMALL_BLOCK):
        groups = collect_interactions(support, [*inequalities, *equations])
        if passes.correlative or not _is_nearly_complete(groups, len(variables)):
            found = [tuple(clique) for clique in find_chordal_cliques(variables, groups)] or cliques
            sparse = _list_block_specs(_assign_to_cliques(inequalities, found), degrees, degree, products)
            if passes.correlative or 4 * sum(size**3 for size in count_block_sizes(sparse)) < largest**3:
                cliques, specs = found, sparse
                report.record_stage("correlative sparsity", count_block_sizes(specs), weakens=True)
    report.moments = sum(count_monomials(clique, degree, weights=weights, quotient=quotient) for clique in cliques)

    get_basis = cache(lambda clique, max_degree: list_monomials(clique, max_degree, weights=weights, quotient=quotient))
    if passes.newton and not inequalities and not equations:
        try:
            bases = compute_newton_bases(support, cliques if len(cliques) > 1 else None)
        except LimitError:
            report.require_within()
            raise
        blocks = [Block(ONE, [m for m in b if 2 * compute_weighted_degree([m], weights) <= degree]) for b in bases]
        report.record_stage("Newton polytope", (block.size for block in blocks))
    else:
        # Sign symmetry splits a block in two at most once for each variable.
        reducible = min(_MAX_LISTED_BLOCK, MAX_BLOCK * 2 ** len(variables))
        if report.stages[-1].max_block_size > reducible or sum(count_block_sizes(specs)) > _MAX_LISTED:
            report.require_within(0)
        blocks = [
            Block(prod((inequalities[k] for k in origin), start=ONE), get_basis(clique, max_degree), origin)
            for origin, clique, max_degree in specs
        ]
    unused = [equations[position] for position in quotient.unused]
    multiples = []
    try:
        for clique, members in _assign_to_cliques(unused, cliques).items():
            for k in members:
                basis = get_basis(clique, degree - compute_weighted_degree(unused[k].terms, weights))
                multiples.append(Multiple(unused[k], basis, quotient.unused[k]))
    except LimitError:
        report.require_within()
        raise
    plan = Plan([block for block in blocks if block.size], _merge_multiples(multiples), quotient, report, cliques)
    if passes.sign_symmetry:
        plan.signs = compute_sign_classes(inequalities, equations, support)
        plan.blocks, plan.multiples = split_by_sign(plan.signs, plan.blocks, plan.multiples)
        report.record_stage("sign symmetry", (block.size for block in plan.blocks))
    if passes.term_sparsity:
        report.require_within()
        plan.blocks = split_by_terms(chain(support, *(h.terms for h in unused)), plan.blocks, quotient)
        report.record_stage("term sparsity", (block.size for block in plan.blocks), weakens=True)
    report.require_within()
    return plan


def _list_block_specs(
    members_by_clique: dict[Clique, list[int]], degrees: Sequence[int], degree: int, products: int
) -> list[_BlockSpec]:
    count = sum(comb(len(members), k) for members in members_by_clique.values() for k in range(2, products + 1))
    if count > MAX_PRODUCTS_OF_HYPOTHESES:
        raise LimitError(f"there are {count:,} products of hypotheses, and the limit is {MAX_PRODUCTS_OF_HYPOTHESES:,}")
    specs = {}
    for clique, members in members_by_clique.items():
        for origin in chain.from_iterable(combinations(members, k) for k in range(products + 1)):
            if (max_degree := (degree - sum(degrees[k] for k in origin)) // 2) >= 0:
                # A constant multiplier is the same in every clique.
                specs[origin, clique if max_degree else ()] = _BlockSpec(origin, clique, max_degree)
    return list(specs.values())


def _is_nearly_complete(groups: Collection[frozenset[str]], count: int) -> bool:
    if any(len(group) == count for group in groups):
        return True
    return 4 * sum(len(group) == 2 for group in groups) > 3 * comb(count, 2)


def _assign_to_cliques(constraints: Sequence[Polynomial], cliques: list[Clique]) -> dict[Clique, list[int]]:
    """For each clique, the indices of the constraints that lie within it."""
    if len(cliques) == 1:
        return {cliques[0]: list(range(len(constraints)))}
    cliques_by_variable: dict[str, set[int]] = defaultdict(set)
    for index, clique in enumerate(cliques):
        for name in clique:
            cliques_by_variable[name].add(index)
    members_by_clique: dict[Clique, list[int]] = {clique: [] for clique in cliques}
    for position, constraint in enumerate(constraints):
        options = sorted((cliques_by_variable[name] for name in constraint.variables), key=len) or [{0}]
        for index in sorted(set.intersection(*options)):
            members_by_clique[cliques[index]].append(position)
    return members_by_clique


def _merge_multiples(multiples: list[Multiple]) -> list[Multiple]:
    """One multiple for each equation, since cliques overlap and repeated unknowns would make the SDP singular."""
    merged: dict[Hashable, Multiple] = {}
    for multiple in multiples:
        if earlier := merged.get(multiple.origin):
            multiple = replace(multiple, basis=list(dict.fromkeys([*earlier.basis, *multiple.basis])))
        merged[multiple.origin] = multiple
    return [multiple for multiple in merged.values() if multiple.size]
