"""Quantifier elimination: "f(x, v) ≥ 0 for all v" becomes f = ‖Q z(v)‖², with coefficients of v matched.

Q occurs only through QᵀQ. So one row q of it is enough, and Ẽ[q qᵀ] is the PSD block that stands for QᵀQ.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray, to_floats
from sospf.algebra.polynomials import collect_coefficients
from sospf.compiler.bases import compute_newton_bases
from sospf.compiler.blocks import Block, Multiple, as_polynomial, multiply_monomials
from sospf.kernel import Formula, Grounding, Index, InputError, Monomial, Polynomial, Symbol, Term
from sospf.language.printing import show


@dataclass
class Squares:
    """The ‖Q z‖² that a user wrote out: the bases of its squares, each with a weight and the indices of its sums."""

    rows: list[tuple[fmpq, tuple[Index, ...], Term]]
    unknowns: frozenset[Symbol]
    bound: frozenset[Symbol]


@dataclass
class Source:
    """A named constraint as it was written, with its `squares` taken out."""

    name: str
    formula: Formula
    squares: Squares | None


def split_off_squares(formula: Formula, private: Collection[str]) -> tuple[Formula, Squares | None]:
    """Reads "for all v: f = ‖Q z(v)‖²" as "for all v: f ≥ 0", if Q consists of `private` variables."""
    if formula.relation != "=" or not formula.symbols:
        return formula, None
    bound = frozenset(formula.symbols)
    rows, rest = [], []
    for weight, indices, term in _iterate_summands(formula.difference, fmpq(1), ()):
        unknowns = {symbol for symbol in term.symbols - bound if not symbol.parameter}
        is_free = term.op == "power" and term.data == 2 and all(symbol.name in private for symbol in unknowns)
        if is_free and _collect_degrees(term.args[0], unknowns) == {1}:
            rows.append((weight, indices, term.args[0]))
        else:
            for index in reversed(indices):
                term = Term("sum", [term], index)
            rest.append((weight, term))
    remaining = frozenset().union(*[term.symbols for _, term in rest])
    own = frozenset(s for _, _, base in rows for s in base.symbols - bound if not s.parameter)
    if not rows or len({weight > 0 for weight, _, _ in rows}) > 1 or not own.isdisjoint(remaining):
        return formula, None
    sign = -1 if rows[0][0] > 0 else 1
    remainder = Term("add", [term if sign * weight == 1 else term * (sign * weight) for weight, term in rest])
    return Formula(remainder, ">=", 0, formula.indices, formula.symbols), Squares(rows, own, bound)


def _collect_degrees(term: Term, symbols: set[Symbol]) -> set[int]:
    """The degrees that the term's summands have in these symbols, as it is written."""
    if symbols.isdisjoint(term.symbols):
        return {0}
    if term.op == "polynomial":
        names = {symbol.name for symbol in symbols}
        return {sum(name in names for name in monomial) for monomial in term.data.terms}
    child_degrees = [_collect_degrees(arg, symbols) for arg in term.args]
    if term.op == "mul":
        return reduce(lambda left, right: {a + b for a in left for b in right}, child_degrees)
    if term.op == "power":
        return {degree * term.data for degree in child_degrees[0]}
    return set().union(*child_degrees) if child_degrees else {1}


def _iterate_summands(
    term: Term, weight: fmpq, indices: tuple[Index, ...]
) -> Iterator[tuple[fmpq, tuple[Index, ...], Term]]:
    factors = [arg for arg in term.args if arg.op != "polynomial" or arg.data.value is None]
    if term.op == "add":
        for arg in term.args:
            yield from _iterate_summands(arg, weight, indices)
    elif term.op == "sum":
        yield from _iterate_summands(term.args[0], weight, (*indices, term.data))
    elif term.op == "mul" and len(factors) == 1:
        for arg in term.args:
            weight = weight if arg is factors[0] else weight * arg.data.value
        yield from _iterate_summands(factors[0], weight, indices)
    elif weight:
        yield weight, indices, term


class QuantifiedInequality:
    """f(x, v) ≥ 0 for all v, as equations between polynomials in x and the entries of q."""

    def __init__(self, source: Source, number: int, polynomial: Polynomial, bound: Collection[str]) -> None:
        self.source, self.name, self.squares, self.bound = source, source.name, source.squares, sorted(bound)
        self.coefficients = collect_coefficients(polynomial, bound)
        self.basis = compute_newton_bases(self.coefficients)[0]
        # No variable of a user's can have such a name.
        self.row = [f"Q{number}:{index}" for index in range(len(self.basis))]
        products: dict[Monomial, dict[Monomial, int]] = defaultdict(dict)
        for (a, left), (b, right) in combinations_with_replacement(zip(self.row, self.basis, strict=True), 2):
            products[multiply_monomials(left, right)][multiply_monomials((a, b))] = -1 if a == b else -2
        self.equations = [
            Polynomial({**getattr(self.coefficients.get(monomial), "terms", {}), **products.get(monomial, {})})
            for monomial in sorted({*self.coefficients, *products})
        ]

    @property
    def is_lossless(self) -> bool:
        """Whether f = ‖Q z(v)‖² keeps every real solution.

        It does if the user wrote the squares, and in Hilbert's cases, where nonnegative polynomials are sums of
        squares: degree 2, one variable, or degree 4 in two variables. Forms may have one more variable.
        """
        degrees = set(map(len, self.coefficients))
        degree, variable_count = max(degrees, default=0), len(set().union(*self.coefficients)) - (len(degrees) == 1)
        return bool(self.squares) or degree <= 2 or variable_count <= 1 or (variable_count, degree) == (2, 4)

    def build_unknowns(
        self, localizers: Sequence[tuple[Polynomial, Sequence[Monomial]]]
    ) -> tuple[list[Block], list[Multiple]]:
        """A Gram block, jointly in v and the other variables, for each multiplier with its basis in those."""
        blocks = [
            Block(multiplier, [multiply_monomials((q,), m) for q in self.row for m in basis], self)
            for multiplier, basis in localizers
        ]
        factors = {
            multiply_monomials(term, left, right): None
            for multiplier, basis in localizers
            for term in multiplier.terms
            for left, right in combinations_with_replacement(basis, 2)
        }
        return blocks, [Multiple(equation, list(factors), self) for equation in self.equations]

    def convert_factor(self, factor: FloatArray, grounding: Grounding) -> dict[str, float]:
        """The entries of the user's own Q that give the same sum of squares as factor · z(v)."""
        assert self.squares is not None
        entries = {symbol.name: 0.0 for symbol in grounding.ground_symbols(self.squares.unknowns)}
        remaining = [row for row in factor if row.any()]
        for weight, indices, base in self.squares.rows:
            for position in grounding.iterate_positions([index.set for index in indices]):
                if not remaining:
                    return entries
                body = grounding.ground_term(base, dict(zip(indices, position, strict=True)), self.squares.bound)
                parts = collect_coefficients(body.expanded, self.bound)
                target = remaining.pop(0) / np.sqrt(abs(float(weight)))
                for monomial, value in zip(self.basis, target.tolist(), strict=True):
                    terms = parts[monomial].terms if monomial in parts else {}
                    if not terms or any(len(unknown) != 1 for unknown in terms):
                        term = show(as_polynomial(monomial))
                        raise InputError(f"the squares of ({self.name}) are not free in {term}")
                    weights = to_floats(terms.values())
                    entries |= zip((name for (name,) in terms), value * weights / (weights @ weights), strict=True)
        if remaining:
            raise InputError(f"({self.name}) needs {len(remaining)} more rows in its Q to hold this solution")
        return entries

    def __str__(self) -> str:
        basis = ", ".join(show(as_polynomial(monomial)) for monomial in self.basis)
        bound = ", ".join(dict.fromkeys(symbol.stem for symbol in self.source.formula.symbols))
        return (
            f"({self.name}) for all {bound}: {show(self.source.formula.difference, limit=300)} = ‖Q z‖²\n"
            f"    z = ({basis}); coefficient equations: {len(self.equations)}; size of the block QᵀQ: {len(self.basis)}"
        )
