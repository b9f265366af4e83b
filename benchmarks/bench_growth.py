"""Inputs of many small parts, and of ten times as many: the time must grow no faster."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from bench_formats import H5PY, NPZ
from bench_text import FRAMES, read_csv, write_csv
from format_pairs import jobs_for, pair
from harness import Row, overhead, race, speedup

import sciverify as sv

VALUES = 16


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    for what, count, suffix, write, readers in PARTS:
        few = race(jobs_for(pair(work, suffix, write, (count // 10, VALUES)), {}), rounds=3)
        many = race(jobs_for(pair(work, suffix, write, (count, VALUES)), readers), rounds=2)
        job, tenth = f"{count:,} {what}, of {VALUES} values each", f"{count // 10:,} of them"
        yield speedup(job, many)
        yield overhead(f"{job}, against a tenth as many", many | {tenth: few["sciverify"]}, tenth, 13)


def write_columns(path, values):
    write_csv(path, values.T, ["%.18e"] * len(values), [f"u{number}" for number in range(len(values))])


def write_datasets(path, values, **storage):
    with h5py.File(path, "w") as file:
        for number, row in enumerate(values):
            file.create_dataset(f"u{number}", data=row, **storage)


def write_keys(path, values):
    path.write_text(json.dumps({f"u{number}": row for number, row in enumerate(values.tolist())}))


def write_files(save, suffix, folder, values):
    folder.mkdir()
    for number, row in enumerate(values):
        save(folder / f"u{number}x.{suffix}", row.reshape(-1, 2))


def read_files(read, folder):
    return {(path.name, name): values for path in folder.iterdir() for name, values in read(path).items()}


PARTS = [
    ("columns of a CSV file", 3000, "csv", write_columns, {"np.loadtxt": read_csv, **FRAMES}),
    ("HDF5 datasets", 2000, "h5", write_datasets, H5PY),
    ("compressed HDF5 datasets", 2000, "h5", partial(write_datasets, compression="gzip"), H5PY),
    ("arrays of an .npz file", 2000, "npz", lambda path, values: np.savez(path, *values), NPZ),
    ("JSON keys", 5000, "json", write_keys, {"json": lambda path: json.loads(path.read_text())}),
    (
        ".npy files",
        2000,
        "run",
        partial(write_files, np.save, "npy"),
        {"np.load": partial(read_files, lambda path: {"": np.load(path)})},
    ),
    (
        "CSV files",
        2000,
        "run",
        partial(write_files, partial(write_csv, formats=["%.18e"] * 2, names="xu"), "csv"),
        {"np.loadtxt": partial(read_files, read_csv)},
    ),
]
