"""Time along another axis than the first, and several histories in one file."""

import h5py
import numpy as np
import pytest
import xarray as xr
from checks.judging import judge
from core.building import refusal

import sciverify as sv

T, FINE = np.linspace(0, 10, 101), np.linspace(0, 10, 1001)
FINAL = {"match": "y", "check": "reduce", "statistic": "final", "rtol": 0.01}
BLEND = {"match": "y", "check": "interpolate", "atol": 1e-3}


def solution(t, size=1):
    return {"t": t, "y": np.array([size * np.sin(t), size * np.cos(t), t])}


def labelled(run):
    return xr.Dataset({"y": (("variable", "t"), run["y"])}, {"t": run["t"]})


@pytest.mark.parametrize("rule", [FINAL, BLEND, {"match": "y", "check": "horizon", "until": 5, "atol": 1e-9}])
@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (dict, dict),
        (labelled, labelled),
        (dict, labelled),
        (labelled, dict),
        (lambda run: labelled(run).transpose(), labelled),
    ],
)
def test_time_can_be_the_last_axis(rule, theirs, ours):
    times = T if "until" in rule else FINE
    assert judge(theirs(solution(times)), ours(solution(T)), rule).passed
    assert judge(theirs(solution(times, 100)), ours(solution(T)), rule).outcome == "out_of_bound"


def test_time_is_last_in_a_file_that_also_has_a_plain_history(tmp_path):
    for name, run in {"ours": solution(T), "right": solution(FINE), "wrong": solution(FINE, 100)}.items():
        np.savez(tmp_path / name, e=run["t"], **run)
    rule = BLEND | {"match": ["y", "e"]}
    verdicts = [judge(tmp_path / f"{name}.npz", tmp_path / "ours.npz", rule).passed for name in ("right", "wrong")]
    assert verdicts == [True, False]


def test_an_index_counts_the_axes_as_they_are_stored():
    assert judge(solution(FINE, 100), solution(T), {"match": "y", "skip": True}, BLEND | {"index": {"axis0": 2}}).passed


def test_row_numbers_do_not_stand_in_for_times_that_do_not_fit():
    run = {"t": T, "y": np.ones((3, 7))}
    assert "'t' is not as long as any of its axes" in refusal(judge, run, run, FINAL)
    assert judge(run, run, FINAL | {"statistic": "max"}).passed


@pytest.fixture(params=["plain", "scales"])
def write(request, tmp_path):
    """Writes groups, each with its times and values."""

    def write(name, **groups):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            for group, (times, values) in groups.items():
                file[f"{group}/t"], file[f"{group}/e"] = times, values
                if request.param == "scales":
                    file[f"{group}/t"].make_scale("t")
                    file[f"{group}/e"].dims[0].attach_scale(file[f"{group}/t"])
        return tmp_path / f"{name}.h5"

    return write


def test_each_group_may_run_on(write):
    assert sv.compare(write("theirs", a=(T, T), b=(T, T)), write("ours", a=(T[:9], T[:9]), b=(T[:5], T[:5]))).passed


def test_a_rule_goes_by_the_times_of_its_fields_group(write):
    ours, theirs = (
        write(name, a=(T, T), b=(10 * T, T + late * (T > 5))) for name, late in (("ours", 0), ("theirs", 1))
    )
    assert judge(theirs, ours, {"match": "b/e", "times": [50, 100], "skip": True}).passed
    (failure,) = judge(theirs, ours, {"match": "b/e", "times": [5, 10], "skip": True}).failures
    assert failure.time == pytest.approx(51)


def test_a_check_frees_only_the_times_of_its_own_group(write):
    ours, rule = write("ours", a=(T, T), b=(2 * T, T)), BLEND | {"match": "b/e"}
    assert judge(write("finer", a=(T, T), b=(2 * FINE, FINE)), ours, rule).passed
    assert judge(write("slower", a=(T, T), b=(3 * T, T)), ours, rule).outcome == "out_of_bound"
    assert judge(write("other", a=(2 * T, T), b=(2 * T, T)), ours, rule).outcome == "wrong_time"


def test_rows_move_only_with_the_times_of_their_own_group(write):
    ours, theirs = write("ours", a=(T, T), b=(T, T)), write("theirs", a=(T, T), b=(T[::-1], T[::-1]))
    assert judge(theirs, ours, match="b/e", check="unordered", atol=1e-9).passed


def test_a_long_history_does_not_hide_the_failure_of_a_short_one(write):
    short = np.arange(5.0)
    ours = write("ours", a=(T, T), b=(short, short))
    for name, b in {"wrong": (short, short + (short > 2)), "cut": (short[:3], short[:3])}.items():
        assert sv.compare(write(name, a=(T, T), b=b), ours).series[0].share_after_first == 0.5


def test_inner_groups_take_the_outer_times_unless_they_have_their_own(tmp_path):
    np.savez(tmp_path / "ours", **{"t": T, "a/e": T, "b/t": 2 * T, "b/e": T})
    np.savez(tmp_path / "theirs", **{"t": T, "a/e": T + (T > 9.95), "b/t": 2 * T, "b/e": T + (T > 9.95)})
    failures = sv.compare(tmp_path / "theirs.npz", tmp_path / "ours.npz").failures
    assert {one.field: one.time for one in failures} == {"a/e": 10, "b/e": 20}
