"""Build terms with the structure of the input, and check size limits at each operation.

Single terms such as 3*x^2*y dominate large inputs, so they stay (monomial, coefficient) pairs until they are summed.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from math import comb, prod

from flint import fmpq, fmpz

from sospf.kernel import Formula, InputError, Monomial, Polynomial, Term, as_term
from sospf.kernel.degrees import evaluate_at_minimum
from sospf.kernel.limits import MAX_DEGREE, MAX_DIGITS, MAX_TERMS, charge_work, check_limit, compute_word_cost

from .functions import build_disequality, build_extremum

type Operand = Term | tuple[Monomial, fmpq]

FUNCTION_NAMES = ("sqrt", "cbrt", "abs", "min", "max")
ONE = fmpq(1)
MINUS_ONE: Operand = ((), fmpq(-1))
DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

# A longer run of single terms becomes one polynomial, which does not preserve their order.
_MAX_ORDERED_TERMS = 16


def parse_decimal(text: str) -> fmpq:
    """Return the exact value of `text`, which matches DECIMAL."""
    mantissa, *exponent = re.split("[eE]", text)
    integer_part, _, fraction = mantissa.partition(".")
    shift = int(fmpz(exponent[0].lstrip("+")) if exponent else 0) - len(fraction)
    digits = max(len(integer_part) + len(fraction) + max(shift, 0), -shift)
    check_limit(digits, MAX_DIGITS, "the digits of a number")
    charge_work(digits)
    return fmpq(fmpz(integer_part + fraction)) * fmpq(10) ** shift


def parse_signed_decimal(text: str) -> fmpq:
    """Return the exact value of `text`, a printed float."""
    if not re.fullmatch(f"-?{DECIMAL}", text):
        raise InputError(f"{text} is not a finite number")
    return -parse_decimal(text[1:]) if text.startswith("-") else parse_decimal(text)


def to_term(operand: Operand) -> Term:
    return as_term(Polynomial({operand[0]: operand[1]})) if isinstance(operand, tuple) else operand


def get_constant(operand: Operand) -> fmpq | None:
    """Return the value of `operand`, or None if it is written with a variable."""
    if isinstance(operand, tuple):
        return None if operand[0] else operand[1]
    return None if operand.symbols else operand.expanded.value


def build_sum(operands: Sequence[Operand]) -> Operand:
    if len(operands) == 1:
        return operands[0]
    check_limit(len(operands), MAX_TERMS, "the number of terms")
    parts: list[Term] = []
    for is_monomial, group in groupby(operands, lambda operand: isinstance(operand, tuple)):
        run: list = list(group)
        if is_monomial and len(run) > _MAX_ORDERED_TERMS:
            parts.append(as_term(Polynomial.from_terms(run)))
        else:
            parts += map(to_term, run)
    return parts[0] if len(parts) == 1 else _expand_checked(Term("add", parts))


def build_product(factors: Sequence[Operand]) -> Operand:
    if len(factors) == 1:
        return factors[0]
    merged: list[Operand] = []
    for is_monomial, group in groupby(factors, lambda operand: isinstance(operand, tuple)):
        run: list = list(group)
        merged += [_multiply_monomials(run)] if is_monomial else run
    if len(merged) == 1:
        return merged[0]
    product = Term("mul", map(to_term, merged))
    sizes = [len(factor.expanded.terms) for factor in product.args]
    if sum(size > 1 for size in sizes) > 2:
        # The kernel multiplies two at a time, and would work for long before it met its limit.
        degree = sum(factor.expanded.degree for factor in product.args)
        names = {name for factor in product.args for name in factor.expanded.variables}
        term_bound = min(prod(sizes), comb(len(names) + degree, degree))
        check_limit(term_bound, MAX_TERMS, "the number of terms")
        charge_work(3 * term_bound)
    return _expand_checked(product)


def _multiply_monomials(terms: Iterable[tuple[Monomial, fmpq]]) -> Operand:
    names: list[str] = []
    product = ONE
    for monomial, coefficient in terms:
        names += monomial
        check_limit(len(names), MAX_DEGREE, "the degree")
        if coefficient is not ONE:
            charge_work(compute_word_cost(product.height_bits() + coefficient.height_bits()))
            product *= coefficient
    return tuple(sorted(names)), product


def build_power(base: Operand, exponent: fmpq | None) -> Operand:
    """Raise `base` to `exponent`, which is None if it is not constant."""
    if exponent is None:
        raise InputError("an exponent must be a number, and may not contain a variable")
    if exponent.q != 1:
        root = _expand_checked(Term("root", [to_term(base)], int(exponent.q)))
        if exponent.p in (1, -1):
            return root if exponent > 0 else build_reciprocal(root)
        return build_power(root, fmpq(exponent.p))
    count = abs(int(exponent.p))
    if isinstance(base, tuple) and (not base[0] or (len(base[0]) == 1 and base[1] == 1)):
        monomial, coefficient = base
        check_limit(len(monomial) * count, MAX_DEGREE, "the degree")
        bits = coefficient.height_bits()
        if bits <= 1 and not monomial:
            count = count and 2 - count % 2
        digits = (bits - 1) * count * 3 // 10
        check_limit(digits, MAX_DIGITS, "the digits of a number")
        charge_work(max(digits, 0) + 4 * len(monomial) * count)
        result: Operand = monomial * count if monomial else (), coefficient**count
    else:
        term = to_term(base)
        check_limit(evaluate_at_minimum(term.degree) * count, MAX_DEGREE, "the degree")
        result = _expand_checked(term**count)
    return build_reciprocal(result) if exponent < 0 else result


def build_function(name: str, arguments: Sequence[Operand]) -> Operand:
    """Apply the function `name`, one of FUNCTION_NAMES, to `arguments`."""
    if name in ("min", "max"):
        if len(arguments) < 2:
            raise InputError(f"{name} takes two or more arguments")
        return _expand_checked(build_extremum(name, list(map(to_term, arguments))))
    if len(arguments) != 1:
        raise InputError(f"{name} takes one argument, not {len(arguments)}")
    if name == "abs":
        return _expand_checked(abs(to_term(arguments[0])))
    return build_power(arguments[0], fmpq(1, 2 if name == "sqrt" else 3))


def build_reciprocal(operand: Operand) -> Operand:
    if (value := get_constant(operand)) is None:
        return _expand_checked(Term("inverse", [to_term(operand)]))
    if not value:
        raise InputError("division by zero")
    return (), 1 / value


def build_formula(left: Operand, relation: str, right: Operand) -> Formula:
    if relation.startswith("<"):
        left, relation, right = right, relation.replace("<", ">"), left
    sides = to_term(left), to_term(right)
    formula = build_disequality(*sides) if relation == "!=" else Formula(sides[0], relation, sides[1])
    _expand_checked(formula.difference)
    return formula


def _expand_checked(term: Term) -> Term:
    """Expand and return `term`, so that a limit error is reported at the current source position."""
    check_limit(len(term.expanded.terms), MAX_TERMS, "the number of terms")
    return term
