"""How often each statistical check fails a correct run, and how often it catches a change.

python benchmarks/false_rejects.py [--seeds N] [--only PART]...
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

import numpy as np
import stim
from scipy.stats import binom

import sciverify as sv
from sciverify.comparators.checks.bit_parities import circuit_parities
from sciverify.comparators.checks.ensembles import Ensemble
from sciverify.comparators.checks.model_rates import model_rates
from sciverify.comparators.checks.shots import ShotTests
from sciverify.data.field import Field
from sciverify.data.statistics import Statistic
from sciverify.readers.stim.models import parse

OBSERVABLE, DEFAULT = 0.05, 1e-6
SEEDS = count(1)


def surface_code(distance: int, rounds: int, noise: float) -> stim.Circuit:
    kinds = ("after_clifford_depolarization", "before_measure_flip_probability", "after_reset_flip_probability")
    kinds += ("before_round_data_depolarization",)
    return stim.Circuit.generated(
        "surface_code:rotated_memory_z", distance=distance, rounds=rounds, **dict.fromkeys(kinds, noise)
    )


def sample(circuit: stim.Circuit, shots: int) -> np.ndarray:
    sampler = circuit.compile_detector_sampler(seed=next(SEEDS))
    return sampler.sample(shots, append_observables=True, bit_packed=True)


def shot_trial(circuit: stim.Circuit, shots: int, alpha: float, model: bool = False) -> Callable[..., list[Statistic]]:
    """Each call draws a fresh reference, and tests the shots that it is given or fresh ones."""
    width, rates = circuit.num_detectors + circuit.num_observables, None
    if model:
        with tempfile.TemporaryDirectory() as folder:
            circuit.detector_error_model().to_file(path := f"{folder}/model.dem")
            rates = model_rates(parse(path), width)

    def trial(candidate: np.ndarray | None = None) -> list[Statistic]:
        tests = ShotTests(Field.of(sample(circuit, shots)), {"width": width}, rates)
        return tests.run(
            tests.count(Field.of(sample(circuit, shots) if candidate is None else candidate), shots), alpha
        )

    return trial


def measurement_trial(circuit: stim.Circuit, shots: int, beside: bool) -> Callable[[], list[Statistic]]:
    """Raw measurements, with or without their circuit beside them."""
    width, sampler = circuit.num_measurements, circuit.compile_sampler(seed=next(SEEDS))
    with tempfile.TemporaryDirectory() as folder:
        circuit.to_file(path := f"{folder}/circuit.stim")
        known = circuit_parities(path, width) if beside else []

    def trial() -> list[Statistic]:
        ours, theirs = (Field.of(sampler.sample(shots, bit_packed=True)) for _ in range(2))
        tests = ShotTests(ours, {"width": width}, known=known)
        return tests.run(tests.count(theirs, shots), OBSERVABLE)

    return trial


def rule_trial(draw: Callable[[], object], **rule: object) -> Callable[[], list[Statistic]]:
    rubric = {"version": 1, "false_reject_rate": OBSERVABLE, "rule": [{"match": "*", **rule}]}
    return lambda: [one for finding in sv.compare(draw(), draw(), rubric=rubric).findings for one in finding.statistics]


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(heading)} |\n|{' --- |' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def rejections(trial: Callable[[], Sequence[Statistic]], seeds: int, frames: int = 1) -> dict[str, str]:
    """For each test and for any, the share of trials that it rejects. Stops if that is more than chance allows."""
    rejected: Counter[str] = Counter()
    allowed = {}
    for _ in range(seeds):
        statistics = trial()
        allowed |= {one.name: one.threshold * (1 if "all rows" in one.name else frames) for one in statistics}
        rejected.update(one.name for one in statistics if not one.passed)
        rejected["any"] += not all(one.passed for one in statistics)
    allowed["any"] = OBSERVABLE
    for name, rate in allowed.items():
        assert binom.sf(rejected[name] - 1, seeds, rate) > 1e-4, f"{name}: {rejected[name]} of {seeds}, at {rate}"
    return {name: f"{rejected[name] / seeds:.2%}" for name in allowed}


def shots_false_rejects(seeds: int) -> None:
    small, wide = surface_code(3, 3, 0.005), surface_code(5, 6, 0.002)
    trials: dict[str, Callable[[int], Callable[[], list[Statistic]]]] = {
        "25 bits": lambda shots: shot_trial(small, shots, OBSERVABLE),
        "25 bits, model": lambda shots: shot_trial(small, shots, OBSERVABLE, model=True),
        "145 bits, chosen pairs": lambda shots: shot_trial(wide, shots, OBSERVABLE),
        "33 measurements": lambda shots: measurement_trial(small, shots, beside=False),
        "33 measurements, circuit": lambda shots: measurement_trial(small, shots, beside=True),
        "145 measurements": lambda shots: measurement_trial(surface_code(5, 5, 0.005), shots, beside=False),
    }
    tests = ("bits", "pairs", "the number of ones in a shot", "heavy shots", "repeats", "parities", "any")

    def rows() -> Iterator[list[object]]:
        yield ["stated", "", "1.25%", "1.25%", "0.625%", "0.625%", "0.3125%", "0.625%", "5%"]
        for name, trial in trials.items():
            for shots in (100, 20_000):
                found = rejections(trial(shots), seeds)
                yield [name, f"{shots:,}", *(found.get(test, "-") for test in tests)]

    table(["Surface code", "Shots", "Bits", "Pairs", "Mean ones", "Heavy shots", "Repeats", "Parities", "Any"], rows())


def others_false_rejects(seeds: int) -> None:
    random = np.random.default_rng(0)

    def rows() -> Iterator[list[object]]:
        for size in (100, 20_000):

            def counts(size: int = size) -> dict[str, int]:
                return {"shots": size, "errors": random.binomial(size, 0.05)}

            def normal(size: int = size) -> np.ndarray:
                return random.normal(size=size)

            def three_samples(size: int = size) -> dict[str, np.ndarray]:
                return {name: random.random((size, 12)) < 0.15 for name in "abc"}

            def columns(size: int = size) -> np.ndarray:
                return random.normal(size=(size, 3)) * [1, 2, 3]

            def plane() -> np.ndarray:
                return np.histogram2d(normal(), normal(), 16, [(-3, 3)] * 2)[0]

            def line() -> np.ndarray:
                return np.histogram(normal(), 30, (-3, 3))[0]

            def history(row: Callable[[], np.ndarray]) -> Callable[[], dict[str, np.ndarray]]:
                return lambda: {"t": np.arange(3.0), "u": np.array([row() for _ in range(3)])}

            def lasting() -> np.ndarray:
                return normal() + np.array([normal() for _ in range(3)]) / 2

            for check, trial in {
                "shots": rule_trial(three_samples, check="shots"),
                "error_rate": rule_trial(counts, check="error_rate"),
                "distribution": rule_trial(normal, check="distribution", effect=0),
                "histogram": rule_trial(line, check="histogram", effect=0),
            }.items():
                yield [f"`{check}`", f"{size:,}", rejections(trial, seeds)["any"]]
            for check, shape, draw, frames in (
                ("distribution", "3 columns", columns, 1),
                ("distribution", "a history of 3 rows", history(normal), 3),
                ("distribution", "3 rows with a correlation of 0.8", lambda: {"t": np.arange(3.0), "u": lasting()}, 3),
                ("histogram", "16 x 16 bins", plane, 1),
                ("histogram", "a history of 3 rows", history(line), 3),
            ):
                trial = rule_trial(draw, check=check, effect=0)
                yield [f"`{check}`, {shape}", f"{size:,}", rejections(trial, seeds, frames)["any"]]

    table(["Check", "Samples", "Rejected, at a stated 5%"], rows())


def shots_power(seeds: int) -> None:
    circuit, repeats = surface_code(3, 3, 0.005), max(seeds // 20, 1)
    random = np.random.default_rng(0)

    def noisier(factor: float) -> Callable[[int], np.ndarray]:
        changed = surface_code(3, 3, 0.005 * factor)
        return lambda shots: sample(changed, shots)

    def one_bit(gain: float) -> Callable[[int], np.ndarray]:
        def draw(shots: int) -> np.ndarray:
            packed = sample(circuit, shots)
            packed[:, 0] |= random.random(shots) < gain / (1 - (packed[:, 0] & 1).mean())
            return packed

        return draw

    def repeated(share: float) -> Callable[[int], np.ndarray]:
        return lambda shots: np.resize(sample(circuit, shots - int(shots * share)), (shots, 4))

    changes = {f"noise x {factor}": noisier(factor) for factor in (1.02, 1.05, 1.1, 1.25, 1.5, 2, 4)}
    changes |= {f"one bit's rate + {gain}": one_bit(gain) for gain in (0.005, 0.01, 0.02, 0.08, 0.45)}
    changes |= {f"{share:.0%} of shots repeated": repeated(share) for share in (0.05, 0.2, 0.5)}
    columns = {"100 shots": (100, False), "2,000": (2000, False), "20,000": (20_000, False)}
    columns["20,000, model"] = (20_000, True)
    trials = [(shots, shot_trial(circuit, shots, DEFAULT, model)) for shots, model in columns.values()]

    def rows() -> Iterator[list[object]]:
        for name, draw in changes.items():
            caught = [
                [not all(one.passed for one in trial(draw(shots))) for _ in range(repeats)] for shots, trial in trials
            ]
            yield [name, *(f"{np.mean(column):.0%}" for column in caught)]
        reported = [trial() for _, trial in trials]
        yield ["reported as detectable: a bit's rate", *(f"+ {tests[0].detectable:.2g}" for tests in reported)]
        means = [tests[2] for tests in reported]
        yield ["reported as detectable: mean ones", *(f"x {1 + one.detectable / one.reference:.3g}" for one in means)]

    table(["Change", *columns], rows())


def parities_power(_seeds: int) -> None:
    """Raw measurements with no circuit. An X before the last ones flips that bit in every shot."""

    def row(distance: int, rounds: int, noise: float, shots: int) -> list[object]:
        sampler = (circuit := surface_code(distance, rounds, noise)).compile_sampler(seed=distance)
        width, theirs = circuit.num_measurements, sampler.sample(shots)
        tests = ShotTests(Field.of(sampler.sample(shots, bit_packed=True)), {"width": width})

        def caught(bits: Sequence[int]) -> bool:
            flipped = np.packbits(theirs ^ np.isin(np.arange(width), bits), axis=1, bitorder="little")
            return not all(one.passed for one in tests.run(tests.count(Field.of(flipped), shots), DEFAULT))

        assert not caught([])
        data = range(width - distance**2, width)
        share = np.mean([caught([bit]) for bit in data])
        return [distance, rounds, noise, f"{shots:,}", f"{share:.0%}", "yes" if caught(data[::distance]) else "no"]

    codes = [(3, 3, 0.02, 5000), (5, 5, 0.001, 200), (5, 5, 0.005, 5000), (7, 3, 0.02, 5000), (7, 7, 0.001, 5000)]
    codes += [(7, 21, 0.005, 5000), (11, 11, 0.005, 5000), (15, 15, 0.002, 5000)]
    heading = ["Distance", "Rounds", "Noise", "Shots", "X on one data qubit: caught", "Logical X: caught"]
    table(heading, (row(*code) for code in codes))


def lorenz_96(runs: int, forcing: float, seed: int) -> np.ndarray:
    """The mean and the spread of 40 variables over 40 time units, for starts that differ by 1e-10."""

    def slope(x: np.ndarray) -> np.ndarray:
        return (np.roll(x, -1, 1) - np.roll(x, 2, 1)) * np.roll(x, 1, 1) - x + forcing

    state = 8 + np.sin(np.arange(40.0) ** 2) + 1e-10 * np.random.default_rng(seed).normal(size=(runs, 40))
    moments, step = np.zeros((2, runs)), 0.05
    for number in range(1200):
        first = slope(state)
        second = slope(state + step / 2 * first)
        third = slope(state + step / 2 * second)
        state = state + step / 6 * (first + 2 * second + 2 * third + slope(state + step * third))
        if number >= 400:
            moments += np.array([state.mean(1), (state**2).mean(1)]) / 800
    return np.column_stack([moments[0], np.sqrt(moments[1] - moments[0] ** 2)])


def ensembles(seeds: int) -> None:
    """Each trial draws its members and its candidate from one pool of runs."""
    pool, random = lorenz_96(seeds + 100, 8, 0), np.random.default_rng(1)
    changed = {forcing: lorenz_96(max(seeds // 20, 1), forcing, 1) for forcing in (8.1, 8.25, 8.5, 9)}

    def trial(members: int, alpha: float, run: np.ndarray | None = None) -> list[Statistic]:
        drawn = random.choice(pool, members + 1, replace=False)
        ensemble, run = Ensemble(drawn[1:], np.full(2, 1e-8)), drawn[0] if run is None else run
        return ensemble.each(["mean", "spread"], run, alpha) + ensemble.together(run, alpha)

    def row(members: int) -> list[object]:
        caught = [
            [not all(one.passed for one in trial(members, DEFAULT, run)) for run in runs] for runs in changed.values()
        ]
        return [
            members,
            rejections(lambda: trial(members, OBSERVABLE), seeds)["any"],
            *(f"{np.mean(one):.0%}" for one in caught),
        ]

    heading = ["Members", "Forcing 8: rejected, at a stated 5%", *(f"{forcing}: caught" for forcing in changed)]
    table(heading, map(row, (10, 30, 100)))


PARTS = {"shots": shots_false_rejects, "others": others_false_rejects, "power": shots_power}
PARTS |= {"parities": parities_power, "ensembles": ensembles}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4000, help="trials for each rate; a twentieth for each power")
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part")
    args = parser.parse_args()
    for part in args.only or PARTS:
        PARTS[part](args.seeds)
