"""Type aliases for the arguments of the public API."""

import os
from collections.abc import Iterable, Mapping
from numbers import Rational
from typing import TYPE_CHECKING

from flint import fmpq, fmpz

from sospf.kernel import Formula, Polynomial, Statement, Symbol, Term

if TYPE_CHECKING:
    import sympy

type FilePath = str | os.PathLike[str]
type NumberLike = int | float | Rational | fmpq | fmpz
# A scalar expression.
type TermLike = str | NumberLike | Term | Symbol | Polynomial | sympy.Expr | sympy.Poly
# One relation. Text and SymPy's `And` may contain several.
type FormulaLike = str | Formula | sympy.Rel | sympy.And
# Zero or more hypotheses.
type FormulasLike = FormulaLike | Iterable[FormulaLike] | None
# Formulas in nested sequences and mappings, as comparisons of tensors return them.
type NestedFormulas = FormulaLike | Iterable[NestedFormulas] | Mapping[str, NestedFormulas]
# A relation, a complete statement, or the path of a `.sos` file with a `prove` line.
type GoalLike = FormulaLike | Statement | FilePath
# An expression, or the path of a `.sos` file with a `minimize` or `maximize` line.
type ObjectiveLike = TermLike | FilePath
