"""The parsers of what is not simulation output give a result or one of our errors, whatever the text."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
from fuzz.damage import damaged

import sciverify as sv
from sciverify.integrations.batch.episodes import Index
from sciverify.scoring.floor import Floor
from sciverify.scoring.profile import load_profile
from sciverify.tolerances.rubric_file import load_rubric

ROOT = Path(__file__).parents[2]
TRIALS = 3 * int(os.environ.get("SCIVERIFY_EXAMPLES", 60))
RUBRICS = [
    block if block.startswith(b"version") else b"version = 1\n" + block
    for page in ("rubrics.md", "comparators.md", "formats.md")
    for block in re.findall(rb"```toml\n(.*?)```", (ROOT / "docs" / page).read_bytes(), re.DOTALL)
]
LATEX = rb"""\newcommand{\ours}{Ours}\section{Results}\begin{table}\caption{Time (s)}\label{t}
\begin{tabular}{l|r*{2}{c}}
\toprule Run & \multicolumn{2}{c}{Time} & $n$ \\ \cmidrule{2-3}
\multirow{2}{*}{\ours} & \textbf{8.0} & $1.5 \pm 0.1$ & 3 \\
 & 9.1\% & $2\times10^{-3}$ & 4 \\ \bottomrule \end{tabular}\end{table} % a comment"""


def claims(name):
    return getattr(pytest.importorskip("sciverify.claims"), name)


def floor_file():
    task = ROOT / "examples" / "repair-task"
    return sv.Verifier(task / "reference").measure_floor(task / "unfixed")


def survives(seeds, parse, path, trials=TRIALS):
    """How many of the damaged texts were accepted."""
    random, accepted = Random(os.environ.get("SCIVERIFY_SEED", "0")), 0
    for _ in range(trials):
        path.write_bytes(damaged(random, random.choice(seeds)))
        with suppress(sv.SciverifyError):
            parse(path)
            accepted += 1
    return accepted


def test_rubrics(tmp_path):
    assert 0 < survives(RUBRICS, load_rubric, tmp_path / "rubric.toml") < TRIALS


def test_profiles(tmp_path):
    seeds = [path.read_bytes() for path in sorted((ROOT / "tolerances" / "profiles").glob("*.toml"))]
    assert 0 < survives(seeds, load_profile, tmp_path / "mine.toml") < TRIALS


def test_floors(tmp_path):
    floor_file().save(path := tmp_path / "floor.json")
    assert 0 < survives([path.read_bytes()], Floor.load, path) < TRIALS


@pytest.mark.parametrize(
    ("name", "reader"), [("paper.md", "read_document"), ("paper.tex", "read_document"), ("claims.json", "read_claims")]
)
def test_documents_and_claims(tmp_path, name, reader):
    seed = LATEX if name.endswith(".tex") else (ROOT / "examples" / "claim_audit_env" / name).read_bytes()
    assert 0 < survives([seed], claims(reader), tmp_path / name) < TRIALS


def test_responses(tmp_path):
    check = pytest.importorskip("sciverify.answers").check
    golds = [r"\frac{3}{4}", r"9.81\,\mathrm{m/s^2}", r"x^2 + 2x + 1", r"[1, 2) \cup \{5\}", "y = 2x - 1", "(B)", "H2O"]
    for gold in golds:
        seeds, verdicts = [rf"So the answer is $\boxed{{{gold}}}$.".encode()], set()

        def judge(path):
            verdicts.add(check(path.read_text("utf-8", "replace"), gold).verdict)  # noqa: B023

        assert survives(seeds, judge, tmp_path / "response", TRIALS // 3) == TRIALS // 3
        assert len(verdicts) > 1


def test_batch_lines(tmp_path):
    line = {"id": 1, "candidate": "c", "reference": "r", "cases": ["a"], "floor": 0.5, "metadata": {"step": [1, 2]}}
    assert survives([json.dumps(line).encode()], Index, tmp_path / "episodes.jsonl") == TRIALS


def misplaced(random, value):
    """The document with one value, at any depth, left out or replaced by one of another kind."""
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        changed, key = value.copy(), random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        changed[key] = misplaced(random, value[key])
        if random.random() < 0.1:
            del changed[key]
        return changed
    return random.choice([None, True, -1, 1.5, 10**400, float("nan"), "", "../x", "(", [], [[]], [None], {}, {"0": 1}])


def test_scienceide_rubrics(tmp_path, corpus):
    random, accepted = Random(os.environ.get("SCIVERIFY_SEED", "0")), 0
    paths = sorted(corpus.glob("scienceide/*/validation/*/rubric.json"))
    for folder in ("checks", "reference"):
        (tmp_path / folder / "case").mkdir(parents=True)
    for _ in range(5 * TRIALS):
        path = random.choice(paths)
        rubric = json.loads(path.read_text())
        key = random.choice(sorted(rubric.keys() & {"comparison", "tolerances", "output_contract"}))
        (tmp_path / "checks/case/rubric.json").write_text(json.dumps(rubric | {key: misplaced(random, rubric[key])}))
        with suppress(sv.TaskError):
            sv.Verifier(tmp_path / "reference", tmp_path / "checks", profile=path.parents[2].name, raw=True)
            accepted += 1
    assert 0 < accepted < 5 * TRIALS
