"""The peer Drake: Lasserre's dense relaxation, with explicit bases."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from benchmarks.measure import run_peer
from sospf.kernel import Formula, Polynomial
from sospf.language.inputs import read_formulas, read_polynomial


def create_builder(objective: Polynomial, constraints: Sequence[Formula], degree: int) -> Callable[[], Any]:
    """Convert the polynomials, and return a function that builds the program, whose value is minus the bound."""
    from pydrake import symbolic
    from pydrake.solvers import MathematicalProgram

    polynomials = [objective, *(constraint.polynomial for constraint in constraints)]
    x = {name: symbolic.Variable(name) for name in sorted({name for p in polynomials for name in p.variables})}
    variables = symbolic.Variables(list(x.values()))

    def convert_polynomial(polynomial: Polynomial) -> Any:
        terms = {
            symbolic.Monomial({x[name]: k for name, k in Counter(monomial).items()}): symbolic.Expression(float(c))
            for monomial, c in polynomial.terms.items()
        }
        return symbolic.Polynomial(terms)

    goal, *given = map(convert_polynomial, polynomials)

    def build_program() -> Any:
        program = MathematicalProgram()
        program.AddIndeterminates(variables)
        bound = program.NewContinuousVariables(1)[0]
        residual = goal - bound
        for constraint, polynomial in zip(constraints, given, strict=True):
            multiplier_degree = degree - constraint.polynomial.degree
            if constraint.relation == "=":
                residual -= program.NewFreePolynomial(variables, multiplier_degree) * polynomial
            else:
                residual -= (
                    program.NewSosPolynomial(symbolic.MonomialBasis(variables, multiplier_degree // 2))[0] * polynomial
                )
        program.AddSosConstraint(residual, symbolic.MonomialBasis(variables, degree // 2))
        program.AddLinearCost(-bound)
        return program

    return build_program


def measure_minimize(objective: str, given: Sequence[str], degree: int, limit: float) -> tuple[float, float] | None:
    """The time to build and solve with its default solver, and the bound in floats. None on a timeout or a crash."""
    return run_peer(_warm_up, _solve_relaxation, objective, given, degree, limit=limit)


@cache
def _warm_up() -> None:
    _solve_relaxation("x^4 + x*y", ["x^2 + y^2 <= 1"], 4)


def _solve_relaxation(objective: str, given: Sequence[str], degree: int) -> tuple[float, float]:
    from pydrake.solvers import Solve

    build_program = create_builder(read_polynomial(objective), read_formulas(given), degree)
    start = time.perf_counter()
    result = Solve(build_program())
    return time.perf_counter() - start, -result.get_optimal_cost()
