"""Read text, SymPy objects, kernel objects and `.sos` files into terms, formulas and statements."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Rational
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from flint import fmpq, fmpz

from sospf.kernel import Formula, InputError, Polynomial, Statement, Symbol, Term, as_term
from sospf.kernel.limits import check_limit, limit_work
from sospf.runtime.files import read_text

from .ambiguity import NameUsage
from .functions import all_of, collect_functions
from .lemmas.reader import LemmaFile, LemmaSource, read_lemma
from .lemmas.statements import begins_with_keyword, has_lemma_syntax
from .limits import MAX_TEXT
from .parser import Parser
from .term_builder import parse_signed_decimal
from .tokenizer import Source
from .types import FilePath, FormulaLike, FormulasLike, GoalLike, ObjectiveLike, TermLike

if TYPE_CHECKING:
    from .sympy_bridge import SympyReader

_RELATION = re.compile("[<>=≤≥≠]")
_KEYWORD = re.compile(r"\s*(given|prove|minimi[sz]e|maximi[sz]e)\b\s*:?", re.IGNORECASE)


@dataclass(frozen=True)
class Problem:
    """The hypotheses `given`, with at most one of `goal` and `objective`."""

    given: tuple[Formula, ...]
    goal: Formula | None = None
    objective: Term | None = None
    maximize: bool = False


@dataclass(frozen=True)
class FormulaGroups:
    """The parts of a system or a requirement. `assumptions` are those of the SymPy symbols in any part."""

    groups: list[tuple[Formula, ...]]
    assumptions: tuple[Formula, ...]
    goals: tuple[Formula, ...]
    objective: Term | None


def read_term(source: TermLike, declared_names: Collection[str] = ()) -> Term:
    """Read the expression `source`. Its names are checked for ambiguity against the variables `declared_names`."""
    with _open_reader([source], declared_names) as reader:
        return reader.read_term(source, "the expression")


def read_polynomial(source: TermLike, declared_names: Collection[str] = ()) -> Polynomial:
    """Like `read_term`, but expand the result and reject division by a variable."""
    term = read_term(source, declared_names)
    require_polynomial(term)
    return term.expanded


def read_formulas(sources: FormulasLike) -> tuple[Formula, ...]:
    """Read the hypotheses `sources`. A chain such as 0 <= x <= 1 gives one formula for each relation."""
    listed = _to_list(sources)
    with _open_reader(listed) as reader:
        return reader.read_hypotheses(listed)


def read_formula_groups(
    groups: Iterable[FormulasLike],
    *,
    goals: FormulasLike = (),
    objective: TermLike | None = None,
    declared_names: Collection[str] = (),
) -> FormulaGroups:
    """Read `groups` of hypotheses with `goals` or an `objective`, and check all their names together."""
    reader, listed_goals = _Reader(declared_names), _to_list(goals)
    with _limit_work([*listed_goals, objective]):
        formulas = [part for goal in listed_goals for part in reader.read_formulas(goal, "the goal")]
        term = None if objective is None else reader.read_term(objective, "the objective")
    hypothesis_groups, reader.stated = [], []
    for sources in map(_to_list, groups):
        with _limit_work(sources):
            hypothesis_groups.append(reader.read_group(sources))
    with _limit_work([None]):
        reader.reject_ambiguity()
        normalized_goals = tuple(map(_normalize_constant_hypothesis, formulas))
        return FormulaGroups(hypothesis_groups, reader.get_assumptions(), normalized_goals, term)


def read_statement(goal: GoalLike, given: FormulasLike = ()) -> Statement:
    """Read a goal and its hypotheses.

    Parameters
    ----------
    goal : GoalLike
        One relation, a Statement, or the path of a `.sos` file.
    given : FormulasLike
        Hypotheses, which follow those of a Statement or a file.

    Returns
    -------
    Statement
        The exact statement, with the sign assumptions of SymPy symbols as further hypotheses.

    Raises
    ------
    InputError
        If the input is invalid, ambiguous or past a size limit.
    """
    sources = _to_list(given)
    if isinstance(goal, Statement):
        if not sources:
            return goal
        with _open_reader(sources, {symbol.name for symbol in goal.symbols}) as reader:
            return Statement([*goal.hypotheses, *reader.read_hypotheses(sources)], goal.goal)
    if (lemma := read_lemma_goal(goal, sources)) is not None:
        return lemma.statement
    if _names_goal_file(goal):
        problem = read_problem(goal, sources)
        if problem.goal is None:
            hint = "; for its objective use `sospf minimize`" if problem.objective is not None else ""
            raise InputError(f"{goal} has no line `prove ...`{hint}")
        return Statement(problem.given, problem.goal)
    with _open_reader([goal, *sources]) as reader:
        formula = all_of(*reader.read_formulas(goal, "the goal"))
        return Statement(reader.read_hypotheses(sources), formula)


def read_lemma_goal(goal: GoalLike, given: FormulasLike = ()) -> LemmaFile | None:
    """Read `goal` with the hypotheses `given` if it is a lemma file or the text of one. Otherwise return None."""
    if isinstance(goal, str) and begins_with_keyword(goal):
        text, path = goal, None
    elif isinstance(goal, str) and goal.startswith("for all "):
        text, path = f"prove {goal}", None
    elif not _names_goal_file(goal) or not has_lemma_syntax(text := read_text(path := goal, MAX_TEXT)):
        return None
    lemma = _read_lemma_file(text, path, _to_list(given))
    if lemma.goal is None:
        raise InputError(f"{path or 'the text'} has no line `prove ...`")
    return lemma


def _read_lemma_file(text: str, path: FilePath | None, sources: list[FormulaLike]) -> LemmaFile:
    texts = [source for source in sources if isinstance(source, str)]
    formulas = read_formulas([source for source in sources if not isinstance(source, str)])
    return read_lemma(LemmaSource(text, None if path is None else Path(path), texts, formulas))


def _names_goal_file(goal: object) -> TypeGuard[FilePath]:
    """A goal contains a relation, so any other text that names a file is that file."""
    return is_problem_file(goal) or (isinstance(goal, str) and not _RELATION.search(goal) and os.path.isfile(goal))


def read_objective(objective: ObjectiveLike, given: FormulasLike = ()) -> Problem:
    """Read `objective`, an expression or the path of a `.sos` file, with the hypotheses `given`."""
    sources = _to_list(given)
    if is_problem_file(objective):
        problem = read_problem(objective, sources)
        if problem.objective is None:
            hint = "; for its goal use `sospf prove`" if problem.goal is not None else ""
            raise InputError(f"{objective} has no line `minimize ...`{hint}")
        return problem
    with _open_reader([objective, *sources]) as reader:
        term = reader.read_term(objective, "the objective")
        return Problem(reader.read_hypotheses(sources), objective=term)


def is_problem_file(argument: object) -> TypeGuard[FilePath]:
    """Whether `argument` is a file path. Text with a relation never is, nor is an expression such as `x/2`."""
    if not isinstance(argument, str):
        return isinstance(argument, os.PathLike)
    if argument.lower().endswith(".sos"):
        return True
    could_be_path = len(argument) < 4096 and re.search(r"\.[A-Za-z]|^\.{0,2}/", argument)
    return bool(could_be_path) and not _RELATION.search(argument) and os.path.exists(argument)


def read_problem(path: FilePath, given: FormulasLike = ()) -> Problem:
    """Read the `.sos` file at `path`, and append the hypotheses `given`."""
    text, sources = read_text(path, MAX_TEXT), _to_list(given)
    if has_lemma_syntax(text):
        lemma = _read_lemma_file(text, path, sources)
        formulas = tuple(hypothesis for hypothesis in lemma.hypotheses if isinstance(hypothesis, Formula))
        if len(formulas) < len(lemma.hypotheses):
            raise InputError(f"{path} has a pseudo-expectation, which only a lemma can have")
        return Problem(formulas, lemma.goal.formula if lemma.goal else None, lemma.objective, lemma.maximize)
    hypotheses: list[Formula] = []
    goal, objective, maximize, goal_line = None, None, False, 0
    with _open_reader([text, *sources]) as reader:
        for number, line in enumerate(text.split("\n"), 1):
            source = Source(line.partition("#")[0], f"{path}, line {number}")
            if not source.text.strip():
                continue
            if not (match := _KEYWORD.match(source.text)):
                position = len(source.text) - len(source.text.lstrip())
                raise source.create_error(position, "a line must begin with given, prove, minimize or maximize")
            keyword, parser = match[1].lower(), Parser(source, reader.usage, match.end())
            if keyword == "given":
                hypotheses += parser.parse_formulas()
            elif goal_line:
                message = f"a file may contain one goal or objective, and line {goal_line} has one already"
                raise source.create_error(match.start(1), message)
            elif keyword == "prove":
                goal, goal_line = all_of(*parser.parse_formulas()), number
            else:
                objective, maximize, goal_line = parser.parse_term(), keyword.startswith("max"), number
        return Problem(reader.read_hypotheses(sources, hypotheses), goal, objective, maximize)


def require_polynomial(*items: Term | Formula) -> None:
    """Raise InputError if any of `items` divides by a variable, or has a root, a piecewise function or logic."""
    if collect_functions(items):
        raise InputError(
            "only `prove` and `minimize` take roots, abs, min, max, or and not. "
            "For a root of e, use a new variable r with r >= 0, r^2 = e"
        )
    if any((item.difference if isinstance(item, Formula) else item).rational for item in items):
        raise InputError("only `prove` can divide by a variable. For 1/d, use a new variable u with u*d = 1")


class _Reader:
    """Reads the parts of one statement, and checks that they use names consistently."""

    def __init__(self, declared_names: Collection[str] = ()) -> None:
        self.usage = NameUsage()
        self.stated: list[Formula] | None = None  # the hypotheses; None for an expression outside a statement
        self._declared_names = declared_names
        self._kernel_symbols: set[Symbol] = set()
        self._sympy: SympyReader | None = None

    @property
    def sympy_reader(self) -> SympyReader:
        if self._sympy is None:
            from .sympy_bridge import SympyReader

            self._sympy = SympyReader()
        return self._sympy

    def read_term(self, source: TermLike, label: str) -> Term:
        if isinstance(source, str):
            return Parser(Source(source, label), self.usage).parse_term()
        with _prefix_errors(label):
            if isinstance(source, float):
                return as_term(parse_signed_decimal(str(source)))
            if isinstance(source, Term | Symbol | Polynomial | Rational | fmpq | fmpz):
                self._kernel_symbols.update((term := as_term(source)).symbols)
                return term
            return self.sympy_reader.read_term(source)

    def read_formulas(self, source: FormulaLike, label: str, is_hypothesis: bool = False) -> list[Formula]:
        if isinstance(source, str):
            return Parser(Source(source, label), self.usage).parse_formulas()
        if isinstance(source, Formula):
            self._kernel_symbols.update(source.free_symbols)
            return [source]
        with _prefix_errors(label):
            return self.sympy_reader.read_formulas(source, is_hypothesis)

    def read_hypotheses(self, sources: list[FormulaLike], earlier: Iterable[Formula] = ()) -> tuple[Formula, ...]:
        """Return the hypotheses in `earlier` and `sources`, followed by the assumptions of SymPy symbols."""
        return (*self.read_group(sources, earlier), *self.get_assumptions())

    def read_group(self, sources: list[FormulaLike], earlier: Iterable[Formula] = ()) -> tuple[Formula, ...]:
        """The hypotheses in `earlier` and `sources`, without the assumptions of SymPy symbols."""
        formulas = list(earlier)
        for number, source in enumerate(sources, 1):
            formulas += self.read_formulas(source, f"hypothesis {number}", is_hypothesis=True)
        self.stated = self.stated or []
        self.stated += formulas
        return tuple(map(_normalize_constant_hypothesis, formulas))

    def get_assumptions(self) -> tuple[Formula, ...]:
        """The assumptions of SymPy symbols that no hypothesis states already."""
        assumed = self._sympy.assumptions if self._sympy else []
        stated = set(self.stated or ()) if assumed else set()
        return tuple(formula for formula in assumed if formula not in stated)

    def reject_ambiguity(self) -> None:
        if not (self.usage.names or self.usage.calls or self._sympy):
            return
        object_names = {symbol.name for symbol in self._kernel_symbols}
        sympy_names = self._sympy.symbols if self._sympy else {}
        self.usage.reject_ambiguity(sympy_names, object_names.union(self._declared_names), self.stated)
        if self._sympy and self._sympy.has_collapsed_hypothesis:
            # True contains no symbol, so its assumption is recovered only if another SymPy object has that symbol.
            for name in sorted(object_names.union(self.usage.names).difference(sympy_names, self._declared_names)):
                raise InputError(
                    f"SymPy turned a hypothesis into True before sospf saw it, and it may have constrained {name}, "
                    "which occurs in no SymPy expression. Give the hypothesis as text, or use evaluate=False"
                )


@contextmanager
def _open_reader(sources: list[object], declared_names: Collection[str] = ()) -> Iterator[_Reader]:
    reader = _Reader(declared_names)
    with _limit_work(sources):
        yield reader
        reader.reject_ambiguity()


@contextmanager
def _limit_work(sources: list[object]) -> Iterator[None]:
    length = sum(len(source) for source in sources if isinstance(source, str))
    check_limit(length, MAX_TEXT, "the length of the text")
    # An object in memory has no text length, and gets the work limit of 1 MiB of text.
    has_objects = not all(isinstance(source, str) for source in sources)
    with limit_work(length + has_objects * 2**20):
        yield


@contextmanager
def _prefix_errors(label: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{label}: {error}") from None


def _to_list(sources: FormulasLike) -> list[FormulaLike]:
    if sources is None:
        return []
    return list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str | bytes) else [sources]


def _normalize_constant_hypothesis(hypothesis: Formula) -> Formula:
    """Rewrite x >= x + 1 as -1 >= 0. A search assumes the expanded form, and the kernel distinguishes the two."""
    symbols = hypothesis.free_symbols
    is_flat = symbols and not hypothesis.quantified and not any(symbol.sets or symbol.parameter for symbol in symbols)
    if is_flat and not hypothesis.difference.rational and hypothesis.polynomial.value is not None:
        return Formula(hypothesis.polynomial, hypothesis.relation, 0)
    return hypothesis
