"""An exact pseudo-expectation that violates the goal, which shows that no plain SoS proof of its degree exists.

The minimizer of the goal lies on the boundary of the cone, where rounding fails. It is therefore mixed with an
interior point, with a weight at which the goal is still violated.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import comb, prod

import numpy as np
from flint import fmpq, fmpq_mat

from sospf.algebra.arrays import FloatArray
from sospf.algebra.rationals import find_simplest_rational, float_to_rational
from sospf.algebra.scaling import normalize_polynomial
from sospf.compiler.affine_transform import AffineTransform
from sospf.compiler.bases import list_monomials
from sospf.compiler.blocks import ONE, Block, Multiple, as_polynomial
from sospf.compiler.gram_program import GramProgram
from sospf.compiler.passes.quotient import Quotient
from sospf.compiler.polynomial_problem import PolynomialProblem
from sospf.kernel import Monomial, NoProof, Polynomial, ProofError, Statement, build_localizing_matrices
from sospf.rounding.psd_witness import find_psd_witness
from sospf.sdp.problem import Status
from sospf.sdp.solve import solve

_MAX_MATRIX_SIZE = 130
_MAX_PRODUCTS = 300
_ROUNDING_BITS = (4, 8, 14, 22, 32, 46)


def find_no_proof(statement: Statement, degree: int, deadline: float) -> NoProof | None:
    """Find exact evidence that `statement` has no plain SoS proof of `degree`, or return None."""
    names = [symbol.name for symbol in statement.symbols]
    if comb(len(names) + degree // 2, degree // 2) > _MAX_MATRIX_SIZE:
        return None
    goal, hypotheses = statement.goal.polynomial, [h for h in statement.formulas if h.polynomial.degree <= degree]
    goals = [goal, -goal] if statement.goal.relation == "=" else [goal]
    problems = [PolynomialProblem.from_formulas(f, hypotheses, names) for f in goals]
    balanced = AffineTransform.from_balancing(problems[0].polynomials, names)
    transforms = dict.fromkeys([balanced, replace(balanced, scales=(fmpq(1),) * len(names))])
    for transform, problem in product(transforms, problems):
        scaled = problem.map_polynomials(transform.transform_polynomial).map_polynomials(normalize_polynomial)
        scales = dict(zip(names, transform.scales, strict=True))
        for moments in _generate_moments(scaled, degree, deadline):
            restored = {m: value * prod(scales[name] for name in m) for m, value in moments.items()}
            if claim := _certify_moments(statement, degree, restored):
                return claim
    return None


def _certify_moments(statement: Statement, degree: int, moments: Mapping[Monomial, fmpq]) -> NoProof | None:
    witnesses = []
    for matrix in build_localizing_matrices(statement, degree, moments):
        if (witness := find_psd_witness(matrix)) is None:
            return None
        witnesses.append(witness)
    try:
        return NoProof(statement, degree, moments, witnesses)
    except ProofError:  # Rounded too coarsely to violate the goal.
        return None


def _generate_moments(problem: PolynomialProblem, degree: int, deadline: float) -> Iterator[dict[Monomial, fmpq]]:
    """Yield moments that satisfy the equations of `problem` exactly, with increasing precision."""
    goal, names, products = problem.objective, problem.names, [ONE]
    for g in problem.inequalities:
        products += [p * g for p in products if p.degree + g.degree <= degree]
        if len(products) > _MAX_PRODUCTS:
            return
    quotient = Quotient(problem.equations)
    blocks = [Block(g, list_monomials(names, (degree - g.degree) // 2, quotient=quotient)) for g in products]
    others = [quotient.equations[k] for k in quotient.unused]
    multiples = [Multiple(h, list_monomials(names, degree - h.degree)) for h in others]
    # Ẽ[trace] is the trace of the moment matrix. Fixing it keeps the moments bounded.
    trace = Polynomial.from_sum(element * element for element in blocks[0].polynomials)
    truncated = Polynomial({m: c for m, c in goal.terms.items() if len(m) <= degree})
    goal_program, trace_program = (
        GramProgram(f, blocks, [*multiples, Multiple(trace, cost=-1)], quotient) for f in (truncated, trace)
    )
    centre = solve(trace_program.sdp, "interior", time_limit=deadline - time.monotonic())
    if not centre.has_point or centre.status == Status.INFEASIBLE:
        return
    floats = dict(zip(trace_program.monomials, centre.y.tolist(), strict=True))
    # A moment of the goal that no constraint contains can take any value.
    unconstrained = [m for m in goal.terms if len(m) > degree] or goal_program.unmatched_monomials
    if (not unconstrained and not _mix_with_minimizer(floats, goal_program, deadline)) or floats[()] <= 0:
        return
    equations = [quotient.reduce_polynomial(m.polynomial * as_polynomial(b)) for m in multiples for b in m.basis]
    for bits in _ROUNDING_BITS:
        tolerance = fmpq(1, 2**bits)
        rounded = {m: (float_to_rational(y / floats[()]) / tolerance).round() * tolerance for m, y in floats.items()}
        short = {m: find_simplest_rational(value, tolerance) for m, value in rounded.items()} if bits < 6 else rounded
        standard = _enforce_equations(equations, short)
        if unconstrained:
            form = goal if len(unconstrained[0]) > degree else quotient.reduce_polynomial(goal)
            moments = _extend_moments(standard, quotient, names, degree)
            standard[unconstrained[0]] = -(1 + _compute_expectation(form, moments)) / form.terms[
                unconstrained[0]
            ] + moments.get(unconstrained[0], 0)
        yield standard | _extend_moments(standard, quotient, names, degree)
        if time.monotonic() > deadline:
            return


def _mix_with_minimizer(moments: dict[Monomial, float], program: GramProgram, deadline: float) -> bool:
    """Mix the interior `moments`, in place, with the minimizer of `program`. Return whether they violate the goal."""
    solution = solve(program.sdp, "interior", time_limit=deadline - time.monotonic())
    interior: FloatArray = np.array([moments.get(monomial, 0.0) for monomial in program.monomials])
    minimum, at_interior = float(program.rhs @ solution.y), float(program.rhs @ interior)
    if not minimum < 0:
        return False
    mixed = solution.y + interior * min(1.0, -0.5 * minimum / max(at_interior, 1e-300))
    moments.update(zip(program.monomials, mixed.tolist(), strict=True))
    return True


def _enforce_equations(equations: Sequence[Polynomial], moments: dict[Monomial, fmpq]) -> dict[Monomial, fmpq]:
    """Change the fewest `moments`, never Ẽ[1], so that Ẽ is 0 on `equations`."""
    columns = sorted({m for equation in equations for m in equation.terms} - {()}, key=lambda m: (-len(m), m))
    entries = [
        entry for h in equations for entry in (*(h.terms.get(m, 0) for m in columns), _compute_expectation(h, moments))
    ]
    echelon, rank = fmpq_mat(len(equations), len(columns) + 1, entries).rref()
    for row in echelon.tolist()[:rank]:
        if pivot := next((m for m, entry in zip(columns, row, strict=False) if entry), None):
            moments[pivot] = moments.get(pivot, fmpq(0)) - row[-1]
    return moments


def _extend_moments(
    standard: Mapping[Monomial, fmpq], quotient: Quotient, names: Sequence[str], degree: int
) -> dict[Monomial, fmpq]:
    return {
        m: _compute_expectation(Polynomial(quotient.compute_normal_form(m)), standard)
        for m in list_monomials(names, degree)
    }


def _compute_expectation(polynomial: Polynomial, moments: Mapping[Monomial, fmpq]) -> fmpq:
    return sum((c * moments.get(m, 0) for m, c in polynomial.terms.items()), fmpq(0))
