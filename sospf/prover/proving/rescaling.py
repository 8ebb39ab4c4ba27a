"""Scaling of statements whose coefficients exceed the floating-point range."""

from collections.abc import Callable

from sospf.algebra.scaling import get_largest_coefficient, normalize_polynomial
from sospf.compiler.affine_transform import AffineTransform
from sospf.kernel import Formula, Hypothesis, Statement, Substitution, Theorem, rules

from ..replay import discharge_hypotheses
from .task import assume_polynomial

_MAX_EXPONENT = 400


def scale_to_float_range(statement: Statement) -> tuple[Statement, Callable[[Theorem], Theorem]]:
    """Return an equivalent statement, and a function that converts its proofs back without changing their degree."""
    polynomials = [formula.polynomial for formula in (statement.goal, *statement.formulas)]
    coefficients = (c for p in polynomials if p.bits > _MAX_EXPONENT for c in p.terms.values())
    if all(abs(c.p.bit_length() - c.q.bit_length()) <= _MAX_EXPONENT for c in coefficients):
        return statement, lambda theorem: theorem
    transform = AffineTransform.from_balancing(polynomials, [symbol.name for symbol in statement.symbols])
    goal, *constraints = map(transform.transform_polynomial, polynomials)
    proofs: dict[Hypothesis, Theorem] = {}
    for g, h in zip(constraints, statement.formulas, strict=True):
        normalized = rules.multiply(rules.number(1 / get_largest_coefficient(g)), assume_polynomial(g, h.relation))
        proofs[Formula(normalize_polynomial(g), h.relation, 0)] = normalized

    def restore_theorem(theorem: Theorem) -> Theorem:
        theorem = discharge_hypotheses(theorem, Substitution(), proofs)
        scaled = rules.multiply(rules.number(get_largest_coefficient(goal)), theorem)
        return rules.restate(transform.restore_theorem(scaled), statement.goal)

    return Statement(list(proofs), Formula(normalize_polynomial(goal), statement.goal.relation, 0)), restore_theorem
