"""Best-first subdivision of a box, until a system has no solution in any part, and the proof by cases that results."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from flint import fmpq

from sospf.kernel import Theorem, rules
from sospf.runtime.deadline import check_deadline

from .bernstein import BernsteinProver
from .boxes import Bound, Box
from .constraints import BoxConstraint, Exclusion, find_pair_exclusion, find_single_exclusion
from .splitting import Split, choose_split, estimate_feasible_fraction
from .system import ViolationSystem

_MAX_DEPTH = 120
_MAX_BOUND_BITS = 128
_MAX_NODES = 20_000
_DEPTH_COST = 0.5  # In the priority of a node, against the binary logarithm of its feasible fraction.


@dataclass(eq=False)
class Node:
    """A `box` with its undecided `constraints`. It differs from the box of `parent` in `bound`."""

    box: Box
    constraints: Sequence[BoxConstraint]
    split_counts: tuple[int, ...]
    parent: Node | None = None
    bound: Bound | None = None
    children: list[Node] = field(default_factory=list)  # In a proof: both parts, or one that does not use its bound.
    exclusion: Exclusion | None = None
    used_bounds: frozenset[Bound] | None = None  # Set when the box is shown to contain no solution.

    @property
    def is_obsolete(self) -> bool:
        """Whether this box or one that contains it is closed."""
        return self.used_bounds is not None or (self.parent is not None and self.parent.is_obsolete)

    @property
    def centre(self) -> list[fmpq]:
        return [interval.centre for interval in self.box]

    def close_with(self, used_bounds: frozenset[Bound]) -> None:
        """Record a proof from `used_bounds`, and close the parent if that proof, or one of both parts, covers it."""
        self.used_bounds = used_bounds
        if (parent := self.parent) is None:
            return
        if self.bound not in used_bounds:
            parent.children = [self]
            parent.close_with(used_bounds)
        elif all(child.used_bounds is not None for child in parent.children):
            parts = (b for child in parent.children for b in child.used_bounds or () if b is not child.bound)
            parent.close_with(frozenset(parts))

    def iterate_exclusions(self) -> Iterator[Exclusion]:
        """Yield the leaves of the proof of this closed node."""
        if self.exclusion:
            yield self.exclusion
        for child in self.children:
            yield from child.iterate_exclusions()


class SubdivisionTree:
    """The search tree for `constraints` on `box`. If `root` is closed, they have no solution."""

    def __init__(self, box: Box, constraints: Sequence[BoxConstraint]) -> None:
        self.root = Node(box, constraints, (0,) * len(box))

    def iterate_open_nodes(self) -> Iterator[Node]:
        """Subdivide, and yield each node that is not excluded. Those that seem most feasible are split first."""
        queue: list[tuple[float, int, Node]] = []
        serials, pending = count(), [self.root]
        while True:
            for node in pending:
                if not node.is_obsolete and (priority := _examine_node(node)) is not None:
                    heapq.heappush(queue, (priority, next(serials), node))
                    yield node
            if not queue or self.root.used_bounds is not None or queue[0][1] > _MAX_NODES:
                return
            node = heapq.heappop(queue)[2]
            pending = _split_node(node) if _can_split(node) else []

    def derive_theorem(self, system: ViolationSystem, deadline: float) -> Theorem:
        """Prove the goal of `system`, possibly from its negation. `root` must be closed."""
        prover, goal = BernsteinProver(), system.goal

        def derive_node(node: Node) -> Theorem:
            check_deadline(deadline)
            if exclusion := node.exclusion:
                sign = prover.derive_sign(-exclusion.polynomial, exclusion.shape, node.box, not exclusion.is_strict)
                if [constraint.fact for constraint, _ in exclusion.weights] == [system.negation]:
                    return rules.restate(sign, goal)
                return rules.absurd(rules.add(sign, *exclusion.derive_combination()), goal)
            theorems = []
            for child in node.children:
                theorems.append(derive_node(child))
                if child.bound and child.bound.formula not in theorems[-1].hypotheses:
                    return theorems[-1]
            assert node.children[0].bound
            return rules.cases(theorems[0], theorems[1], node.children[0].bound.formula.difference)

        return derive_node(self.root)


def _has_bounds(constraint: BoxConstraint, box: Box) -> bool:
    return all(box[axis].bounds for axis in constraint.axes)


def _examine_node(node: Node) -> float | None:
    """Close `node` and return None, or else drop the constraints that hold on its box and return its priority."""
    box, undecided = node.box, []
    for constraint in node.constraints:
        if not _has_bounds(constraint, box):
            undecided.append(constraint)
        elif exclusion := find_single_exclusion(constraint, box):
            break
        elif not constraint.is_satisfied_on(box):
            undecided.append(constraint)
    else:
        node.constraints = undecided
        fractions = {c: estimate_feasible_fraction(c, box) for c in undecided if _has_bounds(c, box)}
        if not (exclusion := find_pair_exclusion(sorted(fractions, key=fractions.__getitem__), box)):
            return _DEPTH_COST * sum(node.split_counts) - sum(math.log2(f + 1e-3) for f in fractions.values())
    node.exclusion = exclusion
    node.close_with(exclusion.used_bounds)
    return None


def _can_split(node: Node) -> bool:
    is_short = node.bound is None or node.bound.value.height_bits() <= _MAX_BOUND_BITS
    return is_short and bool(node.constraints) and sum(node.split_counts) < _MAX_DEPTH and not node.is_obsolete


def _split_node(node: Node) -> list[Node]:
    box = node.box
    if unbounded := [axis for c in node.constraints for axis in c.axes if not box[axis].bounds]:
        axis, value, closed_sign = Split(unbounded[0], fmpq(0))
    else:
        axis, value, closed_sign = choose_split(node.constraints, box, node.split_counts)
    counts = tuple(split_count + (k == axis) for k, split_count in enumerate(node.split_counts))
    node.children = [
        Node((*box[:axis], interval, *box[axis + 1 :]), node.constraints, counts, node, bound)
        for bound, interval in box[axis].split_at(value, closed_sign)
    ]
    return node.children
