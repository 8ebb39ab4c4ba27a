"""Small claims that between them use every rule, and every awkward kind of name and number."""

import pytest
from flint import fmpq, fmpq_mat, fmpz

from sospf.kernel import (
    Counterexample,
    Expectation,
    Formula,
    Index,
    NoProof,
    Polynomial,
    Proof,
    PsdMatrix,
    Statement,
    Substitution,
    Symbol,
    Unbounded,
    as_term,
    summation,
)
from sospf.kernel.rules import (
    absurd,
    add,
    antisymmetry,
    assume,
    cancel,
    cases,
    density,
    divide,
    expect,
    gram,
    multiply,
    number,
    reciprocal,
    restate,
    scale,
    square,
    substitute,
    sum_over,
)

X, Y, V = Symbol("x"), Symbol("y"), Symbol("v")
x, y, v = map(as_term, (X, Y, V))
AWKWARD_NAMES = (
    "fun theorem at K u Sospf Rat Field written _ _root_ d0 step0 h0 ρ λ Σ μ_1 x_y__z h[1] h_1 X[0,12] été дом 变量 ℓ"
)


def make_proof(theorem, goal=None):
    return Proof(Statement(theorem.hypotheses, theorem.conclusion if goal is None else goal), theorem)


def make_dense_gram(size):
    """A rounded factor, so that the remainder is dense too, over the powers of x and y."""
    factor = fmpq_mat(size, size, [fmpq((7 * r + 3 * c * c) % 11 - 5, 4) for r in range(size) for c in range(size)])
    rest = [fmpq(size if r == c else (r * c) % 3 - 1 or 1, 8) for r in range(size) for c in range(size)]
    matrix = PsdMatrix(factor * factor.transpose() / 3 + fmpq_mat(size, size, rest), factor, [fmpq(1, 3)] * size)
    form = gram([x ** (k % 5) * y ** (k // 5) for k in range(size)], matrix)
    return make_proof(form, as_term(form.conclusion.polynomial) >= 0)


@pytest.fixture(scope="session")
def flat_proofs():
    third = fmpq(1, 3)
    inverse_positive = divide(add(reciprocal(assume(x + y > 0), y + x), number(1)), assume(x + y > 0), 1 / (x + y) > 0)
    bounded = Formula(x * v, ">=", -(v**2) - y, symbols=[V])
    at_half = restate(assume(bounded, Substitution({V: -x / 2})), y >= x**2 / 4)
    segment = [assume(x > 0), assume(y == 1 - x * third)]
    thin = density(add(multiply(square(x), segment[0]), scale(segment[1], 0)), square(x), x >= 0, {"x": 3, "y": 0})
    nested = reciprocal(assume(-(1 / x) > 0), 1 / x)
    wide, narrow = (x + y + v + 1) ** 2, (x - y + 2) ** 2
    on_large = gram([wide**2, narrow**2], PsdMatrix(fmpq_mat([[1, -1], [-1, 2]])))
    huge = fmpq(fmpz(10) ** 4400 + 1, 7)
    total = as_term(Polynomial.from_sum(Polynomial.from_variable(name) for name in AWKWARD_NAMES.split()))
    parameter = as_term(Symbol("N", parameter=True))
    return {
        "square": make_proof(square(x - y), x**2 + y**2 >= 2 * x * y),
        "numbers": make_proof(add(number(0), add(), multiply(), number(fmpq(1, 6))), Formula(fmpq(3, 2), ">", third)),
        "equation": make_proof(scale(assume(x**2 == x), x + 1), x**3 == x),
        "small gram": make_proof(
            gram([x + 1, y], PsdMatrix(fmpq_mat([[2, -1], [-1, 3]]))), 2 * (x + 1) * (x + 1 - y) + 3 * y**2 >= 0
        ),
        "large gram": make_dense_gram(20),
        "lemma on large terms": make_proof(restate(on_large, wide**4 + 2 * narrow**4 >= 2 * wide**2 * narrow**2)),
        "divide": make_proof(divide(assume(parameter * x >= 0), assume(parameter > 0), x >= 0)),
        "reciprocal": make_proof(inverse_positive),
        "nested reciprocal": make_proof(nested),
        "number for a denominator": make_proof(substitute(inverse_positive, Substitution({X: -3 * third * y + 2}))),
        "cancel": make_proof(cancel(assume(y**2 * x >= x**4), square(y), x >= 0, 4)),
        "cancel one": make_proof(cancel(assume(y**2 * x >= 1), square(y), x > 0, 0)),
        "density": make_proof(thin),
        "density, substituted": make_proof(substitute(thin, Substitution({X: x**2 * y}))),
        "cases": make_proof(
            cases(multiply(assume(x >= 0), assume(x >= 0)), multiply(assume(-x > 0), assume(-x > 0)), x)
        ),
        "absurd": make_proof(absurd(add(assume(-(x**2) >= 1), square(x)), y > 5)),
        "absurd equation": make_proof(absurd(add(assume(x == 1), assume(-x == -2)), y == 5)),
        "antisymmetry": make_proof(antisymmetry(assume(x >= y), assume(y >= x))),
        "for all": make_proof(substitute(at_half, Substitution({X: x * y, Y: x + 1}))),
        "for all goal": make_proof(
            add(assume(bounded), square(v)), Formula(x * v + 2 * v**2 + y, ">=", 0, symbols=[V])
        ),
        "huge number": make_proof(add(square(x), number(huge)), x**2 > -huge),
        "names": make_proof(multiply(assume(total >= 1), square(x))),
    }


@pytest.fixture(scope="session")
def cauchy_schwarz():
    """(Σp)(Σx²) ≥ (Σpx)² for Boolean p, for every n."""
    i, j, p, a = Index("i", "n"), Index("j", "n"), Symbol("p", ["n"]), Symbol("x", ["n"])
    boolean = Formula(p[i] ** 2, "=", p[i], [i])
    squares = sum_over(sum_over(square(p[i] * a[j] - p[j] * a[i]), i), j)
    correction = scale(sum_over(assume(boolean), i), -2 * summation(j, a[j] ** 2))
    goal = summation(i, p[i]) * summation(i, a[i] ** 2) >= summation(i, p[i] * a[i]) ** 2
    return make_proof(restate(multiply(number(fmpq(1, 2)), add(squares, correction)), goal))


@pytest.fixture(scope="session")
def expectation_proofs():
    c, A = as_term(Symbol("c", parameter=True)), Symbol("a", parameter=True)
    a = as_term(A)
    tangents, above = Formula(y + v**2, ">=", 2 * x * v, symbols=[V]), Formula(a**2 * y, ">=", a * x, symbols=[A])
    E = Expectation("E", 4, [X, Y], [x**2 == x, y > 0, tangents, above])
    boolean, parabola = assume(x**2 == x), assume(tangents, Substitution({V: x}))
    centred = expect(square(x - E(x)), E)
    by_sign = cases(
        restate(multiply(assume(c >= 0), assume(c >= 0), assume(y > 0)), c**2 * y >= 0),
        multiply(assume(-c > 0), assume(-c > 0), assume(y > 0)),
        c,
    )
    halved = divide(multiply(assume(c > 0), parabola), assume(c > 0), y >= x**2)
    quotient = add(multiply(assume(1 / c >= 0), square(x)), scale(reciprocal(assume(c > 0), c), y))
    spread = Formula(E((x - a) ** 2), ">=", c, symbols=[A])
    named = sum(as_term(Symbol(name, parameter=name not in "ωK")) for name in ("ω", "K", "Ω", "x", "rfl", "Sospf", "F"))
    form = gram([x * y, 1 + c * x], PsdMatrix(fmpq_mat([[2, -1], [-1, 3]])))
    return {
        "equation": make_proof(expect(scale(boolean, y), E), E(x**2 * y) == E(x * y)),
        "variance": make_proof(centred, E((x - E(x)) ** 2) >= 0),
        "product": make_proof(expect(multiply(assume(y > 0), parabola), E), E(y**2) >= E(x**2 * y)),
        "for all numbers": make_proof(expect(assume(above, Substitution({A: c + 1})), E)),
        "cases": make_proof(expect(by_sign, E)),
        "divide": make_proof(expect(halved, E)),
        "reciprocal": make_proof(expect(quotient, E)),
        "absurd": make_proof(expect(absurd(add(assume(c >= 1), assume(-c >= 0)), x >= 5), E)),
        "gram": make_proof(expect(form, E)),
        "substituted": make_proof(expect(substitute(square(v - 1), Substitution({V: x * y})), E)),
        "Ẽ under for all": Proof(
            Statement([E, spread], E(x**2) >= E(x) ** 2 + c), assume(spread, Substitution({A: E(x)}))
        ),
        "names": make_proof(expect(square(named), Expectation("S", 2, [Symbol("ω"), Symbol("K")], []))),
        "a number of the same name": make_proof(add(centred, square(x - E(x)))),
    }


@pytest.fixture(scope="session")
def other_claims():
    return {
        "counterexample": Counterexample(Statement([x > 0], 1 / x >= y), {"x": fmpq(2, 3), "y": 2}),
        "counterexample for all": Counterexample(
            Statement([Formula(v**2 + y, ">=", 2 * x * v, symbols=[V]), x == -1], Formula(v * y, "=", x, symbols=[V])),
            {"x": -1, "y": 1, "v": fmpq(-1, 2)},
            theorems=[square(v + 1)],
        ),
        "expectation": make_proof(expect(square(x - 1), Expectation("E", 2, [X], []))),
        "no proof": NoProof(
            Statement([], y >= 0), 2, {(): 1, ("y",): -1, ("y", "y"): 1}, [PsdMatrix(fmpq_mat([[1, -1], [-1, 1]]))]
        ),
        "unbounded": Unbounded([y >= 0], -y, {"y": {1: 1}}),
    }
