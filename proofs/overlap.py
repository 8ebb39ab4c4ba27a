"""The overlap lemma: two subsets with bounded moments that share many points have close centres.

Points z_i lie in any inner product space. Booleans p select a subset with centre c, Booleans s one with centre b, and
q = Σ s_i p_i is their overlap. For an even m, at least 2, the moments are bounded along v:

    H1   Σ p_i ⟨z_i − c, v⟩^m ≤ A‖v‖^m          H2   Σ s_i ⟨z_i − b, v⟩^m ≤ B‖v‖^m

Lemmas 6 and 20 of Jia and Vempala, and both results of Hopkins, are instances.
"""

from typing import NamedTuple

from flint import fmpq

from sospf.clustering.systems import i, p, v
from sospf.kernel import Proof, Term, Theorem
from sospf.language.exponents import Power, halve_power
from sospf.language.tensors import Sum, Value, boolean, dot, for_all, norm2, parameter, parameters, variable
from sospf.tactics import Fact, Lemma, at
from sospf.tactics.inequalities import am_gm, triangle

from .evidence import EVEN, Role, evidence

HALF = fmpq(1, 2)
Bounded = tuple[Term, Value, Fact]  # a subset: its Boolean at i, its centre, and the bound on its moment


class Overlap(NamedTuple):
    """The theorem q⟨c − b, v⟩^m ≤ K‖v‖^m, with v free in it."""

    q: Term
    c: Value
    b: Value
    v: Value
    m: Power
    K: Term
    theorem: Theorem


def prove_overlap(
    lemma: Lemma, m: Power, z: Value, v: Value, one: Bounded, two: Bounded, K: Term, λ: fmpq = HALF
) -> Overlap:
    """K is λ^(1−m)·A + (1−λ)^(1−m)·B, for any λ between 0 and 1."""
    (p_i, c, H1), (s_i, b, H2) = one, two
    q, x, y = Sum(i, s_i * p_i), dot(c - z, v), dot(z - b, v)
    α, β = (1 / λ) ** (m - 1), (1 / (1 - λ)) ** (m - 1)
    bound = (
        lemma.chain(q * dot(c - b, v) ** m)
        .le(Sum(i, s_i * p_i * (α * x**m + β * y**m)), triangle([x, y], m, [λ, 1 - λ]))
        .le(α * Sum(i, p_i * x**m) + β * Sum(i, s_i * y**m))
        .le(K * norm2(v) ** halve_power(m), H1, H2)
    )
    return Overlap(q, c, b, v, m, K, bound.theorem)


def bound_centre_difference(lemma: Lemma, o: Overlap) -> Theorem:
    """q‖c − b‖^2m ≤ K‖c − b‖^m: look along v = c − b."""
    u = o.c - o.b
    return lemma.have(o.q * norm2(u) ** o.m <= o.K * norm2(u) ** halve_power(o.m), at(o.theorem, {o.v: u}))


def bound_centre_distance(lemma: Lemma, o: Overlap) -> Theorem:
    """q‖c − b‖^m ≤ K. For Z the left side, Z² ≤ KZ, and 2KZ ≤ K² + Z²."""
    Z = o.q * norm2(o.c - o.b) ** halve_power(o.m)
    return lemma.divide(Z <= o.K, o.K, bound_centre_difference(lemma, o), am_gm(Z, o.K))


def bound_overlap_product(lemma: Lemma, one: Overlap, two: Overlap) -> Theorem:
    """q₁q₂‖b₁ − b₂‖^m ≤ 2^(m−1)(K₁q₂ + K₂q₁), for constant centres b₁ and b₂: look along v = b₁ − b₂."""
    m, v, u = one.m, one.v, one.b - two.b
    x, y, R = dot(one.b - one.c, v), dot(two.c - two.b, v), 2 ** (m - 1) * (one.K * two.q + two.K * one.q)
    bound = (
        lemma.chain(one.q * two.q * dot(u, v) ** m)
        .le(one.q * two.q * 2 ** (m - 1) * (x**m + y**m), triangle([x, y], m))
        .le(R * norm2(v) ** halve_power(m), one.theorem, two.theorem)
    )
    goal = one.q * two.q * norm2(u) ** halve_power(m) <= R
    return lemma.cases(
        norm2(u),
        lambda apart: lemma.divide(goal, lemma.have(norm2(u) ** halve_power(m) > 0, apart), at(bound, {v: u})),
        lambda equal: lemma.have(goal, equal),
    )


@evidence("jv.lemma20.3", Role.NOTE, m=(EVEN,))
def overlap_lemma(m: Power) -> list[Proof]:
    """The overlap lemma: q‖c − b‖^2m ≤ K‖c − b‖^m and q‖c − b‖^m ≤ K, for K = 2^(m−1)(A + B)."""
    z, s, b, c = parameter("z", "n", "d")[i], parameter("s", "n")[i], parameter("b", "d"), variable("c", "d")
    A, B = parameters("A B")
    H1 = for_all(v, Sum(i, p[i] * dot(z - c, v) ** m) <= A * norm2(v) ** halve_power(m))
    H2 = for_all(v, Sum(i, s * dot(z - b, v) ** m) <= B * norm2(v) ** halve_power(m))
    lemma = Lemma(A > 0, B > 0, for_all(i, boolean(p[i])), for_all(i, boolean(s)), H1, H2)
    o = prove_overlap(lemma, m, z, v, (p[i], c, H1), (s, b, H2), 2 ** (m - 1) * (A + B))
    return [
        lemma.qed(theorem.conclusion, theorem)
        for theorem in (bound_centre_difference(lemma, o), bound_centre_distance(lemma, o))
    ]
