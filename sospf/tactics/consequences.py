"""Implicit facts about the sums in a goal, which the author of a proof need not cite."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sospf.kernel import (
    Atom,
    Formula,
    Index,
    Monomial,
    Polynomial,
    Substitution,
    Term,
    Theorem,
    iterate_subterms,
    make_delta,
    rules,
)
from sospf.language.tensors import create_fresh_indices
from sospf.language.term_printer import normal_form_to_term
from sospf.prover.syntactic_bound import KnownFact, SignProver, iterate_instances


def derive_sum_facts(
    goal: Formula, known: Sequence[KnownFact], signs: SignProver, scope: frozenset[Index]
) -> list[Theorem]:
    """For each sum in `goal`, derive that it bounds its summands, and the equations that `known` implies for it."""
    theorems: list[Theorem] = []
    for total in iterate_subterms([goal.difference]):
        if total.op == "sum" and total.indices <= scope:
            (index,) = create_fresh_indices([total.data.set], [taken.name for taken in scope])
            body = Substitution(indices={total.data: index}).apply_to_term(total.args[0])
            theorems += _derive_summand_bounds(body, index, signs, scope)
            theorems += _derive_summed_equations(body, index, known, scope)
    return list({theorem.conclusion: theorem for theorem in theorems}.values())


def _derive_summand_bounds(body: Term, index: Index, signs: SignProver, scope: frozenset[Index]) -> Iterator[Theorem]:
    """Derive f_i ≤ Σ_j f_j for f = `body`, if f is syntactically nonnegative."""
    for chosen in sorted(scope):
        if chosen.set == index.set and (others := signs.derive_sign((1 - make_delta(chosen, index)) * body)):
            term = Substitution(indices={index: chosen}).apply_to_term(body)
            yield rules.restate(rules.sum_over(others, index), term <= Term("sum", [body], index))


def _derive_summed_equations(
    body: Term, index: Index, known: Sequence[KnownFact], scope: frozenset[Index]
) -> Iterator[Theorem]:
    """From e_a = 0 for all a, Σ_a m_a·e_a = 0, for each monomial m that turns a part of e into a part of the body."""
    targets = [_count_atoms_with_index(index, monomial) for monomial in body.expanded.terms]
    for equation in (instance for fact in known for instance in iterate_instances(fact, scope | {index})):
        if equation.conclusion.relation == "=" and index in equation.conclusion.free_indices:
            parts = [_count_atoms_with_index(index, monomial) for monomial in equation.conclusion.polynomial.terms]
            ratios = {tuple(sorted((target - p).elements())) for target in targets for p in parts if p <= target}
            for ratio in sorted(ratios):
                yield rules.sum_over(rules.scale(equation, normal_form_to_term(Polynomial({ratio: 1}))), index)


def _count_atoms_with_index(index: Index, monomial: Monomial) -> Counter[str]:
    return Counter(atom for atom in monomial if isinstance(atom, Atom) and index in atom.free)
