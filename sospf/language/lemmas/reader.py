"""Read a lemma file into its statement and its steps. Nothing is proved here, and nothing is run as code."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sospf.kernel import Expectation, Formula, Hypothesis, InputError, LimitError, Statement, Symbol, Term
from sospf.kernel.limits import check_limit, limit_work
from sospf.runtime.files import read_text

from ..ambiguity import NameUsage
from ..fact_forms import FACTS, find_fact_name
from ..limits import MAX_TEXT
from .scope import Scope
from .statements import FileStatement, iterate_statements
from .step_parser import FileStep, Reason, StepParser

MAX_FILES = 50
METHODS = ("divide", "cases", "induction")
_FILE_REFERENCE = re.compile(r"""\s*+(?:["“']([^"”'\n\0]++)["”']|([^\s"'\0]++))(?:\s++as\s++(\w{1,40}))?\s*+""")
_SATISFIES = re.compile(r"\s*+(\S++) +satisfies\b")
# These are read first, in file order, since a printed statement may apply Ẽ above the row that introduces it.
_DECLARATIONS = ("sets", "exponents", "parameters", "variables", "indices")


@dataclass(frozen=True, eq=False)
class LemmaSource:
    """All that a lemma is read from, so that a worker process reads the same one. Inline `text` has no `path`."""

    text: str
    path: Path | None = None
    given_texts: Sequence[str] = ()
    given_formulas: Sequence[Formula] = ()
    files: dict[Path, str] = field(default_factory=dict)


@dataclass(eq=False)
class LemmaFile:
    """The content of a lemma file.

    Attributes
    ----------
    labels : dict
        The formulas of each named hypothesis.
    definitions : dict
        The scalar terms that `let` names.
    steps : list of FileStep
        The `have` and `suppose` statements, in order.
    lemmas : dict
        The files that `use` names.
    """

    hypotheses: list[Hypothesis] = field(default_factory=list)
    labels: dict[str, list[Formula]] = field(default_factory=dict)
    expectations: dict[str, Expectation] = field(default_factory=dict)
    definitions: dict[str, Term] = field(default_factory=dict)
    steps: list[FileStep] = field(default_factory=list)
    lemmas: dict[str, LemmaFile] = field(default_factory=dict)
    goal: FileStep | None = None
    objective: Term | None = None
    maximize: bool = False
    scope: Scope = field(default_factory=lambda: Scope(False))
    source: LemmaSource | None = None

    @property
    def formula_labels(self) -> dict[Formula, str]:
        return {formula: label for label, formulas in self.labels.items() for formula in formulas}

    @property
    def statement(self) -> Statement:
        assert self.goal is not None
        return Statement(self.hypotheses, self.goal.formula)

    @property
    def has_proof(self) -> bool:
        """Whether the file gives a step or a reason."""
        return self.goal is not None and bool(self.steps or any(link.reasons for link in self.goal.links))


class AuthoredStatement(Statement):
    """The statement of a lemma file, with its `labels` and, if the file has steps, the `source` to check them from."""

    def __init__(self, lemma: LemmaFile) -> None:
        super().__init__(lemma.hypotheses, lemma.statement.goal)
        self.labels, self.source = lemma.formula_labels, lemma.source if lemma.has_proof else None


def read_lemma(source: LemmaSource) -> LemmaFile:
    """Read `source`, and add the text of each file that it refers to to `source.files`."""
    try:
        lemma = _FileLoader(source.files).load_lemma(source.text, source.path, source.given_texts)
    except RecursionError:
        raise LimitError(f"{source.path or 'the text'}: its expressions or definitions are nested too deeply") from None
    lemma.hypotheses += source.given_formulas
    lemma.source = source
    return lemma


class _FileLoader:
    """Follows `include` and `use`, and enforces the limits on all files of one lemma together."""

    def __init__(self, files: dict[Path, str]) -> None:
        self.files, self.open_paths = files, list[str]()
        self.lemmas: dict[str, LemmaFile] = {}
        self.file_count = self.text_length = 0

    def load_lemma(self, text: str, path: Path | None, given: Sequence[str] = ()) -> LemmaFile:
        reader, statements = _LemmaReader(), list(self._iterate_statements(text, path))
        for number, line in enumerate(given, 1):
            statements += [(item, None) for item in iterate_statements(f"given {line}", f"hypothesis {number}")]
        self.open_paths.append(os.path.realpath(path) if path else "")
        for statement, directory in statements:
            if statement.keyword == "use":
                name, lemma = self._load_used_lemma(statement, directory)
                reader.reserve_label(name, statement)
                reader.lemma.lemmas[name] = lemma
        self.open_paths.pop()
        with limit_work(sum(len(statement.source.text) for statement, _ in statements)):
            return reader.read_statements([statement for statement, _ in statements])

    def _iterate_statements(self, text: str, path: Path | None) -> Iterator[tuple[FileStatement, Path | None]]:
        self.text_length += len(text)
        check_limit(self.text_length, MAX_TEXT, "the length of the text")
        self.open_paths.append(os.path.realpath(path) if path else "")
        directory = path and path.parent
        for statement in iterate_statements(text, str(path or "the text")):
            if statement.keyword == "include":
                included_path, _ = self._resolve_reference(statement, directory)
                included = self._iterate_statements(self._read_file(included_path, statement), included_path)
                yield from (item for item in included if item[0].keyword != "prove")
            else:
                yield statement, directory
        self.open_paths.pop()

    def _load_used_lemma(self, statement: FileStatement, directory: Path | None) -> tuple[str, LemmaFile]:
        path, name = self._resolve_reference(statement, directory)
        if (key := os.path.realpath(path)) not in self.lemmas:
            self.lemmas[key] = self.load_lemma(self._read_file(path, statement), path)
        if self.lemmas[key].goal is None:
            raise _create_error(statement, f"{path} has no line `prove ...`: for its declarations, write include")
        if not re.fullmatch(r"\w{1,40}", name):
            raise _create_error(statement, f'{name} cannot be cited: name the lemma, as in use "{path.name}" as bound')
        return name, self.lemmas[key]

    def _resolve_reference(self, statement: FileStatement, directory: Path | None) -> tuple[Path, str]:
        match = _FILE_REFERENCE.fullmatch(statement.source.text, statement.position)
        if not match or not (name := match[1] or match[2]).lower().endswith(".sos"):
            raise _create_error(statement, f'expected a .sos file, as in {statement.keyword} "bound.sos"')
        path = (directory or Path()) / name
        if os.path.realpath(path) in self.open_paths:
            raise _create_error(statement, f"{path} refers to itself, directly or through other files")
        return path, match[3] or path.stem

    def _read_file(self, path: Path, statement: FileStatement) -> str:
        self.file_count += 1
        _call_at(statement, check_limit, self.file_count, MAX_FILES, "the number of files")
        if path not in self.files:
            if not os.path.isfile(path):
                raise _create_error(statement, f"there is no file {path}")
            self.files[path] = _call_at(statement, read_text, path, MAX_TEXT)
        return self.files[path]


@dataclass
class _PendingExpectation:
    """A pseudo-expectation whose `satisfies` rows are still being read."""

    statement: FileStatement
    degree: Any
    indeterminates: list[Symbol]
    system: list[Formula] = field(default_factory=list)


class _LemmaReader:
    def __init__(self) -> None:
        self.lemma, self.usage = LemmaFile(), NameUsage()
        self.hypotheses: dict[FileStatement, list[Hypothesis]] = {}
        self.pending: dict[str, _PendingExpectation] = {}
        self.label_lines: dict[str, int] = {}
        self.goal_line = 0

    def read_statements(self, statements: list[FileStatement]) -> LemmaFile:
        lemma = self.lemma
        lemma.scope = Scope(any(statement.keyword in ("sets", "parameters", "variables") for statement in statements))
        lemma.scope.expectations = lemma.expectations
        declarations = [statement for statement in statements if statement.keyword in _DECLARATIONS]
        for statement in sorted(declarations, key=lambda statement: statement.keyword != "sets"):
            self._read_declaration(statement)
        rest = [statement for statement in statements if not self._read_definition(statement)]
        for statement in rest:
            if statement.keyword not in (*_DECLARATIONS, "use"):
                self._read_assertion(statement)
        lemma.hypotheses = [part for statement in statements for part in self.hypotheses.get(statement, ())]
        formulas = [hypothesis for hypothesis in lemma.hypotheses if isinstance(hypothesis, Formula)]
        self.usage.reject_ambiguity((), (), formulas)
        if lemma.goal is not None:
            goal_statement = next(statement for statement in rest if statement.keyword == "prove")
            _call_at(goal_statement, lambda: lemma.statement)
        known_names = {*lemma.labels, *lemma.lemmas}
        for step in filter(None, [*lemma.steps, lemma.goal]):
            self._check_reasons([reason for link in step.links for reason in link.reasons or ()], known_names, METHODS)
            known_names.add(step.label)
        return lemma

    def _check_reasons(self, reasons: Sequence[Reason], known_names: set[str], methods: Sequence[str] = ()) -> None:
        for reason in reasons:
            self._check_reasons(reason.parts, known_names)
            name = reason.name
            if reason.kind == "name" and not (name in known_names or name in methods or find_fact_name(name)):
                if name in self.label_lines:
                    message = (
                        f"{name} is proved on line {self.label_lines[name]}, and only an earlier step can be cited"
                    )
                else:
                    message = f"{name} is no hypothesis, step or lemma, and none of {', '.join([*FACTS, *methods])}"
                raise reason.source.create_error(reason.position, message)

    def _create_parser(self, statement: FileStatement, position: int | None = None) -> StepParser:
        start = statement.position if position is None else position
        return StepParser(statement.source, self.usage, self.lemma.scope, start)

    def _read_declaration(self, statement: FileStatement) -> None:
        parser = self._create_parser(statement)
        match statement.keyword:
            case "sets":
                parser.parse_sets()
            case "exponents":
                parser.parse_exponents()
            case "indices":
                parser.parse_indices()
            case _:
                parser.parse_symbols(statement.keyword == "parameters")

    def _read_definition(self, statement: FileStatement) -> bool:
        """Read `statement` if it is a `let` or a row of a pseudo-expectation, and return whether it was."""
        if statement.keyword == "let":
            name, value = self._create_parser(statement).parse_definition()
            if isinstance(value, Term) and value.args and not value.indices:
                self.lemma.definitions[name] = value
        elif statement.keyword == "satisfies":
            self._read_constraint(statement)
        elif statement.keyword == "given" and (header := self._create_parser(statement).parse_expectation_header()):
            name, degree, indeterminates = header
            if name in self.pending:
                raise _create_error(statement, f"the pseudo-expectation {name} is declared twice")
            self.pending[name] = _PendingExpectation(statement, degree, indeterminates)
            self._update_expectation(name, statement)
        else:
            return False
        return True

    def _read_constraint(self, statement: FileStatement) -> None:
        match = _SATISFIES.match(statement.source.text)
        assert match is not None
        parser = self._create_parser(statement, match.end())
        if (name := parser.read_expectation_name(match[1], match.start(1))) not in self.pending:
            raise _create_error(statement, f"write `given {match[1]} is a pseudo-expectation of degree D in x` first")
        if name in self.lemma.scope.applied_expectations:
            raise _create_error(statement, f"a `let` above applies {match[1]}: give all of its constraints before that")
        self.pending[name].system += self._read_hypotheses(parser, statement)
        self._update_expectation(name, statement)

    def _update_expectation(self, name: str, statement: FileStatement) -> None:
        pending = self.pending[name]
        expectation = _call_at(statement, Expectation, name, pending.degree, pending.indeterminates, pending.system)
        self.lemma.expectations[name], self.hypotheses[pending.statement] = expectation, [expectation]

    def _read_hypotheses(self, parser: StepParser, statement: FileStatement) -> list[Formula]:
        label, formulas = parser.parse_label(), parser.parse_hypotheses()
        if label:
            self.reserve_label(label, statement)
            self.lemma.labels[label] = formulas
        return formulas

    def _read_assertion(self, statement: FileStatement) -> None:
        lemma, keyword, parser = self.lemma, statement.keyword, self._create_parser(statement)
        if keyword == "given":
            self.hypotheses[statement] = [*self._read_hypotheses(parser, statement)]
        elif keyword in ("have", "suppose"):
            lemma.steps.append(parser.parse_step(keyword))
            self.reserve_label(lemma.steps[-1].label, statement)
        elif self.goal_line:
            message = f"a file may contain one goal or objective, and line {self.goal_line} has one already"
            raise _create_error(statement, message)
        elif keyword == "prove":
            lemma.goal, self.goal_line = parser.parse_step(keyword), statement.source.line
        else:
            lemma.objective, self.goal_line = parser.parse_objective(), statement.source.line
            lemma.maximize = keyword == "maximize"

    def reserve_label(self, label: str, statement: FileStatement) -> None:
        if label and label in self.label_lines:
            raise _create_error(statement, f"the name {label} is taken by line {self.label_lines[label]}")
        self.label_lines[label] = statement.source.line


def _create_error(statement: FileStatement, message: str, cls: type[InputError] = InputError) -> InputError:
    text = statement.source.text
    return statement.source.create_error(len(text) - len(text[statement.position :].lstrip()), message, cls)


def _call_at[Result](statement: FileStatement, function: Callable[..., Result], *arguments: object) -> Result:
    """Call `function(*arguments)`, and report an InputError from it at `statement`."""
    try:
        return function(*arguments)
    except InputError as error:
        raise _create_error(statement, str(error), type(error)) from None
