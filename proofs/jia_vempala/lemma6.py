"""Lemma 6 of Jia and Vempala, corrected: a pseudo-expectation for 𝒜 hardly overlaps two separated clusters at once.

Both parts need (I), (W) and a higher degree than the printed 2t, and (2) has 20t/Δ for the printed 8t/Δ.
"""

from dataclasses import replace

from sospf.clustering.systems import SOUGHT, M, N, Sigma, Subset, X, Y, i, mu, n, p, sigma, v
from sospf.kernel import Expectation, Formula, Proof, Term
from sospf.language.exponents import Power, halve_power
from sospf.language.tensors import Sum, Value, for_all, norm2, outer, parameter, symbols_of, variable
from sospf.tactics import Fact, Lemma

from ..evidence import ALL, Role, evidence
from ..overlap import Overlap, bound_overlap_product, prove_overlap
from .sample import (
    Delta,
    Solution,
    absolute_overlap,
    absolute_system,
    build_isotropy_bound,
    covariance_overlap,
    list_size_hypotheses,
    make_subset_solution,
    mean_overlap,
    rescale_bound,
    spread_moments,
    true_cluster,
    w,
    z,
)

ONE, TWO = true_cluster(1), true_cluster(2)
INDETERMINATES = [symbol for unknown in (p, mu, Y, Sigma) for symbol in symbols_of(unknown)]


@evidence("jv.lemma6.1", Role.REPAIR, t=(ALL, 2, 4))
def means(t: Power) -> Proof:
    """Under (I) and (W), if ‖μ_i − μ_j‖² ≥ Δ/w then Ẽ q_i q_j ≤ 2(16t/Δ)^t N_i N_j, for Ẽ of degree 4t + 2.

    At t = 2 and 4, degree 3t + 3 is enough.
    """
    A, clusters = make_subset_solution(t), [make_subset_solution(t, S, z, "abcd") for S in (ONE, TWO)]
    E = Expectation("E", 3 * t + 3 if isinstance(t, int) else 4 * t + 2, INDETERMINATES, A.system.values())
    separated = norm2(ONE.mean - TWO.mean) >= Delta / w
    lemma = Lemma(
        Delta > 0,
        list_size_hypotheses(A, *clusters),
        build_isotropy_bound(z),
        [S.system for S in clusters],
        separated,
        E,
    )
    one, two = (mean_overlap(lemma, t, A, S, build_isotropy_bound(z), z) for S in clusters)
    return _conclude_separation(lemma, E, one, two, separated, 2 * (16 * t / Delta) ** t * ONE.size * TWO.size)


@evidence("jv.lemma6.2", Role.REPAIR, t=(ALL,))
def covariances(t: Power) -> Proof:
    """Under (I) and (W), with (g*), if ‖Σ_i − Σ_j‖ ≥ Δ/w then Ẽ q_i q_j ≤ (20t/Δ)^2t N_i N_j, for Ẽ of degree 4t + 2.

    (I) and the clusters' moment bounds are used at polynomial directions, so they stand in the system of Ẽ. That is
    no further demand on Ẽ where they have SoS proofs; (I) always has one.
    """
    A, clusters = make_subset_solution(t), [make_subset_solution(t, S) for S in (ONE, TWO)]
    certified = [build_isotropy_bound(), *[S.system[name] for S in clusters for name in "dg"]]
    E = Expectation("E", 4 * t + 2, INDETERMINATES, [*A.system.values(), *certified])
    separated = norm2(ONE.covariance - TWO.covariance) >= (Delta / w) ** 2
    definitions = [S.system[name] for S in clusters for name in "abcf"]
    lemma = Lemma(Delta > 0, list_size_hypotheses(A, *clusters), definitions, separated, E)
    one, two = (covariance_overlap(lemma, t, A, S, build_isotropy_bound()) for S in clusters)
    return _conclude_separation(lemma, E, one, two, separated, (20 * t / Delta) ** (2 * t) * ONE.size * TWO.size)


@evidence("jv.lemma6.1", Role.REPAIR, t=(ALL,))
def means_absolute(t: Power) -> Proof:
    """With σ²‖v‖² for the variance in (d), and outliers allowed: if ‖μ_i − μ_j‖² ≥ Δσ² then
    Ẽ q_i q_j ≤ (16t/Δ)^t (N_i N_j + N(N_i + N_j)/2), for Ẽ of degree 2t + 4.
    """
    E = Expectation("E", 2 * t + 4, INDETERMINATES[:2], absolute_system(t, SOUGHT, v).values())
    separated = norm2(ONE.mean - TWO.mean) >= Delta * sigma**2
    signs = [term > 0 for term in (Delta, sigma, N, ONE.size, TWO.size)]
    lemma = Lemma(signs, [absolute_system(t, S, z) for S in (ONE, TWO)], separated, E)
    one, two = (absolute_overlap(lemma, t, S, z) for S in (ONE, TWO))
    bound = (16 * t / Delta) ** t * (ONE.size * TWO.size + N * (ONE.size + TWO.size) / 2)
    return _conclude_separation(lemma, E, one, two, separated, bound)


@evidence("jv.lemma6.2", Role.NOTE, t=(ALL,))
def second_moments(t: Power) -> Proof:
    """With a bound 5tn/N on the uncentred matrices X_i X_iᵀ for (g), and outliers allowed: if the clusters' second
    moments are Δ/w apart then Ẽ q_i q_j ≤ (20t/Δ)^2t N_i N_j, for Ẽ of degree 2t + 4.
    """
    m, Z, point = 2 * t, parameter("Z", "d", "d", symmetric=True), outer(X[i], X[i])
    B, B1, B2 = variable("B", "d", "d", symmetric=True), *[parameter(f"B{j}", "d", "d", symmetric=True) for j in (1, 2)]

    def make_solution(subset: Subset, moment: Value, M: Value) -> Solution:
        S = replace(subset, spread=point, covariance=moment)
        system = {name: S.definition()[name] for name in "ab"} | {"f": S.average(point) == moment}
        system["g"] = for_all(M, S.spread_moment(M, m) <= (5 * t * n / S.size) ** m * norm2(M) ** t)
        return Solution(S, system, S.size >= w * n)

    def prove_solution_overlap(S: Solution) -> Overlap:
        H1, H2 = (rescale_bound(lemma, spread_moments(lemma, t, T, Z, 5 * t), S) for T in (A, S))
        K = (10 * t / w) ** m * S.subset.size
        return prove_overlap(lemma, m, point, Z, (p[i], B, H1), (S.subset.member, S.subset.covariance, H2), K)

    A, clusters = make_solution(SOUGHT, B, M), [make_solution(ONE, B1, Z), make_solution(TWO, B2, Z)]
    E = Expectation("E", m + 4, [*symbols_of(p), *symbols_of(B)], A.system.values())
    separated = norm2(B1 - B2) >= (Delta / w) ** 2
    lemma = Lemma(Delta > 0, list_size_hypotheses(A, *clusters), [S.system for S in clusters], separated, E)
    one, two = map(prove_solution_overlap, clusters)
    return _conclude_separation(lemma, E, one, two, separated, (20 * t / Delta) ** m * ONE.size * TWO.size)


def _conclude_separation(
    lemma: Lemma, E: Expectation, one: Overlap, two: Overlap, separated: Formula, bound: Term
) -> Proof:
    m, product, gap = one.m, one.q * two.q, separated.right ** halve_power(one.m)
    within: list[Fact] = [
        lemma.chain(o.q).le(Sum(i, S.member)).eq(S.size, S.definition()["b"]) for o, S in ((one, ONE), (two, TWO))
    ]
    scaled = (
        lemma.chain(product * gap)
        .le(product * norm2(one.b - two.b) ** halve_power(m), lemma.power(separated, halve_power(m)))
        .le(2 ** (m - 1) * (one.K * two.q + two.K * one.q), bound_overlap_product(lemma, one, two))
        .le(2 ** (m - 1) * (one.K * TWO.size + two.K * ONE.size), within)
    )
    return lemma.qed(E(product) <= bound, lemma.expect(E, lemma.divide(product <= bound, gap, scaled)))
