"""What a notebook shows for theorems, certificates, results, systems and size reports."""

import sys
from html import escape
from typing import Any, get_args

from sospf.export.claims import get_certificate
from sospf.export.html import render_details, render_table
from sospf.export.latex_notation import LatexNotation
from sospf.export.mathml import MathmlNotation, render_inline_math
from sospf.kernel import Certificate, Claim, Expectation, Formula, Polynomial, Proof, Statement, Term, Theorem
from sospf.language.outline import has_outline
from sospf.language.outline_printer import format_argument
from sospf.language.printing import Row, build_rows, show
from sospf.language.proof_printer import format_proof
from sospf.language.term_printer import Printer

# Items shown per sum or list, since a notebook stores its output.
_MAX_ITEMS = 40
_FORMULAS = (Polynomial, Term, Formula)
_StatementLike = Expectation | Statement | Theorem | Claim


def register_formatters() -> None:
    """Register HTML and LaTeX formatters for the kernel's classes with a running IPython shell."""
    shell = sys.modules["IPython"].get_ipython()
    if shell is None:
        return
    formatters = shell.display_formatter.formatters
    for cls in (*_FORMULAS, *get_args(_StatementLike), Certificate):
        formatters["text/html"].for_type(cls, format_html)
        formatters["text/latex"].for_type(cls, format_latex)


def format_html(value: Any) -> str:
    notation = MathmlNotation()
    if isinstance(value, _FORMULAS):
        return render_inline_math(show(value, notation, _MAX_ITEMS))
    if isinstance(value, Certificate):
        return "\n<hr>\n".join(map(format_html, value.claims))
    if (lines := _build_display_rows(value, Printer(notation, _MAX_ITEMS))) is not None:
        stated = notation.format_rows([(notation.format_text(label), body) for label, body in lines])
        theorem = value.theorem if isinstance(value, Proof) else value
        if isinstance(value, Proof) and has_outline(value.notes):
            outline = render_details("Proof", format_argument(value, notation, _MAX_ITEMS), unfolded=True)
            return stated + outline + render_details("Kernel steps", format_proof(theorem, notation, _MAX_ITEMS))
        if isinstance(theorem, Theorem):
            return stated + render_details("Proof", format_proof(theorem, notation, _MAX_ITEMS))
        return stated
    if _is_loaded_instance(value, "sospf.compiler.relaxation", "Relaxation"):
        return format_html(value.report)
    if _is_loaded_instance(value, "sospf.compiler.report", "SizeReport"):
        headings, *stages = ([*map(escape, row)] for row in value.format_table())
        return f"{render_table(headings, stages)}<p>{escape(value.format_summary())}</p>"
    certificate = get_certificate(value)
    if certificate is not None and _is_verdict(value):
        return format_html(certificate) + "".join(f"<p>{escape(note)}</p>" for note in getattr(value, "notes", ()))
    text = f"<pre>{escape(str(value))}</pre>"
    return text if certificate is None else text + render_details("Certificate", format_html(certificate))


def format_latex(value: Any) -> str | None:
    """Format `value` for notebooks converted to PDF. None selects the plain text."""
    notation = LatexNotation()
    if isinstance(value, _FORMULAS):
        return f"${show(value, notation, _MAX_ITEMS)}$"
    if isinstance(value, Certificate):
        return "\n\n".join(filter(None, map(format_latex, value.claims)))
    if (lines := _build_display_rows(value, Printer(notation, _MAX_ITEMS))) is not None:
        return "\n\n".join(rf"${notation.format_text(label)}\quad {body}$" for label, body in lines)
    return format_latex(certificate) if _is_verdict(value) and (certificate := get_certificate(value)) else None


def _is_loaded_instance(value: Any, module: str, name: str) -> bool:
    """Test `isinstance` against `module.name` without importing `module`."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _is_verdict(value: Any) -> bool:
    """Whether `value` is a result that its certificate describes completely."""
    return getattr(value, "status", None) in ("proved", "refuted", "valid")


def _build_display_rows(value: Any, printer: Printer) -> list[Row] | None:
    if isinstance(value, _StatementLike):
        return build_rows(value, printer)
    return value.build_rows(printer) if _is_loaded_instance(value, "sospf.language.system", "System") else None
