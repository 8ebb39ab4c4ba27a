"""Vectors, matrices and tensors whose entries are kernel terms.

An axis is the name of an index set, whose size stays symbolic, or an int. Along a named axis a sum is one term, and a
statement holds for every size. Along an int axis the entries are plain scalars such as `x[0]`, and sums are unrolled.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import chain, count, islice, product
from numbers import Integral, Rational
from typing import TYPE_CHECKING, Any

from flint import fmpq, fmpz

from sospf.kernel import Exponent, Index, InputError, Polynomial, Substitution, format_entry_name
from sospf.kernel.limits import MAX_TERMS, check_limit
from sospf.kernel.terms import Formula, Symbol, Term, as_term, make_delta, summation

from .functions import build_conditional
from .printing import show
from .term_builder import parse_signed_decimal
from .types import NumberLike

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Axis = str | int
Position = Index | int
type TensorLike = Tensor | Term | Symbol | Polynomial | NumberLike | Sequence[TensorLike] | ArrayLike
# These two depend on the number of axes, which a type checker cannot follow.
Value = Any  # a Term if there are no axes, else a Tensor
Formulas = Any  # one Formula, or a tuple of them along int axes

_MAX_SHOWN = 6  # entries of an array, or terms of a sum


class Tensor:
    """An array of terms with entrywise arithmetic and comparisons, indexing, `@`, `.T`, and `>>` for the PSD order.

    `entry(*positions)` returns one term. `taken` names its free indices, and `symbols` are those that it declares.
    """

    __array_ufunc__ = None  # NumPy arrays defer to the operators below
    __hash__ = object.__hash__

    def __init__(
        self,
        axes: Iterable[Axis],
        entry: Callable[..., Term],
        used_names: Iterable[str] = (),
        symbols: Iterable[Symbol] = (),
    ) -> None:
        self.axes, self.entry = tuple(axes), cache(entry)
        self.used_names, self.symbols = frozenset(used_names), tuple(symbols)

    def __getitem__(self, key: Position | slice | tuple[Position | slice, ...]) -> Value:
        given = key if isinstance(key, tuple) and not isinstance(key, Index) else (key,)
        if len(given) > len(self.axes):
            raise InputError(f"{len(given)} indices were given to a tensor of shape {_format_shape(self)}")
        keys = dict(enumerate(given))
        fixed = {k: _validate_position(key, self.axes[k]) for k, key in keys.items() if not isinstance(key, slice)}
        kept = {
            k: _validate_slice(keys.get(k, slice(None)), axis) for k, axis in enumerate(self.axes) if k not in fixed
        }

        def build_entry(*rest: Any) -> Term:
            at = fixed | {k: p if span is None else span[p] for (k, span), p in zip(kept.items(), rest, strict=True)}
            return self.entry(*[at[k] for k in range(len(self.axes))])

        axes = [self.axes[k] if span is None else len(span) for k, span in kept.items()]
        return _build_value(axes, build_entry, self.used_names | _get_index_names(fixed.values()))

    def map_entries(self, function: Callable[[Term], Term]) -> Tensor:
        """Return the array of the values of `function` at each entry."""
        return Tensor(self.axes, lambda *at: function(self.entry(*at)), self.used_names)

    def __iter__(self) -> Iterator[Value]:
        if not isinstance(self.axes[0], int):
            raise InputError(f"the size of {self.axes[0]} is symbolic: use Sum or for_all in place of a loop")
        return (self[row] for row in range(self.axes[0]))

    @property
    def T(self) -> Tensor:
        return Tensor(self.axes[::-1], lambda *at: self.entry(*at[::-1]), self.used_names)

    def __add__(self, other: TensorLike) -> Value:
        return _apply_entrywise(operator.add, self, other)

    def __radd__(self, other: TensorLike) -> Value:
        return _apply_entrywise(operator.add, other, self)

    def __sub__(self, other: TensorLike) -> Value:
        return _apply_entrywise(operator.sub, self, other)

    def __rsub__(self, other: TensorLike) -> Value:
        return _apply_entrywise(operator.sub, other, self)

    def __mul__(self, other: TensorLike) -> Value:
        return _apply_entrywise(operator.mul, self, other)

    def __rmul__(self, other: TensorLike) -> Value:
        return _apply_entrywise(operator.mul, other, self)

    def __truediv__(self, other: TensorLike) -> Value:
        return _apply_entrywise(operator.truediv, self, other)

    def __neg__(self) -> Value:
        return _apply_entrywise(operator.neg, self)

    def __pow__(self, exponent: int | Term) -> Value:
        return _apply_entrywise(lambda entry: entry**exponent, self)

    def __xor__(self, exponent: int) -> Value:
        raise InputError("^ is not the power operator in Python: write **")

    def __matmul__(self, other: TensorLike) -> Value:
        return contract(self, other, 1)

    def __rmatmul__(self, other: TensorLike) -> Value:
        return contract(other, self, 1)

    def __ge__(self, other: TensorLike) -> Formulas:
        return _compare_entrywise(self, ">=", other)

    def __gt__(self, other: TensorLike) -> Formulas:
        return _compare_entrywise(self, ">", other)

    def __le__(self, other: TensorLike) -> Formulas:
        return _compare_entrywise(other, ">=", self, is_mirrored=True)

    def __lt__(self, other: TensorLike) -> Formulas:
        return _compare_entrywise(other, ">", self, is_mirrored=True)

    def __eq__(self, other: Value) -> Formulas:
        return _compare_entrywise(self, "=", other)

    def __rshift__(self, other: TensorLike) -> Formula:
        return _compare_semidefinite(self, other)

    def __lshift__(self, other: TensorLike) -> Formula:
        return _compare_semidefinite(other, self)

    __rrshift__, __rlshift__ = __lshift__, __rshift__

    def __repr__(self) -> str:
        named, positions = iterate_generic_positions(self.axes, self.used_names)
        entries = [show(self.entry(*at), limit=_MAX_SHOWN) for at in islice(positions, _MAX_SHOWN + 1)]
        listed = ", ".join(entries[:_MAX_SHOWN] + ["..."] * (len(entries) > _MAX_SHOWN))
        ranges = ", ".join(f"{index.name}∈{index.set}" for index in named)
        return f"<array of shape {_format_shape(self)}: {listed}{f' for {ranges}' if named else ''}>"


def variable(name: str, *axes: Axis, symmetric: bool = False) -> Value:
    """Declare a real variable.

    Parameters
    ----------
    name : str
        An identifier.
    *axes : str or int
        All names of index sets, or all sizes. With none, the result is a scalar.
    symmetric : bool
        Whether the last two indices commute.

    Returns
    -------
    Term or Tensor
        A Term if there are no `axes`.
    """
    return _declare_symbol(name, axes, False, symmetric)


def parameter(name: str, *axes: Axis, symmetric: bool = False) -> Value:
    """Declare a symbol of degree 0, for data, sizes and constants.

    Parameters
    ----------
    name : str
        An identifier.
    *axes : str or int
        All names of index sets, or all sizes. With none, the result is a scalar.
    symmetric : bool
        Whether the last two indices commute.

    Returns
    -------
    Term or Tensor
        A Term if there are no `axes`.
    """
    return _declare_symbol(name, axes, True, symmetric)


def exponent(name: str, minimum: int = 1) -> Term:
    """Declare a symbolic exponent t. A statement that contains it holds for every integer t from `minimum` on.

    Parameters
    ----------
    name : str
        An identifier.
    minimum : int
        The least value of t, 0 or more.

    Returns
    -------
    Term
        A parameter. Powers and the degree of an Ẽ may be a·t + b, for integers a and b that keep them nonnegative.
    """
    return as_term(Exponent(name, minimum))


def variables(names: str, *axes: Axis) -> list[Value]:
    """Declare several variables of one shape.

    Parameters
    ----------
    names : str
        Identifiers, separated by spaces.
    *axes : str or int
        All names of index sets, or all sizes. With none, the result is a scalar.

    Returns
    -------
    list
        One Term or Tensor for each name.
    """
    return [variable(name, *axes) for name in names.split()]


def parameters(names: str, *axes: Axis) -> list[Value]:
    """Declare several parameters of one shape.

    Parameters
    ----------
    names : str
        Identifiers, separated by spaces.
    *axes : str or int
        All names of index sets, or all sizes. With none, the result is a scalar.

    Returns
    -------
    list
        One Term or Tensor for each name.
    """
    return [parameter(name, *axes) for name in names.split()]


def indices(names: str, over: str) -> list[Index]:
    """Declare indices over one set.

    Parameters
    ----------
    names : str
        Identifiers, separated by spaces.
    over : str
        The name of the index set.

    Returns
    -------
    list of Index
        One for each name.
    """
    return [Index(name, over) for name in names.split()]


def as_tensor(value: Value) -> Tensor:
    """Convert `value` to a Tensor, with no axes for a scalar. A float is read as its printed decimal: 0.1 is 1/10."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, Symbol):
        return Tensor(value.sets, lambda *at: value[at], symbols=[value])
    if hasattr(value, "__array__"):
        value = value.__array__().tolist()
    if isinstance(value, list | tuple) and not isinstance(value, Index):
        rows = [as_tensor(row) for row in value]
        if len({row.axes for row in rows}) != 1:
            raise InputError("an array needs at least one row, and rows of one shape")
        used_names = chain.from_iterable(row.used_names for row in rows)
        return Tensor((len(rows), *rows[0].axes), lambda row, *rest: rows[row].entry(*rest), used_names)
    if isinstance(value, float):
        value = parse_signed_decimal(repr(value))
    if not isinstance(value, Term | Polynomial | Rational | fmpq | fmpz):
        raise InputError(f"expected a term, a number or an array, not {describe_value(value)}")
    term = as_term(value)
    return Tensor((), lambda: term, _get_index_names(term.indices))


def as_scalar(value: TensorLike) -> Term:
    tensor = as_tensor(value)
    if tensor.axes:
        raise InputError(
            f"expected a scalar, not an array of shape {_format_shape(tensor)}: index it, or use Sum, dot or norm2"
        )
    return tensor.entry()


def describe_value(value: object) -> str:
    """Describe an invalid argument `value` for an error message, with a remedy for common mistakes."""
    if isinstance(value, Term | Formula):
        return f"the {type(value).__name__.lower()} {show(value, limit=_MAX_SHOWN)}"
    if isinstance(value, Index):
        return f"the index {value.name}"
    if isinstance(value, bool):
        return f"{value}: Python or SymPy has already compared the two sides"
    if isinstance(value, str) or type(value).__module__.startswith("sympy."):
        kind = "text" if isinstance(value, str) else "SymPy"
        return f"{kind} ({value!s:.60}). Build it from sospf's `variable` and `parameter`, or give it to sospf.prove"
    return f"a {type(value).__name__}"


def contract(first: TensorLike, second: TensorLike, depth: int) -> Value:
    """Sum the product of two arrays over shared axes.

    Parameters
    ----------
    first, second : TensorLike
        The arrays.
    depth : int
        The number of trailing axes of `first` and leading axes of `second` to sum over.

    Returns
    -------
    Term or Tensor
        The array over the remaining axes.

    Raises
    ------
    InputError
        If the summed axes differ.
    """
    left, right = as_tensor(first), as_tensor(second)
    outer_rank, used_names = len(left.axes) - depth, left.used_names | right.used_names
    if outer_rank < 0 or left.axes[outer_rank:] != right.axes[:depth]:
        raise InputError(f"the shapes {_format_shape(left)} and {_format_shape(right)} cannot be multiplied")

    def build_entry(*at: Position) -> Term:
        def build_summand(*inner: Position) -> Term:
            return left.entry(*at[:outer_rank], *inner) * right.entry(*inner, *at[outer_rank:])

        return _sum_entries(right.axes[:depth], build_summand, used_names | _get_index_names(at))

    return _build_value(left.axes[:outer_rank] + right.axes[depth:], build_entry, used_names)


def dot(first: TensorLike, second: TensorLike) -> Term:
    """Compute the Euclidean or Frobenius inner product.

    Parameters
    ----------
    first, second : TensorLike
        Arrays of one shape.

    Returns
    -------
    Term
        The sum of the products of corresponding entries.

    Raises
    ------
    InputError
        If the shapes differ.
    """
    left, right = as_tensor(first), as_tensor(second)
    _get_common_axes([left, right], broadcast=False)
    return contract(left, right, len(left.axes))


def norm2(value: TensorLike) -> Term:
    """Compute the squared Euclidean or Frobenius norm.

    Parameters
    ----------
    value : TensorLike
        A scalar or an array.

    Returns
    -------
    Term
        The sum of the squared entries.
    """
    squares = as_tensor(as_tensor(value) ** 2)
    return _sum_entries(squares.axes, squares.entry, squares.used_names)


def outer(*factors: TensorLike) -> Value:
    """Compute the outer product.

    Parameters
    ----------
    *factors : TensorLike
        One or more scalars or arrays.

    Returns
    -------
    Term or Tensor
        The array whose axes are those of `factors`, in order.
    """
    return reduce(lambda first, second: contract(first, second, 0), factors)


def tensor_power(value: TensorLike, exponent: int) -> Value:
    """Compute the outer product of copies of an array.

    Parameters
    ----------
    value : TensorLike
        A scalar or an array.
    exponent : int
        The number of copies.

    Returns
    -------
    Term or Tensor
        The product, which is 1 if `exponent` is 0.
    """
    return outer(*[value] * exponent) if exponent else as_term(1)


def identity(axis: Axis) -> Tensor:
    """Create an identity matrix.

    Parameters
    ----------
    axis : str or int
        The name of an index set, or a size.

    Returns
    -------
    Tensor
        The matrix with axes (`axis`, `axis`).
    """
    return Tensor((axis, axis), lambda a, b: make_delta(a, b) if isinstance(axis, str) else as_term(int(a == b)))


def trace(matrix: TensorLike) -> Term:
    """Compute the trace.

    Parameters
    ----------
    matrix : TensorLike
        A square matrix.

    Returns
    -------
    Term
        The sum of the diagonal entries.

    Raises
    ------
    InputError
        If `matrix` is not square.
    """
    square = as_tensor(matrix)
    if len(square.axes) != 2 or square.axes[0] != square.axes[1]:
        raise InputError(f"a trace needs a square matrix, not the shape {_format_shape(square)}")
    return _sum_entries(square.axes[:1], lambda a: square.entry(a, a), square.used_names)


def Sum(*indices_and_body: Any) -> Value:
    """Sum over indices, as in `Sum(i, j, body)`, or over all entries, as in `Sum(array)`.

    Parameters
    ----------
    *indices_and_body
        Zero or more Index objects, then a scalar or an array.

    Returns
    -------
    Term or Tensor
        The sum. With indices, it has the axes of the body.
    """
    *bound, last = indices_and_body
    if not all(isinstance(index, Index) for index in bound):
        raise InputError('write Sum(index, ..., body), with the indices first, as made by (i,) = indices("i", "n")')
    body = as_tensor(list(last) if isinstance(last, Iterator) else last)
    if not bound:
        if body.used_names and not body.axes:
            raise InputError(f"say which index to sum over, as in Sum({min(body.used_names)}, ...)")
        return _sum_entries(body.axes, body.entry, body.used_names)

    def build_entry(*at: Position) -> Term:
        # A position may have the name of a bound index, so it is substituted afterwards, which avoids capture.
        named = [position for position in at if isinstance(position, Index)]
        fresh = create_fresh_indices([index.set for index in named], body.used_names | _get_index_names(bound))
        temporaries = dict(zip(named, fresh, strict=True))
        inside = body.entry(*[temporaries.get(a, a) if isinstance(a, Index) else a for a in at])
        total = _nest_sums(bound, inside)
        return Substitution(indices={new: old for old, new in temporaries.items() if new != old}).apply_to_term(total)

    return _build_value(body.axes, build_entry, body.used_names - _get_index_names(bound))


def for_all(*binders_and_formula: Any, given: Formula | None = None) -> Formulas:
    """Quantify a formula universally, as in `for_all(i, v, formula)`.

    Parameters
    ----------
    *binders_and_formula
        Indices and declared variables or parameters of any shape, then a formula, or a tuple, list or dict of
        them.
    given : Formula, optional
        A scalar condition with no free index. The formula is stated only where it holds: see `Lemma.apply`.

    Returns
    -------
    Formula, tuple or dict
        The quantified formulas, with the structure of the last argument.
    """
    *binders, body = binders_and_formula
    if isinstance(body, dict):
        return {name: for_all(*binders, formula, given=given) for name, formula in body.items()}
    if isinstance(body, tuple | list):
        return tuple(for_all(*binders, formula, given=given) for formula in body)
    if not isinstance(body, Formula):
        raise InputError("write for_all(index or variable, ..., formula), with the formula last")
    if given is not None:
        body = build_conditional(given, body)
    bound = [binder for binder in binders if isinstance(binder, Index)]
    symbols = [symbol for binder in binders if not isinstance(binder, Index) for symbol in symbols_of(binder)]
    quantified = Formula(body.left, body.relation, body.right, [*bound, *body.indices], [*symbols, *body.symbols])
    return quantified.mirror(body.is_mirrored)


def boolean(value: Tensor | Term) -> Formulas:
    """Constrain every entry to 0 or 1.

    Parameters
    ----------
    value : Term or Tensor
        A scalar or an array.

    Returns
    -------
    Formula or tuple of Formula
        The equations `value**2 == value`.
    """
    return value**2 == value


def symbols_of(value: TensorLike) -> tuple[Symbol, ...]:
    """Get the kernel symbols of a declaration.

    Parameters
    ----------
    value : TensorLike
        A result of `variable` or `parameter`.

    Returns
    -------
    tuple of Symbol
        One symbol, or one for each distinct entry if the axes are sizes.

    Raises
    ------
    InputError
        If `value` is any other expression.
    """
    if isinstance(value, Symbol):
        return (value,)
    if isinstance(value, Tensor) and value.symbols:
        return value.symbols
    if isinstance(value, Term) and len(value.symbols) == 1:
        (symbol,) = value.symbols
        if not symbol.sets and value.expanded == as_term(symbol).expanded:
            return (symbol,)
    raise InputError("expected a variable or a parameter as it was declared, not an expression")


def flatten_formulas(formulas: Any) -> Iterator[Any]:
    """Yield the leaves of `formulas`, which are nested tuples, lists and dicts."""
    if isinstance(formulas, dict | list | tuple):
        for part in formulas.values() if isinstance(formulas, dict) else formulas:
            yield from flatten_formulas(part)
    else:
        yield formulas


def create_fresh_indices(sets: Iterable[str], used_names: Iterable[str]) -> list[Index]:
    """Return one distinct index for each of `sets`, avoiding `used_names`. By convention i and j range over n."""
    used, fresh = set(used_names), []
    for over in sets:
        letters = chain("ij" if over == "n" else "abce", (f"{'i' if over == 'n' else 'a'}{k}" for k in count(1)))
        fresh.append(Index(next(name for name in letters if name not in used), over))
        used.add(fresh[-1].name)
    return fresh


def create_fresh_vector(axis: Axis, values: Iterable[TensorLike]) -> Tensor:
    """Declare a variable along `axis` whose name occurs in none of `values`."""
    used_stems = {symbol.stem for value in values for symbol in norm2(value).symbols}
    name = "xi" if isinstance(axis, int) else f"xi_{axis}"
    while name in used_stems:
        name += "_"
    return as_tensor(variable(name, axis))


def iterate_generic_positions(
    axes: Sequence[Axis], used_names: Iterable[str]
) -> tuple[list[Index], Iterator[tuple[Any, ...]]]:
    """Return a fresh index for each named axis, and an iterator over the positions along the int `axes`."""
    named = create_fresh_indices([axis for axis in axes if isinstance(axis, str)], used_names)
    check_limit(math.prod(axis for axis in axes if isinstance(axis, int)), MAX_TERMS, "the number of entries")
    remaining = iter(named)
    choices: list[Sequence[Position]] = [range(axis) if isinstance(axis, int) else [next(remaining)] for axis in axes]
    return named, product(*choices)


def _declare_symbol(name: str, axes: Sequence[Axis], is_parameter: bool, symmetric: bool) -> Value:
    if all(isinstance(axis, str) for axis in axes):
        family = Symbol(name, tuple(map(str, axes)), is_parameter, symmetric)
        return as_tensor(family) if axes else as_term(family)
    if not all(isinstance(axis, Integral) and int(axis) >= 0 for axis in axes):
        usage = f'{"parameter" if is_parameter else "variable"}("{name}", "n", "d")'
        raise InputError(f"the axes of {name} must be all names of sets, as in {usage}, or all sizes of 0 or more")
    sizes = tuple(map(int, axes))
    family = Symbol(name, tuple(f"size{size}" for size in sizes), is_parameter, symmetric)
    _, positions = iterate_generic_positions(sizes, ())
    scalars = {at: Symbol(format_entry_name(family, at), parameter=is_parameter) for at in positions}
    return Tensor(sizes, lambda *at: as_term(scalars[at]), symbols=dict.fromkeys(scalars.values()))


def _build_value(axes: Sequence[Axis], entry: Callable[..., Term], used_names: Iterable[str]) -> Value:
    return Tensor(axes, entry, used_names) if axes else entry()


def _nest_sums(bound: Sequence[Index], body: Term) -> Term:
    return reduce(lambda term, index: summation(index, term), reversed(bound), body)


def _sum_entries(axes: Sequence[Axis], entry: Callable[..., Term], used_names: Iterable[str]) -> Term:
    named, positions = iterate_generic_positions(axes, used_names)
    parts = [entry(*at) for at in positions]
    return _nest_sums(named, parts[0] if len(parts) == 1 else Term("add", parts))


def _apply_entrywise(operation: Callable[..., Term], *values: TensorLike) -> Value:
    tensors = [as_tensor(value) for value in values]
    return _build_value(
        _get_common_axes(tensors),
        lambda *at: operation(*[tensor.entry(*at[: len(tensor.axes)]) for tensor in tensors]),
        chain.from_iterable(tensor.used_names for tensor in tensors),
    )


def _compare_entrywise(first: TensorLike, relation: str, second: TensorLike, is_mirrored: bool = False) -> Formulas:
    left, right = as_tensor(first), as_tensor(second)
    axes = _get_common_axes([left, right])
    named, positions = iterate_generic_positions(axes, left.used_names | right.used_names)
    formulas = tuple(
        Formula(left.entry(*at[: len(left.axes)]), relation, right.entry(*at[: len(right.axes)]), named).mirror(
            is_mirrored
        )
        for at in positions
    )
    return formulas[0] if len(named) == len(axes) else formulas


def _compare_semidefinite(larger: TensorLike, smaller: TensorLike) -> Formula:
    """Return `larger` ⪰ `smaller` as an inequality between quadratic forms, for all vectors. Either may be 0."""
    sides = [as_tensor(larger), as_tensor(smaller)]
    axes = _get_common_axes(sides)
    if len(axes) != 2 or axes[0] != axes[1] or any(not side.axes and side.entry().expanded for side in sides):
        raise InputError(">> and << compare two square matrices, or one with 0: for a number c write c * identity(n)")
    vector = create_fresh_vector(axes[0], sides)
    left, right = (vector @ side @ vector if side.axes else as_term(0) for side in sides)
    return for_all(vector, left >= right)


def _get_common_axes(tensors: Sequence[Tensor], broadcast: bool = True) -> tuple[Axis, ...]:
    shapes = {tensor.axes for tensor in tensors if tensor.axes or not broadcast}
    if len(shapes) > 1:
        raise InputError(f"the shapes {' and '.join(map(_format_shape, tensors))} do not match")
    return next(iter(shapes), ())


def _validate_slice(key: Any, axis: Axis) -> range | None:
    """Return the positions that the slice `key` selects, or None for all of `axis`."""
    if key == slice(None):
        return None
    if (
        isinstance(axis, str)
        or not all(isinstance(part, Integral | None) for part in (key.start, key.stop, key.step))
        or key.step == 0
    ):
        raise InputError(
            f"cannot slice the axis {axis} by {key!r}: only ':' applies to a symbolic size, and bounds are ints"
        )
    return range(axis)[slice(key.start, key.stop, key.step)]


def _validate_position(key: object, axis: Axis) -> Position:
    if isinstance(key, Index) and key.set == axis:
        return key
    if isinstance(key, Integral) and isinstance(axis, int) and -axis <= int(key) < axis:
        return int(key) % axis
    if isinstance(key, Integral) and isinstance(axis, str):
        raise InputError(
            f"expected an index over {axis}, not {key}: its size is symbolic. "
            f'Use (i,) = indices("i", "{axis}"), or declare a size, as in variable("x", 3)'
        )
    expected = f"an int below {axis}" if isinstance(axis, int) else f"an index over {axis}"
    actual = f"{key.name} over {key.set}" if isinstance(key, Index) else repr(key)
    raise InputError(f"expected {expected}, not {actual}")


def _get_index_names(positions: Iterable[Position]) -> frozenset[str]:
    return frozenset(position.name for position in positions if isinstance(position, Index))


def _format_shape(tensor: Tensor) -> str:
    return f"({', '.join(map(str, tensor.axes))})"
