"""Instances of 'for all v' facts at the vectors, matrices and scalars that occur in a goal."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

from sospf.kernel import (
    Formula,
    Index,
    Polynomial,
    Substitution,
    Symbol,
    Term,
    Theorem,
    as_term,
    iterate_subterms,
    make_delta,
    rules,
)
from sospf.kernel.substitution import Value
from sospf.prover.syntactic_bound import KnownFact, collect_factors

MAX_INSTANCES = 6  # of one fact


def derive_goal_instances(goal: Formula, facts: Sequence[KnownFact], fixed: frozenset[Index]) -> list[Theorem]:
    """Instantiate the symbols that `facts` bind. A value may have free indices in `fixed` only."""
    instances: dict[Formula, Theorem] = {}
    for fact in facts:
        if isinstance(fact, Formula) and fact.symbols:
            choices = [list_family_values(goal, symbol, fixed - set(fact.indices)) for symbol in fact.symbols]
            for values in islice(product(*choices), MAX_INSTANCES):
                theorem = rules.assume(fact, Substitution(dict(zip(fact.symbols, values, strict=True))))
                instances.setdefault(theorem.conclusion, theorem)
    return list(instances.values())


def list_family_values(goal: Formula, symbol: Symbol, fixed: frozenset[Index]) -> list[Value]:
    """Return the distinct values in `goal` that may replace `symbol`."""
    formal = tuple(Index(f"axis{axis}", name) for axis, name in enumerate(symbol.sets))
    values: dict[Polynomial, Value] = {}
    for indices, term in _iterate_families(goal, symbol.sets):
        if term.indices <= fixed.union(indices) and (term.parametric or not symbol.parameter) and not term.rational:
            entry = Substitution(indices=dict(zip(indices, formal, strict=True))).apply_to_term(term)
            swap = Substitution(indices=dict(zip(formal[-2:], formal[:-3:-1], strict=True)))
            if not symbol.symmetric or swap.apply_to_term(entry).expanded == entry.expanded:
                values.setdefault(entry.expanded, (formal, entry))
    for index in sorted(fixed) if len(formal) == 1 else ():  # the unit vectors
        if index.set == formal[0].set:
            values.setdefault(make_delta(index, *formal).expanded, (formal, make_delta(index, *formal)))
    return list(values.values())


def split_nested_sum(term: Term) -> tuple[tuple[Index, ...], Term]:
    """Return the indices of the sums at the top of `term`, outermost first, and their body."""
    indices = []
    while term.op == "sum" and term.data not in indices:
        indices.append(term.data)
        term = term.args[0]
    return tuple(indices), term


def _iterate_families(goal: Formula, sets: tuple[str, ...]) -> Iterator[Value]:
    """Yield the factors of the summands of `goal` that depend on all indices of a sum over `sets`."""
    if not sets:
        yield from (((), as_term(s)) for s in sorted(goal.difference.symbols, key=lambda s: s.name) if not s.sets)
    for term in iterate_subterms([goal.difference]) if sets else ():
        indices, body = split_nested_sum(term)
        if tuple(index.set for index in indices) == sets:
            yield from ((indices, base) for base, _ in collect_factors(body) if base.indices.issuperset(indices))
