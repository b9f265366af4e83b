"""What the topics `formats`, `text` and `growth` share: two files that agree, and a user's script to compare them."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import absent, command, expect, race, speedup

import sciverify as sv

RTOL = 1e-9


def pair(work, suffix, write, shape):
    """A candidate and a reference that differ by round-off. They replace the pair before."""
    random = np.random.default_rng(0)
    values = 2 + np.sin(np.arange(np.prod(shape)) * 1e-3).reshape(shape) + 1e-6 * random.random(shape)
    for old in work.iterdir():
        shutil.rmtree(old)
    folder = Path(tempfile.mkdtemp(dir=work))
    paths = folder / f"candidate.{suffix}", folder / f"reference.{suffix}"
    write(paths[0], values * (1 + 1e-14))
    write(paths[1], values)
    # Few digits hide round-off, and equal bytes would be parsed only once.
    if (data := paths[0].is_file() and paths[0].read_bytes()) and data == paths[1].read_bytes():
        paths[0].write_bytes(data.replace(b"e+", b"E+"))
    return paths


def size_of(paths):
    size = paths[1].stat().st_size
    return f"{size / 1e6:.0f} MB" if size > 1e6 else f"{size / 1e3:.0f} kB"


def agree(read, paths):
    """The whole job, given a function from a path to arrays by name: the same names, shapes, words and numbers."""
    theirs, ours = map(read, paths)
    return theirs.keys() == ours.keys() and all(same(np.asarray(theirs[name]), np.asarray(ours[name])) for name in ours)


def same(theirs, ours):
    if ours.dtype.kind != "f":
        return np.array_equal(theirs, ours)
    close = partial(np.allclose, theirs, ours, rtol=RTOL, atol=0)
    return theirs.shape == ours.shape and (close() or close(equal_nan=True))


def jobs_for(paths, readers, rubric=None):
    peers = {f"{name} + allclose": expect(partial(agree, read, paths)) for name, read in readers.items()}
    return {"sciverify": expect(partial(sv.compare, *paths, rubric=rubric)), **peers}


def versus(name, paths, readers, tool=None, target=None, rubric=None):
    """A warm process against these readers, and against a native command. Only large files have a target."""
    job, jobs = f"{name}, {size_of(paths)} a side", jobs_for(paths, readers, rubric)
    if tool and shutil.which(tool[0]):
        jobs[tool[0]] = command(*tool, *paths)
    return speedup(job, race(jobs, rounds=4 if target else 10), target)


def missing_tools(job, *tools):
    return [absent(job, tool[0]) for tool in tools if not shutil.which(tool[0])]
