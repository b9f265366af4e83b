"""How well calibrated rubrics judge runs that they have not seen. Prints the tables of docs/calibrate.md.

python benchmarks/calibration_study.py CORPUS     # a folder with <simulator>/runs/<case>/truth.json
python benchmarks/calibration_study.py            # only the generated runs
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

import sciverify as sv
from sciverify.data.field import Field
from sciverify.data.run import Entry, Frame, Run, Series

Values = dict[str, np.ndarray]
"""Each quantity as (frame, cell)."""
RTOLS = (0.0, *(10.0**power for power in range(-14, -3)))
ATOLS = (0.0, *(10.0**power for power in range(-18, -5)))


@dataclass
class Score:
    """Verdicts on unseen runs. `right` is the largest error/bound of a correct one, `wrong` the least of a defect."""

    pairs: int = 0
    correct: int = 0
    accepted: int = 0
    defects: int = 0
    rejected: int = 0
    right: float = 0.0
    wrong: float = np.inf

    def add(self, reference: Any, seen: Sequence[Any], unseen: Iterable[Any], defects: Iterable[Any]) -> None:
        rubric = sv.calibrate(reference, accept=seen).rubric
        self.pairs += 1
        for run in unseen:
            result = sv.compare(run, reference, rubric=rubric, margins=True)
            self.correct, self.accepted = self.correct + 1, self.accepted + result.passed
            self.right = max(self.right, *(finding.error_over_bound or 0 for finding in result.findings))
        for run in defects:
            result = sv.compare(run, reference, rubric=rubric)
            self.defects, self.rejected = self.defects + 1, self.rejected + (not result.passed)
            self.wrong = min(self.wrong, max((one.error_over_bound or np.inf for one in result.failures), default=0))

    @property
    def perfect(self) -> bool:
        return (self.accepted, self.rejected) == (self.correct, self.defects)

    def cells(self) -> list[str]:
        counts = [str(self.pairs), f"{self.accepted} of {self.correct}", f"{self.rejected} of {self.defects}"]
        return [*counts, f"{self.right:.2g}", f"{self.wrong:.3g}"]


@dataclass
class Case:
    name: str
    reference: Run
    right: dict[str, Run]
    wrong: dict[str, Path]

    @classmethod
    def load(cls, folder: Path) -> Case:
        truth = json.loads((folder / "truth.json").read_text())["variants"]
        right = {name: sv.read(folder / name) for name, facts in truth.items() if facts["equivalent"]}
        wrong = {name: folder / name for name in truth if name not in right}
        return cls(f"{folder.parts[-3]}/{folder.name}", right.pop("reference"), right, wrong)

    def score(self) -> Score:
        """Calibrate on every pair of correct runs that differ from the reference, and judge all the other runs."""
        noisy = [
            name
            for name, run in self.right.items()
            if any(finding.max_error for finding in sv.compare(run, self.reference).findings)
        ]
        score = Score()
        for pair in combinations(noisy, 2):
            unseen = [run for name, run in self.right.items() if name not in pair]
            score.add(self.reference, [self.right[name] for name in pair], unseen, self.wrong.values())
        return score

    def verdicts_by_tolerance(self, run: Any) -> np.ndarray:
        """Whether the run passes under each pair of RTOLS and ATOLS. Looser ones accept more, so walk the border."""
        passed, column = np.zeros((len(RTOLS), len(ATOLS)), bool), len(ATOLS)
        for row, rtol in enumerate(RTOLS):
            while column and sv.compare(run, self.reference, rtol=rtol, atol=ATOLS[column - 1]):
                column -= 1
            passed[row, column:] = True
        return passed


def corpus_tables(corpus: Path) -> Iterator[str]:
    folders = [
        path.parent
        for name in ("athena", "mitgcm", "gkeyll")
        for path in sorted(corpus.glob(f"{name}/runs/*/truth.json"))
    ]
    cases = [Case.load(folder) for folder in folders]
    accepted, missed = (
        np.array([sum(map(case.verdicts_by_tolerance, getattr(case, side).values())) for case in cases])
        for side in ("right", "wrong")
    )
    right, wrong = (sum(len(getattr(case, side)) for case in cases) for side in ("right", "wrong"))
    choices = list(product(range(len(RTOLS)), range(len(ATOLS))))
    refused, passed = right - accepted.sum(0), missed.sum(0)
    safest = min(choices, key=lambda at: (passed[at], refused[at]))
    rows = [
        [case.name, *case.score().cells(), f"{ours[safest]} of {len(case.right)}"]
        for case, ours in zip(cases, accepted, strict=True)
    ]
    yield markdown(["Case", *HEADING, "Best single pair accepts"], rows)
    best = {
        "no wrong run passes": safest,
        "fewest mistakes": min(choices, key=lambda at: (passed[at] + refused[at], passed[at])),
        "no correct run fails": min(choices, key=lambda at: (refused[at], passed[at])),
    }
    rows = [
        [
            aim,
            f"{RTOLS[at[0]]:g}",
            f"{ATOLS[at[1]]:g}",
            f"{right - refused[at]} of {right}",
            f"{wrong - passed[at]} of {wrong}",
        ]
        for aim, at in best.items()
    ]
    yield markdown(["Best single pair for all cases", "rtol", "atol", "Correct accepted", "Wrong rejected"], rows)


def as_run(values: Mapping[str, np.ndarray]) -> Run:
    frames = [
        Frame({name: Field.of(one) for name, one in zip(values, row, strict=True)})
        for row in zip(*values.values(), strict=True)
    ]
    entries = {key: Entry((), lambda frame=frame: frame) for key, frame in enumerate(frames)}
    return Run({"state": Series("state", "arrays", entries)})


def simulate(dtype: type = np.float64, tolerance: float = 1e-14, relaxation: float = 1.0, rate: float = 1.0) -> Values:
    """A Brusselator on a ring. Its diffusion is implicit, and solved by damped Jacobi sweeps to a tolerance."""
    x = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    state = np.array([1 + 0.3 * np.sin(x), 2.5 + 0.5 * np.cos(2 * x)], dtype)
    diffusion, step, frames = np.array([[0.4], [1.1]], dtype), 0.02, [state]
    for number in range(1, 101):
        u, v = state
        reaction = rate * u * u * v
        source = state + step * np.array([1 - 3.5 * u + reaction, 2.5 * u - reaction])
        for _ in range(200):
            change = (source + diffusion * (np.roll(state, 1, 1) + np.roll(state, -1, 1))) / (1 + 2 * diffusion) - state
            state = state + relaxation * change
            if np.abs(change).max() < tolerance:
                break
        frames += [state] * (number % 20 == 0)
    u, v = np.moveaxis(np.array(frames), 1, 0)
    flux = np.roll(u, 1, 1) - u
    return {"u": u, "v": v * dtype(1e-12), "flux": flux, "energy": (u * u).mean(1), "net_flux": flux.sum(1)}


def with_added_noise(clean: Values, levels: Sequence[float], growth: float, rng: np.random.Generator) -> Values:
    """Each quantity gets noise at its own level, which grows by the factor `growth` over the run."""
    noisy, amplitude = {}, 10 ** rng.uniform(-0.3, 0.3)
    for (name, values), level in zip(clean.items(), levels, strict=False):
        envelope = np.geomspace(1 / growth, 1, len(values)).reshape(-1, *[1] * (values.ndim - 1))
        size = values if values.min() > 0 else np.abs(values).max()
        noisy[name] = values + amplitude * level * envelope * size * rng.standard_normal(values.shape)
    return clean | noisy


def generated_score(clean: Values, runs: Sequence[Values], score: Score) -> Score:
    """Calibrate on every pair of the runs. Each defect moves one quantity of a correct run by 1,000 times its noise."""
    changed, defects = simulate(rate=1.001), []
    for name in ("u", "v", "flux", "energy"):
        noise = np.median([np.abs(run[name] - clean[name]).max() for run in runs])
        one_cell = np.zeros(clean[name].shape)
        one_cell[-1:].flat[np.abs(clean[name][-1]).argmax()] = 1
        for shape in (changed[name] - clean[name], clean[name], one_cell):
            defects.append(as_run(runs[0] | {name: runs[0][name] + 1000 * noise * shape / np.abs(shape).max()}))
    right = [as_run(run) for run in runs]
    for pair in combinations(range(len(right)), 2):
        unseen = [run for number, run in enumerate(right) if number not in pair]
        score.add(as_run(clean), [right[number] for number in pair], unseen, defects)
    return score


def generated_scores(draws: int = 10) -> Iterator[tuple[str, list[Values], Score]]:
    clean, rng = simulate(), np.random.default_rng(0)
    relaxations = (1.0, 0.95, 0.9, 0.85, 0.8)
    solvers = {"single precision": [simulate(np.float32, 3e-7, relaxation) for relaxation in relaxations]}
    for tolerance in (1e-9, 1e-8, 1e-7, 1e-6):
        runs = [simulate(tolerance=tolerance * rng.uniform(0.5, 2), relaxation=one) for one in relaxations]
        solvers[f"solver stops at {tolerance:g}"] = runs
    for name, runs in solvers.items():
        yield name, runs, generated_score(clean, runs, Score())
    for name, growth in (("added, own level per quantity", 1), ("added, growing 10,000-fold", 1e4)):
        score, everything = Score(), []
        for _ in range(draws):
            levels = 10 ** rng.uniform(-7, -4, 4)
            runs = [with_added_noise(clean, levels, growth, rng) for _ in range(5)]
            generated_score(clean, runs, score)
            everything += runs
        yield name, everything, score


def generated_table() -> str:
    clean, rows = simulate(), []
    for name, runs, score in generated_scores():
        shares = [
            np.abs(run[one] - clean[one]).max() / np.abs(clean[one]).max()
            for run in runs
            for one in ("u", "v", "flux", "energy")
        ]
        rows.append([name, f"{min(shares):.0e} to {max(shares):.0e}", *score.cells()])
    return markdown(["Noise", "Share of the quantity's size", *HEADING], rows)


HEADING = ("Pairs", "Correct accepted", "Wrong rejected", "Worst correct", "Nearest wrong")


def markdown(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


if __name__ == "__main__":
    for table in corpus_tables(Path(sys.argv[1])) if sys.argv[1:] else ():
        print(table, flush=True)
    print(generated_table())
