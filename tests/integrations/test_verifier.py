import asyncio
import json
import math
import pickle
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import netCDF4
import numpy as np
import pytest

import sciverify as sv
from sciverify.cli import main
from sciverify.testing.writers import write_athdf, write_mds, write_mnc, write_tab

VALUES = np.random.default_rng(0).uniform(1, 2, (3, 1, 8, 8))


def write_cases(root, error):
    """Three frames in each format. The last is off by `error`."""
    frames = VALUES * np.array([1, 1, 1 + error]).reshape(3, 1, 1, 1)
    for case in ("hdf5", "classic", "netcdf4", "mds", "text"):
        (root / case).mkdir(parents=True)
    for n, values in enumerate(frames):
        write_athdf(root / "hdf5" / f"run.out1.0000{n}.athdf", {"rho": values}, (1, 4, 4), time=n, compression="gzip")
        write_mds(root / "mds" / f"T.000000000{n}", values, (4, 4))
        write_tab(root / "text", {"rho": values}, name=f"run.block{{}}.out1.0000{n}.tab", time=n)
    write_mnc(root / "classic" / "state.0000000000", {"Temp": frames[:, 0]}, [0, 1, 2], (4, 4))
    with netCDF4.Dataset(root / "netcdf4" / "history.nc", "w") as file:
        for name, length in zip(("time", "y", "x"), frames[:, 0].shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("T", "f8", ("time", "y", "x"), compression="zlib")[:] = frames[:, 0]
    return root


def test_sixteen_threads_give_the_serial_results(tmp_path, each_backend):
    reference = write_cases(tmp_path / "reference", 0)
    candidates = [write_cases(tmp_path / str(error), error) for error in (1e-15, 1e-3, math.nan, 0)]
    for file in candidates[-1].glob("*/*"):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    candidates.append(tmp_path / "absent")
    serial = [sv.grade(candidate, reference, floor=0.1) for candidate in candidates]
    assert [grade.reward for grade in serial[:3]] == [1, 0.25, 0.25]
    assert all(list(grade.rewards) == list(serial[0].rewards) for grade in serial)
    assert all(math.isfinite(value) for grade in serial for value in grade.rewards.values())

    verifier, together = pickle.loads(pickle.dumps(sv.Verifier(reference, floor=0.1))), threading.Barrier(16)

    def grade(n):
        together.wait()
        return verifier.grade(candidates[n % 5])

    with ThreadPoolExecutor(16) as pool:
        # NaN is not equal to itself, but prints the same.
        assert [repr(grade) for grade in pool.map(grade, range(32))] == [repr(serial[n % 5]) for n in range(32)]


def test_the_event_loop_runs_while_a_grade_is_under_way(example):
    entered, released = threading.Event(), threading.Event()

    def waits_for_the_loop(run):
        entered.set()
        assert released.wait(60)

    async def run():
        verifier = sv.Verifier(example / "reference", cases="shock", checks=[waits_for_the_loop])
        grading = asyncio.create_task(verifier.agrade(example / "repaired"))
        while not entered.is_set():
            await asyncio.sleep(0.001)
        released.set()
        return await grading

    assert asyncio.run(run()).reward == 1


def test_weights_change_the_mean_but_not_the_scores(example):
    verifier = sv.Verifier(example / "reference", weights={"shock": 3})
    assert verifier.grade(example / "unfixed").rewards == {
        "reward": 0.25,
        "equivalence_pass": 0,
        "case_gyre": 1,
        "case_shock": 0,
    }
    assert sv.grade(example / "repaired", example / "reference", weights={"shock": 0.1, "gyre": 0.7}).reward == 1


@pytest.mark.parametrize("weight", [0, -1, math.nan, math.inf, True, "2", 1e-9, 10**400])
def test_no_weight_can_hide_a_case(example, weight):
    with pytest.raises(sv.TaskError, match="weight"):
        sv.Verifier(example / "reference", weights={"shock": weight})


@pytest.mark.parametrize("options", [{"weights": {"shok": 2}}, {"weights": [1, 2]}, {"digit_credit": "false"}])
def test_mistyped_settings_are_refused(example, options):
    with pytest.raises(sv.TaskError, match=r"weight|digit_credit"):
        sv.Verifier(example / "reference", **options)


@pytest.fixture
def digit_score(tmp_path):
    """The score of one frame of two fields with these relative errors, where 1e-10 passes."""
    for name in ("reference", "candidate", "rubrics"):
        (tmp_path / name / "case").mkdir(parents=True)
    (tmp_path / "rubrics/case/rubric.toml").write_text("version = 1\n[tolerance]\nrtol = 1e-10\n")
    np.savez(tmp_path / "reference/case/out.npz", u=VALUES, v=VALUES)

    def score(**errors):
        np.savez(tmp_path / "candidate/case/out.npz", **{name: VALUES * (1 + error) for name, error in errors.items()})
        return sv.grade(tmp_path / "candidate", tmp_path / "reference", rubrics=tmp_path / "rubrics", digit_credit=True)

    return score


def test_digit_credit_grows_with_accuracy_and_stays_below_a_pass(digit_score):
    grades = [digit_score(u=0, v=error) for error in np.geomspace(0.09, 1.001e-10, 40)]
    scores = [grade.reward for grade in grades]
    assert scores == sorted(set(scores))
    assert 0.09 < scores[0] < 0.1 < 0.89 < scores[-1] < 0.9
    assert not any(grade.passed for grade in grades)
    assert digit_score(u=0, v=0.999e-5).reward == pytest.approx(0.45, abs=1e-3)
    assert digit_score(u=0, v=0.9e-10).reward == 1


@pytest.mark.parametrize("other", [{}, {"v": -1}, {"v": 1e30}, {"v": math.nan}, {"v": math.inf}])
def test_digit_credit_needs_every_field(digit_score, other):
    assert digit_score(u=1e-9, **other).reward == pytest.approx(0, abs=1e-12)


def test_spoiling_the_largest_value_earns_no_digits(tmp_path):
    runs = {"reference": [1e-4, 1e6], "honest": [1e-4 + 1e-3, 1e6], "spoiled": [1e-4 + 1e-3, 1e6 + 1]}
    for name, values in runs.items():
        (tmp_path / name / "case").mkdir(parents=True)
        np.save(tmp_path / name / "case" / "u.npy", values)
    (tmp_path / "rubrics" / "case").mkdir(parents=True)
    (tmp_path / "rubrics/case/rubric.toml").write_text("version = 1\n[tolerance]\natol = 1e-6\n")
    verifier = sv.Verifier(tmp_path / "reference", tmp_path / "rubrics", digit_credit=True)
    rewards = [verifier.grade(tmp_path / name).reward for name in ("honest", "spoiled")]
    assert rewards == pytest.approx([0.9 * 9 / 12, 0.9 * 6 / 12])


@pytest.mark.parametrize("flags", [["--weight", "shock=3"], ["--digit-credit"]])
def test_a_floor_holds_only_under_its_own_weights_and_credit(example, tmp_path, capsys, flags):
    task = ["--candidate", str(example / "unfixed"), "--reference", str(example / "reference")]
    for measured, other in ((flags, []), ([], flags)):
        assert main(["floor", *task, *measured, "--out", str(floor := tmp_path / "floor.json")]) == 0
        assert main(["grade", *task, *measured, "--floor-file", str(floor)]) == 0
        assert json.loads(capsys.readouterr().out.splitlines()[-1])["reward_repair"] == 0
        assert main(["grade", *task, *other, "--floor-file", str(floor)]) == 2
        assert "the floor was measured with" in capsys.readouterr().err


def test_a_wrong_output_path_costs_no_input_and_leaves_no_reward(example, tmp_path, capsys):
    (floor := tmp_path / "floor.json").write_text('{"floor": 0.5}')
    grade = ["grade", "--candidate", str(example / "repaired"), "--reference", str(example / "reference")]
    assert main([*grade, "--floor-file", str(floor), "--out", f"{tmp_path}/./floor.json"]) == 2
    assert "both an input and an output" in capsys.readouterr().err
    assert main([*grade, "--out", str(tmp_path / "reward.json"), "--html", str(floor / "page.html")]) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"floor": 0.5}']


def test_a_stored_floor_of_version_1_opens(example, tmp_path):
    rubrics = dict.fromkeys(("gyre", "shock"), "44136fa355b3678a1146ad16f7e8649e")
    record = {"version": 1, "floor": 0.5, "profile": "standard", "rubrics": rubrics, "scores": {"gyre": 1, "shock": 0}}
    (tmp_path / "floor.json").write_text(json.dumps(record))
    assert sv.Verifier(example / "reference", floor=tmp_path / "floor.json", weights={"shock": 1}).floor == 0.5


def test_feedback_names_the_case_field_and_frame(tmp_path):
    reference, candidate = write_cases(tmp_path / "reference", 0), write_cases(tmp_path / "candidate", 1e-3)
    assert sv.grade(reference, reference).feedback == "5 of 5 cases passed."
    shutil.rmtree(candidate / "classic")
    (candidate / "text" / "run.block0.out1.00001.tab").unlink()
    assert sv.grade(candidate, reference, cases=["classic", "hdf5", "text"]).feedback.splitlines() == [
        "0 of 3 cases passed.",
        "Case 'classic': no output was found.",
        "Case 'hdf5': 'run.out1/rho' is outside its tolerance from frame 2.",
        "Case 'text': 'run.out1' is missing or incomplete from frame 1, and 1 more failed.",
    ]


def test_feedback_does_not_depend_on_the_values_of_either_side(tmp_path):
    one, two, three = (write_cases(tmp_path / str(error), error) for error in (0, 1e-3, 7.0))
    texts = {
        sv.grade(candidate, reference).feedback for candidate, reference in ((one, two), (one, three), (two, three))
    }
    assert len(texts) == 1
    assert not re.search(r"\d\.\d", texts.pop())
