"""Write a rubric from runs that are known to be right. Exits 0 if it accepts them and rejects every wrong run, 1 if a
wrong run cannot be told apart from them, and 2 for a wrong call or a run that no tolerance can accept.

Example:
  sciverify calibrate reference/ --accept other-compiler/ --accept more-ranks/ --reject unfixed/ --out rubric.toml
"""

from __future__ import annotations

import argparse
import os
from typing import Any

from sciverify.cli import arguments
from sciverify.cli.outputs import clear_outputs
from sciverify.data.errors import TaskError
from sciverify.data.storage import write_atomically
from sciverify.reports.json_report import to_json
from sciverify.reports.terminal import ProgressLine, printable
from sciverify.reports.tuning import calibration_report, calibration_text
from sciverify.tuning.calibration import calibrate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", help=arguments.RUN)
    runs: dict[str, Any] = {"action": "extend", "nargs": "+", "metavar": "RUN"}
    parser.add_argument("--accept", required=True, help="a run that is known to be right", **runs)
    parser.add_argument("--reject", default=[], help="a run that is known to be wrong", **runs)
    parser.add_argument("--out", required=True, metavar="FILE", help="the rubric to write")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--update", action="store_true", help="update that rubric; your comments and rules stay")
    existing.add_argument("--force", action="store_true", help="replace it")
    arguments.add_format(parser)
    parser.add_argument("--all", action="store_true", help="list every quantity")
    arguments.add_json(parser)
    parser.add_argument("--html", metavar="FILE", help="also write a page that shows every run under the new rubric")


def run(args: argparse.Namespace) -> int:
    if os.path.isdir(args.out):
        raise TaskError(f"--out {args.out} is a folder; name a file, such as {os.path.join(args.out, 'rubric.toml')}")
    exists = os.path.isfile(args.out)
    runs = [args.reference, *args.accept, *args.reject]
    if os.path.realpath(args.out) in map(os.path.realpath, runs):
        raise TaskError(f"--out {args.out} is one of the runs; name the rubric to write, such as rubric.toml")
    if exists and not (args.update or args.force):
        raise TaskError(f"{args.out} exists; add --update to keep your comments and rules, or --force to replace it")
    clear_outputs(args, ("html",), (args.out, *runs))
    with ProgressLine() as progress:
        calibration = calibrate(
            args.reference,
            args.accept,
            reject=args.reject,
            rubric=args.out if exists and args.update else None,
            format=args.format,
            progress=progress,
        )
    calibration.save(args.out, overwrite=exists)
    if args.html:
        from sciverify.api.pages import calibration_html

        page = calibration_html(
            args.reference,
            args.out,
            accept=args.accept,
            reject=args.reject,
            warnings=calibration.warnings,
            format=args.format,
        )
        write_atomically(args.html, page)
    if args.json:
        print(to_json(calibration_report(calibration)), end="")
    else:
        print(f"{calibration_text(calibration, args.all)}\n\nWrote {printable(args.out)}")
    return 1 if calibration.inseparable else 0
