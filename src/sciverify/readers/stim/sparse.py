"""Decoding `r8`, `hits` and `dets`, whose shots vary in length.

Each decoder is a bare loop that Python runs on small files and Numba on large ones. It takes whole shots, sets their
bits in `out`, and returns a fault and the number of the shot that has it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from sciverify.readers.stim.widths import Width

_SOUND, _MALFORMED, _TOO_WIDE = range(3)
_NEWLINE, _RETURN, _TAB, _SPACE, _COMMA, _ZERO, _NINE, _M, _D, _L, _S, _H, _O, _T = b"\n\r\t ,09MDLshot"
# The file sizes from which compiled code repays loading Numba, and loading just one more function.
_BYTES_TO_LOAD_NUMBA, _BYTES_IF_LOADED = 1 << 20, 4 << 10

Counts = tuple[int, int, int, int]


def decode(encoding: str, data: np.ndarray, shots: range, width: Width, file_size: int) -> np.ndarray:
    """The packed bits of these shots. Raises ValueError."""
    decoder = {"r8": _r8, "hits": _hits, "dets": _dets}[encoding]
    counts = (width.width, width.measurements or 0, width.detectors or 0, width.observables or 0)
    out = np.zeros(len(shots) * ((width.width + 7) // 8), np.uint8)
    if file_size >= (_BYTES_IF_LOADED if "numba" in sys.modules else _BYTES_TO_LOAD_NUMBA):
        fault, shot = _compiled(decoder)(data, out, counts)
    else:
        fault, shot = decoder(data.tobytes(), out.data, counts)
    if fault == _MALFORMED:
        raise ValueError(f"shot {shots.start + shot + 1} is not in the {encoding} format")
    if fault == _TOO_WIDE:
        parts = ", ".join(f"{count} {name}" for name, count in width.terms.items() if name != "width")
        detail = f" ({parts})" if parts and encoding == "dets" else ""
        raise ValueError(f"shot {shots.start + shot + 1} runs past its {width.width} bits{detail}")
    return out


@cache
def _compiled(decoder: Callable[..., tuple[int, int]]) -> Callable[..., tuple[int, int]]:
    from sciverify.data.compiling import compiled

    # Bounds are checked, since the file may change between counting its shots and decoding them.
    return compiled(boundscheck=True)(decoder)


def _r8(data: Any, out: Any, counts: Counts) -> tuple[int, int]:
    width, shot, bit = counts[0], 0, 0
    row = (width + 7) >> 3
    for run in data:
        bit += run
        if bit > width:
            return _TOO_WIDE, shot
        if run == 255:
            continue
        if bit == width:
            shot, bit = shot + 1, 0
        else:
            out[shot * row + (bit >> 3)] |= 1 << (bit & 7)
            bit += 1
    return _TOO_WIDE if bit or data[-1] == 255 else _SOUND, shot


def _hits(data: Any, out: Any, counts: Counts) -> tuple[int, int]:
    width, shot, bit, digits, last = counts[0], 0, 0, False, _NEWLINE
    row = (width + 7) >> 3
    for byte in data:
        if _ZERO <= byte <= _NINE:
            bit, digits = bit * 10 + byte - _ZERO, True
            if bit >= width:
                return _TOO_WIDE, shot
            continue
        if digits:
            if last == _RETURN or (byte != _COMMA and byte != _NEWLINE and byte != _RETURN):
                return _MALFORMED, shot
            out[shot * row + (bit >> 3)] ^= 1 << (bit & 7)  # an index that is given twice cancels
        elif last == _COMMA or not (byte == _NEWLINE or (byte == _RETURN and last == _NEWLINE)):
            return _MALFORMED, shot
        shot += byte == _NEWLINE
        bit, digits, last = 0, False, byte
    return _SOUND, shot


def _dets(data: Any, out: Any, counts: Counts) -> tuple[int, int]:
    width, measurements, detectors, observables = counts
    row, shot, at = (width + 7) >> 3, 0, 0
    # The data ends with a newline, which stops every inner loop.
    while at < len(data):
        if data[at] == _NEWLINE or data[at] == _RETURN or data[at] == _SPACE or data[at] == _TAB:
            at += 1
            continue
        if data[at] != _S or data[at + 1] != _H or data[at + 2] != _O or data[at + 3] != _T:
            return _MALFORMED, shot
        at += 4
        while data[at] == _SPACE:
            letter = data[at + 1]
            if letter == _D:
                first, count = measurements, detectors
            elif letter == _M:
                first, count = 0, measurements
            elif letter == _L:
                first, count = measurements + detectors, observables
            else:
                return _MALFORMED, shot
            at += 2
            bit, start, byte = 0, at, data[at]
            while _ZERO <= byte <= _NINE:
                bit = bit * 10 + byte - _ZERO
                if bit >= count:
                    return _TOO_WIDE, shot
                at += 1
                byte = data[at]
            if at == start:
                return _MALFORMED, shot
            out[shot * row + ((first + bit) >> 3)] |= 1 << ((first + bit) & 7)
        at += data[at] == _RETURN
        if data[at] != _NEWLINE:
            return _MALFORMED, shot
        shot += 1
    return _SOUND, shot
