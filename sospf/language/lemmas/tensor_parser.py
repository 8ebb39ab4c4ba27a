"""The parser, extended to sums, arrays, Ẽ and 'for all'. docs/lemma-files.md has the grammar."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sospf.kernel import Expectation, Formula, Index, Symbol, Term, make_delta
from sospf.kernel.limits import check_limit

from .. import tensors
from ..ambiguity import NameUsage
from ..limits import MAX_NESTING
from ..parser import Parser
from ..tensors import Tensor, as_tensor
from ..term_builder import Operand
from ..tokenizer import Source, normalize_variable_name
from . import array_builder
from .array_builder import ArrayOperand, Norm, RowVector, describe_shape, to_array, to_scalar
from .scope import Scope, get_expectation_name

MAX_RANK = 32

_WORD = r"[^\W\d]\w*+"
_INDEX = rf"{_WORD}'*+"
_INDEX_LIST = rf"\s*+({_INDEX}(?:\s*+,\s*+{_INDEX})*+)\s*+"
_BRACKETED_INDICES = re.compile(rf"\[{_INDEX_LIST}\]")
_SUBSCRIPT = re.compile(rf"_(?:\{{{_INDEX_LIST}\}}|([^\W\d_]++'*+))")
_INDEXED_NAME = re.compile(
    rf"(\\?[^\W\d_][\w\u0300-\u036f]{{0,30}}?)(?:{_BRACKETED_INDICES.pattern}|{_SUBSCRIPT.pattern})"
)
_INDICATOR = re.compile(rf"\[\s*+({_INDEX})\s*+==?\s*+({_INDEX})\s*+\]")
_SUM = re.compile(r"(?:sum|\\sum(?:\\limits)?|[Σ∑])_")
_EXPLICIT_RANGE = re.compile(r"\{[^{}]*(?:∈|\bin\b|=|≤|\\le)")
_NORM_BAR = re.compile(r"[‖∥]|\\\||\|\||\\[lr]?Vert(?![a-zA-Z])")
_NORM_KIND = re.compile(r"_(?:([F2])|\{([F2])\})")
_TRANSPOSE = re.compile(r"\^\s*+(?:(?:T|\\top|⊤)(?!\w)|\{\s*+(?:T|\\top|⊤|\\mathsf\{T\})\s*+\})|\.T\b")
_TENSOR_POWER = re.compile(r"\^\s*+(?:(?:⊗|\\otimes\s*+)([0-9]{1,3})|[{(]\s*+(?:⊗|\\otimes)\s*+([0-9]{1,3})\s*+[})])")
_FOR_ALL = re.compile(r"for\s*+all\b|∀|\\forall(?![a-zA-Z])")
_MEMBERSHIP = re.compile(r"in\b|∈|\\in(?![a-zA-Z])")
_REALS = re.compile(r"(?:R|ℝ|\\R|\\mathbb\{R\})(?:\^(?:(\w++)|[{(]([^{}()]++)[})])|(?!\w))")
_BOOLEAN_SET = re.compile(r"(?:in|∈|\\in)\s*+\\?\{\s*+0\s*+,\s*+1\s*+\\?\}")
_SET = re.compile(rf"\[({_WORD})\]|({_WORD})")
_FROM_ONE = re.compile(r"=\s*+1\s*+\}\s*+\^\s*+(?:\{(\w++)\}|([^\W\d_]))")
_SEMIDEFINITE = re.compile(r"(<<|⪯|≼|\\preceq)|>>|⪰|≽|\\succeq")
_ANGLE_BRACKETS = {"⟨": "⟩", "〈": "〉", r"\langle": r"\rangle", "<": ">"}
_RESERVED_WORDS = ("by", "for", "in")
# The number of arguments of each function, and its implementation on arrays.
_FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "dot": (2, tensors.dot),
    "outer": (2, tensors.outer),
    "norm": (1, lambda array: Norm(tensors.norm2(array))),
    "norm2": (1, tensors.norm2),
    "trace": (1, tensors.trace),
    "tr": (1, tensors.trace),
    "sum": (1, tensors.Sum),
}


class TensorParser(Parser):
    """Parses `source` with the names of `scope`."""

    _build_sum = staticmethod(array_builder.build_sum)  # type: ignore[assignment]
    _build_product = staticmethod(array_builder.build_product)  # type: ignore[assignment]
    _build_reciprocal = staticmethod(array_builder.build_reciprocal)
    _build_function = staticmethod(array_builder.build_function)
    _build_formula = staticmethod(array_builder.build_formula)
    _build_power = staticmethod(array_builder.build_power)

    def __init__(self, source: Source, usage: NameUsage, scope: Scope, position: int = 0) -> None:
        super().__init__(source, usage, position)
        self.scope = scope
        self.infers_indices = False  # whether an unbound index takes the set of the axis that it indexes
        self._norm_nesting = -1  # the value of `nesting` directly inside the innermost open norm

    def parse_hypotheses(self) -> list[Formula]:
        """Parse the rest of the text as relations, with one optional 'for all' before all of them."""
        with self._parse_quantifier() as quantify:
            return [quantify(formula) for formula in self.parse_formulas()]

    def _parse_relations(self) -> list[Formula]:
        tokens, start = self.tokens, self.tokens.start
        if self._match_text(_FOR_ALL):
            self._raise_error("give each 'for all' a line of its own")
        if tokens.lexeme == "boolean" and self._find_value("boolean") is None:
            tokens.read_next()
            return [
                self._build_at(start, array_builder.build_boolean, array) for array in self._parse_arguments("(", ")")
            ]
        return super()._parse_relations()

    def _parse_relations_of(self, subjects: list[Operand], start: int) -> list[Formula]:
        if self._consume_text(_BOOLEAN_SET):
            return [self._build_at(start, array_builder.build_boolean, subject) for subject in subjects]
        orders = self._parse_semidefinite_chain(subjects[0], start) if len(subjects) == 1 else []
        return orders or super()._parse_relations_of(subjects, start)

    def _is_variable(self, operand: ArrayOperand) -> bool:
        if isinstance(operand, Tensor | Term):
            return bool(operand.symbols) if isinstance(operand, Tensor) else operand.op == "symbol"
        return super()._is_variable(operand)  # type: ignore[arg-type]

    def _parse_semidefinite_chain(self, left: ArrayOperand, start: int) -> list[Formula]:
        """Parse `<< Q << R` after the matrix `left`. The list is empty if no such relation follows."""
        formulas = []
        while order := self._consume_text(_SEMIDEFINITE):
            right = self._parse_sum()
            formulas.append(self._build_at(start, array_builder.build_semidefinite_order, left, right, bool(order[1])))
            left = right
        return formulas

    @contextmanager
    def _parse_quantifier(self) -> Iterator[Callable[[Formula], Formula]]:
        """Parse an optional `for all ...:`, keep its names in scope, and yield the function that binds them."""
        tokens, scope, indices, symbols = self.tokens, self.scope, list[Index](), list[Symbol]()
        with ExitStack() as stack:
            stack.enter_context(scope.restore_indices())
            while self._consume_text(_FOR_ALL):
                for binder in self._parse_binders():
                    if isinstance(binder, Index):
                        indices.append(binder)
                    else:
                        symbols.append(binder)
                        stack.enter_context(scope.bind_symbol(binder))
                self._expect_token(":", "a colon after the names of 'for all'")
            start = tokens.start

            def quantify(formula: Formula) -> Formula:
                bound = [*indices, *formula.indices], [*symbols, *formula.symbols]
                quantified = self._build_at(start, Formula, formula.left, formula.relation, formula.right, *bound)
                return quantified.mirror(formula.is_mirrored)

            yield quantify

    def _parse_binders(self, declares_parameters: bool | None = None) -> list[Index | Symbol]:
        """Parse `i, j in n, v[d], parameter z in R^d`. With `declares_parameters`, all names are new symbols."""
        tokens, binders = self.tokens, list[Index | Symbol]()
        pending: list[tuple[int, str, set[str]]] = []  # names that may share a later `in`

        def resolve_pending(axes: tuple[str, ...] | None) -> None:
            for start, name, flags in pending:
                binders.append(self._build_at(start, self._resolve_binder, name, axes, flags, declares_parameters))
            pending.clear()

        while True:
            flags = set()
            while tokens.lexeme in ("parameter", "symmetric") and re.match(r" +[^\W\d]|\s+\\", self._peek_text()):
                flags.add(tokens.lexeme)
                tokens.read_next()
            is_latex, entry = (
                tokens.lexeme.startswith("\\"),
                (tokens.start, self._parse_name() + self._parse_primes(), flags),
            )
            if is_latex and declares_parameters is None:  # \mu may stand for a declared μ.
                known = self._build_at(entry[0], self.scope.values.find_value, entry[1])
                entry = (entry[0], known.name, flags) if isinstance(known, Symbol) else entry
            if shape := self._consume_adjacent(_BRACKETED_INDICES):
                resolve_pending(None)
                pending.append(entry)
                resolve_pending(_split_list(shape[1]))
            else:
                pending.append(entry)
            if pending and self._consume_text(_MEMBERSHIP):
                if tokens.lexeme not in self.scope.sets and (space := self._consume_text(_REALS)):
                    axes = re.split(r"\s*(?:\\times|[×*,]|\bx\b)\s*", (space[1] or space[2] or "").strip())
                    resolve_pending(tuple(filter(None, axes)))
                else:
                    over = self._parse_set()
                    binders += [self._build_at(at, self.scope.declare_index, name, over) for at, name, _ in pending]
                    pending.clear()
            if tokens.kind != ",":
                resolve_pending(None)
                return binders
            tokens.read_next()

    def _resolve_binder(
        self, name: str, axes: tuple[str, ...] | None, flags: set[str], declares_parameters: bool | None
    ) -> Index | Symbol:
        scope, sets = self.scope, tuple(map(self.scope.require_set, axes or ()))
        check_limit(len(sets), MAX_RANK, "the number of axes")
        if declares_parameters is None and not flags:
            known = scope.values.find_exact_value(name)
            if isinstance(known, Symbol) and axes in (None, known.sets):
                return known
            if axes is None and ((over := self._infer_set(name)) or scope.is_known_index(name)):
                return scope.declare_index(name, over)
        return Symbol(name, sets, bool(declares_parameters) or "parameter" in flags, "symmetric" in flags)

    def _infer_set(self, index_name: str) -> str | None:
        """Return the set of the first axis that `index_name` indexes in the text that follows, or None."""
        for match in _INDEXED_NAME.finditer(self.tokens.text[self.tokens.start : self.tokens.start + 300]):
            if index_name in (names := _split_list(match[match.lastindex or 2])):
                array = self._find_value(match[1].lstrip("\\"))
                if isinstance(array, Tensor) and len(names) <= len(array.axes):
                    return str(array.axes[names.index(index_name)])
        return None

    def _parse_name(self) -> str:
        start, word = self.tokens.start, self.tokens.lexeme
        self._expect_token("name", "a name")
        return self._normalize_name(word, start)

    def _normalize_name(self, spelling: str, position: int) -> str:
        return self._build_at(position, normalize_variable_name, spelling)

    def _parse_defined_name(self) -> tuple[str, tuple[str, ...]]:
        """Parse `name` or `name[i,j]`, and return the name and the indices."""
        name, shape = self._parse_name(), self._consume_adjacent(_BRACKETED_INDICES)
        return name, _split_list(shape[1]) if shape else ()

    def _parse_primes(self) -> str:
        primes = self._consume_adjacent(re.compile("'+"))
        return primes[0] if primes else ""

    def _parse_set(self) -> str:
        start = self.tokens.start
        if not (match := self._consume_text(_SET)):
            self._raise_unexpected("an index set")
        return self._build_at(start, self.scope.require_set, match[1] or match[2])

    def _parse_plain_terms(self, operands: list[Operand]) -> bool:
        return False  # The fast path takes every name for a scalar variable.

    def _starts_factor(self) -> bool:
        tokens = self.tokens
        if self._starts_norm():
            return self._norm_nesting != self.nesting
        if tokens.lexeme in _RESERVED_WORDS:
            return False
        return tokens.kind in ("⟨", "〈", r"\langle") or bool(self._match_text(_SUM)) or super()._starts_factor()

    def _starts_norm(self) -> bool:
        """Whether the bar of a norm follows. Without arrays, || is two bars of absolute values."""
        return bool(self._match_text(_NORM_BAR)) and (self.tokens.kind != "|" or bool(self.scope.sets))

    def _reject_prose(self, previous: str) -> None:
        if not self.scope.is_closed or self.tokens.lexeme.startswith("_"):
            super()._reject_prose(previous)

    def _parse_power(self) -> Any:
        start, power = self.tokens.start, super()._parse_power()
        while self.tokens.kind in ("⊗", r"\otimes"):
            self.tokens.read_next()
            factors = [self._build_at(start, to_array, factor) for factor in (power, super()._parse_power())]
            self._build_at(start, check_limit, sum(len(array.axes) for array in factors), MAX_RANK, "the rank")
            power = tensors.outer(*factors)
        return power

    def _parse_atom(self) -> Any:
        start, value = self.tokens.start, self._parse_primary()
        while isinstance(value, Tensor | RowVector):
            if self._consume_text(_TRANSPOSE):
                value = self._build_at(start, array_builder.transpose_array, value)
            elif match := self._consume_text(_TENSOR_POWER):
                array, exponent = self._build_at(start, to_array, value), int(match[1] or match[2])
                self._build_at(start, check_limit, exponent * len(array.axes), MAX_RANK, "the rank")
                value = tensors.tensor_power(array, exponent)
            elif match := self._consume_adjacent(_BRACKETED_INDICES) or self._consume_adjacent(_SUBSCRIPT):
                value = self._index_array(value, match[match.lastindex or 1], match.start())
            else:
                break
        return value

    def _parse_primary(self) -> ArrayOperand:
        tokens, start = self.tokens, self.tokens.start
        if (sum_sign := self._match_text(_SUM)) and self._is_summation(sum_sign):
            return self._parse_summation(sum_sign)
        if self._starts_norm() and self._consume_text(_NORM_BAR):
            return self._parse_norm(start)
        if tokens.kind in _ANGLE_BRACKETS:
            return self._call_function("dot", self._parse_arguments(tokens.kind, _ANGLE_BRACKETS[tokens.kind]), start)
        if (match := self._match_text(_INDICATOR)) and self.scope.indices.keys() >= set(match.groups()):
            tokens.seek_to(match.end())
            return self._build_at(start, make_delta, *[self.scope.indices[name] for name in match.groups()])
        if tokens.kind == "name" and (value := self._parse_named_value()) is not None:
            return value
        atom = super()._parse_atom()
        return Symbol(atom[0][0])[()] if isinstance(atom, tuple) and atom[0] else atom

    def _parse_named_value(self) -> ArrayOperand | None:
        """Parse the atom that begins with a name. Return None for a name that the scalar grammar reads."""
        tokens, start, word = self.tokens, self.tokens.start, self.tokens.lexeme
        name = self._normalize_name(word, start)
        stem, subscript_start = self._split_subscript()
        if (value := self._find_value(name)) is not None:
            if stem is not None and (match := _SUBSCRIPT.match(tokens.text, subscript_start)):
                names = _split_list(match[match.lastindex or 1])
                if all(name in self.scope.indices for name in names):
                    tokens.read_next()
                    self._raise_ambiguity(start, (f"the name {name}", f"{name.rpartition('_')[0]}[{names[0]}]"), start)
            tokens.read_next()
            if array_builder.is_scalar(value) and (match := _BRACKETED_INDICES.match(tokens.text, tokens.previous_end)):
                self._raise_error(f"{name} is a scalar, and takes no index [{match[1]}]", start)
            return value
        if stem is not None:
            tokens.seek_to(subscript_start)
            return stem
        operator = word.partition("[")[0]
        operator_name = get_expectation_name(self._normalize_name(operator, start))
        if (expectation := self.scope.expectations.get(operator_name)) is not None:
            tokens.seek_to(start + len(operator))
            return self._parse_expectation(expectation, start)
        if name in _FUNCTIONS and self._peek_text().lstrip().startswith(("(", r"\left(")):
            tokens.read_next()
            return self._call_function(name, self._parse_arguments("(", ")"), start)
        if name in ("𝐈", "I", "identity") and (match := re.match(r"[\[(](\w+)[\])]", self._peek_text())):
            tokens.seek_to(tokens.end + match.end())
            return tensors.identity(self._build_at(start, self.scope.require_set, match[1]))
        if name in self.scope.sets:
            tokens.read_next()
            return tensors.Sum(*tensors.create_fresh_indices([name], ()), 1)
        if self.scope.is_closed and not self._is_function_call():
            if name in self.scope.indices:
                self._raise_error(f"{name} is an index, and stands only in brackets, as in x[{name}]")
            self._raise_error(f"{name} is not declared: list it under parameters or variables")
        return None

    def _split_subscript(self) -> tuple[Tensor | None, int]:
        """If the current name is an array with a subscript, as in X_i, return the array and the position of the _."""
        stem = self.tokens.lexeme.rpartition("_")[0]
        position = self.tokens.start + len(stem)
        if not stem or not _SUBSCRIPT.match(self.tokens.text, position):
            return None, position
        value = self._find_value(self._normalize_name(stem, position))
        return value if isinstance(value, Tensor) else None, position

    def _find_value(self, name: str) -> ArrayOperand | None:
        value = self._build_at(self.tokens.start, self.scope.values.find_value, name)
        if isinstance(value, Symbol):
            return as_tensor(value) if value.sets else value[()]
        return value

    def _index_array(self, value: ArrayOperand, text: str, position: int) -> ArrayOperand:
        array, names = self._build_at(position, to_array, value), _split_list(text)
        if len(names) == 1 and names[0] not in self.scope.indices and set(text) <= self.scope.indices.keys():
            names = tuple(text)  # X_{ij}
        if len(names) > len(array.axes):
            self._raise_error(f"{len(names)} indices were given to {describe_shape(array)}", position)
        key = tuple(self._get_index(name, str(axis), position) for name, axis in zip(names, array.axes, strict=False))
        return self._build_at(position, array.__getitem__, key)

    def _get_index(self, name: str, axis: str | None, position: int) -> Index:
        if name in self.scope.indices:
            return self.scope.indices[name]
        if not self.infers_indices:
            remedy = f"write `for all {name} in {axis or 'n'}:`, or put brackets around the whole summand"
            self._raise_error(f"the index {name} is not bound here: {remedy}", position)
        return self._build_at(position, self.scope.declare_index, name, axis)

    def _is_summation(self, sign: re.Match[str]) -> bool:
        """Whether `sign` begins a sum, rather than a declared name such as Σ_j or sum_x."""
        if _EXPLICIT_RANGE.match(self.tokens.text, sign.end()) or self.tokens.kind != "name":
            return True
        name = self._normalize_name(self.tokens.lexeme, sign.start())
        return bool(self.scope.sets) and self._find_value(name) is None and self._split_subscript()[0] is None

    def _parse_summation(self, sign: re.Match[str]) -> ArrayOperand:
        tokens, start = self.tokens, self.tokens.start
        if tokens.text.endswith(("/", "^"), 0, tokens.previous_end):
            self._raise_error("a sum after / or ^ has two readings of where it ends: put it in brackets")
        tokens.seek_to(sign.end())
        with self.scope.restore_indices(), self._enter_brackets():
            indices = self._parse_ranges()
            self._norm_nesting += self._norm_nesting == self.nesting - 1  # The bar that ends the norm ends the sum.
            body = self._build_at(start, to_array, self._parse_product())
            return self._build_at(start, tensors.Sum, *indices, body)

    def _parse_ranges(self) -> list[Index]:
        """Parse what follows the _ of a sum: {i in n, a in d}, {i, j in n}, {i=1}^n, {i <= n} or i."""
        tokens, indices, names = self.tokens, list[Index](), list[tuple[int, str]]()

        def declare_names(set_name: str | None) -> list[Index]:
            indices.extend(
                self._build_at(at, self.scope.declare_index, name, set_name or self._infer_set(name))
                for at, name in names
            )
            names.clear()
            return indices

        if tokens.kind != "{":
            names.append((tokens.start, self._parse_name()))
            return declare_names(None)
        while (not names and not indices) or tokens.kind == ",":
            tokens.read_next()
            names.append((tokens.start, self._parse_name() + self._parse_primes()))
            if match := self._consume_text(_FROM_ONE):
                return declare_names(match[1] or match[2])
            if self._consume_text(_MEMBERSHIP) or (tokens.kind == "<=" and self._consume_token()):
                declare_names(self._parse_set())
        self._expect_token("}", "a range, as in sum_{i in n}")
        return declare_names(None)

    def _parse_norm(self, start: int) -> ArrayOperand:
        with self._enter_brackets():
            self._norm_nesting = self.nesting
            array = self._build_at(start, to_array, self._parse_sum())
        if not self._consume_text(_NORM_BAR):
            self._raise_unexpected("an operator or the end of the norm")
        if (kind := self._consume_adjacent(_NORM_KIND)) and "2" in kind[0] and len(array.axes) > 1:
            self._raise_error("the spectral norm is not a polynomial: bound the matrix with <<", start)
        return self._call_function("norm", [array], start)

    def _parse_expectation(self, expectation: Expectation, start: int) -> ArrayOperand:
        if self.tokens.kind not in ("[", "("):
            self._raise_unexpected(f"[ after {expectation.name}")
        self.scope.applied_expectations.add(expectation.name)
        array = self._build_at(start, to_array, super()._parse_atom())
        result = Tensor(array.axes, lambda *at: expectation(array.entry(*at)), array.used_names)
        return result if array.axes else self._build_at(start, result.entry)

    def _parse_arguments(self, opening: str, closing: str) -> list[Tensor]:
        arguments: list[Tensor] = []
        with self._enter_brackets():
            self._expect_token(opening, opening)
            while not arguments or (self.tokens.kind == "," and self._consume_token()):
                arguments.append(self._build_at(self.tokens.start, to_array, self._parse_sum()))
        self._expect_token(closing, f"an operator, a comma or {closing}")
        return arguments

    def _call_function(self, name: str, arguments: list[Tensor], start: int) -> ArrayOperand:
        argument_count, function = _FUNCTIONS[name]
        if len(arguments) != argument_count:
            self._raise_error(f"{name} takes {argument_count} argument(s), and got {len(arguments)}", start)
        self._build_at(start, check_limit, sum(len(array.axes) for array in arguments), 2 * MAX_RANK, "the rank")
        return self._build_at(start, function, *arguments)

    def _parse_scalar(self) -> Term:
        return self._build_at(self.tokens.start, to_scalar, self._parse_sum())

    @contextmanager
    def _enter_brackets(self) -> Iterator[None]:
        outer = self.nesting, self._norm_nesting
        self.nesting += 1
        self._build_at(self.tokens.start, check_limit, self.nesting, MAX_NESTING, "the nesting of brackets")
        yield
        self.nesting, self._norm_nesting = outer

    def _peek_text(self) -> str:
        """Return the start of the text after the current token."""
        return self.tokens.text[self.tokens.end : self.tokens.end + 250]

    def _match_text(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.tokens.text, self.tokens.start)

    def _consume_text(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := self._match_text(pattern):
            self.tokens.seek_to(match.end())
        return match

    def _consume_adjacent(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Like `_consume_text`, but no space may precede the match."""
        return self._consume_text(pattern) if self.tokens.start == self.tokens.previous_end else None

    def _consume_token(self) -> bool:
        self.tokens.read_next()
        return True


def _split_list(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(","))
