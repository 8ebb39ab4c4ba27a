"""Lemma 15 as a count of rows, for all n and k: a uniform row is good with probability `good / qualified`.

`diagonal` is M_ii and `cross` the sum of row i over other clusters, with the bounds of Lemma 14; δ is `overlap`.
`large` marks the rows with M_ii ≥ α/2, and `leaky` only rows whose cross sum breaks the lemma's bound.
"""

from fractions import Fraction

from sospf.clustering.systems import N, i, n
from sospf.kernel import Counterexample, Index, Proof, Statement, Theorem, make_delta, rules
from sospf.language.tensors import Sum, boolean, dot, for_all, parameter, parameters
from sospf.tactics import Fact, Lemma
from sospf.tactics.instantiate import counterexample

from ..evidence import Role, evidence
from .printed import (
    MEANS_SEPARATED,
    N_S,
    S,
    compute_sample_values,
    compute_solutions,
    each_solves,
    eta,
    j,
    k,
    l,
    separated_sample,
    w,
)

alpha, overlap = parameters("alpha overlap")
diagonal, cross, large, leaky, outlier = parameters("diagonal cross large leaky outlier", "n")
qualified, good = Sum(large), Sum(i, large[i] * (1 - outlier[i]) * (1 - leaky[i]))
PRINTED_SHARE = 1 - 2 * eta / alpha - 1 / (2 * k)

COUNTED, TRACE = n == Sum(i, 1), Sum(diagonal) == alpha * (1 - eta) * n
AT_MOST_ONE, NOISE, ACROSS = for_all(i, diagonal[i] <= 1), Sum(outlier) <= eta * n, Sum(cross) <= overlap * n**2
IS_LARGE = for_all(i, large[i] * (diagonal[i] - alpha / 2) >= 0)
IS_SMALL = for_all(i, (1 - large[i]) * (alpha / 2 - diagonal[i]) >= 0)
IS_LEAKY = for_all(i, leaky[i] * (alpha**2 * cross[i] - 8 * k * overlap * n * diagonal[i]) >= 0)
ROWS = [
    *(COUNTED, n > 0, k > 0, alpha > 0, overlap > 0, eta >= 0, 1 - 2 * eta > 0),
    *(AT_MOST_ONE, TRACE, cross >= 0, ACROSS, boolean(outlier), NOISE),
    *(boolean(large), IS_LARGE, IS_SMALL, boolean(leaky), IS_LEAKY),
]


@evidence("jv.lemma15", Role.REPAIR)
def good_rows() -> Proof:
    """A share of at least 1 − (η/α + 1/(4k))(2 − α)/(1 − 2η) of the rows with M_ii ≥ α/2 are good."""
    lemma = Lemma(ROWS)
    spoilt = eta / alpha + 1 / (4 * k)
    enough = lemma.divide(alpha * n <= (2 - alpha) / (1 - 2 * eta) * qualified, 1 - 2 * eta, _many_qualify(lemma))
    goal = good >= (1 - spoilt * (2 - alpha) / (1 - 2 * eta)) * qualified
    return lemma.qed(goal, _few_spoilt(lemma), lemma.times(enough, spoilt))


@evidence("jv.lemma15", Role.REPAIR)
def little_noise() -> Proof:
    """If α ≥ 4η, the printed share 1 − 2η/α − 1/(2k) holds."""
    dominant = alpha >= 4 * eta
    return _prove_printed_share(Lemma(ROWS, dominant), dominant)


@evidence("jv.lemma15", Role.REPAIR)
def as_used() -> Proof:
    """The printed share holds where Lemma 13 uses it: α ≥ w, and η ≤ w/(4k), outside which Lemma 13 claims nothing."""
    heavy, bounded_noise, nonempty = alpha >= w, 4 * k * eta <= w, k >= 1
    lemma = Lemma(ROWS, heavy, bounded_noise, nonempty)
    dominant = lemma.have(alpha >= 4 * eta, heavy, bounded_noise, lemma.times(nonempty, eta))
    return _prove_printed_share(lemma, dominant)


def _prove_printed_share(lemma: Lemma, dominant: Fact) -> Proof:
    """`dominant` states α ≥ 4η."""
    half = lemma.divide(alpha * n <= 2 * qualified, 1 - 2 * eta, _many_qualify(lemma), lemma.times(dominant, qualified))
    return lemma.qed(
        good >= PRINTED_SHARE * qualified, _few_spoilt(lemma), lemma.times(half, eta / alpha + 1 / (4 * k))
    )


def _many_qualify(lemma: Lemma) -> Theorem:
    """By the trace."""
    each = lemma.have(
        diagonal[i] <= large[i] + (1 - large[i]) * alpha / 2, IS_SMALL, lemma.times(AT_MOST_ONE, large[i])
    )
    return lemma.have(alpha * (1 - 2 * eta) * n <= (2 - alpha) * qualified, rules.sum_over(each, i), TRACE, COUNTED)


def _few_spoilt(lemma: Lemma) -> Theorem:
    """By Markov's inequality for the leaky rows, and by counting for the outliers."""
    price = 4 * k * overlap * n * alpha
    each = lemma.have(
        price * large[i] * leaky[i] <= alpha**2 * cross[i],
        lemma.times(IS_LEAKY, large[i]),
        lemma.times(IS_LARGE, leaky[i], k * overlap * n),
        lemma.times(alpha**2 * cross[i], lemma.have(large[i] * leaky[i] <= 1)),
    )
    few = lemma.divide(4 * k * dot(large, leaky) <= alpha * n, overlap * n * alpha, rules.sum_over(each, i), ACROSS)
    clean = lemma.have(Sum(i, outlier[i] * (1 - large[i] + large[i] * leaky[i])) >= 0)
    return lemma.have(good >= qualified - (eta / alpha + 1 / (4 * k)) * alpha * n, few, clean, NOISE)


@evidence("jv.lemma15", Role.MISSING_HYPOTHESIS, t=[1])
def only_outliers(t: int) -> Counterexample:
    """Three clusters of one point and two outliers. Ẽ averages three solutions of 𝒜, the rows of P: each has both
    outliers and one clean point. Only outliers have M_ii ≥ α/2, and the lemma promises a good row with chance 1/30.
    Here η = 2/5, which Theorem 1 excludes.
    """
    r, P, chance = Index("r", "r"), parameter("P", "r", "n"), parameter("chance", "r")
    hypotheses = [
        *separated_sample(t, MEANS_SEPARATED),
        *(alpha > 0, alpha <= 1, alpha * (1 - eta) * n == N, overlap > 0),
        *(chance >= 0, Sum(chance) == 1, *each_solves(t, P, N, r)),
        for_all(
            j,
            l,
            (1 - make_delta(j, l)) * (overlap * N_S**2 - Sum(r, chance[r] * dot(S[j], P[r]) * dot(S[l], P[r]))) >= 0,
        ),
        for_all(i, diagonal[i] == Sum(r, chance[r] * P[r, i] ** 2)),
        *(boolean(large), IS_LARGE, for_all(i, large[i] + (1 - large[i]) * (alpha / 2 - diagonal[i]) > 0)),
    ]
    # A good row is at least a clean one.
    statement = Statement(hypotheses, Sum(j, dot(S[j], large)) >= PRINTED_SHARE * qualified)
    points, third = [-1, 0, 1, 5, 6], Fraction(1, 3)
    values = compute_sample_values(points, [[0], [1], [2]], separation=third) | compute_solutions(
        "P", points, [[c, 3, 4] for c in range(3)]
    )
    values |= {"alpha": 1, "N": 3, "overlap": Fraction(1, 100), "chance": [third] * 3}
    values |= {"diagonal": [third, third, third, 1, 1], "large": [0, 0, 0, 1, 1]}
    return counterexample(statement, {"n": 5, "d": 1, "k": 3, "r": 3}, values)
