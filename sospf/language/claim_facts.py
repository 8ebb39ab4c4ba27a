"""Facts about checked claims that every output format reports. They are derived here, and never stored in a file."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq

from sospf.kernel import Counterexample, Formula, Index, Proof, Symbol, Theorem, format_entry_name, iterate_subterms
from sospf.kernel.degrees import Degree, get_slopes, make_degree
from sospf.kernel.rules import satisfies_relation

INFEASIBILITY_WARNING = "The hypotheses clash: no point meets them all, so they prove anything."


class Witness(NamedTuple):
    """The part of a counterexample's data that its statement refers to."""

    values: dict[str, fmpq]
    sizes: dict[str, int]
    positions: dict[Index, int]


def collect_index_sets(formulas: Sequence[Formula]) -> list[str]:
    sets = {name for f in formulas for symbol in (*f.symbols, *f.free_symbols) for name in symbol.sets}
    sets.update(index.set for formula in formulas for index in (*formula.indices, *formula.free_indices))
    subterms = iterate_subterms(formula.difference for formula in formulas)
    sets.update(term.data.set for term in subterms if term.op == "sum")
    return sorted(sets)


def extract_witness(claim: Counterexample) -> Witness:
    """Return the data of `claim` that the kernel checked. Format 1 allows further data, which must not be shown."""
    statement = claim.statement
    # The variables of the goal's 'for all' take values, and those of a hypothesis's do not.
    symbols = statement.goal.difference.symbols.union(
        *[formula.free_symbols for formula in statement.formulas],
        *[hypothesis.indeterminates for hypothesis in statement.hypotheses if not isinstance(hypothesis, Formula)],
    )
    scalars = {symbol.name for symbol in symbols if not symbol.sets}
    families = {symbol.name: symbol for symbol in symbols if symbol.sets}
    sets = {*collect_index_sets([*statement.formulas, statement.goal]), *(name for s in symbols for name in s.sets)}

    def is_entry(name: str) -> bool:
        stem, _, digits = name.partition("[")
        return bool(digits) and stem in families and _is_entry_of(families[stem], name, claim)

    return Witness(
        {name: value for name, value in claim.values.items() if name in scalars or is_entry(name)},
        {name: size for name, size in claim.sizes.items() if name in sets},
        {index: position for index, position in claim.positions.items() if index in statement.indices},
    )


def _is_entry_of(family: Symbol, name: str, claim: Counterexample) -> bool:
    """Whether `name` is the kernel's spelling of an entry of `family` within `claim.sizes`."""
    position = [int(digits) for digits in name[len(family.name) + 1 : -1].split(",")]
    return (
        len(position) == len(family.sets)
        and all(index < claim.sizes.get(axis, 0) for index, axis in zip(position, family.sets, strict=True))
        and format_entry_name(family, position) == name
    )


def compute_claim_degree(claim: Proof) -> Degree:
    """Return the degree of the proof, with each exponent that the statement does not have at its minimum.

    The proof is valid at any value of such an exponent, whose name could be mistaken for one in the statement.
    """
    degree, symbols = claim.theorem.degree, set(claim.statement.symbols)
    foreign = {exponent: slope for exponent, slope in get_slopes(degree).items() if exponent not in symbols}
    return degree - make_degree(-sum(slope * exponent.minimum for exponent, slope in foreign.items()), foreign)


def has_contradictory_hypotheses(claim: Proof) -> bool:
    """Whether the proof derives a contradiction from the hypotheses of its statement, and not only within a case."""
    clashing: set[Theorem] = set()
    for step in claim.theorem.steps():
        inherited = [premise in clashing for premise in step.premises]
        if step.rule == "cases":
            is_clashing = all(inherited)
        else:
            # A sum may be over an empty set, and a system with no real solution may have a pseudo-expectation.
            is_clashing = any(inherited) and step.rule not in ("sum_over", "expect")
        # Only conclusions that the kernel has expanded are tested: expanding others could exceed its work limit.
        if is_clashing or step.rule == "absurd" or (step.rule == "restate" and _is_false_constant(step.conclusion)):
            clashing.add(step)
    is_clashing = claim.theorem in clashing or _is_false_constant(claim.statement.goal)
    return is_clashing and claim.theorem.indices.union(claim.statement.goal.indices) <= claim.statement.indices


def _is_false_constant(formula: Formula) -> bool:
    value = formula.polynomial.value
    return value is not None and not satisfies_relation(value, formula.relation)
