"""Operations on tensor monomials: products of the kernel's atoms, which may have free indices."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from flint import fmpq

from sospf.kernel import Atom, Index, Monomial, Polynomial, Term, as_term
from sospf.kernel.atoms import flatten_sums, nest_sums, rename_indices
from sospf.language.term_printer import normal_form_to_term

type Renaming = tuple[tuple[Index, Index], ...]


def get_head(atom: str) -> object:
    """Return what all entries of the family of `atom` share: its Symbol, or else the atom itself."""
    return atom.head if isinstance(atom, Atom) and atom.kind == "symbol" else atom


def is_parametric(atoms: Iterable[str]) -> bool:
    return all(isinstance(atom, Atom) and atom.parameter for atom in atoms)


def collect_free_indices(atoms: Iterable[str]) -> frozenset[Index]:
    return frozenset().union(*[atom.free for atom in atoms if isinstance(atom, Atom)])


def flatten_monomial(monomial: Monomial) -> tuple[list[Index], list[str]]:
    """Return the summation indices of `monomial`, and its factors with every sum removed."""
    bound: list[Index] = []
    return bound, flatten_sums(monomial, {}, bound)


def sum_factors(bound: Sequence[Index], factors: Sequence[str]) -> Monomial:
    """Return the normal form of the product of `factors`, summed over `bound`."""
    remaining, factors = eliminate_deltas(bound, factors)
    return nest_sums(remaining, factors, 0)


def eliminate_deltas(bound: Sequence[Index], factors: Sequence[str]) -> tuple[list[Index], list[str]]:
    """Apply Σ_i δ(i, j)·f(i) = f(j) and δ² = δ, and return the remaining indices and factors."""
    remaining, result = list(bound), list(factors)
    while deltas := [atom for atom in result if isinstance(atom, Atom) and atom.kind == "delta"]:
        summed = next(((delta, index) for delta in deltas for index in delta.indices if index in remaining), None)
        if summed is None:
            return remaining, [*[atom for atom in result if atom not in deltas], *set(deltas)]
        delta, index = summed
        (other,) = delta.free - {index}
        remaining.remove(index)
        result = rename_indices(result, {index: other})
    return remaining, result


def rename_monomial(monomial: Monomial, names: Mapping[Index, Index]) -> Monomial:
    """Rename the free indices of `monomial` simultaneously."""
    renamed: list[str] = []
    for atom in monomial:
        free = atom.free if isinstance(atom, Atom) else ()
        changes = tuple((old, names[old]) for old in free if names.get(old, old) != old)
        renamed += _rename_atom(atom, changes) if changes else [atom]
    return tuple(sorted(renamed))


@lru_cache(maxsize=1 << 16)
def _rename_atom(atom: str, changes: Renaming) -> Monomial:
    bound: list[Index] = []
    factors = flatten_sums([atom], dict(changes), bound)
    return nest_sums(bound, factors, 0)


def monomial_to_term(monomial: Iterable[str]) -> Term:
    return polynomial_to_term(Polynomial({tuple(sorted(monomial)): fmpq(1)}))


def polynomial_to_term(polynomial: Polynomial) -> Term:
    """Convert a normal form to a term, with no factor of 1 and no sum or product of one operand."""
    return _strip_trivial_nodes(normal_form_to_term(polynomial))


def _strip_trivial_nodes(term: Term) -> Term:
    if term.op not in ("add", "mul", "power", "sum", "expect"):
        return term
    args = [_strip_trivial_nodes(arg) for arg in term.args]
    if term.op == "mul":
        args = [arg for arg in args if arg.op != "polynomial" or arg.data.value != 1] or [as_term(1)]
    return args[0] if len(args) == 1 and term.op in ("add", "mul") else Term(term.op, args, term.data)
