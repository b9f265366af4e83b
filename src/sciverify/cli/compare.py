"""Compare a run with a reference. Exits 0 if they are equivalent, 1 if they differ, and 2 for a wrong call, a bad
reference or a bad rubric.

Example:
  sciverify compare new-run/ reference-run/ --rtol 1e-8 --atol 1e-12 --exclude '*.hst'
"""

from __future__ import annotations

import argparse
import os

from sciverify.api.comparing import compare, examine
from sciverify.cli.read_options import add_read_argument
from sciverify.data.errors import TaskError
from sciverify.data.storage import remove_stale, write_atomically
from sciverify.reports.terminal import ProgressLine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("candidate", help="a folder, a file, or a stem such as T.0000000120")
    parser.add_argument("reference", help="the same, of the run that is known to be right")
    parser.add_argument("--rubric", metavar="FILE", help="tolerances by field, as TOML")
    parser.add_argument(
        "--rtol", type=float, metavar="X", help="relative tolerance, as in NumPy; replaces the default rule"
    )
    parser.add_argument(
        "--atol", type=float, metavar="X", help="absolute tolerance, as in NumPy; replaces the default rule"
    )
    parser.add_argument(
        "--include", action="append", default=[], metavar="GLOB", help="compare only these fields or files"
    )
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="leave out these fields or files"
    )
    parser.add_argument("--format", metavar="NAME", help="read the files in this format")
    add_read_argument(parser)
    parser.add_argument("--all", action="store_true", help="list every field, with how close it came to its bound")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--junit", metavar="FILE", help="also write the result as JUnit XML")
    parser.add_argument("--html", metavar="FILE", help="also write a page with plots, which works offline")
    parser.add_argument("--diff", metavar="FILE", help="also write candidate minus reference as NetCDF")


def run(args: argparse.Namespace) -> int:
    _clear_outputs(args)
    options = {name: getattr(args, name) for name in ("rubric", "rtol", "atol", "include", "exclude", "format")}
    options["read"] = dict(args.read)
    with ProgressLine() as progress:
        if args.html or args.diff:
            examination = examine(args.candidate, args.reference, progress=progress, **options)
            comparison = examination.comparison
        else:
            comparison = compare(args.candidate, args.reference, margins=args.all, progress=progress, **options)
    if args.html:
        from sciverify.reports.html import comparison_page

        page = comparison_page(examination, args.candidate, args.reference, has_rubric=args.rubric is not None)
        write_atomically(args.html, page)
    if args.diff:
        from sciverify.reports.differences import write_differences

        write_differences(args.diff, examination)
    if args.junit:
        from sciverify.reports.junit import junit_xml

        write_atomically(args.junit, junit_xml(comparison))
    if args.json:
        from sciverify.reports.json_report import comparison_report, to_json

        print(to_json(comparison_report(comparison)), end="")
    else:
        from sciverify.reports.text import comparison_text

        print(comparison_text(comparison, args.all))
    return 0 if comparison.passed else 1


def _clear_outputs(args: argparse.Namespace) -> None:
    """A slip must not delete an input. The differences would also be read as output if they lay in a run's folder."""
    for option in ("junit", "html", "diff"):
        if path := getattr(args, option):
            target = os.path.realpath(path)
            for given in map(os.path.realpath, filter(None, (args.candidate, args.reference, args.rubric))):
                if target == given or (option == "diff" and target.startswith(os.path.join(given, ""))):
                    raise TaskError(f"--{option} {path} is among the files that are compared; write it elsewhere")
            remove_stale(path)
