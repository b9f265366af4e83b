"""Scores, floors and whose fault it is."""

import json
import math
import os
import pickle
import shutil

import numpy as np
import pytest

import sciverify as sv
from sciverify.cli import main
from sciverify.testing.writers import write_hst, write_mds

VALUES = np.arange(1.0, 7).reshape(2, 3)


def write_case(folder, wrong=(), frames=range(5), name="T"):
    folder.mkdir(parents=True, exist_ok=True)
    for frame in frames:
        write_mds(folder / f"{name}.{frame:010}", VALUES + frame + (frame in wrong))


@pytest.fixture
def task(tmp_path):
    for case in "abc":
        write_case(tmp_path / "reference" / case)
    write_case(tmp_path / "unfixed" / "a")
    write_case(tmp_path / "unfixed" / "b", wrong=[2, 3, 4])
    (tmp_path / "rubrics" / "a").mkdir(parents=True)
    (tmp_path / "rubrics" / "a" / "rubric.toml").write_text("version = 1\n[tolerance]\nrtol = 1e-9\natol = 0\n")
    return tmp_path


def score(task):
    return sv.grade(task / "candidate", task / "reference", cases=["a"]).cases["a"]


@pytest.mark.parametrize(
    ("frames", "wrong", "expected"),
    [
        (range(5), [], 1),
        (range(9), [7], 1),
        (range(5), [3, 4], 0.25),
        (range(3), [], 0.25),
        (range(1), [], 0),
        (range(5), [1], 0.375),
        (range(5), [0], 0.5),
        ([0, 4], [], 0.125),
        ([], [], 0),
    ],
)
def test_the_ladder(task, frames, wrong, expected):
    write_case(task / "candidate" / "a", wrong, frames)
    assert (score(task).score, score(task).passed) == (expected, expected == 1)


def test_the_worst_series_decides_and_rows_are_frames(task):
    for side, error in (("reference", 0), ("candidate", 1)):
        write_case(task / side / "a", [4] * error)
        write_hst(task / side / "a" / "run.hst", {"time": range(9), "mass": 1 + error * (np.arange(9) > 2)})
    assert score(task).score == 0.5 * 2 / 8
    (task / "candidate" / "a" / "run.hst").unlink()
    assert score(task).score == 0


def test_a_single_frame_counts(task):
    for side, error in (("reference", 0), ("candidate", 1)):
        write_case(task / side / "a")
        write_mds(task / side / "a" / "Depth", VALUES + error)
    assert score(task).score == 0


def test_the_unfixed_build_earns_exactly_0_and_the_reference_exactly_1(task):
    floor = sv.Verifier(task / "reference", rubrics=task / "rubrics").measure_floor(task / "unfixed")
    floor.save(task / "floor.json")
    verifier = pickle.loads(
        pickle.dumps(sv.Verifier(task / "reference", rubrics=task / "rubrics", floor=task / "floor.json"))
    )
    assert verifier.grade(task / "unfixed").rewards == {
        "reward": 0.375,
        "equivalence_pass": 0,
        "floor": 0.375,
        "reward_repair": 0,
        "case_a": 1,
        "case_b": 0.125,
        "case_c": 0,
    }
    assert verifier.grade(task / "reference").reward_repair == 1
    assert verifier.grade(task / "absent").reward_repair == 0
    write_case(task / "unfixed" / "c")
    assert verifier.grade(task / "unfixed").reward_repair == pytest.approx((2.125 / 3 - 0.375) / 0.625)


def test_no_floor_is_assumed(task):
    grade = sv.grade(task / "unfixed", task / "reference")
    assert grade.reward_repair is None
    assert set(grade.rewards) == {"reward", "equivalence_pass", "case_a", "case_b", "case_c"}
    assert sv.grade(task / "unfixed", task / "reference", floor=0).reward_repair == grade.reward


@pytest.mark.parametrize("floor", [1, 1.5, -0.1, math.nan, math.inf, True, "0.5", None])
def test_a_floor_outside_its_range_is_refused(task, floor):
    (task / "floor.json").write_text(json.dumps({"floor": floor}))
    with pytest.raises(sv.TaskError, match="floor"):
        sv.Verifier(task / "reference", floor=task / "floor.json")
    with pytest.raises(sv.TaskError, match="floor"):
        sv.normalize_reward(0.5, floor)


@pytest.mark.parametrize("text", ["", "0.5", "{}", '{"floor": 0.5, "version": 2}', '{"floor": 0.5, "rubrics": 3}'])
def test_a_damaged_floor_file_is_refused(task, text):
    (task / "floor.json").write_text(text)
    with pytest.raises(sv.TaskError, match=r"floor\.json"):
        sv.Verifier(task / "reference", floor=task / "floor.json")


def test_a_floor_holds_only_under_the_terms_it_was_measured_under(task):
    reference, rubrics = task / "reference", task / "rubrics"
    floor = sv.Verifier(reference, rubrics=rubrics).measure_floor(task / "unfixed")
    path = rubrics / "a" / "rubric.toml"
    path.write_text('# Same terms.\nversion = 1\n[tolerance]\natol = 0.0\nrtol = 1.0e-9\nreason = "why"\n')
    assert sv.Verifier(reference, rubrics=rubrics, floor=floor).floor == 0.375
    for options in ({}, {"rubrics": rubrics, "cases": ["a", "b"]}):
        with pytest.raises(sv.TaskError, match="measure it again"):
            sv.Verifier(reference, floor=floor, **options)
    path.write_text("version = 1\n[tolerance]\nrtol = 1e-3\natol = 0\n")
    with pytest.raises(sv.TaskError, match="another rubric for a"):
        sv.Verifier(reference, rubrics=rubrics, floor=floor)


def test_stored_floor_files_open(task):
    (task / "bare.json").write_text('{"floor": 0.25, "straw_status": "ok", "per_check": {}}')
    assert sv.Verifier(task / "reference", floor=task / "bare.json").floor == 0.25
    record = {"version": 1, "floor": 0.5, "profile": "standard", "rubrics": {"b": "44136fa355b3678a1146ad16f7e8649e"}}
    (task / "first.json").write_text(json.dumps(record | {"scores": {"b": 0.5}}))
    assert sv.Verifier(task / "reference", cases=["b"], floor=task / "first.json").floor == 0.5


def test_a_floor_that_leaves_no_room_or_has_no_output_is_refused(task):
    with pytest.raises(sv.TaskError, match="no room"):
        sv.Verifier(task / "reference").measure_floor(task / "reference")
    with pytest.raises(sv.TaskError, match="not a folder"):
        sv.Verifier(task / "reference").measure_floor(task / "typo")


@pytest.mark.parametrize(
    ("held", "given", "refused"),
    [
        ("x/a/notes", "x/a", True),
        ("x/T.0000000004.data", "x", True),
        ("x/run/b/notes", "x", True),
        ("x/build.log", "x", False),
        ("x/a/a/notes", "x", False),
    ],
)
def test_an_unfixed_folder_that_is_a_level_off_sets_no_floor(task, held, given, refused):
    (task / held).parent.mkdir(parents=True)
    (task / held).touch()
    (task / "reference" / "a" / "build.log").write_text("started")
    arguments = ["floor", f"--candidate={task / given}", f"--reference={task / 'reference'}"]
    assert (main(arguments), main([*arguments, "--straw-status=crashed"])) == (2 * refused, 0)
    if refused:
        with pytest.raises(sv.TaskError, match=r"no folder for any case \(a, b, c\)"):
            sv.Verifier(task / "reference").measure_floor(task / given)


def test_an_empty_folder_sets_a_floor_of_0_whatever_its_name(task):
    (task / "x" / "a").mkdir(parents=True)
    assert sv.Verifier(task / "reference").measure_floor(task / "x" / "a").floor == 0


def test_nan_in_the_reference_is_a_fault_unless_declared(task):
    write_mds(task / "reference" / "a" / "T.0000000004", VALUES * [1, 1, np.nan])
    for candidate in ("reference", "absent"):
        with pytest.raises(sv.TaskError, match=r"case a: .*NaN in T"):
            sv.grade(task / candidate, task / "reference")
    (task / "rubrics" / "a" / "rubric.toml").write_text('version = 1\n[[rule]]\nmatch = "T"\nallow_nan = true\n')
    assert sv.grade(task / "reference", task / "reference", rubrics=task / "rubrics").reward == 1
    assert sv.grade(task / "unfixed", task / "reference", rubrics=task / "rubrics").cases["a"].score == 0.375


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda task: (task / "reference/c/T.0000000003.data").write_bytes(b""), "case c: .*0 bytes"),
        (lambda task: (task / "reference/empty").mkdir(), "case empty: .*no values"),
        (lambda task: shutil.rmtree(task / "reference"), "cannot be read"),
        (lambda task: (task / "rubrics/a").rename(task / "rubrics/A"), "no case 'A'"),
        (lambda task: (task / "rubrics/a/rubric.toml").rename(task / "rubrics/a/rubric.toml.txt"), "rubric.toml.txt"),
        (lambda task: shutil.rmtree(task / "rubrics/a"), "no sub-folders"),
    ],
)
def test_a_bad_task_raises_whatever_the_candidate(task, spoil, message):
    spoil(task)
    with pytest.raises(sv.TaskError, match=message):
        sv.grade(task / "absent", task / "reference", rubrics=task / "rubrics")


@pytest.mark.parametrize("linked", ["case", "files"])
def test_grading_follows_no_link_out_of_the_candidate_but_comparing_does(task, linked):
    case = task / "candidate" / "a"
    case.parent.mkdir()
    if linked == "case":
        case.symlink_to(task / "reference" / "a")
    else:
        case.mkdir()
        for path in (task / "reference" / "a").iterdir():
            (case / path.name).symlink_to(path)
    assert score(task).score == 0
    assert "leads out of the candidate" in score(task).cause
    assert sv.compare(case, task / "reference" / "a").passed


def test_links_to_inputs_and_within_the_candidate_do_no_harm(task):
    write_case(task / "candidate" / "work")
    (task / "candidate" / "a").symlink_to("work")
    (task / "candidate" / "work" / "mitgcmuv").symlink_to(task / "rubrics" / "a" / "rubric.toml")
    assert score(task).score == 1


def test_a_pipe_is_never_opened(task):
    write_case(task / "candidate" / "a", frames=range(4))
    for suffix in ("meta", "data"):
        os.mkfifo(task / "candidate" / "a" / f"T.0000000004.{suffix}")
    assert score(task).score == 0.375
    assert "not a regular file" in score(task).cause


def test_a_file_in_place_of_the_case_folder_earns_nothing(task):
    (task / "candidate").mkdir()
    (task / "candidate" / "a").write_text("1 2 3")
    assert score(task).score == 0
