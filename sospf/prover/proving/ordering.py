"""Proofs by ordering the linear hypotheses (difference substitution), which need no SDP.

If a ≥ b ≥ c ≥ 0 and the goal has no negative coefficient as a polynomial in a - b, b - c and c, it holds in that case.
An insertion sort enumerates the cases. A case that a renaming maps to an earlier one reuses its proof.
"""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice

from flint import fmpq, fmpq_mat, fmpq_mpoly

from sospf.compiler.blocks import ONE
from sospf.kernel import Formula, LimitError, Polynomial, PsdMatrix, Term, Theorem, rules
from sospf.rounding.derivation import add_theorems, multiply_theorems
from sospf.runtime.deadline import DeadlineExceeded, check_deadline

from ..replay import cut_inequality, rename_theorem
from .attempt import Attempt, AttemptStatus
from .homogenization import Reduction, homogenize_task
from .task import ProofTask, assume_polynomial

_MAX_VARIABLES = 7
_MAX_ROUNDS = 5
_SPLIT_TERMS = 8  # The cost of one split, in terms.
_MAX_BASES = 40  # Of the subsets of the linear hypotheses that are examined.
_HOMOGENIZER = "the constant"  # No input can contain this name.

type Exponents = tuple[int, ...]


@dataclass(frozen=True)
class _Comparison:
    """The next step of insertion sort number `round`: the form at `index` is compared with the one at `position`.

    The forms before `index` are the least of those sorted so far, and then their consecutive differences.
    """

    round: int
    index: int = 1
    position: int = 0

    def split_forms[Form](self, forms: Sequence[Form], excess: Form, deficit: Form) -> list[tuple[Form, ...]]:
        """Return `forms` in the case where the one at `index` is larger by `excess`, and smaller by `deficit`."""
        k, p = self.index, self.position
        return [
            (*forms[:k], excess, *forms[k + 1 :]),
            (*forms[:p], forms[k], deficit, *forms[p + 1 : k], *forms[k + 1 :]),
        ]

    def list_successors(self, form_count: int) -> list[_Comparison]:
        """Return the next comparison in each case of `split_forms`."""
        is_sorted = self.index + 1 == form_count
        inserted = _Comparison(self.round + 1) if is_sorted else _Comparison(self.round, self.index + 1)
        return [
            _Comparison(self.round, self.index, self.position + 1) if self.position + 1 < self.index else inserted,
            inserted,
        ]


@dataclass(frozen=True, eq=False)
class _Case:
    """The goal as a `polynomial` in nonnegative forms. It is a leaf, or `comparison` splits it into `children`."""

    polynomial: fmpq_mpoly
    comparison: _Comparison | None = None
    children: Sequence[_Case] = ()


@dataclass
class _Budget:
    remaining_terms: int
    deadline: float

    def charge_terms(self, count: int) -> None:
        check_deadline(self.deadline)
        self.remaining_terms -= count
        if self.remaining_terms < 0:
            raise LimitError("the cases have too many terms")


def try_ordering(task: ProofTask, max_terms: int, deadline: float) -> Attempt | None:
    """Like `prove_by_ordering`, but first homogenize `task` if it has a normalisation."""
    start, linear = time.monotonic(), [f for f in task.inequality_theorems if f.conclusion.polynomial.degree == 1]
    if not linear or len(task.objective.variables) > _MAX_VARIABLES:
        return None
    homogenized = homogenize_task(ProofTask(task.goal, [*linear, *task.equation_theorems])) if task.equations else None
    reduction = homogenized or Reduction(task)
    if (theorem := prove_by_ordering(reduction.task, max_terms, deadline)) is None:
        return None
    method, seconds = "ordering the linear hypotheses", time.monotonic() - start
    success = Attempt(method, theorem.degree, AttemptStatus.PROVED, ["proved"], seconds, theorem)
    return reduction.restore_attempt(success, task.goal)


def prove_by_ordering(task: ProofTask, max_terms: int, deadline: float = math.inf) -> Theorem | None:
    """Prove the goal of `task` from its linear inequalities, with about `max_terms` terms in all distinct cases."""
    f, facts = task.objective, [fact for fact in task.inequality_theorems if fact.conclusion.polynomial.degree == 1]
    own = [fact for fact in facts if set(fact.conclusion.polynomial.variables).issubset(f.variables)]
    facts, variables = (own, f.variables) if len(own) >= len(f.variables) else (facts, task.names)
    if task.goal.relation == "=" or not 0 < len(variables) <= min(len(facts), _MAX_VARIABLES):
        return None
    is_cone = len(set(map(len, f.terms))) == 1 and all(() not in fact.conclusion.polynomial.terms for fact in facts)
    names = [*variables, *[_HOMOGENIZER] * (not is_cone)]
    if math.comb(f.degree + len(names) - 1, f.degree) > max_terms or not (basis := _select_basis(facts, names)):
        return None
    facts, inverse = basis
    homogeneous = Polynomial({m + (_HOMOGENIZER,) * (f.degree - len(m)): c for m, c in f.terms.items()}).to_flint(names)
    forms = homogeneous.context().gens()
    polynomial = homogeneous.compose(*[sum(x * c for x, c in zip(forms, row, strict=True)) for row in inverse.tolist()])
    strict = tuple(fact.conclusion.relation == ">" for fact in facts)
    assumed = [_assume_form(fact.conclusion.polynomial, fact.conclusion.relation) for fact in facts]
    try:
        planner = _Planner(task.goal.relation == ">", _Budget(max_terms, deadline))
        if (root := planner.plan_case(polynomial, strict, _Comparison(0))) is None:
            return None
        deriver = _Deriver(Formula(f, task.goal.relation, 0), variables, _Budget(max_terms, deadline))
        theorem = deriver.derive_case(root, assumed)
    except DeadlineExceeded, LimitError:
        return None
    for fact in facts:
        theorem = cut_inequality(theorem, fact, fact.conclusion.relation) if fact.premises else theorem
    return rules.restate(theorem, task.goal)


def _select_basis(facts: Sequence[Theorem], names: Sequence[str]) -> tuple[list[Theorem], fmpq_mat] | None:
    """Select independent `facts` that imply the most others. Also return each of `names` in terms of their forms."""

    def build_matrix(theorems: Sequence[Theorem]) -> fmpq_mat:
        monomials = [() if name == _HOMOGENIZER else (name,) for name in names]
        return fmpq_mat([[fact.conclusion.polynomial.terms.get(m, 0) for m in monomials] for fact in theorems])

    facts = [*facts, *[rules.number(1)] * (_HOMOGENIZER in names)]
    best, best_count, all_rows = None, 0, build_matrix(facts)
    for subset in islice(combinations(facts, len(names)), _MAX_BASES):
        if (matrix := build_matrix(subset)).det():
            inverse = matrix.inv()
            if (count := sum(min(row) >= 0 for row in (all_rows * inverse).tolist())) > best_count:
                best, best_count = (list(subset), inverse), count
    return best


class _Planner:
    """Finds the tree of cases, in which equal polynomials share a node."""

    def __init__(self, is_goal_strict: bool, budget: _Budget) -> None:
        self._is_goal_strict, self._budget = is_goal_strict, budget
        self._cases: dict[object, _Case] = {}

    def plan_case(self, polynomial: fmpq_mpoly, strict: tuple[bool, ...], comparison: _Comparison) -> _Case | None:
        """Plan the proof of `polynomial`, whose variables are nonnegative, and positive where `strict` is true."""
        coefficients = polynomial.coeffs()
        is_leaf = min(coefficients) > 0 and (
            not self._is_goal_strict or _find_strict_term(polynomial.monoms(), strict) is not None
        )
        key = str(polynomial), strict, None if is_leaf else comparison
        if key in self._cases:
            return self._cases[key]
        self._budget.charge_terms(len(coefficients) if is_leaf else _SPLIT_TERMS)
        if is_leaf:
            return self._cases.setdefault(key, _Case(polynomial))
        # The first and the last coefficient are values of the goal near a vertex of the case.
        if comparison.round == _MAX_ROUNDS or len(strict) < 2 or min(coefficients[0], coefficients[-1]) < 0:
            return None
        k, p, forms = comparison.index, comparison.position, polynomial.context().gens()
        old_forms = [
            (*forms[:k], forms[k] + forms[p], *forms[k + 1 :]),
            (*forms[:p], forms[p] + forms[p + 1], *forms[p + 2 : k + 1], forms[p], *forms[k + 1 :]),
        ]
        children = []
        flags, successors = comparison.split_forms(strict, False, False), comparison.list_successors(len(forms))
        for values, child_strict, successor in zip(old_forms, flags, successors, strict=True):
            if (child := self.plan_case(polynomial.compose(*values), child_strict, successor)) is None:
                return None
            children.append(child)
        return self._cases.setdefault(key, _Case(polynomial, comparison, children))


class _Deriver:
    """Derives `goal`, a formula in the variables `names`, in each case."""

    def __init__(self, goal: Formula, names: Sequence[str], budget: _Budget) -> None:
        self._goal, self._names, self._budget = goal, names, budget
        self._proofs: dict[object, tuple[Theorem, dict[tuple[fmpq, ...], str]]] = {}

    def derive_case(self, case: _Case, facts: Sequence[Theorem]) -> Theorem:
        """Derive the goal from `facts`, which assume the signs of the forms of `case`."""
        tables = [fact.conclusion.polynomial.terms for fact in facts]
        columns = {tuple(table.get((name,), fmpq(0)) for table in tables): name for name in self._names}
        key = case, frozenset(columns), tuple(table.get(()) for table in tables)
        if key in self._proofs:
            theorem, earlier = self._proofs[key]
            return rename_theorem(theorem, {name: columns[column] for column, name in earlier.items()})
        self._budget.charge_terms(_SPLIT_TERMS if case.children else len(case.polynomial))
        theorem = self._derive_split(case, facts) if case.children else self._derive_leaf(case.polynomial, facts)
        self._proofs[key] = theorem, columns
        return theorem

    def _derive_split(self, case: _Case, facts: Sequence[Theorem]) -> Theorem:
        assert case.comparison
        excess = facts[case.comparison.index].conclusion.polynomial
        excess -= facts[case.comparison.position].conclusion.polynomial
        sides = assume_polynomial(excess, ">="), assume_polynomial(-excess, ">=")
        first, second = map(self.derive_case, case.children, case.comparison.split_forms(facts, *sides), strict=True)
        second = cut_inequality(second, rules.assume(sides[1].conclusion.left > 0), ">=")
        return rules.cases(first, second, sides[0].conclusion.left)

    def _derive_leaf(self, polynomial: fmpq_mpoly, facts: Sequence[Theorem]) -> Theorem:
        """Write the terms whose exponents have equal parities as one diagonal Gram matrix."""
        terms: dict[Exponents, fmpq] = dict(zip(polynomial.monoms(), polynomial.coeffs(), strict=True))
        strict = [fact.conclusion.relation == ">" for fact in facts]
        positive = _find_strict_term(list(terms), strict) if self._goal.relation == ">" else None
        groups: dict[Exponents, list[Exponents]] = defaultdict(list)
        for exponents in terms:
            groups[() if exponents == positive else tuple(k % 2 for k in exponents)].append(exponents)
        forms, parts = [fact.conclusion.left for fact in facts], []
        for parities, group in groups.items():
            if len(group) == 1:
                parts.append(multiply_theorems([rules.number(terms[group[0]]), *_repeat_items(facts, group[0])]))
                continue
            diagonal = fmpq_mat(len(group), len(group))
            for index, exponents in enumerate(group):
                diagonal[index, index] = terms[exponents]
            basis = [Term("mul", _repeat_items(forms, [k // 2 for k in exponents])) for exponents in group]
            parts.append(multiply_theorems([rules.gram(basis, PsdMatrix(diagonal)), *_repeat_items(facts, parities)]))
        return rules.restate(add_theorems(parts), self._goal)


def _assume_form(form: Polynomial, relation: str) -> Theorem:
    return rules.number(1) if form == ONE else assume_polynomial(form, relation)


def _find_strict_term(monomials: Sequence[Exponents], strict: Sequence[bool]) -> Exponents | None:
    return next((m for m in monomials if all(flag or not k for k, flag in zip(m, strict, strict=True))), None)


def _repeat_items[Item](items: Sequence[Item], counts: Sequence[int]) -> list[Item]:
    return [item for item, count in zip(items, counts, strict=True) for _ in range(count)]
