"""What LaTeX and MathML share: how names are set, and what is done with things too wide for a line."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence

from sospf.language.notation import Notation

# About half a line. Anything wider must be able to break.
MAX_UNBROKEN_WIDTH = 44
_DIGITS_PER_CHUNK = 20
_MAX_MATRIX_SIDE = 10
_GREEK_ALIASES = {"eps": "ε", "varepsilon": "ε", "varphi": "φ", "ell": "ℓ"}
_SUBSCRIPTED = re.compile(r"(?P<stem>[^0-9_]+)(?:_?(?P<digits>[0-9]{1,9})|_(?P<letter>[^0-9_]))")
GREEK_NAMES = {
    word if case == "SMALL" else word.capitalize(): letter
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for _, case, _, spelled in [unicodedata.name(letter).split()]
    for word in [spelled.lower().replace("lamda", "lambda")]
}


class TypesetNotation(Notation, ABC):
    """Use one for each document: it remembers names, so that no two of them look alike."""

    stacks_fractions = True

    def __init__(self) -> None:
        self._owners: dict[str, object] = {}
        self._subscripted: dict[str, list[str]] = {}

    @abstractmethod
    def format_letters(self, text: str) -> str:
        """Format `text` exactly as it is spelled."""

    @abstractmethod
    def format_digit_chunks(self, pieces: Sequence[str]) -> str:
        """One number. A line may break between its pieces."""

    @abstractmethod
    def format_subscript(self, base: str, subscript: str) -> str: ...

    @abstractmethod
    def format_stacked_fraction(self, numerator: str, denominator: str) -> str: ...

    @abstractmethod
    def format_delimited(self, opening: str, inside: str, closing: str) -> str: ...

    @abstractmethod
    def join_with_separator(self, mark: str, items: Sequence[str]) -> str: ...

    def format_labelled(self, label: str, formula: str) -> str:
        return self.join_parts([self.format_text(f"({label})  "), formula])

    def format_vector(self, entries: Sequence[str]) -> str:
        return self.format_brackets(self.format_list(entries))

    def format_matrix(self, rows: Sequence[Sequence[str]]) -> str:
        """A large matrix is a list of rows, so that a line can break inside it."""
        is_narrow = all(len(row) + sum(map(self.estimate_width, row)) <= MAX_UNBROKEN_WIDTH for row in rows)
        is_small = len(rows) <= _MAX_MATRIX_SIDE and len(rows[0]) <= _MAX_MATRIX_SIDE
        return self.format_grid(rows) if is_narrow and is_small else super().format_matrix(rows)

    @abstractmethod
    def format_grid(self, rows: Sequence[Sequence[str]]) -> str:
        """Format a matrix in two dimensions."""

    def format_name(self, name: str) -> str:
        """x1 and x_1 get a subscript, and mu becomes μ, unless another name looks like that already."""
        parts = _SUBSCRIPTED.fullmatch(name)
        stem = parts["stem"] if parts else name
        styled = self.format_letters(GREEK_NAMES.get(stem) or _GREEK_ALIASES.get(stem, stem))
        if parts:
            subscript = (
                self.format_integer(parts["digits"]) if parts["digits"] else self.format_letters(parts["letter"])
            )
            base, styled = styled, self.format_subscript(styled, subscript)
            self._subscripted[styled] = [base, subscript]
        return (
            styled
            if self._owners.setdefault(styled, name) == name
            else self.format_delimited("“", self.format_letters(name), "”")
        )

    def format_indexed(self, base: str, indices: Sequence[str]) -> str:
        stem, *subscript = self._subscripted.get(base, [base])
        styled, entry = self.format_subscript(stem, self.format_list([*subscript, *indices])), (base, *indices)
        is_unique = self._owners.setdefault(styled, entry) == entry
        return styled if is_unique else self.format_application(base, self.format_list(indices))

    def format_shape(self, name: str, sets: Sequence[str]) -> str:
        axes = self.format_operator("×").join(sets)
        return self.join_parts([name, self.format_operator("∈"), self.format_power(self.format_letters("ℝ"), axes)])

    def format_list(self, items: Sequence[str]) -> str:
        # With a comma, "N, X ∈ ℝⁿ" would say that N is a vector.
        reals = self.format_letters("ℝ")
        return self.join_with_separator(";" if any(reals in item for item in items) else ",", items)

    def format_integer(self, digits: str) -> str:
        size = len(digits) if len(digits) <= MAX_UNBROKEN_WIDTH else _DIGITS_PER_CHUNK
        return self.format_digit_chunks([digits[start : start + size] for start in range(0, len(digits), size)])

    def format_fraction(self, numerator: str, denominator: str) -> str:
        if max(self.estimate_width(numerator), self.estimate_width(denominator)) <= MAX_UNBROKEN_WIDTH:
            return self.format_stacked_fraction(numerator, denominator)
        parts = [self.format_brackets(numerator), self.format_operator("/"), self.format_brackets(denominator)]
        return self.format_brackets(self.join_parts(parts))

    def format_brackets(self, inside: str) -> str:
        return self.format_delimited("(", inside, ")")

    def format_inner_product(self, left: str, right: str) -> str:
        return self.format_delimited("⟨", self.format_list([left, right]), "⟩")

    def format_norm(self, inside: str) -> str:
        return self.format_delimited("‖", inside, "‖")

    def format_indicator(self, condition: str) -> str:
        return self.format_delimited("[", condition, "]")

    def format_application(self, operator: str, argument: str) -> str:
        return self.join_parts([operator, self.format_delimited("[", argument, "]")])
