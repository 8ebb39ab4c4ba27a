"""The guarantee for a set of labels: an exact bound on how much they mix any well-separated true clusters."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from sospf.algebra.rationals import compute_log2_magnitude, float_to_rational, to_fraction
from sospf.kernel import Certificate, Evaluator, InputError, Instance, LimitError, ProofError, Term
from sospf.language.tensors import Sum, dot, for_all, symbols_of
from sospf.rounding.form_witness import bound_form
from sospf.runtime.results import CertifiedResult, ResultStatus
from sospf.runtime.search import run_search
from sospf.sdp.isolation import report_progress
from sospf.tactics.instances import build_instance, to_rational_array

from . import pair_lemma as lemma
from .labelled_points import read_labelled_points

# By default the hypotheses admit true clusters somewhat closer and wider than the labelled ones.
_SEPARATION_FACTOR = 0.95
_MOMENT_FACTOR = fmpq(5, 4)
_GRID = 2**13
_GRAM_MARGIN = fmpq(101, 100)  # makes the Gram matrices definite


@dataclass(frozen=True)
class Guarantee(CertifiedResult):
    """The result of `certify_labels`. It is true only if it has a certificate, from which its numbers are read.

    Attributes
    ----------
    certificate : Certificate or None
        One `Instance`: the lemma, at the points and the labels.
    reason : str or None
        Why there is no certificate.
    """

    certificate: Certificate | None = None
    reason: str | None = None

    @property
    def status(self) -> ResultStatus:
        return ResultStatus.UNKNOWN if self.certificate is None else ResultStatus.PROVED

    @property
    def pair_error(self) -> Fraction | None:
        """The bound on the share of same-label pairs that come from two different true clusters."""
        return self._get_value(lemma.pair_error)

    @property
    def separation(self) -> Fraction | None:
        """The least distance between the centres of two true clusters for which the bound holds."""
        return self._get_value(lemma.separation)

    @property
    def moment_bound(self) -> Fraction | None:
        """The bound on the mean of ⟨x − centre, v⟩⁴ over each true cluster, for all unit vectors v."""
        return self._get_value(lemma.moment_bound)

    @property
    def cluster_count(self) -> int | None:
        """The greatest number of true clusters for which the bound holds."""
        return None if self.certificate is None else self._get_instance().sizes[lemma.c.set]

    def _get_instance(self) -> Instance:
        assert self.certificate is not None
        (claim,) = self.certificate.claims
        assert isinstance(claim, Instance)
        return claim

    def _get_value(self, parameter: Term) -> Fraction | None:
        if self.certificate is None:
            return None
        array = self._get_instance().values[symbols_of(parameter)[0]]
        return Fraction(array.numerators[0], array.denominator)

    def bounds_to_json(self) -> dict[str, Any] | None:
        """Return the guarantee's numbers, with rationals as strings, or None if there is no guarantee."""
        if self.certificate is None:
            return None
        bounds = {name: str(getattr(self, name)) for name in ("pair_error", "separation", "moment_bound")}
        return {**bounds, "cluster_count": self.cluster_count}

    def to_json(self) -> dict[str, Any]:
        return {"status": self.status, "guarantee": self.bounds_to_json(), "reason": self.reason}

    def __str__(self) -> str:
        if self.pair_error is None:
            return f"no guarantee: {self.reason}"
        # The numbers are decimals, so they print exactly.
        percentage, separation, moment_bound = (
            format(value, ".17g") for value in (100 * self.pair_error, self.separation, self.moment_bound)
        )
        return (
            f"proved: at most {percentage}% of the pairs of points with the same label come from two different true "
            f"clusters, for any {self.cluster_count} or fewer true clusters whose centres are at least {separation} "
            f"apart and whose fourth moments about them are at most {moment_bound} in every direction."
        )


def certify_labels(
    points: ArrayLike,
    labels: ArrayLike,
    cluster_count: int | None = None,
    timeout: float | None = 600,
    on_progress: Callable[[str], None] | None = None,
    *,
    separation: float | None = None,
    moment_bound: float | None = None,
) -> Guarantee:
    """Bound the share of same-label pairs that mix true clusters, for all true clusters that meet two hypotheses.

    Parameters
    ----------
    points, labels, timeout, on_progress
        As for `certify`. The labels may come from any method.
    cluster_count : int, optional
        The greatest number of true clusters; by default, the number of labels.
    separation : float, optional
        The least distance between true centres; by default, 95% of the least distance between the labels' means.
    moment_bound : float, optional
        The bound on each true cluster's fourth moment in every direction; by default, 125% of that of the labels.

    Returns
    -------
    Guarantee
        False, with a `reason`, if the bound is trivial, the data exceeds a size limit or `timeout` expires.

    Raises
    ------
    InputError
        If an argument is invalid.
    """
    data, indicators = read_labelled_points("certify_labels", points, labels)
    if cluster_count is not None and not (isinstance(cluster_count, int | np.integer) and cluster_count > 0):
        raise InputError(f"cluster_count must be a positive integer, got {cluster_count!r}")
    for name, value in ("separation", separation), ("moment_bound", moment_bound):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be positive, got {value}")
    masks, cluster_count = np.array(list(indicators.values())), int(cluster_count or len(indicators))
    if min(len(masks), cluster_count) < 2 or masks.sum() == len(masks):
        return Guarantee(reason="the bound is trivial: it needs two labels, two clusters, and a label with two points")
    arguments = data, masks, cluster_count, separation, moment_bound
    # Unpickling a Certificate replays it, so the kernel of this process checks the worker's result.
    run = run_search(_build_guarantee, *arguments, initial=Guarantee(), timeout=timeout, on_progress=on_progress)
    return Guarantee(reason=run.failure) if run.failure else run.report


def _build_guarantee(
    data: np.ndarray, masks: np.ndarray, cluster_count: int, separation: float | None, moment_bound: float | None
) -> Guarantee:
    report_progress("certifying the labels")
    centres = np.array([data[mask].mean(axis=0) for mask in masks])
    distance = separation or _SEPARATION_FACTOR * min(math.dist(*pair) for pair in combinations(centres, 2))
    trivial = Guarantee(reason="the bound is trivial: the labelled clusters are too close for their fourth moments")
    if not distance:
        return trivial
    exact_distance = _round_decimal(distance, math.floor)
    # The search for the constants sees each point relative to its label's mean, as short integers.
    residuals = np.where(masks.any(axis=0)[:, None], data - masks.T @ centres, 0)
    unit = float(abs(residuals).max()) or 1.0
    residuals, scale = np.rint(residuals / unit * _GRID), (float_to_rational(unit) / _GRID) ** 4
    sizes = {"n": len(data), "d": data.shape[1], "labels": len(masks), "k": cluster_count}
    try:
        # The first is a lower bound on the second, and costs far less.
        for compute_moments in _compute_axis_moments, _bound_moments:
            moments = [scale * moment for moment in compute_moments(residuals, masks)]
            constants = _compute_constants(masks, cluster_count, exact_distance, moment_bound, *moments)
            # Random labels mix the share 1 − 1/k of the pairs of k equal clusters.
            if constants[lemma.pair_error] >= 1 - fmpq(1, cluster_count):
                return trivial
        values = {symbols_of(x)[0]: value for x, value in [(lemma.X, data), (lemma.L, masks), *constants.items()]}
        return Guarantee(Certificate([build_instance(lemma.prove_pair_lemma(), sizes, values)]))
    except (LimitError, ProofError) as error:
        return Guarantee(reason=str(error))


def _compute_axis_moments(residuals: np.ndarray, masks: np.ndarray) -> tuple[fmpq, fmpq]:
    """Return lower bounds on the two results of `_bound_moments`, from the coordinate axes."""
    powers, label_sizes = masks @ residuals**4, masks.sum(axis=1)
    pair_moment, label_moment = (2 * label_sizes @ powers).max(), (powers / label_sizes[:, None]).max()
    return float_to_rational(pair_moment), float_to_rational(label_moment)


def _bound_moments(residuals: np.ndarray, masks: np.ndarray) -> tuple[fmpq, fmpq]:
    """Bound, in every direction, the sum of fourth moments of same-label differences, and each label's own moment."""
    sizes = {"n": len(residuals), "d": residuals.shape[1], "labels": len(masks)}
    arrays = (lemma.X, residuals.astype(int)), (lemma.L, masks)
    evaluator = Evaluator(sizes, {symbols_of(x)[0]: to_rational_array(array) for x, array in arrays})
    i, label, v = lemma.i, lemma.label, lemma.v
    (pair_form,) = evaluator.evaluate_forms(for_all(v, lemma.sum_label_moments(v) >= 0))
    forms = evaluator.evaluate_forms(for_all(label, v, Sum(i, lemma.L[label, i] * dot(lemma.X[i], v) ** 4) >= 0))
    label_moment = max(bound_form(form) / int(mask.sum()) for form, mask in zip(forms, masks, strict=True))
    return bound_form(pair_form), label_moment


def _compute_constants(
    masks: np.ndarray,
    cluster_count: int,
    separation: fmpq,
    requested_bound: float | None,
    pair_moment: fmpq,
    label_moment: fmpq,
) -> dict[Term, fmpq]:
    """Return the value of each scalar parameter of the lemma, with the weights that minimise `pair_error`."""
    label_sizes = masks.sum(axis=1).tolist()
    pair_count, max_size = sum(size * (size - 1) for size in label_sizes), max(label_sizes)
    floor = separation**4 / 10**12  # keeps both bounds positive if the points of each label coincide
    moment_bound = _round_decimal(requested_bound or max(_MOMENT_FACTOR * label_moment, floor), math.ceil)
    pair_bound = _round_decimal(max(_GRAM_MARGIN * pair_moment, floor * pair_count), math.ceil)
    end_cost, middle_cost = 2 * max_size * moment_bound * masks.shape[1], pair_bound * cluster_count
    # By Hölder, (x + w + y)⁴ ≤ (x⁴ + y⁴)/λ³ + w⁴/μ³ if 2λ + μ = 1. The best λ/μ is the fourth root of the cost ratio.
    ratio = float_to_rational(2 ** np.clip(compute_log2_magnitude(end_cost / middle_cost) / 4, -3, 3))
    alpha, beta = (_round_decimal(_GRAM_MARGIN * ((2 * ratio + 1) / r) ** 3, math.ceil) for r in (ratio, 1))
    total = (cluster_count - 1) * (2 * alpha * end_cost + beta * middle_cost)
    return {
        lemma.pair_error: _round_decimal(total / (2 * separation**4 * pair_count), math.ceil),
        lemma.separation: separation,
        lemma.moment_bound: moment_bound,
        lemma.A: pair_bound,
        lemma.R: fmpq(max_size),
        lemma.alpha: alpha,
        lemma.beta: beta,
    }


def _round_decimal(value: fmpq | float, rounding: Callable[[Fraction], int]) -> fmpq:
    """Round the positive `value` to about three significant digits. A float is read as its shortest decimal."""
    exact = to_fraction(value) if isinstance(value, fmpq) else Fraction(str(value))
    exponent = math.floor(math.log10(exact.numerator) - math.log10(exact.denominator)) - 2
    return rounding(exact / Fraction(10) ** exponent) * fmpq(10) ** exponent
