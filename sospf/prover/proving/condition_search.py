"""Searches for proofs of side conditions, and skips those that a simple point refutes or a symmetry repeats."""

from collections.abc import Callable

from sospf.kernel import Formula, Statement, Theorem, rules

from ..replay import rename_theorem
from ..symmetries import find_renaming
from .simple_points import SimplePoints

type _Context = tuple[tuple[Formula, ...], tuple[str, ...]]  # The hypotheses and the variables.


class ConditionSearch:
    """Wraps `prove_statement`, which returns a proof of a polynomial statement or None."""

    def __init__(self, prove_statement: Callable[[Statement], Theorem | None]) -> None:
        self._prove_statement = prove_statement
        self._results: dict[_Context, tuple[SimplePoints, dict[Formula, Theorem | None]]] = {}

    def prove_condition(self, condition: Statement) -> Theorem | None:
        """Return a proof of the polynomial `condition`, whose goal is an inequality, or None."""
        goal, names = condition.goal, tuple(symbol.name for symbol in condition.symbols)
        constraints = [(hypothesis.polynomial, hypothesis.relation) for hypothesis in condition.formulas]
        if (context := (tuple(condition.formulas), names)) not in self._results:
            self._results[context] = SimplePoints(constraints, names), {}
        points, results = self._results[context]
        if points.find_point(-goal.polynomial, ">" if goal.relation == ">=" else ">=") is not None:
            return None
        for earlier, theorem in results.items():
            if (renaming := find_renaming(earlier, condition.formulas, condition)) is not None:
                return theorem and rules.restate(rename_theorem(theorem, renaming), goal)
        results[goal] = self._prove_statement(condition)
        return results[goal]
