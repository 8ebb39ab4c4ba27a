"""The choice of the variable and the value at which a box is split."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

from sospf.algebra.rationals import find_simplest_rational

from .boxes import Box
from .constraints import BoxConstraint

_ROOT_OFFSET = fmpq(1, 4096)  # The distance of a split from an irrational root, relative to the interval.
_SPLIT_COUNT_PENALTY = 0.8  # Per earlier split of a variable, so that every variable is split eventually.


class Split(NamedTuple):
    """The arguments of `Interval.split_at` for the interval at `axis`."""

    axis: int
    value: fmpq
    closed_sign: int = 1


def estimate_feasible_fraction(constraint: BoxConstraint, box: Box) -> float:
    """Return the fraction of the range of the Bernstein coefficients that has the sign that `constraint` requires."""
    values = constraint.compute_tensor(box).control_values
    low, high = float(values.min()), float(values.max())
    return max(min(high, -low) if constraint.relation == "=" else high, 0.0) / (high - low or 1.0)


def choose_split(constraints: Sequence[BoxConstraint], box: Box, split_counts: Sequence[int]) -> Split:
    """Choose a split for the `constraints` that are undecided on `box`, whose variables all have a bound."""
    for find_split in (_split_at_root, _split_off_face):
        for constraint in constraints:
            if split := find_split(constraint, box):
                return split
    scores = np.zeros(len(box))
    for constraint in constraints:
        values = constraint.compute_tensor(box).control_values
        variations = np.array([np.ptp(values, axis=axis).max() for axis in range(len(box))])
        weight = 1 / (0.05 + estimate_feasible_fraction(constraint, box)) ** 2
        scores += weight * variations / (variations.sum() or 1.0)
    scores *= _SPLIT_COUNT_PENALTY ** np.array(split_counts)
    axes = {axis for constraint in constraints for axis in constraint.axes if not box[axis].is_point}
    axis = max(sorted(axes), key=lambda axis: scores[axis])
    return Split(axis, box[axis].centre)


def _split_at_root(constraint: BoxConstraint, box: Box) -> Split | None:
    """Split at a root of a univariate `constraint`, or next to an irrational one, where `constraint` fails."""
    axis = constraint.axes[0]
    interval = box[axis]
    for root, is_exact in constraint.real_roots:
        if is_exact and interval.contains_in_interior(root):
            return Split(axis, root)
        offset = _ROOT_OFFSET * (interval.width if len(interval.bounds) == 2 else max(abs(root), fmpq(1)))
        if is_exact or offset < abs(root) / 10**12 or not interval.contains_in_interior(root):
            continue
        for sign in (1, -1):
            value = find_simplest_rational(root + sign * offset, offset / 2)
            is_effective = interval.contains_in_interior(root + 256 * sign * offset)
            if is_effective and not constraint.is_satisfied_at([value] * len(box)):
                return Split(axis, value)
    return None


def _split_off_face(constraint: BoxConstraint, box: Box) -> Split | None:
    """Separate a closed endpoint at which `constraint` vanishes, if its coefficients have no mixed signs."""
    tensor = constraint.compute_tensor(box)
    if tensor.extremes[0] < 0 < tensor.extremes[1]:
        return None
    is_zero = tensor.integers == 0
    faces = [
        (float(is_zero.take(0 if bound.sign > 0 else -1, axis).mean()), Split(axis, bound.value, -bound.sign))
        for axis in constraint.axes
        for bound in box[axis].bounds
        if not bound.is_strict and not box[axis].is_point
    ]
    fraction, split = max(faces, key=lambda face: face[0], default=(0.0, None))
    return split if fraction else None
