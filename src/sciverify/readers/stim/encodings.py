"""Stim's six result formats as one lazy array of packed bits."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from sciverify.data import limits
from sciverify.data.access import claim, open_binary
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.sources import Computed, InFile, InMemory, Source
from sciverify.readers.files import File
from sciverify.readers.stim import sparse
from sciverify.readers.stim.widths import Width

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_BYTE = np.dtype(np.uint8)
_PIECE_BYTES = 1 << 19
_MAX_PACKED_PIECE_BYTES = 2 << 20
_NEWLINE = ord("\n")


class Pieces(NamedTuple):
    """A file cut into runs of whole shots: the byte and the shot at which each starts, and at which the last ends."""

    offsets: Sequence[int]
    shots: Sequence[int]
    decode: Callable[[np.ndarray, range], np.ndarray]


def packed_shots(file: File, encoding: str, width: Width) -> Field:
    """The shots as rows of bytes in `b8` order. The file's length and both its ends are checked now."""
    row, size = (width.width + 7) // 8, os.path.getsize(file.path)
    # The same shots can take hundreds of times more room in one format than in another, and are quick to pass over.
    claim(file.path, size // 32, f"{size} bytes")
    cut = {"b8": _b8, "01": _01, "ptb64": _ptb64}.get(encoding, partial(_sparse, encoding))
    pieces = cut(file, size, width)
    stored = InFile(file.path, 0, _BYTE)

    def piece(read: Callable[[int, int], np.ndarray], number: int) -> np.ndarray:
        data = read(pieces.offsets[number], pieces.offsets[number + 1])
        return pieces.decode(data, range(pieces.shots[number], pieces.shots[number + 1]))

    @contextmanager
    def open_loader() -> Iterator[Callable[[int], np.ndarray]]:
        with stored.open() as read:
            yield partial(_named, file.name, partial(piece, read))

    count = len(pieces.offsets) - 1
    with stored.open() as read:
        ends = [piece(read, number) for number in sorted({0, count - 1}) if count]
    source: Source = Computed([shot * row for shot in pieces.shots], open_loader)
    if count < 2:
        source = InMemory(np.ascontiguousarray(ends[0]) if ends else np.empty(0, _BYTE))
    return Field((pieces.shots[-1], row), _BYTE, source, ("shot", "byte"))


def _named(name: str, load: Callable[[int], np.ndarray], number: int) -> np.ndarray:
    try:
        return load(number)
    except (ValueError, IndexError) as error:
        raise ReadError(f"{name}: {error}") from error


def _regular(
    start: int, size: int, record: int, shots: int, decode: Callable[[np.ndarray, range], np.ndarray], what: str
) -> Pieces:
    """Pieces of a format whose records, of so many shots each, all have the same length."""
    count, rest = divmod(size - start, record)
    if rest:
        raise ValueError(f"the file is cut short or has another width: it ends {rest} bytes into {what} of {record}")
    step = max(_PIECE_BYTES // record, 1)
    if count // step > limits.MAX_BOXES:
        raise ValueError(f"a file of {size} bytes is too large")
    firsts = [*range(0, count, step), count]
    return Pieces([start + first * record for first in firsts], [first * shots for first in firsts], decode)


def _b8(file: File, size: int, width: Width) -> Pieces:
    row, used = (width.width + 7) // 8, width.width % 8

    def decode(data: np.ndarray, shots: range) -> np.ndarray:
        if used:
            data[row - 1 :: row] &= (1 << used) - 1  # Stim ignores the padding too
        return data

    return _regular(0, size, row, 1, decode, "a shot")


def _01(file: File, size: int, width: Width) -> Pieces:
    bits, start = width.width, _text_start(file)
    with open_binary(file.path) as stream:
        stream.seek(start)
        line = stream.readline(bits + 2)
    if line and (found := len(line.rstrip(b"\r\n"))) != bits:
        raise ValueError(f"the first line has {found if found < bits else 'more'} characters for {bits} bits")
    end = np.frombuffer(b"\r\n" if line.endswith(b"\r\n") else b"\n", _BYTE)

    def decode(data: np.ndarray, shots: range) -> np.ndarray:
        data ^= ord("0")
        lines = data.reshape(len(shots), -1)
        ends_right = lines[:, bits:] == end ^ ord("0")
        lines[:, bits:] = 0
        if not ends_right.all() or data.max() > 1:
            wrong = ~ends_right.all(axis=1) | (lines > 1).any(axis=1)
            raise ValueError(f"line {shots[int(wrong.argmax())] + 1} is not {bits} zeros and ones, ended as the first")
        return np.packbits(lines[:, :bits], axis=1, bitorder="little")

    return _regular(start, size, bits + len(end), 1, decode, "a line")


def _ptb64(file: File, size: int, width: Width) -> Pieces:
    bits, row = width.width, (width.width + 7) // 8

    def decode(data: np.ndarray, shots: range) -> np.ndarray:
        groups = len(shots) // 64
        stored = np.zeros((groups, row * 8), "<u8")
        stored[:, :bits] = data.view("<u8").reshape(groups, bits)
        # Transpose each square of 8 bit positions by 8 shots, in all the bytes of 8 words at once.
        words = np.ascontiguousarray(stored.reshape(groups, row, 8).transpose(2, 0, 1))
        for shift, mask in ((4, 0x0F0F0F0F0F0F0F0F), (2, 0x3333333333333333), (1, 0x5555555555555555)):
            pairs = words.reshape(4 // shift, 2, -1)
            low, high = pairs[:, 0], pairs[:, 1]
            swapped = ((low >> shift) ^ high) & mask
            high ^= swapped
            low ^= swapped << shift
        return np.ascontiguousarray(words.view(_BYTE).reshape(8, groups, row, 8).transpose(1, 3, 0, 2))

    return _regular(0, size, 8 * bits, 64, decode, "a group of 64 shots")


def _sparse(encoding: str, file: File, size: int, width: Width) -> Pieces:
    """Count the shots in one quick pass, without decoding them."""
    if size > limits.MAX_TEXT_BYTES:
        raise ValueError(f"a file in the {encoding} format may have at most {limits.MAX_TEXT_BYTES} bytes")
    most = max(_MAX_PACKED_PIECE_BYTES // ((width.width + 7) // 8), 1)
    longest = _PIECE_BYTES // 4 + 16 * width.width
    offsets, shots = [0 if encoding == "r8" else _text_start(file)], [0]
    with InFile(file.path, 0, _BYTE).open() as read:
        while (start := offsets[-1]) < size:
            data = read(start, min(start + longest, size))
            length, count = _whole_runs(data, width.width, most) if encoding == "r8" else _whole_lines(data, most)
            if not length:
                cause = "the file is cut short inside" if start + len(data) == size else "there is no end to"
                raise ValueError(f"{cause} shot {shots[-1] + 1}")
            if encoding == "dets" and not (count := int(np.count_nonzero(data[:length] == ord("s")))):
                # No reader ever asks for a piece without shots.
                sparse.decode(encoding, data[:length], range(shots[-1], shots[-1]), width, size)
            if count > most:
                raise ValueError(f"a line after shot {shots[-1]} is not in the {encoding} format")
            offsets.append(start + length)
            shots.append(shots[-1] + count)
    return Pieces(offsets, shots, lambda data, span: sparse.decode(encoding, data, span, width, size))


def _whole_lines(data: np.ndarray, most: int) -> tuple[int, int]:
    """The length and the number of the complete lines that the data starts with, up to `most` of them."""
    ends = np.flatnonzero(data == _NEWLINE)[:most]
    return (int(ends[-1]) + 1 if len(ends) else 0), len(ends)


def _whole_runs(data: np.ndarray, bits: int, most: int) -> tuple[int, int]:
    """The same for `r8`, in which each shot accounts for one bit more than its width."""
    steps = data + (data != 255)
    total = int(steps.sum(dtype=np.uint64))
    count = min(total // (bits + 1), most)
    if not count:
        return 0, 0
    # Each byte accounts for a bit at least, so the bytes after the last whole shot lie within the surplus.
    surplus = total - count * (bits + 1)
    tail = np.cumsum(steps[::-1][:surplus], dtype=np.int64)
    return len(data) - int(np.searchsorted(tail, surplus, side="right")), count


def _text_start(file: File) -> int:
    return len(BYTE_ORDER_MARK) if file.head.startswith(BYTE_ORDER_MARK) else 0
