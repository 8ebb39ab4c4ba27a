"""Finds rational points of a cone, also when all its points are singular or nearly so.

Floats follow the central path as far as they can. Then either the path shows a rational face, and the search goes
on inside it, or an exact change of basis makes the current point well conditioned, and floats take over again.
The second step is Newton's method in a precision that grows with each round.
"""

from collections.abc import Callable, Iterator

from flint import fmpq_mat

from sospf.algebra.arrays import FloatArray
from sospf.rounding.gram_rounding import unpack_symmetric
from sospf.runtime.deadline import check_deadline
from sospf.sdp.solvers.self_dual_path import Iterate, follow_central_path

from .cone import Cone, ConeBlock
from .cone_rounding import round_cone_point
from .rank_estimation import RankEstimate, count_shrinking
from .result import ReductionStatus

_FIRST_GAP, _LAST_GAP = 1e-6, 1e-10  # The gaps at which a path is examined.
_COMPARED = 1e3  # Each point is compared with one whose gap was this much larger.
_ROUNDS = 5  # Of raised precision on one face, and more if the numbers of the problem are long.
_BITS_PER_ROUND = 24
_PATHS_PER_ROUND = 3

Point = list[tuple[ConeBlock, fmpq_mat]]
Guess = Callable[[Cone], Cone | None]


class FaceSearch:
    """A depth-first search through guessed faces."""

    def __init__(self, bits: int, deadline: float, notes: list[str], guess: Guess | None, retries: bool = True) -> None:
        """`bits` is the length of the problem's numbers. `guess` is asked once, when the path first shows no face.

        Unless `retries`, precision is raised only as far as long numbers require.
        """
        self.deadline, self.notes, self.guess = deadline, notes, guess
        self.status = ReductionStatus.NOT_FOUND
        self.extra_precision_rounds = bits // _BITS_PER_ROUND
        self.rounds = _ROUNDS + self.extra_precision_rounds
        self.paths_left = _PATHS_PER_ROUND * self.rounds
        if not retries:
            self.rounds = 1 + self.extra_precision_rounds

    def find_points(self, cone: Cone, is_lll_reduced: bool = False) -> Iterator[Point]:
        for done in range(self.rounds):
            if self.paths_left <= 0:
                break
            self.paths_left -= 1
            estimates = None
            for iterate, estimates, last in self._sample_path(cone):
                if iterate.solution is not None:
                    yield from self._round_point(cone, iterate.solution)
                    break
                lasting = {estimate.part.source for estimate in estimates if estimate.shrinking < estimate.part.size}
                if iterate.is_infeasible or not cone.is_met_by(lasting):
                    # Long numbers can make a solution seem to vanish, above all the margin of a strict goal.
                    extra_rounds = (
                        self.extra_precision_rounds + 1
                        if lasting & cone.required[0]
                        else min(self.extra_precision_rounds, 2)
                    )
                    if iterate.is_infeasible or (last and done >= extra_rounds):
                        self._record_status(ReductionStatus.INFEASIBLE)
                        return
                    continue
                if face := self._find_face(cone, estimates, is_lll_reduced, last):
                    self.notes.append(f"face of size {face.layout.sizes.sum()}")
                    yield from self.find_points(face)
            if estimates is None:
                break
            guess, self.guess = self.guess, None
            if guess and (face := guess(cone)):
                self.notes.append(f"zeros give a face of size {face.layout.sizes.sum()}")
                yield from self.find_points(face)
            self.notes.append("higher precision")
            cone, is_lll_reduced = (
                Cone([estimate.restrict_part(estimate.part.size) for estimate in estimates], cone.required),
                True,
            )
        self._record_status(ReductionStatus.NOT_FOUND)

    def _record_status(self, status: ReductionStatus) -> None:
        self.status = status
        self.notes.append(status)

    def _sample_path(self, cone: Cone) -> Iterator[tuple[Iterate, list[RankEstimate], bool]]:
        """The points of the path that are worth examining, with their trends, and whether each is the last."""

        def estimates() -> list[RankEstimate]:
            now = path[-1]
            before = next((point for point in reversed(path) if point.gap >= _COMPARED * now.gap), path[0])
            counts = count_shrinking(before.stacks, now.stacks, max(before.gap / now.gap, _COMPARED))
            return [RankEstimate(*arguments) for arguments in zip(cone.parts, now.factors, counts, strict=True)]

        path: list[Iterate] = []
        next_gap = _FIRST_GAP
        for iterate in follow_central_path(cone.layout, cone.float_equations):
            check_deadline(self.deadline)
            path.append(iterate)
            if iterate.gap < _LAST_GAP or iterate.solution is not None or iterate.is_infeasible:
                break
            if iterate.gap < next_gap:
                next_gap = 0
                yield iterate, estimates(), False
        if path:
            yield path[-1], estimates(), True

    def _find_face(self, cone: Cone, estimates: list[RankEstimate], is_lll_reduced: bool, last: bool) -> Cone | None:
        ranks = []
        for estimate in estimates:
            check_deadline(self.deadline)
            ranks.append(estimate.estimate_rank(is_lll_reduced))
            if ranks[-1] is None and not last:
                return None
        kept = [(estimate, rank) for estimate, rank in zip(estimates, ranks, strict=True) if rank != 0]
        if all(rank in (None, estimate.part.size) for estimate, rank in zip(estimates, ranks, strict=True)):
            return None
        if not cone.is_met_by({estimate.part.source for estimate, _ in kept}):
            return None
        parts = [t.restrict_part(rank or t.part.size) if t.shrinking else t.rescale_part() for t, rank in kept]
        return Cone(parts, cone.required)

    def _round_point(self, cone: Cone, solution: FloatArray) -> Iterator[Point]:
        starts = cone.layout.starts.tolist()
        for values in round_cone_point(cone, solution):
            check_deadline(self.deadline)
            yield [
                (part, unpack_symmetric(values[a:b], part.size))
                for part, a, b in zip(cone.parts, starts, starts[1:], strict=False)
            ]
