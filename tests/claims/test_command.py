import json
from pathlib import Path

import pytest

from sciverify.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "claim_audit_env"
PAPER, CLAIMS = ((EXAMPLE / name).read_text(encoding="utf-8") for name in ("paper.md", "claims.json"))


@pytest.fixture
def run(tmp_path, capsys):
    def run(paper=PAPER, claims=CLAIMS, *options, name="paper.md", encoding="utf-8", newline="\n"):
        paths = tmp_path / name, tmp_path / "claims.json"
        for path, text in zip(paths, (paper, claims), strict=True):
            path.write_text(text, encoding=encoding, newline=newline)
        return main(["claims", *map(str, paths), *options]), "".join(capsys.readouterr())

    return run


def test_claims_that_hold_exit_0_however_the_files_were_saved(run):
    status, output = run()
    assert (status, output.splitlines()[-1]) == (0, "7 of 7 claims hold")
    assert run(name="PAPER.MD", encoding="utf-8-sig", newline="\r\n") == (status, output)


@pytest.mark.parametrize(("cell", "verdict"), [("| 148,200 |", "mismatch"), ("| n/a |", "undecided")])
def test_a_claim_that_does_not_hold_exits_1(run, cell, verdict):
    status, output = run(PAPER.replace("| 184,200 |", cell), CLAIMS, "--json")
    assert (status, json.loads(output)[2]["verdict"]) == (1, verdict)


def test_a_json_number_keeps_its_printed_places(run):
    claim = '[{"claimed": 1.40, "cells": [{"table": 2, "row": "BDF", "column": "Delay"}]}]'
    assert (run(PAPER, claim)[0], run(PAPER, claim.replace("1.40", "1.4"))[0]) == (1, 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"claims": "[]"}, "one or more claims"),
        ({"claims": "[{"}, "not valid JSON"),
        ({"claims": "[" * 100_000}, "nested too deeply"),
        ({"claims": '[{"cells": []}]'}, "claim 1: 'claimed' is missing"),
        ({"name": "paper.pdf"}, "must end in .md"),
        ({"encoding": "utf-16"}, "not UTF-8"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(run, options, cause):
    status, output = run(**options)
    assert status == 2 and cause in output


def test_escape_sequences_stay_text(run):
    assert "\x1b" not in run(PAPER, CLAIMS.replace("finishes", "\\u001b[2J"))[1]
