"""The options of the commands that read a table of points."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sospf.datasets.columns import Table


def add_table_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the data").add_argument
    add("--columns", metavar="A,B", help="names or numbers (default: all but text, dates, ids and labels)")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is a header (default: inferred)")
    add("--decimal", metavar="MARK", choices=[".", ","], help="the decimal mark, . or , (default: inferred)")
    add("--sheet", metavar="NAME", help="the worksheet of an .xlsx file that has several")


def load_table(path: str, args: argparse.Namespace) -> Table:
    # Imported late: `relax` has these options, and needs pandas only for a table.
    from sospf.datasets.points import read_table

    columns = args.columns and [name.strip() for name in args.columns.split(",")]
    return read_table(path, columns, has_header=args.header, decimal_mark=args.decimal, sheet=args.sheet)
