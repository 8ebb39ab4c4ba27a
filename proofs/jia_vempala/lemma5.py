"""Lemma 5 at t = 1 and 2: the moments of ⟨XXᵀ − I, M⟩ for a standard Gaussian X.

The kernel does not integrate. The moment's value, from Isserlis' formula, is a hypothesis: with S the symmetric part
of M, it is 2 tr S² at t = 1 and 12 (tr S²)² + 48 tr S⁴ at t = 2.
"""

from math import prod

from sospf.kernel import Proof, rules
from sospf.language.tensors import Sum, for_all, indices, norm2, trace, variable
from sospf.tactics import Lemma, at

from ..evidence import Role, evidence

M, S, moment = variable("M", "d", "d"), variable("S", "d", "d", symmetric=True), variable("moment")
FORMULAS = {1: 2 * trace(S @ S), 2: 12 * trace(S @ S) ** 2 + 48 * trace(S @ S @ S @ S)}


@evidence("jv.lemma5", Role.PRINTED, t=(1, 2))
def printed(t: int) -> Proof:
    """E⟨XXᵀ − I, M⟩^2t ≤ (4t − 1)!! when ‖M‖ = 1."""
    return prove_moment_bound(t, prod(range(1, 4 * t, 2)))


@evidence("jv.lemma5", Role.NOTE, t=(1, 2))
def sharp(t: int) -> Proof:
    """The same with the constant E(g² − 1)^2t, which M = e₁e₁ᵀ attains."""
    return prove_moment_bound(t, {1: 2, 2: 60}[t])


def prove_moment_bound(t: int, constant: int) -> Proof:
    a, b, c, e = indices("a b c e", "d")
    symmetric_part = for_all(a, b, 2 * S[a, b] == M[a, b] + M[b, a])
    unit, gaussian = norm2(M) == 1, moment == FORMULAS[t]
    lemma = Lemma(unit, symmetric_part, gaussian)
    entry = lemma.have(S[a, b] ** 2 <= (M[a, b] ** 2 + M[b, a] ** 2) / 2, at(symmetric_part, {}))
    small = lemma.have(norm2(S) <= 1, rules.sum_over(rules.sum_over(entry, a), b), unit)
    minors = lemma.have(Sum(a, b, c, e, (S[a, c] * S[b, e] - S[a, e] * S[b, c]) ** 2) >= 0)
    return lemma.qed(moment <= constant, gaussian, lemma.power(small, t), minors)
