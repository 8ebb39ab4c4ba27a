"""Splits a statement into one case for each value that its piecewise functions can take."""

from collections.abc import Callable, Sequence

from sospf.kernel import Formula, Polynomial, Term, Theorem, iterate_subterms, rules
from sospf.kernel.functions import get_pieces
from sospf.rounding.derivation import add_theorems

from ..replay import assume_halves, cut_hypothesis
from .derived_rules import derive_piece_bounds, split_on_function
from .lifting import collect_piecewise_functions, is_opaque

type CaseProver = Callable[[Sequence[Theorem]], Theorem | None]


def collect_split_functions(formulas: Sequence[Formula]) -> list[Term]:
    """Return the piecewise functions of `formulas`, except a `min` or `max` that only occurs directly in another."""
    differences = [formula.difference for formula in formulas]
    exposed = [arg for term in iterate_subterms(differences) for arg in term.args if not _is_chained(term, arg)]
    normal_forms = {term.expanded for term in (*exposed, *differences) if term.op in ("min", "max")}
    functions = collect_piecewise_functions(formulas)
    return [term for term in functions if term.op not in ("min", "max") or term.expanded in normal_forms]


def split_on_value(function: Term, prove_case: CaseProver, goal: Formula) -> Theorem | None:
    """Prove `goal` by `prove_case`, from the facts that select each value of `function`.

    A nested `min` or `max` has one case for each argument. The inequalities of a case are weak, so that a symmetry of
    the statement permutes the cases. `prove_case` is called for every case, also after one has failed.
    """
    if function.op == "indicator":
        return split_on_function(function, lambda *facts: prove_case(facts), goal)
    if not any(_is_chained(function, argument) for argument in function.args):
        return split_on_function(function, lambda case, equation: prove_case([_weaken_fact(case), equation]), goal)
    bounds, proofs = _derive_bounds(function), dict[Polynomial, Theorem | None]()

    def prove_value(value: Term, equation: Theorem) -> Theorem | None:
        """Prove `goal` from the `equation` that `function` is `value`."""
        difference = rules.scale(equation, 1 if function.op == "min" else -1)
        facts = [
            rules.restate(rules.add(bound, difference), piece >= value if function.op == "min" else value >= piece)
            for piece, bound in bounds
            if piece.expanded != value.expanded
        ]
        if value.expanded not in proofs:
            assumptions = [rules.assume(fact.conclusion) for fact in facts]
            proofs[value.expanded] = prove_case([*assumptions, assume_halves(function == value)])
        theorem = proofs[value.expanded]
        for fact in [*facts, equation]:
            theorem = theorem and cut_hypothesis(theorem, fact.conclusion, fact)
        return theorem

    def split_chain(term: Term, equations: Sequence[Theorem]) -> Theorem | None:
        def prove_piece(_: Theorem, equation: Theorem) -> Theorem | None:
            piece, chain = equation.conclusion.right, [*equations, equation]
            return split_chain(piece, chain) if _is_chained(term, piece) else prove_value(piece, add_theorems(chain))

        return split_on_function(term, prove_piece, goal)

    return split_chain(function, [])


def _weaken_fact(fact: Theorem) -> Theorem:
    return rules.restate(fact, Formula(fact.conclusion.left, ">=", fact.conclusion.right))


def _is_chained(term: Term, argument: Term) -> bool:
    return term.op in ("min", "max") and argument.op == term.op and is_opaque(term) and is_opaque(argument)


def _derive_bounds(function: Term) -> list[tuple[Term, Theorem]]:
    """Return each value that `function` can take, with the inequality between the two."""
    pieces, bounds = get_pieces(function.op, function.args, function.data), []
    for piece, bound in zip((pieces.if_true, pieces.if_false), derive_piece_bounds(function), strict=True):
        if _is_chained(function, piece):
            bounds += [(value, rules.add(bound, inner)) for value, inner in _derive_bounds(piece)]
        else:
            bounds.append((piece, bound))
    return bounds
