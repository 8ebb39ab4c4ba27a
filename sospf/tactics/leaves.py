"""Store the sums of squares that an SDP found as Gram matrices.

The prover writes a small matrix as explicit squares, which are indistinguishable from those of the proof's author.
A Gram leaf can be identified and solved again (`sospf audit --resolve`).
"""

from flint import fmpq, fmpq_mat

from sospf.kernel import Polynomial, PsdMatrix, Theorem, rules
from sospf.prover.replay import replay_theorem

Squares = list[tuple[fmpq, Polynomial]]  # each a weight and a root


def fold_gram_leaves(theorem: Theorem) -> Theorem:
    """Rebuild the flat `theorem` with each sum of weighted squares as one Gram matrix over monomials."""

    def fold_step(step: Theorem) -> Theorem | None:
        squares = _extract_squares(step) if step.conclusion.relation == ">=" else None
        return _derive_gram_leaf(squares) if squares else None

    return replay_theorem(theorem, fold_step)


def _extract_squares(step: Theorem) -> Squares | None:
    if step.rule == "square":
        return [(fmpq(1), step.arguments[0].expanded)]
    if step.rule == "number":
        return [(step.arguments[0], Polynomial.from_constant(1))]
    if step.rule not in ("add", "multiply") or step.hypotheses:
        return None
    parts = [part for part in map(_extract_squares, step.premises) if part is not None]
    if len(parts) < len(step.premises):
        return None
    if step.rule == "add":
        return [square for part in parts for square in part]
    product = [(fmpq(1), Polynomial.from_constant(1))]
    for part in parts:
        product = [(weight * other, root * other_root) for weight, root in product for other, other_root in part]
    return product


def _derive_gram_leaf(squares: Squares) -> Theorem:
    monomials = sorted({monomial for _, root in squares for monomial in root.terms})
    factor = fmpq_mat([[root.terms.get(monomial, 0) for _, root in squares] for monomial in monomials])
    weighted = fmpq_mat([[weight * root.terms.get(monomial, 0) for weight, root in squares] for monomial in monomials])
    matrix = PsdMatrix(weighted * factor.transpose(), factor, [weight for weight, _ in squares])
    return rules.gram([Polynomial({monomial: 1}) for monomial in monomials], matrix)
