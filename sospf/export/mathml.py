"""Formulas as MathML Core, which browsers set with no script and no download."""

import re
from collections.abc import Sequence
from html import escape

from sospf.export.typeset import MAX_UNBROKEN_WIDTH, TypesetNotation

# A browser never breaks a <math> element, so a wide formula is cut into several, at these marks.
_BREAK = "\n"
_SIGNS = {"!=": "≠", ">=": "≥", "<=": "≤", "-": "−"}
_PROSE = re.compile(r"<mtext>([^<]*)</mtext>")
_MARKUP = re.compile(r"<[^>]*>|\n")


def render_inline_math(formula: str) -> str:
    """HTML for what `MathmlNotation` wrote."""
    pieces = [(_PROSE.fullmatch(piece), piece) for piece in formula.split(_BREAK) if piece]
    return "".join(prose[1] if prose else f"<math>{piece}</math>" for prose, piece in pieces)


def _wrap_in_mrow(formula: str) -> str:
    return formula if formula.count("<") == 2 else f"<mrow>{formula.replace(_BREAK, '')}</mrow>"


class MathmlNotation(TypesetNotation):
    def format_letters(self, text: str) -> str:
        return f"<mi>{escape(text)}</mi>"

    def format_digit_chunks(self, pieces: Sequence[str]) -> str:
        return _BREAK.join(f"<mn>{piece}</mn>" for piece in pieces)

    def format_subscript(self, base: str, subscript: str) -> str:
        return f"<msub>{_wrap_in_mrow(base)}{_wrap_in_mrow(subscript)}</msub>"

    def format_stacked_fraction(self, numerator: str, denominator: str) -> str:
        size = "" if _MARKUP.sub("", numerator + denominator).isdigit() else ' displaystyle="true"'
        return f"<mfrac{size}>{_wrap_in_mrow(numerator)}{_wrap_in_mrow(denominator)}</mfrac>"

    def format_grid(self, rows: Sequence[Sequence[str]]) -> str:
        cells = ("".join(f"<mtd>{_wrap_in_mrow(entry)}</mtd>" for entry in row) for row in rows)
        return f"<mrow><mo>(</mo><mtable>{''.join(f'<mtr>{row}</mtr>' for row in cells)}</mtable><mo>)</mo></mrow>"

    def format_delimited(self, opening: str, inside: str, closing: str) -> str:
        if self.estimate_width(inside) <= MAX_UNBROKEN_WIDTH and "<mfrac" in inside:
            return _wrap_in_mrow(f'<mo form="prefix">{opening}</mo>{inside}<mo form="postfix">{closing}</mo>')
        return inside.join(f'<mo stretchy="false">{sign}</mo>' for sign in (opening, closing))

    def estimate_width(self, typeset: str) -> int:
        return len(_MARKUP.sub("", typeset))

    def format_text(self, text: str) -> str:
        return f"{_BREAK}<mtext>{escape(text.replace(_BREAK, ' '))}</mtext>{_BREAK}" if text else ""

    def format_operator(self, sign: str) -> str:
        return f"<mo>{escape(_SIGNS.get(sign, sign))}</mo>" + _BREAK * (sign not in "∈×")

    def format_product_sign(self, before_digit: bool) -> str:
        return self.format_operator("⋅") if before_digit else '<mspace width="0.12em"/>'

    def join_with_separator(self, mark: str, items: Sequence[str]) -> str:
        return f"<mo>{mark}</mo>{_BREAK}".join(items)

    def format_negation(self, operand: str) -> str:
        return f'<mo form="prefix">−</mo>{operand}'

    def format_power(self, base: str, exponent: str) -> str:
        # Only the last element carries the exponent, so that a line may still break inside brackets.
        start = base.rfind("<mo ") if base.endswith("</mo>") else base.rfind(_BREAK) + 1
        if base.startswith("<msub>", start) and base.endswith("</msub>"):
            inside = base[start + len("<msub>") : -len("</msub>")]
            return f"{base[:start]}<msubsup>{inside}{_wrap_in_mrow(exponent)}</msubsup>"
        return f"{base[:start]}<msup>{_wrap_in_mrow(base[start:])}{_wrap_in_mrow(exponent)}</msup>"

    def format_root(self, radicand: str, order: int) -> str:
        inside = _wrap_in_mrow(radicand)
        return f"<msqrt>{inside}</msqrt>" if order == 2 else f"<mroot>{inside}<mn>{order}</mn></mroot>"

    def format_absolute_value(self, inside: str) -> str:
        return self.format_delimited("|", inside, "|")

    def format_function(self, name: str, arguments: Sequence[str]) -> str:
        return self.format_letters(name) + self.format_brackets(self.format_list(arguments))

    def format_summation(self, ranges: Sequence[str], body: str) -> str:
        sigma = '<mo lspace="0" rspace="0" largeop="false">∑</mo>'
        return self.format_subscript(sigma, self.format_list(ranges)) + self.format_product_sign(False) + body

    def format_expectation_name(self, name: str) -> str:
        return f'<mover accent="true">{self.format_letters("𝔼" if name == "E" else name)}<mo>˜</mo></mover>'

    def format_rows(self, rows: Sequence[tuple[str, str]]) -> str:
        # The style is inline, since a notebook has no style sheet of ours.
        style = "display:grid;grid-template-columns:auto 1fr;gap:0.3em 1em;align-items:baseline;line-height:1.8"
        lines = "".join(
            f"<i>{render_inline_math(label)}</i><span>{render_inline_math(body)}</span>" for label, body in rows
        )
        return f'<div style="{style};white-space:pre-wrap">{lines}</div>'
