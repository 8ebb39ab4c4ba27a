"""Orders the methods that prove a lifted statement: the polynomial search, squaring, and bounds on the roots."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property

from sospf.kernel import Statement, Symbol, Theorem
from sospf.runtime.deadline import compute_subdeadline

from ..proving.fractions import DenominatorClearing
from .discharge import discharge_by_facts
from .elimination import eliminate_variables
from .lifting import LiftedProof, Lifting
from .radical_search import RadicalSearch
from .radical_sums import UnsupportedRadicalError
from .root_context import RootContext, StatementProver
from .samples import Samples
from .squaring import Plan, plan_squaring

# Takes a polynomial statement, a deadline, and whether a counterexample to it refutes the user's statement.
type PolynomialProver = Callable[[Statement, float, bool], Theorem | None]

_MAX_SMALL_SYMBOLS = 3  # Up to this many variables, including roots, the polynomial search runs first.
_FIRST_DIRECT_SECONDS, _FIRST_PLAIN_SECONDS = 0.1, 0.5
_FIRST_SQUARING_SECONDS = 0.25
_FIRST_RADICAL_SECONDS = 0.5
_INTERLEAVED_FRACTION, _ROUND_GROWTH = 0.2, 4
_FIRST_FACE_SECONDS = 0.3  # A denominator of higher degree often avoids a face that is hard.
_SQUARING_TIME_FRACTION, _RADICAL_TIME_FRACTION, _FACE_TIME_FRACTION = 0.25, 0.85, 0.3


class LiftedSearch:
    """Searches for a proof of the statement of `lifting`. `prove_condition` proves the signs of polynomials.

    If `prefers_plain`, the polynomial search runs first, since only its proofs can be plain SoS.
    """

    def __init__(
        self,
        lifting: Lifting,
        prove_condition: StatementProver,
        prove_polynomial: PolynomialProver,
        log: Callable[[str], object],
        prefers_plain: bool,
    ) -> None:
        self._lifting, self._prove_polynomial, self._log = lifting, prove_polynomial, log
        self._context, self._deadline = RootContext(lifting, prove_condition), 0.0  # Of the running method.
        self._face_seconds, self._prefers_plain = _FIRST_FACE_SECONDS, prefers_plain
        self.clearing = DenominatorClearing(lifting.statement, prove_condition)

    def find_proof(self, deadline: float) -> LiftedProof | None:
        """Try the methods that fit the shape of the statement. `clearing` must have no assumptions."""
        context = self._context
        if not self._has_roots_in_goal() or context.samples.has_violation(context.statement.goal):
            return self.search_directly(deadline)

        def limit_deadline(seconds: float) -> float:
            return min(time.monotonic() + seconds, deadline)

        if self._prefers_plain or self._is_quadratic():
            if proof := self.search_directly(
                min(limit_deadline(_FIRST_PLAIN_SECONDS), compute_subdeadline(0.5, deadline))
            ):
                return proof
        elif len(context.statement.symbols) <= _MAX_SMALL_SYMBOLS and (
            proof := self.search_directly(limit_deadline(_FIRST_DIRECT_SECONDS))
        ):
            return proof
        if proof := self.prove_by_squaring(limit_deadline(_FIRST_SQUARING_SECONDS)):
            return proof
        if (radicals := self._radicals) is None:
            fraction = 1 - _SQUARING_TIME_FRACTION if self._squaring_plan else 1
            return self.search_directly(compute_subdeadline(fraction, deadline)) or self.prove_by_squaring(deadline)

        # The polynomial search also looks for counterexamples, so it runs between the attempts, in growing rounds.
        radical_deadline, seconds = compute_subdeadline(_RADICAL_TIME_FRACTION, deadline), _FIRST_RADICAL_SECONDS
        while radicals.has_attempts(radical_deadline):
            self._deadline = radical_deadline
            if proof := (
                radicals.find_proof(radical_deadline, time.monotonic() + seconds)
                or self.search_directly(limit_deadline(_INTERLEAVED_FRACTION * seconds))
                or self.prove_by_squaring(limit_deadline(seconds))
            ):
                return proof
            seconds *= _ROUND_GROWTH
        return self.prove_by_squaring(compute_subdeadline(0.5, deadline)) or self.search_directly(deadline)

    def search_directly(self, deadline: float) -> LiftedProof | None:
        """Run the polynomial search, with the equations of the roots as hypotheses."""
        statement, restore = self._polynomial_form
        theorem = self._prove_polynomial(statement, deadline, True)
        return LiftedProof(self.clearing.restore_theorem(restore(theorem))) if theorem else None

    def prove_by_squaring(self, deadline: float) -> LiftedProof | None:
        """Remove the outer roots and absolute values by comparing powers, if there are few of them."""
        start, self._deadline = time.monotonic(), deadline
        if self._squaring_plan is None:
            return None
        theorem = self._squaring_plan()
        self._log(f"squaring: {'proved' if theorem else 'not proved'} ({time.monotonic() - start:.3f} s)")
        return LiftedProof(self.clearing.restore_theorem(theorem)) if theorem else None

    @cached_property
    def _squaring_plan(self) -> Plan | None:
        if self.clearing.assumptions:
            return None
        statement = Statement(self._context.statement.formulas, self.clearing.statement.goal)
        return plan_squaring(
            self._context,
            statement,
            self._context.samples,
            lambda goal: self._prove_polynomial(goal, self._deadline, False),
        )

    def _is_quadratic(self) -> bool:
        """Return whether the statement has degree at most 2, with coefficients that may contain roots of numbers."""
        statement, constants = self._context.statement, self._context.constant_names
        formulas = [statement.goal, *statement.formulas]
        degrees = (sum(name not in constants for name in m) for formula in formulas for m in formula.polynomial.terms)
        is_polynomial = constants == self._lifting.functions.keys() and not any(f.difference.rational for f in formulas)
        return is_polynomial and max(degrees, default=0) <= 2

    def _has_roots_in_goal(self) -> bool:
        """Return whether the goal has a root whose radicand is not the power of a monomial."""
        symbols = self._context.statement.goal.free_symbols
        return any(
            list(radicand.terms.values()) != [1] or any(m.count(x) % order for m in radicand.terms for x in m)
            for name, (radicand, order) in self._context.definitions.items()
            if Symbol(name) in symbols
        )

    @cached_property
    def _polynomial_form(self) -> tuple[Statement, Callable[[Theorem], Theorem]]:
        return eliminate_variables(self.clearing.statement, list(self._lifting.functions))

    @cached_property
    def _radicals(self) -> RadicalSearch | None:
        try:
            return RadicalSearch(self._context, self._prove_face, self._log)
        except UnsupportedRadicalError:
            return None

    def _prove_face(self, equations: Sequence[Theorem]) -> Theorem | None:
        cleared = self.clearing.statement
        facts = {equation.conclusion: equation for equation in equations}
        statement = Statement([*cleared.formulas, *facts], cleared.goal)
        vanishing = [name for formula in facts for name in formula.polynomial.variables]
        originals = [symbol.name for symbol in statement.symbols if symbol.name not in self._lifting.functions]
        reduced, restore = eliminate_variables(
            statement,
            [*vanishing, *[*self._lifting.functions] * 2, *originals],
            lambda h: facts.get(h) or self._context.assume_hypothesis(h),
        )
        deadline = min(time.monotonic() + self._face_seconds, compute_subdeadline(_FACE_TIME_FRACTION, self._deadline))
        samples = Samples(self._lifting, [*self._context.statement.formulas, *facts])
        plan = plan_squaring(
            self._context, reduced, samples, lambda goal: self._prove_polynomial(goal, deadline, False)
        )
        theorem = plan() if plan else None
        if (theorem := theorem or self._prove_polynomial(reduced, deadline, False)) is None:
            self._face_seconds *= 3
            return None
        return self._context.split_equations(
            discharge_by_facts(self.clearing.restore_theorem(restore(theorem)), equations)
        )
