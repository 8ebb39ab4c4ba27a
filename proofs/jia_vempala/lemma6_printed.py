"""Lemma 6 needs isotropy: it fails on samples that meet Definition 3's three conditions and are not isotropic.

𝒜 does not change when the points are scaled, and Δ does. So a sample that solves 𝒜 as a whole, scaled up, violates
the bound. The paper assumes isotropy, so these samples do not refute the lemma.
"""

from collections.abc import Sequence
from fractions import Fraction

from sospf.clustering.systems import p
from sospf.kernel import Counterexample, Expectation, Formula, Statement, Term, make_delta
from sospf.language.tensors import dot
from sospf.tactics.instantiate import counterexample

from ..evidence import Role, evidence
from .printed import (
    COVARIANCES_SEPARATED,
    MEANS_SEPARATED,
    N_S,
    NOISE_BOUND,
    Delta,
    S,
    build_sought_system,
    compute_sample_values,
    compute_selection_values,
    j,
    l,
    separated_sample,
)


@evidence("jv.lemma6.1", Role.MISSING_HYPOTHESIS, t=(1, 2, 4))
def means(t: int, centre: int = 10) -> Counterexample:
    """Clusters {−11, −9} and {9, 11}, so Δ = 200, and p picks all four points. The variance is 101, not 1."""
    points = [-centre - 1, -centre + 1, centre - 1, centre + 1]
    return _build_counterexample(t, MEANS_SEPARATED, 2 * (16 * t / Delta) ** t, points, Fraction(2 * centre**2))


@evidence("jv.lemma6.2", Role.MISSING_HYPOTHESIS, t=(1, 2, 4))
def covariances(t: int, width: int = 9) -> Counterexample:
    """Clusters {−1, 1} and {−9, 9}, so Δ = 40, and p picks all four points. The variance is 41, not 1."""
    points = [-1, 1, -width, width]
    return _build_counterexample(
        t, COVARIANCES_SEPARATED, (8 * t / Delta) ** (2 * t), points, Fraction(width**2 - 1, 2)
    )


def _build_counterexample(
    t: int, apart: Formula, factor: Term, points: Sequence[int], separation: Fraction
) -> Counterexample:
    system = build_sought_system(t)
    unknowns = {symbol for formula in system for symbol in formula.free_symbols if not symbol.parameter}
    # Evaluation at a solution is a pseudo-expectation of every degree, 2t included. This one can state all of 𝒜.
    degree = max(formula.difference.degree for formula in system)
    E = Expectation("E", degree, sorted(unknowns, key=lambda symbol: symbol.name), system)
    hypotheses = [*separated_sample(t, apart), NOISE_BOUND, E, make_delta(j, l) == 0]
    goal = E(dot(S[j], p) * dot(S[l], p)) <= factor * N_S**2
    values = compute_sample_values(points, [(0, 1), (2, 3)], separation) | compute_selection_values(points, range(4))
    return counterexample(Statement(hypotheses, goal), {"n": 4, "d": 1, "k": 2}, values)
