"""List the series, frames and fields of a file or folder, under the names that rubrics use. Exits 2 if a file is
damaged or nothing can be read.

Example:
  sciverify show run/
"""

from __future__ import annotations

import argparse
from typing import Any

from sciverify.cli import arguments
from sciverify.data.errors import ReadError
from sciverify.readers.opening import open_run
from sciverify.reports.contents import contents_text, run_contents
from sciverify.reports.json_report import plain, to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help=arguments.RUN)
    parser.add_argument("--rubric", metavar="FILE", help="also read the files that this rubric names or describes")
    arguments.add_format(parser)
    arguments.add_read(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    reads: list[tuple[str, Any]] = [("*", dict(args.read))] * bool(args.read)
    named = []
    if args.rubric is not None:
        from sciverify.tolerances.rubric_file import load_rubric

        rubric = load_rubric(args.rubric)
        reads, named = [*rubric.reads, *reads], rubric.patterns
    contents = run_contents(open_run(args.path, format=args.format, reads=reads, named=named, discover=True))
    print(to_json(plain(contents)).rstrip() if args.json else contents_text(contents))
    if not contents["series"]:
        advice = "give --format if names hide the format, or --read dtype=... for raw binary"
        raise ReadError(f"{args.path} holds no output that can be read; {advice}")
    for series in contents["series"]:
        for error in series["errors"]:
            raise ReadError(error)
    return 0
