"""Upper bounds on the operator norm, written as a 'for all' over vectors."""

from dataclasses import dataclass

from sospf.kernel import InputError

from .tensors import Formulas, Tensor, TensorLike, as_scalar, as_tensor, create_fresh_vector, for_all, norm2


@dataclass(frozen=True, eq=False)
class OperatorNorm:
    """The operator norm of `matrix`, or its square. It is not a term: it supports only `** 2` and `<=`."""

    matrix: Tensor
    is_squared: bool = False

    def __pow__(self, exponent: int) -> OperatorNorm:
        if self.is_squared or not isinstance(exponent, int) or exponent != 2:
            raise InputError("the only power of operator_norm(A) is ** 2")
        return OperatorNorm(self.matrix, is_squared=True)

    def __le__(self, other: TensorLike) -> Formulas:
        bound = as_scalar(other)
        vector = create_fresh_vector(self.matrix.axes[1], [self.matrix, bound])
        factor = bound if self.is_squared else bound**2
        formula = for_all(vector, norm2(self.matrix @ vector) <= factor * norm2(vector))
        value = bound.expanded.value
        return formula if self.is_squared or (value is not None and value >= 0) else (bound >= 0, formula)

    def _reject_comparison(self, other: object) -> Formulas:
        raise InputError("an operator norm takes only an upper bound: write operator_norm(A) <= c")

    __lt__ = __gt__ = __ge__ = __eq__ = _reject_comparison


def operator_norm(matrix: TensorLike) -> OperatorNorm:
    """Refer to the largest singular value, in `operator_norm(A) <= c` or `operator_norm(A) ** 2 <= c`.

    Parameters
    ----------
    matrix : TensorLike
        An array with two axes.

    Returns
    -------
    OperatorNorm
        Its `<=` gives a 'for all' over vectors. If the norm is not squared and c is not a nonnegative number, it
        gives the pair of `c >= 0` and that formula.

    Raises
    ------
    InputError
        If `matrix` does not have two axes.
    """
    tensor = as_tensor(matrix)
    if len(tensor.axes) != 2:
        raise InputError(f"operator_norm needs a matrix, not an array of rank {len(tensor.axes)}")
    return OperatorNorm(tensor)
