"""Detect ambiguity that depends on the whole statement: 2xy beside x and y, ϵ beside ε, pi, f(x)."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from sospf.kernel import Formula, InputError

from .spellings import normalize_spelling
from .tokenizer import Source

_FUNCTION_HINTS = dict.fromkeys(["sin", "cos"], "For an angle, use two variables: s^2 + c^2 = 1")
_CONSTANTS = {
    **dict.fromkeys(["pi", "Pi", "PI"], ("the constant 3.14159...", "Bound it, as in 3.14159 < {name} < 3.1416")),
    **dict.fromkeys(["inf", "Inf", "oo", "infinity", "Infinity"], ("infinity", "Omit the infinite bound")),
}


def describe_ambiguity(text: str, first: str, second: str) -> str:
    return f"{text} has two readings: {first} or {second}. Write the one that you mean"


@dataclass
class NameUsage:
    """The names and numbers that the texts of one statement use, with their source positions."""

    names: dict[str, tuple[Source, int]] = field(default_factory=dict)  # first use as a plain variable
    calls: dict[str, tuple[Source, int]] = field(default_factory=dict)  # first use directly before a bracket
    scientific: list[tuple[str, Source, int]] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)  # the typed spelling, where it differs from the name
    omits_star: bool = False

    def reject_ambiguity(
        self, sympy_names: Collection[str], declared_names: Collection[str], hypotheses: Collection[Formula] | None
    ) -> None:
        """Raise InputError for a name or a number with two readings.

        `sympy_names` and `declared_names` come from objects, so they are variables whatever their spelling.
        `hypotheses` is None for an expression that is read outside a statement.
        """
        variables = {*sympy_names, *declared_names}
        self._reject_similar_names([*self.names, *self.calls, *sympy_names], declared_names)
        self._reject_calls(variables)
        self._reject_joined_names(variables, hypotheses or ())
        if hypotheses is not None:
            self._reject_constants(variables, hypotheses)
        self._reject_scientific_notation(variables)

    def _reject_similar_names(self, names: Iterable[str], declared_names: Collection[str]) -> None:
        first_names = {normalize_spelling(name): name for name in sorted(declared_names)}
        for name in names:
            other = first_names.setdefault(normalize_spelling(name), name)
            if other == name or name in declared_names:
                continue
            first, second = self._describe_spelling(other), self._describe_spelling(name)
            message = (
                f"{second} beside {first} has two readings: one variable with two spellings, or two variables. "
                "Use one spelling, or rename one variable"
            )
            location = self.names.get(name) or self.calls.get(name)
            raise location[0].create_error(location[1], message) if location else InputError(message)

    def _describe_spelling(self, name: str) -> str:
        spelling = self.spellings.get(name, name)
        code_points = " ".join(f"U+{ord(character):04X}" for character in spelling if not character.isascii())
        return f"{spelling} ({code_points})" if code_points else spelling

    def _reject_calls(self, variables: set[str]) -> None:
        for name, (source, position) in self.calls.items():
            if name not in self.names and name not in variables:
                if hint := _FUNCTION_HINTS.get(name.lower()):
                    raise source.create_error(position, f"{name} is not a polynomial. {hint}")
                message = f"{name}(...) has two readings: the product {name}*(...) or a function, which is not allowed"
                raise source.create_error(position, message)

    def _reject_joined_names(self, variables: set[str], hypotheses: Collection[Formula]) -> None:
        known_names = variables.union(self.names)
        lengths = sorted({len(name) for name in known_names}, reverse=True)
        for name, (source, position) in self.names.items():
            parts = None if name in variables else _split_name(name, known_names, lengths)
            if parts and not any(_defines_product(hypothesis, name, parts) for hypothesis in hypotheses):
                product = "*".join(parts)
                message = f"{name} has two readings: the product {product} or one variable {name}. "
                raise source.create_error(position, message + f"Write {product}, or rename the variable")

    def _reject_constants(self, variables: set[str], hypotheses: Collection[Formula]) -> None:
        for name, (source, position) in self.names.items():
            if name in variables or name == "Π" or not (constant := _CONSTANTS.get(normalize_spelling(name))):
                continue
            if not any(symbol.name == name for hypothesis in hypotheses for symbol in hypothesis.free_symbols):
                meaning, hint = constant
                message = f"{name} has two readings: {meaning} or a variable. {hint.format(name=name)}"
                raise source.create_error(position, message + ", or rename the variable")

    def _reject_scientific_notation(self, variables: set[str]) -> None:
        for word, source, position in self.scientific if self.omits_star else ():
            mantissa, name, rest = re.split("([eE][0-9]*)", word, maxsplit=1)
            if mantissa != "1" and (name in self.names or name in variables):
                power = f"{mantissa}*10^({name[1:]}{rest})"
                raise source.create_error(position, describe_ambiguity(word, power, f"{mantissa}*{name}{rest}"))


def has_ambiguous_scalars(names: Collection[str]) -> bool:
    """Return whether text with these undeclared variable `names` could be rejected as having two readings."""
    keys, known_names = set(map(normalize_spelling, names)), set(names)
    lengths = sorted({len(name) for name in names}, reverse=True)
    is_reserved = not keys.isdisjoint(_CONSTANTS)
    return is_reserved or len(keys) < len(names) or any(_split_name(name, known_names, lengths) for name in names)


def _split_name(name: str, known_names: set[str], lengths: list[int]) -> list[str] | None:
    """Split `name` into two or more of `known_names`, whose distinct lengths are `lengths`, or return None."""
    prefixes: dict[int, list[str]] = {0: []}
    for start in range(len(name)):
        for length in lengths if start in prefixes else ():
            part = name[start : start + length]
            if length < len(name) and len(part) == length and part in known_names:
                prefixes.setdefault(start + length, [*prefixes[start], part])
    return prefixes.get(len(name))


def _defines_product(hypothesis: Formula, name: str, parts: list[str]) -> bool:
    """Whether `hypothesis` is the equation name = product of `parts`, under which both readings agree."""
    if hypothesis.relation != "=" or hypothesis.quantified or hypothesis.difference.rational:
        return False
    terms = hypothesis.polynomial.terms
    return terms.keys() == {(name,), tuple(sorted(parts))} and sum(terms.values()) == 0
