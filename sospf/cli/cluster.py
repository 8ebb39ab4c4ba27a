"""`sospf cluster`: cluster a Gaussian mixture with outliers."""

import argparse
import sys
import time
from dataclasses import asdict

import numpy as np
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from sospf.cli.options import add_timeout, parse_positive_float, parse_positive_int
from sospf.cli.output import EXIT_SUCCESS, EXIT_UNKNOWN, open_progress, print_json, print_warning, save_result
from sospf.cli.rendering import create_table, print_renderables
from sospf.cli.table_options import add_table_options, load_table
from sospf.clustering.api import METHODS, cluster_points
from sospf.clustering.result import OUTLIER, Clustering, UnidentifiedError
from sospf.datasets.writers import write_labels
from sospf.export.plot import get_image_format, plot_clustering
from sospf.runtime.files import check_output_paths
from sospf.sdp.isolation import WorkerCrash

_RESULT_KEYS = ("labels", "rounded_labels", "guarantee", "weights", "means", "covariances")


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.description = "Cluster a Gaussian mixture with outliers, by rounding a sum-of-squares relaxation."
    parser.epilog = (
        "examples:\n"
        "  sospf sample -o data.csv\n"
        "  sospf cluster data.csv -k 3 -o labels.csv --plot clusters.png\n"
        "  sospf cluster iris.csv -k 3 --noise 0 --columns petal_length,petal_width\n"
        "  sospf cluster spheres.npy -k 3 --method pairwise --certificate guarantee.json\n"
        "  sospf cluster spheres.npy -k 4 --method hopkins --sigma 1"
    )
    add = parser.add_argument
    add("data", metavar="DATA", help="one point a row: CSV, TSV, .xlsx or .npy")
    add("-k", metavar="K", type=parse_positive_int, required=True, help="the number of clusters")
    add("--noise", metavar="ETA", type=float, default=0.05, help="the maximum outlier fraction (default: 0.05)")
    add("--method", choices=METHODS, default=METHODS[0], help="default: separation")
    add("--seed", metavar="S", type=int, default=0, help="the same seed gives the same labels (default: 0)")
    add("--t", type=parse_positive_int, help="the order of moments (default: 2; 4 for hopkins with k ≤ 4 or d ≤ 3)")
    add("--sigma", type=parse_positive_float, help="for hopkins: the standard deviation (default: estimated)")
    add("--no-objective", action="store_true", help="for jia-vempala: run Algorithm 1 as printed")
    add_timeout(parser, None)
    add("-o", "--output", metavar="LABELS.csv", help="write one label a data row, -1 for an outlier")
    add("--plot", metavar="FILE", help="draw the clusters and the matrix Ẽppᵀ: .png, .svg or .pdf")
    add("--certificate", metavar="CERT", help="write the exact guarantee for the labels, unless it is trivial")
    add_table_options(parser)


def run_command(args: argparse.Namespace) -> int:
    check_output_paths([args.output, args.plot, args.certificate], args.data)
    if args.plot:
        get_image_format(args.plot)
    table = load_table(args.data, args)
    if not args.json:
        print(table.format_summary())
    elif table.ignored or table.skipped_lines:
        print_warning(table.format_summary())
    options = {"method": args.method, "t": args.t, "sigma": args.sigma, "objective": not args.no_objective}
    options["timeout"], start = args.timeout, time.monotonic()
    try:
        with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
            task = bar.add_task("clustering", total=1)
            clustering = cluster_points(
                table.points,
                args.k,
                args.noise,
                args.seed,
                on_progress=lambda done: bar.update(task, completed=done),
                **options,
            )
    except (UnidentifiedError, TimeoutError, WorkerCrash) as error:
        print_warning(str(error))
        if args.json:
            print_json(dict.fromkeys(_RESULT_KEYS) | {"reason": str(error)})
        return EXIT_UNKNOWN
    if clustering.warning:
        print_warning(clustering.warning)
    if args.output:
        write_labels(args.output, clustering.labels)
    if args.plot:
        plot_clustering(table.points, clustering, args.plot, table.columns)
    guarantee = certificate_path = None
    if args.certificate or args.method == "pairwise":
        from sospf.clustering.certification.guarantee import certify_labels  # slow to import

        remaining = args.timeout and max(args.timeout - (time.monotonic() - start), 1e-3)
        with open_progress() as show_progress:
            guarantee = certify_labels(table.points, clustering.labels, args.k, remaining, show_progress)
        certificate_path = save_result(guarantee, args.certificate)
    if args.json:
        tests = [
            {name: asdict(test) | {"verdict": test.verdict} for name, test in own.items()} for own in clustering.tests
        ]
        estimates = {"weights": clustering.weights, "means": clustering.means, "covariances": clustering.covariances}
        print_json(
            {
                "labels": clustering.labels,
                "rounded_labels": clustering.rounded_labels,
                "guarantee": None if guarantee is None else guarantee.bounds_to_json(),
                "guarantee_reason": None if guarantee is None else guarantee.reason,
                "certificate": certificate_path,
                **estimates,
                "tests": tests,
                "columns": table.columns,
                "warning": clustering.warning,
            }
        )
    else:
        print_renderables([_create_summary_table(clustering)])
        if guarantee is not None:
            print(guarantee)
    return EXIT_SUCCESS


def _create_summary_table(clustering: Clustering) -> Table:
    table = create_table("cluster", "points", "weight", "(d′)", "(g′)", "mean")
    for j, tests in enumerate(clustering.tests):
        mean = ", ".join(f"{value:.4g}" for value in clustering.means[j, :6]) + ", …" * (clustering.means.shape[1] > 6)
        verdicts = tests["d"].verdict, tests["g"].verdict
        table.add_row(
            str(j), f"{np.sum(clustering.labels == j):6}", f"{clustering.weights[j]:6.3f}", *verdicts, f"({mean})"
        )
    table.add_row("outliers", f"{np.sum(clustering.labels == OUTLIER):6}")
    return table
