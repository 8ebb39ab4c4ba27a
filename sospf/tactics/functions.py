"""Steps with roots, piecewise functions or logic: the sums become scalars, and `prove`'s search does the rest."""

from collections.abc import Sequence

from sospf.kernel import Formula, Polynomial, Statement, Substitution, Symbol, Term, Theorem, as_term, rules
from sospf.kernel.functions import FUNCTION_ARITIES
from sospf.language.functions import collect_functions
from sospf.prover.syntactic_bound import SignProver
from sospf.runtime.deadline import compute_subdeadline

from .abstraction import Abstraction
from .step import Step

_TIME_FRACTION = 0.3  # Of the remaining time, since other methods follow.


def prove_with_functions(goal: Formula, facts: Sequence[Theorem], signs: SignProver, deadline: float) -> Theorem | None:
    """Prove `goal` from `facts` and the definitions of their functions. Return None if they have no function."""
    if not (functions := collect_functions([goal, *(fact.conclusion for fact in facts)])):
        return None
    from sospf.prover.functions.decision import FunctionSearch
    from sospf.prover.functions.discharge import discharge_by_facts
    from sospf.prover.scheduler import decide_polynomial

    abstraction = Abstraction()
    arguments = [arg for function in functions for arg in function.args]
    for argument in arguments:
        abstraction.abstract_term(argument)
    known = [*facts, *filter(None, map(signs.derive_sign, arguments))]
    statement, proofs = Step(goal, known, signs, abstraction, deadline).build_statement()

    def restore_functions(polynomial: Polynomial) -> Term:
        """Return `polynomial` with the scalars that stand for functions replaced by those functions of scalars."""
        values = {}
        for name in polynomial.variables:
            if (term := abstraction.definitions[name]).op in FUNCTION_ARITIES:
                args = [restore_functions(abstraction.abstract_term(arg)) for arg in term.args]
                values[Symbol(name)] = Term(term.op, args, term.data)
        match list(polynomial.terms.items()):
            case [((name,), 1)] if Symbol(name) in values:
                return values[Symbol(name)]  # A bare condition is recognized as logic.
        return Substitution(values).apply_to_term(as_term(polynomial))

    *hypotheses, scalar_goal = (
        Formula(restore_functions(formula.polynomial), formula.relation, 0)
        for formula in (*statement.formulas, statement.goal)
    )
    search = FunctionSearch(
        Statement(hypotheses, scalar_goal),
        compute_subdeadline(_TIME_FRACTION, deadline),
        lambda target, form, end, _: decide_polynomial(target, form, end, False),
        lambda _: None,
        prefers_plain=True,
    )
    if not isinstance(theorem := search.decide_statement(), Theorem):
        return None
    return rules.restate(discharge_by_facts(theorem, proofs.values(), abstraction.build_substitution()), goal)
