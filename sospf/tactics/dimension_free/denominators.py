"""Clear the positive denominators of a normal form, so that the search meets no equation d·(1/d) = 1."""

from typing import NamedTuple

from sospf.kernel import Atom, Formula, Polynomial, Theorem, rules
from sospf.prover.syntactic_bound import SignProver
from sospf.rounding.derivation import multiply_theorems

from .monomials import monomial_to_term, polynomial_to_term


class Clearing(NamedTuple):
    """`positive` shows s > 0, and `equation` shows s·f − `cleared` = 0, where `cleared` lacks one denominator of f."""

    positive: Theorem
    equation: Theorem
    cleared: Polynomial


def find_clearing(polynomial: Polynomial, signs: SignProver) -> Clearing | None:
    """Clear one denominator of `polynomial` that `signs` shows to be positive, or return None if there is none."""
    for atom in polynomial.variables:
        if isinstance(atom, Atom) and atom.kind == "inverse":
            denominator = monomial_to_term([atom]).args[0]
            sign = signs.derive_sign(denominator)
            if sign is None or sign.conclusion.relation != ">":
                continue
            exponent = max(monomial.count(atom) for monomial in polynomial.terms)
            unit, cleared, cofactor = atom.head * Polynomial.from_variable(atom), [], []
            for monomial, value in polynomial.terms.items():
                count = monomial.count(atom)
                rest = Polynomial({tuple(name for name in monomial if name != atom): value})
                cleared.append(rest * atom.head ** (exponent - count))
                cofactor += [cleared[-1] * unit**power for power in range(count)]
            equation = rules.scale(
                rules.reciprocal(sign, denominator), polynomial_to_term(Polynomial.from_sum(cofactor))
            )
            return Clearing(multiply_theorems([sign] * exponent), equation, Polynomial.from_sum(cleared))
    return None


def clear_theorem(theorem: Theorem, signs: SignProver) -> Theorem:
    """Multiply `theorem` by its positive denominators."""
    while clearing := find_clearing(theorem.conclusion.polynomial, signs):
        total = rules.add(rules.multiply(clearing.positive, theorem), rules.scale(clearing.equation, -1))
        theorem = rules.restate(total, Formula(polynomial_to_term(clearing.cleared), theorem.conclusion.relation, 0))
    return theorem
