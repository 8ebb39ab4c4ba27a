"""An order on the indices of a monomial that does not depend on their names, by colour refinement."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sospf.kernel import Index, Term

type Colours = dict[Index, int]


def rank_indices(groups: Sequence[Sequence[Term]], bound: Sequence[Index]) -> Colours:
    """Give each index a distinct rank. `groups` are products of entries, in which the order does not matter.

    Monomials that differ in the names of `bound` and in that order get corresponding ranks, unless ties remain
    between indices that no symmetry exchanges. The kernel then rejects the step that relied on it.
    """
    indices = {*bound, *(index for group in groups for entry in group for index in entry.indices)}
    colours, _ = _refine_colours(
        groups, {index: (index.set, "" if index in bound else index.name) for index in indices}
    )
    while tied := [colour for colour, size in Counter(colours.values()).items() if size > 1]:
        chosen = [index for index in colours if colours[index] == min(tied)]
        candidates = (_refine_colours(groups, {i: (colours[i], i != index) for i in colours}) for index in chosen)
        colours, _ = min(candidates, key=lambda candidate: candidate[1])
    return colours


def _refine_colours(groups: Sequence[Sequence[Term]], keys: dict[Index, Any]) -> tuple[Colours, list[Any]]:
    """Split the classes of `keys` by where their indices occur. Return the colours, and what distinguishes them."""
    colours: Colours = {}
    while True:
        distinct = sorted(set(keys.values()))
        if len(distinct) == len(set(colours.values())):
            return colours, distinct
        colours = {index: distinct.index(key) for index, key in keys.items()}
        occurrences = defaultdict(list)
        for group in groups:
            described = [_describe_entry(entry, colours) for entry in group]
            context = tuple(sorted(description for description, _ in described))
            for description, axes in described:
                for index, axis in axes:
                    occurrences[index].append((context, description, axis))
        keys = {index: (colour, tuple(sorted(occurrences[index]))) for index, colour in colours.items()}


def _describe_entry(entry: Term, colours: Colours) -> tuple[tuple[Any, ...], list[tuple[Index, int]]]:
    """Return the name of `entry` with its coloured axes, and the axis of each index. Symmetric axes are one."""
    if entry.op != "symbol":
        return ("", *sorted((0, colours[index]) for index in entry.indices)), [(index, 0) for index in entry.indices]
    symbol, indices = entry.data
    axes = [(index, min(axis, len(indices) - 1 - symbol.symmetric)) for axis, index in enumerate(indices)]
    return (symbol.name, *sorted((axis, colours[index]) for index, axis in axes)), axes
