"""Seeded generators of true statements that the prover was not tuned to, each with a slightly false variant.

Every statement is tight at a known point, the `witness`. Its false variant subtracts 10^-9, and fails there.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from sospf.algebra.polynomials import differentiate_polynomial, evaluate_polynomial
from sospf.kernel import Formula, Polynomial, Statement
from sospf.language.inputs import read_polynomial

Point = dict[str, fmpq]

# A polynomial that is nonnegative, whether it needs nonnegative variables, and one of its zeros.
CLASSICS = [
    ("a^4*b^2 + a^2*b^4 + 1 - 3*a^2*b^2", False, (1, 1)),  # Motzkin
    ("a^6 + b^6 + 1 - a^4*b^2 - a^2*b^4 - a^4 - a^2 - b^4 - b^2 + 3*a^2*b^2", False, (1, 1)),  # Robinson
    ("a^4*b^2 + b^4 + a^2 - 3*a^2*b^2", False, (1, 1)),  # Choi and Lam
    ("a^2*b^2 + b^2*c^2 + c^2*a^2 + 1 - 4*a*b*c", False, (1, 1, 1)),  # Choi and Lam
    ("a^4 + b^4 + c^4 + 1 - 4*a*b*c", False, (1, 1, 1)),  # AM-GM
    ("(a^2 + b^2 + c^2)^2 - 3*(a^3*b + b^3*c + c^3*a)", False, (1, 1, 1)),  # Cîrtoaje
    ("(a^2 + b - 11)^2 + (a + b^2 - 7)^2", False, (3, 2)),  # Himmelblau
    ("32*(a^6 + b^6) - (a + b)^6", False, (1, 1)),  # power means
    ("a*(a - b)*(a - c) + b*(b - c)*(b - a) + c*(c - a)*(c - b)", True, (1, 1, 1)),  # Schur
    ("(a + b)*(b + c)*(c + a) - 8*a*b*c", True, (1, 1, 1)),  # Cesàro
    ("4*(a + b + c)^3 - 27*(a^2*b + b^2*c + c^2*a + a*b*c)", True, (1, 1, 1)),
    ("a^2 + b^2 + c^2 + 2*a*b*c + 1 - 2*(a*b + b*c + c*a)", True, (1, 1, 1)),
]


class Problem(NamedTuple):
    family: str
    polynomial: Polynomial  # Nonnegative under the hypotheses, and 0 at the witness.
    hypotheses: list[Formula]
    witness: Point

    @property
    def statement(self) -> Statement:
        return Statement(self.hypotheses, Formula(self.polynomial, ">=", 0))

    @property
    def false_variant(self) -> Statement:
        return Statement(self.hypotheses, Formula(self.polynomial, ">=", fmpq(1, 10**9)))


def generate_problems(count: int, seed: int) -> Iterator[Problem]:
    """`count` problems of each family."""
    for family, generate in FAMILIES.items():
        for index in range(count):
            yield Problem(family, *generate(random.Random(f"{family} {seed} {index}")))


Parts = tuple[Polynomial, list[Formula], Point]


def generate_deficient_squares(generator: random.Random) -> Parts:
    """A sum of a few random squares with a common zero."""
    count, degree = generator.choice([(2, 2), (2, 3), (2, 4), (3, 2), (3, 3), (4, 2), (5, 2)])
    witness = {f"x{k}": fmpq(generator.randint(-2, 2)) for k in range(1, count + 1)}
    roots = [_generate_polynomial(generator, list(witness), degree) for _ in range(generator.randint(1, count + 2))]
    return Polynomial.from_sum((root - evaluate_polynomial(root, witness)) ** 2 for root in roots), [], witness


def generate_affine_classic(generator: random.Random) -> Parts:
    """A classic after a random invertible affine change of variables."""
    polynomial, positive, zero = generator.choice(CLASSICS)
    size = len(zero)
    while not (matrix := fmpq_mat(size, size, [generator.randint(-3, 3) for _ in range(size * size)])).det():
        continue
    return _apply_affine_map(polynomial, positive, zero, matrix, [generator.randint(-3, 3) for _ in zero])


def generate_rescaled_classic(generator: random.Random) -> Parts:
    """A classic with each variable scaled by up to 10^±4, and the whole by up to 10^±6."""
    polynomial, positive, zero = generator.choice(CLASSICS)
    matrix = fmpq_mat(len(zero), len(zero))
    for k in range(len(zero)):
        matrix[k, k] = generator.randint(1, 9) * fmpq(10) ** generator.randint(-4, 3)
    changed, hypotheses, witness = _apply_affine_map(polynomial, positive, zero, matrix, [0] * len(zero))
    return changed * fmpq(10) ** generator.randint(-6, 6), hypotheses, witness


def generate_box_bound(generator: random.Random) -> Parts:
    """A random multilinear polynomial plus concave terms, less its minimum on a random box, which is at a corner."""
    names = [f"x{k}" for k in range(1, generator.randint(2, 5) + 1)]
    terms = {m: generator.randint(-5, 5) for degree in (1, 2, 3) for m in combinations(names, degree)}
    polynomial = Polynomial(terms | {(name, name): generator.randint(-3, 0) for name in names})
    corners: list[Point] = [{}]
    hypotheses = []
    for name in names:
        low = fmpq(generator.randint(-20, 20), generator.choice([1, 2, 10]))
        high = low + fmpq(generator.randint(1, 8), generator.choice([1, 2, 4]))
        hypotheses += [
            Formula(Polynomial.from_variable(name), ">=", low),
            Formula(high, ">=", Polynomial.from_variable(name)),
        ]
        corners = [corner | {name: end} for corner in corners for end in (low, high)]
    witness = min(corners, key=lambda corner: evaluate_polynomial(polynomial, corner))
    return polynomial - evaluate_polynomial(polynomial, witness), hypotheses, witness


def generate_sphere_bound(generator: random.Random) -> Parts:
    """A random quartic plus linear and quadratic terms that put its minimum at a rational point of the unit sphere."""
    names = [f"x{k}" for k in range(1, generator.randint(2, 4) + 1)]
    slopes = [fmpq(generator.randint(-3, 3), generator.randint(1, 2)) for _ in names[1:]]
    length = sum((slope**2 for slope in slopes), fmpq(1))
    witness = dict(zip(names, [2 / length - 1, *(2 * slope / length for slope in slopes)], strict=True))
    offsets = {name: Polynomial.from_variable(name) - value for name, value in witness.items()}
    quartic = _generate_polynomial(generator, names, 4)
    tangent = Polynomial.from_sum(
        offsets[name] * evaluate_polynomial(differentiate_polynomial(quartic, name), witness) for name in names
    )
    # By Taylor's theorem in the unit ball, where a monomial of degree d has a Hessian of norm at most d(d - 1).
    curvature = sum(abs(value) * len(monomial) * (len(monomial) - 1) for monomial, value in quartic.terms.items()) / 2
    polynomial = (
        quartic
        - evaluate_polynomial(quartic, witness)
        - tangent
        + Polynomial.from_sum(o**2 for o in offsets.values()) * curvature
    )
    return polynomial, [Formula(Polynomial({(name, name): 1 for name in names}), "=", 1)], witness


def generate_boolean_bound(generator: random.Random) -> Parts:
    """A random quadratic less its minimum over the Boolean points."""
    names = [f"p{k}" for k in range(1, generator.randint(3, 7) + 1)]
    polynomial = Polynomial({m: generator.randint(-5, 5) for degree in (1, 2) for m in combinations(names, degree)})
    corners = ({name: fmpq(bits >> k & 1) for k, name in enumerate(names)} for bits in range(2 ** len(names)))
    witness = min(corners, key=lambda corner: evaluate_polynomial(polynomial, corner))
    hypotheses = [Formula(Polynomial({(name, name): 1}), "=", Polynomial.from_variable(name)) for name in names]
    return polynomial - evaluate_polynomial(polynomial, witness), hypotheses, witness


FAMILIES: dict[str, Callable[[random.Random], Parts]] = {
    "deficient squares": generate_deficient_squares,
    "affine classics": generate_affine_classic,
    "rescaled classics": generate_rescaled_classic,
    "box bounds": generate_box_bound,
    "sphere bounds": generate_sphere_bound,
    "Boolean bounds": generate_boolean_bound,
}


def generate_interior_quartic(count: int, seed: int = 0) -> Polynomial:
    """A dense quartic in `count` variables whose Gram matrix is random and definite."""
    generator = random.Random(seed)
    basis = [Polynomial({monomial: 1}) for monomial in _list_monomials([f"x{k}" for k in range(1, count + 1)], 2)]
    factor = fmpq_mat(len(basis), len(basis), [generator.randint(-1, 1) for _ in range(len(basis) ** 2)])
    gram = factor * factor.transpose()
    for k in range(len(basis)):
        gram[k, k] += 1
    return Polynomial.from_quadratic_form(basis, gram)


def _list_monomials(names: Sequence[str], degree: int) -> list[tuple[str, ...]]:
    return [monomial for d in range(degree + 1) for monomial in combinations_with_replacement(sorted(names), d)]


def _generate_polynomial(generator: random.Random, names: Sequence[str], degree: int) -> Polynomial:
    return Polynomial({monomial: generator.randint(-3, 3) for monomial in _list_monomials(names, degree)})


def _apply_affine_map(text: str, positive: bool, zero: Sequence[int], matrix: fmpq_mat, shift: Sequence[int]) -> Parts:
    """The classic with matrix·x + shift for its variables."""
    names = [f"x{k}" for k in range(1, len(zero) + 1)]
    forms = [
        Polynomial({(name,): value for name, value in zip(names, row, strict=True)}) + constant
        for row, constant in zip(matrix.tolist(), shift, strict=True)
    ]
    witness = matrix.solve(fmpq_mat([[value - constant] for value, constant in zip(zero, shift, strict=True)]))
    polynomial = read_polynomial(text).substitute(dict(zip("abc", forms, strict=False)))
    hypotheses = [Formula(form, ">=", 0) for form in forms if positive]
    return polynomial, hypotheses, dict(zip(names, witness.entries(), strict=True))
