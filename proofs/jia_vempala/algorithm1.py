"""A clean, isotropic sample of two clusters on which Algorithm 1 returns one.

The algorithm takes the largest N for which 𝒜 is feasible and outputs the N largest entries of a row. If 𝒜 has a
solution with N = n, its relaxation is feasible at every degree, and the first cluster is the whole sample.
The sample has Δ < 2, for which the paper promises nothing, so it is a note and decides no verdict.
"""

from fractions import Fraction

from sospf.clustering.systems import N, n
from sospf.kernel import Counterexample, Statement
from sospf.tactics.instantiate import counterexample

from ..evidence import Role, evidence
from .printed import (
    CLEAN_POINTS_ISOTROPIC,
    MEANS_SEPARATED,
    build_sought_system,
    compute_sample_values,
    compute_selection_values,
    eta,
    k,
    separated_sample,
)


@evidence("jv.algorithm1", Role.NOTE, t=(1, 2, 4))
def one_cluster(t: int, chosen: int = 4) -> Counterexample:
    """X = (−119, −79, 79, 119)/101 has two clusters with Δ < 2, and solves 𝒜 with N = n."""
    hypotheses = [
        *separated_sample(t, MEANS_SEPARATED),
        *CLEAN_POINTS_ISOTROPIC,
        eta == 0,
        k >= 2,
        *build_sought_system(t),
    ]
    points = [Fraction(x, 101) for x in (-119, -79, 79, 119)]
    values = compute_sample_values(
        points, [(0, 1), (2, 3)], separation=2 * Fraction(99, 101) ** 2
    ) | compute_selection_values(points, range(chosen))
    return counterexample(Statement(hypotheses, n > N), {"n": 4, "d": 1, "k": 2}, values)
