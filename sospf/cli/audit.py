"""`sospf audit`: the verdict on every numbered statement of the two papers."""

import argparse
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from sospf.cli.output import EXIT_REJECTED, EXIT_SUCCESS, open_progress, print_json, print_warning
from sospf.cli.rendering import create_table, get_output_width, print_renderables
from sospf.language.printing import show
from sospf.proofs.audit import VERDICTS, Exhibit, Finding, Report, audit
from sospf.proofs.evidence import Role

EXAMPLES = """\
examples:
  sospf audit                    every verdict, and the repairs
  sospf audit jv.lemma20.3       one statement, with all that was checked of it
  sospf audit jv.lemma6 hopkins  both parts of a lemma, and a whole paper
  sospf audit --resolve          also find every Gram matrix again, and the short lemmas from their statements

A verdict judges the statement under the paper's standing assumptions.
exit codes: 0 all the evidence checks, whatever the verdicts; 1 some of it does not"""

_MIN_WIDTH_FOR_SUMMARIES = 120
_HEADINGS = {
    Role.PRINTED: "As printed",
    Role.VACUITY: "Why it is vacuous",
    Role.ERRATUM: "Read literally",
    Role.MISSING_HYPOTHESIS: "Without the standing assumptions",
    Role.REPAIR: "Corrected",
    Role.NOTE: "Also checked",
}
_VERDICT_STYLES = dict(zip(VERDICTS, ("green", "green", "yellow", "yellow", "red", "cyan", "dim"), strict=True))


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Replay the certificates for Jia and Vempala (2019, version 1) and Hopkins (2017), with no solver, "
        "and print the verdict on each numbered statement."
    )
    parser.epilog = EXAMPLES
    parser.add_argument("ids", nargs="*", metavar="ID", help="show these statements in full, such as jv.fact16")
    parser.add_argument("--all", action="store_true", help="with an ID, show its statements at every t, and not at one")
    parser.add_argument(
        "--resolve",
        action="store_true",
        help="find each Gram matrix and each short lemma again, and check the new proofs",
    )


def run_command(args: argparse.Namespace) -> int:
    resolved: dict[str, int] = {}
    with open_progress() as on_progress:
        report = audit(args.ids, report=on_progress)
        if args.resolve:
            from sospf.proofs.resolve import resolve_all

            report, resolved = resolve_all(report, on_progress)
    if args.json:
        print_json(_report_to_json(report, resolved))
    else:
        sections = _render_details(report, args.all) if args.ids else _render_overview(report)
        print_renderables([*sections, *_render_totals(report, resolved)])
        for problem in report.problems:
            print_warning(problem)
    return EXIT_SUCCESS if report.valid else EXIT_REJECTED


def _report_to_json(report: Report, resolved: dict[str, int]) -> dict[str, Any]:
    def describe_exhibit(exhibit: Exhibit) -> dict[str, Any]:
        fields = {key: getattr(exhibit, key) for key in ("path", "role", "caption", "parameters", "degree", "problem")}
        return fields | ({"resolved": resolved[exhibit.name]} if exhibit.name in resolved else {})

    keys = ["id", "title", "printed", "verdict", "t", "refuted_t", "summary"]
    keys += ["claimed_degree", "checked_degree", "repair", "notes"]
    statements = [
        {key: getattr(finding, key) for key in keys}
        | {
            "certificates": [exhibit.path for exhibit in finding.exhibits],
            "evidence": [describe_exhibit(exhibit) for exhibit in finding.exhibits],
        }
        for finding in report.findings
    ]
    return {"valid": report.valid, "problems": report.problems, "papers": report.papers, "statements": statements}


def _render_overview(report: Report) -> Iterator[RenderableType]:
    headers = "statement", "verdict", "checked\nat t", "claimed\ndegree", "checked\ndegree"
    # On a narrow terminal, the summaries follow the table.
    is_wide = get_output_width() >= _MIN_WIDTH_FOR_SUMMARIES
    for paper, group in groupby(report.findings, lambda finding: finding.paper):
        findings = list(group)
        table = create_table(*headers, *["finding"] * is_wide)
        for finding in findings:
            verdict = Text(finding.verdict, _VERDICT_STYLES[finding.verdict])
            cells = finding.format_t(), finding.claimed_degree, finding.checked_degree
            table.add_row(finding.id, verdict, *cells, *[finding.summary] * is_wide)
        yield from (Text(report.papers[paper], "bold"), Padding.indent(table, 2), "")
        if not is_wide:
            yield from (_render_fields((finding.id, finding.summary) for finding in findings), "")
    yield Text("Repairs, each proved", "bold")
    yield _render_fields((finding.id, finding.repair) for finding in report.findings if finding.repair)
    yield from ("", Text("\n".join(report.legend), "dim"), "")


def _render_details(report: Report, show_every_t: bool) -> Iterator[RenderableType]:
    for finding in report.findings:
        verdict = finding.verdict, _VERDICT_STYLES[finding.verdict]
        yield Text.assemble((finding.title, "bold"), f" ({finding.id}): ", verdict)
        yield from (Text(report.papers[finding.paper], "dim"), "", _render_fields(_list_fields(finding)), "")
        for role, heading in _HEADINGS.items():
            exhibits = [exhibit for exhibit in finding.exhibits if exhibit.role == role]
            for _, group in groupby(exhibits, lambda exhibit: exhibit.name if show_every_t else exhibit.script):
                yield from _render_exhibits(heading, list(group))


def _render_fields(fields: Iterable[Sequence[str]], indent: int = 2) -> RenderableType:
    """Align the (label, text) pairs of `fields` in two columns."""
    table = create_table("label", "text", show_header=False)
    for field in fields:
        table.add_row(*field)
    return Padding.indent(table, indent)


def _list_fields(finding: Finding) -> list[tuple[str, str]]:
    degrees = (("claimed", finding.claimed_degree), ("checked", finding.checked_degree))
    fields = [
        ("Printed", finding.printed),
        ("Finding", finding.summary),
        ("At t", finding.format_t()),
        ("Degree", "; ".join(f"{word} {degree}" for word, degree in degrees if degree)),
        ("Repair", finding.repair or ""),
        *(("Note", note) for note in finding.notes),
    ]
    return [(label, text) for label, text in fields if text]


def _render_exhibits(heading: str, exhibits: Sequence[Exhibit]) -> Iterator[RenderableType]:
    """Render the certificates of one proof script: the statement of one of them, and a status line for each."""
    yield Text(f"{heading}: {exhibits[0].caption}", "bold")
    # At t = 1 the exponents vanish, and with them the shape of the statement.
    shown = min(exhibits, key=lambda exhibit: (exhibit.certificate is None, 1 in exhibit.parameters.values()))
    if shown.certificate is not None:
        yield from ["", f"    At {_format_parameters(shown)}:"] if shown.parameters else []
        for claim in shown.certificate.claims:
            yield ""
            yield from map(_render_statement_line, show(claim).splitlines())
    yield ""
    for exhibit in exhibits:
        outcome = f"DOES NOT CHECK: {exhibit.problem}" if exhibit.problem else "checked"
        degree = f" in degree {exhibit.degree}" if exhibit.degree else ""
        setting = f" at {_format_parameters(exhibit)}" if exhibit.parameters else ""
        yield Text.assemble(
            f"    {outcome}{degree}{setting}: ", (str(exhibit.path), "dim"), overflow="ignore", no_wrap=True
        )
    yield ""


def _format_parameters(exhibit: Exhibit) -> str:
    return ", ".join(f"{key} = {value}" for key, value in exhibit.parameters.items())


def _render_statement_line(line: str) -> RenderableType:
    """Render one line of a statement, with a hanging indent if it has a label."""
    match = re.fullmatch(r"(.*?  +)(.*)", line)
    return _render_fields([(match[1][:-2], match[2])], 4) if match else Padding.indent(line, 4)


def _render_totals(report: Report, resolved: dict[str, int]) -> Iterator[str]:
    counts = Counter(finding.verdict for finding in report.findings)
    yield ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict]) + "."
    checked = sum(exhibit.problem is None for exhibit in report.exhibits)
    if report.exhibits:
        yield f"{checked} of {len(report.exhibits)} certificates check, in exact arithmetic and with no solver."
    if resolved:
        yield f"{sum(resolved.values())} Gram leaves and statements were found again, and the new proofs check."
