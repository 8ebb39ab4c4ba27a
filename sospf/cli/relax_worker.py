"""What the worker of `sospf relax` does with a relaxation, and the messages that it sends."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sospf.sdp.isolation import report_progress

if TYPE_CHECKING:
    from sospf.compiler.relaxation import Relaxation
    from sospf.compiler.relaxation_result import Outcome


@dataclass
class Update:
    """A message from the worker: its current stage, and output that is ready."""

    stage: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    sdpa: str = ""
    certificate: str = ""


@dataclass(frozen=True)
class Request:
    """Whether to export the SDP and to solve it, before `deadline`, a value of `time.monotonic`."""

    export: bool
    solve: bool
    solver: str | None
    deadline: float


def export_and_solve(relaxation: Relaxation, request: Request, objective: Any = None) -> Outcome | None:
    """Report the size of `relaxation`, and each result of `request` as soon as it is known."""
    text = "\n".join(filter(None, [str(relaxation.report), relaxation.explicit_form()]))
    report_progress(Update(fields=relaxation.report.to_json(), text=text))
    if request.export:
        report_progress(Update("exporting the SDP"))
        report_progress(Update(sdpa=relaxation.to_sdpa()))
    if not request.solve:
        return None
    report_progress(Update("building and solving the SDP"))
    timeout = max(request.deadline - time.monotonic(), 1e-3)
    outcome = relaxation.solve(objective, solver=request.solver, timeout=timeout)
    fields = {key: getattr(outcome, key) for key in ("status", "value", "reason")}
    report_progress(Update(fields=fields, text=str(outcome)))
    return outcome
