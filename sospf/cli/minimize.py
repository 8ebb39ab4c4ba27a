"""`sospf minimize`."""

import argparse

from sospf.cli.options import add_degree, add_given, add_solver, add_timeout, parse_positive_float
from sospf.cli.output import EXIT_SUCCESS, EXIT_UNKNOWN, open_progress, print_json, print_warning
from sospf.optimization.minimize import DEFAULT_TOLERANCE, minimize
from sospf.runtime.files import check_output_paths

EXAMPLES = """\
examples:
  sospf minimize "x^4 - 3*x^2 + x"
  sospf minimize "x*y" --given "x^2 + y^2 <= 1" -o bound.json
  sospf minimize problem.sos --degree 4 --json

exit codes: 0 bounded, infeasible or unbounded; 2 bad input; 3 unknown"""


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.description = "Find a lower bound that the kernel certifies, and the points that attain it."
    parser.epilog = EXAMPLES
    parser.add_argument("objective", metavar="OBJECTIVE_OR_FILE", help="a polynomial, or a .sos file")
    add_given(parser)
    add_degree(parser, "use the relaxation of this total degree only (default: raise it until the bound is tight)")
    add_timeout(parser)
    parser.add_argument(
        "--tolerance",
        metavar="T",
        type=parse_positive_float,
        default=DEFAULT_TOLERANCE,
        help="how close to the bound a minimiser must be: relative, and absolute below 1 (default: %(default)g)",
    )
    add_solver(parser)
    parser.add_argument("-o", "--output", metavar="CERT", help="write the certificate to this file")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each attempt on standard error")


def run_command(args: argparse.Namespace) -> int:
    check_output_paths([args.output], args.objective)
    with open_progress(args.verbose) as show_progress:
        options = {"solver": args.solver, "tolerance": args.tolerance, "on_progress": show_progress}
        result = minimize(args.objective, args.given, args.degree, args.timeout, **options)
    if args.output and result.certificate is not None:
        result.save(args.output)
    elif args.output:
        print_warning(f"there is no certificate, so {args.output} was not written")
    if args.json:
        print_json(result.to_json())
    else:
        print(result)
    return EXIT_UNKNOWN if result.status == "unknown" else EXIT_SUCCESS
