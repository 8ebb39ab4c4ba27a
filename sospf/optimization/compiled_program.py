"""The SDP of an SoS program, for inspection and for other solvers."""

import math
from os import PathLike
from typing import TYPE_CHECKING

from sospf.runtime.files import write_atomically
from sospf.sdp.sdpa import to_sdpa

from .joint_program import JointProgram
from .program_scaling import ProgramScaling
from .program_solver import clear_denominators
from .requirements import ProgramTask

if TYPE_CHECKING:
    import cvxpy


class CompiledProgram:
    """The unscaled SDP of an `SosProgram` at its least automatic degrees.

    The exports state the moment side. Its value is the maximum of the objective, or minus its minimum.

    Attributes
    ----------
    report : SizeReport
    sdp : BlockSdp
    """

    def __init__(self, task: ProgramTask) -> None:
        task, _ = clear_denominators(task, math.inf)
        joint = JointProgram(task, ProgramScaling.create_identity(task))
        self.report, self.sdp = joint.build_report(), joint.program.sdp
        self.sdp.constant = -joint.restore_objective(0.0)

    def to_sdpa(self) -> str:
        """Return the SDP in SDPA sparse format."""
        return to_sdpa(self.sdp, ["sospf SoS program; its value is the maximum, or minus the minimum"])

    def write_sdpa(self, path: str | PathLike[str]) -> None:
        """Write `to_sdpa()` to `path` atomically."""
        write_atomically(path, self.to_sdpa())

    def to_cvxpy(self) -> cvxpy.Problem:
        """Return the SDP as a CVXPY problem."""
        from sospf.sdp.modelling import to_cvxpy

        return to_cvxpy(self.sdp)

    def __repr__(self) -> str:
        return str(self.report)
