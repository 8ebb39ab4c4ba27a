"""A certificate as a LaTeX document: each claim as a lemma and its proof, ready to be pasted into a paper."""

import textwrap
from collections.abc import Mapping, Sequence

from flint import fmpq

from sospf.export.claims import ExportSource, select_claims
from sospf.export.latex_notation import LatexNotation
from sospf.kernel import AlgebraicCounterexample, Claim, Counterexample, Proof, Statement, Theorem
from sospf.language.outline import has_outline
from sospf.language.outline_printer import format_argument
from sospf.language.printing import Row, build_rows, create_proof_printer, describe_proof_system, show
from sospf.language.proof_printer import build_outline, format_proof
from sospf.language.term_printer import Printer, compute_natural_sort_key

_PREAMBLE = r"""% Written by sospf from a checked certificate.
\documentclass{article}
\usepackage{amsmath,amssymb,amsthm}
\newtheorem{lemma}{Lemma}
\newtheorem{remark}[lemma]{Remark}
\sloppy
\begin{document}"""
_MAX_LISTED_GRAM_SIZE = 24
_QUANTIFIER_PHRASES = {
    "finite sets": "all finite index sets",
    "exponents": "all integers",
    "indices": "all indices",
    "parameters": "all real parameters",
    "variables": "all real",
}


def to_latex(source: ExportSource, sizes: Mapping[str, int] | None = None, *, kernel_steps: bool = False) -> str:
    """Export a certificate as a LaTeX document.

    Parameters
    ----------
    source
        A certificate, a claim, or a result that holds a certificate.
    sizes
        Sizes of index sets, such as ``{"n": 3}``, at which to instantiate lemmas.
    kernel_steps
        Whether to show the kernel's steps in place of the author's outline.

    Returns
    -------
    str
        The document, with a lemma and its proof for each claim.

    Raises
    ------
    InputError
        If `source` holds no certificate.
    """
    parts = [
        _format_lemma(claim, kernel_steps) if isinstance(claim, Proof) else _format_remark(claim)
        for claim in select_claims(source, sizes)
    ]
    lines = "\n\n".join([_PREAMBLE, *parts, r"\end{document}"]).split("\n")
    # TeX reads a line whole, into a buffer of fixed size.
    return "".join(textwrap.fill(line, 110, break_long_words=False, break_on_hyphens=False) + "\n" for line in lines)


def _format_lemma(claim: Proof, kernel_steps: bool) -> str:
    notation = LatexNotation()
    statement = _format_statement(claim.statement, create_proof_printer(claim, notation))
    if has_outline(claim.notes) and not kernel_steps:
        steps = [r"\allowdisplaybreaks", "The following hold in turn.", format_argument(claim, notation)]
    else:
        steps = _format_kernel_steps(claim.theorem, notation)
    closing = f"The argument is by {describe_proof_system(claim)}, and was checked in exact arithmetic."
    return "\n".join(
        [r"\begin{lemma}", statement, r"\end{lemma}", "", r"\begin{proof}", *steps, closing, r"\end{proof}"]
    )


def _format_kernel_steps(theorem: Theorem, notation: LatexNotation) -> list[str]:
    opening = "In each identity, every term has a known sign: it is made of squares, hypotheses and earlier lines."
    grams = [
        _format_gram_matrix(step, notation)
        for step in theorem.steps()
        if step.rule == "gram" and _is_gram_abbreviated(step)
    ]
    return [opening, format_proof(theorem, notation), *grams]


def _is_gram_abbreviated(gram: Theorem) -> bool:
    """Whether `format_proof` gives the size of this Gram matrix in place of its squares."""
    return any(
        isinstance(factor, int) for summand in build_outline(gram)[0].summands or () for factor in summand.factors
    )


def _format_gram_matrix(step: Theorem, notation: LatexNotation) -> str:
    """Format the matrix row by row, since a line cannot break inside a matrix."""
    (basis, gram), printer = step.arguments, Printer(notation)
    matrix = rf"${len(basis)} \times {len(basis)}$ Gram matrix"
    if len(basis) > _MAX_LISTED_GRAM_SIZE:
        return f"A {matrix} is in the certificate, with a witness that it is positive semidefinite."
    numerators, denominator = gram.matrix.numer_denom()
    rows = ([printer.format_number(fmpq(entry)) for entry in row[:r]] for r, row in enumerate(numerators.tolist(), 1))
    lines = [(notation.format_text(f"{r}:"), notation.format_list(row)) for r, row in enumerate(rows, 1)]
    elements = notation.format_list([printer.format_term(element) for element in basis])
    return (
        f"A {matrix} has the basis ${elements}$. It is positive "
        f"semidefinite, and its lower triangle times ${printer.format_number(fmpq(denominator))}$ has the rows\n"
        + notation.format_rows(lines)
    )


def _format_statement(statement: Statement, printer: Printer) -> str:
    """Rows about names follow the implication, since they are not hypotheses."""
    lines = build_rows(statement, printer)
    implication = _format_implication(statement, [row for row in lines if row[0] != "name"], printer)
    return "\n".join([implication, *(f"Here ${body}$." for label, body in lines if label == "name")])


def _format_implication(statement: Statement, lines: Sequence[Row], printer: Printer) -> str:
    notation, (*before, (_, goal)) = printer.notation, lines
    declared = [(label, body) for label, body in before if label in _QUANTIFIER_PHRASES]
    free = {s.name for formula in (*statement.formulas, statement.goal) for s in formula.free_symbols}
    if free and not declared and len(statement.formulas) == len(statement.hypotheses):
        names = [printer.format_name(name) for name in sorted(free, key=compute_natural_sort_key)]
        declared = [("variables", notation.format_list(names))]
    scope = ", and ".join(f"{_QUANTIFIER_PHRASES[label]} ${body}$" for label, body in declared)
    hypotheses = [("", body) for label, body in before if label not in _QUANTIFIER_PHRASES]
    conclusion = notation.format_rows([("", goal)])
    if not hypotheses:
        return f"{f'For {scope},' if scope else 'We have'}\n{conclusion}"
    return f"{f'For {scope}, if' if scope else 'If'}\n{notation.format_rows(hypotheses)}\nthen\n{conclusion}"


def _format_remark(claim: Claim) -> str:
    title = "[Counterexample]" if isinstance(claim, Counterexample | AlgebraicCounterexample) else ""
    body = show(claim, LatexNotation())
    return "\n".join(
        [rf"\begin{{remark}}{title}", "The following was checked in exact arithmetic.", body, r"\end{remark}"]
    )
