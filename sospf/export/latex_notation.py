"""Formulas in LaTeX's math mode: ASCII, with amsmath and amssymb alone, and able to break across lines."""

import re
import unicodedata
from collections.abc import Sequence

from sospf.export.typeset import GREEK_NAMES, MAX_UNBROKEN_WIDTH, TypesetNotation
from sospf.language.notation import OutlineEntry

_COMMANDS = {letter: name for name, letter in GREEK_NAMES.items()} | {
    "ε": "varepsilon", "ϵ": "epsilon", "φ": "varphi", "ϕ": "phi", "ϑ": "vartheta", "ϖ": "varpi", "ϱ": "varrho",
    "ς": "varsigma", "ℓ": "ell", "ℏ": "hbar", "×": "times",
}  # fmt: skip
_ACCENTS = {
    "\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0306": "breve",
    "\u0307": "dot", "\u0308": "ddot", "\u030c": "check", "\u20d7": "vec",
}  # fmt: skip
_ALPHABETS = {"BOLD": "mathbf", "SCRIPT": "mathcal", "DOUBLE-STRUCK": "mathbb"}
_SIGNS = {"!=": r"\ne", ">=": r"\ge", "<=": r"\le", "⊗": r"\otimes", "∈": r"\in", "×": r"\times", "/": r"/\allowbreak"}
_FENCES = {"⟨": r"\langle", "⟩": r"\rangle", "‖": r"\|", "“": r"\text{``}", "”": r"\text{''}"}
_TIMES = r"\, "
_PLAIN_WORD = re.compile(r"[A-Za-z0-9.,:;()'-]+")
_PLAIN_PHRASE = re.compile(r"[A-Za-z0-9.,:;()'ö_ -]{1,60}")
_MAX_DISPLAY_WIDTH = 65  # in characters, for the text width of the preamble
_MARKUP = re.compile(r"\\(?:bigg?[lr]|allowbreak|[td]frac|math[a-z]+|text|,)|[{}^_ ]")


class LatexNotation(TypesetNotation):
    """Brackets are never \\left and \\right, between which TeX cannot break a line."""

    def format_letters(self, text: str) -> str:
        glyphs: list[str] = []
        for character in text:
            if character in _ACCENTS and glyphs:
                glyphs[-1] = rf"\{_ACCENTS[character]}{{{glyphs[-1]}}}"
            else:
                glyphs.append(_format_glyph(character))
        if len(glyphs) == 1:
            return glyphs[0]
        return r"\allowbreak ".join(rf"\mathit{{{''.join(glyphs[k : k + 30])}}}" for k in range(0, len(glyphs), 30))

    def format_digit_chunks(self, pieces: Sequence[str]) -> str:
        return r"\allowbreak ".join(pieces)

    def format_subscript(self, base: str, subscript: str) -> str:
        subscript = subscript.replace(r"\allowbreak ", "")
        return f"{{{base}}}_{{{subscript}}}" if "_{" in base else f"{base}_{{{subscript}}}"

    def add_primes(self, name: str, count: int) -> str:
        return name + "'" * count

    def format_stacked_fraction(self, numerator: str, denominator: str) -> str:
        return rf"\{'t' if (numerator + denominator).isdigit() else 'd'}frac{{{numerator}}}{{{denominator}}}"

    def format_grid(self, rows: Sequence[Sequence[str]]) -> str:
        return r"\begin{pmatrix} " + r" \\ ".join(" & ".join(row) for row in rows) + r" \end{pmatrix}"

    def format_phrase(self, text: str) -> str:
        if not _PLAIN_PHRASE.fullmatch(text):
            return self.format_text(text)
        return rf"\text{{{text.replace('ö', r'\"o').replace('_', r'\_')}}}"

    def format_labelled(self, label: str, formula: str) -> str:
        return rf"{self.format_phrase(f'({label})')}\quad {formula}"

    def format_outline(self, entries: Sequence[OutlineEntry]) -> str:
        """Use one align* for each step. It cannot break a line, so a step with a wide term becomes a list."""
        blocks = []
        for entry in entries:
            parts = [entry.start, *(part for link in entry.links for part in link[1:])]
            is_narrow = max(map(self._estimate_display_width, parts)) <= _MAX_DISPLAY_WIDTH
            blocks.append(self._format_aligned(entry) if is_narrow else super().format_outline([entry]))
        return "\n".join(blocks)

    def _format_aligned(self, entry: OutlineEntry) -> str:
        """Put the start beside the first link, and the reasons beside their links, as far as the widths allow."""
        measure, links = self._estimate_display_width, entry.links
        remarks = [r"\quad ".join(filter(None, [link.condition, link.reasons])) for link in links]
        term_width, start_width = max(measure(link.term) for link in links), measure(entry.start)
        line_width = max(measure(link.term) + measure(remark) for link, remark in zip(links, remarks, strict=True))
        is_beside = start_width + min(line_width, term_width + _MAX_DISPLAY_WIDTH // 4) <= _MAX_DISPLAY_WIDTH - 4
        is_beside &= start_width + max(map(measure, remarks)) <= _MAX_DISPLAY_WIDTH - 8
        available_width = _MAX_DISPLAY_WIDTH - 4 - start_width * is_beside
        has_column = term_width + max(map(measure, remarks)) + 4 <= available_width
        lines = [] if is_beside else [f"&{entry.start}"]
        for link, remark in zip(links, remarks, strict=True):
            line = ("" if lines else f"{entry.start} ") + "&" + r"\quad" * (not is_beside)
            line += self.format_operator(link.relation) + link.term
            if remark and not has_column and measure(link.term) + measure(remark) + 8 > available_width:
                lines += [line, rf"&\qquad\quad {remark}"]
            else:
                lines.append(line + (remark and (" && " if has_column else r" \qquad ") + remark))
        tag = rf" \tag{{${self.format_phrase(entry.label)}$}}" if entry.label else ""
        body = " \\\\\n".join(lines).replace(r"\allowbreak ", "")
        body = re.sub(r"(?:\\text\{[^{}]*\})+", lambda run: run[0].replace(r"}\text{", ""), body)
        body = re.sub(r"\\big([lr])", r"\\Big\1", body)  # A sum is taller in a display.
        return "\n".join([r"\begin{align*}", body + tag, r"\end{align*}"])

    def _estimate_display_width(self, typeset: str) -> int:
        """Like `estimate_width`, but scripts are small, limits stand below a sum, and fractions are stacked."""
        typeset = re.sub(r"\\sum_\{[^{}]*\}", "xxx", typeset)
        typeset = re.sub(r"[_^]\{([^{}]*)\}", lambda script: "x" * ((self.estimate_width(script[1]) + 1) // 2), typeset)
        spaces = sum(text.count(" ") for text in re.findall(r"\\text\{[^{}]*\}", typeset))
        return self.estimate_width(typeset) + spaces + len(re.findall(r" [-+=] |\\bigg[lr]", typeset))

    def format_delimited(self, opening: str, inside: str, closing: str) -> str:
        size = r"\bigg" if r"\dfrac" in inside else r"\big" if r"\sum" in inside or r"\tfrac" in inside else ""
        left, right = (size + "l", size + "r") if size else ("", "")
        return f"{left}{_FENCES.get(opening, opening)} {inside} {right}{_FENCES.get(closing, closing)}"

    def estimate_width(self, typeset: str) -> int:
        return len(re.sub(r"\\[A-Za-z]+", "x", _MARKUP.sub("", typeset)))

    def format_text(self, text: str) -> str:
        def format_word(match: re.Match[str]) -> str:
            plain = _PLAIN_WORD.fullmatch(match[0])
            return (
                rf"\text{{{match[0]}}}"
                if plain
                else r"\ \allowbreak "
                if match[0] == " "
                else self.format_letters(match[0])
            )

        return re.sub(rf"{_PLAIN_WORD.pattern}|.", format_word, text, flags=re.DOTALL)

    def format_operator(self, sign: str) -> str:
        return f" {_SIGNS.get(sign, sign)} "

    def format_product_sign(self, before_digit: bool) -> str:
        return r" \cdot " if before_digit else _TIMES

    def join_parts(self, parts: Sequence[str]) -> str:
        # TeX breaks after operators only, and a wide product has none.
        product = "".join(parts)
        if _TIMES in parts and self.estimate_width(product) > MAX_UNBROKEN_WIDTH / 2:
            return "".join(part + r"\allowbreak " * (part == _TIMES) for part in parts)
        return product

    def join_with_separator(self, mark: str, items: Sequence[str]) -> str:
        return rf"{mark} \allowbreak ".join(items)

    def format_power(self, base: str, exponent: str) -> str:
        return f"{base}^{{{exponent}}}"

    def format_root(self, radicand: str, order: int) -> str:
        return rf"\sqrt{{{radicand}}}" if order == 2 else rf"\sqrt[{order}]{{{radicand}}}"

    def format_absolute_value(self, inside: str) -> str:
        return rf"\lvert {inside} \rvert "

    def format_function(self, name: str, arguments: Sequence[str]) -> str:
        return f"\\{name}{self.format_brackets(self.format_list(arguments))}"

    def format_connective(self, word: str) -> str:
        return rf" \l{word} "

    def format_summation(self, ranges: Sequence[str], body: str) -> str:
        return rf"\sum_{{{', '.join(ranges)}}} {body}"

    def format_expectation_name(self, name: str) -> str:
        letters = r"\mathbb{E}" if name == "E" else self.format_letters(name)
        return rf"\widetilde{{{letters}}}"

    def format_rows(self, rows: Sequence[tuple[str, str]]) -> str:
        items: list[str] = []
        for label, body in rows:
            # A leading sign is spaced as a binary one only with something before it.
            line = "$" + re.sub(r"^(\\ \\allowbreak )+", "{}", body) + "$"
            if label or not items:
                items.append(rf"\item[{{{label and f'${label}$'}}}] {line}")
            else:
                items[-1] += f"\n\n{line}"
        margin = 1 + max(self.estimate_width(label) for label, _ in rows) / 2
        shape = (
            rf"\leftmargin={margin + 3:g}em \labelwidth={margin:g}em \itemindent=-2em \listparindent=-2em \parsep=2pt"
        )
        spacing = r"\rightskip=0pt plus 1fil \itemsep=3pt \lineskip=3pt \lineskiplimit=3pt"
        return "\n".join([rf"\begin{{list}}{{}}{{{shape}}}", spacing, *items, r"\end{list}"])


def _format_glyph(character: str) -> str:
    """What has no glyph in the standard fonts is written as its code point, so that it stays distinct."""
    if character.isascii() and character.isalnum():
        return character
    if character == "_":
        return r"\_"
    if character in _COMMANDS:
        return f"{{\\{_COMMANDS[character]}}}"
    parts = unicodedata.normalize("NFD", character)
    if parts[1:] in _ACCENTS:
        return rf"\{_ACCENTS[parts[1:]]}{{{_format_glyph(parts[0])}}}"
    styled = re.fullmatch(r"(?:MATHEMATICAL )?(\S+) CAPITAL ([A-Z])", unicodedata.name(character, ""))
    if styled and styled[1] in _ALPHABETS:
        return rf"\{_ALPHABETS[styled[1]]}{{{styled[2]}}}"
    return rf"\texttt{{[U+{ord(character):04X}]}}"
