"""Timeouts of steps, the work limit of saved certificates, and counterexamples under 'for all' hypotheses."""

import gc

import pytest
from sospf.proofs.evidence import HOME, prove_file

from sospf.kernel import Certificate, InputError, LimitError, ProofError, limits
from sospf.language.tensors import Sum, for_all, norm2, parameter, trace, variable, variables
from sospf.tactics import Lemma, StepError, save
from sospf.tactics.instantiate import example

x, y, z = variables("x y z")
v = variable("v", "d")
P = parameter("P", "d", "d", symmetric=True)
PSD = for_all(v, v @ P @ v >= 0)
EXPIRED = 1e-9


def test_a_consequence_of_a_for_all_hypothesis_has_no_counterexample():
    goal = trace(P) ** 2 >= norm2(P)  # Its proof needs a factor of P.
    with pytest.raises(StepError, match="no counterexample was found") as failure:
        Lemma(PSD).have(goal, PSD)
    assert failure.value.counterexample is None


@pytest.mark.parametrize("goal", [trace(P) <= 0, trace(P) >= 1, v @ P @ v <= norm2(v)])
def test_a_counterexample_satisfies_a_for_all_hypothesis_everywhere(goal):
    with pytest.raises(StepError, match="fails at") as failure:
        Lemma(PSD).have(goal, PSD)
    counterexample = failure.value.counterexample
    assert PSD in counterexample.statement.hypotheses
    assert counterexample.values["P[0,0]"] >= 0


@pytest.mark.parametrize(
    "run_step",
    [
        lambda goal, timeout: Lemma().have(goal, timeout=timeout),
        lambda goal, timeout: Lemma().sos(goal, timeout=timeout),
        lambda goal, timeout: Lemma(timeout=timeout).qed(goal),
        lambda goal, timeout: Lemma(timeout=timeout).chain(goal.left).ge(goal.right),
    ],
)
def test_a_step_stops_at_its_timeout(run_step):
    goal = x**2 + y**2 >= 2 * x * y
    assert run_step(goal, None)
    with pytest.raises(StepError, match="timeout=1e-09"):
        run_step(goal, EXPIRED)
    with pytest.raises(InputError, match="timeout"):
        run_step(goal, -1)


def test_an_example_stops_at_its_timeout():
    arguments = [PSD], {"d": 2}, {"P": [[2, 1], [1, 2]]}
    assert example(*arguments).theorems
    with pytest.raises(ProofError, match="timeout"):
        example(*arguments, timeout=EXPIRED)


def test_a_high_power_of_a_fact_replays_within_the_work_limit():
    small = Sum(v) + trace(P) + Sum(P) * y
    sign, fact = small >= 0, small <= x
    lemma = Lemma(sign, fact)
    proof = lemma.qed(lemma.power(fact, 64, sign))
    assert proof.theorem.plain and proof.statement.goal == (x**64 >= small**64)
    assert Certificate.from_json(Certificate([proof]).to_json()).claims
    with pytest.raises(StepError):
        Lemma(fact).power(fact, 64)


def test_save_refuses_a_certificate_past_the_work_limit(tmp_path, monkeypatch):
    proof = Lemma().qed((x + y + z) ** 20 >= 0)
    save(tmp_path / "accepted.json", proof)
    monkeypatch.setattr("sospf.kernel.certificate.limit_work", lambda _: limits.limit_work(-10_000))
    with pytest.raises(LimitError, match="would refuse"):
        save(tmp_path / "refused.json", proof)
    assert [path.name for path in tmp_path.iterdir()] == ["accepted.json"]


def test_lemma_20_at_a_high_exponent_replays_within_the_work_limit(tmp_path):
    for path in (HOME / "jia_vempala/lemma20").glob("*.sos"):
        text = path.read_text(encoding="utf-8").replace("exponents t", "let t = 64")
        (tmp_path / path.name).write_text(text, encoding="utf-8")
    text = Certificate([prove_file(tmp_path / "means.sos")]).to_json()
    gc.collect()  # Live terms would lend their cached expansions to the replay.
    assert len(Certificate.from_json(text).claims) == 1
