"""A compiled parser for rows of plain decimal numbers. It is correctly rounded, and hands back every other cell.

Long numbers are converted as by Eisel and Lemire: the digits times a 128-bit power of five, which is rounded down.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from sciverify.data.compiling import compiled

_LOWEST, _HIGHEST = -342, 308
_HIGHEST_EXACT = 27  # the last power of five that fits in one word
_U = np.uint64
_LOW_HALF, _HALF, _ONE, _EIGHT, _TEN = _U(0xFFFFFFFF), _U(32), _U(1), _U(8), _U(10)
_EXACT_INTEGERS, _EXACT_POWERS = _U(2**53), np.array([float(10**power) for power in range(23)])
_NAN = _U(0x7FF8 << 48)
_BLANK, _TAB, _RETURN, _NEWLINE, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _E, _D = b" \t\r\n-+.09ed"


def _powers_of_five() -> np.ndarray:
    """For each power of ten: the high and low words of its leading 128 bits, and its binary exponent, biased."""
    table = []
    for power in range(_LOWEST, _HIGHEST + 1):
        scaled = (10 ** max(power, 0) << 1400) // 10 ** max(-power, 0)
        leading = scaled >> scaled.bit_length() - 128
        table.append((leading >> 64, leading & (1 << 64) - 1, scaled.bit_length()))
    return np.array(table, np.uint64)


_POWERS = _powers_of_five()
# Nothing here allocates, and counting references to the arrays would take a fifth of the time.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_inlined = numba.njit(forceinline=True, **_OPTIONS)


@_inlined
def _high_and_low(first: np.uint64, second: np.uint64) -> tuple[np.uint64, np.uint64]:
    low = (first & _LOW_HALF) * (second & _LOW_HALF)
    middle = (first >> _HALF) * (second & _LOW_HALF) + (low >> _HALF)
    other = (first & _LOW_HALF) * (second >> _HALF) + (middle & _LOW_HALF)
    return (first >> _HALF) * (second >> _HALF) + (middle >> _HALF) + (other >> _HALF), first * second


@_inlined
def _bits(digits: np.uint64, power: int) -> np.uint64:
    """The float64 nearest to digits * 10**power; 0 if that is in doubt, subnormal or too large."""
    if digits < _EXACT_INTEGERS and abs(power) < len(_EXACT_POWERS):  # one operation on exact floats rounds correctly
        value, scale = np.float64(np.int64(digits)), _EXACT_POWERS[abs(power)]
        return np.float64(value / scale if power < 0 else value * scale).view(np.uint64)
    if power < _LOWEST or power > _HIGHEST:
        return _U(0)
    shift = max(64 + 1022 - int(np.float64(digits).view(np.int64) >> 52), 0)
    digits <<= _U(shift)
    if not digits >> _U(63):  # the conversion to float rounded up to a power of two
        digits <<= _ONE
        shift += 1
    high, low = _high_and_low(digits, _POWERS[power - _LOWEST, 0])
    carry = _high_and_low(digits, _POWERS[power - _LOWEST, 1])[0]
    low += carry
    high += _U(low < carry)
    top = high >> _U(63)
    # The true product is up to two units of `low` larger, so only a tail right at one half is in doubt.
    half = _U(0x200) << top
    tail = high & (half + half - _ONE)
    round_up = tail >= half
    if 0 <= power <= _HIGHEST_EXACT:
        if tail == half and low == 0:  # a true tie goes to the even neighbour
            round_up = high & (half + half) != 0
    elif (tail == half and low == 0) or (tail == half - _ONE and low >= _U(0xFFFFFFFFFFFFFFFD)):
        return _U(0)
    mantissa = (high >> (_U(10) + top)) + _U(round_up)
    exponent = np.int64(_POWERS[power - _LOWEST, 2]) - 1401 + 63 + np.int64(top) - shift + 1023
    if exponent < 1 or exponent > 2045:
        return _U(0)
    return (_U(exponent - 1) << _U(52)) + mantissa


@_inlined
def _eight_digits(text: np.ndarray, at: np.uint64) -> np.uint64:
    """Their value, from one word whose neighbouring bytes are merged three times; NaN's bits unless all are digits."""
    if at + _EIGHT > _U(len(text)):
        return _NAN
    word = _U(0)
    for place in range(8):
        word |= _U(text[at + _U(place)]) << _U(8 * place)
    word ^= _U(0x3030303030303030)
    if (word | (word + _U(0x7676767676767676))) & _U(0x8080808080808080):  # a byte above 9
        return _NAN
    word = (word * _TEN + (word >> _EIGHT)) & _U(0x00FF00FF00FF00FF)
    word = (word * _U(100) + (word >> _U(16))) & _U(0x0000FFFF0000FFFF)
    return (word * _U(10_000) + (word >> _HALF)) & _LOW_HALF


@_inlined
def _number(text: np.ndarray, at: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The bits of the number that starts here, or of NaN; and where it ends."""
    negative = text[at] == _MINUS
    at += _U(negative | (text[at] == _PLUS))
    start, digits, power = at, _U(0), 0
    while _ZERO <= text[at] <= _NINE:
        digits = digits * _TEN + _U(text[at] - _ZERO)
        at += _ONE
    length = int(np.int64(at - start))
    if text[at] == _POINT:
        at += _ONE
        point = at
        eight = _eight_digits(text, at)
        while eight != _NAN:
            digits = digits * _U(10**8) + eight
            at += _EIGHT
            eight = _eight_digits(text, at)
        while _ZERO <= text[at] <= _NINE:
            digits = digits * _TEN + _U(text[at] - _ZERO)
            at += _ONE
        power = -int(np.int64(at - point))
        length -= power
    while length > 19 and (text[start] == _ZERO or text[start] == _POINT):
        length -= text[start] == _ZERO
        start += _ONE
    sound = 0 < length <= 19
    if text[at] | 32 == _E or text[at] | 32 == _D:
        at += _ONE
        sign = -1 if text[at] == _MINUS else 1
        at += _U((text[at] == _MINUS) | (text[at] == _PLUS))
        start, exponent = at, 0
        while _ZERO <= text[at] <= _NINE:
            exponent = exponent * 10 + (text[at] - _ZERO)
            at += _ONE
        sound &= bool(at != start and at - start <= 4)
        power += sign * exponent
    bits = _bits(digits, power) if digits else _U(0)
    return (bits | (_U(negative) << _U(63)) if sound and (bits or not digits) else _NAN), at


@_inlined
def _is_space(character: int) -> bool:
    return character == _BLANK or _TAB <= character <= _RETURN


@_inlined
def _ends_cell(character: int, delimiter: int) -> bool:
    return (character == delimiter) | (character == _NEWLINE) | ((delimiter == _BLANK) & _is_space(character))


@_inlined
def _past_padding(text: np.ndarray, at: np.uint64, delimiter: int) -> np.uint64:
    while _is_space(text[at]) and text[at] != _NEWLINE and (delimiter == _BLANK or text[at] != delimiter):
        at += _ONE
    return at


@compiled(**_OPTIONS)
def _fill(
    text: np.ndarray, delimiter: int, numeric: np.ndarray, columns: np.ndarray, left: np.ndarray, used: np.ndarray
) -> bool:
    """Words go to the first row of `left`, and other unread cells to the second. `used` counts their bytes."""
    at, last = _U(0), len(numeric) - 1
    for row in range(columns.shape[1]):
        column = 0
        for place in range(last + 1):
            start = _past_padding(text, at, delimiter)
            bits, at = _number(text, start) if numeric[place] else (_NAN, start)
            separator = _NEWLINE if place == last else delimiter
            if bits == _NAN or text[at] != separator:
                if delimiter != _BLANK:
                    at = _past_padding(text, at, delimiter)
                elif text[start] == _NEWLINE:
                    return False
                if bits == _NAN or not _ends_cell(text[at], delimiter):
                    bits, at, kind = _NAN, start, int(numeric[place])
                    while not _ends_cell(text[at], delimiter):
                        left[kind, used[kind]] = text[at]
                        used[kind] += 1
                        at += _ONE
                    left[kind, used[kind]] = _NEWLINE
                    used[kind] += 1
                if place == last:
                    at = _past_padding(text, at, delimiter)
                if text[at] != separator and (separator != _BLANK or text[at] == _NEWLINE):
                    return False
            at += _ONE
            if numeric[place]:
                columns[column, row] = bits
                column += 1
    return True


def parse_rows(text: np.ndarray, delimiter: int, numeric: Sequence[bool], columns: np.ndarray) -> tuple[bytes, bytes]:
    """Fill `columns`, which has a row for each `numeric` column, from lines that all end with a newline.

    Gives the words, and the numeric cells that are left as NaN, each with a newline. Raises ValueError.
    """
    left, used = np.empty((2, len(text)), np.uint8), np.zeros(2, np.int64)
    if not _fill(text, delimiter, np.array(numeric, bool), columns.view(np.uint64), left, used):
        raise ValueError("the lines differ in width")
    return left[0, : used[0]].tobytes(), left[1, : used[1]].tobytes()
