"""Split terms by their monomials in hidden parameters, and find the basis that the coefficients span."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations

from flint import fmpq_mat

from sospf.kernel import Index, Monomial, Polynomial, Symbol, Term, iterate_subterms

from .monomials import (
    BooleanEquations,
    FlatMonomial,
    add_terms,
    convert_polynomial,
    flatten_monomial,
    rename_indices,
)

type Axes = tuple[Index, ...]

# The stem of the indices over which a hidden monomial is contracted with its coefficient.
_AXIS_STEM = "axis_"
# The name of a parameter that is contracted with a tensor to make it a scalar. It is never hidden.
PROBE_NAME = "probe_"


@dataclass(frozen=True, eq=False)
class SplitPart:
    """The sum over `axes` of `hidden` times `coefficient`."""

    axes: Axes
    hidden: Term
    coefficient: Polynomial


@dataclass(frozen=True, eq=False)
class BasisElement:
    """A family of polynomials over `axes`. No other element of its basis contains the monomial `pivot`."""

    axes: Axes
    term: Term
    pivot: Term


class Splitter:
    """Splits terms modulo `booleans`. The parameters other than `known` are hidden."""

    def __init__(self, known: Iterable[Symbol], booleans: BooleanEquations) -> None:
        self.known, self.booleans = frozenset(known), booleans
        self._split_polynomial = cache(self._compute_split)
        self._rename_element = cache(self._compute_renamed_element)

    def split_term(self, term: Term, use_data: bool) -> list[SplitPart]:
        """Return parts whose sum is `term`. Known parameters go to the coefficients only if `use_data` is true."""
        return self._split_polynomial(term.expanded, use_data)

    def find_basis(self, terms: Iterable[Term], use_data: bool) -> list[BasisElement]:
        """Return the reduced echelon basis of the coefficients of `terms`."""
        rows: dict[Axes, list[Polynomial]] = defaultdict(list)
        for part in (part for term in terms for part in self.split_term(term, use_data)):
            rows[part.axes].append(part.coefficient)
        basis = []
        for axes, polynomials in sorted(rows.items()):
            columns = sorted({monomial for polynomial in polynomials for monomial in polynomial.terms})
            echelon, rank = fmpq_mat([[row.terms.get(m, 0) for m in columns] for row in polynomials]).rref()
            for row in echelon.tolist()[:rank]:
                element = Polynomial(dict(zip(columns, row, strict=True)))
                pivot = Polynomial({next(iter(element.terms)): 1})
                basis.append(BasisElement(axes, convert_polynomial(element), convert_polynomial(pivot)))
        return basis

    def find_coordinates(
        self, term: Term, basis: Sequence[BasisElement], renaming: Mapping[Index, Index]
    ) -> list[Term] | None:
        """Return the parametric coordinates of `term` in `basis` at the indices `renaming`, or None if it has none."""
        renamed = [self._rename_element(element, tuple(renaming.items())) for element in basis]
        for use_data in (False, True):
            coordinates: list[list[Term]] = [[] for _ in basis]
            for part in self.split_term(term, use_data):
                remainder = part.coefficient
                for summands, element, (polynomial, pivot) in zip(coordinates, basis, renamed, strict=True):
                    if element.axes == part.axes and (value := remainder.terms.get(pivot)):
                        summands.append(part.hidden if value == 1 else value * part.hidden)
                        remainder -= polynomial * value
                if remainder:
                    break
            else:
                return [add_terms(summands) for summands in coordinates]
        return None

    def _compute_renamed_element(
        self, element: BasisElement, renaming: tuple[tuple[Index, Index], ...]
    ) -> tuple[Polynomial, Monomial]:
        term, pivot = (
            self.booleans.reduce_term(rename_indices(t, dict(renaming))) for t in (element.term, element.pivot)
        )
        return term, next(iter(pivot.terms))

    def _is_visible(self, factor: Term, use_data: bool) -> bool:
        if not factor.parametric or any(symbol.name == PROBE_NAME for symbol in factor.symbols):
            return True
        return use_data and factor.symbols <= self.known and not contains_expectation(factor)

    def _compute_split(self, polynomial: Polynomial, use_data: bool) -> list[SplitPart]:
        hidden_terms: dict[tuple[Axes, Polynomial], Term] = {}
        coefficients: dict[tuple[Axes, Polynomial], Polynomial] = defaultdict(lambda: Polynomial({}))
        for monomial, value in polynomial.terms.items():
            axes, hidden, visible = self._split_monomial(flatten_monomial(monomial), use_data)
            hidden_terms.setdefault((axes, hidden.expanded), hidden)
            coefficients[axes, hidden.expanded] += visible.expanded * value
        return [SplitPart(key[0], hidden_terms[key], value) for key, value in coefficients.items() if value]

    def _split_monomial(self, flat: FlatMonomial, use_data: bool) -> tuple[Axes, Term, Term]:
        """Return the shared axes, the hidden part and the visible part, with the axes in a canonical order."""
        factors = self.booleans.remove_repeats(flat.factors)
        visible = tuple(factor for factor in factors if self._is_visible(factor, use_data))
        hidden = tuple(factor for factor in factors if not self._is_visible(factor, use_data))
        in_visible, in_hidden = ({index for factor in part for index in factor.indices} for part in (visible, hidden))
        shared = sorted((index for index in flat.bound if index in in_visible & in_hidden), key=lambda index: index.set)
        sides = (
            FlatMonomial(tuple(index for index in flat.bound if index in in_visible - in_hidden), visible).build_term(),
            FlatMonomial(tuple(index for index in flat.bound if index not in in_visible), hidden).build_term(),
        )
        axes = tuple(Index(f"{_AXIS_STEM}{k}", index.set) for k, index in enumerate(shared))
        orders = (order for order in permutations(shared) if [i.set for i in order] == [axis.set for axis in axes])
        candidates = ([rename_indices(side, dict(zip(order, axes, strict=True))) for side in sides] for order in orders)
        visible_term, hidden_term = min(candidates, key=lambda pair: [list(side.expanded.terms) for side in pair])
        return axes, hidden_term, visible_term


def contains_expectation(term: Term) -> bool:
    return any(subterm.op == "expect" for subterm in iterate_subterms([term]))
