"""`sospf certify`: an exact certificate that labelled clusters are identifiable."""

import argparse

from sospf.cli.options import add_timeout, parse_positive_float, parse_positive_int
from sospf.cli.output import EXIT_SUCCESS, EXIT_UNKNOWN, open_progress, print_json, print_warning, save_result
from sospf.cli.table_options import add_table_options, load_table
from sospf.clustering.certification.identifiability import certify
from sospf.datasets.labels import read_labels
from sospf.runtime.files import check_output_paths


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Prove that every subset of N points whose t-th moments are at most 2·t^(t/2)·σ^t in all\n"
        "directions lies almost within one cluster, and that there is such a subset."
    )
    parser.epilog = (
        "examples:\n"
        "  sospf certify data.csv labels.csv -o identifiable.json\n"
        "  sospf certify data.csv labels.csv --sigma 0.5 --size 100"
    )
    parser.add_argument("data", metavar="DATA", help="the points, taken as they are: CSV, TSV, .xlsx or .npy")
    parser.add_argument("labels", metavar="LABELS", help="one label a point, -1 for an outlier")
    parser.add_argument("--t", type=parse_positive_int, default=4, help="the order of the moments, even (default: 4)")
    parser.add_argument(
        "--sigma", type=parse_positive_float, default=1, help="the clusters' standard deviation (default: 1)"
    )
    parser.add_argument(
        "--size", metavar="N", type=parse_positive_int, help="the subsets' size (default: the smallest cluster's)"
    )
    parser.add_argument("-o", "--output", metavar="CERT", help="write the certificate here")
    parser.add_argument("--label-column", metavar="NAME", help="the column of LABELS to use, by name or number")
    add_table_options(parser)
    add_timeout(parser, 600)


def run_command(args: argparse.Namespace) -> int:
    check_output_paths([args.output], args.data, args.labels)
    table = load_table(args.data, args)
    labels = read_labels(args.labels, len(table.points), table.keys, args.label_column)
    print_warning(table.format_summary())
    with open_progress() as show_progress:
        result = certify(table.points, labels, args.t, args.sigma, args.size, args.timeout, show_progress)
    save_result(result, args.output)
    if args.json:
        print_json(result.to_json())
    else:
        print(result)
    return EXIT_UNKNOWN if result.delta is None else EXIT_SUCCESS
