"""The syntax of each construct in plain text. term_printer.py inserts the brackets for every notation."""

from collections.abc import Sequence
from string.templatelib import Template
from typing import NamedTuple


class OutlineLink(NamedTuple):
    """One relation of a step. All but `relation` is formatted, and `reasons` and `condition` may be empty."""

    relation: str
    term: str
    reasons: str
    condition: str


class OutlineEntry(NamedTuple):
    """One step of an outline, with its raw `label`, which may be empty, and its formatted first term."""

    label: str
    start: str
    links: Sequence[OutlineLink]


_MAX_OUTLINE_LINE_LENGTH = 100


class Notation:
    """Plain text, which the parser reads back. Subclasses produce LaTeX and MathML.

    `format_integer`, `format_name`, `format_text` and `format_operator` take raw text, and must escape it.
    The other methods take formatted text.
    """

    # Whether a fraction is set vertically, so that its operands need no brackets.
    stacks_fractions = False

    def format_integer(self, digits: str) -> str:
        return digits

    def format_name(self, name: str) -> str:
        """Format an identifier that has no index."""
        return name

    def format_text(self, text: str) -> str:
        return text

    def format_operator(self, sign: str) -> str:
        """Format `sign`, one of + - >= > <= < = != ⊗ ∈, with the space around it."""
        return sign if sign in "⊗∈" else f" {sign} "

    def format_product_sign(self, before_digit: bool) -> str:
        """Return the separator of two factors, which must be visible if `before_digit`."""
        return "*"

    def join_parts(self, parts: Sequence[str]) -> str:
        """Concatenate `parts` into one group."""
        return "".join(parts)

    def format_infix(self, left: str, sign: str, right: str) -> str:
        """Join the formatted operands `left` and `right` with the operator `sign`."""
        return self.join_parts([left, self.format_operator(sign), right])

    def format_template(self, template: Template) -> str:
        """Format the literal parts of `template` as text. Its interpolations must be formatted already."""
        return self.join_parts([self.format_text(part) if isinstance(part, str) else part.value for part in template])

    def format_list(self, items: Sequence[str]) -> str:
        return ", ".join(items)

    def format_negation(self, operand: str) -> str:
        return f"-{operand}"

    def format_brackets(self, inside: str) -> str:
        return f"({inside})"

    def format_indexed(self, base: str, indices: Sequence[str]) -> str:
        return f"{base}[{','.join(indices)}]"

    def add_primes(self, name: str, count: int) -> str:
        return self.join_parts([name, self.format_text("'" * count)])

    def format_shape(self, name: str, sets: Sequence[str]) -> str:
        """Format the symbol `name` with the `sets` that its indices range over."""
        return self.format_indexed(name, sets)

    def format_power(self, base: str, exponent: str) -> str:
        return f"{base}^{exponent}"

    def format_fraction(self, numerator: str, denominator: str) -> str:
        return f"{numerator}/{denominator}"

    def format_summation(self, ranges: Sequence[str], body: str) -> str:
        """Format the sum of `body` over `ranges`, each of the form `i∈n`."""
        return f"Σ_{{{','.join(ranges)}}} {body}"

    def format_inner_product(self, left: str, right: str) -> str:
        return f"⟨{left}, {right}⟩"

    def format_norm(self, inside: str) -> str:
        return f"‖{inside}‖"

    def format_root(self, radicand: str, order: int) -> str:
        return f"sqrt({radicand})" if order == 2 else f"({radicand})^(1/{order})"

    def format_absolute_value(self, inside: str) -> str:
        return f"abs({inside})"

    def format_function(self, name: str, arguments: Sequence[str]) -> str:
        """Format the function `name`, which is raw text, at `arguments`."""
        return self.join_parts([self.format_text(name), self.format_brackets(self.format_list(arguments))])

    def format_connective(self, word: str) -> str:
        """Format `word`, one of and, or and not, with the space around it."""
        return self.format_text("not " if word == "not" else f" {word} ")

    def format_indicator(self, condition: str) -> str:
        """Format the value that is 1 if `condition` holds, else 0."""
        return f"[{condition}]"

    def format_expectation_name(self, name: str) -> str:
        """Format the name of a pseudo-expectation."""
        return "Ẽ" if name == "E" else f"{name}\u0303"

    def format_application(self, operator: str, argument: str) -> str:
        """Format `operator` applied to `argument`, as in Ẽ[f]."""
        return f"{operator}[{argument}]"

    def format_phrase(self, text: str) -> str:
        """Format the raw `text` of a reason. A line need not break inside it."""
        return self.format_text(text)

    def format_labelled(self, label: str, formula: str) -> str:
        """Format a hypothesis with its raw `label`."""
        return f"{label}: {formula}"

    def format_vector(self, entries: Sequence[str]) -> str:
        return f"[{self.format_list(entries)}]"

    def format_matrix(self, rows: Sequence[Sequence[str]]) -> str:
        return self.format_vector([self.format_vector(row) for row in rows])

    def estimate_width(self, typeset: str) -> int:
        """Estimate the rendered width of `typeset`, in characters."""
        return len(typeset)

    def format_outline(self, entries: Sequence[OutlineEntry]) -> str:
        """Format the steps of an outline. The relations of a chain stand below one another."""
        rows, indent = [], self.format_text("  ")
        for label, start, links in entries:
            lines = []
            for relation, term, reasons, condition in links:
                remarks = [self.format_text("   ") + remark for remark in (condition, reasons) if remark]
                lines.append(self.join_parts([self.format_operator(relation), term, *remarks]))
            is_short = len(lines) == 1 and self.estimate_width(start + lines[0]) <= _MAX_OUTLINE_LINE_LENGTH
            rows.append((self.format_text(label and f"({label})"), self.join_parts([start, *lines[:is_short]])))
            rows += [(self.format_text(""), self.join_parts([indent, line])) for line in lines[is_short:]]
        return self.format_rows(rows)

    def format_rows(self, rows: Sequence[tuple[str, str]]) -> str:
        """Format (label, body) pairs as aligned lines. A label is formatted text, and may be empty."""
        width = max(len(label) for label, _ in rows)
        return "\n".join(f"{label:{width}}  {body}" if width else body for label, body in rows)


TEXT = Notation()
