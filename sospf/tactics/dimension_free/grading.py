"""Degrees in each symbol, which prune the basis of a Gram block."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from sospf.algebra.arrays import IntArray
from sospf.algebra.integer_matrices import compute_nullspace
from sospf.kernel import Atom, Monomial, Polynomial

from .monomials import get_head

_GRADE_BASE = 1 << 20  # Packs the gradings into one integer. It exceeds every degree that occurs.


class Grading:
    """The degrees of monomials in the symbols of `polynomials`. A Boolean symbol, by `is_boolean`, has degree 0.

    A degree vector has one entry for each symbol, and then the total. The grade of a monomial is its degree under all
    weights that make each of `polynomials` homogeneous; the two halves of a square have equal grades.
    """

    def __init__(self, polynomials: Sequence[Polynomial], is_boolean: Callable[[str], bool]) -> None:
        self._is_boolean = is_boolean
        atoms = [atom for polynomial in polynomials for atom in polynomial.variables]
        sums = [atom for atom in atoms if isinstance(atom, Atom) and atom.kind == "sum"]
        self.sized_sets = {atom.indices[0].set for atom in sums if not atom.factors}  # the sets whose Σ_i 1 occurs
        heads = self._count_symbols(atoms)
        self._columns = {head: column for column, head in enumerate(heads)}
        self.get_degrees: Callable[[Monomial], IntArray] = cache(self._compute_degrees)
        self.get_grade: Callable[[str], int] = cache(self._compute_atom_grade)
        differences = {(0,) * len(heads)}
        for polynomial in polynomials:
            degrees = [self.get_degrees(monomial)[:-1] for monomial in polynomial.terms]
            differences.update(tuple((other - degrees[0]).tolist()) for other in degrees[1:])
        weights = compute_nullspace(np.array(sorted(differences), dtype=np.int64)).tolist() if heads else []
        self._weights = [sum(w * _GRADE_BASE**k for k, w in enumerate(column)) for column in zip(*weights, strict=True)]

    def compute_grade(self, monomial: Monomial) -> int:
        return sum(map(self.get_grade, monomial))

    def compute_max_degrees(self, monomials: Iterable[Monomial]) -> IntArray:
        return np.max([self.get_degrees(()), *map(self.get_degrees, monomials)], axis=0)

    def _count_symbols(self, atoms: Iterable[str]) -> Counter[object]:
        counts: Counter[object] = Counter()
        for atom in atoms:
            if isinstance(atom, Atom) and atom.kind in ("sum", "expect", "delta"):
                counts += self._count_symbols(atom.factors)
            elif not self._is_boolean(atom):
                counts[get_head(atom)] += 1
        return counts

    def _compute_degrees(self, monomial: Monomial) -> IntArray:
        degrees = np.zeros(len(self._columns) + 1, dtype=np.int64)
        if len(monomial) > 1:
            return sum((self.get_degrees((atom,)) for atom in monomial), degrees)
        for head, count in self._count_symbols(monomial).items():
            if head in self._columns:
                degrees[self._columns[head]] = count
            degrees[-1] += count
        return degrees

    def _compute_atom_grade(self, atom: str) -> int:
        return sum(w * degree for w, degree in zip(self._weights, self.get_degrees((atom,)).tolist(), strict=False))
