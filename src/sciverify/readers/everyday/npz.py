"""NumPy's .npz archives."""

from __future__ import annotations

import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sciverify.data import limits
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.run import Frame, Run, Series
from sciverify.data.sources import InFile, Read, Source
from sciverify.data.special import Refused
from sciverify.readers.everyday.npy import Header, PickledError, parse_header
from sciverify.readers.everyday.raw import stored_field
from sciverify.readers.everyday.records import members
from sciverify.readers.everyday.roles import find_history
from sciverify.readers.everyday.series import file_series
from sciverify.readers.files import File

_LOCAL_HEADER = struct.Struct("<26xHH")


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return file_series(files, reference, _load)


def parse(path: str) -> dict[str, Field]:
    """The archive's arrays, unread. Raises ValueError if it is damaged."""
    fields: dict[str, Field] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            if not len({*archive.namelist()}) == len(archive.filelist) <= limits.MAX_FIELDS:
                raise ValueError(f"it uses a name twice, or holds more than {limits.MAX_FIELDS} arrays")
            for member in archive.filelist:
                if member.filename.endswith(".npy"):
                    fields |= _fields(path, archive, member)
    except (zipfile.BadZipFile, EOFError) as error:
        raise ValueError(f"the archive is cut short or damaged: {error}") from error
    return fields


def _load(file: File, model: File | None) -> Frame:
    fields = parse(file.path)
    find_history(fields, increasing=model is None)
    return Frame(fields)


def _fields(path: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> dict[str, Field]:
    name = member.filename.removesuffix(".npy")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed in a way that NumPy does not write")
    with archive.open(member) as stream:
        try:
            header = parse_header(stream, member.file_size)
        except PickledError as error:
            return {name: Refused(f"{path}: {name}: {error}").field()}
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    source: Source = _Deflated(path, member, header)
    if member.compress_type == zipfile.ZIP_STORED:
        if member.compress_size != member.file_size:
            raise ValueError(f"{name} disagrees with the archive's directory about its size")
        with open(path, "rb") as file:
            file.seek(member.header_offset)
            extra = sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
            source = InFile(path, file.tell() + extra + header.offset, header.dtype)
    return members(name, stored_field(source, header.shape, header.dtype, header.fortran_order))


class _Deflated:
    def __init__(self, path: str, member: zipfile.ZipInfo, header: Header) -> None:
        self.path, self.member, self.header = path, member, header

    @contextmanager
    def open(self) -> Iterator[Read]:
        dtype = self.header.dtype

        def read(start: int, stop: int) -> np.ndarray:
            try:
                stream.seek(self.header.offset + start * dtype.itemsize)
                return np.frombuffer(stream.read((stop - start) * dtype.itemsize), dtype, stop - start)
            except Exception as error:
                raise ReadError(f"{self.path}: {self.member.filename} is damaged: {error}") from error

        with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as stream:
            yield read
