"""What isotropy leaves of the paper's two kinds of separation, for all k and d.

An isotropic mixture has Σ_m weight_m (Σ_m + μ_m μ_mᵀ) = I. Only ⪯ I is assumed here.
"""

from sospf.kernel import Index, Proof, Theorem, make_delta, rules
from sospf.language.tensors import Sum, Value, dot, for_all, identity, norm2, parameter
from sospf.tactics import Fact, Lemma, at

from ..evidence import Role, evidence
from .mixture import MIN_WEIGHT, MIXTURE, PSD, bound_other_components, covariance, j, l, m, mean, u, w, weight

_a = Index("a", "d")
Delta, DIMENSION = parameter("Delta"), Sum(_a, 1)
ISOTROPIC = for_all(u, Sum(m, weight[m] * (u @ covariance[m] @ u + dot(mean[m], u) ** 2)) <= norm2(u))
DISTINCT = make_delta(j, l) == 0


@evidence("jv.theorem1.means", Role.VACUITY)
def means() -> Proof:
    """In an isotropic mixture, ‖μ_j − μ_l‖² ≥ Δ/w forces Δ ≤ 2."""
    gap = mean[j] - mean[l]
    apart = norm2(gap) >= Delta / w
    lemma = Lemma(MIXTURE, ISOTROPIC, DISTINCT, apart)
    near, far = dot(mean[j], gap), dot(mean[l], gap)
    spreads = [at(PSD, {u: gap, m: index}) for index in (j, l)]
    both = lemma.have(w * (near**2 + far**2) <= norm2(gap), at(_two_components(lemma), {u: gap}), *spreads)
    square = lemma.have(w * norm2(gap) ** 2 <= 2 * norm2(gap), both, lemma.times(w, (near + far) ** 2))
    close = lemma.sos(w * norm2(gap) <= 2, lemma.times(square, w), abstract=[norm2(gap)])
    return lemma.qed(Delta <= 2, close, apart)


@evidence("jv.theorem1", Role.NOTE)
def covariances() -> Proof:
    """In an isotropic mixture, ‖Σ_j − Σ_l‖ ≥ Δ/w forces d ≥ Δ²."""
    gap = covariance[j] - covariance[l]
    apart = norm2(gap) >= (Delta / w) ** 2
    lemma = Lemma(MIXTURE, ISOTROPIC, DISTINCT, apart)
    both = _two_components(lemma)
    unused = [[at(PSD, {m: index}), lemma.times(w, dot(mean[index], u) ** 2)] for index in (j, l)]
    return lemma.qed(Delta**2 <= DIMENSION, frobenius_bound(lemma, w * gap, u, both, unused), apart)


def frobenius_bound(lemma: Lemma, D: Value, u: Value, *facts: Fact) -> Theorem:
    """‖D‖² ≤ d for a symmetric D with |uᵀDu| ≤ ‖u‖² by the facts: add the traces of (I ± D)(I ∓ D)(I ± D) ⪰ 0."""
    traces = []
    for signed in (D, -D):
        below = lemma.have(u @ signed @ u <= norm2(u), *facts)
        traces.append(rules.sum_over(at(below, {u: (identity("d") + signed)[_a]}), _a))
    return lemma.have(norm2(D) <= DIMENSION, traces)


def _two_components(lemma: Lemma) -> Theorem:
    """Components j and l, at the least weight, have between them a second moment of at most 1 along u."""

    def second_moment(index: Index) -> Value:
        return u @ covariance[index] @ u + dot(mean[index], u) ** 2

    sign = lemma.have(second_moment(m) >= 0, PSD)
    rest = bound_other_components(
        lemma, weight[m] * second_moment(m), [j, l], lemma.times(lemma.have(weight[m] >= 0, MIN_WEIGHT), sign)
    )
    lighter = [at(lemma.times(MIN_WEIGHT, sign), {m: index}) for index in (j, l)]
    return lemma.have(w * (second_moment(j) + second_moment(l)) <= norm2(u), ISOTROPIC, rest, DISTINCT, *lighter)
