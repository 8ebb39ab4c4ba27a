"""Apply a proof to arrays of data, as a kernel `Instance`. Its sums are evaluated, and never written out."""

import time
from collections.abc import Mapping, Sequence
from decimal import Decimal
from math import lcm
from typing import Any

import numpy as np

from sospf.kernel import (
    Evaluator,
    Formula,
    Hypothesis,
    InputError,
    Instance,
    Proof,
    ProofError,
    RationalArray,
    Statement,
    Symbol,
    Theorem,
    rules,
)
from sospf.language.printing import show
from sospf.language.tensors import as_scalar
from sospf.prover.proving.search import find_proof
from sospf.rounding.form_witness import GramEstimate, prove_nonnegative

_MAX_SEARCH_TERMS = 200  # A larger polynomial gets only the Gram search of `prove_nonnegative`.
_SEARCH_TIMEOUT = 10.0  # seconds


def to_rational_array(values: Any) -> RationalArray:
    """Convert an array-like of numbers to a `RationalArray`. A float is read as its shortest decimal."""
    if isinstance(values, RationalArray):
        return values
    array = np.asarray(values)
    if array.dtype.kind in "biu":
        return RationalArray(array.shape, array.ravel().tolist())
    ratios = [_to_integer_ratio(entry) for entry in array.ravel().tolist()]
    denominator = lcm(*{q for _, q in ratios})
    return RationalArray(array.shape, [p * (denominator // q) for p, q in ratios], denominator)


def _to_integer_ratio(number: Any) -> tuple[int, int]:
    if isinstance(number, float):
        return Decimal(str(number)).as_integer_ratio()
    value = as_scalar(number).expanded.value
    if value is None:
        raise InputError(f"expected a number as an array entry, not {number!r:.60}")
    return int(value.p), int(value.q)


def prove_trivial_goal(hypotheses: Sequence[Hypothesis]) -> Proof:
    """Prove 0 = 0 from `hypotheses`. An instance of this proof claims only that they hold."""
    return Proof(Statement(hypotheses, Formula(0, "=", 0)), rules.number(0))


def build_instance(
    proof: Proof, sizes: Mapping[str, int], values: Mapping[Symbol, Any], estimates: Sequence[GramEstimate] = ()
) -> Instance:
    """Apply `proof` at `sizes` and `values`, and find proofs of the 'for all' hypotheses that they determine.

    `estimates` are starting points for the Gram matrices of those proofs.

    Raises
    ------
    ProofError
        If a determined hypothesis is false, or no proof of it is found.
    """
    arrays = {symbol: to_rational_array(value) for symbol, value in values.items()}
    quantified = [h for h in proof.statement.hypotheses if isinstance(h, Formula) and h.symbols]
    evaluator, witnesses = Evaluator(sizes, arrays), []
    for hypothesis in quantified:
        try:
            witnesses += [
                _prove_obligation(formula, estimates) for formula in evaluator.collect_obligations([hypothesis])
            ]
        except ProofError:
            raise ProofError(f"this hypothesis is not shown to hold at the data: {show(hypothesis)}") from None
    return Instance(proof.statement, proof.theorem, sizes, arrays, witnesses)


def _prove_obligation(formula: Formula, estimates: Sequence[GramEstimate]) -> Theorem:
    theorem = prove_nonnegative(formula.polynomial, estimates) if formula.relation == ">=" else None
    if theorem is None and len(formula.polynomial.terms) <= _MAX_SEARCH_TERMS:
        theorem = find_proof(Statement([], formula), deadline=time.monotonic() + _SEARCH_TIMEOUT)
    if theorem is None:
        raise ProofError("no proof was found")
    return theorem
