"""Input limits. The kernel defines those on degree, terms and digits."""

import math

from sospf.kernel.errors import InputError
from sospf.kernel.limits import MAX_DEGREE

MAX_TEXT = 32 * 2**20
MAX_NESTING = 100
DEFAULT_TIMEOUT = 60.0


def check_search_options(degree: int | None, timeout: float | None) -> None:
    """Raise InputError if `degree` or `timeout` is out of range. None means no limit."""
    is_integer = hasattr(degree, "__index__") and not isinstance(degree, bool)
    if degree is not None and not (is_integer and 0 <= degree <= MAX_DEGREE):
        raise InputError(f"the degree must be an integer from 0 to {MAX_DEGREE:,}, not {degree!r}")
    if timeout is not None and not (hasattr(timeout, "__float__") and 0 < timeout <= math.inf):
        raise InputError(f"the timeout must be a positive number of seconds, not {timeout!r}")
