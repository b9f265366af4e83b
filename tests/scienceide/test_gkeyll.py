import math
import struct

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sciverify as sv
from sciverify.scoring.scienceide.gkeyll import pair_in_time

PASSED, INEXACT, MALFORMED = ("passed", 1.0), ("passed", 0.7), ("nonconforming", 0.1)


def series(times, values, dtype="f8"):
    values = np.array(values, dtype)
    header = struct.pack("<6Q", 1, 2, 0, values.itemsize // 4, values.itemsize * values.shape[1], len(times))
    return b"gkyl0" + header + np.array(times, float).tobytes() + values.tobytes()


def field(values, time=2.0, upper=1.0, cells=None):
    """The last axis of `values` holds the components, if there is more than one axis."""
    values, meta = np.array(values, float), msgpack.packb({"time": time})
    cells = cells or values.shape[:-1] or values.shape
    edges, size = [0.0] * len(cells) + [upper] * len(cells), math.prod(values.shape[:-1] or values.shape)
    grid = struct.pack(f"<{2 + len(cells)}Q{len(edges)}d2Q", 2, len(cells), *cells, *edges, values.nbytes // size, size)
    return b"gkyl0" + struct.pack("<3Q", 1, 1, len(meta)) + meta + grid + values.tobytes()


@pytest.fixture
def gkeyll(task):
    (task.ours / "s.gkyl").write_bytes(series([0, 1], [[1, 2, 3], [4, 5, 6]]))
    (task.ours / "f.gkyl").write_bytes(field([1, 2]))
    files = [
        {"path": "s.gkyl", "skip_components": [2], "component_tolerances": {"1": {"atol": 1, "rtol": 0}}},
        {"path": "f.gkyl", "format": "gkyl-field-v1"},
    ]
    return task.set("gkeyll-vlasov", {"comparison": {"atol": 1e-6, "files": files}})


@pytest.mark.parametrize(
    ("name", "data", "result"),
    [
        ("s", series([0], [[1, 2.9, 99]]) + series([1], [[4, 5, 6]]), PASSED),
        ("s", series([0, 0.5, 1], [[1, 2, 3], [0, 0, 0], [4, 5, 6]]), INEXACT),
        ("s", series([0, 1], [[1.1, 2, 3], [4, 5, 6]]), ("diverged", 0.75)),
        ("s", series([1, 0], [[4, 5, 6], [1, 2, 3]]), ("diverged", 0.45)),
        ("s", series([0, 1], [[1, 2, np.inf], [4, 5, 6]]), MALFORMED),
        ("s", series([0, 1, 2], [[1, 2, 3], [4, 5, 6], [np.nan] * 3]), MALFORMED),
        ("s", series([0, 1], [[1, 2], [4, 5]]), MALFORMED),
        ("s", series([0, 1], [[1, 2, 3], [4, 5, 6]]) + b"g", MALFORMED),
        ("s", b"", MALFORMED),
        ("f", field([1, 2], time=2 + 1e-9), INEXACT),
        ("f", field([1, 2], time=2.1), ("diverged", 0.45)),
        ("f", field([1, 2], time=[2.0]), ("diverged", 0.45)),
        ("f", field([1, 2], upper=1.1), ("diverged", 0.45)),
        ("f", field([1, 2, 3]), MALFORMED),
        ("f", b"gkyl0" + struct.pack("<3Q", 1, 1, 2**64 - 1), MALFORMED),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_gkeyll(gkeyll, name, data, result):
    (gkeyll.theirs / f"{name}.gkyl").write_bytes(data)
    assert gkeyll.result() == result


def test_gkeyll_needs_one_file_that_can_be_compared(gkeyll):
    gkeyll.set("gkeyll-vlasov", {"comparison": {"atol": 1e-6, "files": [{"path": "s.gkyl"}]}})
    (gkeyll.theirs / "s.gkyl").write_bytes(series([0], [[1, 2, 3]]))
    assert gkeyll.result() == MALFORMED


@pytest.mark.parametrize("data", [None, field([1, np.nan]), field([1, np.inf])], ids=["missing", "nan", "inf"])
def test_a_bad_gkeyll_reference_raises(gkeyll, data):
    (gkeyll.theirs / "f.gkyl").write_bytes(field([1, 1e30]))
    (gkeyll.ours / "f.gkyl").write_bytes(data) if data else (gkeyll.ours / "f.gkyl").unlink()
    with pytest.raises(sv.TaskError, match=r"f\.gkyl"):
        gkeyll.grade()


def test_gkeyll_reports_how_its_floor_was_measured(gkeyll):
    rewards = gkeyll.grade(floor=sv.Floor(0.5, straw_status="crashed: build")).rewards
    assert (rewards["straw_crashed"], rewards["straw_measurement_failed"], rewards["grader_error"]) == (1, 0, 0)


TIMES = st.lists(st.integers(0, 8).map(lambda n: n / 4), max_size=8).map(sorted)


@given(TIMES, TIMES.filter(len), st.sampled_from([0, 0.125, 0.25, 0.5]))
def test_pairing_in_time_is_the_greedy_walk(theirs, ours, fraction):
    slack, unused, expected = fraction * (ours[-1] - ours[0] or ours[-1]), 0, []
    for time in ours:
        while unused < len(theirs) and theirs[unused] < time - slack:
            unused += 1
        if unused == len(theirs) or abs(theirs[unused] - time) > slack:
            expected = None
            break
        expected.append(unused)
        unused += 1
    found = pair_in_time(np.array(theirs), np.array(ours), fraction)
    assert (found if found is None else found.tolist()) == expected


ROWS = [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("name", "data", "failures"),
    [
        ("s", series([0, 1], [[1 + 5e-7, 3, 0], [4, 4, 0]]), []),
        ("s", series([0, 1], [[1, 3.5, 3], [4, 5, 6]]), [("out_of_bound", "component 1")]),
        ("s", series([0, 1], [[1, 2, 3], [4.5, 5, 6]]), [("out_of_bound", "component 0")]),
        ("s", series([0, 2], ROWS), [("wrong_time", "time")]),
        ("s", series([0, 1], ROWS, "f4"), [("wrong_label", "")]),
        ("s", series([0, 1], [[1, 2, 3, 0], [4, 5, 6, 0]]), [("wrong_shape", "")]),
        ("s", field([1, 2]), [("unreadable", "")]),
        ("f", series([2, 2], [[1], [2]]), [("unreadable", "")]),
        ("f", field([1, 2])[-64:], [("unreadable", "")]),  # version 0
        ("f", field([1, 2], upper=1 + 5e-7), []),
        ("f", field([1, 2], upper=1 + 2e-6), [("wrong_grid", "edges")]),
        ("f", field([[1, 1], [2, 2]]), [("wrong_shape", "")]),
        ("f", field([1, 3], time="2"), [("out_of_bound", "component 0"), ("wrong_time", "time")]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_failure_names_its_file_and_component(gkeyll, name, data, failures):
    (gkeyll.theirs / f"{name}.gkyl").write_bytes(data)
    assert gkeyll.failures() == [(outcome, f"{name}.gkyl", part) for outcome, part in failures]


def test_a_field_keeps_its_components_apart_and_its_cells_in_place(gkeyll):
    values = np.arange(60.0).reshape(3, 5, 4)
    (gkeyll.ours / "f.gkyl").write_bytes(field(values))
    gkeyll.amend("comparison", "files", 1, skip_components=[3], components_per_sample=4)
    for data, result in [
        (field(values + np.array([0, 0, 0, 1])), PASSED),
        (field(values + np.array([0, 0, 1, 0])), ("diverged", 0.75)),
        (field(values.reshape(5, 3, 4)), MALFORMED),
        (field(values, cells=(1, 3)), MALFORMED),
    ]:
        (gkeyll.theirs / "f.gkyl").write_bytes(data)
        assert gkeyll.result() == result


def test_a_field_has_a_time_to_keep_only_if_the_references_has(gkeyll):
    gkeyll.theirs  # noqa: B018
    (gkeyll.ours / "f.gkyl").write_bytes(field([1, 2], time=None))
    assert gkeyll.result() == PASSED


def test_single_precision_is_read_as_such(gkeyll):
    (gkeyll.ours / "s.gkyl").write_bytes(series([0, 1], ROWS, "f4"))
    (gkeyll.theirs / "s.gkyl").write_bytes(series([0, 1], [[1, 2.5, 3], [4, 5, 6]], "f4"))
    assert (gkeyll.result(), gkeyll.case().details["value"]) == (PASSED, 0.5)


def test_the_figures_cover_every_file(gkeyll):
    (gkeyll.theirs / "s.gkyl").write_bytes(series([0, 0.5, 1], [[1, 2.25, 3], [9, 9, 9], [4, 5, 6]]))
    counts = {"frames_ok": 2, "frames_scored": 2, "value": 0.25, "bound_fraction": 0.25}
    assert gkeyll.case().details == {"conformance_ok": True, "timebase_ok": False, "exact_bytes": False, **counts}
    assert gkeyll.values_reported() == 4 + 2 + 2


@pytest.mark.parametrize(
    "keys",
    [
        {"components_per_sample": 2},
        {"skip_components": [3]},
        {"skip_components": [0, 1, 2]},
        {"component_tolerances": {"3": {"atol": 1, "rtol": 0}}},
    ],
)
def test_the_rubrics_components_must_be_the_references(gkeyll, keys):
    with pytest.raises(sv.TaskError, match=r"3 of s\.gkyl"):
        gkeyll.amend("comparison", "files", 0, **keys).grade()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (series([1, 0], ROWS), "decrease"),
        (series([], np.empty((0, 3))), "no samples"),
        (series([0, 1], ROWS) + b"g", "chunk 2"),
        (field([1, 2]), "gkyl-dynvec"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_reference_series_must_be_sound(gkeyll, data, cause):
    (gkeyll.ours / "s.gkyl").write_bytes(data)
    with pytest.raises(sv.TaskError, match=cause):
        gkeyll.grade()


def test_with_no_file_compared_the_whole_case_is_missing(gkeyll):
    gkeyll.amend("comparison", files=[{"path": "s.gkyl"}])
    (gkeyll.theirs / "s.gkyl").write_bytes(series([0, 2], ROWS))
    assert gkeyll.failures() == [("missing", "", ""), ("wrong_time", "s.gkyl", "time")]
    (gkeyll.theirs / "s.gkyl").unlink()
    assert gkeyll.failures() == [("no_output", "", "")]
