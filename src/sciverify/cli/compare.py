"""Compare a run with a reference. Exits 0 if they are equivalent, 1 if they differ, and 2 for a wrong call, a bad
reference or a bad rubric.

Example:
  sciverify compare new-run/ reference-run/ --rtol 1e-8 --atol 1e-12 --exclude '*.hst'
"""

from __future__ import annotations

import argparse
import os

from sciverify.api.comparing import compare, examine
from sciverify.cli import arguments
from sciverify.cli.outputs import clear_outputs
from sciverify.data.errors import TaskError
from sciverify.data.storage import write_atomically
from sciverify.reports.terminal import ProgressLine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("candidate", help=arguments.RUN)
    add("reference", help="the same, of the run that is known to be right")
    add("--rubric", metavar="FILE", help="tolerances by field, as TOML")
    add("--rtol", type=float, metavar="X", help="relative tolerance, as in NumPy; replaces the default rule")
    add("--atol", type=float, metavar="X", help="absolute tolerance, as in NumPy; replaces the default rule")
    add("--include", action="append", default=[], metavar="GLOB", help="compare only these fields or files")
    add("--exclude", action="append", default=[], metavar="GLOB", help="leave out these fields or files")
    arguments.add_format(parser)
    arguments.add_read(parser)
    add("--all", action="store_true", help="list every field, with how close it came to its bound")
    arguments.add_json(parser)
    add("--junit", metavar="FILE", help="also write the result as JUnit XML")
    add("--html", metavar="FILE", help="also write a page with plots, which works offline")
    add("--diff", metavar="FILE", help="also write candidate minus reference as NetCDF")


def run(args: argparse.Namespace) -> int:
    for folder in (args.candidate, args.reference) if args.diff else ():
        if os.path.realpath(args.diff).startswith(os.path.join(os.path.realpath(folder), "")):
            raise TaskError(f"--diff {args.diff} would be compared as output of {folder}; write it elsewhere")
    clear_outputs(args, ("junit", "html", "diff"), (args.candidate, args.reference, args.rubric))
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
