"""Turns a floating-point counterexample into an exact one, with rational or real algebraic coordinates."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_poly, fmpz_mpoly_ctx, fmpz_mpoly_vec

from sospf.algebra.float_system import FloatSystem
from sospf.algebra.polynomials import compute_primitive_part, factor_polynomial
from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.algebra.scaling import normalize_polynomial
from sospf.compiler.polynomial_problem import Constraint
from sospf.kernel import AlgebraicCounterexample, Counterexample, InputError, Polynomial, ProofError, Statement
from sospf.kernel.claims import describe_zero, instantiate_violation
from sospf.language.functions import collect_functions

from .point_prover import PRECISIONS, PointProver, UndecidedSignError, from_univariate, to_univariate

type Refutation = Counterexample | AlgebraicCounterexample

_GENERATOR = "primitive element"  # A variable name that no input can contain.
_TOLERANCES = (0.1, 1e-3, 1e-6, 1e-10)
_ACTIVE_DISTANCE = 1e-6
_MAX_FIELD_DEGREE = 64
_GROEBNER_LIMITS = (60, 500, 3000)  # The number of polynomials, their terms, and the bits of a coefficient.


class AlgebraicPoint(NamedTuple):
    """`values` are polynomials in the zero of the irreducible `equation` that is nearest to `approximation`."""

    values: Mapping[str, fmpq_poly]
    equation: fmpq_poly
    approximation: fmpq

    @staticmethod
    def from_rationals(point: Mapping[str, fmpq]) -> AlgebraicPoint:
        return AlgebraicPoint({name: fmpq_poly([value]) for name, value in point.items()}, fmpq_poly([-1, 1]), fmpq(1))

    def bracket_zero(self, bits: int) -> tuple[fmpq, fmpq]:
        """Return an interval around the zero, of relative width about 2^-`bits`."""
        if self.equation.degree() == 1:
            return self.approximation, self.approximation
        zero, derivative = self.approximation, self.equation.derivative()
        unit = fmpq(2) ** (bits + max(zero.q.bit_length() - zero.p.bit_length(), 0))
        for _ in range(bits.bit_length()):
            zero = ((zero - self.equation(zero) / derivative(zero)) * unit**2).round() / unit**2
        return (zero * unit).floor() / unit, ((zero * unit).floor() + 1) / unit


def certify_rational_point(statement: Statement, point: Mapping[str, fmpq]) -> Refutation | None:
    """Return the claim that `point`, which may have further coordinates, refutes `statement`, or None."""
    values = {symbol.name: point[symbol.name] for symbol in statement.symbols}
    with suppress(InputError, ProofError):  # A term is undefined or irrational there, or it is no counterexample.
        return Counterexample(statement, values)
    if any(term.op == "root" for term in collect_functions([*statement.formulas, statement.goal])):
        return _certify_algebraic_point(statement, AlgebraicPoint.from_rationals(values))
    return None


def certify_nearby_point(
    statement: Statement, constraints: Sequence[Constraint], point: Mapping[str, float]
) -> Refutation | None:
    """Refute `statement` near `point`, which approximately satisfies `constraints`.

    `constraints` describe the counterexamples, possibly with further variables for the functions of `statement`.
    """
    distances = _compute_distances([g for g, _ in constraints], point)
    active = [constraint for constraint, d in zip(constraints, distances, strict=True) if d < _ACTIVE_DISTANCE]
    if any(relation == ">" for _, relation in active) and not any(relation == "=" for _, relation in constraints):
        return None
    names = {symbol.name for symbol in statement.symbols}
    equations = [g for g, relation in constraints if relation == "="]
    boundary = [g for g, relation in active if relation == ">="]
    systems = [
        [g for g in polynomials if names.issuperset(g.variables)] for polynomials in (equations, equations + boundary)
    ]
    for system in dict.fromkeys(map(tuple, [*systems, equations, equations + boundary])):
        for exact in _solve_near(system, point):
            if exact.equation.degree() == 1:
                claim = certify_rational_point(statement, {name: value[0] for name, value in exact.values.items()})
            else:
                claim = _certify_algebraic_point(statement, exact)
            if claim:
                return claim
    return None


def _certify_algebraic_point(statement: Statement, point: AlgebraicPoint) -> AlgebraicCounterexample | None:
    names = [symbol.name for symbol in statement.symbols]
    generator = next(name for k in count() if (name := f"θ{k or ''}") not in names)
    coordinates = {name: from_univariate(value, generator) for name, value in point.values.items()}
    values, equation = {name: coordinates[name] for name in names}, from_univariate(point.equation, generator)
    for bits in PRECISIONS:
        lower, upper = point.bracket_zero(bits)
        if point.equation(lower) * point.equation(upper) > 0:
            continue
        prover = PointProver(describe_zero(equation, lower, upper), bits, list(coordinates.values()))
        try:
            theorems = []
            for formula in instantiate_violation(statement, values):
                if (theorem := prover.prove_formula(formula)) is None:
                    return None
                theorems.append(theorem)
        except UndecidedSignError:
            continue
        except InputError:  # A term is undefined at the point, or a number exceeds a limit.
            return None
        return AlgebraicCounterexample(statement, values, equation, lower, upper, theorems)
    return None


def _compute_distances(polynomials: Sequence[Polynomial], point: Mapping[str, float]) -> list[float]:
    """Estimate the relative distance from `point` to the zeros of each of `polynomials`."""
    system, at = FloatSystem(list(map(normalize_polynomial, polynomials)), list(point)), np.array([[*point.values()]])
    slopes = np.abs(system.evaluate_jacobians(at)[0]) @ (1e-3 + np.abs(at[0]))
    values, magnitudes = system.evaluate_with_magnitudes(at)
    return list(np.abs(values[0]) / (slopes + magnitudes[0] + 1e-300))


def _solve_near(equations: Sequence[Polynomial], point: Mapping[str, float]) -> Iterator[AlgebraicPoint]:
    """Yield solutions of `equations` near `point`: some coordinates are rounded, and the others solved for."""
    factors = [[factor for factor, _ in factor_polynomial(equation)] for equation in equations]
    nearest = [parts[int(np.argmin(_compute_distances(parts, point)))] for parts in factors if parts]
    pivots = _select_pivots(nearest, point)
    seen = []
    for tolerance in _TOLERANCES:
        fixed = {
            name: find_simplest_rational(float_to_rational(x), float_to_rational(tolerance * (abs(x) + tolerance)))
            for name, x in point.items()
            if name not in pivots
        }
        if fixed in seen:
            continue
        seen.append(fixed)
        constants = {name: Polynomial.from_constant(value) for name, value in fixed.items()}
        system = {name: equation.substitute(constants) for name, equation in pivots.items()}
        if solution := _solve_square_system(system, point) if system else AlgebraicPoint.from_rationals({}):
            yield solution._replace(values={**AlgebraicPoint.from_rationals(fixed).values, **solution.values})


def _select_pivots(equations: Sequence[Polynomial], point: Mapping[str, float]) -> dict[str, Polynomial]:
    """Assign a variable to each independent equation, by Gaussian elimination on the Jacobian at `point`."""
    names, pivots = list(point), {}
    if not equations:
        return {}
    system = FloatSystem(list(map(normalize_polynomial, equations)), names)
    jacobian = system.evaluate_jacobians(np.array([[*point.values()]]))[0]
    jacobian /= np.abs(jacobian).max(axis=1, keepdims=True) + 1e-300
    for index, equation in enumerate(equations):
        row = jacobian[index].copy()
        degrees = np.array([max(monomial.count(name) for monomial in equation.terms) for name in names])
        if np.abs(row).max() > 1e-5:
            column = int(np.argmax(np.abs(row) / np.maximum(degrees, 1) ** 3))
            pivots[names[column]] = equation
            jacobian -= np.outer(jacobian[:, column], row / row[column])
    return pivots


def _solve_square_system(system: Mapping[str, Polynomial], point: Mapping[str, float]) -> AlgebraicPoint | None:
    """Solve for the keys of `system` by a lexicographic Gröbner basis, with a linear form as the primitive element."""
    unknowns = list(system)
    names = [*unknowns, _GENERATOR]
    if not 0 < np.prod([float(equation.degree) for equation in system.values()]) <= _MAX_FIELD_DEGREE:
        return None
    context = fmpz_mpoly_ctx.get(("x", len(names)), "lex")
    for weights in ({unknowns[-1]: 1}, {name: 2**k for k, name in enumerate(unknowns)}):
        form = Polynomial({(name,): weight for name, weight in weights.items()}) - Polynomial.from_variable(_GENERATOR)
        tables = [compute_primitive_part(g).to_flint(names).to_dict() for g in (*system.values(), form)]
        ideal = fmpz_mpoly_vec([context.from_dict({k: c.p for k, c in table.items()}) for table in tables], context)
        basis, is_complete = ideal.buchberger_naive(limits=_GROEBNER_LIMITS)
        if not is_complete:
            return None
        polynomials = [Polynomial.from_flint(g, names) for g in basis.autoreduction()]
        target = sum(weight * point[name] for name, weight in weights.items())
        if solution := _read_shape_basis(polynomials, unknowns, target):
            return solution
    return None


def _read_shape_basis(basis: Sequence[Polynomial], unknowns: Sequence[str], target: float) -> AlgebraicPoint | None:
    """Return the real solution nearest to `target`, if `basis` has the form p(θ), x - q(θ), y - r(θ), ..."""
    values, zeros = {}, []
    for polynomial in basis:
        others = [monomial for monomial in polynomial.terms if set(monomial) - {_GENERATOR}]
        if not others:
            factors = [factor for factor, _ in to_univariate(polynomial).factor()[1]]
            zeros = [(float(z.real), p) for p in factors for z, _ in p.complex_roots() if z.imag.is_zero()]
        elif len(others) == len(others[0]) == 1:
            scaled = polynomial * (1 / polynomial.terms[others[0]])
            values[others[0][0]] = to_univariate(Polynomial.from_variable(others[0][0]) - scaled)
    if not zeros or len(values) < len(unknowns):
        return None
    zero, equation = min(zeros, key=lambda pair: abs(pair[0] - target))
    approximation = -equation[0] / equation[1] if equation.degree() == 1 else float_to_rational(zero)
    return AlgebraicPoint({name: value % equation for name, value in values.items()}, equation, approximation)
