"""Theorems and statements at concrete sizes and data: `p[i]` becomes the scalar `p[3]`, and sums are written out."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from flint import fmpq

from sospf.kernel import (
    Counterexample,
    Expectation,
    Formula,
    Grounding,
    Hypothesis,
    Index,
    InputError,
    PointModel,
    Proof,
    ProofError,
    Statement,
    Substitution,
    Symbol,
    Term,
    Theorem,
    as_term,
    collect_obligations,
    format_entry_name,
    rules,
)
from sospf.kernel.grounding import Positions
from sospf.kernel.terms import iterate_postorder
from sospf.language.functions import collect_functions
from sospf.language.limits import check_search_options
from sospf.language.printing import show
from sospf.language.tensors import as_tensor
from sospf.prover.replay import collect_free_symbols
from sospf.prover.syntactic_bound import SignProver
from sospf.rounding.derivation import add_theorems

from .specialization import eliminate_exponents

DEFAULT_STEP_TIMEOUT = 120.0  # seconds


class SymbolicPointModel(PointModel):
    """A point model whose point is unknown: every entry becomes a scalar indeterminate, and Ẽ[f] becomes f."""

    def _ground_expectation_term(self, term: Term, at: Positions, kept: frozenset[Symbol]) -> Term:
        return self.ground_term(term.args[0], at, kept)


def instantiate(
    proof: Proof, sizes: Mapping[str, int], values: Mapping[str, Any] | None = None, at: Mapping[str, int] | None = None
) -> Proof:
    """Rebuild `proof` over scalars, with no `sum_over` and no `substitute` step. The kernel checks the result.

    Parameters
    ----------
    proof : Proof
        A proof over index sets of symbolic size.
    sizes : mapping
        The size of each index set.
    values : mapping, optional
        Numbers or arrays, by symbol name. Each symbolic exponent needs an integer. Hypotheses that become constant
        are dropped, and must be true.
    at : mapping, optional
        Positions of the free indices and the goal's indices. Those of one set default to 0, 1, ... in name order.

    Returns
    -------
    Proof
    """
    proof, values = eliminate_exponents(proof, values or {})
    statement, goal = proof.statement, proof.statement.goal
    root = Grounding(sizes, _flatten_values(statement, sizes, values))
    positions = _resolve_positions({*statement.indices, *goal.indices}, sizes, at or {})
    hypotheses = [instance for given in statement.hypotheses for instance in _ground_hypothesis(given, root, positions)]
    theorem = _replay_grounded(proof.theorem, root, positions)
    # A constraint in the system of an Ẽ may have lost its indeterminates, as Σp = N does on no points.
    hypotheses += [hypothesis for hypothesis in theorem.hypotheses if hypothesis.parametric]
    return Proof(Statement(dict.fromkeys(hypotheses), _ground_body(goal, root, positions)), theorem)


def counterexample(
    statement: Statement,
    sizes: Mapping[str, int],
    values: Mapping[str, Any],
    at: Mapping[str, int] | None = None,
    *,
    timeout: float | None = DEFAULT_STEP_TIMEOUT,
) -> Counterexample:
    """Certify that the hypotheses of `statement` hold at `values` and its goal fails. Ẽ is evaluation at `values`.

    Parameters
    ----------
    statement : Statement
        The statement to refute.
    sizes, values, at : mapping
        As for `instantiate`. Every free symbol needs a value.
    timeout : float or None
        Seconds for proving the 'for all v' hypotheses at `values`.

    Returns
    -------
    Counterexample

    Raises
    ------
    ProofError
        If `values` is not a counterexample, or a 'for all v' hypothesis is not proved.
    """
    deadline = time.monotonic() + resolve_timeout(timeout, math.inf)
    statement, values = eliminate_exponents(statement, values)
    entries = _flatten_values(statement, sizes, values)
    goal, given = statement.goal, {Symbol(name).stem for name in entries}
    for symbol in goal.difference.symbols.union(*[hypothesis.free_symbols for hypothesis in statement.hypotheses]):
        if symbol.stem not in given and all(map(sizes.get, symbol.sets)):
            raise InputError(f"{symbol.stem} needs a value")
    positions = _resolve_positions(statement.indices, sizes, at or {})
    return certify_counterexample(statement, entries, sizes, positions, deadline)


def certify_counterexample(
    statement: Statement, entries: Mapping[str, fmpq], sizes: Mapping[str, int], positions: Positions, deadline: float
) -> Counterexample:
    """Build the claim at `entries`, with proofs of its 'for all' hypotheses found before `deadline`."""
    obligations = collect_obligations(statement, PointModel(sizes, entries), positions)
    proofs = {formula: _prove_obligation(formula, deadline) for formula in dict.fromkeys(obligations)}
    return Counterexample(statement, entries, dict(sizes), positions, [proofs[formula] for formula in obligations])


def example(
    hypotheses: Iterable[Hypothesis],
    sizes: Mapping[str, int],
    values: Mapping[str, Any],
    at: Mapping[str, int] | None = None,
    *,
    timeout: float | None = DEFAULT_STEP_TIMEOUT,
) -> Counterexample:
    """Certify that `hypotheses` all hold at `values`, so they are consistent. See `counterexample`."""
    return counterexample(Statement(hypotheses, Formula(0, ">", 0)), sizes, values, at, timeout=timeout)


def resolve_timeout(timeout: float | None, default: float) -> float:
    """Validate `timeout` and return it in seconds, or `default` if it is None."""
    check_search_options(None, timeout)
    return default if timeout is None else float(timeout)


def _prove_obligation(formula: Formula, deadline: float) -> Theorem:
    from sospf.prover.proving.search import find_proof

    from .functions import prove_with_functions

    if collect_functions([formula]):
        theorem = prove_with_functions(formula, [], SignProver([]), deadline)
    else:
        formula = Formula(formula.polynomial, formula.relation, 0)
        theorem = find_proof(Statement([], formula), deadline=deadline)
    if theorem is None:
        cause = " before the timeout" if time.monotonic() > deadline else ""
        obligation = f"{show(formula.difference)} {formula.relation} 0"
        raise ProofError(f"found no proof{cause} of a 'for all' hypothesis at these values: {obligation}")
    return theorem


def _flatten_values(statement: Statement, sizes: Mapping[str, int], values: Mapping[str, Any]) -> dict[str, fmpq]:
    """Split `values` into scalar entries, keyed by `format_entry_name`."""
    families = {symbol.stem: symbol for symbol in statement.symbols}
    entries: dict[str, fmpq] = {}
    for name, value in values.items():
        known = families.get(Symbol(name).stem)
        if known is None:
            raise InputError(f"the statement has no symbol {name}; it has {', '.join(families)}")
        symbol = known if known.name == name else Symbol(name)
        array, shape = as_tensor(value), tuple(sizes.get(axis) for axis in symbol.sets)
        if known.name == name and array.axes != shape:
            raise InputError(f"{name} has the shape {shape} at these sizes, and its value has the shape {array.axes}")
        for position in product(*[range(int(axis)) for axis in array.axes]):
            number = array.entry(*position).expanded.value
            if number is None:
                raise InputError(f"the value of {name} must be made of numbers")
            if entries.setdefault(format_entry_name(symbol, position), number) != number:
                raise InputError(f"{name} is symmetric, and its value is not")
    return entries


def _resolve_positions(indices: Iterable[Index], sizes: Mapping[str, int], at: Mapping[str, int]) -> dict[Index, int]:
    positions: dict[Index, int] = {}
    seen: Counter[str] = Counter()
    for index in sorted(indices):
        size = sizes.get(index.set, 0)
        positions[index] = at.get(index.name, min(seen[index.set], size - 1))
        seen[index.set] += 1
        if not 0 <= positions[index] < size:
            raise InputError(f"the index {index.name} needs a position within {index.set}, whose size is {size}")
    for name in at.keys() - {index.name for index in positions}:
        raise InputError(f"the statement has no free index {name}")
    return positions


def _ground_body(formula: Formula, scope: Grounding, at: Positions) -> Formula:
    return Formula(scope.ground_term(formula.left, at), formula.relation, scope.ground_term(formula.right, at))


def _ground_hypothesis(hypothesis: Hypothesis, root: Grounding, at: Positions) -> list[Hypothesis]:
    if isinstance(hypothesis, Expectation):
        return [root.ground_expectation(hypothesis)]
    instances = root.ground_formula(hypothesis, at)
    for instance in instances:
        value = instance.polynomial.value
        if value is not None and not rules.satisfies_relation(value, instance.relation):
            raise InputError(f"a hypothesis fails at these sizes and values: {show(hypothesis)}")
    return [instance for instance in instances if instance.polynomial.value is None]


class _SubstitutionScope(Grounding):
    """Grounds the premise of a `substitute` step as the outer scope grounds its conclusion."""

    def __init__(self, outer: Grounding, at: Positions, replaced: Mapping[Symbol, Any]) -> None:
        super().__init__(outer.sizes, {})
        self.outer, self.at, self.replaced = outer, at, replaced

    def ground_expectation(self, expectation: Expectation) -> Expectation:
        return self.outer.ground_expectation(expectation)

    def _ground_node(self, term: Term, at: Positions, kept: frozenset[Symbol]) -> Term:
        free = term.symbols - kept
        if free.isdisjoint(self.replaced):
            return self.outer.ground_term(term, at, kept)
        if term.op == "polynomial":
            return Substitution({symbol: self.ground_term(as_term(symbol)) for symbol in free}).apply_to_term(term)
        if term.op == "symbol":
            formal, entry = self.replaced[term.data[0]]
            actual = {f: at[a] for f, a in zip(formal, term.data[1], strict=True)}
            return self.outer.ground_term(entry, {**self.at, **actual})
        return super()._ground_node(term, at, kept)


class _ExpectationScope(_SubstitutionScope):
    """Grounds the premise of an `expect` step, whose indeterminates are bound."""

    def _ground_node(self, term: Term, at: Positions, kept: frozenset[Symbol]) -> Term:
        return self.outer.ground_term(term, at, kept.union(symbol for symbol in term.symbols if not symbol.parameter))


class _Instance:
    """One step of a proof, in one scope, with its indices at these positions."""

    def __init__(self, step: Theorem, scope: Grounding, at: Positions) -> None:
        self.step, self.scope, self.at = step, scope, at
        self.premises: list[_Instance] = []
        self.theorem: Theorem

    def ground_argument(self, argument: Any) -> Any:
        """Ground an `argument` of the step's rule that is not a premise."""
        if isinstance(argument, Term):
            return self.scope.ground_term(argument, self.at)
        if isinstance(argument, Formula):
            return _ground_body(argument, self.scope, self.at)
        if isinstance(argument, Expectation):
            return self.scope.ground_expectation(argument)
        return tuple(map(self.ground_argument, argument)) if isinstance(argument, tuple) else argument


def _replay_grounded(theorem: Theorem, scope: Grounding, at: Positions) -> Theorem:
    """Rebuild `theorem` over scalars, deriving each instance of each step once, after its premises."""
    instances: dict[tuple[object, ...], _Instance] = {}

    def get_instance(step: Theorem, scope: Grounding, at: Positions) -> _Instance:
        positions = {index: at[index] for index in step.indices}
        return instances.setdefault((step, scope, *positions.values()), _Instance(step, scope, positions))

    def link_premises(instance: _Instance) -> list[_Instance]:
        step, scope, at = instance.step, instance.scope, instance.at
        premises, assignments = step.premises, [at]
        match step.rule, step.arguments:
            case "sum_over", (_, index):
                assignments = [{**at, index: position} for (position,) in scope.iterate_positions([index.set])]
            case "substitute", (premise, substitution):
                symbols = collect_free_symbols(premise)
                scope = _SubstitutionScope(scope, at, {s: v for s, v in substitution.values.items() if s in symbols})
                assignments = [{index: at[substitution.indices.get(index, index)] for index in premise.indices}]
            case "expect", _:
                scope = _ExpectationScope(scope, at, {})
            case "cases", _:
                premises = _select_feasible_branches(instance)
            case "density", _:
                premises = ()
        instance.premises = [get_instance(premise, scope, at) for at in assignments for premise in premises]
        return instance.premises

    root = get_instance(theorem, scope, at)
    for instance in iterate_postorder([root], link_premises):
        instance.theorem = _rebuild_step(instance)
    return root.theorem


def _ground_split_term(instance: _Instance) -> Term | None:
    """Ground the term of a case split as the first branch assumes it; the step's own term may have an unused index."""
    first, _, split = instance.step.arguments
    return next((instance.ground_argument(case.difference) for case in first.hypotheses if case == (split >= 0)), None)


def _select_feasible_branches(instance: _Instance) -> tuple[Theorem, ...]:
    (first, second), split = instance.step.premises, _ground_split_term(instance)
    value = 0 if split is None else split.expanded.value
    return (first, second) if value is None else (first,) if value >= 0 else (second,)


def _rebuild_step(instance: _Instance) -> Theorem:
    step, premises = instance.step, [premise.theorem for premise in instance.premises]
    if step.rule == "assume":
        return _rebuild_assumption(instance)
    if step.rule == "density":
        # Its point is given in the original variables, so the whole step is instantiated by substitution.
        values = {symbol: instance.ground_argument(as_term(symbol)) for symbol in collect_free_symbols(step)}
        changed = {symbol: term for symbol, term in values.items() if term.expanded != as_term(symbol).expanded}
        return rules.substitute(step, Substitution(changed)) if changed else step
    if step.rule in ("sum_over", "substitute") or len(premises) < len(step.premises):
        total, relation = add_theorems(premises), step.conclusion.relation
        restated = Formula(total.conclusion.left, relation, total.conclusion.right)
        return total if total.conclusion.relation == relation else rules.restate(total, restated)
    if step.rule == "cases":
        return rules.cases(premises[0], premises[1], _ground_split_term(instance))
    return getattr(rules, step.rule)(*premises, *map(instance.ground_argument, step.arguments[len(premises) :]))


def _rebuild_assumption(instance: _Instance) -> Theorem:
    (formula, substitution), scope, at = instance.step.arguments, instance.scope, instance.at
    positions = {**at, **{index: at[substitution.indices.get(index, index)] for index in formula.indices}}
    body = Formula(formula.left, formula.relation, formula.right, (), formula.symbols)
    (hypothesis,) = scope.ground_formula(body, positions)
    if (value := hypothesis.polynomial.value) is not None and rules.satisfies_relation(value, formula.relation):
        return rules.restate(rules.number(value), Formula(value, formula.relation, 0))
    values = {}
    for symbol in formula.difference.symbols.intersection(formula.symbols):
        default_indices = tuple(Index(f"i{k}", name) for k, name in enumerate(symbol.sets))
        formal, entry = substitution.values.get(symbol) or (default_indices, symbol[default_indices])
        for position in scope.iterate_positions(symbol.sets):
            scalar = Symbol(format_entry_name(symbol, position), parameter=symbol.parameter)
            values[scalar] = scope.ground_term(entry, {**at, **dict(zip(formal, position, strict=True))})
    return rules.assume(hypothesis, Substitution(values))
