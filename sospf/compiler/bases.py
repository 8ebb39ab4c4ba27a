"""Monomial bases: by weighted degree, by Newton polytope, and by sign symmetry."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, combinations, combinations_with_replacement
from math import comb

import numpy as np

from sospf.kernel import LimitError, Monomial, Polynomial

from .passes.quotient import Quotient

Weights = Mapping[str, int]

MAX_CANDIDATES = 300_000
_MAX_MIDPOINTS = 5_000_000
_MAX_UNFILTERED_CANDIDATES = 60


def compute_weighted_degree(monomials: Iterable[Monomial], weights: Weights | None = None) -> int:
    """The largest degree among the monomials. A variable without a weight counts 1."""
    if not weights:
        return max(map(len, monomials), default=0)
    return max((sum([weights.get(name, 1) for name in monomial]) for monomial in monomials), default=0)


def count_monomials(
    variables: Collection[str],
    degree: int,
    *,
    lowest: int = 0,
    weights: Weights | None = None,
    quotient: Quotient | None = None,
) -> int:
    """Return the length of `list_monomials` with the same arguments, from the Hilbert series."""
    if degree < 0:
        return 0
    leads = quotient.get_leading_monomials(variables) if quotient else set()
    if not weights and not leads and lowest <= 0:
        return comb(len(variables) + degree, degree)
    exponents = Counter(compute_weighted_degree([lead], weights) for lead in leads)
    exponents.subtract(weights.get(name, 1) if weights else 1 for name in variables)
    series = [1] + [0] * degree
    for step, exponent in exponents.items():  # Multiplies by (1 - t^step)^exponent.
        powers = range(degree // step + 1)
        factor = [(-1) ** k * comb(exponent, k) if exponent >= 0 else comb(k - exponent - 1, k) for k in powers]
        series = [sum(factor[k] * series[d - k * step] for k in range(d // step + 1)) for d in range(degree + 1)]
    return sum(series[max(lowest, 0) :])


def list_monomials(
    variables: Collection[str],
    degree: int,
    *,
    lowest: int = 0,
    weights: Weights | None = None,
    quotient: Quotient | None = None,
) -> list[Monomial]:
    """List the standard monomials of `quotient` with weighted degree from `lowest` to `degree`, shortest first."""
    _check_candidate_count(count_monomials(variables, degree, lowest=lowest, weights=weights, quotient=quotient))
    names = sorted(variables)
    if not weights and not (quotient and quotient.rules):
        degrees = range(max(lowest, 0), degree + 1)
        return [monomial for d in degrees for monomial in combinations_with_replacement(names, d)]
    return _enumerate_monomials(names, degree, lowest, weights or {}, quotient or Quotient(()))


def _check_candidate_count(count: int) -> None:
    if count > MAX_CANDIDATES:
        raise LimitError(f"a basis would have more than {MAX_CANDIDATES:,} monomials; lower the degree")


def _enumerate_monomials(
    names: Sequence[str], degree: int, lowest: int, weights: Weights, quotient: Quotient
) -> list[Monomial]:
    steps = [weights.get(name, 1) for name in names]
    level: list[tuple[Monomial, int, int]] = [((), 0, 0)] if degree >= 0 else []
    found: list[Monomial] = []
    while level:
        found += [monomial for monomial, weight, _ in level if weight >= lowest]
        longer = []
        for monomial, weight, start in level:
            for index in range(start, len(names) if weight < degree else 0):
                if weight + steps[index] <= degree and quotient.is_standard(product := (*monomial, names[index])):
                    longer.append((product, weight + steps[index], index))
            _check_candidate_count(len(found) + len(longer))
        level = longer
    return found


def compute_newton_bases(
    support: Iterable[Monomial], cliques: Sequence[Collection[str]] | None = None
) -> list[list[Monomial]]:
    """A basis for each clique of variables, within half the Newton polytope.

    A monomial stays only while its square is in the support or is a product of two others. That removes, vertex by
    vertex, all that lies outside the polytope, so no linear program is needed.
    """
    roots = {root for monomial in support if (root := monomial[::2]) == monomial[1::2]}
    if not roots:
        return [[] for _ in cliques or [()]]
    highest: Counter[str] = Counter()
    for root in roots:
        highest |= Counter(root)
    low, high = min(map(len, roots)), max(map(len, roots))
    bases = []
    for clique in [highest] if cliques is None else cliques:
        names = sorted(name for name in clique if name in highest)
        box = Quotient([Polynomial.from_variable(x) ** (highest[x] + 1) for x in names if highest[x] < high])
        basis = list_monomials(names, high, lowest=low, quotient=box)
        if len(basis) > _MAX_UNFILTERED_CANDIDATES and cliques is None and not roots.issuperset(basis):
            basis = _filter_by_hyperplanes(basis, roots, names)
        bases.append(basis)
    return _prune_zero_diagonals(bases, roots)


def _filter_by_hyperplanes(candidates: list[Monomial], roots: set[Monomial], names: list[str]) -> list[Monomial]:
    """Return the `candidates` that lie within a sample of the supporting hyperplanes of the polytope of `roots`."""
    count = len(names)
    unit = np.eye(count)
    directions = [unit, np.random.default_rng(0).integers(-3, 4, (64, count))]
    if count <= 12:
        directions += [unit[[i]] + sign * unit[j] for i, j in combinations(range(count), 2) for sign in (1, -1)]
    columns = dict(zip(names, np.vstack(directions).T.astype(np.int32), strict=True))
    zero = np.zeros_like(columns[names[0]])

    def project_exponents(monomials: Iterable[Monomial]) -> np.ndarray:
        return np.array([sum((columns[x] * k for x, k in Counter(m).items()), zero) for m in monomials])

    root_values, values = project_exponents(roots), project_exponents(candidates)
    inside = ((values >= root_values.min(axis=0)) & (values <= root_values.max(axis=0))).all(axis=1)
    return [monomial for monomial, keep in zip(candidates, inside.tolist(), strict=True) if keep]


def _prune_zero_diagonals(bases: list[list[Monomial]], roots: set[Monomial]) -> list[list[Monomial]]:
    uncertain = set(chain.from_iterable(bases)) - roots
    if not uncertain:
        return bases
    # Two monomials multiply to a square only if their exponents have the same parities.
    groups: dict[tuple[int, frozenset[str]], list[Monomial]] = defaultdict(list)
    for index, basis in enumerate(bases):
        for monomial in basis:
            groups[index, frozenset(name for name in monomial if monomial.count(name) % 2)].append(monomial)
    if sum(comb(len(group), 2) for group in groups.values()) > _MAX_MIDPOINTS:
        return bases
    midpoints: dict[Monomial, list[tuple[Monomial, Monomial]]] = {monomial: [] for monomial in uncertain}
    for group in groups.values():
        for a, b in combinations(group, 2):
            if (middle := tuple(sorted(a + b)[::2])) in uncertain:
                midpoints[middle].append((a, b))
    pruned: set[Monomial] = set()
    while newly_pruned := [m for m in uncertain - pruned if all(a in pruned or b in pruned for a, b in midpoints[m])]:
        pruned.update(newly_pruned)
    return [[monomial for monomial in basis if monomial not in pruned] for basis in bases]


class SignClasses:
    """Gives two monomials the same class if every change of signs that fixes the `invariant` ones treats them alike.

    The classes are parity vectors, as bits, modulo the span of the invariant monomials' own.
    """

    def __init__(self, invariant: Iterable[Monomial]) -> None:
        self._bits: dict[str, int] = {}
        names_by_bit: dict[int, set[str]] = {}
        bits = self._bits
        for monomial in invariant:
            vector = 0
            for name in monomial:
                if name not in bits:
                    names_by_bit[len(bits)] = {name}
                    bits[name] = 1 << len(bits)
                vector ^= bits[name]
            if vector:
                positions = _list_set_bits(vector)
                affected = set(names_by_bit[min(positions, key=lambda position: len(names_by_bit[position]))])
                for name in affected:
                    bits[name] ^= vector
                for position in positions:
                    names_by_bit[position] ^= affected

    def __call__(self, monomial: Monomial) -> int:
        vector = 0
        for name in monomial:
            vector ^= self._bits[name] if name in self._bits else self._bits.setdefault(name, 1 << len(self._bits))
        return vector


def _list_set_bits(vector: int) -> list[int]:
    positions = []
    while vector:
        positions.append(vector.bit_length() - 1)
        vector ^= 1 << positions[-1]
    return positions


def compute_sign_classes(
    polynomials: Iterable[Polynomial], equations: Iterable[Polynomial] = (), monomials: Iterable[Monomial] = ()
) -> SignClasses:
    """The classes under the changes of sign that fix each polynomial and monomial, and fix or negate each equation."""
    ratios = (first + monomial for h in equations for first in list(h.terms)[:1] for monomial in h.terms)
    return SignClasses(chain(monomials, *(polynomial.terms for polynomial in polynomials), ratios))
