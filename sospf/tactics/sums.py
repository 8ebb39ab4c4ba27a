"""Reduce a goal to its summand: to prove Σ_i f ≥ Σ_i g, prove f ≥ g."""

from collections.abc import Iterator, Sequence

from sospf.kernel import Formula, Index, Substitution, Term, Theorem, iterate_subterms, summation
from sospf.language.tensors import create_fresh_indices
from sospf.prover.syntactic_bound import KnownFact

MAX_NESTING = 4


def iterate_summand_goals(
    goal: Formula, facts: Sequence[KnownFact], scope: frozenset[Index], split_powers: bool = False
) -> Iterator[tuple[Formula, tuple[Index, ...]]]:
    """Yield `goal` and then its nested summands, each with its summation indices, innermost first.

    If `split_powers` is true, (Σf)^k counts as the sum of f·(Σf)^(k−1).
    """
    bound: tuple[Index, ...] = ()
    yield goal, bound
    while len(bound) < MAX_NESTING and goal.relation != ">":
        for index in _iterate_candidate_indices(goal, facts, {*bound, *scope}):
            if (inside := _extract_summand(goal.difference, index, split_powers)) is not None:
                goal, bound = Formula(inside, goal.relation, 0), (index, *bound)
                yield goal, bound
                break
        else:
            return


def iterate_symmetrized_goals(goal: Formula, scope: frozenset[Index]) -> Iterator[tuple[Formula, tuple[Index, ...]]]:
    """For a goal Σ_i Σ_j f(i, j), the summand (f(i, j) + f(j, i))/2. It is a square in Lagrange's identity."""
    sets = dict.fromkeys(term.data.set for term in iterate_subterms([goal.difference]) if term.op == "sum")
    for set_name in sets if goal.relation == ">=" else ():
        first, second = create_fresh_indices([set_name, set_name], [index.name for index in scope])
        outer = _extract_summand(goal.difference, first, split_powers=True)
        if outer is not None and (inner := _extract_summand(outer, second, split_powers=True)) is not None:
            swapped = Substitution(indices={first: second, second: first}).apply_to_term(inner)
            yield (inner + swapped) / 2 >= 0, (second, first)


def _iterate_candidate_indices(goal: Formula, facts: Sequence[KnownFact], scope: set[Index]) -> Iterator[Index]:
    """Yield the indices that occur in `facts`, and then those that `goal` sums over."""
    used_names = {index.name for index in scope}
    free = sorted(index for fact in facts if isinstance(fact, Theorem) for index in fact.indices)
    sets = {index.set for index in scope}
    quantified = [index for fact in facts if isinstance(fact, Formula) for index in fact.indices]
    yield from (index for index in free if index.name not in used_names)
    for index in (*[index for index in quantified if index.set not in sets], *_iterate_sum_indices(goal.difference)):
        yield create_fresh_indices([index.set], used_names)[0] if index.name in used_names else index


def _iterate_sum_indices(term: Term) -> Iterator[Index]:
    if term.op == "sum":
        yield term.data
    elif term.op in ("add", "mul"):
        for part in term.args:
            yield from _iterate_sum_indices(part)


def _extract_summand(term: Term, index: Index, split_powers: bool = False) -> Term | None:
    """Return f with `term` = Σ_index f, or None. `index` must not be free in `term`."""
    if term.op == "sum":
        body, bound = term.args[0], term.data
        if bound.set == index.set:
            return Substitution(indices={bound: index}).apply_to_term(body)
        if bound.name == index.name:
            (bound,) = create_fresh_indices([bound.set], [other.name for other in (index, *body.indices)])
            body = Substitution(indices={term.data: bound}).apply_to_term(body)
        return None if (inside := _extract_summand(body, index, split_powers)) is None else summation(bound, inside)
    if term.op == "add":
        parts = [summand for arg in term.args if (summand := _extract_summand(arg, index, split_powers)) is not None]
        return Term("add", parts) if len(parts) == len(term.args) else None
    if term.op == "mul":
        # Prefer a factor that sums over `index` itself.
        for position in sorted(range(len(term.args)), key=lambda k: index not in _iterate_sum_indices(term.args[k])):
            if (inside := _extract_summand(term.args[position], index, split_powers)) is not None:
                return Term("mul", (*term.args[:position], inside, *term.args[position + 1 :]))
    if term.op == "power" and (term.data == 1 or (split_powers and term.data)):
        inside = _extract_summand(term.args[0], index, split_powers)
        return inside if inside is None or term.data == 1 else inside * term.args[0] ** (term.data - 1)
    return term if not term.symbols and not term.expanded else None
