"""The system from which constraints are derived: that of Ẽ, with the consequences that the user keeps."""

from collections.abc import Mapping

from sospf.kernel import (
    Expectation,
    Formula,
    Hypothesis,
    InputError,
    Proof,
    Substitution,
    Symbol,
    Theorem,
    make_delta,
    rules,
)
from sospf.language.printing import show
from sospf.language.tensors import create_fresh_indices
from sospf.tactics.search import strip_quantifiers

from .constraints import collect_degrees
from .monomials import (
    BooleanEquations,
    FlatMonomial,
    add_terms,
    convert_polynomial,
    create_entry,
    create_name,
    flatten_monomial,
    multiply_terms,
    sum_term,
    sum_theorem,
)


class SourceSystem:
    """The `formulas` that may become constraints, and the parameters that are `known` to the relaxation.

    `kept` maps names to plain proofs of consequences. New names are added to `used_names`.
    """

    def __init__(self, expectation: Expectation, kept: Mapping[str, Proof], used_names: set[str]) -> None:
        self.expectation, self.used_names = expectation, used_names
        for name, proof in kept.items():
            _validate_consequence(name, proof, expectation)
        goals = {proof.statement.goal: name for name, proof in kept.items()}
        candidates = [formula for formula in dict.fromkeys([*goals, *expectation.system]) if not formula.parametric]
        self.kept_names, self.consequences = goals, {goal: kept[name] for goal, name in goals.items()}
        constraining = [f for f in candidates if any(not symbol.parameter for symbol in f.free_symbols)]
        self.known = {symbol for formula in constraining for symbol in formula.free_symbols if symbol.parameter}
        # A formula about hidden parameters alone is no constraint. If it is a quadratic form, it has a factorization.
        self.factorizations: dict[Hypothesis, Theorem] = {}
        for formula in candidates:
            if formula not in constraining and not formula.free_symbols <= self.known and _is_quadratic_form(formula):
                self.factorizations[formula] = self._derive_by_factorization(formula)
        self.formulas = [formula for formula in candidates if formula not in self.factorizations]
        self.known |= {symbol for formula in self.formulas for symbol in formula.free_symbols if symbol.parameter}
        self.booleans = BooleanEquations(self.formulas)
        self.boolean_formulas: set[Hypothesis] = {formula for formula, _, _ in self.booleans.formulas.values()}

    def match_constraint(self, step: Theorem, substitution: Substitution) -> tuple[Formula, Substitution] | None:
        """Return the formula and its instance that `step` concludes, if it assumes one or proves a kept one."""
        if step.rule == "assume":
            formula = substitution.apply_to_formula(step.arguments[0])
            return (
                (self.formulas[self.formulas.index(formula)], step.arguments[1]) if formula in self.formulas else None
            )
        conclusion = step.conclusion
        for goal in self.consequences:
            others = sorted(conclusion.free_symbols - goal.free_symbols, key=lambda symbol: symbol.name)
            if len(others) != len(goal.symbols) or (goal.relation == "=") != (conclusion.relation == "="):
                continue
            bound = sorted(goal.symbols, key=lambda symbol: symbol.name)
            if not all(map(_can_rename, bound, others, strict=True)) or not goal.free_symbols.isdisjoint(
                substitution.values
            ):
                continue
            entries = map(create_entry, others)
            instance = Substitution(
                {symbol: (entry.data[1], entry) for symbol, entry in zip(bound, entries, strict=True)}
            )
            if instance.apply_to_formula(strip_quantifiers(goal)).polynomial == conclusion.polynomial:
                return goal, instance
        return None

    def _derive_by_factorization(self, formula: Formula) -> Theorem:
        """Derive the quadratic form `formula` from the hypothesis that its matrix is RᵀR, for a new parameter R."""
        (symbol,), name = formula.symbols, create_name("R", self.used_names)
        factor, half = Symbol(name, (f"rank_{name}", *symbol.sets), parameter=True), len(symbol.sets)
        rank, *indices = create_fresh_indices([*factor.sets, *symbol.sets], [index.name for index in formula.indices])
        entries = [symbol[*indices[:half]], symbol[*indices[half:]]]
        summands = []
        for monomial, value in formula.polynomial.terms.items():
            flat = flatten_monomial(monomial, [index.name for index in indices], keep_parametric=True)
            actual = [index for entry in flat.factors if not entry.parametric for index in entry.data[1]]
            factors = (*(f for f in flat.factors if f.parametric), *map(make_delta, actual, indices, strict=True))
            summands.append(value * FlatMonomial(flat.bound, factors).build_term())
        coefficient = add_terms(summands)
        swap = Substitution(indices=dict(zip(indices, [*indices[half:], *indices[:half]], strict=True)))
        symmetrized = convert_polynomial(((coefficient + swap.apply_to_term(coefficient)) / 2).expanded)
        gram = sum_term([rank], factor[rank, *indices[:half]] * factor[rank, *indices[half:]])
        hypothesis = Formula(symmetrized, "=", gram, [*formula.indices, *indices])
        root = sum_term(indices[:half], multiply_terms([factor[rank, *indices[:half]], entries[0]]))
        difference = sum_theorem(indices, rules.scale(rules.assume(hypothesis), multiply_terms(entries)))
        return rules.restate(
            rules.add(rules.sum_over(rules.square(root), rank), difference), strip_quantifiers(formula)
        )


def _is_quadratic_form(formula: Formula) -> bool:
    return (
        formula.relation == ">="
        and [s.symmetric for s in formula.symbols] == [False]
        and collect_degrees(formula) == {2}
    )


def _can_rename(old: Symbol, new: Symbol) -> bool:
    return old.sets == new.sets and new.symmetric >= old.symmetric and new.parameter >= old.parameter


def _validate_consequence(name: str, proof: Proof, expectation: Expectation) -> None:
    if not isinstance(proof, Proof):
        raise InputError(f"keep[{name!r}] must be a Proof, as lemma.qed returns, not a {type(proof).__name__}")
    goal = proof.statement.goal
    if not proof.theorem.plain or any(isinstance(h, Expectation) for h in proof.theorem.hypotheses):
        raise InputError(f"keep[{name!r}] must be a plain SoS proof with no Ẽ")
    if goal.free_indices or goal.parametric:
        raise InputError(f"keep[{name!r}] must constrain an indeterminate and have no free index, but is {show(goal)}")
    if foreign := [s.name for s in goal.free_symbols if not s.parameter and s not in expectation.indeterminates]:
        raise InputError(f"keep[{name!r}] has the variable {min(foreign)}, which {expectation.name} lacks: use for_all")
