"""The certificates of the pairwise route join up, and each needs its hypotheses."""

import pytest
from sospf.proofs.jia_vempala import pairwise

from sospf import Expectation, ProofError, Statement, counterexample, example
from sospf.clustering.systems import repaired_system_a_hat

ROUTES = [(pairwise.implies_means, pairwise.means), (pairwise.implies_covariances, pairwise.covariances)]
SIZES = {"n": 2, "d": 1}
# Two clusters of one point each, both selected.
SAMPLE = {"X": [[0], [2]], "s1": [1, 0], "s2": [0, 1], "p": [1, 1], "N": 2, "N1": 1, "N2": 1, "C": 0}
MEANS = SAMPLE | {"b1": [0], "b2": [2], "Delta": 2, "A": 2}
COVARIANCES = SAMPLE | {"B1": [[0]], "B2": [[4]], "Delta": 4, "B": 8}


def get_expectation(proof):
    (expectation,) = (h for h in proof.statement.hypotheses if isinstance(h, Expectation))
    return expectation


@pytest.mark.parametrize("t", [1, 2])
@pytest.mark.parametrize(("implication", "lemma"), ROUTES)
def test_a_hat_implies_the_system_of_lemma_6(implication, lemma, t):
    premise, a_hat = implication(t), repaired_system_a_hat(t)
    assert premise.theorem.plain and set(a_hat.values()) <= set(premise.statement.hypotheses)
    assert set(get_expectation(lemma(t)).system) == {a_hat["a"], a_hat["b"], premise.statement.goal}


@pytest.mark.parametrize(
    ("implication", "constraint"), [(pairwise.implies_means, "d"), (pairwise.implies_covariances, "g")]
)
def test_the_implication_fails_without_the_moment_bound(monkeypatch, implication, constraint):
    system = repaired_system_a_hat(1)
    monkeypatch.setattr(pairwise, "repaired_system_a_hat", lambda t: system | {constraint: system["b"]})
    with pytest.raises(ProofError, match="cannot show"):
        implication(1)


@pytest.mark.parametrize(("lemma", "values"), [(pairwise.means, MEANS), (pairwise.covariances, COVARIANCES)])
def test_lemma_6_is_not_vacuous_and_fails_without_separation(lemma, values):
    statement = lemma(1).statement
    example(statement.hypotheses, SIZES, values)
    *hypotheses, _separation, expectation = statement.hypotheses
    counterexample(Statement([*hypotheses, expectation], statement.goal), SIZES, values | {"Delta": 100})
