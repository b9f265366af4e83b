"""List the series, frames and fields of a file or folder, under the names that rubrics use. Exits 2 if a file is
damaged or nothing can be read.

Example:
  sciverify show run/
"""

from __future__ import annotations

import argparse

from sciverify.cli import arguments
from sciverify.data.errors import ReadError
from sciverify.readers.opening import open_run
from sciverify.reports.contents import contents_text, run_contents
from sciverify.reports.json_report import plain, to_json
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.rubric_file import load_rubric


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help=arguments.RUN)
    parser.add_argument("--rubric", metavar="FILE", help="also read the files that this rubric names or describes")
    arguments.add_format(parser)
    arguments.add_read(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    rubric = Rubric() if args.rubric is None else load_rubric(args.rubric)
    reads = [*rubric.reads, *[("*", dict(args.read))] * bool(args.read)]
    contents = run_contents(open_run(args.path, format=args.format, reads=reads, named=rubric.patterns, discover=True))
    print(to_json(plain(contents)).rstrip() if args.json else contents_text(contents))
    if not contents["series"]:
        advice = "give --format if names hide the format, or --read dtype=... for raw binary"
        raise ReadError(f"{args.path} holds no output that can be read; {advice}")
    for series in contents["series"]:
        for error in series["errors"]:
            raise ReadError(error)
    return 0
