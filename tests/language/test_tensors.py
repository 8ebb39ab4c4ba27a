import numpy as np
import pytest

from sospf.kernel import Grounding, Index, InputError, to_rational
from sospf.language import tensors as T

i, j = T.indices("i j", "n")
a, b = T.indices("a b", "d")


def are_equal(first, second):
    return first.expanded == second.expanded


def build_expressions(X, M, v):
    return [
        T.dot(X @ v, X @ M @ v),
        T.norm2(M @ M.T - 2 * T.outer(v, v)),
        T.trace(X.T @ X @ M) / 3,
        T.Sum(X**2 + 1),
        T.dot(T.tensor_power(v, 3), T.outer(v, M)),
        v @ (T.identity(v.axes[0]) - M) @ -v,
    ]


def test_symbolic_and_concrete_axes_agree_with_numpy():
    random = np.random.default_rng(0)
    X, M, v = (random.integers(-4, 5, shape) for shape in [(3, 2), (2, 2), (2,)])
    expected = [
        (X @ v) @ (X @ M @ v),
        ((M @ M.T - 2 * np.outer(v, v)) ** 2).sum(),
        to_rational(np.trace(X.T @ X @ M)) / 3,
        (X**2 + 1).sum(),
        (v @ v) * (v @ M @ v),
        v @ (np.eye(2, dtype=int) - M) @ -v,
    ]
    values = {
        f"{name}[{','.join(map(str, at))}]": int(entry)
        for name, array in {"X": X, "M": M, "v": v}.items()
        for at, entry in np.ndenumerate(array)
    }
    grounding = Grounding({"n": 3, "d": 2}, values)
    for n, d in [("n", "d"), (3, 2)]:
        terms = build_expressions(T.parameter("X", n, d), T.variable("M", d, d), T.variable("v", d))
        assert [grounding.ground_term(term).expanded.value for term in terms] == list(map(to_rational, expected))


def test_arrays_and_floats_mix_in_exactly():
    x = T.variable("x", 2)
    assert are_equal(x @ np.array([[0.1, 2], [0, 1]]) @ x, x[0] ** 2 / 10 + 2 * x[0] * x[1] + x[-1] ** 2)
    assert are_equal((np.array([1, 2]) - x)[1], 2 - x[1])
    assert are_equal(sum(x), T.Sum(x))


def test_a_scalar_term_scales_an_array_from_either_side():
    p, X = T.variable("p", "n"), T.parameter("X", "n", "d")
    assert are_equal((p[i] * X[i] - p[i])[a], (X[i] * p[i])[a] - p[i])


def test_no_index_is_captured():
    M, v = T.variable("M", "d", "d"), T.variable("v", "d")
    assert are_equal(T.dot(M[a], v), T.Sum(b, M[a, b] * v[b]))
    assert are_equal(T.Sum(a, M[a] * v[a])[a], T.Sum(b, M[b, a] * v[b]))
    assert not are_equal(T.Sum(a, M[a] * v[a])[a], T.Sum(a, M[a, a] * v[a]))


def test_comparisons_are_entrywise():
    assert len(T.boolean(T.variable("p", 3))) == 3
    assert T.boolean(T.variable("p", "n")).indices == (i,)
    S = T.variable("S", 2, 2, symmetric=True)
    assert are_equal(S[0, 1], S[1, 0])
    assert len(T.for_all(S, T.norm2(S) >= 0).symbols) == 3


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: T.variable("x", 2) + T.variable("y", 3), "do not match"),
        (lambda: T.dot(T.variable("x", "d"), T.variable("M", "d", "d")), "do not match"),
        (lambda: T.variable("X", "n", "d") @ T.variable("p", "n"), "cannot be multiplied"),
        (lambda: T.variable("x", 2)[2], "int below 2"),
        (lambda: T.variable("x", "d")[Index("i", "n")], "index over d"),
        (lambda: list(T.variable("x", "d")), "symbolic"),
        (lambda: T.variable("x", "d", 3), "all names"),
        (lambda: T.variable("x", 10**4, 10**4), "limit"),
        (lambda: T.variable("x", 2) + np.array([1, np.nan]), "finite"),
        (lambda: T.for_all(2 * T.variable("x"), T.variable("x") >= 0), "not an expression"),
    ],
)
def test_errors_name_their_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()
