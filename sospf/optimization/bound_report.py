"""What the worker of `minimize` reports: uncertified values, the log of attempts, and the certificate as text."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from flint import fmpq

from sospf.kernel import Certificate
from sospf.sdp.isolation import report_progress

from .bound_certifier import BoundCertifier

if TYPE_CHECKING:
    from sospf.local_search.minimizers import MinimizerSearch


@dataclass(repr=False, kw_only=True)
class NumericalResults:
    """The attributes of a `Minimum` that are not certified."""

    estimate: float | None = None
    minimizers: list[dict[str, float]] = field(default_factory=list)
    best_point: dict[str, float] | None = None
    best_value: float | None = None
    attempts: list[str] = field(default_factory=list)
    advice: str = ""
    pickled_expectation: bytes | None = None  # Unpickled on demand, since that imports NumPy.


class BoundReport(NamedTuple):
    results: NumericalResults
    certificate_json: str | None = None


class FinalBoundReport(BoundReport):
    """A report on the user's problem, as opposed to one on a case of it in new variables."""


class BoundReporter:
    """Compares the bound of `certifier` with the points of `search`, and builds reports. Values are the minimand's.

    `tolerance` is relative for values above `unit`, and is multiplied by `unit` for those below.
    """

    def __init__(self, certifier: BoundCertifier, search: MinimizerSearch, tolerance: float, unit: float) -> None:
        self.certifier, self.search, self.tolerance, self.unit = certifier, search, tolerance, unit
        self.results = NumericalResults()
        self._serialize_claim = lru_cache(maxsize=1)(lambda claim: claim and Certificate([claim]).to_json())

    def compute_scale(self, value: float | fmpq) -> float:
        return max(self.unit, abs(float(value)))

    def compute_gap(self, index: int = 0) -> float:
        """Return the relative difference between the bound and the value of `search.points[index]`, or infinity."""
        if self.certifier.bound is None or not self.search.points:
            return math.inf
        value = self.search.points[index].value
        return abs(float(value - self.certifier.bound)) / self.compute_scale(value)

    def exceeds_best_value(self, estimate: float) -> bool:
        values = (float(point.value) for point in self.search.points[:1])
        return any(estimate - value > self.tolerance * self.compute_scale(value) for value in values)

    def is_consistent(self, estimate: float) -> bool:
        """Return whether `estimate` lies between the bound and the best feasible value, within the tolerance."""
        bound = self.certifier.bound
        is_too_low = bound is not None and float(bound) - estimate > self.tolerance * self.compute_scale(bound)
        return not is_too_low and not self.exceeds_best_value(estimate)

    def log_attempt(self, label: object, outcome: str) -> None:
        """Append an attempt to the log, and send it to the caller with a partial report."""
        self.results.attempts.append(f"{label}: {outcome}")
        report_progress(self.results.attempts[-1])
        report_progress(self.build_report())

    def build_report(self, advice: str = "") -> BoundReport:
        """Return the current results, with the sign of the user's objective."""
        results, sign = replace(self.results, advice=advice), self.certifier.sign
        if self.certifier.has_no_optimum or results.estimate is None or not self.is_consistent(sign * results.estimate):
            results.estimate = results.pickled_expectation = None
        for index, point in enumerate(self.search.points):
            if point.is_strict and not self.certifier.has_no_optimum:
                coordinates = dict(zip(self.search.names, point.coordinates.tolist(), strict=True))
                if results.best_point is None:
                    results.best_point, results.best_value = coordinates, sign * float(point.value)
                if self.compute_gap(index) <= self.tolerance:
                    results.minimizers = sorted([*results.minimizers, coordinates], key=lambda p: list(p.values()))
        return BoundReport(results, self._serialize_claim(self.certifier.claim))
