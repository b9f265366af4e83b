"""Where HDF5 does not behave as one would assume."""

import tracemalloc

import h5py
import numpy as np
import pytest

import sciverify as sv
from sciverify.data.access import Share, Watch, Watched
from sciverify.readers.hdf5 import open_headers


@pytest.mark.parametrize("locking", [None, False])
def test_a_file_that_the_caller_holds_open(tmp_path, locking):
    with h5py.File(path := tmp_path / "run.h5", "w", locking=locking) as file:
        file["u"] = np.ones(4)
        with pytest.raises(sv.ReadError, match="close it first"):
            sv.read(path)
        assert file["u"][0] == 1
    with h5py.File(path, locking=locking) as file:
        assert sv.compare(path, {"u": np.ones(4)}).passed
        assert file["u"][0] == 1


def test_compressed_chunks_with_a_later_axis_unlimited(tmp_path):
    values = np.random.default_rng(0).random((40, 3000))
    with h5py.File(path := tmp_path / "run.h5", "w", libver="latest") as file:
        file.create_dataset("u", data=values, chunks=(16, 1000), maxshape=(40, None), compression=1, fletcher32=True)
    assert sv.compare(path, {"u": values}).passed


@pytest.mark.parametrize("length", [4, 100_000])
def test_a_missing_filter_is_named_where_it_matters(h5, length):
    with h5py.File(path := h5("run.h5", v=[1.0]), "a") as file:
        dataset = file.create_dataset(
            "u", (length,), "f8", chunks=(length,), compression=300, allow_unknown_filter=True
        )
        dataset.id.write_direct_chunk((0,), b"packed")
    with pytest.raises(sv.TaskError, match=r"filter 300.*pip install hdf5plugin"):
        sv.compare(path, path)
    assert "filter 300" in sv.compare(path, {"u": np.ones(length)}).cause
    assert sv.compare(path, path, exclude="u").passed


def test_values_follow_a_user_block(tmp_path):
    with h5py.File(path := tmp_path / "run.h5", "w", userblock_size=512) as file:
        file["u"] = [1.0, 2.0]
        file.create_dataset("unwritten", (2,), "f8")
    assert sv.compare(path, {"u": [1.0, 2.0], "unwritten": [0.0, 0.0]}).passed


def test_records_with_strings_of_any_length(h5):
    dtype = [("name", h5py.string_dtype()), ("mass", "f8")]
    candidate, reference = (h5(f"{name}.h5", s=np.array([(name, 2.0)], dtype)) for name in ("D", "H2"))
    assert "H2.h5/s/name" in sv.compare(candidate, reference).not_compared
    assert "'H2'" in sv.compare(candidate, reference, include="s/name").cause


@pytest.mark.parametrize("length", [5, 400_000])
def test_chunks_of_an_array_type(h5, length):
    values = np.arange(3.0 * length).reshape(length, 3)
    with h5py.File(path := h5("run.h5"), "a") as file:
        file.create_dataset("u", (length,), np.dtype(("f8", 3)), chunks=(length // 2,))[...] = values
    assert sv.compare(path, {"u": values}, rtol=0, atol=0).passed


def test_numbers_are_read_without_the_strings_beside_them(h5, values):
    text = h5py.string_dtype()
    records = np.zeros(8, [("s", text), ("m", "f8"), ("in", [("s", text), ("v", "i4", 2)]), ("only", [("s", text)])])
    records["s"] = records["in"]["s"] = records["only"]["s"] = "x" * (1 << 18)
    records["m"], records["in"]["v"] = range(8), (1, 2)
    path, numbers = h5("run.h5", p=records), {"p/m": np.arange(8.0), "p/in/v": [[1, 2]] * 8}
    assert values(path)["p/in/s"] == ["x" * (1 << 18)] * 8
    tracemalloc.start()
    passed = sv.compare(path, numbers).passed
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert passed and peak < 1 << 20


def test_the_limit_on_a_candidates_headers_is_named(h5):
    path, watch = str(h5("run.h5", u=[1.0])), Watch(None)
    with (
        pytest.raises(ValueError, match="more than the 200 MiB"),
        open_headers(Watched.of(path, watch, Share(watch, [path]))),
    ):
        raise MemoryError
    with pytest.raises(MemoryError), open_headers(path):
        raise MemoryError
