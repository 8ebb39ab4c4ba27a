"""A mixture of k distributions in d dimensions, by its weights, means and covariances."""

from sospf.kernel import Formula, Index, Term, Theorem, make_delta
from sospf.language.tensors import Sum, for_all, indices, parameter, variable
from sospf.tactics import Fact, Lemma

j, l, m = indices("j l m", "k")
w, weight = parameter("w"), parameter("weight", "k")
mean, covariance = parameter("mu", "k", "d"), parameter("Sigma", "k", "d", "d", symmetric=True)
u = variable("u", "d")

MIN_WEIGHT = for_all(m, weight[m] >= w)
PSD = for_all(m, u, u @ covariance[m] @ u >= 0)
MIXTURE: list[Formula] = [w > 0, MIN_WEIGHT, PSD]


def bound_other_components(lemma: Lemma, term: Term, excluded: list[Index], *facts: Fact) -> Theorem:
    """The sum over all components m but these is nonnegative, as each term is by the facts."""
    rest = lemma.times(lemma.have(term >= 0, *facts), *[1 - make_delta(m, index) for index in excluded])
    return lemma.have(Sum(m, rest.conclusion.left) >= 0, rest)
