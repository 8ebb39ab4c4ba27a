"""A kernel proof over scalars as Lean theorems: one lemma of rules.lean for each rule."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from flint import fmpq

from sospf.kernel import Formula, InputError, Polynomial, Symbol, Term, Theorem, as_term
from sospf.kernel.terms import iterate_postorder

from .common_subterms import find_abstractable_subterms
from .gram import prove_gram_nonnegative, prove_positive
from .terms import LARGE_GRAM, RELATIONS, Expressions, format_lean_list, join_balanced

# Lean recurses over a proof term, so one that is deeper than this becomes a theorem of its own.
_INLINE_DEPTH = 40
# The lemmas of these rules read their conclusion from the statement of a theorem.
_STATED_RULES = ("restate", "divide", "cancel", "absurd", "cases", "density", "expect")


@dataclass(frozen=True, eq=False)
class Instance:
    """Where an assumption comes from: a hypothesis, with values for the variables of its 'for all'."""

    hypothesis: Formula
    values: dict[Symbol, Term] = field(default_factory=dict)


Assumptions = dict[Formula, Instance]


class Steps:
    """Lean terms for the steps of proofs. Each may use the point `ρ`, and the `name` of each of its `assumptions`."""

    rules = "By"  # the namespace of the lemmas

    def __init__(self, expressions: Expressions) -> None:
        self.expressions = expressions
        self.assumptions: dict[Theorem, Assumptions] = {}
        self._proofs: dict[Theorem, str] = {}
        self._theorems: dict[Theorem, str] = {}
        self._binders: dict[Formula, tuple[str, str]] = {}

    def translate_theorem(self, theorem: Theorem) -> str:
        """Declare every step that `theorem` depends on, and return its Lean name."""
        new = iterate_postorder([theorem], lambda step: () if step in self._proofs else self._get_premises(step))
        steps = [step for step in new if step not in self._proofs]
        uses = Counter(premise for step in steps for premise in self._get_premises(step))
        depths: Counter[Theorem] = Counter()
        for step in steps:
            if step in self._proofs:  # A step about parameters may have been translated under an earlier Ẽ.
                continue
            self.assumptions[step] = self._collect_assumptions(step)
            self._proofs[step] = self._apply_rule(step)
            depths[step] = 1 + max((depths[premise] for premise in step.premises), default=0)
            shared = uses[step] > 1 and step.rule not in ("assume", "number", "square")
            large = step.rule == "gram" and len(step.arguments[0]) >= LARGE_GRAM
            if self._is_stated(step) or step.rule == "reciprocal" or shared or large or depths[step] > _INLINE_DEPTH:
                self._declare_theorem(step)
                depths[step] = 0
        return self._declare_theorem(theorem)

    def get_proof(self, step: Theorem) -> str:
        """Return the proof term of a translated `step`."""
        return self._proofs[step]

    def _is_stated(self, step: Theorem) -> bool:
        return step.rule in _STATED_RULES

    def _get_premises(self, step: Theorem) -> Sequence[Theorem]:
        """Return the premises of `step` that this class translates."""
        return step.premises

    def _format_statement(self, step: Theorem) -> str:
        return self.expressions.format_proposition(step.conclusion)

    def _get_parameters(self, step: Theorem) -> dict[str, str]:
        """The names of the arguments of the step's theorem, with their binders."""
        return {
            self._get_assumption_name(assumption): self._format_binder(assumption)
            for assumption in self.assumptions[step]
        }

    def _format_substituted_context(self, step: Theorem, change: str) -> str:
        """The arguments that the theorem of `step` takes before its assumptions, under the substitution `change`."""
        return ""

    def _get_pointwise_proof(self, step: Theorem) -> str:
        """A proof of `Shows`, for a step that is about parameters alone if it is under Ẽ."""
        return self._proofs[step]

    def _get_assumption_name(self, assumption: Formula) -> str:
        if assumption not in self._binders:
            self._binders[assumption] = f"h{len(self._binders)}", self.expressions.format_proposition(assumption)
        return self._binders[assumption][0]

    def _format_binder(self, assumption: Formula) -> str:
        return f"({self._get_assumption_name(assumption)} : {self._binders[assumption][1]})"

    def _declare_theorem(self, step: Theorem) -> str:
        if step not in self._theorems:
            proof, parameters = self._proofs[step], self._get_parameters(step)
            if not self._is_stated(step):
                proof = self._restate_proof(step, step.conclusion.difference)
            shown = self._format_statement(step)
            name = self._theorems[step] = f"step{len(self.expressions.declarations)}"
            head = " ".join([name, "{ρ : Nat → K}", *parameters.values()])
            self.expressions.declarations.append(f"theorem {head} : {shown} := {proof}")
            self._proofs[step] = f"({' '.join([name, '(ρ := ρ)', *parameters])})"
        return self._theorems[step]

    def _restate_proof(self, step: Theorem, target: Term | None = None) -> str:
        """The step, as a proof of whatever Lean expects. Knowing that `target`, less of it may need expanding."""
        parts = [] if target is None else find_abstractable_subterms(step.conclusion.difference, target)
        rule = f"restateHiding {format_lean_list(map(self.expressions.encode_term, parts))}" if parts else "restate"
        return f"({self.rules}.{rule} {self._proofs[step]})"

    def _collect_assumptions(self, step: Theorem) -> Assumptions:
        """The hypotheses, but each 'for all' as the instances that are used: a substitution takes those along."""
        inherited = [self.assumptions[premise] for premise in step.premises]
        if step.rule == "assume":
            formula, instance = step.arguments
            return {
                step.conclusion: Instance(formula, {s: instance.apply_to_term(as_term(s)) for s in formula.symbols})
            }
        if step.rule == "substitute":
            change = step.arguments[1]
            return {
                change.apply_to_formula(assumption): Instance(
                    change.apply_to_formula(source.hypothesis),
                    {s: change.apply_to_term(term) for s, term in source.values.items()},
                )
                for assumption, source in inherited[0].items()
            }
        if step.rule == "cases":
            split = step.arguments[2]
            sides = zip(inherited, (split >= 0, -split > 0), strict=True)
            inherited = [{a: source for a, source in branch.items() if a != case} for branch, case in sides]
        return {assumption: source for assumptions in inherited for assumption, source in assumptions.items()}

    def _apply_rule(self, step: Theorem) -> str:
        term, proofs, restated = self.expressions.encode_term, self._proofs, self._restate_proof
        match step.rule, step.arguments:
            case "assume", _:
                return self._get_assumption_name(step.conclusion)
            case (("number" | "add" | "multiply"), _) if not step.premises:
                return prove_number(step.conclusion.polynomial.value)
            case (("add" | "multiply"), premises):
                return join_balanced(f"{self.rules}.{step.rule}", [proofs[premise] for premise in premises])
            case "square", (base,):
                return f"({self.rules}.square {term(base)})"
            case "gram", _:
                return prove_gram_nonnegative(self.expressions, step.conclusion.left, self.rules)
            case "scale", (equation, factor):
                return f"({self.rules}.scale {proofs[equation]} {term(factor)})"
            case "restate", (premise, formula):
                return restated(premise, formula.difference)
            case "substitute", (premise, substitution):
                change = self.expressions.define_substitution(
                    {s: term(value) for s, (_, value) in substitution.values.items()}
                )
                names = [
                    self._get_assumption_name(substitution.apply_to_formula(assumption))
                    for assumption in self.assumptions[premise]
                ]
                arguments = self._format_substituted_context(premise, change)
                arguments += "".join(f" (By.enter {change} (By.restate {name}))" for name in names)
                return f"(By.leave {change} ({self._declare_theorem(premise)}{arguments}))"
            case "divide", (product, positive, formula):
                target = Term("mul", [positive.conclusion.difference, formula.difference])
                return f"({self.rules}.divide {self._get_pointwise_proof(positive)} {restated(product, target)})"
            case "reciprocal", (positive, denominator):
                self._declare_theorem(positive)
                squared = positive.conclusion.polynomial == denominator.expanded**2
                nonzero = join_balanced("By.multiply", [proofs[positive]] * (1 if squared else 2))
                return f"(By.reciprocal {term(denominator)} (By.restate {nonzero}))"
            case "cancel", (gap, multiplier, formula, 0):
                strict = f"(By.cancelOne {proofs[multiplier]} {restated(gap)})"
                return strict if formula.relation == ">" else f"(By.weaken {strict})"
            case "cancel", (gap, multiplier, _, exponent):
                return f"(By.cancel {exponent // 2} {proofs[multiplier]} {restated(gap)})"
            case "density", (product, multiplier, formula, point):
                return self._prove_density(self.assumptions[step], product, multiplier, formula, point)
            case "cases", (first, second, split):
                target = step.conclusion.difference
                branches = [
                    f"(fun side => (fun {self._format_binder(case)} => {restated(branch, target)}) (By.restate side))"
                    for branch, case in ((first, split >= 0), (second, -split > 0))
                ]
                return f"(By.cases {term(split)} {' '.join(branches)})"
            case "absurd", (contradiction, _):
                value, false = contradiction.conclusion.polynomial.value, self._get_pointwise_proof(contradiction)
                negative = f"(By.scale {false} (.neg (.num 1)))" if value > 0 else false
                return f"(By.absurd (By.restate (By.add {negative} {prove_number(abs(value))})))"
            case "antisymmetry", (first, second):
                return f"(By.antisymmetry {proofs[first]} {restated(second)})"
        raise InputError(f"a proof that uses the rule {step.rule} cannot be written in Lean")

    def _prove_density(
        self, assumptions: Assumptions, product: Theorem, multiplier: Theorem, formula: Formula, point: dict[str, fmpq]
    ) -> str:
        write = self.expressions.encode_polynomial
        values = {name: Polynomial.from_constant(value) for name, value in point.items()}
        substitution = self.expressions.define_substitution(
            {Symbol(name): write(value) for name, value in values.items()}
        )

        def prove_at_point(polynomial: Polynomial) -> str:
            return f"(By.restate {prove_number(polynomial.substitute(values).value)})"

        inside = {
            a: f"(By.restate (By.convex (r := {RELATIONS[a.relation]}) between {write(a.polynomial)}"
            f" (By.restate {self._get_assumption_name(a)}) (By.enter {substitution} {prove_at_point(a.polynomial)})))"
            for a in assumptions
        }
        both = [
            f"By.restate ({' '.join([self._declare_theorem(step), *(inside[a] for a in self.assumptions[step])])})"
            for step in (multiplier, product)
        ]
        s = multiplier.conclusion.polynomial
        arguments = f"{substitution} {write(s)} {write(formula.polynomial)} {prove_at_point(s)}"
        return f"(By.restate (By.density {arguments} fun _ between => ⟨{', '.join(both)}⟩))"


def prove_number(value: fmpq) -> str:
    return prove_positive(value) if value else "By.zero"
