"""The tokenizer, and error messages with a source position."""

import re
import unicodedata
from dataclasses import dataclass

from sospf.kernel import InputError, Symbol

from .spellings import GREEK_LETTERS
from .term_builder import DECIMAL

# Each maps to one character, so that positions match the original text.
_LOOKALIKES = {
    "-": "−–‐‑－",
    "*": "·⋅×∗∙•＊",
    "/": "÷∕⁄",
    "+": "＋",
    "(": "（",
    ")": "）",
    " ": "\u200b\u2060\u2062\ufeff",
}
_LOOKALIKE_TO_ASCII = str.maketrans({other: plain for plain, others in _LOOKALIKES.items() for other in others})
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_SUPERSCRIPT_TO_ASCII = str.maketrans(_SUPERSCRIPTS + "⁻", "0123456789-")
_NAME_CHARACTERS = str.maketrans("₀₁₂₃₄₅₆₇₈₉\u00b5", "0123456789\u03bc")
_SYNONYMS = {
    **dict.fromkeys([">=", "≥", "⩾", "≧", r"\geqslant", r"\geq", r"\ge"], ">="),
    **dict.fromkeys(["<=", "≤", "⩽", "≦", r"\leqslant", r"\leq", r"\le"], "<="),
    **dict.fromkeys(["*", r"\cdot", r"\times"], "*"),
    **dict.fromkeys([",", ";", "&&", "&", "∧"], ","),
    **dict.fromkeys([r"\dfrac", r"\tfrac"], r"\frac"),
    r"\lt": "<",
    r"\gt": ">",
    "==": "=",
    "**": "^",
    **dict.fromkeys(["≠", r"\neq", r"\ne"], "!="),
}
_ACCENTS = {"hat": "\u0302", "tilde": "\u0303", "bar": "\u0304"}
_LATEX_LETTER = rf"\\(?:(?:var)?(?:{'|'.join(GREEK_LETTERS)})|ell)(?![a-zA-Z])"
_LATEX_BASE = rf"(?:{_LATEX_LETTER}|[^\W\d_]|\\mathbb\{{E\}})"
_LATEX_ACCENT = re.compile(rf"\\(?:wide)?(hat|tilde|bar)(?![a-zA-Z])\ *(\{{{_LATEX_BASE}\}}|{_LATEX_BASE})")
# White space, with LaTeX's commands for spacing and for the size of a bracket.
_SPACE = r"\s*+(?:(?:\\[,;!\ ]|\\(?:left|right|[bB]igg?[lr]?|q?quad|allowbreak|limits)(?![a-zA-Z]))\s*+)*+"
_TOKEN = re.compile(
    rf"""{_SPACE}(?:
        (?P<number>{DECIMAL})
      | (?P<name>(?:{_LATEX_LETTER}|{_LATEX_ACCENT.pattern})(?:_(?:\{{\w++\}}|[^\W_])?|[0-9]++)?
          | [^\W\d{_SUPERSCRIPTS}](?:[^\W{_SUPERSCRIPTS}]|[\u0300-\u036f])*+
                 (?:(?<=_)\{{\w++\}})?(?:\[\ *[0-9]++(?:\ *,\ *[0-9]++)*+\ *\])?)
      | (?P<raised>⁻?[{_SUPERSCRIPTS}]++)
      | (?P<sign>\\[a-zA-Z]++|\*\*|[<>=!]=|=[<>]|<>|&&|.)
      | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
_EXCERPT_LENGTH = 36


@dataclass(frozen=True)
class Source:
    """An input `text` with its `label` for error messages, such as "the goal" or "a.sos, line 3"."""

    text: str
    label: str

    def create_error(self, position: int, message: str, cls: type[InputError] = InputError) -> InputError:
        """Return an error of class `cls` with `message`, the label, the column of `position` and an excerpt."""
        start = max(position - _EXCERPT_LENGTH, 0)
        before = ("..." if start else "") + _mask_unprintable(self.text[start:position])
        after = _mask_unprintable(self.text[position : position + _EXCERPT_LENGTH].rstrip())
        more = "..." if position + _EXCERPT_LENGTH < len(self.text) else ""
        width = sum(not unicodedata.combining(character) for character in before)
        return cls(f"{self.label}, column {position + 1}: {message}\n  {before}{after}{more}\n  {' ' * width}^")


def _mask_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


class Tokenizer:
    """A cursor over `text`. `kind` is "number", "name", "raised" (superscript), "end", or a normalized operator."""

    end: int

    def __init__(self, text: str, position: int) -> None:
        self.text = text if text.isascii() else text.translate(_LOOKALIKE_TO_ASCII)
        self.seek_to(position)

    def read_next(self) -> None:
        match = _TOKEN.match(self.text, self.end)
        assert match is not None and match.lastgroup is not None
        kind = match.lastgroup
        self.lexeme, self.previous_end = match[kind], self.end
        self.start, self.end = match.span(kind)
        self.kind = _SYNONYMS.get(self.lexeme, self.lexeme) if kind == "sign" else kind
        if kind == "raised":
            self.lexeme = self.lexeme.translate(_SUPERSCRIPT_TO_ASCII)

    def seek_to(self, position: int) -> None:
        self.end = position
        self.read_next()


def normalize_variable_name(spelling: str) -> str:
    """Normalize `spelling`: x₁ is x1, x_{1} is x_1, and the micro sign is μ. Letters such as ϵ and ℓ are kept.

    A LaTeX letter loses its backslash, and an accent becomes a combining character.
    """
    if accented := _LATEX_ACCENT.match(spelling):
        letter = re.sub(r"\\mathbb|[{}\\]", "", accented[2])
        spelling = GREEK_LETTERS.get(letter, letter) + _ACCENTS[accented[1]] + spelling[accented.end() :]
    name = re.sub(r"[{}\\]|(?<=[\[,]) +| +(?=[\],])", "", spelling)
    if not name.isascii():
        if any(unicodedata.decomposition(character).startswith("<super>") for character in name):
            raise InputError("an exponent must be a number")
        name = unicodedata.normalize("NFC", name).translate(_NAME_CHARACTERS)
    return Symbol(name).name
