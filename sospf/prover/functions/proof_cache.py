"""Reuses the proof of a polynomial statement for the cases that differ from it by a permutation of the variables."""

from sospf.kernel import Formula, Statement, Theorem, rules

from ..replay import rename_theorem
from ..symmetries import find_renaming
from .discharge import discharge_by_cuts


class ProofCache:
    """Theorems without functions."""

    def __init__(self) -> None:
        self._theorems: list[Theorem] = []

    def add_theorem(self, theorem: Theorem) -> None:
        self._theorems.append(theorem)

    def find_theorem(self, statement: Statement) -> Theorem | None:
        """Return a proof of `statement`, if a known theorem proves it after a permutation of the variables."""
        weakened = [Formula(h.left, ">=", h.right) for h in statement.formulas if h.relation == ">"]
        implied = Statement([*statement.formulas, *weakened], statement.goal)
        for theorem in self._theorems:
            hypotheses = (h for h in theorem.hypotheses if isinstance(h, Formula))
            if (renaming := find_renaming(theorem.conclusion, hypotheses, implied)) is not None:
                return discharge_by_cuts(rename_theorem(theorem, renaming), map(rules.assume, statement.formulas))
        return None
