"""The polynomials and the PSD test, against SymPy and against determinants."""

import itertools
import random

import pytest
import sympy
from flint import fmpq, fmpq_mat
from hypothesis import given, settings, strategies as st

from sospf.kernel import Formula, LimitError, Polynomial, ProofError, PsdMatrix, Substitution, Symbol, as_term, rules

NAMES = ("x", "y", "z")
RING, *GENERATORS = sympy.ring(NAMES, sympy.QQ)


def draw_polynomial(rng, terms, degree):
    return Polynomial.from_terms(
        (tuple(sorted(rng.choices(NAMES, k=rng.randint(0, degree)))), fmpq(rng.randint(-9, 9), rng.randint(1, 4)))
        for _ in range(terms)
    )


def to_sympy(polynomial):
    return RING({tuple(map(m.count, NAMES)): sympy.QQ(int(c.p), int(c.q)) for m, c in polynomial.terms.items()})


@pytest.mark.parametrize("terms", [1, 2, 7, 150])  # the largest go through FLINT
def test_arithmetic_agrees_with_sympy(terms):
    rng = random.Random(terms)
    f, g = draw_polynomial(rng, terms, 7), draw_polynomial(rng, terms, 7)
    assert to_sympy(f * g - g) == to_sympy(f) * to_sympy(g) - to_sympy(g)
    assert to_sympy(f**3) == to_sympy(f) ** 3
    value = draw_polynomial(rng, 3, 1)
    assert to_sympy(f.substitute({"x": value})) == to_sympy(f).compose(GENERATORS[0], to_sympy(value))


@pytest.mark.parametrize("terms", [1, 4])
def test_quadratic_forms_agree_with_products(terms):
    rng = random.Random(terms)
    basis = [draw_polynomial(rng, terms, 2) for _ in range(5)]
    half = fmpq_mat(5, 5, [fmpq(rng.randint(-9, 9), rng.randint(1, 4)) for _ in range(25)])
    matrix = half + half.transpose()
    products = [basis[r] * basis[c] * matrix[r, c] for r in range(5) for c in range(5)]
    assert Polynomial.from_quadratic_form(basis, matrix) == Polynomial.from_sum(products)


def test_huge_results_are_rejected_before_allocation():
    linear = Polynomial.from_sum(map(Polynomial.from_variable, "abcdefgh")) + 1
    for base, exponent in ((linear, 99999), (linear, 200), (Polynomial.from_constant(9), 9**9)):
        with pytest.raises(LimitError):
            base**exponent


def is_psd(matrix):
    """Every principal minor is nonnegative."""
    subsets = (s for k in range(1, matrix.nrows() + 1) for s in itertools.combinations(range(matrix.nrows()), k))
    return all(fmpq_mat([[matrix[r, c] for c in subset] for r in subset]).det() >= 0 for subset in subsets)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.data(), st.integers(1, 4), st.integers(0, 4))
def test_no_witness_is_accepted_for_a_matrix_that_is_not_psd(data, size, rank):
    # The witness nearly fits, so that these are the cases most likely to slip through.
    def draw_numbers(count, low):
        return [fmpq(k, 2) for k in data.draw(st.lists(st.integers(low, 3), min_size=count, max_size=count))]

    factor, weights = fmpq_mat(size, rank, draw_numbers(size * rank, -3)), draw_numbers(rank, -1)
    diagonal = fmpq_mat(rank, rank, [weights[r] if r == c else 0 for r in range(rank) for c in range(rank)])
    noise = fmpq_mat(size, size, draw_numbers(size * size, -1)) / data.draw(st.sampled_from([1, 10**30]))
    matrix = factor * diagonal * factor.transpose() + noise + noise.transpose()
    if not is_psd(matrix):
        with pytest.raises(ProofError):
            PsdMatrix(matrix, factor, weights)


def test_a_singular_matrix_has_a_witness_and_its_perturbation_has_none():
    factor = fmpq_mat([[1], [2]])
    assert PsdMatrix(fmpq_mat([[1, 2], [2, 4]]), factor, [1]).weights == (1,)
    with pytest.raises(ProofError, match="not dominant"):
        PsdMatrix(fmpq_mat([[1, 2], [2, 4 - fmpq(1, 10**100)]]), factor, [1])
    with pytest.raises(ProofError, match="symmetric"):
        PsdMatrix(fmpq_mat([[1, 1], [0, 1]]))


@pytest.mark.parametrize("seed", range(20))
def test_a_renaming_agrees_with_the_general_substitution(seed):
    generator = random.Random(seed)
    monomials = [tuple(sorted(generator.choices("xyz", k=generator.randint(0, 4)))) for _ in range(8)]
    term = as_term(Polynomial({monomial: generator.randint(-3, 3) for monomial in monomials}))
    images = {name: generator.choice("xyzw") for name in generator.sample("xyz", generator.randint(1, 3))}

    def substitute_values(build_value):
        return Substitution({Symbol(old): build_value(new) for old, new in images.items()}).apply_to_term(term)

    renamed, general = substitute_values(Polynomial.from_variable), substitute_values(Symbol)
    assert (renamed.op == "polynomial") == (len(general.symbols) == len(term.symbols))
    assert (renamed.expanded, renamed.symbols, renamed.degree) == (general.expanded, general.symbols, general.degree)
    doubled = substitute_values(lambda name: Polynomial.from_variable(name) * 2)
    assert doubled.expanded == substitute_values(lambda name: 2 * as_term(Symbol(name))).expanded != renamed.expanded


def test_merging_variables_keeps_the_hypotheses_and_degrees_of_stored_certificates():
    x, y = map(Polynomial.from_variable, "xy")
    merge, x_term = Substitution({Symbol("y"): x}), as_term(x)
    (hypothesis,) = rules.substitute(rules.assume(as_term(x - y + 1) >= 0), merge).hypotheses
    assert hypothesis == (x_term - x_term + 1 >= 0)
    assert hypothesis != (as_term(1) >= 0)
    assert rules.assume(Formula(x * x - y * y + x, ">=", 0, symbols=[Symbol("y")]), merge).degree == 2


def test_substitution_does_not_iterate_over_a_value_with_several_monomials():
    """No work is charged for the size of a value at each of its occurrences."""

    class GuardedTerms(dict):
        def items(self):
            pytest.fail("the substitution iterated over the monomials of the value")

    value = as_term(Polynomial.from_variable("y") + 1)
    value.data.terms = GuardedTerms(value.data.terms)
    result = Substitution({Symbol("x"): value}).apply_to_term(as_term(Polynomial.from_variable("x")))
    assert result.symbols == {Symbol("y")}
