"""For each theorem: a sample on which all its hypotheses hold, and a control that the kernel refutes."""

from fractions import Fraction as Q

import numpy as np
import pytest
from sospf.proofs import hopkins, overlap
from sospf.proofs.evidence import HOME
from sospf.proofs.jia_vempala import facts_written_out, lemma6, lemma7
from sospf.proofs.jia_vempala.sample import build_isotropy_bound, z
from sympy.solvers.diophantine.diophantine import sum_of_four_squares

from sospf import Certificate, specialize
from sospf.clustering.systems import system_a, system_a_hat
from sospf.kernel import Expectation, Formula, Proof, ProofError, Statement, Term
from sospf.tactics.instantiate import counterexample, example

PAPER_NAMES = {"mu": "μ̂", "Sigma": "Σ̂", "a1": "a", "mu1": "μ_j", "Sigma1": "Σ_j", "N1": "N_j", "sigma": "σ"}


def load_proof(name, **exponents):
    """The frozen proof of the lemma file `name`, at these values of its exponents."""
    (proof,) = Certificate.from_json((HOME / f"certificates/{name}.json").read_text(encoding="utf-8")).claims
    return specialize(proof, exponents) if exponents else proof


def select_known_values(statement, values):
    # The lemma files use the paper's names.
    values = values | {new: values[old] for old, new in PAPER_NAMES.items() if old in values}
    names = {symbol.stem for symbol in statement.symbols}
    return {name: value for name, value in values.items() if name in names}


def holds_somewhere(proof, sizes, values):
    hypotheses = Statement(proof.statement.hypotheses, Formula(0, ">", 0))
    example(hypotheses.hypotheses, sizes, select_known_values(hypotheses, values))


def assert_refuted(proof, control, sizes, values):
    """The control is false at these values, and the proof does not pass for it."""
    counterexample(control, sizes, select_known_values(control, values))
    with pytest.raises(ProofError):
        Proof(control, proof.theorem)


def scale_goal(proof, factor):
    """With the larger side scaled down."""
    goal = proof.statement.goal
    return Statement(proof.statement.hypotheses, Formula(factor * goal.left, ">=", goal.right, (), goal.symbols))


def drop_hypothesis(proof, dropped):
    """With a hypothesis dropped, be it in the system of Ẽ."""
    hypotheses, goal = proof.statement.hypotheses, proof.statement.goal
    assert dropped in proof.statement.formulas
    kept = [hypothesis for hypothesis in hypotheses if hypothesis != dropped]
    if isinstance(E := hypotheses[-1], Expectation):
        kept[-1] = Expectation(E.name, E.degree, E.indeterminates, [f for f in E.system if f != dropped])
        goal = goal.left >= Term("expect", goal.right.args, kept[-1])
    return Statement(kept, goal)


def make_sample_values(points, selected, *clusters, **constants):
    """The values of 𝒜's unknowns and of the clusters' parameters, for subsets given by their rows."""
    X = np.array([[Q(entry) for entry in np.atleast_1d(point).tolist()] for point in points])
    values = {"X": X, "n": len(X), **constants}
    for suffix, rows in [("", selected), *[(str(j), rows) for j, rows in enumerate(clusters, 1)]]:
        mean = X[rows].mean(axis=0)
        spread = np.array([np.outer(x - mean, x - mean) for x in X])
        member = [int(row in rows) for row in range(len(X))]
        values[f"a{suffix}" if suffix else "p"] = member
        values |= {f"N{suffix}": len(rows), f"mu{suffix}": mean, f"Y{suffix}": spread}
        values[f"Sigma{suffix}"] = spread[rows].mean(axis=0)
    return {"n": len(X), "d": X.shape[1]}, values


def make_cross_sample(d, **constants):
    """Two crosses of four points in the unit disc, or their shadows on a line. Half of each is selected."""
    cross = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    points = [(Q(x, r) + Q(side, 2), Q(y, r))[:d] for side, r in [(-1, 4), (1, 3)] for x, y in cross]
    return make_sample_values(points, [0, 1, 5, 6], [0, 1, 2, 3], [4, 5, 6, 7], w=Q(1, 2), **constants)


ALMOST = Q(999, 1000)


@pytest.mark.parametrize("t", [1, 2, 4, 8, 16])
def test_fact_16_is_tight(t):
    for proof, degree in (facts_written_out.triangle(t), t), (load_proof("fact16/triangle", h=t), 2 * t):
        assert proof.theorem.degree <= degree
        assert_refuted(proof, scale_goal(proof, ALMOST), {}, {"a": 1, "b": 1})


@pytest.mark.parametrize("t", [2, 4])
@pytest.mark.parametrize("form", ["fact17/first_form", "fact17/second_form"])
def test_fact_17_is_tight_and_needs_booleans(form, t):
    proof, sizes, values = load_proof(form, h=t // 2), {"n": 3}, {"p": [1, 0, 1], "x": [2, 0, 2]}
    assert proof.theorem.degree == 2 * t + 2
    holds_somewhere(proof, sizes, values)
    assert_refuted(proof, scale_goal(proof, ALMOST), sizes, values)
    assert_refuted(proof, Statement([], proof.statement.goal), sizes, {"p": [1, -1, 0], "x": [1, 0, 0]})


@pytest.mark.parametrize("n", [1, 4])
def test_fact_17_written_out_is_tight(n):
    for proof in facts_written_out.boolean_holder(n):
        assert_refuted(proof, scale_goal(proof, ALMOST), {}, {"p": [1] * n, "x": [3] * n})


@pytest.mark.parametrize(
    ("script", "arguments"),
    [
        *[(lambda t: load_proof("fact18/holder", t=t), [t]) for t in (1, 2, 4)],
        (facts_written_out.quadratic, [2]),
        (load_proof, ["fact19/cauchy_schwarz"]),
        *[(facts_written_out.polynomials, [t]) for t in (1, 2, 4)],
    ],
)
def test_facts_18_and_19_are_tight_at_a_point_mass(script, arguments):
    proof = script(*arguments)
    values = {"p": 2, "q": 3, "x": [1, 2], "p0": 1, "p1": [1, 1], "p2": [[1, 2], [3, 4]]}
    values |= {"q0": 5, "q1": [0, 1], "q2": [[1, 0], [0, 1]]}
    holds_somewhere(proof, {"d": 2}, values)
    assert_refuted(proof, scale_goal(proof, ALMOST), {"d": 2}, values)


@pytest.mark.parametrize("m", [2, 4])
def test_the_overlap_lemma_is_tight_at_one_shared_point(m):
    values = {"z": [[0, 0]], "p": [1], "s": [1], "c": [1, 0], "b": [-1, 0], "A": 1, "B": 1}
    for proof in overlap.overlap_lemma(m):
        holds_somewhere(proof, {"n": 1, "d": 2}, values)
        assert_refuted(proof, scale_goal(proof, ALMOST), {"n": 1, "d": 2}, values)


@pytest.mark.parametrize("t", [1, 2, 4])
@pytest.mark.parametrize("part", ["lemma20/means", "lemma20/covariances"])
def test_lemma_20_needs_isotropy(part, t):
    sharp, printed = load_proof(f"{part}_sharp", t=t), load_proof(part, t=t)
    holds_somewhere(sharp, *make_cross_sample(2 if t == 1 else 1))
    for proof in (sharp, printed):
        assert proof.theorem.plain
        assert_refuted(
            proof,
            drop_hypothesis(proof, build_isotropy_bound()),
            *make_sample_values([-1, 1, 999], [1, 2], [0, 1], w=Q(2, 3)),
        )


@pytest.mark.parametrize("t", [1, 2, 4])
def test_lemma_6_needs_isotropy(t):
    means, covariances = lemma6.means(t), lemma6.covariances(t)
    holds_somewhere(means, *make_cross_sample(2 if t == 1 else 1, Delta=Q(1, 2)))
    holds_somewhere(covariances, *make_cross_sample(2 if t == 1 else 1, Delta=Q(1, 100)))
    subsets = [1, 2], [0, 1], [2, 3]
    assert_refuted(
        means,
        drop_hypothesis(means, build_isotropy_bound(z)),
        *make_sample_values([-21, -19, 19, 21], *subsets, w=Q(1, 2), Delta=800),
    )
    assert_refuted(
        covariances,
        drop_hypothesis(covariances, build_isotropy_bound()),
        *make_sample_values([-1, 1, -21, 21], *subsets, w=Q(1, 2), Delta=220),
    )


@pytest.mark.parametrize("t", [1, 2, 4])
def test_the_absolute_bounds_have_content_despite_an_outlier(t):
    points, clusters = [-21, -19, 19, 21, 10**6], ([0, 1], [2, 3])
    pinned, apart = load_proof("lemma20/means_absolute", t=t), lemma6.means_absolute(t)
    sizes, values = make_sample_values(points, [0, 1], *clusters, sigma=1, Delta=1600)
    assert values["Delta"] > 32 * t
    for proof in (pinned, apart):
        holds_somewhere(proof, sizes, values)
        assert_refuted(
            proof,
            drop_hypothesis(proof, proof.statement.formulas[-1]),
            *make_sample_values(points, [1, 2], *clusters, sigma=1, Delta=1600),
        )


@pytest.mark.parametrize("t", [1, 2, 4])
def test_the_second_moment_bound_needs_its_constraint(t):
    def values(selected):
        sizes, known = make_sample_values([-1, 1, -21, 21], selected, [0, 1], [2, 3], w=Q(1, 2), Delta=220)
        return sizes, known | {"B": [[Q(sum(known["X"][selected, 0] ** 2), 2)]], "B1": [[1]], "B2": [[441]]}

    proof = lemma6.second_moments(t)
    holds_somewhere(proof, *values([0, 1]))
    assert_refuted(proof, drop_hypothesis(proof, proof.statement.formulas[-1]), *values([1, 2]))


def factor_slack(value, rank):
    """A Q for d = 1 whose four rows have this sum of squares."""
    return np.array(sum_of_four_squares(int(value)), dtype=object).reshape(4, *[1] * rank)


@pytest.mark.parametrize("t", [1, 2, 4])
def test_lemma_7_assumes_the_system_that_is_relaxed(t):
    moments, spreads = lemma7.implication(t)
    assert moments.statement.hypotheses == tuple(system_a_hat(t).values())
    assert (moments.statement.goal, spreads.statement.goal) == (system_a(t)["d"], system_a(t)["g"])

    sizes, values = make_sample_values(
        [-1, 1], [0, 1], Q1=factor_slack(2 * t**t - 1, t), Q2=factor_slack((2 * t) ** (2 * t), 2 * t)
    )
    sizes |= {"r1": 4, "r2": 4}
    holds_somewhere(moments, sizes, values)
    assert_refuted(moments, scale_goal(moments, Q(1, 3 * t**t)), sizes, values | {"v": [1]})
    room = 2 * t**t * 600**t - Q(2, 3) * 30 ** (2 * t)
    _, values = make_sample_values([-30, 0, 30], [0, 1, 2], Q1=factor_slack(room, t), M=[[1]])
    assert_refuted(spreads, drop_hypothesis(spreads, system_a_hat(t)["g"]), sizes | {"n": 3}, values)


@pytest.mark.parametrize("t", [2, 4])
def test_hopkins_results_need_the_moment_bound(t):
    def values(selected):
        points = [(-21, 0), (-19, 1), (19, 0), (21, 1), (0, 40), (1, 42)]
        sizes, known = make_sample_values(points, selected, [0, 1], [2, 3], [4, 5], sigma=1, Delta=40, k=3)
        members, means = ([known[f"{name}{j}"] for j in (1, 2, 3)] for name in ("a", "mu"))
        return sizes | {"k": 3}, known | {"s": members[0], "S": members}, means

    for proof, nu in [(hopkins.fact1(t), lambda means: means[0]), *[(proof, np.array) for proof in hopkins.lemma1(t)]]:
        sizes, good, means = values([0, 1])
        holds_somewhere(proof, sizes, good | {"nu": nu(means), "alpha": 1})
        _, bad, _ = values([1, 2])
        assert_refuted(
            proof,
            drop_hypothesis(proof, proof.statement.formulas[-1]),
            sizes,
            bad | {"nu": nu(means), "alpha": Q(1, 2)},
        )
