import math
import random
from itertools import combinations_with_replacement, islice

import pytest
from flint import fmpq

from benchmarks import generators, problems
from sospf.kernel import Certificate, Counterexample, Formula, LimitError, Polynomial, Proof, ProofError, Statement
from sospf.language.inputs import read_statement
from sospf.prover.errors import InconsistencyError
from sospf.prover.proving import search
from sospf.prover.proving.attempt import AttemptStatus
from sospf.prover.proving.search import attempts, find_proof
from sospf.prover.scheduler import decide_statement
from sospf.runtime.deadline import DeadlineExceeded

ROWS = problems.load_problems("prove")
POSITIVE = ["a >= 0", "b >= 0", "c >= 0"]
MOTZKIN = "x^4*y^2 + x^2*y^4 + 1 - 3*x^2*y^2"


def prove_and_replay(statement, degree=None):
    """Return the successful attempt, after serializing and replaying its certificate."""
    *_, last = islice(attempts(statement, degree), 40)
    assert last.theorem, last
    Certificate.from_json(Certificate([Proof(statement, last.theorem)]).to_json())
    return last


def is_unproved(statement, attempt_count=2):
    return not any(attempt.theorem for attempt in islice(attempts(statement), attempt_count))


def collect_rules(theorem):
    return {step.rule for step in theorem.steps()}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_problem_set(row):
    statement = read_statement(row["goal"], row["given"])
    assert prove_and_replay(statement) if row["truth"] == "true" else is_unproved(statement)


@pytest.mark.parametrize("problem", list(generators.generate_problems(4, seed=1)), ids=lambda problem: problem.family)
def test_generated_problems_and_their_false_twins(problem):
    assert prove_and_replay(problem.statement)
    Counterexample(problem.false_variant, problem.witness)
    assert is_unproved(problem.false_variant, 1)


# A goal, its hypotheses, a false goal under the same hypotheses, and a rule that the proof must use.
CASES = [
    ("7/3 >= 0", [], "-1/5 >= 0", "number"),
    ("(x + 1)^2 = x^2 + 2*x + 1", [], "x - x > 0", "number"),
    ("4 - x^2 >= 0", ["x + 2 >= 0", "2 - x >= 0"], "4 - x^2 > 0", "multiply"),
    ("x^2 + (x*y - 1)^2 > 0", [], "x^2 + (x*y - 1)^2 >= 1e-3", "cases"),
    ("a^2 + b^2 > a*b", ["a > 0"], "a^2 + b^2 > 2*a*b", "assume"),
    ("x^3 = x", ["x^2 = 1"], "x^3 = 1", "scale"),
    ("x = 1", ["x^3 = 1"], "x = -1", "antisymmetry"),
    ("x*y = 0", ["x >= 0", "y >= 0", "x + y <= 0"], "x*y > 0", "antisymmetry"),
    (f"{MOTZKIN} >= 0", [], f"{MOTZKIN} > 0", "divide"),
    ("a^4*b^2 + b^4*c^2 + c^4*a^2 >= 3*a^2*b^2*c^2", [], "a^4*b^2 + b^4*c^2 + c^4*a^2 >= 4*a^2*b^2*c^2", "density"),
    (
        "a^3 + b^3 + c^3 + 3*a*b*c >= a*b*(a+b) + b*c*(b+c) + c*a*(c+a)",
        POSITIVE,
        "a >= b",
        "density",
    ),
    ("x >= 0", ["x^3 = y^2"], "x > 0", "cases"),
    ("x*(x - 1) >= 0", ["y^2 = x^3 - x^2"], "x >= 1", "scale"),
    ("z >= x", ["z >= 0", "z^2 >= x^2 + y^2"], "z >= x + y", "cases"),
    ("(x^2 - 2)^2 + (x*y - 1)^2 + 1e-40 > 0", [], "(x^2 - 2)^2 + (x*y - 1)^2 >= 1e-40", "number"),
    ("1e400*x^2 + 1e-400*y^2 >= 2*x*y", [], "1e400*x^2 + 1e-400*y^2 >= 2.001*x*y", "substitute"),
    ("(x-99)^4*(y+50)^2 + (x-99)^2*(y+50)^4 + 1 >= 3*(x-99)^2*(y+50)^2", [], "(x-9999)^2 >= 1", "substitute"),
]


@pytest.mark.parametrize(("goal", "given", "control", "rule"), CASES)
def test_kinds_of_statement(goal, given, control, rule):
    assert rule in collect_rules(prove_and_replay(read_statement(goal, given)).theorem)
    assert is_unproved(read_statement(control, given), 4)


@pytest.mark.parametrize("given", [["x > 0", "x < 0"], ["0 > 0"], ["x^2 < 0"], ["x >= 1", "x^2 <= 1/2"], ["1 = 0"]])
def test_contradictory_hypotheses_give_a_vacuous_proof(given):
    assert prove_and_replay(read_statement("0 > 0", given)).is_vacuous
    assert prove_and_replay(read_statement("y >= 0", given))
    assert is_unproved(read_statement("0 > 0", given[1:]), 6)


def test_a_multiplier_that_vanishes_on_the_whole_set_proves_nothing():
    assert is_unproved(read_statement("y >= 0", ["x >= 0", "x <= 0"]), 12)


@pytest.mark.parametrize(
    ("goal", "given", "degree"),
    [
        ("2 - x - y >= 0", ["x^2 = 1", "y^2 = 1"], 2),
        ("x*y + y*z + z*x >= -1", ["x^2 = 1", "y^2 = 1", "z^2 = 1"], 4),
        ("(a + b)*(b + c)*(c + a) >= 8*a*b*c", POSITIVE, 3),
        ("x*y >= 0", ["x >= 0", "x <= 0"], 3),
        ("-y^2 - 1 >= 0", ["x = 1", "x = 2"], 3),
    ],
)
def test_degree_restricts_the_search_to_plain_proofs(goal, given, degree):
    statement = read_statement(goal, given)
    theorem = prove_and_replay(statement, degree).theorem
    assert theorem.plain
    assert theorem.degree == degree
    assert find_proof(statement, degree - 1) is None


def test_no_multiplier_under_a_degree():
    assert find_proof(read_statement(f"{MOTZKIN} >= 0"), 12) is None


@pytest.mark.parametrize("t", [2, 4, 8, 16])
def test_power_means(t):
    assert prove_and_replay(read_statement(f"(a + b)^{t} <= 2^{t - 1}*(a^{t} + b^{t})"), t).degree == t
    assert find_proof(read_statement(f"(a + b)^{t} <= (2^{t - 1} - 1e-9)*(a^{t} + b^{t})"), t) is None


def test_three_cubics_with_irrational_common_zeros():
    generator = random.Random(2)
    monomials = [m for degree in range(4) for m in combinations_with_replacement("xyz", degree)]
    goal = Polynomial.from_sum(Polynomial({m: generator.randint(-999, 999) for m in monomials}) ** 2 for _ in range(3))
    assert "zeros give a face" in str(prove_and_replay(Statement([], Formula(goal, ">=", 0)), 6))
    assert find_proof(Statement([], Formula(goal, ">=", fmpq(1, 10**20))), 6) is None


def test_a_tight_chain_of_many_cliques():
    chain = " + ".join(f"100*(x{k + 1} - x{k}^2)^2 + (1 - x{k})^2" for k in range(40))
    assert "cliques" in prove_and_replay(read_statement(f"{chain} >= 0")).method
    assert is_unproved(read_statement(f"{chain} >= 1/100"), 1)


@pytest.mark.parametrize(
    ("goal", "given", "control"),
    [
        ("x*y + y*z + z*x >= -1", ["x^2 = 1", "y^2 = 1", "z^2 = 1"], "x*y + y*z + z*x >= -0.9"),
        ("a^3 + b^3 + c^3 + 3*a*b*c >= a*b*(a+b) + b*c*(b+c) + c*a*(c+a)", POSITIVE, "a^2 + b^2 >= 3*a*b"),
    ],
)
def test_case_splits(goal, given, control, monkeypatch):
    monkeypatch.setattr(search, "_SIMPLIFY_COST", 0)
    monkeypatch.setattr(search, "_SPLIT_COST", 0)
    monkeypatch.setattr("sospf.prover.proving.branching._MAX_LEAF_ATTEMPTS", 1)
    success = prove_and_replay(read_statement(goal, given))
    assert success.method == "case splits"
    assert not success.theorem.plain
    assert is_unproved(read_statement(control, given), 3)


@pytest.mark.parametrize("equation", ["a + b + c = 3", "3 = a^2 + b^2 + c^2", "2*a*b*c = 2"])
def test_homogenization_removes_a_normalization(equation, monkeypatch):
    monkeypatch.setattr(search, "_SIMPLIFY_COST", 0)
    goal = "a^6 + b^6 + c^6 >= "
    assert "homogenised" in prove_and_replay(read_statement(f"{goal}3", [*POSITIVE, equation])).method
    assert is_unproved(read_statement(f"{goal}3.001", [*POSITIVE, equation]))


def test_rounding_without_a_strict_term_is_rejected(monkeypatch):
    monkeypatch.setattr("sospf.prover.proving.attempt._MIN_SPLITTING_BLOCK_SIZE", 3)
    goal = "x^2*z^2 - 4*x*y*z^2 + 5*y^2*z^2 > 0"
    assert prove_and_replay(read_statement(goal, ["-x^2 > 0", "1e-12*x >= 0"]), 6)
    assert is_unproved(read_statement(goal, ["1e-12*x >= 0"]))


def test_textbook_inequality_has_a_short_proof():
    theorem = prove_and_replay(read_statement("(a + b)*(b + c)*(c + a) >= 8*a*b*c", POSITIVE)).theorem
    squares = [step.conclusion.polynomial for step in theorem.steps() if step.rule == "square"]
    assert set(squares) == {read_statement(f"({x} - {y})^2 >= 0").goal.polynomial for x, y in ("ab", "bc", "ca")}
    assert "gram" not in collect_rules(theorem)


def test_log_receives_attempts_and_deadline_stops_the_search():
    statement, log = read_statement(f"{MOTZKIN} >= 0"), []
    assert find_proof(statement, log=log.append)
    assert [attempt.degree for attempt in log] == [6, 8]
    assert "infeasible" in str(log[0])
    assert find_proof(statement, deadline=0) is None


@pytest.mark.parametrize(("error", "status"), [(LimitError, "TOO_LARGE"), (DeadlineExceeded, "TIMED_OUT")])
def test_attempt_status_sets_the_report_flags(error, status, monkeypatch):
    def raise_error(*arguments):
        raise error("injected")

    statement, reports = read_statement("x^2 + 1 >= x"), []
    monkeypatch.setattr("sospf.prover.proving.attempt._solve_identity", raise_error)
    monkeypatch.setattr("sospf.prover.scheduler.report_progress", reports.append)
    assert next(attempts(statement)).status is AttemptStatus[status]
    assert decide_statement(statement, None, math.inf).timed_out == (status == "TIMED_OUT")
    assert any(report.too_large for report in reports) == (status == "TOO_LARGE")


def test_kernel_rejection_raises_inconsistency_error(monkeypatch):
    def reject_derivation(*arguments):
        raise ProofError("injected")

    monkeypatch.setattr("sospf.prover.proving.ansatz.derive_goal", reject_derivation)
    with pytest.raises(InconsistencyError, match="injected"):
        find_proof(read_statement("x^2 + 1 >= x"))


def test_a_multiplier_is_homogeneous_in_the_variables_that_are_not_parameters():
    goal, given = "x^4*y^2 + x^2*y^4 + z^6 >= k*x^2*y^2*z^2 + (3 - k)*x^2*y^2*z^2*k/3", ["k >= 0", "k <= 3"]
    success = prove_and_replay(read_statement(goal, given))
    (multiplier,) = [step.premises[1] for step in success.theorem.steps() if step.rule == "density"]
    assert {len(m) - m.count("k") for m in multiplier.conclusion.polynomial.terms} == {2}
    assert is_unproved(read_statement(f"{goal} + k*z^6/100", given), 4)


def test_a_linear_normalization_keeps_a_plain_proof_of_higher_degree():
    goal, given = "a^2*b + b^2*c + c^2*a + a*b*c <= ", [*POSITIVE, "a + b + c = 3"]
    assert prove_and_replay(read_statement(f"{goal}4", given)).theorem.plain
    assert is_unproved(read_statement(f"{goal}3.99", given), 4)


def test_a_normalization_beside_a_hypothesis_whose_sides_cancel():
    given = ["a >= 0", "b >= 0", "a + b = 1"]
    assert prove_and_replay(read_statement("a*b <= 1/5", [*given, "a > a"]))
    assert is_unproved(read_statement("a*b <= 1/5", [*given, "a >= a"]))
