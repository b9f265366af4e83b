"""Check numerical claims against the tables of a Markdown or LaTeX document.

CLAIMS.json is a list of {claim_text, claimed, operation, cells: [{table, row, column}]}. The operations are cell,
uncertainty, difference, ratio, sum, relative_increase, relative_decrease and stated.
Exit status: 0 if every claim holds, 1 if one does not or is undecided, 2 for a bad file or call.

Example:
  sciverify claims paper.tex claims.json
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from sciverify.answers.extra import require_extra
from sciverify.claims import check_claim, read_claims, read_document
from sciverify.reports.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("document", type=Path, metavar="DOCUMENT", help="a .md or .tex file")
    parser.add_argument("claims", type=Path, metavar="CLAIMS.json")
    parser.add_argument("--json", action="store_true", help="print a list of claim_text, claimed, verdict and reason")


def run(args: argparse.Namespace) -> int:
    require_extra()
    document = read_document(args.document)
    results = [(claim, check_claim(document, claim)) for claim in read_claims(args.claims)]
    holding = sum(bool(result) for _, result in results)
    if args.json:
        records = [{"claim_text": claim.claim_text, "claimed": claim.claimed, **asdict(r)} for claim, r in results]
        print(json.dumps(records, indent=2))
    else:
        for claim, result in results:
            print(printable(f"{result.verdict:<11} {claim.claim_text or claim.claimed}: {result.reason}"))
        print(f"{holding} of {len(results)} claims hold")
    return int(holding < len(results))
