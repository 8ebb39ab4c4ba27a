"""Moment tensors: the map from Ẽ[f] to an affine expression in them, and the equations that relate their entries."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations

from sospf.kernel import (
    Formula,
    Index,
    Monomial,
    Substitution,
    Symbol,
    Term,
    Theorem,
    rules,
)
from sospf.language.tensors import create_fresh_indices
from sospf.rounding.derivation import add_theorems

from .index_order import rank_indices
from .monomials import (
    BooleanEquations,
    FlatMonomial,
    convert_polynomial,
    create_entry,
    create_name,
    flatten_monomial,
    multiply_terms,
    rename_indices,
    rewrite_term,
    sum_theorem,
)

type Signature = tuple[Symbol, ...]  # the indeterminates of a monomial, with repetition, in the order of its axes


class MomentTable:
    """One parameter tensor for each signature of a monomial, modulo `booleans`.

    Names start with `prefix` and avoid `used_names`. Where Ẽ[p_i·p_j·m] is declared, Ẽ[p_i·m] is its diagonal. Where
    all declared monomials of a signature have one index over a set, as w_i·Y_ia·Y_ib has, the tensor has one such axis.
    """

    def __init__(self, prefix: str, booleans: BooleanEquations, used_names: set[str]) -> None:
        self.prefix, self.booleans, self.used_names = prefix, booleans, used_names
        self.signatures: dict[Symbol, Signature] = {}
        self.equations: dict[Formula, None] = {}  # the symmetries and diagonals that `restate_theorem` has assumed
        self._tensors: dict[tuple[Signature, frozenset[str]], Symbol] = {}  # by signature and merged sets
        self._axes: dict[Symbol, list[int]] = {}  # the axis of the tensor for each axis of each factor
        self._declared: dict[Signature, set[str]] = {}  # with the sets that have several indices in one monomial
        self.replace_expectations = cache(self._replace_expectations)
        self.collect_signatures = cache(self._collect_signatures)
        self.linearize_term = cache(self._linearize_term)

    def declare_moments(self, body: Term) -> None:
        """Record the signatures in Ẽ[`body`]. Call this before any term is linearized."""
        for signature, sets in self.collect_signatures(body).items():
            self._declared.setdefault(signature, set()).update(sets)

    def _collect_signatures(self, body: Term) -> dict[Signature, set[str]]:
        """Return the signatures of the monomials of `body`, each with the sets that have several indices in one."""
        signatures: dict[Signature, set[str]] = {}
        for monomial in self.booleans.reduce_term(body).terms:
            factors = flatten_monomial(monomial, keep_parametric=True).factors
            if entries := self._sort_entries([factor for factor in factors if not factor.parametric]):
                signatures.setdefault(_get_signature(entries), set()).update(_find_repeated_sets(entries))
        return signatures

    def has_moments(self, body: Term) -> bool:
        """Return whether Ẽ[`body`] needs only declared tensors."""
        required = [(self._pad_signature(signature), sets) for signature, sets in self.collect_signatures(body).items()]
        return all(s in self._declared and sets.isdisjoint(self._find_merged_sets(s)) for s, sets in required)

    def _find_merged_sets(self, signature: Signature) -> frozenset[str]:
        """Return the sets that have one index in every declared monomial that the tensor of `signature` holds."""
        repeated = [sets for other, sets in self._declared.items() if self._pad_signature(other) == signature]
        return frozenset(s for symbol in signature if repeated for s in symbol.sets).difference(*repeated)

    def list_divisors(self, max_degree: int) -> list[Signature]:
        """Return the signatures of at most `max_degree` that divide a declared one, shortest first."""
        divisors = {part for s in self._declared for k in range(max_degree + 1) for part in combinations(s, k)}
        return sorted(divisors, key=lambda signature: (len(signature), [symbol.name for symbol in signature]))

    def build_monomial(self, entry: Term) -> Term:
        """Return the monomial whose moment is `entry`."""
        return multiply_terms(self._split_entry(entry))

    def list_diagonals(self, tensor: Symbol) -> dict[str, Term]:
        """Return each shorter monomial that a diagonal of `tensor` represents, by the name of the repeated Boolean."""
        factors, diagonals = self._split_entry(create_entry(tensor)), {}
        for position, factor in enumerate(factors[1:], 1):
            if factor.data[0] in self.booleans and factor.data[0] == factors[position - 1].data[0]:
                shorter = [*factors[:position], *factors[position + 1 :]]
                if self._pad_signature(_get_signature(self._sort_entries(shorter))) == self.signatures[tensor]:
                    diagonals[factor.data[0].name] = multiply_terms(shorter)
        return diagonals

    def restate_theorem(self, theorem: Theorem, formula: Formula) -> Theorem:
        """Conclude `formula`, which may differ from `theorem` by symmetries and diagonals of the tensors."""
        residual, parts = formula.polynomial - theorem.conclusion.polynomial, [theorem]
        for derive_rewrite in (self._derive_diagonal, self._derive_permutation):
            pending = list(residual.terms)
            while pending:
                monomial = pending.pop()
                if monomial in residual.terms and (equation := derive_rewrite(monomial)) is not None:
                    parts.append(rules.scale(equation, residual.terms[monomial]))
                    residual -= parts[-1].conclusion.polynomial
                    if derive_rewrite == self._derive_diagonal:
                        pending += equation.conclusion.polynomial.terms
        return rules.restate(add_theorems(parts), formula)

    def _replace_expectations(self, term: Term) -> Term:
        return rewrite_term(term, lambda node: self.linearize_term(node.args[0]) if node.op == "expect" else None)

    def _linearize_term(self, body: Term) -> Term:
        """Return Ẽ[`body`] in the tensors. Sums and parametric factors stay as written."""
        if body.parametric:
            return self.replace_expectations(body)
        if body.op in ("add", "sum"):
            return Term(body.op, map(self.linearize_term, body.args), body.data)
        if body.op == "mul":
            factors = list(_iterate_factors(body))
            first, *rest = (factor for factor in factors if not factor.parametric)
            moment = self._linearize_normal_form(multiply_terms([first, *rest])) if rest else self.linearize_term(first)
            position = next(k for k, factor in enumerate(factors) if factor is first)
            before, after = ([f for f in part if f.parametric] for part in (factors[:position], factors[position:]))
            return multiply_terms(
                [*map(self.replace_expectations, before), moment, *map(self.replace_expectations, after)]
            )
        return self._linearize_normal_form(body)

    def _linearize_normal_form(self, body: Term) -> Term:
        def convert_monomial(flat: FlatMonomial) -> Term:
            parametric = [self.replace_expectations(factor) for factor in flat.factors if factor.parametric]
            entries = [factor for factor in flat.factors if not factor.parametric]
            return FlatMonomial(
                flat.bound, (*parametric, *([self._build_entry(entries)] if entries else []))
            ).build_term()

        return convert_polynomial(self.booleans.reduce_term(body), convert_monomial)

    def _sort_entries(self, entries: Sequence[Term]) -> list[Term]:
        """Order `entries` so that a repeated vector comes last, where a kernel symbol can be symmetric."""
        counts = Counter(entry.data[0] for entry in entries)

        def compute_key(entry: Term) -> tuple[object, ...]:
            symbol, indices = entry.data
            return counts[symbol] > 1 and len(indices) == 1, symbol not in self.booleans, symbol.name, indices

        return sorted(entries, key=compute_key)

    def _pad_signature(self, signature: Signature) -> Signature:
        for symbol in signature:
            if symbol in self.booleans and symbol.sets and signature.count(symbol) == 1:
                expected = Counter([*signature, symbol])
                if padded := next((other for other in self._declared if Counter(other) == expected), None):
                    return self._pad_signature(padded)
        return signature

    def _build_entry(self, factors: Sequence[Term]) -> Term:
        """Return the tensor entry for the product of `factors`, which are entries of indeterminates."""
        entries = self._sort_entries(self.booleans.remove_repeats(factors))
        signature = self._pad_signature(_get_signature(entries))
        repeated = Counter(signature) - Counter(_get_signature(entries))
        entries = self._sort_entries([*entries, *(entry for entry in entries if entry.data[0] in repeated)])
        merged = self._find_merged_sets(signature)
        key = signature, merged if merged.isdisjoint(_find_repeated_sets(entries)) else frozenset()
        if key not in self._tensors:
            self._tensors[key] = self._create_tensor(*key)
        tensor, indices = self._tensors[key], (index for entry in entries for index in entry.data[1])
        return tensor[tuple(dict(zip(self._axes[tensor], indices, strict=True)).values())]

    def _create_tensor(self, signature: Signature, merged: frozenset[str]) -> Symbol:
        keys = [
            (name, -1 if name in merged else k) for k, name in enumerate(s for symbol in signature for s in symbol.sets)
        ]
        distinct = list(dict.fromkeys(keys))
        axes, rank = list(map(distinct.index, keys)), len(distinct)
        symmetric = [*range(rank - 2), rank - 1, rank - 2] in _list_swaps(signature, axes)
        stem = "_".join([self.prefix, *(re.sub(r"[\[\],]", "", symbol.name) for symbol in signature)])
        tensor = Symbol(create_name(stem, self.used_names), tuple(name for name, _ in distinct), True, symmetric)
        self.signatures[tensor], self._axes[tensor] = signature, axes
        return tensor

    def _split_entry(self, entry: Term) -> list[Term]:
        tensor, indices = entry.data
        axes = iter(self._axes[tensor])
        return [symbol[tuple(indices[next(axes)] for _ in symbol.sets)] for symbol in self.signatures[tensor]]

    def _iterate_entries(self, flat: FlatMonomial) -> Iterator[tuple[int, Term]]:
        return ((k, f) for k, f in enumerate(flat.factors) if f.op == "symbol" and f.data[0] in self.signatures)

    def _derive_diagonal(self, monomial: Monomial) -> Theorem | None:
        """Derive that `monomial` equals the same with one entry reduced by the Boolean equations."""
        flat = flatten_monomial(monomial)
        for position, entry in self._iterate_entries(flat):
            if (reduced := self._build_entry(self._split_entry(entry))).data[0] != entry.data[0]:
                equation = self._assume_equation(entry, reduced, {index: index for index in entry.data[1]})
                return _multiply_equation(equation, flat, position)
        return None

    def _derive_permutation(self, monomial: Monomial) -> Theorem | None:
        """Derive that `monomial` equals the same with the axes of each entry in canonical order."""
        flat = flatten_monomial(monomial)
        entries = dict(self._iterate_entries(flat))
        groups = [self._split_entry(f) if k in entries else [f] for k, f in enumerate(flat.factors)]
        ranks, parts = rank_indices(groups, flat.bound), []
        for position, entry in entries.items():
            indices, equations = list(entry.data[1]), list[Theorem]()
            generic = create_fresh_indices(entry.data[0].sets, ())
            swaps = _list_swaps(self.signatures[entry.data[0]], self._axes[entry.data[0]])
            while swap := next((s for s in swaps if _is_smaller(_permute(indices, s), indices, ranks)), None):
                sides = entry.data[0][tuple(generic)], entry.data[0][tuple(_permute(generic, swap))]
                if sides[0].expanded != sides[1].expanded:
                    equations.append(self._assume_equation(*sides, dict(zip(generic, indices, strict=True))))
                indices = _permute(indices, swap)
            if equations:
                parts.append(_multiply_equation(add_theorems(equations), flat, position))
                factors = (*flat.factors[:position], entry.data[0][tuple(indices)], *flat.factors[position + 1 :])
                flat = FlatMonomial(flat.bound, factors)
        return add_theorems(parts) if parts and flat.build_term().expanded.terms.keys() != {monomial} else None

    def _assume_equation(self, left: Term, right: Term, instance: dict[Index, Index]) -> Theorem:
        """Assume `left` = `right` for all values of the keys of `instance`, and use it at its values."""
        names = dict(zip(instance, create_fresh_indices([index.set for index in instance], ()), strict=True))
        formula = Formula(rename_indices(left, names), "=", rename_indices(right, names), names.values())
        self.equations[formula] = None
        return rules.assume(formula, Substitution(indices={names[old]: new for old, new in instance.items()}))


def _get_signature(entries: Iterable[Term]) -> Signature:
    return tuple(entry.data[0] for entry in entries)


def _find_repeated_sets(entries: Iterable[Term]) -> set[str]:
    """Return the sets over which `entries` have more than one index."""
    counts = Counter(index.set for index in {index for entry in entries for index in entry.indices})
    return {name for name, count in counts.items() if count > 1}


def _list_swaps(signature: Signature, axes: Sequence[int]) -> list[list[int]]:
    """Return permutations that generate the symmetries of a tensor, where `axes` are those of its factors."""
    end, orders = 0, []
    for position, symbol in enumerate(signature):
        start, end = end, end + len(symbol.sets)
        if symbol.symmetric:
            orders.append([*axes[: end - 2], axes[end - 1], axes[end - 2], *axes[end:]])
        if position and signature[position - 1] == symbol:
            previous = 2 * start - end
            orders.append([*axes[:previous], *axes[start:end], *axes[previous:start], *axes[end:]])
    return [list(dict(zip(axes, order, strict=True)).values()) for order in orders]


def _permute(indices: Sequence[Index], permutation: Sequence[int]) -> list[Index]:
    return [indices[position] for position in permutation]


def _is_smaller(left: Sequence[Index], right: Sequence[Index], ranks: Mapping[Index, int]) -> bool:
    return [ranks[index] for index in left] < [ranks[index] for index in right]


def _iterate_factors(term: Term) -> Iterator[Term]:
    for factor in term.args:
        yield from _iterate_factors(factor) if factor.op == "mul" else [factor]


def _multiply_equation(equation: Theorem, flat: FlatMonomial, position: int) -> Theorem:
    """Multiply `equation` by the factors of `flat` other than that at `position`, and sum over its indices."""
    cofactor = multiply_terms([*flat.factors[:position], *flat.factors[position + 1 :]])
    return sum_theorem(flat.bound, rules.scale(equation, cofactor))
