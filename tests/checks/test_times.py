"""What the checks make of a run's times."""

import h5py
import numpy as np
import pytest
from checks.judging import judge, measured

import sciverify as sv
from sciverify.data.findings import Outcome

TIMES = np.arange(2000.0)
SAMPLES = {"match": "v", "check": "distribution", "effect": 0.01}


def save(path, **arrays):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


def noise(seed, size=2000):
    return 5 + np.random.default_rng(seed).normal(size=size)


@pytest.mark.parametrize(
    ("clock", "outcome"),
    [
        ({"time": TIMES + 0.2}, Outcome.PASSED),
        ({"time": TIMES / 1000}, Outcome.MISSING),
        ({"time": TIMES + 1000}, Outcome.MISSING),
        ({"time": np.r_[TIMES[:-1] / 1000, 1999]}, Outcome.MISSING),
        ({"time": TIMES * np.nan}, Outcome.WRONG_TIME),
        ({}, Outcome.MISSING),
    ],
)
def test_samples_in_a_history_must_cover_its_times(tmp_path, clock, outcome):
    reference = save(tmp_path / "reference.npz", time=TIMES, v=noise(0))
    candidate = save(tmp_path / "candidate.npz", **clock, v=noise(1))
    assert judge(candidate, reference, SAMPLES).outcome is outcome
    assert judge(candidate, reference, SAMPLES, match="time", skip=True).passed


def test_fewer_samples_need_only_their_share_of_the_times(tmp_path):
    reference = save(tmp_path / "reference.npz", time=TIMES, v=noise(0))
    for step, passed in ((1, True), (0.1, False)):
        candidate = save(tmp_path / f"{step}.npz", time=TIMES[:500] * step, v=noise(1, 500))
        assert judge(candidate, reference, SAMPLES | {"samples": 500}).passed == passed


def test_the_bins_of_a_histogram_keep_their_times(tmp_path):
    reference, late = (save(tmp_path / f"{lag}.npz", time=TIMES[:20] + lag, n=np.full(20, 500)) for lag in (0, 3))
    assert judge(reference, reference, check="histogram", effect=0).passed
    assert judge(late, reference, check="histogram", effect=0).outcome is Outcome.WRONG_TIME


@pytest.mark.parametrize("statistic", ["mean", "std"])
@pytest.mark.parametrize("apart", [0, 1e-300])
def test_no_row_can_hide_between_others_at_its_time(statistic, apart):
    times = np.linspace(0, 10, 101)
    crowded = np.r_[0, apart, 2 * apart, times[1:]]
    reference, candidate = ({"t": t, "e": 1 + 0.5 * np.sin(3 * t)} for t in (times, crowded))
    rule = {"match": "e", "check": "reduce", "statistic": statistic, "rtol": 0.01}
    assert judge(candidate, reference, rule).passed
    candidate["e"][1] = 1e6
    assert not judge(candidate, reference, rule).passed


def test_rows_at_one_time_share_its_step():
    run = {"t": np.array([0.0, 1, 1, 1, 2]), "e": np.array([0.0, 0, 9, 0, 0])}
    assert measured(judge(run, run, match="e", check="reduce", statistic="mean", rtol=0))["the mean"].reference == 1


@pytest.mark.parametrize("suffix", ["npz", "h5"])
@pytest.mark.parametrize("rule", [SAMPLES, {"match": "*", "check": "reduce", "statistic": "mean", "rtol": 0.05}])
def test_a_scalar_time_dates_a_snapshot(tmp_path, suffix, rule):
    def run(pace, seed):
        for key in range(4):
            save(tmp_path / str(seed) / f"out_{key:03d}.{suffix}", time=key * pace, v=noise(4 * seed + key))
        return tmp_path / str(seed)

    reference = run(1.0, 0)
    assert judge(run(1.00001, 1), reference, rule).passed
    assert judge(run(0.5, 2), reference, rule).outcome is Outcome.WRONG_TIME
    assert judge({"time": 5.0001, "v": noise(1)}, {"time": 5.0, "v": noise(0)}, rule).passed


@pytest.mark.parametrize(("name", "keys"), [("time", {}), ("age", {"time": "age"})])
def test_a_rate_is_fitted_to_the_times_of_snapshots(tmp_path, name, keys):
    for key in range(4):
        save(tmp_path / f"out_{key:03d}.npz", **{name: key / 10}, v=noise(0) * np.exp(key / 5))
    rate = measured(judge(tmp_path, tmp_path, match="v", check="rate", rtol=0.01, **keys))["the rate"]
    assert rate.reference == pytest.approx(2)


def test_without_a_check_tolerances_reach_a_scalar_time(tmp_path):
    reference, candidate = (save(tmp_path / f"{time}.npz", time=time, v=noise(0)) for time in (5.0, 5.0001))
    assert sv.compare(candidate, reference, atol=1e-3).passed
    assert not sv.compare(candidate, reference).passed


def test_a_range_of_times_selects_snapshots(tmp_path):
    for name, error in (("reference", 0), ("candidate", 0.01)):
        for key in range(4):
            save(tmp_path / name / f"out_{key:03d}.npz", time=key / 10, v=noise(key) + error * (key > 1))
    for start, passed in ((0.15, True), (0.25, False)):
        rule = {"match": "v", "times": [start, 1], "atol": 0.1}
        assert judge(tmp_path / "candidate", tmp_path / "reference", rule).passed == passed
