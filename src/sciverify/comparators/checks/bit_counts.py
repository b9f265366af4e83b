"""Counting in packed shots, a block at a time, without ever unpacking a bit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.run import explain
from sciverify.data.sources import Read
from sciverify.data.threads import in_threads

_WORD = np.dtype("<u8")
_WORDS_IN_CACHE = 1 << 15
_BLOCK_BYTES, _BLOCK_SHOTS, _MAX_BLOCK_BYTES = 1 << 19, 4096, 1 << 23


class Tally(NamedTuple):
    """What was counted in so many shots.

    Attributes:
        bits, pairs: The shots in which each bit is 1, and in which both bits of each pair are.
        weights: The shots that have no ones, one, two and so on.
        hashes: One for each shot that is not empty, so that repeats can be found.
        parities: The shots in which each parity is odd.
    """

    shots: int
    bits: np.ndarray
    pairs: np.ndarray
    weights: np.ndarray
    hashes: np.ndarray
    parities: np.ndarray


def tally(
    field: Field, shots: int, width: int, pairs: np.ndarray, hashed: float = 1.0, layers: Sequence[np.ndarray] = ()
) -> Tally:
    """Count in the first shots of a field of packed bits. Only a share `hashed` of all possible hashes is kept."""
    row = field.shape[1]
    step = 64 * max(min(max(_BLOCK_BYTES // row, _BLOCK_SHOTS), _MAX_BLOCK_BYTES // row) // 64, 1)

    def count(starts: Sequence[int]) -> tuple[np.ndarray, ...]:
        bits, both, weights = (np.zeros(length, np.int64) for length in (width, pairs.shape[1], width + 1))
        hashes, odd = [np.empty(0, _WORD)], np.zeros(len(layers[0]) if layers else 0, np.int64)
        with _reading(field) as read:
            for start in starts:
                size = min(step, shots - start)
                words = _words(read(start * row, (start + size) * row).reshape(size, row))
                ones = _ones(words[:size])
                weights += np.bincount(ones, minlength=width + 1)
                own = _hashes(words[:size])
                hashes.append(own[(ones > 0) & (own <= np.uint64(int(hashed * 2**64) - 1))])
                columns = _transposed(words)[:width]
                bits += _ones(columns)
                both += count_pairs(columns, pairs)
                odd += count_parities(columns, layers)
        return bits, both, weights, np.concatenate(hashes), odd

    bits, both, weights, hashes, odd = zip(*in_threads(count, range(0, shots, step)), strict=True)
    return Tally(shots, np.sum(bits, 0), np.sum(both, 0), np.sum(weights, 0), np.concatenate(hashes), np.sum(odd, 0))


def first_columns(field: Field, shots: int, width: int) -> np.ndarray:
    """The first shots as a row of words for each bit."""
    return _transposed(first_words(field, shots))[:width]


class Placed(NamedTuple):
    """Some first shots.

    Attributes:
        hashes: One for each shot that is not empty, which depends on its row as well.
        grouped: Whether equal shots all lie together, as they do when sorted or written out from counts.
    """

    hashes: np.ndarray
    grouped: bool

    @classmethod
    def of(cls, field: Field, shots: int) -> Placed:
        words = first_words(field, shots)[:shots]
        own, rows = _hashes(words), np.flatnonzero(words.any(axis=1))
        grouped = np.count_nonzero(np.diff(own)) == np.count_nonzero(np.diff(np.sort(own)))
        return cls(mixed(own[rows] + rows.astype(_WORD)), bool(grouped))


def count_pairs(columns: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    counts, step = np.empty(pairs.shape[1], np.int64), max(_WORDS_IN_CACHE // columns.shape[1], 1)
    for start in range(0, len(counts), step):
        both, other = (columns.take(bits, axis=0) for bits in pairs[:, start : start + step])
        both &= other
        counts[start : start + step] = _ones(both)
    return counts


def count_parities(columns: np.ndarray, layers: Sequence[np.ndarray]) -> np.ndarray:
    """Each layer holds one more bit of each of the first so many parities."""
    counts, step = np.empty(len(layers[0]) if layers else 0, np.int64), max(_WORDS_IN_CACHE // columns.shape[1], 1)
    for start in range(0, len(counts), step):
        sums = columns.take(layers[0][start : start + step], axis=0)
        for layer in layers[1:]:
            if not len(bits := layer[start : start + step]):
                break
            sums[: len(bits)] ^= columns.take(bits, axis=0)
        counts[start : start + step] = _ones(sums)
    return counts


def _ones(words: np.ndarray) -> np.ndarray:
    """The number of ones in each row. Single precision is exact up to 2**24, and a product is quicker than a sum."""
    return (np.bitwise_count(words).astype(np.float32) @ np.ones(words.shape[1], np.float32)).astype(np.int64)


def first_words(field: Field, shots: int) -> np.ndarray:
    """A row for each of the first shots, then rows of zeros up to a multiple of 64."""
    with _reading(field) as read:
        return _words(read(0, shots * field.shape[1]).reshape(shots, -1))


@contextmanager
def _reading(field: Field) -> Iterator[Read]:
    try:
        with field.source.open() as read:
            yield read
    except (ValueError, OSError) as error:
        raise ReadError(explain(error)) from error


def _words(packed: np.ndarray) -> np.ndarray:
    """A copy, padded with zeros to whole words and to a multiple of 64 shots."""
    shots, row = packed.shape
    padded = np.zeros((-(-shots // 64) * 64, -(-row // 8) * 8), np.uint8)
    padded[:shots, :row] = packed
    return padded.view(_WORD)


def _transposed(words: np.ndarray) -> np.ndarray:
    """From a row for each shot to a row for each bit, by swapping ever smaller squares of bits. It spoils `words`."""
    for half in (32, 16, 8, 4, 2, 1):
        low, high = words.reshape(32 // half, 2, -1).swapaxes(0, 1)
        swapped = low >> np.uint64(half)
        swapped ^= high
        swapped &= np.uint64((2**64 - 1) // (2**half + 1))
        high ^= swapped
        swapped <<= np.uint64(half)
        low ^= swapped
    squares = words.reshape(64, -1, words.shape[1])
    return np.ascontiguousarray(squares.transpose(2, 0, 1)).reshape(-1, squares.shape[1])


def _hashes(words: np.ndarray) -> np.ndarray:
    factors = mixed(np.arange(1, words.shape[1] + 1, dtype=_WORD)) | np.uint64(1)
    return mixed((words ^ (words >> np.uint64(31))) @ factors)


def mixed(values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        values = (values ^ (values >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
    return values
