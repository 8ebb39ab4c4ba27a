"""Floating-point samples of a feasible set. They select the signs and methods that are worth a proof attempt."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np
from flint import fmpq

from sospf.algebra.arrays import FloatArray
from sospf.kernel import Atom, Formula, Monomial, Polynomial

from .lifting import Lifting

_RANDOM_POINT_COUNT = 400
_MAX_GRID_VARIABLES = 5
_MAX_BITS = 1_000  # Of a coefficient, within the range of floats.
_NEAR_ZERO = 1e-7
_RAY_SCALES = np.geomspace(1.1e-3, 1e3, 25)
_BISECTION_STEPS = 50
_TOLERANCE = 1e-11  # Relative to the sum of the absolute values of the terms.
_PIECEWISE: dict[str, Callable[..., FloatArray]] = {"abs": np.abs, "min": np.minimum, "max": np.maximum}


class Samples:
    """Points that satisfy `hypotheses`, which are in the variables of `lifting`. There may be none.

    They are a grid on and near the boundary of the orthant, and seeded random points. Each is scaled to satisfy the
    first equation in the original variables, apart from those that set a variable to 0.
    """

    @np.errstate(all="ignore")
    def __init__(self, lifting: Lifting, hypotheses: Sequence[Formula]) -> None:
        self._lifting = lifting
        symbols = {symbol.name for symbol in lifting.statement.symbols}
        symbols.update(s.name for function in lifting.functions.values() for s in function.symbols)
        names = sorted(symbols - lifting.functions.keys())
        nonnegative = {h.polynomial for h in hypotheses if h.relation != "="}
        generator = np.random.default_rng(0)
        spreads = generator.uniform(0.1, 2, _RANDOM_POINT_COUNT)
        points = np.exp(spreads * generator.normal(size=(len(names), _RANDOM_POINT_COUNT)))
        for row, name in zip(points, names, strict=True):
            if Polynomial.from_variable(name) not in nonnegative:
                row *= generator.choice([1, 1, -1], _RANDOM_POINT_COUNT)
        if 0 < len(names) <= _MAX_GRID_VARIABLES:
            grid = np.array(list(product((0.0, 1.0, 2.0), repeat=len(names)))).T
            points = np.hstack([grid, np.maximum(grid, _NEAR_ZERO), points])
        self._values: dict[str, FloatArray] = dict(zip(names, points, strict=True))
        self._point_count = points.shape[1]
        equations = [h.polynomial for h in hypotheses if h.relation == "="]
        for name in names:
            if (variable := Polynomial.from_variable(name)) in equations:
                equations.remove(variable)
                self._values[name][:] = 0
        if equation := next((h for h in equations if set(names).issuperset(h.variables)), None):
            scales = self._solve_on_rays(equation)
            self._values = {name: values * scales for name, values in self._values.items()}
        is_feasible = np.ones(self._point_count, dtype=bool)
        for hypothesis in hypotheses:
            is_feasible &= self.evaluate_formula(hypothesis)
        self._values = {name: values[is_feasible] for name, values in self._values.items()}
        self._point_count = int(is_feasible.sum())

    def __len__(self) -> int:
        return self._point_count

    @np.errstate(all="ignore")
    def compute_signs(self, polynomial: Polynomial) -> FloatArray:
        """Return -1, 0 or 1 for each point, and NaN where `polynomial` is not defined."""
        values, magnitudes = self._evaluate_terms(polynomial.terms)
        return np.sign(values) * (np.abs(values) > _TOLERANCE * magnitudes)

    def evaluate_formula(self, formula: Formula) -> np.typing.NDArray[np.bool_]:
        signs = self.compute_signs(formula.polynomial)
        return signs > 0 if formula.relation == ">" else signs >= 0 if formula.relation == ">=" else signs == 0

    def has_violation(self, formula: Formula, conditions: Sequence[Formula] = ()) -> bool:
        """Whether `formula` is defined and false at a point that satisfies `conditions`."""
        is_violated = ~self.evaluate_formula(formula) & ~np.isnan(self.compute_signs(formula.polynomial))
        return bool(np.logical_and.reduce([is_violated, *map(self.evaluate_formula, conditions)]).any())

    def _evaluate_terms(self, terms: Mapping[Monomial, fmpq]) -> tuple[FloatArray, FloatArray]:
        """Return the sum of `terms`, and that of their absolute values."""
        table = np.empty((len(terms), self._point_count))
        for row, (monomial, coefficient) in zip(table, terms.items(), strict=True):
            row[:] = float(coefficient) if coefficient.height_bits() < _MAX_BITS else np.nan
            for name in monomial:
                row *= self._evaluate_variable(name)
        return table.sum(axis=0), np.abs(table).sum(axis=0)

    def _evaluate_polynomial(self, polynomial: Polynomial) -> FloatArray:
        values, magnitudes = self._evaluate_terms(polynomial.terms)
        return values * (np.abs(values) > _TOLERANCE * magnitudes)

    def _evaluate_variable(self, name: str) -> FloatArray:
        if name not in self._values:
            if isinstance(name, Atom):
                self._values[name] = 1 / self._evaluate_polynomial(name.head)
                return self._values[name]
            function = self._lifting.functions[name]
            arguments = [self._evaluate_polynomial(self._lifting.lift_term(arg).expanded) for arg in function.args]
            if function.op == "root":
                self._values[name] = arguments[0] ** (1 / function.data)
            elif function.op in _PIECEWISE:
                self._values[name] = _PIECEWISE[function.op](*arguments)
            else:
                self._values[name] = np.full(self._point_count, np.nan)
        return self._values[name]

    def _solve_on_rays(self, equation: Polynomial) -> FloatArray:
        """Return for each point x the first t > 0 where `equation` changes sign at t·x, or NaN if there is none."""
        components = [
            self._evaluate_terms({m: c for m, c in equation.terms.items() if len(m) == degree})[0]
            for degree in range(equation.degree, -1, -1)
        ]
        signs = np.sign(np.polyval(components, _RAY_SCALES[:, None]))
        changes = signs[1:] != signs[0]
        index = changes.argmax(axis=0)
        low, width = _RAY_SCALES[index], np.diff(_RAY_SCALES)[index]
        coefficients = np.array(components) * signs[0]
        for _ in range(_BISECTION_STEPS):
            width = width / 2
            low = low + width * (np.polyval(coefficients, low + width) > 0)
        return np.where(changes.any(axis=0), low, np.nan)
