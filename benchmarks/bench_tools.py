"""`calibrate`, `audit`, the reports, `show` and `to_xarray`, each beside its script in tool_scripts.py.

A warm job is the command's `main` in this process: the API's call, and its report.
"""

import io
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tool_scripts
from harness import SCIVERIFY, Row, command, overhead, peak_memory, race, speedup

import sciverify as sv
from sciverify.cli import main
from sciverify.testing.writers import write_mds


class Size(NamedTuple):
    fields: int
    frames: int
    side: int

    def __str__(self) -> str:
        size = self.fields * self.frames * self.side**2 * 8
        return f"{size / 1e3:.0f} kB" if size < 1e6 else f"{size / 1e6:.0f} MB"


class Tool(NamedTuple):
    """The arguments and exit status of a command, and the name and arguments of the script that stands in for it."""

    arguments: list[object]
    status: int
    script: list[object]
    out: Path | None = None


TINY, USUAL, LARGE = Size(2, 3, 32), Size(6, 8, 160), Size(6, 8, 506)
TENFOLD = {
    "bytes": (USUAL, LARGE),
    "frames": (Size(2, 25, 16), Size(2, 250, 16)),
    "fields": (Size(25, 2, 16), Size(250, 2, 16)),
}
MOST_GROWTH = 13
FINDINGS = 2000
# The relative error of each run. Those that are `noisy` need a calibrated rule for every field.
ERRORS = {"reference": 0.0, "right": 1e-14, "noisy": 1e-9, "also_noisy": 2e-9, "wrong": 1e-3}


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    sizes = {TINY, *(size for pair in TENFOLD.values() for size in pair)}
    folders = {size: work / "x".join(map(str, size)) for size in sizes}
    for size, folder in folders.items():
        write_runs(folder, size)
    for name in tools(work):
        by_size = {size: tools(folder)[name] for size, folder in folders.items()}
        for size in (TINY, USUAL):
            yield speedup(f"{name}, MDS runs of {size}, as a command", race(cold(by_size[size]), rounds=5), 1)
        for size in (USUAL, LARGE):
            yield speedup(f"{name}, MDS runs of {size}, warm", race(warm(by_size[size]), rounds=2), 1)
        yield growth(name, by_size)
    for size in (USUAL, LARGE, TENFOLD["fields"][1]):
        yield as_dataset(folders[size] / "reference" / "case", size)
    yield many_findings(work)


def write_runs(folder: Path, size: Size) -> None:
    """A task of one case. Every other field is positive, and no two have the same noise."""
    random = np.random.default_rng(0)
    for run in ERRORS:
        (folder / run / "case").mkdir(parents=True)
    for field, frame in np.ndindex(size.fields, size.frames):
        values, noise = random.standard_normal((2, size.side, size.side))
        values = np.exp(values) if field % 2 else values
        for run, error in ERRORS.items():
            stem = folder / run / "case" / f"F{field}.{frame:010}"
            write_mds(stem, values * (1 + error * (1 + field / size.fields) * noise))


def tools(folder: Path) -> dict[str, Tool]:
    reference, right, noisy, also_noisy, wrong = (folder / run / "case" for run in ERRORS)
    out = folder / "out"
    runs = ["--accept", noisy, also_noisy, "--reject", wrong]
    task = ["--reference", reference.parent, "--fixed", right.parent, "--unfixed", wrong.parent]
    return {
        "`calibrate` on three runs": Tool(
            ["calibrate", reference, *runs, "--out", out, "--force"],
            0,
            ["calibrate", reference, noisy, also_noisy, wrong, out],
            out,
        ),
        "`audit` with both builds": Tool(["audit", *task], 0, ["audit", reference, right, wrong]),
        "`compare --html`, failing": Tool(
            ["compare", wrong, reference, "--html", out], 1, ["page", wrong, reference, out], out
        ),
        "`compare --diff`, failing": Tool(
            ["compare", wrong, reference, "--diff", out], 1, ["differences", wrong, reference, out], out
        ),
        "`show`": Tool(["show", reference], 0, ["show", reference]),
    }


def quietly(job: Callable[[], object], expected: object = None) -> Callable[[], None]:
    def run() -> None:
        with redirect_stdout(io.StringIO()):
            assert job() == expected

    return run


def tidily(tool: Tool, ours: Callable[[], None], theirs: Callable[[], None]) -> dict[str, Callable[[], None]]:
    """Each job removes the file that it wrote, or the next would wait for the disk to replace it."""

    def run(job: Callable[[], None]) -> None:
        job()
        if tool.out is not None:
            tool.out.unlink()

    return {"sciverify": partial(run, ours), "a NumPy script": partial(run, theirs)}


def cold(tool: Tool) -> dict[str, Callable[[], None]]:
    ours = command(SCIVERIFY, *tool.arguments, status=tool.status)
    return tidily(tool, ours, command(sys.executable, tool_scripts.__file__, *tool.script))


def warm(tool: Tool) -> dict[str, Callable[[], None]]:
    ours = quietly(partial(main, list(map(str, tool.arguments))), tool.status)
    return tidily(tool, ours, quietly(partial(getattr(tool_scripts, tool.script[0]), *tool.script[1:])))


def growth(name: str, by_size: dict[Size, Tool]) -> Row:
    def seconds(size: Size) -> float:
        return min(timeit.repeat(warm(by_size[size])["sciverify"], "gc.enable()", time.process_time, 3, 1))

    def memory(size: Size) -> str:
        return peak_memory(name, SCIVERIFY, *by_size[size].arguments, status=by_size[size].status).ours

    factors = {what: seconds(more) / seconds(fewer) for what, (fewer, more) in TENFOLD.items()}
    listed = ", ".join(f"{what} {factor:.1f}x" for what, factor in factors.items())
    return Row(
        f"{name}: processor time of ten times the bytes, frames or fields; peak memory",
        f"{listed}; {memory(LARGE)} for runs of {LARGE}",
        f"{memory(USUAL)} for runs of {USUAL}",
        target=f"within {MOST_GROWTH}x",
        met=max(factors.values()) <= MOST_GROWTH,
    )


def as_dataset(folder: Path, size: Size) -> Row:
    jobs = {
        "sciverify": lambda: sv.read(folder).to_xarray().load(),
        "a NumPy script": lambda: tool_scripts.to_xarray(folder),
    }
    assert np.array_equal(*(job()["F1"] for job in jobs.values()))
    return speedup(f"`to_xarray().load()`, an MDS run of {size} in {size.fields} fields", race(jobs, rounds=3), 1)


def many_findings(work: Path) -> Row:
    """Small arrays in one file, so that the reports are as large a share of the job as they can be."""
    values = np.random.default_rng(0).standard_normal((FINDINGS, 4))
    for name, factor in (("reference", 1), ("wrong", 2)):
        np.savez(work / name, *values * factor)
    plain = ["compare", str(work / "wrong.npz"), str(work / "reference.npz")]
    options = {
        "plain": [],
        "`compare --json`": ["--json"],
        "`--junit`": ["--junit", str(work / "out")],
        "`--all`": ["--all"],
    }
    times = race({name: quietly(partial(main, plain + own), 1) for name, own in options.items()}, rounds=2)
    pair = {"without them": times.pop("plain"), "sciverify": max(times.values())}
    return overhead(f"The slowest of {', '.join(times)}, on {FINDINGS:,} failing fields", pair, "without them", 1.5)
