"""Side conditions of the rules and claims. Each unsound use is rejected, and a sound variant is accepted."""

import pytest
from flint import fmpq, fmpq_mat

from sospf.kernel import (
    Counterexample,
    Expectation,
    Formula,
    Index,
    InputError,
    NoProof,
    Polynomial,
    Proof,
    ProofError,
    PsdMatrix,
    Statement,
    Substitution,
    Symbol,
    Theorem,
    Unbounded,
    as_term,
    make_delta,
    rules,
    summation,
)

X, Y, V, C = Symbol("x"), Symbol("y"), Symbol("v"), Symbol("c", parameter=True)
x, y, v, c = map(as_term, (X, Y, V, C))
i, j = Index("i", "n"), Index("j", "n")
p, q, a = Symbol("p", ["n"]), Symbol("q", ["n"]), Symbol("a", ["n"], parameter=True)
FALSE = as_term(0) > 0


def test_only_rules_make_theorems():
    with pytest.raises(ProofError):
        Theorem()
    with pytest.raises(ProofError):
        rules.square(x).conclusion = x >= 0


def test_floats_are_refused():
    for attempt in (lambda: x + 0.1, lambda: rules.number(0.5), lambda: Polynomial({("x",): 0.5})):
        with pytest.raises(InputError):
            attempt()


def test_atom_names_cannot_be_forged():
    (name,) = summation(i, p[i]).expanded.variables
    with pytest.raises(InputError):
        as_term(Polynomial.from_variable(str(name)))


def test_an_inequality_is_not_scaled_by_any_term():
    assert rules.scale(rules.assume(x == 0), -y).conclusion == (-x * y == 0)
    with pytest.raises(ProofError):
        rules.scale(rules.assume(x >= 0), -y)


def test_strictness_is_never_gained():
    weak, strict = rules.assume(x >= 0), rules.assume(y > 0)
    assert rules.add(weak, strict).conclusion.relation == ">"
    assert rules.multiply(weak, strict).conclusion.relation == ">="
    for stronger in (x > 0, x == 0):
        with pytest.raises(ProofError):
            rules.restate(weak, stronger)


def derive_cubic_root():
    """x³ ≥ 0 implies x ≥ 0, by a split into cases that plain SoS cannot do."""
    negative = rules.assume(-x > 0)
    clash = rules.add(rules.multiply(negative, negative, negative), rules.assume(x**3 >= 0))
    return rules.cases(rules.assume(x >= 0), rules.absurd(clash, x >= 0), x)


def test_expectation_refuses_a_theorem_beyond_sos():
    theorem = derive_cubic_root()
    assert theorem.hypotheses == (x**3 >= 0,) and not theorem.plain
    with pytest.raises(ProofError, match="plain"):
        rules.expect(theorem, Expectation("E", 100, [X], [x**3 >= 0]))


def test_a_non_plain_theorem_stays_non_plain():
    theorem = rules.substitute(rules.add(derive_cubic_root(), rules.square(y)), Substitution({X: y}))
    assert not rules.restate(theorem, y + y**2 >= 0).plain


def test_expectation_enforces_its_degree():
    # The conclusion has degree 2, and its proof degree 4.
    boolean = x**2 == x
    proof = rules.add(rules.square(x**2), rules.scale(rules.assume(boolean), -(x**2) - x))
    theorem = rules.restate(proof, x**2 >= 0)
    assert rules.expect(theorem, Expectation("E", 4, [X], [boolean])).plain
    with pytest.raises(ProofError, match="degree 4"):
        rules.expect(theorem, Expectation("E", 2, [X], [boolean]))
    with pytest.raises(InputError, match="degree"):
        Expectation("E", 2, [X], [])(x**3)


def test_substitution_raises_the_degree_of_the_proof():
    theorem = rules.multiply(rules.square(x), rules.square(y))
    assert rules.substitute(theorem, Substitution({X: v**3})).degree == 8
    twice = rules.substitute(rules.substitute(theorem, Substitution({X: v**3, Y: c})), Substitution({V: x * y}))
    assert twice.degree == 12


def test_expectation_refuses_foreign_hypotheses():
    theorem = rules.assume(x >= 0)
    assert len(rules.expect(theorem, Expectation("E", 2, [X], [x >= 0])).hypotheses) == 1
    with pytest.raises(ProofError, match="not in the system"):
        rules.expect(theorem, Expectation("E", 2, [X], [x <= 1]))


def test_expectation_refuses_foreign_indeterminates():
    with pytest.raises(InputError):
        rules.expect(rules.square(x * y), Expectation("E", 4, [X], []))


def test_an_expectation_that_cannot_exist_stays_a_hypothesis():
    clash = rules.add(rules.assume(x >= 1), rules.assume(x <= 0))
    impossible = Expectation("E", 2, [X], [x >= 1, x <= 0])
    theorem = rules.expect(clash, impossible)
    Proof(Statement([impossible], as_term(-1) >= 0), theorem)
    with pytest.raises(ProofError, match="hypothesis"):
        Proof(Statement([], as_term(-1) >= 0), theorem)


def test_expectations_with_the_same_name_are_distinct():
    first, second = Expectation("E", 2, [X], [x >= 1]), Expectation("E", 2, [X], [x <= 0])
    assert first(x).expanded != second(x).expanded
    with pytest.raises(InputError, match="two things"):
        Statement([first, second], first(x) >= second(x))


def test_expectation_is_linear_over_parameters_only():
    expectation = Expectation("E", 2, [p], [])
    assert (
        expectation(c * summation(i, a[i] * p[i]) + 1).expanded
        == (c * summation(j, a[j] * expectation(p[j])) + 1).expanded
    )
    assert expectation(p[i] * p[j]).expanded != (expectation(p[i]) * expectation(p[j])).expanded


def test_substitution_does_not_enter_an_expectation():
    expectation = Expectation("E", 2, [X], [x >= 0])
    theorem = rules.add(rules.expect(rules.assume(x >= 0), expectation), rules.square(x))
    assert rules.substitute(theorem, Substitution({X: -x})).conclusion == (expectation(x) + x**2 >= 0)


def test_substitution_does_not_change_the_system_of_an_expectation():
    theorem = rules.expect(rules.assume(x >= c), Expectation("E", 2, [X], [x >= c]))
    with pytest.raises(ProofError, match="depends"):
        rules.substitute(theorem, Substitution({C: 100}))


def test_an_indeterminate_is_not_substituted_for_a_parameter():
    Substitution({X: c})
    with pytest.raises(ProofError, match="parameter"):
        Substitution({C: x})


@pytest.mark.parametrize(("s", "plain"), [(c, True), (y, False)])
def test_cancellations_keep_a_degree_only_over_parameters(s, plain):
    assert rules.divide(rules.assume(s * x >= 0), rules.assume(s > 0), x >= 0).plain == plain
    assert rules.cancel(rules.assume(s * c - c**2 >= 0), rules.assume(s >= 0), c >= 0, 2).plain == plain
    assert rules.cases(rules.square(x), rules.square(x), s).plain == plain
    assert rules.antisymmetry(rules.assume(s >= 0), rules.assume(s <= 0)).plain == plain
    assert rules.reciprocal(rules.assume(s > 0), s).plain == plain
    assert rules.absurd(rules.add(rules.assume(s > 0), rules.assume(s <= 0)), x >= 0).plain == plain


def test_a_parameter_that_is_positive_only_through_indeterminates_does_not_divide_plainly():
    positive = rules.restate(rules.add(rules.assume(c >= y), rules.assume(y > 0)), c > 0)
    assert not rules.divide(rules.assume(c * x >= 0), positive, x >= 0).plain


def test_a_multiplier_that_may_vanish_does_not_divide():
    # On y² = x³ - x², x²(x - 1) = y² ≥ 0, but x ≥ 1 fails at the origin.
    curve = rules.assume(x**3 - x**2 == y**2)
    product, multiplier = rules.add(curve, rules.square(y)), rules.square(x)
    with pytest.raises(ProofError, match="positive"):
        rules.divide(product, multiplier, x >= 1)
    with pytest.raises(ProofError, match="affine"):
        rules.density(product, multiplier, x >= 1, {"x": 1, "y": 0})
    with pytest.raises(ProofError, match="differs"):
        rules.cancel(product, multiplier, x >= 1, 2)


def test_density_needs_a_feasible_point_off_the_zeros():
    multiplier = rules.assume(x >= 0)
    assert not rules.density(rules.multiply(multiplier, rules.square(y)), multiplier, y**2 >= 0, {"x": 1}).plain
    # On x = 0, x·(-1) ≥ 0 says nothing.
    for point in ({"x": 0}, {"x": 1}, {}):
        with pytest.raises(ProofError):
            rules.density(rules.assume(-x >= 0), multiplier, as_term(-1) >= 0, point)


def test_cancel_needs_an_even_exponent():
    with pytest.raises(ProofError, match="even"):
        rules.cancel(rules.number(0), rules.number(1), x >= 0, 1)


def test_cases_discharge_only_their_own_side():
    assert rules.cases(rules.assume(x > 0), rules.assume(x > 0), x).hypotheses == (x > 0,)
    assert rules.cases(rules.assume(x >= 0), rules.assume(x >= 0), x).hypotheses == (x >= 0,)


def test_a_denominator_must_be_shown_nonzero():
    with pytest.raises(ProofError):
        rules.reciprocal(rules.square(x), x)
    with pytest.raises(ProofError):
        rules.restate(rules.number(0), x / x == 1)


def test_a_pointwise_for_all_is_not_instantiated_at_a_polynomial():
    pointwise, axiom = Formula(c**2 * x, ">=", 0, symbols=[C]), Formula(v**2 * x, ">=", 0, symbols=[V])
    assert rules.assume(pointwise, Substitution({C: 3})).degree == 1
    assert rules.assume(axiom, Substitution({V: y**2})).degree == 5
    with pytest.raises(ProofError):
        rules.assume(pointwise, Substitution({C: y}))


def test_a_free_variable_of_a_hypothesis_is_not_instantiated():
    with pytest.raises(ProofError, match="for all"):
        rules.assume(x >= 0, Substitution({X: -1}))


def test_a_free_variable_of_a_hypothesis_is_not_generalised():
    Proof(Statement([], Formula(x**2, ">=", 0, symbols=[X])), rules.square(x))
    with pytest.raises(ProofError, match="free in a hypothesis"):
        Proof(Statement([x >= 0], Formula(x, ">=", 0, symbols=[X])), rules.assume(x >= 0))
    with pytest.raises(ProofError, match="free in a hypothesis"):
        Proof(Statement([p[i] >= 0], Formula(p[i], ">=", 0, [i])), rules.assume(p[i] >= 0))


def test_substitution_reaches_the_hypotheses():
    assert rules.substitute(rules.assume(x >= 0), Substitution({X: -y})).hypotheses == (y <= 0,)


def test_substitution_is_simultaneous():
    assert Substitution({X: y, Y: x}).apply_to_term(as_term((x - 2 * y).expanded)).expanded == (y - 2 * x).expanded


def test_substitution_does_not_capture_an_index():
    inside = Substitution({X: q[i]}).apply_to_term(summation(i, p[i] * x))
    assert inside.expanded == (q[i] * summation(j, p[j])).expanded
    family = Substitution({p: ((j,), summation(i, q[i] * a[j]))}).apply_to_term(p[i])
    assert family.expanded == (a[i] * summation(j, q[j])).expanded
    for binder, value in ((Formula(p[i], ">=", x, [i]), q[i]), (Formula(v, ">=", x, symbols=[V]), v)):
        with pytest.raises(ProofError, match="captured"):
            rules.substitute(rules.assume(binder), Substitution({X: value}))


def test_a_symmetric_matrix_takes_only_a_symmetric_value():
    matrix = Symbol("M", ["n", "n"], symmetric=True)
    Substitution({matrix: ((i, j), p[i] * p[j])})
    with pytest.raises(ProofError, match="symmetric"):
        Substitution({matrix: ((i, j), p[i] * q[j])})


def test_an_index_that_is_free_in_a_hypothesis_is_not_summed():
    rules.sum_over(rules.assume(Formula(p[i], ">=", 0, [i])), i)
    with pytest.raises(ProofError, match="free in a hypothesis"):
        rules.sum_over(rules.assume(p[i] >= 0), i)


def test_a_sum_over_a_set_that_may_be_empty_is_not_strict():
    assert rules.sum_over(rules.number(1), i).conclusion.relation == ">="


def test_a_for_all_over_a_set_that_may_be_empty_gives_nothing():
    vacuous = Formula(x, ">=", 0, [i])
    Proof(Statement([vacuous], vacuous), rules.assume(vacuous))
    with pytest.raises(ProofError, match="may be empty"):
        Proof(Statement([vacuous], x >= 0), rules.assume(vacuous))


def test_sums_are_named_by_their_structure():
    m = Symbol("M", ["n", "n"])

    def sum_body(body):
        return summation(i, summation(j, body)).expanded

    assert sum_body(m[i, j] * p[i] * q[j]) == sum_body(m[j, i] * p[j] * q[i])
    assert sum_body(m[i, j] * p[i] * q[j]) != sum_body(m[i, j] * p[j] * q[i])
    assert sum_body(m[i, j] * m[j, i]) != sum_body(m[i, j] ** 2)
    assert sum_body(make_delta(i, j) ** 2 * m[i, j]) == summation(i, m[i, i]).expanded
    assert (make_delta(i, j) ** 3 * make_delta(j, i)).expanded == make_delta(i, j).expanded != make_delta(i, i).expanded
    assert summation(i, 1).expanded != summation(Index("i", "d"), 1).expanded


def test_names_in_a_statement_are_unique():
    with pytest.raises(InputError, match="two things"):
        Statement([as_term(Symbol("x", parameter=True)) >= 0], x >= 0)
    with pytest.raises(InputError, match="two things"):
        Statement([], p[i] >= as_term(Symbol("p[0]")))


def test_a_counterexample_satisfies_every_hypothesis_and_violates_the_goal():
    statement = Statement([x >= 0], x**2 >= x)
    Counterexample(statement, {"x": fmpq(1, 2)})
    for values in ({"x": 2}, {}):
        with pytest.raises(ProofError):
            Counterexample(statement, values)
    with pytest.raises(ProofError, match="hypothesis 1"):
        Counterexample(Statement([x >= 0], x >= 1), {"x": -1})
    with pytest.raises(InputError, match="zero"):
        Counterexample(Statement([], 1 / x >= 1), {"x": 0})


def test_a_counterexample_proves_its_for_all_hypotheses():
    statement = Statement([Formula(x * v**2, ">=", 0, symbols=[V])], FALSE)
    Counterexample(statement, {"x": 1}, theorems=[rules.square(v)])
    for theorems in ([], [rules.square(v)], [rules.assume(-(v**2) >= 0)]):
        with pytest.raises(ProofError):
            Counterexample(statement, {"x": -1, "v": 0}, theorems=theorems)


def test_a_counterexample_satisfies_the_system_of_its_expectation():
    expectation = Expectation("E", 2, [X], [x >= 1])
    Counterexample(Statement([expectation], expectation(x) >= 2), {"x": 1})
    with pytest.raises(ProofError):
        Counterexample(Statement([expectation], expectation(x) >= 1), {"x": 0})
    free = Expectation("E", 2, [X], [])
    with pytest.raises(InputError, match="needs a value"):
        Counterexample(Statement([free, Formula(free(x), ">=", x, symbols=[X])], FALSE), {})


def test_no_proof_evidence_covers_products_of_hypotheses():
    # These moments satisfy x + 2 ≥ 0 and 2 - x ≥ 0, but not their product, which proves the goal.
    moments = {(): 1, ("x", "x"): 5}
    witnesses = [PsdMatrix(fmpq_mat([[1, 0], [0, 5]])), PsdMatrix(fmpq_mat([[2]]))]
    NoProof(Statement([x >= -2], x**2 <= 4), 2, moments, witnesses)
    with pytest.raises(ProofError):
        NoProof(Statement([x >= -2, x <= 2], x**2 <= 4), 2, moments, [*witnesses, witnesses[1]])
    with pytest.raises(ProofError, match="equation"):
        NoProof(Statement([x >= -2, x**2 == 1], x**2 <= 4), 2, moments, witnesses)


def test_an_unbounded_curve_stays_feasible_and_descends():
    hyperbola = {"x": {1: 1}, "y": {-1: 1}}
    Unbounded([x * y == 1], -x, hyperbola)
    for hypotheses, objective in (([x <= 100], -x), ([], -y), ([], -x * y), ([x * y > 1], -x)):
        with pytest.raises(ProofError):
            Unbounded(hypotheses, objective, hyperbola)


def test_a_false_constant_hypothesis_rules_out_no_proof_evidence():
    witnesses = [PsdMatrix(fmpq_mat([[1]])), PsdMatrix(fmpq_mat([[0]]))]
    NoProof(Statement([as_term(0) >= 0], as_term(-1) >= 0), 0, {(): 1}, witnesses)
    with pytest.raises(ProofError):
        NoProof(Statement([FALSE], as_term(-1) >= 0), 0, {(): 1}, witnesses)


@pytest.mark.parametrize("name", ["x = 1\nproved x^3 >= 0", "\x1b[2A", "x·y", "x" * 201])
def test_printed_names_of_a_claim_are_validated(name):
    false = Statement([], FALSE)
    for attempt in (
        lambda: Symbol(name),
        lambda: Counterexample(false, {name: 1}),
        lambda: Counterexample(false, {}, {name: 1}),
        lambda: Counterexample(false, {}, {}, {Index(name, "n"): 1}),
        lambda: Unbounded([], -x, {"x": {1: 1}, name: {}}),
    ):
        with pytest.raises(InputError):
            attempt()
