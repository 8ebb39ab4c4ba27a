"""A polynomial problem with the theorems that justify its constraints, and the properties that guide the search."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations
from math import comb, isfinite
from typing import final

import numpy as np
from flint import fmpq

from sospf.algebra.automorphisms import Renaming, find_automorphisms
from sospf.algebra.integer_matrices import compute_nullspace, multiply_matrices
from sospf.algebra.rationals import float_to_rational
from sospf.compiler.affine_transform import compute_bounding_box
from sospf.compiler.blocks import as_polynomial
from sospf.compiler.passes.quotient import Quotient
from sospf.compiler.passes.sparsity import collect_interactions
from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.kernel import Formula, Polynomial, Theorem, rules
from sospf.local_search.rational_points import Point

from .polyhedra import is_feasible
from .simple_points import SimplePoints, find_simple_point

_MAX_GRADED_VARIABLES = 60
_MIN_SPARSE_VARIABLES = 7


@final
class ProofTask(PolynomialProblem):
    """The task of deriving `goal` from `facts`, which are theorems of the form g ≥ 0, g > 0 or h = 0."""

    def __init__(self, goal: Formula, facts: Sequence[Theorem]) -> None:
        distinct = {fact.conclusion: fact for fact in facts}
        self.conclusions = [c for c in distinct if not rules.satisfies_relation(c.polynomial.value, c.relation)]
        self.goal, self.facts = goal, [distinct[conclusion] for conclusion in self.conclusions]
        names = sorted({name for formula in (goal, *self.conclusions) for name in formula.polynomial.variables})
        super().__init__(goal.polynomial, [(c.polynomial, c.relation) for c in self.conclusions], names)
        self.inequality_theorems, self.equation_theorems = self.partition_by_relation(self.facts)

    def map_polynomials(self, function: Callable[[Polynomial], Polynomial]) -> ProofTask:
        """Return the task with `function` applied to each polynomial. Its facts are assumptions."""
        facts = [assume_polynomial(function(g), relation) for g, relation in self.constraints]
        return ProofTask(Formula(function(self.objective), self.goal.relation, 0), facts)

    def replace_fact(self, old: Theorem, new: Theorem) -> ProofTask:
        return ProofTask(self.goal, [new if fact is old else fact for fact in self.facts])

    @cached_property
    def quotient(self) -> Quotient:
        return Quotient(self.equations)

    @cached_property
    def hypotheses(self) -> list[Formula]:
        """The assumptions on which the facts depend."""
        return list(dict.fromkeys(h for fact in self.facts for h in fact.hypotheses if isinstance(h, Formula)))

    @cached_property
    def is_affine(self) -> bool:
        return all(hypothesis.polynomial.degree <= 1 for hypothesis in self.hypotheses)

    @cached_property
    def is_homogeneous(self) -> bool:
        return all(len(set(map(len, polynomial.terms))) == 1 for polynomial in self.polynomials)

    @cached_property
    def is_finite(self) -> bool:
        """Whether each variable has a univariate equation, as Boolean variables do."""
        return {names[0] for h in self.equations if len(names := h.variables) == 1} == set(self.names)

    @cached_property
    def is_sparse(self) -> bool:
        """Whether there are many variables, and few pairs of them share a term of the goal or a constraint."""
        count = len(self.names)
        if count < _MIN_SPARSE_VARIABLES:
            return False
        max_pairs = comb(count, 2) * (0.4 if count < 3 * _MIN_SPARSE_VARIABLES else 0.5)
        pairs: set[tuple[str, str]] = set()
        for group in collect_interactions(self.objective.terms, self.polynomials[1:]):
            if max(comb(len(group), 2), len(pairs)) > max_pairs:
                return False
            pairs.update(combinations(sorted(group), 2))
        return len(pairs) <= max_pairs

    @cached_property
    def simple_zeros(self) -> list[Point]:
        """Some points of the closed feasible set at which the goal is 0."""
        return SimplePoints(self.constraints, self.names).list_zeros(self.objective, self.is_homogeneous)

    @cached_property
    def has_simple_feasible_point(self) -> bool:
        """Whether a point with small coordinates, a unit vector or the centre of the bounding box is feasible."""
        if find_simple_point(self.conclusions, self.names) is not None:
            return True
        box = compute_bounding_box(self.conclusions)
        centre = {x: float_to_rational(sum(box[x]) / 2) for x in box if isfinite(sum(box[x]))}
        unit = {name: fmpq(int(index == 0)) for index, name in enumerate(self.names)}
        return any(is_feasible(self.conclusions, x) for x in (unit, dict.fromkeys(self.names, fmpq(1)) | centre))

    @cached_property
    def symmetry_generators(self) -> list[Renaming]:
        """Generators of the variable permutations that preserve the task and the leading monomials of `quotient`."""
        groups = [[g for g, relation in self.constraints if relation == r] for r in (">=", ">", "=")]
        leading = [as_polynomial(monomial) for monomial in self.quotient.get_leading_monomials(self.names)]
        return find_automorphisms(self.names, [[self.objective], leading, *groups])

    @cached_property
    def grading_weights(self) -> dict[str, int] | None:
        """Variable weights that make every polynomial homogeneous. Each 64-bit digit encodes one grading."""
        if not self.objective or not 0 < len(self.names) <= _MAX_GRADED_VARIABLES:
            return None
        exponents = [np.array([[m.count(x) for x in self.names] for m in p.terms]) for p in self.polynomials if p]
        differences = np.vstack([rows - rows[0] for rows in exponents])
        gradings = compute_nullspace(multiply_matrices(differences.T, differences))
        if not len(gradings):
            return None
        digits = zip(self.names, gradings.T.tolist(), strict=True)
        return {name: sum(digit << 64 * k for k, digit in enumerate(row)) for name, row in digits}

    @cached_property
    def cone_variables(self) -> frozenset[str]:
        """The variables in which every polynomial is homogeneous, if the others are parameters such as k in [0, 1]."""
        names = frozenset(name for name, weight in (self.grading_weights or {}).items() if weight)
        degrees = ({sum(name in names for name in monomial) for monomial in p.terms} for p in self.polynomials)
        return names if all(len(degree) == 1 for degree in degrees) else frozenset()


def assume_polynomial(polynomial: Polynomial, relation: str) -> Theorem:
    """Assume `polynomial` `relation` 0 in expanded form, so that the kernel counts its true degree."""
    return rules.assume(Formula(polynomial, relation, 0))
