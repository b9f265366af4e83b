"""Measure what the unfixed build earns. The floor file records the rubrics and profile, and `grade` refuses it under
others. Exits 2 if the unfixed build leaves no room for reward.

Example:
  sciverify floor --candidate unfixed/ --reference reference/ --out floor.json
"""

from __future__ import annotations

import argparse

from sciverify.api.verifier import check_unfixed_folder
from sciverify.cli.grade import add_grading_arguments, graded
from sciverify.cli.outputs import clear_outputs
from sciverify.reports.json_report import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grading_arguments(parser, "the unfixed build's output")
    parser.add_argument("--out", metavar="FILE", help="the floor file to write")
    parser.add_argument(
        "--straw-status", metavar="TEXT", help="how the unfixed build's run went; its output is graded all the same"
    )
    # ScienceIDE's grade_floor.py takes these two for the grader that it starts.
    for option in ("--grade", "--timeout"):
        parser.add_argument(option, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    clear_outputs(args, ("out", "report"), (args.profile,))
    verifier, grade = graded(args, None, raw=True)
    if args.straw_status in (None, "ok"):
        check_unfixed_folder(args.candidate, verifier)
    floor = verifier.floor_of(grade, args.straw_status)
    if args.out:
        floor.save(args.out)
    print(to_json(floor.to_dict(), indent=None), end="")
    return 0
