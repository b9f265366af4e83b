"""Files that are swapped or changed after they were listed, or while they are read."""

import os
import shutil

import pytest
from untrusted.attacks import BASES, HUGE, Attack

import sciverify as sv
from sciverify.data import access
from sciverify.scoring import protection, runs


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """So that the hooks reach HDF5 and Stim files too."""
    monkeypatch.setattr(protection, "compare_protected", runs.compare_case)


def to_link(path, ours):
    path.unlink()
    path.symlink_to(ours)


def folder_to_link(path, ours):
    shutil.rmtree(path.parent)
    path.parent.symlink_to(ours.parent)


def to_pipe(path, _):
    path.unlink()
    os.mkfifo(path)


def vanish(path, _):
    path.unlink()


def shrink(path, _):
    os.truncate(path, path.stat().st_size // 2)


def grow(path, _):
    shrink(path, _)
    os.truncate(path, HUGE)


def rewrite(path, _):
    before = path.stat()
    path.write_bytes(path.read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + 10**9))


def race(root, base, change, monkeypatch, opening):
    """Grade a right candidate whose file changes just before it is opened for that time, or None if it never is."""
    options = Attack(base, lambda *_: None, "").stage(root)
    path, ours = (root / side / "bad" / BASES[base].name for side in ("candidate", "reference"))
    openings, real = [], os.open

    def open_after_change(name, *arguments, **keywords):
        if name == str(path) and not arguments[0] & getattr(os, "O_PATH", 0):
            openings.append(name)
            if len(openings) == opening:
                change(path, ours)
        return real(name, *arguments, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", open_after_change)
        cases = sv.grade(root / "candidate", **options).cases
    return cases if len(openings) >= opening else None


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("change", [to_link, folder_to_link, to_pipe, vanish, grow])
def test_a_change_before_any_opening_costs_the_case(tmp_path, monkeypatch, base, change):
    opening = 1
    while cases := race(tmp_path / str(opening), base, change, monkeypatch, opening):
        assert not cases["bad"].passed and cases["bad"].cause and cases["good"].score == 1
        opening += 1
    assert opening > 1


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("change", [shrink, rewrite])
def test_a_change_after_the_last_read_costs_the_case(tmp_path, monkeypatch, base, change):
    options, real = Attack(base, lambda *_: None, "").stage(tmp_path), access.Watch.change
    path = tmp_path / "candidate" / "bad" / BASES[base].name

    def look_after_change(watch):
        if str(path) in watch.opened:
            change(path, None)
        return real(watch)

    monkeypatch.setattr(access.Watch, "change", look_after_change)
    cases = sv.grade(tmp_path / "candidate", **options).cases
    assert "changed while it was being read" in cases["bad"].cause
    assert (cases["bad"].score <= 0.1, cases["good"].score) == (True, 1)


@pytest.mark.parametrize("base", ["data", "npy", "hdf5", "field", "netcdf", "mitgcm-ocean data"])
def test_a_wrong_file_that_shrinks_before_its_worst_cell_is_found(tmp_path, base):
    def make_wrong(path, _):
        data = path.read_bytes()
        wrong = data.replace(b"\x00\x30\x40", b"\x01\x30\x40").replace(b"\x40\x30\x00", b"\x40\x30\x01")
        assert wrong != data
        path.write_bytes(wrong)

    class Shrinker:
        def frame(self, done, total, series):
            pass

        def values(self, count):
            os.truncate(tmp_path / "candidate" / "bad" / BASES[base].name, 8)

    verifier = sv.Verifier(**Attack(base, make_wrong, "").stage(tmp_path), cases="bad")
    assert "changed" in verifier.grade(tmp_path / "candidate", progress=Shrinker()).cases["bad"].cause
