"""Size limits. Each is checked before memory is allocated, since FLINT aborts when an allocation fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import LimitError

MAX_DEGREE = 1_000
MAX_PROOF_DEGREE_BITS = 14_000  # Python does not print an int of more than 4,300 digits.
MAX_TERMS = 1_000_000
MAX_DIGITS = 100_000
MAX_BITS = MAX_DIGITS * 10 // 3
MAX_DEPTH = 200
MAX_NAME = 200
MAX_GRAM = 3_000
MAX_POWER_INDICES = 5
# One unit of work is about one term created, or one microsecond.
MAX_STEP_WORK = 100_000_000

_remaining_work: ContextVar[list[int] | None] = ContextVar("work_left", default=None)


def check_limit(amount: int, limit: int, description: str) -> None:
    """Raise LimitError, naming `description`, if `amount` exceeds `limit`."""
    if amount > limit:
        amount_text = f"{amount:,}" if amount < 10**18 else "over 10^18"
        raise LimitError(f"{description} would be {amount_text}, and the limit is {limit:,}")


def compute_word_cost(bits: int) -> int:
    """Return the relative cost of arithmetic on a number of `bits` bits. Raise LimitError above MAX_BITS."""
    if bits > MAX_BITS:
        check_limit(bits, MAX_BITS, "the bits of a number")
    return 1 + bits // 256


def charge_work(work: int) -> None:
    """Deduct `work` from the active budget before it is performed. Raise LimitError if the budget is exceeded."""
    if work > MAX_STEP_WORK:
        check_limit(work, MAX_STEP_WORK, "the work of one step")
    if (remaining := _remaining_work.get()) is not None:
        remaining[0] -= work
        if remaining[0] < 0:
            raise LimitError("the input expands to far more work than its length allows")


@contextmanager
def limit_work(text_length: int) -> Iterator[None]:
    """Set a work budget that is linear in `text_length`, the length of an untrusted input."""
    token = _remaining_work.set([2_000_000 + 200 * text_length])
    try:
        yield
    finally:
        _remaining_work.reset(token)
