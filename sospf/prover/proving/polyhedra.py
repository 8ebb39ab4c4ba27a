"""Exact points of the sets that affine hypotheses define."""

import random
from collections.abc import Iterator, Sequence

from flint import fmpq

from sospf.algebra.polynomials import evaluate_polynomial
from sospf.compiler.blocks import ONE, Block, Multiple
from sospf.compiler.gram_program import GramProgram
from sospf.kernel import Formula, Polynomial, rules
from sospf.local_search.rational_points import Point
from sospf.rounding.elimination import Elimination
from sospf.rounding.facial_reduction.dense import solve_exactly


def is_feasible(hypotheses: Sequence[Formula], point: Point) -> bool:
    return all(rules.satisfies_relation(evaluate_polynomial(h.polynomial, point), h.relation) for h in hypotheses)


def sample_feasible_points(hypotheses: Sequence[Formula], names: Sequence[str], deadline: float) -> Iterator[Point]:
    """Yield a relative interior point of the polyhedron of `hypotheses`, then random feasible points near it."""
    centre = dict.fromkeys(names, fmpq(1))
    if not is_feasible(hypotheses, centre) or any(
        h.relation != "=" and not evaluate_polynomial(h.polynomial, centre) for h in hypotheses
    ):
        if (found := _find_relative_interior_point(hypotheses, names, deadline)) is None:
            return
        centre = found
    column = {name: k for k, name in enumerate(names)}
    active = (h.polynomial for h in hypotheses if not evaluate_polynomial(h.polynomial, centre))
    hull = Elimination(
        [{column[m[0]]: c for m, c in h.terms.items() if m} for h in active], range(len(names)), deadline
    )
    generator = random.Random(0)
    for trial in range(60):
        step = [fmpq(generator.randint(-trial, trial), 4 ** (trial // 2)) for _ in names]
        hull.back_substitute(step)
        if is_feasible(hypotheses, point := {name: centre[name] + step[k] for name, k in column.items()}):
            yield point


def _find_relative_interior_point(hypotheses: Sequence[Formula], names: Sequence[str], deadline: float) -> Point | None:
    """Solve g_k(x) = slack_k as one identity, in which equation k is the coefficient of the variable `row{k}`."""
    rows = [(Polynomial.from_variable(f"row{k}"), h) for k, h in enumerate(hypotheses)]

    def collect_coefficients(monomial: tuple[str, ...]) -> Polynomial:
        return Polynomial.from_sum(row * h.polynomial.terms.get(monomial, 0) for row, h in rows)

    slacks = [Block(row, [ONE], h.relation) for row, h in rows if h.relation != "="]
    program = GramProgram(collect_coefficients(()), slacks, [Multiple(-collect_coefficients((x,))) for x in names])
    solution = solve_exactly(program, deadline, [[k] for k, slack in enumerate(slacks) if slack.origin == ">"]).solution
    return None if solution is None else dict(zip(names, solution.free, strict=True))
