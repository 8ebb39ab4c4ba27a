"""Hand-written moment systems with seeded data, for the benchmark and the tests of their lowering and solvers."""

import numpy as np

from sospf import Index, Sum, System, dot, for_all, norm2, parameter, parameters, variable
from sospf.compiler.moment_system import MomentSystem, MomentTensor

i, j, a = Index("i", "n"), Index("j", "n"), Index("a", "d")
X, (N, A) = parameter("X", "n", "d"), parameters("N A")
p, mu, v = variable("p", "n"), variable("mu", "d"), variable("v", "d")


def build_pairwise_system(is_bound_unknown: bool = False) -> MomentSystem:
    """M = Ẽppᵀ selects N points whose differences have fourth moments at most A, which is data or is minimised."""
    M, bound = variable("M", "n", "n", symmetric=True), variable("A") if is_bound_unknown else A
    constraints = {
        "nonnegative": for_all(i, j, M[i, j] >= 0),
        "diagonal": for_all(i, j, M[i, j] <= M[i, i]),
        "unit": for_all(i, M[i, i] <= 1),
        "rows": for_all(i, Sum(j, M[i, j]) == N * M[i, i]),
        "trace": Sum(i, M[i, i]) == N,
        "moments": for_all(v, Sum(i, j, M[i, j] * dot(X[i] - X[j], v) ** 4) <= bound * N**2 * norm2(v) ** 2),
    }
    system = System(constraints, bound if is_bound_unknown else None)
    return MomentSystem(system, [MomentTensor(M[i, j], p[i] * p[j], frozenset("p"))])


def build_robust_mean_system() -> MomentSystem:
    """N points have a covariance of at most A around μ: 2n blocks of side d + 1, and one of side d."""
    w, first, second = variable("w", "n"), variable("W1", "n", "d"), variable("W2", "n", "d", "d", symmetric=True)
    mean, square, u = variable("m1", "d"), variable("m2", "d", "d", symmetric=True), variable("u")
    selected = u**2 * w[i] + 2 * u * dot(first[i], v) + v @ second[i] @ v
    spread = w[i] * dot(X[i], v) ** 2 - 2 * dot(X[i], v) * dot(first[i], v) + v @ second[i] @ v
    constraints = {
        "selected": for_all(i, u, v, selected >= 0),
        "rejected": for_all(i, u, v, u**2 + 2 * u * dot(mean, v) + v @ square @ v >= selected),
        "size": Sum(i, w[i]) == N,
        "covariance": for_all(v, Sum(i, spread) <= A * N * norm2(v)),
    }
    return MomentSystem(System(constraints), [MomentTensor(w[i], p[i]), MomentTensor(mean[a], mu[a])])


def draw_clusters(n: int, d: int, k: int, outlier_distance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return centred points and labels: k equal unit Gaussians 6 apart, and 5% outliers in a group, with label -1."""
    rng, size = np.random.default_rng(0), (n - n // 20) // k
    labels = np.r_[np.repeat(np.arange(k), size), np.full(n - k * size, -1)]
    points = rng.normal(size=(n, d)) + 6 / np.sqrt(2) * np.eye(k, d)[labels]
    points[labels < 0] -= outlier_distance / np.sqrt(d)
    return points - np.median(points, axis=0), labels
