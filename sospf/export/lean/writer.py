"""The readable Lean theorem of a claim. It follows from theorems about `Expr`, which unfold to what it says."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from sospf.kernel import Formula, Symbol, Term, Theorem
from sospf.language.notation import Notation
from sospf.language.term_printer import Printer, compute_natural_sort_key

from .steps import Instance, Steps
from .terms import RELATIONS, Expressions, format_lean_list

# No keyword of Lean has this shape. Its names may hold Greek letters, but not λ, Π or Σ.
_PLAIN_NAME = re.compile(r"[A-Za-zα-κμ-ωΑ-ΟΡΤ-Ω][0-9_]*")
_SUBSCRIPTS = str.maketrans("0123456789,", "₀₁₂₃₄₅₆₇₈₉_")
_LINE_LENGTH = 120

# The declarations that go in the namespace Sospf, and the theorem that goes after it.
LeanTheorem = tuple[list[str], str]


class LeanNotation(Notation):
    def format_name(self, name: str) -> str:
        # This one would hide the namespace of the proof. No name of a user has a prime.
        name += "'" * (name == "Sospf")
        return name if _PLAIN_NAME.fullmatch(name) else f"«{name}»"

    def format_indexed(self, base: str, indices: Sequence[str]) -> str:
        position = ",".join(indices).translate(_SUBSCRIPTS)
        return f"{base[:-1]}{position}»" if base.endswith("»") else base + position

    def format_operator(self, sign: str) -> str:
        return super().format_operator({">=": "≥", "<=": "≤"}.get(sign, sign))

    def format_product_sign(self, before_digit: bool) -> str:
        return " * "

    def format_fraction(self, numerator: str, denominator: str) -> str:
        return f"{numerator} / {denominator}"


def format_ordered_field(name: str) -> str:
    classes = ("Field", "LE", "LT", "LawfulOrderLT", "IsLinearOrder", "OrderedRing")
    return f"{{{name} : Type u}} " + " ".join(f"[{cls} {name}]" for cls in classes)


def wrap_line(line: str, indent: str = "") -> str:
    if len(line) + len(indent) <= _LINE_LENGTH:
        return indent + line
    lines = textwrap.wrap(line, _LINE_LENGTH - len(indent) - 4, break_long_words=False, break_on_hyphens=False)
    return indent + f"\n{indent}    ".join(lines)


def sort_symbols(symbols: Iterable[Symbol]) -> list[Symbol]:
    return sorted(symbols, key=lambda symbol: compute_natural_sort_key(symbol.name))


class Writer:
    """Writes each formula twice from one text: for the reader, and through the macro `written` as an `Expr`."""

    def __init__(self, name: str, symbols: Iterable[Symbol], steps: Steps | None = None) -> None:
        self.name, self.printer = name, Printer(LeanNotation())
        self.steps = steps or Steps(Expressions())
        self.expressions, self._labels = self.steps.expressions, count(1)
        self._taken = set()
        for symbol in sort_symbols(symbols):
            self.expressions.get_variable_number(symbol)
            self._taken.add(self.printer.format_name(symbol.name))
        self.field = self.make_unused_name("K")

    def make_unused_name(self, name: str) -> str:
        return self.make_unused_name(name + "'") if {name, f"«{name}»"} & self._taken else name

    def make_label(self) -> str:
        """A name for the next hypothesis."""
        return self.make_unused_name(f"h{next(self._labels)}".translate(_SUBSCRIPTS))

    def format_extra_binders(self) -> list[str]:
        """The binders that the theorem has besides its numbers and its formulas."""
        return []

    def get_context_arguments(self, step: Theorem) -> list[str]:
        """The arguments that the step's theorem takes before its assumptions."""
        return []

    def convert_hypothesis(self, formula: Formula, proof: str) -> str:
        """Convert `proof` of the reader's `formula` to a proof of the relation between its sides."""
        return proof

    def convert_conclusion(self, formula: Formula, proof: str) -> str:
        """The converse of `convert_hypothesis`."""
        return proof

    def format_binder(self, symbols: Iterable[Symbol]) -> str:
        return f"{' '.join(self.printer.format_name(symbol.name) for symbol in symbols)} : {self.field}"

    def format_formula(self, formula: Formula) -> str:
        (left, right), relation = map(self.printer.format_term, (formula.left, formula.right)), formula.relation
        if not self._has_variable(formula.difference):
            # With no variable to tell it otherwise, Lean would take the numbers to be natural ones.
            left = f"({left} : {self.field})"
        elif relation != "=" and not self._has_variable(formula.left):
            left, relation, right = right, relation.replace(">", "<"), left
        bound = f"∀ {self.format_binder(formula.symbols)}, " if formula.symbols else ""
        return bound + left + self.printer.notation.format_operator(relation) + right

    def define_sides(self, formula: Formula, values: Mapping[Symbol, Term] | None = None) -> tuple[str, str, str]:
        """The relation and the two sides, with any values put for the free symbols."""
        left, right = self._define_expression(formula.left), self._define_expression(formula.right)
        if values:
            change = self.expressions.define_substitution(
                {s: self._define_expression(values[s]) for s in sort_symbols(formula.free_symbols)}
            )
            left, right = f"({left}.subst {change})", f"({right}.subst {change})"
        return RELATIONS[formula.relation], left, right

    def format_hypothesis(self, formula: Formula) -> str:
        bound = [self.expressions.get_variable_number(symbol) for symbol in formula.symbols]
        point = f"(table {format_lean_list(f'({k}, v{k})' for k in bound)} ρ)" if bound else "ρ"
        return "".join(f"∀ v{k} : K, " for k in bound) + self._format_holds_at(formula, point)

    def prove_instance(self, label: str, hypothesis: Formula, source: Instance) -> str:
        """A proof of an assumption of the steps, from the hypothesis that `format_hypothesis` states."""
        relation, left, right = self.define_sides(hypothesis)
        values = {symbol: self.expressions.encode_term(source.values[symbol]) for symbol in hypothesis.symbols}
        if values:
            change = self.expressions.define_substitution(values)
            left, right = f"({left}.subst {change})", f"({right}.subst {change})"
        point = {
            self.expressions.get_variable_number(symbol): f"(Expr.eval ρ {value})" for symbol, value in values.items()
        }
        proof = self._unfold_proof(hypothesis, point, f"({' '.join([label, *point.values()])})")
        return f"(By.restate (By.given ρ {relation} {left} {right} {proof}))"

    def declare_conclusion(
        self, binders: Sequence[str], formula: Formula, shown: str, values: Mapping[Symbol, Term] | None = None
    ) -> str:
        parts = self.define_sides(formula, values)
        return self._declare_theorem(binders, _format_relation(parts, "ρ"), format_conclusion(parts, shown))

    def declare_refutation(self, formula: Formula, contradiction: Theorem, values: Mapping[Symbol, Term]) -> str:
        parts = self.define_sides(formula, values)
        shown = f"{self.steps.translate_theorem(contradiction)} (By.restate (By.given ρ {' '.join(parts)} h))"
        return self._declare_theorem([], f"¬ {_format_relation(parts, 'ρ')}", f"fun h => By.impossible ({shown})")

    def apply_at_point(self, result: str, bound: Sequence[Symbol], free: Sequence[Symbol] = ()) -> str:
        """The result at the point that the reader's variables make."""
        point = format_lean_list(
            f"({self.expressions.get_variable_number(s)}, {self.printer.format_name(s.name)})" for s in (*free, *bound)
        )
        proof = f"Sospf.{self.name}.{result} {self._format_arguments(point)}"
        return f"fun ({self.format_binder(bound)}) => {proof}" if bound else proof

    def assemble_theorem(self, binders: Sequence[str], statement: Sequence[str], proof: str) -> LeanTheorem:
        head = [
            f"theorem {self.name} {format_ordered_field(self.field)}",
            *(wrap_line(binder, "    ") for binder in binders),
        ]
        theorem = "\n".join(head) + " :\n" + "\n".join(wrap_line(line, "    ") for line in statement)
        declarations = [f"namespace {self.name}", *self.expressions.declarations, f"end {self.name}"]
        return declarations, f"{theorem} :=\n{wrap_line(proof, '  ')}\n\n#print axioms {self.name}\n"

    def _has_variable(self, term: Term) -> bool:
        return bool(term.symbols)

    def _format_holds_at(self, formula: Formula, point: str) -> str:
        return _format_relation(self.define_sides(formula), point)

    def _unfold_proof(self, formula: Formula, values: Mapping[int, str], proof: str) -> str:
        """Convert a `proof` of `format_hypothesis(formula)` at `values` to one about `define_sides(formula)`."""
        return proof

    def _format_arguments(self, entries: str) -> str:
        return f"(Sospf.table {entries} fun _ => (0 : {self.field}))"

    def _define_expression(self, term: Term) -> str:
        return self._define_from_text(self.printer.format_term(term), term.symbols)

    def _define_from_text(self, text: str, symbols: Iterable[Symbol], others: Sequence[str] = ()) -> str:
        """The `Expr` of a text. Its variables are these symbols, and other names."""
        variables: list[Symbol | str] = [*sort_symbols(symbols), *others]
        names = format_lean_list(self.printer.format_name(v.name) if isinstance(v, Symbol) else v for v in variables)
        numbers = format_lean_list(str(self.expressions.get_variable_number(variable)) for variable in variables)
        return self.expressions.define_constant("Expr", f"written {names} {numbers} ({text})")

    def _declare_theorem(self, binders: Sequence[str], statement: str, proof: str) -> str:
        name = f"result{len(self.expressions.declarations)}"
        self.expressions.declarations.append(
            " ".join(["theorem", name, "(ρ : Nat → K)", *binders, ":", statement, ":=", proof])
        )
        return name


def format_conclusion(parts: tuple[str, str, str], shown: str) -> str:
    return f"By.conclude ρ {' '.join(parts)} (By.restate ({shown}))"


def _format_relation(parts: tuple[str, str, str], point: str) -> str:
    relation, left, right = parts
    return f"Rel.holds {relation} (Expr.eval {point} {left}) (Expr.eval {point} {right})"
