"""A compiled parser for rows of plain decimal numbers. It is correctly rounded, and hands back every other cell.

Long numbers are converted as by Eisel and Lemire: the digits times a 128-bit power of five, which is rounded down.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from sciverify.data.compiling import compiled
from sciverify.data.limits import EXACT_INTEGERS

_LOWEST, _HIGHEST = -342, 308
_NO_EXPONENT = 99_999
_HIGHEST_EXACT = 27  # the last power of five that fits in one word
_U = np.uint64
_ONE, _EIGHT, _TEN = _U(1), _U(8), _U(10)
_WHOLE_POWERS = np.array([10**power for power in range(9)], np.uint64)
_EXACT_INTEGERS, _EXACT_POWERS = _U(EXACT_INTEGERS), np.array([float(10**power) for power in range(23)])
_NAN = _U(0x7FF8 << 48)
_BLANK, _TAB, _RETURN, _NEWLINE, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _E, _D, _QUOTE = b' \t\r\n-+.09ed"'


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


# The processor's own operations on words, which Python has no way to write.
def _type_high_word(_context: Any, first: Any, second: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, words: Any) -> Any:
        product = builder.mul(*(builder.zext(word, ir.IntType(128)) for word in words))
        return builder.trunc(builder.lshr(product, product.type(64)), ir.IntType(64))

    return first(first, second), emit


def _counting_zeros(instruction: str) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, words: Any) -> Any:
        return getattr(builder, instruction)(words[0], ir.IntType(1)(0))

    return intrinsic(lambda _context, word: (word(word), emit))


_high_word: Any = intrinsic(_type_high_word)
_leading_zeros, _trailing_zeros = _counting_zeros("ctlz"), _counting_zeros("cttz")


@_inlined
def _bits(digits: np.uint64, power: int) -> np.uint64:
    """The float64 nearest to digits * 10**power; 0 if that is in doubt, subnormal or too large."""
    if digits < _EXACT_INTEGERS and abs(power) < len(_EXACT_POWERS):  # one operation on exact floats rounds correctly
        value, scale = np.float64(np.int64(digits)), _EXACT_POWERS[_U(abs(power))]
        return np.float64(value / scale if power < 0 else value * scale).view(np.uint64)
    if power < _LOWEST or power > _HIGHEST:
        return _U(0)
    shift = int(np.int64(_leading_zeros(digits)))
    digits <<= _U(shift)
    high, low = _high_word(digits, _POWERS[power - _LOWEST, 0]), digits * _POWERS[power - _LOWEST, 0]
    carry = _high_word(digits, _POWERS[power - _LOWEST, 1])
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
def _is_digit(character: int) -> bool:
    return _ZERO <= character <= _NINE


@_inlined
def _value_of(word: np.uint64) -> np.uint64:
    """Of eight digits, by merging neighbouring bytes three times."""
    word = ((word * _U(10 * 2**8 + 1)) >> _EIGHT) & _U(0x00FF00FF00FF00FF)
    word = ((word * _U(100 * 2**16 + 1)) >> _U(16)) & _U(0x0000FFFF0000FFFF)
    return (word * _U(10_000 * 2**32 + 1)) >> _U(32)


@_inlined
def _more_digits(text: np.ndarray, at: np.uint64, digits: np.uint64) -> tuple[np.uint64, np.uint64]:
    while at + _EIGHT <= _U(len(text)):
        word = _U(0)
        for place in range(8):
            word |= _U(text[at + _U(place)]) << _U(8 * place)
        word ^= _U(0x3030303030303030)
        others = (word | (word + _U(0x7676767676767676))) & _U(0x8080808080808080)  # the bytes above 9
        if others:
            count = _trailing_zeros(others) >> _U(3)
            return digits * _WHOLE_POWERS[count] + _value_of((word << _EIGHT) << (_U(56) - _EIGHT * count)), at + count
        digits, at = digits * _U(10**8) + _value_of(word), at + _EIGHT
    return _one_by_one(text, at, digits)


@_inlined
def _one_by_one(text: np.ndarray, at: np.uint64, digits: np.uint64) -> tuple[np.uint64, np.uint64]:
    while _is_digit(text[at]):
        digits, at = digits * _TEN + _U(text[at] - _ZERO), at + _ONE
    return digits, at


@_inlined
def _exponent(text: np.ndarray, at: np.uint64) -> tuple[int, np.uint64]:
    """One that cannot be read is `_NO_EXPONENT`."""
    sign = (_PLUS + _MINUS) // 2 - int(text[at])  # a branch on which sign it is would be mispredicted half the time
    signed = sign * sign == 1
    if signed and _is_digit(text[at + _ONE]) and _is_digit(text[at + _U(2)]) and not _is_digit(text[at + _U(3)]):
        return sign * (10 * (text[at + _ONE] - _ZERO) + text[at + _U(2)] - _ZERO), at + _U(3)
    start = at + _U(signed)
    value, at = _one_by_one(text, start, _U(0))
    return (sign if signed else 1) * int(np.int64(value)) if start < at <= start + _U(4) else _NO_EXPONENT, at


@_inlined
def _number(text: np.ndarray, at: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The bits of the number that starts here, or of NaN; and where it ends."""
    negative = text[at] == _MINUS
    at += _U(negative | (text[at] == _PLUS))
    start, power = at, 0
    if _is_digit(text[at]) and text[at + _ONE] == _POINT:  # as most are
        digits, at = _U(text[at] - _ZERO), at + _ONE
    else:
        digits, at = _one_by_one(text, at, _U(0))
    length = int(np.int64(at - start))
    if text[at] == _POINT:
        point = at + _ONE
        digits, at = _more_digits(text, point, digits)
        power = -int(np.int64(at - point))
        length -= power
    while length > 19 and (text[start] == _ZERO or text[start] == _POINT):
        length -= text[start] == _ZERO
        start += _ONE
    sound = 0 < length <= 19
    if text[at] | 32 == _E or text[at] | 32 == _D:
        exponent, at = _exponent(text, at + _ONE)
        power, sound = power + exponent, sound and exponent != _NO_EXPONENT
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
    while text[at] == _BLANK:
        at += _ONE
    while (
        text[at] <= _BLANK
        and _is_space(text[at])
        and text[at] != _NEWLINE
        and (delimiter == _BLANK or text[at] != delimiter)
    ):
        at += _ONE
    return at


@_inlined
def _copy_cell(text: np.ndarray, at: np.uint64, delimiter: int, cells: np.ndarray, used: np.uint64) -> tuple[Any, Any]:
    """Where the cell ends in the text, and in `cells`, which get it with a newline."""
    while not _ends_cell(text[at], delimiter):
        cells[used] = text[at]
        at, used = at + _ONE, used + _ONE
    cells[used] = _NEWLINE
    return at, used + _ONE


@_inlined
def _repeats(cells: np.ndarray, first: np.uint64, second: np.uint64) -> bool:
    while cells[first] == cells[second] and cells[first] != _NEWLINE:
        first, second = first + _ONE, second + _ONE
    return bool(cells[first] == cells[second])


@compiled(**_OPTIONS)
def count_lines(text: np.ndarray) -> int:
    """0 if there is a NUL byte."""
    lines, least = np.uint32(0), np.uint8(255)
    for at in range(len(text)):
        lines, least = np.uint32(lines + (text[at] == _NEWLINE)), min(least, text[at])
    return int(lines) if least else 0


@compiled(**_OPTIONS)
def _fill(
    text: np.ndarray,
    lines: int,
    delimiter: int,
    numeric: np.ndarray,
    columns: np.ndarray,
    words: np.ndarray,
    others: np.ndarray,
    places: np.ndarray,
) -> tuple[bool, int, int, int]:
    """Whether the lines have the right width, and how much of `words`, `others` and `places` is used."""
    at = word_bytes = other_bytes = latest = unread = _U(0)
    last, rows, kept = len(numeric) - 1, _U(lines), 0
    for row in range(rows):
        cell = _U(row)
        for place in range(last + 1):
            start = _past_padding(text, at, delimiter) if numeric[place] or delimiter == _BLANK else at
            bits, at = _number(text, start) if numeric[place] else (_NAN, start)
            separator = _NEWLINE if place == last else delimiter
            if bits == _NAN or text[at] != separator:
                if delimiter != _BLANK:
                    at = _past_padding(text, at, delimiter)
                elif text[start] == _NEWLINE:
                    return False, 0, 0, 0
                if not numeric[place]:
                    at, word_bytes = _copy_cell(text, start, delimiter, words, word_bytes)
                elif text[start] == _QUOTE:
                    return False, 0, 0, 0
                elif bits == _NAN or not _ends_cell(text[at], delimiter):
                    at, end = _copy_cell(text, start, delimiter, others, other_bytes)
                    if not (kept and _repeats(others, latest, other_bytes)):
                        latest, other_bytes, kept = other_bytes, end, kept + 1
                    places[unread, 0], places[unread, 1] = cell, kept - 1
                    unread += _ONE
                if place == last:
                    at = _past_padding(text, at, delimiter)
                if text[at] != separator and (separator != _BLANK or text[at] == _NEWLINE):
                    return False, 0, 0, 0
            at += _ONE
            if numeric[place]:
                columns[cell] = bits
                cell += rows
    return True, int(np.int64(word_bytes)), int(np.int64(other_bytes)), int(np.int64(unread))


def parse_rows(
    text: np.ndarray,
    delimiter: int,
    numeric: Sequence[bool],
    columns: np.ndarray,
    other_numbers: Callable[[list[bytes]], np.ndarray],
) -> bytes:
    """Fill `columns`, which has a row for each `numeric` column, from as many lines, which all end with a newline.

    Gives the words, each with a newline. `other_numbers` gets the cells that are left, but for those that repeat the
    one before. Raises ValueError.
    """
    words, others = np.empty(0 if all(numeric) else len(text), np.uint8), np.empty(len(text), np.uint8)
    flat, places = columns.reshape(-1), np.empty((columns.size, 2), np.intp)
    sound, word_bytes, other_bytes, unread = _fill(
        text, columns.shape[1], delimiter, np.array(numeric, bool), flat.view(np.uint64), words, others, places
    )
    if not sound:
        raise ValueError("the lines differ in width")
    if unread:
        flat[places[:unread, 0]] = other_numbers(others[:other_bytes].tobytes().split(b"\n")[:-1])[places[:unread, 1]]
    return words[:word_bytes].tobytes()
