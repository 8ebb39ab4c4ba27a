"""Exact moments for a solved moment system, and its soundness theorem at those moments."""

import math
import time
from collections.abc import Iterator, Mapping

import numpy as np

from sospf.compiler.moments.relaxation import MomentRelaxation
from sospf.kernel import Certificate, Formula, LimitError, Proof, ProofError, RationalArray, Symbol
from sospf.rounding.form_witness import GramEstimate
from sospf.rounding.moment_equations import round_tensors
from sospf.rounding.moment_rounding import generate_interior_points
from sospf.runtime.deadline import DeadlineExceeded
from sospf.sdp.operator_problem import Tensors
from sospf.sdp.solvers.proximal_dual import Iterate

from .instances import build_instance, prove_trivial_goal, to_rational_array
from .instantiate import resolve_timeout


def certify_moments(relaxation: MomentRelaxation, start: Iterate, timeout: float | None) -> tuple[Certificate, Tensors]:
    """Return a certificate for exact moments near `start`, and those moments before rounding.

    Raises
    ------
    ProofError
        If no exactly feasible moments are found.
    """
    deadline = time.monotonic() + resolve_timeout(timeout, math.inf)
    moment_system, system, problem = relaxation.moment_system, relaxation.system, relaxation.lowering.problem
    proof = moment_system.soundness or prove_trivial_goal(system.formulas)
    data = {name: to_rational_array(array) for name, array in system.data.items()}
    known = {symbol: data[symbol.name] for symbol in system.symbols if symbol.name in data}
    equations = [formula for formula in system.formulas if formula.relation == "="]
    reason = "the constraints leave no margin for rounding"
    for point, freedom_by_name in generate_interior_points(problem, start, deadline):
        tensors, freedom = (
            {symbol: table[symbol.name] for symbol in moment_system.unknowns}
            for table in (point.tensors, freedom_by_name)
        )
        try:
            moments = round_tensors(equations, system.sizes, known, tensors, freedom, deadline)
        except DeadlineExceeded:
            break
        except LimitError as error:
            raise LimitError(f"the exact moments are too long; round the data to fewer digits: {error}") from None
        values = _select_values(proof, data | {symbol.name: array for symbol, array in moments.items()})
        try:
            instance = build_instance(proof, system.sizes, values, list(_estimate_grams(relaxation, point)))
        except ProofError as error:
            reason = f"after rounding, {error}"
        else:
            return Certificate([instance]), point.tensors
    if time.monotonic() > deadline:
        reason = f"timeout={timeout:g} s expired"
    raise ProofError(
        f"found no exactly feasible moments: {reason}. Loosen the bounds in the data, or solve more accurately"
    )


def _select_values(proof: Proof, arrays: Mapping[str, RationalArray]) -> dict[Symbol, RationalArray]:
    """Match `arrays` to the free symbols of `proof` by name, since its moments are parameters."""
    formulas = [hypothesis for hypothesis in proof.statement.hypotheses if isinstance(hypothesis, Formula)]
    symbols = proof.statement.goal.free_symbols.union(*[formula.free_symbols for formula in formulas])
    return {
        symbol: arrays[symbol.name] for symbol in proof.statement.symbols if symbol in symbols and symbol.name in arrays
    }


def _estimate_grams(relaxation: MomentRelaxation, point: Iterate) -> Iterator[GramEstimate]:
    """Yield the solver's Gram matrix of each form whose coefficients do not determine it."""
    slacks = dict(zip(map(id, relaxation.lowering.problem.constraints), point.slacks, strict=True))
    for constraint, rows in relaxation.lowering.forms:
        if max(map(len, rows.basis)) > 1 and (slack := slacks[id(constraint)]) is not None:
            grams = rows.gram.correct_matrices(slack, constraint.evaluate_rows(point.tensors))
            for gram in grams.reshape(-1, *rows.gram.rows.shape):
                yield GramEstimate(rows.basis, gram * np.outer(rows.basis_weights, rows.basis_weights))
