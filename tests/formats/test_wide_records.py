import gc
import tempfile
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

import sciverify as sv
from sciverify.data import sources
from sciverify.readers.everyday import columns, wide_records

MEMBERS = [(f"m{number}", ">f8" if number % 2 else "<f4") for number in range(30)]
DTYPE = np.dtype([*MEMBERS, ("v", "<i2", (2, 3)), ("inner", MEMBERS[:14]), ("when", "M8[s]"), ("word", "S3")])


def records(rows=500):
    values, random = np.zeros(rows, DTYPE), np.random.default_rng(0)
    for part in (values, values["inner"]):
        for name in {*part.dtype.names} - {"inner"}:
            part[name] = random.integers(1, 999, part[name].shape)
    return values


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(wide_records, "_BYTES_AT_ONCE", 20_000)
    monkeypatch.setattr(wide_records, "BYTES_IN_CACHE", 7_000)
    monkeypatch.setattr(columns, "BYTES_IN_MEMORY", 50_000)


@pytest.fixture
def bytes_read(monkeypatch):
    sizes, read = [], sources._OpenFile.read
    monkeypatch.setattr(sources._OpenFile, "read", lambda *place: sizes.append((out := read(*place)).nbytes) or out)
    return sizes


def no_room():
    raise OSError(28, "No space left on device")


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_every_member_has_its_own_values(tmp_path, monkeypatch, disk_is_full):
    if disk_is_full:
        monkeypatch.setattr(tempfile, "TemporaryFile", no_room)
    np.save(tmp_path / "r.npy", values := records())
    fields = sv.read(tmp_path / "r.npy")["r.npy"].frame().fields
    assert len(fields) == 47
    for name in fields.keys() - {"word", "when"}:
        expected = values["inner"][name[6:]] if "/" in name else values[name]
        assert np.array_equal(fields[name].to_numpy(), expected), name
    assert np.array_equal(fields["when"].to_numpy(), values["when"].astype(np.int64))


@pytest.mark.parametrize("member", ["m0", "m2", "m29"])
def test_an_error_is_found_in_a_few_passes(tmp_path, bytes_read, member):
    values = records()[[name for name, _ in MEMBERS]].astype(MEMBERS)
    for side in ("reference", "candidate"):
        with h5py.File(tmp_path / f"{side}.h5", "w") as file:
            file["r"] = values
        values[member][321] += 1
    (failure,) = sv.compare(tmp_path / "candidate.h5", tmp_path / "reference.h5").failures
    assert (failure.field, failure.cells_over, failure.worst.index) == (f"r/{member}", 1, {"axis0": 321})
    assert 2 * values.nbytes < sum(bytes_read) <= 8 * values.nbytes


def test_only_the_latest_two_arrays_stay_sorted(tmp_path):
    for frame in range(5):
        np.save(tmp_path / f"r{frame}.npy", records()[[name for name, _ in MEMBERS]].astype(MEMBERS))
    frames = [series.frame() for series in sv.read(tmp_path).series.values()]
    for frame in frames:
        for field in frame.fields.values():
            field.stored()
    gc.collect()
    assert [bool(frame.fields["m0"].source.records._sorted) for frame in frames] == [False] * 3 + [True] * 2


def test_a_candidate_far_wider_than_its_reference_is_not_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(wide_records.WideRecords, "_sort", lambda _: pytest.fail("it was sorted"))
    monkeypatch.setattr("sciverify.readers.everyday.records.SPARE_BYTES", 0)
    np.save(tmp_path / "reference.npy", np.ones(500, MEMBERS[:4]))
    np.save(tmp_path / "candidate.npy", np.ones(500, [*MEMBERS, ("padding", "f8", 100)]))
    assert sv.compare(tmp_path / "candidate.npy", tmp_path / "reference.npy").passed


def test_threads_do_not_undo_each_others_sorting(tmp_path):
    for name in "abc":
        np.save(tmp_path / f"{name}.npy", np.ones(50, MEMBERS))
    ours, *others = (series.frame().fields for series in sv.read(tmp_path).series.values())
    for field in ours.values():
        field.stored()
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(lambda fields: fields["m0"].stored(), others))
    assert ours["m0"].source.records._sorted
