"""A recursive descent parser for the grammar in docs/input.md. It evaluates nothing as code."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NoReturn

from flint import fmpq

from sospf.kernel import Formula, InputError, Monomial, Term
from sospf.kernel.limits import charge_work, check_limit

from . import term_builder
from .ambiguity import NameUsage, describe_ambiguity
from .functions import all_of, any_of, negate
from .limits import MAX_NESTING
from .term_builder import FUNCTION_NAMES, MINUS_ONE, ONE, Operand
from .tokenizer import Source, Tokenizer, normalize_variable_name

RELATIONS = (">=", "<=", ">", "<", "=", "!=")
_AND = ("and", "&&", "&", "∧", r"\land", r"\wedge")
_OR = ("or", "∨", r"\lor", r"\vee")
_NOT = ("not", "¬", r"\neg", r"\lnot")
_AFTER_VARIABLE = re.compile(r"\s*+(?:[<>=!≤≥≠*/^,)]|\Z)")  # Here `not` is the name of a variable.
_BRACKET_OR_RELATION = re.compile(r"([(\[{])|([)\]}])|[<>=≤≥⩽⩾≦≧≠]|\\(?:[lgn]eq?(?:slant)?|[lg]t)(?![a-zA-Z])")
_BRACKET_AHEAD = re.compile(r"\s*+(?:\\left\s*+)?+[({]")
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_HINTS = {
    "<>": "write !=",
    "=>": "for 'at least' write >=, and give hypotheses apart from the goal",
    "=<": "write <=",
    ",": "decimals take a point, as in 1.5",
}
_MIXED_NUMBER_PREFIX = re.compile(r"(?<![\w^.])[0-9]+\Z")

# Fast path for a complete term such as " - 3/4*x^2*y", as programs print them. The result is the same.
_FACTOR = r"[A-Za-z_][A-Za-z0-9_]{0,50}+(?:(?:\^|\*\*)[0-9]{1,2}+)?+"
_PLAIN_TERM = re.compile(
    rf"\s*+([+-])\s*+(?:([0-9]{{1,300}}+)(?:/([1-9][0-9]{{0,300}}+))?+\*)?+({_FACTOR}(?:\*{_FACTOR}){{0,9}}+)"
    r"(?=\s*+(?:[-+<>=)]|\Z))"
)


class Parser:
    """Parses `source` from `position` on. All texts of one statement share `usage`."""

    # A subclass with other kinds of operands replaces these.
    _build_sum: Callable[..., Operand] = staticmethod(term_builder.build_sum)
    _build_product: Callable[..., Operand] = staticmethod(term_builder.build_product)
    _build_reciprocal: Callable[..., Operand] = staticmethod(term_builder.build_reciprocal)
    _build_function: Callable[..., Operand] = staticmethod(term_builder.build_function)
    _build_formula: Callable[..., Formula] = staticmethod(term_builder.build_formula)

    def __init__(self, source: Source, usage: NameUsage, position: int = 0) -> None:
        self.source, self.usage = source, usage
        self.tokens = Tokenizer(source.text, position)
        self.nesting = 0
        self._bar_nesting = -1  # the value of `nesting` directly inside the innermost open |
        self._pending_bound: tuple[int, str] | None = None  # the start and direction of `0 <= x` before a comma
        self.factors: dict[str, Monomial] = {}

    def parse_term(self) -> Term:
        operand = self._parse_sum()
        if self.tokens.kind in RELATIONS:
            self._raise_error("expected an expression with no relation in it")
        self._expect_token("end", "an operator")
        return self._build_at(0, term_builder.to_term, operand)

    def parse_formulas(self) -> list[Formula]:
        """Parse comma-separated formulas. An outermost conjunction or chain (0 <= x <= 1) gives one for each part."""
        formulas = self._parse_formula_list()
        self._expect_token("end", "an operator")
        return formulas

    def _parse_formula_list(self) -> list[Formula]:
        tokens, formulas = self.tokens, self._parse_disjunction()
        while tokens.kind == ",":
            if re.fullmatch(r"[0-9],[0-9]", tokens.text[tokens.start - 1 : tokens.end + 1]):
                self._raise_error("a comma between digits: decimals take a point, and a separator needs a space")
            tokens.read_next()
            formulas += self._parse_disjunction()
        return formulas

    def _parse_disjunction(self) -> list[Formula]:
        start, alternatives = self.tokens.start, [self._parse_conjunction()]
        while self.tokens.lexeme in _OR:
            self.tokens.read_next()
            alternatives.append(self._parse_conjunction())
        if len(alternatives) == 1:
            return alternatives[0]
        return [self._build_at(start, any_of, *[self._build_at(start, all_of, *parts) for parts in alternatives])]

    def _parse_conjunction(self) -> list[Formula]:
        formulas = self._parse_negation()
        while self.tokens.lexeme in _AND:
            self.tokens.read_next()
            formulas += self._parse_negation()
        return formulas

    def _parse_negation(self) -> list[Formula]:
        tokens, start = self.tokens, self.tokens.start
        if tokens.lexeme in _NOT and not _AFTER_VARIABLE.match(tokens.text, tokens.end):
            with self._enter_bracket():
                return [self._build_at(start, negate, self._build_at(start, all_of, *self._parse_negation()))]
        if tokens.kind != "(" or not _encloses_relation(tokens.text, start):
            return self._parse_relations()
        with self._enter_bracket():
            formulas = self._parse_formula_list()
        self._expect_token(")", "an operator or )")
        return formulas

    def _parse_relations(self) -> list[Formula]:
        """Parse a chain of relations, whose first side may be several variables, as in a, b > 0."""
        tokens, start = self.tokens, self.tokens.start
        subjects = [self._parse_sum()]
        while tokens.kind == "," and self._is_variable(subjects[-1]):
            tokens.read_next()
            subjects.append(self._parse_sum())
        if len(subjects) > 1 and not self._is_variable(subjects[-1]):
            self._raise_error("only plain variables can share a relation, as in a, b > 0", start)
        return self._parse_relations_of(subjects, start)

    def _parse_relations_of(self, subjects: list[Operand], start: int) -> list[Formula]:
        """Parse what is said of `subjects`, which begin at `start`."""
        tokens = self.tokens
        relations, sides = self._parse_chain()
        if (pending := self._pending_bound) and self._is_variable(subjects[0]) and relations[0][0] == pending[1]:
            readings = "every variable between both bounds", "one bound on each side of the comma"
            self._raise_ambiguity(pending[0], readings, pending[0])
        bounds_a_variable = len(sides) == 1 and relations[0][0] in "<>" and self._is_variable(sides[0])
        is_open = tokens.lexeme == "," and bounds_a_variable and self._is_constant(subjects[0])
        self._pending_bound = (start, relations[0][0]) if is_open else None
        return [
            self._build_at(start, self._build_formula, left, relation, right)
            for subject in subjects
            for left, relation, right in zip([subject, *sides], relations, sides, strict=False)
        ]

    def _is_variable(self, operand: Operand) -> bool:
        return isinstance(operand, tuple) and len(operand[0]) == 1 and operand[1] == 1

    def _is_constant(self, operand: Operand) -> bool:
        return isinstance(operand, tuple | Term) and term_builder.get_constant(operand) is not None

    def _parse_chain(self) -> tuple[list[str], list[Operand]]:
        tokens, relations, sides = self.tokens, list[str](), list[Operand]()
        direction = "="
        while tokens.kind in RELATIONS:
            if {direction, tokens.kind[0]} == {"<", ">"}:
                self._raise_error("the relations of a chain must all point one way")
            if relations and "!=" in (relations[0], tokens.kind):
                self._raise_error("!= cannot be part of a chain: join the relations with and")
            direction = tokens.kind[0] if direction == "=" else direction
            relations.append(tokens.kind)
            tokens.read_next()
            sides.append(self._parse_sum())
        if not relations:
            self._raise_unexpected("a relation, such as >= 0")
        return relations, sides

    def _parse_sum(self) -> Operand:
        tokens, start = self.tokens, self.tokens.start
        operands = [self._parse_product()]
        while tokens.kind in ("+", "-"):
            if not self._parse_plain_terms(operands):
                operands.append(self._parse_product())
        return self._build_at(start, self._build_sum, operands)

    def _parse_plain_terms(self, operands: list[Operand]) -> bool:
        """Append consecutive matches of _PLAIN_TERM to `operands`, and return whether there were any."""
        text, position, factors, count = self.tokens.text, self.tokens.start, self.factors, len(operands)
        while match := _PLAIN_TERM.match(text, position):
            sign, numerator, denominator, body = match.groups()
            parts = body.replace("**", "^").split("*")
            for part in parts:
                if part not in factors:
                    name, _, exponent = part.partition("^")
                    self.usage.names.setdefault(name, (self.source, text.index(name, match.start(4))))
                    factors[part] = (name,) * int(exponent or 1)
            if len(parts) == 1:
                monomial = factors[parts[0]]
            else:
                monomial = tuple(sorted(chain.from_iterable([factors[part] for part in parts])))
            if len(monomial) > 32:
                self._build_at(position, charge_work, 4 * len(monomial))
            integer = int(sign + (numerator or "1"))
            operands.append((monomial, fmpq(integer, int(denominator)) if denominator else fmpq(integer)))
            position = match.end()
        if len(operands) > count:
            self.tokens.seek_to(position)
        return len(operands) > count

    def _parse_product(self) -> Operand:
        factors = [MINUS_ONE] if self._parse_signs() else []
        tokens, start = self.tokens, self.tokens.start
        factor_start, slash = start, None
        factors.append(self._parse_power())
        while True:
            if tokens.kind in ("*", "/"):
                slash = tokens.start if tokens.kind == "/" else None
                tokens.read_next()
                factors += [MINUS_ONE] if self._parse_signs() else []
                factor_start = tokens.start
                factor = self._parse_power()
                if slash is not None:
                    factor = self._build_at(factor_start, self._build_reciprocal, factor)
                factors.append(factor)
            elif self._starts_factor():
                previous, before = self._get_text_since(factor_start), self._get_text_since(start)
                factor_start = tokens.start
                self._reject_prose(previous)
                factors.append(self._parse_power())
                self.usage.omits_star = True
                if slash is not None:
                    numerator = _truncate_text(tokens.text[start:slash])
                    factor_text = self._get_text_since(factor_start)
                    readings = f"({before})*{factor_text}", f"{numerator}/({previous}*{factor_text})"
                    self._raise_ambiguity(start, readings, factor_start)
            else:
                return self._build_at(start, self._build_product, factors)

    def _starts_factor(self) -> bool:
        """Whether the current token begins a factor of a product that omits its *."""
        kind = self.tokens.kind
        if kind == "name":
            return self.tokens.lexeme not in ("and", "or")
        if kind == "|":
            return self._bar_nesting != self.nesting
        return kind in _CLOSING_BRACKETS or kind in (r"\frac", "√", "∛") or self._is_function_call()

    def _is_function_call(self) -> bool:
        tokens = self.tokens
        if tokens.lexeme.removeprefix("\\").lower() not in FUNCTION_NAMES:
            return False
        return tokens.kind != "name" or bool(_BRACKET_AHEAD.match(tokens.text, tokens.end))

    def _reject_prose(self, previous: str) -> None:
        """Raise InputError for prose such as `sin x` or `0 for all x`, which would parse as a product."""
        tokens = self.tokens
        if tokens.lexeme.startswith("_"):
            self._raise_error("expected an operator; numbers take no separator between digits")
        if tokens.kind == "name" and tokens.start > tokens.previous_end:
            for word in (previous, "" if self._is_function_call() else tokens.lexeme):
                if len(word) > 1 and word.isalpha():
                    self._raise_error(f"expected an operator. If {word} is a variable, write * for the product")

    def _parse_signs(self) -> bool:
        """Consume unary signs, and return whether they negate the operand."""
        negated = False
        while self.tokens.kind in ("+", "-"):
            negated ^= self.tokens.kind == "-"
            self.tokens.read_next()
        return negated

    def _parse_power(self) -> Operand:
        tokens, start = self.tokens, self.tokens.start
        base = self._parse_atom()
        if tokens.kind not in ("^", "raised"):
            return base
        base_text, sign_start = self._get_text_since(start), tokens.start
        exponent, exponent_text = self._parse_exponent()
        if tokens.kind in ("^", "raised"):
            second_start, (_, second) = tokens.start, self._parse_exponent()
            readings = f"({base_text}^{exponent_text})^{second}", f"{base_text}^({exponent_text}^{second})"
            self._raise_ambiguity(start, readings, second_start)
        if tokens.kind == "/" and tokens.text[sign_start] in "^*" and exponent_text.lstrip("+- ") == "1":
            # An explicit exponent of 1 suggests a root, whereas x^2/2 and x^3/2 are ordinary quotients.
            slash = tokens.start
            tokens.read_next()
            divisor_start = tokens.start
            self._parse_signs()
            self._parse_atom()
            divisor = self._get_text_since(divisor_start)
            readings = f"({base_text}^{exponent_text})/{divisor}", f"{base_text}^({exponent_text}/{divisor})"
            self._raise_ambiguity(start, readings, slash)
        return self._build_at(sign_start, self._build_power, base, exponent)

    def _build_power(self, base: Operand, exponent: Operand) -> Operand:
        return term_builder.build_power(base, term_builder.get_constant(exponent))

    def _parse_exponent(self) -> tuple[Operand, str]:
        tokens = self.tokens
        kind, word = tokens.kind, tokens.lexeme
        tokens.read_next()
        start = tokens.start
        if kind == "raised":
            return ((), self._build_at(start, term_builder.parse_signed_decimal, word)), _truncate_text(word)
        negated = self._parse_signs()
        if tokens.kind == "number" and not tokens.lexeme.isdigit() and "e" in tokens.lexeme.lower():
            self._raise_error("write an exponent in plain digits, and * before a variable e")
        factors = [*[MINUS_ONE] * negated, self._parse_atom()]
        return self._build_at(start, self._build_product, factors), self._get_text_since(start)

    def _parse_fraction(self) -> Operand:
        """Parse LaTeX's \\frac{a}{b}."""
        tokens, start = self.tokens, self.tokens.start
        follows_digit = _MIXED_NUMBER_PREFIX.search(tokens.text, max(tokens.previous_end - 20, 0), tokens.previous_end)
        tokens.read_next()
        parts: list[Operand] = []
        for _ in range(2):
            if tokens.kind == "number" and tokens.lexeme[0].isdigit():  # TeX takes one digit, as in \frac12.
                parts.append(((), fmpq(int(tokens.lexeme[0]))))
                tokens.seek_to(tokens.start + 1)
            elif tokens.kind == "{":
                parts.append(self._parse_atom())
            else:
                self._raise_unexpected(r"{, as in \frac{a}{b}")
        if follows_digit and all(map(self._is_constant, parts)):
            whole, fraction = follows_digit[0], self._get_text_since(start)
            message = describe_ambiguity(whole + fraction, f"{whole}*{fraction}", f"{whole} + {fraction}")
            self._raise_error(message, start)
        reciprocal = self._build_at(start, self._build_reciprocal, parts[1])
        return self._build_at(start, self._build_product, [parts[0], reciprocal])

    def _parse_atom(self) -> Operand:
        tokens = self.tokens
        kind, word, start = tokens.kind, tokens.lexeme, tokens.start
        if kind == "number":
            tokens.read_next()
            if "e" in word.lower():
                self.usage.scientific.append((word, self.source, start))
            return (), self._build_at(start, term_builder.parse_decimal, word)
        if kind in ("|", r"\lvert"):
            return self._parse_absolute_value()
        if kind in ("√", "∛", r"\sqrt"):
            return self._parse_radical_sign()
        if self._is_function_call():
            return self._parse_function_call()
        if kind == "name":
            is_plain = len(word) < 50 and word.isascii() and word.isalnum()
            name = word if is_plain else self._build_at(start, normalize_variable_name, word)
            tokens.read_next()
            if tokens.kind == "[" and tokens.start == tokens.previous_end:
                self._raise_error("an index must be integers, as in x[3] or A[0,1]; write * for a product")
            locations = self.usage.calls if tokens.kind in _CLOSING_BRACKETS else self.usage.names
            locations.setdefault(name, (self.source, start))
            if name != word:
                self.usage.spellings.setdefault(name, word)
            return (name,), ONE
        if kind == r"\frac":
            return self._parse_fraction()
        if kind not in _CLOSING_BRACKETS:
            self._raise_unexpected("a number, a variable or a bracket")
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            self._build_at(start, check_limit, self.nesting, MAX_NESTING, "the nesting of brackets")
        tokens.read_next()
        inside = self._parse_sum()
        if tokens.kind == "end":
            self._raise_error("this bracket is never closed", start)
        self._expect_token(_CLOSING_BRACKETS[kind], f"an operator or {_CLOSING_BRACKETS[kind]}")
        self.nesting -= 1
        return inside

    def _parse_function_call(self) -> Operand:
        tokens, start, name = self.tokens, self.tokens.start, self.tokens.lexeme.removeprefix("\\").lower()
        tokens.read_next()
        if (closing := _CLOSING_BRACKETS.get(tokens.kind)) is None:
            self._raise_unexpected(f"the arguments of {name} in brackets")
        with self._enter_bracket():
            arguments = [self._parse_sum()]
            while tokens.kind == ",":
                tokens.read_next()
                arguments.append(self._parse_sum())
        self._expect_token(closing, f"an operator, a comma or {closing}")
        return self._build_at(start, self._build_function, name, arguments)

    def _parse_absolute_value(self) -> Operand:
        start, closing, outer = self.tokens.start, self.tokens.kind.replace("lvert", "rvert"), self._bar_nesting
        with self._enter_bracket():
            self._bar_nesting = self.nesting
            inside = self._parse_sum()
        self._bar_nesting = outer
        self._expect_token(closing, f"an operator or {closing}")
        return self._build_at(start, self._build_function, "abs", [inside])

    def _parse_radical_sign(self) -> Operand:
        """Parse √x, ∛x, \\sqrt{x} or \\sqrt[n]{x}."""
        tokens, start = self.tokens, self.tokens.start
        order: Operand = (), fmpq(3 if tokens.kind == "∛" else 2)
        has_order = tokens.kind == r"\sqrt" and tokens.text.startswith("[", tokens.end)
        with self._enter_bracket():
            order = self._parse_atom() if has_order else order
            is_bracketed = tokens.kind in _CLOSING_BRACKETS
            radicand = self._parse_atom()
        if not is_bracketed and (tokens.kind in ("^", "raised") or self._starts_factor()):
            self._raise_error("the extent of this root is ambiguous: write sqrt(...)", start)
        return self._build_at(start, self._build_power, radicand, self._build_at(start, self._build_reciprocal, order))

    @contextmanager
    def _enter_bracket(self) -> Iterator[None]:
        """Consume the current token, which opens a nested construct, and limit the nesting."""
        self.nesting += 2  # It takes twice the stack of an arithmetic bracket.
        self._build_at(self.tokens.start, check_limit, self.nesting, MAX_NESTING, "the nesting of brackets")
        self.tokens.read_next()
        yield
        self.nesting -= 2

    def _expect_token(self, kind: str, expected: str) -> None:
        if self.tokens.kind != kind:
            self._raise_unexpected(expected)
        self.tokens.read_next()

    def _raise_ambiguity(self, start: int, readings: tuple[str, str], position: int) -> NoReturn:
        self._raise_error(describe_ambiguity(self._get_text_since(start), *readings), position)

    def _raise_unexpected(self, expected: str) -> NoReturn:
        kind, word = self.tokens.kind, self.tokens.lexeme
        found = "the end" if kind == "end" else repr(_truncate_text(word))
        self._raise_error(f"expected {expected}, found {found}" + (f": {_HINTS[kind]}" if kind in _HINTS else ""))

    def _get_text_since(self, start: int) -> str:
        end = self.tokens.previous_end
        return _truncate_text(self.source.text[start : min(end, start + 100)])

    def _build_at[Result](self, position: int, builder: Callable[..., Result], *arguments: object) -> Result:
        """Call `builder(*arguments)`, and report an InputError from it at `position`."""
        try:
            return builder(*arguments)
        except InputError as error:
            raise self.source.create_error(position, str(error), type(error)) from None

    def _raise_error(self, message: str, position: int | None = None) -> NoReturn:
        raise self.source.create_error(self.tokens.start if position is None else position, message)


def _encloses_relation(text: str, position: int) -> bool:
    """Whether the bracket at `position` contains a relation that is within round brackets only."""
    open_brackets: list[str] = []
    for match in _BRACKET_OR_RELATION.finditer(text, position):
        if match[1]:
            open_brackets.append(match[1])
        elif match[2]:
            open_brackets.pop()
        elif set(open_brackets) == {"("}:
            return text.find(")", match.end()) >= 0
        if not 0 < len(open_brackets) <= MAX_NESTING:
            break
    return False


def _truncate_text(text: str) -> str:
    return text.strip() if len(text) <= 60 else text[:57] + "..."
