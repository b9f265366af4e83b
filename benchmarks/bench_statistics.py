"""Statistical comparison of shots, beside unpacking them with Stim and counting the same things in NumPy."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import stim
from harness import SCIVERIFY, Row, duration, expect, peak_memory, race, speedup

import sciverify as sv
from sciverify.comparators.checks.bit_counts import tally
from sciverify.comparators.checks.bit_pairs import choose_pairs


def write_shots(folder: Path, distance: int, rounds: int, shots: int, seed: int, noise: float = 0.001) -> Path:
    """Detection events of a surface code, beside their circuit."""
    kinds = ("after_clifford_depolarization", "before_measure_flip_probability", "after_reset_flip_probability")
    circuit = stim.Circuit.generated(
        "surface_code:rotated_memory_z", distance=distance, rounds=rounds, **dict.fromkeys(kinds, noise)
    )
    folder.mkdir()
    circuit.to_file(folder / "shots.stim")
    path = folder / "shots.b8"
    circuit.compile_detector_sampler(seed=seed).sample_write(
        shots, filepath=str(path), format="b8", append_observables=True
    )
    return path


def count_unpacked(path: Path, width: int, pairs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Bits, pairs, ones per shot and repeats. Blocks are transposed, since whole columns are far slower."""
    shots = stim.read_shot_data_file(path=str(path), format="b8", num_detectors=width)
    bits, both, weights = np.zeros(width, int), np.zeros(pairs.shape[1], int), np.zeros(width + 1, int)
    for start in range(0, len(shots), 250):
        block = shots[start : start + 250].view(np.uint8)
        columns = np.ascontiguousarray(block.T)
        bits += block.sum(axis=0, dtype=np.uint8)
        both += (columns[pairs[0]] & columns[pairs[1]]).sum(axis=1, dtype=np.uint8)
        weights += np.bincount(block.sum(axis=1, dtype=np.uint16), minlength=width + 1)
    packed = np.packbits(shots, axis=1)
    return bits, both, weights, np.unique(packed.view(f"V{packed.shape[1]}"), return_counts=True)[1]


def run(work: Path) -> Iterator[Row]:
    reference, candidate = (write_shots(work / f"wide-{seed}", 7, 21, 1_000_000, seed) for seed in (1, 2))
    series = sv.read(reference)["shots"]
    field, width = series.frame().fields["shots"], series.terms["width"]
    pairs = choose_pairs(field, width).bits
    job = f"1M shots of {width - 1:,} detectors, {pairs.shape[1]:,} pairs"
    counted = []

    def peer() -> None:
        counted[:] = [count_unpacked(path, width, pairs) for path in (reference, candidate)]

    times = race({"sciverify": expect(lambda: sv.compare(candidate, reference)), "Stim and NumPy": peer}, rounds=1)
    for ours, theirs in zip(tally(field, field.shape[0], width, pairs)[1:4], counted[0], strict=False):
        assert np.array_equal(ours, theirs)
    yield speedup(job, times, target=5)
    yield peak_memory(f"{job}: memory", SCIVERIFY, "compare", candidate, reference, target_mb=500)

    reference, candidate, noisy = (
        write_shots(work / f"widest-{seed}", 23, 23, 50_000, seed, noise)
        for seed, noise in ((1, 0.001), (2, 0.001), (3, 0.00101))
    )
    assert not sv.compare(noisy, reference).passed
    job = f"50,000 shots of {sv.read(reference)['shots'].terms['detectors']:,} detectors"
    times = race({"sciverify": expect(lambda: sv.compare(candidate, reference))}, rounds=1)
    yield Row(job, duration(times["sciverify"]), "")
    yield peak_memory(f"{job}: memory", SCIVERIFY, "compare", candidate, reference, target_mb=500)
