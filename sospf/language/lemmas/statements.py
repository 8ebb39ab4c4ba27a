"""Split the text of a lemma file into statements, each a keyword with one or more lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sospf.kernel import InputError

from ..tokenizer import Source

LABEL = r"\w{1,40}+'{0,3}+"
_LEMMA_KEYWORDS = "sets?|finite sets|indices|index|parameters?|variables?|exponents?|let|have|suppose|use|include"
_VERDICTS = "proved|FALSE|NOT PROVED"
_KEYWORD = re.compile(
    rf"\s*+(?:(?:(?i:(given|prove|then|minimi[sz]e|maximi[sz]e|{_LEMMA_KEYWORDS}))|({_VERDICTS}))(?:\s*+:|\b)"
    r"|(?=\S++ +(satisfies)\b))"
)
_SYNONYMS = {
    **{word.removesuffix("s"): word for word in ("sets", "parameters", "variables", "exponents")},
    **dict.fromkeys(["then", "proved", "false", "not proved"], "prove"),
    "finite sets": "sets",
    "index": "indices",
    "minimise": "minimize",
    "maximise": "maximize",
}
_CONTINUATION = re.compile(r"\s|[-+*=<>≤≥⩽⩾]|\\[lg]e|by\b")
# Rows that `show` prints around a statement, and that state nothing.
_NAME_ROW = re.compile(r"name +\S+ (?:is one name, spelled|under \S+ is bound)")
_VERDICT_ROW = re.compile(r"(?:by +(?:a |pseudo-)|as +no plain|(?:sizes|indices|at) +\S+ = |with +every)")
_LEMMA_SYNTAX = re.compile(
    rf"^[ \t]*+(?:(?i:{_LEMMA_KEYWORDS}|then)|{_VERDICTS})\b"
    rf"|^[ \t]*+(?i:given|prove)\b[ \t]*+(?:\(?{LABEL}\)?[ \t]*+:|\S++ is a pseudo|:?[ \t]*+(?:for ?all\b|∀|\\forall))"
    r"|^[^#\n]*?[\w)\]}²]\s++by +(?!and\b|or\b)[\w(]",
    re.MULTILINE,
)


@dataclass(frozen=True)
class FileSource(Source):
    """The lines of one statement. `label` names the file, and `line` is the number of the first one."""

    line: int = 1

    def get_line_number(self, position: int) -> int:
        return self.line + self.text.count("\n", 0, position)

    def create_error(self, position: int, message: str, cls: type[InputError] = InputError) -> InputError:
        position = min(position, len(self.text.rstrip()))
        start = self.text.rfind("\n", 0, position) + 1
        line = Source(self.text[start:].partition("\n")[0], f"{self.label}, line {self.get_line_number(position)}")
        return line.create_error(position - start, message, cls)


@dataclass(frozen=True)
class FileStatement:
    """A statement whose text after `keyword` begins at `position` of `source`."""

    keyword: str
    source: FileSource
    position: int


def has_lemma_syntax(text: str) -> bool:
    """Whether `text` has a declaration, a label, a quantifier or a step, which scalar problems lack."""
    return bool(_LEMMA_SYNTAX.search(text))


def begins_with_keyword(text: str) -> bool:
    """Whether `text` is the content of a file, rather than one formula."""
    first_line = next((line for line in text.split("\n", 100) if line.partition("#")[0].strip()), "")
    return "\n" in text.strip() and bool(_KEYWORD.match(first_line) or _NAME_ROW.match(first_line))


def iterate_statements(text: str, label: str) -> Iterator[FileStatement]:
    """Yield the statements of `text`. A line continues the one before if it is indented or begins with an operator."""
    groups: list[tuple[re.Match[str], int, list[str]]] = []
    has_verdict = False
    for number, raw_line in enumerate(text.split("\n"), 1):
        line = raw_line.partition("#")[0]
        if has_verdict and _VERDICT_ROW.match(line):
            break
        if _NAME_ROW.match(line):
            line = ""
        if match := _KEYWORD.match(line):
            groups.append((match, number, [line]))
            has_verdict = bool(match[2])
        elif groups and (not line.strip() or _CONTINUATION.match(line)):
            groups[-1][2].append(line)
        elif line.strip():
            keywords = "sets, parameters, variables, given, let, have or prove"
            message = f"a line must begin with a keyword such as {keywords}, or be indented to continue the one before"
            raise FileSource(line, label, number).create_error(0, message)
    for match, number, lines in groups:
        keyword = match[match.lastindex or 1].lower()
        yield FileStatement(_SYNONYMS.get(keyword, keyword), FileSource("\n".join(lines), label, number), match.end())
