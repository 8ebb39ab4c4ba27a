"""Lean itself is the judge. Its start is slow, so each run takes many claims."""

import re
import shutil

import pytest
from sospf.proofs.evidence import HOME

import sospf
from benchmarks.lean import check_in_lean, list_accepted_theorems, reverse_goal
from sospf.kernel import Certificate, Expectation, InputError, Proof, Statement, Symbol, Unbounded, as_term, rules
from sospf.tactics.instantiate import counterexample

CERTIFICATES = HOME / "certificates"
needs_lean = pytest.mark.skipif(shutil.which("lean") is None, reason="`lean` is not on PATH (conda-forge: lean4)")


@needs_lean
def test_lean_accepts_every_rule_and_name(flat_proofs, cauchy_schwarz, other_claims):
    claims = [
        *flat_proofs.values(),
        cauchy_schwarz,
        other_claims["counterexample"],
        other_claims["counterexample for all"],
    ]
    text = sospf.to_lean(Certificate(claims), {"n": 3})
    # The classes are not vacuous: the rationals have them.
    run = check_in_lean(text + "example (x y : Rat) : x^2 + y^2 ≥ 2 * x * y := claim1 x y\n")
    assert run.returncode == 0, run.stdout[:3000]
    assert len(list_accepted_theorems(run)) == len(claims)
    assert "warning" not in run.stdout


@needs_lean
def test_lean_rejects_each_change_and_only_that():
    found = sospf.prove("x^4*y^2 + x^2*y^4 + 1 >= 3*x^2*y^2").claim
    bounded = sospf.prove("7/4 >= x + y", ["x^2 + y^2 <= 11/10"]).claim
    false = sospf.prove("x^2 >= x").claim
    text = sospf.to_lean(Certificate([found, bounded, false, found, sospf.prove("x^2 + 9 >= 6*x").claim]))
    # A false goal, in the checked expressions as well as the statement; a weaker hypothesis; a wrong point.
    text = text.replace("(3 * x^2 * y^2)", "(4 * x^2 * y^2)", 1).replace("≥ 3 * x^2 * y^2", "≥ 4 * x^2 * y^2", 1)
    text = text.replace("≤ 11 / 10", "≤ 21 / 10")
    text = re.sub("⟨[^,]*, Sospf", "⟨2, Sospf", text)
    run = check_in_lean(reverse_goal(text))
    assert run.returncode != 0
    assert list_accepted_theorems(run) == ["claim4"]


@needs_lean
def test_lean_accepts_statements_about_pseudo_expectations(expectation_proofs):
    (cauchy_schwarz,) = sospf.check(CERTIFICATES / "fact19/cauchy_schwarz.json").certificate.claims
    (rows,) = sospf.check(CERTIFICATES / "lemma14/rows.json").certificate.claims
    variance = expectation_proofs["variance"].statement
    (E,), x = variance.hypotheses, as_term(Symbol("x"))
    false = counterexample(Statement([E], E(x**2) > E(x) ** 2), {}, {"x": 0, "y": 1})
    claims = [cauchy_schwarz, rows, *expectation_proofs.values(), false]
    # The hypotheses are not vacuous: evaluation at a point has them.
    used = """example (ω : Rat × Rat) : ω.1^2 * ω.2^2 ≥ (ω.1 * ω.2)^2 :=
      claim1 ⟨fun _ => True, fun _ => False, fun _ => False⟩ Prod.fst Prod.snd (· ω) (fun _ _ => trivial)
        (Sospf.System.evaluation _ 2 ω nofun nofun)"""
    run = check_in_lean(sospf.to_lean(Certificate(claims), {"n": 2}) + used)
    assert run.returncode == 0, run.stdout[:3000]
    assert len(list_accepted_theorems(run)) == len(claims)
    assert "warning" not in run.stdout


@needs_lean
def test_lean_accepts_an_unrolled_induction_and_a_step_shared_with_an_expectation():
    x, y, t = as_term(Symbol("x")), as_term(Symbol("y")), sospf.exponent("t")
    E, shared = Expectation("E", 2, [Symbol("x")], []), rules.restate(rules.number(0), as_term(1) == 1)
    theorem = rules.add(rules.expect(rules.add(rules.square(x), shared), E), rules.scale(shared, 2))
    claims = [Proof(Statement([E], E(x**2) >= 0), theorem), sospf.Lemma().qed(sospf.triangle([x, y], 2 * t))]
    run = check_in_lean(sospf.to_lean(Certificate(claims), {"t": 3}))
    assert list_accepted_theorems(run) == ["claim1", "claim2"], run.stdout[:3000]


@needs_lean
def test_lean_counts_the_degree_itself_and_needs_each_constraint(monkeypatch):
    X = Symbol("x")
    x = as_term(X)

    def prove_through_degree_four(degree, bound):
        E = Expectation("E", degree, [X], [x >= bound, -(x**4) == 0])
        detour = rules.add(rules.square(x**2), rules.assume(-(x**4) == 0), rules.assume(x >= bound))
        theorem = rules.expect(rules.restate(detour, x >= bound), E)
        return Proof(Statement([E], E(x) >= bound), theorem)

    right, changed = prove_through_degree_four(4, 0), prove_through_degree_four(4, 77)
    with monkeypatch.context() as broken:
        broken.setattr(rules, "_compute_proof_degree", lambda *_: 0)
        too_low = prove_through_degree_four(2, 0)
    text = sospf.to_lean(Certificate([right, too_low, changed]))
    run = check_in_lean(text.replace("x ω - 77", "x ω - 76"))
    assert list_accepted_theorems(run) == ["claim1"]


@needs_lean
def test_lean_accepts_that_an_objective_is_unbounded(other_claims):
    x, y, b = (as_term(Symbol(name)) for name in "xyb")
    late = Unbounded([x * y == 1, x > 1000, y**2 >= 0], 5 * y - x / 700, {"x": {1: 1}, "y": {-1: 1}})
    found = sospf.minimize("x - b^2", ["x*b >= 1"]).certificate.claims
    named = Unbounded([], b**3 + x - x, {"b": {1: -2, 0: 50}})
    text = sospf.to_lean(Certificate([other_claims["unbounded"], late, *found, named, late]))
    assert "(b : K) :\n    ∃ y : K,\n    (y ≥ 0) ∧\n    b > -y :=" in text
    before, _, after = text.rpartition("(x > 1000)")
    run = check_in_lean(f"{before}(x < 1000){after}")
    assert list_accepted_theorems(run) == [f"unbounded{number}" for number in (1, 2, 3, 4)]


def test_the_samples_use_every_rule_over_scalars(flat_proofs):
    used = {step.rule for proof in flat_proofs.values() for step in proof.theorem.steps()}
    makers = {
        name
        for name, rule in vars(rules).items()
        if getattr(rule, "__annotations__", {}).get("return") is rules.Theorem
    }
    # Induction is unrolled before the export, and test_function_export.py has the rules of functions.
    tested_elsewhere = {"induction", "root_power", "root_sign", "branch"}
    assert {name for name in makers if not name.startswith("_")} - used == {"sum_over", "expect"} | tested_elsewhere


def test_nothing_is_taken_on_trust(flat_proofs):
    text = sospf.to_lean(Certificate(flat_proofs.values())).replace("#print axioms", "")
    proofs = text.partition("## The certificate")[2]
    assert all(re.search(rf"By\.{lemma}\s", proofs) for lemma in ("squares", "star", "density", "restateHiding"))
    for word in ("sorry", "native", "axiom", "import", "unsafe", "implemented_by", "skipKernelTC"):
        assert word not in text


def test_a_small_proof_gets_only_the_lemmas_that_it_needs(flat_proofs):
    text = sospf.to_lean(flat_proofs["square"])
    assert "    (x y : K) :\n    x^2 + y^2 ≥ 2 * x * y :=" in text
    assert "namespace Gram" not in text and "namespace Density" not in text
    assert "namespace Plain" not in sospf.to_lean(sospf.prove("Frame^2 >= 0"))


def test_numbers_alone_are_not_left_to_be_natural_numbers(flat_proofs):
    assert "(3 / 2 : K) > 1 / 3" in sospf.to_lean(flat_proofs["numbers"])


def test_a_lemma_for_all_n_needs_its_size(cauchy_schwarz):
    with pytest.raises(InputError, match="--size n=2"):
        sospf.to_lean(cauchy_schwarz)
    with pytest.raises(InputError, match="no index set m"):
        sospf.to_lean(cauchy_schwarz, {"n": 2, "m": 2})
    assert "(p₀ + p₁) * (x₀^2 + x₁^2) ≥ (p₀ * x₀ + p₁ * x₁)^2" in sospf.to_lean(cauchy_schwarz, {"n": 2})


def test_what_lean_cannot_state_is_refused(flat_proofs, other_claims):
    with pytest.raises(InputError, match="claim 2: that no proof"):
        sospf.to_lean(Certificate([flat_proofs["square"], other_claims["no proof"]]))
    one = other_claims["expectation"]
    two = Proof(Statement([*one.statement.hypotheses, Expectation("F", 2, [], [])], one.statement.goal), one.theorem)
    with pytest.raises(InputError, match="only one pseudo-expectation"):
        sospf.to_lean(two)


@needs_lean
def test_lean_accepts_ordered_cases_and_rejects_a_changed_goal():
    result = sospf.prove("a^3/b + b^3/a >= 8", "a, b > 0, a + b = a*b")
    assert "ordering" in result.tried[-1]
    run = check_in_lean(reverse_goal(sospf.to_lean(Certificate([result.claim] * 2))))
    assert list_accepted_theorems(run) == ["claim1"], run.stdout[:3000]
