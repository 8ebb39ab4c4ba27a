"""Simultaneous substitution for symbols and indices, without capture."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from .atoms import Index
from .degrees import is_at_most
from .errors import ProofError
from .limits import charge_work
from .polynomial import Polynomial
from .terms import (
    Expectation,
    Exponent,
    Formula,
    Hypothesis,
    Symbol,
    Term,
    as_degree,
    as_term,
    get_scalar_symbol,
    make_delta,
    validate_indices,
)

Value = tuple[tuple[Index, ...], Term]  # the formal indices of a family, and its entry at those indices
_MAX_RENAMED_DEGREE = 32  # Above it, renaming a monomial could be charged more work than rebuilding it.


class Substitution:
    """`values` maps a scalar to a term, and a family to `(indices, term)`. `indices` renames free indices."""

    def __init__(self, values: Mapping[Symbol, Any] | None = None, indices: Mapping[Index, Index] | None = None):
        self.indices = dict(indices or {})
        for old, new in self.indices.items():
            validate_indices([new])
            if old.set != new.set:
                raise ProofError(f"{old.name} and {new.name} range over different sets")
        self.values: dict[Symbol, Value] = {}
        for symbol, value in (values or {}).items():
            formal, term = (tuple(value[0]), as_term(value[1])) if isinstance(value, tuple) else ((), as_term(value))
            if tuple(index.set for index in formal) != symbol.sets or len(validate_indices(formal)) < len(formal):
                raise ProofError(f"the value of {symbol.name} needs distinct indices over ({', '.join(symbol.sets)})")
            if isinstance(symbol, Exponent):
                raise ProofError(f"{symbol.name} is an exponent, and only the rule `induction` replaces one")
            if symbol.parameter and not term.parametric:
                raise ProofError(f"{symbol.name} is a parameter, and its value contains an indeterminate")
            if symbol.symmetric:
                swap = {formal[-1]: formal[-2], formal[-2]: formal[-1]}
                if _replace_in_term(term, {}, swap, {}).expanded != term.expanded:
                    raise ProofError(f"{symbol.name} is symmetric, and its value is not")
            self.values[symbol] = formal, term

    def apply_to_term(self, term: Term) -> Term:
        return _replace_in_term(term, self.values, self.indices, {})

    def apply_to_formula(self, formula: Formula) -> Formula:
        values = {symbol: value for symbol, value in self.values.items() if symbol in formula.free_symbols}
        indices = {old: new for old, new in self.indices.items() if old in formula.free_indices}
        if not values and not indices:
            return formula
        captured = [index.name for index in formula.indices if index.name in _collect_introduced_names(values, indices)]
        captured += [s.name for s in formula.symbols if any(s in term.symbols for _, term in values.values())]
        if captured:
            raise ProofError(f"the substitution would be captured by 'for all {captured[0]}'")
        memo: dict[Term, Term] = {}
        left, right = (_replace_in_term(side, values, indices, memo) for side in (formula.left, formula.right))
        return Formula(left, formula.relation, right, formula.indices, formula.symbols)

    def apply_to_hypothesis(self, hypothesis: Hypothesis) -> Hypothesis:
        if isinstance(hypothesis, Formula):
            return self.apply_to_formula(hypothesis)
        _require_unchanged_system(hypothesis, self.values)
        return hypothesis


def replace_exponent(formula: Formula, exponent: Exponent, value: Term) -> Formula:
    """Return `formula` with `value` for `exponent`. `value` must be in the range of `exponent`."""
    if not is_at_most(exponent.minimum, as_degree(value)):
        raise ProofError(f"the value of {exponent.name} can be less than its minimum {exponent.minimum}")
    left, right = (_replace_in_term(side, {exponent: ((), value)}, {}, {}) for side in (formula.left, formula.right))
    return Formula(left, formula.relation, right, formula.indices, formula.symbols)


def _require_unchanged_system(expectation: Expectation, values: Mapping[Symbol, Value]) -> None:
    for symbol in expectation.free_symbols.intersection(values):
        raise ProofError(f"{symbol.name} cannot be replaced: the system of {expectation.name} depends on it")


def _collect_introduced_names(values: Mapping[Symbol, Value], indices: Mapping[Index, Index]) -> set[str]:
    """Return the names of the free indices that the substitution introduces."""
    introduced = [index for formal, term in values.values() for index in term.indices - set(formal)]
    return {index.name for index in (*introduced, *indices.values())}


def _replace_in_term(
    term: Term, values: Mapping[Symbol, Value], indices: Mapping[Index, Index], memo: dict[Term, Term]
) -> Term:
    if term.symbols.isdisjoint(values) and term.indices.isdisjoint(indices):
        return term
    if term in memo:
        return memo[term]
    if (
        term.op == "polynomial"
        and term.data.degree <= _MAX_RENAMED_DEGREE
        and (renaming := _match_renaming(term, values))
    ):
        charge_work(term.size)
        renamed = ((tuple(sorted([renaming[x] for x in m])), c) for m, c in term.data.terms.items())
        result = as_term(Polynomial.from_terms(renamed))
    elif term.op == "polynomial":
        result = Term("add", [_replace_in_monomial(m, c, values) for m, c in term.data.terms.items()])
    elif term.op == "delta":
        result = make_delta(*[indices.get(index, index) for index in term.data])
    elif term.op == "symbol":
        symbol, actual = term.data[0], tuple(indices.get(index, index) for index in term.data[1])
        if symbol in values:
            formal, entry = values[symbol]
            result = _replace_in_term(entry, {}, {f: a for f, a in zip(formal, actual, strict=True) if f != a}, {})
        else:
            result = symbol[actual]
    elif term.op in ("sum", "expect"):
        # Both are binders, so only their free variables are replaced. Ẽ binds its indeterminates.
        values = {symbol: value for symbol, value in values.items() if symbol in term.symbols}
        indices = {old: new for old, new in indices.items() if old in term.indices}
        data = term.data
        if term.op == "sum" and data.name in (introduced := _collect_introduced_names(values, indices)):
            used_names = introduced | {index.name for index in term.indices}
            data = Index(next(name for k in count(1) if (name := f"{data.name}{k}") not in used_names), data.set)
            indices[term.data] = data
        result = Term(term.op, [_replace_in_term(term.args[0], values, indices, {})], data)
    else:
        result = Term(term.op, [_replace_in_term(arg, values, indices, memo) for arg in term.args], term.data)
    memo[term] = result
    return result


def _match_renaming(term: Term, values: Mapping[Symbol, Value]) -> dict[str, str] | None:
    """Return the new name of each variable of the polynomial `term`, or None unless `values` rename them injectively.

    Merging two variables could cancel monomials, and so change the `symbols` and the `degree` of the result.
    """
    renaming = {symbol.name: symbol.name for symbol in term.symbols}
    for symbol in term.symbols.intersection(values):
        value = values[symbol][1]
        match [*value.data.terms.items()] if value.op == "polynomial" and len(value.data.terms) == 1 else None:
            case [((name,), coefficient)] if coefficient == 1:
                renaming[symbol.name] = name
            case _:
                return None
    return renaming if len(set(renaming.values())) == len(renaming) else None


def _replace_in_monomial(monomial: Sequence[str], coefficient: object, values: Mapping[Symbol, Value]) -> Term:
    factors = [] if coefficient == 1 and monomial else [as_term(coefficient)]
    for name, exponent in Counter(monomial).items():
        symbol = get_scalar_symbol(name)
        base = values[symbol][1] if symbol in values else as_term(symbol)
        factors.append(base if exponent == 1 else base**exponent)
    return factors[0] if len(factors) == 1 else Term("mul", factors)
