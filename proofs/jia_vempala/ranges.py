"""Where the corrected Lemmas 6 and 20 say more than (I) and (W) do alone, with no moment bound."""

from sospf.clustering.systems import SOUGHT, N, Sigma, mu, n, p, v
from sospf.kernel import Proof, Term, Theorem, as_term
from sospf.language.exponents import Power
from sospf.language.tensors import norm2, parameter
from sospf.tactics import Lemma

from ..evidence import ALL, Role, evidence
from .isotropy import DIMENSION, frobenius_bound
from .sample import (
    Delta,
    Solution,
    build_isotropy_bound,
    close_means,
    covariance_along,
    list_size_hypotheses,
    make_subset_solution,
    true_cluster,
    variance_bound,
    w,
)

ONE, TWO = true_cluster(1), true_cluster(2)


def _list_sample_hypotheses(*solutions: Solution) -> list[object]:
    return [list_size_hypotheses(*solutions), build_isotropy_bound(), [S.system for S in solutions]]


@evidence("jv.lemma20.3", Role.NOTE)
def means_close() -> Proof:
    """Under (I) and (W), ‖μ̂ − μ_j‖² ≤ 2/w with no moment bound."""
    A, S = (make_subset_solution(1, subset, constraints="abc") for subset in (SOUGHT, ONE))
    lemma = Lemma(_list_sample_hypotheses(A, S))
    return lemma.qed(norm2(mu - ONE.mean) <= 2 / w, close_means(lemma, A, S, build_isotropy_bound()))


@evidence("jv.lemma6.1", Role.VACUITY, t=(ALL,))
def means_trivial(t: Power) -> list[Proof]:
    """Under (I) and (W), separated means force Δ ≤ 2, and so 2(16t/Δ)^t ≥ 16."""
    apart = norm2(ONE.mean - TWO.mean) >= Delta / w
    lemma = Lemma(
        Delta > 0, _list_sample_hypotheses(*[make_subset_solution(1, S, constraints="abc") for S in (ONE, TWO)]), apart
    )
    close = lemma.use(means_close(), {p: parameter("a2", "n"), mu: TWO.mean, N: TWO.size})
    small = lemma.qed(Delta <= 2, close, apart)
    ratio = lemma.have(8 * t <= 16 * t / Delta, small.theorem)
    growth = lemma.have(as_term(8 * t) ** t >= 8, lemma.power(lemma.have(as_term(8 * t) >= 8), t))
    return [small, lemma.qed(2 * (16 * t / Delta) ** t >= 16, lemma.power(ratio, t), growth)]


@evidence("jv.lemma20.4", Role.NOTE)
def covariances_close() -> Proof:
    """Under (I) and (W), ‖Σ̂ − Σ_j‖² ≤ d/w² with no moment bound."""
    A, S = (make_subset_solution(1, subset, constraints="abcef") for subset in (SOUGHT, ONE))
    lemma = Lemma(_list_sample_hypotheses(A, S))
    return lemma.qed(norm2(Sigma - ONE.covariance) <= DIMENSION / w**2, _covariance_gap(lemma, A, S))


@evidence("jv.lemma6.2", Role.NOTE, t=(1, 2, 4))
def factor_informative(t: int) -> Proof:
    """The corrected factor (20t/Δ)^2t is below 1 if Δ > 20t."""
    wide, ratio = Delta > 20 * t, 20 * t / Delta
    lemma = Lemma(Delta > 0, wide)
    geometric = lemma.have(Term("add", [ratio**r for r in range(1, 2 * t)]) + 1 > 0)
    return lemma.qed(ratio ** (2 * t) < 1, lemma.times(lemma.divide(ratio < 1, Delta, wide), geometric))


@evidence("jv.lemma6.2", Role.NOTE)
def dimension_needed() -> Proof:
    """Under (I) and (W), separated covariances force d ≥ Δ². So Δ > 20t needs d > 400t²."""
    clusters = [make_subset_solution(1, S, constraints="abcef") for S in (ONE, TWO)]
    apart = norm2(ONE.covariance - TWO.covariance) >= (Delta / w) ** 2
    lemma = Lemma(_list_sample_hypotheses(*clusters), apart)
    return lemma.qed(Delta**2 <= DIMENSION, _covariance_gap(lemma, *clusters), apart)


def _covariance_gap(lemma: Lemma, A: Solution, B: Solution) -> Theorem:
    gap = A.subset.covariance - B.subset.covariance
    return frobenius_bound(lemma, w * gap, v, _variance_bounds(lemma, A), _variance_bounds(lemma, B))


def _variance_bounds(lemma: Lemma, S: Solution) -> list[Theorem]:
    """0 ⪯ Σ ⪯ I/w."""
    subset, variance = S.subset, covariance_along(lemma, S.subset, S.system)
    upper = variance.le(n / subset.size * norm2(v), variance_bound(lemma, S, build_isotropy_bound(), v)).le(
        norm2(v) / w, S.min_size
    )
    return [variance.ge(0).theorem, upper.theorem]
