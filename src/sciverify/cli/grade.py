"""Score a candidate's cases and print its reward as one line of JSON. Exits 0 whatever the score. On a bad
reference, rubric or floor it exits 2 and leaves no reward file.

Example:
  sciverify grade --candidate out/ --reference reference/ --floor-file floor.json --out reward.json
  sciverify grade --profile mitgcm-ocean --candidate out/ --reference reference/ --checks-dir checks/
"""

from __future__ import annotations

import argparse
import os
import sys

from sciverify.api.verifier import Verifier
from sciverify.cli import arguments
from sciverify.cli.outputs import clear_outputs
from sciverify.data.errors import TaskError
from sciverify.data.storage import remove_stale, write_atomically
from sciverify.reports.json_report import to_json
from sciverify.reports.terminal import ProgressLine, printable
from sciverify.scoring.grading import Grade


def add_grading_arguments(parser: argparse.ArgumentParser, candidate: str) -> None:
    add = parser.add_argument
    add("--candidate", required=True, metavar="DIR", help=f"{candidate}, laid out as the reference is")
    arguments.add_task(parser)
    add("--weight", action="append", type=_weight, default=[], metavar="CASE=X", help="how much a case counts (1)")
    add("--digit-credit", action="store_true", help="give inaccurate cases credit for matching digits")
    add("--report", metavar="FILE", help="write the findings of each case as JSON")


def _weight(text: str) -> tuple[str, float]:
    case, _, number = text.rpartition("=")
    try:
        return case, float(number)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form CASE=X, such as shock=2") from error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grading_arguments(parser, "the output to grade")
    floor = parser.add_mutually_exclusive_group()
    floor.add_argument("--floor", metavar="X", help="the reward of the unfixed build")
    floor.add_argument("--floor-file", metavar="FILE", help="the same, as written by `sciverify floor`")
    floor.add_argument("--raw-floor-measurement", action="store_true", help="use no floor")
    parser.add_argument("--out", metavar="FILE", help="also write the reward to this file")
    parser.add_argument("--html", metavar="FILE", help="also write a page with plots of each case")


def graded(args: argparse.Namespace, floor: float | str | None, raw: bool) -> tuple[Verifier, Grade]:
    """Grade the candidate, name each failing case's cause on standard error, and write the report."""
    verifier = Verifier(
        args.reference,
        args.rubrics,
        profile=args.profile,
        cases=args.case,
        floor=floor,
        raw=raw,
        weights=dict(args.weight),
        digit_credit=args.digit_credit,
        cache=False,
    )
    with ProgressLine() as progress:
        grade = verifier.grade(args.candidate, progress=progress)
    for case in grade.cases.values():
        if not case.passed:
            print(printable(f"{case.name} scores {case.score:.6g}. {case.cause}"), file=sys.stderr)
    if args.report:
        from sciverify.reports.grade_report import grade_report

        write_atomically(args.report, to_json(grade_report(grade)))
    return verifier, grade


def run(args: argparse.Namespace) -> int:
    clear_outputs(args, ("out", "report", "html"), (args.floor_file, args.profile))
    if args.html and not os.path.exists(args.html):
        # The page comes after the reward, so that no candidate can cost it. A bad path must fail before both.
        write_atomically(args.html, "")
        remove_stale(args.html)
    try:
        floor = args.floor_file if args.floor is None else float(args.floor)
    except ValueError as error:
        raise TaskError(f"--floor {args.floor} is not a number; for a file, use --floor-file") from error
    _, grade = graded(args, floor, args.raw_floor_measurement)
    # ScienceIDE's reward files have their keys sorted.
    rewards = grade.rewards if grade.terms.report == "none" else dict(sorted(grade.rewards.items()))
    if args.out:
        write_atomically(args.out, to_json(rewards))
    print(to_json(rewards, indent=None), end="")
    if args.html:
        from sciverify.api.pages import grade_html

        page = grade_html(grade, args.candidate, args.reference, args.rubrics, profile=args.profile)
        write_atomically(args.html, page)
    return 0
