"""The `answers` command beside a math-verify script, and the `claims` command, from a cold start."""

import json
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from harness import SCIVERIFY, Row, absent, command, overhead, race, speedup

PEER_SCRIPT = """
import json, sys
from math_verify import parse, verify

pairs = [json.loads(line) for line in open(sys.argv[1])]
assert all(verify(parse(pair["gold_answer"]), parse(pair["llm_response"])) for pair in pairs)
"""
FORMS = [
    (r"\frac{N}{4}", "N/4"),
    (r"2\sqrt{N}", r"\sqrt{4 \cdot N}"),
    ("N(x+1)^2", "Nx^2+N(2x+1)"),
    (r"\{1,N\}", "N,1"),
]


def write_pairs(path: Path, count: int) -> None:
    with path.open("w") as stream:
        for number in range(count):
            gold, answer = (form.replace("N", str(number + 2)) for form in FORMS[number % len(FORMS)])
            response = "We expand and collect the terms. " * 30 + f"The answer is $\\boxed{{{answer}}}$."
            print(json.dumps({"gold_answer": f"${gold}$", "llm_response": response}), file=stream)


def write_paper(paper: Path, claims: Path, rows: int) -> None:
    paper.write_text("Run | Time (ms)\n-|-\n" + "".join(f"r{row} | {row}.5\n" for row in range(rows)))
    cells = ([{"table": "Table 1", "row": f"r{row}", "column": "Time"}] for row in range(rows))
    claims.write_text(json.dumps([{"claimed": f"{row}.5 ms", "cells": cell} for row, cell in enumerate(cells)]))


def run(work: Path) -> Iterator[Row]:
    pairs, results = work / "pairs.jsonl", work / "results.jsonl"
    for count in (4, 400):
        write_pairs(pairs, count)
        job, ours = f"`answers`, {count:,} pairs, as a command", command(SCIVERIFY, "answers", pairs, "--out", results)
        ours()
        assert results.read_text().count('"equivalent"') == count
        if find_spec("math_verify"):
            theirs = command(sys.executable, "-c", PEER_SCRIPT, pairs)
            yield speedup(job, race({"sciverify": ours, "math-verify": theirs}, rounds=1), 2)
        else:
            yield absent(job, "math-verify")
    paper, claims, limit = work / "paper.md", work / "claims.json", "only parsing the Markdown"
    parse = "import sys, markdown_it; markdown_it.MarkdownIt('js-default').parse(open(sys.argv[1]).read())"
    for rows in (5, 1000):
        write_paper(paper, claims, rows)
        ours, theirs = command(SCIVERIFY, "claims", paper, claims), command(sys.executable, "-c", parse, paper)
        yield overhead(f"`claims`, {rows:,} claims, as a command", race({"sciverify": ours, limit: theirs}), limit)
