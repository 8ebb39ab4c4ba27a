"""For each theorem about the rest of the paper: its hypotheses can all hold, and one of them cannot be spared.

For each counterexample: it stops being one when the sample is made harmless.
"""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import product
from math import prod

import pytest
from sospf.proofs.jia_vempala import (
    algorithm1,
    definition8,
    definition9,
    fact17_printed,
    isotropy,
    lemma5,
    lemma6_printed,
    lemma12,
    lemma13,
    lemma14,
    lemma15,
    lemma20_printed,
    ranges,
)
from sospf.proofs.jia_vempala.mixture import w
from sospf.proofs.jia_vempala.printed import CLEAN_POINTS_ISOTROPIC, NOISE_BOUND, compute_selection_values

from sospf.kernel import Expectation, Formula, Grounding, Polynomial, Proof, ProofError, Statement, rules
from sospf.tactics import StepError
from sospf.tactics.instantiate import counterexample, example

HALF = Fraction(1, 2)

RANK_ONE = {"M": [[1, 0], [0, 0]], "S": [[1, 0], [0, 0]]}
TWO_POINTS = {"w": HALF, "weight": [HALF, HALF], "mu": [[-1], [1]], "Sigma": [[[0]], [[0]]], "Delta": 2}
TWO_SHAPES = TWO_POINTS | {"mu": [[0], [0]], "Sigma": [[[2]], [[0]]], "Delta": 1}
ROUND = {"n": 4, "N": 2, "threshold": HALF, "row": [1, HALF, HALF, 0], "kept": [1, 0, 1, 0], "foreign": [0, 0, 1, 1]}
WRONG_ENTRY = ROUND | {"row": [1, 1, 0, 0], "threshold": 1, "kept": [0, 0, 1, 1]}
ROWS = {"n": 2, "k": 2, "alpha": HALF, "eta": 0, "overlap": Fraction(1, 100), "diagonal": [1, 0], "cross": [0, 0]}
ROWS |= {"large": [1, 0], "leaky": [0, 0], "outlier": [0, 0]}
PAIR = {"p": [1, 0], "N": 1}
CLUSTERS = PAIR | {"S": [[1, 0], [0, 1]], "n": 2, "overlap": 0}


def make_line_sample(points, *subsets):
    """Values for the hypotheses of `ranges`: each subset is named by a suffix, with "" for the one that p selects."""
    values = {"n": len(points), "w": HALF}
    for suffix, chosen in subsets:
        own = compute_selection_values(points, chosen)
        names = {"X": "X", "p": f"a{suffix}" if suffix else "p"} | {key: key + suffix for key in ("N", "mu", "Sigma")}
        values |= {name: own[key] for key, name in names.items()} | ({} if suffix else {"Y": own["Y"]})
    return values


def far_means(gap):
    return make_line_sample([-gap, gap], ("", [1]), ("1", [0]), ("2", [1])) | {"Delta": 2 * gap**2}


def far_covariances(width):
    return make_line_sample([0, 0, -width, width], ("", [2, 3]), ("1", [0, 1]), ("2", [2, 3])) | {
        "Delta": Fraction(width**2, 2)
    }


# The proofs, their sizes, values that meet every hypothesis, and values that break just one hypothesis and each goal.
THEOREMS = {
    "lemma5-t1": (
        lambda: [lemma5.printed(1), lemma5.sharp(1)],
        {"d": 2},
        RANK_ONE | {"moment": 2},
        RANK_ONE | {"moment": 4},
    ),
    "lemma5-t2": (
        lambda: [lemma5.printed(2), lemma5.sharp(2)],
        {"d": 2},
        RANK_ONE | {"moment": 60},
        {"M": [[2, 0], [0, 0]], "S": [[2, 0], [0, 0]], "moment": 960},
    ),
    **{
        f"lemma12-t{t}": (
            lambda t=t: lemma12.bound(t),
            {"k": 2, "d": 1},
            lemma12.build_centred_mixture(t, [9, 1]),
            lemma12.build_centred_mixture(t, [9, 1]) | ({"w": 1} if t > 1 else {"moment": [9, 2]}),
        )
        for t in (1, 2, 3, 4)
    },
    "isotropy-means": (isotropy.means, {"k": 2, "d": 1}, TWO_POINTS, TWO_POINTS | {"mu": [[-2], [2]], "Delta": 8}),
    "isotropy-covariances": (
        isotropy.covariances,
        {"k": 2, "d": 1},
        TWO_SHAPES,
        TWO_SHAPES | {"Sigma": [[[4]], [[0]]], "Delta": 2},
    ),
    "lemma13": (
        lambda: [*lemma13.one_round(), lemma13.without_noise()],
        {"n": 4},
        ROUND,
        WRONG_ENTRY | {"threshold": 0},
    ),
    "lemma14-across": (lemma14.across, {"n": 2, "k": 2}, CLUSTERS, CLUSTERS | {"p": [1, 1], "N": 2}),
    "lemma15": (lambda: [lemma15.good_rows(), lemma15.little_noise()], {"n": 2}, ROWS, ROWS | {"outlier": [1, 0]}),
    "lemma15-as-used": (lemma15.as_used, {"n": 2}, ROWS | {"w": HALF}, ROWS | {"w": HALF, "outlier": [1, 0]}),
    "monomials": (
        definition9.by_monomials,
        {"I": 1},
        {"monomial": [2], "Y": [[4]]},
        {"monomial": [2], "Y": [[-1]], "c": [1]},
    ),
    "theorem10-below": (lambda: definition9.boolean_means()[0], {}, {"Y_x": HALF}, {"Y_x": -1}),
    "theorem10-above": (lambda: definition9.boolean_means()[1], {}, {"Y_x": HALF}, {"Y_x": 2}),
    "means-close": (
        lambda: [ranges.means_close(), *ranges.means_trivial(2)],
        {"n": 2, "d": 1},
        far_means(1),
        far_means(5),
    ),
    "covariances-close": (
        lambda: [ranges.covariances_close(), ranges.dimension_needed()],
        {"n": 4, "d": 1},
        far_covariances(1),
        far_covariances(2),
    ),
    "factor": (lambda: ranges.factor_informative(1), {}, {"Delta": 21}, {"Delta": 20}),
}


def select_used_values(values, statement):
    names = {symbol.name for symbol in statement.symbols}
    return {name: value for name, value in values.items() if name in names}


def hypotheses_hold(hypotheses, sizes, values):
    try:
        example(hypotheses, sizes, select_used_values(values, Statement(hypotheses, Formula(0, ">", 0))))
    except ProofError:
        return False
    return True


@pytest.mark.parametrize("name", THEOREMS)
def test_hypotheses_can_hold_and_one_cannot_be_spared(name):
    script, sizes, good, bad = THEOREMS[name]
    proofs = script()
    for proof in proofs if isinstance(proofs, list) else [proofs]:
        statement = proof.statement
        assert hypotheses_hold(statement.hypotheses, sizes, good)

        expectations = [h for h in statement.hypotheses if not isinstance(h, Formula)]
        kept = [h for h in statement.hypotheses if h in expectations or hypotheses_hold([*expectations, h], sizes, bad)]
        assert len(kept) == len(statement.hypotheses) - 1
        weaker = Statement(kept, statement.goal)
        counterexample(weaker, sizes, select_used_values(bad, weaker))
        with pytest.raises(ProofError, match="uses a hypothesis"):
            Proof(weaker, proof.theorem)


def test_lemma14_holds_at_a_solution_and_fails_for_p_that_is_not_boolean():
    for proof, point in zip([*lemma14.entries(), lemma14.rows()], [(2, -1), (1, 2), (2, -1), (2, -1)], strict=True):
        example(proof.statement.hypotheses, {"n": 2}, PAIR)
        (step,) = [step for step in proof.theorem.steps() if step.rule == "expect"]
        weaker = Statement([lemma14.SIZE], step.premises[0].conclusion)
        counterexample(weaker, {"n": 2}, {"p": point, "N": sum(point)})
        with pytest.raises(ProofError, match="not in the system"):
            rules.expect(step.premises[0], Expectation("E", 4, lemma14.E.indeterminates, [lemma14.SIZE]))


@pytest.mark.parametrize(("t", "constant"), [(1, Fraction(199, 100)), (2, 59)])
def test_lemma5_has_no_smaller_constant(t, constant):
    with pytest.raises(StepError):
        lemma5.prove_moment_bound(t, constant)


def gaussian_mean(polynomial, names):
    """Integrate out these independent standard Gaussians."""
    terms = []
    for monomial, coefficient in polynomial.terms.items():
        powers = Counter(name for name in monomial if name in names).values()
        weight = prod(0 if power % 2 else prod(range(power - 1, 0, -2)) for power in powers)
        terms.append((tuple(name for name in monomial if name not in names), coefficient * weight))
    return Polynomial.from_terms(terms)


@pytest.mark.parametrize("t", [1, 2])
def test_the_moment_formulas_of_lemma5_are_the_gaussian_ones(t):
    g = [Polynomial.from_variable(f"g{a}") for a in range(4)]
    form = Polynomial.from_sum(
        (g[a] * g[b] - int(a == b)) * Polynomial.from_variable(f"S[{min(a, b)},{max(a, b)}]")
        for a, b in product(range(4), repeat=2)
    )
    integral = gaussian_mean(form ** (2 * t), {f"g{a}" for a in range(4)})
    assert integral == Grounding({"d": 4}, {}).ground_term(lemma5.FORMULAS[t]).expanded


@pytest.mark.parametrize("order", [2, 4, 6, 8])
def test_the_moment_formulas_of_lemma12_are_the_gaussian_ones(order):
    shift, deviation, g = map(Polynomial.from_variable, ("shift", "deviation", "g"))
    assert gaussian_mean((shift + deviation * g) ** order, {"g"}) == lemma12.compute_gaussian_moment(
        order, shift, deviation**2
    )


@pytest.mark.parametrize(
    "harmless",
    [
        lambda: fact17_printed.first_form(2),
        lambda: fact17_printed.odd_exponent(4),
        lambda: lemma20_printed.mean(1, outlier=3),
        lambda: lemma20_printed.mean_low_noise(2, outlier=3),
        lambda: lemma20_printed.covariance(1, outlier=3),
        lambda: lemma6_printed.means(1, centre=4),
        lambda: lemma6_printed.covariances(1, width=4),
        lambda: lemma12.refute_constant(4, 105 / w**3, [9, 1]),
        lambda: algorithm1.one_cluster(2, chosen=2),
        lambda: definition8.constant(1),
        lambda: definition9.true_solution(1, point=1),
    ],
)
def test_a_harmless_sample_is_no_counterexample(harmless):
    with pytest.raises(ProofError, match="the goal does not fail"):
        harmless()


def test_the_counterexample_to_lemma15_lies_outside_its_repair():
    claim = lemma15.only_outliers(1)
    with pytest.raises(ProofError, match="hypothesis 1 does not hold"):
        prepend_hypotheses(claim, [lemma15.alpha >= 4 * lemma15.eta])


def prepend_hypotheses(claim, hypotheses):
    """Check the counterexample `claim` again with `hypotheses` added."""
    return replace(claim, statement=Statement([*hypotheses, *claim.statement.hypotheses], claim.statement.goal))


@pytest.mark.parametrize(
    ("script", "expected_noise"),
    [(lemma20_printed.mean, "1/4"), (lemma20_printed.mean_low_noise, "1/25"), (lemma20_printed.covariance, "1/4")],
)
def test_the_counterexamples_to_lemma20_satisfy_the_standing_assumptions(script, expected_noise):
    claim = prepend_hypotheses(script(2), [*CLEAN_POINTS_ISOTROPIC, NOISE_BOUND])
    assert str(claim.values["eta"]) == expected_noise


@pytest.mark.parametrize(
    ("script", "assumption"),
    [
        (lemma6_printed.means, CLEAN_POINTS_ISOTROPIC[1]),
        (lemma6_printed.covariances, CLEAN_POINTS_ISOTROPIC[1]),
        (lemma15.only_outliers, NOISE_BOUND),
    ],
)
def test_the_counterexamples_to_lemmas_6_and_15_violate_a_standing_assumption(script, assumption):
    claim = script(1)
    with pytest.raises(ProofError, match="hypothesis 1 does not hold"):
        prepend_hypotheses(claim, [assumption])


def test_a_sample_that_breaks_a_moment_bound_is_no_counterexample():
    """One point in six has a fourth moment of 4.2 variances squared; one in twelve has more than the 8 of (d)."""
    statement = definition8.constant(2).statement
    with pytest.raises(ProofError, match="found no proof of a 'for all' hypothesis"):
        counterexample(statement, {"n": 12, "d": 1}, compute_selection_values([-1] * 11 + [11], range(12)) | {"v": [1]})
