"""The constraints of a derived relaxation: each generalizes products of the proof over their hidden parameters."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import prod

from flint import fmpq

from sospf.kernel import (
    Formula,
    Index,
    Polynomial,
    Substitution,
    Symbol,
    Term,
    Theorem,
    as_term,
    make_delta,
    rules,
)
from sospf.kernel.substitution import Value
from sospf.language.tensors import create_fresh_indices
from sospf.rounding.derivation import add_theorems, multiply_theorems

from .bases import PROBE_NAME, BasisElement, Splitter
from .moments import MomentTable
from .monomials import (
    add_terms,
    collect_names,
    convert_polynomial,
    create_entry,
    create_name,
    flatten_monomial,
    map_formula,
    multiply_terms,
    rename_indices,
    sum_term,
)

# The sizes at which costs are compared: that of a set that indexes points, and that of any other set.
_POINT_COUNT, _DIMENSION = 1000, 10
# The largest degree of a multiplier of an equation that the proof does not need.
_MAX_FREE_DEGREE = 2


@dataclass(frozen=True, eq=False)
class SystemInstance:
    """The system's `formula` at `indices` and `values`, which follow the order of its quantifiers."""

    formula: Formula
    indices: tuple[Index, ...] = ()
    values: tuple[Value, ...] = ()

    @property
    def substitution(self) -> Substitution:
        values = dict(zip(self.formula.symbols, self.values, strict=True))
        return Substitution(values, dict(zip(self.formula.indices, self.indices, strict=True)))

    @cached_property
    def conclusion(self) -> Formula:
        return rules.assume(self.formula, self.substitution).conclusion


@dataclass(frozen=True, eq=False)
class Product:
    """`weight`·Π `instances`·`multiplier`², or with an equation as the only instance, that times `multiplier`."""

    weight: fmpq
    instances: tuple[SystemInstance, ...]
    multiplier: Term

    @property
    def is_equation(self) -> bool:
        return any(instance.formula.relation == "=" for instance in self.instances)

    @property
    def values(self) -> list[Value]:
        return [value for instance in self.instances for value in instance.values]

    @property
    def indices(self) -> list[Index]:
        """The free indices, those of the instances first."""
        in_values = [index for formal, term in self.values for index in sorted(term.indices - set(formal))]
        in_instances = [index for instance in self.instances for index in instance.indices]
        return list(dict.fromkeys([*in_instances, *in_values, *sorted(self.multiplier.indices)]))


@dataclass(eq=False)
class Demand:
    """The sum of `products`, which one constraint must imply under Ẽ. The proof multiplies `steps` to get it."""

    products: Sequence[Product]
    steps: Sequence[Formula]
    constraint: Constraint = field(init=False)
    uses: list[tuple[Term, Substitution]] = field(init=False)  # for each product, a factor and an instance

    def derive_theorem(self) -> Theorem:
        """Derive the demand from the formula of its constraint."""
        parts, table = [], self.constraint.table
        for item, (factor, instance) in zip(self.products, self.uses, strict=True):
            values = {s: (formal, table.replace_expectations(term)) for s, (formal, term) in instance.values.items()}
            theorem = self.constraint.assume_instance(Substitution(values, instance.indices))
            factor = table.replace_expectations(factor)
            if item.is_equation:
                parts.append(rules.scale(theorem, factor))
            else:
                squares = [] if factor.expanded.value in (1, -1) else [rules.square(factor)]
                weights = [] if item.weight == 1 else [rules.number(item.weight)]
                parts.append(multiply_theorems([*weights, *squares, theorem]))
        return add_theorems(parts)


@dataclass(frozen=True, eq=False)
class Template:
    """A generic member of the span of `basis`, with one of `symbols` for the coordinates of each element.

    With no `symbols`, it is the only element. With no `basis`, it is any parametric tensor.
    """

    basis: Sequence[BasisElement]
    symbols: Sequence[Symbol]
    value: Value


class Constraint:
    """Ẽ[`generic`] ≥ 0 or = 0, for all its indices and all values of the symbols of `templates`.

    `templates` has the multiplier, and then each value of the instances. `steps` is empty if the proof does not
    need the constraint.
    """

    def __init__(
        self, generic: Product, templates: Sequence[Template], steps: Sequence[Formula], table: MomentTable
    ) -> None:
        self.generic, self.templates, self.steps, self.table = generic, templates, steps, table
        self.indices = generic.indices
        self.symbols = [symbol for template in templates for symbol in template.symbols]

    @cached_property
    def source(self) -> Formula:
        """The constraint as a formula in the original indeterminates, before Ẽ is applied."""
        generic, relation = self.generic, "=" if self.generic.is_equation else ">="
        facts = [instance.conclusion for instance in generic.instances]
        multipliers = [] if generic.multiplier.expanded.value == 1 else [generic.multiplier]
        if len(facts) == 1 and not multipliers:
            return Formula(facts[0].left, relation, facts[0].right, self.indices, self.symbols)
        factors = [*(fact.difference for fact in facts), *(m if generic.is_equation else m**2 for m in multipliers)]
        return Formula(multiply_terms(factors), relation, 0, self.indices, self.symbols)

    @cached_property
    def formula(self) -> Formula:
        """The constraint in the moment tensors."""
        return map_formula(self.source, self.table.linearize_term)

    @property
    def is_trivial(self) -> bool:
        """Whether `formula` is a true relation between numbers."""
        return rules.satisfies_relation(self.formula.polynomial.value, self.formula.relation)

    def assume_instance(self, instance: Substitution) -> Theorem:
        return rules.number(self.formula.polynomial.value) if self.is_trivial else rules.assume(self.formula, instance)

    @cached_property
    def half_degrees(self) -> list[tuple[Sequence[Symbol], int, bool]]:
        """For each group of quantified symbols, half the constraint's degree in it, and whether it is homogeneous."""
        groups = [(self.templates[0].symbols, 1, True)] if self.templates[0].symbols else []
        templates = iter(self.templates[1:])
        for formula in (instance.formula for instance in self.generic.instances):
            if symbols := [symbol for _ in formula.symbols for symbol in next(templates).symbols]:
                degrees = collect_degrees(formula)
                groups.append((symbols, (max(degrees, default=0) + 1) // 2, len(degrees) == 1))
        return groups

    @cached_property
    def side(self) -> Polynomial:
        """The side of each block, as a polynomial in the sizes of the index sets."""
        side = Polynomial.from_constant(1)
        for symbols, half_degree, is_homogeneous in self.half_degrees:
            size = Polynomial.from_sum(map(count_entries, symbols)) + int(not is_homogeneous)
            for k in range(half_degree):
                side *= (size + k) * fmpq(1, k + 1)
        return side

    @property
    def count(self) -> Polynomial:
        """The number of blocks or equations, as a polynomial in the sizes of the index sets."""
        return count_positions(self.indices)


class ConstraintSelector:
    """Chooses constraints for demands on a system of `formulas`. New symbols avoid the names that `table` avoids."""

    def __init__(self, formulas: Sequence[Formula], splitter: Splitter, table: MomentTable) -> None:
        self.formulas, self.splitter, self.table = formulas, splitter, table
        self.constraints: list[Constraint] = []
        symbols = [symbol for formula in formulas for symbol in formula.free_symbols if symbol.sets]
        self._point_sets = {s.sets[0] for s in symbols if s in splitter.booleans or len(set(s.sets)) > 1}
        self._symbols: dict[tuple[object, ...], Symbol] = {}

    def estimate_size(self, size: Polynomial) -> fmpq:
        """Evaluate `size` at typical sizes of the index sets."""
        sizes = {name: _POINT_COUNT if name in self._point_sets else _DIMENSION for name in size.variables}
        return sum((value * prod(map(sizes.__getitem__, monomial)) for monomial, value in size.terms.items()), fmpq(0))

    def estimate_cost(self, constraint: Constraint) -> fmpq:
        """Return the number of matrix entries of `constraint`, plus its side times the moments that one entry sums."""
        summed_counts = [fmpq(1)]
        for flat in map(flatten_monomial, constraint.formula.polynomial.terms):
            axes = {index for f in flat.factors if not f.symbols.isdisjoint(constraint.symbols) for index in f.indices}
            entries = (f for f in flat.factors if not f.symbols.isdisjoint(self.table.signatures))
            summed = (entry.indices.intersection(flat.bound) - axes for entry in entries)
            summed_counts += (self.estimate_size(count_positions(indices)) for indices in summed)
        side = self.estimate_size(constraint.side)
        return self.estimate_size(constraint.count) * side * (side + max(summed_counts))

    def choose_basis(self, terms: Sequence[Term], exponent: int) -> list[BasisElement]:
        """Return the cheaper basis for `terms`, with or without data. The cost is count·side^`exponent`."""

        def estimate_basis_cost(basis: Sequence[BasisElement]) -> fmpq:
            free = {index for element in basis for index in element.term.indices - set(element.axes)}
            side = Polynomial.from_sum(count_positions(element.axes) for element in basis)
            return self.estimate_size(count_positions(free) * side**exponent)

        return min((self.splitter.find_basis(terms, use_data) for use_data in (False, True)), key=estimate_basis_cost)

    def assign_constraints(self, demands: Iterable[Demand]) -> None:
        """Give each of `demands` a constraint. Large blocks are chosen first, since they imply smaller ones."""
        candidates = [(demand, self._generalize_demand(demand)) for demand in demands]
        candidates.sort(key=lambda pair: (-self.estimate_size(pair[1].side), -self.estimate_size(pair[1].count)))
        for demand, candidate in candidates:
            if not any(self._match_demand(demand, constraint) for constraint in self.constraints):
                self.constraints.append(candidate)
                if not self._match_demand(demand, candidate):
                    raise AssertionError(f"a product is no instance of its generalization {candidate.source}")

    def add_free_constraints(self) -> None:
        """Add the multiples of equations and the bounds on Booleans that need no further moment tensor."""
        products = []
        for symbol in self.splitter.booleans.formulas:
            entry = create_entry(symbol)
            products += [Product(fmpq(1), (), root) for root in (entry, 1 - entry) if self.table.has_moments(entry)]
        for formula, signature in product(self.formulas, self.table.list_divisors(_MAX_FREE_DEGREE)):
            if formula.relation == "=" and not formula.symbols:
                entries: list[Term] = []
                for symbol in signature:
                    used_indices = [*formula.indices, *(index for entry in entries for index in entry.indices)]
                    entries.append(create_entry(symbol, collect_names(used_indices)))
                body = formula.difference * multiply_terms(entries)
                if self.table.collect_signatures(body) and self.table.has_moments(body):
                    products.append(
                        Product(fmpq(1), (SystemInstance(formula, formula.indices),), multiply_terms(entries))
                    )
        self.assign_constraints(Demand([item], ()) for item in products)

    def _generalize_demand(self, demand: Demand) -> Constraint:
        first, ordinals = demand.products[0], Counter[tuple[object, ...]]()

        def create_symbol(stem: str, sets: tuple[str, ...], symmetric: bool = False) -> Symbol:
            ordinals[stem, sets, symmetric] += 1
            key = stem, sets, symmetric, ordinals[stem, sets, symmetric]
            if key not in self._symbols:
                self._symbols[key] = Symbol(create_name(stem, self.table.used_names), sets, True, symmetric)
            return self._symbols[key]

        def build_template(stem: str, basis: Sequence[BasisElement], is_fixed: bool) -> Template:
            if is_fixed:
                return Template(basis, (), ((), basis[0].term))
            symbols = [create_symbol(stem, tuple(axis.set for axis in element.axes)) for element in basis]
            summands = [_contract_element(symbol, element) for symbol, element in zip(symbols, basis, strict=True)]
            return Template(basis, symbols, ((), add_terms(summands)))

        multipliers = [item.multiplier for item in demand.products]
        basis = self.splitter.find_basis(multipliers, True) if first.is_equation else self.choose_basis(multipliers, 2)
        templates = [build_template("u", basis, len(basis) == 1 and not basis[0].axes)]
        for position, symbol in enumerate(
            symbol for instance in first.instances for symbol in instance.formula.symbols
        ):
            values = [item.values[position] for item in demand.products]
            if all(term.parametric for _, term in values):
                entry = create_entry(create_symbol("w", symbol.sets, symbol.symmetric))
                templates.append(Template((), [entry.data[0]], (entry.data[1], entry)))
                continue
            probed = [_contract_probe(value) for value in values]
            basis = self.choose_basis(probed, 2)
            is_fixed = len(basis) == 1 and all(
                self.splitter.booleans.reduce_term(t) == basis[0].term.expanded for t in probed
            )
            template = build_template("w", basis, is_fixed)
            templates.append(replace(template, value=_remove_probe(template.value[1], symbol)))
        values_iterator = (template.value for template in templates[1:])
        instances = [replace(i, values=tuple(next(values_iterator) for _ in i.values)) for i in first.instances]
        generic = Product(fmpq(1), tuple(instances), templates[0].value[1])
        return Constraint(generic, templates, demand.steps, self.table)

    def _match_demand(self, demand: Demand, constraint: Constraint) -> bool:
        """Assign `constraint` to `demand` if every product of `demand` is an instance of it."""
        uses = []
        for item in demand.products:
            if (use := next(self._iterate_uses(item, constraint), None)) is None:
                return False
            uses.append(use)
        demand.constraint, demand.uses = constraint, uses
        return True

    def _iterate_uses(self, item: Product, constraint: Constraint) -> Iterator[tuple[Term, Substitution]]:
        pairs = list(zip(constraint.generic.instances, item.instances, strict=False))
        if len(constraint.generic.instances) != len(item.instances) or any(
            a.formula is not b.formula for a, b in pairs
        ):
            return
        if not self._collect_supports(item) <= self._collect_supports(constraint.generic):
            return
        available = item.indices
        for chosen in product(*([index for index in available if index.set == i.set] for i in constraint.indices)):
            if len(chosen) > 2 and len(set(chosen)) < len(chosen):
                continue  # Diagonals of many indices are too many to try.
            renaming = dict(zip(constraint.indices, chosen, strict=True))
            if all(tuple(map(renaming.get, generic.indices)) == used.indices for generic, used in pairs):
                yield from self._match_templates(item, constraint, renaming)

    def _collect_supports(self, item: Product) -> set[tuple[Symbol, ...]]:
        """Return the signatures of the multiplier of `item` without Booleans, which no renaming of indices changes."""
        signatures = self.table.collect_signatures(item.multiplier)
        return {()} | {tuple(s for s in signature if s not in self.splitter.booleans) for signature in signatures}

    def _match_templates(
        self, item: Product, constraint: Constraint, renaming: Mapping[Index, Index]
    ) -> Iterator[tuple[Term, Substitution]]:
        factor, values = as_term(1), dict[Symbol, Value]()
        for position, (template, value) in enumerate(
            zip(constraint.templates, [((), item.multiplier), *item.values], strict=True)
        ):
            if not template.basis:
                if not value[1].parametric:
                    return
                values[template.symbols[0]] = value
                continue
            term = _contract_probe(value) if position else item.multiplier
            if (coordinates := self.splitter.find_coordinates(term, template.basis, renaming)) is None:
                return
            if template.symbols:
                axes = (element.axes for element in template.basis)
                values.update(zip(template.symbols, zip(axes, coordinates, strict=True), strict=True))
            elif position == 0:
                factor = coordinates[0]
            elif coordinates[0].expanded.value != 1:
                return
        yield factor, Substitution(values, renaming)


def collect_degrees(formula: Formula) -> set[int]:
    """Return the degrees of the monomials of `formula` in its quantified symbols."""
    monomials = (flatten_monomial(monomial).factors for monomial in formula.polynomial.terms)
    return {sum(not factor.symbols.isdisjoint(formula.symbols) for factor in factors) for factors in monomials}


def count_entries(symbol: Symbol) -> Polynomial:
    """Return the number of distinct entries of `symbol`, as a polynomial in the sizes of the index sets."""
    if not symbol.symmetric:
        return Polynomial({tuple(sorted(symbol.sets)): 1})
    return Polynomial({tuple(sorted(symbol.sets[:-1])): fmpq(1, 2)}) * (Polynomial.from_variable(symbol.sets[-1]) + 1)


def count_positions(indices: Iterable[Index]) -> Polynomial:
    """Return the number of values of `indices`, as a polynomial in the sizes of their sets."""
    return Polynomial({tuple(sorted(index.set for index in indices)): 1})


def _contract_element(symbol: Symbol, element: BasisElement) -> Term:
    indices = create_fresh_indices(symbol.sets, collect_names(element.term.indices))
    entry = rename_indices(element.term, dict(zip(element.axes, indices, strict=True)))
    return sum_term(indices, multiply_terms([symbol[tuple(indices)], entry]))


def _contract_probe(value: Value) -> Term:
    """Return the inner product of the tensor `value` with the probe."""
    formal, term = value
    return sum_term(formal, Symbol(PROBE_NAME, tuple(index.set for index in formal), True)[formal] * term)


def _remove_probe(term: Term, symbol: Symbol) -> Value:
    """Invert `_contract_probe`, for a value of `symbol`."""
    indices = create_fresh_indices(symbol.sets * 2, collect_names(term.indices))
    formal, inner = indices[: len(symbol.sets)], tuple(indices[len(symbol.sets) :])
    selector = multiply_terms(map(make_delta, formal, inner, strict=True))
    entry = Substitution({Symbol(PROBE_NAME, symbol.sets, True): (inner, selector)}).apply_to_term(term)
    if symbol.symmetric:
        entry = (entry + rename_indices(entry, {formal[-1]: formal[-2], formal[-2]: formal[-1]})) / 2
    return tuple(formal), convert_polynomial(entry.expanded)
