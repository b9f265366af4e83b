"""MITgcm output, cut up and damaged in many ways."""

import shutil
from functools import partial

import netCDF4
import numpy as np
import pytest

import sciverify as sv
from sciverify import Outcome
from sciverify.comparators import retile
from sciverify.data import boxes
from sciverify.readers.mitgcm import monitor
from sciverify.readers.text import line_chunks
from sciverify.testing.writers import write_mds, write_mnc

T = np.random.default_rng(0).uniform(1, 2, (3, 12, 20))
STEM = "T.0000000010"


def field_of(path, series, name, key=None):
    return sv.read(path)[series].frame(key).fields[name].to_numpy()


@pytest.mark.parametrize("ours", [None, (12, 10), (4, 4)])
@pytest.mark.parametrize("theirs", [None, (6, 10), (5, 7)])
def test_tiling_changes_nothing(sides, theirs, ours):
    wrong = T.copy()
    wrong[2, 11, 7] += 1e-6
    write_mds(sides[0] / STEM, {"THETA": T, "SALT": wrong}, theirs)
    write_mds(sides[1] / STEM, {"THETA": T, "SALT": T}, ours)
    assert np.array_equal(field_of(sides[0], "T", "SALT"), wrong)
    (failure,) = sv.compare(*sides).failures
    assert (failure.name, failure.cells, failure.cells_over) == ("T/SALT", T.size, 1)
    assert failure.worst.index == {"k": 2, "j": 11, "i": 7}


@pytest.mark.parametrize("blank", [False, True])
def test_fields_larger_than_a_window(sides, monkeypatch, blank):
    monkeypatch.setattr(retile, "_SLAB", 500)
    monkeypatch.setattr(boxes, "WINDOW", 300)
    values = np.random.default_rng(0).standard_normal((5, 42, 66 + blank))
    write_mds(sides[1] / STEM, values, (21, 22))
    for path in sides[1].glob("*.002.002.*") if blank else ():
        path.unlink()
    values[4, 41, 65] += 1
    write_mds(sides[0] / STEM, values, None if blank else (10, 30))
    (failure,) = sv.compare(*sides).failures
    assert (failure.cells_over, failure.worst.index) == (1, {"k": 4, "j": 41, "i": 65})


def test_tiles_are_placed_by_their_meta_and_a_gap_is_never_filled(sides):
    values = np.array([[1.0, 2, 0, 0]])
    write_mds(sides[0] / "T", values, (1, 2))
    write_mds(sides[1] / "T", values)
    for path in sides[0].glob("T.001.001.*"):
        path.rename(str(path).replace("001.001", "007.001"))
    assert sv.compare(*sides).passed
    for path in sides[0].glob("T.002.001.*"):
        path.unlink()
    assert sv.compare(*sides).outcome is Outcome.WRONG_CELLS
    assert field_of(sides[0], "T", "T").tolist() == [[1, 2, None, None]]


def test_a_repeated_tile_cannot_stand_for_a_missing_one(sides):
    for folder in sides:
        write_mds(folder / STEM, np.ones((4, 4)), (4, 2))
    shutil.copy(sides[0] / f"{STEM}.001.001.meta", sides[0] / f"{STEM}.002.001.meta")
    assert "same cells" in sv.compare(*sides).cause


def test_folded_tiles(tmp_path):
    write_mds(tmp_path / "T", np.arange(8.0).reshape(4, 2), extra=" map2glob = [ 2, 0 ];\n")
    meta = tmp_path / "T.meta"
    meta.write_text(meta.read_text().replace("     2,    1,    2", "     4,    1,    2"))
    assert field_of(tmp_path, "T", "T")[:2].tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_single_files_and_stems_pair_whatever_their_names(tmp_path):
    write_mds(tmp_path / "new.0000000010", T, (6, 10))
    write_mds(tmp_path / "old", T)
    write_mds(tmp_path / "other", T + 1)
    assert sv.compare(tmp_path / "new.0000000010", tmp_path / "old.data").passed
    assert sv.compare(T, tmp_path / "old.meta").passed
    assert not sv.compare(tmp_path / "other.data", tmp_path / "old.data").passed


def write_records(stem, count, names):
    write_mds(stem, {str(number): T[0] * (number + 1) for number in range(count)})
    meta = stem.with_name(f"{stem.name}.meta")
    listed = " ".join(f"'{name}'" for name in names)
    meta.write_text(meta.read_text().split(" nFlds")[0] + f" nFlds = [ {len(names)} ];\n fldList = {{ {listed} }};\n")


@pytest.mark.parametrize(
    ("prefix", "count", "names", "expected"),
    [
        ("pickup", 3, ["Theta", "EtaN"], {"Theta": [1, 2], "EtaN": [3]}),
        ("pickup", 4, ["Theta", "EtaN"], {"Theta": [1, 2, 3], "EtaN": [4]}),
        ("pickup_new", 4, ["Theta", "Unknown"], {f"record{n}": [n + 1] for n in range(4)}),
        ("cycleDiag", 4, ["ETAN", "TRELAX"], {"ETAN": [1, 3], "TRELAX": [2, 4]}),
    ],
)
def test_every_record_is_read_and_none_is_named_by_guesswork(tmp_path, prefix, count, names, expected):
    write_records(tmp_path / prefix, count, names)
    fields = sv.read(tmp_path)[prefix].frame().fields
    assert {
        name: np.rint(field.to_numpy()[..., 0, 0] / T[0, 0, 0]).ravel().tolist() for name, field in fields.items()
    } == expected


def test_unnamed_records_need_the_same_field_list(sides):
    write_records(sides[0] / "pickup_new", 3, ["B", "A"])
    write_records(sides[1] / "pickup_new", 3, ["A", "B"])
    assert sv.compare(*sides).outcome is Outcome.WRONG_LABEL


def test_rolling_pickups_pair_by_iteration(sides):
    for folder, letters in zip(sides, ("AB", "BA"), strict=True):
        for letter, iteration in zip(letters, (40, 80), strict=True):
            write_mds(
                folder / f"pickup.ckpt{letter}",
                {"EtaN": T[0] * iteration},
                extra=f" timeStepNumber = [ {iteration} ];\n",
            )
    assert sv.compare(*sides).passed


def test_missing_values_must_lie_in_the_same_cells_and_set_no_scale(sides):
    values = np.array([[-999.0, 1e-9, -1e-9]])
    write_mds(sides[1] / "T", values, extra=" missingValue = [ -9.99E+02 ];\n")
    for theirs, fill, outcome in (
        (values, -999, Outcome.PASSED),
        (values * [1, 1.001, 1], -999, Outcome.OUT_OF_BOUND),
        (values * [0, 1, 1], -999, Outcome.WRONG_MASK),
        (np.array([[-999.0, 5, -1e-9]]), 5, Outcome.WRONG_MASK),
    ):
        write_mds(sides[0] / "T", theirs, extra=f" missingValue = [ {fill} ];\n")
        assert sv.compare(*sides).outcome is outcome


def test_the_worst_cell_is_placed_by_the_grid_files(sides):
    for folder, bump in zip(sides, (1, 0), strict=True):
        write_mds(folder / "XC", np.indices(T.shape[1:])[1] * 10.0, (6, 10))
        write_mds(folder / STEM, T + bump * (T[1, 2, 13] == T))
    assert sv.compare(*sides).failures[0].worst.coordinates == {"XC": 130}


@pytest.mark.parametrize(
    ("suffix", "damage", "cause"),
    [
        ("data", lambda data: data[:-8], "5752 bytes"),
        ("data", lambda data: data + b"\0", "5761 bytes"),
        ("data", None, ".data file is missing"),
        ("meta", None, ".meta file is missing"),
        ("meta", lambda data: b"", "dimList is missing"),
        ("meta", lambda data: data.replace(b"float64", b"int8"), "dataprec"),
        ("meta", lambda data: data.replace(b"nrecords = [ 1", b"nrecords = [ 99999999999999999999"), "bytes"),
        ("meta", lambda data: data.replace(b"20,    1,   20", b"0, 1, 0"), "no values"),
        ("meta", lambda data: data.replace(b"20,    1,   20", b"20, 2, 21"), "outside the grid"),
    ],
)
def test_damaged_mds_files(sides, suffix, damage, cause):
    for folder in sides:
        write_mds(folder / STEM, T)
        write_mds(folder / "T.0000000020", T)
    path = sides[0] / f"{STEM}.{suffix}"
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    comparison = sv.compare(*sides)
    assert (comparison.outcome, comparison.series[0].failed) == (Outcome.UNREADABLE, (10,))
    assert cause in comparison.cause
    with pytest.raises(sv.TaskError, match=cause):
        sv.compare(*sides[::-1])


def test_a_real_run_folder(sides):
    for number, folder in enumerate(sides):
        write_mds(folder / STEM, T)
        (folder / "data").write_text(" &PARM01\n tRef=20.,\n &\n")
        (folder / "data.pkg").write_text(" &PACKAGES\n &\n")
        (folder / "mitgcmuv").write_bytes(b"\x7fELF\0 %MON " + bytes([number]))
        (folder / "T.0000008760").write_bytes(bytes(range(number, 200)))
        (folder / "bathy.data").write_bytes(bytes(100 + number))
        (folder / "STDERR.0000").write_text(f"(PID.TID 0000.0001) warning {number}\n")
        (folder / "run.00001.rst").write_bytes(bytes(100 + number))
        (folder / "gone").symlink_to("nowhere")
        (folder / "loop").symlink_to(".")
    comparison = sv.compare(*sides)
    assert comparison.passed
    assert set(comparison.not_compared) == {path.name for path in sides[1].iterdir() if not path.name.startswith(STEM)}


def state(frames=3):
    return {"Temp": T[:frames], "U": np.random.default_rng(1).standard_normal((3, 12, 21))[:frames]}


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
def test_mnc_tiles_share_their_staggered_edges(sides, format):
    write_mnc(sides[0] / "state.0000000000", state(), [0, 5, 10], (6, 5), format=format)
    write_mnc(sides[1] / "state.0000000000", state(), [0, 5, 10])
    assert np.array_equal(field_of(sides[0], "state", "U", 5), state()["U"][1])
    assert sv.compare(*sides, rtol=0).passed
    with netCDF4.Dataset(sides[0] / "state.0000000000.t008.nc", "r+") as file:
        file["U"][2, 1, -1] = 7
    (failure,) = sv.compare(*sides).failures
    assert (failure.frames, failure.time, failure.worst.coordinates) == ((10,), 600, {"Y": 70, "Xp1": 200})


def test_mnc_restart_legs(sides):
    write_mnc(sides[1] / "state.0000000000", state(), [0, 5, 10])
    for number in (1, 2, 3):
        (sides[0] / f"mnc_test_000{number}").mkdir()
    spoiled = {name: values * np.array([1, 1, 9])[:, None, None] for name, values in state().items()}
    write_mnc(sides[0] / "mnc_test_0001/state.0000000000", spoiled, [0, 5, 10], (12, 10))
    write_mnc(
        sides[0] / "mnc_test_0002/state.0000000005",
        {name: values[1:] for name, values in state().items()},
        [5, 10],
        (6, 10),
    )
    assert sv.compare(*sides).passed
    write_mnc(sides[0] / "mnc_test_0003/state.0000000000", state(1), [0], (12, 10))
    assert sv.compare(*sides).series[0].failed == (5, 10)


def test_mnc_units_must_agree(sides):
    for folder, units in zip(sides, ("km", "m"), strict=True):
        write_mnc(folder / "state.0000000000", state(), [0, 5, 10])
        with netCDF4.Dataset(folder / "state.0000000000.t001.nc", "r+") as file:
            file["U"].units = units
    assert sv.compare(*sides).outcome is Outcome.WRONG_LABEL


@pytest.mark.parametrize("kept", [0, 3, 100, -8])
def test_an_mnc_file_that_is_cut_short_is_not_read_as_zeros(sides, kept):
    for folder in sides:
        write_mnc(folder / "state.0000000000", {"Temp": T * 0}, [0, 5, 10])
    path = sides[0] / "state.0000000000.t001.nc"
    path.write_bytes(path.read_bytes()[:kept])
    assert sv.compare(*sides).outcome is Outcome.UNREADABLE
    with pytest.raises(sv.ReadError, match=path.name):
        sv.read(sides[0])


def log(*iterations, mean="1.0000000000000E-18", top="2.5000000000000E+00"):
    lines = ["// MITgcm UV", "%MON XC_max = 5.5500000000000E+01"]
    for number, iteration in enumerate(iterations):
        lines += [f"     cg2d_init_res =   {np.random.default_rng().random()}"] * bool(number)
        lines += ["// Begin MONITOR dynamic field statistics", f"%MON time_tsnumber = {iteration}"]
        lines += [f"%MON time_secondsf = {iteration * 60:.13E}", f"%MON dynstat_eta_max = {top}"]
        lines += [f"%MON dynstat_eta_mean = {mean}", f"%MON forcing_fu_max = {float(number > 0):.13E}"]
        lines.append("// End MONITOR dynamic field statistics")
    return "".join(f"(PID.TID 0000.0001) {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (log(0, 5, 10, mean="-3.0000000000000-100"), Outcome.PASSED),
        (log(0, 5, 10, top="2.5000000000000D+00").replace("\n", "\r\n"), Outcome.PASSED),
        (log(0, 5) + log(5, 10), Outcome.PASSED),
        (log(0, 5, 10) + log(0, 5), Outcome.MISSING),
        (log(0, 5, 10) + log(5, 10, top="9.0"), Outcome.OUT_OF_BOUND),
        (log(0, 5, 10, mean="1.0000000000000E-07"), Outcome.OUT_OF_BOUND),
        (log(0, 5, 10, top="NaN"), Outcome.NON_FINITE),
        (log(0, 5, 10, top="********"), Outcome.UNREADABLE),
        (log(0, 5, 10)[:-80], Outcome.UNREADABLE),
        (log(0, 5, 10).replace("5.55", "5.56"), Outcome.OUT_OF_BOUND),
    ],
    ids=range(10),
)
def test_monitor_logs(sides, text, outcome):
    (sides[0] / "STDOUT.0000").write_text(text)
    (sides[1] / "output.txt").write_text(log(0, 5, 10))
    assert sv.compare(*sides).outcome is outcome


def test_monitor_lines_without_a_clock_are_all_compared(sides):
    for folder, first in zip(sides, (7, 1), strict=True):
        (folder / "output.txt").write_text(f"%MON ke_mean = {first}.0\n%MON ke_mean = 2.0\n")
    assert not sv.compare(*sides).passed


@pytest.mark.parametrize("size", [1, 200, 1 << 20])
def test_a_log_reads_the_same_in_pieces_of_any_size(tmp_path, monkeypatch, size):
    monkeypatch.setattr(monitor, "line_chunks", partial(line_chunks, size=size))
    lines = [
        *("%MON XC_max = 9", "%MON time_tsnumber = 0", "%MON u_max = 1.5", "%MON forcing_a = 7"),
        *("cg2d_iters(min,last) = 1 2", "cg2d_iters(min,last) = 3 4", "%MON time_tsnumber = 5", "%MON u_max = NaN"),
        *("%MON u_max = 2.5D+00", "%MON u_max = 1 2", "%MON u_max =", "%MON forcing_a = 8", "x = y = z"),
        *("%MON time_tsnumber = 10", "%MON u_max = ****", "cg2d_iters(min,last) = 5 6", "// MITgcm UV"),
        *("%MON time_tsnumber = 5", "%MON u_max = 0", "%MON time_tsnumber = 10", "%MON u_max = 3.5"),
    ]
    (tmp_path / "output.txt").write_text("\n".join(lines))
    fields = sv.read(tmp_path)["output.txt"].frame().fields
    found = {
        name: str(dict(zip(one.rows.tolist(), one.stored().tolist(), strict=True))) for name, one in fields.items()
    }
    assert found == {
        "XC_max": "{0: 9.0}",
        "time_tsnumber": "{0: 0.0, 5: 5.0, 10: 10.0}",
        "u_max": "{0: 1.5, 5: nan, 10: 3.5}",
        "u_max#2": "{5: 2.5}",
        "forcing_a": "{5: 8.0}",
        "cg2d_iters_min": "{5: 3.0}",
        "cg2d_iters_last": "{5: 4.0}",
    }


@pytest.mark.parametrize(
    ("iteration", "value", "cause"), [("0", "****", "not a number"), ("0.5", "1", "whole"), ("1e30", "1", "whole")]
)
def test_a_value_that_counts_must_be_a_number(tmp_path, iteration, value, cause):
    (tmp_path / "output.txt").write_text(f"%MON time_tsnumber = {iteration}\n%MON u_max = {value}\n")
    with pytest.raises(sv.ReadError, match=cause):
        sv.read(tmp_path)["output.txt"].frame()


def statistics(*iterations, top=3.0):
    text = "# header of file: stats\n# Nb of levels :    2\n"
    for iteration in iterations:
        text += f" field : THETA    ; Iter = {iteration} ; region #   0 ; nb.Lev =   2\n k | --   Average\n"
        text += "".join(f"  {k} {iteration:.13E} {0.5:.13E} {1:.13E} {top:.13E} {1e18:.13E}\n" for k in range(3))
    return text


def test_statistics_files_join_their_legs(sides):
    (sides[1] / "stats.0000000000.txt").write_text(statistics(5, 10))
    (sides[0] / "stats.0000000000.txt").write_text(statistics(5))
    (sides[0] / "stats.0000000005.txt").write_text(statistics(10))
    assert sv.compare(*sides).passed
    (sides[0] / "stats.0000000005.txt").write_text(statistics(10, top=3.000001))
    (failure,) = sv.compare(*sides).failures
    assert (failure.name, failure.frames) == ("stats/THETA_max", (10,))
    (sides[0] / "stats.0000000005.txt").write_text(statistics(10)[:-50])
    assert "cut short" in sv.compare(*sides).cause


@pytest.mark.parametrize("wrong", range(5))
def test_no_value_of_an_adjoint_log_is_dropped(sides, wrong):
    """The backward sweep prints its clock several times in each step."""
    clocks = [("time", 0), ("time", 1), ("ad_exf", 1), ("ad_exf", 1), ("ad_exf", 0)]
    for folder, error in zip(sides, (1, 0), strict=True):
        blocks = [
            f"%MON {clock}_tsnumber = {iteration}\n%MON {clock}_u_max = {1.5 + error * (number == wrong)}\n"
            for number, (clock, iteration) in enumerate(clocks)
        ]
        (folder / "output.txt").write_text("".join(blocks))
    assert [failure.cells_over for failure in sv.compare(*sides).failures] == [1]


def test_a_log_counts_however_much_comes_before_the_model(sides):
    for folder, top in zip(sides, ("9.0", "2.5"), strict=True):
        write_mds(folder / STEM, T)
        (folder / "job.o1").write_text("gfortran -c file.f\n" * 30_000 + log(0, 5, top=top))
    assert sv.compare(*sides).outcome is Outcome.OUT_OF_BOUND


def test_a_meta_file_that_is_cut_inside_an_optional_key_is_damaged(tmp_path):
    write_mds(tmp_path / STEM, {"THETA": T})
    meta = tmp_path / f"{STEM}.meta"
    meta.write_text(meta.read_text().partition("lds = ")[0])
    with pytest.raises(sv.ReadError, match="cut short"):
        sv.read(tmp_path)


def test_a_meta_entry_that_never_closes_is_not_passed_over(tmp_path):
    write_mds(tmp_path / "T", np.ones((2, 2)))
    meta = tmp_path / "T.meta"
    meta.write_text(f" nrecords = [ 7 {meta.read_text()}")
    with pytest.raises(sv.ReadError, match="closing bracket"):
        sv.read(meta)


def test_numbered_folders_are_joined_only_if_they_share_out_the_tiles(sides):
    write_mnc(sides[1] / "state.0000000000", state(), [0, 5, 10])
    write_mnc(sides[0] / "state.0000000000", state(), [0, 5, 10], (12, 10))
    for number, path in enumerate(sorted(sides[0].iterdir())):
        (sides[0] / f"output_000{number}").mkdir()
        path.rename(sides[0] / f"output_000{number}" / path.name)
        shutil.copytree(sides[1], sides[1].parent / "ensemble" / f"member_000{number}")
    assert sv.compare(*sides).passed
    assert list(sv.read(sides[1].parent / "ensemble").series) == ["member_0000/state", "member_0001/state"]


def test_rows_of_tiles_are_placed_by_their_meta_in_any_order(sides):
    write_mds(sides[0] / "T", T[0], (4, 20))
    write_mds(sides[1] / "T", T[0])
    assert sv.compare(*sides).passed
    for path in sides[0].glob("T.001.001.*"):
        path.rename(str(path).replace("001.001", "001.009"))
    assert sv.compare(*sides).passed


def test_folded_and_flat_tiles_in_one_frame(tmp_path):
    grid = np.arange(16.0).reshape(4, 4)
    write_mds(tmp_path / "T", grid, (2, 4))
    meta = tmp_path / "T.001.001.meta"
    folded = meta.read_text().replace("4,    1,    4", "4,    1,    2").replace("4,    1,    2\n", "4,    1,    4\n")
    meta.write_text(folded + " map2glob = [ 2, 0 ];\n")
    assert field_of(tmp_path, "T", "T").tolist() == grid.tolist()


def test_each_tile_of_float_trajectories_is_a_list_of_its_own(sides):
    for side, last in zip(sides, (7, 8), strict=True):
        for tile, records in ((1, [[1, 2], [3, 4]]), (2, [[5, 6], [5, 6], [5, last]])):
            stem = side / f"float_trajectories.00{tile}.001"
            np.array(records, ">f4").tofile(f"{stem}.data")
            meta = f"nDims = [3]; dimList = [2,{tile},{tile}, 1,1,1, 2,1,2]; dataprec = ['float32'];"
            stem.with_name(f"{stem.name}.meta").write_text(f"{meta} nrecords = [{len(records)}];")
    first, second = sv.compare(*sides).findings
    assert (first.field, first.passed, first.cells) == ("tile.001.001", True, 4)
    assert (second.field, second.worst.index) == ("tile.002.001", {"axis0": 2, "axis1": 1})


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "// Begin MONITOR dynamic field statistics\n",
        "// Begin MONITOR dynamic field statistics\n%MON time_tsnumber = 3\n%MON u_max = 1.",
        "%MON time_tsnumber = 3\n%MON u_max = *****\n",
        "%MON time_tsnumber = ***\n%MON u_max = 1.\n",
        "%MON scheme = upwind\n",
        "cg2d_init_res = ***\n%MON time_tsnumber = 3\n%MON u_max = 2.5\n",
    ],
)
@pytest.mark.parametrize("rank", ["", " 0: ", "[1,0]<stdout>:"])
def test_a_bad_last_block_costs_no_more_than_a_missing_one(tmp_path, ending, rank):
    blocks = [f"%MON time_tsnumber = {iteration}\n%MON u_max = 1.\n" for iteration in range(4)]
    for side, text in (("reference", "".join(blocks)), ("candidate", "".join(blocks[:3]) + ending)):
        (tmp_path / side / "case").mkdir(parents=True)
        (tmp_path / side / "case" / "output.txt").write_text("".join(rank + line for line in text.splitlines(True)))
    assert sv.grade(tmp_path / "candidate", tmp_path / "reference").reward == pytest.approx(1 / 3)
