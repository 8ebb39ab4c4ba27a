"""Calls the peer Triple-SOS in a worker process that can be killed."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Any

from benchmarks.measure import convert_to_sympy, run_peer
from sospf.kernel import Term
from sospf.kernel.rules import is_flat
from sospf.language.functions import is_compound
from sospf.language.inputs import read_statement


def measure_proof_time(goal: str, given: Sequence[str], limit: float) -> float | None:
    """Its time after imports and parsing, or None if it finds no proof within the limit."""
    return run_peer(_warm_up, _time_proof, goal, given, limit, limit=limit + 1)


@cache
def _warm_up() -> None:
    """Once in each worker, also after a kill. The peer imports some of its solvers only when a problem needs them."""
    _time_proof("x^4 + y^4 >= x*y^3", [], 10)
    _time_proof("(x^2 - y - 2)^2 + (y^2 + x*y - 3)^2 >= 0", [], 10)
    _time_proof("x*y + y*z + 2 >= x", ["x^2 + y^2 + z^2 <= 1", "x + y >= 0"], 10)
    _time_proof("a^3 + 2*b^3 + 3*c^3 + 1 >= 2*a*b*c + a", ["a >= 0", "b >= 0", "c >= 0"], 10)


def _convert_term(term: Term) -> Any:
    """Convert `term` to SymPy. A polynomial is expanded."""
    import sympy

    if is_flat(term.expanded):
        return convert_to_sympy(term.expanded)
    args = [_convert_term(arg) for arg in term.args]
    if term.op in ("power", "root", "inverse"):
        return args[0] ** (-1 if term.op == "inverse" else sympy.Integer(term.data) ** (-1 if term.op == "root" else 1))
    return getattr(sympy, term.op.capitalize())(*args)


def _time_proof(goal: str, given: Sequence[str], limit: float) -> float | None:
    from triples import sum_of_squares

    statement = read_statement(goal, given)
    if any(map(is_compound, [*statement.formulas, statement.goal])):
        return None  # The peer takes no logic.
    inequalities = [_convert_term(h.difference) for h in statement.formulas if h.relation != "="]
    equations = [_convert_term(h.difference) for h in statement.formulas if h.relation == "="]
    target = _convert_term(statement.goal.difference)
    start = time.perf_counter()
    try:
        solution = sum_of_squares(target, inequalities, equations, time_limit=limit)
    except Exception:  # Whatever the peer raises, it has found no proof.
        return None
    seconds = time.perf_counter() - start
    return seconds if solution is not None and seconds <= limit else None
