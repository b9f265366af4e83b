"""Compare a run with a reference. Exits 0 if they are equivalent, 1 if they differ, and 2 for a wrong call, a bad
reference or a bad rubric.

Example:
  sciverify compare new-run/ reference-run/ --rtol 1e-8 --atol 1e-12 --exclude '*.hst'
"""

from __future__ import annotations

import argparse

from sciverify.api.comparing import compare
from sciverify.data.storage import remove_stale, write_atomically
from sciverify.reports.terminal import ProgressLine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("candidate", help="a folder, a file, or a stem such as T.0000000120")
    parser.add_argument("reference", help="the same, of the run that is known to be right")
    parser.add_argument("--rubric", metavar="FILE", help="tolerances by field, as TOML")
    parser.add_argument("--rtol", type=float, metavar="X", help="relative tolerance, as in NumPy")
    parser.add_argument("--atol", type=float, metavar="X", help="absolute tolerance, as in NumPy")
    parser.add_argument(
        "--include", action="append", default=[], metavar="GLOB", help="compare only these fields or files"
    )
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="leave out these fields or files"
    )
    parser.add_argument("--format", metavar="NAME", help="read the files in this format")
    parser.add_argument("--all", action="store_true", help="list every field, with how close it came to its bound")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--junit", metavar="FILE", help="also write the result as JUnit XML")


def run(args: argparse.Namespace) -> int:
    remove_stale(args.junit)
    options = {name: getattr(args, name) for name in ("rubric", "rtol", "atol", "include", "exclude", "format")}
    with ProgressLine() as progress:
        comparison = compare(args.candidate, args.reference, margins=args.all, progress=progress, **options)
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
