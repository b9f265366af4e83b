"""HDF5, NetCDF, NumPy and raw files, beside their usual readers and comparison tools."""

import struct
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from format_pairs import RTOL, missing_tools, pair, size_of, versus
from harness import SCIVERIFY, Row, absent, expect, overhead, peak_memory, race

import sciverify as sv

try:
    import netCDF4
except ImportError:
    netCDF4 = None

RAW = {"version": 1, "read": [{"match": "*.bin", "format": "raw", "dtype": "<f8"}]}
SMALL, LARGE, PACKED = (2, 16, 32), (64, 512, 512), (16, 512, 512)


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    yield from missing_tools("HDF5 and NetCDF files", H5DIFF, NCCMP)
    for name, suffix, write, readers, tool in FORMATS:
        if suffix == "nc" and netCDF4 is None:
            yield absent(name, "netCDF4")
            continue
        rubric, packed = RAW if suffix == "bin" else None, "compressed" in name
        yield versus(name, pair(work, suffix, write, SMALL), readers, tool, rubric=rubric)
        paths = pair(work, suffix, write, PACKED if packed else LARGE)
        yield versus(name, paths, readers, tool, 2, rubric)
        job = f"{name}, {size_of(paths)} a side"
        if packed:
            yield inflating(job, paths)
        if rubric is None:
            yield peak_memory(f"{job}, peak memory", SCIVERIFY, "compare", *paths, target_mb=250)


def inflating(job, paths):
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
    return overhead(f"{job}, against only unpacking it", race(jobs, rounds=2), "only zlib")


def write_hdf5(path, values, **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("u", data=values, **storage)


def read_hdf5(path):
    with h5py.File(path) as file:
        return {name: dataset[()] for name, dataset in file.items()}


def write_records(path, values, members=8):
    write_hdf5(path, values.ravel().view([(f"m{number}", float) for number in range(members)]))


def read_records(path):
    return {name: records.view(float) for name, records in read_hdf5(path).items()}


def write_netcdf(path, values, format="NETCDF4", **storage):
    with netCDF4.Dataset(path, "w", format=format) as file:
        for axis, length in zip(("time", "y", "x"), (None, *values.shape[1:]), strict=True):
            file.createDimension(axis, length)
        file.createVariable("u", "f8", ("time", "y", "x"), **storage)[:] = values


def read_netcdf(path):
    with netCDF4.Dataset(path) as file:
        file.set_always_mask(False)
        return {name: variable[:] for name, variable in file.variables.items()}


H5PY, NETCDF, NPZ = {"h5py": read_hdf5}, {"netCDF4": read_netcdf}, {"np.load": np.load}
FROMFILE = {"np.fromfile": lambda path: {"": np.fromfile(path)}}
H5DIFF, NCCMP = ("h5diff", "-p", RTOL), ("nccmp", "-d", "-T", 100 * RTOL)
FORMATS = [
    ("HDF5", "h5", write_hdf5, H5PY, H5DIFF),
    ("HDF5 in h5py's default chunks", "h5", partial(write_hdf5, chunks=True), H5PY, H5DIFF),
    ("HDF5 records of 8 members", "h5", write_records, {"h5py": read_records}, None),
    ("HDF5 records of 64 members", "h5", partial(write_records, members=64), {"h5py": read_records}, None),
    ("HDF5, compressed", "h5", partial(write_hdf5, compression="gzip", compression_opts=1), H5PY, H5DIFF),
    ("NetCDF classic", "nc", partial(write_netcdf, format="NETCDF3_64BIT_OFFSET"), NETCDF, NCCMP),
    ("NetCDF-4", "nc", write_netcdf, NETCDF, NCCMP),
    ("NetCDF-4, compressed", "nc", partial(write_netcdf, zlib=True, complevel=1), NETCDF, NCCMP),
    (".npy", "npy", np.save, {"np.load": lambda path: {"": np.load(path)}}, None),
    (".npz", "npz", np.savez, NPZ, None),
    (".npz, compressed", "npz", np.savez_compressed, NPZ, None),
    (
        "Raw binary",
        "bin",
        lambda path, values: values.tofile(path),
        FROMFILE,
        None,
    ),
]
