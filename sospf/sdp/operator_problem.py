"""An SDP whose constraints are linear operators on tensors. Its memory is of the order of its unknowns and rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sospf.algebra.arrays import FloatArray, IntArray

from .contraction import Array, Contraction

type Tensors = dict[str, Array]


@dataclass
class Unknown:
    """A tensor with entrywise bounds. If `is_symmetric`, its last two axes commute, and both triangles are stored."""

    shape: tuple[int, ...]
    is_symmetric: bool = False
    lower: Array = field(default_factory=lambda: np.array(-np.inf))
    upper: Array = field(default_factory=lambda: np.array(np.inf))

    def symmetrize_tensor(self, tensor: Array) -> Array:
        if not self.is_symmetric:
            return tensor
        total = tensor + tensor.mT
        total *= 0.5
        return total


@dataclass
class GramMap:
    """The map from a Gram matrix to the coefficients of its form. Its rows are orthonormal.

    Entry (a, b) adds `weights[a, b]` times its value to the row `rows[a, b]`. `row_degrees` has the degree of each
    row's monomial in each family of variables.
    """

    rows: IntArray
    weights: Array
    row_degrees: IntArray

    @property
    def side(self) -> int:
        return len(self.rows)

    @cached_property
    def _matrix(self) -> csr_array:
        shape = self.rows.size, len(self.row_degrees)
        return csr_array((self.weights.ravel(), self.rows.ravel(), np.arange(self.rows.size + 1)), shape)

    def apply_forward(self, matrices: Array) -> Array:
        rows: Array = matrices.reshape(-1, self.rows.size) @ self._matrix
        return rows.reshape(*matrices.shape[:-2], -1)

    def apply_adjoint(self, rows: Array) -> Array:
        return rows.take(self.rows, axis=-1) * self.weights

    def correct_matrices(self, matrices: Array, rows: Array) -> Array:
        """Return the Gram matrices of `rows` that are closest to `matrices`."""
        return matrices + self.apply_adjoint(rows - self.apply_forward(matrices))


@dataclass
class OperatorConstraint:
    """`constant` + Σ `terms`, of shape (*batch, row count), is zero, is nonnegative, or has a PSD Gram matrix.

    It is zero if `is_equation`. Otherwise, with a `gram`, it is for each batch index the image of a PSD matrix.
    """

    name: str
    shape: tuple[int, ...]
    constant: Array  # It broadcasts to `shape`.
    terms: Sequence[Contraction]
    is_equation: bool
    gram: GramMap | None = None

    @property
    def batch_size(self) -> int:
        return prod(self.shape[:-1])

    @property
    def unknown_names(self) -> list[str]:
        return list(dict.fromkeys(term.unknown for term in self.terms))

    def map_coefficients(self, function: Callable[[Any], Any]) -> OperatorConstraint:
        """Return the constraint with the multiplicative `function` applied to the constant and to each term."""
        terms = [term.map_coefficients(function) for term in self.terms]
        return replace(self, constant=function(self.constant), terms=terms)

    @property
    def slack_shape(self) -> tuple[int, ...]:
        return (*self.shape[:-1], *self.gram.rows.shape) if self.gram else self.shape

    def expand_row_scales(self, scales: Array) -> Array:
        """Return the factors by which the row `scales` multiply the entries of the slack."""
        if self.gram is None:
            return scales
        return scales[..., None] if scales.shape[-1] == 1 else scales.take(self.gram.rows, axis=-1)

    def select_unknown(self, name: str) -> OperatorConstraint:
        """Return the constraint with only the terms of the unknown `name`."""
        return replace(self, terms=[term for term in self.terms if term.unknown == name])

    def apply_linear(self, tensors: Mapping[str, Array]) -> Array:
        """Return the sum of the terms. An unknown that `tensors` lacks is zero."""
        return self._add_terms(tensors, np.zeros(self.shape, self.constant.dtype))

    def evaluate_rows(self, tensors: Mapping[str, Array], out: Array | None = None) -> Array:
        """Return the constant plus the terms, in `out` if that is given."""
        out = np.empty(self.shape, self.constant.dtype) if out is None else out
        out[...] = self.constant
        return self._add_terms(tensors, out)

    def _add_terms(self, tensors: Mapping[str, Array], target: Array) -> Array:
        for term in self.terms:
            if term.unknown in tensors:
                term.add_forward(tensors[term.unknown], target)
        return target

    def add_adjoint(self, rows: Array, targets: Tensors) -> None:
        for term in self.terms:
            term.add_adjoint(rows, targets[term.unknown])


@dataclass
class Objective:
    """`constant` + Σ ⟨linear[x], x⟩ + Σ ⟨quadratic[x], x²⟩ over the unknowns x, with `quadratic` nonnegative."""

    linear: dict[str, FloatArray] = field(default_factory=dict)
    quadratic: dict[str, FloatArray] = field(default_factory=dict)
    constant: float = 0.0

    def evaluate_at(self, tensors: Mapping[str, Array]) -> float:
        linear = sum(np.vdot(weights, tensors[name]) for name, weights in self.linear.items())
        quadratic = sum(np.vdot(weights, tensors[name] ** 2) for name, weights in self.quadratic.items())
        return self.constant + float(linear + quadratic)

    def measure_terms(self, tensors: Mapping[str, Array]) -> float:
        """Return the sum of the absolute values of the terms, without the constant."""
        absolute = Objective({name: abs(weights) for name, weights in self.linear.items()}, self.quadratic)
        return absolute.evaluate_at({name: abs(tensors[name]) for name in (*self.linear, *self.quadratic)})


@dataclass
class OperatorProblem:
    """Minimise `objective` over the `unknowns`, within their bounds, subject to the `constraints`."""

    unknowns: dict[str, Unknown]
    constraints: list[OperatorConstraint]
    objective: Objective = field(default_factory=Objective)

    def apply_adjoint(self, pairs: Sequence[tuple[OperatorConstraint, Array]]) -> Tensors:
        """Return the gradient of Σ ⟨rows, constraint⟩ over the `pairs` (constraint, rows), in the unknowns they use."""
        names = dict.fromkeys(name for constraint, _ in pairs for name in constraint.unknown_names)
        totals = {name: np.zeros(self.unknowns[name].shape, pairs[0][1].dtype) for name in names}
        for constraint, rows in pairs:
            constraint.add_adjoint(rows, totals)
        return {name: self.unknowns[name].symmetrize_tensor(total) for name, total in totals.items()}

    def convert_precision(self, dtype: type[np.floating]) -> OperatorProblem:
        convert = partial(np.asarray, dtype=dtype)
        unknowns = {x: replace(u, lower=convert(u.lower), upper=convert(u.upper)) for x, u in self.unknowns.items()}
        constraints = [
            replace(c.map_coefficients(convert), gram=c.gram and replace(c.gram, weights=convert(c.gram.weights)))
            for c in self.constraints
        ]
        return OperatorProblem(unknowns, constraints, self.objective)

    def count_coefficients(self) -> int:
        """Return a bound on the number of coefficients of the constraints, if they were written out."""
        return sum(term.count_coefficients() for constraint in self.constraints for term in constraint.terms)
