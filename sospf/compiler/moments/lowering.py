"""From the formulas of a moment system to linear operators. Each product in a normal form becomes one contraction."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csr_array

from sospf.algebra.arrays import FloatArray, IntArray
from sospf.compiler.moment_system import MomentSystem
from sospf.kernel import Formula, Index, InputError, LimitError, Monomial, Polynomial, Symbol
from sospf.kernel.atoms import Atom
from sospf.language.printing import show
from sospf.sdp.contraction import Axes, Contraction, Operand, contract_operands, list_distinct_axes
from sospf.sdp.operator_problem import OperatorConstraint, OperatorProblem, Unknown

from .forms import BoundVariables, FormRows, multiply_monomial_lists

MAX_TENSOR_ENTRIES = 100_000_000


class _Factor(NamedTuple):
    name: str
    axes: Axes


@dataclass
class _Product:
    """A product of a normal form, summed over every axis that is not a batch axis."""

    coefficient: float
    sizes: dict[int, int]
    unknowns: list[_Factor] = field(default_factory=list)
    variables: list[_Factor] = field(default_factory=list)  # The bound ones.
    operands: list[Operand] = field(default_factory=list)

    def add_axis(self, size: int) -> int:
        self.sizes[len(self.sizes)] = size
        return len(self.sizes) - 1

    def get_shape(self, axes: Axes) -> tuple[int, ...]:
        shape = tuple(self.sizes[axis] for axis in axes)
        _require_entry_count(shape)
        return shape


class _Feature(NamedTuple):
    """A polynomial in the bound variables for each index of some axes: the last axis lists the coefficients."""

    coefficients: FloatArray
    monomials: IntArray


def _require_entry_count(shape: Sequence[int]) -> None:
    if prod(shape) > MAX_TENSOR_ENTRIES:
        raise LimitError(
            f"the relaxation is too large: it needs a tensor of shape {tuple(shape)}, and the limit is "
            f"{MAX_TENSOR_ENTRIES:,} entries"
        )


class Lowering:
    """Lowers an instantiated moment system to `problem`. `forms` has the rows of each constraint with a Gram matrix."""

    def __init__(self, moment_system: MomentSystem) -> None:
        system = moment_system.system
        system.require_data()
        self._sizes = system.sizes
        try:
            self._data = {name: np.asarray(array, dtype=float) for name, array in system.data.items()}
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"the data of a moment system must be numbers in float range: {error}") from None
        self.unknowns = {s.name: Unknown(self._get_shape(s.sets), s.symmetric) for s in moment_system.unknowns}
        self.forms: list[tuple[OperatorConstraint, FormRows]] = []
        groups = [("definitions", system.definitions), *system.constraints.items()]
        constraints = [self.lower_formula(name, formula) for name, group in groups for formula in group]
        self.problem = OperatorProblem(self.unknowns, [c for c in constraints if not self._absorb_bound(c)])

    def _get_shape(self, sets: Sequence[str]) -> tuple[int, ...]:
        for name in sets:
            if self._sizes.get(name, 0) < 1:
                raise InputError(f"the set {name} needs a size of 1 or more")
        shape = tuple(self._sizes[name] for name in sets)
        _require_entry_count(shape)
        return shape

    def lower_formula(self, name: str, formula: Formula) -> OperatorConstraint:
        """Return `formula` as a constraint called `name`. A strict inequality is lowered as its closure."""
        if formula.free_indices:
            raise InputError(f"the index {min(formula.free_indices).name} is free in {show(formula, limit=80)}")
        indices = sorted(formula.difference.indices)
        batch_shape, batch_axes = self._get_shape([index.set for index in indices]), tuple(range(len(indices)))
        products = list(self._read_products(formula.polynomial, indices, formula.symbols))
        if any(len(product.unknowns) > 1 for product in products):
            raise InputError(f"({name}) must be affine in the unknowns of the moment system: {show(formula, limit=80)}")
        degree = max((len(product.variables) for product in products), default=0)
        patterns = {tuple(sorted(factor.name for factor in product.variables)) for product in products}
        for symbol in formula.symbols:
            self._get_shape(symbol.sets)
        variables = BoundVariables(formula.symbols, self._sizes, degree)
        parts = [_extract_form(product, batch_axes, variables) for product in products]
        is_equation, rows = formula.relation == "=", None
        if degree:
            basis, weights = variables.build_basis(() if is_equation else patterns)
            rows, is_equation = FormRows(variables, [part[1] for part in parts], basis, weights), not len(basis)
        shape = (*batch_shape, len(rows.keys) if rows else 1)
        _require_entry_count(shape)
        terms: list[Contraction] = []
        constants: list[Contraction] = []
        for product, (form_axes, monomials) in zip(products, parts, strict=True):
            unknown, axes = product.unknowns[0] if product.unknowns else ("", ())
            is_symmetric = bool(unknown) and self.unknowns[unknown].is_symmetric
            scatter = rows.build_scatter(monomials) if rows else None
            arguments = product.coefficient, product.operands, batch_axes, form_axes, scatter, product.sizes
            (terms if unknown else constants).append(Contraction(unknown, axes, is_symmetric, *arguments))
        used = {axis for term in constants for operand in term.operands for axis in operand.axes}
        constant = np.zeros([size if axis in used else 1 for axis, size in enumerate(batch_shape)] + [shape[-1]])
        for term in constants:
            term.add_forward(np.ones(()), constant)
        arrays = [constant, *(o.array for t in terms for o in t.operands), *(t.coefficient for t in terms)]
        if not all(np.isfinite(array).all() for array in arrays):
            raise LimitError(f"a coefficient of ({name}) is beyond the range of floating point")
        gram = None if is_equation or rows is None else rows.gram
        constraint = OperatorConstraint(name, shape, constant, terms, is_equation, gram)
        if gram and rows:
            self.forms.append((constraint, rows))
        return constraint

    def _read_products(
        self, polynomial: Polynomial, indices: Sequence[Index] = (), bound: Sequence[Symbol] = ()
    ) -> Iterator[_Product]:
        labels, names = dict(zip(indices, count())), {symbol.name for symbol in bound}
        for monomial, coefficient in polynomial.terms.items():
            product = _Product(float(coefficient), {label: self._sizes[i.set] for i, label in labels.items()})
            self._read_atoms(monomial, labels, names, product)
            factors: list[_Factor | Operand] = [*product.unknowns, *product.variables, *product.operands]
            present = {axis for factor in factors for axis in factor.axes}
            product.coefficient *= prod(n for a, n in product.sizes.items() if a >= len(indices) and a not in present)
            yield product

    def _read_atoms(self, atoms: Monomial, labels: Mapping[Index, int], bound: set[str], product: _Product) -> None:
        for atom in atoms:
            if not isinstance(atom, Atom):
                self._read_symbol(atom, (), bound, product)
            elif atom.kind == "symbol":
                self._read_symbol(atom.head.name, tuple(labels[index] for index in atom.indices), bound, product)
            elif atom.kind == "sum":
                axis = product.add_axis(*self._get_shape([atom.indices[0].set]))
                self._read_atoms(atom.factors, {**labels, atom.indices[0]: axis}, bound, product)
            elif atom.kind == "delta":
                axes = tuple(labels[index] for index in atom.indices)
                product.operands.append(Operand(np.eye(*product.get_shape(axes)), axes))
            elif atom.kind == "inverse":
                product.coefficient /= self._evaluate_denominator(atom.head)
            else:
                raise InputError(f"a moment system must be polynomial and free of Ẽ, and has a term {atom.kind!r}")

    def _read_symbol(self, name: str, axes: Axes, bound: set[str], product: _Product) -> None:
        if name in bound:
            product.variables.append(_Factor(name, axes))
        elif name in self.unknowns:
            product.unknowns.append(_Factor(name, axes))
        elif axes:
            product.operands.append(Operand(self._data[name], axes))
        else:
            stem, _, suffix = name.partition("[")
            position = tuple(map(int, suffix[:-1].split(","))) if suffix else ()
            if stem not in self._data or self._data[stem].ndim != len(position):
                raise InputError(f"{name} needs one number as its value")
            product.coefficient *= float(self._data[stem][position])

    def _evaluate_denominator(self, polynomial: Polynomial) -> float:
        total = 0.0
        for product in self._read_products(polynomial):
            if product.unknowns:
                raise InputError(f"a moment system must not divide by its unknown {product.unknowns[0].name}")
            total += product.coefficient * float(contract_operands(product.operands, (), product.sizes))
        if not total:
            raise InputError("division by zero: a denominator of the moment system vanishes at the data")
        return total

    def _absorb_bound(self, constraint: OperatorConstraint) -> bool:
        """If `constraint` bounds each entry of an unknown by data, tighten that unknown's bounds and return True."""
        if constraint.is_equation or constraint.gram or len(constraint.terms) != 1:
            return False
        (term,) = constraint.terms
        if term.operands or not term.coefficient or term.unknown_axes != term.batch_axes:
            return False
        unknown, bound = self.unknowns[term.unknown], -constraint.constant[..., 0] / term.coefficient
        tighten = np.maximum if term.coefficient > 0 else np.minimum
        bound = tighten(bound, bound.mT) if unknown.is_symmetric else bound
        lower, upper = unknown.lower, unknown.upper
        lower, upper = (tighten(lower, bound), upper) if term.coefficient > 0 else (lower, tighten(upper, bound))
        if (lower > upper).any():
            return False
        unknown.lower, unknown.upper = np.asarray(lower), np.asarray(upper)
        return True


def _list_monomials(factors: Sequence[_Factor], axes: Axes, product: _Product, variables: BoundVariables) -> IntArray:
    """Return the product of `factors` at each index of `axes`, in row-major order."""
    shape = product.get_shape(axes)
    grids = dict(zip(axes, np.indices(shape, sparse=True), strict=True))
    monomials = np.empty((*shape, len(factors)), dtype=np.int64)
    for column, factor in enumerate(factors):
        monomials[..., column] = variables.numbers[factor.name][tuple(grids[axis] for axis in factor.axes)]
    return monomials.reshape(prod(shape), len(factors))


def _merge_equal_monomials(coefficients: FloatArray, monomials: IntArray, variables: BoundVariables) -> _Feature:
    _, first, inverse = np.unique(variables.encode_monomials(monomials), return_index=True, return_inverse=True)
    merge = csr_array((np.ones(len(inverse)), inverse, np.arange(len(inverse) + 1)))
    merged = np.ascontiguousarray(coefficients.reshape(-1, len(inverse)) @ merge)
    return _Feature(merged.reshape(*coefficients.shape[:-1], -1), monomials[first])


def _split_components(product: _Product, outer: Axes) -> Iterator[tuple[list[Operand], list[_Factor]]]:
    """Yield the operands and bound variables of each group that axes outside `outer` connect."""
    factors: list[Operand | _Factor] = [*product.operands, *product.variables]
    groups = DisjointSet(range(len(factors)))
    owners: dict[int, int] = {}
    for number, factor in enumerate(factors):
        for axis in set(factor.axes) - set(outer):
            groups.merge(number, owners.setdefault(axis, number))
    for group in groups.subsets():
        members = [factors[number] for number in sorted(group)]
        yield [f for f in members if isinstance(f, Operand)], [f for f in members if isinstance(f, _Factor)]


def _extract_form(product: _Product, batch_axes: Axes, variables: BoundVariables) -> tuple[Axes, IntArray]:
    """Replace the bound variables of `product` by output axes. Return those axes and the monomial at each index.

    Factors such as ⟨X_i, v⟩ that share their outer axes are multiplied out in advance, up to half the form's degree.
    Their symmetric monomials are fewer than the entries of a tensor power, by the factorial of the degree.
    """
    for number, (name, axes) in enumerate(product.variables):
        copies = {axis: product.add_axis(product.sizes[axis]) for axis in axes if axis in batch_axes}
        product.operands += (Operand(np.eye(*product.get_shape(pair)), pair) for pair in copies.items())
        product.variables[number] = _Factor(name, tuple(copies.get(axis, axis) for axis in axes))
    unknown_axes = product.unknowns[0].axes if product.unknowns else ()
    outer = list_distinct_axes(batch_axes, unknown_axes)
    operands: list[Operand] = []
    direct: list[_Factor] = []
    features: dict[Axes, list[_Feature]] = defaultdict(list)
    for data, factors in _split_components(product, outer):
        inner = list_distinct_axes(*(factor.axes for factor in factors))
        kept = tuple(axis for axis in outer if any(axis in operand.axes for operand in data))
        if set(inner) & set(outer) or not (set(kept) <= set(unknown_axes) or set(kept) <= set(batch_axes)):
            operands, direct = operands + data, direct + factors
            continue
        shape = product.get_shape(kept + inner)[: len(kept)]
        array = contract_operands(data, kept + inner, product.sizes)
        if not factors:
            operands.append(Operand(array, kept))
            continue
        monomials, group = _list_monomials(factors, inner, product, variables), features[kept]
        feature = _merge_equal_monomials(array.reshape(*shape, -1), monomials, variables)
        if group and (not kept or group[-1].monomials.shape[1] + len(factors) <= (variables.degree + 1) // 2):
            other = group.pop()
            _require_entry_count([*other.coefficients.shape, len(feature.monomials)])
            array = (other.coefficients[..., None] * feature.coefficients[..., None, :]).reshape(*shape, -1)
            feature = _merge_equal_monomials(array, multiply_monomial_lists(other.monomials, feature[1]), variables)
        group.append(feature)
    form_axes = list_distinct_axes(*(factor.axes for factor in direct))
    monomials = _list_monomials(direct, form_axes, product, variables)
    for kept, group in features.items():
        for feature in group:
            form_axes += (product.add_axis(len(feature.monomials)),)
            product.get_shape(form_axes)
            operands.append(Operand(feature.coefficients, (*kept, form_axes[-1])))
            monomials = multiply_monomial_lists(monomials, feature.monomials)
    product.operands = operands
    return form_axes, monomials
