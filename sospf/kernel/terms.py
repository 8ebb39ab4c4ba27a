"""Terms: expressions as they were written, each with a normal form that is computed on demand."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from itertools import count
from numbers import Rational
from operator import attrgetter, mul
from typing import Any, NoReturn, Protocol, Self, overload

from . import atoms
from .atoms import Index
from .degrees import (
    Degree,
    compute_max_coefficient,
    compute_max_degree,
    evaluate_at_minimum,
    get_slopes,
    is_at_most,
    make_degree,
)
from .errors import InputError
from .formatting import Printable
from .functions import FUNCTION_ARITIES, normalize_function
from .limits import MAX_BITS, MAX_DEGREE, MAX_DEPTH, MAX_NAME, charge_work, check_limit, compute_word_cost
from .polynomial import Polynomial, estimate_psd_bits
from .psd import PsdMatrix

_SCALAR_NAME = re.compile(r"(.*?)(\[[0-9]+(,[0-9]+)*\])?", re.DOTALL)
_EMPTY: frozenset[Any] = frozenset()
_get_summary = attrgetter("symbols", "indices", "depth", "size", "rational", "degree")
_is_parameter = attrgetter("parameter")


def iterate_postorder[Node](roots: Iterable[Node], children: Callable[[Node], Iterable[Node]]) -> Iterator[Node]:
    """Yield each node of a DAG once, after its `children`, without recursion."""
    seen = set()
    stack: list[tuple[Any, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        for child in stack[-1][1]:
            if id(child) not in seen:
                seen.add(id(child))
                stack.append((child, iter(children(child))))
                break
        else:
            node = stack.pop()[0]
            if stack:
                yield node


def require_names(*names: object) -> None:
    # Atom names are built from these with punctuation, and must not be forged.
    for name in names:
        if not isinstance(name, str) or not name.isidentifier() or not (name.isascii() or _is_alphanumeric(name)):
            raise InputError(f"{name!a:.60} is not a name: use letters, digits and underscores")
        check_limit(len(name), MAX_NAME, "the length of a name")


def _is_alphanumeric(name: str) -> bool:
    """Python identifiers admit a few punctuation characters, and `x·y` would not read as one variable."""
    return all(unicodedata.category(character)[0] in "LMN" for character in name.replace("_", ""))


@dataclass(frozen=True)
class Symbol:
    """A real variable, or an indexed family of them.

    Parameters
    ----------
    name : str
        An identifier. The name of a scalar may end in a position, as in `p[3]`.
    sets : sequence of str
        The index set of each axis.
    parameter : bool
        Whether the symbol is a parameter (degree 0) rather than an indeterminate (degree 1).
    symmetric : bool
        Whether the last two indices commute.
    """

    name: str
    sets: tuple[str, ...] = ()
    parameter: bool = False
    symmetric: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "sets", tuple(self.sets))
        check_limit(len(self.name), MAX_NAME, "the length of a name")
        require_names(self.name if self.sets else self.stem, *self.sets)
        if self.symmetric and (len(self.sets) < 2 or self.sets[-1] != self.sets[-2]):
            raise InputError(f"{self.name} is symmetric, so its last two indices must range over one set")

    @property
    def stem(self) -> str:
        """The name without its position: `p` for `p[3]`."""
        return _SCALAR_NAME.fullmatch(self.name)[1]  # type: ignore[index]

    @property
    def marks(self) -> str:
        """The suffix that distinguishes the atoms of different symbols with one name."""
        return "$" * self.parameter + "~" * self.symmetric

    def __getitem__(self, indices: Index | tuple[Index, ...]) -> Term:
        return Term("symbol", (), (self, (indices,) if isinstance(indices, Index) else tuple(indices)))


@dataclass(frozen=True)
class Exponent(Symbol):
    """A scalar parameter that ranges over the integers from `minimum` on, and so may occur in an exponent."""

    sets: tuple[str, ...] = field(default=(), init=False)
    parameter: bool = field(default=True, init=False)
    symmetric: bool = field(default=False, init=False)
    minimum: int = 0

    def __post_init__(self) -> None:
        require_names(self.name)
        if type(self.minimum) is not int or not 0 <= self.minimum <= MAX_DEGREE:
            raise InputError(f"the minimum of {self.name} must be an integer from 0 to {MAX_DEGREE}")

    @property
    def marks(self) -> str:
        return f"$>{self.minimum}"


get_scalar_symbol = lru_cache(maxsize=1 << 16)(Symbol)


@lru_cache(maxsize=256)
def _get_scalar_symbols(names: frozenset[str]) -> frozenset[Symbol]:
    return frozenset(map(get_scalar_symbol, names))


def _scalar_operator[Node](method: Callable[[Term, Any], Node]) -> Callable[[Term, Any], Node]:
    """Wrap `method` so that it defers to the reflected operator of a tensor operand."""
    return lambda self, other: NotImplemented if hasattr(other, "axes") else method(self, other)


class Term(Printable):
    """One of these, by `op`:

    polynomial  data: a Polynomial in scalar indeterminates    add, mul  args: any number
    symbol      data: (Symbol, indices)                        power     args: one; data: the exponent
    delta       data: two indices; 1 if equal, else 0          sum       args: one; data: the Index that it binds
    gram        args: a basis b; data: PsdMatrix G; bᵀGb       expect    args: one; data: the Expectation
    inverse     args: one, with no free index
    symbolic_power  args: the base and the exponent, which `as_degree` accepts

    The arguments of these functions have no free index either:

    root        args: one; data: the order, 2 or more          abs       args: one
    indicator   args: two; data: a relation; 1 if it holds     min, max  args: two
    """

    __slots__ = ("_expanded", "args", "data", "degree", "depth", "indices", "op", "rational", "size", "symbols")
    __array_ufunc__ = None  # NumPy numbers defer to the operators below

    def __init__(self, op: str, args: Iterable[Term] = (), data: Any = None) -> None:
        self.op, self.data = op, data
        self.args: tuple[Term, ...] = tuple(args)
        self._expanded: Polynomial | None = None
        self.symbols: frozenset[Symbol] = _EMPTY  # the free symbols
        self.indices: frozenset[Index] = _EMPTY  # the free indices
        self.depth, self.size = 1, 1  # of the expression tree
        self.rational = False  # divides by an indeterminate, or has one in a root or a piecewise function
        degrees: Sequence[Degree] = ()
        if self.args:
            symbols, indices, depths, sizes, rationals, degrees = zip(*map(_get_summary, self.args), strict=False)
            self.symbols, self.indices = _EMPTY.union(*symbols), _EMPTY.union(*indices)
            self.depth, self.size, self.rational = 1 + max(depths), 1 + sum(sizes), any(rationals)
            check_limit(self.depth, MAX_DEPTH, "the nesting of an expression")
        charge_work(4 + len(self.args) + len(self.symbols) // 16)
        self._validate_arguments()
        self.degree: Degree = self._compute_degree(degrees, {})  # as written: an upper bound
        if isinstance(self.degree, int):
            check_limit(self.degree, MAX_DEGREE, "the degree")
        else:
            _check_coefficients(self.degree)

    def _validate_arguments(self) -> None:
        match self.op, self.args, self.data:
            case (("add" | "mul"), _, None):
                pass
            case "polynomial", (), Polynomial() as polynomial:
                self.symbols = _get_scalar_symbols(frozenset().union(*polynomial.terms))
                self.size += sum(map(len, polynomial.terms)) // 4 + len(polynomial.terms) * compute_word_cost(
                    polynomial.bits
                )
                self._expanded = polynomial
            case "power", (_,), int(exponent) if exponent >= 0:
                check_limit(exponent, MAX_BITS, "the exponent")
            case "symbolic_power", (_, _), None:
                pass  # `_compute_degree` validates the exponent
            case "symbol", (), (Symbol() as symbol, tuple(indices)):
                self.symbols, self.indices = frozenset([symbol]), validate_indices(indices)
                if tuple(index.set for index in indices) != symbol.sets:
                    raise InputError(f"{symbol.name} takes indices over ({', '.join(symbol.sets)})")
            case "delta", (), (Index() as first, Index() as second) if first.set == second.set:
                self.indices = validate_indices(self.data)
            case "sum", (_,), Index() as index:
                self.indices = validate_indices([index, *self.indices]) - {index}
            case "gram", basis, PsdMatrix() as gram if gram.matrix.nrows() == len(basis):
                # Written out, it is a sum of products of the basis.
                self.size = len(basis) * (
                    2 * self.size + len(basis) * compute_word_cost(estimate_psd_bits(gram.matrix))
                )
                self.depth += 2
            case "inverse", (denominator,), None:
                if self.indices:
                    raise InputError("a denominator may not have a free index")
                self.rational = self.rational or not denominator.parametric
            case ("root", _, int()) | ("abs" | "min" | "max", _, None) | ("indicator", _, ">=" | ">" | "="):
                if len(self.args) != FUNCTION_ARITIES[self.op] or self.indices:
                    raise InputError(f"{self.op} takes {FUNCTION_ARITIES[self.op]} argument(s), with no free index")
                if self.op == "root" and not 2 <= self.data <= MAX_DEGREE:
                    raise InputError(f"the order of a root must be from 2 to {MAX_DEGREE:,}")
                self.rational = self.rational or not self.parametric
            case "expect", (body,), Expectation() as expectation:
                self.symbols -= set(expectation.indeterminates)
                if not self.parametric or self.rational:
                    raise InputError(f"{expectation.name} applies only to polynomials in its own indeterminates")
                if not is_at_most(body.degree, expectation.degree):
                    raise InputError(f"{expectation.name} has degree {expectation.degree}, not {body.degree}")
            case _:
                raise InputError(f"these are not the arguments of a term {self.op!r}")

    @property
    def parametric(self) -> bool:
        """Whether all free symbols are parameters. Ẽ[f] is a parameter."""
        return all(map(_is_parameter, self.symbols))

    def weighted_degree(self, weights: Mapping[Symbol, Degree]) -> Degree:
        """Return the degree, counting each indeterminate in `weights` with its weight instead of 1."""
        degrees: dict[Term, Degree] = {}

        def is_affected(term: Term) -> bool:
            return not term.symbols.isdisjoint(weights)

        for term in iterate_postorder([self], lambda term: term.args if is_affected(term) else ()):
            charge_work(2 + (term.size if term.op == "polynomial" else 0))
            degrees[term] = (
                term._compute_degree([degrees[a] for a in term.args], weights) if is_affected(term) else term.degree
            )
        return degrees[self]

    def _compute_degree(self, children: Sequence[Degree], weights: Mapping[Symbol, Degree]) -> Degree:
        match self.op:
            case "polynomial" if weights:
                return compute_max_degree(sum(weights.get(get_scalar_symbol(x), 1) for x in m) for m in self.data.terms)
            case "polynomial":
                return int(self.data.degree)
            case "symbol":
                return 0 if self.data[0].parameter else weights.get(self.data[0], 1)
            case "mul":
                return sum(children)
            case "symbolic_power":
                return children[0] * as_degree(self.args[1])
            case "expect":
                return 0
        return compute_max_degree(children) * (self.data if self.op == "power" else 2 if self.op == "gram" else 1)

    @property
    def expanded(self) -> Polynomial:
        """The normal form. Terms with equal normal forms are equal."""
        if self._expanded is None:  # MAX_DEPTH bounds the recursion.
            polynomial = self._expand_node([arg.expanded for arg in self.args])
            self._expanded = atoms.merge_deltas(polynomial) if len(self.indices) > 1 else polynomial
        return self._expanded

    def _expand_node(self, children: list[Polynomial]) -> Polynomial:
        match self.op:
            case "add":
                return Polynomial.from_sum(children)
            case "mul":
                return (
                    reduce(mul, sorted(children, key=lambda p: len(p.terms)))
                    if children
                    else Polynomial.from_constant(1)
                )
            case "power":
                return children[0] ** int(self.data)
            case "symbolic_power":
                exponent = as_degree(self.args[1])
                factors = [atoms.normalize_power(children[0], t) ** a for t, a in get_slopes(exponent).items()]
                return reduce(mul, factors, children[0] ** evaluate_at_minimum(exponent))
            case "symbol":
                return Polynomial.from_variable(atoms.make_symbol_atom(*self.data))
            case "delta":
                return Polynomial({atoms.make_delta_atoms(self.data): 1})
            case "sum":
                return atoms.normalize_sum(self.data, children[0])
            case "gram":
                return Polynomial.from_quadratic_form(children, self.data.matrix)
            case "inverse":
                return atoms.normalize_inverse(children[0])
            case op if op in FUNCTION_ARITIES:
                return normalize_function(op, children, self.data)
        return atoms.normalize_expectation(self.data, children[0])

    def _append_operand(self, op: str, other: object) -> Term:
        # Flattening keeps a long chain a + b + c + ... shallow.
        return Term(op, (*(self.args if self.op == op and self.depth > 32 else [self]), as_term(other)))

    @_scalar_operator
    def __add__(self, other: object) -> Term:
        return self._append_operand("add", other)

    def __radd__(self, other: object) -> Term:
        return self if type(other) is int and other == 0 else as_term(other) + self

    @_scalar_operator
    def __sub__(self, other: object) -> Term:
        return self + -as_term(other)

    def __rsub__(self, other: object) -> Term:
        return as_term(other) - self

    def __neg__(self) -> Term:
        return as_term(-self.data) if self.op == "polynomial" else Term("mul", (_MINUS_ONE, self))

    @_scalar_operator
    def __mul__(self, other: object) -> Term:
        return self._append_operand("mul", other)

    def __rmul__(self, other: object) -> Term:
        return as_term(other) * self

    @_scalar_operator
    def __truediv__(self, other: object) -> Term:
        return self * make_inverse(as_term(other))

    def __rtruediv__(self, other: object) -> Term:
        return as_term(other) / self

    def __pow__(self, exponent: Any) -> Term:
        if isinstance(exponent, Term):
            value = as_degree(exponent)
            return self**value if isinstance(value, int) else Term("symbolic_power", (self, exponent))
        if isinstance(exponent, Rational) and int(exponent.denominator) > 1:
            root, count = Term("root", (self,), int(exponent.denominator)), abs(int(exponent.numerator))
            power = root if count == 1 else root**count
            return make_inverse(power) if exponent < 0 else power
        exponent = exponent.numerator if isinstance(exponent, Rational) else exponent
        if not hasattr(exponent, "__index__") or exponent < 0:
            raise InputError(f"an exponent must be a Fraction or an integer of 0 or more, not {exponent!r}")
        return Term("power", (self,), int(exponent))

    def __rpow__(self, base: object) -> Term:
        return as_term(base) ** self

    def __abs__(self) -> Term:
        return Term("abs", (self,))

    def __xor__(self, exponent: object) -> NoReturn:
        raise InputError("in Python a power is written x**2; ^ is for text")

    @_scalar_operator
    def __ge__(self, other: object) -> Formula:
        return Formula(self, ">=", other)

    @_scalar_operator
    def __gt__(self, other: object) -> Formula:
        return Formula(self, ">", other)

    @_scalar_operator
    def __le__(self, other: object) -> Formula:
        return Formula(other, ">=", self).mirror()

    @_scalar_operator
    def __lt__(self, other: object) -> Formula:
        return Formula(other, ">", self).mirror()

    @_scalar_operator
    def __eq__(self, other: object) -> Formula:  # type: ignore[override]
        return Formula(self, "=", other)

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return Term, (self.op, self.args, self.data)


def validate_indices(indices: Iterable[Index]) -> frozenset[Index]:
    """Return `indices` as a set. Raise InputError if one name ranges over two sets."""
    distinct = frozenset(indices)
    for index in distinct:
        if not isinstance(index, Index):
            raise InputError(f"{index!r} is not an Index")
        require_names(*index)
    if len({index.name for index in distinct}) < len(distinct):
        raise InputError("one index name ranges over two sets: " + ", ".join(sorted(i.name for i in distinct)))
    return distinct


def as_term(value: object) -> Term:
    """Convert a symbol, a polynomial or an exact number to a `Term`."""
    if isinstance(value, Term):
        return value
    if isinstance(value, Symbol):
        return value[()]
    if type(value) is int and not value:
        return _ZERO
    return Term("polynomial", (), value if isinstance(value, Polynomial) else Polynomial.from_constant(value))


def as_degree(term: Term) -> Degree:
    """Convert `term` to a·t + b. Raise InputError unless it is an integer of 0 or more for all values of t."""
    terms = term.expanded.terms
    exponents: dict[tuple[str, ...], Exponent] = {
        (atoms.make_symbol_atom(s, ()),): s for s in term.symbols if isinstance(s, Exponent)
    }
    if len(exponents) < len(term.symbols) or any(c.q != 1 or (m and m not in exponents) for m, c in terms.items()):
        raise InputError("an exponent or a degree must be a·t + b, with integers a and b and a declared exponent t")
    degree = make_degree(int(terms.get((), 0)), {exponents[m]: int(c) for m, c in terms.items() if m})
    _check_coefficients(degree)
    if not is_at_most(0, degree):
        raise InputError(f"an exponent or a degree must be 0 or more, and {degree} can be negative")
    return degree


def _check_coefficients(degree: Degree) -> None:
    check_limit(compute_max_coefficient(degree), MAX_DEGREE, "the degree")


def make_inverse(term: Term) -> Term:
    """Return 1/`term`. Where `term` is 0 this is a fixed number that no rule constrains."""
    quotient = Term("inverse", (term,))
    return as_term(quotient.expanded) if not term.symbols and quotient.expanded.value is not None else quotient


def summation(index: Index, body: object) -> Term:
    """Return the sum of `body` over all values of `index`."""
    return Term("sum", (as_term(body),), index)


def make_delta(first: Index, second: Index) -> Term:
    return Term("delta", (), (first, second))


class Formula(Printable):
    """`left relation right`, for all values of `indices` and of `symbols`.

    Formulas are equal when they bind the same variables and `left - right` has the same normal form.
    """

    is_mirrored = False  # whether it was written from right to left, with <= or <. This has no logical meaning.

    def __init__(
        self, left: object, relation: str, right: object, indices: Iterable[Index] = (), symbols: Iterable[Symbol] = ()
    ) -> None:
        if relation not in (">=", ">", "="):
            raise InputError(f"{relation!r} is not one of the relations >=, > and =")
        self.left, self.relation, self.right = as_term(left), relation, as_term(right)
        self.indices, self.symbols = tuple(dict.fromkeys(indices)), tuple(dict.fromkeys(symbols))
        is_zero = self.right.op == "polynomial" and not self.right.data.terms
        self.difference = difference = self.left if is_zero else self.left - self.right
        self.free_indices, self.free_symbols = difference.indices, difference.symbols
        self.size, self.parametric = difference.size + len(self.indices) + len(self.symbols), difference.parametric
        charge_work(len(difference.symbols) // 16)
        if self.indices or difference.indices:
            self.free_indices = validate_indices([*self.indices, *difference.indices]) - set(self.indices)
        if self.symbols:
            if any(isinstance(symbol, Exponent) for symbol in self.symbols):
                raise InputError("'for all' cannot bind an exponent: a statement holds for all its exponents already")
            self.free_symbols -= set(self.symbols)
            self.parametric = self.parametric and all(symbol.parameter for symbol in self.symbols)

    def mirror(self, is_mirrored: bool = True) -> Formula:
        """Set `is_mirrored`, and return this formula."""
        self.is_mirrored = is_mirrored
        return self

    @property
    def polynomial(self) -> Polynomial:
        return self.difference.expanded

    @property
    def quantified(self) -> bool:
        return bool(self.indices or self.symbols)

    @cached_property
    def _equality_key(self) -> tuple[Any, ...]:
        key = self.relation, self.parametric, frozenset(self.indices), frozenset(self.symbols), self.polynomial
        return hash(key), key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._equality_key == other._equality_key

    def __hash__(self) -> int:
        return int(self._equality_key[0])

    def __bool__(self) -> bool:
        raise InputError("a formula has no truth value: write a <= b <= c as two formulas, and x != 0 as x**2 > 0")

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.left, self.relation, self.right, self.indices, self.symbols
        return Formula, arguments, {"is_mirrored": self.is_mirrored}


_serials: dict[tuple[Any, ...], int] = {}
_next_serial = count()


class _Array(Protocol):
    def map_entries(self, function: Callable[[Term], Term]) -> Self: ...


class Expectation(Printable):
    """A linear map Ẽ with Ẽ[1] = 1. As a hypothesis, it states that Ẽ is a pseudo-expectation.

    Parameters
    ----------
    name : str
        The printed name.
    degree : int or Term
        The maximum degree of the polynomials that Ẽ applies to. A term has the form a·t + b, for an exponent t.
    indeterminates : iterable of Symbol
        The variables of those polynomials.
    system : iterable of Formula
        The constraints that Ẽ satisfies.
    """

    parametric = True
    free_indices: frozenset[Index] = frozenset()

    def __init__(self, name: str, degree: Degree, indeterminates: Iterable[Symbol], system: Iterable[Formula]) -> None:
        require_names(name)
        degree = as_degree(degree) if isinstance(degree, Term) else degree
        self.name, self.degree = name, degree
        self.indeterminates, self.system = tuple(indeterminates), tuple(system)
        charge_work(sum(formula.size for formula in self.system))
        symbols = frozenset().union(*[formula.free_symbols for formula in self.system])
        self.free_symbols = symbols.union(get_slopes(degree)) - set(self.indeterminates)
        if not is_at_most(0, degree) or any(symbol.parameter for symbol in self.indeterminates):
            raise InputError(f"{name} needs a degree of 0 or more, and no parameter among its indeterminates")
        if not all(symbol.parameter for symbol in self.free_symbols):
            raise InputError(f"the system of {name} has an indeterminate that {name} does not declare")
        for formula in self.system:
            inside = iterate_subterms([formula.difference])
            if formula.free_indices or formula.difference.rational or any(term.op == "expect" for term in inside):
                raise InputError(f"the system of {name} must be polynomial, with no free index and no Ẽ")
        key = (name, degree, frozenset(self.indeterminates), frozenset(self.system))
        self.serial = _serials.setdefault(key, next(_next_serial))

    @overload
    def __call__[Array: _Array](self, body: Array) -> Array: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, body: object) -> Term: ...
    def __call__(self, body: Any) -> Any:
        """Return Ẽ[`body`]. An array gets Ẽ of each entry."""
        return body.map_entries(self) if hasattr(body, "axes") else Term("expect", (as_term(body),), self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expectation) and self.serial == other.serial

    def __hash__(self) -> int:
        return self.serial

    def __reduce__(self) -> tuple[Any, ...]:
        return Expectation, (self.name, self.degree, self.indeterminates, self.system)


Hypothesis = Formula | Expectation


def iterate_subterms(terms: Iterable[Term]) -> Iterator[Term]:
    return iterate_postorder(terms, lambda term: term.args)


_ZERO, _MINUS_ONE = as_term(Polynomial({})), as_term(-1)
