"""Proves the signs of terms at one real algebraic point, by exact reduction and by interval bounds."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from flint import fmpq, fmpq_poly

from sospf.algebra.polynomials import divide_in_variable
from sospf.kernel import Atom, Formula, Polynomial, SospfError, Term, Theorem, iterate_subterms, rules
from sospf.kernel.functions import FUNCTION_ARITIES, get_pieces
from sospf.language.term_printer import atom_to_term, normal_form_to_term

from .derived_rules import derive_power_comparison, derive_zero

PRECISIONS = (8, 24, 80, 300)  # In bits.


class UndecidedSignError(SospfError):
    """A term is undefined at the point, or its interval contains 0."""


class Interval(NamedTuple):
    """`above` proves f - `lower` ≥ 0, and `below` proves `upper` - f ≥ 0."""

    lower: fmpq
    upper: fmpq
    above: Theorem
    below: Theorem

    def scale_by(self, factor: fmpq | int) -> Interval:
        """Return the interval of `factor`·f, for a nonzero `factor`."""
        above, below = (rules.multiply(rules.number(abs(factor)), side) for side in (self.above, self.below))
        lower, upper = self.lower * factor, self.upper * factor
        return Interval(lower, upper, above, below) if factor > 0 else Interval(upper, lower, below, above)

    def derive_positivity(self) -> Theorem:
        return rules.add(self.above, rules.number(self.lower))


class PointProver:
    """Proves formulas in θ from `conditions`, the result of `describe_zero` for an irreducible equation, or none.

    Roots are bounded to `bits` bits. `candidates` are polynomials in θ that a root may equal exactly.
    """

    def __init__(self, conditions: Sequence[Formula], bits: int, candidates: Sequence[Polynomial] = ()) -> None:
        self._bits, self._candidates, self._name = bits, candidates, ""
        self._equations: dict[str, Theorem | None] = {}  # Each has a constant leading coefficient in its variable.
        self._intervals: dict[str, Interval] = {}
        if conditions:
            equation, above, below = map(rules.assume, conditions)
            (self._name,) = equation.conclusion.polynomial.variables
            lower, upper = conditions[1].right.expanded.value, conditions[2].left.expanded.value
            self._equations[self._name], self._intervals[self._name] = equation, Interval(lower, upper, above, below)

    def prove_formula(self, formula: Formula) -> Theorem | None:
        """Return a proof of `formula`, or None if it is false. Raise UndecidedSignError if neither is shown."""
        for term in iterate_subterms([formula.difference]):
            if term.op == "inverse" or term.op in FUNCTION_ARITIES:
                self._reduce_polynomial(term.expanded)  # A term must be defined even if it cancels.
        sign, theorem = self._derive_sign(formula.polynomial)
        return rules.restate(theorem, formula) if rules.satisfies_relation(fmpq(sign), formula.relation) else None

    def bound_term(self, term: Term) -> tuple[fmpq, fmpq]:
        """Return a lower and an upper bound on `term`."""
        return self._bound_polynomial(term.expanded)[:2]

    def _derive_sign(self, f: Polynomial) -> tuple[int, Theorem]:
        """Return the sign s of `f`, with a proof of s·f > 0 or f = 0."""
        reduced, zero = self._reduce_polynomial(f)
        if not reduced:
            return 0, zero
        sign, interval = _normalize_sign(self._bound_polynomial(f))
        return sign, interval.derive_positivity()

    def _reduce_polynomial(self, f: Polynomial) -> tuple[Polynomial, Theorem]:
        """Return the remainder r of `f` by the equations of its variables, with a proof of f - r = 0."""
        parts, done = [], set[str]()
        # The name of an atom contains those of the atoms in its equation, so the longest is outermost.
        while name := max(set(f.variables) - done, key=lambda x: (len(x), x), default=None):
            done.add(name)
            if name not in self._equations:
                assert isinstance(name, Atom)
                self._equations[name] = self._resolve_atom(name)
            if equation := self._equations[name]:
                quotient, f = divide_in_variable(f, equation.conclusion.polynomial, name)
                parts.append(rules.scale(equation, normal_form_to_term(quotient)))
        return f, rules.add(*parts)

    def _resolve_atom(self, atom: Atom) -> Theorem | None:
        """Return an equation for `atom`, and record its interval unless the equation is linear."""
        term = atom_to_term(atom)
        if term.op == "inverse":
            return self._resolve_inverse(atom, term)
        if term.op == "root":
            return self._resolve_root(atom, term)
        pieces = get_pieces(term.op, term.args, term.data)
        test = Formula(pieces.test, pieces.relation, 0)
        proof = self.prove_formula(test)
        condition = proof or self.prove_formula(rules.negate_formula(test))
        assert condition is not None
        return rules.branch(condition, term, proof is not None)

    def _resolve_inverse(self, atom: Atom, term: Term) -> Theorem | None:
        sign, interval = _normalize_sign(self._bound_polynomial(atom.head))
        positive = interval.derive_positivity()
        unit = rules.reciprocal(positive, term.args[0])
        reduced, _ = self._reduce_polynomial(atom.head)
        if reduced.variables in ([], [self._name]):
            modulus = self._equations.get(self._name)
            divisor = to_univariate(modulus.conclusion.polynomial) if modulus else fmpq_poly([0, 1])
            _, inverse, _ = to_univariate(reduced).xgcd(divisor)
            value = from_univariate(inverse, self._name)
            _, zero = self._reduce_polynomial(1 - atom.head * value)
            return rules.divide(rules.scale(rules.add(unit, zero), sign), positive, term == value)
        lower, upper = 1 / interval.upper, 1 / interval.lower
        above = rules.add(unit, rules.multiply(rules.number(lower), interval.below))
        below = rules.add(rules.scale(unit, -1), rules.multiply(rules.number(upper), interval.above))
        above, below = (
            rules.divide(above, positive, sign * term >= lower),
            rules.divide(below, positive, sign * term <= upper),
        )
        self._intervals[atom] = Interval(lower, upper, above, below).scale_by(sign)
        return None

    def _resolve_root(self, atom: Atom, term: Term) -> Theorem:
        argument, order = term.args[0].expanded, term.data
        sign, premise = self._derive_sign(argument)
        if sign < 0:
            raise UndecidedSignError("the argument of a root is negative")
        power, nonnegative = rules.root_power(premise, term), rules.root_sign(premise, term)
        if sign == 0:
            return derive_zero(rules.scale(rules.add(power, premise), -(term**order)), term, 2 * order)
        constant = self._reduce_polynomial(argument)[0].value
        rational = [] if constant is None else [fmpq(constant.p.root(order), constant.q.root(order))]
        for value in (*map(Polynomial.from_constant, rational), *self._candidates):
            remainder, zero = self._reduce_polynomial(argument - value**order)
            if not remainder and (value_sign := self._derive_sign(value))[0] > 0:
                return derive_power_comparison(rules.add(power, zero), nonnegative, value_sign[1], order)
        interval = self._bound_polynomial(argument)
        shift = fmpq(2) ** (self._bits + max(interval.lower.q.bit_length() - interval.lower.p.bit_length(), 0))
        lower, upper = ((end * shift**order).floor().root(order) / shift for end in interval[:2])
        upper += 1 / shift
        above = rules.add(power, interval.above, rules.number(interval.lower - lower**order))
        below = rules.add(rules.scale(power, -1), interval.below, rules.number(upper**order - interval.upper))
        self._intervals[atom] = Interval(
            lower,
            upper,
            derive_power_comparison(above, nonnegative, rules.number(lower), order),
            derive_power_comparison(below, rules.number(upper), nonnegative, order),
        )
        return power

    def _bound_polynomial(self, f: Polynomial) -> Interval:
        reduced, zero = self._reduce_polynomial(f)
        parts = []
        for monomial, coefficient in reduced.terms.items():
            product = Interval(fmpq(1), fmpq(1), rules.number(0), rules.number(0))
            for sign, factor in (_normalize_sign(self._intervals[name]) for name in monomial):
                coefficient, product = coefficient * sign, _multiply_positive(product, factor)
            parts.append(product.scale_by(coefficient))
        lower, upper = sum((part.lower for part in parts), fmpq(0)), sum((part.upper for part in parts), fmpq(0))
        term = normal_form_to_term(f)
        above = rules.restate(rules.add(zero, *[part.above for part in parts]), term >= lower)
        below = rules.restate(rules.add(rules.scale(zero, -1), *[part.below for part in parts]), term <= upper)
        return Interval(lower, upper, above, below)


def prove_closed_formula(formula: Formula) -> Theorem | None:
    """Prove `formula`, which has no variable. Return None if it is false or its sign is not decided."""
    for bits in PRECISIONS:
        with suppress(UndecidedSignError):
            return PointProver((), bits).prove_formula(formula)
    return None


def _normalize_sign(interval: Interval) -> tuple[int, Interval]:
    """Return the sign s of f, and the interval of s·f."""
    if interval.lower <= 0 <= interval.upper:
        raise UndecidedSignError("an interval contains 0")
    return (1, interval) if interval.lower > 0 else (-1, interval.scale_by(-1))


def _multiply_positive(left: Interval, right: Interval) -> Interval:
    """Use xy - ac = (x - a)·y + a·(y - c), and likewise for the upper bound."""
    positive = right.derive_positivity()
    above = rules.add(rules.multiply(left.above, positive), rules.multiply(rules.number(left.lower), right.above))
    below = rules.add(rules.multiply(left.below, positive), rules.multiply(rules.number(left.upper), right.below))
    return Interval(left.lower * right.lower, left.upper * right.upper, above, below)


def to_univariate(polynomial: Polynomial) -> fmpq_poly:
    coefficients = {len(monomial): value for monomial, value in polynomial.terms.items()}
    return fmpq_poly([coefficients.get(degree, 0) for degree in range(polynomial.degree + 1)])


def from_univariate(polynomial: fmpq_poly, name: str) -> Polynomial:
    return Polynomial({(name,) * degree: value for degree, value in enumerate(polynomial.coeffs())})
