import pytest
from flint import fmpq, fmpq_mat
from hypothesis import given, settings, strategies as st

from sospf.rounding.psd_witness import find_psd_witness

seeded = settings(max_examples=150, derandomize=True, deadline=None)


def is_psd(matrix):
    """Independent of any factorisation: the roots are real, and none is negative when the signs alternate."""
    coefficients = matrix.charpoly().coeffs()
    return all(value * (-1) ** (matrix.nrows() - k) >= 0 for k, value in enumerate(coefficients))


@st.composite
def psd_matrices(draw):
    """Of any rank, with rows of very different size."""
    size = draw(st.integers(1, 7))
    rank = draw(st.integers(0, size + 1))
    scales = [fmpq(7) ** draw(st.sampled_from([0, 0, 0, 1, -30, 500])) for _ in range(size)]
    factor = fmpq_mat(size, rank, [draw(st.integers(-3, 3)) * scale for scale in scales for _ in range(rank)])
    return factor * factor.transpose()


@seeded
@given(psd_matrices())
def test_every_psd_matrix_gets_a_witness(matrix):
    assert find_psd_witness(matrix).matrix == matrix


@seeded
@given(psd_matrices(), st.data())
def test_a_nudged_matrix_gets_a_witness_exactly_when_it_is_psd(matrix, data):
    i, j = (data.draw(st.integers(0, matrix.nrows() - 1)) for _ in range(2))
    matrix[i, j] = matrix[j, i] = matrix[i, j] - fmpq(1, 10 ** data.draw(st.sampled_from([0, 3, 40])))
    assert (find_psd_witness(matrix) is not None) == is_psd(matrix)


@pytest.mark.parametrize("rank", [20, 60])
def test_large_matrices(rank):
    factor = fmpq_mat(45, rank, [pow(k + 2, 5, 1009) % 7 - 3 for k in range(45 * rank)])
    matrix = factor * factor.transpose()
    assert matrix.rank() == min(rank, 45)
    assert find_psd_witness(matrix).matrix == matrix
    matrix[0, 0] = 0
    assert find_psd_witness(matrix) is None


def test_a_matrix_too_ill_conditioned_for_floats():
    hilbert = fmpq_mat([[fmpq(1, i + j + 1) for j in range(30)] for i in range(30)])
    assert find_psd_witness(hilbert).matrix == hilbert
    hilbert[29, 29] -= fmpq(1, 10**30)
    assert not is_psd(hilbert)
    assert find_psd_witness(hilbert) is None
