"""Prepares a lifted statement for the methods for roots, which need polynomial hypotheses in the original variables."""

from collections.abc import Sequence, Set
from itertools import chain

from sospf.algebra.polynomials import collect_coefficients, divide_in_variable
from sospf.compiler.blocks import ZERO
from sospf.kernel import Formula, Polynomial, Statement, Substitution, Symbol, Theorem, as_term, iterate_subterms, rules
from sospf.language.term_printer import normal_form_to_term

from ..proving.fractions import DenominatorClearing
from .derived_rules import reduce_by_definitions, scale_equation
from .discharge import discharge_by_cuts
from .lifting import LiftedProof, Lifting
from .root_context import StatementProver


class Simplification:
    """`lifting` is `original` with each piecewise function replaced by its value, unless it is in a denominator.

    The hypotheses that have no function of a variable are cleared of denominators, and then of square roots of numbers
    that the goal lacks. `prove_condition` proves the signs of polynomials.
    """

    def __init__(self, original: Lifting, prove_condition: StatementProver) -> None:
        self.lifting, self._goal, self._zeros = original, original.statement.goal, list[Theorem]()
        self._prove_condition = prove_condition
        self._facts = [*map(rules.assume, original.statement.formulas)]
        if not any(
            function.op == "root" or any(arg.rational for arg in function.args)
            for function in original.functions.values()
        ):
            return  # The polynomial search eliminates a variable whose value is a polynomial.
        for name, function in original.functions.items():
            if function.op != "root":
                self._replace_function(name)
        constants = [name for name, function in original.functions.items() if not function.symbols]
        self._clear_hypotheses(original.functions.keys() - constants)
        for name in reversed(constants):
            self._remove_constant(name)

    def restore_proof(self, proof: LiftedProof) -> LiftedProof:
        """Convert `proof`, which is for the statement of `lifting`, to a proof of the original one."""
        if all(fact.rule == "assume" for fact in self._facts) and not self._zeros:
            return proof
        theorem, roots = proof.discharge_hypotheses(self._facts)
        return LiftedProof(rules.restate(rules.add(theorem, *self._zeros), self._goal), roots)

    def _replace_function(self, name: str) -> None:
        variable, statement = Polynomial.from_variable(name), self.lifting.statement
        terms = iterate_subterms(formula.difference for formula in (*statement.formulas, statement.goal))
        if any(term.op == "inverse" and Symbol(name) in term.symbols for term in terms):
            return
        equations = [fact for fact in self._facts if fact.conclusion.relation == "="]
        values = (variable - equation.conclusion.polynomial for equation in equations)
        matches = ((value, fact) for value, fact in zip(values, equations, strict=True) if name not in value.variables)
        if (match := next(matches, None)) is None:
            return
        (value, equation), facts = match, []
        substitution = Substitution({Symbol(name): normal_form_to_term(value)})

        def derive_difference(formula: Formula, sign: int) -> Theorem:
            """Prove that `formula` minus its image under the substitution, times `sign`, is 0."""
            return scale_equation(equation, divide_in_variable(formula.polynomial, variable - value, name)[0] * sign)

        for fact in (fact for fact in self._facts if fact is not equation):
            image = substitution.apply_to_formula(fact.conclusion)
            is_same = image is fact.conclusion
            facts.append(
                fact if is_same else rules.restate(rules.add(fact, derive_difference(fact.conclusion, -1)), image)
            )
        self._zeros.append(derive_difference(statement.goal, 1))
        self._update_statement(facts, substitution)

    def _clear_hypotheses(self, excluded: Set[str]) -> None:
        """Clear the denominators of the hypotheses that have none of the variables `excluded`."""
        formulas = [h for h in self.lifting.statement.formulas if excluded.isdisjoint(s.name for s in h.free_symbols)]
        if not (rational := [h for h in formulas if h.difference.rational]):
            return
        clearing = DenominatorClearing(Statement(formulas, Formula(0, ">=", 0)), self._prove_condition)
        if clearing.assumptions:
            return
        facts = [fact for fact in self._facts if fact.conclusion not in rational]
        for cleared in (h for h in clearing.statement.formulas if h not in formulas):
            restore = DenominatorClearing(Statement(formulas, cleared), self._prove_condition).restore_theorem
            facts.append(discharge_by_cuts(restore(rules.assume(cleared)), self._facts))
        self._update_statement(facts, Substitution())

    def _remove_constant(self, name: str) -> None:
        """Remove the square root `name` of a number if it only occurs in inequalities that can be squared."""
        function, symbol = self.lifting.functions[name], Symbol(name)
        definitions = [as_term(symbol) > 0, as_term(symbol) ** 2 == self.lifting.lift_term(function.args[0])]
        facts = {fact.conclusion: fact for fact in self._facts}
        if symbol in self.lifting.statement.goal.free_symbols or not all(h in facts for h in definitions):
            return
        sign, power = map(facts.pop, definitions)
        kept = [fact for formula, fact in facts.items() if symbol not in formula.free_symbols]
        squared = [self._square_fact(fact, name, sign, power, kept) for fact in facts.values() if fact not in kept]
        if all(squared):
            self._update_statement([*kept, *chain.from_iterable(squared)], Substitution())

    def _square_fact(
        self, fact: Theorem, name: str, sign: Theorem, power: Theorem, others: Sequence[Theorem]
    ) -> list[Theorem]:
        """Return inequalities without r = `name` that are equivalent to `fact`, A + B·r ≥ 0, or else an empty list."""
        formula, hypotheses = fact.conclusion, [f.conclusion for f in others if not f.conclusion.difference.rational]
        if formula.relation == "=" or formula.difference.rational:
            return []

        def reduce_fact(theorem: Theorem) -> Theorem:
            remainder, zero = reduce_by_definitions(theorem.conclusion.polynomial, [power])
            return rules.restate(
                rules.add(theorem, rules.scale(zero, -1)), Formula(remainder, theorem.conclusion.relation, 0)
            )

        def prove_nonnegative(f: Polynomial) -> Theorem | None:
            theorem = self._prove_condition(Statement(hypotheses, Formula(f, ">=", 0)))
            return theorem and discharge_by_cuts(theorem, others)

        fact = reduce_fact(fact)
        parts = collect_coefficients(fact.conclusion.polynomial, [name])
        a, b = parts.get((), ZERO), parts.get((name,), ZERO)
        if negated_b := prove_nonnegative(-b):
            term = rules.multiply(negated_b, sign)
            return [reduce_fact(rules.add(fact, term)), reduce_fact(rules.multiply(fact, rules.add(fact, term, term)))]
        if prove_nonnegative(b) and (negated_a := prove_nonnegative(-a)):
            return [reduce_fact(rules.multiply(fact, rules.add(fact, negated_a, negated_a)))]
        return []

    def _update_statement(self, facts: list[Theorem], substitution: Substitution) -> None:
        goal, self._facts = substitution.apply_to_formula(self.lifting.statement.goal), facts
        statement = Statement([fact.conclusion for fact in facts], goal)
        self.lifting = self.lifting.substitute_variables(substitution, statement)
