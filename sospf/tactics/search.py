"""The search for one step: selects a summand of the goal, and tries the proof methods in order of cost."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import comb

from sospf.kernel import Exponent, Formula, Index, ProofError, Term, Theorem, iterate_subterms, make_inverse, rules
from sospf.prover.syntactic_bound import KnownFact, SignProver, iterate_instances
from sospf.runtime.deadline import DeadlineExceeded, check_deadline, compute_subdeadline

from .abstraction import Abstraction
from .consequences import derive_sum_facts
from .dimension_free.premises import get_formula
from .dimension_free.search import DimensionFreeSearch
from .functions import prove_with_functions
from .goal_instances import derive_goal_instances
from .library.matching import NamedFact, match_form_facts, match_plain_facts
from .notes import record_fact
from .power_rewriting import PowerRewriter, derive_power_facts
from .step import Step
from .sums import iterate_summand_goals, iterate_symmetrized_goals

# Size limits for the search over the atoms of the normal form, and for the SDP that `have` tries.
MAX_ATOM_TERMS = 400
MAX_SDP_SCALARS = 8
MAX_SDP_DEGREE = 12
MAX_SDP_BASIS = 165  # monomials of half the degree: degree 6 in 8 scalars, 8 in 5, or 10 in 4
# The work of the dimension-free search in one step, and between two other methods. A unit is about 10 microseconds.
MAX_STEP_WORK = 150_000
_WORK_SLICE = 15_000
_EARLY_WORK = 60_000  # before the slower SDPs over scalars
_SLOW_SDP_TIME_FRACTION = 0.25
_MAX_QUICK_SDP_SIZE = 300  # monomials of half the degree, times the number of facts


def strip_quantifiers(formula: Formula) -> Formula:
    return Formula(formula.left, formula.relation, formula.right) if formula.quantified else formula


def is_entrywise(hypothesis: Formula) -> bool:
    """Return whether `hypothesis` constrains one symbol entrywise, as N > 0 and p² = p do, and so is implicit."""
    summed = any(term.op == "sum" for term in iterate_subterms([hypothesis.difference]))
    return len(hypothesis.free_symbols) == 1 and not hypothesis.symbols and not summed


class StepSearch:
    """A `goal` and the facts cited for it. The indices in `fixed` are free in the hypotheses, and cannot be summed."""

    def __init__(
        self, goal: Formula, known: Sequence[KnownFact], signs: SignProver, fixed: frozenset[Index], deadline: float
    ) -> None:
        self.deadline = deadline
        self.goal, self.known, self.signs = strip_quantifiers(goal), known, signs
        self.tried: list[str] = []  # one line for each method
        self._library: list[NamedFact] = []
        self._extra_facts: list[Theorem] = []  # standard facts, and instances of 'for all' facts
        self._gram_searches: list[DimensionFreeSearch] = []
        self._has_tried_scalar_sdp = False
        self.rewriter = PowerRewriter(signs)
        self.scope = fixed | goal.difference.indices
        found = [self._make_level(inner, bound) for inner, bound in iterate_summand_goals(self.goal, known, self.scope)]
        self.levels = sorted(found, key=lambda level: level.unused_fact_count)

    def prove_quickly(self) -> Theorem | None:
        return next(filter(None, self.iterate_quick_attempts()), None)

    def iterate_quick_attempts(self) -> Iterator[Theorem | None]:
        """Yield the result of each cheap method, by increasing cost."""
        self.tried.append("signs, and multiples of the facts")
        for method in (_prove_by_sign, _prove_by_multiples, _prove_by_atoms, _prove_by_fractions):
            yield self._try_levels(self.levels, method)
        yield self._try_levels(self.levels[:1], _prove_by_functions)
        enriched = list(self._iterate_enriched_levels())
        yield self._try_levels(enriched, _prove_by_multiples) or self._try_levels(enriched, _prove_by_atoms)
        self.tried.append("an SDP with each sum as a scalar")
        yield self._try_levels(self._iterate_symmetrized_levels(), partial(_prove_by_small_sdp, is_quick=True))
        yield from self._iterate_tensor_attempts()

    def iterate_long_attempts(self, max_work: float) -> Iterator[Theorem | None]:
        """Continue after the quick attempts, until each dimension-free search has used `max_work`."""
        yield from self._iterate_gram_attempts(min(max_work, _EARLY_WORK))
        if not self._has_tried_scalar_sdp:
            self._has_tried_scalar_sdp = True
            yield self._prove_by_slow_sdp()
            yield self._prove_by_antisymmetry() if self.goal.relation == "=" and self._gram_searches else None
        yield from self._iterate_gram_attempts(max_work)

    def prove_beyond_plain(self, deadline: float) -> Theorem | None:
        """Run the whole scalar prover, with its multipliers and case splits, on the goal and the standard facts."""
        self.tried.append("the scalar prover, with each sum as a scalar")
        level = replace(self._add_facts(self._extra_facts), deadline=min(deadline, self.deadline))
        with suppress(DeadlineExceeded, ProofError):  # The rule `density` admits no sum in place of a scalar.
            return self._try_levels([level], lambda level: level.make_step().prove_by_sdp(None, is_plain=False))
        return None

    def prove_by_sdp(self, opaque: Sequence[Term], degree: int | None) -> Theorem | None:
        """Try the SDP with each sum and each term in `opaque` as a scalar, and then the dimension-free SDP."""
        self.tried.append("an SDP with each sum as a scalar")
        levels = self._iterate_symmetrized_levels()
        theorem = self._try_levels(levels, lambda level: level.make_step(opaque=opaque).prove_by_sdp(degree))
        if theorem or not self._has_concrete_exponents():
            return theorem
        theorem = self._start_gram_search(self.goal, []).find_proof(MAX_STEP_WORK)
        return theorem if theorem and (degree is None or theorem.degree <= degree) else None

    def list_cited_names(self, theorem: Theorem) -> list[str]:
        """Return the names of the standard facts that `theorem` uses."""
        conclusions = {step.conclusion for step in theorem.steps() if step.rule in ("restate", "cases", "substitute")}
        return list(dict.fromkeys(name for name, fact in self._library if fact.conclusion in conclusions))

    def _prove_by_slow_sdp(self) -> Theorem | None:
        deadline = compute_subdeadline(_SLOW_SDP_TIME_FRACTION, self.deadline)
        levels = (replace(level, deadline=deadline) for level in self._iterate_symmetrized_levels())
        with suppress(DeadlineExceeded):
            return self._try_levels(levels, partial(_prove_by_small_sdp, is_quick=False))
        check_deadline(self.deadline)
        return None

    def _has_concrete_exponents(self) -> bool:
        formulas = [self.goal, *map(get_formula, self.known)]
        return not any(isinstance(symbol, Exponent) for formula in formulas for symbol in formula.difference.symbols)

    def _iterate_tensor_attempts(self) -> Iterator[Theorem | None]:
        """Try the standard facts and the dimension-free SDP. Facts that need a case split come after a first round."""
        instances = derive_goal_instances(self.goal, self.known, self.scope)
        formulas = [
            self.goal,
            *[formula for formula in map(get_formula, [*self.known, *instances]) if not formula.symbols],
        ]
        plain = self._record_facts(match_plain_facts(formulas, self.signs, self.scope))
        self._extra_facts = [*plain, *instances]
        yield self._prove_from_extra_facts()
        if self._has_concrete_exponents():
            self._gram_searches.append(self._start_gram_search(self.goal, []))
            yield self._gram_searches[0].find_proof(_WORK_SLICE)
        if splits := self._record_facts(match_form_facts(self.goal, self.known, self.scope)):
            self._extra_facts += splits
            yield self._prove_from_extra_facts()
        if self._gram_searches and (plain or splits):
            self._gram_searches.insert(0, self._start_gram_search(self.goal, [*plain, *splits]))

    def _iterate_gram_attempts(self, max_work: float) -> Iterator[Theorem | None]:
        while searches := [s for s in self._gram_searches if not s.is_exhausted and s.budget.used < max_work]:
            search = min(searches, key=lambda search: search.budget.used)
            yield search.find_proof(search.budget.used + _WORK_SLICE)

    def _record_facts(self, facts: Sequence[NamedFact]) -> list[Theorem]:
        self._library += facts
        if facts:
            self.tried.append(f"standard facts: {'; '.join(dict.fromkeys(name for name, _ in facts))}")
        return [
            record_fact(theorem, "cauchy_schwarz", "holder", "pseudo_cauchy_schwarz", "triangle")
            for _, theorem in facts
        ]

    def _add_facts(self, extra: Sequence[Theorem]) -> _Level:
        level = self._make_level(self.goal, ())
        added = [self.rewriter.rewrite_fact(fact) for fact in extra if fact.indices <= self.scope]
        return replace(level, facts=[*level.facts, *added])

    def _prove_from_extra_facts(self) -> Theorem | None:
        levels = [self._add_facts(self._extra_facts)] if self._extra_facts else []
        methods = _prove_by_multiples, _prove_by_atoms, _prove_by_fractions
        return next(filter(None, (self._try_levels(levels, method) for method in methods)), None)

    def _start_gram_search(self, goal: Formula, library: Sequence[Theorem]) -> DimensionFreeSearch:
        """With `library` facts the sums stay opaque, since those facts replace the Gram blocks that would open them."""
        symbols = goal.difference.symbols.union(*[get_formula(fact).free_symbols for fact in self.known])
        implicit = [
            f for f in self.signs.known if isinstance(f, Formula) and is_entrywise(f) and f.free_symbols <= symbols
        ]
        facts = list(dict.fromkeys([*self.known, *implicit, *library]))
        return DimensionFreeSearch(goal, facts, self.scope, self.deadline, self.tried, expand_sums=not library)

    def _prove_by_antisymmetry(self) -> Theorem | None:
        left, right = self.goal.left, self.goal.right
        first = self._start_gram_search(left >= right, []).find_proof(_EARLY_WORK)
        second = first and self._start_gram_search(right >= left, []).find_proof(_EARLY_WORK)
        return rules.restate(rules.antisymmetry(first, second), self.goal) if first and second else None

    def select_diagnostic_step(self, opaque: Sequence[Term] = ()) -> Step:
        """Return the step to report on failure: the outermost that uses the facts or, with no facts, the summand."""
        first, *rest = self.levels
        return (rest[0] if rest and not self.known else first).make_step(opaque=opaque)

    def _make_level(self, goal: Formula, bound: tuple[Index, ...]) -> _Level:
        found = [list(iterate_instances(fact, self.scope.union(bound))) for fact in self.known]
        facts = [self.rewriter.rewrite_fact(theorem) for theorems in found for theorem in theorems]
        canonical, equation = self.rewriter.rewrite_goal(goal)
        return _Level(canonical, bound, facts, found.count([]), self.signs, self.deadline, equation)

    def _iterate_enriched_levels(self) -> Iterator[_Level]:
        for inner, bound in iterate_summand_goals(self.goal, self.known, self.scope, split_powers=True):
            level, scope = self._make_level(inner, bound), self.scope.union(bound)
            implicit = derive_sum_facts(level.goal, self.known, self.signs, scope)
            implicit += derive_power_facts([level.goal, *[fact.conclusion for fact in level.facts]], self.signs, scope)
            if implicit:
                yield replace(level, facts=[*level.facts, *implicit])

    def _iterate_symmetrized_levels(self) -> Iterator[_Level]:
        yield from self.levels
        for level in self.levels:
            for inner, pair in iterate_symmetrized_goals(level.goal, self.scope.union(level.bound)):
                if level.equation is None:
                    yield self._make_level(inner, (*pair, *level.bound))

    def _try_levels(self, candidates: Iterable[_Level], method: Callable[[_Level], Theorem | None]) -> Theorem | None:
        for level in candidates:
            check_deadline(self.deadline)
            if (theorem := method(level)) is not None:
                theorem = theorem if level.equation is None else rules.add(theorem, level.equation)
                total = reduce(rules.sum_over, level.bound, theorem)
                return total if total.conclusion is self.goal else rules.restate(total, self.goal)
        return None


@dataclass(frozen=True, eq=False)
class _Level:
    """The goal or one of its summands, with the instances of the facts whose indices are in scope at that depth."""

    goal: Formula
    bound: tuple[Index, ...]  # the summation indices, innermost first
    facts: list[Theorem]
    unused_fact_count: int  # the number of cited facts with no instance at this level
    signs: SignProver
    deadline: float
    equation: Theorem | None = None  # the goal as written, minus `goal`, is 0; None if their normal forms are equal

    def make_step(self, use_atoms: bool = False, opaque: Iterable[Term] = ()) -> Step:
        return Step(self.goal, self.facts, self.signs, Abstraction(use_atoms, opaque), self.deadline)


def _prove_by_sign(level: _Level) -> Theorem | None:
    """Prove a goal that is an identity, has the normal form of a fact, or is syntactically nonnegative."""
    goal = level.goal
    sign = level.signs.derive_sign(goal.difference) if goal.polynomial else rules.number(0)
    for theorem in (*level.facts, *filter(None, [sign])):
        if theorem.conclusion.polynomial == goal.polynomial and goal.relation in (">=", theorem.conclusion.relation):
            return theorem
    return None


def _prove_by_multiples(level: _Level) -> Theorem | None:
    return level.make_step().prove_by_multiples()


def _prove_by_atoms(level: _Level) -> Theorem | None:
    formulas = [level.goal, *[fact.conclusion for fact in level.facts]]
    small = sum(len(formula.polynomial.terms) for formula in formulas) <= MAX_ATOM_TERMS
    return level.make_step(use_atoms=True).prove_by_multiples() if small else None


def _prove_by_fractions(level: _Level) -> Theorem | None:
    """As `_prove_by_multiples`, but facts may also be divided by positive parameters."""
    step = level.make_step()
    definitions = step.abstraction.definitions
    positive = [definitions[x] for x, sign in step.nonnegative.items() if sign.conclusion.relation == ">"]
    divisors = [term for term in positive if term.parametric and not term.indices and term.op != "inverse"]
    return level.make_step(opaque=map(make_inverse, divisors)).prove_by_multiples() if divisors else None


def _prove_by_functions(level: _Level) -> Theorem | None:
    return prove_with_functions(level.goal, level.facts, level.signs, level.deadline)


def _prove_by_small_sdp(level: _Level, is_quick: bool) -> Theorem | None:
    """Try the SDP if it is small, and if `is_quick` agrees with whether it has few facts and a low degree."""
    step = level.make_step()
    scalars, degree = len(step.abstraction.definitions), step.target.degree
    if (
        scalars > MAX_SDP_SCALARS
        or degree > MAX_SDP_DEGREE
        or comb(scalars + (degree + 1) // 2, scalars) > MAX_SDP_BASIS
    ):
        return None
    facts = [step.abstract_fact(fact) for fact in (*step.facts, *step.identities)]
    half = (max([degree, *[fact.degree for fact in facts]]) + 1) // 2 + bool(facts or step.nonnegative)
    size = comb(scalars + half, scalars) * (1 + len(facts) + len(step.nonnegative))
    return step.prove_by_sdp(None) if (size <= _MAX_QUICK_SDP_SIZE) == is_quick else None
