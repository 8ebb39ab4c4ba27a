"""The `repr` of kernel objects. The kernel defines no notation, so the printer registers a formatter here."""

from collections.abc import Callable
from typing import Any

_formatter: Callable[[Any], str] = object.__repr__


def register_formatter(formatter: Callable[[Any], str]) -> None:
    """Use `formatter` for the `repr` of terms, formulas, expectations, statements, theorems and claims."""
    global _formatter
    _formatter = formatter


class Printable:
    """Base class of the objects whose `repr` comes from the registered formatter. No check depends on it."""

    __slots__ = ()

    def __repr__(self) -> str:
        return _formatter(self)
