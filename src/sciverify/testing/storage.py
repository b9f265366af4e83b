"""Laws that every reader must obey, and a strategy for runs on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tomlkit

from sciverify.api.reading import read
from sciverify.api.verifier import grade
from sciverify.data.extras import needing
from sciverify.data.field import Role
from sciverify.scoring.grading import CaseResult
from sciverify.testing.formats import BUILT_IN, Frames, Storage
from sciverify.testing.laws import Law, check_laws

with needing("testing"):
    from hypothesis import assume
    from hypothesis import strategies as st

__all__ = ["BUILT_IN", "READER_LAWS", "Storage", "check_reader", "stored_runs"]


@st.composite
def stored_runs(draw: st.DrawFn, storage: Storage, folder: Path) -> Frames:
    """Write a run into a new folder, cut up in any way that the format has, and give its frames."""
    frames = draw(storage.runs)
    _write(storage, draw, folder, frames)
    return frames


def what_is_written_reads_back(storage: Storage, data: st.DataObject) -> None:
    with TemporaryDirectory() as work:
        frames = data.draw(stored_runs(storage, folder := Path(work, "run")))
        found = [
            field.to_numpy().ravel()
            for series in read(folder, **storage.options).series.values()
            for entry in series.entries.values()
            for name, field in entry.load().fields.items()
            if field.role is Role.VALUE and fnmatchcase(name, storage.field)
        ]
    assert found
    assert np.concatenate(found).tolist() == np.ravel(frames).tolist()


def layout_changes_no_verdict(storage: Storage, data: st.DataObject) -> None:
    with _task(storage, data) as (work, frames):
        assert _graded(storage, data, work, "same", frames).passed
        changed = _with_a_wrong_value(data, frames, frames)
        results = [_graded(storage, data, work, name, changed) for name in ("one", "another")]
    assert not any(result.passed for result in results)
    assert results[0].score == results[1].score


def damage_never_raises_a_score(storage: Storage, data: st.DataObject) -> None:
    with _task(storage, data) as (work, right):
        frames = _with_a_wrong_value(data, right, right) if data.draw(st.booleans()) else right
        before = _graded(storage, data, work, "before", frames).score
        assert _graded(storage, data, work, "wrong", _with_a_wrong_value(data, frames, right)).score <= min(before, 0.5)
        if len(frames) > 1:
            assert _graded(storage, data, work, "short", frames[:-1]).score <= min(before, 0.5)
        file = data.draw(st.sampled_from(sorted(path for path in (work / "before").rglob("*") if path.is_file())))
        os.truncate(file, data.draw(st.integers(0, file.stat().st_size)))
        assert _grade(work, "before").score <= before
        file.unlink()
        assert _grade(work, "before").score <= min(before, 0.5)


READER_LAWS: tuple[Law, ...] = (what_is_written_reads_back, layout_changes_no_verdict, damage_never_raises_a_score)


def check_reader(
    storage: Storage, *, laws: Sequence[Law] = READER_LAWS, examples: int = 100, random_seed: int = 0
) -> None:
    """Raise AssertionError, with the law's name and the smallest example found, if the format's reader breaks a law.

    Example:
        >>> check_reader(BUILT_IN["mds"], examples=3)
    """
    check_laws(storage, laws, examples, random_seed)


@contextmanager
def _task(storage: Storage, data: st.DataObject) -> Iterator[tuple[Path, Frames]]:
    """A folder with a reference and an exact rubric, and the reference's frames."""
    with TemporaryDirectory() as folder:
        work = Path(folder)
        frames = data.draw(stored_runs(storage, work / "reference" / "case"))
        rubric = {"version": 1, "tolerance": {"rtol": 0}, "rule": [{"match": "*", "check": "pointwise"}]}
        if storage.options:
            rubric["read"] = [{"match": "*", **storage.options}]
        (work / "rubrics" / "case").mkdir(parents=True)
        (work / "rubrics" / "case" / "rubric.toml").write_text(tomlkit.dumps(rubric))
        yield work, frames


def _with_a_wrong_value(data: st.DataObject, frames: Frames, right: Frames) -> Frames:
    """One cell takes the value of another, which the format is sure to be able to hold."""
    values, expected = np.array(frames), np.ravel(right)
    cell = data.draw(st.integers(0, values.size - 1))
    others = expected[expected != expected[cell]]
    assume(len(others))
    values.flat[cell] = others[data.draw(st.integers(0, len(others) - 1))]
    return list(values)


def _write(storage: Storage, draw: st.DrawFn, folder: Path, frames: Frames) -> None:
    folder.mkdir(parents=True)
    storage.write(draw, folder, frames)


def _graded(storage: Storage, data: st.DataObject, work: Path, name: str, frames: Frames) -> CaseResult:
    _write(storage, data.draw, work / name / "case", frames)  # type: ignore[arg-type]
    return _grade(work, name)


def _grade(work: Path, name: str) -> CaseResult:
    return grade(work / name, work / "reference", rubrics=work / "rubrics").cases["case"]
