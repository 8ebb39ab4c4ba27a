"""What each kind of claim says in Lean."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from flint import fmpq

from sospf.export.claims import collect_expectations
from sospf.kernel import (
    Counterexample,
    Formula,
    Index,
    PointModel,
    Proof,
    Statement,
    Substitution,
    Symbol,
    Term,
    Theorem,
    Unbounded,
    as_term,
    rules,
)
from sospf.tactics.instantiate import SymbolicPointModel

from .expectation import ExpectationWriter
from .functions import FunctionWriter, uses_functions
from .unbounded import derive_point_below
from .writer import LeanTheorem, Writer, sort_symbols

_EVALUATION = "/-- Ẽ is evaluation at this point, which meets its system. So Ẽ[f] is written f. -/\n"


def write_proof_theorem(claim: Proof, name: str) -> LeanTheorem:
    statement, goal = claim.statement, claim.statement.goal
    hypotheses = [hypothesis for hypothesis in statement.hypotheses if isinstance(hypothesis, Formula)]
    declared = collect_expectations(statement.hypotheses)
    if uses_functions(claim):
        writer: Writer = FunctionWriter(name, claim)
    else:
        writer = ExpectationWriter(name, statement, declared[0]) if declared else Writer(name, statement.symbols)
    last = writer.steps.translate_theorem(claim.theorem)
    positions = {formula: position for position, formula in enumerate(hypotheses)}
    sources = [(positions[source.hypothesis], source) for source in writer.steps.assumptions[claim.theorem].values()]
    instances = [
        writer.prove_instance(f"given{position}", hypotheses[position], source) for position, source in sources
    ]
    assumed = [
        f"(given{position} : {writer.format_hypothesis(formula)})" for position, formula in enumerate(hypotheses)
    ]
    result = writer.declare_conclusion(
        assumed, goal, " ".join([last, *writer.get_context_arguments(claim.theorem), *instances])
    )

    free = sort_symbols(goal.free_symbols.union(*[hypothesis.free_symbols for hypothesis in statement.hypotheses]))
    binders = [f"({writer.format_binder(free)})"] * bool(free) + writer.format_extra_binders()
    labels = [writer.make_label() for _ in hypotheses]
    binders += [
        f"({label} : {writer.format_formula(formula)})" for label, formula in zip(labels, hypotheses, strict=True)
    ]
    proof = writer.apply_at_point(result, goal.symbols, free)
    proof = " ".join([proof, *map(writer.convert_hypothesis, hypotheses, labels, strict=True)])
    return writer.assemble_theorem(binders, [writer.format_formula(goal)], writer.convert_conclusion(goal, proof))


def write_counterexample_theorem(claim: Counterexample, name: str) -> LeanTheorem:
    statement, goal = claim.statement, claim.statement.goal
    models = SymbolicPointModel(claim.sizes, {}), PointModel(claim.sizes, claim.values)

    def ground_instances(formula: Formula) -> Iterable[tuple[Formula, Formula]]:
        """Each as it is written, and at the point."""
        return zip(*(model.ground_formula(formula, claim.positions) for model in models), strict=True)

    renaming = _choose_bound_names(statement)
    hypotheses = [pair for formula in statement.formulas for pair in ground_instances(_rename_bound(formula, renaming))]
    # The values of the variables of the goal's 'for all' are among those of the point.
    failing, false = next(
        (written, evaluated)
        for written, evaluated in ground_instances(Formula(goal.left, goal.relation, goal.right, goal.indices))
        if evaluated.polynomial.value is not None
        and not rules.satisfies_relation(evaluated.polynomial.value, goal.relation)
    )
    formulas = [*(written for written, _ in hypotheses), failing]
    free = sort_symbols({symbol for formula in formulas for symbol in formula.free_symbols})
    writer = Writer(name, {*free, *(symbol for formula in formulas for symbol in formula.symbols)})
    values = {symbol: as_term(claim.values.get(symbol.name, fmpq(0))) for symbol in free}

    proofs, theorems = [], iter(claim.theorems)
    for written, evaluated in hypotheses:
        value = evaluated.polynomial.value
        theorem = (
            _specialize_theorem(next(theorems), written, renaming, values) if value is None else rules.number(value)
        )
        shown = writer.steps.translate_theorem(theorem)
        proofs.append(writer.apply_at_point(writer.declare_conclusion([], written, shown, values), written.symbols))
    proofs.append(writer.apply_at_point(writer.declare_refutation(failing, _derive_contradiction(false), values), ()))

    declarations, text = writer.assemble_theorem(
        [], *_format_existential(writer, values, formulas[:-1], f"¬ ({writer.format_formula(failing)})", proofs)
    )
    return declarations, _EVALUATION + text if collect_expectations(statement.hypotheses) else text


def _choose_bound_names(statement: Statement) -> dict[str, str]:
    """A new stem for each indeterminate of an Ẽ that the 'for all' of a hypothesis also binds.

    Ẽ[f] is written f, so under the old name the 'for all' would capture the coordinates of the point.
    """
    indeterminates = {
        s for expectation in collect_expectations(statement.hypotheses) for s in expectation.indeterminates
    }
    bound = {s for hypothesis in statement.hypotheses if isinstance(hypothesis, Formula) for s in hypothesis.symbols}
    used = {symbol.stem for symbol in statement.symbols}
    unused = (name for number in count(1) if (name := f"v{number}") not in used)
    return {stem: next(unused) for stem in sorted({symbol.stem for symbol in bound & indeterminates})}


def _rename_symbol(symbol: Symbol, renaming: Mapping[str, str]) -> Symbol:
    return replace(symbol, name=renaming.get(symbol.stem, symbol.stem) + symbol.name.removeprefix(symbol.stem))


def _rename_bound(formula: Formula, renaming: Mapping[str, str]) -> Formula:
    values = {}
    for symbol in formula.symbols:
        if symbol.stem in renaming:
            indices = tuple(Index(f"i{axis}", name) for axis, name in enumerate(symbol.sets))
            values[symbol] = indices, _rename_symbol(symbol, renaming)[indices]
    left, right = map(Substitution(values).apply_to_term, (formula.left, formula.right))
    return Formula(
        left, formula.relation, right, formula.indices, [_rename_symbol(s, renaming) for s in formula.symbols]
    )


def _specialize_theorem(
    theorem: Theorem, instance: Formula, renaming: Mapping[str, str], point: Mapping[Symbol, Term]
) -> Theorem:
    """The theorem of a 'for all' hypothesis, in the bound variables of its `instance`.

    It may also hold variables to which the claim gives no value. These take their values at `point`.
    """
    values = {}
    for symbol in sort_symbols(theorem.conclusion.free_symbols):
        renamed = _rename_symbol(symbol, renaming)
        if renamed != symbol and renamed in instance.symbols:
            values[symbol] = as_term(renamed)
        elif symbol in instance.free_symbols:
            values[symbol] = point[symbol]
    return rules.substitute(theorem, Substitution(values)) if values else theorem


def write_unbounded_theorem(claim: Unbounded, name: str) -> LeanTheorem:
    free = sort_symbols(claim.objective.symbols.union(*[hypothesis.free_symbols for hypothesis in claim.hypotheses]))
    bound = Symbol("b" + "_" * max((len(symbol.name) for symbol in free if symbol.name.strip("_") == "b"), default=0))
    point, theorems = derive_point_below(claim, as_term(bound))
    values = {symbol: point.get(symbol.name, as_term(0)) for symbol in free}
    writer, inequality = Writer(name, [*free, bound]), claim.objective < as_term(bound)
    proofs = [
        writer.apply_at_point(
            writer.declare_conclusion(
                [], formula, writer.steps.translate_theorem(theorem), values | {bound: as_term(bound)}
            ),
            (),
            [bound],
        )
        for formula, theorem in zip([*claim.hypotheses, inequality], theorems, strict=True)
    ]
    statement, proof = _format_existential(writer, values, claim.hypotheses, writer.format_formula(inequality), proofs)
    return writer.assemble_theorem([f"({writer.format_binder([bound])})"], statement, proof)


def _format_existential(
    writer: Writer, values: Mapping[Symbol, Term], facts: Sequence[Formula], last: str, proofs: Sequence[str]
) -> tuple[list[str], str]:
    """The lines of the statement that there are such values, and its proof."""
    lines = [f"∃ {writer.format_binder(values)},"] * bool(values) + [
        f"({writer.format_formula(fact)}) ∧" for fact in facts
    ]
    parts = [*map(writer.printer.format_term, values.values()), *proofs]
    return [*lines, last], f"⟨{', '.join(parts)}⟩" if len(parts) > 1 else parts[0]


def _derive_contradiction(false: Formula) -> Theorem:
    return rules.absurd(rules.assume(false), Formula(0, ">", 0))
