"""Which parities of several bits to watch. One can be fixed though all its bits, and all their pairs, look random."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sciverify.comparators.checks.bit_counts import count_parities, first_columns
from sciverify.comparators.checks.noisy_parities import noisy_parities
from sciverify.data.field import Field

_SCOUTED_SHOTS, _SCOUTED_BYTES = 2048, 8 << 20
_SPARE_SHOTS = 32  # each halves the chance that a parity is constant by luck
_MOST_INDEPENDENT = 1024
_ATTEMPTS = 8

Parity = tuple[int, ...]


class Parities(NamedTuple):
    """`layers` has the first bit of each parity, then the second of those that have one, and so on.

    They were chosen on the reference's first `spent` shots, of which `seen` were odd. The test leaves those out.
    """

    bits: Sequence[Parity] = ()
    layers: Sequence[np.ndarray] = ()
    spent: int = 0
    seen: np.ndarray | int = 0


def choose_parities(reference: Field, width: int, known: Iterable[Parity] = ()) -> Parities:
    """The known ones; and among the bits that look like coin flips, those that are constant, or short and nearly so."""
    shots = min(reference.shape[0] // 2, _SCOUTED_SHOTS, max(_SCOUTED_BYTES // reference.shape[1], 64))
    if not shots:
        return Parities()
    columns = first_columns(reference, shots, width)
    coins = np.flatnonzero(np.abs(np.bitwise_count(columns).sum(axis=1) / shots - 0.5) <= 0.25).tolist()
    flips = _in_shot_order(columns[coins])[:shots]
    numbers = [int.from_bytes(own.tobytes(), "little") for own in np.packbits(flips, axis=0, bitorder="little").T]
    found = {*known, *(tuple(coins[place] for place in places) for places in noisy_parities(flips))}
    # One noisy shot hides a parity, so each attempt takes as few as it can.
    size = min(min(len(coins), _MOST_INDEPENDENT) + _SPARE_SHOTS, shots)
    for start in range(0, shots - size + 1, size)[:_ATTEMPTS]:
        some = [(number >> start) & ((1 << size) - 1) for number in numbers]
        found.update(tuple(coins[place] for place in places) for places in _constant_sums(some, size))
    bits = sorted((parity for parity in found if len(parity) > 1), key=lambda parity: (-len(parity), parity))
    layers: list[list[int]] = [[] for _ in range(len(bits[0]) if bits else 0)]
    for parity in bits:
        for layer, bit in zip(layers, parity, strict=False):
            layer.append(bit)
    arrays = [np.array(layer) for layer in layers]
    return Parities(bits, arrays, shots, count_parities(columns, arrays))


def circuit_parities(path: str, width: int) -> list[Parity]:
    """The measurements of each detector and observable, if the circuit makes so many. Raises ValueError or OSError."""
    import stim

    from sciverify.readers.stim.programs import MAX_WORDS, parse_with, read_program

    circuit = parse_with(stim.Circuit, read_program(path, MAX_WORDS)[0])
    if circuit.num_measurements != width:
        return []
    made = 0
    records: dict[tuple[str, float], set[int]] = {}
    for number, step in enumerate(circuit.flattened()):
        made += step.num_measurements
        if step.name in ("DETECTOR", "OBSERVABLE_INCLUDE"):
            own = records.setdefault(
                (step.name, number if step.name == "DETECTOR" else step.gate_args_copy()[0]), set()
            )
            for target in step.targets_copy():
                if target.is_measurement_record_target and made + target.value >= 0:
                    own ^= {made + target.value}
    return [tuple(sorted(own)) for own in records.values()]


def _in_shot_order(columns: np.ndarray) -> np.ndarray:
    """A row of bits for each shot, with the padding last. A column deals the shots out among its words."""
    bits = np.unpackbits(columns.view(np.uint8), bitorder="little").reshape(*columns.shape, 64)
    return bits.T.reshape(64 * columns.shape[1], len(columns))


def _constant_sums(columns: list[int], shots: int) -> Iterator[list[int]]:
    """Gaussian elimination over GF(2): the places of columns whose sum is the same in all shots.

    Once the shots can tell no more columns apart, it starts again from the middle of those that it has seen.

    Example:
        >>> list(_constant_sums([0b00110101, 0b01010011, 0b00001111, 0b10011001], 8))
        [[0, 1, 3]]
    """
    most, start = max(shots - min(_SPARE_SHOTS, shots // 4), 2), 0
    mask = (1 << shots) - 1
    while True:
        # Above the shots' bits, each vector records which of the independent columns it is the sum of.
        basis = {1: mask}
        places: list[int] = []
        for place in range(start, len(columns)):
            vector = columns[place]
            while (lowest := (vector & -vector).bit_length()) in basis:
                vector ^= basis[lowest]
            if vector & mask:
                basis[lowest] = vector | 1 << (shots + len(places))
                places.append(place)
                if len(places) > most:
                    break
            else:
                digits = bin(vector >> shots)[:1:-1]
                yield [*(own for own, digit in zip(places, digits, strict=False) if digit == "1"), place]
        else:
            return
        start = places[len(places) // 2]
