"""`outcome.certify()`: exact moments for a solved moment system."""

import numpy as np
import pytest

import sospf
from sospf import SquaredMeans, Sum, System, dot, for_all, indices, norm2, parameter, parameters, variable
from sospf.clustering.pairwise_lemma import prove_mean_separation
from sospf.compiler.moment_system import MomentSystem, MomentTensor
from sospf.compiler.moments.relaxation import relax_moments
from sospf.kernel import Instance, Polynomial, ProofError, RationalArray
from sospf.rounding.form_witness import bound_form, prove_nonnegative

i, j = indices("i j", "n")
X, (N, A) = parameter("X", "n", "d"), parameters("N A")
p, m, v, M = variable("p", "n"), variable("m", "n"), variable("v", "d"), variable("M", "n", "n", symmetric=True)


def draw_points(cluster_size=20):
    """Two clusters 10σ apart, and two far outliers."""
    points = np.random.default_rng(0).normal(size=(2 * cluster_size + 2, 2))
    points[:cluster_size, 0] += 10
    points[-2:, 1] += [60, -80]
    return points


@pytest.mark.parametrize("solver", [None, "operator"])
def test_a_derived_relaxation_certifies_the_conclusion_for_exact_moments(solver):
    derived = sospf.derive_relaxation(prove_mean_separation(2))
    outcome = derived.instantiate({}, {"X": draw_points(8), "N": 6, "A": 30}).solve(solver=solver)
    (claim,) = sospf.check(outcome.certify()).certificate.claims
    assert claim.statement.goal == derived.soundness.statement.goal
    assert set(derived.constraints.values()) <= set(claim.checked)
    (symbol,) = (symbol for symbol in claim.values if symbol.sets == ("n", "n"))
    moments = claim.values[symbol]
    exact = np.reshape([numerator / moments.denominator for numerator in moments.numerators], moments.shape)
    assert np.allclose(exact, outcome.certified_expectation.second_moments("p"), atol=1e-7)
    assert np.allclose(exact, outcome.expectation.second_moments("p"), atol=0.05)
    perturbed = RationalArray(moments.shape, [moments.numerators[0] + 1, *moments.numerators[1:]], moments.denominator)
    with pytest.raises(ProofError):
        Instance(claim.statement, claim.theorem, claim.sizes, claim.values | {symbol: perturbed}, claim.witnesses)


def test_inequalities_that_far_outliers_make_tight():
    formulas = [
        for_all(i, j, M[i, j] >= 0),
        for_all(i, j, M[i, j] <= m[i]),
        for_all(i, m[i] <= 1),
        for_all(i, Sum(j, M[i, j]) == N * m[i]),
        Sum(m) == N,
        for_all(v, Sum(i, j, M[i, j] * dot(X[i] - X[j], v) ** 4) <= A * N**2 * norm2(v) ** 2),
    ]
    system = MomentSystem(System(formulas), [MomentTensor(M[i, j], p[i] * p[j]), MomentTensor(m[i], p[i])])
    relaxation = relax_moments(system, {}, {"X": draw_points(), "N": 17, "A": 30})
    outcome = relaxation.solve(SquaredMeans("p"), solver="operator")
    (claim,) = sospf.check(outcome.certify()).certificate.claims
    assert len(claim.checked) == len(formulas) and not claim.assumed
    assert outcome.certified_expectation.mean("p")[-2:].max() < 1e-3


def test_dependent_equations_with_data_coefficients_hold_exactly():
    mean = Sum(i, m[i] * X[i])
    formulas = [for_all(i, m[i] >= 0), Sum(m) == 1, 3 * Sum(m) == 3, mean == parameter("b", "d")]
    outcome = relax_moments(MomentSystem(System(formulas)), {}, {"X": draw_points(), "b": [4.1, 0.3]}).solve()
    assert len(sospf.check(outcome.certify()).certificate.claims[0].checked) == 4


def test_a_system_that_is_feasible_only_to_the_tolerance_is_not_certified():
    formulas = [for_all(i, m[i] >= 0), Sum(m) == 1, Sum(i, m[i] * norm2(X[i])) <= A]
    relaxation = relax_moments(MomentSystem(System(formulas)), {}, {"X": [[1.0], [1.0]], "A": 1 - 1e-12})
    outcome = relaxation.solve(solver="operator")
    assert outcome.status == "feasible"
    with pytest.raises(ProofError, match="no exactly feasible moments"):
        outcome.certify()
    assert outcome.certified_expectation is None


def test_a_dense_form_is_proved_just_above_its_bound_and_not_below():
    entries = [Polynomial.from_variable(f"v{a}") for a in range(4)]
    rows = np.random.default_rng(0).integers(-9, 10, (30, 4)).tolist()
    form = sum(sum(c * entry for c, entry in zip(row, entries, strict=True)) ** 4 for row in rows)
    scaled_norm = sum(entry**2 for entry in entries) ** 2 * bound_form(form)
    assert prove_nonnegative(101 * scaled_norm - 100 * form).conclusion.polynomial == 101 * scaled_norm - 100 * form
    assert prove_nonnegative(90 * scaled_norm - 100 * form) is None
