"""Proves an inequality with roots by bounding each root with a rational function that an SDP finds."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from sospf.kernel import LimitError, Polynomial, Theorem, rules
from sospf.rounding.facial_reduction.dense import solve_exactly
from sospf.runtime.deadline import DeadlineExceeded, compute_subdeadline

from .boundary import BoundaryCover, FaceProver
from .lifting import AuxiliaryRoot, LiftedProof
from .radical_derivation import RadicalDerivation
from .radical_orbits import BoundForm
from .radical_program import RadicalAnsatz, RadicalProgram
from .radical_sums import RadicalSum
from .radical_weights import Weighting, list_weightings
from .root_context import RootContext

_MAX_SCALE_DEGREE = 14
_ATTEMPT_TIME_FRACTION = 0.8


@dataclass
class _Family:
    """The programs of all degrees for `ansatz`. `cost` is the number of unknowns of the last one."""

    ansatz: RadicalAnsatz
    cover: BoundaryCover
    scale_degree: int = 0
    cost: int = 0
    min_seconds: float = 0.0  # For the next attempt, if it has timed out before.


class RadicalSearch:
    """Searches for a proof of the statement of `context`. Raises UnsupportedRadicalError if it has another form.

    `prove_face` proves the goal from further equations, which describe a part of the feasible set where a denominator
    of the bounds is 0.
    """

    def __init__(self, context: RootContext, prove_face: FaceProver, log: Callable[[str], object]) -> None:
        self._context, self._log = context, log
        outer_names = context.definitions.keys() - context.inner_names
        self._families: list[_Family] = []
        for radical_sum in RadicalSum(context, context.constant_names.issuperset(outer_names)).list_variants():
            weightings = list_weightings(radical_sum, context.symmetries)
            forms = [form for weighting in weightings for form in self._list_forms(radical_sum, weighting)]
            ansatzes = [RadicalAnsatz(context, radical_sum, form) for form in forms]
            cover = BoundaryCover(context, ansatzes[0].signs, radical_sum.normalization, prove_face)
            self._families += [_Family(ansatz, cover) for ansatz in ansatzes]

    def find_proof(self, deadline: float, pause_time: float) -> LiftedProof | None:
        """Try the smallest programs first. No attempt starts after `pause_time`; a later call resumes there."""
        while time.monotonic() < pause_time and (family := self._select_family(deadline)):
            start = time.monotonic()
            method = f"bounds on the roots, with a denominator of degree {family.scale_degree}"
            notes, theorem = list[str](), None
            try:
                theorem = self._try_program(family, deadline, notes)
                family.scale_degree += 1
            except DeadlineExceeded:
                notes.append("out of time")
                family.min_seconds = 2 * (time.monotonic() - start)
            except LimitError:
                notes.append("too large")
                self._families.remove(family)
            if notes:
                self._log(f"{method}: {', '.join(notes)} ({time.monotonic() - start:.3f} s)")
            if theorem:
                return self._context.create_proof(theorem)
        return None

    def has_attempts(self, deadline: float) -> bool:
        return self._select_family(deadline) is not None

    def _select_family(self, deadline: float) -> _Family | None:
        """Return the family with the smallest program, unless that cannot be solved before `deadline`."""
        families = (family for family in self._families if family.scale_degree <= _MAX_SCALE_DEGREE)
        family = min(families, key=lambda family: family.cost, default=None)
        return family if family and time.monotonic() + family.min_seconds < deadline else None

    def _list_forms(self, radical_sum: RadicalSum, weighting: Weighting) -> list[BoundForm]:
        constants = list(radical_sum.constants)
        if weighting.field != 1:
            radicand = Polynomial.from_constant(weighting.field)
            constants.append(self._context.add_root(AuxiliaryRoot(radicand, 2, rules.number(weighting.field))))
        radicals = [summand.multiply_by_root(weighting.weight)[0] for summand in radical_sum.summands]
        has_compact_bound = any(r.order > 2 and radical_sum.get_coefficient_sign(r) < 0 for r in radicals)
        return [
            BoundForm(weighting.weight, constants, is_compact) for is_compact in (True, False)[not has_compact_bound :]
        ]

    def _try_program(self, family: _Family, deadline: float, notes: list[str]) -> Theorem | None:
        program = RadicalProgram(family.ansatz, family.scale_degree)
        if program.is_empty:
            return None
        family.cost, subdeadline = program.program.unknown_count, compute_subdeadline(_ATTEMPT_TIME_FRACTION, deadline)
        solution = solve_exactly(program.program, subdeadline, program.required_groups, notes, retries=False).solution
        if solution is None:
            return None
        derivation = RadicalDerivation(program, solution)
        provers = {derivation.scale: derivation.build_scale_prover()} if derivation.scale.degree else {}
        if theorem := family.cover.remove_assumptions(derivation.derive_goal(), provers):
            notes.append("proved")
            return theorem
        notes.append("not proved where a denominator is 0")
        # An inverted identity says nothing where its radicand is 0.
        family.ansatz = RadicalAnsatz(
            self._context, family.ansatz.radical_sum, replace(family.ansatz.form, inverts=False)
        )
        return None
