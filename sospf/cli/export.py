"""`sospf export`: write a certificate as Lean, LaTeX or HTML, or the audit as HTML."""

import argparse
import re
from pathlib import Path

import sospf
from sospf.cli.options import parse_positive_int
from sospf.cli.output import EXIT_REJECTED, EXIT_SUCCESS, open_progress, print_json, print_warning
from sospf.kernel import Certificate, InputError
from sospf.language.checking import read_certificate
from sospf.runtime.files import check_output_paths, write_atomically

SUFFIXES = {".lean": "lean", ".tex": "latex", ".html": "html", ".htm": "html"}
EXAMPLES = """\
examples:
  sospf export amgm.json --to lean -o amgm.lean && lean amgm.lean
  sospf export amgm.json --to latex -o amgm.tex && pdflatex amgm.tex
  sospf export lemma.json --size n=3 --size d=2 -o lemma.lean
  sospf export --audit -o audit.html"""


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.description = "Check a certificate, and write it as a Lean 4 proof, a LaTeX lemma or a web page."
    parser.epilog = EXAMPLES
    parser.add_argument("certificate", metavar="CERT", nargs="?", help="a certificate file")
    parser.add_argument("--audit", action="store_true", help="write the whole audit as a web page, instead of CERT")
    parser.add_argument("--to", choices=("lean", "latex", "html"), help="the format (default: from the name of FILE)")
    parser.add_argument("-o", "--output", metavar="FILE", help="where to write (default: standard output)")
    parser.add_argument(
        "--size",
        metavar="SET=N",
        type=_parse_size,
        action="append",
        default=[],
        help="write a lemma for all n and d at this size of an index set; Lean needs one for each set",
    )
    parser.add_argument(
        "--exponent",
        dest="size",
        metavar="NAME=N",
        type=_parse_size,
        action="append",
        help="write a lemma for all t at this value of an exponent; Lean needs one for each exponent",
    )
    parser.add_argument(
        "--kernel-steps", action="store_true", help="in LaTeX and HTML, the kernel's steps in place of the outline"
    )
    parser.add_argument("--claim", metavar="K", type=parse_positive_int, help="write only this claim, counting from 1")


def run_command(args: argparse.Namespace) -> int:
    if args.audit == (args.certificate is not None):
        raise InputError("name one certificate, or use --audit")
    output_format = args.to or SUFFIXES.get(Path(args.output or "").suffix.lower(), "html" if args.audit else None)
    if output_format is None:
        raise InputError("choose a format: --to lean, --to latex or --to html")
    check_output_paths([args.output], args.certificate)
    text, code = (
        _export_audit(args, output_format) if args.audit else (_export_certificate(args, output_format), EXIT_SUCCESS)
    )
    if args.output:
        write_atomically(args.output, text)
    if args.json:
        print_json({"format": output_format, "output": args.output, "text": None if args.output else text})
    else:
        print(f"wrote {args.output}\n" if args.output else text, end="")
    return code


def _parse_size(text: str) -> tuple[str, int]:
    if not (parts := re.fullmatch(r"\s*(\w+)\s*=\s*([0-9]{1,9})\s*", text)):
        raise argparse.ArgumentTypeError(
            f"expected an index set and its size, or an exponent and its value, such as n=3, found {text!r}"
        )
    return parts[1], int(parts[2])


def _export_certificate(args: argparse.Namespace, output_format: str) -> str:
    if len(dict(args.size)) < len(set(args.size)):
        raise InputError("an index set is given two sizes")
    certificate = read_certificate(Path(args.certificate))
    if args.claim:
        if args.claim > len(certificate.claims):
            raise InputError(f"there is no claim {args.claim}: the certificate contains {len(certificate.claims)}")
        certificate = Certificate([certificate.claims[args.claim - 1]])
    write = getattr(sospf, f"to_{output_format}")
    options = {} if output_format == "lean" else {"kernel_steps": args.kernel_steps}
    return str(write(certificate, dict(args.size), **options))


def _export_audit(args: argparse.Namespace, output_format: str) -> tuple[str, int]:
    if output_format != "html" or args.size or args.claim:
        raise InputError("--audit writes only HTML, without --size or --claim; `sospf audit ID` lists certificates")
    from sospf.export.html import audit_to_html
    from sospf.proofs.audit import audit

    with open_progress() as show_progress:
        report = audit(report=show_progress)
        show_progress("typesetting")
        page = audit_to_html(report)
    for problem in report.problems:
        print_warning(problem)
    return page, EXIT_SUCCESS if report.valid else EXIT_REJECTED
