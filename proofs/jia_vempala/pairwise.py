"""The route from Â to Lemma 6 that `sospf cluster --method pairwise` solves.

The repaired Â has σ²‖v‖² for the variance in (d′), and (g*) for (g′). It implies the pairwise system, which has no
indeterminate but p, and that system implies both parts of Lemma 6 in degree 4.
"""

from sospf.clustering.pairwise_lemma import prove_covariance_separation, prove_mean_separation
from sospf.clustering.systems import (
    SOUGHT,
    A,
    B,
    M,
    N,
    Sigma,
    X,
    Y,
    i,
    j,
    mu,
    n,
    p,
    pairwise_system,
    project_point,
    repaired_system_a_hat,
    sigma,
    sum_pair_moments,
    v,
)
from sospf.kernel import Formula, Index, Proof, Substitution, Term
from sospf.language.tensors import Sum, Value, dot, norm2, outer, parameter
from sospf.tactics import Chain, Lemma, at
from sospf.tactics.inequalities import cauchy_schwarz, triangle

from ..evidence import Role, evidence

R = parameter("R")


@evidence("jv.lemma7", Role.NOTE, t=(1, 2))
def implies_means(t: int) -> Proof:
    """The repaired Â, with σ²‖v‖² for the variance in (d′), implies the pairwise (d) for A ≥ 2(4tσ²)^t."""
    system, constant = repaired_system_a_hat(t), 2 * (4 * t * sigma**2) ** t
    lemma = Lemma(N > 0, constant <= A, system)
    bound = (
        _bound_pair_moments(lemma, system, t, v, dot(X[i] - mu, v))
        .le(constant * N**2 * norm2(v) ** t, system["d"])
        .le(A * N**2 * norm2(v) ** t, constant <= A)
    )
    return lemma.qed(pairwise_system(mean_t=t)["d"], bound)


@evidence("jv.lemma7", Role.NOTE, t=(1, 2))
def implies_covariances(t: int) -> Proof:
    """The repaired Â and ‖μ̂‖ ≤ R imply the pairwise (g) for B ≥ 2^(4t−1)((2tn/N)^2t + 2(4tσ²R²)^t)."""
    system, m, bounded = repaired_system_a_hat(t), 2 * t, norm2(mu) <= R**2
    spread_bound, cross_bound = (m * n / N) ** m, 2 * (t * sigma**2 * R**2) ** t
    constant = 2 ** (2 * m - 1) * (spread_bound + 2**m * cross_bound)
    lemma = Lemma(N > 0, constant <= B, system, bounded)
    spread, cross, unit = dot(Y[i] - Sigma, M), dot(X[i] - mu, M @ mu), N * norm2(M) ** t

    rows = lemma.have(norm2(M @ mu) <= norm2(M) * norm2(mu), cauchy_schwarz(M[Index("r", "d")], mu))
    stretch = lemma.have(norm2(M @ mu) <= R**2 * norm2(M), rows, bounded)
    directional = lemma.have(
        Sum(i, p[i] * dot(X[i] - mu, v) ** m) <= 2 * N * (t * sigma**2 * norm2(v)) ** t, system["d"]
    )
    cross_moment = (
        lemma.chain(Sum(i, p[i] * cross**m))
        .le(2 * N * (t * sigma**2) ** t * norm2(M @ mu) ** t, at(directional, {v: M @ mu}))
        .le(cross_bound * unit, lemma.power(stretch, t))
    )
    spread_moment = lemma.have(Sum(i, p[i] * spread**m) <= spread_bound * unit, system["g"])

    centred = project_point(i, M) - dot(Sigma + outer(mu, mu), M)
    expanded = lemma.have(dot(Y[i], M) == dot(outer(X[i] - mu, X[i] - mu), M), system["e"])
    split = lemma.have(centred == spread + 2 * cross, expanded)
    centred_moment = (
        lemma.chain(Sum(i, p[i] * centred**m))
        .eq(Sum(i, p[i] * (spread + 2 * cross) ** m), lemma.power(split, m))
        .le(2 ** (m - 1) * Sum(i, p[i] * (spread**m + 2**m * cross**m)), triangle([spread, 2 * cross], m))
        .le(constant / 2**m * unit, spread_moment, cross_moment)
    )
    bound = (
        _bound_pair_moments(lemma, system, t, M, centred)
        .le(constant * N * unit, centred_moment)
        .le(B * N * unit, constant <= B)
    )
    return lemma.qed(pairwise_system(covariance_t=t)["g"], bound)


@evidence("jv.lemma6.1", Role.NOTE, t=(1, 2))
def means(t: int) -> Proof:
    """Under the pairwise system, and with outliers allowed: for clusters with centres Δ apart and 2t-th moments at
    most C, Ẽ q_i q_j ≤ 3^(2t−1)(A·N² + 2C·N_i N_j)/Δ^2t, for Ẽ of degree 4.
    """
    return prove_mean_separation(t)


@evidence("jv.lemma6.2", Role.NOTE, t=(1, 2))
def covariances(t: int) -> Proof:
    """Under the pairwise system, and with outliers allowed: if the clusters' matrices X_i X_iᵀ have centres Δ apart
    and 2t-th moments at most C, Ẽ q_i q_j ≤ 3^(2t−1)(B·N² + 2C·N_i N_j)/Δ^2t, for Ẽ of degree 4.
    """
    return prove_covariance_separation(t)


def _bound_pair_moments(lemma: Lemma, system: dict[str, Formula], t: int, direction: Value, centred: Term) -> Chain:
    """Bound the pairwise moment by 4^t·N·Σ p_i·`centred`^2t, where `centred` is ⟨z_i, direction⟩ minus any centre."""
    m, other = 2 * t, Substitution(indices={i: j}).apply_to_term(centred)
    moment = Sum(i, SOUGHT.member * centred**m)
    return (
        lemma.chain(sum_pair_moments(direction, t))
        .le(2 ** (m - 1) * Sum(i, j, p[i] * p[j] * (centred**m + other**m)), triangle([centred, -other], m))
        .eq(2**m * Sum(j, p[j]) * moment)
        .eq(2**m * N * moment, system["b"])
    )
