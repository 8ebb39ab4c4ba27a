"""The names of the classical inequalities, and a test of whether a formula has the form of each.

The kernel has proved the formula. These tests only keep an outline from citing the wrong name for it.
"""

import unicodedata
from collections.abc import Callable
from functools import partial

from sospf.kernel import Formula, Polynomial, Substitution, Term
from sospf.kernel.limits import charge_work, check_limit

type Powers = list[tuple[Term, Polynomial]]  # bases and their exponents

_ONE = Polynomial.from_constant(1)
_MAX_FACTORS = 10_000
_MAX_SUM_SIZE = 100_000


def _list_powers(term: Term) -> Powers:
    """Return the factors of `term` as powers, without those of exponent 0 and without factors 1."""
    powers, stack = [], [(term, _ONE)]
    visit_count = 0
    while stack:
        # A factor is visited once for each use, so shared subterms can make the count exponential in the depth.
        check_limit(visit_count := visit_count + 1, _MAX_FACTORS, "the number of factors in a cited inequality")
        charge_work(20)
        factor, exponent = stack.pop()
        if factor.op == "mul" or (factor.op == "add" and len(factor.args) == 1):
            stack += [(part, exponent) for part in factor.args]
        elif factor.op in ("power", "symbolic_power"):
            stack.append(
                (factor.args[0], exponent * (factor.data if factor.op == "power" else factor.args[1].expanded))
            )
        elif exponent and not (factor.op == "polynomial" and factor.data == _ONE):
            powers.append((factor, exponent))
    return powers


def _has_holder_form(op: str, exponent: int | None, large: Term, small: Term) -> bool:
    """Whether both sides are products of sums, or of pseudo-expectations, with one total `exponent`."""
    sides = _list_powers(large), _list_powers(small)
    totals = {Polynomial.from_sum(power for _, power in side) for side in sides}
    is_product = all(side and all(base.op == op for base, _ in side) for side in sides)
    return is_product and len(totals) == 1 and _ONE not in totals and exponent in (None, totals.pop().value)


def _has_pseudo_holder_form(large: Term, small: Term) -> bool:
    match _list_powers(large), _list_powers(small):
        case [(first, lower)], [(second, higher)]:
            return first.op == second.op == "expect" and higher - lower == _ONE
    return False


def _has_convexity_form(large: Term, small: Term) -> bool:
    """Whether `small` is a power of a sum, and `large` a weighted sum of the same powers of its terms."""
    if small.op not in ("power", "symbolic_power") or small.args[0].op != "add" or large.op != "add":
        return False
    if len(parts := small.args[0].args) != len(large.args):
        return False
    exponent = Polynomial.from_constant(small.data) if small.op == "power" else small.args[1].expanded
    for part, summand in zip(parts, large.args, strict=True):
        power = summand.args[-1] if summand.op == "mul" and summand.args else summand
        if power.op != small.op or power.args[0].expanded.terms.keys() != part.expanded.terms.keys():
            return False
        if (Polynomial.from_constant(power.data) if power.op == "power" else power.args[1].expanded) != exponent:
            return False
    return True


def _has_am_gm_form(large: Term, small: Term) -> bool:
    """Whether the sides are x² + y² and 2xy."""
    if large.op != "add" or len(large.args) != 2 or any(part.op != "power" or part.data != 2 for part in large.args):
        return False
    return small.expanded == large.args[0].args[0].expanded * large.args[1].args[0].expanded * 2


def _has_single_term_form(large: Term, small: Term) -> bool:
    """Whether `small` is one term of the sum `large`."""
    # A substitution visits a shared subterm once for each sum around it.
    check_limit(large.size, _MAX_SUM_SIZE, "the size of the sum in a cited inequality")
    return large.op == "sum" and any(
        Substitution(indices={large.data: index}).apply_to_term(large.args[0]).expanded == small.expanded
        for index in small.indices
        if index.set == large.data.set
    )


# For each function of the library, the words that follow "by", and the test on its larger and smaller side.
FACTS: dict[str, tuple[str, Callable[[Term, Term], bool]]] = {
    "am_gm": ("AM-GM", _has_am_gm_form),
    "triangle": ("the triangle inequality", _has_convexity_form),
    "jensen": ("Jensen", _has_convexity_form),
    "cauchy_schwarz": ("Cauchy-Schwarz", partial(_has_holder_form, "sum", 2)),
    "holder": ("Hölder", partial(_has_holder_form, "sum", None)),
    "term_le_sum": ("dropping nonnegative terms", _has_single_term_form),
    "pseudo_cauchy_schwarz": ("pseudo-expectation Cauchy-Schwarz", partial(_has_holder_form, "expect", 2)),
    "pseudo_holder": ("pseudo-expectation Hölder", _has_pseudo_holder_form),
}


def find_fact_name(spelling: str) -> str | None:
    """Return the key of FACTS for `spelling`, such as holder for Hölder, or None."""
    name = unicodedata.normalize("NFD", spelling).replace("\u0308", "").lower().replace("-", "_").replace("–", "_")
    return name if name in FACTS else None


def has_fact_form(name: str, formula: Formula) -> bool:
    """Return whether `formula` has the form of the library fact `name`."""
    return name in FACTS and formula.relation == ">=" and FACTS[name][1](formula.left, formula.right)
