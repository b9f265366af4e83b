"""Arrays, MDS and .athdf: in a warm process and as a command."""

import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import h5py
import numpy as np
from harness import SCIVERIFY, Row, absent, command, expect, overhead, peak_memory, race, speedup

import sciverify as sv
from sciverify.testing.writers import write_athdf, write_mds

EXAMPLE = Path(__file__).parents[1] / "examples" / "repair-task"
RTOL, ATOL = 1e-9, 1e-12
ATHDF_SCRIPT = """
import sys, h5py, numpy as np
with h5py.File(sys.argv[1]) as c, h5py.File(sys.argv[2]) as r:
    sys.exit(not np.allclose(c["prim"][()], r["prim"][()], rtol=1e-9, atol=1e-12))
"""


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    for part in (arrays, mds, athdf, small_commands, memory):
        folder = work / part.__name__
        (folder / "c").mkdir(parents=True)
        (folder / "r").mkdir()
        yield from part(folder / "c", folder / "r")
        shutil.rmtree(folder)


def noisy_pair(shape: tuple[int, ...], seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Signed values, and the same with round-off in every cell."""
    reference = np.random.default_rng(seed).standard_normal(shape)
    return reference * (1 + 1e-14), reference


def arrays(*_: Path) -> Iterator[Row]:
    candidate, reference = noisy_pair((32 << 20,))
    threads = min(os.cpu_count() or 1, 4)

    def only_read() -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(np.max, [part for side in (candidate, reference) for part in np.array_split(side, threads)]))

    jobs = {
        "sciverify": expect(lambda: sv.compare(candidate, reference, rtol=RTOL, atol=ATOL)),
        "np.allclose": expect(lambda: np.allclose(candidate, reference, rtol=RTOL, atol=ATOL)),
        "assert_allclose": lambda: np.testing.assert_allclose(candidate, reference, rtol=RTOL, atol=ATOL),
    }
    if find_spec("fieldcompare"):
        from fieldcompare.predicates import FuzzyEquality

        jobs["fieldcompare"] = expect(lambda: FuzzyEquality(rel_tol=RTOL, abs_tol=ATOL)(candidate, reference))
    else:
        yield absent("Two arrays of 32M float64", "fieldcompare")
    yield speedup("Two arrays of 32M float64", race(jobs), 6)
    limit = f"only reading, on {threads} threads"
    yield overhead("The same", race({"sciverify": jobs["sciverify"], limit: only_read}, 15), limit, 1.3)

    wrong = reference * 1.001
    jobs = {
        "sciverify": expect(lambda: sv.compare(wrong, reference, rtol=RTOL, atol=ATOL), False),
        "np.allclose": expect(lambda: np.allclose(wrong, reference, rtol=RTOL, atol=ATOL), False),
    }
    yield speedup("The same, failing in every cell", race(jobs), 2)

    few, theirs = reference[:1000], candidate[:1000]
    jobs = {
        "sciverify": expect(lambda: sv.compare(theirs, few, rtol=RTOL, atol=ATOL)),
        "assert_allclose": lambda: np.testing.assert_allclose(theirs, few, rtol=RTOL, atol=ATOL),
    }
    yield speedup("1,000 values", race(jobs, calls=2000), 2)


def mds(candidate: Path, reference: Path) -> Iterator[Row]:
    pair = noisy_pair((128, 512, 512))
    for folder, values in zip((candidate, reference), pair, strict=True):
        write_mds(folder / "T.0000000010", values)

    def by_hand() -> bool:
        sides = (np.fromfile(folder / "T.0000000010.data", ">f8") for folder in (candidate, reference))
        return np.allclose(*sides, rtol=RTOL, atol=ATOL)

    jobs = {"sciverify": expect(lambda: sv.compare(candidate, reference)), "fromfile + allclose": expect(by_hand)}
    yield speedup("MDS, 268 MB a side, warm", race(jobs), 5)

    tiled = candidate / "tiled"
    tiled.mkdir()
    write_mds(tiled / "T.0000000010", pair[0], (64, 64))
    jobs["sciverify"] = expect(lambda: sv.compare(tiled, reference))
    yield speedup("The same, 64 tiles against one file (the peer reads one file)", race(jobs, 3), 2)


def write_athdf_pair(candidate: Path, reference: Path, shape: tuple[int, ...], block: int) -> tuple[Path, Path]:
    theirs, ours = noisy_pair(shape)
    paths = candidate / "run.out1.00000.athdf", reference / "run.out1.00000.athdf"
    for path, values in zip(paths, (theirs, ours), strict=True):
        positive = np.exp(values)
        fields = dict.fromkeys(("rho", "press"), positive) | dict.fromkeys(
            ("vel1", "vel2", "vel3", "Bcc1", "Bcc2", "Bcc3"), values
        )
        write_athdf(path, fields, (block,) * 3)
    return paths


def athdf(candidate: Path, reference: Path) -> Iterator[Row]:
    paths = write_athdf_pair(candidate, reference, (128, 128, 256), 32)

    def by_hand() -> bool:
        with h5py.File(paths[0]) as theirs, h5py.File(paths[1]) as ours:
            return np.allclose(theirs["prim"][()], ours["prim"][()], rtol=RTOL, atol=ATOL)

    jobs = {"sciverify": expect(lambda: sv.compare(*paths)), "h5py + allclose": expect(by_hand)}
    yield speedup("`.athdf`, 268 MB a side, warm", race(jobs), 4)

    commands = {
        "sciverify": command(SCIVERIFY, "compare", *paths),
        "h5py script": command(sys.executable, "-c", ATHDF_SCRIPT, *paths),
    }
    if shutil.which("h5diff"):
        commands["h5diff"] = command("h5diff", "-p", RTOL, *paths)
    else:
        yield absent("The same as a command", "h5diff")
    yield speedup("The same as a command", race(commands), 1)
    write_athdf_pair(candidate, reference, (256, 256, 256), 32)
    yield speedup("The same at 1.07 GB a side", race(commands, 3), 2)


def small_commands(candidate: Path, reference: Path) -> Iterator[Row]:
    write_athdf_pair(candidate, reference, (16, 16, 16), 8)
    for job, library, arguments in (
        (
            "`compare`, Athena++ text, 75 kB",
            "numpy",
            ("compare", EXAMPLE / "repaired/shock", EXAMPLE / "reference/shock"),
        ),
        (
            "`compare`, mnc, retiled, 180 kB",
            "numpy",
            ("compare", EXAMPLE / "repaired/gyre", EXAMPLE / "reference/gyre"),
        ),
        (
            "`grade`, both of those",
            "numpy",
            ("grade", "--candidate", EXAMPLE / "repaired", "--reference", EXAMPLE / "reference"),
        ),
        ("`compare`, `.athdf`, 270 kB", "h5py", ("compare", candidate, reference)),
    ):
        limit = f"`import {library}`"
        jobs = {"sciverify": command(SCIVERIFY, *arguments), limit: command(sys.executable, "-c", f"import {library}")}
        yield overhead(job, race(jobs, 11), limit, 1.6)


def memory(candidate: Path, reference: Path) -> Iterator[Row]:
    for folder, layer in zip((candidate, reference), noisy_pair((1024, 1024)), strict=True):
        write_mds(folder / "T.0000000010", np.broadcast_to(layer, (300, 1024, 1024)))
    arguments = SCIVERIFY, "compare", candidate, reference
    yield peak_memory("Peak memory, MDS, 2.5 GB a side", *arguments, target_mb=250)
    yield peak_memory("The same, failing in every cell", *arguments, "--rtol", "1e-16", status=1, target_mb=250)
