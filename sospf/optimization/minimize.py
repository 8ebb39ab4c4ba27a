"""`sospf.minimize`. The search runs in a worker, and the caller replays its certificate."""

import math
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sospf.algebra.rationals import to_fraction
from sospf.kernel import Certificate, InputError, LimitError, Proof, Unbounded, to_rational
from sospf.language.functions import collect_functions
from sospf.language.inputs import read_objective, require_polynomial
from sospf.language.limits import DEFAULT_TIMEOUT, check_search_options
from sospf.language.printing import show
from sospf.language.types import FormulasLike, ObjectiveLike
from sospf.prover.errors import require_kernel_agreement
from sospf.runtime.results import CertifiedResult, ResultStatus
from sospf.runtime.search import run_search
from sospf.sdp.names import require_solver

from .bound_certifier import BoundCertifier
from .bound_report import BoundReport, FinalBoundReport, NumericalResults

if TYPE_CHECKING:
    from sospf.compiler.expectation import PseudoExpectation
    from sospf.compiler.passes.block_selection import Passes

DEFAULT_TOLERANCE = 1e-4
_MAX_COEFFICIENT = 10**60
_MAX_SHOWN_ITEMS = 8  # Points, and coordinates of each.


@dataclass(repr=False)
class Minimum(NumericalResults, CertifiedResult):
    """The result of `minimize`. It is true if a bound is certified. No float attribute is certified.

    Attributes
    ----------
    status : ResultStatus
        "bounded", "infeasible", "unbounded" or "unknown".
    lower_bound, upper_bound : Fraction or None
        The certified bound: `upper_bound` for a maximization, and `lower_bound` otherwise.
    degree : int or None
        The degree of the certificate's proof.
    curve : dict or None
        If the status is "unbounded", each variable as {power of s: coefficient}.
    estimate : float or None
        The solver's value. None if it contradicts the bound or a feasible point.
    minimizers : list of dict
        Feasible points whose values are within the tolerance of the bound. For a maximization, the maximizers.
    best_point, best_value
        The best feasible point found, optimal or not, and its value.
    attempts : list of str
        The outcome of each relaxation.
    advice : str
        What to try next, if the bound is missing or not attained.
    """

    status: ResultStatus = ResultStatus.UNKNOWN
    certificate: Certificate | None = None
    maximize: bool = False
    lower_bound: Fraction | None = None
    upper_bound: Fraction | None = None
    degree: int | None = None
    curve: dict[str, dict[int, Fraction]] | None = None

    @cached_property
    def pseudo_expectation(self) -> PseudoExpectation | None:
        """The moment side of the relaxation that gave `estimate`."""
        return None if self.pickled_expectation is None else pickle.loads(self.pickled_expectation)

    def to_json(self) -> dict[str, Any]:
        bounds = {"lower_bound": self.lower_bound, "upper_bound": self.upper_bound}
        keys = "estimate", "minimizers", "best_point", "best_value", "degree", "attempts", "advice"
        exact = {key: None if bound is None else str(to_rational(bound)) for key, bound in bounds.items()}
        curve = {x: {k: str(to_rational(c)) for k, c in series.items()} for x, series in (self.curve or {}).items()}
        return {"status": self.status, "curve": curve or None} | exact | {key: getattr(self, key) for key in keys}

    def __repr__(self) -> str:
        side, noun = ("upper", "maximiser") if self.maximize else ("lower", "minimiser")
        if self.status == ResultStatus.INFEASIBLE:
            return f"infeasible: no point meets the hypotheses (certified at degree {self.degree})"
        if self.status == ResultStatus.UNBOUNDED:
            return show(self.certificate, limit=_MAX_SHOWN_ITEMS)
        bound = self.upper_bound if self.maximize else self.lower_bound
        lines = [f"unknown: no {side} bound was certified"]
        if bound is not None:
            lines = [f"{side} bound: {_format_rational(bound)} (certified at degree {self.degree})"]
        if self.estimate is not None:
            lines.append(f"estimate: {self.estimate:.10g} (the solver's, not certified)")
        if self.minimizers:
            lines.append(_join_truncated([f"{noun}: {_format_point(point)}" for point in self.minimizers], "\n"))
        elif self.best_point is not None:
            lines.append(f"best point found: {_format_point(self.best_point)}, with value {self.best_value:.10g}")
        if self.advice:
            lines += [*(f"tried {attempt}" for attempt in self.attempts), self.advice]
        return "\n".join(lines)


def minimize(
    objective: ObjectiveLike,
    given: FormulasLike = (),
    degree: int | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    *,
    solver: str | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    passes: Passes | None = None,
    on_progress: Callable[[str], object] | None = None,
) -> Minimum:
    """Certify a lower bound on a polynomial under hypotheses, and search for points that attain it.

    Parameters
    ----------
    objective : str, Term, SymPy expression or path
        A polynomial, which may have roots, abs, min and max, or a `.sos` file with a `minimize` or `maximize` line.
    given : formula or iterable of formulas
        The hypotheses.
    degree : int, optional
        The total degree of Lasserre's relaxation. By default it increases until a point attains the bound.
    timeout : float or None
        Seconds until the search stops with its best result. None means no limit.
    solver : str, optional
        The SDP solver. By default it is chosen from the block structure.
    tolerance : float
        The largest difference between a minimizer's value and the bound: relative, and absolute below 1.
    passes : Passes, optional
        The compiler passes to enable or disable.
    on_progress : callable, optional
        Receives a line for each step of the search.

    Returns
    -------
    Minimum
        Its status and bound come from a replay of the certificate against `objective` and `given`.

    Raises
    ------
    InputError
        If the problem is not polynomial or exceeds a size limit, or an option is invalid.
    """
    check_search_options(degree, timeout)
    deadline = time.monotonic() + (math.inf if timeout is None else float(timeout))
    require_solver(solver)
    if not (isinstance(tolerance, int | float) and 0 < tolerance < 1):
        raise InputError(f"tolerance must be a number between 0 and 1, got {tolerance!r}")
    problem = read_objective(objective, given)
    assert problem.objective is not None
    has_functions = bool(collect_functions([problem.objective, *problem.given]))
    if not has_functions:
        require_polynomial(problem.objective, *problem.given)
    certifier = BoundCertifier(problem.objective, problem.given, problem.maximize)
    arguments, initial = (certifier, degree, solver, tolerance, passes, deadline), BoundReport(NumericalResults())
    remaining = deadline - time.monotonic()
    if has_functions:  # A partial report would concern the new variables, so only the final one is kept.
        search, merge = _search_lifted_bound, lambda old, new: new if isinstance(new, FinalBoundReport) else old
    else:
        search, merge = _search_bound, lambda old, new: new
    run = run_search(search, *arguments, initial=initial, timeout=remaining, on_progress=on_progress, merge=merge)
    if run.timed_out:
        run.report.results.advice = f"Out of time after {float(timeout or 0):g} s: raise the timeout."
    elif run.failure:
        run.report.results.advice = f"The search stopped early: {run.failure}."
    return replay_bound_report(certifier, run.report)


def replay_bound_report(certifier: BoundCertifier, report: BoundReport) -> Minimum:
    """Build the result. Its certified attributes come from `certifier`, after that has replayed the certificate."""
    result = Minimum(maximize=certifier.maximize, **vars(report.results))
    try:
        with require_kernel_agreement():
            if report.certificate_json is not None:
                certifier.replay_certificate(report.certificate_json)
    except LimitError as error:
        result.minimizers, result.advice = [], f"A certificate was found, but it is too large to check: {error}."
    if (claim := certifier.claim) is not None:
        result.status, result.certificate = certifier.status, Certificate([claim])
    if isinstance(claim, Proof):
        result.degree = claim.theorem.degree
    elif isinstance(claim, Unbounded):
        result.curve = {x: {k: to_fraction(c) for k, c in series.items()} for x, series in claim.curve.items()}
    if certifier.bound is not None:
        bound = to_fraction(certifier.bound)
        result.lower_bound, result.upper_bound = (None, -bound) if certifier.maximize else (bound, None)
    return result


def _search_bound(certifier: BoundCertifier, *options: Any) -> BoundReport:
    from .bound_search import BoundSearch  # Only the worker needs the numerical libraries.

    for polynomial in (certifier.objective.expanded, *(hypothesis.polynomial for hypothesis in certifier.hypotheses)):
        if any(abs(c) > _MAX_COEFFICIENT or (m and abs(c) * _MAX_COEFFICIENT < 1) for m, c in polynomial.terms.items()):
            raise LimitError("minimize needs coefficients between 1e-60 and 1e60 in size: rescale the problem")
    with require_kernel_agreement():
        return BoundSearch(certifier, *options).find_bound()


def _search_lifted_bound(certifier: BoundCertifier, *options: Any) -> BoundReport:
    from .lifted_bounds import find_lifted_bound

    with require_kernel_agreement():
        return find_lifted_bound(certifier, lambda lifted, end: _search_bound(lifted, *options[:-1], end), options[-1])


def _format_rational(number: Fraction) -> str:
    """Format `number` as a decimal if that is exact and the denominator is large, and otherwise as a fraction."""
    decimals = number.denominator.bit_length()
    if number.denominator < 1000 or decimals > 100 or 10**decimals % number.denominator:
        return str(to_rational(number))  # Python refuses to print very long integers, and FLINT does not.
    digits = str(abs(number) * 10**decimals).rjust(decimals + 1, "0")
    return f"{'-' * (number < 0)}{digits[:-decimals]}.{digits[-decimals:].rstrip('0')}"


def _format_point(point: dict[str, float]) -> str:
    """Format `point` with every digit, since a rounded point may violate a hypothesis."""
    assignments = [f"{name} = {repr(value).removesuffix('.0')}" for name, value in point.items()]
    return _join_truncated(assignments, ", ") or "any point"


def _join_truncated(items: list[str], separator: str) -> str:
    more = [f"... {len(items) - _MAX_SHOWN_ITEMS:,} more"] if len(items) > _MAX_SHOWN_ITEMS else []
    return separator.join(items[:_MAX_SHOWN_ITEMS] + more)
