"""Case splits. A proof that uses one is outside the plain sum-of-squares system."""

import time
from itertools import combinations, islice
from math import prod
from typing import NamedTuple

from flint import fmpq

from sospf.algebra.polynomials import factor_polynomial
from sospf.compiler.blocks import ONE
from sospf.kernel import Formula, Polynomial, Theorem, rules

from .ansatz_queue import AnsatzQueue
from .attempt import Attempt, AttemptStatus, try_ansatz
from .task import ProofTask, assume_polynomial

_MAX_LEAF_COST = 2_500
_MAX_LEAF_ATTEMPTS = 3
_MAX_CASES = 400
_EXTRA_SPLIT_DEPTH = 10  # In addition to one split per variable.


class Split(NamedTuple):
    """`first` may assume condition ≥ 0, and `second` that -condition > 0."""

    condition: Polynomial
    first: ProofTask
    second: ProofTask


def try_case_splits(task: ProofTask, deadline: float) -> Attempt | None:
    """Split depth first until a cheap identity proves each case. Return None if `task` has no split."""
    start, case_count = time.monotonic(), 0

    def prove_case(case: ProofTask, depth: int) -> Theorem | None:
        nonlocal case_count
        queue = AnsatzQueue(case, None)
        for cost, ansatz in islice(queue, _MAX_LEAF_ATTEMPTS if depth else 0):
            if cost > _MAX_LEAF_COST:
                break
            if (attempt := try_ansatz(queue, ansatz, deadline)) and attempt.theorem:
                case_count += 1
                return attempt.theorem
        if depth >= len(task.names) + _EXTRA_SPLIT_DEPTH or case_count >= _MAX_CASES or time.monotonic() > deadline:
            return None
        if (split := _find_split(case, depth)) and (first := prove_case(split.first, depth + 1)):
            second = prove_case(split.second, depth + 1)
            return second and rules.cases(first, second, split.condition)
        return None

    if not _find_split(task, 0):
        return None
    theorem, seconds = prove_case(task, 0), time.monotonic() - start
    if theorem is None:
        return Attempt("case splits", 0, notes=[f"{case_count} cases closed, but not all"], seconds=seconds)
    notes = [f"proved in {case_count} cases"]
    return Attempt("case splits", theorem.degree, AttemptStatus.PROVED, notes, seconds, theorem)


def _find_split(task: ProofTask, depth: int) -> Split | None:
    """Split `task` into two simpler tasks, or return None. `depth` cycles through the possible splits."""
    return _split_equation(task) or _split_affine_pair(task, depth)


def _split_equation(task: ProofTask) -> Split | None:
    """Split an equation u·v = 0 into u = 0 and v = 0. Variables with large goal coefficients come first."""
    weights = dict.fromkeys(task.names, fmpq(0))
    for monomial, value in task.objective.terms.items():
        for name in monomial:
            weights[name] += abs(value)
    equations = [(h, fact) for h, fact in zip(task.equations, task.equation_theorems, strict=True) if h.degree > 1]
    for h, fact in sorted(equations, key=lambda pair: -min(weights[name] for name in pair[0].variables)):
        if len(factors := factor_polynomial(h)) < 2:
            continue
        u, power = factors[0]
        v = prod((factor**power for factor, power in factors[1:]), start=ONE)
        monomial = next(iter(h.terms))
        v *= h.terms[monomial] / (u**power * v).terms[monomial]
        condition = -(u**2)
        vanishing = assume_polynomial(condition, ">=")
        sides = [rules.cancel(vanishing, rules.number(0), Formula(side, ">=", 0), 2) for side in (u, -u)]
        positive = rules.multiply(*[assume_polynomial(-condition, ">")] * power)
        other = rules.divide(rules.scale(fact, u**power), positive, Formula(v, "=", 0))
        return Split(condition, task.replace_fact(fact, rules.antisymmetry(*sides)), task.replace_fact(fact, other))
    return None


def _split_affine_pair(task: ProofTask, depth: int) -> Split | None:
    """Split on which of two affine inequalities g, h ≥ 0 is larger; the difference replaces the larger.

    For the two bounds of an interval this is bisection. For a ≥ 0 and b ≥ 0 it orders the variables.
    """
    affine = [(fact, g) for fact in task.inequality_theorems if (g := fact.conclusion.polynomial).degree == 1]
    affine = [(fact, g * (1 / max(abs(value) for m, value in g.terms.items() if m))) for fact, g in affine]
    pairs = list(combinations(affine, 2))
    opposite = [pair for pair in pairs if (width := (pair[0][1] + pair[1][1]).value) is not None and width > 0]
    pairs = opposite or [pair for pair in pairs if (pair[0][1] - pair[1][1]).degree]
    if not pairs:
        return None
    (first, g), (second, h) = pairs[depth % len(pairs)]
    return Split(
        g - h,
        task.replace_fact(first, assume_polynomial(g - h, ">=")),
        task.replace_fact(second, assume_polynomial(h - g, ">")),
    )
