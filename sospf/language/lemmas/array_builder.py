"""Arithmetic on the operands of the parser that are not scalars: arrays, row vectors and norms."""

from collections.abc import Sequence
from dataclasses import dataclass

from flint import fmpq

from sospf.kernel import Exponent, Formula, Index, InputError, Substitution, Term

from .. import term_builder
from ..tensors import Tensor, as_tensor, boolean, contract, create_fresh_indices, outer
from ..term_builder import Operand
from ..term_printer import normal_form_to_term

_ODD_NORM_MESSAGE = "a norm needs an even exponent to be a polynomial, as in norm(v)^2"


@dataclass(frozen=True, eq=False)
class RowVector:
    column: Tensor


@dataclass(frozen=True, eq=False)
class Norm:
    """A norm that has not met its even exponent yet."""

    square: Term


type ArrayOperand = Operand | Tensor | RowVector | Norm


def is_scalar(operand: ArrayOperand) -> bool:
    return isinstance(operand, tuple | Term)


def to_array(operand: ArrayOperand) -> Tensor:
    """Convert `operand` to a Tensor, which has no axes for a scalar."""
    if isinstance(operand, Norm):
        raise InputError(_ODD_NORM_MESSAGE)
    if isinstance(operand, RowVector):
        raise InputError("a transposed vector must be a factor of a product, as in v^T*A*v or v*v^T")
    return operand if isinstance(operand, Tensor) else as_tensor(term_builder.to_term(operand))


def to_scalar(operand: ArrayOperand) -> Term:
    if (array := to_array(operand)).axes:
        raise InputError(f"expected a scalar, found {describe_shape(array)}: index it, or use dot or norm")
    return array.entry()


def describe_shape(array: Tensor) -> str:
    return f"an array of shape [{','.join(map(str, array.axes))}]" if array.axes else "a scalar"


def build_sum(operands: Sequence[ArrayOperand]) -> ArrayOperand:
    if len(operands) == 1:
        return operands[0]
    if all(isinstance(operand, RowVector) for operand in operands):
        return transpose_array(build_sum([transpose_array(operand) for operand in operands]))
    arrays = [to_array(operand) for operand in operands]
    if not (axes := _get_common_axes(arrays)):
        return term_builder.build_sum(operands)  # type: ignore[arg-type]

    def build_entry(*at: object) -> Term:
        return Term("add", [array.entry(*at[: len(array.axes)]) for array in arrays])

    return Tensor(axes, build_entry, [name for array in arrays for name in array.used_names])


def _get_common_axes(arrays: Sequence[Tensor]) -> tuple[str | int, ...]:
    """Return the shape of a sum or a comparison. A scalar goes with each entry of a vector."""
    shapes = {array.axes: array for array in arrays if array.axes}
    if len(shapes) > 1:
        raise InputError(f"the shapes differ: {' and '.join(map(describe_shape, shapes.values()))}")
    axes = next(iter(shapes), ())
    if len(axes) > 1 and any(not array.axes and array.entry().expanded for array in arrays):
        raise InputError("a scalar c beside a matrix has two readings: c in each entry, or c*identity(d)")
    return axes


def build_product(factors: Sequence[ArrayOperand]) -> ArrayOperand:
    """Multiply scalars as numbers, and arrays as matrices."""
    if len(factors) == 1:
        return factors[0]
    flattened: list[ArrayOperand] = []
    array_position = None
    for factor in factors:
        if is_scalar(factor) or array_position is None:
            array_position = array_position if is_scalar(factor) else len(flattened)
            flattened.append(factor)
            continue
        flattened.append(_multiply_arrays(flattened.pop(array_position), factor))
        array_position = None if is_scalar(flattened[-1]) else len(flattened) - 1
    if array_position is None:
        return term_builder.build_product(flattened)  # type: ignore[arg-type]
    if isinstance(factor := flattened[array_position], RowVector):
        flattened[array_position] = factor.column
        return transpose_array(build_product(flattened))
    arrays = [to_array(factor) for factor in flattened]
    if len(arrays) == 1:
        return arrays[0]

    def build_entry(*at: object) -> Term:
        return Term("mul", [array.entry(*at[: len(array.axes)]) for array in arrays])

    return Tensor(arrays[array_position].axes, build_entry, [name for array in arrays for name in array.used_names])


def _multiply_arrays(left: ArrayOperand, right: ArrayOperand) -> ArrayOperand:
    if isinstance(right, RowVector):
        if len(to_array(left).axes) != 1:
            raise InputError("only a vector can precede a transposed vector, as in v*v^T")
        return outer(to_array(left), right.column)
    if isinstance(left, RowVector):
        product = contract(left.column, to_array(right), 1)
        return RowVector(product) if isinstance(product, Tensor) and len(product.axes) == 1 else product
    if len(to_array(left).axes) == 1:
        raise InputError(
            "a vector x times an array y has two readings: the inner product dot(x, y), or the entries x[i]*y[i]. "
            "Write the one that you mean"
        )
    return contract(to_array(left), to_array(right), 1)


def transpose_array(operand: ArrayOperand) -> ArrayOperand:
    if isinstance(operand, RowVector):
        return operand.column
    if len((array := to_array(operand)).axes) not in (1, 2):
        raise InputError(f"only a vector or a matrix can be transposed, not {describe_shape(array)}")
    return array.T if len(array.axes) == 2 else RowVector(array)


def build_reciprocal(operand: ArrayOperand) -> Operand:
    return term_builder.build_reciprocal(to_scalar(operand))


def build_function(name: str, arguments: Sequence[ArrayOperand]) -> Operand:
    return term_builder.build_function(name, [to_scalar(argument) for argument in arguments])


def build_power(base: ArrayOperand, exponent: ArrayOperand) -> Operand:
    if isinstance(base, Tensor | RowVector):
        raise InputError("a power of an array has two readings: the power of each entry, x[i]^2, or a product")
    power = to_scalar(exponent)
    if isinstance(base, Norm):
        half = power.expanded * fmpq(1, 2)
        if any(coefficient.q != 1 for coefficient in half.terms.values()):
            raise InputError(_ODD_NORM_MESSAGE)
        return base.square if half.value == 1 else build_power(base.square, normal_form_to_term(half))
    if not any(isinstance(symbol, Exponent) for symbol in power.symbols):
        return term_builder.build_power(base, term_builder.get_constant(power))
    return to_scalar(base) ** power


def build_family(indices: Sequence[Index], entry: ArrayOperand) -> Tensor:
    """Return the array whose entry at `indices` is `entry`, which may have further axes."""
    array = to_array(entry)
    if len(set(indices)) < len(indices):
        raise InputError("the indices of a definition must be distinct")
    temporaries = create_fresh_indices(map(str, array.axes), array.used_names | {index.name for index in indices})
    term, formal = array.entry(*temporaries), [*indices, *temporaries]

    def build_entry(*at: Index) -> Term:
        return Substitution(indices={a: b for a, b in zip(formal, at, strict=True) if a != b}).apply_to_term(term)

    return Tensor([index.set for index in formal], build_entry, array.used_names - {index.name for index in indices})


def build_boolean(operand: ArrayOperand) -> Formula:
    array = to_array(operand)
    return boolean(array if array.axes else array.entry())


def build_semidefinite_order(left: ArrayOperand, right: ArrayOperand, is_ascending: bool) -> Formula:
    first, second = to_array(left), to_array(right)
    return (first << second).mirror() if is_ascending else first >> second


def build_formula(left: ArrayOperand, relation: str, right: ArrayOperand) -> Formula:
    """Compare two scalars, or two arrays entry by entry."""
    first, second = to_array(left), to_array(right)
    if relation != "=" and len(_get_common_axes([first, second])) > 1:
        raise InputError(
            f"{relation} between matrices has two readings: for each entry, or in the semidefinite order. "
            "Index both sides, or write << or >>"
        )
    if relation == "!=":
        return term_builder.build_formula(to_scalar(left), relation, to_scalar(right))
    entrywise = first == second
    formula = term_builder.build_formula(entrywise.left, relation, entrywise.right)
    return Formula(formula.left, formula.relation, formula.right, entrywise.indices).mirror(relation.startswith("<"))
