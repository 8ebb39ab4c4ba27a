"""The assembled SDP says the same as the polynomial identity, in floats and exactly."""

import random
from itertools import combinations_with_replacement

import numpy as np
import pytest
from flint import fmpq

from sospf.compiler import congruence
from sospf.compiler.bases import compute_newton_bases, compute_sign_classes, count_monomials, list_monomials
from sospf.compiler.blocks import ONE, Block, Multiple
from sospf.compiler.encoding import Encoding, rank_distinct_keys
from sospf.compiler.gram_program import GramProgram
from sospf.compiler.passes.quotient import Quotient
from sospf.compiler.passes.sparsity import prune_blocks
from sospf.kernel import InputError, Polynomial

x, y, z = map(Polynomial.from_variable, "xyz")
MONOMIALS = list_monomials("xyz", 2)


def draw_polynomial(rng, terms=3, monomials=MONOMIALS):
    return Polynomial({m: fmpq(rng.randint(1, 9) * rng.choice([-1, 1]), 3) for m in rng.sample(monomials, terms)})


def draw_program(rng):
    equations = rng.sample([x * x - x, y * y + x * z - 1, z - 2 * x + 1, x * y, draw_polynomial(rng)], 2)
    blocks = [
        Block(draw_polynomial(rng), rng.sample(MONOMIALS, 4)),
        Block(ONE, [draw_polynomial(rng) for _ in range(3)]),
        Block(ONE, []),
        Block(x, rng.sample(MONOMIALS, 2)),
    ]
    multiples = [Multiple(draw_polynomial(rng), MONOMIALS[:3]), Multiple(y, [draw_polynomial(rng)]), Multiple(ONE)]
    return GramProgram(draw_polynomial(rng), blocks, multiples, Quotient(equations[: rng.randint(0, 2)]))


@pytest.mark.parametrize("seed", range(24))
def test_rows_are_the_coefficients_of_the_identity(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(congruence, "_DENSE_LIMIT", 0)
    rng = random.Random(seed)
    program = draw_program(rng)
    unknowns = [fmpq(rng.randint(-5, 5)) for _ in range(program.unknown_count)]
    values = iter(unknowns)
    total = -program.goal
    for block in program.blocks:
        for i, j in combinations_with_replacement(range(block.size), 2):
            total += block.multiplier * block.polynomials[i] * block.polynomials[j] * next(values) * (1 + (i != j))
    for multiple, factor in zip(program.multiples, program.build_free_multipliers(list(values)), strict=True):
        total += multiple.polynomial * factor

    rows = zip(program.build_exact_rows(), program.build_exact_rhs(), strict=True)
    residuals = [sum(value * unknowns[column] for column, value in row.items()) - rhs for row, rhs in rows]
    assert Polynomial(dict(zip(program.monomials, residuals, strict=True))) == program.quotient.reduce_polynomial(total)
    floats = program.sdp.apply_constraints(np.array([float(u) for u in unknowns])) - program.rhs
    assert np.allclose(floats, program.compute_coefficient_vector(total))


@pytest.mark.parametrize("seed", range(10))
def test_cofactors_undo_the_reduction_within_the_degree(seed):
    rng = random.Random(seed)
    equations = [x * x - x, 3 * y * y + x * y - 1, 2 * z * z * z - x * y + z, x * y - 2]
    quotient = Quotient(equations)
    polynomial = draw_polynomial(rng, 8, list_monomials("xyz", 6))
    parts = [cofactor * equations[k] for k, cofactor in quotient.compute_cofactors(polynomial).items()]
    reduced = quotient.reduce_polynomial(polynomial)
    assert reduced + Polynomial.from_sum(parts) == polynomial
    assert all(map(quotient.is_standard, reduced.terms))
    assert max(part.degree for part in parts) <= polynomial.degree
    assert quotient.unused


@pytest.mark.parametrize("weights", [None, {"y": 2}, {"x": 2, "z": 3}])
@pytest.mark.parametrize("equations", [[], [x * x - x], [x * y - 1, z**3 - x]])
def test_monomials_are_counted_without_being_listed(weights, equations):
    options = {"lowest": 2, "weights": weights, "quotient": Quotient(equations)}
    assert count_monomials("xyz", 7, **options) == len(set(list_monomials("xyz", 7, **options))) > 0


def test_newton_basis():
    motzkin = x**4 * y**2 + x**2 * y**4 - 3 * x**2 * y**2 + 1
    assert set(compute_newton_bases(motzkin.terms)[0]) == {(), ("x", "y"), ("x", "x", "y"), ("x", "y", "y")}
    assert len(compute_newton_bases(((x * y * z) ** 40 + 1).terms)[0]) == 21
    assert compute_newton_bases((x * y).terms) == [[]]


def test_sign_classes():
    classes = compute_sign_classes([x * y + z * z])
    assert classes(("x", "y")) == classes(("z", "z")) == 0
    assert len({classes(()), classes(("x",)), classes(("z",)), classes(("y", "z"))}) == 4
    assert compute_sign_classes([], [x**3 - x])(("x",)) != 0
    assert compute_sign_classes([], [x**2 - x])(("x",)) == 0


def test_prune_drops_only_what_must_be_zero():
    basis = list_monomials("xy", 2)
    (block,) = prune_blocks(GramProgram(x**4 + y**2 + 1, [Block(ONE, basis)]))
    assert set(block.basis) == {(), ("x",), ("y",), ("x", "x")}


def test_unmatched_goal_monomials_are_listed():
    program = GramProgram(x**3 + 1, [Block(ONE, [(), ("x",)])])
    assert program.unmatched_monomials == [("x", "x", "x")]
    with pytest.raises(InputError, match="no moment of y"):
        program.compute_coefficient_vector(y)


def test_an_empty_identity_has_no_rows():
    assert GramProgram(x - x, []).sdp.constraint_count == 0


def test_products_of_many_variables_have_distinct_keys():
    encoding = Encoding(f"x{number}" for number in range(2000))
    keys = encoding.compute_keys(encoding.encode([(), *((name,) for name in encoding.names)]))
    i, j = np.triu_indices(len(keys))
    assert len(rank_distinct_keys(keys[i] + keys[j])[0]) == len(i)
