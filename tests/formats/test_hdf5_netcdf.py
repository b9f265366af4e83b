import h5py
import netCDF4
import numpy as np
import pytest

import sciverify as sv
from sciverify.data.field import Role

TIMES = np.arange(5.0)
U = np.arange(1.0, 16).reshape(5, 3)


def test_groups_records_complex_numbers_and_attributes(put, values):
    with h5py.File(path := put("a.h5"), "w", userblock_size=512) as file:
        file["g/h/u"], file["z"], file["name"] = [1.0, 2.0], [1j], "run"
        file["p"] = np.array([(1, 2.5)], [("id", "i4"), ("mass", ">f8")])
        file["alias"], file["g/loop"] = h5py.SoftLink("/z"), file["g"]
        file["g"].attrs["energy"], file.attrs["note"] = 3.0, "text"
    expected = {"g/h/u": [1, 2], "z": [1j], "name": "run", "p/id": [1], "p/mass": [2.5], "g@energy": 3}
    assert values(path) == expected | {"alias": [1j]}


@pytest.mark.parametrize(("attribute", "passed"), [("energy", False), ("time", False), ("wall_time", True)])
def test_numeric_attributes_count_unless_they_are_bookkeeping(h5, attribute, passed):
    paths = [h5(name, u=U) for name in ("a.h5", "b.h5")]
    for number, path in enumerate(paths):
        with h5py.File(path, "a") as file:
            file.attrs[attribute] = 1.0 + number
    assert sv.compare(*paths).passed is passed


@pytest.mark.parametrize(
    "storage",
    [
        {"chunks": (7, 30, 11)},
        {"compression": "gzip", "chunks": (7, 30, 11)},
        {"compression": "gzip", "shuffle": True, "chunks": (64, 100, 33)},
        {"compression": "gzip", "fletcher32": True},
        {"compression": "lzf"},
    ],
)
def test_chunked_datasets_give_the_same_values(put, fields, storage):
    array = np.arange(700_000, dtype=">i4").reshape(70, 100, 100)
    with h5py.File(path := put("a.h5"), "w") as file:
        file.create_dataset("u", data=array, **storage)
        file.create_dataset("sparse", array.shape, "f4", fillvalue=7, **storage)[3, 4, 5] = 1
    found = fields(path)
    assert np.array_equal(found["u"].to_numpy(), array)
    assert found["sparse"].stored().sum(dtype=float) == 7 * array.size - 6


def test_a_damaged_chunk_is_named(put):
    array = np.random.default_rng(0).random(600_000)
    with h5py.File(path := put("a.h5"), "w") as file:
        offset = file.create_dataset("u", data=array, compression="gzip").id.get_chunk_info(3).byte_offset
    with path.open("r+b") as stream:
        stream.seek(offset + 100)
        stream.write(b"damage")
    assert "a.h5" in sv.compare(path, {"u": array}).cause


@pytest.mark.parametrize("way", ["link", "soft link", "virtual", "storage"])
def test_values_in_other_files_are_never_read(h5, put, tmp_path, way):
    reference = h5("reference/case/a.h5", u=U)
    with h5py.File(candidate := put("candidate/case/a.h5"), "w") as file:
        if way == "link":
            file["u"] = h5py.ExternalLink(str(reference), "u")
        elif way == "soft link":
            file["outside"], file["u"] = h5py.ExternalLink(str(reference), "/"), h5py.SoftLink("/outside/u")
        elif way == "virtual":
            layout = h5py.VirtualLayout(U.shape, U.dtype)
            layout[:] = h5py.VirtualSource(str(reference), "u", U.shape)
            file.create_virtual_dataset("u", layout)
        else:
            file.create_dataset("u", U.shape, U.dtype, external=[(str(put("u.bin", U.tobytes())), 0, U.nbytes)])
    with h5py.File(candidate) as file:
        assert np.array_equal(file["u"], U)
    grade = sv.grade(tmp_path / "candidate", tmp_path / "reference")
    assert grade.reward == 0
    assert "other file" in grade.cases["case"].cause
    with pytest.raises(sv.TaskError, match="other file"):
        sv.compare(reference, candidate)


def test_a_candidate_cannot_claim_endless_frames(h5, put):
    with h5py.File(candidate := put("c.h5"), "w") as file:
        file.create_dataset("time", (10**12,), "f8", chunks=(10,))
        file.create_dataset("u", (10**12, 3), "f8", chunks=(10, 3))
    assert "shape" in sv.compare(candidate, h5("r.h5", time=TIMES, u=U)).cause


def test_a_candidate_cannot_claim_vast_chunks(h5, put):
    with h5py.File(candidate := put("c.h5"), "w") as file:
        file.create_dataset("u", U.shape, "f8", chunks=(10**8, 3), maxshape=(None, 3), compression="gzip")
    assert "chunks far larger" in sv.compare(candidate, h5("r.h5", u=U)).cause


def test_hdf5_is_recognised_without_a_suffix(h5, tmp_path):
    h5("run_hdf5_chk", u=U)
    assert sv.read(tmp_path)["run_hdf5_chk"].format == "hdf5"


def test_netcdf_is_decoded_as_the_library_does(nc, fields):
    path = nc(
        "a.nc",
        x=("x", [1.0, 2.0, 3.0]),
        packed=("x", np.int16([-1, 10, 20]), {"scale_factor": 0.5, "add_offset": 100.0, "_FillValue": np.int16(-1)}),
        holes=("time x", np.float32(U), {"missing_value": np.float32(5), "units": "m"}),
        unsigned=("x", np.int8([-56, 1, 2]), {"_Unsigned": "true"}),
        odd=("time x", np.int16(U)),
    )
    found = fields(path)
    with netCDF4.Dataset(path) as file:
        assert {name: field.to_numpy().tolist() for name, field in found.items()} == {
            name: variable[:].tolist() for name, variable in file.variables.items()
        }
    assert (found["holes"].axes, found["holes"].units, found["x"].role) == (("time", "x"), "m", Role.GRID)


def test_netcdf_groups_share_dimensions(put, fields):
    with netCDF4.Dataset(path := put("a.nc"), "w") as file:
        file.createDimension("x", 3)
        file.createDimension("y", 5)
        file.createVariable("x", "f8", ("y", "x"))[:] = U
        file.createGroup("ocean").createVariable("u", "f8", ("y", "x"), zlib=True)[:] = U
    found = fields(path)
    assert found.keys() == {"x", "ocean/u"}
    assert found["ocean/u"].axes == ("y", "x")


def test_a_file_that_is_cut_short_is_refused(nc, put):
    data = nc("a.nc", u=("time x", U)).read_bytes()
    for length in (0, 3, 40, len(data) - 24, len(data) - 1):
        with pytest.raises(sv.ReadError, match=r"b\.nc"):
            sv.read(put("b.nc", data[:length]))


@pytest.mark.parametrize("axis", ["time", "record"])
@pytest.mark.parametrize(("right", "written", "score"), [(5, 5, 1), (3, 5, 0.25), (3, 3, 0.25), (1, 1, 0), (1, 5, 0)])
def test_records_are_frames(nc, tmp_path, axis, right, written, score):
    wrong = np.where(TIMES[:, None] < right, U, -U)
    for side, u in (("reference", U), ("candidate", wrong[:written])):
        times = {axis: (axis, TIMES[: len(u)])}
        nc(f"{side}/case/a.nc", u=(f"{axis} x", u), x=("x", U[0]), depth=("x", U[1]), **times)
    assert sv.grade(tmp_path / "candidate", tmp_path / "reference").reward == score


def test_a_time_dataset_dates_its_neighbours(h5):
    wrong = np.where(TIMES[:, None] < 3, U, -U)
    comparison = sv.compare(h5("c.h5", time=TIMES, u=wrong), h5("r.h5", time=TIMES, u=U))
    assert [(one.frames, one.time) for one in comparison.findings if not one.passed] == [((3, 4), 3.0)]


def test_dimensions_pair_by_name(nc):
    square = U[:3]
    reference = nc("r.nc", u=("y x", square))
    assert sv.compare(nc("c.nc", u=("x y", square.T)), reference).passed
    assert not sv.compare(nc("c.nc", u=("x y", square)), reference).passed
    assert "axes" in sv.compare(nc("c.nc", u=("z x", square)), reference).cause


def test_a_candidates_fill_value_hides_nothing(nc):
    candidate = nc("c.nc", u=("x", [1.0, 9.0], {"_FillValue": 9.0}))
    assert not sv.compare(candidate, nc("r.nc", u=("x", [1.0, 2.0])), atol=100).passed
    assert sv.compare(candidate, nc("r.nc", u=("x", [1.0, -5.0], {"_FillValue": -5.0}))).passed


def test_mnc_tiles_may_be_netcdf_4(example, put, tmp_path):
    for tile in (example / "reference/gyre").iterdir():
        with netCDF4.Dataset(tile) as old, netCDF4.Dataset(put(tile.name), "w", format="NETCDF4") as new:
            new.setncatts(old.__dict__)
            for name, dimension in old.dimensions.items():
                new.createDimension(name, None if dimension.isunlimited() else len(dimension))
            for name, variable in old.variables.items():
                new.createVariable(name, variable.dtype, variable.dimensions, zlib=True)[:] = variable[:]
                new[name].setncatts(variable.__dict__)
    assert sv.compare(tmp_path, example / "reference/gyre", rtol=0).passed
    with netCDF4.Dataset(tmp_path / tile.name, "a") as file:
        file["Temp"][2, 0, 3, 3] += 1
    assert not sv.compare(tmp_path, example / "reference/gyre").passed
