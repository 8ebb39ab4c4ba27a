"""Search small sizes for an exact point that satisfies the hypotheses of a tensor statement and violates its goal."""

import math
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations, islice, permutations, product
from math import prod

from flint import fmpq

from sospf.kernel import (
    Counterexample,
    Formula,
    Index,
    InputError,
    LimitError,
    Polynomial,
    ProofError,
    Statement,
    Substitution,
    Symbol,
    iterate_subterms,
)
from sospf.language.functions import get_relation, match_conditional

from .abstraction import Abstraction
from .case_enumeration import iterate_cases
from .dimension_free.monomials import polynomial_to_term
from .instantiate import SymbolicPointModel, certify_counterexample
from .search import strip_quantifiers

MAX_SIZE = 4
_MAX_SIZE_CHOICES = 16
_EMPTY_SET_WEIGHT = 20  # Empty sets come last, since their counterexamples say the least.
_MAX_TERMS = 2_000
_MAX_MINOR_SIZE = 3
_MAX_INSTANTIATION_ROUNDS = 6
_SLICE_SECONDS = 0.02
_WITNESS_SECONDS = 0.1  # For a value of v at which a 'for all v' fails at a candidate point.
_OBLIGATION_SECONDS = 5.0  # For proving the 'for all' hypotheses at a candidate point.

type Values = dict[str, fmpq]
type Search[Result] = Generator[None, None, Result | None]  # Yields after each slice of time.


class SmallModelSearch:
    """Interleaves the searches at several sizes of the sets of `statement`. Smaller sizes get more of the time."""

    def __init__(self, statement: Statement, deadline: float) -> None:
        self.statement, self.deadline, self.seconds = statement, deadline, 0.0
        formulas = [statement.goal, *statement.formulas]
        terms = list(iterate_subterms(formula.difference for formula in formulas))
        indices = [index for term in terms for index in (*term.indices, *[term.data] * (term.op == "sum"))]
        sets = sorted(
            {index.set for index in (*indices, *[index for formula in formulas for index in formula.indices])}
        )
        choices = sorted(islice(product(range(1, MAX_SIZE + 1), repeat=len(sets)), 4096), key=lambda c: (prod(c), c))
        self._sizes = [dict(zip(sets, choice, strict=True)) for choice in choices[:_MAX_SIZE_CHOICES]]
        occupied = {index.set for index in (*statement.indices, *statement.goal.indices)}
        if not occupied.issuperset(sets):
            self._sizes.append({name: int(name in occupied) for name in sets})
        self._searches = {position: self._search_sizes(sizes) for position, sizes in enumerate(self._sizes)}
        self._spent_seconds = dict.fromkeys(self._searches, 0.0)

    @property
    def is_exhausted(self) -> bool:
        return not self._searches

    def list_searched_sizes(self) -> list[dict[str, int]]:
        return [self._sizes[position] for position, seconds in self._spent_seconds.items() if seconds]

    def search_within(self, budget_seconds: float) -> Counterexample | None:
        """Resume the search while its total time is below `budget_seconds`."""
        while self._searches and self.seconds < budget_seconds and (start := time.monotonic()) < self.deadline:
            position = min(self._searches, key=self._compute_priority)
            try:
                next(self._searches[position])
            except StopIteration as stop:
                del self._searches[position]
                if stop.value is not None:
                    return stop.value
            finally:
                self._spent_seconds[position] += time.monotonic() - start
                self.seconds += time.monotonic() - start
        return None

    def _compute_priority(self, position: int) -> float:
        weight = prod(self._sizes[position].values()) or _EMPTY_SET_WEIGHT
        return (self._spent_seconds[position] + _SLICE_SECONDS) * weight

    def _search_sizes(self, sizes: dict[str, int]) -> Search[Counterexample]:
        # Too large to ground, or a 'for all' hypothesis is not proved at the point.
        with suppress(InputError, LimitError, ProofError):
            hypotheses, goal, positions = ground_statement(self.statement, sizes)
            if (values := (yield from _find_candidate(hypotheses, goal, self.deadline))) is not None:
                deadline = min(self.deadline, time.monotonic() + _OBLIGATION_SECONDS)
                free = {index: positions[index] for index in self.statement.indices}
                return certify_counterexample(self.statement, values, sizes, free, deadline)
        return None


def format_sizes(sizes: Mapping[str, int]) -> str:
    """Return text such as " at |d| = 1, |n| = 2", which is empty if there are no `sizes`."""
    return " at " * bool(sizes) + ", ".join(f"|{name}| = {size}" for name, size in sizes.items())


def ground_statement(statement: Statement, sizes: Mapping[str, int]) -> tuple[list[Formula], Formula, dict[Index, int]]:
    """Write out the hypotheses and the goal at `sizes`. The goal's indices get distinct positions where possible."""
    model, scope = SymbolicPointModel(sizes, {}), sorted({*statement.indices, *statement.goal.indices})
    positions = {index: number % sizes[index.set] for number, index in enumerate(scope)}
    formulas = [*statement.formulas, strip_quantifiers(statement.goal)]
    *hypotheses, goal = [instance for formula in formulas for instance in model.ground_formula(formula, positions)]
    return hypotheses, goal, positions


def find_candidate_within(
    hypotheses: Sequence[Formula], goal: Formula, deadline: float, max_seconds: float
) -> Values | None:
    """Run `_find_candidate` to its end, with `max_seconds` for each round."""
    search = _find_candidate(hypotheses, goal, deadline, max_seconds)
    try:
        while time.monotonic() < deadline:
            next(search)
    except StopIteration as stop:
        return stop.value
    return None


def _find_candidate(
    hypotheses: Sequence[Formula], goal: Formula, deadline: float, max_seconds: float = math.inf
) -> Search[Values]:
    """Find values of the free scalars that violate `goal`, and at which no instance of a hypothesis was found to fail.

    Each round adds the instances of 'for all' hypotheses that reject the previous candidate.
    """
    universal = [hypothesis for hypothesis in hypotheses if hypothesis.symbols]
    instances = [hypothesis for hypothesis in hypotheses if not hypothesis.symbols]
    instances += [condition for hypothesis in universal for condition in _iterate_necessary_conditions(hypothesis)]
    free_names = {symbol.name for formula in (*hypotheses, goal) for symbol in formula.free_symbols}
    for _ in range(_MAX_INSTANTIATION_ROUNDS):
        if (found := (yield from _find_violating_point(instances, goal, deadline, max_seconds))) is None:
            return None
        values, instance_count = dict.fromkeys(free_names, fmpq(0)) | found, len(instances)
        for hypothesis in universal:
            obligation = _substitute_values(hypothesis, values, hypothesis.free_symbols)
            conditions = []
            if (parts := match_conditional(obligation)) is not None:
                conditions, obligation = [get_relation(parts[0])], parts[1]
            witness = yield from _find_violating_point(conditions, obligation, deadline, _WITNESS_SECONDS)
            if witness is not None:
                instances.append(_substitute_values(hypothesis, witness, hypothesis.symbols))
        if len(instances) == instance_count:
            return values
    return None


def _iterate_necessary_conditions(hypothesis: Formula) -> Iterator[Formula]:
    """Yield the small principal minors of a quadratic form, and for any other 'for all' its values at unit vectors."""
    position_of = {str(symbol[()].expanded.variables[0]): k for k, symbol in enumerate(hypothesis.symbols)}
    entries: dict[tuple[int, ...], Polynomial] = {}
    for monomial, value in hypothesis.polynomial.terms.items():
        key = tuple(sorted(position_of[atom] for atom in monomial if atom in position_of))
        rest = Polynomial({tuple(atom for atom in monomial if atom not in position_of): value / max(len(set(key)), 1)})
        entries[key] = rest + entries.get(key, 0)
    if hypothesis.relation != ">=" or any(len(key) != 2 for key in entries):
        yield from (_substitute_values(hypothesis, {s.name: fmpq(1)}, hypothesis.symbols) for s in hypothesis.symbols)
        return
    count = len(position_of)
    for size in range(1, (_MAX_MINOR_SIZE if count <= _MAX_MINOR_SIZE else 2) + 1):
        for rows in combinations(range(count), size):
            products = [
                prod(
                    (entries.get((min(pair), max(pair)), Polynomial({})) for pair in zip(rows, columns, strict=True)),
                    start=Polynomial.from_constant((-1) ** sum(a > b for a, b in combinations(columns, 2))),
                )
                for columns in permutations(rows)
            ]
            yield polynomial_to_term(Polynomial.from_sum(products)) >= 0


def _substitute_values(formula: Formula, values: Mapping[str, fmpq], symbols: Iterable[Symbol]) -> Formula:
    """The body of `formula` with numbers for `symbols`. One that `values` lacks is 0."""
    substitution = Substitution({symbol: values.get(symbol.name, 0) for symbol in symbols})
    return substitution.apply_to_formula(strip_quantifiers(formula))


def _find_violating_point(
    hypotheses: Sequence[Formula], goal: Formula, deadline: float, max_seconds: float
) -> Search[Values]:
    from sospf.prover.refutation.counterexamples import Refuter

    if sum(len(formula.polynomial.terms) for formula in (*hypotheses, goal)) > _MAX_TERMS:
        return None
    scalars = Abstraction(use_atoms=True)
    *given, last = map(scalars.abstract_formula, (*hypotheses, goal))
    reciprocals = [term for term in scalars.definitions.values() if term.op == "inverse"]
    statement = Statement([*given, *[scalars.abstract_formula(term * term.args[0] == 1) for term in reciprocals]], last)
    pending = deque((case, Refuter(case.statement, case.statement, deadline)) for case in iterate_cases(statement))
    budgets = dict.fromkeys([refuter for _, refuter in pending], 0.0)
    while pending:
        case, refuter = pending.popleft()
        budgets[refuter] = max(budgets[refuter], refuter.seconds) + _SLICE_SECONDS
        if isinstance(found := refuter.search_within(budgets[refuter]), Counterexample):
            values = {symbol.name: fmpq(0) for formula in (*hypotheses, goal) for symbol in formula.free_symbols}
            entries = {x: term for x, term in scalars.definitions.items() if term.op in ("symbol", "polynomial")}
            point = case.complete_point(found.values)
            return values | {
                symbol.name: point[x] for x, term in entries.items() if x in point for symbol in term.symbols
            }
        if not refuter.is_exhausted and sum(budgets.values()) < max_seconds:
            pending.append((case, refuter))
        yield
    return None
