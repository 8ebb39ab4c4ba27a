"""NumPy array types, and the conversion of exact numbers to arrays."""

from collections.abc import Iterable

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from sospf.kernel.errors import LimitError

type FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]


def to_floats(values: Iterable[fmpq]) -> FloatArray:
    """Convert `values` to an array. Raise LimitError if one overflows a float."""
    try:
        return np.fromiter(map(float, values), float)
    except OverflowError:
        raise LimitError("a coefficient is beyond the range of floating point (1e308); rescale the problem") from None
