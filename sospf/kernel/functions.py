"""Roots and piecewise functions: their definitions, and their normal forms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from flint import fmpq

from .atoms import make_function_atom
from .errors import InputError
from .limits import charge_work, compute_word_cost
from .polynomial import Polynomial, satisfies_relation

FUNCTION_ARITIES = {"root": 1, "abs": 1, "min": 2, "max": 2, "indicator": 2}


class Pieces(NamedTuple):
    """A piecewise function equals `if_true` where `test relation 0` holds, and `if_false` elsewhere."""

    test: Any
    relation: str
    if_true: Any
    if_false: Any


def get_pieces(op: str, arguments: Sequence[Any], data: Any) -> Pieces:
    """Return the definition of the piecewise function `op` at `arguments`, which are terms or polynomials."""
    match op, arguments:
        case "abs", (value,):
            return Pieces(value, ">=", value, -value)
        case "min", (left, right):
            return Pieces(right - left, ">=", left, right)
        case "max", (left, right):
            return Pieces(left - right, ">=", left, right)
        case "indicator", (left, right):
            return Pieces(left - right, data, 1, 0)
    raise InputError(f"a term {op!r} is not a piecewise function")


def normalize_function(op: str, arguments: Sequence[Polynomial], data: Any) -> Polynomial:
    """Return the normal form of the function `op` at `arguments`: an opaque atom, unless constants decide it."""
    if op == "root":
        if (value := arguments[0].value) is not None:
            if value < 0:
                raise InputError("a root of a negative number is not defined")
            charge_work(compute_word_cost(value.height_bits()) ** 2)
            if (root := fmpq(value.p.root(data), value.q.root(data))) ** data == value:
                return Polynomial.from_constant(root)
    elif (pieces := get_pieces(op, arguments, data)).test.value is not None:
        holds = satisfies_relation(pieces.test.value, pieces.relation)
        return Polynomial({}) + (pieces.if_true if holds else pieces.if_false)
    return Polynomial.from_variable(make_function_atom(op, data, tuple(arguments)))
