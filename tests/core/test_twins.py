"""Equal bytes are parsed once, and nothing else is taken for the reference."""

import numpy as np
import pytest

import sciverify as sv
from sciverify.data.field import Field
from sciverify.data.run import Frame, with_loader
from sciverify.readers.everyday import table

ROWS = "u\n" + "1.5\n" * 100_000


@pytest.fixture
def parsed(monkeypatch):
    tables, find_history = [], table.find_history
    monkeypatch.setattr(
        table, "find_history", lambda fields, **more: tables.append(fields) or find_history(fields, **more)
    )
    return tables


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("theirs", "passed", "parses"),
    [
        (ROWS, True, 1),
        (ROWS + "\n", True, 2),
        (ROWS[:-2] + "6\n", False, 2),
        (ROWS[:-4], False, 2),
        (ROWS + "1.5\n", False, 2),
    ],
    ids=range(5),
)
def test_only_the_very_bytes_are_not_parsed(tmp_path, parsed, theirs, passed, parses):
    assert sv.compare(write(tmp_path / "c.csv", theirs), write(tmp_path / "r.csv", ROWS)).passed == passed
    assert len(parsed) == parses


def test_each_frame_has_its_own_twin(tmp_path, parsed):
    for side, values in (("c", "113"), ("r", "123")):
        for frame, value in enumerate(values):
            write(tmp_path / side / f"u_00{frame}.csv", f"u\n{value}.5\n")
    assert sv.compare(tmp_path / "c", tmp_path / "r").series[0].failed == (1,)
    assert len(parsed) == 4


def test_a_run_that_was_changed_after_reading_is_not_judged_by_its_files(tmp_path):
    path = write(tmp_path / "r.csv", "u\n1.5\n")
    changed = with_loader(sv.read(path), lambda *_: Frame({"u": Field.of(np.array([9.5]))}))
    assert not sv.compare(changed, path).passed
    assert not sv.compare(path, changed).passed
