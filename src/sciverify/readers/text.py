"""Reading text files, whole or in pieces of whole lines."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterator

import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim_size, open_descriptor, read_bytes

BYTES_AT_ONCE = 1 << 20
AFTER_STRAY_BYTE = r"(?<=\\x\w\w)"
"""Matches where `decoded` has written an escape, whose last digit must not make the number after it part of a word."""


def read_text(path: str, limit: int | None = None, dear: bool = False) -> str:
    """A whole text file. A `limit` in bytes takes the place of what the size of the reference's file justifies."""
    return decoded(read_lines(path, limit, dear))


def read_lines(path: str, limit: int | None = None, dear: bool = False) -> bytes:
    """As `read_text`, but not decoded."""
    data = read_bytes(path, limit or limits.MAX_TEXT_BYTES, dear, claimed=bool(limit))
    return _with_newlines(data.removeprefix(codecs.BOM_UTF8))


def decoded(data: bytes) -> str:
    """Bytes that are not UTF-8 stay distinct, so that words which differ in them do not match."""
    return data.decode(errors="backslashreplace")


def _with_newlines(data: bytes) -> bytes:
    """Every kind of line end as a newline. Replacing a pair of bytes takes twenty times as long as dropping one."""
    if b"\r" not in data:
        return data
    characters = np.frombuffer(data, np.uint8)
    if data.endswith(b"\r") or ((characters[:-1] == ord("\r")) & (characters[1:] != ord("\n"))).any():
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.replace(b"\r", b"")


def line_chunks(path: str, size: int = BYTES_AT_ONCE) -> Iterator[bytes]:
    """A text file of any length in pieces of whole lines, each of about `size` bytes."""
    descriptor, length = open_descriptor(path)
    try:
        claim_size(path, length, dear=True)
        start = 0
        while start < length:
            data = os.pread(descriptor, wanted := min(size, length - start, limits.MAX_HEADER_BYTES), start)
            if len(data) < wanted:
                raise ValueError("the file shrank while it was being read")
            # A carriage return that comes last may be half a line end.
            end = wanted if start + wanted == length else data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            if end:
                lines = _with_newlines(data[:end])
                yield lines if start else lines.removeprefix(codecs.BOM_UTF8)
                start += end
            elif wanted == limits.MAX_HEADER_BYTES:
                raise ValueError(f"a line has more than {limits.MAX_HEADER_BYTES} characters")
            else:
                size *= 4
    finally:
        os.close(descriptor)
