"""Cooperative deadlines, as values of `time.monotonic`."""

import math
import time

from sospf.kernel.errors import SospfError


class DeadlineExceeded(SospfError):
    """Raised by `check_deadline` to unwind a search attempt."""


def compute_deadline(timeout: float | None, start_time: float | None = None) -> float:
    """Return the time `timeout` seconds after `start_time` (default: now), or infinity if `timeout` is None."""
    return math.inf if timeout is None else float(timeout) + (time.monotonic() if start_time is None else start_time)


def compute_subdeadline(share: float, deadline: float) -> float:
    """Return the time at which the fraction `share` of the time until `deadline` has elapsed."""
    now = time.monotonic()
    return now + share * (deadline - now)


def check_deadline(deadline: float) -> None:
    """Raise `DeadlineExceeded` if `time.monotonic()` exceeds `deadline`."""
    if time.monotonic() > deadline:
        raise DeadlineExceeded
