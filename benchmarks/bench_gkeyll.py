"""Gkeyll files beside postgkyl and `np.allclose`.

postgkyl needs NumPy 1, so it lives in an environment of its own: set POSTGKYL_PYTHON to that interpreter.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from harness import ENVIRONMENT, SCIVERIFY, Row, absent, command, expect, peak_memory, race, speedup

import sciverify as sv
from sciverify.readers.gkeyll.writer import append_chunk, write_field

PEER = "postgkyl + allclose"
PEER_PYTHON = os.environ.get("POSTGKYL_PYTHON", sys.executable)
PEER_SCRIPT = """
import sys, numpy as np, postgkyl

def same(*paths):
    return np.allclose(*(postgkyl.GData(path).get_values() for path in paths), rtol=1e-9, atol=1e-12)

if sys.argv[1:]:
    sys.exit(not same(*sys.argv[1:]))
for line in sys.stdin:
    print(same(*line.rstrip().split("\\t")), flush=True)
"""
FLUID = {"time": 1.0, "frame": 1}
DG = {**FLUID, "polyOrder": 2, "basisType": "serendipity"}
QUARTERS = [np.s_[i : i + 512, j : j + 512] for i in (0, 512) for j in (0, 512)]


def write_series(path: Path, values: np.ndarray) -> None:
    for rows in np.array_split(np.arange(len(values)), 20):
        append_chunk(path, rows * 0.01, values[rows])


write_dg, write_fluid = partial(write_field, meta=DG), partial(write_field, meta=FLUID)
write_ranges = partial(write_dg, ranges=QUARTERS)
# The job, its shape, how the candidate and the reference are written, and the target.
JOBS = [
    ("DG field, 8 kB", (8, 16, 8), write_dg, write_dg, None),
    ("DG field of 32 components, 268 MB", (1024, 1024, 32), write_dg, write_dg, 2),
    ("The same from four ranks", (1024, 1024, 32), write_ranges, write_ranges, 2),
    ("Four ranks against one", (1024, 1024, 32), write_ranges, write_dg, 2),
    ("Five-moment fluid, 252 MB", (2048, 3072, 5), write_fluid, write_fluid, 2),
    ("Ten-moment fluid, 252 MB", (2048, 1536, 10), write_fluid, write_fluid, 2),
    ("Dynvector, 56 MB", (1_000_000, 6), write_series, write_series, 2),
]


@contextmanager
def warm_peer() -> Iterator[Callable[[Path, Path], bool] | None]:
    """Compares two files in a process that has imported postgkyl already. None if it is not installed."""
    if subprocess.run([PEER_PYTHON, "-c", "import postgkyl"], capture_output=True).returncode:
        yield None
        return
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([PEER_PYTHON, "-c", PEER_SCRIPT], text=True, env=ENVIRONMENT, **pipes) as process:

        def same(candidate: Path, reference: Path) -> bool:
            print(candidate, reference, sep="\t", file=process.stdin, flush=True)
            return process.stdout.readline() == "True\n"

        yield same


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    paths = work / "candidate_1.gkyl", work / "reference_1.gkyl"
    with warm_peer() as peer:
        for number, (job, shape, write_candidate, write_reference, target) in enumerate(JOBS):
            values = np.random.default_rng(0).random(shape) - 0.5
            write_candidate(paths[0], values * (1 + 1e-14))
            write_reference(paths[1], values)
            ours = expect(partial(sv.compare, *paths))
            if peer is None:
                ours()
                yield absent(job, "postgkyl")
            else:
                yield speedup(job, race({"sciverify": ours, PEER: expect(partial(peer, *paths))}, rounds=3), target)
            if peer is not None and number < 2:
                jobs = {"sciverify": (SCIVERIFY, "compare"), PEER: (PEER_PYTHON, "-c", PEER_SCRIPT)}
                times = race({name: command(*start, *paths) for name, start in jobs.items()}, rounds=2)
                yield speedup(f"{job}, as a command", times, target)
            if number in (0, 1, 3, 4):
                yield peak_memory(f"{job}, peak memory", SCIVERIFY, "compare", *paths, target_mb=250)
            for path in paths:
                path.unlink()
