"""Lemma 6 of Jia and Vempala for the pairwise system. The audit freezes these proofs, and `cluster` derives its SDP
from them.

Let z_i be the point X_i, or its outer product. The proof applies the triangle inequality to the path from the centre
of one true cluster, through a point of each, to the centre of the other. Nothing is assumed of the other points.
"""

from functools import cache

from sospf.kernel import Expectation, Formula, Proof, Term
from sospf.language.tensors import Sum, Value, boolean, dot, for_all, norm2, parameter, parameters, symbols_of
from sospf.tactics import Lemma, at
from sospf.tactics.inequalities import triangle

from .systems import A, B, M, N, i, j, p, pairwise_system, project_point, sum_pair_moments, v

# The true clusters' indicators and sizes, their moment bound, and a lower bound on the distance of their centres.
s1, s2 = parameters("s1 s2", "n")
N1, N2, C, Delta = parameters("N1 N2 C Delta")


@cache
def prove_mean_separation(t: int) -> Proof:
    """Ẽ q₁q₂ ≤ 3^(2t−1)(A·N² + 2C·N₁N₂)/Δ^2t, for clusters with centres Δ apart and 2t-th moments at most C."""
    return _prove_separation(t, pairwise_system(mean_t=t), "d", v, A, parameters("b1 b2 z", "d"))


@cache
def prove_covariance_separation(t: int) -> Proof:
    """The same bound with B for A, where the centres and the moments are those of the matrices X_i X_iᵀ."""
    matrices = [parameter(name, "d", "d", symmetric=True) for name in ("B1", "B2", "Z")]
    return _prove_separation(t, pairwise_system(covariance_t=t), "g", M, B, matrices)


def _prove_separation(
    t: int, system: dict[str, Formula], constraint: str, direction: Value, bound: Term, hidden: list[Value]
) -> Proof:
    """Prove the lemma from (a), (b) and `constraint`. `hidden` holds the two centres and a direction, as parameters."""
    (b1, b2, z), m, factor = hidden, 2 * t, 3 ** (2 * t - 1)
    x, y = dot(b1, z) - project_point(i, z), project_point(j, z) - dot(b2, z)
    middle, unit = project_point(i, z) - project_point(j, z), norm2(z) ** t
    first, second = Sum(i, s1[i] * x**m), Sum(j, s2[j] * y**m)
    sizes = [Sum(i, s1[i]) == N1, Sum(j, s2[j]) == N2]
    moments = [for_all(z, first <= C * N1 * unit), for_all(z, second <= C * N2 * unit)]
    separated = norm2(b1 - b2) >= Delta**2
    E = Expectation("E", 4, symbols_of(p), [system[name] for name in ("a", "b", constraint)])
    lemma = Lemma(Delta > 0, N1 > 0, N2 > 0, boolean(s1), boolean(s2), sizes, moments, separated, E)

    overlap, both = dot(s1, p) * dot(s2, p), s1[i] * p[i] * s2[j] * p[j]
    total = factor * (bound * N**2 + 2 * C * N1 * N2)
    at_most_one = lemma.have(p[i] * p[j] <= 1, lemma.have(p[i] * p[j] <= p[i]), lemma.have(p[i] <= 1))
    dropped = [
        lemma.times(at_most_one, s1[i] * s2[j] * (x**m + y**m)),
        lemma.times(lemma.have(s1[i] * s2[j] <= 1), p[i] * p[j] * middle**m),
    ]
    directional = (
        lemma.chain(overlap * dot(b1 - b2, z) ** m)
        .eq(Sum(i, j, both * dot(b1 - b2, z) ** m))
        .le(factor * Sum(i, j, both * (x**m + middle**m + y**m)), triangle([x, middle, y], m))
        .le(factor * Sum(i, j, s1[i] * s2[j] * (x**m + y**m) + p[i] * p[j] * middle**m), dropped)
        .eq(factor * (first * Sum(j, s2[j]) + sum_pair_moments(z, t) + Sum(i, s1[i]) * second))
        .eq(factor * (first * N2 + sum_pair_moments(z, t) + N1 * second), sizes)
        .le(total * unit, at(system[constraint], {direction: z}), moments)
    )
    distance = lemma.times(*[lemma.have(norm2(b1 - b2) > 0, separated, lemma.times(*[Delta > 0] * 2))] * t)
    along = at(lemma.expect(E, directional), {z: b1 - b2})
    bounded = lemma.divide(E(overlap) * norm2(b1 - b2) ** t <= total, distance, along)
    nonnegative = lemma.expect(E, lemma.have(overlap >= 0))
    scaled = lemma.have(E(overlap) * Delta**m <= total, bounded, lemma.times(nonnegative, lemma.power(separated, t)))
    return lemma.qed(E(overlap) <= total / Delta**m, scaled)
