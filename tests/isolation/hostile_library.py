"""Stands in, inside a worker, for an HDF5 library that files with a certain ending crash, hang or bloat."""

import ctypes
import os
from pathlib import Path

import h5py
import numpy as np


def install():
    real = h5py.File

    def open_file(path, *arguments, **options):
        ending = Path(path).read_bytes()[-5:]
        if ending == b"crash":
            ctypes.string_at(0)
        while ending == b"hang.":
            pass
        if ending == b"bloat":
            np.empty(8 << 30, np.uint8)
        return real(path, *arguments, **options)

    h5py.File = open_file
    return os.getpid()


def kernels_are_loaded():
    from sciverify.comparators import backend

    return backend.is_warm()
