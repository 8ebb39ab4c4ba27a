"""`sospf sample`: write demonstration data."""

import argparse

from sospf.cli.options import parse_positive_float, parse_positive_int
from sospf.cli.output import EXIT_SUCCESS, print_json
from sospf.clustering.samples import SHAPES, draw_sample
from sospf.datasets.writers import format_csv, write_labels, write_points
from sospf.runtime.files import check_output_paths


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.description = "Write a sample of a Gaussian mixture with outliers."
    parser.epilog = (
        "examples:\n"
        "  sospf sample -o data.csv --labels truth.csv\n"
        "  sospf sample --shape spheres -n 300 -k 2 --separation 10 --noise 0 -o spheres.csv"
    )
    add = parser.add_argument
    add("--shape", choices=SHAPES, default=SHAPES[0], help="default: pancakes, which k-means cuts the wrong way")
    add("-n", type=parse_positive_int, default=1000, help="the number of points (default: 1000)")
    add("-d", type=parse_positive_int, default=2, help="the dimension (default: 2)")
    add("-k", type=parse_positive_int, default=3, help="the number of clusters (default: 3)")
    add("--separation", metavar="Δ", type=parse_positive_float, default=8, help="in standard deviations (default: 8)")
    add("--noise", metavar="ETA", type=float, default=0.05, help="the fraction of outliers (default: 0.05)")
    add("--seed", metavar="S", type=int, default=0, help="default: 0")
    add("-o", "--output", metavar="DATA", help="a .csv, .tsv, .xlsx or .npy file (default: print the points)")
    add("--labels", metavar="FILE", help="write the true labels here, -1 for an outlier")


def run_command(args: argparse.Namespace) -> int:
    check_output_paths([args.output, args.labels])
    points, labels = draw_sample(args.shape, args.n, args.d, args.k, args.separation, args.noise, args.seed)
    if args.output:
        write_points(args.output, points)
    if args.labels:
        write_labels(args.labels, labels)
    if args.json:
        print_json({"output": args.output} if args.output else {"points": points, "labels": labels})
    elif args.output:
        print(f"wrote {args.n} points in {args.d} dimensions, from {args.k} clusters, to {args.output}")
    else:
        print(format_csv(points), end="")
    return EXIT_SUCCESS
