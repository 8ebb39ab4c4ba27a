"""Jia and Vempala's Definitions 2 and 3 exactly as printed, and samples on a line that meet them.

A counterexample may assume more than the paper does, and then refutes more. These assume clusters of one size.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from sospf.clustering.systems import SOUGHT, M, Subset, X, i, n, system_a, v
from sospf.kernel import Formula, Index, make_delta
from sospf.language.tensors import Sum, Value, for_all, identity, norm2, outer, parameter, parameters, variable

j, l = Index("j", "k"), Index("l", "k")
S = parameter("S", "k", "n")  # 1 if the point is in the cluster, else 0
weights = parameter("weight", "k")
k, w, eta, tau, Delta, N_S = parameters("k w eta tau Delta N_S")
means, covariances = parameter("mu_S", "k", "d"), parameter("Sigma_S", "k", "d", "d", symmetric=True)

MEANS_SEPARATED = for_all(j, l, (1 - make_delta(j, l)) * (norm2(means[j] - means[l]) - Delta / w) >= 0)
COVARIANCES_SEPARATED = for_all(
    j, l, (1 - make_delta(j, l)) * (norm2(covariances[j] - covariances[l]) - (Delta / w) ** 2) >= 0
)
CLEAN_POINTS_ISOTROPIC = [
    Sum(j, i, S[j, i] * X[i]) == 0,
    Sum(j, i, S[j, i] * outer(X[i], X[i])) == k * N_S * identity("d"),
]
NOISE_BOUND = k * eta <= w  # as Theorem 1 asks


def printed_system(t: int, subset: Subset, norm: Value, top: Value) -> list[Formula]:
    """𝒜 with the spectral norm in (g). That is `norm`: it bounds the covariance, and is attained at `top`."""
    bound = (2 * t * norm) ** (2 * t) * norm2(M) ** t
    system = system_a(t, subset) | {"g": for_all(M, subset.spread_moment(M, 2 * t) <= bound)}
    return [
        *system.values(),
        for_all(v, v @ subset.covariance @ v <= norm * norm2(v)),
        subset.covariance @ top == norm * top,
        norm2(top) == 1,
    ]


def build_sought_system(t: int) -> list[Formula]:
    """Definition 2."""
    return printed_system(t, SOUGHT, variable("norm"), variable("top", "d"))


def each_solves(t: int, member: Value, size: Value, index: Index) -> list[Formula]:
    """Each row of the parameter `member` solves 𝒜. Its mean, covariance and so on have that name as their suffix."""
    name = member.symbols[0].name

    def make_parameter(stem: str, *axes: str, symmetric: bool = False) -> Value:
        return parameter(f"{stem}_{name}", index.set, *axes, symmetric=symmetric)[index]

    spread, covariance = (
        make_parameter("Y", "n", "d", "d", symmetric=True),
        make_parameter("Sigma", "d", "d", symmetric=True),
    )
    subset = Subset(member[index, i], size, make_parameter("mu", "d"), spread[i], covariance)
    return list(for_all(index, printed_system(t, subset, make_parameter("norm"), make_parameter("top", "d"))))


def separated_sample(t: int, separation: Formula) -> list[Formula]:
    """Definition 3, with the mixture's weights and the noise model."""
    return [
        n == Sum(i, 1),
        k == Sum(j, 1),
        w > 0,
        for_all(j, weights[j] >= w),
        Sum(weights) == 1,
        for_all(i, Sum(j, S[j, i]) <= 1),
        k * N_S >= (1 - eta) * n,
        Delta > 0,
        separation,
        for_all(j, weights[j] * (1 - eta) * (1 - tau) * n <= N_S),
        *each_solves(t, S, N_S, j),
    ]


def compute_solution(points: Sequence[Any], chosen: Sequence[int]) -> dict[str, Any]:
    """The values of 𝒜's variables when p chooses these positions. On a line, the spectral norm is the variance."""
    mean = Fraction(sum(points[index] for index in chosen), len(chosen))
    spreads = [(point - mean) ** 2 for point in points]
    variance = sum(spreads[index] for index in chosen) / len(chosen)
    return {
        "p": [int(index in chosen) for index in range(len(points))],
        "mu": [mean],
        "Y": [[[spread]] for spread in spreads],
        "Sigma": [[variance]],
        "norm": variance,
        "top": [1],
    }


def compute_solutions(name: str, points: Sequence[Any], subsets: Sequence[Sequence[int]]) -> dict[str, Any]:
    """The values for `each_solves`."""
    rows = [compute_solution(points, chosen) for chosen in subsets]
    return {name if key == "p" else f"{key}_{name}": [row[key] for row in rows] for key in rows[0]}


def compute_sample_values(points: Sequence[Any], clusters: Sequence[Sequence[int]], separation: Any) -> dict[str, Any]:
    """The values for `separated_sample`: equal weights, τ = 0, and as noise the points of no cluster."""
    count, size = len(clusters), len(clusters[0])
    return compute_solutions("S", points, clusters) | {
        "X": [[point] for point in points],
        "n": len(points),
        "k": count,
        "N_S": size,
        "w": Fraction(1, count),
        "weight": [Fraction(1, count)] * count,
        "eta": 1 - Fraction(count * size, len(points)),
        "tau": 0,
        "Delta": separation,
    }


def compute_selection_values(points: Sequence[Any], chosen: Sequence[int]) -> dict[str, Any]:
    """The values for `build_sought_system`."""
    return compute_solution(points, chosen) | {"X": [[point] for point in points], "N": len(chosen)}
