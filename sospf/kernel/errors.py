"""The base exception of sospf, and the exceptions that the kernel raises."""


class SospfError(Exception):
    """Base class of every exception that sospf defines."""


class InputError(SospfError, ValueError):
    """The input is malformed or inconsistent."""


class LimitError(InputError):
    """The input exceeds a documented limit of size or nesting depth."""


class ProofError(SospfError):
    """A rule application or a claim is invalid."""
