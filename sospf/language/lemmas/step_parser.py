"""Parse the declarations, steps and reasons of a lemma file."""

import re
from dataclasses import dataclass, field
from typing import Any

from sospf.kernel import Exponent, Formula, Index, Symbol, Term

from ..functions import all_of
from ..parser import RELATIONS
from ..tensors import Tensor
from . import array_builder
from .array_builder import ArrayOperand, to_array, to_scalar
from .scope import get_expectation_name
from .statements import LABEL, FileSource
from .tensor_parser import TensorParser

_LABEL = re.compile(rf"(?!for ?all\b)(?:({LABEL})|\(({LABEL})\))\s*+:")
_REASON_NAME = re.compile(rf"\(({LABEL})\)|({LABEL}(?:[-–](?=[^\W\d]){LABEL})?)\u0303?")
_REASONS = re.compile(r"[\w)\]}‖|⟩⁰-⁹²³]\s++by +(?!and\b|or\b)[\w(]")
_ARGUMENT_NAME = re.compile(r"[^=,()\s]++\s*+=(?!=)")
_EXPECTATION = re.compile(r"(\S++) +is a pseudo-expectation of degree\b")
_MINIMUM = re.compile(r"(?:is an integer\s*+)?(?:>=|≥|\\geq?)\s*+([0-9]{1,3})\b")


@dataclass(frozen=True, eq=False)
class Reason:
    """One citation after `by`.

    Attributes
    ----------
    kind : str
        "name" for a label, a lemma or a library fact; "power", "product" or "expect" for an operation on `parts`.
    arguments : tuple of Tensor
        The positional arguments of a name, or the exponent of a power.
    values : dict
        The keyword arguments of a name: arrays, or names of indices.
    """

    kind: str
    source: FileSource
    position: int
    name: str = ""
    parts: tuple[Reason, ...] = ()
    arguments: tuple[Tensor, ...] = ()
    values: dict[str, Tensor | str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Link:
    """One relation of a step, which begins at `position` of the step's source. `reasons` is None without `by`."""

    formula: Formula
    position: int
    reasons: tuple[Reason, ...] | None


@dataclass(frozen=True, eq=False)
class FileStep:
    """A `have`, `suppose` or `prove` statement. `formula` joins the ends of `links`, and has the quantifier."""

    keyword: str
    label: str
    source: FileSource
    formula: Formula
    links: tuple[Link, ...]


class StepParser(TensorParser):
    source: FileSource

    def parse_label(self) -> str:
        match = self._consume_text(_LABEL)
        return match[1] or match[2] if match else ""

    def parse_sets(self) -> None:
        while True:
            if (name := self._parse_name()) not in self.scope.sets:
                self.scope.sets.append(self._build_at(self.tokens.previous_end - 1, Symbol, "x", (name,)).sets[0])
            if not self._continues_list():
                return

    def parse_indices(self) -> None:
        start = self.tokens.start
        if not all(isinstance(binder, Index) for binder in self._parse_binders()):
            self._raise_error("give each index its set, as in `indices i, j in n`", start)
        self._expect_token("end", "a comma")

    def parse_symbols(self, are_parameters: bool) -> None:
        start = self.tokens.start
        for symbol in self._parse_symbol_list(are_parameters):
            self._build_at(start, self.scope.declare_value, symbol.name, symbol)

    def _parse_symbol_list(self, are_parameters: bool) -> list[Symbol]:
        start, binders = self.tokens.start, self._parse_binders(are_parameters)
        self._expect_token("end", "a comma. A shape lists index sets, as in X[n,d]")
        if any(isinstance(binder, Index) for binder in binders):
            self._raise_error("write the shape in brackets, as in x[n], or as x in R^n", start)
        return binders  # type: ignore[return-value]

    def parse_exponents(self) -> None:
        while True:
            start, name = self.tokens.start, self._parse_name()
            minimum = int(match[1]) if (match := self._consume_text(_MINIMUM)) else 1
            self._build_at(start, self.scope.declare_value, name, self._build_at(start, Exponent, name, minimum))
            if not self._continues_list():
                return

    def _continues_list(self) -> bool:
        is_last = self.tokens.kind == "end"
        self._expect_token("end" if is_last else ",", "a comma")
        return not is_last

    def parse_definition(self) -> tuple[str, ArrayOperand]:
        """Parse `name = value` or `name[i] = entry`, and declare the name."""
        start = self.tokens.start
        with self.scope.restore_indices():
            name, indices = self._parse_defined_name()
            self._expect_token("=", "=")
            self.infers_indices = bool(indices)
            known = set(self.scope.indices)
            value: ArrayOperand = self._parse_sum()
            self._expect_token("end", "an operator")
            for other in sorted(self.scope.indices.keys() - known - set(indices)):
                self._raise_error(f"the index {other} is not among those of {name}", start)
            if indices:
                bound = [self._get_index(index, None, start) for index in indices]
                value = self._build_at(start, array_builder.build_family, bound, value)
        self._build_at(start, self.scope.declare_value, name, value)
        return name, value

    def parse_expectation_header(self) -> tuple[str, Any, list[Symbol]] | None:
        """Parse `Ẽ is a pseudo-expectation of degree D in x, y`, if that is what follows."""
        start = self.tokens.start
        if not (match := self._consume_text(_EXPECTATION)):
            return None
        degree = self._parse_scalar()
        if self.tokens.lexeme != "in":
            self._raise_unexpected("`in` and the variables")
        self.tokens.read_next()
        symbols = []
        for symbol in self._parse_symbol_list(False) if self.tokens.kind != "end" else ():
            known = self._build_at(start, self.scope.values.find_value, symbol.name)
            if isinstance(known, Symbol) and (known == symbol or not symbol.sets):
                symbol = known
            else:
                self._build_at(start, self.scope.declare_value, symbol.name, symbol)
            symbols.append(symbol)
        value = degree.expanded.value
        return self.read_expectation_name(match[1], start), int(value) if value and value.q == 1 else degree, symbols

    def read_expectation_name(self, spelling: str, position: int) -> str:
        return get_expectation_name(self._normalize_name(spelling, position))

    def parse_step(self, keyword: str) -> FileStep:
        """Parse `label: for all ...: a <= b by reasons <= c by reasons`."""
        tokens, label, links = self.tokens, self.parse_label(), list[Link]()
        with self._parse_quantifier() as quantify:
            start = tokens.start
            if keyword == "prove" and not _REASONS.search(tokens.text, start):
                goal = quantify(self._build_at(start, all_of, *self.parse_formulas()))
                return FileStep(keyword, label, self.source, goal, (Link(goal, start, None),))
            first = left = self._parse_sum()
            if order := self._parse_semidefinite_chain(first, start):
                if len(order) > 1:
                    self._raise_error("a step takes one semidefinite relation", start)
                links.append(Link(order[0], start, self._parse_reasons()))
            relations = list[str]()
            while tokens.kind in RELATIONS and not order:
                position, relation = tokens.start, tokens.kind
                if {relation[0], *(earlier[0] for earlier in relations)} >= {"<", ">"}:
                    self._raise_error("the relations of a chain must all point one way")
                tokens.read_next()
                right = self._parse_sum()
                formula = self._build_at(position, array_builder.build_formula, left, relation, right)
                links.append(Link(formula, position, self._parse_reasons()))
                left = right
                relations.append(relation)
            if not links:
                self._raise_unexpected("a relation, such as >= 0")
            self._expect_token("end", "an operator, a relation or `by`")
            if len(links) == 1:
                return FileStep(keyword, label, self.source, quantify(links[0].formula), tuple(links))
            if keyword == "suppose" or "!=" in relations or any(link.formula.quantified for link in links):
                self._raise_error("a chain follows have or prove, and relates scalars by =, <=, <, >= or >", start)
            relation = next(sign for sign in ("<", ">", "<=", ">=", "=") if sign in relations)
            formula = self._build_at(start, array_builder.build_formula, first, relation, left)
            return FileStep(keyword, label, self.source, quantify(formula), tuple(links))

    def _parse_reasons(self) -> tuple[Reason, ...] | None:
        tokens, reasons = self.tokens, list[Reason]()
        if tokens.lexeme != "by":
            return None
        with self.scope.restore_indices():
            self.infers_indices = True
            while not reasons or tokens.kind == "," or tokens.lexeme == "and":
                tokens.read_next()
                reasons.append(self._parse_reason())
            self.infers_indices = False
        return tuple(reasons)

    def _parse_reason(self) -> Reason:
        tokens, start, factors = self.tokens, self.tokens.start, list[Reason]()
        while not factors or (tokens.kind == "*" and self._consume_token()):
            factors.append(self._parse_citation())
            if tokens.kind in ("^", "raised"):
                exponent = self._build_at(start, to_array, self._parse_exponent()[0])
                factors[-1] = Reason("power", self.source, start, parts=(factors[-1],), arguments=(exponent,))
        return factors[0] if len(factors) == 1 else Reason("product", self.source, start, parts=tuple(factors))

    def _parse_citation(self) -> Reason:
        tokens, start = self.tokens, self.tokens.start
        operator = tokens.lexeme.partition("[")[0] if tokens.kind == "name" else ""
        if operator and tokens.text.startswith("[", start + len(operator)):
            if (name := self.read_expectation_name(operator, start)) not in self.scope.expectations:
                self._raise_error(f"{operator} is not a pseudo-expectation. To substitute, write {operator}(v = u)")
            tokens.seek_to(start + len(operator) + 1)
            with self._enter_brackets():
                inside = self._parse_reason()
            self._expect_token("]", "]")
            return Reason("expect", self.source, start, name, (inside,))
        if not (match := self._consume_text(_REASON_NAME)):
            self._raise_unexpected("the name of a hypothesis, a step or a fact")
        arguments, values = list[Tensor](), dict[str, Tensor | str]()
        if tokens.kind == "(":
            while not (arguments or values) or tokens.kind == ",":
                tokens.read_next()
                if self._match_text(_ARGUMENT_NAME):
                    key = self._parse_name()
                    self._expect_token("=", "=")
                    values[key] = self._parse_argument_value()
                else:
                    arguments.append(self._build_at(tokens.start, to_array, self._parse_sum()))
            self._expect_token(")", "an operator, a comma or )")
        return Reason("name", self.source, start, match[1] or match[2], (), tuple(arguments), values)

    def _parse_argument_value(self) -> Tensor | str:
        """Parse an array, or the name of an index."""
        tokens = self.tokens
        is_bare_name = tokens.kind == "name" and self._peek_text().lstrip().startswith((",", ")"))
        if is_bare_name and self.scope.is_known_index(tokens.lexeme) and self._find_value(tokens.lexeme) is None:
            return self._parse_name()
        return self._build_at(tokens.start, to_array, self._parse_sum())

    def parse_objective(self) -> Term:
        objective = self._build_at(self.tokens.start, to_scalar, self._parse_sum())
        self._expect_token("end", "an operator")
        return objective
