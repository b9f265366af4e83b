"""NumPy's .npz archives."""

from __future__ import annotations

import io
import math
import struct
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim, open_binary, open_raw
from sciverify.data.errors import ReadError
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Run, Series
from sciverify.data.sources import Computed, Deferred, InFile, Source
from sciverify.data.special import Refused
from sciverify.data.threads import thread_limit
from sciverify.readers.everyday.columns import Spill
from sciverify.readers.everyday.npy import Header, PickledError, parse_header
from sciverify.readers.everyday.raw import stored_field
from sciverify.readers.everyday.records import add_fields, members
from sciverify.readers.everyday.roles import find_history
from sciverify.readers.everyday.series import file_series
from sciverify.readers.files import File

_LOCAL_HEADER = struct.Struct("<26xHH")
_PIECE_BYTES = 1 << 20
_PIECES_THAT_REPAY_A_THREAD = 4
_LOOK_AGAIN_SECONDS = 0.001
_SPARSE_MATRIX = frozenset(("format", "shape", "data"))


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return file_series(files, reference, _load)


def parse(path: str, model: str | None = None) -> dict[str, Field]:
    """The archive's arrays, unread. Raises ValueError if it is damaged. `model` is the reference's archive."""
    fields: dict[str, Field] = {}
    spill, room = Spill(), cache(lambda: math.inf if model is None else _room_beside(model))
    try:
        with _Archive(path) as stream, zipfile.ZipFile(stream) as archive:
            if not len({*archive.namelist()}) == len(archive.filelist) <= limits.MAX_FIELDS:
                raise ValueError(f"it uses a name twice, or holds more than {limits.MAX_FIELDS} arrays")
            claim(path, 1024 * len(archive.filelist), f"{len(archive.filelist)} arrays")
            for member in archive.filelist:
                if not member.is_dir():
                    add_fields(fields, _fields(path, archive, member, spill, room))
    except (zipfile.BadZipFile, EOFError) as error:
        raise ValueError(f"the archive is cut short or damaged: {error}") from error
    return fields


class _Archive(io.BufferedReader):
    """`zipfile` reads and parses a directory of whatever length the archive states."""

    def __init__(self, path: str) -> None:
        super().__init__(open_raw(path))
        self.path = path

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > _PIECE_BYTES // 8:
            claim(self.path, size, f"a directory of {size} bytes")
        return super().read(size)


def _load(file: File, model: File | None) -> Frame:
    fields = parse(file.path, model.path if model else None)
    if fields.keys() >= _SPARSE_MATRIX:  # the same arrays are a matrix as CSR, and its transpose as CSC
        fields["format"].role = Role.VALUE
    find_history(fields, increasing=model is None)
    return Frame(fields)


def _room_beside(model: str) -> int:
    with zipfile.ZipFile(model) as archive:
        return limits.SPARE_BYTES + limits.GROWTH * sum(member.file_size for member in archive.filelist)


def _fields(
    path: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo, spill: Spill, room: Callable[[], float]
) -> dict[str, Field]:
    name = member.filename.removesuffix(".npy")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed in a way that NumPy does not write")
    with archive.open(member) as stream:
        # As in NumPy, an array is known by its first bytes too.
        if name == member.filename and not stream.peek(6).startswith(np.lib.format.MAGIC_PREFIX):  # type: ignore[attr-defined]
            return {name: replace(Refused(f"{path}: {name} is not an array").field(), role=Role.INFO)}
        try:
            header = parse_header(path, stream, member.file_size)
        except PickledError as error:
            return {name: Refused(f"{path}: {name}: {error}").field()}
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    # Plain rows are unpacked only as far as the reference's go. Wide records, or columns first, need it all.
    whole = header.fortran_order or header.dtype.kind not in "biufc"
    if whole and member.file_size > limits.SPARE_BYTES and member.file_size > room():
        return {name: Refused(f"{name} unpacks to {member.file_size} bytes, far more than the reference's").field()}
    file = archive.fp
    assert file is not None
    file.seek(member.header_offset)
    start = sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))) + file.tell()
    source: Source = InFile(path, start + header.offset, header.dtype)
    if member.compress_type == zipfile.ZIP_DEFLATED:
        source = Deferred(lambda: _Inflating(path, start, member, header, spill).source())
    elif member.compress_size != member.file_size:
        raise ValueError(f"{name} disagrees with the archive's directory about its size")
    return members(name, stored_field(source, header.shape, header.dtype, header.fortran_order), path)


class _Inflating:
    """A compressed member. A deflate stream cannot be entered midway, so its pieces are kept for all threads."""

    def __init__(self, path: str, start: int, member: zipfile.ZipInfo, header: Header, spill: Spill) -> None:
        from isal import igzip_lib, isal_zlib

        self.path, self.position, self.member, self.header, self.spill = path, start, member, header, spill
        self.inflater, self.crc32 = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE), isal_zlib.crc32
        self.checksum, self.lock = 0, threading.Lock()
        self.pieces: list[Callable[[], np.ndarray]] = []
        self.failure: str | None = None
        size = math.prod(header.shape)
        self.offsets = [*range(0, size, max(_PIECE_BYTES // max(header.dtype.itemsize, 1), 1)), size]

    def source(self) -> Source:
        return Computed(self.offsets, self._open_loader)

    @contextmanager
    def _open_loader(self) -> Iterator[Callable[[int], np.ndarray]]:
        """A helper inflates the next piece, so that the two sides of a comparison do not wait for each other."""
        count = len(self.offsets) - 1
        if count < _PIECES_THAT_REPAY_A_THREAD or thread_limit() < 2:
            yield self._piece
            return
        from concurrent.futures import ThreadPoolExecutor

        def load(index: int) -> np.ndarray:
            piece = self._piece(index)
            helper.submit(self._piece, min(index + 1, count - 1))
            return piece

        with ThreadPoolExecutor(1) as helper:
            yield load

    def _piece(self, index: int) -> np.ndarray:
        while len(self.pieces) <= index:
            # Whoever holds the lock may go on to far later pieces, and must not keep us from this one.
            if self.lock.acquire(timeout=_LOOK_AGAIN_SECONDS):
                try:
                    if self.failure is None and len(self.pieces) <= index:
                        self._advance()
                except Exception as error:
                    self.failure = f"{self.path}: {self.member.filename} is damaged: {error}"
                finally:
                    self.lock.release()
            if self.failure is not None:
                raise ReadError(self.failure)
        return self.pieces[index]()

    def _advance(self) -> None:
        index, dtype = len(self.pieces), self.header.dtype
        skipped = 0 if index else self.header.offset
        data = self._take(skipped + (self.offsets[index + 1] - self.offsets[index]) * dtype.itemsize)
        self.checksum = self.crc32(data, self.checksum)
        if index == len(self.offsets) - 2 and self.checksum != self.member.CRC:
            raise ValueError("its checksum is wrong")
        kept = self.spill.keep(np.frombuffer(data, np.uint8, offset=skipped))
        self.pieces.append(lambda: kept().view(dtype))

    def _take(self, size: int) -> bytes:
        parts = []
        with open_binary(self.path) as file:
            file.seek(self.position)
            while size:
                stored = file.read(_PIECE_BYTES // 4) if self.inflater.needs_input else b""
                parts.append(self.inflater.decompress(stored, size))
                if not stored and not parts[-1] and self.inflater.needs_input:
                    raise ValueError("it is cut short")
                size -= len(parts[-1])
            self.position = file.tell()
        return b"".join(parts)
