"""The cache of references: what it weighs, what it drops, and when it trusts that nothing has changed."""

import gc
import os
import time
import weakref
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from core.building import field, refusal, run

import sciverify as sv
from sciverify.data import limits
from sciverify.data.field import Field
from sciverify.data.sources import InFile
from sciverify.scoring import cache, runs
from sciverify.scoring.folder import Folder

MIB = 1 << 20
SECOND = 10**9


@pytest.fixture
def settled(monkeypatch):
    """Every file counts as old enough to be trusted."""
    monkeypatch.setattr(cache, "time", SimpleNamespace(time_ns=lambda: time.time_ns() + 60 * SECOND))


def remembering(value):
    (folder := Folder("")).remember("key", lambda: value)
    return folder


@pytest.mark.parametrize(
    "holding",
    [
        lambda: np.zeros(MIB // 8),
        lambda: field(np.zeros(MIB // 4, np.float32)),
        lambda: "a" * MIB,
        lambda: {"a": [bytes(MIB // 2), (1.0, bytes(MIB // 2))]},
        lambda: remembering(bytes(MIB)),
    ],
)
def test_a_value_weighs_a_little_more_than_its_data(holding):
    assert MIB < cache.weigh(holding()) < MIB + 2000


def test_what_stays_on_disk_weighs_only_its_description():
    assert 100 < cache.weigh(Field((MIB,), np.dtype(float), InFile("a", 0, np.dtype(float)))) < 2000
    assert 10 * 16_000 < cache.weigh(run(dict.fromkeys(range(10), dict))) < 10 * 20_000


def test_the_count_of_bytes_is_that_of_what_is_held(monkeypatch):
    def holding(*entries):
        store = cache.Cache()
        for key, stamp, size in entries:
            store.get(key, stamp, lambda size=size: bytes(size))
        return store.bytes

    monkeypatch.setenv("SCIVERIFY_CACHE_MB", "1")
    one = holding(("a", 1, 400_000))
    assert (holding(), holding(("a", None, 1))) == (0, 0) and 400_000 < one < 401_000
    assert holding(("a", 1, 9), ("a", 2, 400_000)) == one
    assert holding(*((key, 1, 400_000) for key in "abc")) == 2 * one
    assert holding(("a", 1, MIB - one + 400_000)) == MIB
    assert holding(("a", 1, 9), ("a", 2, MIB - one + 400_001)) == 0


def test_a_stamp_sees_every_depth_and_survives_a_loop(tmp_path, settled):
    (deep := tmp_path / "a/b/x").parent.mkdir(parents=True)
    deep.write_text("1")
    (tmp_path / "a/b/loop").symlink_to("..")
    before = cache.stamp_of(str(tmp_path))
    assert before is not None and cache.stamp_of(str(tmp_path)) == before
    deep.write_text("22")
    assert cache.stamp_of(str(tmp_path)) not in (before, None)


def test_there_is_no_stamp_of_what_was_not_seen_whole(tmp_path, settled, monkeypatch):
    (tmp_path / "a/b").mkdir(parents=True)
    assert cache.stamp_of(str(tmp_path), str(tmp_path / "absent")) is None
    monkeypatch.setattr(limits, "MAX_FILES", 2)
    assert cache.stamp_of(str(tmp_path)) is None


@pytest.mark.parametrize(
    ("changed", "age", "trusted"),
    [(7.5, 0.01, False), (7.5, 0.03, True), (7.5, -0.03, True), (7, 1.9, False), (7, 2, True), (7.1, 1, True)],
)
def test_a_file_must_be_older_than_a_tick_of_its_clock(monkeypatch, changed, age, trusted):
    """A time in whole seconds shows a file system that keeps no finer ones."""
    status = SimpleNamespace(st_ctime_ns=round(changed * SECOND), st_ino=1, st_size=1, st_mtime_ns=1)
    entry = SimpleNamespace(stat=lambda: status, path="a", is_dir=lambda: False)
    monkeypatch.setattr(cache, "os", SimpleNamespace(scandir=lambda _: nullcontext([entry])))
    monkeypatch.setattr(cache, "time", SimpleNamespace(time_ns=lambda: round((changed + age) * SECOND)))
    assert (cache.stamp_of("folder") is not None) == trusted


@pytest.fixture
def reference(tmp_path, settled):
    (tmp_path / "a").mkdir()
    np.save(tmp_path / "a/x.npy", [1.0])
    return tmp_path


@pytest.mark.parametrize("checks", [(), [lambda _: None]])
@pytest.mark.parametrize(("keep", "listings"), [(True, 1), (False, 2)])
def test_a_reference_is_listed_once_if_it_is_to_be_kept(reference, monkeypatch, keep, listings, checks):
    opened, open_reference = [], runs.open_reference
    monkeypatch.setattr(runs, "open_reference", lambda *terms: opened.append(terms) or open_reference(*terms))
    verifier = sv.Verifier(reference, cache=keep, checks=checks)
    assert [verifier.grade(reference).reward for _ in range(2)] == [1, 1]
    assert len(opened) == listings


def test_a_kept_reference_answers_only_for_the_checks_that_it_passed(reference):
    class Passing:
        __hash__ = None

        def __call__(self, run):
            return None

    check = Passing()
    assert sv.Verifier(reference, checks=[check]).grade(reference).passed
    assert "fails the check" in refusal(sv.Verifier(reference, checks=[lambda _: 1 / 0]).grade, reference)
    # Its key has the check's address, which no other function may come to have.
    alive = weakref.ref(check)
    del check
    gc.collect(0)
    assert alive() is not None


def test_only_text_is_taken_on_its_bytes(reference, tmp_path_factory, monkeypatch):
    """What another format's file means can depend on the files beside it."""
    monkeypatch.setattr("sciverify.comparators.twins._same_bytes", lambda *_: True)
    os.mkdir((candidate := tmp_path_factory.mktemp("candidate")) / "a")
    np.save(candidate / "a/x.npy", [2.0])
    assert sv.grade(candidate, reference).reward == 0
