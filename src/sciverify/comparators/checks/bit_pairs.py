"""Which pairs of bits to watch. The candidate has no say in that."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sciverify.comparators.checks.bit_counts import count_pairs, first_columns
from sciverify.data.field import Field

ALL_PAIRS_UP_TO = 128
PARTNERS = 4
# Detectors come in order of time, and an error reaches into the next round at most.
_REACH = 1024
_LAST_BITS, _PARTNERS_OF_LAST = 4, 32
_SCOUTED_SHOTS, _SCOUTED_BYTES = 8192, 8 << 20
_BITS_AT_ONCE = 512


class Pairs(NamedTuple):
    """`bits` has a column for each pair. They were chosen on the reference's first `spent` shots, which held `seen`.

    The test leaves those shots out: a pair that was picked for being high in them would look too low elsewhere.
    """

    bits: np.ndarray
    spent: int = 0
    seen: np.ndarray | int = 0


def choose_pairs(reference: Field, width: int) -> Pairs:
    """All pairs of a narrow shot. Else neighbours, and each bit with those that it is most correlated with."""
    shots = min(reference.shape[0] // 4, _SCOUTED_SHOTS, max(_SCOUTED_BYTES // reference.shape[1], 64))
    if width <= ALL_PAIRS_UP_TO or not shots:
        return Pairs(with_neighbours([], width))
    columns = first_columns(reference, shots, width)
    rates = np.bitwise_count(columns).sum(axis=1) / shots
    found = []
    for start in range(0, width - 1, _BITS_AT_ONCE):
        bits = np.arange(start, min(start + _BITS_AT_ONCE, width - 1))
        others = np.arange(start + 1, min(bits[-1] + 1 + _REACH, width))
        scores = _correlations(columns, rates, shots, bits, others) * (others > bits[:, None])
        found.append(_strongest(scores, bits, others, PARTNERS))
    # Observables come last, and go with detectors of any round.
    last, every = np.arange(width - _LAST_BITS, width), np.arange(width)
    scores = _correlations(columns, rates, shots, last, every) * (every != last[:, None])
    pairs = with_neighbours([*found, _strongest(scores, last, every, _PARTNERS_OF_LAST)], width)
    return Pairs(pairs, shots, count_pairs(columns, pairs))


def with_neighbours(found: list[np.ndarray], width: int) -> np.ndarray:
    """These pairs and each bit with the next, once each; or all pairs, if the shot is narrow."""
    if width <= ALL_PAIRS_UP_TO:
        return np.array(np.triu_indices(width, 1))
    first, second = np.sort(np.hstack([*found, [np.arange(width - 1), np.arange(1, width)]]).astype(np.int64), axis=0)
    return np.array(np.divmod(np.unique(first * width + second), width))


def _correlations(
    columns: np.ndarray, rates: np.ndarray, shots: int, bits: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """How many standard errors each pair's count lies from that of independent bits."""
    both = np.empty((len(bits), len(others)), np.float32)
    block, ones = columns[others[0] : others[-1] + 1], np.ones(columns.shape[1], np.float32)
    for row, bit in enumerate(bits):
        both[row] = np.bitwise_count(block & columns[bit]).astype(np.float32) @ ones
    spreads = rates * (1 - rates)
    # The 1 keeps a single coincidence of two rare bits from counting as a correlation.
    return np.abs(both - shots * np.outer(rates[bits], rates[others])) / np.sqrt(
        shots * np.outer(spreads[bits], spreads[others]) + 1
    )


def _strongest(scores: np.ndarray, bits: np.ndarray, others: np.ndarray, count: int) -> np.ndarray:
    found = []
    for _ in range(count):
        best = np.arange(len(bits)), scores.argmax(axis=1)
        found.append(np.array([bits, others[best[1]]])[:, scores[best] > 0])
        scores[best] = 0
    return np.hstack(found)
