"""The steps of a proof that applies Ẽ. Lean keeps the degree of those under it, by the lemmas of plain.lean."""

from collections.abc import Sequence

from sospf.export.claims import collect_expectations
from sospf.kernel import Expectation, Formula, InputError, Theorem, as_term

from .steps import Assumptions, Steps
from .terms import RELATIONS, Expressions

# `Setting` holds Ẽ, and a field for each constraint of its system.
SETTING = {"F": "(F : Setting ρ)"}


class ExpectationSteps(Steps):
    """Those above Ẽ. `constraints` must give each constraint its field of `Setting`, and its `Expr`."""

    def __init__(self, expectation: Expectation) -> None:
        super().__init__(Expressions(expectation))
        self.constraints: dict[Formula, tuple[str, str]] = {}
        self._inner = _PlainSteps(self)

    def get_setting(self, step: Theorem) -> dict[str, str]:
        return SETTING if collect_expectations(step.hypotheses) else {}

    def _get_premises(self, step: Theorem) -> Sequence[Theorem]:
        return () if step.rule == "expect" else step.premises

    def _get_parameters(self, step: Theorem) -> dict[str, str]:
        return self.get_setting(step) | super()._get_parameters(step)

    def _collect_assumptions(self, step: Theorem) -> Assumptions:
        if step.rule != "expect":
            return super()._collect_assumptions(step)
        self._inner.translate_theorem(step.premises[0])
        return self._inner.assumptions[step.premises[0]]

    def _apply_rule(self, step: Theorem) -> str:
        if step.rule != "expect":
            return super()._apply_rule(step)
        (premise,) = step.premises
        linear = self.expressions.define_linear(premise.conclusion.difference)
        return f"(By.restate (Plain.expect F.moments {linear} {self._inner.get_proof(premise)}))"


class _PlainSteps(Steps):
    """Those under Ẽ. A fact about parameters is proved as any other is, and then counts as a constant."""

    rules = "Plain"

    def __init__(self, above: ExpectationSteps) -> None:
        super().__init__(above.expressions)
        self._outer, self._binders = above, above._binders

    def _get_premises(self, step: Theorem) -> Sequence[Theorem]:
        return () if step.parametric else step.premises

    def _format_statement(self, step: Theorem) -> str:
        difference = self.expressions.encode_term(step.conclusion.difference)
        return f"Plain F.frame ρ {step.degree} {RELATIONS[step.conclusion.relation]} {difference}"

    def _get_parameters(self, step: Theorem) -> dict[str, str]:
        return SETTING | super()._get_parameters(step)

    def _is_stated(self, step: Theorem) -> bool:
        return not step.parametric and super()._is_stated(step)

    def _get_pointwise_proof(self, step: Theorem) -> str:
        return self._outer.get_proof(step)

    def _collect_assumptions(self, step: Theorem) -> Assumptions:
        if step.parametric:
            self._outer.translate_theorem(step)
            return self._outer.assumptions[step]
        return {} if step.rule == "assume" and not step.arguments[0].parametric else super()._collect_assumptions(step)

    def _apply_rule(self, step: Theorem) -> str:
        if step.parametric:
            return f"(Plain.lift {self._get_pointwise_proof(step)})"
        if step.rule == "assume":
            return self._format_constraint(step)
        if step.rule in ("cancel", "substitute"):
            raise InputError(f"a proof that uses the rule {step.rule} under Ẽ cannot be written in Lean")
        return super()._apply_rule(step)

    def _format_constraint(self, step: Theorem) -> str:
        (formula, instance), term = step.arguments, self.expressions.encode_term
        field, written = self._outer.constraints[formula]
        values = {symbol: term(instance.apply_to_term(as_term(symbol))) for symbol in formula.symbols}
        arguments = [
            f"(Expr.eval ρ {value})" if symbol.parameter else f"_ (F.frame.polynomial ρ {value})"
            for symbol, value in values.items()
        ]
        if values:
            written = f"({written}.subst {self.expressions.define_substitution(values)})"
        shown, proof = term(step.conclusion.difference), " ".join([f"F.{field}", *arguments])
        return f"(Plain.given {RELATIONS[formula.relation]} {written} {shown} ({proof}))"
