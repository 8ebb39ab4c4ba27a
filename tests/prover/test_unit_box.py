"""Identities on the unit box."""

import math

import pytest

from sospf import Certificate, Proof, read_statement
from sospf.prover.proving.search import find_proof
from sospf.prover.proving.task import ProofTask, assume_polynomial
from sospf.prover.proving.unit_box import search_unit_box

# On BOX the minimum is 250/3 - 18, at a = 2, b = 3, c = 5/3, d = 10 and e = 30.
POLYNOMIAL = "c*e^2*d/180 - a*b^2 + (d - 10)*(e - 30)*a^2*c"
BOX = ["1 <= a <= 2", "-3 < b <= 3", "5/3 <= c <= 2.5", "10 <= d <= 12", "3*d <= e <= 40"]


def list_attempts(goal, given):
    statement = read_statement(goal, given)
    task = ProofTask(statement.goal, [assume_polynomial(h.polynomial, h.relation) for h in statement.formulas])

    def iterate_attempts():
        if success := (yield from search_unit_box(task, math.inf)):
            yield success

    return statement, list(iterate_attempts())


@pytest.mark.parametrize(
    ("true_bound", "false_bound", "further"),
    [(">= 65", ">= 66", []), ("> 65", "> 66", []), (">= 78", ">= 80", ["a*b^2 <= 4"])],
)
def test_bound_with_a_margin_has_a_plain_proof(true_bound, false_bound, further):
    statement, attempts = list_attempts(f"{POLYNOMIAL} {true_bound}", BOX + further)
    assert attempts[-1].theorem.plain
    Certificate.from_json(Certificate([Proof(statement, attempts[-1].theorem)]).to_json())
    _, attempts = list_attempts(f"{POLYNOMIAL} {false_bound}", BOX + further)
    assert attempts and not any(attempt.theorem for attempt in attempts)


@pytest.mark.parametrize(
    ("goal", "given"),
    [
        pytest.param(f"{POLYNOMIAL} >= 65", ["a >= 1", *BOX[1:]], id="unbounded variable"),
        pytest.param(f"{POLYNOMIAL} >= 65", [*BOX, "a <= 1"], id="empty interior"),
        pytest.param(f"{POLYNOMIAL} >= 65", [*BOX, "a <= 0"], id="empty box"),
        pytest.param("a^3*b^2*c*d*e >= 0", [f"0 <= {name} <= 1" for name in "abcde"], id="known zero"),
        pytest.param("a*b*c*d <= 200", BOX, id="small general identity"),
    ],
)
def test_method_does_not_apply(goal, given):
    assert not list_attempts(goal, given)[1]


def test_proof_search_starts_on_the_unit_box():
    tried = []
    assert find_proof(read_statement(f"{POLYNOMIAL} >= 65", BOX), log=tried.append)
    assert all("on the unit box" in attempt.method for attempt in tried)
