import json
import struct

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sciverify as sv
from sciverify.scoring.scienceide.gkeyll import pair_in_time
from sciverify.testing.writers import write_hst, write_tab, write_vtk

TAB, VTK = "run.block0.out1.00000.tab", "run.block1.out2.00000.vtk"
PASSED, INEXACT, MALFORMED = ("passed", 1.0), ("passed", 0.7), ("nonconforming", 0.1)
SG_COLUMNS = ["dt", "mass", "1-mom", "2-mom", "3-mom", "1-KE", "2-KE", "3-KE", "tot-E", "grav-E"]


@pytest.fixture
def sr(task):
    write_tab(task.ours, {"rho": np.array([2.0, 3, 4, 5])}, number_format="%.6e")
    return task.set("athena-sr", {"output_contract": {"frames": [TAB]}, "tolerances": {"atol": 1e-3}})


@pytest.fixture
def chemistry(task):
    write_tab(task.ours, {"rho": np.array([2.0, 3, 4, 5]), "rH": np.array([6.0, 7, 8, 9])}, (2,), number_format="%.6e")
    write_hst(task.ours / "run.hst", {"time": [0, 1, 2], "mass": [5, 6, 7]}, "%.6e")
    with open(task.ours / "run.hst", "a") as history:
        history.write("# Date: 2026-01-02T03:04:05Z\n")
    groups = [{"columns": [3], "atol": 0, "rtol": 1e-6}, {"columns": [3, 99], "atol": 1, "rtol": 1}]
    bounds = {"history_atol": 0, "history_rtol": 0, "tab_atol": 0.01, "tab_rtol": 0, "tab_column_groups": groups}
    contract = {"history": "run.hst", "expected_final_tab_blocks": 2}
    return task.set("athena-chemistry", {"output_contract": contract, "tolerances": bounds})


@pytest.fixture
def gravity(task):
    ones = np.ones((2, 2, 4))
    fields = {"dens": ones * 3, "Etot": ones, "mom": np.ones((2, 2, 4, 3)), "phi": ones}
    write_vtk(task.ours, fields, (2, 2, 2), name="run.block{}.out2.00000.vtk")
    for path in task.ours.iterdir():
        path.write_bytes(path.read_bytes().replace(b"=prim", b"=cons"))
    write_hst(task.ours / "run.hst", {"time": [0, 1, 2, 3]} | dict.fromkeys(SG_COLUMNS, (5, 6, 7, 8)), "%.1e")
    bounds = {"history_atol": 0, "history_rtol": 1e-9, "vtk_atol": 0, "vtk_rtol": 1e-6}
    rubric = {"expected_final_vtk_blocks": 2, "output_contract": {"history": "run.hst"}, "tolerances": bounds}
    return task.set("athena-sgfft", rubric)


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        (b"2.000000e+00", b"2.000000e+00", PASSED),
        (b"2.000000e+00", b"2.0005", INEXACT),
        (b"2.000000e+00", b"2.002", ("diverged", 0.2)),
        (b"0003", b"0007", ("diverged", 0.2)),
        *((b"2.000000e+00\n", b"2.000000e+00" + end, INEXACT) for end in (b"\r\n", b"\r", b"\f", b"\x1e", b"\n \n\n")),
        *(
            (b"2.000000e+00", token, MALFORMED)
            for token in (b"2.0D+00", b"2.0+000", b"2.0_0", b"nan", b"1e999", b"2 # x", b"2 2", b"", b"2\0", b"\xb2")
        ),
        (b"0002 ", b"0002\v", MALFORMED),
        (b"cycle=0", b"cycle=1", MALFORMED),
    ],
)
def test_a_listed_table(sr, each_backend, old, new, result):
    sr.edit(TAB, old, new)
    assert sr.result() == result


def test_a_long_table_is_compared_to_its_last_value(task):
    values = np.arange(1.0, 30_001)
    write_tab(task.ours, {"rho": values})
    task.set("athena-gr", {"output_contract": {"frames": [TAB]}, "tolerances": {"atol": 0.5}})
    write_tab(task.theirs, {"rho": values + (values == 30_000)})
    (finding,) = task.grade().cases["a-b"].comparison.failures
    assert (finding.field, finding.cells, finding.cells_over, finding.worst.index) == (
        "rho",
        90_000,
        1,
        {"row": 29_999},
    )


def test_extra_entries_and_links_break_a_listed_check(sr):
    (sr.theirs / ".log").touch()
    assert sr.result() == MALFORMED
    (sr.theirs / ".log").unlink()
    (sr.theirs / TAB).rename(sr.candidate / TAB)
    (sr.theirs / TAB).symlink_to(sr.candidate / TAB)
    assert sr.result() == MALFORMED


def test_junk_alone_is_no_output(sr):
    (sr.theirs / TAB).rename(sr.theirs / "notes")
    assert sr.result() == ("no_output", 0.0)


def test_a_file_far_larger_than_the_reference_is_not_read(sr):
    sr.edit(TAB, b"\n0002", b"\n" * (5 << 20) + b"0002")
    assert "far more than" in sr.grade().cases["a-b"].cause


@pytest.mark.parametrize("damage", [b"nan", b"inf", b"x"])
def test_a_bad_reference_raises_whatever_the_candidate(sr, damage):
    (sr.ours / TAB).write_bytes((sr.ours / TAB).read_bytes().replace(b"2.000000e+00", damage))
    with pytest.raises(sv.TaskError, match=TAB):
        sr.verifier().grade(sr.root / "nothing")


@pytest.mark.parametrize(
    ("name", "old", "new", "result"),
    [
        ("run.hst", b"2026-01-02T03", b"2031-05-06 07", PASSED),
        ("run.hst", b"Date", b"date", INEXACT),
        ("run.hst", b"5.000000e+00", b"9.0", INEXACT),
        ("run.hst", b"7.000000e+00", b"9.0", ("diverged", 0.533333)),
        ("run.hst", b"2.000000e+00", b"1.0", MALFORMED),
        ("run.hst", b"mass", b"rho", MALFORMED),
        (TAB, b"2.000000e+00", b"2.005", INEXACT),
        (TAB, b"6.000000e+00", b"6.005", ("diverged", 0.533333)),
        (TAB, b"time=0", b"time=1", MALFORMED),
        (TAB, b"rho  rH", b"rH  rho", MALFORMED),
    ],
)
def test_chemistry(chemistry, name, old, new, result):
    chemistry.edit(name, old, new)
    assert chemistry.result() == result


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("other.block00.out1.00000.tab", INEXACT),
        ("run.block0.out1.00001.tab", MALFORMED),
        ("run.block2.out1.00000.tab", MALFORMED),
        ("x.block1.out1.00000.tab", MALFORMED),
    ],
)
def test_blocks_pair_by_number(chemistry, name, result):
    (chemistry.theirs / TAB).rename(chemistry.theirs / name)
    assert chemistry.result() == result


@pytest.mark.parametrize(
    ("name", "old", "new", "result"),
    [
        (VTK, b"BINARY", b"BINARY", PASSED),
        (VTK, b"\nCELL_DATA", b"CELL_DATA", INEXACT),
        (VTK, struct.pack(">f", 3), struct.pack(">f", 3.1), ("diverged", 0.6)),
        ("run.hst", b"7.0e+00", b"7.1", ("diverged", 0.6)),
        (VTK, struct.pack(">f", 3), struct.pack(">f", np.nan), MALFORMED),
        (VTK, b"cycle=0", b"cycle=1", MALFORMED),
        (VTK, b"Etot", b"Ekin", MALFORMED),
        (VTK, b"DIMENSIONS 3", b"DIMENSIONS 999999999999", MALFORMED),
    ],
)
def test_self_gravity(gravity, name, old, new, result):
    gravity.edit(name, old, new)
    assert gravity.result() == result


@pytest.mark.parametrize(
    ("timing", "speedup"),
    [
        ({"a-b": "3"}, 3.333),
        *(({"a-b": time}, 0) for time in (1e-320, 1e-9, 0, "nan", None, 10**400)),
        ({}, 0),
        ([], 0),
    ],
)
def test_speedup_needs_a_credible_time(sr, timing, speedup):
    (sr.ours.parent / "walltimes.json").write_text('{"a-b": 10}')
    (sr.theirs.parent / "timing.json").write_text(json.dumps(timing))
    assert sr.grade().rewards["speedup"] == speedup


def series(times, values):
    values = np.array(values, float)
    return (
        b"gkyl0"
        + struct.pack("<6Q", 1, 2, 0, 2, 8 * values.shape[1], len(times))
        + np.array(times, float).tobytes()
        + values.tobytes()
    )


def field(values, time=2.0, upper=1.0):
    meta = msgpack.packb({"time": time})
    grid = struct.pack("<3Q2d2Q", 2, 1, len(values), 0.0, upper, 8, len(values))
    return b"gkyl0" + struct.pack("<3Q", 1, 1, len(meta)) + meta + grid + np.array(values, float).tobytes()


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
