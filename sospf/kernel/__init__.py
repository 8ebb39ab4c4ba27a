"""The trusted part: exact arithmetic only, and nothing imported but the standard library and python-flint.

In reading order: polynomial, atoms, functions, degrees, terms, substitution, psd, rules, grounding, arrays, evaluation,
claims.
The file format is in certificate; whatever it reads goes through the rules and the claims, so a fault there cannot
prove anything false.
"""

from . import rules
from .arrays import RationalArray
from .atoms import Atom, Index
from .certificate import Certificate
from .claims import (
    AlgebraicCounterexample,
    Claim,
    Counterexample,
    Instance,
    NoProof,
    Note,
    ProgramDual,
    Proof,
    Statement,
    Unbounded,
    build_localizing_matrices,
    collect_obligations,
)
from .degrees import AffineDegree, Degree
from .errors import InputError, LimitError, ProofError, SospfError
from .evaluation import Evaluator
from .formatting import register_formatter
from .grounding import Grounding, PointModel, format_entry_name
from .polynomial import Monomial, Polynomial, to_rational
from .psd import PsdMatrix
from .rules import Theorem
from .substitution import Substitution
from .terms import (
    Expectation,
    Exponent,
    Formula,
    Hypothesis,
    Symbol,
    Term,
    as_degree,
    as_term,
    iterate_subterms,
    make_delta,
    make_inverse,
    summation,
)

__all__ = [
    "AffineDegree",
    "AlgebraicCounterexample",
    "Atom",
    "Certificate",
    "Claim",
    "Counterexample",
    "Degree",
    "Evaluator",
    "Expectation",
    "Exponent",
    "Formula",
    "Grounding",
    "Hypothesis",
    "Index",
    "InputError",
    "Instance",
    "LimitError",
    "Monomial",
    "NoProof",
    "Note",
    "PointModel",
    "Polynomial",
    "ProgramDual",
    "Proof",
    "ProofError",
    "PsdMatrix",
    "RationalArray",
    "SospfError",
    "Statement",
    "Substitution",
    "Symbol",
    "Term",
    "Theorem",
    "Unbounded",
    "as_degree",
    "as_term",
    "build_localizing_matrices",
    "collect_obligations",
    "format_entry_name",
    "iterate_subterms",
    "make_delta",
    "make_inverse",
    "register_formatter",
    "rules",
    "summation",
    "to_rational",
]  # fmt: skip
