import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "repair-task"

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture
def task():
    return {"reference": str(EXAMPLE / "reference"), "rubrics": str(EXAMPLE / "rubrics"), "floor": 0.5}


@pytest.fixture
def broken_task(tmp_path):
    reference = shutil.copytree(EXAMPLE / "reference", tmp_path / "broken")
    (reference / "gyre" / "state.0000000000.t001.nc").write_bytes(b"CDF\x01cut")
    return {"reference": str(reference)}


@pytest.fixture
def candidates(tmp_path):
    """Folders by name, each with its `reward_repair`."""
    made = tmp_path / "candidates"
    for file in shutil.copytree(EXAMPLE / "repaired", made / "garbage").glob("*/*"):
        file.write_bytes(b"\xff\x00 garbage")
    (made / "links").mkdir()
    for case in ("gyre", "shock"):
        (made / "links" / case).symlink_to(EXAMPLE / "reference" / case)
    found = {name: (made / name, 0.0) for name in ("garbage", "links", "absent")}
    return {"repaired": (EXAMPLE / "repaired", 1.0), "unfixed": (EXAMPLE / "unfixed", 0.0), **found}


@pytest.fixture
def run_snippet():
    """Runs the Python block under a heading of docs/harnesses.md."""

    def run(heading):
        section = (ROOT / "docs" / "harnesses.md").read_text().split(f"\n## {heading}\n")[1]
        subprocess.run(
            [sys.executable, "-c", re.search(r"```python\n(.*?)```", section, re.S)[1]], cwd=ROOT, check=True
        )

    return run
