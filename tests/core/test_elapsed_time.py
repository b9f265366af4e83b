"""What times inherit from the values' tolerance follows the time that has elapsed."""

import numpy as np
import pytest
from core.building import field, history, once, rubric, run

import sciverify as sv
from sciverify.data.field import Role

EPOCH, HOURS, STEPS = "seconds since 1970-01-01", 1.7e9 + 3600 * np.arange(5.0), np.arange(5.0)


def in_rows(times, units):
    rows = range(len(times))
    return once(t=history(rows, times, role=Role.TIME, units=units), u=history(rows, np.ones(len(times))))


def in_files(times, units):
    return run({key: {"t": field(time, role=Role.TIME, units=units), "u": 1.0} for key, time in enumerate(times)})


@pytest.mark.parametrize("written", [in_rows, in_files])
@pytest.mark.parametrize(
    ("theirs", "ours", "units", "passed"),
    [
        (HOURS[[0] * 5], HOURS, EPOCH, False),
        (HOURS[[0] * 5], HOURS, None, False),
        (-HOURS[[0] * 5], -HOURS[::-1], None, False),
        (HOURS + 60, HOURS, EPOCH, False),
        (HOURS[:1] + 60, HOURS[:1], EPOCH, False),
        (HOURS + 0.03 * STEPS, HOURS, EPOCH, True),
        (STEPS * (1 + 9e-6), STEPS, None, True),
        (STEPS * (1 + 2e-5), STEPS, None, False),
        ((1000 + STEPS) * (1 + 9e-6), 1000 + STEPS, None, True),
        ((100 + STEPS) * (1 + 9e-6), 100 + STEPS, "days since 0001-01-01", True),
        ((1000 + STEPS) * (1 + 2e-5), 1000 + STEPS, None, False),
        ([7 + 6e-5], [7.0], None, True),
    ],
)
def test_the_inherited_share(written, theirs, ours, units, passed):
    assert sv.compare(written(theirs, units), written(ours, units), rtol=1e-5).passed == passed


def test_a_tolerance_for_the_times_means_what_it_says():
    runs = in_rows(HOURS + 9000, EPOCH), in_rows(HOURS, EPOCH)
    assert sv.compare(*runs, rubric=rubric(tolerance={"rtol": 1e-5}, time={"rtol": 1e-5})).passed


@pytest.mark.parametrize("skipped", [[0, 37], [0, 39], [2, 40]])
@pytest.mark.parametrize("start", [0, 10])
def test_a_skip_narrows_nothing(skipped, start):
    times = start + np.arange(41.0)
    terms = rubric({"match": "*", "frames": skipped, "skip": True}, tolerance={"rtol": 1e-2})
    assert sv.compare(in_files(times * 1.005, None), in_files(times, None), rubric=terms).passed


@pytest.mark.parametrize(("start", "passed"), [(0, True), (1.7e9, False)])
def test_a_history_in_numbered_files_is_one_series(start, passed):
    def chunks(pace):
        times = (start + np.arange(1000.0).reshape(10, 100)) * pace
        return run({key: {"t": history(range(100), own, role=Role.TIME), "u": 1.0} for key, own in enumerate(times)})

    assert sv.compare(chunks(1.005), chunks(1), rtol=1e-2).passed == passed


def test_a_skipped_last_frame_may_be_unreadable():
    def unreadable():
        raise ValueError("it is cut short")

    frames = {key: {"t": field(HOURS[key], role=Role.TIME), "u": 1.0} for key in (0, 1)}
    both = run(frames | {2: unreadable})
    terms = rubric({"match": "*", "frames": 2, "skip": True}, tolerance={"rtol": 1e-5})
    assert sv.compare(both, both, rubric=terms).passed


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(("wrong", "passed"), [(2, True), (3, False)])
def test_round_off_moves_no_row_out_of_a_range_of_times(dtype, wrong, passed):
    rows = np.arange(5)
    times = field(np.full(5, 0.1).cumsum().astype(dtype), rows=rows, role=Role.TIME)
    runs = (once(t=times, u=history(rows, values)) for values in (rows == wrong, 0 * rows))
    assert sv.compare(*runs, rubric=rubric({"match": "u", "times": [0.1, 0.3], "skip": True})).passed == passed
