"""Roots, piecewise functions and logic as kernel terms.

A *condition* is a term of value 0 or 1: an indicator, or a `min` (and) or `max` (or) of conditions. `not c` is the
indicator of 0 ≥ c. A compound formula is c > 0.
"""

from collections.abc import Iterable, Sequence

from sospf.kernel import Formula, InputError, Term, as_term, iterate_subterms
from sospf.kernel.functions import FUNCTION_ARITIES

_MINUS_ONE = as_term(-1)


def sqrt(value: object) -> Term:
    """Return the nonnegative square root of `value`. For other roots, write `value ** Fraction(1, n)`.

    Parameters
    ----------
    value : Term or exact number
        A scalar with no free index. A proof must show that it is nonnegative.

    Returns
    -------
    Term
    """
    return Term("root", [as_term(value)], 2)


def minimum(*values: object) -> Term:
    """Return the smallest of `values`.

    Parameters
    ----------
    *values : Term or exact number
        One or more scalars with no free index.

    Returns
    -------
    Term
    """
    return build_extremum("min", list(map(as_term, values)))


def maximum(*values: object) -> Term:
    """Return the largest of `values`.

    Parameters
    ----------
    *values : Term or exact number
        One or more scalars with no free index.

    Returns
    -------
    Term
    """
    return build_extremum("max", list(map(as_term, values)))


def all_of(*formulas: Formula) -> Formula:
    """Return the conjunction of `formulas`.

    Parameters
    ----------
    *formulas : Formula
        One or more formulas with no free index or 'for all'.

    Returns
    -------
    Formula
    """
    return formulas[0] if len(formulas) == 1 else minimum(*map(to_condition, formulas)) > 0


def any_of(*formulas: Formula) -> Formula:
    """Return the disjunction of `formulas`.

    Parameters
    ----------
    *formulas : Formula
        One or more formulas with no free index or 'for all'.

    Returns
    -------
    Formula
    """
    return formulas[0] if len(formulas) == 1 else maximum(*map(to_condition, formulas)) > 0


def negate(formula: Formula) -> Formula:
    """Return the negation of `formula`.

    Parameters
    ----------
    formula : Formula
        A formula with no free index or 'for all'.

    Returns
    -------
    Formula
    """
    return Term("indicator", [as_term(0), to_condition(formula)], ">=") > 0


def build_extremum(op: str, terms: Sequence[Term]) -> Term:
    """Return the `op`, "min" or "max", of `terms` as a balanced tree of the kernel's binary function."""
    if not terms:
        raise InputError(f"{op} needs at least one argument")
    half = (len(terms) + 1) // 2
    return (
        terms[0] if len(terms) == 1 else Term(op, [build_extremum(op, terms[:half]), build_extremum(op, terms[half:])])
    )


def flatten_extremum(term: Term) -> list[Term]:
    """Return the operands of `term`, a `min` or a `max`, through nested uses of the same function."""
    return [part for arg in term.args for part in (flatten_extremum(arg) if arg.op == term.op else [arg])]


def build_disequality(left: Term, right: Term) -> Formula:
    """Return `left` ≠ `right` as (left - right)² > 0, inside a one-factor product that marks it for the printer."""
    return Term("mul", [Term("add", [left, Term("mul", [_MINUS_ONE, right])]) ** 2]) > 0


def match_disequality(formula: Formula) -> tuple[Term, Term] | None:
    """Return the two sides if `formula` has the structure that `build_disequality` gives."""
    match formula:
        case Formula(relation=">", left=Term(op="mul", args=(Term(op="power", data=2, args=(difference,)),))):
            match difference:
                case Term(op="add", args=(left, Term(op="mul", args=(sign, right)))):
                    return (left, right) if _is_number(formula.right, 0) and _is_number(sign, -1) else None
    return None


def to_condition(formula: Formula) -> Term:
    """Return the condition that is 1 where `formula` holds."""
    if not isinstance(formula, Formula) or formula.quantified:
        raise InputError("and, or and not take scalar formulas with no 'for all'")
    return formula.left if is_compound(formula) else Term("indicator", [formula.left, formula.right], formula.relation)


def build_conditional(condition: Formula, formula: Formula) -> Formula:
    """Return `formula` with both sides times the indicator of `condition`, so that it holds where `condition` fails."""
    if not isinstance(condition, Formula) or condition.quantified or condition.free_indices:
        raise InputError("given= takes one scalar formula with no free index or 'for all': join several with all_of")
    if formula.relation == ">":
        raise InputError("a 'for all' with given= takes >=, <= or ==, not a strict inequality")
    if not condition.free_symbols.isdisjoint(formula.symbols):
        raise InputError("given= mentions a variable that an inner 'for all' binds")
    indicator = Term("indicator", [condition.left, condition.right], condition.relation)
    left, right = (Term("mul", [indicator, side]) for side in (formula.left, formula.right))
    return Formula(left, formula.relation, right, formula.indices, formula.symbols).mirror(formula.is_mirrored)


def match_conditional(formula: Formula) -> tuple[Term, Formula] | None:
    """Return the indicator and the unquantified body if `formula` has the structure that `build_conditional` gives."""
    match formula.left, formula.right:
        case Term(op="mul", args=(Term(op="indicator") as indicator, left)), Term(op="mul", args=(other, right)):
            if indicator.expanded == other.expanded:
                return indicator, Formula(left, formula.relation, right).mirror(formula.is_mirrored)
    return None


def get_relation(indicator: Term) -> Formula:
    """Return the formula of which `indicator` is the indicator."""
    return Formula(indicator.args[0], indicator.data, indicator.args[1])


def is_condition(term: Term) -> bool:
    leaves = flatten_extremum(term) if term.op in ("min", "max") else ()
    return term.op == "indicator" or (bool(leaves) and all(map(is_condition, leaves)))


def is_negation(term: Term) -> bool:
    """Whether `term` is the condition `not c`, with c its second argument."""
    return term.op == "indicator" and term.data == ">=" and _is_number(term.args[0], 0) and is_condition(term.args[1])


def is_compound(formula: Formula) -> bool:
    """Whether `formula` is c > 0 for a condition c."""
    return formula.relation == ">" and _is_number(formula.right, 0) and is_condition(formula.left)


def collect_functions(items: Iterable[Term | Formula]) -> list[Term]:
    """Return the roots and piecewise functions in `items`, each after those in its arguments."""
    terms = (item.difference if isinstance(item, Formula) else item for item in items)
    return [term for term in iterate_subterms(terms) if term.op in FUNCTION_ARITIES]


def _is_number(term: Term, value: int) -> bool:
    return term.op == "polynomial" and bool(term.data.value == value)
