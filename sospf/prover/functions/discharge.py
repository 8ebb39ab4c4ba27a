"""Replaces the hypotheses of a theorem by their proofs: by a replay if the theorem is short, and else by cuts."""

from collections.abc import Iterable
from itertools import islice

from sospf.kernel import Formula, Hypothesis, Substitution, Theorem, rules

from ..replay import apply_substitution, assume_halves, cut_hypothesis, discharge_hypotheses

_MAX_REPLAYED_STEPS = 60  # A replay gives the more readable proof, but it repeats the work of every step.


def discharge_by_facts(theorem: Theorem, facts: Iterable[Theorem], substitution: Substitution | None = None) -> Theorem:
    """Apply `substitution` to `theorem`, and replace each hypothesis that one of `facts` implies by that fact.

    A fact f > 0 implies f ≥ 0, and a fact f = 0 implies f ≥ 0 and -f ≥ 0.
    """
    substitution = substitution or Substitution()
    proofs = _match_hypotheses(theorem, facts, substitution)
    return discharge_hypotheses(theorem, substitution, proofs) if proofs or substitution.values else theorem


def discharge_by_cuts(theorem: Theorem, facts: Iterable[Theorem], substitution: Substitution | None = None) -> Theorem:
    """Like `discharge_by_facts`, but a long `theorem` is replayed only to keep it plain. It must have no function."""
    substitution = substitution or Substitution()
    if theorem.plain or next(islice(theorem.steps(), _MAX_REPLAYED_STEPS, None), None) is None:
        return discharge_by_facts(theorem, facts, substitution)
    proofs = _match_hypotheses(theorem, facts, substitution)
    halves: dict[Hypothesis, Theorem] = {
        h: assume_halves(h)
        for h in theorem.hypotheses
        if isinstance(h, Formula) and h.relation == "=" and substitution.apply_to_formula(h) in proofs
    }
    theorem = discharge_hypotheses(theorem, Substitution(), halves) if halves else theorem
    theorem = apply_substitution(theorem, substitution)
    for hypothesis, proof in proofs.items():
        assert isinstance(hypothesis, Formula)
        theorem = cut_hypothesis(theorem, hypothesis, proof)
    return theorem


def _match_hypotheses(
    theorem: Theorem, facts: Iterable[Theorem], substitution: Substitution
) -> dict[Hypothesis, Theorem]:
    """Map each hypothesis of `theorem`, after `substitution`, to a proof from `facts` that does not assume it."""
    by_conclusion = {(fact.conclusion.polynomial, fact.conclusion.relation): fact for fact in facts}
    proofs: dict[Hypothesis, Theorem] = {}
    for hypothesis in map(substitution.apply_to_hypothesis, theorem.hypotheses):
        assert isinstance(hypothesis, Formula)
        f = hypothesis.polynomial
        fact = by_conclusion.get((f, hypothesis.relation))
        if fact is None and hypothesis.relation == ">=":
            fact = by_conclusion.get((f, ">")) or by_conclusion.get((f, "="))
            if fact is None and (opposite := by_conclusion.get((-f, "="))):
                fact = rules.scale(opposite, -1)
        if fact and fact.hypotheses != (hypothesis,):
            proofs[hypothesis] = fact
    return proofs
