import random

import pytest
from flint import fmpq

from sospf.kernel import Certificate, Expectation, InputError, Polynomial, ProofError, make_delta
from sospf.language.tensors import (
    Sum,
    boolean,
    dot,
    for_all,
    indices,
    norm2,
    outer,
    parameter,
    parameters,
    symbols_of,
    variable,
    variables,
)
from sospf.tactics import Lemma, StepError, at
from sospf.tactics.inequalities import cauchy_schwarz, holder, jensen, term_le_sum, triangle
from sospf.tactics.simplex import find_nonnegative_weights

i, j = indices("i j", "n")
x, y, z = variables("x y z")
N, w = parameters("N w")
p, f = variables("p f", "n")
u, v = variables("u v", "d")
X = parameter("X", "n", "d")
SIGNS = [N > 0, w > 2, boolean(p)]

# A goal, the facts that it follows from, and a false variant.
STEPS = {
    "identity": (norm2(u + v) == norm2(u) + 2 * dot(u, v) + norm2(v), [], norm2(u + v) == norm2(u) + norm2(v)),
    "signs": (Sum(i, p[i] * f[i] ** 2) / N + norm2(u) >= 0, [], Sum(i, p[i] * f[i] ** 3) >= 0),
    "strict": (x**2 + w / N > 0, [], x**2 / N > 0),
    "strict from a fact": (norm2(u) > 0, [norm2(u) >= 1 / w], norm2(u) > 1 / w),
    "compound denominator": (x / (w - 2) >= 0, [x >= 0], x / (w - 3) >= 0),
    "reciprocals": (N**9 / N**10 * x <= y / N, [x <= y], N**9 / N**10 * x <= y),
    "division": (x <= y, [N**2 * x <= N**2 * y], x <= -y),
    "multiples": (x * z**2 <= w * z**2, [x <= y, y <= w], x * z <= w * z),
    "equations": (x**3 == x * y, [x**2 == y], x**3 == y),
    "under a sum": (dot(p, f**2) <= norm2(f), [], dot(p, f) <= Sum(f)),
    "two sums": (Sum(i, j, p[i] * p[j]) <= Sum(p) * Sum(i, 1), [], Sum(i, j, p[i] * p[j]) <= Sum(p)),
    "quantified fact": (dot(p, f) <= N * Sum(p), [f <= N], dot(p, f) <= N),
    "vector equation": (Sum(i, dot(X[i], v)) == dot(u, v), [Sum(i, X[i]) == u], Sum(i, dot(X[i], v)) == norm2(u)),
    "delta": (make_delta(i, j) * x**2 <= x**2, [], make_delta(i, j) * x**2 >= x**2),
    "sdp": (x * y + y * z + z * x <= x**2 + y**2 + z**2, [], 2 * (x * y + y * z + z * x) <= x**2 + y**2 + z**2),
    "sdp under a sum": (2 * dot(u, v) <= norm2(u) + norm2(v), [], 3 * dot(u, v) <= norm2(u) + norm2(v)),
    "sdp on a double sum": (dot(u, v) ** 2 <= norm2(u) * norm2(v), [], dot(u, v) ** 2 <= dot(u**2, v**2)),
    "sdp on an inner double sum": (norm2(X @ v) <= norm2(X) * norm2(v), [], 2 * norm2(X @ v) <= norm2(X) * norm2(v)),
    "sdp of degree 8 on a double sum": (
        dot(u, v**3) ** 2 <= dot(u**2, v**2) * Sum(v**4),
        [],
        2 * dot(u, v**3) ** 2 <= dot(u**2, v**2) * Sum(v**4),
    ),
    "a sum bounds its terms": (Sum(f**4) <= norm2(f) ** 2, [], Sum(f**2) <= Sum(f) ** 2),
    "a sum bounds a term": (p[i] <= Sum(p), [], f[i] <= Sum(f)),
    "an equation inside an inner product": (
        dot(p, (X @ v) ** 2) == Sum(p) * dot(u, v) ** 2,
        [for_all(i, p[i] * (X[i] - u) == 0)],
        Sum((X @ v) ** 2) == Sum(i, 1) * dot(u, v) ** 2,
    ),
    "sdp with facts": (Sum(f) <= 2, [Sum(f) ** 2 + norm2(u) <= 4], Sum(f) <= 1),
}


def replay_proof(proof):
    return Certificate.from_json(Certificate([proof]).to_json()).claims[0].statement.goal == proof.statement.goal


@pytest.mark.parametrize("name", STEPS)
def test_a_step_is_proved_and_its_false_variant_is_refuted(name):
    goal, facts, false = STEPS[name]
    lemma = Lemma(SIGNS, facts)
    proof = lemma.qed(goal, *facts)
    assert proof.theorem.plain
    assert replay_proof(proof)
    with pytest.raises(StepError, match="fails at") as failure:
        lemma.have(false, *facts)
    assert failure.value.counterexample.statement.goal == false


def test_a_failure_shows_the_link_the_goal_and_the_residual():
    lemma = Lemma(x <= 4 * y, y >= 0)
    with pytest.raises(
        StepError, match=r"(?s)link 2 of the chain.*goal +3\*y >= x.*from +4\*y >= x.*residual"
    ) as error:
        lemma.chain(x - y).le(x).le(3 * y, x <= 4 * y)
    assert error.value.residual.expanded == (-x / 4).expanded


def test_an_unproved_true_step_has_no_counterexample():
    with pytest.raises(StepError, match="no counterexample was found") as error:
        Lemma().have(x**4 * y**2 + x**2 * y**4 + 1 >= 3 * x**2 * y**2)
    assert error.value.counterexample is None


def test_only_hypotheses_can_be_assumed():
    with pytest.raises(StepError, match="no hypothesis of the lemma"):
        Lemma().have(x >= 0, x >= 1)
    with pytest.raises(StepError, match="no hypothesis of the lemma"):
        Lemma().qed(x >= 0, Lemma(x >= 1).have(x >= 0))


def test_a_chain_has_one_direction():
    lemma = Lemma(x >= y, y == z)
    assert lemma.chain(x).ge(y, x >= y).eq(z, y == z).theorem.conclusion == (x >= z)
    assert lemma.chain(z).eq(y, y == z).le(x, x >= y).theorem.conclusion == (x >= z)
    with pytest.raises(InputError, match="both"):
        lemma.chain(x).ge(y, x >= y).le(y + 1)


@pytest.mark.parametrize("k", range(1, 8))
def test_powers(k):
    lemma = Lemma(x <= y, x >= 0, y == z)
    assert lemma.power(x <= y, k).conclusion == (x**k <= y**k)
    assert lemma.power(x <= y, k).degree == k
    assert lemma.power(y == z, k).conclusion == (y**k == z**k)


def test_a_power_needs_a_sign():
    with pytest.raises(StepError):
        Lemma(x <= y).power(x <= y, 2)


def test_dividing_by_an_indeterminate_leaves_plain_sos():
    lemma = Lemma(N > 0, y > 0, N * x >= 0, y * z >= 0)
    assert lemma.divide(x >= 0, N, N * x >= 0).plain
    assert not lemma.divide(z >= 0, y, y * z >= 0).plain
    with pytest.raises(StepError):
        Lemma(N >= 0, N * x >= 0).divide(x >= 0, N, N * x >= 0)


def test_sos_abstracts_the_given_terms():
    big = (x + y + z + 1) ** 5
    theorem = Lemma().sos(4 * big <= big**2 + 4, abstract=[big])
    assert theorem.degree == 10
    assert max(len(step.arguments[0]) for step in theorem.steps() if step.rule == "gram") <= 2


def test_a_scalar_may_have_the_name_of_an_abstracted_sum():
    u1 = variable("u1")
    lemma = Lemma(Sum(f) >= 2 * u1, u1 >= 1)
    assert replay_proof(lemma.qed(Sum(f) ** 2 >= 4, lemma.sos(Sum(f) ** 2 >= 4, lemma.hypotheses)))
    assert replay_proof(lemma.qed(Sum(f) * u1 >= 2, lemma.hypotheses))
    with pytest.raises(StepError):
        lemma.have(u1 >= Sum(f), lemma.hypotheses)


def test_a_lemma_is_used_with_its_hypotheses_shown():
    bounded, small = for_all(v, Sum(i, dot(X[i], v) ** 2) <= N * norm2(v)), norm2(u) <= x
    general = Lemma(N > 0, boolean(p), bounded, small)
    chain = general.chain(Sum(i, p[i] * dot(X[i], u) ** 2)).le(Sum(i, dot(X[i], u) ** 2))
    proof = general.qed(chain.start <= N * x, chain, at(bounded, {v: u}), small)

    # The new value of u has a free index i, which the proof also sums over.
    Z, tighter = parameter("Z", "n", "d"), norm2(X[i]) <= y**2 - 1
    stronger = for_all(v, Sum(j, dot(Z[j], v) ** 2) <= w * norm2(v))
    lemma = Lemma(SIGNS, stronger, tighter)
    used = lemma.use(proof, {X: 2 * Z, N: 5 * w, p: 1 - p, u: X[i], x: y**2}, stronger, tighter)
    assert replay_proof(lemma.qed(Sum(j, (1 - p[j]) * dot(2 * Z[j], X[i]) ** 2) <= 5 * w * y**2, used))
    with pytest.raises(StepError):
        lemma.use(proof, {X: 2 * Z, N: 3 * w, u: X[i], x: y**2}, stronger, tighter)


def test_a_lemma_about_an_expectation_is_reused():
    E = Expectation("E", 2, symbols_of(x), [])
    general = Lemma(E, N >= 0)
    proof = general.qed(E(N * x**2) >= 0, general.expect(E, general.have(N * x**2 >= 0)))
    lemma = Lemma(E)
    assert replay_proof(lemma.qed(E(w**2 * x**2) >= 0, lemma.use(proof, {N: w**2, x: y})))


def test_an_expectation_enforces_its_degree():
    E = Expectation("E", 2, symbols_of(p), [boolean(p)])
    lemma = Lemma(E)
    assert replay_proof(lemma.qed(E(p[i]) >= 0))
    with pytest.raises(ProofError, match="degree 4"):
        lemma.expect(E, lemma.have(p[i] * p[j] >= 0))


def test_the_classical_inequalities_have_no_hypotheses():
    M, third = variable("M", "d", "d"), fmpq(1, 3)
    stated = {
        jensen([x, y], [third, 2 * third], 4): (x / 3 + 2 * y / 3) ** 4 <= x**4 / 3 + 2 * y**4 / 3,
        triangle([x, y, dot(u, v)], 8): (x + y + dot(u, v)) ** 8 <= 3**7 * (x**8 + y**8 + dot(u, v) ** 8),
        triangle([x, y], 1): x + y <= x + y,
        cauchy_schwarz(M, outer(u, v)): (u @ M @ v) ** 2 <= norm2(M) * norm2(u) * norm2(v),
        cauchy_schwarz([x, y], [1, 2]): (x + 2 * y) ** 2 <= 5 * (x**2 + y**2),
        term_le_sum(Lemma(), i, f[i] ** 2): f[i] ** 2 <= norm2(f),
        holder(Lemma(), i, p[i] ** 2, f[i], 4): dot(p**2, f) ** 4 <= norm2(p) ** 3 * dot(p**2, f**4),
    }
    for theorem, formula in stated.items():
        assert (theorem.conclusion == formula, theorem.hypotheses, theorem.plain) == (True, (), True)
    with pytest.raises(InputError, match="must be even"):
        triangle([x, y], 3)
    with pytest.raises(InputError, match="sum 1"):
        jensen([x, y], [third, third], 2)
    with pytest.raises(StepError):
        holder(Lemma(), i, p[i], f[i], 2)


def test_the_simplex_method_finds_a_planted_combination():
    draw = random.Random(0)
    for _ in range(100):
        columns = [Polynomial({(name,): draw.randint(-3, 3) for name in "abcde"}) for _ in range(draw.randint(1, 9))]
        target = Polynomial.from_sum(column * draw.randint(0, 2) for column in columns)
        weights = find_nonnegative_weights(target, columns)
        assert min(weights.values(), default=0) >= 0
        assert Polynomial.from_sum(columns[k] * weight for k, weight in weights.items()) == target
