"""Judge the final answer of each response in a JSONL file against its gold answer.

A line has gold_answer and either raw_llm_response or llm_response. It may have uid, question, answer_type, domain
and gold_judgment (true or false). With labels, the summary gives accuracy and false accepts by domain.
Exit status: 0 whatever the verdicts, 2 for a bad file or call.

Example:
  sciverify answers pairs.jsonl --out results.jsonl
"""

import argparse
import json
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from sciverify.answers import EndpointJudge, Result, check
from sciverify.answers.extra import require_extra
from sciverify.answers.judges import JUDGE_FAILED
from sciverify.answers.pairs import RESPONSE_FIELDS, Pair, Tally, read_pairs
from sciverify.cli.outputs import clear_outputs
from sciverify.data.errors import TaskError
from sciverify.data.storage import write_atomically
from sciverify.reports.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pairs", type=Path, metavar="PAIRS.jsonl")
    parser.add_argument("--out", type=Path, metavar="F", help="write uid, verdict, reason and answer for each pair")
    parser.add_argument("--field", metavar="NAME", help="read the response from this field alone")
    parser.add_argument("--rtol", type=float, default=0.0, metavar="X", help="also accept this relative error")
    parser.add_argument(
        "--atol", type=float, default=0.0, metavar="X", help="also accept this error in the gold's unit"
    )
    judge = parser.add_argument_group("a judge for undecided pairs (off by default)")
    judge.add_argument("--judge-url", metavar="URL", help="an OpenAI-compatible server, as http://localhost:8000/v1")
    judge.add_argument("--judge-model", metavar="NAME", help="the model's name on that server")
    judge.add_argument("--judge-key-env", metavar="VAR", help="the environment variable that holds its key")
    judge.add_argument("--judge-timeout", type=float, default=60.0, metavar="S", help="seconds to wait (60)")
    judge.add_argument("--judge-requests", type=int, default=4, metavar="N", help="requests at a time (4)")


def _summary(tallies: list[tuple[str, Tally]]) -> str:
    rows: list[tuple[str, ...]] = [("domain", "pairs", "equivalent", "undecided", "accuracy", "false accepts")]
    for domain, tally in tallies:
        accuracy = f"{tally.right / tally.labelled:.1%}" if tally.labelled else "-"
        false_accepts = f"{tally.false_accepts}/{tally.labelled_false}" if tally.labelled else "-"
        rows.append(
            (printable(domain), *map(str, (tally.pairs, tally.accepted, tally.undecided)), accuracy, false_accepts)
        )
    width = max(len(row[0]) for row in rows)
    shown = len(rows[0]) if tallies[-1][1].labelled else 4
    return "\n".join(row[0].ljust(width) + "".join(cell.rjust(15) for cell in row[1:shown]) for row in rows)


def run(args: argparse.Namespace) -> int:
    require_extra()
    if bool(args.judge_url) != bool(args.judge_model) or args.judge_requests < 1:
        raise TaskError("--judge-url and --judge-model go together, and --judge-requests must be at least 1")
    clear_outputs(args, ("out",), (args.pairs,))
    judge = args.judge_url and EndpointJudge(args.judge_url, args.judge_model, args.judge_key_env, args.judge_timeout)
    pairs = read_pairs(args.pairs, [args.field] if args.field else RESPONSE_FIELDS)

    def judged(pair: Pair) -> Result:
        try:
            return check(
                pair.response, pair.gold, pair.question, pair.answer_type, rtol=args.rtol, atol=args.atol, judge=judge
            )
        except TaskError as error:
            raise TaskError(f"{pair.place}: {error}") from error

    with ThreadPoolExecutor(args.judge_requests) as pool:
        results = list(zip(pairs, (pool.map if judge else map)(judged, pairs), strict=True))
    if args.out:
        lines = (json.dumps({"uid": pair.uid, **asdict(result)}) + "\n" for pair, result in results)
        write_atomically(args.out, "".join(lines))
    domains: defaultdict[str, Tally] = defaultdict(Tally)
    total = Tally()
    for pair, result in results:
        domains[pair.domain or "(none)"].add(result, pair.label)
        total.add(result, pair.label)
    print(_summary([*(sorted(domains.items()) if any(pair.domain for pair in pairs) else []), ("all", total)]))
    if failures := [result.reason for _, result in results if result.reason.startswith(JUDGE_FAILED)]:
        print(f"{len(failures)} left undecided because {printable(failures[0])}", file=sys.stderr)
    return 0
