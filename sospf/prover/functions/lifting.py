"""Replaces each root and piecewise function by a new variable, and converts proofs back."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from itertools import count
from types import MappingProxyType
from typing import NamedTuple

from sospf.kernel import (
    Formula,
    Polynomial,
    Statement,
    Substitution,
    Symbol,
    Term,
    Theorem,
    as_term,
    iterate_subterms,
    rules,
)
from sospf.kernel.functions import FUNCTION_ARITIES
from sospf.language.functions import collect_functions
from sospf.language.term_printer import normal_form_to_term

from ..proving.termwise import prove_termwise
from ..replay import apply_substitution
from .derived_rules import derive_root_facts
from .discharge import discharge_by_cuts


class AuxiliaryRoot(NamedTuple):
    """A root that a proof uses and its statement lacks. `premise` proves that `radicand` is nonnegative."""

    radicand: Polynomial
    order: int
    premise: Theorem


class LiftedProof(NamedTuple):
    """`theorem` has no function. It may assume r ≥ 0 and rⁿ = e for each variable r of `roots`, innermost first."""

    theorem: Theorem
    roots: Mapping[str, AuxiliaryRoot] = MappingProxyType({})

    def discharge_hypotheses(self, facts: Collection[Theorem]) -> LiftedProof:
        roots = {x: root._replace(premise=discharge_by_cuts(root.premise, facts)) for x, root in self.roots.items()}
        return LiftedProof(discharge_by_cuts(self.theorem, facts), roots)

    def substitute_variables(self, substitution: Substitution) -> LiftedProof:
        roots = {
            name: AuxiliaryRoot(
                substitution.apply_to_term(normal_form_to_term(radicand)).expanded,
                order,
                apply_substitution(premise, substitution),
            )
            for name, (radicand, order, premise) in self.roots.items()
        }
        return LiftedProof(apply_substitution(self.theorem, substitution), roots)


class Lifting:
    """`statement` is the `goal` under the `facts`, with a new variable for each of `functions`.

    `prove_condition` proves a statement in these variables, or returns None. `assumptions` make nonnegative those
    arguments of roots for which it found no proof. The new variables avoid `used_names`. If `lifts_inverses`,
    each 1/d gets a variable too.
    """

    def __init__(
        self,
        facts: Sequence[Theorem],
        goal: Formula,
        used_names: Collection[str],
        prove_condition: Callable[[Statement], Theorem | None],
        lifts_inverses: bool = False,
    ) -> None:
        self._ops = {*FUNCTION_ARITIES, *["inverse"] * lifts_inverses}
        self.assumptions: list[Formula] = []
        self.functions: dict[str, Term] = {}  # By the name of the variable, innermost first.
        self._names = (name for k in count(1) if (name := f"r{k}") not in used_names)
        self._variables: dict[Polynomial, Term] = {}  # By the normal form of the function.
        self._lifted_terms: dict[Term, Term] = {}
        self._facts: dict[Formula, Theorem] = {}  # By the lifted conclusion.
        self._add_facts(facts)
        self.constrained_names = {symbol.name for formula in self._facts for symbol in formula.free_symbols}
        lifted_goal = self.lift_formula(goal)
        self._substitution = Substitution({Symbol(name): function for name, function in self.functions.items()})
        radicands = [self.lift_term(function.args[0]) for function in self.functions.values()]
        terms = iterate_subterms([*radicands, *(formula.difference for formula in (*self._facts, lifted_goal))])
        divisors = {symbol.name for term in terms if term.op == "inverse" for symbol in term.symbols}
        for name, function in self.functions.items():
            if function.op == "root":
                argument = function.args[0]
                # A search for a positive radicand is slow if it fails, so it runs only if the result may be needed.
                needs_positive = lifts_inverses or goal.relation == ">" or name in divisors or not argument.symbols
                premise = self._prove_fact(argument > 0, prove_condition if needs_positive else _prove_without_search)
                premise = premise or self._prove_any([argument >= 0], prove_condition)
                self._add_facts(derive_root_facts(premise, function))
            elif function.op == "inverse":
                argument = function.args[0]
                nonzero = self._prove_any([argument > 0, -argument > 0, argument**2 > 0], prove_condition)
                self._add_facts([rules.reciprocal(nonzero, argument)])
        self.statement = Statement(self._facts, lifted_goal)

    def lift_formula(self, formula: Formula) -> Formula:
        return Formula(self.lift_term(formula.left), formula.relation, self.lift_term(formula.right))

    def lift_term(self, term: Term) -> Term:
        if term not in self._lifted_terms:
            self._lifted_terms[term] = self._lift_node(term)
        return self._lifted_terms[term]

    def substitute_variables(self, substitution: Substitution, statement: Statement) -> Lifting:
        """Return a copy for `statement`, which is this one after `substitution`. The copy cannot restore theorems."""
        result = copy(self)
        result.statement = statement
        result._lifted_terms = {term: substitution.apply_to_term(lifted) for term, lifted in self._lifted_terms.items()}
        return result

    def restore_formula(self, formula: Formula) -> Formula:
        return self._substitution.apply_to_formula(formula)

    def restore_theorem(self, theorem: Theorem, goal: Formula) -> Theorem:
        """Convert `theorem`, which assumes hypotheses of `statement`, to a proof of `goal` from the facts."""
        return self.restore_proof(LiftedProof(theorem), goal)

    def restore_proof(self, proof: LiftedProof, goal: Formula) -> Theorem:
        """Like `restore_theorem`. One substitution introduces all functions, as the Lean export requires."""
        substitution, facts = self._substitution, list(self._facts.values())
        for name, (radicand, order, premise) in proof.roots.items():
            root = Term("root", [substitution.apply_to_term(normal_form_to_term(radicand))], order)
            premise = discharge_by_cuts(premise, facts, substitution)
            facts += [rules.root_sign(premise, root), rules.root_power(premise, root)]
            substitution = Substitution({**substitution.values, Symbol(name): root})
        return rules.restate(discharge_by_cuts(proof.theorem, facts, substitution), goal)

    def create_name(self) -> str:
        """Return a new name for an auxiliary root."""
        return next(self._names)

    def _add_facts(self, facts: Iterable[Theorem]) -> None:
        for fact in facts:
            self._facts.setdefault(self.lift_formula(fact.conclusion), fact)

    def _lift_node(self, term: Term) -> Term:
        arguments = [self.lift_term(arg) for arg in term.args]
        if term.op not in self._ops:
            is_unchanged = all(new is old for new, old in zip(arguments, term.args, strict=True))
            return term if is_unchanged else Term(term.op, arguments, term.data)
        if term.expanded.value is not None if term.op == "inverse" else not is_opaque(term):
            return self.lift_term(normal_form_to_term(term.expanded))
        if term.expanded not in self._variables:
            self.functions[name := next(self._names)] = term
            self._variables[term.expanded] = as_term(Polynomial.from_variable(name))
        return self._variables[term.expanded]

    def _prove_any(
        self, conditions: Sequence[Formula], prove_condition: Callable[[Statement], Theorem | None]
    ) -> Theorem:
        """Return a proof of the first of `conditions` that has one, or else assume the last."""
        for condition in conditions:
            if theorem := self._prove_fact(condition, prove_condition):
                return theorem
        self.assumptions.append(condition)
        return rules.assume(condition)

    def _prove_fact(self, fact: Formula, prove_condition: Callable[[Statement], Theorem | None]) -> Theorem | None:
        theorem = prove_condition(Statement(self._facts, self.lift_formula(fact)))
        return theorem and self.restore_theorem(theorem, fact)


def _prove_without_search(condition: Statement) -> Theorem | None:
    hypotheses = [hypothesis for hypothesis in condition.formulas if not hypothesis.difference.rational]
    return None if condition.goal.difference.rational else prove_termwise(Statement(hypotheses, condition.goal))


def is_opaque(function: Term) -> bool:
    """Whether the normal form of `function` is its own atom, which constants did not decide."""
    definition = function.op, function.data, tuple(arg.expanded for arg in function.args)
    return any(getattr(atom, "head", None) == definition for atom in function.expanded.variables)


def collect_piecewise_functions(formulas: Iterable[Formula]) -> list[Term]:
    """Return the distinct piecewise functions in `formulas` that constants do not decide, innermost first."""
    functions = (term for term in collect_functions(formulas) if term.op != "root" and is_opaque(term))
    return list({term.expanded: term for term in functions}.values())
