"""The objectives of `Relaxation.solve`, as arrays over the unknowns of a moment system."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sospf.compiler.gram_program import create_missing_moment_error
from sospf.compiler.intervals import require_float_range
from sospf.compiler.moment_system import MomentSystem
from sospf.compiler.objectives import QuadraticForm, SquaredMeans
from sospf.kernel import InputError, Monomial
from sospf.language.system import get_entry_names
from sospf.sdp.operator_problem import Objective

from .expectation import MomentTable
from .lowering import Lowering

type _Summand = tuple[tuple[str, tuple[Any, ...]], Any]  # An unknown with positions in it, and their coefficients.


def _locate_monomial(table: MomentTable, monomial: Monomial) -> tuple[str, tuple[Any, ...]]:
    if found := table.locate_monomial(monomial):
        return found
    raise create_missing_moment_error(monomial)


def _locate_products(table: MomentTable, variables: Any, coefficients: np.ndarray) -> Iterator[_Summand]:
    """Yield the moments of the entries of `variables`, or of their pairs if `coefficients` is a matrix."""
    symbol = table.get_symbol(variables)
    if symbol is not None and (found := table.locate_families(*[symbol] * coefficients.ndim)):
        yield found, coefficients.reshape(np.broadcast_shapes(*map(np.shape, found[1])))
    elif coefficients.any():
        names = get_entry_names(variables, table.list_entry_names()).ravel()
        for position in np.argwhere(coefficients):
            yield _locate_monomial(table, tuple(names[position])), coefficients[*position]


def read_objective(moment_system: MomentSystem, lowering: Lowering, objective: Any, maximize: bool) -> Objective:
    """Return the function to minimise: `objective`, or the system's if that is None, negated if `maximize`."""
    system, table, result = moment_system.system, MomentTable(moment_system), Objective()
    sign, target = -1.0 if maximize else 1.0, result.linear
    summands: list[_Summand] = []
    if objective is None and system.objective is not None:
        row = lowering.lower_formula("objective", system.objective >= 0)
        result.linear |= lowering.problem.apply_adjoint([(row, np.full(1, sign))])
        result.constant = sign * row.constant.item()
    elif isinstance(objective, QuadraticForm | SquaredMeans):
        count = get_entry_names(objective.variables, table.list_entry_names()).size
        if isinstance(objective, QuadraticForm):
            coefficients = objective.build_table(count)
            parts = [coefficients[:-1], coefficients[-1]]
        elif maximize:
            raise InputError("SquaredMeans is convex, and can only be minimised")
        else:
            parts, target = [np.ones(count)], result.quadratic
        summands += (summand for part in parts for summand in _locate_products(table, objective.variables, part))
    elif objective is not None:
        polynomial = system.read_polynomial(objective)
        require_float_range(polynomial)
        result.constant = sign * float(polynomial.terms.get((), 0))
        summands += ((_locate_monomial(table, m), float(value)) for m, value in polynomial.terms.items() if m)
    for (name, position), values in summands:
        np.add.at(target.setdefault(name, np.zeros(lowering.unknowns[name].shape)), position, sign * values)
    return result
