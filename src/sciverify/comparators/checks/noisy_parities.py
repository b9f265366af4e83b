"""Finding short parities that noise keeps from being constant. The two halves of one still agree in most shots."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np

from sciverify.comparators.checks.bit_counts import count_parities, mixed

_MOST_HALVES = 1 << 15  # of each size
_TRIES = 128
_MOST_COUNTED = 1 << 13
_REPEAT_NOISE = 0.15
# Standard errors from an even split: in the first 128 shots, which is quick to see, and then in all.
_SIGMAS_AT_A_GLANCE, _SIGMAS = 4, 7


def noisy_parities(bits: np.ndarray) -> Iterator[list[int]]:
    """Independent sets of columns whose sum is mostly even or mostly odd. `bits` has a row for each shot."""
    places = np.arange(bits.shape[1])[-_MOST_HALVES:]
    repeats = {pair[0]: pair for pair in reversed(list(_lopsided_sums(bits, places, 1)))}  # the best later partner
    yield from repeats.values()
    # Of the repeats of one measurement, the last stands for all.
    differ = {first: np.mean(bits[:, first] ^ bits[:, later]) for first, later in repeats.values()}
    places = np.setdiff1d(places, [first for first, rate in differ.items() if min(rate, 1 - rate) < _REPEAT_NOISE])
    basis: dict[int, int] = {}
    for parity in chain(_lopsided_sums(bits, places, 2), _lopsided_sums(bits, places, 3)):
        vector = sum(1 << (bits.shape[1] - place) for place in parity)
        while vector.bit_length() in basis:
            vector ^= basis[vector.bit_length()]
        if vector:
            basis[vector.bit_length()] = vector
            yield parity


def _lopsided_sums(bits: np.ndarray, places: np.ndarray, size: int) -> Iterator[list[int]]:
    """Those of two halves, each of `size` of these columns or one fewer. The least noisy come first.

    Each try sorts the halves by their values in a few shots. If noise has spared those, two that belong together meet.
    """
    shots, width = len(bits), len(places)
    if width <= size or shots < _SIGMAS**2:
        return
    padded = np.pad(bits[:, places], ((0, -shots % 64), (0, 1)))  # the last column fills up the shorter halves
    columns = np.ascontiguousarray(np.packbits(padded, axis=0).T).view(np.uint64)
    halves = np.hstack([_close_subsets(width, own, size) for own in range(max(size - 1, 1), size + 1)])
    length, glanced = min(halves.shape[1].bit_length(), 16), min(shots, 128)
    glances = [np.bitwise_xor.reduce(words[halves]) for words in columns.T[:2]]
    powers, met = 1 << np.arange(length, dtype=np.uint16), []
    tries = mixed(np.arange(_TRIES * (length + 1), dtype=np.uint64)).reshape(_TRIES, -1) % shots
    for some in np.array_split(tries, min(-(-_TRIES * halves.shape[1] // _MOST_HALVES), _TRIES)):
        keys = powers @ (padded[some[:, 1:]] ^ padded[some[:, :1]])
        orders = np.bitwise_xor.reduce(keys.take(halves, axis=1), axis=1).argsort(kind="stable")
        odd = sum(np.bitwise_count(own[:, 1:] ^ own[:, :-1]) for own in (words.take(orders) for words in glances))
        close = np.abs(odd - np.float32(glanced / 2)) >= _SIGMAS_AT_A_GLANCE * math.sqrt(glanced) / 2
        rows, neighbours = np.divmod(np.flatnonzero(close), close.shape[1])
        counted = np.arange(len(rows)) - np.searchsorted(rows, rows) < _MOST_COUNTED  # in each try
        met.append(orders[rows[counted], np.add.outer([0, 1], neighbours[counted])])
    pairs = np.hstack(met)
    names = np.bitwise_xor.reduce(mixed(np.arange(1, width + 2, dtype=np.uint64))[halves] * (halves < width))
    chosen = np.unique(names[pairs[0]] ^ names[pairs[1]], return_index=True)[1][: max(_MOST_COUNTED, 4 * width)]
    sums = np.vstack([halves[:, side] for side in pairs[:, chosen]])
    leans = np.abs(2 * count_parities(columns, list(sums)) - shots)
    lopsided = np.argsort(-leans, kind="stable")[: (leans >= _SIGMAS * math.sqrt(shots)).sum()]
    for own in np.append(places, -1)[sums.T[lopsided]].tolist():
        yield sorted(place for place in own if own.count(place) == 1 and place >= 0)


def _close_subsets(width: int, size: int, rows: int) -> np.ndarray:
    """A column for each subset of this size, filled up with `width`. Of too many, those that span the least."""

    def within(span: int) -> int:
        return math.comb(span, size) + (width - span) * math.comb(span - 1, size - 1)

    span = bisect_right(range(1, width + 1), _MOST_HALVES, key=within)
    shapes = np.array([(0, *later) for later in combinations(range(1, span), size - 1)])
    subsets = (np.arange(width)[:, None, None] + shapes).reshape(-1, size)
    return np.pad(subsets[subsets[:, -1] < width].T, ((0, rows - size), (0, 0)), constant_values=width)
