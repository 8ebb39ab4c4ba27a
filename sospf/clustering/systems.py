"""The papers' polynomial systems, for all n and d. The proofs assume these formulas, and `relax` lowers the same ones.

Jia and Vempala's (g) bounds by the spectral norm of Σ̂, which is no polynomial. It is replaced by (g*), with n/N in
place of that norm: on an isotropic sample every real solution of (g) meets it.
"""

from dataclasses import dataclass

from sospf.kernel import Formula, Index, InputError, Term
from sospf.language.exponents import Power, get_min_power, halve_power, is_even_power
from sospf.language.tensors import (
    Sum,
    Value,
    as_tensor,
    boolean,
    contract,
    dot,
    for_all,
    norm2,
    outer,
    parameter,
    parameters,
    tensor_power,
    variable,
)

i, j = Index("i", "n"), Index("j", "n")
X = parameter("X", "n", "d")
N, n, sigma = parameters("N n sigma")  # the size sought, the number of points, and the components' standard deviation
A, B = parameters("A B")  # the pairwise moment bounds, for the points and for their outer products
p, mu, v = variable("p", "n"), variable("mu", "d"), variable("v", "d")
Y = variable("Y", "n", "d", "d", symmetric=True)
Sigma, M = variable("Sigma", "d", "d", symmetric=True), variable("M", "d", "d", symmetric=True)


@dataclass(frozen=True, eq=False)
class Subset:
    """Some of the points X. The subset that a system seeks is made of indeterminates, a true cluster of parameters."""

    member: Value  # the entry at i: 1 if that point belongs, else 0
    size: Term
    mean: Value
    spread: Value = None  # the matrix at i: (X_i − mean)(X_i − mean)ᵀ
    covariance: Value = None

    def average(self, value: Value) -> Value:
        return Sum(i, self.member * value) / self.size

    def moment(self, direction: Value, order: Power) -> Term:
        return self.average(dot(X[i] - self.mean, direction) ** order)

    def spread_moment(self, direction: Value, order: Power) -> Term:
        return self.average(dot(self.spread - self.covariance, direction) ** order)

    def definition(self) -> dict[str, Formula]:
        """Constraints (a) to (c), which all the systems share."""
        return {
            "a": for_all(i, boolean(self.member)),
            "b": Sum(i, self.member) == self.size,
            "c": self.average(X[i]) == self.mean,
        }


SOUGHT = Subset(p[i], N, mu, Y[i], Sigma)


def system_a(t: Power, subset: Subset = SOUGHT, v: Value = v, M: Value = M) -> dict[str, Formula]:
    """𝒜 of Jia and Vempala's Definition 2, with (g*) for (g)."""
    _validate_order(t, 1)
    return subset.definition() | {
        "d": for_all(v, subset.moment(v, 2 * t) <= 2 * t**t * subset.moment(v, 2) ** t),
        "e": for_all(i, subset.spread == outer(X[i] - subset.mean, X[i] - subset.mean)),
        "f": subset.average(subset.spread) == subset.covariance,
        "g": for_all(M, subset.spread_moment(M, 2 * t) <= (2 * t * n / subset.size) ** (2 * t) * norm2(M) ** t),
    }


def system_a_hat(t: int) -> dict[str, Formula]:
    """Â of their Definition 8, with 2t^t in (d′) and (g*) for (g′). By (e′) and (f′), vᵀΣ̂v is the variance along v."""
    system = system_a(t)
    Q1, Q2 = variable("Q1", "r1", *["d"] * t), variable("Q2", "r2", *["d"] * (2 * t))
    slack1, slack2 = norm2(contract(Q1, tensor_power(v, t), t)), norm2(contract(Q2, tensor_power(M, t), 2 * t))
    return system | {
        "d": for_all(v, SOUGHT.moment(v, 2 * t) + slack1 == 2 * t**t * (v @ Sigma @ v) ** t),
        "g": for_all(M, SOUGHT.spread_moment(M, 2 * t) + slack2 == (2 * t * n / N) ** (2 * t) * norm2(M) ** t),
    }


def repaired_system_a_hat(t: int) -> dict[str, Formula]:
    """Â with σ²‖v‖² for the variance in (d′). It needs no isotropy, and is not affine-invariant."""
    system = system_a_hat(t)
    return system | {"d": for_all(v, system["d"].left == 2 * (t * sigma**2 * norm2(v)) ** t)}


def hopkins_system(t: Power, subset: Subset = SOUGHT, v: Value = v) -> dict[str, Formula]:
    """Hopkins' bound on the t-th moment, in every direction and in units of σ."""
    _validate_order(t, 2)
    bound = 2 * t ** halve_power(t) * sigma**t * norm2(v) ** halve_power(t)
    return subset.definition() | {"d": for_all(v, subset.moment(v, t) <= bound)}


def project_point(index: Index, direction: Value) -> Term:
    """⟨X, direction⟩ for a vector `direction`, and ⟨XXᵀ, direction⟩ for a matrix, where X is the point at `index`."""
    point = X[index]
    return dot(point if len(as_tensor(direction).axes) == 1 else outer(point, point), direction)


def sum_pair_moments(direction: Value, t: int) -> Term:
    """Σ p_i p_j ⟨z_i − z_j, direction⟩^2t, where z is the point or its outer product, as in `project_point`."""
    return Sum(i, j, p[i] * p[j] * (project_point(i, direction) - project_point(j, direction)) ** (2 * t))


def pairwise_system(mean_t: int = 2, covariance_t: int = 1) -> dict[str, Formula]:
    """Â without μ̂, Y and Σ̂: (d) and (g) bound the moments of differences of selected points, and are quadratic in p.

    The Gram blocks of (d) and (g) are Q₁ and Q₂. `mean_t` and `covariance_t` are their values of t.
    """
    _validate_order(mean_t, 1)
    _validate_order(covariance_t, 1)
    return {name: SOUGHT.definition()[name] for name in "ab"} | {
        "d": for_all(v, sum_pair_moments(v, mean_t) <= A * N**2 * norm2(v) ** mean_t),
        "g": for_all(M, sum_pair_moments(M, covariance_t) <= B * N**2 * norm2(M) ** covariance_t),
    }


def sizes(points: int, dimension: int, t: int) -> dict[str, int]:
    """The sizes of all index sets, with Q₁ and Q₂ square matrices on v^⊗t and M^⊗t."""
    return {"n": points, "d": dimension, "r1": dimension**t, "r2": dimension ** (2 * t)}


def _validate_order(t: Power, step: int) -> None:
    if get_min_power(t) < 1 or (step == 2 and not is_even_power(t)):
        raise InputError(f"t must be a positive {'even ' * (step == 2)}integer for this system, not {t}")
