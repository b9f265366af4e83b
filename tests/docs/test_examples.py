"""Each page's python, sh and toml blocks run in order, in a scratch folder that looks like a clone."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
from docs.manual import PAGES, ROOT, blocks

import sciverify as sv
from sciverify.comparators.checks import engine
from sciverify.tolerances.check_options import KINDS, Kind
from sciverify.tolerances.rubric_file import load_rubric

# By page, the blocks that hold this text ("" is in all of them), and where they run instead or why they cannot.
NOT_RUN_HERE = {
    "architecture.md": {"def peak(": "below"},
    "README.md": {"pip install .": ".ci/install", "pip install -e": ".ci/run"},
    "batch.md": {"dask scheduler": "needs a cluster", "executor=executor": "a fragment"},
    "comparators.md": {"": "tests/checks/test_page.py"},
    "harnesses.md": dict.fromkeys(
        ["verl", "trl", "verifiers", "inspect_ai", "openenv", "harbor", "/logs/"], "tests_harnesses"
    ),
    "plugins.md": {"entry-points": "not a rubric", "def read(": "tests/formats/test_plugins.py"},
    "profiles.md": {"": "tests/scienceide/test_profiles.py"},
    "pytest.md": {"": "tests/integrations/test_baselines.py"},
    "scienceide.md": {"": "tests/scienceide/test_profiles.py"},
    "tutorial.md": {"": "tests/tuning/test_audit.py"},
}
# Folders that a page leaves to the reader, and what stands in for them.
STAND_INS = {
    "calibrate.md": {
        "reference": "reference/shock",
        "other-compiler": "repaired/shock",
        "more-ranks": "repaired/shock",
        "unfixed": "unfixed/shock",
    }
}
# Every command must succeed, except that comparing the unfixed build must say "different".
SHELL = f"""set -eu
sciverify() {{
    {shlex.quote(sys.executable)} -m sciverify "$@" && status=0 || status=$?
    case "$*" in compare*unfixed*) [ $status -eq 1 ] ;; *) return $status ;; esac
}}
"""


def runnable(page):
    return [
        (language, code)
        for language, code in blocks(page)
        if language in ("python", "sh", "toml") and not any(text in code for text in NOT_RUN_HERE.get(page, ()))
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_the_examples_of(page, example, tmp_path, monkeypatch):
    for folder in ("examples", "readers"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name, run in STAND_INS.get(page, {}).items():
        shutil.copytree(example / run, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in runnable(page):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        elif language == "sh":
            done = subprocess.run(["sh", "-c", SHELL + code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stdout + done.stderr
        else:
            Path("rubric.toml").write_text(code if "version =" in code else f"version = 1\n{code}", encoding="utf-8")
            load_rubric("rubric.toml")


def test_the_recipe_for_a_new_check(monkeypatch):
    module = ModuleType(f"{engine.__package__}.peaks")
    exec(dict(blocks("architecture.md"))["python"], vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(KINDS, "peak", Kind(("rtol",), needs=(("rtol",),)))
    monkeypatch.setitem(engine._MODULES, "peaks", ("peak",))
    rubric = {"version": 1, "rule": [{"match": "u", "check": "peak", "rtol": 0.1}]}
    verdicts = [sv.compare({"u": [top, 0.0]}, {"u": [1.0, 2.0]}, rubric=rubric).passed for top in (2.1, 2.3)]
    assert verdicts == [True, False]


@pytest.mark.parametrize("page", NOT_RUN_HERE)
def test_every_exception_is_still_needed(page):
    assert [text for text in NOT_RUN_HERE[page] if not any(text in code for _, code in blocks(page))] == []
