"""Print terms and formulas, in any notation, with the brackets that their meaning needs."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from sospf.kernel import Atom, Degree, Index, LimitError, Monomial, Polynomial, Substitution, as_degree
from sospf.kernel.atoms import PowerFunction
from sospf.kernel.degrees import get_slopes
from sospf.kernel.terms import Formula, Symbol, Term, as_term, iterate_subterms, make_delta, summation

from .functions import flatten_extremum, get_relation, is_compound, is_condition, is_negation, match_disequality
from .notation import Notation

type Axes = tuple[Index, ...]

# By convention these letters index data points, and a sum over points is not printed as an inner product.
_POINT_LETTERS = "ijklm"
# Lengths are in characters. Each node counts as _NODE_LENGTH more, for the cost of visiting it.
_NODE_LENGTH = 20
_MAX_EXCESS_LENGTH = 5_000_000
_FREE_SHARING_RATIO = 20


class Precedence(IntEnum):
    """The binding strength of a printed expression."""

    SUM = 0
    OPEN = 1  # ends in a Σ, whose scope would include any following factor
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class RenderedTerm(NamedTuple):
    text: str
    level: Precedence = Precedence.ATOM
    negative: bool = False  # the caller must prepend a minus sign
    starts_with_digit: bool = False  # begins with a digit


@lru_cache(maxsize=1 << 16)
def compute_natural_sort_key(name: str) -> tuple[str | tuple[int, str], ...]:
    """Return a key that compares runs of digits as numbers, so that x2 sorts before x10."""
    return tuple((len(part), part) if k % 2 else part for k, part in enumerate(re.split("([0-9]+)", name)))


class Printer:
    """Prints terms in `notation`. A sum of more than `limit` terms is truncated, with a count of those omitted."""

    def __init__(self, notation: Notation, limit: int | None = None) -> None:
        self.notation, self.limit = notation, limit
        self._remaining_length = _MAX_EXCESS_LENGTH
        self.scalars: set[str] = set()
        # From the notes of a proof: labels and written directions of formulas, and the names of abbreviated terms.
        self.labels: dict[Formula, str] = {}
        self.directions: dict[Formula, bool] = {}
        self.abbreviations: dict[Term, str] = {}
        self._scopes = Counter[str]()  # for each index name, the number of enclosing scopes that declare it
        self._names: dict[str, str] = {}
        self._printed_powers: dict[tuple[str, int], RenderedTerm] = {}

    def format_formula(self, formula: Formula) -> str:
        n = self.notation
        with self.declare_indices([*formula.free_indices, *formula.indices]):
            body = self._format_relation(formula)
        if not formula.quantified:
            return body
        bound = [*map(self.format_range, formula.indices)]
        for symbol in formula.symbols:
            declaration = self.format_declaration(symbol)
            bound.append(n.format_template(t"parameter {declaration}") if symbol.parameter else declaration)
        return n.format_template(t"for all {n.format_list(bound)}: {body}")

    def _format_relation(self, formula: Formula) -> str:
        left, relation, right = formula.left, formula.relation, formula.right
        if is_compound(formula):
            return self._format_within_limit(left, lambda: self._format_condition(left))
        if sides := match_disequality(formula):
            relation, (left, right) = "!=", sides
        elif relation != "=" and self._is_mirrored(formula):
            left, relation, right = right, relation.replace(">", "<"), left
        return self.notation.format_infix(self.format_term(left), relation, self.format_term(right))

    def _is_mirrored(self, formula: Formula) -> bool:
        """Whether to print `formula` with <= or <: as it was written if that is known, and else a constant last."""
        if self.directions and formula in self.directions:
            return self.directions[formula]
        return not formula.left.symbols and bool(formula.right.symbols)

    def format_array(self, entry: Term, axes: Axes) -> str | None:
        """Format the array with `entry` at `axes`, or return None if it cannot be printed without indices."""
        return self.format_signed(self._render_tensor(entry, axes)) if _is_tensor(entry, axes) else None

    def _format_condition(self, condition: Term) -> str:
        n = self.notation
        if is_negation(condition):
            return n.join_parts(
                [n.format_connective("not"), n.format_brackets(self._format_condition(condition.args[1]))]
            )
        if condition.op == "indicator":
            return self._format_relation(get_relation(condition))
        word, parts = n.format_connective("and" if condition.op == "min" else "or"), []
        for operand in flatten_extremum(condition):
            text = self._format_condition(operand)
            is_literal = operand.op == "indicator" and not is_compound(get_relation(operand))
            parts += [word, text if is_literal else n.format_brackets(text)]
        return n.join_parts(parts[1:])

    def format_term(self, term: Term) -> str:
        return self._format_within_limit(term, lambda: self.format_signed(self.render_term(term)))

    def _format_within_limit(self, term: Term, format_text: Callable[[], str]) -> str:
        # A few shared subterms can expand to very long text. The kernel bounds only the statements that it reads,
        # and not the steps of a proof or a term built in Python.
        stored, written = _estimate_lengths(term)
        excess = max(written - _FREE_SHARING_RATIO * stored, 0)
        if excess <= self._remaining_length:
            self._remaining_length -= excess
            undeclared = [index for index in term.indices if not self._scopes[index.name]]
            with suppress(RecursionError), self.declare_indices(undeclared):
                return format_text()
        if self.limit is None:
            raise LimitError("an expression is too long or too deep to write out")
        return self.notation.format_text("(an expression too long to show)")

    def format_number(self, value: fmpq) -> str:
        return self.format_signed(self._render_number(value))

    def format_name(self, name: str) -> str:
        """Format the name of a scalar, such as x or p[3]."""
        if name not in self._names:
            n, (stem, _, position) = self.notation, name.partition("[")
            indices = [n.format_integer(digits) for digits in position[:-1].split(",")] if position else []
            self._names[name] = n.format_indexed(n.format_name(stem), indices) if indices else n.format_name(stem)
        return self._names[name]

    def format_index(self, index: Index) -> str:
        """Format `index`, with a prime for each outer index and each scalar of the statement that has its name."""
        name = self.format_name(index.name)
        prime_count = max(self._scopes[index.name] - 1, 0) + (index.name in self.scalars)
        return self.notation.add_primes(name, prime_count) if prime_count else name

    @contextmanager
    def declare_indices(self, indices: Iterable[Index]) -> Iterator[None]:
        outer = self._scopes
        self._scopes = outer + Counter(index.name for index in indices)
        try:
            yield
        finally:
            self._scopes = outer

    def format_range(self, index: Index) -> str:
        return self.notation.format_infix(self.format_index(index), "∈", self.format_name(index.set))

    def format_declaration(self, symbol: Symbol) -> str:
        """Format `symbol` with the sets of its indices, as in X[n,d]."""
        n, name = self.notation, self.format_name(symbol.name)
        shaped = n.format_shape(name, [self.format_name(axis) for axis in symbol.sets]) if symbol.sets else name
        return n.format_template(t"symmetric {shaped}") if symbol.symmetric else shaped

    def format_signed(self, printed: RenderedTerm) -> str:
        """Return the text of `printed` with its sign, and no outer brackets."""
        return self.parenthesize_below(Precedence.SUM, printed)

    def parenthesize_below(self, level: Precedence, printed: RenderedTerm) -> str:
        """Return the signed text of `printed`, in brackets if its precedence is below `level`."""
        if printed.negative:
            operand = self.format_unsigned(Precedence.OPEN, printed)
            printed = RenderedTerm(self.notation.format_negation(operand), Precedence.SUM)
        return self.format_unsigned(level, printed)

    def format_unsigned(self, level: Precedence, printed: RenderedTerm) -> str:
        """Like `parenthesize_below`, but the caller prints the sign."""
        return printed.text if printed.level >= level else self.notation.format_brackets(printed.text)

    def render_term(self, term: Term) -> RenderedTerm:
        n = self.notation
        if term in self.abbreviations:
            return RenderedTerm(self.format_name(self.abbreviations[term]))
        match term.op:
            case "polynomial":
                return self._render_polynomial(term.data)
            case "add":
                return self.render_sum(_flatten_sum(term), self.render_term)
            case "mul" | "inverse":
                return self._render_factors(_flatten_product(term), self.render_term)
            case "power":
                inside = term.args[0]
                if norm := self._render_norm_power(inside, term.data):
                    return norm
                return self.render_power(self.render_term(inside), term.data)
            case "symbolic_power":
                inside, degree = term.args[0], as_degree(term.args[1])
                return self._render_norm_power(inside, degree) or self.render_power(self.render_term(inside), degree)
            case "root":
                return self._render_root(term)
            case "abs":
                return RenderedTerm(n.format_absolute_value(self.format_signed(self.render_term(term.args[0]))))
            case "min" | "max" | "indicator" if is_condition(term):
                return RenderedTerm(n.format_indicator(self._format_condition(term)))
            case "min" | "max":
                operands = [self.format_signed(self.render_term(operand)) for operand in flatten_extremum(term)]
                return RenderedTerm(n.format_function(term.op, operands))
            case "symbol":
                return self._render_entry(*term.data)
            case "delta":
                first, second = (self.format_index(index) for index in term.data)
                return RenderedTerm(n.format_indicator(n.format_infix(first, "=", second)))
            case "sum" | "expect" if is_zero(term):
                return self._render_number(fmpq(0))
            case "sum":
                return self._render_contraction(term, 1) or self._render_summation(term)
            case "expect":
                operator = n.format_expectation_name(term.data.name)
                return RenderedTerm(n.format_application(operator, self.format_term(term.args[0])))
        basis, matrix = term.args, term.data.matrix
        pairs = [(r, c) for r in range(len(basis)) for c in range(r, len(basis)) if matrix[r, c]]
        return self.render_sum(pairs, lambda pair: self.render_term(_build_gram_term(basis, matrix, *pair)))

    def render_sum[Item](self, items: Sequence[Item], render: Callable[[Item], RenderedTerm]) -> RenderedTerm:
        n = self.notation
        if len(items) <= 1:
            return render(items[0]) if items else self._render_number(fmpq(0))
        (first, *rest), omitted_count = self.truncate_items(items)
        printed = render(first)
        parts = [self.parenthesize_below(Precedence.SUM if printed.negative else Precedence.OPEN, printed)]
        for printed in map(render, rest):
            parts += self.format_summand(printed)
        if omitted_count:
            parts += [n.format_operator("+"), n.format_text(f"... {omitted_count:,} more terms")]
        return RenderedTerm(n.join_parts(parts), Precedence.SUM)

    def format_summand(self, printed: RenderedTerm) -> list[str]:
        """Return the operator and the operand for a term of a sum other than the first."""
        sign = "-" if printed.negative else "+"
        return [self.notation.format_operator(sign), self.format_unsigned(Precedence.OPEN, printed)]

    def truncate_items[Item](self, items: Sequence[Item]) -> tuple[Sequence[Item], int]:
        """Return the `items` to print under `limit`, and the number omitted, which is never 1."""
        count = max(self.limit, 1) if self.limit is not None and len(items) > self.limit + 1 else len(items)
        return items[:count], len(items) - count

    def render_power(self, base: RenderedTerm, exponent: Degree) -> RenderedTerm:
        if exponent == 1:  # The parser rejects x^1/2.
            return base
        if isinstance(exponent, int):
            return self._render_superscript(base, self.notation.format_integer(str(exponent)))
        level = Precedence.SUM if self.notation.stacks_fractions else Precedence.ATOM
        return self._render_superscript(
            base, self.parenthesize_below(level, self.render_term(degree_to_term(exponent)))
        )

    def _render_norm_power(self, base: Term, exponent: Degree) -> RenderedTerm | None:
        is_contraction = base.op == "sum" and base not in self.abbreviations and not is_zero(base)
        return self._render_contraction(base, exponent) if is_contraction else None

    def _render_root(self, root: Term) -> RenderedTerm:
        text = self.notation.format_root(self.format_signed(self.render_term(root.args[0])), root.data)
        return RenderedTerm(text, Precedence.ATOM if root.data == 2 else Precedence.POWER)

    def _render_superscript(self, base: RenderedTerm, exponent: str) -> RenderedTerm:
        text = self.notation.format_power(self.parenthesize_below(Precedence.ATOM, base), exponent)
        starts_with_digit = base.starts_with_digit and base.level == Precedence.ATOM and not base.negative
        return RenderedTerm(text, Precedence.POWER, starts_with_digit=starts_with_digit)

    def render_product(self, factors: Sequence[RenderedTerm]) -> RenderedTerm:
        """Render the product of one or more `factors`, and combine their signs."""
        if len(factors) == 1:
            return factors[0]
        parts, negative = list[str](), False
        for position, factor in enumerate(factors, 1):
            negative ^= factor.negative
            if parts:
                parts.append(self.notation.format_product_sign(factor.starts_with_digit))
            level = Precedence.OPEN if position == len(factors) else Precedence.PRODUCT
            parts.append(self.format_unsigned(level, factor))
        level = Precedence.OPEN if factors[-1].level == Precedence.OPEN else Precedence.PRODUCT
        return RenderedTerm(self.notation.join_parts(parts), level, negative, factors[0].starts_with_digit)

    def render_scaled_product(self, coefficient: fmpq, factors: Sequence[RenderedTerm]) -> RenderedTerm:
        if abs(coefficient) != 1 or not factors:
            return self.render_product([self._render_number(coefficient), *factors])
        product = self.render_product(factors)
        return product._replace(negative=product.negative != (coefficient < 0))

    def _render_number(self, value: fmpq) -> RenderedTerm:
        n = self.notation
        numerator = RenderedTerm(n.format_integer(str(abs(value.p))), negative=bool(value < 0), starts_with_digit=True)
        return (
            numerator
            if value.q == 1
            else self._render_fraction(numerator, RenderedTerm(n.format_integer(str(value.q))))
        )

    def _render_fraction(self, numerator: RenderedTerm, denominator: RenderedTerm) -> RenderedTerm:
        n = self.notation
        top = self.format_unsigned(Precedence.SUM if n.stacks_fractions else Precedence.PRODUCT, numerator)
        bottom = self.parenthesize_below(Precedence.SUM if n.stacks_fractions else Precedence.POWER, denominator)
        return numerator._replace(text=n.format_fraction(top, bottom), level=Precedence.PRODUCT)

    def _render_polynomial(self, polynomial: Polynomial) -> RenderedTerm:
        rank = {name: k for k, name in enumerate(sorted(polynomial.variables, key=compute_natural_sort_key))}
        monomials = sorted(polynomial.terms, key=lambda m: (-len(m), *sorted(map(rank.__getitem__, m))))
        terms = polynomial.terms
        return self.render_sum(monomials, lambda m: self.render_scaled_product(terms[m], self._render_monomial(m)))

    def _render_monomial(self, monomial: Monomial) -> list[RenderedTerm]:
        names = sorted(set(monomial), key=compute_natural_sort_key)
        return [self._render_variable_power(name, monomial.count(name)) for name in names]

    def _render_variable_power(self, name: str, exponent: int) -> RenderedTerm:
        if (name, exponent) not in self._printed_powers:
            base = RenderedTerm(self.format_name(name))
            self._printed_powers[name, exponent] = base if exponent == 1 else self.render_power(base, exponent)
        return self._printed_powers[name, exponent]

    def _render_factors(self, factors: Iterable[Term], render: Callable[[Term], RenderedTerm]) -> RenderedTerm:
        """Render `factors` with the numbers first. A final factor 1/q stays a division, as in (a + b)/2."""
        factors = list(factors)
        last = factors[-1].data.value if len(factors) > 1 and factors[-1].op == "polynomial" else None
        if last is not None and last.p == 1 and last.q > 1:
            return self._render_fraction(self._render_factors(factors[:-1], render), self._render_number(1 / last))
        coefficient, rendered = fmpq(1), list[RenderedTerm]()
        for factor in factors:
            if factor.op == "polynomial" and len(factor.data.terms) == 1:
                ((monomial, number),) = factor.data.terms.items()
                coefficient, rendered = coefficient * number, rendered + self._render_monomial(monomial)
            elif factor.op == "inverse":
                numerator = self.render_scaled_product(coefficient, rendered)
                coefficient, rendered = fmpq(1), [self._render_fraction(numerator, self.render_term(factor.args[0]))]
            else:
                rendered.append(render(factor))
        return self.render_scaled_product(coefficient, rendered)

    def _render_entry(self, symbol: Symbol, indices: Sequence[Index]) -> RenderedTerm:
        name, subscripts = self.format_name(symbol.name), [self.format_index(index) for index in indices]
        return RenderedTerm(self.notation.format_indexed(name, subscripts) if indices else name)

    def _render_summation(self, term: Term) -> RenderedTerm:
        indices, body = [term.data], term.args[0]
        while body.op == "sum" and not self._render_contraction(body, 1, test_only=True):
            indices, body = [*indices, body.data], body.args[0]
        return self._render_sum_over(indices, lambda: self.render_term(body))

    def _render_sum_over(self, indices: Sequence[Index], render_body: Callable[[], RenderedTerm]) -> RenderedTerm:
        ranges = []
        with ExitStack() as scopes:
            for index in indices:
                scopes.enter_context(self.declare_indices([index]))
                ranges.append(self.format_range(index))
            body = self.parenthesize_below(Precedence.OPEN, render_body())
        return RenderedTerm(self.notation.format_summation(ranges, body), Precedence.OPEN)

    def _render_contraction(self, term: Term, exponent: Degree, test_only: bool = False) -> RenderedTerm | None:
        """Render `term`^`exponent` as a power of an inner product or a norm, or return None if it is neither."""
        n, axes = self.notation, list[Index]()
        while term.op == "sum" and term.data.name[0] not in _POINT_LETTERS and term.data not in axes:
            axes, term = [*axes, term.data], term.args[0]
        if term.op == "power" and term.data == 2:
            pair: Sequence[Term] = term.args * 2
        else:
            pair = term.args if term.op == "mul" and len(term.args) == 2 else ()
        if not (axes and pair and all(_is_tensor(side, tuple(axes)) for side in pair)):
            return None
        if test_only:
            return RenderedTerm("")
        left = self.format_signed(self._render_tensor(pair[0], tuple(axes)))
        right = left if pair[0] is pair[1] else self.format_signed(self._render_tensor(pair[1], tuple(axes)))
        if left == right:
            return self.render_power(RenderedTerm(n.format_norm(left)), exponent * 2)
        product = RenderedTerm(n.format_inner_product(left, right))
        return product if exponent == 1 else self.render_power(product, exponent)

    def _render_tensor(self, term: Term, axes: Axes) -> RenderedTerm:
        """Render the vector or matrix whose entry at `axes` is `term`."""
        n = self.notation
        match term.op:
            case "symbol":
                return self._render_entry(term.data[0], term.data[1][: -len(axes)])
            case "delta":
                return RenderedTerm(n.format_indexed(n.format_text("𝐈"), [self.format_name(axes[0].set)]))
            case "add":
                return self.render_sum(_flatten_sum(term), lambda part: self._render_tensor(part, axes))
            case "sum" if pair := _match_matrix_product(term, axes):
                entry, part_axes, vector = pair
                matrix = self._render_tensor(entry, part_axes)
                if part_axes[0] == term.data and not (entry.op == "symbol" and entry.data[0].symmetric):
                    base = self.parenthesize_below(Precedence.ATOM, matrix)
                    matrix = RenderedTerm(n.format_power(base, n.format_text("T")), Precedence.POWER)
                return self.render_product([matrix, self._render_tensor(vector, (term.data,))])
            case "sum":
                return self._render_sum_over([term.data], lambda: self._render_tensor(term.args[0], axes))
        scalars, parts = _partition_factors(term, axes)
        tensors = [self._render_tensor(part, part_axes) for part, part_axes in parts]
        if len(tensors) > 1:
            operands = [self.parenthesize_below(Precedence.ATOM, tensor) for tensor in tensors]
            tokens = [token for operand in operands for token in (n.format_operator("⊗"), operand)]
            tensors = [RenderedTerm(n.join_parts(tokens[1:]), Precedence.PRODUCT)]
        return self._render_factors([*scalars, term], lambda f: tensors[0] if f is term else self.render_term(f))


def _estimate_lengths(root: Term) -> tuple[int, int]:
    """Estimate the length of `root` with shared subterms counted once, and counted at every use."""
    stored, written = 0, dict[int, int]()
    for term in iterate_subterms([root]):
        node_length = _NODE_LENGTH + sum(len(index.name) + len(index.set) for index in term.indices)
        if term.op == "polynomial":
            terms = term.data.terms.items()
            node_length += sum(_NODE_LENGTH + c.height_bits() // 2 + len("".join(m)) for m, c in terms)
        elif term.op == "symbol":
            node_length += len(term.data[0].name)
        copies = len(term.args) if term.op == "gram" else 1
        stored += node_length + copies**2 * _NODE_LENGTH
        written[id(term)] = node_length + copies * sum(written[id(arg)] for arg in term.args)
    return stored, written[id(root)]


def _is_tensor(term: Term, axes: Axes) -> bool:
    """Whether `term` is the entry at `axes`, in that order, of a tensor that can be printed without indices."""
    match term.op:
        case "symbol":
            indices = term.data[1]
            return indices[-len(axes) :] == axes and set(axes).isdisjoint(indices[: -len(axes)])
        case "delta":
            return len(axes) == 2 and set(term.data) == set(axes)
        case "add":
            return bool(term.args) and all(_is_tensor(part, axes) for part in term.args)
        case "sum":
            return term.data not in axes and (bool(_match_matrix_product(term, axes)) or _is_tensor(term.args[0], axes))
        case "mul":
            parts = _partition_factors(term, axes)[1]
            in_order = tuple(axis for _, part_axes in parts for axis in part_axes) == axes
            return in_order and all(_is_tensor(part, part_axes) for part, part_axes in parts)
    return False


def _partition_factors(product: Term, axes: Axes) -> tuple[list[Term], list[tuple[Term, Axes]]]:
    """Return the factors of `product` that use none of `axes`, and the others paired with the axes that they use."""
    factors = [(factor, tuple(axis for axis in axes if axis in factor.indices)) for factor in _flatten_product(product)]
    return [factor for factor, used in factors if not used], [(factor, used) for factor, used in factors if used]


def _match_matrix_product(term: Term, axes: Axes) -> tuple[Term, Axes, Term] | None:
    """Return (M, the order of its indices, v) if `term` is Σ_b M[a,b]·v[b] or Σ_b M[b,a]·v[b]."""
    body, b = term.args[0], term.data
    if len(axes) != 1 or b.name[0] in _POINT_LETTERS or body.op != "mul" or len(body.args) != 2:
        return None
    vector, matrix = sorted(body.args, key=lambda factor: axes[0] in factor.indices)
    if axes[0] in vector.indices or not {matrix.op, vector.op} <= {"symbol", "add"} or not _is_tensor(vector, (b,)):
        return None
    return next(((matrix, order, vector) for order in ((*axes, b), (b, *axes)) if _is_tensor(matrix, order)), None)


def is_zero(term: Term) -> bool:
    """Whether `term` is 0, or a sum or an expectation of 0."""
    while term.op in ("sum", "expect"):
        term = term.args[0]
    return term.op == "polynomial" and not term.data


def _flatten_sum(term: Term) -> list[Term]:
    """Flatten `term` on the left only, so that a - (b + c) and a + (b - c) keep their brackets."""
    parts = list(term.args)
    while parts and parts[0].op == "add":
        parts[:1] = parts[0].args
    return parts


def _flatten_product(term: Term) -> Iterator[Term]:
    stack = [term]
    while stack:
        factor = stack.pop()
        if factor.op == "mul":
            stack += reversed(factor.args)
        else:
            yield factor


def _build_gram_term(basis: Sequence[Term], matrix: fmpq_mat, r: int, c: int) -> Term:
    return Term("mul", [as_term(matrix[r, c] * (1 + (r != c))), *([basis[r] ** 2] if r == c else [basis[r], basis[c]])])


def atom_to_term(atom: str) -> Term:
    """Return the term that the normal-form variable `atom` represents."""
    if not isinstance(atom, Atom):
        return as_term(Polynomial.from_variable(atom))
    inside = Term("mul", map(atom_to_term, atom.factors))
    indices = tuple(Index(index.name.replace("#", "ι").replace("%", "κ"), index.set) for index in atom.indices)
    match atom.kind:
        case "symbol":
            return atom.head[indices]
        case "delta":
            return make_delta(*indices)
        case "sum":
            return summation(indices[0], inside)
        case "expect":
            return atom.head(inside)
        case "function":
            op, data, arguments = atom.head
            return Term(op, map(normal_form_to_term, arguments), data)
        case "power":
            return _convert_power_atom(atom.head, indices)
    return Term("inverse", [normal_form_to_term(atom.head)])


def _convert_power_atom(function: PowerFunction, indices: Axes) -> Term:
    renaming = {
        Index(formal.name.replace("%", "κ"), formal.set): index
        for formal, index in zip(function.formal, indices, strict=True)
    }
    base = Substitution(indices=renaming).apply_to_term(normal_form_to_term(function.base))
    return base ** (as_term(function.exponent) - function.exponent.minimum)


def degree_to_term(degree: Degree) -> Term:
    """Return `degree`, an integer or a·t + b, as a term."""
    slopes = sorted(get_slopes(degree).items(), key=lambda pair: pair[0].name)
    parts = [as_term(exponent) if slope == 1 else slope * as_term(exponent) for exponent, slope in slopes]
    offset = degree.offset if slopes else degree
    parts += [as_term(offset)] * bool(offset or not slopes)
    return parts[0] if len(parts) == 1 else Term("add", parts)


def normal_form_to_term(polynomial: Polynomial) -> Term:
    if not any(isinstance(name, Atom) for name in polynomial.variables):
        return as_term(polynomial)
    summands = []
    for monomial, coefficient in polynomial.terms.items():
        powers = [(atom_to_term(name), len(list(repeats))) for name, repeats in groupby(monomial)]
        summands.append(Term("mul", [as_term(coefficient), *(base if k == 1 else base**k for base, k in powers)]))
    return Term("add", summands)
