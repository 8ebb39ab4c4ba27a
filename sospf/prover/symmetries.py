"""Permutations of the variables of a statement. Those of a lifted statement also permute its roots."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations

from sospf.algebra.automorphisms import Renaming
from sospf.kernel import Atom, Formula, Polynomial, Statement
from sospf.kernel.atoms import normalize_inverse

_MAX_PERMUTED_VARIABLES = 5


def rename_variables(polynomial: Polynomial, renaming: Renaming) -> Polynomial:
    """Apply the permutation `renaming` to `polynomial`, also in its denominators. Other variables stay."""
    images = {
        name: normalize_inverse(rename_variables(name.head, renaming)).variables[0]
        if isinstance(name, Atom)
        else renaming.get(name, name)
        for name in polynomial.variables
    }
    return Polynomial({tuple(sorted([images[name] for name in m])): c for m, c in polynomial.terms.items()})


def generate_permutations(names: Sequence[str]) -> Iterator[Renaming]:
    """Yield the identity, and then the other permutations of `names` or, if there are too many, its rotations."""
    rotations = ((*names[k:], *names[:k]) for k in range(len(names)))
    images = permutations(names) if len(names) <= _MAX_PERMUTED_VARIABLES else rotations
    return (dict(zip(names, image, strict=True)) for image in images)


def find_renaming(goal: Formula, hypotheses: Iterable[Formula], statement: Statement) -> Renaming | None:
    """Find a permutation that maps `goal` to that of `statement`, and each of `hypotheses` to one of its own."""
    source, target = goal.polynomial, statement.goal.polynomial
    if goal.relation != statement.goal.relation or sorted(source.terms.values()) != sorted(target.terms.values()):
        return None
    required, constraints = list(map(get_constraint, hypotheses)), set(map(get_constraint, statement.formulas))
    for renaming in generate_permutations([symbol.name for symbol in statement.symbols]):
        if rename_variables(source, renaming) == target and all(
            (rename_variables(g, renaming), relation) in constraints for g, relation in required
        ):
            return renaming
    return None


def find_symmetries(statement: Statement, roots: Mapping[str, tuple[Polynomial, int]]) -> list[Renaming]:
    """Return the group that preserves `statement`, whose variables `roots` have these radicands and orders.

    The identity is first. `roots` lists each root after those in its radicand.
    """
    constraints, by_definition = set(map(get_constraint, statement.formulas)), {key: x for x, key in roots.items()}
    group = []
    for renaming in generate_permutations([s.name for s in statement.symbols if s.name not in roots]):
        for name, (radicand, order) in roots.items():
            if (image := by_definition.get((rename_variables(radicand, renaming), order))) is None:
                break
            renaming[name] = image
        else:
            is_invariant = all((rename_variables(g, renaming), relation) in constraints for g, relation in constraints)
            if is_invariant and rename_variables(statement.goal.polynomial, renaming) == statement.goal.polynomial:
                group.append(renaming)
    return group or [{}]  # Two roots have one definition.


def get_constraint(formula: Formula) -> tuple[Polynomial, str]:
    return formula.polynomial, formula.relation
