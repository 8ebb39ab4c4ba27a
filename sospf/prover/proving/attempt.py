"""One proof attempt: build the program of an ansatz, solve it exactly, and derive the goal in the kernel."""

import time
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial

import numpy as np

from sospf.kernel import LimitError, Theorem
from sospf.rounding.facial_reduction.blockwise import solve_blockwise
from sospf.rounding.facial_reduction.dense import solve_exactly
from sospf.rounding.facial_reduction.result import ReductionStatus
from sospf.rounding.gram_rounding import ExactSolution, round_solution
from sospf.runtime.deadline import DeadlineExceeded, compute_subdeadline
from sospf.sdp.problem import Status
from sospf.sdp.solvers.definite_point import find_definite_point
from sospf.sdp.solvers.douglas_rachford import find_interior_point

from .ansatz import Ansatz, Form, Identity
from .ansatz_queue import AnsatzQueue
from .zeros import compute_kernel_vectors, find_face_from_zeros

_FIRST_TIME_FRACTION, _TIME_FRACTION = 0.9, 0.7  # Of the remaining time, for one attempt.
_MIN_SPLITTING_BLOCK_SIZE = 24  # From this size, the splitting solver first searches for a definite solution.
_MIN_SYMMETRY_UNKNOWNS = 500
_MAX_DENSE_CLIQUE_EQUATIONS = 200  # Above this, a program with cliques goes to the sparse solver first.
_LARGE_PROGRAM_ENTRIES = 2_000_000  # Equations times unknowns. Above this, splitting gets more iterations.
# Equations times unknowns. Above this, the sparse central path searches for a definite solution before the dense one.
_MIN_SCHUR_ENTRIES, _MIN_SYMMETRIC_SCHUR_ENTRIES = 200_000, 20_000_000
_SCHUR_TIME_FRACTION = 0.8


class AttemptStatus(StrEnum):
    """The outcome of an `Attempt`. PARTIAL means that one direction of an equation is proved."""

    PROVED = "proved"
    PARTIAL = "partial"
    FAILED = "failed"
    TIMED_OUT = "out of time"
    TOO_LARGE = "too large"


@dataclass
class Attempt:
    """One step of the proof search. `method` and `notes` are text for the log."""

    method: str
    degree: int
    status: AttemptStatus = AttemptStatus.FAILED
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    theorem: Theorem | None = None  # Set if and only if `status` is PROVED.
    is_vacuous: bool = False  # Whether `theorem` follows from a contradiction in the hypotheses.

    def __str__(self) -> str:
        return f"{self.method}: {', '.join(self.notes)} ({self.seconds:.3f} s)"


@np.errstate(all="ignore")  # Floats only propose candidates, so an overflow can only fail the attempt.
def try_ansatz(queue: AnsatzQueue, ansatz: Ansatz, deadline: float) -> Attempt | None:
    """Try `ansatz`, which `queue` yielded last. Return None if its program equals an earlier one."""
    start, attempt = time.monotonic(), Attempt(str(ansatz), ansatz.degree)
    fraction = 1.0 if queue.max_degree is not None else _TIME_FRACTION if queue.has_started else _FIRST_TIME_FRACTION
    try:
        identity = Identity(queue.task, ansatz)
        if not queue.record_identity(identity):
            return None
        if blocks := identity.program.blocks:
            attempt.method += f" (blocks: {len(blocks)}, largest: {max(block.size for block in blocks)})"
        if solution := _solve_identity(identity, compute_subdeadline(fraction, deadline), attempt.notes):
            attempt.theorem = identity.derive_theorem(solution, deadline)
            attempt.notes.append(
                "proved" if attempt.theorem else "the multiplier vanishes wherever the hypotheses hold"
            )
        if attempt.theorem:
            attempt.status, attempt.is_vacuous = AttemptStatus.PROVED, ansatz.form is Form.EMPTY
    except (DeadlineExceeded, LimitError) as error:
        attempt.status = AttemptStatus.TIMED_OUT if isinstance(error, DeadlineExceeded) else AttemptStatus.TOO_LARGE
        attempt.notes.append(attempt.status)
        queue.discard_current_family()
    attempt.seconds = time.monotonic() - start
    return attempt


def _solve_identity(identity: Identity, deadline: float, notes: list[str]) -> ExactSolution | None:
    """Search for a definite solution, then by facial reduction. Log messages are appended to `notes`."""
    program, task, sdp = identity.program, identity.task, identity.program.sdp
    if program.unmatched_monomials or not all(identity.required_groups):
        notes.append(ReductionStatus.INFEASIBLE)
        return None
    is_large = sdp.constraint_count * sdp.layout.width > _LARGE_PROGRAM_ENTRIES
    is_empty = identity.ansatz.form is Form.EMPTY
    vectors = {} if is_empty else compute_kernel_vectors(program.blocks, task.simple_zeros)
    may_be_definite = not any(rows.any() for rows in vectors.values())
    if may_be_definite and program.goal and (is_large or sdp.layout.sizes.max(initial=0) >= _MIN_SPLITTING_BLOCK_SIZE):
        point = find_interior_point(sdp, 500 if is_large else 40, deadline - time.monotonic())
        if point and (solution := round_solution(program, point.x, deadline)) and identity.is_satisfied_by(solution):
            return solution
    if program.goal and identity.ansatz.sparse and sdp.constraint_count > _MAX_DENSE_CLIQUE_EQUATIONS:
        result = solve_blockwise(program, deadline, notes)
        if result.status is ReductionStatus.INFEASIBLE or (
            result.solution and identity.is_satisfied_by(result.solution)
        ):
            return result.solution
    symmetries = task.symmetry_generators if sdp.layout.packed >= _MIN_SYMMETRY_UNKNOWNS else []
    entry_count = sdp.constraint_count * sdp.layout.packed
    if may_be_definite and entry_count > (_MIN_SYMMETRIC_SCHUR_ENTRIES if symmetries else _MIN_SCHUR_ENTRIES):
        point = find_definite_point(sdp, compute_subdeadline(_SCHUR_TIME_FRACTION, deadline))
        if point.status is Status.INFEASIBLE:
            notes.append(ReductionStatus.INFEASIBLE)
            return None
        solution = round_solution(program, point.x, deadline) if point.has_point else None
        if solution and identity.is_satisfied_by(solution):
            return solution
    guess = None if is_empty else partial(find_face_from_zeros, task, program.blocks, deadline=deadline)
    groups = identity.required_groups
    return solve_exactly(program, deadline, groups, notes, symmetries, guess, kernel_vectors=vectors).solution
