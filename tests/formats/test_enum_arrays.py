"""The labels of an enum, as h5py and netCDF4 leave them on the type of an array."""

import h5py
import numpy as np
import pytest
from formats.test_labels import OTHER_PHASES, PHASES

import sciverify as sv

HOLDERS = {
    "array": lambda codes: codes,
    "mapping": lambda codes: {"phase": codes},
    "masked": lambda codes: np.ma.masked_array(codes, [False, True]),
    "rows": lambda codes: [codes, codes],
    "nested rows": lambda codes: [[np.array([0, 1]), codes]],
    "series": lambda codes: pytest.importorskip("pandas").Series(codes),
}


def enum(phases):
    return np.array([0, 1], h5py.enum_dtype(phases, "i1"))


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(("phases", "passed"), OTHER_PHASES)
def test_equal_codes_must_have_equal_names(holder, phases, passed):
    found = sv.compare(*(HOLDERS[holder](enum(own)) for own in (phases, PHASES)))
    assert found.passed if passed else "code" in found.cause


@pytest.mark.parametrize(("phases", "passed"), OTHER_PHASES)
def test_an_array_or_an_open_dataset_is_held_to_a_files_labels(tmp_path, phases, passed):
    with h5py.File(tmp_path / "r.h5", "w") as reference, h5py.File(tmp_path / "c.h5", "w") as candidate:
        reference["p"], candidate["p"] = enum(PHASES), enum(phases)
        assert sv.compare(candidate["p"], reference["p"]).passed == passed
    assert sv.compare({"p": enum(phases)}, tmp_path / "r.h5").passed == passed


def test_rows_with_clashing_labels_are_no_array():
    rows = [enum(PHASES), enum({"solid": 1, "liquid": 0})]
    assert "differ in shape, kind, labels" in sv.compare(rows, [[0, 1], [0, 1]]).cause


@pytest.mark.parametrize("metadata", [{}, {"enum": 5}, {"other": {"gas": 0}}])
def test_codes_without_names_are_only_numbers(metadata):
    assert sv.compare(np.array([0, 1], np.dtype("i1", metadata=metadata)), enum(PHASES)).passed
