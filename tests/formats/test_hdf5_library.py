"""Where HDF5 does not behave as one would assume."""

import h5py
import numpy as np
import pytest

import sciverify as sv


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
