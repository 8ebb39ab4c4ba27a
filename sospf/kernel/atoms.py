"""The normal form of sums: a polynomial in atoms, where atoms with equal names have equal values.

A scalar indeterminate is its own name. Everything else is an `Atom`, whose name encodes its whole structure.
Soundness needs only that. The canonical order of summation serves completeness: more equal sums get equal names.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import permutations
from typing import Any, NamedTuple

from .errors import InputError
from .limits import MAX_DEPTH, MAX_POWER_INDICES, charge_work, check_limit
from .polynomial import Monomial, Polynomial


class Index(NamedTuple):
    """A variable that ranges over a finite set, which may be empty."""

    name: str
    set: str


class PowerFunction(NamedTuple):
    """base^(exponent − its minimum), as a function of the `formal` indices, which are the free indices of `base`."""

    name: str
    base: Polynomial
    formal: tuple[Index, ...]
    exponent: Any


class Atom(str):
    kind: str  # "symbol", "delta", "sum", "power", "expect", "inverse" or "function"
    head: Any  # the Symbol, the PowerFunction, the Expectation, the denominator, or a function's (op, data, arguments)
    indices: tuple[Index, ...]  # for a sum, the one that it binds
    factors: Monomial  # the body of a sum or an expectation
    free: frozenset[Index]
    parameter: bool  # contains no indeterminate


def _make_atom(name: str, kind: str, head: Any = None, indices: tuple[Index, ...] = (), factors: Monomial = ()) -> Atom:
    atom = Atom(name)
    atom.kind, atom.head, atom.indices, atom.factors = kind, head, indices, factors
    inner = frozenset().union(*map(_get_free_indices, factors))
    atom.free = inner.difference(indices) if kind == "sum" else inner.union(indices)
    atom.parameter = head.parameter if kind == "symbol" else kind == "expect" or all(map(_is_parameter, factors))
    return atom


def _get_free_indices(atom: str) -> frozenset[Index]:
    return atom.free if isinstance(atom, Atom) else frozenset()


def _is_parameter(atom: str) -> bool:
    return isinstance(atom, Atom) and atom.parameter


@lru_cache(maxsize=1 << 16)
def make_symbol_atom(symbol: Any, indices: tuple[Index, ...]) -> str:
    if not indices and not symbol.parameter:
        return str(symbol.name)
    if symbol.symmetric:
        indices = (*indices[:-2], *sorted(indices[-2:]))
    return _make_atom(f"{symbol.name}{symbol.marks}({_format_indices(indices)})", "symbol", symbol, indices)


def make_delta_atoms(indices: Sequence[Index]) -> Monomial:
    pair = tuple(sorted(indices))
    return () if pair[0] == pair[1] else (_make_atom(f"=({_format_indices(pair)})", "delta", None, pair),)


def merge_deltas(polynomial: Polynomial) -> Polynomial:
    """Simplify `polynomial` by δ·δ = δ."""
    deltas = {atom for atom in polynomial.variables if isinstance(atom, Atom) and atom.kind == "delta"}
    if not deltas:
        return polynomial
    return Polynomial.from_terms(
        (tuple(atom for k, atom in enumerate(monomial) if atom not in deltas or atom not in monomial[:k]), coefficient)
        for monomial, coefficient in polynomial.terms.items()
    )


def normalize_inverse(denominator: Polynomial) -> Polynomial:
    """Return the normal form of 1/`denominator`."""
    if (value := denominator.value) is not None:
        if not value:
            raise InputError("division by zero")
        return Polynomial.from_constant(1 / value)
    atom = _make_atom(f"/({_format_polynomial(denominator)})", "inverse", denominator)
    atom.parameter = all(map(_is_parameter, denominator.variables))
    return Polynomial.from_variable(atom)


def normalize_power(base: Polynomial, exponent: Any) -> Polynomial:
    """Return the normal form of `base`^(`exponent` − its minimum): an opaque function of the free indices of `base`."""
    free = sorted(frozenset().union(*map(_get_free_indices, base.variables)))
    check_limit(len(free), MAX_POWER_INDICES, "the number of free indices under a symbolic exponent")
    candidates = []
    for actual in permutations(free):
        names = {index: Index(f"%{k}", index.set) for k, index in enumerate(actual)}
        renamed = Polynomial.from_terms((_rename_in_monomial(m, names), c) for m, c in base.terms.items())
        name = f"^({make_symbol_atom(exponent, ())}|{_format_polynomial(renamed)})"
        candidates.append(_make_power_atom(PowerFunction(name, renamed, tuple(names.values()), exponent), actual))
    return Polynomial.from_variable(min(candidates))


def _make_power_atom(function: PowerFunction, indices: tuple[Index, ...]) -> Atom:
    charge_work(len(function.name) // 32 + len(function.base.terms))
    atom = _make_atom(f"{function.name}({_format_indices(indices)})", "power", function, indices)
    atom.parameter = all(map(_is_parameter, function.base.variables))
    return atom


def _rename_in_monomial(monomial: Monomial, names: Mapping[Index, Index]) -> Monomial:
    bound: list[Index] = []
    factors = flatten_sums(monomial, names, bound)
    return nest_sums(bound, factors, 0)


def _format_polynomial(polynomial: Polynomial) -> str:
    charge_work(sum(sum(map(len, monomial)) + polynomial.bits for monomial in polynomial.terms) // 8)
    return repr(Polynomial(dict(sorted(polynomial.terms.items()))))


def make_function_atom(op: str, data: Any, arguments: tuple[Polynomial, ...]) -> Atom:
    """Return the opaque atom for a root or a piecewise function of `arguments`, which have no free index."""
    name = f"<{op} {data}>({';'.join(map(_format_polynomial, arguments))})"
    atom = _make_atom(name, "function", (op, data, arguments))
    atom.parameter = all(_is_parameter(x) for argument in arguments for x in argument.variables)
    return atom


def normalize_sum(index: Index, body: Polynomial) -> Polynomial:
    """Return the normal form of the sum of `body` over `index`."""
    charge_work(4 * len(body.terms))
    terms = []
    for monomial, coefficient in body.terms.items():
        inside = tuple(atom for atom in monomial if index in _get_free_indices(atom))
        outside = tuple(atom for atom in monomial if index not in _get_free_indices(atom))
        terms.append((tuple(sorted(outside + _normalize_monomial_sum(index, inside))), coefficient))
    return Polynomial.from_terms(terms)


def normalize_expectation(expectation: Any, body: Polynomial) -> Polynomial:
    """Return the normal form of Ẽ[`body`]: Ẽ commutes with sums and parameters, and Ẽ[1] = 1."""
    terms = []
    for monomial, coefficient in body.terms.items():
        bound: list[Index] = []
        factors = flatten_sums([atom for atom in monomial if not _is_parameter(atom)], {}, bound)
        moment = make_moment_atoms(expectation, [atom for atom in factors if not _is_parameter(atom)])
        summed = nest_sums(bound, [*filter(_is_parameter, factors), *moment], 0)
        terms.append((tuple(sorted((*filter(_is_parameter, monomial), *summed))), coefficient))
    return Polynomial.from_terms(terms)


def _format_indices(indices: Iterable[Index]) -> str:
    return ",".join(f"{index.name}:{index.set}" for index in indices)


def make_moment_atoms(expectation: Any, factors: Iterable[str]) -> Monomial:
    inside = tuple(sorted(factors))
    return (
        (_make_atom(f"@{expectation.serial}({'*'.join(inside)})", "expect", expectation, (), inside),) if inside else ()
    )


def rename_indices(atoms: Iterable[str], names: Mapping[Index, Index]) -> list[str]:
    """Rename free indices, in atoms other than sums."""
    renamed: list[str] = []
    for atom in atoms:
        if not isinstance(atom, Atom) or atom.free.isdisjoint(names):
            renamed.append(atom)
        elif atom.kind == "expect":
            renamed += make_moment_atoms(atom.head, rename_indices(atom.factors, names))
        elif atom.kind == "power":
            renamed.append(_make_power_atom(atom.head, tuple(names.get(index, index) for index in atom.indices)))
        else:
            indices = tuple(names.get(index, index) for index in atom.indices)
            renamed += make_delta_atoms(indices) if atom.kind == "delta" else [make_symbol_atom(atom.head, indices)]
    return renamed


def flatten_sums(atoms: Iterable[str], names: Mapping[Index, Index], bound: list[Index]) -> list[str]:
    """Return the factors of `atoms` with every sum removed, and append a fresh index for each sum to `bound`."""
    factors = []
    for atom in atoms:
        charge_work(2)
        if isinstance(atom, Atom) and atom.kind == "sum":
            bound.append(Index(f"?{len(bound)}", atom.indices[0].set))
            factors += flatten_sums(atom.factors, {**names, atom.indices[0]: bound[-1]}, bound)
        else:
            factors += rename_indices([atom], names)
    return factors


@lru_cache(maxsize=1 << 16)
def _normalize_monomial_sum(index: Index, monomial: Monomial) -> Monomial:
    bound = [index]
    factors = flatten_sums(monomial, {}, bound)
    # No sum contains a delta, so any delta here has `index`, and Σ_i δ(i, j)·f(i) = f(j).
    for atom in factors:
        if isinstance(atom, Atom) and atom.kind == "delta" and index in atom.free:
            (other,) = atom.free - {index}
            return nest_sums(bound[1:], rename_indices(factors, {index: other}), 0)
    return nest_sums(bound, factors, 0)


def nest_sums(bound: Sequence[Index], factors: Sequence[str], level: int) -> Monomial:
    """Return the sum of the product of `factors` over `bound`, as one atom for each connected component."""
    check_limit(level, MAX_DEPTH // 4, "the nesting of sums")
    charge_work(2 * len(factors))
    components: dict[Index, tuple[list[Index], list[str]]] = {index: ([index], []) for index in bound}
    atoms = []
    for factor in factors:
        bound_indices = [index for index in _get_free_indices(factor) if index in components]
        if not bound_indices:
            atoms.append(factor)
            continue
        component = components[bound_indices[0]]
        component[1].append(factor)
        for index in bound_indices:
            if (other := components[index]) is not component:
                component[0].extend(other[0])
                component[1].extend(other[1])
                components.update(dict.fromkeys(other[0], component))
    for index, (indices, inside) in components.items():
        if index == indices[0]:
            atoms.append(_make_connected_sum(frozenset(indices), tuple(sorted(inside)), level))
    return tuple(sorted(atoms))


@lru_cache(maxsize=1 << 16)
def _make_connected_sum(bound: frozenset[Index], factors: Monomial, level: int) -> Atom:
    """Choose the outermost index by its occurrences in `factors`, and break ties by the smallest atom name."""

    def compute_signature(root: Index) -> list[str]:
        anonymous = {index: Index("?" if index == root else "!", index.set) for index in bound}
        return sorted(rename_indices([factor for factor in factors if root in _get_free_indices(factor)], anonymous))

    uses = Counter(index for factor in factors for index in _get_free_indices(factor) if index in bound)
    max_uses = max(uses.values(), default=0)
    signatures = {root: compute_signature(root) for root in bound if uses[root] == max_uses}
    charge_work(len(signatures) * (len(bound) + len(factors)))
    max_signature, candidates = max(signatures.values()), []
    for root in signatures:
        if signatures[root] == max_signature:
            charge_work(10 * len(factors))
            index = Index(f"#{level}", root.set)
            inside = nest_sums(list(bound - {root}), rename_indices(factors, {root: index}), level + 1)
            candidates.append(
                _make_atom(f"+({_format_indices([index])}|{'*'.join(inside)})", "sum", None, (index,), inside)
            )
    return min(candidates)
