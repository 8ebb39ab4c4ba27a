"""A comparison key for names that a reader may take for the same variable."""

import re
import unicodedata

# Only letters with identical glyphs. Unicode's confusables data also pairs α with a, ν with v and ρ with p, which
# mathematics uses side by side.
_HOMOGLYPHS = str.maketrans(
    "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧοϳ"  # Greek
    "АВЕЅІЈКМНОРСТХУаеѕіјорсухһԁ"  # Cyrillic
    "ГПФɑɛɡɸ",  # Cyrillic and phonetic
    "ABEZHIKMNOPTYXojABESIJKMHOPCTXYaesijopcyxhdΓΠΦαεgφ",
)
_GREEK_NAMES = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_GREEK_NAMES |= {letter.upper(): name.capitalize() for letter, name in _GREEK_NAMES.items()}
GREEK_LETTERS = {name: letter for letter, name in _GREEK_NAMES.items()}
_LETTER_RUN = re.compile(r"[^\W\d_]+")
_LATEX_VARIANT = re.compile(r"\Avar(?=(?:epsilon|phi|theta|rho)\Z)")
_DIGIT_SUBSCRIPT = re.compile(r"(?<=[^\W\d_])_(?=[0-9])")
_LETTER_SUBSCRIPT = re.compile("_?([\u2090-\u209c\u1d62-\u1d6a\u2c7c]+)")


def normalize_spelling(name: str) -> str:
    """Equal for ϵ, ε and epsilon; for ℓ and l; for x1 and x_1; for xᵢ and x_i; for Latin and Cyrillic x."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", _LETTER_SUBSCRIPT.sub(r"_\1", name)).translate(_HOMOGLYPHS)
    name = _LETTER_RUN.sub(lambda run: _GREEK_NAMES.get(run[0]) or _LATEX_VARIANT.sub("", run[0]), name)
    return _DIGIT_SUBSCRIPT.sub("", name)
