"""Awkward inputs: other types and memory layouts, many small files, and many blocks that are cut up differently."""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

import h5py
import numpy as np
from bench_core import ATOL, RTOL, noisy_pair
from harness import Row, expect, overhead, race, speedup

import sciverify as sv
from sciverify.testing.writers import write_athdf, write_mds, write_tab


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    yield from arrays()
    for part in (small_files, text_blocks, tiles, mesh_blocks):
        folders = work / part.__name__ / "c", work / part.__name__ / "r"
        for folder in folders:
            folder.mkdir(parents=True)
        yield from part(*folders)


def arrays() -> Iterator[Row]:
    candidate, reference = noisy_pair((2048, 4096))
    land = np.add.outer(np.sin(np.arange(2048) / 50), np.sin(np.arange(4096) / 50)) > 0.4
    kinds = {
        "float32": lambda values: values.astype(np.float32),
        "int64": lambda values: (values * 1000).round().astype(np.int64),
        "complex128": lambda values: values.view(np.complex128),
        "Fortran order": np.asfortranarray,
        "every other column": lambda values: values[:, ::2],
        "a third masked": lambda values: np.ma.array(values, mask=land),
        "a third NaN": lambda values: np.where(land, np.nan, values),
    }
    for kind, make in kinds.items():
        pair = make(candidate), make(reference)
        jobs = {
            "sciverify": expect(lambda pair=pair: sv.compare(*pair, rtol=1e-6, atol=ATOL)),
            "np.allclose": expect(lambda pair=pair: np.allclose(*pair, rtol=1e-6, atol=ATOL, equal_nan=True)),
        }
        yield speedup(f"Arrays of 67 MB as float64: {kind}", race(jobs, 3), 2)


def read_mds(metas: Iterable[Path]) -> np.ndarray:
    """The least that a script can do: it trusts the tiles, and parses nothing but dimList."""
    values = None
    for meta in metas:
        numbers = [int(word) for word in meta.read_text().split("[")[2].split("]")[0].replace(",", " ").split()]
        values = np.empty(numbers[-3::-3]) if values is None else values
        box = tuple(slice(first - 1, last) for first, last in zip(numbers[1::3], numbers[2::3], strict=True))[::-1]
        values[box] = np.fromfile(meta.with_suffix(".data"), ">f8").reshape(values[box].shape)
    return values


def close(candidate: np.ndarray, reference: np.ndarray) -> bool:
    return np.allclose(candidate, reference, rtol=RTOL, atol=ATOL)


def small_files(candidate: Path, reference: Path) -> Iterator[Row]:
    for frame in range(2500):
        for folder, values in zip((candidate, reference), noisy_pair((16, 16), frame), strict=True):
            write_mds(folder / f"T.{frame:010}", values, extra=f" timeStepNumber = [ {frame} ];\n")

    def with_meta() -> bool:
        return all(close(read_mds([candidate / meta.name]), read_mds([meta])) for meta in reference.glob("*.meta"))

    def data_alone() -> bool:
        paths = reference.glob("*.data")
        return all(close(np.fromfile(candidate / path.name, ">f8"), np.fromfile(path, ">f8")) for path in paths)

    jobs = {"sciverify": expect(lambda: sv.compare(candidate, reference))}
    yield speedup("5,000 small MDS files a side", race(jobs | {"NumPy script": expect(with_meta)}, 3), 1)
    limit = "a script that ignores the .meta files"
    yield overhead("The same", race(jobs | {limit: expect(data_alone)}, 3), limit)


def text_blocks(candidate: Path, reference: Path) -> Iterator[Row]:
    for folder, values in zip((candidate, reference), noisy_pair((1, 400, 800)), strict=True):
        write_tab(folder, dict.fromkeys(("rho", "press", "vel1", "vel2"), values), (1, 8, 8))
    jobs = {
        "sciverify": expect(lambda: sv.compare(candidate, reference)),
        "np.loadtxt + allclose": expect(
            lambda: all(close(np.loadtxt(candidate / path.name), np.loadtxt(path)) for path in reference.iterdir())
        ),
    }
    yield speedup("5,000 Athena++ `.tab` blocks a side", race(jobs, 2), 1)


def tiles(candidate: Path, reference: Path) -> Iterator[Row]:
    sides = candidate, reference
    for folder, values, tile in zip(sides, noisy_pair((16, 960, 960)), ((30, 30), (24, 40)), strict=True):
        write_mds(folder / "T", values, tile)
    jobs = {
        "sciverify": expect(lambda: sv.compare(*sides)),
        "NumPy script": expect(lambda: close(*(read_mds(side.glob("*.meta")) for side in sides))),
    }
    if find_spec("MITgcmutils"):
        from MITgcmutils import rdmds

        jobs["rdmds + allclose"] = expect(lambda: close(*(rdmds(str(side / "T")) for side in sides)))
    yield speedup("MDS, 118 MB, 1,024 tiles against 960", race(jobs, 3), 1)


def read_athdf(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        data, size = file["prim"][()], file.attrs["MeshBlockSize"][::-1]
        values = np.empty((len(data), *file.attrs["RootGridSize"][::-1]))
        for block, location in enumerate(file["LogicalLocations"][()][:, ::-1]):
            values[:, *map(slice, location * size, (location + 1) * size)] = data[:, block]
    return values


def mesh_blocks(candidate: Path, reference: Path) -> Iterator[Row]:
    paths = [folder / "run.out1.00000.athdf" for folder in (candidate, reference)]
    for job, blocks in (("4,096 blocks a side", (8, 8)), ("4,096 blocks against 512", (8, 16))):
        for path, values, block in zip(paths, noisy_pair((128, 128, 128)), blocks, strict=True):
            write_athdf(path, {f"r{number}": values for number in range(5)}, (block,) * 3)
        jobs = {
            "sciverify": expect(lambda: sv.compare(*paths)),
            "h5py script": expect(lambda: close(*map(read_athdf, paths))),
        }
        yield speedup(f"`.athdf`, 84 MB, {job}", race(jobs, 3), 2)
