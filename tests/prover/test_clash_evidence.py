"""A certificate keeps the contradiction that `prove` found in its hypotheses."""

import math

import pytest

import sospf
from sospf.kernel import Proof
from sospf.language.inputs import read_statement
from sospf.language.proof_printer import format_proof
from sospf.prover.proving.attempt import Attempt
from sospf.prover.proving.search import find_proof
from sospf.prover.scheduler import _record_contradiction
from sospf.prover.search_report import SearchReport


@pytest.mark.parametrize(("radius", "degree", "note_count"), [("1/2", None, 1), ("1/2", 2, 1), ("2", None, 0)])
def test_check_finds_a_contradiction_that_the_proof_does_not_need(radius, degree, note_count):
    statement = read_statement("x >= 0", ["x >= 1", f"x^2 + y^2 <= ({radius})^2"])
    direct, report = find_proof(statement, 1), SearchReport()
    # The search for a contradiction gets a fraction of `seconds`.
    theorem = _record_contradiction(statement, Attempt("", 1, seconds=240, theorem=direct), degree, math.inf, report)
    assert len(report.notes) == note_count
    assert sospf.check(Proof(statement, theorem)).notes == tuple(report.notes)
    assert theorem.plain and format_proof(theorem) == format_proof(direct)
