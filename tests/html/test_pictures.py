from base64 import b64decode

import h5py
import numpy as np
import pytest
import xarray as xr

from sciverify.testing.writers import write_athdf, write_hst, write_mds

MIDDLE, TOP, NO_DATA, NOT_FINITE = 126, 252, 253, 254


def shades(picture, panel):
    return np.frombuffer(b64decode(picture[panel]["pixels"]), np.uint8).reshape(picture["size"])


def cells_over(picture):
    return np.argwhere((shades(picture, "ratio") > MIDDLE) & (shades(picture, "ratio") <= TOP)).tolist()


def test_one_bad_cell_shows_in_a_large_field(data_of, page_of):
    reference = np.random.default_rng(0).uniform(1, 2, (960, 1920))
    candidate = reference * (1 + 1e-13)
    candidate[702, 13] -= 1e-6
    (picture,) = data_of(candidate, reference)["pictures"]
    assert cells_over(picture) == [[140, 1]]
    assert shades(picture, "difference")[140, 1] == 0
    assert picture["difference"]["ends"] == pytest.approx([-1e-6, 1e-6], rel=1e-5)
    assert len(page_of(candidate, reference)) < 300_000


def test_one_bad_cell_shows_in_a_long_line(data_of):
    reference = np.ones(300_000)
    candidate = reference.copy()
    candidate[212_345] = 1.5
    (picture,) = data_of(candidate, reference, rtol=0.1)["pictures"]
    assert len(picture["x"]) == 512
    points = zip(picture["x"], picture["candidate"], picture["difference"], picture["ratio"], strict=True)
    assert [point for point in points if point[2]] == [(212_345, 1.5, 0.5, 5)]


def test_a_volume_is_cut_at_the_worst_cell_and_shows_those_behind_it(data_of):
    reference = np.arange(1.0, 1 + 4 * 6 * 8).reshape(4, 6, 8)
    candidate = reference.copy()
    candidate[2, 1, 5] += 1
    candidate[0, 4, 3] += 1e-3
    (picture,) = data_of(candidate, reference)["pictures"]
    assert picture["slice"] == "axis0 = 2"
    assert picture["reference"]["ends"] == [reference[2].min(), reference[2].max()]
    assert np.argwhere(shades(picture, "difference") != MIDDLE).tolist() == [[1, 5]]
    assert cells_over(picture) == [[1, 5], [4, 3]]


def test_tiles_are_drawn_where_they_lie(data_of, tmp_path):
    values = np.ones((1, 6, 8))
    for name, tile in (("ours", (3, 4)), ("theirs", (2, 8))):
        (tmp_path / name).mkdir()
        write_mds(tmp_path / name / "T.0000000001", values, tile)
        values[0, 4, 1] = 2
    assert cells_over(data_of(tmp_path / "theirs", tmp_path / "ours")["pictures"][0]) == [[4, 1]]


def test_a_refined_mesh_draws_each_cell_at_its_own_size(data_of, refined_leaves, tmp_path):
    values = np.ones((1, 16, 16))
    write_athdf(tmp_path / "ours.athdf", {"rho": values}, (1, 4, 4), leaves=refined_leaves(1))
    values[0, 3, 5] = values[0, 10, 2] = 2
    write_athdf(tmp_path / "theirs.athdf", {"rho": values}, (1, 4, 4), leaves=refined_leaves(1))
    (picture,) = data_of(tmp_path / "theirs.athdf", tmp_path / "ours.athdf")["pictures"]
    assert cells_over(picture) == [[3, 5], [10, 2], [10, 3], [11, 2], [11, 3]]
    assert len(picture["outlines"]) == 7


def test_a_deep_mesh_is_never_expanded(data_of, refined_leaves, tmp_path):
    leaves = refined_leaves(30)
    for name, bad in (("ours", 1), ("theirs", 2)):
        write_athdf(tmp_path / f"{name}.athdf", {"rho": np.ones((1, 8, 8))}, (1, 4, 4))
        with h5py.File(tmp_path / f"{name}.athdf", "r+") as file:
            file.clear()
            file.attrs.update(NumMeshBlocks=len(leaves), MaxLevel=30)
            file["Levels"], file["LogicalLocations"] = [n for n, _ in leaves], [place[::-1] for _, place in leaves]
            for axis, cells in enumerate((1, 4, 4)):
                faces = np.array(
                    [(place[axis] * 4 + np.arange(cells + 1)) / (8 << n * (cells > 1)) for n, place in leaves]
                )
                file[f"x{3 - axis}f"], file[f"x{3 - axis}v"] = faces, (faces[:, 1:] + faces[:, :-1]) / 2
            file["prim"] = np.ones((1, len(leaves), 1, 4, 4))
            file["prim"][0, 0, 0, 1, 1] = bad
    (picture,) = data_of(tmp_path / "theirs.athdf", tmp_path / "ours.athdf")["pictures"]
    assert (picture["size"], picture["levels"], cells_over(picture)) == ([192, 192], 31, [[0, 0]])


def test_masks_skipped_cells_and_nan_are_marked(data_of):
    reference = np.ma.masked_equal(np.arange(12.0).reshape(3, 4), 5)
    candidate = reference.copy()
    candidate[2, 3], candidate[0, 0] = np.nan, 99
    rubric = {"version": 1, "rule": [{"match": "*", "index": {"axis0": 0, "axis1": 0}, "skip": True}]}
    (picture,) = data_of(candidate, reference, rubric=rubric)["pictures"]
    assert np.argwhere(shades(picture, "reference") > TOP).tolist() == [[1, 1]]
    assert np.argwhere(shades(picture, "difference") == NO_DATA).tolist() == [[0, 0], [1, 1]]
    assert np.argwhere(shades(picture, "candidate") == NOT_FINITE).tolist() == [[2, 3]]


def test_error_over_bound_follows_the_rows_of_a_history(data_of, tmp_path):
    times = np.arange(5000) / 2
    write_hst(tmp_path / "ours.hst", {"time": times, "mass": np.ones(5000)})
    write_hst(tmp_path / "theirs.hst", {"time": times, "mass": np.where(times == 1234, 1.5, 1.125)})
    ((line,),) = (
        chart["lines"] for chart in data_of(tmp_path / "theirs.hst", tmp_path / "ours.hst", atol=0.25)["charts"]
    )
    assert len(line["x"]) == 160
    assert [point for point in zip(line["x"], line["y"], strict=True) if point[1] != 0.5] == [(1234, 2)]


def test_missing_rows_are_not_drawn_as_matches(data_of, tmp_path):
    for name, rows in (("ours", 4), ("theirs", 2)):
        values = np.full((rows, 3, 5), float(rows))
        run = xr.Dataset({"u": (("time", "y", "x"), values)}, {"time": np.arange(rows) / 2})
        run.to_netcdf(tmp_path / f"{name}.nc", engine="scipy", unlimited_dims=["time"])
    data = data_of(tmp_path / "theirs.nc", tmp_path / "ours.nc", atol=1)
    assert [(line["x"], line["y"]) for line in data["charts"][0]["lines"]] == [([0, 0.5], [2, 2])]
    assert data["pictures"][0]["size"] == [3, 5]


def test_error_over_bound_follows_the_frames(data_of, tmp_path):
    for name, growth in (("ours", 0), ("theirs", 1)):
        (tmp_path / name).mkdir()
        for frame in range(3):
            values = {"rho": np.full((1, 2, 2), 1.0 + growth * frame)}
            write_athdf(tmp_path / name / f"a.out1.0000{frame}.athdf", values, time=frame / 4)
    rubric = {"version": 1, "tolerance": {"atol": 4}, "rule": [{"match": "rho", "frames": 2, "atol": 1, "norm": "l2"}]}
    data = data_of(tmp_path / "theirs", tmp_path / "ours", rubric=rubric)
    assert [(line["x"], line["y"]) for line in data["charts"][0]["lines"]] == [([0, 0.25, 0.5], [0, 0.25, 2])]
    assert data["pictures"][0]["frame"] == 2


def test_the_page_does_not_grow_with_the_number_of_fields(page_of):
    def size(count):
        return len(page_of(*({f"f{number}": [1.0, value] for number in range(count)} for value in (2.0, 3.0))))

    assert size(2000) < 1.05 * size(250)
