"""What is printed is what was checked."""

import pytest
from flint import fmpq_mat

from sospf.export.latex_notation import LatexNotation
from sospf.kernel import (
    Counterexample,
    Expectation,
    Formula,
    Index,
    LimitError,
    NoProof,
    Proof,
    PsdMatrix,
    Statement,
    Symbol,
    Unbounded,
    as_term,
    rules,
    summation,
)
from sospf.language.checking import check
from sospf.language.inputs import read_statement, read_term
from sospf.language.printing import show
from sospf.language.proof_printer import format_proof
from sospf.language.tensors import norm2, variable

i, a, b = Index("i", "n"), Index("a", "d"), Index("b", "d")
p, u, v = Symbol("p", ["n"]), Symbol("u", ["d"]), Symbol("v", ["d"])
X, M = Symbol("X", ["n", "d"], parameter=True), Symbol("M", ["d", "d"])


def test_sums_over_coordinates_are_inner_products_and_norms():
    assert show(summation(a, (X[i, a] - u[a]) * v[a]) ** 4) == "⟨X[i] - u, v⟩^4"
    assert show(summation(a, v[a] ** 2) ** 2) == "‖v‖^4"
    assert show(summation(a, summation(b, M[a, b] * (u[a] * v[b])))) == "⟨M, u⊗v⟩"
    assert show(summation(a, u[a] * summation(b, M[a, b] * v[b]))) == "⟨u, M*v⟩"
    assert show(summation(a, u[a] * summation(b, M[b, a] * v[b]))) == "⟨u, M^T*v⟩"


def test_sums_that_only_look_like_inner_products_stay_sums():
    assert show(summation(a, (u[a] + 1) * v[a])) == "Σ_{a∈d} (u[a] + 1)*v[a]"
    assert show(summation(a, M[a, a] * v[a])) == "Σ_{a∈d} M[a,a]*v[a]"
    assert show(summation(a, summation(b, M[a, b] * M[b, a]))) == "Σ_{a∈d,b∈d} M[a,b]*M[b,a]"


def test_the_scope_of_a_sum_is_unambiguous():
    x = as_term(Symbol("x"))
    assert show(summation(i, p[i]) * x) == "(Σ_{i∈n} p[i])*x"
    assert show(summation(i, p[i] * x)) == "Σ_{i∈n} p[i]*x"
    assert show(summation(i, p[i] + x)) == "Σ_{i∈n} (p[i] + x)"
    assert show(summation(i, p[i]) ** 2) == "(Σ_{i∈n} p[i])^2"


def test_a_statement_shows_its_parameters_and_the_system_of_its_expectation():
    expectation = Expectation("E", 4, [p], [Formula(p[i] ** 2, "=", p[i], [i])])
    text = show(Statement([expectation], expectation(summation(i, p[i] * X[i, a])) >= 0))
    assert [" ".join(line.split()) for line in text.split("\n")] == [
        "finite sets d, n",
        "indices a∈d",
        "parameters X[n,d]",
        "given Ẽ is a pseudo-expectation of degree 4 in p[n]",
        "Ẽ satisfies for all i∈n: p[i]^2 = p[i]",
        "then Ẽ[Σ_{i∈n} p[i]*X[i,a]] >= 0",
    ]


def test_only_a_proof_is_labelled_proved():
    false = read_statement("x >= 0")
    moments = {(): 1, ("x",): -1, ("x", "x"): 1}
    refuted = show(Counterexample(false, {"x": -1}))
    ruled_out = show(NoProof(false, 2, moments, [PsdMatrix(fmpq_mat([[1, -1], [-1, 1]]))]))
    assert refuted == "FALSE  x >= 0\nat     x = -1"
    assert ruled_out.startswith("NOT PROVED  x >= 0") and "proved" not in ruled_out
    assert show(Proof(read_statement("x^2 >= 0"), rules.square(read_term("x")))).startswith("proved  x^2 >= 0")


def test_shared_subterms_cannot_make_printing_unbounded():
    term = read_term("x")
    for _ in range(60):
        term = term - term
    assert show(term, limit=10) == "(an expression too long to show)"
    with pytest.raises(LimitError):
        show(term)


def test_a_truncated_sum_reports_the_omitted_count():
    term = read_term(" + ".join(f"x{k}" for k in range(100)))
    assert show(term, limit=3) == "x0 + x1 + x2 + ... 97 more terms"


def test_names_that_could_be_misread_are_distinguished():
    cyrillic, i = as_term(Symbol("\u0445")), Index("i", "n")
    assert "spelled '\\u0445'" in show(Statement([], cyrillic * as_term(Symbol("x")) >= 0))
    assert "spelled" not in show(Statement([], as_term(Symbol("μ")) >= 0))
    assert "Σ_{i'∈n} i" in show(Statement([], summation(i, as_term(Symbol("i"))) >= 0))


def test_kernel_objects_print_as_mathematics():
    x = as_term(Symbol("x"))
    assert repr(x**2 >= 0) == "x^2 >= 0"
    assert str(rules.square(x)).startswith("proved  x^2 >= 0")


def normalize_lines(text):
    return [" ".join(line.split()) for line in text.split("\n")]


def build_statements_with_name(name):
    """Statements in which `name` is a bound index, a free index, a set, an Ẽ and an unused indeterminate."""
    index, x = Index(name, "n"), Symbol("x")
    return [
        Statement([], summation(index, p[index]) >= 0),
        Statement([], Formula(p[index], ">=", 0, [index])),
        Statement([], p[index] >= 0),
        Statement([], summation(Index("i", name), 1) >= 0),
        Statement([Expectation(name, 2, [x], [])], Formula(1, ">=", 0)),
        Statement([Expectation("E", 2, [Symbol(name)], [])], Formula(1, ">=", 0)),
    ]


def test_ambiguous_names_are_spelled_out_in_every_role():
    for statement in build_statements_with_name("\u0458"):
        assert "spelled '\\u0458'" in show(statement)
    for statement in build_statements_with_name("j"):
        assert "spelled" not in show(statement)


def test_variant_forms_of_a_letter_are_spelled_out_only_together():
    first, second = as_term(Symbol("ε")), as_term(Symbol("ϵ"))
    assert show(Statement([], first >= second)).count("spelled") == 2
    assert "spelled" not in show(Statement([], second >= 0))


def test_a_witness_omits_data_that_the_kernel_ignored():
    S, j, x = Symbol("S", ["n", "n"], symmetric=True), Index("j", "n"), Symbol("x")
    statement = Statement([Formula(as_term(x) ** 0, ">=", 0, symbols=[x])], S[i, j] >= 0)
    ignored = {"S[1,0]": 1, "S[0,01]": 1, "S[0,2]": 1, "S[0]": 1, "S": 1, "x": 1, "y": 1}
    positions = {i: 1, j: 0, Index("i", "m"): 0, Index("k", "n"): 0}
    claim = Counterexample(statement, {"S[0,1]": -1} | ignored, {"n": 2, "m": 5}, positions)
    assert normalize_lines(show(claim))[-3:] == ["sizes n = 2", "indices i = 1, j = 0", "at S[0,1] = -1"]


def test_a_witness_omits_the_position_of_a_bound_index():
    claim = Counterexample(Statement([], Formula(p[i], ">=", 0, [i])), {"p[0]": -1, "p[1]": 1}, {"n": 2}, {i: 1})
    assert "i = 1" not in show(claim)


def test_a_curve_omits_variables_that_the_kernel_ignored():
    claim = Unbounded([], read_term("x"), {"x": {1: -1}, "y": {1: 1}})
    assert normalize_lines(show(claim))[-1] == "along x = -s for large s"


def test_a_theorem_about_expectations_is_called_plain_only_if_it_is():
    x, c = as_term(Symbol("x")), as_term(Symbol("c", parameter=True))
    zero = rules.expect(rules.number(0), Expectation("E", 2, [Symbol("x")], []))
    square = rules.square(c)
    assert "pseudo-expectations of plain SoS proofs" in show(rules.add(square, zero))
    assert "beyond plain SoS, with a case split" in show(rules.add(rules.cases(square, square, x), zero))


def test_a_theorem_shows_that_a_set_must_not_be_empty():
    theorem = rules.assume(Formula(read_term("x"), ">=", 1, [i]))
    assert "indices i∈n" in normalize_lines(show(theorem))


def test_an_indeterminate_that_is_also_a_variable_is_reported():
    x = Symbol("x")
    expectation = Expectation("E", 2, [x], [])
    assert "x under Ẽ is bound" in show(Statement([expectation], expectation(x) >= as_term(x)))
    assert "is bound" not in show(Statement([expectation], expectation(x) >= 0))


def test_an_inner_sum_never_shadows_an_outer_index():
    total = summation(i, p[i])
    assert show(p[i] * total) == "p[i]*Σ_{i'∈n} p[i']"
    assert show(summation(i, p[i] * summation(i, p[i] * total))) == "Σ_{i∈n} p[i]*Σ_{i'∈n} p[i']*Σ_{i''∈n} p[i'']"
    assert show(Formula(total, ">=", p[i], [i])) == "for all i∈n: Σ_{i'∈n} p[i'] >= p[i]"
    assert show(total * total) == "(Σ_{i∈n} p[i])*Σ_{i∈n} p[i]"
    A, B = variable("A", "n", "n"), variable("B", "n", "n")
    assert show(norm2(A @ B @ A)) == "Σ_{i∈n,j∈n} (Σ_{i1∈n} (Σ_{j'∈n} A[i,j']*B[j',i1])*A[i1,j])^2"
    assert r"\sum_{j' \in n}" in show(norm2(A @ B @ A), LatexNotation())


def test_a_step_within_a_case_names_its_assumption():
    x = read_term("x")
    negative = rules.assume(-x > 0)
    total = rules.add(rules.multiply(negative, negative, negative), rules.assume(x**3 >= 0))
    contradiction = rules.restate(total, Formula(0, ">", 0))
    theorem = rules.cases(rules.assume(x >= 0), rules.absurd(contradiction, x >= 0), x)
    assert normalize_lines(format_proof(theorem)) == [
        "(A1) suppose x >= 0",
        "(1) x >= 0 under (A1)",
        "(A2) suppose -x > 0",
        "(2) 0 = -x*x*x + x^3 > 0 under (A2)",
        "(3) x >= 0 under (A2)",
        "as (2) is absurd",
        "(4) x >= 0",
        "in both of the cases (1) and (3): x >= 0 or -x > 0",
    ]
    assert not check(Proof(Statement([x**3 >= 0], x >= 0), theorem)).notes
    clash = rules.absurd(contradiction, x >= 0)
    assert "the hypotheses cannot all hold" in format_proof(clash) and "suppose" not in format_proof(clash)
    assert check(Proof(Statement(clash.hypotheses, x >= 0), clash)).notes


def test_a_contradiction_under_a_sum_is_no_clash_as_the_set_may_be_empty():
    hypothesis = Formula(-1, ">=", 0, [i])
    theorem = rules.sum_over(rules.absurd(rules.assume(hypothesis), p[i] >= 0), i)
    assert "cannot all hold" not in format_proof(theorem)
    assert not check(Proof(Statement([hypothesis], theorem.conclusion), theorem)).notes
