"""Rebuild a proof through the kernel with some steps replaced. This implements the cut rule, which the kernel lacks."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sospf.kernel import Formula, Hypothesis, Polynomial, Substitution, Symbol, Term, Theorem, rules
from sospf.kernel.terms import iterate_postorder
from sospf.language.tensors import create_fresh_indices


def replay_theorem(
    theorem: Theorem,
    replace_step: Callable[[Theorem], Theorem | None],
    rewrite_argument: Callable[[Any], Any] = lambda value: value,
) -> Theorem:
    """Rebuild `theorem`, using `replace_step(step)`, where it is not None, in place of that step and its premises.

    Every other step is derived again, with `rewrite_argument` applied to its arguments that are not theorems.
    """
    rebuilt: dict[Theorem, Theorem] = {}

    def get_required_premises(step: Theorem) -> tuple[Theorem, ...]:
        if (replacement := replace_step(step)) is None:
            return step.premises
        rebuilt[step] = replacement
        return ()

    for step in iterate_postorder([theorem], get_required_premises):
        if step not in rebuilt:
            arguments = [rebuilt[arg] if isinstance(arg, Theorem) else rewrite_argument(arg) for arg in step.arguments]
            rebuilt[step] = getattr(rules, step.rule)(*arguments)
    return rebuilt[theorem]


def discharge_hypotheses(theorem: Theorem, substitution: Substitution, proofs: Mapping[Hypothesis, Theorem]) -> Theorem:
    """Apply `substitution` to `theorem`, and replace each hypothesis that is then a key of `proofs` by its proof.

    The proof of a 'for all' has its bound variables free. Steps that depend on no such hypothesis are wrapped in a
    `substitute` step, so that they are never expanded at the new terms.
    """

    def replace_step(step: Theorem) -> Theorem | None:
        if not any(substitution.apply_to_hypothesis(hypothesis) in proofs for hypothesis in step.hypotheses):
            return apply_substitution(step, substitution)
        first, last = step.arguments[0], step.arguments[-1]
        match step.rule:
            case "assume":
                composed = compose_substitutions(substitution, last)
                values = _restrict_keys(composed.values, first.symbols)
                instance = Substitution(values, _restrict_keys(composed.indices, first.indices))
                proof = apply_substitution(proofs[substitution.apply_to_formula(first)], instance)
                return rules.restate(proof, substitution.apply_to_formula(step.conclusion))
            case "substitute":
                return discharge_hypotheses(first, compose_substitutions(substitution, last), proofs)
            case "sum_over" if last.name in (used_names := _collect_index_names(substitution)):
                (index,) = create_fresh_indices([last.set], used_names | {index.name for index in first.indices})
                renaming = Substitution(substitution.values, {**substitution.indices, last: index})
                return rules.sum_over(discharge_hypotheses(first, renaming, proofs), index)
            case "induction":
                # The steps that depend on the induction hypothesis are rebuilt, since none may be a `substitute`.
                formula = substitution.apply_to_formula(step.arguments[2])
                base = discharge_hypotheses(first, substitution, proofs)
                extended = {**proofs, formula: rules.assume(formula)}
                inductive = discharge_hypotheses(step.premises[1], substitution, extended)
                return rules.induction(base, inductive, formula, *step.arguments[3:])
            case "density":
                return _discharge_by_cases(step, substitution, proofs)
            case "expect":
                outer = {s: value for s, value in substitution.values.items() if s not in last.indeterminates}
                premise = discharge_hypotheses(first, Substitution(outer, substitution.indices), proofs)
                return rules.expect(premise, last)
        return None

    def rewrite_argument(value: Any) -> Any:
        if isinstance(value, Term):
            return substitution.apply_to_term(value)
        return substitution.apply_to_formula(value) if isinstance(value, Formula) else value

    return replay_theorem(theorem, replace_step, rewrite_argument)


def _discharge_by_cases(step: Theorem, substitution: Substitution, proofs: Mapping[Hypothesis, Theorem]) -> Theorem:
    """Like `discharge_hypotheses`, but outside the `density` `step`, whose hypotheses must stay affine."""
    formulas = [hypothesis for hypothesis in step.hypotheses if isinstance(hypothesis, Formula)]
    halves: dict[Hypothesis, Theorem] = {h: assume_halves(h) for h in formulas if h.relation == "="}
    premises = [discharge_hypotheses(premise, Substitution(), halves) for premise in step.premises]
    theorem = apply_substitution(rules.density(premises[0], premises[1], *step.arguments[2:]), substitution)
    for hypothesis in map(substitution.apply_to_formula, formulas):
        if hypothesis in proofs:
            theorem = cut_hypothesis(theorem, hypothesis, proofs[hypothesis])
    return theorem


def cut_hypothesis(theorem: Theorem, hypothesis: Formula, proof: Theorem) -> Theorem:
    """Remove `hypothesis` from `theorem` by case splits, given its `proof`. An equation must be assumed by halves."""
    if hypothesis.relation == "=":
        theorem = cut_hypothesis(theorem, hypothesis.difference >= 0, proof)
        return cut_hypothesis(theorem, -hypothesis.difference >= 0, rules.scale(proof, -1))
    return cut_inequality(theorem, proof, hypothesis.relation) if hypothesis in theorem.hypotheses else theorem


def assume_halves(equation: Formula) -> Theorem:
    """Assume `equation` as two inequalities, which `cut_hypothesis` can remove."""
    return rules.antisymmetry(
        rules.assume(Formula(equation.left, ">=", equation.right)),
        rules.assume(Formula(equation.right, ">=", equation.left)),
    )


def cut_inequality(theorem: Theorem, fact: Theorem, relation: str) -> Theorem:
    """Remove from `theorem` the hypothesis g `relation` 0, where `fact` concludes that or g > 0."""
    g, goal = fact.conclusion.difference, theorem.conclusion
    if relation == ">":
        return rules.cases(rules.absurd(rules.add(fact, rules.assume(-g >= 0)), goal), theorem, -g)
    return rules.cases(theorem, rules.absurd(rules.add(fact, rules.assume(-g > 0)), goal), g)


def apply_substitution(theorem: Theorem, substitution: Substitution) -> Theorem:
    """Apply `rules.substitute`, restricted to what is free in `theorem`. Return `theorem` if nothing is replaced."""
    values = _restrict_keys(substitution.values, collect_free_symbols(theorem))
    indices = _restrict_keys(substitution.indices, theorem.indices)
    return rules.substitute(theorem, Substitution(values, indices)) if values or indices else theorem


def rename_theorem(theorem: Theorem, renaming: Mapping[str, str]) -> Theorem:
    """Rename the scalar indeterminates of `theorem`, in its hypotheses too."""
    values = {Symbol(old): Polynomial.from_variable(new) for old, new in renaming.items() if old != new}
    return apply_substitution(theorem, Substitution(values))


def collect_free_symbols(theorem: Theorem) -> frozenset[Symbol]:
    """Return the symbols that are free in the conclusion or the hypotheses of `theorem`."""
    return theorem.conclusion.free_symbols.union(*[hypothesis.free_symbols for hypothesis in theorem.hypotheses])


def compose_substitutions(outer: Substitution, inner: Substitution) -> Substitution:
    """Return the substitution that applies `inner` and then `outer`."""
    values = dict(outer.values)
    used_names = _collect_index_names(outer) | _collect_index_names(inner)
    for symbol, (formal, term) in inner.values.items():
        fresh = create_fresh_indices(symbol.sets, used_names | {index.name for index in formal})
        renamed = Substitution({}, dict(zip(formal, fresh, strict=True))).apply_to_term(term)
        values[symbol] = tuple(fresh), outer.apply_to_term(renamed)
    indices = {old: outer.indices.get(new, new) for old, new in inner.indices.items()}
    return Substitution(values, outer.indices | indices)


def _collect_index_names(substitution: Substitution) -> set[str]:
    introduced = [index for formal, term in substitution.values.values() for index in term.indices - set(formal)]
    return {index.name for index in (*introduced, *substitution.indices, *substitution.indices.values())}


def _restrict_keys[Key, Value](table: Mapping[Key, Value], keys: Iterable[Key]) -> dict[Key, Value]:
    selected = set(keys)
    return {key: value for key, value in table.items() if key in selected}
