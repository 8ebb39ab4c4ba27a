"""The SDP that bounds each radical y of a sum from below by p/s, with unknown polynomials p and one s ≥ 0.

With y = N·t/D and t² = W, the bound is the identity s·N·t - p·D = Σ g·(α·u + β·v)², over products g of the inequalities
and factorizations t = u·v. This includes tangent lines, Cauchy-Schwarz and Hölder's inequality. One more identity shows
that the bounds add up to at least 0. Each identity has a tag variable, so that together they are one Gram program.
An identity has one block from each orbit of its symmetry group, and holds only after it is averaged over the group.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, combinations_with_replacement, islice, product
from math import prod
from typing import NamedTuple

from flint import fmpq

from sospf.algebra.automorphisms import Renaming
from sospf.compiler.bases import list_monomials
from sospf.compiler.blocks import ONE, ZERO, Block, Multiple, as_polynomial, multiply_monomials
from sospf.compiler.gram_program import GramProgram
from sospf.compiler.passes.quotient import Quotient
from sospf.kernel import Monomial, Polynomial, Symbol, Theorem, rules

from ..symmetries import rename_variables
from .radical_orbits import BoundForm, Orbit, collect_orbits
from .radical_sums import RadicalSum
from .radical_terms import compute_common_denominator
from .root_context import RootContext

SCALE, TOTAL = "the scale", "the total"  # Tags. No input can contain these names.
_MAX_PRODUCTS = 24
_MAX_POSITIVE_PRODUCTS = 100


class Origin(NamedTuple):
    """The identity of a block, and its multiplier: indices of `signs`, and root variables."""

    tag: str
    indices: tuple[int, ...]
    roots: Monomial = ()
    is_positive: bool = False  # Whether the block is a constant that can make its identity strict.


class RadicalAnsatz:
    """The parts of the programs of this `form` for `radical_sum` that do not depend on the degree.

    `signs` are the inequalities, and then the
    square of each variable that has no linear inequality. The radicals that are rational functions add up to
    `numerator`/`denominator`.
    """

    def __init__(self, context: RootContext, radical_sum: RadicalSum, form: BoundForm) -> None:
        self.context, self.radical_sum, self.form, self.constants = context, radical_sum, form, form.constants
        self.orbits = collect_orbits(context, radical_sum, form)
        facts = [context.assume_hypothesis(h) for h in radical_sum.hypotheses]
        self.equations = [
            *map(context.derive_root_power, self.constants),
            *(fact for fact in facts if fact.conclusion.relation == "="),
        ]
        self.quotient = Quotient([equation.conclusion.polynomial for equation in self.equations])
        self.signs: list[Theorem] = [fact for fact in facts if fact.conclusion.relation != "="]
        count, polynomials = len(self.signs), [sign.conclusion.polynomial for sign in self.signs]
        bounded = {name for g in polynomials if radical_sum.compute_degree(g) == 1 for name in g.variables}
        self.signs += [rules.square(Symbol(name)) for name in radical_sum.variables if name not in bounded]
        subsets = (subset for size in range(count + 1) for subset in combinations(range(count), size))
        self.products = [
            (subset, (name,) * bool(name), prod((polynomials[k] for k in subset), start=ONE))
            for subset in islice(subsets, max(_MAX_PRODUCTS, count + 1))
            for name in ("", *self.constants)
        ]
        self.is_homogeneous = radical_sum.is_homogeneous([orbit.radical for orbit in self.orbits])
        rational = [
            o.radical.coefficient.rename_variables(r) for o in self.orbits if not o.generators for r in o.members
        ]
        self.denominator = compute_common_denominator(rational)
        self.numerator = Polynomial.from_sum((part * self.denominator).numerator for part in rational)
        self.list_monomials = cache(self._list_monomials)

    def _list_monomials(self, degree: fmpq | int, is_reduced: bool = True) -> list[Monomial]:
        """Return the monomials of at most `degree` or, for a homogeneous statement, exactly that."""
        highest = int(fmpq(degree).floor())
        if highest < 0 or (self.is_homogeneous and highest != degree):
            return []
        quotient, lowest = self.quotient if is_reduced else None, highest * self.is_homogeneous
        monomials = list_monomials(self.radical_sum.variables, highest, lowest=lowest, quotient=quotient)
        for name in self.constants:
            exponents = range(self.context.get_definition(name)[1])
            monomials = [multiply_monomials(m, (name,) * k) for k in exponents for m in monomials]
        return monomials


class RadicalProgram:
    """The Gram `program` of `ansatz` with s of degree `scale_degree`.

    A solution must have a nonzero block in each of `required_groups`. That makes s positive inside the feasible set,
    and the sum of the bounds too if the goal is strict.
    """

    def __init__(self, ansatz: RadicalAnsatz, scale_degree: int) -> None:
        self.ansatz, self._compute_degree = ansatz, ansatz.radical_sum.compute_degree
        group, denominator = ansatz.context.symmetries, ansatz.denominator.numerator
        degrees = (ansatz.radical_sum.compute_radical_degree(orbit.radical) for orbit in ansatz.orbits)
        degree = scale_degree + int(max(degrees).ceil())  # That of each p.
        total_degree = degree + self._compute_degree(denominator)
        self._blocks, self._relations = list[Block](), list[Multiple]()
        self._add_root_free_identity(SCALE, scale_degree, range(len(ansatz.signs)))
        is_strict = ansatz.context.statement.goal.relation == ">"
        strict = [k for k, sign in enumerate(ansatz.signs) if sign.conclusion.relation == ">"]
        self._add_root_free_identity(TOTAL, total_degree, strict if is_strict else None)

        total = Polynomial.from_variable(TOTAL)
        scale_factor, bounds = Polynomial.from_variable(SCALE) + total * ansatz.numerator, []
        self._bases = [_sum_orbits(ansatz.list_monomials(scale_degree, False), group)]
        for orbit in (orbit for orbit in ansatz.orbits if orbit.generators):
            tag, (left, right) = Polynomial.from_variable(orbit.tag), orbit.get_identity_factors()
            scale_factor += tag * left
            self._bases.append(_sum_orbits(ansatz.list_monomials(degree, len(orbit.stabilizer) == 1), orbit.stabilizer))
            bounds.append(Multiple(tag * right - total * denominator * len(orbit.members), self._bases[-1]))
            self._add_bound_identity(orbit, degree + max(self._compute_weight(orbit, m) for m in right.terms))
        multiples = [Multiple(-scale_factor, self._bases[0]), *bounds, *self._relations]
        self.program = GramProgram(ZERO, self._blocks, multiples, ansatz.quotient)
        origins = list(enumerate(map(get_origin, self.program.blocks)))
        self.required_groups = [
            [k for k, origin in origins if origin.is_positive and origin.tag == tag]
            for tag in [SCALE, TOTAL][: 1 + is_strict]
        ]
        self.is_empty = not all(self.required_groups) or not all(self._bases)

    def read_polynomials(self, free: Sequence[fmpq]) -> tuple[Polynomial, list[Polynomial]]:
        """Return s and the p of each orbit that has generators, from the values `free` of the free unknowns."""
        values = iter(free)
        scale, *bounds = (Polynomial.from_sum([element * next(values) for element in basis]) for basis in self._bases)
        return scale, bounds

    def _add_root_free_identity(self, tag: str, degree: int, positive_indices: Sequence[int] | None) -> None:
        """Add the unknowns of an identity, with a constant block for each product of signs at `positive_indices`."""
        positive = [] if positive_indices is None else self._generate_positive_blocks(tag, degree, positive_indices)
        group = self.ansatz.context.symmetries
        self._add_blocks(islice(positive, _MAX_POSITIVE_PRODUCTS), group)
        self._add_blocks(self._generate_blocks(tag, (), {(): fmpq(degree, 2)}), group)
        self._add_averaging(tag, self.ansatz.list_monomials(degree, False), group)

    def _generate_positive_blocks(self, tag: str, degree: int, indices: Sequence[int]) -> Iterator[Block]:
        polynomials = {k: self.ansatz.signs[k].conclusion.polynomial for k in indices}
        degrees = {k: self._compute_degree(g) for k, g in polynomials.items()}
        for size in range(degree + 1):
            for subset in combinations_with_replacement(indices, size):
                if () in self.ansatz.list_monomials(degree - sum(degrees[k] for k in subset)):
                    multiplier = prod((polynomials[k] for k in subset), start=Polynomial.from_variable(tag))
                    yield Block(multiplier, [()], Origin(tag, subset, is_positive=True))

    def _generate_blocks(self, tag: str, root: Monomial, half_degrees: dict[Monomial, fmpq]) -> Iterator[Block]:
        """Yield the blocks that `root` multiplies. `half_degrees` has the degree of each generator's cofactor."""
        for indices, constant, multiplier in self.ansatz.products:
            shift = fmpq(self._compute_degree(multiplier), 2)
            basis = [
                multiply_monomials(m, u)
                for u, half in half_degrees.items()
                for m in self.ansatz.list_monomials(half - shift)
            ]
            if basis:
                factor = as_polynomial(multiply_monomials(root, constant, (tag,)))
                yield Block(factor * multiplier, basis, Origin(tag, indices, root + constant))

    def _add_blocks(self, blocks: Iterable[Block], group: Sequence[Renaming]) -> None:
        """Add one block from each orbit of `group`. All of `blocks` must have different multipliers."""
        covered: set[Polynomial] = set()
        for block in blocks:
            if block.multiplier not in covered:
                covered.update(rename_variables(block.multiplier, renaming) for renaming in group[1:])
                self._blocks.append(block)

    def _add_averaging(self, tag: str, monomials: Iterable[Monomial], group: Sequence[Renaming]) -> None:
        """Add free multiples of the differences of `monomials` whose average over `group` is 0."""
        orbits = _list_orbits(monomials, group)
        differences = [Polynomial({first: 1, other: -1}) for first, *others in orbits for other in others]
        self._relations += [Multiple(Polynomial.from_variable(tag), differences)] * bool(differences)

    def _compute_weight(self, orbit: Orbit, monomial: Monomial) -> fmpq:
        generators = (orbit.generators[name] for name in monomial if name in orbit.generators)
        others = tuple(name for name in monomial if name not in orbit.generators and name not in self.ansatz.constants)
        return len(others) + fmpq(sum(map(self._compute_degree, generators)), orbit.radical.order)

    def _add_bound_identity(self, orbit: Orbit, degree: fmpq) -> None:
        """Add the blocks of the identity of `orbit`, and the multiples of the equations of its generators."""
        order, names, group = orbit.radical.order, tuple(sorted(orbit.generators)), orbit.identity_group
        degree = degree if self.ansatz.is_homogeneous else fmpq(degree.ceil())
        powers = [_reduce_exponents(orbit.root_names * exponent, order) for exponent in range(order)]
        reducible = set[Monomial]()
        for root, span in _generate_spans(orbit, powers):
            reducible.update(multiply_monomials(root, *pair) for pair in combinations_with_replacement(span, 2))
            half = (degree - self._compute_weight(orbit, root)) / 2
            blocks = self._generate_blocks(orbit.tag, root, {u: half - self._compute_weight(orbit, u) for u in span})
            self._add_blocks(blocks, [g for g in group if all(_rename_monomial(u, g) in span for u in span)])
        for monomial in sorted(reducible):
            values = (orbit.generators[name] ** (monomial.count(name) // order) for name in names)
            difference = as_polynomial(monomial) - prod(values, start=as_polynomial(_reduce_exponents(monomial, order)))
            if difference and (basis := self.ansatz.list_monomials(degree - self._compute_weight(orbit, monomial))):
                self._relations.append(Multiple(Polynomial.from_variable(orbit.tag) * difference, basis))
        for power in powers:
            monomials = self.ansatz.list_monomials(degree - self._compute_weight(orbit, power), False)
            self._add_averaging(orbit.tag, [multiply_monomials(m, power) for m in monomials], group)


def get_origin(block: Block) -> Origin:
    assert isinstance(block.origin, Origin)
    return block.origin


def _reduce_exponents(monomial: Monomial, order: int) -> Monomial:
    return tuple(name for name in sorted(set(monomial)) for _ in range(monomial.count(name) % order))


def _generate_spans(orbit: Orbit, powers: Sequence[Monomial]) -> Iterator[tuple[Monomial, list[Monomial]]]:
    """Yield each product of distinct generators with a set of generator monomials, whose squares it can multiply.

    Modulo the order, all terms of such a block must be among the `powers` of the root. So each set is a coset of those.
    """
    order, names = orbit.radical.order, sorted(orbit.generators)
    monomials = {
        _reduce_exponents(m, order) for k in range(len(names) * order) for m in combinations_with_replacement(names, k)
    }
    cosets = {frozenset(_reduce_exponents(m + power, order) for power in powers) for m in monomials}
    for size in range(1 if order == 2 and orbit.is_upper_bound else len(names) + 1):
        for root, span in product(combinations(names, size), sorted(map(sorted, cosets))):
            if _reduce_exponents(root + span[0] * 2, order) in powers:
                yield root, span[: order // 2 + 1] if orbit.is_compact else span


def _rename_monomial(monomial: Monomial, renaming: Renaming) -> Monomial:
    return tuple(sorted([renaming.get(name, name) for name in monomial]))


def _list_orbits(monomials: Iterable[Monomial], group: Sequence[Renaming]) -> list[list[Monomial]]:
    orbits, covered = list[list[Monomial]](), set[Monomial]()
    for monomial in monomials:
        if monomial not in covered:
            orbits.append(sorted({_rename_monomial(monomial, renaming) for renaming in group}))
            covered.update(orbits[-1])
    return orbits


def _sum_orbits(monomials: Iterable[Monomial], group: Sequence[Renaming]) -> list[Polynomial]:
    return [Polynomial(dict.fromkeys(orbit, 1)) for orbit in _list_orbits(monomials, group)]
