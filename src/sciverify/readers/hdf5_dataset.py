"""HDF5 objects, opened and described in as few calls as will do: with many small datasets, those are all the work."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import h5py
import numpy as np


class Dataset(h5py.Dataset):  # type: ignore[misc]
    """A dataset of a file that is only read, so each thing about it is asked once."""

    chunks: Any = None

    def __init__(self, found: h5py.h5d.DatasetID) -> None:
        super().__init__(found, readonly=True)
        self.storage = found.get_create_plist()
        self.layout = self.storage.get_layout()
        if self.layout == h5py.h5d.CHUNKED:
            self.chunks = self.storage.get_chunk()

    @cached_property
    def dtype(self) -> np.dtype:
        return self.id.dtype

    @property
    def stored_elsewhere(self) -> bool:
        """Ask this before the shape, for which a virtual dataset may open its sources."""
        return self.layout == h5py.h5d.VIRTUAL or self.storage.get_external_count() > 0

    @property
    def stored_as_numpy(self) -> bool:
        """Whether the file has the very bytes that NumPy would."""
        return self.id.get_type() == h5py.h5t.py_create(self.dtype)


def member(group: h5py.Group, key: bytes) -> h5py.HLObject:
    """As `group[key]`, which takes longer to ask for the file's mode than to open the object."""
    found = h5py.h5o.open(group.id, key)
    if isinstance(found, h5py.h5d.DatasetID):
        return Dataset(found)
    return h5py.Group(found) if isinstance(found, h5py.h5g.GroupID) else h5py.Datatype(found)
