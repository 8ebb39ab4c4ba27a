"""The dimension-free search: ansatzes of increasing size, on the statement and on its generalizations."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import isqrt

import numpy as np

from sospf.kernel import Expectation, Formula, Index, LimitError, Monomial, ProofError, Theorem, iterate_subterms, rules
from sospf.prover.syntactic_bound import KnownFact
from sospf.rounding.derivation import multiply_theorems

from ..goal_instances import derive_goal_instances
from .ansatz import Ansatz, Effort, WorkBudget
from .denominators import find_clearing
from .generalization import Generalization
from .grading import Grading
from .monomials import collect_free_indices, flatten_monomial, is_parametric, polynomial_to_term
from .premises import Instance, Scope, get_formula
from .solving import Identity, Target

_EFFORTS = (
    Effort(1, 1, 0),
    Effort(2, 1, 0),
    Effort(4, 1, 0),
    Effort(2, 1, 2),
    Effort(8, 1, 1),
    Effort(2, 2, 1),
    Effort(4, 2, 2),
)
_MAX_ROUNDS = 4
_MIN_SOLVE_INTERVAL = 10_000
_MAX_TERMS = 600  # of the goal and the facts, expanded
_MAX_MULTIPLIERS = 12
_MAX_GENERALIZED_SETS = 3
_DENOMINATOR_EXPONENTS = range(2, 16)

type Search = Generator[None, None, Theorem | None]  # Yields between units of work.


@dataclass
class _Task:
    """A search, and the work that it has used. Its share of the work is proportional to 1/`cost`."""

    search: Search
    cost: int
    work: int = 0


class DimensionFreeSearch:
    """Searches for a proof of `goal` from `facts` that holds at all sizes. The indices in `fixed` are not summed.

    Each SDP appends a line to `tried`. Unless `expand_sums` is true, every sum is opaque.
    """

    def __init__(
        self,
        goal: Formula,
        facts: Sequence[KnownFact],
        fixed: frozenset[Index],
        deadline: float,
        tried: list[str],
        expand_sums: bool = True,
    ) -> None:
        self.budget, self.fixed, self.tried = WorkBudget(deadline), fixed, tried
        facts = [*facts, *derive_goal_instances(goal, facts, fixed)]
        self._tasks: list[_Task] = []
        terms = list(iterate_subterms(formula.difference for formula in (goal, *map(get_formula, facts))))
        sets = sorted({term.data.set for term in terms if term.op == "sum"})
        for chosen in dict.fromkeys([tuple(sets), *[(name,) for name in sets[: _MAX_GENERALIZED_SETS * expand_sums]]]):
            general = Generalization(goal, facts, chosen, fixed)
            if not general.is_trivial:
                description = f"sums over {', '.join(chosen)} as scalars" if chosen else "each Ẽ as a scalar"
                self._add_tasks(general.goal, general.facts, description, general.restore_theorem)
        if expand_sums or not self._tasks:
            self._add_tasks(goal, facts, "all sums expanded", lambda theorem: theorem)

    @property
    def is_exhausted(self) -> bool:
        return not self._tasks

    @np.errstate(all="ignore")  # Floats only propose candidates, so an overflow can only fail the attempt.
    def find_proof(self, max_work: float) -> Theorem | None:
        """Interleave the ansatzes until one succeeds or the total work reaches `max_work`. A later call resumes."""
        while self._tasks and self.budget.used < max_work:
            task, start = min(self._tasks, key=lambda task: (task.work + 300) * task.cost), self.budget.used
            try:
                next(task.search)
            except StopIteration as stop:
                self._tasks.remove(task)
                if stop.value is not None:
                    return stop.value
            except LimitError:
                self._tasks.remove(task)
            task.work += self.budget.used - start
        return None

    def _add_tasks(
        self, goal: Formula, facts: Sequence[KnownFact], description: str, restore: Callable[[Theorem], Theorem]
    ) -> None:
        term_count = sum(len(formula.polynomial.terms) for formula in (goal, *map(get_formula, facts)))
        if term_count > _MAX_TERMS:
            return
        problem = _Problem(goal, facts, self.fixed)
        for (level, effort), targets in product(enumerate(problem.list_efforts()), problem.target_groups):
            search = self._search_ansatz(problem, targets, effort, description, restore)
            self._tasks.append(_Task(search, (1 + level) ** 2 * isqrt(term_count)))

    def _search_ansatz(
        self,
        problem: _Problem,
        targets: Sequence[Target],
        effort: Effort,
        description: str,
        restore: Callable[[Theorem], Theorem],
    ) -> Search:
        ansatz = Ansatz([target.polynomial for target in targets], problem.scopes, problem.grading, effort, self.budget)
        column_count, next_work, work = 0, _MIN_SOLVE_INTERVAL, 0
        monomials: list[Monomial] = []
        for _ in range(_MAX_ROUNDS):
            frontier, ansatz.frontier = sorted(ansatz.frontier, key=lambda m: len(flatten_monomial(m)[0])), []
            monomials += frontier
            for monomial in frontier:
                start = self.budget.used
                ansatz.expand_monomial(monomial, equations_only=problem.goal.relation == "=")
                work += self.budget.used - start
                # Solve after each round, and within a long round whenever the work has doubled.
                if monomial is frontier[-1] or work > next_work:
                    next_work = 2 * work + _MIN_SOLVE_INTERVAL
                    identity = Identity(ansatz, targets, problem.list_slacks(monomials))
                    if identity.is_feasible and identity.column_count > column_count:
                        column_count = identity.column_count
                        if theorem := self._solve_identity(problem, identity, description):
                            return restore(theorem)
                yield
        return None

    def _solve_identity(self, problem: _Problem, identity: Identity, description: str) -> Theorem | None:
        solution, theorem = identity.solve_exactly(), None
        outcome = "proved" if solution else "infeasible"
        try:
            if solution:
                theorem = problem.restore_theorem(identity.derive_goal(solution, problem.goal))
        except ProofError as error:
            if len(problem.scopes) == 1:
                raise
            outcome = f"solved, but not within the degree of Ẽ ({error})"
        sizes = [len(block.numbers) for block in identity.blocks]
        description += ", with a denominator" * any(target.positive.rule != "number" for target in identity.targets)
        self.tried.append(
            f"dimension-free SDP, {description} (blocks: {len(sizes)}, largest: {max(sizes, default=0)}): {outcome}"
        )
        return theorem


class _Problem:
    """A goal with its denominators cleared, its scopes, and the multiples of it that an identity may match."""

    def __init__(self, goal: Formula, facts: Sequence[KnownFact], fixed: frozenset[Index]) -> None:
        terms = iterate_subterms(formula.difference for formula in (goal, *map(get_formula, facts)))
        expectations: list[Expectation] = list({term.data: None for term in terms if term.op == "expect"})
        inner = {
            E: Scope([*facts, *E.system, *derive_goal_instances(goal, E.system, fixed)], fixed, E) for E in expectations
        }
        self.scope = Scope(facts, fixed, moments={E: scope.reducer for E, scope in inner.items()})
        self.scopes = [self.scope, *inner.values()]
        self._clearings = []
        while clearing := find_clearing(goal.polynomial, self.scope.signs):
            self._clearings.append((clearing, goal))
            goal = Formula(polynomial_to_term(clearing.cleared), goal.relation, 0)
        self.goal = goal
        target = Target(rules.number(1), self.scope.reducer.reduce_polynomial(goal.polynomial))
        polynomials = [premise.polynomial for scope in self.scopes for premise in scope.premises]
        self.grading = Grading(
            [target.polynomial, *polynomials], lambda atom: any(s.reducer.is_boolean(atom) for s in self.scopes)
        )
        multiples = [
            Target(positive, self.scope.reducer.reduce_polynomial(positive.conclusion.polynomial * target.polynomial))
            for positive in self._list_denominators(target)
        ]
        self.target_groups = [[target], [target, *multiples]] if multiples else [[target]]

    def list_efforts(self) -> list[Effort]:
        """Return the efforts that differ on this problem."""
        has_premises = any(scope.equations or scope.inequalities or scope.forms for scope in self.scopes)
        has_booleans = any(scope.boolean_symbols for scope in self.scopes)
        formulas = [self.goal, *[get_formula(premise.fact) for scope in self.scopes for premise in scope.premises]]
        sum_count = max(
            (len(flatten_monomial(m)[0]) for formula in formulas for m in formula.polynomial.terms), default=0
        )
        efforts = [
            Effort(
                min(effort.label_count, 2 * sum_count),
                effort.premise_count if has_premises or has_booleans else 1,
                effort.extra_degree * has_premises,
            )
            for effort in _EFFORTS
        ]
        return list(dict.fromkeys(efforts))

    def list_slacks(self, monomials: Sequence[Monomial]) -> list[Theorem]:
        """For a strict goal, return the strict theorems of which a proof must use one."""
        if self.goal.relation != ">":
            return []
        products = dict.fromkeys([(), *map(self._extract_positive_factors, monomials)])
        strict = [[], *[[theorem] for theorem in self._iterate_strict_premises()]]
        return [multiply_theorems([*self._derive_signs(atoms), *rest]) for atoms, rest in product(products, strict)]

    def restore_theorem(self, theorem: Theorem) -> Theorem:
        """Divide by the cleared denominators."""
        for clearing, goal in reversed(self._clearings):
            theorem = rules.divide(rules.add(theorem, clearing.equation), clearing.positive, goal)
        return theorem

    def _iterate_strict_premises(self) -> Iterator[Theorem]:
        for instance in self.scope.iterate_instances(self.scope.inequalities, ()):
            if self.scope.premises[instance.number].relation == ">":
                yield self.scope.derive_instance(instance)

    def _find_strict_sign(self, atom: str) -> Instance | None:
        sign = None if collect_free_indices([atom]) - self.scope.fixed else self.scope.find_sign(atom)
        return sign if sign and self.scope.premises[sign.number].relation == ">" else None

    def _extract_positive_factors(self, monomial: Monomial) -> Monomial:
        return tuple(atom for atom in monomial if self._find_strict_sign(atom))

    def _derive_signs(self, monomial: Monomial) -> list[Theorem]:
        return [self.scope.derive_instance(sign) for sign in map(self._find_strict_sign, monomial) if sign]

    def _list_denominators(self, target: Target) -> list[Theorem]:
        """Return positive multipliers of the goal: the signed factors that a term of a premise has, and it lacks."""
        premises = [
            scope.premises[k] for scope in self.scopes for k in (*scope.equations, *scope.inequalities, *scope.forms)
        ]
        needed = {self._extract_positive_factors(m) for premise in premises for m in premise.polynomial.terms}
        present = {self._extract_positive_factors(monomial) for monomial in target.polynomial.terms}
        ratios = {tuple(sorted((Counter(a) - Counter(b)).elements())) for a, b in product(needed, present)}
        # A power of a ratio also counts if it raises the goal to the grade of a premise.
        grades = {self.grading.compute_grade(monomial) for premise in premises for monomial in premise.polynomial.terms}
        powers = [
            tuple(sorted(ratio * k))
            for ratio in ratios
            if self.grading.compute_grade(ratio)
            for k in _DENOMINATOR_EXPONENTS
        ]
        lowest = min(target.polynomial.terms, default=())
        ratios.update(power for power in powers if self.grading.compute_grade(power + lowest) in grades)
        ordered = sorted(ratios - {()}, key=lambda ratio: (not is_parametric(ratio), len(ratio), ratio))
        products = [multiply_theorems(self._derive_signs(ratio)) for ratio in ordered]
        return [*products, *[t for t in self._iterate_strict_premises() if t.parametric]][:_MAX_MULTIPLIERS]
