import math
import re
import shutil

import numpy as np
import pytest

import sciverify as sv
from sciverify.data import limits
from sciverify.testing.writers import write_mds

T = np.arange(1.0, 25).reshape(2, 3, 4)
PASSED, DIVERGED, MALFORMED, NOTHING = ("passed", 1.0), ("diverged", 0.5), ("nonconforming", 0.0), ("no_output", 0.0)
MALFORMED_DUMP = "nonconforming", 0.1


@pytest.fixture
def ocean(task):
    for name in ("T", "shape", "S"):
        write_mds(task.ours / f"{name}.0000000020", T)
    write_mds(task.ours / "T.0000000000", T)
    comparison = {"atol": 1e-10, "rtol": 1e-8, "files": "all", "required_fields": ["T"], "not_graded": ["S"]}
    return task.set("mitgcm-ocean", {"comparison": comparison | {"not_graded_records": {"diag": ["NOISE"]}}})


@pytest.mark.parametrize(
    ("dumps", "result"),
    [
        ({"T.0000000020": T * (1 + 9e-9), "S.0000000020": T * np.nan}, PASSED),
        ({"shape.0000000020": T * 2}, DIVERGED),
        ({"T.0000000020": T.reshape(4, 3, 2)}, MALFORMED_DUMP),
        ({"T.0000000020": T * np.inf}, MALFORMED_DUMP),
        ({"T.0000000021": T, "shape.0000000021": T}, ("time_base", 0.2)),
        ({"T.0000000021": T, "shape.0000000021": T * np.nan}, MALFORMED_DUMP),
        ({"T.0000000021": T}, MALFORMED_DUMP),
    ],
)
def test_the_final_dump(ocean, dumps, result):
    for name, values in dumps.items():
        write_mds(ocean.theirs / name, values)
    assert ocean.result() == result


@pytest.mark.parametrize("name", ["x.9999999999.data", "T.9999999999.data"])
def test_an_empty_stray_file_costs_nothing(ocean, name):
    (ocean.theirs / name).touch()
    assert ocean.result() == PASSED


def test_a_cut_final_dump_is_not_taken_for_an_early_end(ocean):
    write_mds(ocean.theirs / "shape.0000000000", T)
    for name in ("T", "shape"):
        (ocean.theirs / f"{name}.0000000020.data").write_bytes(b"x")
    assert ocean.result() == MALFORMED_DUMP


@pytest.mark.parametrize(("record", "result"), list(enumerate([PASSED, DIVERGED, PASSED, DIVERGED])))
def test_a_mask_hides_only_its_own_records(ocean, record, result):
    write_mds(ocean.ours / "diag.0000000020", {"NOISE": T, "THETA": T})
    meta = ocean.ours / "diag.0000000020.meta"
    meta.write_text(meta.read_text().replace("nrecords = [ 2", "nrecords = [ 4"))
    values = np.ones((4, T.size), ">f8")
    values.tofile(ocean.ours / "diag.0000000020.data")
    values[record] = 2
    values.tofile(ocean.theirs / "diag.0000000020.data")
    assert ocean.result() == result


@pytest.mark.parametrize(
    ("status", "result"),
    [
        ('{"status": "timeout"}', ("timeout", 0)),
        ('{"status": "nonconforming"}', MALFORMED_DUMP),
        *((text, NOTHING) for text in ('{"status": "failed"}', "{}", '{"status": ["ok"]}')),
        *((text, ("missing_output", 0)) for text in ("[]", "", "[" * 9999)),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_mitgcm_statuses(ocean, status, result):
    (ocean.theirs / "_run_status.json").write_text(status)
    assert ocean.result() == result
    for path in ocean.theirs.glob("*.data"):
        path.unlink()
    assert ocean.result()[1] == 0


@pytest.mark.parametrize("fault", ["nan", "inf", "empty", "absent", "required"])
def test_a_bad_mitgcm_reference_raises(ocean, fault):
    assert ocean.result() == PASSED
    if fault in ("nan", "inf"):
        write_mds(ocean.ours / "T.0000000020", T * float(fault))
    elif fault == "required":
        (ocean.ours / "T.0000000020.data").unlink()
    else:
        shutil.rmtree(ocean.ours)
        if fault == "empty":
            ocean.ours.mkdir()
    with pytest.raises(sv.TaskError):
        ocean.grade()


def write_records(stem, values, names=()):
    """One record for each row of `values`, whatever the number of names."""
    write_mds(stem, dict.fromkeys(names, values[0]) or values[0])
    meta = stem.with_name(f"{stem.name}.meta")
    meta.write_text(re.sub(r"nrecords = \[ \d+", f"nrecords = [ {len(values)}", meta.read_text()))
    values.astype(">f8").tofile(f"{stem}.data")


@pytest.mark.parametrize(
    ("shape", "names", "cell", "field", "index"),
    [
        ((1, 5), (), (0, 4), "diag", {"i": 4}),
        ((1, 2, 3), (), (0, 1, 2), "diag", {"j": 1, "i": 2}),
        ((2, 2, 3, 4), (), (1, 0, 2, 3), "diag", {"record": 1, "k": 0, "j": 2, "i": 3}),
        ((2, 3), ("NOISE", "B"), (1, 2), "B", {"i": 2}),
        ((4, 3), ("NOISE", "B"), (3, 2), "B", {"record": 1, "i": 2}),
        ((4, 3), ("NOISE", "B"), (1, 0), "B", {"record": 0, "i": 0}),
        ((3, 3), ("NOISE", "B"), (0, 1), "diag", {"record": 0, "i": 1}),  # the count does not divide: nothing is masked
    ],
)
def test_a_wrong_value_is_placed_by_record_and_cell(ocean, shape, names, cell, field, index):
    values = np.arange(1.0, math.prod(shape) + 1).reshape(shape)
    write_records(ocean.ours / "diag.0000000020", values, names)
    values[cell] += 0.5
    write_records(ocean.theirs / "diag.0000000020", values, names)
    (failure,) = ocean.case().comparison.failures
    assert (failure.series, failure.field, failure.worst.index) == ("diag.0000000020.data", field, index)
    assert (failure.cells_over, failure.worst.candidate) == (1, values[cell])


def test_a_mask_is_for_one_file_and_its_values_must_still_be_finite(ocean):
    for name in ("diag", "other"):
        write_mds(ocean.ours / f"{name}.0000000020", {"NOISE": T, "B": T})
    write_mds(ocean.theirs / "diag.0000000020", {"NOISE": T + 1, "B": T})
    assert ocean.result() == PASSED
    write_mds(ocean.theirs / "diag.0000000020", {"NOISE": T * np.nan, "B": T})
    write_mds(ocean.theirs / "other.0000000020", {"NOISE": T + 1, "B": T})
    expected = [("non_finite", "diag.0000000020.data", ""), ("out_of_bound", "other.0000000020.data", "NOISE")]
    assert ocean.failures() == expected


def test_a_fields_own_name_masks_nothing_without_a_list_of_records(ocean):
    write_mds(ocean.amend("comparison", not_graded_records={"T": ["T"]}).theirs / "T.0000000020", T + 1)
    assert ocean.result() == DIVERGED


def test_only_graded_fields_say_where_a_run_ends(ocean):
    for name in ("T", "shape"):
        for ending in ("data", "meta"):
            (ocean.theirs / f"{name}.0000000020.{ending}").rename(ocean.theirs / f"{name}.0000000010.{ending}")
    (ocean.theirs / "T.0000000030.data").touch()
    assert ocean.failures() == [("wrong_time", "", "")]


def test_a_later_dump_may_be_as_large_as_the_references(ocean, monkeypatch):
    monkeypatch.setattr(limits, "SPARE_BYTES", 0)
    large = {"records": np.ones(5000), "extra": " " * 20_000}
    write_mds(ocean.ours / "T.0000000020", **large)
    write_mds(ocean.theirs / "T.0000000021", **large)
    assert ocean.result() == MALFORMED_DUMP
    write_mds(ocean.theirs / "shape.0000000021", T)
    assert ocean.result() == ("time_base", 0.2)


def test_a_description_has_a_size_limit(ocean, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HEADER_BYTES", 500)
    (ocean.theirs / "T.0000000020.meta").write_text((ocean.ours / "T.0000000020.meta").read_text().ljust(501))
    assert ocean.failures() == [("unreadable", "T.0000000020.data", "")]
    assert ocean.values_reported() == T.size


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"required_fields": ["S"]}, "field S"), ({"required_fields": [], "not_graded": ["S", "T", "shape"]}, "nothing")],
)
def test_a_rubric_must_leave_its_fields_to_be_graded(ocean, keys, cause):
    with pytest.raises(sv.TaskError, match=cause):
        ocean.amend("comparison", **keys).grade()
