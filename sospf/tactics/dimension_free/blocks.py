"""Gram blocks Σ_labels multiplier·(Σ_r c_r T_r)² over tensor monomials T_r, and the products of their monomials."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby, permutations, product
from math import factorial, prod

from flint import fmpq

from sospf.kernel import Atom, Index, Monomial, Polynomial
from sospf.kernel.atoms import flatten_sums, nest_sums, normalize_expectation

from .monomials import eliminate_deltas, get_head, is_parametric, rename_monomial
from .premises import Instance, Scope

_MAX_GROUP_ORDER = 48

type Pair = tuple[int, int]


@cache
def get_ports(sets: tuple[str, ...]) -> tuple[Index, ...]:
    """Return the formal indices of the family that is substituted into a quadratic form."""
    return tuple(Index(f"port{axis}", name) for axis, name in enumerate(sets))


@dataclass(frozen=True)
class Signature:
    """What all entries of a block share. With a `form`, the square is replaced by that quadratic form at Σ c_r T_r."""

    scope: Scope
    labels: tuple[Index, ...]  # the free indices, which are summed last
    multipliers: tuple[Instance, ...]
    form: Instance | None = None

    def rename_labels(self, names: Mapping[Index, Index]) -> Signature:
        multipliers = tuple(sorted(instance.rename_labels(names) for instance in self.multipliers))
        form = self.form and self.form.rename_labels(names)
        return Signature(self.scope, tuple(sorted(names[label] for label in self.labels)), multipliers, form)

    def compute_product(self, left: Monomial, right: Monomial) -> Polynomial | None:
        """Return the reduced normal form of the entry (`left`, `right`), or None if it exceeds the degree of Ẽ."""
        scope, terms = self.scope, []
        for parts in product(*[scope.get_polynomial(instance).terms.items() for instance in self.multipliers]):
            weight = tuple(chain.from_iterable(monomial for monomial, _ in parts))
            coefficient = prod((value for _, value in parts), start=fmpq(1))
            for value, bound, factors in self._iterate_flat_products(left, right):
                factors += flatten_sums(weight, {}, bound)
                bound, factors = eliminate_deltas([*bound, *self.labels], factors)
                if scope.expectation and sum(not is_parametric([atom]) for atom in factors) > scope.expectation.degree:
                    return None
                terms.append((nest_sums(bound, scope.reducer.reduce_factors(factors), 0), coefficient * value))
        total = Polynomial.from_terms(terms)
        return normalize_expectation(scope.expectation, total) if scope.expectation else total

    def _iterate_flat_products(self, left: Monomial, right: Monomial) -> Iterator[tuple[fmpq, list[Index], list[str]]]:
        """Yield the terms of `left`·`right`, or of the form's symmetric bilinear form, with their sums removed."""
        bound: list[Index] = []
        if self.form is None:
            yield fmpq(1), bound, flatten_sums(left + right, {}, bound)
            return
        vector = self.scope.premises[self.form.number].vector
        assert vector is not None
        orders = [(left, right)] if left == right else [(left, right), (right, left)]
        for (monomial, value), sides in product(self.scope.get_polynomial(self.form).terms.items(), orders):
            bound, factors, pending = [], [], list(sides)
            for atom in flatten_sums(monomial, {}, bound):
                if isinstance(atom, Atom) and get_head(atom) == vector:
                    ports = dict(zip(get_ports(vector.sets), atom.indices, strict=True))
                    factors += flatten_sums(pending.pop(), ports, bound)
                else:
                    factors.append(atom)
            yield value / len(orders), bound, factors


def iterate_renamings(labels: Sequence[Index], targets: Sequence[Index]) -> Iterator[dict[Index, Index]]:
    """Yield each bijection from `labels` to `targets` that preserves the sets, or only one if there are many."""
    sources = sorted(labels, key=_get_set_and_name)
    groups = [list(group) for _, group in groupby(sorted(targets, key=_get_set_and_name), lambda t: t.set)]
    is_small = prod(factorial(len(group)) for group in groups) <= _MAX_GROUP_ORDER
    for orders in product(*map(permutations, groups)) if is_small else [groups]:
        yield dict(zip(sources, chain.from_iterable(orders), strict=True))


def _get_set_and_name(index: Index) -> tuple[str, str]:
    return index.set, index.name


class BlockFamily:
    """The monomials of one `signature`, closed under the permutations of its labels that preserve it.

    An edge is a pair of monomials whose product is needed. The connected components of the edges are the blocks.
    """

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        renamings = iterate_renamings(signature.labels, signature.labels)
        self._group = [names for names in renamings if signature.rename_labels(names) == signature]
        self.monomials: list[Monomial] = []
        self.edges: dict[Pair, None] = {}  # one from each orbit
        self._numbers: dict[Monomial, int] = {}
        self._images: list[list[int]] = []  # of each monomial, under each permutation
        self._products: dict[Pair, Polynomial | None] = {}

    def add_monomial(self, monomial: Monomial) -> int:
        """Add the orbit of `monomial`, and return the number of `monomial`."""
        if monomial not in self._numbers:
            orbit = [rename_monomial(monomial, names) for names in self._group]
            labels = self.signature.labels
            keys = {tuple(map(names.get, labels)): image for names, image in zip(self._group, orbit, strict=True)}
            members = dict(zip(orbit, self._group, strict=True))
            self._numbers |= {image: len(self.monomials) + offset for offset, image in enumerate(members)}
            self.monomials += members
            for inner in members.values():
                composed = (tuple(outer[inner[label]] for label in labels) for outer in self._group)
                self._images.append([self._numbers[keys[key]] for key in composed])
        return self._numbers[monomial]

    def normalize_pair(self, row: int, column: int) -> Pair:
        """Return the least pair in the orbit of (`row`, `column`)."""
        return min(self._iterate_pair_images(row, column))

    def get_product(self, row: int, column: int) -> Polynomial | None:
        pair = self.normalize_pair(row, column)
        if pair not in self._products:
            self._products[pair] = self.signature.compute_product(self.monomials[pair[0]], self.monomials[pair[1]])
        return self._products[pair]

    def list_blocks(self, pairs: Iterable[Pair]) -> list[list[int]]:
        """Return one connected component of the graph `pairs` from each orbit of components."""
        components: dict[int, list[int]] = {}
        for row, column in chain.from_iterable(self._iterate_pair_images(*pair) for pair in pairs):
            first, second = components.setdefault(row, [row]), components.setdefault(column, [column])
            if first is not second:
                first += second
                components.update(dict.fromkeys(second, first))
        leaders = {min(self._images[number]) for number in components}
        blocks = {min(components[leader]): components[leader] for leader in sorted(leaders)}
        orbits = {min(min(self._images[number]) for number in block): sorted(block) for block in blocks.values()}
        return list(orbits.values())

    def _iterate_pair_images(self, row: int, column: int) -> Iterator[Pair]:
        return ((min(pair), max(pair)) for pair in zip(self._images[row], self._images[column], strict=True))
