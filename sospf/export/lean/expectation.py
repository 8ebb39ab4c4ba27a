"""The readable Lean theorem of a statement about Ẽ, in the terms of expectation.lean."""

from collections.abc import Callable, Collection, Mapping, Sequence

from sospf.kernel import Expectation, Formula, Statement, Symbol, Term, Theorem
from sospf.language.term_printer import Precedence, Printer, RenderedTerm, is_zero

from .plain_steps import SETTING, ExpectationSteps
from .terms import RELATIONS, format_lean_list
from .writer import LeanNotation, Writer, format_conclusion


class _ExpectationPrinter(Printer):
    """Writes each Ẽ[f] as `spell` does f, and each of the `functions` as applied to a point."""

    def __init__(self, spell: Callable[[Term], RenderedTerm], functions: Mapping[str, str] | None = None) -> None:
        super().__init__(LeanNotation())
        self._format_expectation, self._functions = spell, functions or {}

    def format_name(self, name: str) -> str:
        return self._functions.get(name) or super().format_name(name)

    def render_term(self, term: Term) -> RenderedTerm:
        return (
            self._format_expectation(term.args[0])
            if term.op == "expect" and not is_zero(term)
            else super().render_term(term)
        )

    def render_power(self, base: RenderedTerm, exponent: int) -> RenderedTerm:
        # Lean needs no brackets in (x ω)^2, but a reader does.
        applied = base.text in self._functions.values()
        return super().render_power(base._replace(level=Precedence.POWER) if applied else base, exponent)


class ExpectationWriter(Writer):
    """Each side of a formula is a `Side`, and its `parts` are polynomials in the moments."""

    steps: ExpectationSteps

    def __init__(self, name: str, statement: Statement, expectation: Expectation) -> None:
        super().__init__(name, statement.symbols, ExpectationSteps(expectation))
        self._expectation, self._operator = expectation, self.printer.format_name(expectation.name)
        self._indeterminates = list(dict.fromkeys(expectation.indeterminates))
        self._constraints = list(dict.fromkeys(expectation.system))
        outside = [formula for formula in (*statement.hypotheses, statement.goal) if isinstance(formula, Formula)]
        numbers = {symbol for formula in outside for symbol in (*formula.symbols, *formula.free_symbols)}
        self._functions = {s: self._function_name(s, numbers) for s in statement.symbols if not s.parameter}
        self._taken |= {self._operator, *self._functions.values()}
        self.field, self._space, self._system, self._outcome = map(self.make_unused_name, "KΩSω")
        applied = {symbol.name: f"{function} {self._outcome}" for symbol, function in self._functions.items()}
        self.printer = _ExpectationPrinter(self._format_expectation)
        self._inside = _ExpectationPrinter(self._format_expectation, applied)
        self._sides: dict[Term, str] = {}
        self._given = [self.make_label() for _ in range(2 + len(self._constraints))]
        self._declare_setting()

    def format_extra_binders(self) -> list[str]:
        space, system, degree = self._space, self._system, self._expectation.degree
        function, own = f"{space} → {self.field}", [self._functions[symbol] for symbol in self._indeterminates]
        element = self.make_unused_name("x")
        hypotheses = [
            f"∀ {element} ∈ {format_lean_list(own)}, {system}.Indeterminate {element}",
            *map(self._format_constraint, self._constraints),
            f"{system}.PseudoExpectation {degree} {self._operator}",
        ]
        return [
            f"{{{space} : Type u}} ({system} : Sospf.System {space} {self.field})",
            *[f"({' '.join(own)} : {function})"] * bool(own),
            f"({self._operator} : ({function}) → {self.field})",
            *(f"({label} : {hypothesis})" for label, hypothesis in zip(self._given, hypotheses, strict=True)),
        ]

    def get_context_arguments(self, step: Theorem) -> list[str]:
        return list(self.steps.get_setting(step))

    def declare_conclusion(
        self, binders: Sequence[str], formula: Formula, shown: str, values: Mapping[Symbol, Term] | None = None
    ) -> str:
        proof = format_conclusion(self.define_sides(formula), shown)
        statement = self._format_holds_at(formula, "ρ")
        return self._declare_theorem(
            [*SETTING.values(), *binders], statement, f"{self._format_equivalence(formula, {})}.2 ({proof})"
        )

    def _function_name(self, symbol: Symbol, numbers: Collection[Symbol]) -> str:
        """Ẽ binds its indeterminates, so the statement may also have a number of that name."""
        return self.printer.format_name(symbol.stem + "'" * (symbol in numbers) + symbol.name.removeprefix(symbol.stem))

    def _format_expectation(self, body: Term) -> RenderedTerm:
        return RenderedTerm(
            f"{self._operator} (fun {self._outcome} => {self._inside.format_term(body)})", Precedence.POWER
        )

    def _format_constraint(self, formula: Formula) -> str:
        bound = ""
        for symbol in formula.symbols:
            if symbol.parameter:
                bound += f"∀ {self.format_binder([symbol])}, "
            else:
                name = self._functions[symbol]
                bound += f"∀ {name}, {self._system}.Polynomial {self._expectation.degree} {name} → "
        kind = "Zero" if formula.relation == "=" else "Nonnegative"
        return f"{bound}{self._system}.{kind} fun {self._outcome} => {self._inside.format_term(formula.difference)}"

    def _declare_setting(self) -> None:
        fields = [
            f"(frame : Frame K {len(self._indeterminates)} {self._expectation.degree})",
            "(moments : frame.HasMoments ρ)",
        ]
        for position, formula in enumerate(self._constraints):
            written = super()._define_expression(formula.difference)
            self.steps.constraints[formula] = f"given{position}", written
            bound, entries = "", []
            for symbol in formula.symbols:
                k = self.expressions.get_variable_number(symbol)
                bound += f"∀ v{k} : K, " if symbol.parameter else f"∀ v{k}, {self._format_polynomial_premise(k)} → "
                entries.append(f"({k}, v{k}{'' if symbol.parameter else ' ω'})")
            value = f"Expr.eval (table {format_lean_list(entries)} (frame.point ρ ω)) {written}"
            fields.append(f"(given{position} : {bound}frame.Has {RELATIONS[formula.relation]} fun ω => {value})")
        self.expressions.declarations += ["structure Setting (ρ : Nat → K) where", *(f"  {f}" for f in fields)]

    def _format_polynomial_premise(self, number: int) -> str:
        return f"frame.S.Polynomial {self._expectation.degree} v{number}"

    def _abbreviate_expectations(self, term: Term) -> tuple[str, dict[str, Term]]:
        """The text with a name for each Ẽ[f], and the f of each name."""
        bodies: dict[str, Term] = {}

        def name_expectation(body: Term) -> RenderedTerm:
            name = f"e'{len(bodies)}"
            bodies[name] = body
            return RenderedTerm(name, Precedence.POWER)

        return _ExpectationPrinter(name_expectation).format_term(term), bodies

    def _define_side(self, term: Term) -> str:
        if term not in self._sides:
            text, bodies = self._abbreviate_expectations(term)
            side = f"(.plain {self._define_from_text(text, term.symbols, list(bodies))})"
            for name, body in bodies.items():
                number = self.expressions.get_variable_number(name)
                side = f"(.expect {number} {self._define_side(body)} {self.expressions.define_linear(body)} {side})"
            self._sides[term] = self.expressions.define_constant("Side", side)
        return self._sides[term]

    def _has_variable(self, term: Term) -> bool:
        return bool(term.symbols or self._abbreviate_expectations(term)[1])

    def _define_expression(self, term: Term) -> str:
        return f"{self._define_side(term)}.inMoments"

    def _format_holds_at(self, formula: Formula, point: str) -> str:
        left, right = (f"(F.frame.value {self._define_side(side)} {point})" for side in (formula.left, formula.right))
        return f"Rel.holds {RELATIONS[formula.relation]} {left} {right}"

    def _format_equivalence(self, formula: Formula, values: Mapping[int, str]) -> str:
        entries = format_lean_list(f"({number}, {value})" for number, value in values.items())
        moments = f"(F.moments.table {entries} rfl)" if values else "F.moments"
        left, right = map(self._define_side, (formula.left, formula.right))
        return f"({moments}.holds {RELATIONS[formula.relation]} {left} {right})"

    def _unfold_proof(self, formula: Formula, values: Mapping[int, str], proof: str) -> str:
        return f"({self._format_equivalence(formula, values)}.1 {proof})"

    def _format_arguments(self, entries: str) -> str:
        declared, *constraints, valid = self._given
        own = format_lean_list(self._functions[symbol] for symbol in self._indeterminates)
        frame = f"(Sospf.Frame.mk (m := {len(self._indeterminates)}) {own} {declared} {valid})"
        fields = ", ".join([frame, f"({frame}.hasMoments).table {entries} (by rfl)", *constraints])
        return f"_ ⟨{fields}⟩"
