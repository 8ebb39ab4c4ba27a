"""Lemma 14: the entries of M = Ẽppᵀ, for all n and k.

Only (a) and (b) of 𝒜 are assumed, in degree 4. A pseudo-expectation of degree 4t that satisfies 𝒜 is one such.
"""

from itertools import combinations

from flint import fmpq

from sospf.clustering.systems import SOUGHT, N, i, n, p
from sospf.kernel import Expectation, Index, NoProof, Proof, Statement, build_localizing_matrices, make_delta
from sospf.language.tensors import Sum, boolean, dot, for_all, indices, parameter, symbols_of, variable
from sospf.rounding.psd_witness import find_psd_witness
from sospf.tactics import Lemma

from ..evidence import Role, evidence

x = Index("x", "n")
BOOLEAN, SIZE = SOUGHT.definition()["a"], SOUGHT.definition()["b"]
E = Expectation("E", 4, symbols_of(p), [BOOLEAN, SIZE])


@evidence("jv.lemma14", Role.PRINTED)
def entries() -> list[Proof]:
    """Part 1: 0 ≤ M_ix ≤ M_ii ≤ 1."""
    lemma = Lemma(E)
    entry, diagonal = p[i] * p[x], p[i] * p[i]
    bounds = [lemma.expect(E, lemma.have(goal)) for goal in (entry >= 0, entry <= diagonal, diagonal <= 1)]
    goals = [E(entry) >= 0, E(entry) <= E(diagonal), E(diagonal) <= 1]
    return [lemma.qed(goal, bound) for goal, bound in zip(goals, bounds, strict=True)]


@evidence("jv.lemma14", Role.PRINTED)
def rows() -> Proof:
    """Part 2: row i sums to N·M_ii."""
    lemma = Lemma(E)
    row = lemma.have(p[i] * Sum(x, p[x]) == N * p[i] ** 2, SIZE)
    return lemma.qed(Sum(x, E(p[i] * p[x])) == N * E(p[i] ** 2), lemma.expect(E, row))


@evidence("jv.lemma14", Role.PRINTED)
def across() -> Proof:
    """Part 3: if Ẽ q_j q_l ≤ δ N_j N_l for j ≠ l, the entries across clusters sum to at most δn². δ is `overlap`."""
    (j, l), S, overlap = indices("j l", "k"), parameter("S", "k", "n"), parameter("overlap")
    distinct, cross = 1 - make_delta(j, l), E(dot(S[j], p) * dot(S[l], p))
    disjoint, counted = for_all(i, Sum(j, S[j, i]) <= 1), n == Sum(i, 1)
    small = for_all(j, l, distinct * cross <= distinct * overlap * Sum(S[j]) * Sum(S[l]))
    lemma = Lemma(E, for_all(j, i, boolean(S[j, i])), disjoint, counted, overlap >= 0, small)
    clean = lemma.have(Sum(i, j, S[j, i]) <= Sum(i, 1), disjoint)
    clean_pairs = lemma.power(lemma.have(Sum(i, j, S[j, i]) <= n, clean, counted), 2)
    chain = (
        lemma.chain(Sum(j, l, distinct * Sum(i, x, S[j, i] * S[l, x] * E(p[i] * p[x]))))
        .eq(Sum(j, l, distinct * cross))
        .le(Sum(j, l, distinct * overlap * Sum(S[j]) * Sum(S[l])), small)
        .le(overlap * Sum(S) ** 2, lemma.times(overlap, Sum(j, Sum(S[j]) ** 2)))
        .le(overlap * n**2, lemma.times(clean_pairs, overlap))
    )
    return lemma.qed(chain.start <= chain.end, chain)


@evidence("jv.lemma14", Role.NOTE)
def degree_two() -> NoProof:
    """At n = 4 and N = 1, a pseudo-expectation of degree 2 can have M_01 = −1/8."""
    q = variable("p", 4)
    statement = Statement([*boolean(q), Sum(q) == 1], q[0] * q[1] >= 0)
    names = [symbol.name for symbol in statement.symbols]
    moments = {(): fmpq(1)} | {(name,) * power: fmpq(1, 4) for name in names for power in (1, 2)}
    moments |= dict.fromkeys(combinations(names, 2), fmpq(1, 16))
    moments |= dict.fromkeys([tuple(names[:2]), tuple(names[2:])], fmpq(-1, 8))
    witnesses = [find_psd_witness(matrix) for matrix in build_localizing_matrices(statement, 2, moments)]
    return NoProof(statement, 2, moments, [witness for witness in witnesses if witness is not None])
