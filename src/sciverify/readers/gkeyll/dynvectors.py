"""A dynvector as a history, without the samples that a restart wrote again."""

from __future__ import annotations

import numpy as np

from sciverify.data.field import Field, Role
from sciverify.data.sources import InFile, InMemory, joined
from sciverify.readers.gkeyll.parser import Chunk, Dynvector
from sciverify.readers.gkeyll.quantities import MAX_SEPARATE_COMPONENTS, Quantity, split
from sciverify.readers.gkeyll.round_off import are_moments, energy_hints, largest, moment_hints

_VALUES_IN_MEMORY = 1 << 21


def history(stored: Dynvector, name: str) -> dict[str, Field]:
    kept: list[tuple[Chunk, np.ndarray]] = []
    for chunk in stored.chunks:
        if not chunk.samples:
            continue
        times = _read(chunk.times, 0, chunk.samples)
        if kept and times[0] < kept[-1][1][-1]:
            _rewind(kept, times[0])
        elif kept and chunk.samples == 1 and _repeats(chunk, times[0], *kept[-1], stored.components):
            continue
        kept.append((chunk, times))
    times = np.concatenate([np.empty(0), *(times for _, times in kept)])
    rows, sizes = np.arange(len(times)), [len(times) * stored.components for _, times in kept]
    source = joined([chunk.values for chunk, _ in kept], sizes) if kept else InMemory(np.empty(0, stored.dtype))
    whole = Field((len(rows), stored.components), stored.dtype, source, ("row", "component"), rows=rows)
    fields = {"time": Field.of(times, axes=("row",), rows=rows, role=Role.TIME)}
    fields |= _columns(whole, name) if 1 < stored.components <= MAX_SEPARATE_COMPONENTS else {name: whole}
    if superseded := sum(chunk.samples for chunk in stored.chunks) - len(rows):
        fields["superseded_samples"] = Field.of(superseded, role=Role.INFO)
    return fields


def _columns(whole: Field, name: str) -> dict[str, Field]:
    """Each column has its own units, and so its own scale. Their number must be the reference's."""
    count = whole.shape[-1]
    if whole.size <= _VALUES_IN_MEMORY:  # which spares each column a walk over all the chunks
        values = whole.stored()
        whole.source, whole.dtype = InMemory(values), values.dtype
    hints = [0.0] * count
    if are_moments(name):
        hints = moment_hints(name, largest(whole, count))
    elif count == 6 and name.endswith(("field-energy", "field_energy")):
        hints = energy_hints(largest(whole, count))
    fields = split(whole, (Quantity(f"component{number}", hint=hint) for number, hint in enumerate(hints)))
    return fields | {"components": Field.of(count, role=Role.GRID)}


def _rewind(kept: list[tuple[Chunk, np.ndarray]], restart: float) -> None:
    """Drop the samples from the time of a restart on."""
    while kept:
        chunk, times = kept.pop()
        if earlier := np.searchsorted(times, restart):
            kept.append((chunk, times[:earlier]))
            return


def _repeats(chunk: Chunk, time: float, before: Chunk, times: np.ndarray, components: int) -> bool:
    """Whether this is the opening sample of a run that went on from just where the last one stopped."""
    return time == times[-1] and np.array_equal(
        _read(chunk.values, 0, components), _read(before.values, (len(times) - 1) * components, components)
    )


def _read(source: InFile, start: int, count: int) -> np.ndarray:
    with source.open() as read:
        return read(start, start + count)
