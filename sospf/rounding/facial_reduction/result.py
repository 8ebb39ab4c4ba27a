"""The result type of dense and blockwise facial reduction."""

from dataclasses import dataclass
from enum import StrEnum

from sospf.rounding.gram_rounding import ExactSolution


class ReductionStatus(StrEnum):
    """The outcome of a facial reduction. INFEASIBLE is a floating-point estimate, not a proof."""

    SOLVED = "solved"
    INFEASIBLE = "infeasible"
    NOT_FOUND = "no rational solution found"


@dataclass(frozen=True)
class ReductionResult:
    """`solution` is set if and only if `status` is SOLVED. It has one entry for each block of the input program."""

    status: ReductionStatus
    solution: ExactSolution | None = None
