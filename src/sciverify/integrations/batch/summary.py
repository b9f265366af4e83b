"""Totals for each task and case."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sciverify.integrations.batch.episodes import UNREADABLE
from sciverify.integrations.batch.results import Result
from sciverify.reports.terminal import printable, table

_ERRORS_SHOWN = 5


@dataclass(slots=True)
class Tally:
    """`total` and `repair` are the sums of the rewards or scores, and of `reward_repair`, of the graded episodes."""

    graded: int = 0
    passed: int = 0
    errors: int = 0
    total: float = 0.0
    repair: float | None = None
    failures: Counter[str] = field(default_factory=Counter)
    cases: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))

    @property
    def mean(self) -> float | None:
        return self.total / self.graded if self.graded else None

    def count(self, score: float, passed: bool) -> None:
        self.graded, self.passed, self.total = self.graded + 1, self.passed + passed, self.total + score


class Summary:
    """The whole batch, with the `resumed` results of earlier runs. `tasks` goes by `Verifier`'s arguments as JSON."""

    def __init__(self) -> None:
        self.graded = self.errors = self.resumed = 0
        self.tasks: defaultdict[str, Tally] = defaultdict(Tally)
        self._first_errors: dict[str, None] = {}

    def add(self, task: str, result: Result) -> None:
        tally = self.tasks[task]
        if "error" in result:
            self.errors, tally.errors = self.errors + 1, tally.errors + 1
            if len(self._first_errors) < _ERRORS_SHOWN:
                self._first_errors[str(result["error"])] = None
            return
        self.graded += 1
        rewards = result["rewards"]
        tally.count(rewards["reward"], bool(rewards.get("equivalence_pass")))
        if "reward_repair" in rewards:
            tally.repair = (tally.repair or 0.0) + rewards["reward_repair"]
        for name, case in result.get("cases", {}).items():
            tally.cases[name].count(case["score"], case["outcome"] == "passed")
            if case["outcome"] != "passed":
                tally.cases[name].failures[case["outcome"]] += 1

    def __str__(self) -> str:
        rows = []
        for task, tally in sorted(self.tasks.items()):
            repair = "-" if tally.repair is None else f"{tally.repair / tally.graded:.3f}"
            rows.append([_name(task), "", *_figures(tally), repair, f"{tally.errors:,}"])
            for name, case in tally.cases.items():
                commonest = min(case.failures, key=lambda outcome: (-case.failures[outcome], outcome), default="")
                failure = commonest and f"{commonest.replace('_', ' ')} ({case.failures[commonest]:,})"
                rows.append([f"  {name}", failure, *_figures(case), "", ""])
        heading = ("task and case", "commonest failure", "graded", "passed", "reward", "repair", "errors")
        earlier = f" ({self.resumed:,} from an earlier run)" * bool(self.resumed)
        total = _counted(self.graded + self.errors, "episode")
        lines = [f"{total}{earlier}: {self.graded:,} graded, {_counted(self.errors, 'error')}"]
        lines += ["", *table(heading, rows, 2)] * bool(rows)
        if self.errors:
            lines += ["", "First errors:", *(f"  {printable(error)}" for error in self._first_errors)]
            lines += ["", "Mend the lines or their tasks, and run the batch again with --retry-errors."]
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _figures(tally: Tally) -> list[str]:
    return [f"{tally.graded:,}", f"{tally.passed:,}", "-" if tally.mean is None else f"{tally.mean:.3f}"]


def _name(task: str) -> str:
    if task == UNREADABLE:
        return "(lines that cannot be used)"
    here = os.getcwd() + os.sep
    settings = {key: str(value).removeprefix(here) for key, value in json.loads(task).items()}
    return " ".join([settings.pop("reference"), *(f"{key}={value}" for key, value in settings.items())])
