"""Identities for a goal with a margin on a box, where the general ones are large.

The box is mapped to [-1, 1]ⁿ, each variable contributes the one inequality 1 - z² ≥ 0, and the squares have only the
monomials that divide half of a monomial of the statement.
"""

import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import combinations
from math import comb

import numpy as np

from sospf.compiler.affine_transform import AffineTransform
from sospf.compiler.blocks import ONE, Block, multiply_monomials
from sospf.compiler.gram_program import GramProgram
from sospf.kernel import Formula, LimitError, Monomial, Polynomial, Substitution, Symbol, Theorem, rules
from sospf.rounding.derivation import derive_goal
from sospf.rounding.gram_rounding import round_solution
from sospf.runtime.deadline import compute_subdeadline
from sospf.sdp.problem import Status
from sospf.sdp.solvers.definite_point import find_definite_point

from ..functions.discharge import discharge_by_facts
from ..linear_projection import project_linear_facts
from ..subdivision.boxes import Interval
from .attempt import Attempt, AttemptStatus
from .task import ProofTask, assume_polynomial

_MIN_DENSE_SIZE = 45  # Of the Gram matrix of the general identity.
_MAX_BASIS_SIZE = 130
_MAX_VARIABLES, _MAX_FACTS = 16, 60
_TIME_FRACTION = 0.5


def search_unit_box(task: ProofTask, deadline: float) -> Generator[Attempt, None, Attempt | None]:
    """Yield the failed attempts, and return the successful one. There are none unless `task` bounds every variable."""
    if not (box := _find_box(task)) or task.simple_zeros:
        return None
    problem, deadline = _UnitBoxProblem(task, box), compute_subdeadline(_TIME_FRACTION, deadline)
    for basis in problem.iterate_bases():
        if (attempt := problem.try_basis(basis, deadline)).theorem:
            return attempt
        yield attempt
        if attempt.status is AttemptStatus.TOO_LARGE or time.monotonic() > deadline:
            break
    return None


def _find_box(task: ProofTask) -> list[Interval] | None:
    """Return the bounding box of the linear facts, if it is finite and has an interior, and `task` suits the method."""
    count, degree = len(task.names), task.objective.degree
    if comb(count + (degree + 1) // 2, count) < _MIN_DENSE_SIZE or count > _MAX_VARIABLES:
        return None
    if task.equations or task.goal.relation == "=" or not count < len(task.facts) <= _MAX_FACTS or not task.can_shift:
        return None
    box = []
    for name in task.names:
        facts = project_linear_facts(task.facts, [name])
        if project_linear_facts(facts, ()) or len((interval := Interval.from_facts(name, facts)).bounds) < 2:
            return None
        box.append(interval)
    return None if any(interval.is_point for interval in box) else box


class _UnitBoxProblem:
    """`task` in the coordinates that map `box` to [-1, 1]ⁿ."""

    def __init__(self, task: ProofTask, box: Sequence[Interval]) -> None:
        radii = [interval.width / 2 for interval in box]
        centres = (interval.bounds[0].value + radius for interval, radius in zip(box, radii, strict=True))
        self.task, self.transform = task, AffineTransform(tuple(task.names), tuple(centres), tuple(radii))
        self.objective = self.transform.transform_polynomial(task.objective)
        self.facts = [
            rules.multiply(rules.number(radius**-2), *(bound.theorem for bound in interval.bounds))
            for interval, radius in zip(box, radii, strict=True)
        ]
        self.facts += [
            fact for fact in task.facts if (g := fact.conclusion.polynomial).degree > 1 or len(g.variables) > 1
        ]
        self.inequalities = [self.transform.transform_polynomial(fact.conclusion.polynomial) for fact in self.facts]

    def iterate_bases(self) -> Iterator[set[Monomial]]:
        """Yield the smallest basis, then its products with a variable up to the same degree, then all of those."""
        smallest = _collect_half_divisors(m for g in (self.objective, *self.inequalities) for m in g.terms)
        extended = smallest | {multiply_monomials(m, (name,)) for m in smallest for name in self.task.names}
        degree, previous = max(map(len, smallest)), set[Monomial]()
        for basis in smallest, {m for m in extended if len(m) <= degree}, extended:
            if len(previous) < len(basis) <= _MAX_BASIS_SIZE:
                yield (previous := basis)

    @np.errstate(all="ignore")
    def try_basis(self, basis: set[Monomial], deadline: float) -> Attempt:
        start, degree = time.monotonic(), 2 * max(map(len, basis))
        attempt = Attempt(f"degree {degree}, on the unit box (largest block: {len(basis)})", degree)
        try:
            program = self._build_program(basis)
            point = find_definite_point(program.sdp, deadline)
            if point.has_point and (solution := round_solution(program, point.x)):
                assumed = list(map(assume_polynomial, self.inequalities, self._relations, strict=True))
                goal = Formula(self.objective, self.task.goal.relation, 0)
                if solution.squares[0]:
                    attempt.theorem = self._restore_theorem(derive_goal(program, solution, goal, assumed, []))
                    attempt.status = AttemptStatus.PROVED
            failure = "infeasible" if point.status is Status.INFEASIBLE else "no definite solution found"
            attempt.notes.append("proved" if attempt.theorem else failure)
        except LimitError:
            attempt.status = AttemptStatus.TOO_LARGE
            attempt.notes.append(attempt.status)
        attempt.seconds = time.monotonic() - start
        return attempt

    @property
    def _relations(self) -> list[str]:
        return [fact.conclusion.relation for fact in self.facts]

    def _build_program(self, basis: set[Monomial]) -> GramProgram:
        """The first block is a positive constant. A multiplier has the monomials that keep its term within `basis`."""
        ordered = sorted(basis, key=lambda monomial: (len(monomial), monomial))
        blocks = [Block(ONE, [()]), Block(ONE, ordered)]
        for index, g in enumerate(self.inequalities):
            halves = _collect_half_divisors(g.terms)
            kept = [m for m in ordered if all(multiply_monomials(m, half) in basis for half in halves)]
            blocks.append(Block(g, kept, (index,)))
        return GramProgram(self.objective, blocks)

    def _restore_theorem(self, theorem: Theorem) -> Theorem:
        values: dict[Symbol, Polynomial] = {Symbol(name): z for name, z in self.transform.new_variables.items()}
        return rules.restate(discharge_by_facts(theorem, self.facts, Substitution(values)), self.task.goal)


def _collect_half_divisors(monomials: Iterable[Monomial]) -> set[Monomial]:
    """Return the divisors of the factors into which each of `monomials` splits most evenly."""
    halves = set[Monomial]()
    for monomial in monomials:
        odd = sorted(name for name in set(monomial) if monomial.count(name) % 2)
        root = tuple(name for name in sorted(set(monomial)) for _ in range(monomial.count(name) // 2))
        halves.update(multiply_monomials(root, part) for part in combinations(odd, (len(odd) + 1) // 2))
    divisors = set(halves)
    while halves:
        halves = {m[:k] + m[k + 1 :] for m in halves for k in range(len(m))} - divisors
        divisors |= halves
    return divisors
