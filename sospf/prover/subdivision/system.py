"""Presolve for subdivision: the counterexamples to a statement, as systems in few variables."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from flint import fmpq

from sospf.compiler.polynomial_problem import Constraint
from sospf.kernel import Formula, Polynomial, Statement, Theorem, rules
from sospf.local_search.rational_points import Point

from ..functions.discharge import discharge_by_facts
from ..functions.elimination import eliminate_variables
from ..refutation.cell_sampling import iterate_cell_samples
from .cases import Case, merge_opposite_facts, split_into_cases


class ViolationSystem:
    """The hypotheses and the negated goal of `statement`, whose goal is an inequality, as `cases`.

    A variable is eliminated if an equation determines it.
    """

    def __init__(self, statement: Statement) -> None:
        self.statement, self._given = statement, merge_opposite_facts(map(rules.assume, statement.formulas))
        equations = [fact.conclusion.polynomial for fact in self._given if fact.conclusion.relation == "="]
        reduced, self._restore = eliminate_variables(
            Statement([fact.conclusion for fact in self._given], statement.goal),
            sorted({name for equation in equations for name in equation.variables}),
        )
        self.goal, self.negation = reduced.goal, rules.assume(_negate_inequality(reduced.goal))
        self._hypotheses = reduced.formulas
        facts = [self.negation, *(rules.assume(Formula(h.polynomial, h.relation, 0)) for h in reduced.formulas)]
        self.cases = split_into_cases(facts)

    @cached_property
    def original_constraints(self) -> list[Constraint]:
        """The hypotheses and the negated goal before elimination."""
        formulas = [*self.statement.formulas, _negate_inequality(self.statement.goal)]
        return [(formula.polynomial, formula.relation) for formula in formulas]

    def uses_goal(self, theorem: Theorem) -> bool:
        """Return whether `theorem` assumes the negated goal, and that is not itself a hypothesis."""
        return self.negation.conclusion in theorem.hypotheses and self.negation.conclusion not in self._hypotheses

    def restore_theorem(self, theorem: Theorem) -> Theorem:
        """Convert a proof of `goal`, which may assume `negation`, to a proof of `statement`."""
        f = self.goal.polynomial
        if self.uses_goal(theorem):
            trivial = rules.restate(rules.assume(Formula(f, self.goal.relation, 0)), self.goal)
            is_strict = self.goal.relation == ">"
            theorem = rules.cases(theorem, trivial, -f) if is_strict else rules.cases(trivial, theorem, f)
        return discharge_by_facts(self._restore(theorem), self._given)

    def complete_point(self, case: Case, point: Mapping[str, fmpq], names: Sequence[str]) -> Point | None:
        """Extend `point` of `case` to `names`, so that the constraints on the eliminated variables hold."""
        values = {name: Polynomial.from_constant(value) for name, value in point.items()}
        # A nonlinear inequality holds already, because its eliminated variables have values that equations determine.
        linear = [(g, fact.conclusion.relation) for fact in case.facts if (g := fact.conclusion.polynomial).degree == 1]
        defining = [*linear, *((g, r) for g, r in self.original_constraints if r == "=" or g.degree == 1)]
        remaining = [(g.substitute(values), r) for g, r in defining if set(g.variables) - set(point)]
        # At an approximate `point`, two equations for one variable would contradict each other. The simplest is kept.
        remaining.sort(key=lambda constraint: -constraint[0].degree)
        definitions = {g.variables[0]: (g, r) for g, r in remaining if r == "=" and len(g.variables) == 1}
        remaining = [*definitions.values(), *((g, r) for g, r in remaining if r != "=" or len(g.variables) > 1)]
        missing = sorted({name for g, _ in remaining for name in g.variables})
        extension = next((sample for sample in iterate_cell_samples(remaining, missing) if sample is not None), None)
        return None if extension is None else {**dict.fromkeys(names, fmpq(0)), **point, **extension}


def _negate_inequality(formula: Formula) -> Formula:
    return Formula(-formula.polynomial, ">=" if formula.relation == ">" else ">", 0)
