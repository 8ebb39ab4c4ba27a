"""The diagonal preconditioner of the operator solver, computed from a few applications of the operators.

Each unknown's step size is its squared norm, so units do not matter. An entry whose coefficients are far above the
typical ones, as those of a far outlier are, gets a smaller step. Each row is then divided by its norm in that metric.
"""

from collections.abc import Mapping
from functools import cached_property
from math import prod

import numpy as np

from sospf.sdp.contraction import Array
from sospf.sdp.operator_problem import GramMap, OperatorConstraint, OperatorProblem, Tensors

# Columns are damped from this multiple of the typical column norm.
_DAMPING_THRESHOLD = 12.0
# Before there is an iterate, this quantile of the column norms is taken as typical.
_TYPICAL_QUANTILE = 0.2
_SAMPLE_SIZE = 20_000
# The scaling changes, at the cost of the L-BFGS history, when a norm is off by this factor.
_NORM_MISMATCH = 1.6
# A column's rounding error must stay below this fraction of the typical column norm, or the column is damped.
_MAX_RELATIVE_NOISE = 1e-1
# Norms up to this ratio from 1 can be squared and multiplied in single precision.
_SINGLE_PRECISION_RANGE = 1e9
# The squared norm of a form's operator is about this multiple of (row count)^¾ times the mean squared row norm.
_FORM_NORM_FACTOR = 1.2
# A scalar unknown fixes the multipliers along the stiffest direction, and then this multiple of the row count is best.
_SCALAR_FORM_FACTOR = 0.05


def compute_norm(array: Array) -> float:
    return float(np.sqrt(np.vdot(array, array)))


def _sample_entries(array: Array) -> Array:
    if array.size <= _SAMPLE_SIZE:
        return array.ravel()
    return array.take(np.random.default_rng(0).integers(array.size, size=_SAMPLE_SIZE))


class _ColumnNorms:
    """The norms of the columns of one constraint for one unknown, and the value among them that is `typical`."""

    def __init__(self, norms: Array, absolute_norms: Array | None) -> None:
        self.norms, self.absolute_norms = norms, absolute_norms
        sample = _sample_entries(norms)
        self.typical = float(np.quantile(sample[sample > 0], _TYPICAL_QUANTILE)) if sample.any() else np.inf

    def adapt_to(self, tensor: Array) -> bool:
        """Take as typical the columns that `tensor` uses. Return False if the old value was close enough."""
        if self.absolute_norms is None:
            return False
        norms = _sample_entries(self.norms)
        weights = abs(_sample_entries(tensor)) / (1 + norms / (10 * self.typical))
        if (
            not (total := float(weights @ norms))
            or 1 / 3 < (typical := total / float(weights.sum())) / self.typical < 3
        ):
            return False
        self.typical = typical
        del self.damping
        return True

    def compute_noise(self, dtype: type[np.floating]) -> Array:
        """Return the rounding errors of the columns, relative to the typical norm."""
        absolute = np.zeros(()) if self.absolute_norms is None else self.absolute_norms
        return absolute * (float(np.finfo(dtype).eps) / self.typical)

    @cached_property
    def damping(self) -> Array:
        ratio = self.norms / self.typical
        if self.absolute_norms is None:  # Without data, a large norm counts many rows, and not a large coefficient.
            return 1 / np.maximum(1, ratio)
        ratio = np.minimum(ratio / _DAMPING_THRESHOLD + self.compute_noise(np.float64) / _MAX_RELATIVE_NOISE, 1e80)
        return 1 / (1 + ratio * ratio * ratio)


class OperatorScaling:
    """`norms` has the scale of each unknown, and `dtype` is the cheapest precision that the coefficients allow."""

    def __init__(self, problem: OperatorProblem) -> None:
        self._problem, self._generator = problem, np.random.default_rng(0)
        self._columns: dict[str, list[_ColumnNorms]] = {name: [] for name in problem.unknowns}
        for constraint in problem.constraints:
            for name in constraint.unknown_names:
                if problem.unknowns[name].shape:
                    self._columns[name].append(self._measure_columns(constraint, name))
        self._is_adapted = False
        self._measure_rows()
        self.norms = self._estimate_norms()
        # An unknown that happens to be near 0 must stay free to move. The objective's may need a relative accuracy.
        self._norm_floors = {
            name: norm * (1e-4 if name in problem.objective.linear and not problem.unknowns[name].shape else 0.2)
            for name, norm in self.norms.items()
        }
        columns = [each for group in self._columns.values() for each in group]
        noise = max((each.compute_noise(np.float32).max() for each in columns), default=0)
        sizes = [*self.norms.values(), *(scale.mean() for scale in self.compute_row_scales())]
        is_in_range = all(1 / _SINGLE_PRECISION_RANGE < size < _SINGLE_PRECISION_RANGE for size in sizes)
        self.dtype: type[np.floating] = np.float32 if is_in_range and noise < _MAX_RELATIVE_NOISE else np.float64

    def _measure_columns(self, constraint: OperatorConstraint, name: str) -> _ColumnNorms:
        part = constraint.select_unknown(name)
        absolute = part.map_coefficients(abs)

        def apply_adjoint(operator: OperatorConstraint, rows: Array) -> Array:
            return abs(self._problem.apply_adjoint([(operator, np.broadcast_to(rows, part.shape))])[name])

        if part.shape[-1] == 1:
            sums = absolute.apply_linear({name: np.ones(self._problem.unknowns[name].shape)})
            weights = 1 / np.where(sums > 0, sums, 1.0)
            absolute_norms = apply_adjoint(absolute, weights)
            if not any(term.operands for term in part.terms):
                return _ColumnNorms(absolute_norms, None)
            return _ColumnNorms(
                apply_adjoint(part, weights) if part.batch_size == 1 else absolute_norms, absolute_norms
            )
        # The trace is the norm of a PSD column of rank 1. A random probe sees the other columns.
        probe = self._generator.normal(size=part.shape) / 3
        trace = part.gram.apply_forward(np.eye(part.gram.side)) if part.gram else abs(probe)
        norms = np.maximum(apply_adjoint(part, trace), apply_adjoint(part, probe))
        has_data = any(term.operands for term in part.terms)
        return _ColumnNorms(norms, apply_adjoint(absolute, trace) if has_data else None)

    def _combine_damping(self, name: str, needs_data: bool = False) -> Array:
        damping = np.ones(self._problem.unknowns[name].shape)
        for columns in self._columns[name]:
            if columns.absolute_norms is not None or not needs_data:
                np.minimum(damping, columns.damping, out=damping)
        return damping

    def _measure_rows(self) -> None:
        """Set each unknown's damping, and its share of each squared row norm when its norm is 1."""
        self.damping = {name: self._combine_damping(name) for name in self._problem.unknowns}
        probes = {}
        for name, damping in self.damping.items():
            signs = self._generator.integers(0, 2, damping.shape, dtype=np.int8) * 2.0 - 1
            probes[name] = self._problem.unknowns[name].symmetrize_tensor(signs) * np.sqrt(damping)
        self._row_shares = [
            {
                name: self._measure_share(constraint.select_unknown(name), name, probes[name])
                for name in constraint.unknown_names
            }
            for constraint in self._problem.constraints
        ]

    def _measure_share(self, part: OperatorConstraint, name: str, probe: Array) -> Array:
        """Return the squared row norms of `part`, multiplied by the number of batch indices that share an entry."""
        if part.shape[-1] > 1:
            reuse = max(prod(t.sizes[axis] for axis in t.batch_axes if axis not in t.unknown_axes) for t in part.terms)
            return reuse * part.apply_linear({name: probe}) ** 2
        # Gershgorin's bound on the operator norm.
        absolute = part.map_coefficients(abs)
        sums = absolute.apply_linear({name: np.sqrt(self.damping[name])})
        columns = self._problem.apply_adjoint([(absolute, 1 / np.where(sums > 0, sums, 1.0))])[name]
        return sums * absolute.apply_linear({name: self.damping[name] * columns})

    def _estimate_norms(self) -> dict[str, float]:
        """Give each unknown the norm at which it balances the other terms of a constraint. Equations go first."""
        norms: dict[str, float] = {}
        pairs = sorted(
            zip(self._problem.constraints, self._row_shares, strict=True), key=lambda p: not p[0].is_equation
        )

        patterns = {name: self._combine_damping(name, needs_data=True) for name in self._problem.unknowns}

        def compute_gain(constraint: OperatorConstraint, shares: Tensors, name: str) -> float:
            pattern = patterns[name]
            if constraint.shape[-1] == 1:
                return compute_norm(constraint.map_coefficients(abs).apply_linear({name: pattern})) / compute_norm(
                    pattern
                )
            coherent = compute_norm(constraint.apply_linear({name: pattern})) / compute_norm(pattern)
            return max(coherent, float(np.sqrt(shares[name].sum() / self.damping[name].sum())))

        while True:
            for constraint, shares in pairs:
                if shares.keys() <= norms.keys():
                    continue
                known = [norms[name] * compute_gain(constraint, shares, name) for name in shares if name in norms]
                size = max([compute_norm(np.broadcast_to(constraint.constant, constraint.shape)), *known])
                gains = {name: compute_gain(constraint, shares, name) for name in shares if name not in norms}
                if found := {name: size / gain for name, gain in gains.items() if size and gain}:
                    norms |= found
                    break
            else:
                break
        for name, unknown in self._problem.unknowns.items():
            bounds = [abs(bound[np.isfinite(bound)]).max(initial=0) for bound in (unknown.lower, unknown.upper)]
            norms.setdefault(name, float(max(bounds) or 1.0) * prod(unknown.shape) ** 0.5)
        return norms

    def adapt_to(self, tensors: Mapping[str, Array], is_reliable: bool) -> bool:
        """Take the norms and the typical columns from the iterate `tensors`. Return False if they were close enough.

        Norms decrease only if the iterate `is_reliable`: one that is far from feasible may be much too small.
        """
        shrinkage = 0.5 if is_reliable else 1.0
        norms = {x: max(compute_norm(t), shrinkage * self.norms[x], self._norm_floors[x]) for x, t in tensors.items()}
        is_adapted = self._is_adapted or not is_reliable
        if is_adapted and all(1 / _NORM_MISMATCH < norms[x] / self.norms[x] < _NORM_MISMATCH for x in norms):
            return False
        self.norms, self._is_adapted, has_changed = norms, self._is_adapted or is_reliable, False
        for name, tensor in tensors.items():
            for columns in self._columns[name]:
                has_changed |= is_reliable and columns.adapt_to(tensor)
        if has_changed:
            self._measure_rows()
        return True

    def compute_steps(self) -> Tensors:
        return {name: self.norms[name] ** 2 * damping for name, damping in self.damping.items()}

    def compute_entry_sizes(self) -> Tensors:
        """Return the expected magnitude of each entry of each unknown."""
        return {name: np.asarray(self.norms[name] * np.sqrt(d / d.sum())) for name, d in self.damping.items()}

    def compute_row_scales(self) -> list[Array]:
        """Return the factors that normalise the rows of each constraint. They preserve its cone."""
        scales = []
        for constraint, shares in zip(self._problem.constraints, self._row_shares, strict=True):
            squares = sum((self.norms[name] ** 2 * share for name, share in shares.items()), np.zeros(constraint.shape))
            if not squares.any():
                squares = squares + constraint.constant**2
            units = _fit_units(constraint.gram, squares) if constraint.gram else np.ones(1)
            if (row_count := constraint.shape[-1]) > 1:
                has_scalar = any(not self._problem.unknowns[name].shape for name in shares)
                factor = _SCALAR_FORM_FACTOR * row_count if has_scalar else _FORM_NORM_FACTOR * row_count**0.75
                squares = max(1.0, factor) * (squares / units).mean(axis=-1, keepdims=True)
            elif not constraint.is_equation:  # A row whose entries are all damped must not magnify its constant.
                squares = np.maximum(squares, np.maximum(constraint.constant, 0) ** 2)
            scales.append(1 / np.sqrt(units * np.where(squares > 0, squares, squares.max() or 1.0)))
        return scales


def extract_units(row_scales: Array) -> Array:
    """Return the part of `row_scales` that varies within a form, as a factor for each of its rows."""
    first = row_scales[(0,) * (row_scales.ndim - 1)]
    units: Array = first / first[0]
    return units


def _fit_units(gram: GramMap, squares: Array) -> Array:
    """Return the row factors, closest to the mean `squares`, that a change of the variables' units gives."""
    if (gram.row_degrees == gram.row_degrees[0]).all():
        return np.ones(1)
    degrees, groups = np.unique(gram.row_degrees, axis=0, return_inverse=True)
    means = np.bincount(groups, squares.reshape(-1, len(groups)).mean(axis=0)) / np.bincount(groups)
    table = np.column_stack([np.ones(len(degrees)), degrees])[means > 0]
    exponents = np.linalg.lstsq(table - np.r_[0, degrees.mean(axis=0)], np.log(means[means > 0]))[0]
    units: Array = np.exp(gram.row_degrees @ exponents[1:])
    return units
