import json
import shutil
from types import SimpleNamespace

import pytest

import sciverify as sv


class Task:
    """A task with the one case `a-b`. Write the reference into `ours`; `theirs` starts as a copy of it."""

    def __init__(self, root):
        self.root = root
        self.ours, self.check = root / "reference" / "a-b", root / "checks" / "a-b"
        self.candidate = root / "run[1]"
        self.ours.mkdir(parents=True)
        self.check.mkdir(parents=True)

    def set(self, profile, rubric, marker="ic=nominal\n"):
        self.profile = profile
        (self.check / "rubric.json").write_text(json.dumps(rubric))
        if not profile.startswith(("athena", "gkeyll")):
            (self.ours / "run.ok").write_text(marker)
            (self.ours / "_run_status.json").write_text('{"check": "a-b", "status": "ok", "exit": 0}')
        return self

    @property
    def theirs(self):
        if not (self.candidate / "a-b").exists():
            shutil.copytree(self.ours, self.candidate / "a-b")
        return self.candidate / "a-b"

    def verifier(self, **options):
        return sv.Verifier(self.ours.parent, self.check.parent, **{"profile": self.profile, "floor": 0, **options})

    def grade(self, **options):
        return self.verifier(**options).grade(self.theirs.parent)

    def result(self):
        case = self.case()
        assert case.passed == (not case.cause)
        return case.rung, case.score

    def failures(self):
        """Each failure's outcome, file and field, gravest first."""
        return [(one.outcome, one.series, one.field) for one in self.case().comparison.failures]

    def case(self):
        case = self.grade().cases["a-b"]
        for finding in case.comparison.findings:
            assert finding.passed == (not finding.message)
            assert finding.message.rpartition(": ")[2] != "None"
        return case

    def amend(self, *place, **keys):
        """Set keys in the rubric's table at this place."""
        table = rubric = json.loads((self.check / "rubric.json").read_text())
        for key in place:
            table = table[key]
        table.update(keys)
        (self.check / "rubric.json").write_text(json.dumps(rubric))
        return self

    def extend(self, text):
        """Grade under a profile that adds this TOML to the present one."""
        (self.root / "own.toml").write_text(f'version = 1\nextends = "{self.profile}"\n{text}')
        self.profile = str(self.root / "own.toml")

    def values_reported(self):
        """How many values a progress display is told of."""
        counts = []
        progress = SimpleNamespace(frame=lambda *_: None, values=counts.append)
        self.verifier().grade(self.theirs.parent, progress=progress)
        return sum(counts)

    def edit(self, name, old, new):
        data = (self.theirs / name).read_bytes()
        assert old in data
        (self.theirs / name).write_bytes(data.replace(old, new, 1))

    def arguments(self):
        self.theirs  # noqa: B018
        return [f"--candidate={self.candidate}", f"--reference={self.ours.parent}", f"--checks-dir={self.check.parent}"]


@pytest.fixture
def task(tmp_path):
    return Task(tmp_path)
