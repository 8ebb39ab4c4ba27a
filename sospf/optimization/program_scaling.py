"""Units for the variables, unknowns and requirements of an SoS program.

The units minimize the spread of the logarithms of the coefficients, so they follow any rescaling of the input.
"""

import math
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from flint import fmpq

from sospf.algebra.rationals import compute_log2_magnitude, find_simplest_rational, float_to_rational
from sospf.compiler.affine_transform import AffineTransform, compute_bounding_box
from sospf.kernel import Polynomial

from .requirements import ProgramTask, split_linear

_MAX_FITTED_SCALES = 3_000
_BOX_WEIGHT = 100.0
_SHORT_BITS = 32


class ProgramScaling(NamedTuple):
    """Requirement k is `factors[k]` times its goal under `transforms[k]`, in unknowns divided by `unknown_scales`."""

    transforms: list[AffineTransform]
    factors: list[fmpq]
    unknown_scales: dict[str, fmpq]
    objective_scale: fmpq
    bounded_names: list[set[str]]  # The variables that each transform maps to about [-1, 1].

    @staticmethod
    def create_identity(task: ProgramTask) -> ProgramScaling:
        count, one = len(task.requirements), fmpq(1)
        transforms = [AffineTransform((), (), ())] * count
        return ProgramScaling(transforms, [one] * count, dict.fromkeys(task.unknowns, one), one, [set()] * count)


def choose_scaling(task: ProgramTask) -> ProgramScaling:
    """Map bounded variables to about [-1, 1], and fit the other units by least squares."""
    unknowns = set(task.unknowns)
    if len(unknowns) > _MAX_FITTED_SCALES:
        return ProgramScaling.create_identity(task)
    statements = [requirement.statement for requirement in task.requirements]
    names = [[symbol.name for symbol in s.symbols if symbol.name not in unknowns] for s in statements]
    boxes = [compute_bounding_box([h for h in s.formulas if not h.quantified]) for s in statements]
    boxes = [{name: (low, high) for name, (low, high) in box.items() if low < high} for box in boxes]

    # A variable has one unit in all requirements, except in those whose hypotheses bound it.
    equations: list[tuple[dict[Hashable, float], float]] = []
    for index, (statement, box) in enumerate(zip(statements, boxes, strict=True)):
        polynomials = [statement.goal.polynomial, *(h.polynomial for h in statement.formulas)]
        for position, polynomial in enumerate(polynomials):
            for monomial, value in polynomial.terms.items():
                exponents: Counter[Hashable] = Counter((index, x) if x in box else x for x in monomial)
                equations.append(({**exponents, (index, position): 1}, -compute_log2_magnitude(value)))
        equations += [({(index, x): _BOX_WEIGHT}, _BOX_WEIGHT * math.log2(max(-a, b))) for x, (a, b) in box.items()]
    logs = _fit_logarithms(equations)

    unknown_scales = {name: _round_to_power_of_ten(logs.get(name, 0)) for name in task.unknowns}
    transforms, factors = [], []
    for statement, own_names, box in zip(statements, names, boxes, strict=True):
        units = [_fit_interval(*box[x]) if x in box else (fmpq(0), fmpq(2) ** round(logs.get(x, 0))) for x in own_names]
        transform = AffineTransform(tuple(own_names), tuple(c for c, _ in units), tuple(scale for _, scale in units))
        transforms.append(transform)
        parts = split_linear(transform.transform_polynomial(statement.goal.polynomial), unknowns)
        factors.append(fmpq(2) ** -round(_compute_mean_logarithm(parts, unknown_scales)))
    objective_parts = split_linear(task.objective or Polynomial({}), unknowns)
    del objective_parts[None]
    objective_scale = _round_to_power_of_ten(_compute_mean_logarithm(objective_parts, unknown_scales))
    return ProgramScaling(transforms, factors, unknown_scales, objective_scale, [set(box) for box in boxes])


def _fit_interval(low: float, high: float) -> tuple[fmpq, fmpq]:
    """Return the centre and radius of [`low`, `high`]: exactly if they are short fractions, else to 1%."""
    centre, radius = float_to_rational((low + high) / 2), float_to_rational((high - low) / 2)
    exact = find_simplest_rational(centre, radius / 10**12), find_simplest_rational(radius, radius / 10**12)
    if (exact[1].p * exact[1].q).bit_length() <= _SHORT_BITS and exact[0].q.bit_length() <= _SHORT_BITS:
        return exact
    return find_simplest_rational(centre, radius / 100), find_simplest_rational(radius, radius / 100)


def _fit_logarithms(equations: list[tuple[dict[Hashable, float], float]]) -> dict[Hashable, float]:
    """Return the least-norm least-squares solution of sparse linear `equations`, each a row and its right side."""
    columns = {key: index for index, key in enumerate(dict.fromkeys(key for row, _ in equations for key in row))}
    normal, right = 1e-9 * np.eye(len(columns)), np.zeros(len(columns))
    for row, target in equations:
        for key, weight in row.items():
            right[columns[key]] += weight * target
            for other, other_weight in row.items():
                normal[columns[key], columns[other]] += weight * other_weight
    return dict(zip(columns, np.linalg.solve(normal, right).tolist(), strict=True))


def _round_to_power_of_ten(log2_value: float) -> fmpq:
    """A power of ten keeps short decimals and fractions short."""
    return fmpq(10) ** round(log2_value * math.log10(2))


def _compute_mean_logarithm(parts: dict[str | None, Polynomial], unknown_scales: dict[str, fmpq]) -> float:
    """Return the mean over the nonzero `parts` of log₂ of the largest scaled coefficient."""
    logs = [
        compute_log2_magnitude(max(map(abs, part.terms.values())) * (1 if name is None else unknown_scales[name]))
        for name, part in parts.items()
        if part
    ]
    return sum(logs) / max(len(logs), 1)
