from sospf.language.inputs import read_statement
from sospf.prover.proving.search import find_proof
from sospf.prover.proving.simple_points import SimplePoints


def list_constraints(given):
    return [(h.polynomial, h.relation) for h in read_statement("0 >= 0", given).formulas]


def test_simple_zeros_are_exact():
    points = SimplePoints(list_constraints("a, b > 0"), ["a", "b"])
    tight, slack = (read_statement(f"a*(a - 2*b)^2 + {c}*a^3 >= 0").goal.polynomial for c in ("0", "1e-30"))
    assert points.list_zeros(tight, is_cone=True) == [{"a": 0, "b": 1}, {"a": 2, "b": 1}]
    assert points.list_zeros(slack, is_cone=True) == [{"a": 0, "b": 1}]


def test_simple_zeros_replace_the_first_facial_reduction():
    tried, given = [], "a, b, c >= 0"
    assert find_proof(read_statement("a^3 + b^3 + c^3 >= 3*a*b*c", given), log=tried.append)
    assert [attempt.notes for attempt in tried] == [["proved"]]
    assert find_proof(read_statement("a^3 + b^3 + c^3 >= 3.01*a*b*c", given), 5) is None


def test_a_simple_zero_skips_the_search_for_a_definite_solution(monkeypatch):
    calls = []
    monkeypatch.setattr("sospf.prover.proving.attempt._MIN_SPLITTING_BLOCK_SIZE", 1)
    monkeypatch.setattr("sospf.prover.proving.attempt.find_interior_point", lambda *arguments: calls.append(arguments))
    assert find_proof(read_statement("x^4 + y^4 + 2 >= 4*x*y")) and not calls
    assert find_proof(read_statement("x^4 + y^4 + 3 >= 4*x*y")) and calls
