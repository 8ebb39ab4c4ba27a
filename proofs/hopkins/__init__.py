"""Hopkins' Fact 1 and Lemma 1 as SoS proofs, in any dimension. At d = 1 and σ = 1 they imply the printed ones.

Here t is any even exponent 2h, at least 2. Lemma 1 holds with C = 4·2^(1/t), and needs no condition on Δ.
The subset that p selects and every true cluster have N points, and t-th central moments of at most 2t^(t/2)σ^t.
"""

from sospf.clustering.systems import N, Subset, X, hopkins_system, i, mu, p, sigma, v
from sospf.kernel import Formula, Index, Proof, Theorem, make_delta
from sospf.language.exponents import Power, halve_power
from sospf.language.tensors import Sum, Value, for_all, indices, norm2, parameter, variable
from sospf.tactics import Lemma, at

from ..evidence import EVEN, Role, evidence
from ..overlap import Overlap, bound_centre_distance, bound_overlap_product, prove_overlap

Delta, z = parameter("Delta"), parameter("z", "d")


@evidence("hopkins.fact1", Role.PRINTED, t=(EVEN,))
def fact1(t: Power) -> Proof:
    """α‖μ − μ′‖^t ≤ 2^(t+1) t^(t/2) σ^t, where αN points are in both subsets."""
    other = Subset(parameter("s", "n")[i], N, parameter("nu", "d"))
    system, other_system = hopkins_system(t), hopkins_system(t, other)
    lemma = Lemma(N > 0, sigma > 0, other_system, system)
    o = _prove_cluster_overlap(lemma, t, other, v, system["d"], lemma.as_theorem(other_system["d"]))
    goal = o.q / N * norm2(mu - other.mean) ** halve_power(t) <= 2 ** (t + 1) * t ** halve_power(t) * sigma**t
    return lemma.qed(goal, bound_centre_distance(lemma, o))


@evidence("hopkins.lemma1", Role.PRINTED, t=(EVEN,))
def lemma1(t: Power) -> list[Proof]:
    """Σ_j α_j² ≥ 1 − 2(k − 1)(4σ√t/Δ)^t for the overlaps α_j N with the k clusters, and so is any bound on all α_j."""
    j, l = indices("j l", "k")
    S, means, k = parameter("S", "k", "n"), parameter("nu", "k", "d"), parameter("k")

    def make_cluster(index: Index) -> Subset:
        return Subset(S[index, i], N, means[index])

    system, clusters = hopkins_system(t), for_all(j, hopkins_system(t, make_cluster(j), z))
    count, partition, distinct = Sum(j, 1) == k, for_all(i, Sum(j, S[j, i]) == 1), 1 - make_delta(j, l)
    separated = for_all(j, l, norm2(means[j] - means[l]) >= distinct * Delta**2)
    lemma = Lemma(N > 0, sigma > 0, Delta > 0, count, partition, clusters, separated, system)
    one, two = (
        _prove_cluster_overlap(lemma, t, make_cluster(c), z, system["d"], at(clusters["d"], {j: c})) for c in (j, l)
    )
    α, β, ε = one.q / N, two.q / N, (16 * t) ** halve_power(t) * (sigma / Delta) ** t

    far = lemma.times(distinct, lemma.power(separated, halve_power(t)))
    near = lemma.times(distinct, bound_overlap_product(lemma, one, two))
    pair = (
        lemma.chain(distinct * one.q * two.q * Delta**t)
        .le(distinct * one.q * two.q * norm2(one.b - two.b) ** halve_power(t), far)
        .le(distinct * 2 ** (t - 1) * one.K * (one.q + two.q), near)
    )
    total = lemma.chain(Sum(j, α)).eq(Sum(i, p[i]) / N, partition).eq(1, system["b"])
    cross = (
        lemma.chain(1 - Sum(j, α**2))
        .eq(Sum(j, α) ** 2 - Sum(j, α**2), lemma.power(total, 2))
        .eq(Sum(j, l, distinct * α * β))
        .le(Sum(j, l, distinct * ε * (α + β)), pair)
        .eq(2 * (k - 1) * ε * Sum(j, α), count)
        .eq(2 * (k - 1) * ε, total)
    )
    squares = lemma.qed(Sum(j, α**2) >= 1 - 2 * (k - 1) * ε, cross)

    largest = variable("alpha")
    below = for_all(j, α <= largest)
    printed = Lemma(below, lemma.hypotheses)
    weighted = printed.chain(Sum(j, α**2)).le(Sum(j, α * largest), below).eq(largest, total)
    return [squares, printed.qed(largest >= 1 - 2 * (k - 1) * ε, weighted, cross)]


def _prove_cluster_overlap(
    lemma: Lemma, t: Power, S: Subset, direction: Value, bound: Formula, cluster_bound: Theorem
) -> Overlap:
    K = 2 ** (t + 1) * t ** halve_power(t) * sigma**t * N
    return prove_overlap(
        lemma, t, X[i], direction, (p[i], mu, at(bound, {v: direction})), (S.member, S.mean, cluster_bound), K
    )
