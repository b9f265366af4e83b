"""A compiled parser for rows of plain decimal numbers. It is correctly rounded, and declines whatever is in doubt.

The conversion is Eisel and Lemire's: the digits times a 128-bit power of five, which is rounded down.
"""

from __future__ import annotations

import numba
import numpy as np

from sciverify.data.compiling import compiled

_LOWEST, _HIGHEST = -342, 308
_HIGHEST_EXACT = 27  # the last power of five that fits in one word
_U = np.uint64
_LOW_HALF, _HALF, _ONE, _TEN = _U(0xFFFFFFFF), _U(32), _U(1), _U(10)
_BLANK, _TAB, _NEWLINE, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _E, _D = b" \t\n-+.09ed"


def _powers_of_five() -> np.ndarray:
    """For each power of ten: the high and low words of its leading 128 bits, and its binary exponent, biased."""
    table = []
    for power in range(_LOWEST, _HIGHEST + 1):
        scaled = (10 ** max(power, 0) << 1400) // 10 ** max(-power, 0)
        leading = scaled >> scaled.bit_length() - 128
        table.append((leading >> 64, leading & (1 << 64) - 1, scaled.bit_length()))
    return np.array(table, np.uint64)


POWERS = _powers_of_five()


@numba.njit(inline="always")
def _high_and_low(first: np.uint64, second: np.uint64) -> tuple[np.uint64, np.uint64]:
    low = (first & _LOW_HALF) * (second & _LOW_HALF)
    middle = (first >> _HALF) * (second & _LOW_HALF) + (low >> _HALF)
    other = (first & _LOW_HALF) * (second >> _HALF) + (middle & _LOW_HALF)
    return (first >> _HALF) * (second >> _HALF) + (middle >> _HALF) + (other >> _HALF), first * second


@numba.njit(inline="always")
def _bits(digits: np.uint64, power: int, powers: np.ndarray) -> np.uint64:
    """The float64 nearest to digits * 10**power; 0 if that is in doubt, subnormal or too large."""
    if power < _LOWEST or power > _HIGHEST:
        return _U(0)
    shift = max(64 + 1022 - int(np.float64(digits).view(np.int64) >> 52), 0)
    digits <<= _U(shift)
    if not digits >> _U(63):  # the conversion to float rounded up to a power of two
        digits <<= _ONE
        shift += 1
    high, low = _high_and_low(digits, powers[power - _LOWEST, 0])
    carry = _high_and_low(digits, powers[power - _LOWEST, 1])[0]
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
    exponent = np.int64(powers[power - _LOWEST, 2]) - 1401 + 63 + np.int64(top) - shift + 1023
    if exponent < 1 or exponent > 2045:
        return _U(0)
    return (_U(exponent - 1) << _U(52)) + mantissa


@compiled()
def parse_rows(text: np.ndarray, delimiter: int, columns: np.ndarray, powers: np.ndarray) -> bool:
    """Fill `columns`, the bits of a float64 array with a row for each column. `text` must end with a newline."""
    at = _U(0)
    for row in range(columns.shape[1]):
        for column in range(columns.shape[0]):
            while text[at] == _BLANK or (text[at] == _TAB and delimiter != _TAB):
                at += _ONE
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
                while _ZERO <= text[at] <= _NINE:
                    digits = digits * _TEN + _U(text[at] - _ZERO)
                    at += _ONE
                power = -int(np.int64(at - point))
                length -= power
            if length == 0:
                return False
            while length > 19 and (text[start] == _ZERO or text[start] == _POINT):
                length -= text[start] == _ZERO
                start += _ONE
            if length > 19:
                return False
            if text[at] | 32 == _E or text[at] | 32 == _D:
                at += _ONE
                sign = -1 if text[at] == _MINUS else 1
                at += _U((text[at] == _MINUS) | (text[at] == _PLUS))
                start, exponent = at, 0
                while _ZERO <= text[at] <= _NINE:
                    exponent = exponent * 10 + (text[at] - _ZERO)
                    at += _ONE
                if at == start or at - start > 4:
                    return False
                power += sign * exponent
            bits = _bits(digits, power, powers) if digits else _U(0)
            if digits and not bits:
                return False
            columns[column, row] = bits | (_U(negative) << _U(63))
            start = at
            while text[at] == _BLANK or (text[at] == _TAB and delimiter != _TAB):
                at += _ONE
            last = column == columns.shape[0] - 1
            if last or delimiter != _BLANK:
                if text[at] != (_NEWLINE if last else delimiter):
                    return False
                at += _ONE
            elif at == start:
                return False
    return True
