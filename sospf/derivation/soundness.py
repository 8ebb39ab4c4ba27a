"""Translate a proof about Ẽ into one about moment tensors.

Planning pushes substitutions to the leaves, distributes the premise of each `expect` step into products, and collects
them as demands. Each plan is a function that derives its theorem once the demands have constraints.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import inf, prod
from typing import Any

from flint import fmpq

from sospf.kernel import (
    Expectation,
    Formula,
    Index,
    InputError,
    LimitError,
    Substitution,
    Term,
    Theorem,
    as_term,
    rules,
)
from sospf.kernel.substitution import Value
from sospf.language.printing import show
from sospf.language.tensors import create_fresh_indices
from sospf.prover.replay import apply_substitution, collect_free_symbols, compose_substitutions
from sospf.rounding.derivation import add_theorems, multiply_theorems
from sospf.rounding.psd_witness import compute_exact_ldl

from .bases import contains_expectation
from .constraints import ConstraintSelector, Demand, Product, SystemInstance, collect_degrees
from .monomials import add_terms, collect_names, map_formula, multiply_terms, rename_indices, sum_theorem
from .system import SourceSystem

type Plan = Callable[[], Theorem]

MAX_PRODUCTS = 20_000


@dataclass(frozen=True, eq=False)
class _Factor:
    """The conclusion of `step` under `substitution`. `origin` is the outermost enclosing step with no hypotheses."""

    step: Theorem
    substitution: Substitution
    origin: _Factor | None = None

    def descend(self, premise: Theorem, substitution: Substitution | None = None) -> _Factor:
        return _Factor(
            premise, substitution or self.substitution, self.origin or (None if self.step.hypotheses else self)
        )

    @property
    def is_equation(self) -> bool:
        return self.step.conclusion.relation == "="


@dataclass(frozen=True, eq=False)
class _State:
    """A product under Ẽ: the `pending` factors, and those that are already `instances`, `squares` or `multipliers`."""

    pending: tuple[_Factor, ...]
    used_names: frozenset[str]  # of the indices in scope
    instances: tuple[SystemInstance, ...] = ()
    squares: tuple[_Factor, ...] = ()
    multipliers: tuple[Term, ...] = ()  # of any sign, so the only pending factor is an equation

    def push_factors(self, *factors: _Factor) -> _State:
        return replace(self, pending=(*factors, *self.pending))


class SoundnessPlanner:
    """Plans the translation of theorems about the pseudo-expectation of `system`, and collects their `demands`."""

    def __init__(self, system: SourceSystem, selector: ConstraintSelector) -> None:
        self.system, self.selector, self.table = system, selector, selector.table
        self.demands: list[Demand] = []
        self.plan_theorem = cache(self._plan_theorem)
        self._resolve_conclusion = cache(lambda factor: self._resolve_term(factor.step.conclusion.difference, factor))

    def _plan_theorem(self, step: Theorem, substitution: Substitution) -> Plan:
        """Plan `step` under `substitution`, with each Ẽ[f] replaced by moment tensors."""
        sides = [step.conclusion, *step.hypotheses]
        if not any(isinstance(side, Expectation) or contains_expectation(side.difference) for side in sides):
            return cache(lambda: apply_substitution(step, self._translate_substitution(substitution)))
        last = step.arguments[-1]
        match step.rule:
            case "substitute":
                return self.plan_theorem(step.premises[0], compose_substitutions(substitution, last))
            case "assume":
                return cache(lambda: self._translate_assumption(step, substitution))
            case "sum_over":
                index, inner = _bind_index(step, substitution, frozenset())
                summand = self.plan_theorem(step.premises[0], inner)
                return cache(lambda: rules.sum_over(summand(), index))
            case "expect":
                values = {symbol: value for symbol, value in substitution.values.items() if symbol.parameter}
                factor = _Factor(step.premises[0], Substitution(values, substitution.indices))
                body = self._plan_product(_State((factor,), _collect_scope(step, substitution)))
                return cache(lambda: self.table.restate_theorem(body(), self._translate(step.conclusion, substitution)))
        plans = [self.plan_theorem(premise, substitution) for premise in step.premises]
        rest = step.arguments[len(plans) :]
        return cache(
            lambda: self._apply_rule(step.rule, [plan() for plan in plans], self._translate(rest, substitution))
        )

    def _translate(self, argument: Any, substitution: Substitution) -> Any:
        if isinstance(argument, Term):
            return self.table.replace_expectations(substitution.apply_to_term(argument))
        if isinstance(argument, Formula):
            return map_formula(substitution.apply_to_formula(argument), self.table.replace_expectations)
        return tuple(self._translate(part, substitution) for part in argument) if type(argument) is tuple else argument

    def _translate_substitution(self, substitution: Substitution) -> Substitution:
        values = {
            s: (formal, self.table.replace_expectations(term)) for s, (formal, term) in substitution.values.items()
        }
        return Substitution(values, substitution.indices)

    def _translate_assumption(self, step: Theorem, substitution: Substitution) -> Theorem:
        formula, instance = step.arguments
        composed = self._translate_substitution(compose_substitutions(substitution, instance))
        values = {symbol: value for symbol, value in composed.values.items() if symbol in formula.symbols}
        indices = {old: new for old, new in composed.indices.items() if old in formula.indices}
        return rules.assume(self._translate(formula, substitution), Substitution(values, indices))

    def _apply_rule(self, rule: str, premises: Sequence[Theorem], arguments: Sequence[Any]) -> Theorem:
        """Apply `rule`, with the symmetries of the tensors wherever it compares normal forms."""
        restate, conclusions = self.table.restate_theorem, [premise.conclusion for premise in premises]
        match rule:
            case "restate":
                return restate(premises[0], arguments[0])
            case "divide":
                scaled = Formula(conclusions[1].difference * arguments[0].difference, arguments[0].relation, 0)
                premises = [restate(premises[0], scaled), premises[1]]
            case "cancel":
                f = arguments[0].difference
                premises = [restate(premises[0], conclusions[1].difference * f >= f ** arguments[1]), premises[1]]
            case "cases":
                premises = [premises[0], restate(premises[1], conclusions[0])]
            case "antisymmetry":
                premises = [premises[0], restate(premises[1], conclusions[0].difference <= 0)]
        return getattr(rules, rule)(*premises, *arguments)

    def _resolve_term(self, term: Term, factor: _Factor) -> Term:
        """Apply the substitution of `factor`. An indeterminate that Ẽ lacks cancels in the proof, and becomes 0."""
        term = factor.substitution.apply_to_term(term)
        foreign = [s for s in term.symbols if not s.parameter and s not in self.system.expectation.indeterminates]
        return Substitution({s: (create_fresh_indices(s.sets, ()), 0) for s in foreign}).apply_to_term(term)

    def _list_terms(self, state: _State) -> list[Term]:
        factors = map(self._resolve_conclusion, (*state.pending, *state.squares))
        return [*factors, *(instance.conclusion.difference for instance in state.instances), *state.multipliers]

    def _plan_product(self, state: _State) -> Plan:
        """Plan Ẽ[`state`] ≥ 0, or = 0 if one of its factors is an equation."""
        while state.pending:
            factor = next((factor for factor in state.pending if factor.is_equation), state.pending[0])
            position = state.pending.index(factor)
            state = replace(state, pending=(*state.pending[:position], *state.pending[position + 1 :]))
            if factor.is_equation:
                state = _State((), state.used_names, multipliers=tuple(self._list_terms(state)))
            result = self._expand_factor(factor, state)
            if not isinstance(result, _State):
                return result
            state = result
        return self._plan_equation(state) if state.multipliers else self._plan_inequality(state)

    def _expand_factor(self, factor: _Factor, state: _State) -> _State | Plan:
        """Multiply `state` by `factor`: return the state with its premises in its stead, or the plan of the product."""
        step, substitution = factor.step, factor.substitution
        hypotheses = [substitution.apply_to_hypothesis(hypothesis) for hypothesis in step.hypotheses]
        if factor.is_equation and self.system.boolean_formulas.issuperset(hypotheses):
            return lambda: rules.number(0)
        if all(h.parametric for h in hypotheses) and self._resolve_conclusion(factor).parametric:
            return self._plan_parametric_factor(self.plan_theorem(step, self._fix_foreign(factor)), factor, state)
        if match := self.system.match_constraint(step, substitution):
            return self._add_instance(*match, factor, state)
        premises, last = [factor.descend(premise) for premise in step.premises], step.arguments[-1:]
        match step.rule:
            case "square" | "gram":
                return replace(state, squares=(*state.squares, factor))
            case "multiply" | "restate":
                return state.push_factors(*premises)
            case "scale":
                return replace(
                    state, multipliers=(*state.multipliers, self._resolve_term(last[0], factor))
                ).push_factors(*premises)
            case "substitute":
                return state.push_factors(
                    factor.descend(step.premises[0], compose_substitutions(substitution, last[0]))
                )
            case "assume" if (proof := self.system.factorizations.get(hypotheses[0])) is not None:
                return state.push_factors(_Factor(proof, compose_substitutions(substitution, last[0]), factor))
            case "add":
                plans = [self._plan_product(state.push_factors(premise)) for premise in premises]
                return lambda: add_theorems([plan() for plan in plans])
            case "sum_over":
                index, inner = _bind_index(step, substitution, state.used_names)
                state = replace(state, used_names=state.used_names | {index.name})
                summand = self._plan_product(state.push_factors(factor.descend(step.premises[0], inner)))
                return lambda: rules.sum_over(summand(), index)
            case "divide" | "cases" | "absurd":
                return self._plan_parametric_rule(factor, state)
            case "cancel":
                plans = [self._plan_product(_State((premise,), state.used_names)) for premise in premises]
                arguments = step.arguments[2:]
                return self._plan_parametric_factor(
                    lambda: self._apply_rule(
                        "cancel", [plan() for plan in plans], self._translate(arguments, substitution)
                    ),
                    factor,
                    state,
                )
        raise InputError(
            f"cannot derive constraints from the rule {step.rule} under Ẽ, at {show(step.conclusion, limit=8)}"
        )

    def _fix_foreign(self, factor: _Factor) -> Substitution:
        """Extend the substitution of `factor` as `_resolve_term` does."""
        values: dict[Any, Value] = dict(factor.substitution.values)
        for symbol in collect_free_symbols(factor.step):
            values[symbol] = self._resolve_value(symbol, Substitution(), factor)
        changed = {s: v for s, v in values.items() if s in factor.substitution.values or v[1].op != "symbol"}
        return Substitution(changed, factor.substitution.indices)

    def _resolve_value(self, symbol: Any, instance: Substitution, factor: _Factor) -> Value:
        """Return the value of `symbol` under `instance` and then the substitution of `factor`."""
        composed = compose_substitutions(factor.substitution, instance)
        default = tuple(create_fresh_indices(symbol.sets, ()))
        formal, term = composed.values.get(symbol) or (default, symbol[default])
        return formal, self._resolve_term(term, _Factor(factor.step, Substitution()))

    def _plan_parametric_factor(self, fact: Plan, factor: _Factor, state: _State) -> Plan:
        if factor.is_equation:
            return lambda: rules.scale(fact(), self.table.linearize_term(multiply_terms(state.multipliers)))
        rest = self._plan_product(state)
        return lambda: multiply_theorems([fact(), rest()])

    def _plan_parametric_rule(self, factor: _Factor, state: _State) -> Plan:
        """Plan `divide`, `cases` or `absurd`. In a plain proof their side conditions are parametric."""
        step, substitution = factor.step, factor.substitution
        lifted_count = {"absurd": 0, "divide": 1, "cases": 2}[step.rule]
        plans = [
            self._plan_product(state.push_factors(factor.descend(premise))) for premise in step.premises[:lifted_count]
        ]
        plans += [self.plan_theorem(premise, substitution) for premise in step.premises[lifted_count:]]
        body = multiply_terms(self._list_terms(state.push_factors(factor)))

        def derive_theorem() -> Theorem:
            goal = Formula(self.table.linearize_term(body), "=" if factor.is_equation else ">=", 0)
            premises = [plan() for plan in plans]
            if step.rule != "cases":
                return self._apply_rule(step.rule, premises, [goal])
            branches = [self.table.restate_theorem(premise, goal) for premise in premises]
            return rules.cases(branches[0], branches[1], self._translate(step.arguments[-1], substitution))

        return derive_theorem

    def _add_instance(self, formula: Formula, instance: Substitution, factor: _Factor, state: _State) -> _State:
        renaming = compose_substitutions(factor.substitution, Substitution(indices=instance.indices)).indices
        indices = tuple(renaming.get(index, index) for index in formula.indices)
        values = tuple(self._resolve_value(symbol, instance, factor) for symbol in formula.symbols)
        multipliers = state.multipliers or ((as_term(1),) if formula.relation == "=" else ())
        return replace(
            state, instances=(*state.instances, SystemInstance(formula, indices, values)), multipliers=multipliers
        )

    def _add_demand(self, products: Sequence[Product], steps: Sequence[Formula]) -> Plan:
        if len(self.demands) >= MAX_PRODUCTS:
            raise LimitError(f"the proof expands to more than {MAX_PRODUCTS:,} products under Ẽ")
        self.demands.append(Demand(products, steps))
        return self.demands[-1].derive_theorem

    def _plan_equation(self, state: _State) -> Plan:
        """Plan Ẽ[h·q] = 0, with one demand for each element of a basis of q."""
        multiplier, splitter = multiply_terms(state.multipliers), self.selector.splitter
        basis = self.selector.choose_basis([multiplier], 1)
        coordinates = splitter.find_coordinates(multiplier, basis, {})
        assert coordinates is not None
        parts = []
        for element, coordinate in zip(basis, coordinates, strict=True):
            indices = create_fresh_indices([axis.set for axis in element.axes], state.used_names)
            renaming = dict(zip(element.axes, indices, strict=True))
            item = Product(fmpq(1), state.instances, rename_indices(element.term, renaming))
            plan = self._add_demand([item], [state.instances[0].conclusion])
            parts.append((indices, plan, rename_indices(coordinate, renaming)))
        translate = self.table.replace_expectations
        return lambda: add_theorems([sum_theorem(at, rules.scale(plan(), translate(term))) for at, plan, term in parts])

    def _plan_inequality(self, state: _State) -> Plan:
        """Plan Ẽ[Π g·Π squares] ≥ 0, as one demand."""
        if not state.instances and not state.squares:
            return lambda: rules.number(1)
        instances = tuple(sorted(state.instances, key=lambda instance: self.system.formulas.index(instance.formula)))
        products = []
        for squares in product(*map(self._list_squares, state.squares)):
            root = multiply_terms(root for _, root in squares)
            if self.selector.splitter.booleans.reduce_term(root):
                products.append(
                    _absorb_square(Product(prod((weight for weight, _ in squares), start=fmpq(1)), instances, root))
                )
        if not products:
            return lambda: rules.number(0)
        origins = dict.fromkeys(factor.origin or factor for factor in state.squares)
        steps = [map_formula(origin.step.conclusion, origin.substitution.apply_to_term) for origin in origins]
        return self._add_demand(products, [*(instance.conclusion for instance in instances), *steps])

    def _list_squares(self, factor: _Factor) -> list[tuple[fmpq, Term]]:
        """Return the weights and the roots of the squares whose sum is `factor`."""
        if factor.step.rule == "square":
            return [(fmpq(1), self._resolve_term(factor.step.arguments[0], factor))]
        basis = [self._resolve_term(term, factor) for term in factor.step.arguments[0]]
        witness = compute_exact_ldl(factor.step.arguments[1].matrix, inf)
        assert witness is not None
        columns = witness.factor.transpose().tolist()
        roots = [
            add_terms(value * term for value, term in zip(column, basis, strict=True) if value) for column in columns
        ]
        return list(zip(witness.weights, roots, strict=True))


def _absorb_square(item: Product) -> Product:
    """Rewrite g(v)·s² as g(s·v) if g is a quadratic form in v, so that the constraint is one PSD block."""
    for position, instance in enumerate(item.instances):
        formula = instance.formula
        if formula.symbols and not any(s.parameter for s in formula.symbols) and collect_degrees(formula) == {2}:
            values = []
            for formal, term in instance.values:
                fresh = create_fresh_indices(
                    [i.set for i in formal], collect_names([*term.indices, *item.multiplier.indices])
                )
                renamed = rename_indices(term, dict(zip(formal, fresh, strict=True)))
                values.append((tuple(fresh), multiply_terms([item.multiplier, renamed])))
            absorbed = replace(instance, values=tuple(values))
            return Product(
                item.weight, (*item.instances[:position], absorbed, *item.instances[position + 1 :]), as_term(1)
            )
    return item


def _collect_scope(step: Theorem, substitution: Substitution) -> frozenset[str]:
    """Return the names of the indices that can be free in `step` under `substitution`."""
    introduced = [index for formal, term in substitution.values.values() for index in term.indices - set(formal)]
    return frozenset(collect_names([*introduced, *(substitution.indices.get(index, index) for index in step.indices)]))


def _bind_index(step: Theorem, substitution: Substitution, used_names: frozenset[str]) -> tuple[Index, Substitution]:
    """Return a fresh index for the `sum_over` step, and `substitution` extended by it."""
    bound: Index = step.arguments[1]
    (index,) = create_fresh_indices([bound.set], used_names | _collect_scope(step, substitution))
    indices: Mapping[Index, Index] = {**substitution.indices, bound: index}
    return index, Substitution(substitution.values, indices)
