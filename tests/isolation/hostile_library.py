"""Stands in, inside a worker, for an HDF5 library that files with a certain ending crash, hang or bloat."""

import ctypes
import os
import time
from collections import deque
from itertools import repeat, takewhile
from pathlib import Path

import h5py
import numpy as np

from sciverify.data import isolation


def long_call(seconds):
    """Computes for this long without coming back to the interpreter."""
    in_time = takewhile((time.process_time() + seconds).__gt__, iter(time.process_time, None))
    deque(zip(in_time, map(sum, repeat(range(10_000))), strict=False), 0)


def calls(seconds, count, guarded=True):
    with isolation.brief_calls():
        with isolation.brief_calls():
            pass
        for _ in range(count * guarded):
            long_call(seconds)
    for _ in range(count * (not guarded)):
        long_call(seconds)
    return "done"


def install():
    real = h5py.File

    def open_file(path, *arguments, **options):
        ending = Path(path).read_bytes()[-5:]
        if ending == b"crash":
            ctypes.string_at(0)
        while ending == b"hang.":
            pass
        if ending == b"stall":
            with isolation.brief_calls():
                long_call(60)
        if ending == b"bloat":
            np.empty(8 << 30, np.uint8)
        return real(path, *arguments, **options)

    h5py.File = open_file
    return os.getpid()


def kernels_are_loaded():
    from sciverify.comparators import backend

    return backend.is_warm()
