"""Internal errors of the proof search. A search that finds nothing raises no exception."""

from collections.abc import Iterator
from contextlib import contextmanager

from sospf.kernel import ProofError, SospfError


class InconsistencyError(SospfError, RuntimeError):
    """Exact steps of a search disagree with each other or with the kernel. This is a bug, and is never retried."""


@contextmanager
def require_kernel_agreement() -> Iterator[None]:
    """Convert `ProofError` to `InconsistencyError`, so that a rejected search result is not taken for a verdict."""
    try:
        yield
    except ProofError as error:
        raise InconsistencyError(f"the kernel rejects what the search found: {error}") from error
