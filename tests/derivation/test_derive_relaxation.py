"""Relaxations derived from proofs in many styles: their shape, their two theorems, and their solutions."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from sospf import (
    Expectation,
    InputError,
    Lemma,
    Proof,
    ProofError,
    SquaredMeans,
    Statement,
    Sum,
    at,
    boolean,
    cauchy_schwarz,
    check,
    derive_relaxation,
    dot,
    exponent,
    for_all,
    holder,
    indices,
    norm2,
    parameter,
    parameters,
    pseudo_cauchy_schwarz,
    save,
    symbols_of,
    term_le_sum,
    triangle,
    variable,
    variables,
)
from sospf.cli.main import main

DOCS = Path(__file__).parents[2] / "docs"
i, j, k = indices("i j k", "n")
X, s, z = parameter("X", "n", "d"), parameter("s", "n"), parameter("z", "d")
p, mu, v = variable("p", "n"), variable("mu", "d"), variable("v", "d")
N, A = parameters("N A")


def declare_expectation(degree, declared, *system):
    return Expectation("E", degree, [symbol for item in declared for symbol in symbols_of(item)], system)


@cache
def prove_manual_lemma(page):
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL):
        if "proof" not in namespace:
            exec(block, namespace)
    return namespace["proof"]


def prove_pairwise():
    return prove_manual_lemma("proofs-to-algorithms.md")


def prove_robust_mean():
    return prove_manual_lemma("robust-mean.md")


def prove_by_sdp():
    x, y = variables("x y")
    disc = x**2 + y**2 <= 1
    lemma = Lemma(E := declare_expectation(4, [x, y], disc))
    return lemma.qed(E(x**3 * y + x) <= 2, lemma.expect(E, lemma.sos(x**3 * y + x <= 2, disc, degree=4)))


def prove_by_cases():
    """A case split on a parameter under Ẽ, and several `expect` steps."""
    lemma = Lemma(E := declare_expectation(2, [p], boolean(p)))
    goal = A * p[i] <= A**2 + 1
    above = lemma.have(A <= A**2 + 1)
    bound = lemma.cases(
        A,
        lambda positive: lemma.have(goal, lemma.times(positive, 1 - p[i]), above),
        lambda negative: lemma.have(goal, lemma.times(negative, p[i]), lemma.have(A**2 + 1 >= 0)),
    )
    square = pseudo_cauchy_schwarz(lemma, E, dot(s, p), 1)
    return lemma.qed(
        for_all(i, A * E(p[i]) + E(dot(s, p)) ** 2 <= A**2 + 1 + E(dot(s, p) ** 2)), lemma.expect(E, bound), square
    )


def prove_with_deltas():
    """A Kronecker delta identifies two of three Boolean factors."""
    lemma = Lemma(E := declare_expectation(8, [p], boolean(p)))
    bound = lemma.times(term_le_sum(lemma, i, p), p[i], p[k])
    return lemma.qed(for_all(i, k, E(p[i] * p[k] * p[i]) <= E(p[i] * p[k] * Sum(p))), lemma.expect(E, bound))


def prove_by_holder():
    lemma = Lemma(E := declare_expectation(8, [p, mu], boolean(p)))
    bound = lemma.expect(E, holder(lemma, i, p[i], dot(X[i] - mu, z), 2))
    return lemma.qed(bound)


def prove_at_polynomial():
    """A 'for all' over a symmetric matrix is used at a polynomial, and a quartic one with a Boolean multiplier."""
    S, V = (variable(name, "d", "d", symmetric=True) for name in "SV")
    T = parameter("T", "d", "d", symmetric=True)
    bounded, quartic = for_all(V, dot(S, V) ** 2 <= A * norm2(V)), for_all(v, dot(mu, v) ** 4 <= A * norm2(v) ** 2)
    lemma = Lemma(E := declare_expectation(6, [S, p, mu], bounded, quartic, boolean(p)))
    first, second = lemma.expect(E, at(bounded, {V: S - T})), lemma.expect(E, lemma.times(at(quartic, {v: z}), p[i]))
    goal = E(dot(S, S - T) ** 2 + p[i] * dot(mu, z) ** 4) <= A * E(norm2(S - T) + p[i] * norm2(z) ** 2)
    return lemma.qed(for_all(i, goal), first, second)


def prove_with_point_variables():
    """Each point has its own vector of variables, and one square."""
    Y = variable("Y", "n", "d")
    kept = for_all(i, p[i] * (Y[i] - X[i]) == 0)
    lemma = Lemma(E := declare_expectation(4, [p, Y, mu], boolean(p), kept))
    square = lemma.have(Sum(i, (1 - p[i]) * (dot(Y[i] - mu, z) - s[i]) ** 2) >= 0)
    equal = lemma.have(Sum(i, p[i] * dot(Y[i] - X[i], z) * dot(Y[i], z)) == 0, kept)
    return lemma.qed(lemma.expect(E, lemma.have(square.conclusion.left >= equal.conclusion.left, square, equal)))


def prove_regression():
    """Linear regression with K corrupted labels and ‖X_i‖ ≤ 1 is exact if the good points have variance c > K."""
    y, good, truth = parameter("y", "n"), parameter("good", "n"), parameter("truth", "d")
    (K, c), slope = parameters("K c"), variable("slope", "d")
    fits, true_fits = (for_all(i, w[i] * (y[i] - dot(X[i], b)) == 0) for w, b in [(p, slope), (good, truth)])
    dropped, short = Sum(1 - p) == K, for_all(i, norm2(X[i]) <= 1)
    spread = for_all(v, Sum(i, good[i] * dot(X[i], v) ** 2) >= c * norm2(v))
    E = declare_expectation(6, [p, slope], boolean(p), fits, dropped, spread)
    lemma, u = Lemma(boolean(good), true_fits, short, c - K > 0, E), slope - truth
    shared = lemma.have(p[i] * good[i] * dot(X[i], u) == 0, fits, true_fits)
    bounded = lemma.have(dot(X[i], u) ** 2 <= norm2(u), cauchy_schwarz(X[i], u), lemma.times(short, norm2(u)))
    bound = (
        lemma.chain(c * norm2(u))
        .le(Sum(i, good[i] * dot(X[i], u) ** 2), at(spread, {v: u}))
        .eq(Sum(i, (1 - p[i]) * good[i] * dot(X[i], u) ** 2), shared)
        .le(Sum(i, (1 - p[i]) * dot(X[i], u) ** 2))
        .le(Sum(i, (1 - p[i]) * norm2(u)), bounded)
        .eq(Sum(1 - p) * norm2(u))
        .eq(K * norm2(u), dropped)
    )
    return lemma.qed(lemma.divide(E(norm2(u)) <= 0, c - K, lemma.expect(E, bound)))


@cache
def derive_cached(prove):
    return derive_relaxation(prove())


def list_sizes(derived):
    return [row.format_size() for row in derived.report.constraints if row.is_needed]


PROOFS = [
    prove_pairwise,
    prove_robust_mean,
    prove_by_sdp,
    prove_by_cases,
    prove_with_deltas,
    prove_by_holder,
    prove_at_polynomial,
    prove_with_point_variables,
    prove_regression,
]


@pytest.mark.parametrize("prove", PROOFS)
def test_certificate_replays_and_covers_every_constraint(prove):
    derived = derive_cached(prove)
    assert check(derived.certificate)
    hypotheses = derived.soundness.statement.hypotheses
    assert not any(isinstance(hypothesis, Expectation) for hypothesis in hypotheses)
    assert set(derived.constraints.values()) <= set(hypotheses)
    assert len(derived.completeness) >= len(derived.constraints) > 0


@pytest.mark.parametrize("prove", PROOFS)
def test_dropping_a_needed_constraint_fails_the_soundness_proof(prove):
    derived = derive_cached(prove)
    statement, theorem = derived.soundness.statement, derived.soundness.theorem
    assert list_sizes(derived)
    for row in derived.report.constraints:
        weakened = Statement([h for h in statement.hypotheses if h != derived.constraints[row.label]], statement.goal)
        if row.is_needed:
            with pytest.raises(ProofError, match="uses a hypothesis"):
                Proof(weakened, theorem)
        else:
            Proof(weakened, theorem)


def test_robust_mean_has_one_pair_of_blocks_for_each_point():
    blocks = [size for size in list_sizes(derive_cached(prove_robust_mean)) if "block" in size]
    assert blocks == [*["n PSD blocks of side d + 1"] * 2, "1 PSD block of side d + 1", "1 PSD block of side d"]


def test_moments_of_one_point_have_one_axis_over_points():
    unknowns = derive_cached(prove_with_point_variables).moment_system.unknowns
    assert "E_p_Y_Y" in {symbol.name for symbol in unknowns}
    assert max(symbol.sets.count("n") for symbol in unknowns) == 1


def test_cauchy_schwarz_over_points_is_the_costliest_step():
    lemma = Lemma(E := declare_expectation(4, [p, mu], boolean(p)))
    x = p * ((X @ z) - dot(mu, z))
    report = derive_relaxation(lemma.qed(lemma.expect(E, cauchy_schwarz(s, x)))).report
    assert re.search(r"costliest .* n\^2 PSD blocks", str(report))
    assert "Σ_{i∈n} s[i]^2" in report.costliest_steps[0]


def test_gram_block_is_complete_for_the_q_form():
    derived = derive_cached(prove_pairwise)
    identity, positivity = derived.completeness[len(derived.constraints) :]
    assert (identity.statement.goal.relation, positivity.statement.goal.relation) == ("=", ">=")
    assert "Q" in {symbol.name for symbol in identity.statement.symbols}


def test_kept_step_replaces_the_constraints_that_it_follows_from():
    centred = for_all(v, Sum(i, p[i] * dot(X[i] - mu, v) ** 2) <= A * norm2(v))
    system, (x, y) = [boolean(p), Sum(p) == N, centred], (dot(X[i] - mu, v), dot(mu - X[j], v))
    inner = Lemma(N > 0, A > 0, system)
    pairs = (
        inner.chain(Sum(i, j, p[i] * p[j] * dot(X[i] - X[j], v) ** 2))
        .le(2 * Sum(i, j, p[i] * p[j] * (x**2 + y**2)), triangle([x, y], 2))
        .eq(4 * Sum(p) * Sum(i, p[i] * x**2))
        .le(4 * N * A * norm2(v), system)
    )
    consequence = inner.qed(for_all(v, pairs.theorem.conclusion), pairs)
    lemma = Lemma(N > 0, A > 0, E := declare_expectation(8, [p, mu], *system))
    proof = lemma.qed(lemma.expect(E, lemma.use(consequence, {v: z})))
    kept = derive_relaxation(proof, keep={"pairs": consequence})
    assert check(kept.certificate)
    assert [symbol.name for symbol in kept.moment_system.unknowns] == ["E_p_p"]
    assert list_sizes(kept) == ["1 PSD block of side d"]
    assert "E_p_p_mu_mu" in str(derive_relaxation(proof))
    with pytest.raises(InputError, match="no step under E"):
        derive_relaxation(lemma.qed(lemma.expect(E, lemma.have(Sum(p) >= 0))), keep=consequence)


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="one Expectation among its hypotheses, and has 0"):
        derive_relaxation(Lemma().qed(norm2(v) >= 0))
    with pytest.raises(InputError, match="must be a Proof"):
        derive_relaxation("x >= 0")
    t, x = exponent("t"), variable("x")
    lemma = Lemma(E := declare_expectation(2 * t, [x]))
    with pytest.raises(InputError, match="specialize"):
        derive_relaxation(lemma.qed(lemma.expect(E, lemma.have(x ** (2 * t) >= 0))))
    derived = derive_cached(prove_pairwise)
    with pytest.raises(InputError, match="s1 is no parameter of the system, whose parameters are: A, N, X"):
        derived.instantiate({}, {"X": np.eye(2), "N": 1, "A": 1, "s1": [1, 0]})
    with pytest.raises(InputError, match="no value for A, N"):
        derived.instantiate({}, {"X": np.eye(2)})


def test_boolean_means_are_the_diagonal():
    relaxation = derive_cached(prove_pairwise).instantiate({}, {"X": [[0], [1], [20], [21]], "N": 2, "A": 1})
    expectation = relaxation.solve(SquaredMeans("p"), timeout=None).expectation
    assert expectation.mean("p") == pytest.approx([0.5] * 4, abs=1e-2)
    assert expectation.second_moments("p")[:2, 2:].max() < 1e-2


def test_regression_is_recovered_despite_corrupted_labels():
    angles = np.arange(12) * np.pi / 12
    points = (0.99 * np.column_stack([np.cos(angles), np.sin(angles)])).round(2)
    labels = (points @ [2, -1]).round(2) + np.array([3, 3] + [0] * 10)
    outcome = derive_cached(prove_regression).instantiate({}, {"X": points, "y": labels, "K": 2}).solve(timeout=None)
    assert outcome.expectation.mean("slope") == pytest.approx([2, -1], abs=1e-2)
    assert np.linalg.lstsq(points, labels)[0] != pytest.approx([2, -1], abs=0.5)


def test_command_derives_solves_and_refuses(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save("lemma.json", prove_pairwise())
    np.savetxt("points.csv", [0.5, 1.5, 20.5, 21.5])
    data = "--data X=points.csv --data N=2 --data A=3/2"
    assert main(f"relax lemma.json {data} --solve --squared-means p --json".split()) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["derived"]["unknown_count"] == "n*(n + 1)/2"
    assert answer["means"]["p"] == pytest.approx([0.5] * 4, abs=1e-2)
    assert main(["relax", "lemma.json", "--certificate", "derived.json"]) == 0
    assert check("derived.json")
    for options, message in {
        "--data X=absent.csv": "neither a number nor a file",
        "--data N": "NAME=VALUE",
        "--degree 4": "does not apply to a certificate",
    }.items():
        assert main(f"relax lemma.json {options}".split()) == 2
        assert message in capsys.readouterr().err
