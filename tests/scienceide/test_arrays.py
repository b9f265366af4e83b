import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import sciverify as sv
from sciverify.data import limits
from sciverify.scoring.profile import RewardTerms, load_profile
from sciverify.scoring.scienceide.extras import extra_rewards

T = np.arange(1.0, 25).reshape(2, 3, 4)
PASSED, DIVERGED, MALFORMED, NOTHING = ("passed", 1.0), ("diverged", 0.5), ("nonconforming", 0.0), ("no_output", 0.0)
NEST = "nest-noble-element-microphysics"
OK = {"check": "a-b", "status": "ok", "exit": 0}


def pointwise(task, ours, profile="stim-stab"):
    np.save(task.ours / "x.npy", ours)
    return task.set(profile, {"comparison": {"atol": 0, "files": [{"path": "x.npy", "format": "npy"}]}})


@pytest.mark.parametrize(
    ("ours", "theirs", "result"),
    [
        (T, np.asfortranarray(T.astype(">i2")), PASSED),
        (np.array([0, 1], np.uint8), np.array([False, True]), PASSED),
        ([2**53], [2**53 + 1], DIVERGED),
        ([1.0], [1 + 7j], MALFORMED),
        ([1.0], [np.nan], MALFORMED),
        ([1.0], ["1"], MALFORMED),
        (T, T.ravel(), MALFORMED),
    ],
)
def test_arrays(task, ours, theirs, result):
    np.save(pointwise(task, ours).theirs / "x.npy", theirs)
    assert task.result() == result


@pytest.mark.parametrize("ours", [[np.nan], [np.inf], []])
def test_a_bad_reference_array_raises(task, ours):
    with pytest.raises(sv.TaskError):
        pointwise(task, ours).grade()


def test_the_reference_needs_its_marker(task):
    assert pointwise(task, T).result() == PASSED
    (task.ours / "run.ok").unlink()
    with pytest.raises(sv.TaskError, match=r"run\.ok"):
        task.grade()


@pytest.mark.parametrize(
    ("entry", "ours", "right", "wrong"),
    [
        ({}, T.tobytes(), T.tobytes(), T.tobytes() + b"x"),
        ({"format": "f32", "skip_header_bytes": 2}, b"ab\0\0\0\0", b"cd\0\0\0\0", b"ab\0\0\x80\x3f"),
        ({"format": "text", "skip_rows": 1, "columns": [1], "comments": "%"}, b"t\n1 2", b"\nx 2 % y\n", b"t\n1 3"),
    ],
    ids=["f64", "f32", "text"],
)
def test_raw_and_text_arrays(task, entry, ours, right, wrong):
    (task.ours / "x").write_bytes(ours)
    task.set("stim-stab", {"comparison": {"atol": 0, "files": [{"path": "x", **entry}]}})
    for data, passed in ((right, True), (wrong, False), (b"", False)):
        (task.theirs / "x").write_bytes(data)
        assert task.grade().passed == passed


@pytest.mark.parametrize(
    ("entry", "ours", "theirs", "result"),
    [
        ({"statistic": "mean"}, [1, 2, 3], [2, 2, 2], PASSED),
        ({"statistic": "mean"}, [1, 2, 3], [2, 2], MALFORMED),
        ({"statistic": "mean"}, [1.0] * 8, [1e308, 1e308, -1e308, -1e308] * 2, DIVERGED),
        ({"statistic": "max"}, [1, 2**53], [1, 2**53 + 1], DIVERGED),
        ({"statistic": "min"}, [1, 2], [7, 1], PASSED),
        ({}, [1, 2], [7, 2], PASSED),
        ({}, [1, 2], [np.inf, 2], MALFORMED),
        ({"mode": "drift", "max_relative_drift": 0.25}, [1, 1], [8, 10], PASSED),
        ({"mode": "drift", "max_relative_drift": 0.25}, [1, 1], [1e-300, 1e300], DIVERGED),
        ({"index": 1}, [1, 2, 3], [0, 2, 0], PASSED),
        ({"index": 1}, [1, 2, 3], [1, 0, 3], DIVERGED),
        ({"index": 1}, [1, 2, 3], [np.nan, 2, 3], MALFORMED),
    ],
)
def test_invariants(task, entry, ours, theirs, result):
    assert invariants(task, ours, theirs, entry).result() == result


@pytest.mark.parametrize("change", [{"exit": 1}, {"check": "other"}, {"status": "failed"}])
def test_a_failed_dscribe_run_scores_0(task, change):
    (pointwise(task, T, "dscribe-descriptors").theirs / "_run_status.json").write_text(json.dumps(OK | change))
    assert task.result() == NOTHING


@pytest.fixture
def nest(task):
    (task.ours / "y.dat").write_text("# yields\n1 10\n2 20\n")
    files = [{"path": "y.dat", "format": "text"}]
    return task.set(NEST, {"comparison": {"atol": 0.5, "key_columns": 1, "files": files}})


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("1.0 10.5\r\n\n # é\n2 20", PASSED),
        ("1.1 10\n2 20", DIVERGED),
        ("1 11\n2 20", DIVERGED),
        *((text, MALFORMED) for text in ("0", "1 10 # x\n2 20", "1 10\n2", "1 nan\n2 20", "")),
    ],
)
def test_keyed_tables(nest, text, result):
    (nest.theirs / "y.dat").write_text(text, encoding="utf-8")
    assert nest.result() == result


@pytest.mark.parametrize(("text", "result"), [("9 1 9\n9 20", PASSED), ("nan 1\n2 20", MALFORMED), ("2 20", MALFORMED)])
def test_statistics_of_a_table(nest, text, result):
    nest.set(NEST, {"comparison": {"invariants": [{"name": "last", "file": "y.dat", "column": 1}]}})
    (nest.theirs / "y.dat").write_text(text)
    assert nest.result() == result


@pytest.mark.parametrize(
    ("manifest", "status", "result"),
    [
        ([OK | {"exit": 1}, OK], None, PASSED),
        ({"checks": [OK]}, OK, PASSED),
        (None, [OK, {"check": "other"}], PASSED),
        ([OK], OK | {"status": "failed"}, MALFORMED),
        ([], OK, MALFORMED),
        ([OK, 1], OK, MALFORMED),
        *((None, OK | change, MALFORMED) for change in ({"exit": False}, {"exit": 0.0}, {"error": None})),
    ],
)
def test_nest_records(nest, manifest, status, result):
    (nest.theirs / "_run_status.json").unlink()
    for path, content in ((nest.candidate / "manifest.json", manifest), (nest.theirs / "_run_status.json", status)):
        if content is not None:
            path.write_text(json.dumps(content))
    assert nest.result() == result
    assert nest.grade().rewards["nonconforming"] == (result != PASSED)


def test_an_export_is_unwrapped_once(nest):
    inner = nest.root / "export" / "logs" / "artifacts"
    shutil.copytree(nest.theirs.parent, inner)
    for folder, reward in ((inner.parents[1], 1), (inner, 0)):
        (folder / "manifest.json").write_text(json.dumps([EXPORT]))
        assert nest.verifier().grade(inner.parents[1]).reward == reward


def test_nest_refuses_a_linked_root(nest):
    (nest.root / "link").symlink_to(nest.theirs.parent)
    assert nest.verifier().grade(nest.root / "link").reward == 0


@pytest.mark.parametrize(("code", "flag"), [(139, 0), (124, 1)])
def test_raw_mode_expects_crashes_but_no_timeout(nest, code, flag):
    (nest.theirs / "_run_status.json").write_text(json.dumps(OK | {"status": "failed", "build": "ok", "exit": code}))
    expected = {"reward": 0, "check_a_b": 0, "equivalence_pass": 0, "grader_error": 0, "nonconforming": flag}
    assert nest.grade(floor=None, raw=True).rewards == expected


def invariants(task, ours, theirs, *entries):
    np.save(task.ours / "x.npy", ours)
    entries = [{"name": "q", "file": "x.npy", "format": "npy", "rtol": 0, **entry} for entry in entries]
    np.save(task.set("dscribe-descriptors", {"comparison": {"invariants": entries}}).theirs / "x.npy", theirs)
    return task


def figures(fraction, distance):
    return {"value": fraction, "bound_fraction": fraction, "distance": distance}


@pytest.mark.parametrize(
    ("entry", "ours", "theirs", "fraction", "distance"),
    [
        ({"statistic": "max", "atol": 2}, [1, 4, 2], [3, 0, 0], 0.5, 0.25),
        ({"statistic": "min", "atol": 0.5}, [1, 0, 2], [3, 3, 1], 2, 1),
        ({"statistic": "mean", "rtol": 1}, [2, 6], [0, 6], 0.25, 0.25),
        ({"index": 1, "atol": 4}, [1, 8], [9, 6], 0.5, 2),
        ({"index": 0, "atol": 4}, [8j, 1], [6j, 9], 0.5, 2),
        ({"mode": "drift", "max_relative_drift": 0.5}, [2, 3], [8, 10], 0.5, 0),
        ({"mode": "drift", "max_relative_drift": 0.5}, [2, 2], [8, 16], 2, 0),
    ],
)
def test_the_figures_of_an_invariant(task, entry, ours, theirs, fraction, distance):
    assert invariants(task, ours, theirs, entry).case().details == figures(fraction, distance)
    assert task.failures() == [("out_of_bound", "x.npy", "q")] * (fraction > 1)


@pytest.mark.parametrize(
    ("entry", "ours"),
    [
        ({"index": 2}, [1, 2]),
        ({"statistic": "max"}, [1j, 2]),
        ({"mode": "drift", "max_relative_drift": 0.25}, [2, 3]),
    ],
)
def test_an_invariant_that_the_reference_cannot_give_or_keep_raises(task, entry, ours):
    with pytest.raises(sv.TaskError, match=r"\bq\b"):
        invariants(task, ours, ours, entry).grade()


def test_an_invariant_of_an_empty_reference_raises(task):
    np.save(task.ours / "empty.npy", [])
    with pytest.raises(sv.TaskError, match=r"empty\.npy"):
        invariants(task, [1], [1], {}, {"file": "empty.npy"}).grade()


def test_every_array_is_compared_and_measured_unless_it_is_not_finite(task):
    for name, ours in {"empty": [], "a": [1.0, 2], "b": [1.0], "c": [1.0, 2], "d": [1.0]}.items():
        np.save(task.ours / name, ours)
    files = [{"path": f"{name}.npy", "format": "npy"} for name in ("empty", *"abcd")]
    task.set("stim-stab", {"comparison": {"atol": 1, "files": files}})
    for name, theirs in {"a": [1.5, 2], "b": [1.25], "c": [np.nan, 9], "d": [1 + 0j]}.items():
        np.save(task.theirs / name, theirs)
    assert task.failures() == [("wrong_shape", "d.npy", ""), ("non_finite", "c.npy", "")]
    assert task.case().details == figures(0.5, 0.5)
    assert task.values_reported() == 5


def test_a_complex_reference_takes_complex_values(task):
    np.save(pointwise(task, [1j]).theirs / "x.npy", [2j])
    assert task.result() == DIVERGED


def test_only_the_rubrics_comment_marks_count(task):
    (task.ours / "x").write_text("1 2\n")
    task.set("stim-stab", {"comparison": {"atol": 0, "files": [{"path": "x", "format": "text", "comments": "%"}]}})
    (task.theirs / "x").write_text("1 2 # 3\n")
    assert task.result() == MALFORMED


def test_keys_are_exact_and_stay_out_of_the_figures(nest):
    nest.amend("comparison", "files", 0, format="f64", skip_rows=1)  # tables are text, whatever this says
    (nest.theirs / "y.dat").write_text("title\n1.0000000000000002 10\n2 20.25\n")
    assert nest.failures() == [("wrong_grid", "y.dat", "keys")]
    (nest.theirs / "y.dat").write_text("title\n5 10\n2 20.25\n")
    assert nest.case().details == figures(0.5, 0.25)


@pytest.mark.parametrize("rows", [1, 3])
def test_keys_must_leave_a_column(nest, rows):
    (nest.ours / "y.dat").write_text("1 10\n" * rows)
    assert nest.result() == PASSED
    with pytest.raises(sv.TaskError, match="key_columns=2"):
        nest.amend("comparison", key_columns=2).grade()


EXPORT = {"source": "/logs/artifacts", "destination": "artifacts/logs/artifacts", "type": "directory", "status": "ok"}
OTHER = EXPORT | {"source": "/other"}


@pytest.mark.parametrize(
    ("items", "inner", "reward"),
    [
        ([OTHER, EXPORT | {"status": "failed"}, EXPORT], None, 1),
        ([EXPORT], [OK], 1),
        ([EXPORT], [OK | {"exit": 1}], 0),
        ([EXPORT, EXPORT | {"status": "failed"}], None, 0),
        ([OTHER], None, 0),
        ([EXPORT, 1], None, 0),
        ([EXPORT, OTHER | {"type": None}], None, 0),
        ([EXPORT], [EXPORT], 0),
    ],
)
def test_an_export_must_be_complete(nest, items, inner, reward):
    export = nest.root / "export"
    for depth in (1, 2):
        shutil.copytree(nest.theirs.parent, export.joinpath(*["logs/artifacts"] * depth))
    (export / "manifest.json").write_text(json.dumps(items))
    if inner:
        (export / "logs/artifacts/manifest.json").write_text(json.dumps(inner))
    case = nest.verifier().grade(export).cases["a-b"]
    assert (case.rung, case.score) == (PASSED if reward else MALFORMED)


def test_a_record_has_at_most_one_mebibyte(nest):
    for size, result in ((1 << 20, PASSED), ((1 << 20) + 1, MALFORMED)):
        (nest.theirs / "_run_status.json").write_text(json.dumps(OK).ljust(size))
        assert nest.result() == result


def test_a_run_without_its_marker_is_no_output(nest):
    (nest.theirs / "run.ok").unlink()
    assert (nest.result(), nest.case().cause) == (NOTHING, "run.ok is missing")
    assert [nest.grade(floor=None, raw=True).rewards["nonconforming"], nest.grade().rewards["nonconforming"]] == [0, 1]


@pytest.mark.parametrize(("profile", "result"), [("stim-stab", PASSED), (NEST, MALFORMED)])
def test_only_some_profiles_follow_a_link_inside_the_candidate(task, profile, result):
    (task.ours / "y.dat").write_text("1\n")
    task.set(profile, {"comparison": {"atol": 0, "files": [{"path": "y.dat", "format": "text"}]}})
    (task.theirs / "y.dat").rename(task.candidate / "y.dat")
    (task.theirs / "y.dat").symlink_to("../y.dat")
    (task.theirs / "unread").symlink_to("../y.dat")
    assert task.result() == result
    (task.theirs / "y.dat").unlink()
    (task.theirs / "y.dat").write_text("1\n")
    assert task.result() == PASSED


def test_a_file_may_be_only_so_much_larger_than_the_references(nest, monkeypatch):
    monkeypatch.setattr(limits, "SPARE_BYTES", 0)
    nest.edit("y.dat", b"\n", b"\n" * 20_000)
    assert nest.result() == MALFORMED


@pytest.mark.parametrize(
    ("profile", "ours", "speedup"),
    [
        ("known-cases", {"a": 6, "b": 4}, 2),
        ("known-cases", {"a": 6}, 3),
        ("known-cases", {}, 0),
        ("known-cases", {"a": 6, "b": "inf"}, 0),
        ("every-case", {"a": 6, "b": 4}, 2),
        ("every-case", {"a": 6}, 0),
        ("none", {"a": 6, "b": 4}, 0),
    ],
)
def test_the_speedup_is_the_least_over_the_timed_cases(tmp_path, profile, ours, speedup):
    (tmp_path / "walltimes.json").write_text(json.dumps(ours))
    (tmp_path / "timing.json").write_text('{"a": 2, "b": 2}')
    profile = load_profile("standard")._replace(reward=RewardTerms(keys=("speedup",), timing=profile))
    cases = dict.fromkeys("ab", SimpleNamespace(passed=True, rung=""))
    assert extra_rewards(profile, cases, None, str(tmp_path), str(tmp_path)) == {"speedup": speedup}


@pytest.mark.parametrize(
    ("status", "flags"), [("ok", [0, 0, 0]), ("crashed: run", [1, 1, 0]), ("measurement_failed: x", [0, 0, 1])]
)
def test_the_floors_status_sets_its_flags(status, flags):
    keys = "straw_crashed", "straw_floor_was_crash", "straw_measurement_failed"
    profile = load_profile("standard")._replace(reward=RewardTerms(keys=keys))
    assert list(extra_rewards(profile, {}, sv.Floor(0, straw_status=status), "", "").values()) == flags
