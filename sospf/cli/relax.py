"""`sospf relax`."""

import argparse
import time
from dataclasses import replace
from typing import Any

from sospf.cli.options import add_degree, add_solver, add_timeout, parse_positive_float, parse_positive_int
from sospf.cli.output import EXIT_SUCCESS, EXIT_UNKNOWN, open_progress, print_json, print_warning
from sospf.cli.relax_certificate import (
    add_derivation_options,
    is_lemma_file,
    list_data_paths,
    prepare_derivation,
    reject_derivation_options,
)
from sospf.cli.relax_worker import Request, Update, export_and_solve
from sospf.cli.table_options import add_table_options, load_table
from sospf.kernel import InputError
from sospf.language.inputs import read_problem
from sospf.language.system import System
from sospf.runtime.files import check_output_paths, write_atomically
from sospf.runtime.search import run_search
from sospf.sdp.isolation import report_progress

EXAMPLES = """\
examples:
  sospf relax problem.sos --degree 4                  print the size report
  sospf relax problem.sos --degree 4 --solve -o problem.dat-s
  sospf relax lemma.json                              derive the SDP that a proof about Ẽ needs
  sospf relax lemma.json --data X=points.csv --data N=900 --solve --certificate guarantee.json
  sospf relax points.csv --system jia-vempala --size 100 --t 2 --whiten --solve
  sospf relax points.csv --system hopkins --size 100 --t 4 --solve --json

A goal `prove f >= g` is relaxed as `minimize f - g`. Answers are in floating point: `minimize` certifies bounds.

exit codes: 0 done; 2 bad input, or too large; 3 timed out, or --solve reached no verdict"""

PASSES = "quotient newton sign-symmetry correlative term-sparsity substitution shift point-cliques scaling"
# Data that was whitened and then saved with three decimals is still within this.
_ISOTROPY_TOLERANCE = 5e-3


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.description = "Compile a polynomial system into an SDP: report its size, export it, solve it."
    parser.epilog = EXAMPLES
    parser.add_argument(
        "input", metavar="FILE", help="a .sos file, a .json certificate, or with --system data (CSV, TSV, .xlsx, .npy)"
    )
    add_degree(parser, "the total degree (default: the least that fits)")
    parser.add_argument("-o", "--output", metavar="OUT.dat-s", help="write the SDP in SDPA sparse format")
    parser.add_argument("--solve", action="store_true", help="solve it")
    add_solver(parser)
    add_timeout(parser, 600)

    data = parser.add_argument_group("systems on data")
    data.add_argument("--system", choices=["jia-vempala", "hopkins"], help="which paper's system to lower")
    data.add_argument("--size", metavar="N", type=parse_positive_int, help="the number of points to select")
    data.add_argument("--t", metavar="T", type=parse_positive_int, help="the paper's t (default: 2, and 4 for hopkins)")
    data.add_argument("--whiten", action="store_true", help="first move the data to mean 0 and covariance I")
    data.add_argument(
        "--sigma", metavar="S", type=parse_positive_float, help="hopkins: the standard deviation (default: 1)"
    )
    add_derivation_options(parser)
    add_table_options(parser)

    passes = parser.add_argument_group("passes", f"PASS is one of: {PASSES}")
    passes.add_argument("--dense", action="store_true", help="start from no passes: the plain relaxation")
    for flag, help in ("with", "run this pass"), ("without", "skip this pass"):
        passes.add_argument(
            f"--{flag}", dest=f"{flag}_", metavar="PASS", choices=PASSES.split(), action="append", default=[], help=help
        )
    passes.add_argument(
        "--products", metavar="K", type=parse_positive_int, default=1, help="multiply up to K inequalities"
    )
    passes.add_argument(
        "--points", metavar="K", type=parse_positive_int, help="per-point cliques of K Boolean variables"
    )


def run_command(args: argparse.Namespace) -> int:
    deadline = time.monotonic() + args.timeout
    check_output_paths([args.output, args.certificate], args.input, *args.keep, *list_data_paths(args))
    is_certificate = args.input.lower().endswith(".json") or (not args.system and is_lemma_file(args.input))
    function, *problem = prepare_derivation(args) if is_certificate else _prepare_system(args)
    fields: dict[str, Any] = dict.fromkeys(["blocks", "moments", "memory", "degree", "variables", "passes"])
    fields |= {"status": "unknown", "value": None, "reason": "not solved: pass --solve"}
    with open_progress() as show_progress:

        def apply_update(previous: Update, update: Update) -> Update:
            show_progress("")
            if update.text and not args.json:
                print(update.text, flush=True)
            if update.sdpa:
                write_atomically(args.output, update.sdpa)
            if update.certificate:
                write_atomically(args.certificate, update.certificate)
            show_progress(update.stage)
            return Update(update.stage or previous.stage, previous.fields | update.fields)

        request = Request(bool(args.output), args.solve, args.solver, deadline)
        timeout, initial = deadline - time.monotonic(), Update("starting", fields)
        search = run_search(function, *problem, request, initial=initial, timeout=timeout, merge=apply_update)
    fields = search.report.fields
    if search.failure:
        cause = f"timed out after {args.timeout:g} s" if search.timed_out else search.failure
        fields["reason"] = f"{search.report.stage}: {cause}"
    if args.json:
        print_json(fields)
    elif search.failure:
        print(f"unknown ({fields['reason']})")
    return EXIT_UNKNOWN if search.failure or (args.solve and fields["status"] == "unknown") else EXIT_SUCCESS


def _prepare_system(args: argparse.Namespace) -> tuple[Any, ...]:
    """Return the worker's function and its arguments, for a .sos file or a paper's system on data."""
    from sospf.compiler.passes.block_selection import Passes

    reject_derivation_options(args)
    if conflicts := set(args.with_) & set(args.without_):
        raise InputError(f"{min(conflicts)} is given to both --with and --without")
    pass_overrides: dict[str, Any] = {name.replace("-", "_"): name in args.with_ for name in args.with_ + args.without_}
    passes = replace(Passes.dense() if args.dense else Passes(), **pass_overrides)
    system = _instantiate_system(args) if args.system else _read_system(args)
    points = args.points or (1 if args.system and passes.point_cliques is None else None)
    options = {"degree": args.degree, "passes": passes, "products": args.products, "points": points}
    return _run_relaxation, system, options


def _run_relaxation(system: System, options: dict[str, Any], request: Request) -> Update:
    from sospf.compiler.relaxation import relax

    report_progress(Update("choosing blocks"))
    export_and_solve(relax(system, **options), request)
    return Update()


def _read_system(args: argparse.Namespace) -> System:

    for option in "size", "t", "whiten", "sigma":
        if getattr(args, option):
            raise InputError(f"--{option} goes with data and --system jia-vempala or --system hopkins")
    if args.input.lower().endswith((".csv", ".tsv", ".npy")):
        raise InputError(f"{args.input} contains data: choose --system jia-vempala or --system hopkins")
    problem = read_problem(args.input)
    if problem.goal is None and problem.objective is None and not problem.given:
        raise InputError(f"{args.input} contains no statement")
    objective = problem.objective if problem.goal is None else problem.goal.difference
    return System(problem.given, objective, maximize=problem.maximize)


def _instantiate_system(args: argparse.Namespace) -> System:
    import numpy as np

    from sospf.clustering import systems
    from sospf.clustering.isotropy import fit_whitening

    if args.size is None:
        raise InputError("--system needs --size N, the number of points to select")
    if args.sigma and args.system != "hopkins":
        raise InputError("--sigma goes with --system hopkins")
    table = load_table(args.input, args)
    if table.ignored or table.skipped_lines or not args.json:
        print_warning(table.format_summary())
    points = fit_whitening(table.points).transform(table.points) if args.whiten else table.points
    count, dimension = points.shape
    if args.size > count:
        raise InputError(f"--size {args.size} is more than the {count} points of {args.input}")
    if not dimension:
        raise InputError(f"all points of {args.input} are equal, so they cannot be whitened")
    if args.system == "hopkins":
        # The system does not depend on the origin, and high moments about a distant one cancel badly.
        data = {"X": points - np.median(points, axis=0), "N": args.size, "sigma": args.sigma or 1}
        return System(systems.hopkins_system(args.t or 4)).instantiate({}, data)
    # Hypothesis (I), Σ XᵢXᵢᵀ ⪯ n·I, without which (g*) would exclude true clusters.
    if (spread := np.linalg.norm(points, 2) / np.sqrt(count)) > np.sqrt(1 + _ISOTROPY_TOLERANCE):
        raise InputError(
            f"{args.input} is not in isotropic position: the root mean square along one direction is {spread:.4g}, and "
            "jia-vempala needs at most 1. Pass --whiten"
        )
    t = args.t or 2
    data = {"X": points, "N": args.size, "n": count}
    return System(systems.system_a_hat(t)).instantiate(systems.sizes(count, dimension, t), data)
