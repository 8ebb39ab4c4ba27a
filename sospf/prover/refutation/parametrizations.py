"""The set of counterexamples in several coordinate systems: original, shifted, scaled and projective."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from flint import fmpq

from sospf.algebra.float_system import FloatSystem
from sospf.algebra.polynomials import differentiate_polynomial, evaluate_polynomial
from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.algebra.scaling import build_shift_equations, normalize_polynomial
from sospf.compiler.affine_transform import AffineTransform
from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.kernel import Polynomial
from sospf.kernel.rules import satisfies_relation
from sospf.local_search.multistart import Multistart
from sospf.local_search.rational_points import Point

_HOMOGENIZER = "at infinity"  # A variable name that no input can contain.
_MAX_SINGULAR_LOCI = 4


@dataclass(eq=False)
class Parametrization(PolynomialProblem):
    """The feasible points at which the objective is negative or, if `is_closed`, nonpositive.

    `restore_point` maps a point to the user's coordinates. If `is_projective`, the set is a cone.
    """

    is_closed: bool = False
    restore_point: Callable[[Point], Point] = dict
    is_projective: bool = False

    def is_counterexample(self, point: Mapping[str, fmpq]) -> bool:
        """Check exactly whether `point` is in the set."""
        relation = ">=" if self.is_closed else ">"
        is_feasible = all(satisfies_relation(evaluate_polynomial(g, point), r) for g, r in self.constraints)
        return is_feasible and satisfies_relation(-evaluate_polynomial(self.objective, point), relation)

    @cached_property
    def normalized_problem(self) -> PolynomialProblem:
        """The problem with each polynomial divided by its largest coefficient, so that floats do not overflow."""
        return self.map_polynomials(normalize_polynomial)

    @cached_property
    def float_system(self) -> FloatSystem:
        return FloatSystem(self.normalized_problem.polynomials, self.names)

    @cached_property
    def multistart_driver(self) -> Multistart:
        problem = self.normalized_problem
        sphere = [(Polynomial({(): -1, **{(x, x): 1 for x in self.names}}), "=")] if self.is_projective else []
        return Multistart(replace(problem, constraints=[*problem.constraints, *sphere]))

    def balance_scales(self) -> Parametrization | None:
        """Scale the variables to balance the coefficients. Return None if every scale would be 1."""
        return self._apply_transform(AffineTransform.from_balancing(self.normalized_problem.polynomials, self.names))

    def shift_origin(self) -> Parametrization | None:
        """Shift the origin to cancel the objective's second-highest degree. Return None if the shift is small."""
        objective, degree = self.normalized_problem.objective, self.objective.degree
        if degree < 2 or degree - 1 not in map(len, objective.terms) or not self.can_shift:
            return None
        matrix, rhs = build_shift_equations(objective, self.names)
        column_norms = np.abs(matrix).max(axis=0) + 1e-100
        shift = np.linalg.lstsq(matrix / column_norms, rhs)[0] / column_norms
        if not 1 < np.abs(shift).max() < 1e100:
            return None
        centres = tuple(find_simplest_rational(float_to_rational(c), float_to_rational(abs(c) / 1e6)) for c in shift)
        return self._apply_transform(AffineTransform(tuple(self.names), centres, (fmpq(1),) * len(centres)))

    def _apply_transform(self, transform: AffineTransform) -> Parametrization | None:
        if not transform.old_variables:
            return None
        transformed = self.map_polynomials(transform.transform_polynomial)
        return replace(transformed, restore_point=lambda z: self.restore_point(transform.restore_exact_point(z)))

    def to_projective(self) -> Parametrization:
        """Substitute x = y/w with (y, w) on a sphere, which bounds distant points and excludes the origin of a form."""
        if all(len({*map(len, p.terms)}) <= 1 for p in self.polynomials):
            return replace(self, is_projective=True)
        cone = self.map_polynomials(_homogenize_polynomial)
        return replace(
            cone,
            constraints=[(Polynomial.from_variable(_HOMOGENIZER), ">"), *cone.constraints],
            names=[*self.names, _HOMOGENIZER],
            restore_point=lambda y: self.restore_point({name: y[name] / y[_HOMOGENIZER] for name in self.names}),
            is_projective=True,
        )

    def generate_singular_loci(self) -> Iterator[Parametrization]:
        """Yield the subsets where a constraint and its gradient vanish. Descent misses their isolated points."""
        curved = [g for g, r in self.constraints if r != ">" and g.degree > 1 and len(g.variables) + g.degree > 3]
        for g in curved[:_MAX_SINGULAR_LOCI]:
            stationary = [(h, "=") for h in (*(differentiate_polynomial(g, name) for name in g.variables), g)]
            yield replace(self, constraints=[*stationary, *(other for other in self.constraints if other[0] is not g)])


def _homogenize_polynomial(polynomial: Polynomial) -> Polynomial:
    degree = polynomial.degree
    return Polynomial({tuple(sorted(m + (_HOMOGENIZER,) * (degree - len(m)))): c for m, c in polynomial.terms.items()})
