"""Whole lemmas for all n and d: proofs with no hints, refutation at small sizes, and vacuity."""

import math
import time

import pytest

import sospf
from benchmarks.problems.lemmas import FACTS, FALSE_LEMMAS, HELD_OUT_FACTS, make_false_twin
from sospf import (
    Expectation,
    Lemma,
    StepError,
    Sum,
    boolean,
    dot,
    for_all,
    indices,
    norm2,
    parameter,
    parameters,
    symbols_of,
    variable,
    variables,
)
from sospf.kernel import Certificate, Counterexample, Formula, Proof, Statement
from sospf.language.claim_facts import INFEASIBILITY_WARNING
from sospf.prover.syntactic_bound import SignProver
from sospf.tactics.dimension_free.search import DimensionFreeSearch
from sospf.tactics.search import MAX_STEP_WORK, StepSearch
from sospf.tactics.small_models import SmallModelSearch

(i,), (a,) = indices("i", "n"), indices("a", "d")
f, g, w, u = variables("f g w u", "n")
x, y, v = variables("x y v", "d")
c, delta = parameters("c delta")
X = parameter("X", "n", "d")
ALL_FACTS = FACTS | HELD_OUT_FACTS


def start_search(given, goal):
    formulas = [hypothesis for hypothesis in given if isinstance(hypothesis, Formula)]
    return StepSearch(goal, formulas, SignProver(formulas), frozenset(), math.inf)


@pytest.mark.parametrize(
    "name", [name for name in ALL_FACTS if name != "PSD inner product" and (name in FACTS or "pseudo" in name)]
)
def test_a_textbook_fact_is_proved_from_its_hypotheses(name):
    given, goal = ALL_FACTS[name]
    search = start_search(given, goal)
    theorem = search.prove_quickly() or next(filter(None, search.iterate_long_attempts(MAX_STEP_WORK)))
    assert Certificate.from_json(Certificate([Proof(Statement(given, goal), theorem)]).to_json()).claims


@pytest.mark.parametrize(
    "name", ["Frobenius submultiplicative", "0<=S<=I gives S^2<=S", "Boolean Holder 4", "root 4", "pseudo-Jensen 4"]
)
def test_a_false_twin_is_refuted_and_not_proved(name):
    given, goal = ALL_FACTS[name]
    twin = make_false_twin(goal)
    assert start_search(given, twin).prove_quickly() is None
    assert SmallModelSearch(Statement(given, twin), math.inf).search_within(120) is not None


E = Expectation("E", 4, symbols_of(w), [boolean(w), Sum(w) == c])
GRAM_PROBLEMS = {
    "Boolean reduction": ([boolean(w)], lambda k: dot(w, f) ** 2 <= k * Sum(w) * norm2(f)),
    "cleared denominator": ([delta > 0], lambda k: 2 * dot(x, y) <= k * delta * norm2(x) + norm2(y) / delta),
    "signed parameter": ([c > 0, norm2(x) ** 2 <= c * norm2(x)], lambda k: norm2(x) <= k * c),
    "quadratic for-all": (
        [c > 0, for_all(v, norm2(X @ v) <= c * norm2(v))],
        lambda k: norm2(f @ X) <= k * c * norm2(f),
    ),
    "strict goal": ([c > 0], lambda k: 2 * dot(x, y) < k * norm2(x) + norm2(y) + c),
    "system of an Ẽ": ([E], lambda k: Sum(i, E(w[i]) ** 2) <= k * E(norm2(w))),
}


@pytest.mark.parametrize("name", GRAM_PROBLEMS)
def test_the_gram_search_finds_a_plain_proof_only_at_the_sharp_constant(name):
    given, build_goal = GRAM_PROBLEMS[name]
    facts = [hypothesis for hypothesis in given if isinstance(hypothesis, Formula)]
    theorem = DimensionFreeSearch(build_goal(1), facts, frozenset(), math.inf, []).find_proof(MAX_STEP_WORK)
    assert Proof(Statement(given, build_goal(1)), theorem).theorem.plain
    smaller = build_goal(sospf.kernel.as_term(99) / 100)
    assert DimensionFreeSearch(smaller, facts, frozenset(), math.inf, []).find_proof(15_000) is None


def test_prove_names_the_standard_facts_that_it_uses():
    result = sospf.prove(dot(w, f) ** 6 <= Sum(w) ** 5 * Sum(f**6), [boolean(w)])
    assert result and "Hölder's inequality at exponent 6" in result.notes[0]
    assert sospf.prove(dot(w, f) ** 6 <= Sum(w) ** 5 * Sum(f**6)).status == "refuted"


def test_the_triangle_inequality_is_matched_for_a_high_power_of_a_norm():
    result = sospf.prove(norm2(x + y) ** 8 <= 2**15 * (norm2(x) ** 8 + norm2(y) ** 8))
    assert result and "triangle inequality" in result.notes[0]
    assert sospf.prove(norm2(x + y) ** 8 <= 2**14 * (norm2(x) ** 8 + norm2(y) ** 8)).status == "refuted"


def test_the_overlap_lemma_is_found_in_one_call():
    centre, other = variable("centre", "d"), parameter("other", "d")
    bounds = [
        for_all(v, Sum(i, p[i] * dot(X[i] - m, v) ** 4) <= c * norm2(v) ** 2) for p, m in ((w, centre), (u, other))
    ]
    lemma = Lemma(c > 0, boolean(w), boolean(u), bounds, timeout=None)
    distance = norm2(centre - other)
    assert lemma.qed(dot(w, u) * distance**4 <= 16 * c * distance**2, bounds).theorem.plain
    with pytest.raises(StepError, match="fails at"):
        lemma.have(dot(w, u) * distance**4 <= 15 * c * distance**2, bounds)


def test_sos_uses_the_gram_search_within_its_degree():
    goal = FACTS["Frobenius submultiplicative"][1]
    assert Lemma().sos(goal, degree=4).degree == 4
    with pytest.raises(StepError):
        Lemma().sos(goal, degree=2)


def test_steps_that_need_no_hint():
    lemma = Lemma(boolean(w), boolean(u), size := Sum(w) == c, few := Sum(1 - g) <= c / 2)
    assert lemma.have(norm2(w) == c, size)
    assert lemma.have(Sum(i, (1 - g[i]) * norm2(x) ** 2) <= c / 2 * norm2(x) ** 2, few)
    assert sospf.holder(lemma, i, 1 - w[i] * u[i], dot(X[i], v), 4)
    with pytest.raises(StepError):
        lemma.have(norm2(u) == c, size)


def test_a_failing_step_says_what_was_tried_and_where_it_holds():
    given, goal = FACTS["PSD inner product"]
    with pytest.raises(StepError, match=r"tried +signs, and multiples"):
        Lemma(given).have(goal, given)
    with pytest.raises(StepError, match=r"(?s)holds at +\|n\| = 1.*fails at +\|n\| = 2"):
        Lemma().have(Sum(f) ** 2 <= norm2(f))


@pytest.mark.parametrize("name", FALSE_LEMMAS)
def test_a_subtly_false_lemma_is_refuted_with_a_certificate(name, tmp_path):
    given, goal = FALSE_LEMMAS[name]
    result = sospf.prove(goal, given, timeout=300)
    assert result.status == "refuted" and "fails" in repr(result)
    result.save(tmp_path / "refutation.json")
    assert sospf.check(tmp_path / "refutation.json") and isinstance(result.claim, Counterexample)


def test_a_true_consequence_of_for_all_hypotheses_is_not_refuted():
    given, goal = FACTS["PSD inner product"]
    assert SmallModelSearch(Statement(given, goal), time.monotonic() + 60).search_within(0.5) is None


def test_clashing_hypotheses_are_reported():
    result = sospf.prove(norm2(x) <= -1, [c > 0, c < 0])
    assert result and INFEASIBILITY_WARNING in result.notes
    result = sospf.prove(norm2(x) <= c, [c > 0, norm2(x) ** 2 <= c * norm2(x)])
    assert result and INFEASIBILITY_WARNING not in result.notes


def test_an_expectation_applies_to_each_entry_of_an_array():
    E, centre = Expectation("E", 2, symbols_of(x), []), parameter("centre", "d")
    assert Lemma(E).qed(norm2(E(x) - centre) <= E(norm2(x - centre)))
    assert dot(E(x), centre).expanded == E(dot(x, centre)).expanded != (E(norm2(x))).expanded


def test_slices_select_columns_and_ranges():
    assert Sum(a, norm2(X[:, a])).expanded == norm2(X).expanded != norm2(X[:, a]).expanded
    z = variable("z", 3, 2)
    assert Sum(z[1:, 0]).expanded == (z[1, 0] + z[2, 0]).expanded
    with pytest.raises(sospf.InputError, match="only ':' applies to a symbolic size"):
        X[1:]


def test_a_statement_that_fails_only_on_an_empty_set_is_refuted():
    assert sospf.prove(Sum(i, 1) > 0).claim.sizes == {"n": 0}
    assert sospf.prove(Sum(i, 1) >= 0)
