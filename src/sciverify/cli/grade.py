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
from collections.abc import Sequence

from sciverify.api.verifier import Verifier
from sciverify.data.errors import TaskError
from sciverify.data.storage import remove_stale, write_atomically
from sciverify.reports.json_report import to_json
from sciverify.reports.terminal import ProgressLine, printable
from sciverify.scoring.grading import Grade


def add_task_arguments(parser: argparse.ArgumentParser, candidate: str) -> None:
    parser.add_argument(
        "--candidate", required=True, metavar="DIR", help=f"{candidate}, with a sub-folder for each case"
    )
    parser.add_argument("--reference", required=True, metavar="DIR", help="the right output, laid out in the same way")
    parser.add_argument("--rubrics", "--checks-dir", metavar="DIR", help="holds <case>/rubric.toml or rubric.json")
    parser.add_argument(
        "--profile", metavar="NAME", help="how findings become scores: a name or a .toml file; by default inferred"
    )
    parser.add_argument("--case", action="append", metavar="NAME", help="grade this case; by default all")
    parser.add_argument(
        "--weight",
        action="append",
        type=weight,
        default=[],
        metavar="CASE=X",
        help="how much a case counts; by default 1",
    )
    parser.add_argument("--digit-credit", action="store_true", help="give inaccurate cases credit for matching digits")
    parser.add_argument("--report", metavar="FILE", help="write the findings of each case as JSON")


def weight(text: str) -> tuple[str, float]:
    case, _, number = text.rpartition("=")
    return case, float(number)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_task_arguments(parser, "the output to grade")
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


def clear_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Delete the results of an earlier run, but never a file that this one reads."""
    read = {os.path.realpath(path) for path in inputs if path and os.path.isfile(path)}
    clashes = [path for path in outputs if path and os.path.realpath(path) in read]
    for path in outputs:
        if path not in clashes:
            remove_stale(path)
    if clashes:
        raise TaskError(f"{clashes[0]} is both an input and an output; write to another file")


def run(args: argparse.Namespace) -> int:
    clear_outputs((args.out, args.report, args.html), (args.floor_file, args.profile))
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
