"""The names that a lemma file declares, and those that its sums and quantifiers bind."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from sospf.kernel import Expectation, Index, InputError, Symbol

from ..spellings import normalize_spelling
from .array_builder import ArrayOperand


class NameTable[Value]:
    """Values by name. A lookup also accepts another spelling of a name, such as ε for epsilon."""

    def __init__(self) -> None:
        self._groups: dict[str, dict[str, Value]] = {}

    def find_value(self, name: str) -> Value | None:
        group = self._groups.get(normalize_spelling(name), {})
        if name not in group and len(group) > 1:
            raise InputError(f"{name} has two readings: {' or '.join(group)}. Write the one that you mean")
        return group.get(name, next(iter(group.values()), None))

    def find_exact_value(self, name: str) -> Value | None:
        return self._groups.get(normalize_spelling(name), {}).get(name)

    def set_value(self, name: str, value: Value | None) -> None:
        """Bind `name` to `value`, or remove it if `value` is None."""
        group = self._groups.setdefault(normalize_spelling(name), {})
        if value is None:
            del group[name]
        else:
            group[name] = value


class Scope:
    """The declarations of one lemma. Sets, indices, values and pseudo-expectations have separate namespaces.

    Attributes
    ----------
    is_closed : bool
        Whether every name must be declared. Otherwise an undeclared name is a scalar variable.
    """

    def __init__(self, is_closed: bool) -> None:
        self.is_closed = is_closed
        self.sets: list[str] = []
        self.values = NameTable[Symbol | ArrayOperand]()  # symbols, and the definitions of `let`
        self.indices: dict[str, Index] = {}  # by spelling, with primes
        self.expectations: dict[str, Expectation] = {}
        self.applied_expectations: set[str] = set()
        self._index_sets: dict[str, set[str]] = {}  # every set that an index name has ranged over

    def declare_value(self, name: str, value: Symbol | ArrayOperand) -> None:
        if self.values.find_exact_value(name) is not None:
            raise InputError(f"{name} is declared twice")
        self.values.set_value(name, value)

    def require_set(self, name: str) -> str:
        if name not in self.sets:
            raise InputError(f"{name} is not an index set: declare it with `sets {name}`")
        return name

    def is_known_index(self, spelling: str) -> bool:
        return spelling in self._index_sets

    def declare_index(self, spelling: str, set_name: str | None) -> Index:
        """Bring the index `spelling` into scope. Without `set_name`, it ranges over the only set that it could."""
        stem = spelling.rstrip("'")
        if set_name is None:
            candidates = sorted(self._index_sets.get(spelling, self.sets))
            if len(candidates) != 1:
                ranges = " or ".join(f"{stem} in {name}" for name in candidates[:2])
                cause = f"has two readings: {ranges}" if candidates else "needs a set, as in `sets n` and `i in n`"
                raise InputError(f"the index {stem} {cause}")
            (set_name,) = candidates
        self._index_sets.setdefault(spelling, set()).add(self.require_set(set_name))
        used_names = {index.name for other, index in self.indices.items() if other != spelling}
        names = (f"{stem}_{number}" if number else stem for number in count())
        self.indices[spelling] = Index(next(name for name in names if name not in used_names), set_name)
        return self.indices[spelling]

    @contextmanager
    def restore_indices(self) -> Iterator[None]:
        """Remove the indices that the block declares when it ends."""
        outer = dict(self.indices)
        try:
            yield
        finally:
            self.indices = outer

    @contextmanager
    def bind_symbol(self, symbol: Symbol) -> Iterator[None]:
        outer = self.values.find_exact_value(symbol.name)
        self.values.set_value(symbol.name, symbol)
        try:
            yield
        finally:
            self.values.set_value(symbol.name, outer)


def get_expectation_name(spelling: str) -> str:
    """Return the name of a pseudo-expectation without its tilde: E for Ẽ."""
    decomposed = unicodedata.normalize("NFD", spelling)
    return unicodedata.normalize("NFC", decomposed[:-1]) if decomposed.endswith("\u0303") else spelling
