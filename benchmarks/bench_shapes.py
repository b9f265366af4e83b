"""Awkward inputs: other types and memory layouts, many small files, and many blocks that are cut up differently."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from bench_core import ATOL, RTOL, noisy_pair
from harness import Row, expect, race, speedup

import sciverify as sv
from sciverify.testing.writers import write_athdf, write_mds


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    yield from arrays()
    for part in (small_files, tiles, mesh_blocks):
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


def read_mds(folder: Path, stem: str, shape: tuple[int, ...]) -> np.ndarray:
    """The least that a script can do: it trusts the tiles, and parses nothing but dimList."""
    values = np.empty(shape)
    for meta in folder.glob(f"{stem}*.meta"):
        numbers = [int(word) for word in meta.read_text().split("[")[2].split("]")[0].replace(",", " ").split()]
        box = tuple(slice(first - 1, last) for first, last in zip(numbers[1::3], numbers[2::3], strict=True))[::-1]
        values[box] = np.fromfile(meta.with_suffix(".data"), ">f8").reshape(values[box].shape)
    return values


def small_files(candidate: Path, reference: Path) -> Iterator[Row]:
    stems = [f"T.{frame:010}" for frame in range(2500)]
    for frame, stem in enumerate(stems):
        for folder, values in zip((candidate, reference), noisy_pair((16, 16), frame), strict=True):
            write_mds(folder / stem, values)

    def by_hand() -> bool:
        pairs = ([np.fromfile(side / f"{stem}.data", ">f8") for side in (candidate, reference)] for stem in stems)
        return all(np.allclose(*pair, rtol=RTOL, atol=ATOL) for pair in pairs)

    jobs = {"sciverify": expect(lambda: sv.compare(candidate, reference)), "fromfile, with no .meta": expect(by_hand)}
    yield speedup("5,000 small MDS files a side", race(jobs, 2), 1)


def tiles(candidate: Path, reference: Path) -> Iterator[Row]:
    shape = (16, 960, 960)
    for folder, values, tile in zip((candidate, reference), noisy_pair(shape), ((30, 30), (24, 40)), strict=True):
        write_mds(folder / "T", values, tile)
    jobs = {
        "sciverify": expect(lambda: sv.compare(candidate, reference)),
        "NumPy script": expect(
            lambda: np.allclose(read_mds(candidate, "T", shape), read_mds(reference, "T", shape), rtol=RTOL, atol=ATOL)
        ),
    }
    yield speedup("MDS, 118 MB, 1,024 tiles against 960", race(jobs, 2), 1)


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
            "h5py script": expect(lambda: np.allclose(*map(read_athdf, paths), rtol=RTOL, atol=ATOL)),
        }
        yield speedup(f"`.athdf`, 84 MB, {job}", race(jobs, 2), 2)
