"""True facts for all n and d, as {name: (hypotheses, goal)}. Model-written from textbooks.

The search was developed on `FACTS`. `HELD_OUT_FACTS` was written before that, and is reported separately.
"""

from fractions import Fraction

from sospf.kernel import Expectation, Formula
from sospf.language.tensors import (
    Sum,
    Tensor,
    boolean,
    dot,
    for_all,
    indices,
    norm2,
    outer,
    parameter,
    parameters,
    symbols_of,
    trace,
    variable,
    variables,
)

(i,), (a,) = indices("i", "n"), indices("a", "d")
A, B = variables("A B", "d", "d")
x, y, v = variables("x y v", "d")
f, g, h, w = variables("f g h w", "n")
s, t, r = variables("s t r")
P, Q = parameter("P", "d", "d", symmetric=True), parameter("Q", "d", "d", symmetric=True)
S = variable("S", "d", "d", symmetric=True)
c, delta = parameters("c delta")

FACTS = {
    "Frobenius submultiplicative": ([], norm2(A @ B) <= norm2(A) * norm2(B)),
    "|Ax| <= |A|_F |x|": ([], norm2(A @ x) <= norm2(A) * norm2(x)),
    "tr(AB)^2": ([], trace(A @ B) ** 2 <= norm2(A) * norm2(B)),
    "tr(A^2) <= |A|_F^2": ([], trace(A @ A) <= norm2(A)),
    "tr(A)^2 <= d |A|^2": ([], trace(A) ** 2 <= Sum(a, 1) * norm2(A)),
    "P <= Q gives trace": ([for_all(v, v @ P @ v <= v @ Q @ v)], trace(P) <= trace(Q)),
    "P <= Q gives congruence trace": ([for_all(v, v @ P @ v <= v @ Q @ v)], trace(A.T @ P @ A) <= trace(A.T @ Q @ A)),
    "P <= Q gives congruence": ([for_all(v, v @ P @ v <= v @ Q @ v)], (A @ x) @ P @ (A @ x) <= (A @ x) @ Q @ (A @ x)),
    "operator norm times Frobenius": ([for_all(v, norm2(A @ v) <= c * norm2(v))], norm2(A @ B) <= c * norm2(B)),
    "operator norm submultiplicative": (
        [c > 0, for_all(v, norm2(A @ v) <= c * norm2(v)), for_all(v, norm2(B @ v) <= c * norm2(v))],
        norm2(A @ B @ x) <= c**2 * norm2(x),
    ),
    "PSD inner product": ([for_all(v, v @ P @ v >= 0), for_all(v, v @ Q @ v >= 0)], trace(P @ Q) >= 0),
    "PSD Cauchy-Schwarz": ([for_all(v, v @ P @ v >= 0)], (x @ P @ y) ** 2 <= (x @ P @ x) * (y @ P @ y)),
    "0<=S<=I gives S^2<=S": (
        [for_all(v, v @ S @ v >= 0), for_all(v, v @ S @ v <= norm2(v))],
        norm2(S @ x) <= x @ S @ x,
    ),
    "vector triangle 2": ([], norm2(x + y) <= 2 * norm2(x) + 2 * norm2(y)),
    "vector triangle 4": ([], norm2(x + y) ** 2 <= 8 * norm2(x) ** 2 + 8 * norm2(y) ** 2),
    "vector triangle 6": ([], norm2(x + y) ** 3 <= 32 * norm2(x) ** 3 + 32 * norm2(y) ** 3),
    "Peter-Paul": ([delta > 0], norm2(x + y) <= (1 + delta) * norm2(x) + (1 + 1 / delta) * norm2(y)),
    "scalar triangle 6": ([], (s + t) ** 6 <= 32 * (s**6 + t**6)),
    "scalar triangle 6, 3 terms": ([], (s + t + r) ** 6 <= 243 * (s**6 + t**6 + r**6)),
    "AM-GM 3 squares": ([], 3 * s**2 * t**2 * r**2 <= s**6 + t**6 + r**6),
    "AM-GM 3 under sum": ([], 6 * Sum(f * g**5) <= Sum(f**6) + 5 * Sum(g**6)),
    "Holder 4 direct": ([], Sum(f * g**3) ** 4 <= Sum(f**4) * Sum(g**4) ** 3),
    "Holder 3 (squares)": ([], Sum(f**2 * g**2 * h**2) ** 3 <= Sum(f**6) * Sum(g**6) * Sum(h**6)),
    "Boolean Holder 4": ([boolean(w)], Sum(w * f) ** 4 <= Sum(w) ** 3 * Sum(f**4)),
    "Boolean Holder 6": ([boolean(w)], Sum(w * f) ** 6 <= Sum(w) ** 5 * Sum(f**6)),
    "power mean 2 vs 6": ([], Sum(f**2) ** 3 <= Sum(i, 1) ** 2 * Sum(f**6)),
    "l4 <= l2": ([], Sum(f**4) <= Sum(f**2) ** 2),
    "cancellation": ([c > 0, s**2 <= c * s], s <= c),
    "root 4": ([c > 0, s**4 <= c**4], s <= c),
    "root 6": ([c > 0, s**6 <= c**6], s**2 <= c**2),
    "cancellation on norms": ([c > 0, norm2(x) ** 2 <= c * norm2(x)], norm2(x) <= c),
}

(C,), (z,), (u,) = variables("C", "d", "d"), variables("z", "d"), variables("u", "n")
X, nu, M = parameter("X", "n", "d"), parameter("nu", "d"), variable("M", "n", "d")
E = Expectation("E", 4, [*symbols_of(x), *symbols_of(s), *symbols_of(t)], [])
E_ball = Expectation("E", 4, symbols_of(x), [norm2(x) <= c])

HELD_OUT_FACTS = {
    "bilinear form": ([], (x @ A @ y) ** 2 <= norm2(A) * norm2(x) * norm2(y)),
    "tr(ABC)^2": ([], trace(A @ B @ C) ** 2 <= norm2(A) * norm2(B) * norm2(C)),
    "symmetric part": ([], norm2(A + A.T) <= 4 * norm2(A)),
    "|A'A| <= |A|^2": ([], norm2(A.T @ A) <= norm2(A) ** 2),
    "diagonal <= Frobenius": ([], Sum(a, A[a, a] ** 2) <= norm2(A)),
    "outer product difference": ([], norm2(outer(x, x) - outer(y, y)) <= norm2(x + y) * norm2(x - y)),
    "Gram determinant 3": (
        [],
        dot(x, y) ** 2 * norm2(z) + dot(y, z) ** 2 * norm2(x) + dot(x, z) ** 2 * norm2(y)
        <= norm2(x) * norm2(y) * norm2(z) + 2 * dot(x, y) * dot(y, z) * dot(x, z),
    ),
    "vector triangle 4, 3 terms": ([], norm2(x + y + z) ** 2 <= 27 * (norm2(x) ** 2 + norm2(y) ** 2 + norm2(z) ** 2)),
    "Young with a weight": ([delta > 0], 2 * dot(x, y) <= delta * norm2(x) + norm2(y) / delta),
    "norm of a sum of rows": ([], norm2(Sum(i, M[i])) <= Sum(i, 1) * norm2(M)),
    "weighted Cauchy-Schwarz": ([w >= 0], Sum(w * f * g) ** 2 <= Sum(w * f**2) * Sum(w * g**2)),
    "Jensen 4 with weights": ([w >= 0, Sum(w) == 1], Sum(w * f) ** 4 <= Sum(w * f**4)),
    "Holder 6 direct": ([], Sum(f * g**5) ** 6 <= Sum(f**6) * Sum(g**6) ** 5),
    "Holder, 4 factors": ([], Sum(f * g * h * u) ** 4 <= Sum(f**4) * Sum(g**4) * Sum(h**4) * Sum(u**4)),
    "Lyapunov 2, 4, 8": ([], Sum(f**4) ** 3 <= Sum(f**2) ** 2 * Sum(f**8)),
    "l6 <= l2": ([], Sum(f**6) <= Sum(f**2) ** 3),
    "Boolean overlap": ([boolean(w), boolean(u)], Sum(w) + Sum(u) - Sum(i, 1) <= dot(w, u)),
    "bounded weights": ([w >= 0, w <= 1], Sum(w * f) ** 2 <= Sum(w) * norm2(f)),
    "subset mean": (
        [boolean(w), for_all(v, norm2(X @ v) <= c * norm2(v))],
        dot(w, X @ x) ** 2 <= c * Sum(w) * norm2(x),
    ),
    "operator norm of the transpose": (
        [c > 0, for_all(v, norm2(A @ v) <= c * norm2(v))],
        norm2(A.T @ x) <= c * norm2(x),
    ),
    "operator norm of a sum": (
        [for_all(v, norm2(A @ v) <= c * norm2(v)), for_all(v, norm2(B @ v) <= c * norm2(v))],
        norm2((A + B) @ x) <= 4 * c * norm2(x),
    ),
    "Frobenius from operator norm": ([for_all(v, norm2(A @ v) <= c * norm2(v))], norm2(A) <= c * Sum(a, 1)),
    "-I <= S <= I gives S^2 <= I": (
        [for_all(v, v @ S @ v <= norm2(v)), for_all(v, v @ S @ v >= -norm2(v))],
        norm2(S @ x) <= norm2(x),
    ),
    "fourth moment at a difference": (
        [for_all(v, Sum((X @ v) ** 4) <= c * norm2(v) ** 2), boolean(w)],
        Sum(w * (X @ (x - y)) ** 4) <= c * norm2(x - y) ** 2,
    ),
    "cancellation 4": ([c > 0, norm2(x) ** 4 <= c * norm2(x) ** 3], norm2(x) <= c),
    "root of a norm": ([c > 0, norm2(x) ** 3 <= c**3], norm2(x) <= c),
    "pseudo-Jensen 4": ([E], E(s) ** 4 <= E(s**4)),
    "pseudo-Jensen for a norm": ([E], Sum(a, (E(x[a]) - nu[a]) ** 2) <= E(norm2(x - nu))),
    "pseudo-Holder 4": ([E], E(s**3 * t) ** 4 <= E(s**4) ** 3 * E(t**4)),
    "pseudo-expectation on a ball": ([E_ball], E_ball(dot(x, nu)) ** 2 <= c * norm2(nu)),
}


def make_false_twin(goal: Formula) -> Formula:
    """Scale the larger side of `goal` by 9/10 and subtract 1/10. Both sides can be 0 in each fact, or it is tight."""
    return Formula(goal.left * Fraction(9, 10) - Fraction(1, 10), goal.relation, goal.right)


Y, Z = variables("Y Z", "n", "d")
(mu,), (n, eps, sigma) = variables("mu", "d"), parameters("n eps sigma")
CONSTANTS = [n > 0, eps > 0, sigma > 0, Sum(i, 1) == n]


def build_subset_constraints(member: Tensor, mean: Tensor, order: int) -> list[Formula]:
    """`member` selects (1 − ε)n of the points X, with this `mean` and a bounded moment of this even `order`."""
    moment = Sum(i, member[i] * dot(X[i] - mean, v) ** order) <= n * sigma**order * norm2(v) ** (order // 2)
    return [boolean(member), Sum(member) == (1 - eps) * n, Sum(i, member[i] * (X[i] - mean)) == 0, for_all(v, moment)]


def build_repair_constraints(member: Tensor, points: Tensor, mean: Tensor) -> list[Formula]:
    """`points` agree with X on the (1 − ε)n points of `member`, and have this `mean` and a bounded fourth moment."""
    moment = Sum(i, dot(points[i] - mean, v) ** 4) <= n * sigma**4 * norm2(v) ** 2
    agreement = for_all(i, member[i] * (points[i] - X[i]) == 0)
    return [boolean(member), Sum(member) == (1 - eps) * n, agreement, Sum(i, points[i]) == n * mean, for_all(v, moment)]


FALSE_LEMMAS = {
    "the square is operator monotone": (
        [for_all(v, v @ P @ v >= 0), for_all(v, v @ P @ v <= v @ Q @ v)],
        norm2(P @ x) <= norm2(Q @ x),
    ),
    "second moments give error eps": (
        [*CONSTANTS, 4 * eps <= 1, *build_subset_constraints(w, mu, 2), *build_subset_constraints(u, nu, 2)],
        norm2(mu - nu) <= 16 * eps**2 * sigma**2,
    ),
    "the robust mean up to eps = 1/2": (
        [*CONSTANTS, 2 * eps <= 1, *build_repair_constraints(w, Y, mu), *build_repair_constraints(u, Z, nu)],
        norm2(mu - nu) ** 2 <= 864 * eps**3 * sigma**4,
    ),
}
