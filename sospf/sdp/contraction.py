"""Linear maps that are applied as tensor contractions, without writing out their coefficients."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
import opt_einsum
from scipy.sparse import csr_array

from sospf.algebra.arrays import IntArray

type Array = np.ndarray[Any, np.dtype[np.floating[Any]]]  # In single or double precision.
type Axes = tuple[int, ...]  # One label for each axis. Axes with equal labels are contracted, as in einsum.


class Operand(NamedTuple):
    array: Array
    axes: Axes


def list_distinct_axes(*groups: Axes) -> Axes:
    return tuple(dict.fromkeys(axis for group in groups for axis in group))


def plan_contraction(inputs: Sequence[Axes], output: Axes, sizes: Mapping[int, int]) -> Callable[..., Array]:
    """Return a function that contracts arrays with the axes `inputs` to the axes `output`, in the cheapest order."""
    counts = Counter(axis for axes in (*inputs, output) for axis in set(axes))
    # An axis of one input alone is summed first. opt_einsum would sum it inside a product, at the cost of both.
    reduced = [output] if len(inputs) == 1 else [tuple(a for a in dict.fromkeys(x) if counts[a] > 1) for x in inputs]
    reductions = [
        None if old == new else _format_equation([old], new) for old, new in zip(inputs, reduced, strict=True)
    ]
    steps = []
    if len(inputs) > 1:
        shapes = [tuple(sizes[axis] for axis in axes) for axes in reduced]
        path = opt_einsum.contract_path(_format_equation(reduced, output), *shapes, shapes=True, optimize="auto-hq")[1]
        steps = [(step[0], step[2]) for step in path.contraction_list]

    def contract(*operands: Array) -> Array:
        arrays = [np.einsum(eq, array) if eq else array for eq, array in zip(reductions, operands, strict=True)]
        for positions, equation in steps:
            arrays.append(np.einsum(equation, *map(arrays.pop, positions), optimize=True))
        return np.asarray(arrays[0])

    return contract


def _format_equation(inputs: Sequence[Axes], output: Axes) -> str:
    *left, right = ("".join(map(opt_einsum.get_symbol, axes)) for axes in (*inputs, output))
    return f"{','.join(left)}->{right}"


def contract_operands(operands: Sequence[Operand], output: Axes, sizes: Mapping[int, int]) -> Array:
    """Contract `operands` once. An axis of `output` that no operand has is broadcast."""
    present = {axis for operand in operands for axis in operand.axes}
    operands = [*operands, *(Operand(np.ones(sizes[axis]), (axis,)) for axis in output if axis not in present)]
    if not operands:
        return np.ones(())
    contract = plan_contraction([operand.axes for operand in operands], output, sizes)
    return contract(*(operand.array for operand in operands))


def _accumulate(target: Array, coefficient: float, value: Array) -> None:
    if coefficient == -1:
        target -= value
    else:
        target += value if coefficient == 1 else coefficient * value


@dataclass
class Contraction:
    """A linear map from the unknown tensor `unknown` to an array of shape (*batch, row count).

    The unknown is contracted with `operands` to the axes `batch_axes` and `form_axes`, and multiplied by `coefficient`.
    `scatter` then maps the flattened `form_axes` to rows. It is None if there is one row and no form axis.
    """

    unknown: str
    unknown_axes: Axes
    is_symmetric: bool
    coefficient: float
    operands: Sequence[Operand]
    batch_axes: Axes
    form_axes: Axes
    scatter: csr_array | None
    sizes: Mapping[int, int]

    def __reduce__(self) -> tuple[Any, ...]:  # The cached plans are closures.
        return Contraction, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def map_coefficients(self, function: Callable[[Any], Any]) -> Contraction:
        """Return the map with the multiplicative `function`, such as abs, applied to each of its factors."""
        scatter = self.scatter
        if scatter is not None:
            scatter = csr_array((function(scatter.data), scatter.indices, scatter.indptr), scatter.shape)
        operands = [Operand(function(array), axes) for array, axes in self.operands]
        return replace(self, coefficient=float(function(self.coefficient)), operands=operands, scatter=scatter)

    @cached_property
    def _output_axes(self) -> Axes:
        present = list_distinct_axes(self.unknown_axes, *(operand.axes for operand in self.operands))
        return (*(axis for axis in self.batch_axes if axis in present), *self.form_axes)

    @cached_property
    def _gradient_axes(self) -> Axes:
        present = list_distinct_axes(self._output_axes, *(operand.axes for operand in self.operands))
        return tuple(axis for axis in list_distinct_axes(self.unknown_axes) if axis in present)

    @cached_property
    def _forward_plan(self) -> Callable[..., Array]:
        return plan_contraction([self.unknown_axes, *(o.axes for o in self.operands)], self._output_axes, self.sizes)

    @cached_property
    def _adjoint_plan(self) -> Callable[..., Array]:
        return plan_contraction([self._output_axes, *(o.axes for o in self.operands)], self._gradient_axes, self.sizes)

    def _get_shape(self, axes: Axes, present: Axes | None = None) -> tuple[int, ...]:
        return tuple(self.sizes[axis] if present is None or axis in present else 1 for axis in axes)

    def select_diagonal(self, tensor: Array) -> Array:
        """Return a writable view of the entries of the unknown `tensor` that this map reads."""
        distinct = list_distinct_axes(self.unknown_axes)
        return (
            tensor
            if distinct == self.unknown_axes
            else np.einsum(_format_equation([self.unknown_axes], distinct), tensor)
        )

    def add_forward(self, tensor: Array, target: Array) -> None:
        """Add the image of `tensor` to `target`."""
        value = self._forward_plan(tensor, *(operand.array for operand in self.operands))
        if self.scatter is not None:
            value = value.reshape(-1, self.scatter.shape[0]) @ self.scatter
        _accumulate(target, self.coefficient, value.reshape(*self._get_shape(self.batch_axes, self._output_axes), -1))

    def add_adjoint(self, rows: Array, target: Array) -> None:
        """Add the adjoint's image of `rows` to `target`. For a symmetric unknown, only its symmetric part is valid."""
        if absent := tuple(k for k, axis in enumerate(self.batch_axes) if axis not in self._output_axes):
            rows = np.einsum(rows, range(rows.ndim), [k for k in range(rows.ndim) if k not in absent])
        if self.scatter is not None:
            rows = (self.scatter @ rows.reshape(-1, rows.shape[-1]).T).T
        rows, coefficient = rows.reshape(self._get_shape(self._output_axes)), self.coefficient
        if rows.size < target.size:
            rows, coefficient = coefficient * rows, 1.0
        value = self._adjoint_plan(rows, *(operand.array for operand in self.operands))
        distinct = list_distinct_axes(self.unknown_axes)
        value = value.reshape(self._get_shape(distinct, self._gradient_axes))
        if len(distinct) < len(self.unknown_axes):
            target = self.select_diagonal(target)
        elif self.is_symmetric and value.mT.flags.c_contiguous:
            value = value.mT
        _accumulate(target, coefficient, value)

    def count_coefficients(self) -> int:
        """Return the length of the arrays of `list_coefficients`, before zeros are dropped."""
        return prod(self._get_shape(list_distinct_axes(self.batch_axes, self.form_axes, self.unknown_axes)))

    def list_coefficients(self) -> tuple[IntArray, IntArray, Array]:
        """Return the map as triplets: flat index in the image, flat index in the unknown, value. Repeats add up."""
        axes = list_distinct_axes(self.batch_axes, self.form_axes, self.unknown_axes)
        values = contract_operands(self.operands, axes, self.sizes).ravel()
        nonzero = np.flatnonzero(values)
        positions = dict(zip(axes, np.unravel_index(nonzero, self._get_shape(axes)) if axes else (), strict=True))

        def flatten_positions(group: Axes) -> IntArray:
            flat = np.zeros(len(nonzero), dtype=np.int64)
            for axis in group:
                flat = flat * self.sizes[axis] + positions[axis]
            return flat

        rows, values = flatten_positions(self.batch_axes), self.coefficient * values[nonzero]
        if self.scatter is not None:  # Each row of scatter has exactly one entry.
            form = flatten_positions(self.form_axes)
            rows, values = rows * self.scatter.shape[1] + self.scatter.indices[form], values * self.scatter.data[form]
        return rows, flatten_positions(self.unknown_axes), values
