"""When subdivision runs between the proof attempts, and for how long."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from flint import fmpq

from sospf.kernel import Polynomial, Statement

from ..functions.algebraic_points import Refutation
from ..proving.attempt import Attempt
from ..refutation.counterexamples import Refuter

if TYPE_CHECKING:
    from .search import SubdivisionSearch

# Within these limits an SDP is fast, and gives the shorter proof, so a proof by subdivision waits for failures.
_LOW_DEGREE, _MODERATE_DEGREE, _SHORT_BITS = 3, 8, 12
_FEW_VARIABLES = 3
_MIN_FAILED_ATTEMPTS, _MAX_DELAY_SECONDS = 3, 0.1
_MIN_DELAY_SECONDS, _TIGHT_DELAY_SECONDS = 0.005, 1.0
_RAMP_SECONDS, _MAX_INITIAL_SECONDS, _FINAL_SECONDS = 0.04, 0.6, 0.5
_TIME_FRACTION = 0.15  # Of the time of the other searches.
_PROOF_TIME_FACTOR = 3  # Deriving a proof may take this multiple of the initial budget, plus the other searches' time.


def interleave_subdivision(
    attempts: Iterator[Attempt], polynomial_form: Statement, refuter: Refuter, deadline: float
) -> Iterator[Attempt | Refutation]:
    """Yield `attempts`, and between them any proof of `polynomial_form` or counterexample that subdivision finds."""
    start, polynomials = time.monotonic(), [f.polynomial for f in (polynomial_form.goal, *polynomial_form.formulas)]
    is_tight = cache(lambda: _is_probably_tight(polynomials))

    @cache
    def get_search() -> SubdivisionSearch:
        from .search import SubdivisionSearch

        return SubdivisionSearch(polynomial_form, refuter, deadline)

    def run_search(base_seconds: float, may_prove: bool = True, delay: float = 0.0) -> Iterator[Attempt | Refutation]:
        search, now = get_search(), time.monotonic()
        other_seconds = now - start - search.seconds - delay
        proof_seconds = min(other_seconds + _PROOF_TIME_FACTOR * base_seconds, deadline - now)
        budget_seconds = base_seconds + min(other_seconds / 2, _RAMP_SECONDS) + _TIME_FRACTION * other_seconds
        if outcome := search.search_within(budget_seconds, proof_seconds if may_prove else 0.0):
            yield outcome

    base_seconds, degree = 0.0, max(polynomial.degree for polynomial in polynomials)
    is_long = degree > _LOW_DEGREE and any(polynomial.bits > _SHORT_BITS for polynomial in polynomials)
    is_hard = degree > _MODERATE_DEGREE or (is_long and _suits_subdivision(polynomial_form))
    if is_hard and polynomial_form.formulas and not is_tight():
        gram_size = min(math.comb(len(polynomial_form.symbols) + degree // 2, degree // 2), 1_000)
        base_seconds = min(_RAMP_SECONDS + 1e-4 * gram_size**2, _MAX_INITIAL_SECONDS, (deadline - start) / 2)
        yield from run_search(base_seconds)
    for count, attempt in enumerate(attempts, 1):
        yield attempt
        seconds = time.monotonic() - start
        if seconds > _MIN_DELAY_SECONDS and not is_tight():
            yield from run_search(base_seconds, count >= _MIN_FAILED_ATTEMPTS or seconds > _MAX_DELAY_SECONDS)
        elif seconds > _TIGHT_DELAY_SECONDS:
            yield from run_search(0.0, delay=_TIGHT_DELAY_SECONDS)
    yield from run_search(base_seconds + min(_FINAL_SECONDS, (deadline - time.monotonic()) / 4))


def _suits_subdivision(statement: Statement) -> bool:
    """Return whether the goal has few variables, and no equation defines a curved set, which boxes fit badly."""
    equations = (h.polynomial for h in statement.formulas if h.relation == "=")
    is_curved = any(h.degree > 1 and len(h.variables) > 1 for h in equations)
    return len(statement.goal.polynomial.variables) <= _FEW_VARIABLES and not is_curved


def _is_probably_tight(polynomials: Sequence[Polynomial]) -> bool:
    """Return whether `polynomials` are forms, or have three variables with the same multiset of terms.

    Such inequalities are usually tight at an interior point, around which no box can be excluded.
    """
    if all(len(set(map(len, polynomial.terms))) <= 1 for polynomial in polynomials):
        return True
    signatures = Counter[str]()
    for polynomial in polynomials:
        constant = polynomial.terms.get((), fmpq(0))
        for monomial, value in polynomial.terms.items():
            for name in monomial:
                signatures[name] += hash((len(monomial), monomial.count(name), value.p, value.q, 2 * constant.p))
    return max(Counter(signatures.values()).values(), default=0) >= 3
