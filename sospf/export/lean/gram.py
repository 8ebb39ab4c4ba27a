"""The Lean proof that a Gram form is nonnegative, from the witness that the kernel checked."""

from collections.abc import Sequence
from functools import reduce

from flint import fmpq, fmpq_mat, fmpz

from sospf.algebra.polynomials import compute_content
from sospf.kernel import Polynomial, PsdMatrix, Term

from .terms import Expressions, format_lean_list, join_balanced

# Up to this many products of terms, squares are expanded one by one: that is quicker than checking gram.lean.
_MAX_EXPANDED_PRODUCTS = 2_500
# Packed digits share one denominator. That of an exact LDLᵀ can be far longer than any of its numbers.
_MAX_DIGIT_BITS = 20_000
# The lemmas of gram.lean keep no degrees, so a proof under Ẽ cannot use them.
_PACKING_RULES = "By"


def prove_positive(value: fmpq) -> str:
    return f"(By.whole {value} rfl)" if value.q == 1 else f"(By.fraction {value.p} {value.q} rfl)"


def prove_gram_nonnegative(expressions: Expressions, form: Term, rules: str) -> str:
    """A proof that `e ≥ 0`, for some `e` that expands to the form, by the lemmas of the namespace `rules`."""
    polynomials, gram = expressions.encode_basis(form), form.data
    size, rank = len(polynomials), len(gram.weights)
    weighted = [entry * weight for entry, weight in zip(gram.factor.entries(), gram.weights * size, strict=True)]
    remainder = gram.matrix - fmpq_mat(size, rank, weighted) * gram.factor.transpose()
    parts = [
        *_prove_factor_part(expressions, polynomials, gram, rules),
        *_prove_remainder_part(expressions, polynomials, remainder, rules),
    ]
    return join_balanced(f"{rules}.add", parts) if parts else f"({rules}.square (.num 0))"


def _prove_weighted_squares(
    expressions: Expressions, squares: Sequence[tuple[fmpq, Polynomial]], rules: str
) -> list[str]:
    return [
        f"({rules}.weigh {prove_positive(weight)} ({rules}.square {expressions.encode_polynomial(base)}))"
        for weight, base in squares
        if weight
    ]


def _prove_factor_part(expressions: Expressions, basis: Sequence[Polynomial], gram: PsdMatrix, rules: str) -> list[str]:
    """The squares of L·diag(w)·Lᵀ, over monomials and with coprime integer coefficients."""
    monomials = sorted({monomial for element in basis for monomial in element.terms})
    change = fmpq_mat(len(basis), len(monomials), [element.terms.get(m, 0) for element in basis for m in monomials])
    numerators, denominator = (gram.factor.transpose() * change).numer_denom()
    weights, rows = [], []
    for weight, row in zip(gram.weights, numerators.tolist(), strict=True):
        if weight and any(row):
            content = compute_content(row).p
            weights.append(weight * fmpq(content, denominator) ** 2)
            rows.append([entry // content for entry in row])
    products = sum(sum(map(bool, row)) ** 2 for row in rows)
    if rules == _PACKING_RULES and products > max(_MAX_EXPANDED_PRODUCTS, 2 * len(monomials) ** 2):
        common_denominator = reduce(fmpz.lcm, (weight.q for weight in weights), fmpz(1))
        if common_denominator.bit_length() <= _MAX_DIGIT_BITS:
            elements = [Polynomial({monomial: 1}) for monomial in monomials]
            packed = _prove_packed_squares(
                expressions, elements, [(weight * common_denominator).p for weight in weights], rows
            )
            return [f"(By.multiply {prove_positive(fmpq(1, common_denominator))} {packed})"]
    bases = [Polynomial(dict(zip(monomials, row, strict=True))) for row in rows]
    return _prove_weighted_squares(expressions, list(zip(weights, bases, strict=True)), rules)


def _prove_packed_squares(
    expressions: Expressions, basis: list[Polynomial], weights: list[fmpz], rows: list[list[fmpz]]
) -> str:
    # Digits cannot be negative, so each row is raised by an offset, which one more element of the basis takes back.
    offsets = [max(fmpz(0), -min(row)) for row in rows]
    digits = [[offset, *(entry + offset for entry in row)] for offset, row in zip(offsets, rows, strict=True)]
    bits = sum(weight * sum(row) ** 2 for weight, row in zip(weights, digits, strict=True)).bit_length()
    elements = expressions.define_constant(
        "List Expr", format_lean_list(map(expressions.encode_polynomial, [-Polynomial.from_sum(basis), *basis]))
    )
    numbers = [sum(digit << (bits * position) for position, digit in enumerate(row)) for row in digits]
    pairs = format_lean_list(f"({weight}, {number})" for weight, number in zip(weights, numbers, strict=True))
    return f"(By.squares (Nat.pow 2 {bits}) {elements} {expressions.define_constant('List (Nat × Nat)', pairs)})"


def _prove_remainder_part(
    expressions: Expressions, basis: Sequence[Polynomial], remainder: fmpq_mat, rules: str
) -> list[str]:
    """A dominant matrix is a sum of squares (b ± c)² for its entries, and b² for what its diagonal has to spare."""
    numerators, denominator = remainder.numer_denom()
    stars = []
    for r, row in enumerate(numerators.tolist()):
        entries = [(abs(entry), basis[c] if entry > 0 else -basis[c]) for c, entry in enumerate(row[:r]) if entry]
        if slack := 2 * row[r] - sum(map(abs, row)):
            entries.append((slack, Polynomial({})))
        if entries:
            stars.append((basis[r], entries))
    # Written one by one, each costs Lean as much as some twenty products of terms.
    if rules != _PACKING_RULES or 20 * sum(len(entries) - 1 for _, entries in stars) <= _MAX_EXPANDED_PRODUCTS:
        squares = [(fmpq(weight, denominator), b + other) for b, entries in stars for weight, other in entries]
        return _prove_weighted_squares(expressions, squares, rules)

    def define_element(element: Polynomial) -> str:
        return expressions.define_constant("Expr", expressions.encode_polynomial(element))

    proofs = []
    for element, entries in stars:
        pairs = format_lean_list(f"({weight}, {define_element(other)})" for weight, other in entries)
        proofs.append(f"(By.star {define_element(element)} {expressions.define_constant('List (Nat × Expr)', pairs)})")
    return [f"(By.multiply {prove_positive(fmpq(1, denominator))} {join_balanced('By.add', proofs)})"]
