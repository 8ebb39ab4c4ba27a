"""One round of Lemma 13's rounding, for all n, with no probability and no root.

`row` is a row of M divided by its diagonal entry, so by Lemma 14 it lies in [0, 1] and sums to N. `kept` marks its N
largest entries, which is to say that some `threshold` parts them from the rest. `foreign` marks the other clusters.
"""

from sospf.clustering.systems import N, i, n
from sospf.kernel import Formula, Proof, Term, Theorem, rules
from sospf.language.tensors import Sum, boolean, dot, for_all, parameter, parameters
from sospf.tactics import Lemma

from ..evidence import Role, evidence

row, kept, foreign = parameters("row kept foreign", "n")
threshold = parameter("threshold")
admitted, mass = dot(foreign, kept), dot(foreign, row)  # f and x

COUNTED, ROW_SUM, KEPT_SUM = n == Sum(i, 1), Sum(row) == N, Sum(kept) == N
AT_MOST_ONE = for_all(i, row[i] <= 1)
ABOVE = for_all(i, kept[i] * (row[i] - threshold) >= 0)
BELOW = for_all(i, (1 - kept[i]) * (threshold - row[i]) >= 0)
ROUND = [COUNTED, row >= 0, AT_MOST_ONE, ROW_SUM, boolean(kept), KEPT_SUM, ABOVE, BELOW, boolean(foreign)]


@evidence("jv.lemma13", Role.REPAIR)
def one_round() -> list[Proof]:
    """Rounding a row with mass x on other clusters admits f of their points, with f(f − x) ≤ x(n − N) and f² ≤ xn."""
    lemma = Lemma(ROUND)
    shortfall = (
        lemma.chain(admitted - mass)
        .le(
            Sum(i, kept[i] * (1 - row[i])),
            _sum_weighted_fact(lemma, (1 - foreign[i]) * kept[i], AT_MOST_ONE),
            _bound_dropped_entries(lemma),
        )
        .eq(Sum(i, (1 - kept[i]) * row[i]), ROW_SUM, KEPT_SUM)
        .le(Sum(i, (1 - kept[i]) * threshold), BELOW)
        .eq(threshold * (n - N), COUNTED, KEPT_SUM)
    )
    room = lemma.have(n >= N, lemma.have(Sum(1 - kept) >= 0), COUNTED, KEPT_SUM)
    parts = lemma.times(shortfall, admitted), lemma.times(_bound_heavy_entries(lemma), room)
    sharp = lemma.qed(admitted * (admitted - mass) <= mass * (n - N), *parts)
    few = lemma.have(admitted <= N, lemma.have(dot(1 - foreign, kept) >= 0), KEPT_SUM)
    return [sharp, lemma.qed(admitted**2 <= mass * n, sharp.theorem, lemma.times(few, mass))]


@evidence("jv.lemma13", Role.NOTE)
def without_noise() -> Proof:
    """If the points that are not foreign number exactly N, then f ≤ 2x."""
    own = Sum(1 - foreign) == N
    lemma = Lemma(ROUND, own)
    missed, found = (
        _sum_weighted_fact(lemma, 1 - foreign[i], BELOW),
        _sum_weighted_fact(lemma, (1 - foreign[i]) * kept[i], AT_MOST_ONE),
    )
    return lemma.qed(admitted <= 2 * mass, _bound_heavy_entries(lemma), missed, found, own, ROW_SUM, KEPT_SUM)


def _bound_heavy_entries(lemma: Lemma) -> Theorem:
    """Each foreign point that is kept carries at least the threshold."""
    return lemma.have(
        threshold * admitted <= mass, _sum_weighted_fact(lemma, foreign[i], ABOVE), _bound_dropped_entries(lemma)
    )


def _bound_dropped_entries(lemma: Lemma) -> Theorem:
    return lemma.have(Sum(i, foreign[i] * (1 - kept[i]) * row[i]) >= 0)


def _sum_weighted_fact(lemma: Lemma, weight: Term, fact: Formula) -> Theorem:
    return rules.sum_over(lemma.times(weight, fact), i)
