"""Lemma 12: the central moments of a Gaussian mixture along v, for all k and d.

The kernel does not integrate. Each component's moments about the mixture's mean are hypotheses, by the binomial
formula and E g^2r = (2r − 1)!!.
"""

from fractions import Fraction
from math import comb, prod

from sospf.kernel import Counterexample, Formula, Proof, Statement, Term
from sospf.language.tensors import Sum, Value, dot, for_all, norm2, parameter, variable, variables
from sospf.tactics import Lemma, at
from sospf.tactics.instantiate import counterexample

from ..evidence import Role, evidence
from .mixture import MIN_WEIGHT, MIXTURE, PSD, bound_other_components, covariance, j, m, mean, u, w, weight

v, centre = variable("v", "d"), parameter("centre", "d")
variance, moment = variables("variance moment", "k")  # E_m⟨X − centre, v⟩² and E_m⟨X − centre, v⟩^2t
shift, spread = dot(mean[m] - centre, v), v @ covariance[m] @ v


def compute_gaussian_moment(order: int, shift: Value, spread: Value) -> Value:
    """E(shift + g)^order, where g is a centred Gaussian of variance `spread`."""
    return sum(
        comb(order, r) * odd_factorial(r) * shift ** (order - r) * spread ** (r // 2) for r in range(0, order + 1, 2)
    )


def odd_factorial(order: int) -> int:
    return prod(range(1, order, 2))


def build_moment_formulas(t: int) -> list[Formula]:
    return [
        for_all(m, variance[m] == compute_gaussian_moment(2, shift, spread)),
        for_all(m, moment[m] == compute_gaussian_moment(2 * t, shift, spread)),
    ]


@evidence("jv.lemma12", Role.PRINTED, t=[2])
@evidence("jv.lemma12", Role.REPAIR, t=(1, 3, 4))
def bound(t: int) -> Proof:
    """E⟨X − μ, v⟩^2t ≤ (2t − 1)!!/w^(t−1) · (E⟨X − μ, v⟩²)^t."""
    second, top = build_moment_formulas(t)
    lemma, constant = Lemma(MIXTURE, second, top), odd_factorial(2 * t)
    spread_sign = at(PSD, {u: v})
    sign = lemma.have(variance[m] >= 0, second, spread_sign)
    each = lemma.have(moment[m] <= constant * variance[m] ** t, top, lemma.power(second, t), spread_sign)

    # No component has more than 1/w times the variance of the mixture.
    total, heavy = dot(weight, variance), lemma.have(weight[m] >= 0, MIN_WEIGHT)
    rest = bound_other_components(lemma, weight[m] * variance[m], [j], lemma.times(heavy, sign))
    small = at(lemma.have(w * variance[j] <= total, rest, at(lemma.times(MIN_WEIGHT, sign), {m: j})), {j: m})
    facts = [lemma.times(each, heavy, w ** (t - 1))]
    if t > 1:
        facts.append(lemma.times(lemma.power(small, t - 1, sign), heavy, sign))
    term = lemma.have(
        w ** (t - 1) * weight[m] * moment[m] <= constant * total ** (t - 1) * weight[m] * variance[m], *facts
    )
    summed = lemma.have(Sum(m, term.conclusion.left) >= Sum(m, term.conclusion.right), term)
    return lemma.qed(dot(weight, moment) <= constant / w ** (t - 1) * total**t, summed)


@evidence("jv.lemma12", Role.PRINTED, t=[4])
def one_gaussian(t: int) -> Counterexample:
    """One standard Gaussian has the eighth moment 105, above 35/(3w)."""
    return refute_constant(t, Fraction(35, 3) / w, [1])


@evidence("jv.lemma12", Role.NOTE, t=[4])
def two_gaussians(t: int) -> Counterexample:
    """½N(0, 9) + ½N(0, 1) breaks the constant 105/w as well."""
    return refute_constant(t, 105 / w, [9, 1])


def refute_constant(t: int, constant: Term, spreads: list[int]) -> Counterexample:
    hypotheses = [*MIXTURE, Sum(weight) == 1, centre == weight @ mean, norm2(v) == 1, *build_moment_formulas(t)]
    statement = Statement(hypotheses, dot(weight, moment) <= constant * dot(weight, variance) ** t)
    return counterexample(statement, {"k": len(spreads), "d": 1}, build_centred_mixture(t, spreads))


def build_centred_mixture(t: int, spreads: list[int]) -> dict[str, object]:
    """The values for an equal mixture of centred Gaussians on a line."""
    count = len(spreads)
    return {
        "w": Fraction(1, count),
        "weight": [Fraction(1, count)] * count,
        "mu": [[0]] * count,
        "centre": [0],
        "Sigma": [[[spread]] for spread in spreads],
        "v": [1],
        "variance": spreads,
        "moment": [compute_gaussian_moment(2 * t, 0, spread) for spread in spreads],
    }
