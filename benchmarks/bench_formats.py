"""The everyday formats, beside their usual readers and comparison tools."""

import json
import shutil
import struct
import sys
import tomllib
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from harness import SCIVERIFY, Row, absent, command, expect, overhead, peak_memory, race, speedup

import sciverify as sv
from sciverify.comparators.backend import warm_up
from sciverify.readers.everyday import dialect

try:
    import netCDF4
except ImportError:
    netCDF4 = None

RTOL = 1e-9
RAW = {"version": 1, "read": [{"match": "*.bin", "format": "raw", "dtype": "<f8"}]}
SMALL, LARGE, PACKED = (2, 16, 32), (64, 512, 512), (16, 512, 512)


def run(work: Path) -> Iterator[Row]:
    warm_up()
    for size, plain, packed in (("small", SMALL, SMALL), ("large", LARGE, PACKED)):
        for name, suffix, write, load, tool in ARRAY_FORMATS:
            if suffix == "nc" and netCDF4 is None:
                yield absent(f"{name}, {size}", "netCDF4")
                continue
            paths = pair(work, suffix, write, packed if "compressed" in name else plain)
            yield from versus(name, paths, load, tool, 2 if size == "large" else None)
            if size == "large" and "compressed" in name:
                yield inflating(name, paths)
            if size == "large" and suffix != "bin":
                yield peak_memory(f"{name}, {megabytes(paths)}: memory", SCIVERIFY, "compare", *paths, target_mb=250)
    for name, suffix, write, load, tool, rows, target in TEXT_FORMATS:
        yield from versus(name, pair(work, suffix, write, (100, 8)), load, tool, None)
        paths = pair(work, suffix, write, (rows, 8))
        yield from versus(name, paths, load, None, target)
    for name, suffix, write, load in UNTIDY_TABLES:
        yield from versus(name, pair(work, suffix, write, (50_000, 8)), ("np.loadtxt", load), None, 2)
    yield from long_tables(work)
    yield from many_parts(work)


def pair(work, suffix, write, shape):
    """A candidate and a reference that differ by round-off."""
    random = np.random.default_rng(0)
    values = 2 + np.sin(np.arange(np.prod(shape)) * 1e-3).reshape(shape) + 1e-6 * random.random(shape)
    for old in work.glob("*.*"):
        old.unlink()
    paths = work / f"candidate.{suffix}", work / f"reference.{suffix}"
    write(paths[0], values * (1 + 1e-14))
    write(paths[1], values)
    return paths


def megabytes(paths):
    size = paths[1].stat().st_size
    return f"{size / 1e6:.0f} MB" if size > 1e6 else f"{size / 1e3:.0f} kB"


def versus(name, paths, load, tool, target):
    job, rubric = f"{name}, {megabytes(paths)} a side", RAW if paths[0].suffix == ".bin" else None
    peer, read = load
    jobs = {
        "sciverify": expect(lambda: afresh(*paths, rubric=rubric).passed),
        f"{peer} + allclose": expect(lambda: np.allclose(*map(read, paths), rtol=RTOL, atol=0)),
    }
    if tool and shutil.which(tool[0]):
        jobs[tool[0]] = command(*tool, *paths)
    elif tool:
        yield absent(job, tool[0])
    yield speedup(job, race(jobs, rounds=2 if target else 10), target)


def afresh(*paths, **options):
    """As for a reference that this process has not seen."""
    dialect._best_shape_of_reference.cache_clear()
    return sv.compare(*paths, **options)


def inflating(name, paths):
    """The time that zlib alone needs for the same chunks, which any reader built on it must spend."""
    chunks, header_bits = [], -15 if paths[0].suffix == ".npz" else 15
    for path in paths:
        if path.suffix == ".npz":  # its one member follows a header of 30 bytes, a name and an extra field
            data = path.read_bytes()
            chunks.append(data[30 + sum(struct.unpack_from("<HH", data, 26)) :])
            continue
        with h5py.File(path) as file:
            dataset = file["u"]
            chunks += [
                dataset.id.read_direct_chunk(tuple(part.start for part in box))[1] for box in dataset.iter_chunks()
            ]
    jobs = {
        "sciverify": expect(lambda: sv.compare(*paths).passed),
        "only zlib": lambda: sum(len(zlib.decompress(chunk, header_bits)) for chunk in chunks),
    }
    return overhead(f"{name}: against decompression", race(jobs, rounds=2), "only zlib")


def long_tables(work):
    """As a command, which must load the compiled parser first."""
    paths = pair(work, "dat", np.savetxt, (50_000, 8))
    pieces = [path.read_bytes() for path in paths]
    script = "import sys, numpy as np; assert np.allclose(*map(np.loadtxt, sys.argv[1:]), rtol=1e-9, atol=0)"
    for repeats in (2, 16, 48):
        for path, piece in zip(paths, pieces, strict=True):
            with path.open("wb") as stream:
                stream.writelines([piece] * repeats)
        job = f"Table, {megabytes(paths)} a side"
        if repeats < 48:
            jobs = {
                "sciverify": command(SCIVERIFY, "compare", *paths),
                "np.loadtxt + allclose": command(sys.executable, "-c", script, *paths),
            }
            yield speedup(f"{job}, as a command", race(jobs, rounds=1), 2.5)
        if repeats > 2:
            yield peak_memory(f"{job}: memory", SCIVERIFY, "compare", *paths, target_mb=250)


def many_parts(work):
    """Inputs of many small parts, and then of ten times as many: the time must grow no faster."""
    for what, count, suffix, write, peer, read in MANY_PARTS:
        seconds = {}
        for parts in (count, 10 * count):
            folder = work / f"{parts} {what}"
            folder.mkdir()
            paths = pair(folder, suffix, write, (parts, 16))
            jobs = {"sciverify": expect(partial(afresh, *paths))}
            if parts > count:
                jobs[f"{peer} + allclose"] = expect(partial(all_close, read, paths))
            seconds[parts] = race(jobs, rounds=1)
        yield speedup(f"{parts:,} {what}", seconds[parts])
        growth = {"sciverify": seconds[parts]["sciverify"], f"{count:,}": seconds[count]["sciverify"]}
        yield overhead(f"The same, against {count:,}", growth, f"{count:,}", 13)


def all_close(read, paths):
    return all(np.allclose(*parts, rtol=RTOL, atol=0) for parts in zip(*map(read, paths), strict=True))


def write_files(save, suffix, folder, values):
    folder.mkdir()
    for number, row in enumerate(values):
        save(folder / f"u{number}x.{suffix}", row.reshape(-1, 2))


def read_files(load, folder):
    return map(load, sorted(folder.iterdir()))


def write_datasets(path, values, **storage):
    with h5py.File(path, "w") as file:
        for number, row in enumerate(values):
            file.create_dataset(f"u{number}", data=row, **storage)


def read_datasets(path):
    with h5py.File(path) as file:
        return [dataset[()] for dataset in file.values()]


def write_hdf5(path, values, **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("u", data=values, **storage)


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["u"][()]


def write_netcdf(path, values, format="NETCDF4", **storage):
    with netCDF4.Dataset(path, "w", format=format) as file:
        for axis, length in zip(("time", "y", "x"), (None, *values.shape[1:]), strict=True):
            file.createDimension(axis, length)
        file.createVariable("u", "f8", ("time", "y", "x"), **storage)[:] = values


def read_netcdf(path):
    with netCDF4.Dataset(path) as file:
        file.set_always_mask(False)
        return file["u"][:]


def write_log(path, values):
    np.savetxt(path, values[:, :2], "mass = %.15e, energy = %.15e")


def write_blocks(path, values):
    with path.open("w") as stream:
        for block in values.reshape(-1, 100, 8):
            np.savetxt(stream, block, "%.12e", header="a block", footer="\n")


def read_log(path):
    return np.fromregex(path, r"= ([^,\s]+)", [("value", float)])["value"]


H5PY, NETCDF, NPZ = ("h5py", read_hdf5), ("netCDF4", read_netcdf), ("np.load", lambda path: np.load(path)["arr_0"])
H5DIFF, NCCMP, NUMDIFF = ("h5diff", "-p", RTOL), ("nccmp", "-d", "-T", 100 * RTOL), ("numdiff", "-q", "-r", RTOL)
ARRAY_FORMATS = [
    ("HDF5", "h5", write_hdf5, H5PY, H5DIFF),
    ("HDF5, compressed", "h5", partial(write_hdf5, compression="gzip", compression_opts=1), H5PY, H5DIFF),
    ("NetCDF classic", "nc", partial(write_netcdf, format="NETCDF3_64BIT_OFFSET"), NETCDF, NCCMP),
    ("NetCDF-4", "nc", write_netcdf, NETCDF, NCCMP),
    ("NetCDF-4, compressed", "nc", partial(write_netcdf, zlib=True, complevel=1), NETCDF, NCCMP),
    (".npy", "npy", np.save, ("np.load", np.load), None),
    (".npz", "npz", np.savez, NPZ, None),
    (".npz, compressed", "npz", np.savez_compressed, NPZ, None),
    ("Raw binary", "bin", lambda path, values: values.tofile(path), ("np.fromfile", np.fromfile), None),
]
TEXT_FORMATS = [
    ("Table, %.18e", "dat", np.savetxt, ("np.loadtxt", np.loadtxt), NUMDIFF, 100_000, 2.5),
    (
        "CSV, %.6e",
        "csv",
        partial(np.savetxt, fmt="%.6e", delimiter=","),
        ("np.loadtxt", partial(np.loadtxt, delimiter=",")),
        (*NUMDIFF, "-s", ",\\n"),
        200_000,
        2.5,
    ),
    ("Log", "log", write_log, ("np.fromregex", read_log), (*NUMDIFF, "-s", ", \\n"), 100_000, 2),
    (
        "JSON",
        "json",
        lambda path, values: path.write_text(json.dumps({"u": values.tolist()})),
        ("json", lambda path: json.loads(path.read_text())["u"]),
        None,
        50_000,
        2,
    ),
    (
        "TOML",
        "toml",
        lambda path, values: path.write_text(f"u = {values.tolist()}"),
        ("tomllib", lambda path: tomllib.loads(path.read_text())["u"]),
        None,
        5_000,
        2,
    ),
]
LOAD_CSV, SAVE_CSV = partial(np.loadtxt, delimiter=","), partial(np.savetxt, delimiter=",")
UNTIDY_TABLES = [
    ("Table in blocks, with comments", "dat", write_blocks, np.loadtxt),
    (
        "CSV with a column of words",
        "csv",
        partial(np.savetxt, fmt="H2" + ",%.12e" * 8),
        partial(LOAD_CSV, usecols=range(1, 9)),
    ),
]
MANY_PARTS = [
    (
        "columns of a table",
        300,
        "csv",
        lambda path, values: SAVE_CSV(path, values.T),
        "np.loadtxt",
        lambda path: [LOAD_CSV(path)],
    ),
    ("HDF5 datasets", 200, "h5", write_datasets, "h5py", read_datasets),
    ("compressed HDF5 datasets", 200, "h5", partial(write_datasets, compression="gzip"), "h5py", read_datasets),
    (
        "arrays of an .npz",
        200,
        "npz",
        lambda path, values: np.savez(path, *values),
        "np.load",
        lambda path: np.load(path).values(),
    ),
    (
        "JSON keys",
        500,
        "json",
        lambda path, values: path.write_text(json.dumps({f"u{n}": row for n, row in enumerate(values.tolist())})),
        "json",
        lambda path: json.loads(path.read_text()).values(),
    ),
    (".npy files", 100, "run", partial(write_files, np.save, "npy"), "np.load", partial(read_files, np.load)),
    ("CSV files", 100, "run", partial(write_files, SAVE_CSV, "csv"), "np.loadtxt", partial(read_files, LOAD_CSV)),
]
