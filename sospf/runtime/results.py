"""The convention that the results of `prove`, `minimize`, `SosProgram`, `certify` and `check` follow."""

import os
from abc import ABC, abstractmethod
from enum import StrEnum, auto
from typing import TYPE_CHECKING, Any

from sospf.kernel import Certificate, InputError

from .display import NotebookDisplay
from .files import write_atomically


class ResultStatus(StrEnum):
    """The status of a `CertifiedResult`. Each member equals, and prints as, its name in lower case."""

    PROVED = auto()
    REFUTED = auto()
    BOUNDED = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()
    SOLVED = auto()
    FEASIBLE = auto()
    UNKNOWN = auto()
    VALID = auto()
    INVALID = auto()

    __repr__ = str.__repr__


class CertifiedResult(NotebookDisplay, ABC):
    """Base class of search results. A result is true only if what was requested is certified.

    Attributes
    ----------
    status : ResultStatus
        The result is true for "proved", "bounded", "solved" and "valid". The kernel checks every status but
        "unknown".
    certificate : Certificate or None
        The certificate, which `sospf.check` replays.
    """

    if TYPE_CHECKING:
        # A subclass defines each of these as a dataclass field or as a property.
        @property
        def status(self) -> ResultStatus: ...
        @property
        def certificate(self) -> Certificate | None: ...

    def __bool__(self) -> bool:
        return self.status in (ResultStatus.PROVED, ResultStatus.BOUNDED, ResultStatus.SOLVED, ResultStatus.VALID)

    def get_evidence(self) -> Certificate | None:
        """Return the certificate that `save` writes, or None."""
        return self.certificate

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate to `path` atomically. Raise `InputError` if there is none."""
        if (evidence := self.get_evidence()) is None:
            raise InputError(f"there is no certificate to save: the status is {self.status}")
        write_atomically(path, evidence.to_json())

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Return the result as a dictionary for `json.dumps`, with a "status" key and rationals as strings."""
