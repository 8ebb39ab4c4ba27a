"""Passes that split or shrink blocks: correlative sparsity, term sparsity, sign symmetry, zero diagonals."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, combinations

import numpy as np

from sospf.compiler.bases import SignClasses
from sospf.compiler.blocks import Block, Multiple, multiply_monomials
from sospf.compiler.gram_program import GramProgram
from sospf.kernel import Monomial, Polynomial

from .quotient import Quotient


def find_chordal_cliques[Node: Hashable](nodes: Sequence[Node], groups: Iterable[Collection[Node]]) -> list[list[Node]]:
    """The maximal cliques of a chordal graph in which each group is a clique."""
    import networkx as nx
    from networkx.algorithms.approximation import treewidth_min_degree

    # Numbers, unlike strings, keep their order in sets from run to run.
    number = {node: index for index, node in enumerate(nodes)}
    graph = nx.empty_graph(len(nodes))
    for group in groups:
        graph.add_edges_from(combinations(sorted({number[node] for node in group}), 2))
    cliques = []
    for component in nx.connected_components(graph):
        if all(len(graph[node]) == len(component) - 1 for node in component):
            cliques.append(sorted(component))
        else:
            _, tree = treewidth_min_degree(graph.subgraph(component).copy())
            cliques += [sorted(bag) for bag in tree if not any(bag < other for other in tree[bag])]
    return [[nodes[index] for index in clique] for clique in sorted(cliques)]


def split_by_sign(
    classes: SignClasses, blocks: Iterable[Block], multiples: Iterable[Multiple]
) -> tuple[list[Block], list[Multiple]]:
    """Keeps the invariant part of the identity, which loses nothing. Bases must be monomial."""
    split = []
    for block in blocks:
        parts: dict[int, list[Monomial]] = defaultdict(list)
        for monomial in block.basis:
            parts[classes(monomial)].append(monomial)
        split += [block] if len(parts) == 1 else [replace(block, basis=part) for part in parts.values()]
    kept = []
    for multiple in multiples:
        own = classes(next(iter(multiple.polynomial.terms), ()))
        if basis := [monomial for monomial in multiple.basis if classes(monomial) == own]:
            kept.append(replace(multiple, basis=basis))
    return split, kept


def split_by_terms(support: Iterable[Monomial], blocks: Sequence[Block], quotient: Quotient) -> list[Block]:
    """Joins two basis monomials only if their product meets a known term or a square. This weakens the relaxation."""
    known = set(chain(support, *(block.multiplier.terms for block in blocks)))
    known.update(multiply_monomials(monomial, monomial) for block in blocks for monomial in block.basis)
    known = {standard for monomial in known for standard in quotient.compute_normal_form(monomial)}

    def is_known(monomial: Monomial) -> bool:
        return not known.isdisjoint(quotient.compute_normal_form(monomial)) if quotient.rules else monomial in known

    split = []
    for block in blocks:
        terms = block.multiplier.terms
        pairs = combinations(block.basis, 2)
        edges = (pair for pair in pairs if any(is_known(multiply_monomials(*pair, term)) for term in terms))
        split += [replace(block, basis=clique) for clique in find_chordal_cliques(block.basis, edges)]
    return split


def prune_blocks(program: GramProgram) -> list[Block]:
    """The program's blocks without the basis elements whose diagonal entry the equations force to zero.

    That is so where a row with right side 0 holds only diagonal entries, all of one sign.
    """
    sdp, layout = program.sdp, program.sdp.layout
    block, i, j = layout.entries
    first = np.cumsum(layout.sizes) - layout.sizes
    count = int(layout.sizes.sum())
    free = np.full(layout.free, count)  # One more element, which is never pruned, stands for the free unknowns.
    left, right = (np.concatenate([first[block] + side, free])[sdp.columns] for side in (i, j))
    diagonal = (left == right) & (left < count)
    is_kept = np.ones(count + 1, dtype=bool)
    while True:
        live = is_kept[left] & is_kept[right]
        can_rise = np.bincount(sdp.rows, live & ~(diagonal & (sdp.values < 0)), sdp.constraint_count) > 0
        can_fall = np.bincount(sdp.rows, live & ~(diagonal & (sdp.values > 0)), sdp.constraint_count) > 0
        pruned = left[live & ((sdp.rhs == 0) & (can_rise != can_fall))[sdp.rows]]
        if not len(pruned):
            break
        is_kept[pruned] = False
    keep = iter(is_kept.tolist())
    bases = [[element for element in block.basis if next(keep)] for block in program.blocks]
    return [replace(block, basis=basis) for block, basis in zip(program.blocks, bases, strict=True) if basis]


def collect_interactions(goal: Iterable[Monomial], constraints: Iterable[Polynomial]) -> set[frozenset[str]]:
    """The sets of variables that must share a clique."""
    return {*map(frozenset, goal), *(frozenset(constraint.variables) for constraint in constraints)}
