"""A hostile candidate costs the affected case its score, is told the cause, and does nothing else."""

import json
import os
import re
import shutil

import pytest
from untrusted.attacks import ATTACKS

import sciverify as sv
from sciverify.cli import main
from sciverify.integrations.batch import grade_batch

CHOSEN = [name for name, attack in ATTACKS.items() if not attack.heavy or "SCIVERIFY_EXAMPLES" in os.environ]
# ScienceIDE's ladders pay up to this much for output that is there but wrong.
CONSOLATION = 0.2


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """Each attack's candidate, and the options that grade it."""
    root, found = tmp_path_factory.mktemp("attacks"), {}
    for number, name in enumerate(CHOSEN):
        found[name] = root / str(number) / "candidate", ATTACKS[name].stage(root / str(number))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCIVERIFY_WORKER_SECONDS", "2")
        yield found
    shutil.rmtree(root)


def check_scores(options, bad, good):
    assert good == 1
    assert bad <= (0 if options["profile"] == "standard" else CONSOLATION)


@pytest.mark.parametrize("name", CHOSEN)
def test_a_verifier(staged, name):
    candidate, options = staged[name]
    verifier = sv.Verifier(**options)
    cases = verifier.grade(candidate).cases
    check_scores(options, cases["bad"].score, cases["good"].score)
    assert re.search(ATTACKS[name].cause, cases["bad"].cause)
    assert verifier.grade(options["reference"]).reward == 1


@pytest.mark.parametrize("name", [name for name in CHOSEN if not name.startswith("heap")])
def test_the_command(staged, name, tmp_path, capsys):
    candidate, options = staged[name]
    outputs = {"candidate": candidate, "out": tmp_path / "reward.json", "report": tmp_path / "report.json"}
    assert main(["grade", *(f"--{key}={value}" for key, value in (options | outputs).items())]) == 0
    rewards, (out, err) = json.loads(outputs["out"].read_text()), capsys.readouterr()
    bad, good = (next(rewards[key] for key in rewards if key.endswith(f"_{case}")) for case in ("bad", "good"))
    check_scores(options, bad, good)
    assert json.loads(out) == rewards
    assert err.startswith("bad scores") and err.removesuffix("\n").isprintable()
    assert json.loads(outputs["report"].read_bytes().decode())


def test_a_batch(staged, tmp_path):
    episodes = [{"id": name, "candidate": str(candidate), **options} for name, (candidate, options) in staged.items()]
    grade_batch(episodes, out := tmp_path / "results.jsonl", workers=2)
    results = {result["id"]: result for result in map(json.loads, out.read_text().splitlines())}
    assert [result for result in results.values() if "error" in result] == []
    for name, (_, options) in staged.items():
        check_scores(options, *(results[name]["cases"][case]["score"] for case in ("bad", "good")))


@pytest.mark.parametrize("name", [name for name in CHOSEN if name.startswith(("hostile", "pipe", "heap"))])
def test_the_page(staged, name, tmp_path):
    candidate, options = staged[name]
    outputs = {"candidate": candidate, "html": tmp_path / "page.html"}
    assert main(["grade", *(f"--{key}={value}" for key, value in (options | outputs).items())]) == 0
    page = outputs["html"].read_bytes().decode()
    assert "bad" in page and "\x1b" not in page and "\x07<script>" not in page and "<script>&" not in page
