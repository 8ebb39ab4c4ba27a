"""Exact curves along which an objective tends to -∞.

The free variables are monomials a·s^w in the curve parameter s, and the others are solved from equations that are
linear in them. The equations are those of the problem, optionally with active inequalities or with ∂f/∂x = 0.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, islice

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray, IntArray, to_floats
from sospf.algebra.polynomials import differentiate_polynomial, evaluate_polynomial
from sospf.algebra.rationals import float_to_rational
from sospf.kernel import Formula, LimitError, Polynomial, ProofError, Term, Unbounded, to_rational
from sospf.runtime.deadline import check_deadline

_RECIPROCAL = "1/"  # The variable "1/x" stands for the reciprocal of x.
_POWERS = np.array([0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 3, 4, -1, -1, -2])
_COEFFICIENTS = np.array([0, 0, 1, 1, 1, 1, -1, -1, -1, -1, 2, -2, 0.5, -0.5, 8, -8])
_LEADING_POWERS = range(2, 8)
_MAX_RANDOM_CURVES = 1_500
_MAX_EXTRA_EQUATIONS = 12
_CANCELLATION_TOLERANCE = 1e-11

Substitutions = dict[str, Polynomial]


def find_curve(
    hypotheses: Sequence[Formula],
    objective: Term,
    names: Sequence[str],
    feasible: FloatArray,
    divergent: FloatArray,
    deadline: float,
) -> Unbounded | None:
    """Search for a curve. The rows of `feasible` are base points, and those of `divergent` come from descent."""
    polynomials = [objective.expanded, *(hypothesis.polynomial for hypothesis in hypotheses)]
    relations = ["unbounded", *(hypothesis.relation for hypothesis in hypotheses)]
    rng = np.random.default_rng(0)
    tried: list[Substitutions] = []
    for equations in _iterate_equation_sets(polynomials[0], hypotheses, names, divergent):
        for base in [np.zeros(len(names)), *feasible[:1]]:
            check_deadline(deadline)
            try:
                solved = _solve_equations(equations)
                free = [k for k, name in enumerate(names) if name not in solved]
                shift = {
                    names[k]: Polynomial.from_variable(names[k]) + _approximate_rational(base[k], 1000)
                    for k in free
                    if base[k]
                }
                if any(_RECIPROCAL + name in value.variables for value in solved.values() for name in shift):
                    continue
                values = shift | {name: value.substitute(shift) for name, value in solved.items()}
                if values in tried:
                    continue
                tried.append(values)
                reduced = [_substitute_and_cancel(polynomial, values) for polynomial in polynomials]
                free_names = [names[k] for k in free]
                powers, coefficients = _generate_candidates(divergent[:, free], sum(len(p.terms) for p in reduced), rng)
                rows = np.arange(len(powers))
                for polynomial, relation in zip(reduced, relations, strict=True):
                    if len(rows):
                        rows = rows[
                            _test_leading_terms(polynomial, relation, free_names, powers[rows], coefficients[rows])
                        ]
            except LimitError:
                continue
            sizes = np.abs(coefficients[rows])
            complexity = (np.abs(powers[rows]) + np.where(sizes > 0, np.abs(sizes - 1) + 0.1, 0)).sum(axis=1)
            for index in rows[np.argsort(complexity, kind="stable")[:5]]:
                monomials = zip(
                    powers[index].tolist(), (_approximate_rational(a, 10**7) for a in coefficients[index]), strict=True
                )
                free_curve = dict(zip(free_names, monomials, strict=True))
                curve = {
                    name: _restrict_to_curve(values.get(name, Polynomial.from_variable(name)), free_curve)
                    for name in names
                }
                try:
                    return Unbounded(hypotheses, objective, curve)
                except ProofError:  # The screening was in floats.
                    continue
    return None


def _iterate_equation_sets(
    objective: Polynomial, hypotheses: Sequence[Formula], names: Sequence[str], divergent: FloatArray
) -> Iterator[list[Polynomial]]:
    equations = [hypothesis.polynomial for hypothesis in hypotheses if hypothesis.relation == "="]
    inequalities = [hypothesis.polynomial for hypothesis in hypotheses if hypothesis.relation == ">="]
    yield equations
    for point in divergent[:3]:
        values = {name: float_to_rational(value) for name, value in zip(names, point, strict=True)}
        sizes = [abs(evaluate_polynomial(g, values)) for g in inequalities]
        order = sorted(range(len(sizes)), key=sizes.__getitem__)
        yield equations + [inequalities[k] for k in order if float(sizes[k]) < 1e-6 * np.abs(point).max()]
    derivatives = [differentiate_polynomial(objective, name) for name in names[:_MAX_EXTRA_EQUATIONS]]
    for extra in chain(islice(inequalities, _MAX_EXTRA_EQUATIONS), derivatives):
        yield [*equations, extra]


def _solve_equations(equations: Sequence[Polynomial]) -> Substitutions:
    """Solve each equation in turn for a variable that occurs in one term only, and linearly. Skip the others."""
    solved: Substitutions = {}
    for equation in equations:
        terms = _substitute_and_cancel(equation, solved).terms
        occurrences = Counter(chain.from_iterable(terms))
        inverted = {name for p in (*solved.values(), Polynomial(terms)) for name in p.variables}
        options = [
            (-len(monomial), name, monomial)
            for monomial in terms
            for name in monomial
            if occurrences[name] == 1 and not name.startswith(_RECIPROCAL) and _RECIPROCAL + name not in inverted
        ]
        if options:
            _, name, monomial = max(options)
            divisor = tuple(sorted(_get_reciprocal_name(other) for other in monomial if other != name))
            rest = Polynomial({m: c for m, c in terms.items() if m != monomial})
            value = {name: _substitute_and_cancel(rest * Polynomial({divisor: -1 / terms[monomial]}), {})}
            solved = {other: _substitute_and_cancel(old, value) for other, old in solved.items()} | value
    return solved


def _get_reciprocal_name(name: str) -> str:
    return name.removeprefix(_RECIPROCAL) if name.startswith(_RECIPROCAL) else _RECIPROCAL + name


def _substitute_and_cancel(polynomial: Polynomial, values: Substitutions) -> Polynomial:
    """Substitute, and cancel variables against their reciprocals."""
    terms = polynomial.substitute(values).terms.items()
    return Polynomial.from_terms(
        (tuple(sorted((Counter(m) - Counter(map(_get_reciprocal_name, m))).elements())), c) for m, c in terms
    )


def _approximate_rational(value: float, max_denominator: int) -> fmpq:
    return to_rational(Fraction(value).limit_denominator(max_denominator))


def _generate_candidates(
    divergent: FloatArray, term_count: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Return the w and a of candidate curves, one per row: axes, rays through `divergent`, and random curves."""
    dimension = divergent.shape[1]
    count = int(np.clip(5e5 / (term_count + dimension), 20, _MAX_RANDOM_CURVES))
    axes = np.eye(min(dimension, count), dimension)
    directions = divergent[:6] / np.abs(divergent[:6]).max(axis=1, keepdims=True, initial=1e-300)
    rounded = [
        [float(_approximate_rational(a, top)) for a in row]
        for row in directions[: count // 20]
        for top in (1, 10, 1000, 10**6)
    ]
    rays = np.vstack([axes, -axes, np.ones((1, dimension)), -np.ones((1, dimension)), *rounded])
    powers = np.vstack([np.ones(rays.shape, dtype=np.int64), rng.choice(_POWERS, (count, dimension))])
    powers[-count // 5 :] = 1
    # The logarithms of a divergent point's coordinates estimate the ratios of the powers.
    logs = np.log(np.maximum(np.abs(divergent[:6]), 1e-9))
    estimates = [
        np.rint(top * logs / logs.max(axis=1, keepdims=True, initial=1)).astype(np.int64) for top in _LEADING_POWERS
    ]
    signs = np.tile(np.sign(divergent[:6]), (len(estimates), 1))
    return np.vstack([powers, *estimates]), np.vstack([rays, rng.choice(_COEFFICIENTS, (count, dimension)), signs])


def _test_leading_terms(
    polynomial: Polynomial, relation: str, names: Sequence[str], powers: IntArray, coefficients: FloatArray
) -> np.ndarray:
    """Return, for each curve, whether the leading term in s has the sign that `relation` requires."""
    columns = {name: k for k, name in enumerate(names)}
    orders = np.zeros((len(powers), len(polynomial.terms) + 1), dtype=np.int64)
    values = np.tile(np.append(to_floats(polynomial.terms.values()), 0.0), (len(powers), 1))
    with np.errstate(all="ignore"):
        for term, monomial in enumerate(polynomial.terms):
            for name in monomial:
                k, sign = columns[name.removeprefix(_RECIPROCAL)], -1 if name.startswith(_RECIPROCAL) else 1
                orders[:, term] += sign * powers[:, k]
                values[:, term] *= coefficients[:, k] ** sign
        lowest, span = orders.min(), int(np.ptp(orders)) + 1
        bins = (np.arange(len(powers))[:, None] * span + orders - lowest).ravel()
        totals, sizes = (np.bincount(bins, v.ravel(), len(powers) * span) for v in (values, np.abs(values)))
        series = np.where(np.abs(totals) > _CANCELLATION_TOLERANCE * sizes, totals, 0).reshape(-1, span)
    top = span - 1 - (series[:, ::-1] != 0).argmax(axis=1)
    leading = series[np.arange(len(powers)), top]
    tests = {"unbounded": (leading < 0) & (top + lowest > 0), ">=": leading >= 0, ">": leading > 0, "=": leading == 0}
    return tests[relation] & np.isfinite(values).all(axis=1)


def _restrict_to_curve(polynomial: Polynomial, curve: dict[str, tuple[int, fmpq]]) -> dict[int, fmpq]:
    """Return `polynomial` on `curve` as {power of s: coefficient}."""
    series: dict[int, fmpq] = {}
    for monomial, value in polynomial.terms.items():
        order = 0
        for name in monomial:
            power, coefficient = curve[name.removeprefix(_RECIPROCAL)]
            sign = -1 if name.startswith(_RECIPROCAL) else 1
            order, value = order + sign * power, value * coefficient**sign if coefficient else fmpq(0)
        series[order] = series.get(order, 0) + value
    return {order: value for order, value in series.items() if value}
