import json
import shutil

import numpy as np
import pytest

import sciverify as sv
from sciverify.testing.writers import write_mds

T = np.arange(1.0, 25).reshape(2, 3, 4)
PASSED, DIVERGED, MALFORMED, NOTHING = ("passed", 1.0), ("diverged", 0.5), ("nonconforming", 0.0), ("no_output", 0.0)
MALFORMED_DUMP = "nonconforming", 0.1
NEST = "nest-noble-element-microphysics"
OK = {"check": "a-b", "status": "ok", "exit": 0}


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
    np.save(task.ours / "x.npy", ours)
    entry = {"name": "q", "file": "x.npy", "format": "npy", "rtol": 0, **entry}
    np.save(task.set("dscribe-descriptors", {"comparison": {"invariants": [entry]}}).theirs / "x.npy", theirs)
    assert task.result() == result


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
    export = {
        "source": "/logs/artifacts",
        "destination": "artifacts/logs/artifacts",
        "type": "directory",
        "status": "ok",
    }
    inner = nest.root / "export" / "logs" / "artifacts"
    shutil.copytree(nest.theirs.parent, inner)
    for folder, reward in ((inner.parents[1], 1), (inner, 0)):
        (folder / "manifest.json").write_text(json.dumps([export]))
        assert nest.verifier().grade(inner.parents[1]).reward == reward


def test_nest_refuses_a_linked_root(nest):
    (nest.root / "link").symlink_to(nest.theirs.parent)
    assert nest.verifier().grade(nest.root / "link").reward == 0


@pytest.mark.parametrize(("code", "flag"), [(139, 0), (124, 1)])
def test_raw_mode_expects_crashes_but_no_timeout(nest, code, flag):
    (nest.theirs / "_run_status.json").write_text(json.dumps(OK | {"status": "failed", "build": "ok", "exit": code}))
    expected = {"reward": 0, "check_a_b": 0, "equivalence_pass": 0, "grader_error": 0, "nonconforming": flag}
    assert nest.grade(floor=None, raw=True).rewards == expected
