"""The separated isotropic sample of Jia and Vempala's Definition 3, and the moment bounds that it gives.

Their proofs use two hypotheses that the definition does not list, so they are listed here:

    (I)  Σ_i ⟨X_i, v⟩² ≤ n‖v‖² for all v, over all the points that p may select
    (W)  N ≥ wn, and N_j ≥ wn for each true cluster

As in Definition 2, the entries of Y_i are indeterminates of degree 1, tied to μ̂ by (e).
"""

from typing import NamedTuple

from flint import fmpq

from sospf.clustering.systems import SOUGHT, M, Sigma, Subset, X, Y, i, mu, n, p, sigma, system_a, v
from sospf.kernel import Formula, Index, Theorem, as_term
from sospf.language.exponents import Power, to_degree
from sospf.language.tensors import Sum, Value, dot, for_all, norm2, outer, parameter, parameters
from sospf.tactics import Chain, Lemma, at
from sospf.tactics.inequalities import am_gm, cauchy_schwarz, triangle

from ..overlap import Overlap, prove_overlap

w, Delta = parameters("w Delta")
# A 'for all' over this direction is a fact about the data alone. One over v may be used at polynomials too.
z = parameter("z", "d")
_row = Index("r", "d")


class Solution(NamedTuple):
    """A subset of weight at least w that satisfies 𝒜, as the hypotheses that say so."""

    subset: Subset
    system: dict[str, Formula]
    min_size: Formula


def true_cluster(j: int) -> Subset:
    mean, covariance = parameter(f"mu{j}", "d"), parameter(f"Sigma{j}", "d", "d", symmetric=True)
    return Subset(parameter(f"a{j}", "n")[i], parameter(f"N{j}"), mean, outer(X[i] - mean, X[i] - mean), covariance)


def make_subset_solution(t: Power, subset: Subset = SOUGHT, v: Value = v, constraints: str = "abcdefg") -> Solution:
    """A true cluster's matrices are written out, which makes (e) an identity; it is left out."""
    system = system_a(t, subset, v)
    return Solution(subset, {k: system[k] for k in constraints if system[k].polynomial}, subset.size >= w * n)


def list_size_hypotheses(*solutions: Solution) -> list[Formula]:
    """(W), and the signs."""
    return [w > 0, n > 0, *[formula for S in solutions for formula in (S.subset.size > 0, S.min_size)]]


def build_isotropy_bound(v: Value = v) -> Formula:
    """(I)."""
    return for_all(v, Sum(i, dot(X[i], v) ** 2) <= n * norm2(v))


def instantiate_direction(bound: Formula, direction: Value) -> Theorem:
    return at(bound, {bound.symbols[0]: direction})


def bound_size_ratio(lemma: Lemma, S: Solution, k: Power) -> Theorem:
    """N(n/N)^k ≤ wn/w^k."""
    N = S.subset.size
    ratio = lemma.have(n / N <= 1 / w, S.min_size)
    return lemma.have(N * (n / N) ** k <= w * n / w**k, lemma.power(ratio, k - 1) if to_degree(k) != 1 else [])


def covariance_along(lemma: Lemma, subset: Subset, system: dict[str, Formula]) -> Chain:
    """vᵀΣv is the variance along v, by (e) and (f)."""
    centred = X[i] - subset.mean
    return (
        lemma.chain(v @ subset.covariance @ v)
        .eq(subset.average(dot(subset.spread, outer(v, v))), system["f"])
        .eq(subset.average(dot(outer(centred, centred), outer(v, v))), system.get("e", []))
        .eq(subset.moment(v, 2))
    )


def variance_bound(lemma: Lemma, S: Solution, isotropic: Formula, v: Value) -> Theorem:
    """The variance along v is at most (n/N)‖v‖²."""
    subset, N, x = S.subset, S.subset.size, dot(X[i], v)
    mean = lemma.have(subset.average(x) == dot(subset.mean, v), S.system["c"])
    return (
        lemma.chain(subset.moment(v, 2))
        .eq(subset.average(x**2) - dot(subset.mean, v) ** 2, mean, S.system["b"])
        .le(subset.average(x**2))
        .le(Sum(i, x**2) / N)
        .le(n / N * norm2(v), instantiate_direction(isotropic, v))
        .theorem
    )


def bound_moments(lemma: Lemma, t: Power, S: Solution, isotropic: Formula, v: Value) -> Theorem:
    """Σ_{i∈S} ⟨X_i − mean, v⟩^2t ≤ 2wn(t/w)^t ‖v‖^2t, from (d)."""
    subset, N, variance = S.subset, S.subset.size, variance_bound(lemma, S, isotropic, v)
    return (
        lemma.chain(Sum(i, subset.member * dot(X[i] - subset.mean, v) ** (2 * t)))
        .le(2 * t**t * N * subset.moment(v, 2) ** t, instantiate_direction(S.system["d"], v))
        .le(2 * t**t * N * (n / N * norm2(v)) ** t, lemma.power(variance, t))
        .le(2 * w * n * (t / w) ** t * norm2(v) ** t, bound_size_ratio(lemma, S, t))
        .theorem
    )


def spread_moments(lemma: Lemma, t: Power, S: Solution, M: Value, c: Power) -> Theorem:
    """Σ_{i∈S} ⟨Y_i − covariance, M⟩^2t ≤ wn(c/w)^2t ‖M‖^2t, from (g*), in which c is 2t."""
    subset = S.subset
    return (
        lemma.chain(Sum(i, subset.member * dot(subset.spread - subset.covariance, M) ** (2 * t)))
        .le(subset.size * (c * n / subset.size) ** (2 * t) * norm2(M) ** t, instantiate_direction(S.system["g"], M))
        .le(w * n * (c / w) ** (2 * t) * norm2(M) ** t, bound_size_ratio(lemma, S, 2 * t))
        .theorem
    )


def close_means(lemma: Lemma, A: Solution, S: Solution, isotropic: Formula) -> Theorem:
    """‖μ̂ − μ_j‖² ≤ 2/w, with no use of (d): the difference is Σ γ_i X_i for small γ."""
    N, N_j, a, u = A.subset.size, S.subset.size, S.subset.member, mu - S.subset.mean
    γ, x = p[i] / N - a / N_j, dot(X[i], u)
    young = (
        lemma.chain(2 * norm2(u))
        .eq(Sum(i, 2 * γ * x), A.system["c"], S.system["c"])
        .le(Sum(i, n * γ**2 + x**2 / n), am_gm(n * γ, x))
        .eq(n * Sum(i, γ**2) + Sum(i, x**2) / n)
    )
    small = (
        lemma.chain(n * Sum(i, γ**2))
        .le(n * Sum(i, p[i]) / N**2 + n * Sum(i, a) / N_j**2)
        .eq(n / N + n / N_j, A.system["b"], S.system["b"])
        .le(2 / w, A.min_size, S.min_size)
    )
    return lemma.have(norm2(u) <= 2 / w, young, small, instantiate_direction(isotropic, u))


def recentred_moments(lemma: Lemma, t: Power, A: Solution, S: Solution, isotropic: Formula) -> Theorem:
    """Σ_{i∈S} ⟨Y_i − Σ_j, M⟩^2t ≤ N_j(8t/w)^2t ‖M‖^2t, although Y_i is centred at μ̂ and not at μ_j."""
    cluster, m, u = S.subset, 2 * t, mu - S.subset.mean
    a, N_j, near = cluster.member, cluster.size, close_means(lemma, A, S, isotropic)
    own, cross, shift = dot(cluster.spread - cluster.covariance, M), dot(X[i] - cluster.mean, M @ u), u @ M @ u
    rows = lemma.have(norm2(M @ u) <= norm2(M) * norm2(u), cauchy_schwarz(M[_row], u))
    stretch = lemma.have(norm2(M @ u) <= 2 / w * norm2(M), rows, near)
    tilt = (
        lemma.chain(shift**2)
        .le(norm2(M) * norm2(u) ** 2, cauchy_schwarz(M, outer(u, u)))
        .le(norm2(M) * (2 / w) ** 2, lemma.power(near, 2))
    )
    written_out = lemma.have(dot(Y[i], M) == dot(outer(X[i] - mu, X[i] - mu), M), A.system["e"])
    split = lemma.have(dot(Y[i] - cluster.covariance, M) == own - 2 * cross + shift, written_out)
    parts = triangle([own, -2 * cross, shift], m, [fmpq(1, 4), fmpq(1, 2), fmpq(1, 4)])
    unit = N_j * norm2(M) ** t
    first = lemma.have(Sum(i, a * own**m) <= (2 * t / w) ** m * unit, spread_moments(lemma, t, S, M, m), S.min_size)
    second = (
        lemma.chain(Sum(i, a * cross**m))
        .le(2 * w * n * (t / w) ** t * norm2(M @ u) ** t, at(bound_moments(lemma, t, S, isotropic, v), {v: M @ u}))
        .le(2 * w * n * (t / w) ** t * (2 / w * norm2(M)) ** t, lemma.power(stretch, t))
        .le(w * n * (2 * t / w) ** m * norm2(M) ** t, lemma.have(as_term(2 * t) ** t >= 2))
        .le((2 * t / w) ** m * unit, S.min_size)
    )
    third = lemma.chain(Sum(i, a) * shift**m).eq(N_j * shift**m, S.system["b"])
    third = third.le((2 / w) ** m * unit, lemma.power(tilt, t))
    third = third.le((2 * t / w) ** m * unit, lemma.power(lemma.have(2 / w <= 2 * t / w), m))
    return (
        lemma.chain(Sum(i, a * dot(Y[i] - cluster.covariance, M) ** m))
        .eq(Sum(i, a * (own - 2 * cross + shift) ** m), lemma.power(split, m))
        .le(Sum(i, a * (own**m + 2 * cross**m + shift**m)) * 4 ** (m - 1), parts)
        .eq((Sum(i, a * own**m) + 2 * Sum(i, a * cross**m) + Sum(i, a) * shift**m) * 4 ** (m - 1))
        .le((8 * t / w) ** m * unit, first, second, third)
        .theorem
    )


def mean_overlap(lemma: Lemma, t: Power, A: Solution, S: Solution, isotropic: Formula, v: Value) -> Overlap:
    """The overlap lemma for the points X_i, with K = 2(4t/w)^t N_j."""
    K = 2 * (4 * t / w) ** t * S.subset.size
    H1, H2 = (rescale_bound(lemma, bound_moments(lemma, t, T, isotropic, v), S) for T in (A, S))
    return prove_overlap(lemma, 2 * t, X[i], v, (p[i], mu, H1), (S.subset.member, S.subset.mean, H2), K)


def covariance_overlap(lemma: Lemma, t: Power, A: Solution, S: Solution, isotropic: Formula) -> Overlap:
    """The overlap lemma for the matrices Y_i, with K = (10t/w)^2t N_j."""
    K = (10 * t / w) ** (2 * t) * S.subset.size
    H1 = rescale_bound(lemma, spread_moments(lemma, t, A, M, 2 * t), S)
    H2 = recentred_moments(lemma, t, A, S, isotropic)
    return prove_overlap(
        lemma, 2 * t, Y[i], M, (p[i], Sigma, H1), (S.subset.member, S.subset.covariance, H2), K, fmpq(1, 5)
    )


def rescale_bound(lemma: Lemma, bound: Theorem, S: Solution) -> Theorem:
    """Put N_j for the factor wn of a bound."""
    large, small = bound.conclusion.left, bound.conclusion.right
    return lemma.have(small <= large * S.subset.size / w / n, bound, S.min_size)


def absolute_system(t: Power, subset: Subset, v: Value) -> dict[str, Formula]:
    """(a) to (d), with σ²‖v‖² for the variance in (d). It needs no isotropy, and is no longer affine-invariant."""
    return subset.definition() | {"d": for_all(v, subset.moment(v, 2 * t) <= 2 * (t * sigma**2 * norm2(v)) ** t)}


def absolute_overlap(lemma: Lemma, t: Power, S: Subset, direction: Value) -> Overlap:
    """The overlap lemma under that system, with K = (4tσ²)^t (N + N_j)."""
    K = (4 * t * sigma**2) ** t * (SOUGHT.size + S.size)
    H1 = instantiate_direction(absolute_system(t, SOUGHT, v)["d"], direction)
    H2 = instantiate_direction(absolute_system(t, S, direction)["d"], direction)
    return prove_overlap(lemma, 2 * t, X[i], direction, (p[i], mu, H1), (S.member, S.mean, H2), K)
