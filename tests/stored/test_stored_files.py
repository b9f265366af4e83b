"""Files that earlier releases wrote for the example task, each in the folder of its release, still serve."""

import json
import shutil
from pathlib import Path

import pytest

import sciverify as sv
from sciverify.cli import main

pytestmark = pytest.mark.parametrize(
    "stored", sorted(path.parent for path in Path(__file__).parent.glob("*/floor.json")), ids=lambda path: path.name
)


def test_a_floor_file_is_accepted_under_the_rubrics_that_it_was_measured_with(stored, example, capsys):
    task = [f"--{name}={example / name}" for name in ("reference", "rubrics")]
    assert main(["grade", f"--candidate={example / 'repaired'}", f"--floor-file={stored / 'floor.json'}", *task]) == 0
    rewards = json.loads(capsys.readouterr().out)
    assert (rewards["floor"], rewards["reward_repair"]) == (0.5, 1.0)


def test_a_calibrated_rubric_still_tells_the_runs_apart(stored, example):
    verdicts = [
        sv.compare(example / run / "shock", example / "reference" / "shock", rubric=stored / "rubric.toml").passed
        for run in ("repaired", "unfixed")
    ]
    assert verdicts == [True, False]


def test_a_batch_resumes_after_the_stored_results(stored, example, tmp_path):
    results = Path(shutil.copy(stored / "results.jsonl", tmp_path))
    before = results.read_text()
    episodes = [
        {"id": "c", "candidate": "/no/run", "reference": "/no/task"},
        {"id": "new", "candidate": str(example / "repaired"), "reference": str(example / "reference")},
    ]
    (tmp_path / "episodes.jsonl").write_text("".join(json.dumps(episode) + "\n" for episode in episodes))
    main(["batch", str(tmp_path / "episodes.jsonl"), "--out", str(results), "--workers", "1"])
    added = json.loads(results.read_text().removeprefix(before))
    assert (added["id"], added["rewards"]["reward"]) == ("new", 1.0)
