"""Roots, piecewise functions and logic in Lean.

In the steps each function is a variable, and each use of its definition is an implication that the steps assume. The
reader's theorem puts the functions for those variables, and proves the implications from functions.lean.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sospf.kernel import Formula, InputError, Polynomial, Proof, Symbol, Term, Theorem, as_term, rules
from sospf.kernel.functions import FUNCTION_ARITIES, get_pieces
from sospf.language.functions import collect_functions, get_relation, is_compound, is_negation
from sospf.language.term_printer import Precedence, Printer, RenderedTerm, normal_form_to_term
from sospf.prover.functions.lifting import is_opaque

from .steps import Steps, prove_number
from .terms import RELATIONS, Expressions, format_lean_list
from .writer import LeanNotation, Writer, sort_symbols

FUNCTION_RULES = ("root_power", "root_sign", "branch")


def uses_functions(claim: Proof) -> bool:
    formulas = [*claim.statement.formulas, claim.statement.goal, *(step.conclusion for step in claim.theorem.steps())]
    return bool(collect_functions(formulas))


class _FunctionPrinter(Printer):
    """Prints each root and piecewise function by `render_function`."""

    def __init__(self, render_function: Callable[[Term], RenderedTerm]) -> None:
        super().__init__(LeanNotation())
        self._render_function = render_function

    def render_term(self, term: Term) -> RenderedTerm:
        if term.op not in FUNCTION_ARITIES:
            return super().render_term(term)
        return self._render_function(term) if is_opaque(term) else self.render_term(normal_form_to_term(term.expanded))


class _Definition(NamedTuple):
    """The implication that a step of one of FUNCTION_RULES uses. `lemma` proves it for the reader's functions."""

    premise: Formula
    conclusion: Formula
    lemma: str


class _FunctionSteps(Steps):
    def __init__(self, describe_step: Callable[[Theorem], _Definition | None]) -> None:
        super().__init__(Expressions())
        self._describe_step = describe_step
        self.definitions: dict[str, _Definition] = {}  # By the name of the assumption.
        self.used: dict[Theorem, dict[str, None]] = {}

    def _get_parameters(self, step: Theorem) -> dict[str, str]:
        state = self.expressions.format_proposition
        implications = {name: self.definitions[name] for name in self.used[step]}
        binders = {name: f"({name} : {state(d.premise)} → {state(d.conclusion)})" for name, d in implications.items()}
        return binders | super()._get_parameters(step)

    def _format_substituted_context(self, step: Theorem, change: str) -> str:
        return "".join(
            f" (fun h => By.enter {change} (By.restate ({name} (By.restate (By.leave {change} h)))))"
            for name in self.used[step]
        )

    def _apply_rule(self, step: Theorem) -> str:
        self.used[step] = {name: None for premise in step.premises for name in self.used[premise]}
        if step.rule == "density" and self.used[step]:
            raise InputError("a proof by continuity that uses a root, abs, min or max cannot be written in Lean")
        if step.rule == "substitute":
            functions = collect_functions(inner.conclusion for inner in step.premises[0].steps())
            if any(not function.symbols.isdisjoint(step.arguments[1].values) for function in functions):
                raise InputError("a substitution into a root, abs, min or max cannot be written in Lean")
        if step.rule not in FUNCTION_RULES:
            return super()._apply_rule(step)
        if (definition := self._describe_step(step)) is None:
            proof = prove_number(step.conclusion.polynomial.value)
            return f"(By.weaken {proof})" if step.rule == "root_sign" else proof
        known = (name for name, other in self.definitions.items() if other.lemma == definition.lemma)
        name = next(known, f"definition{len(self.definitions)}")
        self.definitions[name], self.used[step][name] = definition, None
        return f"({name} (By.restate {self._proofs[step.premises[0]]}))"


class FunctionWriter(Writer):
    """Writes `claim`, which has no Ẽ. A root is a function that the theorem takes, with its defining property."""

    def __init__(self, name: str, claim: Proof) -> None:
        formulas = [*claim.statement.formulas, claim.statement.goal]
        if any(formula.quantified for formula in formulas):
            raise InputError("a 'for all' cannot be written in Lean together with a root, abs, min, max or logic")
        self._function_steps = _FunctionSteps(self._describe_step)
        super().__init__(name, claim.statement.symbols, self._function_steps)
        self._stated = set(claim.statement.symbols)
        # Functions with one normal form are one variable, so all are printed as the first of them.
        self._functions: dict[Polynomial, Term] = {}
        for term in filter(is_opaque, collect_functions([*formulas, *(s.conclusion for s in claim.theorem.steps())])):
            self._functions.setdefault(term.expanded, term)
        orders = sorted({term.data for term in self._functions.values() if term.op == "root"})
        self._roots = {order: self.make_unused_name("sqrt" if order == 2 else f"root{order}") for order in orders}
        self._properties = {order: self.make_unused_name(f"{name}_spec") for order, name in self._roots.items()}
        self.printer = _FunctionPrinter(self._render_application)
        self._variable_printer = _FunctionPrinter(lambda term: RenderedTerm(f"f'{self._get_function_number(term)}"))

    def format_extra_binders(self) -> list[str]:
        return [
            f"({name} : {self.field} → {self.field}) ({self._properties[order]} : ∀ x' : {self.field}, x' ≥ 0 → "
            f"{name} x' ≥ 0 ∧ {name} x' ^ {order} = x')"
            for order, name in self._roots.items()
        ]

    def format_formula(self, formula: Formula) -> str:
        return self._describe_condition(formula.left)[0] if is_compound(formula) else super().format_formula(formula)

    def convert_hypothesis(self, formula: Formula, proof: str) -> str:
        return f"({self._describe_condition(formula.left)[1]}.2 {proof})" if is_compound(formula) else proof

    def convert_conclusion(self, formula: Formula, proof: str) -> str:
        return f"{self._describe_condition(formula.left)[1]}.1 ({proof})" if is_compound(formula) else proof

    def get_context_arguments(self, step: Theorem) -> list[str]:
        arguments = []
        for name in self._function_steps.used[step]:
            premise, conclusion, _ = self._function_steps.definitions[name]
            proved = f"({name} (By.conclude ρ {' '.join(self.define_sides(premise))} (By.restate h)))"
            arguments.append(f"(fun h => By.restate (By.given ρ {' '.join(self.define_sides(conclusion))} {proved}))")
        return arguments

    def declare_conclusion(self, binders: Sequence[str], formula: Formula, shown: str, values: None = None) -> str:  # type: ignore[override]
        implications = [
            f"({name} : {self.format_hypothesis(premise)} → {self.format_hypothesis(conclusion)})"
            for name, (premise, conclusion, _) in self._function_steps.definitions.items()
        ]
        return super().declare_conclusion([*implications, *binders], formula, shown)

    def apply_at_point(self, result: str, bound: Sequence[Symbol], free: Sequence[Symbol] = ()) -> str:
        entries = [(self.expressions.get_variable_number(s), self.printer.format_name(s.name)) for s in free]
        entries += [
            (self._get_function_number(term), self.printer.format_term(term)) for term in self._functions.values()
        ]
        point = self._format_arguments(format_lean_list(f"({number}, {text})" for number, text in entries))
        lemmas = [definition.lemma for definition in self._function_steps.definitions.values()]
        return " ".join([f"Sospf.{self.name}.{result}", point, *lemmas])

    def _get_function_number(self, term: Term) -> int:
        (atom,) = term.expanded.variables
        return self.expressions.get_variable_number(atom.head)  # type: ignore[attr-defined]

    def _define_expression(self, term: Term) -> str:
        variables = {
            self.printer.format_name(s.name): self.expressions.get_variable_number(s)
            for s in sort_symbols(term.symbols)
        }
        for number in map(self._get_function_number, self._functions.values()):
            variables[f"f'{number}"] = number
        lists = f"{format_lean_list(variables)} {format_lean_list(map(str, variables.values()))}"
        return self.expressions.define_constant("Expr", f"written {lists} ({self._variable_printer.format_term(term)})")

    def _format_argument(self, term: Term) -> str:
        text = self.printer.format_term(term)
        return f"({text})" if term.symbols else f"({text} : {self.field})"

    def _format_relation(self, formula: Formula) -> str:
        left = (
            self.printer.format_term(formula.left)
            if formula.difference.symbols
            else self._format_argument(formula.left)
        )
        return self.printer.notation.format_infix(left, formula.relation, self.printer.format_term(formula.right))

    def _render_application(self, term: Term) -> RenderedTerm:
        function = self._functions[term.expanded]
        if not function.symbols <= self._stated:
            raise InputError("a function of a variable that the statement lacks cannot be written in Lean")
        if function.op == "indicator":
            return RenderedTerm(f"(Sospf.indicator ({self._format_relation(get_relation(function))}) : {self.field})")
        name = self._roots[function.data] if function.op == "root" else f"Sospf.{function.op}"
        return RenderedTerm(" ".join([name, *map(self._format_argument, function.args)]), Precedence.POWER)

    def _describe_condition(self, condition: Term) -> tuple[str, str]:
        """Return the proposition of `condition`, and the proof that it is equivalent to `condition` > 0."""
        if not is_opaque(condition):
            raise InputError("a relation between numbers cannot be written in Lean inside and, or or not")
        condition = self._functions[condition.expanded]
        if is_negation(condition):
            proposition, proof = self._describe_condition(condition.args[1])
            return f"¬ ({proposition})", f"(Sospf.Piece.negation {proof})"
        if condition.op == "indicator":
            proposition = self._format_relation(get_relation(condition))
            return proposition, f"(Sospf.Piece.holds (K := {self.field}) ({proposition}))"
        (first, first_proof), (second, second_proof) = map(self._describe_condition, condition.args)
        sign, lemma = ("∧", "conjunction") if condition.op == "min" else ("∨", "disjunction")
        return f"({first}) {sign} ({second})", f"(Sospf.Piece.{lemma} {first_proof} {second_proof})"

    def _describe_step(self, step: Theorem) -> _Definition | None:
        """Return the implication that `step` uses, or None if constants decide its function."""
        if not is_opaque(step.arguments[1]):
            return None
        function = self._functions[step.arguments[1].expanded]
        first, last, arguments = (
            function.args[0],
            function.args[-1],
            " ".join(map(self._format_argument, function.args)),
        )
        if function.op == "root":
            is_sign = step.rule == "root_sign"
            lemma = f"(fun h' => ({self._properties[function.data]} {arguments} h').{2 - is_sign})"
            return _Definition(first >= 0, function >= 0 if is_sign else function**function.data == first, lemma)
        tests = {"abs": first >= 0, "min": last >= first, "max": first >= last}
        test = get_relation(function) if function.op == "indicator" else tests[function.op]
        pieces, holds = get_pieces(function.op, function.args, function.data), step.arguments[2]
        name = RELATIONS[function.data][1:] if function.op == "indicator" else function.op
        if name == "eq" and not holds:  # The printer may simplify the signs in left - right.
            arguments += f" {self._format_argument(test.difference)} (by first | rfl | grind)"
        lemma = f"(Sospf.Piece.{name}_{str(holds).lower()} {arguments})"
        if holds:
            return _Definition(test, function == as_term(pieces.if_true), lemma)
        return _Definition(rules.negate_formula(test), function == as_term(pieces.if_false), lemma)
