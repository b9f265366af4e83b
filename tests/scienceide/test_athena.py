import json
import re
import struct

import numpy as np
import pytest

import sciverify as sv
from sciverify.data import limits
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


@pytest.mark.parametrize(
    ("name", "old", "new", "failure"),
    [
        (TAB, b"8.750000e-01", b"0.875", None),
        (TAB, b"Athena++", b"Athena", "unreadable"),
        (TAB, b"rho", b"rho\n# more", "wrong_label"),
        (TAB, b"  cycle", b" cycle", "wrong_label"),
        (TAB, b"5.000000e+00\n", b"5 \n6 1 1\n", "wrong_shape"),
    ],
)
def test_a_listed_table_has_the_references_comments_and_rows(sr, name, old, new, failure):
    sr.edit(name, old, new)
    assert sr.failures() == [(failure, TAB, "")] * bool(failure)


def test_listed_tables_are_units_of_their_own(sr):
    """Any comment may name the solver, and the tables need not have anything in common."""
    (sr.ours / "b.tab").write_text("# notes\n# Athena++\n1 2\n")
    (sr.ours / "c.tab").write_text("# Athena++\n1\n")
    sr.amend("output_contract", frames=[TAB, "b.tab", "c.tab"]).edit("b.tab", b"2", b"2.5")
    case = sr.case()
    assert (case.score, sr.failures()) == (0.533333, [("out_of_bound", "b.tab", "column 1")])
    figures = {"frames_ok": 2, "frames_scored": 3, "exact_bytes": False, "value": 0.5, "worst_abs": 0.5}
    assert case.details == {"conformance_ok": True, **figures}
    assert sr.values_reported() == 12 + 2 + 1


def test_a_block_that_is_not_listed_is_no_output(sr):
    (sr.theirs / TAB).rename(sr.theirs / TAB.replace("run", "other"))
    assert sr.result() == ("no_output", 0.0)


def test_a_mask_counts_for_the_bonus_but_hides_no_value(sr):
    sr.amend(canonicalization={"wall_timestamp_regexes": [r"2\.00\d+e"]}).edit(TAB, b"2.000000e", b"2.000500e")
    assert sr.result() == PASSED
    sr.edit(TAB, b"2.000500e", b"2.002000e")
    assert sr.result() == ("diverged", 0.5)


@pytest.mark.parametrize(
    ("old", "new", "failure"),
    [
        (b"  cycle", b" cycle", None),
        (b"rH", b"rH\n# more", None),
        (b"rH", b"rH\n# [1]=a", "wrong_label"),
        (b"# Athena++", b"#\n# Athena++", "unreadable"),
        (b"7.000000e+00\n", b"7\n4 1 1 1\n", "wrong_shape"),
    ],
)
def test_a_block_is_known_by_its_first_comment_and_its_labels(chemistry, old, new, failure):
    chemistry.edit(TAB, old, new)
    assert chemistry.failures() == [(failure, TAB, "")] * bool(failure)


@pytest.mark.parametrize(("old", "new"), [("rH", "rH\n# [1]=a"), ("e+00\n", "e+00 1\n")])
def test_the_references_blocks_must_agree(chemistry, old, new):
    path = chemistry.ours / TAB.replace("block0", "block1")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(sv.TaskError, match=r"block1.* and run\.block0"):
        chemistry.grade()


@pytest.mark.parametrize(
    ("gone", "new", "outcome", "count"),
    [(TAB, "x", "missing", 1), (TAB, "x.tab", "wrong_cells", 2), ("", "x.tab", "wrong_cells", 3)],
)
def test_a_set_of_blocks_is_whole_and_has_no_strangers(chemistry, gone, new, outcome, count):
    (chemistry.theirs / gone).rename(chemistry.theirs / new) if gone else (chemistry.theirs / new).touch()
    case = chemistry.case()
    assert (case.outcome, case.score) == (outcome, 0.1)
    assert f"{count} .tab files" in case.cause and "0 to 1 " in case.cause


def test_blocks_are_ordered_by_number_and_may_all_be_renamed(chemistry):
    for number, prefix in enumerate("za"):
        old = chemistry.theirs / f"run.block{number}.out1.00000.tab"
        old.rename(old.with_name(f"{prefix}.block{number}.out1.00007.tab"))
    (chemistry.theirs / ".hidden.tab").touch()
    assert chemistry.result() == INEXACT


def test_a_renamed_block_may_be_as_large_as_the_references(chemistry, monkeypatch):
    monkeypatch.setattr(limits, "SPARE_BYTES", 0)
    (chemistry.ours / TAB).write_bytes((chemistry.ours / TAB).read_bytes() + b"\n" * 20_000)
    (chemistry.theirs / TAB).rename(chemistry.theirs / TAB.replace("run", "other"))
    assert chemistry.result() == INEXACT


@pytest.mark.parametrize(("name", "key"), [(TAB, "block_mib"), ("run.hst", "history_mib")])
def test_each_kind_of_file_has_its_size_limit(chemistry, name, key):
    chemistry.extend(f"[files]\n{key} = 1")
    (chemistry.theirs / name).write_bytes((chemistry.ours / name).read_bytes().ljust((1 << 20) + 1))
    assert chemistry.failures() == [("unreadable", name, "")]
    assert str(1 << 20) in chemistry.case().cause


@pytest.mark.parametrize(
    ("old", "new", "failures"),
    [
        (b"7.000000e+00", b"7.25", []),
        (b"7.000000e+00", b"7.5", [("out_of_bound", "mass", (2,), 2, {"row": 1})]),
        (b"2.000000e+00", b"2.25", []),
        (b"2.000000e+00", b"2.5", [(kind, "time", (2,), 2, {"row": 1}) for kind in ("out_of_bound", "wrong_time")]),
        (b"mass", b"rho", [("wrong_label", "", (None,), None, None)]),
        (b"# Date", b"3 7\n# Date", [("wrong_shape", "", (None,), None, None)]),
    ],
)
def test_a_history_has_its_own_bound_and_a_failure_its_column_and_time(chemistry, old, new, failures):
    chemistry.amend("tolerances", history_atol=0.25).edit("run.hst", old, new)
    found = chemistry.case().comparison.failures
    assert [(one.outcome, one.field, one.frames, one.time, one.worst and one.worst.index) for one in found] == failures


def test_the_first_group_that_lists_a_column_bounds_it(chemistry):
    groups = [{"columns": [3], "atol": 0.5, "rtol": 0}, {"columns": [2, 3], "atol": 0, "rtol": 0}]
    chemistry.amend("tolerances", tab_column_groups=groups).edit(TAB, b"6.000000e+00", b"6.5")
    assert chemistry.result() == INEXACT
    chemistry.edit(TAB, b"3.000000e+00", b"3.001")
    (failure,) = chemistry.case().comparison.failures
    assert (failure.field, failure.worst.index) == ("rho", {"row": 1})


@pytest.mark.parametrize("key", ["history_atol", "history_rtol", "tab_atol", "tab_rtol", "atol", "rtol"])
def test_no_bound_of_a_block_set_may_be_left_out(chemistry, key):
    path = chemistry.check / "rubric.json"
    path.write_text(path.read_text().replace(f'"{key}"', '"other"'))
    with pytest.raises(sv.TaskError, match=key):
        chemistry.verifier()


def test_a_stamps_label_stays_as_written(chemistry):
    chemistry.edit("run.hst", b"Date: ", b"Date:  ")
    assert chemistry.result() == INEXACT


def test_each_row_of_self_gravitys_history_is_a_unit(gravity):
    gravity.edit("run.hst", b"6.0e+00", b"6.5")
    gravity.edit("run.hst", b"8.0e+00", b"8.5")
    assert gravity.result() == ("diverged", 0.5)


def test_self_gravitys_columns_are_fixed(gravity):
    (gravity.ours / "run.hst").write_text((gravity.ours / "run.hst").read_text().replace("grav-E", "E"))
    with pytest.raises(sv.TaskError, match="tot-E grav-E"):
        gravity.grade()


@pytest.mark.parametrize(
    ("times", "result"),
    [
        (("0.25", "0.25"), INEXACT),
        (("0.5", "0.5"), ("diverged", 0.5)),
        (("0", "4e-15"), INEXACT),
        (("0", "1e-14"), MALFORMED),
    ],
)
def test_vtk_blocks_share_a_time_that_is_within_the_bound(gravity, times, result):
    gravity.amend("tolerances", vtk_atol=0.25)
    for path, time in zip(sorted(gravity.theirs.glob("*.vtk")), times, strict=True):
        path.write_bytes(re.sub(rb"time=\S+", f"time={time}".encode(), path.read_bytes()))
    assert gravity.result() == result


@pytest.mark.parametrize(("face", "result"), [(0.25, INEXACT), (0.5, ("diverged", 0.6))])
def test_vtk_coordinates_have_the_bound_of_the_values(gravity, face, result):
    line = b"Y_COORDINATES 3 float\n"
    gravity.amend("tolerances", vtk_atol=0.25).edit(VTK, line + bytes(4), line + struct.pack(">f", face))
    assert gravity.result() == result


@pytest.mark.parametrize("shape", [(4, 2, 4), (2, 4, 4), (2, 2, 8)])
def test_a_vtk_block_of_other_dimensions_is_refused_whole(gravity, shape):
    ones = np.ones(shape)
    fields = {"dens": ones, "Etot": ones, "mom": np.ones((*shape, 3)), "phi": ones}
    write_vtk(gravity.theirs, fields, (*shape[:2], shape[2] // 2), name="run.block{}.out2.00000.vtk")
    for path in gravity.theirs.glob("*.vtk"):
        path.write_bytes(path.read_bytes().replace(b"=prim", b"=cons"))
    assert gravity.failures() == [("wrong_shape", VTK.replace("1", number), "") for number in "01"]
