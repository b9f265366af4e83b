"""List the series, frames and fields of a file or folder, under the names that rubrics use. Exits 2 if a file is
damaged or nothing can be read.

Example:
  sciverify show run/
"""

from __future__ import annotations

import argparse

from sciverify.data.errors import ReadError
from sciverify.readers.opening import open_run
from sciverify.reports.contents import contents_text, run_contents
from sciverify.reports.json_report import plain, to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a folder, a file, or a stem such as T.0000000120")
    parser.add_argument("--format", metavar="NAME", help="read the files in this format")
    parser.add_argument("--json", action="store_true", help="print the list as JSON")


def run(args: argparse.Namespace) -> int:
    contents = run_contents(open_run(args.path, format=args.format))
    print(to_json(plain(contents)).rstrip() if args.json else contents_text(contents))
    if not contents["series"]:
        raise ReadError(f"{args.path} holds no output that can be read")
    for series in contents["series"]:
        for error in series["errors"]:
            raise ReadError(error)
    return 0
