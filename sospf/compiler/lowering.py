"""From a `System` to polynomials: grounding, substitution of definitions, and expansion."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from math import comb, prod
from operator import mul

from sospf.algebra.polynomials import collect_coefficients
from sospf.compiler.bases import Weights, compute_weighted_degree
from sospf.kernel import Formula, InputError, LimitError, Polynomial, Term, iterate_subterms
from sospf.language.inputs import require_polynomial
from sospf.language.printing import show
from sospf.language.system import System

from .passes.quantifiers import Source, split_off_squares

MAX_GROUND_TERMS = 3_000_000
# A longer definition would join variables that sparsity could keep apart.
_MAX_DEFINITION_VARIABLES = 6


@dataclass
class Constraint:
    """`difference` is zero, or nonnegative, for all values of the `bound` variables."""

    source: Source
    formula: Formula

    def __post_init__(self) -> None:
        self.difference = self.formula.difference
        self.is_equation = self.formula.relation == "="
        self.bound = frozenset(symbol.name for symbol in self.formula.symbols)


class Expander:
    """Expands ground terms, with some variables replaced by polynomials."""

    def __init__(self, values: Mapping[str, Polynomial]) -> None:
        self.values = values
        self._cache: dict[Term, Polynomial] = {}

    def expand(self, term: Term) -> Polynomial:
        if term in self._cache:
            return self._cache[term]
        if term.op == "power":
            base = self._cache[term.args[0]] = self.expand(term.args[0])
            return base**term.data
        if term.op == "add":
            return Polynomial.from_sum([self.expand(arg) for arg in term.args])
        if term.op == "mul" and term.args:
            return reduce(mul, sorted(map(self.expand, term.args), key=lambda factor: len(factor.terms)))
        names = [symbol.name for symbol in term.symbols if symbol.name in self.values]
        if not names:
            return term.expanded
        return self.values[names[0]] if term.op == "symbol" else term.expanded.substitute(self.values)

    def bound_degree(self, term: Term, weights: Weights) -> int:
        """A bound on the weighted degree, for which only the bases of powers are expanded."""
        if not term.symbols:
            return 0
        if term.op in ("add", "mul"):
            degrees = [self.bound_degree(arg, weights) for arg in term.args]
            return sum(degrees) if term.op == "mul" else max(degrees, default=0)
        base, exponent = self._as_power(term)
        return exponent * compute_weighted_degree(base.terms, weights)

    def bound_term_count(self, term: Term) -> int:
        """Return a bound on the term count of `term`, expanding only the bases of powers."""
        if term.op in ("add", "mul"):
            return (sum if term.op == "add" else prod)(map(self.bound_term_count, term.args))
        base, exponent = self._as_power(term)
        if exponent == 1:
            return len(base.terms)
        degree = exponent * base.degree
        return min(comb(max(len(base.terms), 1) + exponent - 1, exponent), comb(len(base.variables) + degree, degree))

    def _as_power(self, term: Term) -> tuple[Polynomial, int]:
        base, exponent = (term.args[0], term.data) if term.op == "power" else (term, 1)
        if base not in self._cache:
            self._cache[base] = self.expand(base)
        return self._cache[base], exponent


@dataclass
class GroundSystem:
    """A system entry by entry, not yet expanded."""

    constraints: list[Constraint]  # Without p² = p.
    booleans: list[str]
    objective: Term | None
    definitions: dict[str, Polynomial] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.expander = Expander(self.definitions)
        names = {*self.booleans, *(symbol.name for c in self.constraints for symbol in c.formula.free_symbols)}
        names.update(() if self.objective is None else (symbol.name for symbol in self.objective.symbols))
        names.update(*(self.definitions[name].variables for name in names & self.definitions.keys()))
        self.variables = sorted(names - self.definitions.keys())
        self.shared = sorted(set(self.variables) - set(self.booleans))
        self._degrees: dict[frozenset[tuple[str, int]], int] = {}

    def bound_degree(self, weights: Weights) -> int:
        """A bound on the weighted degree of the constraints and the objective. Bound variables do not count."""
        if (key := frozenset(weights.items())) not in self._degrees:
            pairs = [] if self.objective is None else [(self.objective, weights)]
            for c in self.constraints:
                pairs.append((c.difference, {**weights, **dict.fromkeys(c.bound, 0)} if c.bound else weights))
            self._degrees[key] = max((self.expander.bound_degree(*pair) for pair in pairs), default=0)
        return self._degrees[key]

    def with_definitions(self, values: Mapping[str, Polynomial], without: Iterable[Constraint] = ()) -> GroundSystem:
        dropped = set(map(id, without))
        earlier = {name: _substitute_values(value, values) for name, value in self.definitions.items()}
        kept = [constraint for constraint in self.constraints if id(constraint) not in dropped]
        return GroundSystem(kept, self.booleans, self.objective, earlier | {**values})

    def substitute_definitions(self) -> GroundSystem:
        """Without the variables that a short nonlinear equation `variable == expression` defines."""
        values: dict[str, Polynomial] = {}
        used, blocked = [], set(self.booleans)
        for constraint in self.constraints:
            formula = constraint.formula
            if len(formula.free_symbols) > _MAX_DEFINITION_VARIABLES + 1 or formula.difference.degree < 2:
                continue
            if (found := _match_definition(formula)) and found[0] not in blocked:
                value = _substitute_values(self.expander.expand(found[1]), values)
                if found[0] not in (inside := value.variables) and not _have_common_name(inside, self.booleans):
                    blocked.update(inside, [found[0]])
                    values[found[0]] = value
                    used.append(constraint)
        return self.with_definitions(values, used) if values else self

    def shift_variables(self, weights: Weights) -> GroundSystem:
        """Changes variables so that the bases of high powers become linear, if that lowers the degree.

        Where a power has the base x - h + (linear terms), with h nonlinear, x - h is a better variable than x.
        """
        shifts: dict[str, Polynomial] = {}
        for constraint in self.constraints:
            if constraint.difference.degree > 3:
                powers = [t for t in iterate_subterms([constraint.difference]) if t.op == "power" and t.data > 1]
                if (power := max(powers, key=lambda term: term.degree, default=None)) is not None:
                    shifts = _find_linearising_shifts(self.expander.expand(power.args[0]), constraint.bound) | shifts
        moved = {name for shift in shifts.values() for name in shift.variables}
        if not shifts or _have_common_name(self.booleans, [*moved, *shifts]) or _have_common_name(moved, shifts):
            return self
        names = {x: "_shifted[".join(x.split("[")) if "[" in x else x + "_shifted" for x in shifts}
        if _have_common_name(names.values(), self.variables):
            return self
        candidate = self.with_definitions({x: Polynomial.from_variable(names[x]) + h for x, h in shifts.items()})
        return candidate if candidate.bound_degree(weights) < self.bound_degree(weights) else self

    def infer_weights(self) -> dict[str, int]:
        """A variable that is defined as an expression of degree k in the other non-Boolean ones has weight k."""
        weights = dict.fromkeys(self.booleans, 0)
        for constraint in self.constraints:
            if (found := _match_definition(constraint.formula)) and found[0] not in weights:
                weights[found[0]] = max(self.expander.bound_degree(found[1], weights), 1)
        return {name: weight for name, weight in weights.items() if weight > 1 and name not in self.definitions}


def _list_sources(system: System) -> list[Source]:
    """The constraints, each without any sum of squares in variables of its own."""
    uses = Counter(symbol.name for formula in system.formulas for symbol in formula.free_symbols)
    uses.update(() if system.objective is None else (symbol.name for symbol in system.objective.symbols))
    private = {name for name, count in uses.items() if count == 1 and name.partition("[")[0] not in system.data}
    groups = system.constraints.items()
    return [Source(name, *split_off_squares(formula, private)) for name, group in groups for formula in group]


def count_grounded_terms(system: System) -> int:
    """The number of terms that grounding `system` would create."""
    if not system.sizes:
        return 0
    terms = [formula.difference for formula in (*system.definitions, *(s.formula for s in _list_sources(system)))]
    return sum(prod(system.sizes.get(index.set, 1) for index in term.indices) for term in iterate_subterms(terms))


def ground_system(system: System) -> GroundSystem:
    if (length := count_grounded_terms(system)) > MAX_GROUND_TERMS:
        raise LimitError(
            f"the relaxation is too large: written out, the system has {length:,} terms, and the limit is "
            f"{MAX_GROUND_TERMS:,}"
        )
    grounding = system.create_grounding()

    def ground_instances(formula: Formula) -> list[Formula]:
        if formula.free_indices:
            raise InputError(f"the index {min(formula.free_indices).name} is free in {show(formula, limit=80)}")
        is_ground = not system.data and not formula.indices and not any(s.sets for s in formula.difference.symbols)
        found = [formula] if is_ground else grounding.ground_formula(formula)
        require_polynomial(*found)
        return found

    definitions = _read_definitions(formula for each in system.definitions for formula in ground_instances(each))
    booleans, constraints = set(), []
    for constraint in (
        Constraint(s, formula) for s in _list_sources(system) for formula in ground_instances(s.formula)
    ):
        if (name := _match_boolean(constraint)) and name not in definitions:
            booleans.add(name)
        else:
            constraints.append(constraint)
    objective = None if system.objective is None else ground_instances(system.objective >= 0)[0].left
    return GroundSystem(constraints, sorted(booleans), objective, definitions)


def _read_definitions(formulas: Iterable[Formula]) -> dict[str, Polynomial]:
    definitions: dict[str, Polynomial] = {}
    for formula in formulas:
        if (found := _match_definition(formula)) is None:
            raise InputError(f"a definition must read variable == expression, unlike {show(formula, limit=80)}")
        name, value = found[0], _substitute_values(found[1].expanded, definitions)
        if definitions.setdefault(name, value) != value:
            raise InputError(f"{name} is defined twice")
    for name, value in definitions.items():
        if later := sorted(definitions.keys() & value.variables):
            raise InputError(f"the definition of {name} uses {later[0]}, which must be defined before it")
    return definitions


def _have_common_name(names: Iterable[str], others: Iterable[str]) -> bool:
    return not set(names).isdisjoint(others)


def _substitute_values(polynomial: Polynomial, values: Mapping[str, Polynomial]) -> Polynomial:
    return polynomial.substitute(values) if any(name in values for name in polynomial.variables) else polynomial


def _match_boolean(constraint: Constraint) -> str | None:
    difference = constraint.difference
    if not constraint.is_equation or constraint.bound or len(difference.symbols) != 1 or difference.degree != 2:
        return None
    name, terms = next(iter(difference.symbols)).name, difference.expanded.terms
    return name if terms.keys() == {(name,), (name, name)} and terms[name,] == -terms[name, name] else None


def _match_definition(formula: Formula) -> tuple[str, Term] | None:
    if formula.relation != "=" or formula.symbols:
        return None
    for side, other in (formula.left, formula.right), (formula.right, formula.left):
        if not side.args and len(side.symbols) == 1 and side.symbols.isdisjoint(other.symbols):
            name = next(iter(side.symbols)).name
            if side.expanded.terms == {(name,): 1}:
                return name, other
    return None


def _find_linearising_shifts(base: Polynomial, bound: frozenset[str]) -> dict[str, Polynomial]:
    parts = collect_coefficients(base, bound).values()
    nonlinear = {name for part in parts for monomial in part.terms if len(monomial) > 1 for name in monomial}
    shifts = {}
    for part in parts:
        linear_only = [monomial[0] for monomial in part.terms if len(monomial) == 1 and monomial[0] not in nonlinear]
        if len(linear_only) == 1 and part.degree > 1:
            scale = -part.terms[linear_only[0],]
            shifts[linear_only[0]] = Polynomial({m: value / scale for m, value in part.terms.items() if len(m) > 1})
    return shifts
