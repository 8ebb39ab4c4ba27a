"""The result of an SoS program."""

import math
import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sospf.algebra.rationals import to_fraction
from sospf.kernel import Certificate, Formula, InputError, ProgramDual, Statement, to_rational
from sospf.language.calculus import substitute
from sospf.language.limits import DEFAULT_TIMEOUT, check_search_options
from sospf.language.printing import show
from sospf.language.tensors import Tensor, Value
from sospf.language.types import TermLike
from sospf.prover.errors import InconsistencyError, require_kernel_agreement
from sospf.runtime.results import CertifiedResult, ResultStatus
from sospf.runtime.search import run_search

from .requirements import GramMatrix, ProgramTask

if TYPE_CHECKING:
    from sospf.compiler.expectation import PseudoExpectation


@dataclass
class DualResult(CertifiedResult):
    """The result of `ProgramSolution.certify_dual`. It is true if there is a certificate.

    Attributes
    ----------
    status : ResultStatus
        "bounded", "infeasible" (at these degrees), or "unknown" with a `reason`.
    bound : Fraction or None
        A lower bound on a minimum, or an upper bound on a maximum.
    certificate : Certificate or None
    """

    status: ResultStatus = ResultStatus.UNKNOWN
    bound: Fraction | None = None
    certificate: Certificate | None = field(default=None, repr=False)
    reason: str = ""

    def __bool__(self) -> bool:
        return self.certificate is not None

    def to_json(self) -> dict[str, Any]:
        bound = None if self.bound is None else str(to_rational(self.bound))
        return {"status": self.status, "bound": bound, "reason": self.reason}

    def __str__(self) -> str:
        return f"unknown: {self.reason}" if self.certificate is None else show(self.certificate, limit=12)


@dataclass
class ProgramSolution(CertifiedResult):
    """The result of an `SosProgram`. It is true if the status is "solved".

    Attributes
    ----------
    status : ResultStatus
        "solved" if the requirements are proved at `values` and any objective is within 1e-4 (relative) of an optimum
        that the solver reached accurately; "feasible" if only the former holds; else "unknown", with a `reason`.
    values : dict of str to Fraction
        The value of each unknown.
    objective : Fraction or None
        The objective at `values`.
    estimate : float or None
        The solver's optimum, which is not certified.
    certificate : Certificate or None
        One proof for each requirement, in order, at `values`.
    degrees : list of int
        The degree used for each requirement.
    gram_matrices : list of list of GramMatrix
        For each requirement, the `multiplier`, `basis` and exact `matrix` of each sum of squares.
    """

    status: ResultStatus = ResultStatus.UNKNOWN
    values: dict[str, Fraction] = field(default_factory=dict)
    objective: Fraction | None = None
    estimate: float | None = None
    certificate: Certificate | None = field(default=None, repr=False)
    reason: str = ""
    degrees: Sequence[int] = ()
    gram_matrices: Sequence[list[GramMatrix]] = field(default=(), repr=False)
    packed_duals: bytes | None = field(default=None, repr=False)
    task: ProgramTask | None = field(default=None, repr=False)
    maximize: bool = field(default=False, repr=False)

    def certify_dual(self, timeout: float | None = DEFAULT_TIMEOUT) -> DualResult:
        """Search for an exact dual certificate at `degrees`, for at most `timeout` seconds.

        Returns
        -------
        DualResult
            If there are values, a bound on the objective of all values whose requirements have plain SoS proofs of
            these degrees. If there are none, a proof that no such values exist.

        Raises
        ------
        InputError
            If there is nothing to bound, or the program has a parameter, fractions or matrix hypotheses.
        """
        check_search_options(None, timeout)
        if self.task is None or not self.degrees:
            raise InputError("a dual certificate needs a program without a parameter whose SDP was solved")
        if self.certificate is not None and self.task.objective is None:
            raise InputError("the program is solved and has no objective, so there is nothing to bound")
        requirements = []
        for requirement in self.task.requirements:
            hypotheses, goal = requirement.statement.formulas, requirement.statement.goal
            if goal.difference.rational or any(h.quantified or h.difference.rational for h in hypotheses):
                raise InputError("a dual certificate needs polynomial requirements without matrix hypotheses")
            statement = Statement(hypotheses, Formula(goal.left, goal.relation, goal.right))
            requirements.append(requirement._replace(statement=statement))
        objective = None if self.certificate is None else self.task.objective
        task = replace(self.task, requirements=requirements, objective=objective)
        run = run_search(_search_dual, task, self.degrees, self.maximize, timeout, initial=None, timeout=timeout)
        if run.report is None:
            return DualResult(reason=run.failure or "no exact dual solution was found")
        return _replay_dual(run.report, task, self.degrees, self.maximize)

    @cached_property
    def duals(self) -> list[PseudoExpectation] | None:
        """The solver's dual for each requirement: its value at 1 is the Lagrange multiplier. It is not certified."""
        return None if self.packed_duals is None else pickle.loads(self.packed_duals)

    def to_json(self) -> dict[str, Any]:
        values = {name: str(to_rational(value)) for name, value in self.values.items()}
        objective = None if self.objective is None else str(to_rational(self.objective))
        uncertified = {"estimate": self.estimate, "reason": self.reason, "degrees": list(self.degrees)}
        return {"status": self.status, "values": values, "objective": objective} | uncertified

    def __call__(self, expression: TermLike | Tensor) -> Value:
        """Return `expression` with `values` substituted for the unknowns."""
        if self.certificate is None:
            raise InputError(f"the program has no values: {self.reason}")
        return substitute(expression, self.values)

    def __str__(self) -> str:
        if self.certificate is None:
            return f"unknown: {self.reason}"
        lines = [f"{self.status}: " + ", ".join(f"{name} = {value}" for name, value in self.values.items())]
        if self.objective is not None and self.estimate is not None:
            lines.append(f"objective: {self.objective} (the solver's optimum is {self.estimate:.10g})")
        return "\n".join([*lines, *filter(None, [self.reason]), show(self.certificate, limit=12)])


@require_kernel_agreement()
def _search_dual(task: ProgramTask, degrees: Sequence[int], maximize: bool, timeout: float | None) -> str | None:
    deadline = time.monotonic() + 0.9 * (timeout or math.inf)
    from .dual_search import find_program_dual  # Only the worker needs NumPy.

    return find_program_dual(task, degrees, maximize, deadline)


@require_kernel_agreement()
def _replay_dual(text: str, task: ProgramTask, degrees: Sequence[int], maximize: bool) -> DualResult:
    """Check the dual in `text` against the caller's own `task`, and read the bound from its conclusion."""
    (claim,) = Certificate.from_json(text).claims
    assert isinstance(claim, ProgramDual)
    statements = [requirement.statement for requirement in task.requirements]
    certificate = Certificate([replace(claim, unknowns=task.unknowns, requirements=statements, degrees=degrees)])
    bound = (claim.conclusion.polynomial + (task.objective or 0)).value
    if bound is None or (task.objective is None and bound >= 0):
        raise InconsistencyError("the search returned a dual certificate with another conclusion")
    if task.objective is None:
        return DualResult(ResultStatus.INFEASIBLE, None, certificate)
    return DualResult(ResultStatus.BOUNDED, to_fraction(bound if maximize else -bound), certificate)
