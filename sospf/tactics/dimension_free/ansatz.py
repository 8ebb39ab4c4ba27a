"""Choose the unknowns of a dimension-free identity, backwards from the monomials of the goal.

To expand a monomial, free some of its summation indices, divide it by terms of the premises, and cut the quotient
into two halves of equal grade. The halves join a Gram block. The other monomials of that entry and of its two
diagonal entries must cancel, so the next round expands them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, combinations, product

from sospf.algebra.arrays import IntArray
from sospf.compiler.blocks import divide_monomial
from sospf.kernel import Atom, Index, LimitError, Monomial, Polynomial
from sospf.kernel.atoms import make_delta_atoms, make_symbol_atom, nest_sums, rename_indices
from sospf.language.tensors import create_fresh_indices
from sospf.runtime.deadline import check_deadline

from .blocks import BlockFamily, Signature, get_ports, iterate_renamings
from .grading import Grading
from .monomials import collect_free_indices, flatten_monomial, get_head, is_parametric, rename_monomial
from .premises import Instance, Scope

_MAX_POOL = 16  # labels of one set, including those that a quadratic form absorbs
_MAX_CUTS = 20_000  # ways to distribute the factors of one monomial
_PRODUCT_WORK = 8  # the work of one term of a product, relative to that of one cut

type Labels = tuple[Index, ...]
type Division = tuple[tuple[Instance, ...], Monomial]  # premises, and the quotient by one term of each


@dataclass(frozen=True)
class Effort:
    """The limits of an ansatz."""

    label_count: int  # free indices of a block
    premise_count: int  # factors of a multiplier, other than signs of atoms
    extra_degree: int  # beyond that of the goal and the premises, in each symbol of a premise


@dataclass(frozen=True)
class _FormMatch:
    """A term of the quadratic `form` at labels: `sides` are the indices of its two vectors, before `names` renames."""

    form: Instance
    sides: tuple[Labels, ...]
    names: dict[Index, Index]


class WorkBudget:
    """Counts the work of a search, so that what it finds does not depend on the speed of the machine."""

    def __init__(self, deadline: float) -> None:
        self.deadline, self.used = deadline, 0

    def charge_work(self, work: int) -> None:
        check_deadline(self.deadline)
        self.used += work


class Ansatz:
    """The blocks and the multiples of equations with which `targets` may be matched."""

    def __init__(
        self,
        targets: Sequence[Polynomial],
        scopes: Sequence[Scope],
        grading: Grading,
        effort: Effort,
        budget: WorkBudget,
    ) -> None:
        self.scopes, self.grading, self.effort, self.budget = scopes, grading, effort, budget
        self.families: dict[Signature, BlockFamily] = {}
        self.multiples: dict[tuple[Signature, Monomial], Polynomial] = {}  # an equation, and the monomial it multiplies
        self.frontier = list(dict.fromkeys(monomial for target in targets for monomial in target.terms))
        self._seen = set(self.frontier)
        premises = [
            scope.premises[k] for scope in scopes for k in (*scope.equations, *scope.inequalities, *scope.forms)
        ]
        premise_degrees = grading.compute_max_degrees(m for premise in premises for m in premise.polynomial.terms)
        self._max_degrees = grading.compute_max_degrees(self.frontier).clip(premise_degrees)
        self._max_degrees += effort.extra_degree * (premise_degrees > 0)
        self._pools: dict[str, list[Index]] = {}
        self._get_family = cache(self._find_family)
        self._get_cuts = cache(self._list_cuts)
        self._get_premise_degrees: Callable[[Scope, int], IntArray] = cache(self._compute_premise_degrees)

    def expand_monomial(self, monomial: Monomial, equations_only: bool = False) -> None:
        """Add the unknowns whose products contain `monomial`, and append their new monomials to `frontier`."""
        for scope in self.scopes:
            forms = [scope.premises[number].vector for number in scope.forms]
            port_count = max((2 * len(vector.sets) for vector in forms if vector), default=0)
            for labels, pieces in self._iterate_openings(monomial, scope, self.effort.label_count + port_count):
                self._add_multiples(scope, labels, pieces)
                for premises, quotient in () if equations_only else self._iterate_divisions(scope, labels, pieces):
                    if len(labels) <= self.effort.label_count:
                        self._add_cuts(scope, labels, premises, quotient, None)
                    if len(premises) < self.effort.premise_count:
                        for match, rest in self._iterate_form_matches(scope, labels, quotient):
                            self._add_cuts(scope, labels, premises, rest, match)

    def _get_labels(self, sets: Sequence[str]) -> Labels:
        """Return the first distinct labels over `sets`."""
        for name in sets:
            if name not in self._pools:
                used = [index.name for index in chain(self.scopes[0].fixed, *self._pools.values())]
                self._pools[name] = create_fresh_indices([name] * _MAX_POOL, used)
        return tuple(self._pools[name][sets[:position].count(name)] for position, name in enumerate(sets))

    def _iterate_openings(self, monomial: Monomial, scope: Scope, max_count: int) -> Iterator[tuple[Labels, Monomial]]:
        """Yield the ways to write `monomial` as a sum over labels, and under the Ẽ of `scope`."""
        bound, factors = flatten_monomial(monomial)
        bodies = [factors] if scope.expectation is None or is_parametric(factors) else []
        for position, atom in enumerate(factors if bodies else ()):
            if isinstance(atom, Atom) and atom.kind == "expect" and atom.head == scope.expectation:
                bodies.append([*factors[:position], *atom.factors, *factors[position + 1 :]])
        seen = set()
        for body, count in product(bodies, range(min(max_count, len(bound), _MAX_POOL) + 1)):
            for freed in combinations(bound, count):
                self.budget.charge_work(_PRODUCT_WORK)
                labels = self._get_labels([index.set for index in freed])
                renamed = rename_indices(body, dict(zip(freed, labels, strict=True)))
                opening = tuple(sorted(labels)), nest_sums([i for i in bound if i not in freed], renamed, 0)
                if opening not in seen:
                    seen.add(opening)
                    yield opening

    def _add_multiples(self, scope: Scope, labels: Labels, pieces: Monomial) -> None:
        for instance in scope.iterate_instances(scope.equations, labels):
            for term in scope.get_polynomial(instance).terms if set(labels) <= set(instance.labels) else ():
                if (quotient := divide_monomial(pieces, term)) is None:
                    continue
                key = Signature(scope, labels, (instance,)), quotient
                degrees = self._get_premise_degrees(scope, instance.number) + self.grading.get_degrees(quotient)
                is_needed = key not in self.multiples and (degrees <= self._max_degrees).all()
                if is_needed and (polynomial := key[0].compute_product(quotient, ())):
                    self.multiples[key] = polynomial
                    self._extend_frontier(polynomial)

    def _iterate_divisions(self, scope: Scope, labels: Labels, pieces: Monomial) -> Iterator[Division]:
        """Yield the products of inequalities that have a term which divides `pieces`, with the quotients."""
        instances = list(scope.iterate_instances(scope.inequalities, labels))
        divisions: list[Division] = [((), pieces)]
        for premises, quotient in divisions:  # The list grows.
            yield premises, quotient
            for instance in instances if len(premises) < self.effort.premise_count else ():
                self.budget.charge_work(1)
                if not premises or instance >= premises[-1]:
                    quotients = (divide_monomial(quotient, term) for term in scope.get_polynomial(instance).terms)
                    divisions += [((*premises, instance), rest) for rest in quotients if rest is not None]

    def _iterate_form_matches(
        self, scope: Scope, labels: Labels, pieces: Monomial
    ) -> Iterator[tuple[_FormMatch, Monomial]]:
        """Yield the terms of quadratic forms that divide `pieces` once their two vectors are removed."""
        available = [*labels, *sorted(scope.fixed)]
        for form in scope.iterate_instances(scope.forms, labels):
            vector = scope.premises[form.number].vector
            for term in scope.get_polynomial(form).terms:
                bound, factors = flatten_monomial(term)
                sides = tuple(atom.indices for atom in factors if isinstance(atom, Atom) and get_head(atom) == vector)
                opened = [index for index in bound if index in chain(*sides)]
                if len(labels) - len(opened) > self.effort.label_count:
                    continue
                pattern = [atom for atom in factors if get_head(atom) != vector]
                for chosen in product(*[[label for label in available if label.set == i.set] for i in opened]):
                    self.budget.charge_work(2)
                    names = dict(zip(opened, chosen, strict=True))
                    divisor = nest_sums([i for i in bound if i not in names], rename_indices(pattern, names), 0)
                    if (quotient := divide_monomial(pieces, divisor)) is not None:
                        yield _FormMatch(form, sides, names), quotient

    def _iterate_sign_divisions(self, scope: Scope, labels: Labels, pieces: Monomial) -> Iterator[Division]:
        """Divide `pieces` by each choice of signed atoms. A Boolean is always taken, as itself or its complement."""
        options: list[list[tuple[Instance | None, str | None, bool]]] = []  # a sign, its divisor, whether a complement
        for atom in dict.fromkeys([*pieces, *self._iterate_boolean_entries(scope, labels)]):
            sign = scope.find_sign(atom) if atom in pieces else None
            if scope.reducer.is_boolean(atom):
                divisor = atom if atom in pieces else None
                options.append([(sign, divisor, False), (scope.find_sign(atom, complement=True), divisor, True)])
            elif sign is not None:
                options.append([(None, None, False), (sign, atom, False)])
        max_complements = 2 if len(labels) <= 1 else self.effort.premise_count
        choices: list[tuple[tuple[Instance, ...], Monomial, int]] = [((), pieces, 0)]
        for option in options:
            choices = [
                ((*signs, sign) if sign else signs, rest, count + is_complement)
                for signs, quotient, count in choices
                for sign, divisor, is_complement in option
                if count + is_complement <= max_complements
                and (rest := divide_monomial(quotient, (divisor,) if divisor else ())) is not None
            ]
            self.budget.charge_work(len(choices))
        return ((signs, quotient) for signs, quotient, _ in choices)

    def _iterate_boolean_entries(self, scope: Scope, labels: Labels) -> Iterator[str]:
        available = [*labels, *sorted(scope.fixed)]
        for symbol in scope.boolean_symbols:
            for indices in product(*[[label for label in available if label.set == name] for name in symbol.sets]):
                yield make_symbol_atom(symbol, indices)

    def _list_cuts(self, pieces: Monomial) -> list[tuple[Monomial, Monomial]]:
        """Return the ways to write `pieces` as a product of two monomials of equal grade."""
        halves: dict[int, list[Monomial]] = {0: [()]}
        for atom, count in Counter(pieces).items():
            grade = self.grading.get_grade(atom)
            extended: dict[int, list[Monomial]] = defaultdict(list)
            for (excess, lefts), taken in product(halves.items(), range(count + 1)):
                extended[excess + (2 * taken - count) * grade] += [left + (atom,) * taken for left in lefts]
            halves = extended
            if (size := sum(map(len, halves.values()))) > _MAX_CUTS:
                raise LimitError(f"a monomial has more than {_MAX_CUTS:,} factorizations")
            self.budget.charge_work(size // 8)
        return [(left, divide_monomial(pieces, left) or ()) for left in halves.get(0, ())]

    def _add_cuts(
        self, scope: Scope, labels: Labels, premises: tuple[Instance, ...], pieces: Monomial, match: _FormMatch | None
    ) -> None:
        grading, instances = self.grading, (*premises, match.form) if match else premises
        room = self._max_degrees - sum(self._get_premise_degrees(scope, instance.number) for instance in instances)
        if (grading.get_degrees(pieces) > room).any():
            return
        for signs, quotient in self._iterate_sign_divisions(scope, labels, pieces):
            cuts = self._get_cuts(quotient)
            self.budget.charge_work(1 + len(cuts))
            if not cuts:
                continue
            half_room = (room - grading.get_degrees(pieces) + grading.get_degrees(quotient)) // 2
            # A label on one side only would put the size of its set into the other side's diagonal entry.
            weighted = collect_free_indices(pieces) - collect_free_indices(quotient)
            weighted = weighted.union(*[instance.labels for instance in (*instances, *signs)])
            unweighted = {label for label in labels if label not in weighted and label.set not in grading.sized_sets}
            for left, right in cuts:
                if match is None and (left > right or not unweighted <= _collect_shared_indices(left, right)):
                    continue
                if (grading.get_degrees(left) > half_room).any() or (grading.get_degrees(right) > half_room).any():
                    continue
                multipliers = (*premises, *signs)
                if match is not None:
                    self._add_form_edge(
                        Signature(scope, labels, multipliers, match.form), match, left, right, unweighted
                    )
                    continue
                self._add_edge(Signature(scope, labels, multipliers), left, right)
                for pair in combinations([*labels, *sorted(scope.fixed)], 2) if left == right else ():
                    if pair[0].set == pair[1].set and self.effort.premise_count > len(premises):
                        distinct = scope.find_sign(*make_delta_atoms(pair), complement=True)
                        self._add_edge(Signature(scope, labels, (*multipliers, *filter(None, [distinct]))), left, right)

    def _add_form_edge(
        self, signature: Signature, match: _FormMatch, left: Monomial, right: Monomial, unweighted: set[Index]
    ) -> None:
        """Turn the halves into families over the ports. A label that only joins a half to the form becomes its port."""
        scope, halves = signature.scope, [left, right]
        vector = scope.premises[match.form.number].vector
        assert vector is not None
        if vector.parameter and not is_parametric(left + right):
            return
        taken = scope.fixed.union(match.form.labels, *[instance.labels for instance in signature.multipliers])
        uses = Counter(match.names.values())
        absorbed = {
            label
            for index, label in match.names.items()
            if label not in taken
            and uses[label] == 1
            and all(
                (index in side) >= (label in collect_free_indices(h))
                for side, h in zip(match.sides, halves, strict=True)
            )
        }
        for position, side in enumerate(match.sides):
            ports = list(zip([match.names.get(index, index) for index in side], get_ports(vector.sets), strict=True))
            renamed = rename_monomial(halves[position], {label: port for label, port in ports if label in absorbed})
            deltas = [atom for pair in ports if pair[0] not in absorbed for atom in make_delta_atoms(pair)]
            halves[position] = tuple(sorted([*renamed, *deltas]))
        labels = tuple(label for label in signature.labels if label not in absorbed)
        if len(labels) <= self.effort.label_count and unweighted - absorbed <= _collect_shared_indices(*halves):
            self._add_edge(Signature(scope, labels, signature.multipliers, match.form), *halves)

    def _add_edge(self, signature: Signature, left: Monomial, right: Monomial) -> None:
        self.budget.charge_work(2 + len(signature.labels) ** 2 // 2)
        family, names = self._get_family(signature)
        row, column = (family.add_monomial(rename_monomial(half, names)) for half in (left, right))
        pairs = [family.normalize_pair(*pair) for pair in ((row, column), (row, row), (column, column))]
        if pairs[0] not in family.edges:
            polynomials = [family.get_product(*pair) for pair in pairs]
            if all(polynomial is not None for polynomial in polynomials):
                for pair, polynomial in zip(pairs, polynomials, strict=True):
                    if polynomial is not None and pair not in family.edges:
                        family.edges[pair] = None
                        self._extend_frontier(polynomial)

    def _find_family(self, signature: Signature) -> tuple[BlockFamily, dict[Index, Index]]:
        """Return the family of the least renaming of `signature`, and that renaming."""
        targets = self._get_labels([label.set for label in signature.labels])
        renamed = [(signature.rename_labels(names), names) for names in iterate_renamings(signature.labels, targets)]
        self.budget.charge_work(len(renamed))
        least, names = min(renamed, key=lambda pair: (pair[0].multipliers, pair[0].form or ()))
        if least not in self.families:
            self.families[least] = BlockFamily(least)
        return self.families[least], names

    def _compute_premise_degrees(self, scope: Scope, number: int) -> IntArray:
        premise = scope.premises[number]
        flat = (flatten_monomial(monomial)[1] for monomial in premise.polynomial.terms)
        return self.grading.compute_max_degrees(
            tuple(a for a in atoms if get_head(a) != premise.vector) for atoms in flat
        )

    def _extend_frontier(self, polynomial: Polynomial) -> None:
        self.budget.charge_work(_PRODUCT_WORK * len(polynomial.terms))
        self.frontier += [monomial for monomial in polynomial.terms if monomial not in self._seen]
        self._seen.update(polynomial.terms)


def _collect_shared_indices(left: Monomial, right: Monomial) -> frozenset[Index]:
    return collect_free_indices(left) & collect_free_indices(right)
