"""Local search for problems in which each variable takes one of two rational values."""

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.algebra.float_system import FloatSystem
from sospf.compiler.passes.quotient import Quotient
from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.kernel import Polynomial

from .rational_points import find_rational_roots

_MAX_PENALIZED_TERMS = 10  # Of one equation, which is squared.
_MAX_BATCH_TERMS = 200_000


def find_binary_minima(problem: PolynomialProblem, starts: FloatArray) -> FloatArray | None:
    """Round `starts` to the variables' values, then flip one variable at a time while that helps.

    The other equations enter as a penalty, so a result may be infeasible. Return None if `problem` has inequalities,
    long equations, or a variable that is not binary.
    """
    domains: dict[str, tuple[Polynomial, list[float]]] = {}
    penalties = []
    for equation in problem.equations:
        names = equation.variables
        is_quadratic = len(names) == 1 and equation.degree == 2 and names[0] not in domains
        roots = find_rational_roots(equation, {names[0]: fmpq(0)}, {names[0]: fmpq(1)}) if is_quadratic else []
        if len(roots) == 2:
            domains[names[0]] = equation, [float(root) for root in roots]
        else:
            penalties.append(equation)
    is_long = any(len(equation.terms) > _MAX_PENALIZED_TERMS for equation in penalties)
    if problem.inequalities or is_long or len(domains) < len(problem.names):
        return None
    weight = 4 * sum(map(abs, problem.objective.terms.values()), fmpq(1))
    penalized = problem.objective + Polynomial.from_sum(equation * equation for equation in penalties) * weight
    # The reduced polynomial is linear in each variable, so its gradient gives the exact change of a flip.
    reduced = Quotient([equation for equation, _ in domains.values()]).reduce_polynomial(penalized)
    system = FloatSystem([reduced], problem.names)
    first, second = np.array([domains[name][1] for name in problem.names]).T
    starts = starts[: 2 + _MAX_BATCH_TERMS // (len(reduced.terms) + 1)]
    points = np.where(np.abs(starts - first) < np.abs(starts - second), first, second)
    active = np.arange(len(points))
    for _ in range(4 * len(problem.names)):
        steps = first + second - 2 * points[active]
        changes = system.evaluate_jacobians(points[active])[:, 0] * steps
        improves, best = changes.min(axis=1) < -1e-9, changes.argmin(axis=1)
        active, best = active[improves], best[improves]
        if not len(active):
            break
        points[active, best] = np.where(points[active, best] == first[best], second[best], first[best])
    return points
