"""Stim's shots, models and circuits beside `stim`, and statistics beside `sinter`."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import stim
from harness import SCIVERIFY, Row, absent, expect, peak_memory, race, speedup

import sciverify as sv

FORMATS = ("b8", "01", "r8", "ptb64", "hits", "dets")
# The same job as the peers do. The default for shots, a statistical test, is timed in bench_statistics.py.
BIT_FOR_BIT = {"version": 1, "rule": [{"match": "shots", "check": "pointwise"}]}
# Enough for Stim to need about a second.
SHOTS = {"b8": 1 << 18, "ptb64": 1 << 18, "01": 1 << 16, "r8": 1 << 17, "hits": 1 << 16, "dets": 1 << 16}


def surface_code(distance: int, rounds: int) -> stim.Circuit:
    return stim.Circuit.generated(
        "surface_code:rotated_memory_z",
        distance=distance,
        rounds=rounds,
        after_clifford_depolarization=0.005,
        before_measure_flip_probability=0.005,
    )


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    sides = work / "candidate", work / "reference"
    for side in sides:
        side.mkdir()
    yield from shots(sides)
    yield from programs(sides)
    yield from statistics(sides)


def shots(sides: tuple[Path, Path]) -> Iterator[Row]:
    circuit = surface_code(7, 21)
    circuit.to_file(sides[1] / "circuit.stim")
    counts = {"num_detectors": circuit.num_detectors, "num_observables": circuit.num_observables}
    sample = circuit.compile_detector_sampler(seed=0).sample(1024, append_observables=True, bit_packed=True)
    for format in FORMATS:
        paths = [side / f"shots.{format}" for side in sides]
        stim.write_shot_data_file(data=sample, path=paths[0], format=format, **counts)
        small = paths[0].read_bytes()
        read = partial(stim.read_shot_data_file, format=format, bit_packed=True, **counts)
        jobs = {
            "sciverify": expect(partial(sv.compare, *paths, rubric=BIT_FOR_BIT)),
            "stim + array_equal": expect(lambda read=read, paths=paths: np.array_equal(*(read(path=p) for p in paths))),
        }
        for count, target in ((1024, None), (SHOTS[format], 2)):
            for path in paths:
                path.write_bytes(small * (count // 1024))
            job = f"Stim shots: {format}, {count:,} shots of 1,009 bits, {paths[0].stat().st_size / 1e6:.3g} MB"
            yield speedup(job, race(jobs, rounds=2), target)
        yield peak_memory(f"{job}, peak memory", SCIVERIFY, "compare", *paths, target_mb=250)
        for path in paths:
            path.unlink()


def merged_errors(path: Path) -> dict[frozenset, float]:
    """What a user of Stim writes to compare models by meaning; its own `approx_equals` goes line by line."""
    errors: dict[frozenset, float] = {}
    for instruction in stim.DetectorErrorModel.from_file(path).flattened():
        if instruction.type == "error":
            targets: frozenset = frozenset()
            for group in instruction.target_groups():
                targets ^= frozenset(group)
            chance, other = instruction.args_copy()[0], errors.get(targets, 0.0)
            errors[targets] = chance * (1 - other) + other * (1 - chance)
    return errors


def same_models(*paths: Path) -> bool:
    theirs, ours = map(merged_errors, paths)
    return theirs.keys() == ours.keys() and np.allclose([theirs[key] for key in ours], list(ours.values()))


def same_circuits(*paths: Path) -> bool:
    theirs, ours = (stim.Circuit.from_file(path).flattened() for path in paths)
    return theirs.approx_equals(ours, atol=1e-12)


def programs(sides: tuple[Path, Path]) -> Iterator[Row]:
    for distance, target in ((3, None), (13, 2)):
        circuit = surface_code(distance, distance)
        models, circuits = ([side / f"code.{suffix}" for side in sides] for suffix in ("dem", "stim"))
        circuit.detector_error_model(decompose_errors=True).to_file(models[0])
        circuit.detector_error_model().to_file(models[1])
        circuit.flattened().to_file(circuits[0])
        circuit.to_file(circuits[1])
        for kind, paths, name, peer in (
            ("Stim error model", models, "stim + merging + allclose", same_models),
            ("Stim circuit", circuits, "stim approx_equals", same_circuits),
        ):
            jobs = {"sciverify": expect(partial(sv.compare, *paths)), name: expect(partial(peer, *paths))}
            job, times = f"{kind} of a distance-{distance} surface code", race(jobs, rounds=3)
            # Stim parses circuits for us, and its comparison of them is all C++, so it sets the limit.
            yield speedup(job, times, target if paths is models else None)


def same_statistics(*paths: Path) -> bool:
    import sinter

    theirs, ours = (
        {task.strong_id: (task.shots, task.errors, task.discards) for task in sinter.read_stats_from_csv_files(path)}
        for path in paths
    )
    return theirs.keys() == ours.keys() and np.allclose([theirs[key] for key in ours], list(ours.values()))


def statistics(sides: tuple[Path, Path]) -> Iterator[Row]:
    paths = [side / "stats.csv" for side in sides]
    for rows, target in ((100, None), (50_000, 2)):
        lines = [f'1000,{n % 7},0,0.5,pymatching,{n % 20:064x},"{{""d"":{n % 20}}}",\n' for n in range(rows)]
        for path in paths:
            path.write_text(
                "shots,errors,discards,seconds,decoder,strong_id,json_metadata,custom_counts\n" + "".join(lines)
            )
        job, ours = f"sinter statistics, {rows:,} rows of 20 tasks", expect(partial(sv.compare, *paths))
        if find_spec("sinter") is None:
            ours()
            yield absent(job, "sinter")
        else:
            jobs = {"sciverify": ours, "sinter + allclose": expect(partial(same_statistics, *paths))}
            yield speedup(job, race(jobs, rounds=2), target)
