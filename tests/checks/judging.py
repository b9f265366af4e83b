"""Shorthands for the tests of checks."""

import numpy as np
import pytest
import stim
from core.building import field, frame, history, refusal, run
from scipy import stats

import sciverify as sv
from sciverify.comparators.checks.exact import Counts
from sciverify.data.field import Field, Role
from sciverify.data.run import Entry, Frame, Run, Series


def judge(candidate, reference, *rules, top=None, **rule):
    """Compare under these rules, then under one more for every field unless it has its own `match`."""
    last = [{"match": "*", **rule}] if rule else []
    return sv.compare(candidate, reference, rubric={"version": 1, "rule": [*rules, *last], **(top or {})})


def frames(times, arrays, **more):
    """A run with a frame for each time."""
    entries = {}
    for key, (time, array) in enumerate(zip(times, arrays, strict=False)):
        frame = Frame({"time": Field.of(float(time), role=Role.TIME), "u": Field.of(array), **more})
        entries[key] = Entry((), lambda frame=frame: frame)
    return Run({"out": Series("out", "arrays", entries)})


def measured(comparison):
    return {one.name: one for finding in comparison.findings for one in finding.statistics}


def table(times, values, damage=None):
    rows = np.arange(len(times))
    fields = {"t": history(rows, times, role=Role.TIME), "u": field(values, rows=rows)}
    return run({None: frame(fields)._replace(damage=damage)})


def ramp(times):
    return table(times, np.array(times, float))


def figures(*runs, **rule):
    return {
        name: pytest.approx((one.candidate, one.reference, one.bound))
        for name, one in measured(judge(*runs, **rule)).items()
    }


def faults(*runs, **rule):
    return [(one.outcome, one.message, one.frames) for one in judge(*runs, **rule).failures]


def problem(reference, **rule):
    return refusal(judge, reference, reference, **rule).partition(": ")[2]


def near(expected):
    return pytest.approx(expected, rel=1e-7, abs=0)


def counts(events, trials):
    return Counts(np.array(events), trials)


def fisher(hits, trials, others, other_trials):
    law = stats.hypergeom(trials + other_trials, hits + others, trials)
    return min(2 * min(law.cdf(hits), law.sf(hits - 1)), 1)


def packed(bits):
    return field(np.packbits(np.array(bits, bool), axis=1, bitorder="little"))


def cause(*arguments, **rule):
    (finding,) = judge(*arguments, **rule).failures
    return f"{finding.outcome}: {finding.message}"


def lorenz_96(runs, forcing, seed, steps=800):
    """Runs by time and variable, from starts that differ by 1e-10."""

    def slope(x):
        return (np.roll(x, -1, 1) - np.roll(x, 2, 1)) * np.roll(x, 1, 1) - x + forcing

    states = [8 + np.sin(np.arange(40.0) ** 2) + 1e-10 * np.random.default_rng(seed).normal(size=(runs, 40))]
    for _ in range(steps):
        first = slope(state := states[-1])
        second = slope(state + 0.025 * first)
        third = slope(state + 0.025 * second)
        states.append(state + 0.05 / 6 * (first + 2 * second + 2 * third + slope(state + 0.05 * third)))
    return 0.2 * np.arange(steps // 4 + 1), np.stack(states[::4], axis=1)


def surface_code(distance=3, rounds=3, noise=0.005):
    kinds = ("after_clifford_depolarization", "before_measure_flip_probability", "after_reset_flip_probability")
    return stim.Circuit.generated(
        "surface_code:rotated_memory_z", distance=distance, rounds=rounds, **dict.fromkeys(kinds, noise)
    )


def sample(circuit, shots, seed):
    return circuit.compile_detector_sampler(seed=seed).sample(shots, append_observables=True)


def write_shots(folder, bits, circuit=None, format="b8"):
    folder.mkdir(parents=True)
    if circuit is not None:
        circuit.detector_error_model().to_file(folder / "shots.dem")
    path = folder / f"shots.{format}"
    stim.write_shot_data_file(data=bits, path=str(path), format=format, num_measurements=bits.shape[1])
    return path


def sinter(folder, *tasks):
    folder.mkdir(parents=True)
    rows = [f"{shots},{errors},{discards},1.0,matching,id{n},{n}," for n, (shots, errors, discards) in enumerate(tasks)]
    header = "shots,errors,discards,seconds,decoder,strong_id,json_metadata,custom_counts"
    (folder / "stats.csv").write_text("\n".join([header, *rows, ""]))
    return folder
