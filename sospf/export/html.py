"""A certificate, or the audit, as one web page that needs no network and runs no script."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING

from sospf.export.claims import ExportSource, select_claims
from sospf.export.graph import render_proof_graph
from sospf.export.mathml import MathmlNotation
from sospf.kernel import (
    AlgebraicCounterexample,
    Claim,
    Counterexample,
    Instance,
    NoProof,
    ProgramDual,
    Proof,
    Unbounded,
)
from sospf.language.outline import has_outline
from sospf.language.outline_printer import format_argument
from sospf.language.printing import show
from sospf.language.proof_printer import format_proof

if TYPE_CHECKING:
    from sospf.proofs.audit import Exhibit, Finding, Report

# Terms shown per sum in a proof. Statements are never truncated.
_PROOF_TERM_LIMIT = 200
_AUDIT_TERM_LIMIT = 30
_HEADINGS = {
    Proof: "Theorem",
    Counterexample: "Counterexample",
    AlgebraicCounterexample: "Counterexample",
    NoProof: "No proof",
    ProgramDual: "Dual certificate",
    Unbounded: "Unbounded",
    Instance: "Theorem at data",
}


def to_html(source: ExportSource, sizes: Mapping[str, int] | None = None, *, kernel_steps: bool = False) -> str:
    """Export a certificate as a standalone HTML page.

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
        The page, with formulas as MathML.

    Raises
    ------
    InputError
        If `source` holds no certificate.
    """
    claims, sections = select_claims(source, sizes), []
    for number, claim in enumerate(claims, 1):
        heading = _HEADINGS[type(claim)] + f" {number}" * (len(claims) > 1)
        sections.append(
            f"<section>\n<h2>{heading}</h2>\n{_render_claim(claim, _PROOF_TERM_LIMIT, True, kernel_steps)}\n</section>"
        )
    return _render_page("Certificate", ["<p>Every claim on this page was checked in exact arithmetic.</p>", *sections])


def audit_to_html(report: Report) -> str:
    """The verdicts in a table, then each statement with the certificates that its verdict rests on."""
    parts = ["<p>Each verdict comes from certificates checked in exact arithmetic.</p>"]
    if report.problems:
        parts.append(f'<div class="problem"><p>Some evidence does not check:</p>{_render_list(report.problems)}</div>')
    for paper, citation in report.papers.items():
        rows = [
            [
                f'<a href="#{escape(finding.id)}">{escape(finding.title)}</a>',
                _render_verdict(finding),
                escape(finding.format_t()),
                *(escape(text or "") for text in (finding.claimed_degree, finding.checked_degree, finding.summary)),
            ]
            for finding in report.findings
            if finding.paper == paper
        ]
        if rows:
            headings = ["Statement", "Verdict", "Checked at t", "Claimed degree", "Checked degree", "Why"]
            parts += [f"<h2>{escape(citation)}</h2>", render_table(headings, rows)]
    return _render_page(
        "Audit", [*parts, *(f"<p>{escape(line)}</p>" for line in report.legend), *map(_render_finding, report.findings)]
    )


def render_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Render a table whose `headings` and cells are already HTML."""
    lines = ["".join(f"<th>{cell}</th>" for cell in headings), *("".join(f"<td>{c}</td>" for c in row) for row in rows)]
    return '<table class="listing">\n' + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def render_details(summary: str, content: str, unfolded: bool = False) -> str:
    return f"<details{' open' * unfolded}><summary>{summary}</summary>\n{content}\n</details>"


def _render_claim(claim: Claim, proof_limit: int | None, unfolded: bool = False, kernel_steps: bool = False) -> str:
    """Render the statement and, if `proof_limit` is set, the proof with at most that many terms per sum."""
    notation = MathmlNotation()
    parts = [f'<div class="statement">{show(claim, notation)}</div>']
    if proof_limit and isinstance(claim, Proof) and has_outline(claim.notes) and not kernel_steps:
        parts.append(render_details("Proof", format_argument(claim, notation, proof_limit), unfolded))
    elif proof_limit and isinstance(claim, Proof):
        parts.append(render_details("Graph of the proof", render_proof_graph(claim), unfolded))
        parts.append(render_details("Proof", format_proof(claim.theorem, notation, proof_limit), unfolded))
    return "\n".join(parts)


def _render_finding(finding: Finding) -> str:
    # One script's proofs differ only in t, so one of them is enough to read.
    first_exhibits = {exhibit.script: exhibit for exhibit in reversed(finding.exhibits)}
    facts = {"As printed": finding.printed, "Why": finding.summary, "Repair": finding.repair}
    parts = [
        f"<h2>{escape(finding.title)} <code>{escape(finding.id)}</code> {_render_verdict(finding)}</h2>",
        *(f"<p><b>{label}.</b> {escape(text)}</p>" for label, text in facts.items() if text),
        _render_list(finding.notes),
        *(_render_exhibit(exhibit, exhibit is first_exhibits[exhibit.script]) for exhibit in finding.exhibits),
    ]
    return f'<section id="{escape(finding.id)}">\n' + "\n".join(parts) + "\n</section>"


def _render_exhibit(exhibit: Exhibit, with_proof: bool) -> str:
    summary = f"<code>{escape(exhibit.name)}</code> ({escape(exhibit.role)}): {escape(exhibit.caption)}"
    if exhibit.certificate is None:
        return render_details(
            summary, f'<p class="problem">It does not check: {escape(exhibit.problem or "")}</p>', True
        )
    limit = _AUDIT_TERM_LIMIT if with_proof else None
    return render_details(summary, "\n".join(_render_claim(claim, limit) for claim in exhibit.certificate.claims))


def _render_verdict(finding: Finding) -> str:
    return f'<span class="verdict {escape(finding.verdict)}">{escape(finding.verdict)}</span>'


def _render_list(items: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>" if items else ""


def _render_page(title: str, parts: Sequence[str]) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    head = [
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>sospf: {title.lower()}</title>",
        f"<style>\n{style}</style>",
    ]
    body = ["<body>", f"<h1>{title}</h1>", *parts, "</body>"]
    return "\n".join(["<!DOCTYPE html>", '<html lang="en">', "<head>", *head, "</head>", *body, "</html>", ""])
