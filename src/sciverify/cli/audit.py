"""Check that a task is fit to train on. Exits 0 if it is sound, 1 if it is not, and 2 for a wrong call, a bad
reference or a bad rubric.

Example:
  sciverify audit --reference reference/ --rubrics rubrics/ --fixed repaired/ --unfixed unfixed/ --agent-dir workspace/
"""

from __future__ import annotations

import argparse

from sciverify.api.tuning import audit
from sciverify.cli import arguments
from sciverify.reports.json_report import to_json
from sciverify.reports.terminal import ProgressLine
from sciverify.reports.tuning import audit_report, audit_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_task(parser)
    parser.add_argument("--fixed", metavar="DIR", help="the official fix's output, which must score 1")
    parser.add_argument("--unfixed", metavar="DIR", help="the unfixed build's output, which must leave room")
    parser.add_argument("--floor-file", metavar="FILE", help="the floor that training will use")
    parser.add_argument("--agent-dir", metavar="DIR", help="search this folder for copies of graded output")
    parser.add_argument("--all", action="store_true", help="list every quantity and every file that is not graded")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("profile", "fixed", "unfixed", "agent_dir")}
    with ProgressLine() as progress:
        result = audit(
            args.reference, args.rubrics, cases=args.case, floor=args.floor_file, progress=progress, **options
        )
    print(to_json(audit_report(result)) if args.json else f"{audit_text(result, args.all)}\n", end="")
    return 0 if result.sound else 1
