"""Monomials of a normal form as flat products under their sums, and reduction by Boolean equations."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from itertools import count, groupby

from sospf.kernel import (
    Atom,
    Formula,
    Index,
    InputError,
    Monomial,
    Polynomial,
    Substitution,
    Symbol,
    Term,
    Theorem,
    as_term,
    make_delta,
    rules,
    summation,
)
from sospf.language.printing import show
from sospf.language.tensors import create_fresh_indices
from sospf.language.term_printer import normal_form_to_term
from sospf.rounding.derivation import add_theorems


@dataclass(frozen=True)
class FlatMonomial:
    """The sum over `bound` of the product of `factors`."""

    bound: tuple[Index, ...]
    factors: tuple[Term, ...]

    def build_term(self) -> Term:
        return sum_term(self.bound, multiply_terms(self.factors))


def flatten_monomial(monomial: Monomial, used_names: Iterable[str] = (), keep_parametric: bool = False) -> FlatMonomial:
    """Move the sums of `monomial` outwards, over indices whose names avoid `used_names`.

    If `keep_parametric` is true, a sum with no indeterminate stays one factor.
    """
    used = {*used_names, *(index.name for atom in monomial if isinstance(atom, Atom) for index in atom.free)}
    bound, factors = list[Index](), list[Term]()

    def visit_atom(atom: str, names: Mapping[Index, Index]) -> None:
        if isinstance(atom, Atom) and atom.kind == "sum" and not (keep_parametric and atom.parameter):
            bound.extend(create_fresh_indices([atom.indices[0].set], used))
            used.add(bound[-1].name)
            inner_names = {**names, atom.indices[0]: bound[-1]}
            visit_atoms(atom.factors, inner_names)
        else:
            factors.append(_convert_atom(atom, names, used))

    def visit_atoms(atoms: Monomial, names: Mapping[Index, Index]) -> None:
        for position, atom in enumerate(atoms):
            if keep_parametric and isinstance(atom, Atom) and atom.parameter and atom in atoms[:position]:
                factors.append(factors[-1])  # the same object, so that `multiply_terms` writes a power
            else:
                visit_atom(atom, names)

    visit_atoms(monomial, {})
    return FlatMonomial(tuple(bound), tuple(factors))


def _convert_atom(atom: str, names: Mapping[Index, Index], used: set[str]) -> Term:
    if not isinstance(atom, Atom):
        return as_term(Symbol(atom))
    indices = tuple(names.get(index, index) for index in atom.indices)
    match atom.kind:
        case "symbol":
            return atom.head[indices]
        case "delta":
            return make_delta(*indices)
        case "expect":
            return atom.head(multiply_terms(_convert_atom(factor, names, used) for factor in atom.factors))
        case "sum":
            (index,) = create_fresh_indices([indices[0].set], used)
            inner_names, inner_used = {**names, atom.indices[0]: index}, used | {index.name}
            return summation(index, multiply_terms(_convert_atom(f, inner_names, inner_used) for f in atom.factors))
    term = normal_form_to_term(Polynomial.from_variable(atom))
    if not term.parametric:
        raise InputError(
            f"{show(term, limit=8)} is no polynomial of fixed degree: `specialize` fixes symbolic exponents"
        )
    return term


def convert_polynomial(
    polynomial: Polynomial, convert: Callable[[FlatMonomial], Term] = FlatMonomial.build_term
) -> Term:
    """Return the normal form `polynomial` as a term, with `convert` applied to each monomial."""
    summands = []
    for monomial, coefficient in sorted(polynomial.terms.items(), key=lambda item: (item[1] < 0, item[0])):
        term = convert(flatten_monomial(monomial, keep_parametric=True))
        summands.append(term if coefficient == 1 else coefficient * term if monomial else as_term(coefficient))
    return add_terms(summands)


def add_terms(terms: Iterable[Term]) -> Term:
    summands = list(terms)
    return Term("add", summands) if len(summands) > 1 else summands[0] if summands else as_term(0)


def multiply_terms(terms: Iterable[Term]) -> Term:
    """Return the product of `terms`, without factors 1, and with adjacent equal entries as powers."""
    factors = []
    for _, group in groupby(terms, lambda term: term.expanded if term.op == "symbol" else id(term)):
        first, *rest = group
        if first.op != "polynomial" or first.data.value != 1:
            factors.append(first ** (len(rest) + 1) if rest else first)
    return Term("mul", factors) if len(factors) > 1 else factors[0] if factors else as_term(1)


def sum_term(indices: Iterable[Index], body: Term) -> Term:
    return reduce(lambda inner, index: summation(index, inner), reversed(list(indices)), body)


def sum_theorem(indices: Iterable[Index], theorem: Theorem) -> Theorem:
    return reduce(rules.sum_over, reversed(list(indices)), theorem)


def rename_indices(term: Term, names: Mapping[Index, Index]) -> Term:
    return Substitution(indices={old: new for old, new in names.items() if old != new}).apply_to_term(term)


def create_entry(symbol: Symbol, used_names: Iterable[str] = ()) -> Term:
    """Return `symbol` at distinct indices whose names avoid `used_names`."""
    return symbol[tuple(create_fresh_indices(symbol.sets, used_names))]


def create_name(stem: str, used_names: set[str]) -> str:
    """Return `stem`, with a number if that is among `used_names`, and add the result to them."""
    name = next(name for k in count() if (name := f"{stem}{k or ''}") not in used_names)
    used_names.add(name)
    return name


def collect_names(items: Iterable[Index | Symbol]) -> set[str]:
    return {item.name for item in items}


def rewrite_term(term: Term, replace: Callable[[Term], Term | None]) -> Term:
    """Rebuild `term` with `replace(subterm)`, where it is not None, for each outermost such subterm."""
    rebuilt: dict[Term, Term] = {}

    def visit_term(node: Term) -> Term:
        if node not in rebuilt:
            if (result := replace(node)) is None:
                arguments = [visit_term(argument) for argument in node.args]
                is_same = all(new is old for new, old in zip(arguments, node.args, strict=True))
                result = node if is_same else Term(node.op, arguments, node.data)
            rebuilt[node] = result
        return rebuilt[node]

    return visit_term(term)


def map_formula(formula: Formula, convert: Callable[[Term], Term]) -> Formula:
    """Apply `convert` to both sides of `formula`, and keep its quantifiers."""
    return Formula(convert(formula.left), formula.relation, convert(formula.right), formula.indices, formula.symbols)


class BooleanEquations:
    """The equations p² = p among `formulas` that hold for every entry of an indeterminate p."""

    def __init__(self, formulas: Iterable[Formula]) -> None:
        self.formulas: dict[Symbol, tuple[Formula, tuple[Index, ...], int]] = {}  # with p's indices, and the sign of p²
        self._reduce_monomial = cache(self._compute_reduced_monomial)
        for formula in formulas:
            if formula.relation != "=" or formula.symbols or len(formula.free_symbols) != 1:
                continue
            linear = [flatten_monomial(m).factors[0] for m in formula.polynomial.terms if len(m) == 1]
            for entry in (term for term in linear if term.op == "symbol" and not term.parametric):
                (symbol, indices), gap = entry.data, (entry**2 - entry).expanded
                if sorted(indices) == sorted(formula.indices) and formula.polynomial in (gap, -gap):
                    self.formulas.setdefault(symbol, (formula, indices, 1 if formula.polynomial == gap else -1))

    def __contains__(self, symbol: Symbol) -> bool:
        return symbol in self.formulas

    def remove_repeats(self, factors: Iterable[Term]) -> list[Term]:
        """Return `factors` with each Boolean entry once."""
        unique = {f.expanded if f.op == "symbol" and f.data[0] in self else k: f for k, f in enumerate(factors)}
        return list(unique.values())

    def reduce_term(self, term: Term) -> Polynomial:
        """Return the normal form of `term` modulo the equations."""
        if not any(symbol in self for symbol in term.symbols):
            return term.expanded
        return Polynomial.from_terms((self._reduce_monomial(m), value) for m, value in term.expanded.terms.items())

    def _compute_reduced_monomial(self, monomial: Monomial) -> Monomial:
        flat = flatten_monomial(monomial, keep_parametric=True)
        reduced = FlatMonomial(flat.bound, tuple(self.remove_repeats(flat.factors)))
        return (
            monomial if len(reduced.factors) == len(flat.factors) else next(iter(reduced.build_term().expanded.terms))
        )

    def derive_reduction(self, polynomial: Polynomial) -> Theorem:
        """Derive that `polynomial` minus its reduced form is 0."""
        parts = []
        for monomial, coefficient in polynomial.terms.items():
            flat = flatten_monomial(monomial, keep_parametric=True)
            factors = list(flat.factors)
            for entry in self.remove_repeats(f for f in factors if f.op == "symbol" and f.data[0] in self):
                formula, indices, sign = self.formulas[entry.data[0]]
                instance = Substitution(indices=dict(zip(indices, entry.data[1], strict=True)))
                copies = [factor for factor in factors if factor.expanded == entry.expanded]
                others = [factor for factor in factors if factor.expanded != entry.expanded]
                for exponent in range(len(copies) - 1):
                    cofactor = sign * coefficient * multiply_terms([*others, *copies[:exponent]])
                    parts.append(sum_theorem(flat.bound, rules.scale(rules.assume(formula, instance), cofactor)))
                factors = [*others, entry]
        return add_theorems(parts)
