"""Athena++ output, cut up and damaged in many ways."""

import shutil

import h5py
import numpy as np
import pytest

import sciverify as sv
from sciverify import Outcome
from sciverify.testing.writers import write_athdf, write_hst, write_tab, write_vtk

FRAME = "run.out1.00000.athdf"
RHO = np.random.default_rng(0).uniform(1, 2, (8, 16, 24)).astype(np.float32).astype(float)


def write_one_athdf(folder, fields, block=None, **options):
    write_athdf(folder / FRAME, fields, block, **options)


def refined(block, corner=0):
    """Leaves of a 1 x 16 x 16 root grid with one quarter refined."""
    across = 16 // block
    inside = range(corner * across // 2, (corner + 1) * across // 2)
    leaves = []
    for j, i in np.ndindex(across, across):
        fine = [(1, (0, 2 * j + a, 2 * i + b)) for a, b in np.ndindex(2, 2)]
        leaves += fine if j in inside and i in inside else [(0, (0, j, i))]
    return leaves


def values_of(folder, name="rho"):
    return sv.read(folder)["run.out1"].frame().fields[name].to_numpy()


@pytest.mark.parametrize("write", [write_one_athdf, write_tab, write_vtk])
@pytest.mark.parametrize(("block", "ghosts"), [(None, 0), ((4, 4, 8), 0), ((8, 8, 12), 2), ((8, 8, 8), 3)])
def test_blocks_and_ghost_zones_change_nothing(sides, write, block, ghosts):
    candidate, reference = sides
    write(reference, {"rho": RHO}, (4, 16, 6))
    write(candidate, {"rho": RHO}, block, ghosts=ghosts)
    assert np.array_equal(values_of(candidate), RHO)
    assert sv.compare(candidate, reference, rtol=0).passed

    wrong = RHO.copy()
    wrong[5, 9, 23] *= 1.01
    write(candidate, {"rho": wrong}, block, ghosts=ghosts)
    for pair in (sides, sides[::-1]):
        (failure,) = sv.compare(*pair).failures
        assert (failure.cells_over, failure.worst.index) == (1, {"k": 5, "j": 9, "i": 23})
        assert failure.worst.coordinates == pytest.approx({"x1v": 23.5 / 24, "x2v": 9.5 / 16, "x3v": 5.5 / 8})


def test_ghost_cells_are_not_taken_for_active_cells(tmp_path):
    write_one_athdf(tmp_path, {"rho": np.arange(8.0).reshape(1, 1, 8)}, (1, 1, 4), ghosts=2)
    assert values_of(tmp_path).ravel().tolist() == list(range(8))


def test_compressed_and_single_precision_files(sides):
    candidate, reference = sides
    write_one_athdf(candidate, {"rho": RHO, "press": RHO * 2}, (4, 4, 4), compression="gzip")
    write_one_athdf(reference, {"press": RHO.astype("f4") * 2, "rho": RHO.astype("f4")}, (8, 8, 8))
    assert sv.compare(candidate, reference, rtol=0).passed


@pytest.mark.parametrize("write", [write_one_athdf, write_vtk])
def test_refined_meshes_compare_leaf_by_leaf(sides, write):
    candidate, reference = sides
    rho = np.random.default_rng(0).uniform(1, 2, (1, 32, 32))
    write(candidate, {"rho": rho}, (1, 4, 4), leaves=refined(4)[::-1])
    write(reference, {"rho": rho}, (1, 8, 8), leaves=refined(8))
    comparison = sv.compare(candidate, reference)
    assert comparison.passed
    assert next(finding.cells for finding in comparison.findings if finding.field == "rho") == 3 * 64 + 256

    rho[0, 3, 5] *= 2
    write(candidate, {"rho": rho}, (1, 4, 4), leaves=refined(4))
    (failure,) = sv.compare(candidate, reference).failures
    assert (failure.worst.coordinates["x1v"], failure.worst.coordinates["x2v"]) == (5.5 / 32, 3.5 / 32)

    write(candidate, {"rho": np.ones_like(rho)}, (1, 4, 4), leaves=refined(4, corner=1))
    write(reference, {"rho": np.ones_like(rho)}, (1, 8, 8), leaves=refined(8))
    assert sv.compare(candidate, reference).outcome in (Outcome.WRONG_CELLS, Outcome.WRONG_GRID)


def test_a_deeply_refined_mesh_is_never_expanded(tmp_path):
    """Thirty levels would be 2**31 cells on the finest."""
    write_one_athdf(tmp_path, {"rho": np.ones((1, 1, 124))}, (1, 1, 4))
    with h5py.File(tmp_path / FRAME, "r+") as file:
        levels, places = np.array([30, *range(30, 0, -1)]), np.array([0] + [1] * 30)
        faces = (places[:, None] * 4 + np.arange(5)) / (4 * 2.0 ** levels[:, None])
        file["Levels"][:], file["LogicalLocations"][:, 0] = levels, places
        file["x1f"][:], file["x1v"][:] = faces, (faces[:, 1:] + faces[:, :-1]) / 2
        file.attrs["RootGridSize"] = [4, 1, 1]
    assert sv.compare(tmp_path, tmp_path).passed


def test_a_sum_is_the_same_over_any_number_of_blocks(sides):
    for folder, layers in zip(sides, (2, 4), strict=True):
        write_one_athdf(folder, {"rho": RHO.reshape(layers, -1, 16, 24).sum(axis=1)}, (1, 8, 8))
        with h5py.File(folder / FRAME, "r+") as file:
            file.attrs["RootGridSize"] = [24, 16, 8]
    assert values_of(sides[0]) == pytest.approx(RHO.sum(axis=0, keepdims=True), rel=1e-15)
    assert sv.compare(*sides).passed


def test_vector_components_share_a_scale(sides):
    for folder, noise in zip(sides, (3e-17, 1e-17), strict=True):
        write_vtk(folder, {"vel": np.stack([RHO - 1.5, RHO * noise, RHO * 0], -1), "r0": RHO * noise})
    assert np.array_equal(values_of(sides[0], "vel1"), RHO - 1.5)
    assert [finding.field for finding in sv.compare(*sides).failures] == ["r0"]


def edit_attribute(name, value):
    return lambda file: file.attrs.__setitem__(name, value)


def edit_dataset(name, index, value):
    return lambda file: file[name].__setitem__(index, value)


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        (edit_attribute("Time", 0.5001), Outcome.WRONG_TIME),
        (edit_attribute("Time", np.nan), Outcome.NON_FINITE),
        (edit_attribute("Coordinates", b"cylindrical"), Outcome.WRONG_LABEL),
        (edit_attribute("VariableNames", [b"dens"]), Outcome.MISSING),
        (edit_attribute("VariableNames", [b"rho", b"press"]), Outcome.UNREADABLE),
        (edit_attribute("RootGridSize", [2**31 - 1] * 3), Outcome.UNREADABLE),
        (edit_attribute("NumCycles", 99), Outcome.PASSED),
        (edit_dataset("x1f", np.s_[:, -1], 7), Outcome.WRONG_GRID),
        (edit_dataset("x1v", (5, 2), 7), Outcome.UNREADABLE),
        (edit_dataset("LogicalLocations", 1, 0), Outcome.UNREADABLE),
        (edit_dataset("Levels", 0, 1), Outcome.UNREADABLE),
        (edit_dataset("Levels", 0, 2**30), Outcome.UNREADABLE),
        (lambda file: file.__delitem__("prim"), Outcome.UNREADABLE),
        (lambda file: file.attrs.__delitem__("RootGridSize"), Outcome.MISSING),
    ],
)
def test_altered_athdf_files(sides, edit, outcome):
    for folder in sides:
        write_one_athdf(folder, {"rho": RHO}, (4, 8, 8), time=0.5)
    with h5py.File(sides[0] / FRAME, "r+") as file:
        edit(file)
    assert sv.compare(*sides).outcome is outcome


@pytest.mark.parametrize("kind", ["link", "virtual", "external"])
def test_values_are_never_fetched_from_another_file(sides, kind):
    for folder in sides:
        write_one_athdf(folder, {"rho": RHO})
    target, shape = str(sides[1] / FRAME), (1, 1, *RHO.shape)
    with h5py.File(target) as file:
        offset = file["prim"].id.get_offset()
    with h5py.File(sides[0] / FRAME, "r+") as file:
        del file["prim"]
        if kind == "link":
            file["prim"] = h5py.ExternalLink(target, "prim")
        elif kind == "external":
            file.create_dataset("prim", shape, "f8", external=[(target, offset, RHO.nbytes)])
        else:
            layout = h5py.VirtualLayout(shape, "f8")
            layout[...] = h5py.VirtualSource(target, "prim", shape)
            file.create_virtual_dataset("prim", layout)
    assert sv.compare(*sides).outcome is Outcome.UNREADABLE


@pytest.mark.parametrize("write", [write_one_athdf, write_tab, write_vtk])
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.999, -3])
def test_a_file_that_is_cut_short_is_named(sides, write, kept):
    for folder in sides:
        write(folder, {"rho": RHO}, (8, 8, 24))
    damaged = sorted(sides[0].iterdir())[-1]
    data = damaged.read_bytes()
    damaged.write_bytes(data[: kept if kept < 0 else int(len(data) * kept)])
    comparison = sv.compare(*sides)
    assert comparison.outcome is Outcome.UNREADABLE
    assert damaged.name in comparison.cause
    with pytest.raises(sv.TaskError, match=damaged.name):
        sv.compare(*sides[::-1])
    with pytest.raises(sv.ReadError, match=damaged.name):
        sv.read(damaged)


@pytest.mark.parametrize("write", [write_tab, write_vtk])
def test_a_missing_or_repeated_block_fails(sides, write):
    for folder in sides:
        write(folder, {"rho": RHO}, (4, 8, 8))
    block = next(sides[0].glob("*block3.*"))
    shutil.copy(block, str(block).replace("block3", "block99"))
    assert "missing or repeated" in sv.compare(*sides).cause
    for path in (block, *sides[0].glob("*block99*")):
        path.unlink()
    assert "missing or repeated" in sv.compare(*sides).cause


@pytest.mark.parametrize(
    ("number_format", "step", "passes"),
    [
        ("%12.5e", 1e-5, True),
        ("%12.5e", 2e-5, False),
        ("%12.4e", 1e-4, False),
        ("%24.16e", 1e-9, False),
        ("%.7f", 1e-7, True),
        ("%.16g", 1e-7, False),
    ],
)
def test_the_last_printed_digit_may_flip(sides, number_format, step, passes):
    rho = np.array([1.0, 1 / 3, 9.5, 1.0])
    write_tab(sides[0], {"rho": rho + [step, 0, 0, 0]}, number_format=number_format)  # noqa: RUF005
    write_tab(sides[1], {"rho": rho}, number_format=number_format)
    assert sv.compare(*sides).passed is passes


def test_a_candidate_cannot_print_its_way_to_a_wider_bound(sides):
    write_tab(sides[0], {"rho": RHO[0, 0]}, number_format="%12.5e")
    write_tab(sides[1], {"rho": RHO[0, 0]})
    assert not sv.compare(*sides).passed


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\n\n"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b"  ", b"\t"),
        lambda data: data.replace(b"e+", b"D+").replace(b"e-", b"D-"),
        lambda data: b"My best run\n" + data,
    ],
)
def test_text_as_people_save_it(example, tmp_path, resave):
    reference = example / "reference" / "shock"
    for path in reference.iterdir():
        (tmp_path / path.name).write_bytes(resave(path.read_bytes()))
    assert sv.compare(tmp_path, reference, rtol=0).passed
    assert sv.compare(example / "repaired" / "shock", tmp_path).passed


def history(times, **columns):
    times = np.array(times, float)
    return {"time": times, "mass": 1 + times} | {name.replace("_", "-")[1:]: values for name, values in columns.items()}


def test_later_history_rows_supersede_earlier_ones(sides):
    restarted = history([0, 1, 2, 3, 2, 3, 4])
    restarted["mass"][2:4] = 99
    write_hst(sides[0] / "run.hst", restarted)
    write_hst(sides[1] / "run.hst", history(range(5)))
    assert sv.compare(*sides).passed

    write_hst(sides[0] / "second", history([0, 1]))
    (sides[0] / "run.hst").write_text((sides[1] / "run.hst").read_text() + (sides[0] / "second").read_text())
    assert sv.compare(*sides).series[0].failed == (2, 3, 4)


def test_a_history_that_breaks_off_keeps_its_whole_rows(sides):
    write_hst(sides[1] / "run.hst", history(range(5)))
    (sides[0] / "run.hst").write_bytes((sides[1] / "run.hst").read_bytes()[:-6])
    comparison = sv.compare(*sides)
    assert (comparison.outcome, comparison.series[0].failed) == (Outcome.UNREADABLE, (4,))
    with pytest.raises(sv.TaskError, match="cut short"):
        sv.compare(*sides[::-1])


def test_later_history_rows_in_the_candidate_are_listed(sides):
    write_hst(sides[0] / "run.hst", history(range(7)))
    write_hst(sides[1] / "run.hst", history(range(5)))
    comparison = sv.compare(*sides)
    assert comparison.passed
    assert comparison.not_compared == {"run.hst rows": "2 more in the candidate"}


@pytest.mark.parametrize(("momentum", "passes"), [(-3e-17, True), (1e-7, False)])
def test_net_momentum_is_judged_against_the_motion(sides, momentum, passes):
    for folder, value in zip(sides, (momentum, 1e-17), strict=True):
        write_hst(folder / "run.hst", history([0, 1], _1_mom=[value] * 2, _1_KE=[0.5] * 2))
    assert sv.compare(*sides).passed is passes


def test_error_tables(sides):
    header = "# Nx1  Nx2  Nx3  Ncycle  RMS-L1-Error  M2_L1\n"
    (sides[1] / "linearwave-errors.dat").write_text(f"{header}16  1  1  81  3.112061e-07  1.000000e-23\n")
    for row, outcome in (
        ("16  1  1  82  3.112062e-07  4.000000e-23", Outcome.PASSED),
        ("16  1  1  81  3.112065e-07  1.000000e-23", Outcome.OUT_OF_BOUND),
        ("32  1  1  81  3.112061e-07  1.000000e-23", Outcome.WRONG_GRID),
    ):
        (sides[0] / "linearwave-errors.dat").write_text(f"{header}{row}\n")
        assert sv.compare(*sides).outcome is outcome


def test_a_joined_vtk_file_stands_for_its_blocks_or_lies_beside_them(sides):
    write_vtk(sides[0], {"rho": RHO}, name="run.out1.00000.vtk")
    write_vtk(sides[1], {"rho": RHO}, (4, 8, 8))
    assert sv.compare(*sides).passed
    write_vtk(sides[0], {"rho": RHO}, (8, 8, 8))
    assert sv.compare(*sides).not_compared["run.out1.00000.vtk"] == "only in the candidate"


def test_rows_whose_step_is_too_small_to_print_are_all_compared(sides):
    columns = {"time": 1000 + np.arange(50) * 1e-3, "dt": np.full(50, 1e-3), "mass": np.ones(50)}
    write_hst(sides[1] / "run.hst", columns, "%12.5e")
    columns["mass"][21] = 2
    write_hst(sides[0] / "run.hst", columns, "%12.5e")
    assert sv.compare(*sides).series == (("run.hst", 50, 0, (21,)),)


@pytest.mark.parametrize("step", [0.5, 1e-16])
def test_one_row_that_a_restart_or_a_sliver_of_a_step_repeats_is_superseded(sides, step):
    write_hst(sides[0] / "run.hst", {"time": [0, 1, 1, 2], "dt": [0.5, step, 0.5, 0.5], "mass": [1, 9, 1, 1]}, "%12.5e")
    write_hst(sides[1] / "run.hst", {"time": [0, 1, 2], "dt": [0.5] * 3, "mass": [1] * 3}, "%12.5e")
    assert sv.compare(*sides).passed


def test_a_line_of_blocks_with_a_gap_is_damaged(tmp_path):
    write_tab(tmp_path, {"rho": RHO[0, 0]}, (4,))
    (tmp_path / "run.block2.out1.00000.tab").unlink()
    with pytest.raises(sv.ReadError, match="a block is missing"):
        sv.read(tmp_path)


def test_an_isothermal_error_table_has_no_energy(tmp_path):
    (tmp_path / "errors.dat").write_text(
        "# Nx1  Nx2  Nx3  Ncycle  RMS  E_L1  B1c_L1  E_max\n16 1 1 81 3.0e-07 5.0e-08\n"
    )
    assert sv.read(tmp_path)["errors.dat"].frame().fields["B1c_L1"].to_numpy() == 5e-8


def test_an_extra_output_with_the_same_id_is_left_out(sides):
    for side in sides:
        write_tab(side, {"rho": RHO[:1]}, name="run.block{}.prim.00000.tab")
    write_athdf(sides[0] / "run.prim.00000.athdf", {"rho": RHO})
    write_athdf(sides[0] / "other.out2.00000.athdf", {"rho": RHO})
    found = sv.compare(*sides)
    assert (found.passed, found.not_compared["run.prim.00000.athdf"]) == (True, "only in the candidate")
    assert list(sv.read(sides[0]).series) == ["other.out2", "run.prim", "run.prim.athena-tab"]


def test_a_history_may_lack_its_header_only_if_the_reference_does(sides):
    for side, mass in zip(sides, (5, 4), strict=True):
        (side / "run.hst").write_text(f" 1.0 0.1 3.0\n 2.0 0.1 {mass}.0\n")
    assert [(one.field, one.frames) for one in sv.compare(*sides).failures] == [("column3", (1,))]
    write_hst(sides[1] / "run.hst", {"time": [1, 2], "dt": [0.1, 0.1], "mass": [3, 5]})
    assert "the line of column names" in sv.compare(*sides).cause


def test_a_tensor_in_a_vtk_file_has_nine_components(tmp_path):
    write_vtk(tmp_path, {"rho": RHO[:1, :1, :2]})
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes() + b"\nTENSORS Pr float\n" + np.arange(18, dtype=">f4").tobytes())
    fields = sv.read(tmp_path)["run.out1"].frame().fields
    assert [fields[name].to_numpy().ravel().tolist() for name in ("Pr1", "Pr9")] == [[0, 9], [8, 17]]
