"""Mutation-test the comparators, tolerances and scoring in a scratch copy of the project."""

from __future__ import annotations

import argparse
import compileall
import fcntl
import hashlib
import json
import os
import pickle
import random
import shutil
import sys
import tempfile
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import pytest
from mutants import Mutant, mutants_of
from trials import Baseline, Trials

CONFIG = tomllib.loads(Path(__file__).with_name("config.toml").read_text())
PROJECT = Path(__file__).resolve().parents[2]
TARGET = 0.9
_BEST_TESTS = 4
_LEAN = ("-qq", "--tb=no", "--no-summary", "--assert=plain", "--capture=sys")
_LEAN += ("-pno:cacheprovider", "-pno:logging", "-pno:faulthandler")
DETECTED = ("caught", "hung", "crashed")


class Campaign:
    def __init__(self, options: argparse.Namespace, package: Path, scratch: Path) -> None:
        self.options, self.package = options, package
        self.trials = Trials(package, scratch, CONFIG["compiled"])
        files = sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py"))
        self.groups = {file: group for file in files if (group := group_of(file))}
        self.log = options.work / "results.jsonl"
        self.results: dict[str, tuple[str, str | None]] = {}
        self.killers: dict[str, Counter[str]] = defaultdict(Counter)
        self.tried: dict[str, set[str]] = defaultdict(set)
        self.passed = False

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Failed("the tests cannot be collected")
        self.trials.items = {
            item.nodeid: item for item in session.items if not any(name in item.nodeid for name in CONFIG["too_slow"])
        }
        files = {item.path: item.path.read_bytes() for item in session.items}
        self.versions = {
            test: hashlib.sha256(test.encode() + files[item.path]).hexdigest()[:10]
            for test, item in self.trials.items.items()
        }
        self._measure()
        for line in self.log.read_text().splitlines() if self.log.exists() else ():
            self._enter(*json.loads(line))
        chosen = self._choose()
        verified: set[str] = set()
        waiting = (mutant for _, sample in chosen.values() for mutant in sample)
        for mutant in sorted(waiting, key=lambda mutant: mutant.key in self.results):
            if self.options.resume and self.results.get(mutant.key, ("",))[0] in DETECTED:
                continue
            if not self.options.resume:
                self.tried.pop(mutant.key, None)
            outcome, killer, tests = self._try(mutant, verified)
            record = mutant.key, outcome, killer, [self.versions[test] for test in tests if outcome == "survived"]
            self._enter(*record)
            with self.log.open("a") as stream:
                print(json.dumps(record), file=stream)
            if outcome != "caught":
                print(outcome, "(wording)" * mutant.wording, mutant.describe(), flush=True)
        self._report(chosen)
        return True

    def _measure(self) -> None:
        """Time each test and see which lines it reaches. A test is measured again if its file changes.

        So it is if the source changes, unless the run is resumed: then its lines are followed through the edits.
        """
        sources = {file: (self.package / file).read_text() for file in self.groups}
        store = self.options.work / "coverage.pickle"
        known: dict[str, Baseline] = pickle.loads(store.read_bytes()) if store.exists() else {}
        known = {key: one for key, one in known.items() if self.options.resume or one.sources == sources}
        if tests := {self.versions[test]: test for test in self.trials.items if self.versions[test] not in known}:
            known |= dict.fromkeys(tests, self.trials.baseline(list(tests.values()), sources))
            store.write_bytes(pickle.dumps(known))
        used = {test: known[version] for test, version in self.versions.items()}
        self.seconds = {test: baseline.seconds[test] for test, baseline in used.items() if test in baseline.seconds}
        for test in used.keys() - self.seconds.keys():
            print("left out, as it fails without a mutant:", test)
        self.covering: dict[tuple[str, int], set[str]] = defaultdict(set)
        baselines = list({id(baseline): baseline for baseline in used.values()}.values())
        for baseline in baselines:
            for file, source in sources.items():
                for line, reaching in baseline.reaching(file, source):
                    self.covering[file, 0 if file in CONFIG["unseen"] else line].update(reaching)
        self.footprints: dict[tuple[str, str], int] = defaultdict(int)  # a bit for each line of a file
        for (file, line), reaching in self.covering.items():
            for test in reaching:
                self.footprints[file, test] |= 1 << line
        self.trials.prepare(baselines)

    def _choose(self) -> dict[str, tuple[int, list[Mutant]]]:
        """For each group: how many mutants it has, and those to run."""
        options, population = self.options, defaultdict(list)
        for file, group in self.groups.items():
            if not options.only or group in options.only or any(fnmatch(file, name) for name in options.only):
                population[group] += mutants_of(self.package, file)
        chosen = {}
        for group, mutants in population.items():
            count = round(options.share * len(mutants))
            drawn = sorted(random.Random(f"{options.seed} {group}").sample(range(len(mutants)), count))
            chosen[group] = len(mutants), [mutants[number] for number in drawn]
        return chosen

    def _try(self, mutant: Mutant, verified: set[str]) -> tuple[str, str | None, Iterable[str]]:
        while tests := self._tests_for(mutant):
            outcome, killer = self.trials.first_failure(mutant, tests)
            if killer is None or killer in verified:
                return outcome, killer, tests
            if self.trials.first_failure(None, {killer: tests[killer]})[0] == "survived":
                verified.add(killer)
                return outcome, killer, tests
            print("left out, as it fails alone without a mutant:", killer)
            del self.seconds[killer]
        return "survived" if self.tried[mutant.key] else "unreached", None, ()

    def _tests_for(self, mutant: Mutant) -> dict[str, float]:
        """First the tests that caught this function's other mutants, then the exacting ones, each quickest first.

        After the first few, a test waits if it reaches no line of the file that those before it have not.
        """
        file, killers = mutant.function.file, self.killers[mutant.function.key]
        reaching = set().union(*(self.covering[file, line] for line in (0, *mutant.lines))) & self.seconds.keys()
        if tried := self.tried[mutant.key]:
            reaching = {test for test in reaching if self.versions[test] not in tried}
        cases: Counter[str] = Counter()
        rank = {}
        for test in sorted(reaching, key=self.seconds.get):
            cases[name := test.partition("[")[0]] += 1
            exacting = is_exacting(name, self.groups[file])
            promise = 20 * killers[test] + (1 + 7 * exacting) / cases[name] ** 0.7
            rank[test] = self.seconds[test] / promise
        first, later, reached = [], [], 0
        for test in sorted(rank, key=rank.get):
            footprint = self.footprints[file, test]
            (first if len(first) < _BEST_TESTS or footprint & ~reached else later).append(test)
            reached |= footprint
        chosen, spent = {}, 0.0
        for test in first + later:
            if spent > self.options.seconds:
                break
            chosen[test] = self.seconds[test]
            spent += self.seconds[test]
        return chosen

    def _enter(self, key: str, outcome: str, killer: str | None, tried: Iterable[str] = ()) -> None:
        self.results[key] = outcome, killer
        self.tried[key].update(tried)
        if killer is not None:
            self.killers[key.rsplit(":", 2)[0]][killer] += 1

    def _report(self, chosen: dict[str, tuple[int, list[Mutant]]]) -> None:
        print("\n| Group | Mutants | Run | Caught | Hung or crashed | Left: wording | Left: other | Detected |")
        print("|---" * 8 + "|")
        chosen["all"] = sum(size for size, _ in chosen.values()), [one for _, run in chosen.values() for one in run]
        for group, (size, run) in chosen.items():
            caught = sum(self.results[mutant.key][0] == "caught" for mutant in run)
            left = [mutant.wording for mutant in run if self.results[mutant.key][0] not in DETECTED]
            share = 1 - len(left) / max(len(run), 1)
            counts = size, len(run), caught, len(run) - caught - len(left), sum(left), len(left) - sum(left)
            print("", group, *counts, f"{share:.1%} |", sep=" | ")
        self.passed = share >= TARGET


def group_of(file: str) -> str | None:
    return next((group for group, names in CONFIG["groups"].items() if any(fnmatch(file, n) for n in names)), None)


@cache
def is_exacting(test: str, group: str) -> bool:
    return any(part in test for part in CONFIG["exacting"][group])


def copy_project(work: Path) -> Path:
    copy = work / "project"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(PROJECT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*"))
    if (PROJECT.parent / "shared").is_dir() and not (work / "shared").exists():
        (work / "shared").symlink_to(PROJECT.parent / "shared")
    compileall.compile_dir(copy / "src", quiet=1)
    return copy


def main() -> int:
    parser = argparse.ArgumentParser(prog=".ci/mutate", description=__doc__)
    parser.add_argument("only", nargs="*", help="groups of config.toml, or patterns such as 'scoring/floor.py'")
    parser.add_argument("--share", type=float, default=1.0, help="run a random sample of this share of each group")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--seconds", type=float, default=1.0, help="of tests that a mutant must pass to survive")
    parser.add_argument("--work", type=Path, help="keep the copy, coverage and results here for the next run")
    parser.add_argument("--resume", action="store_true", help="skip detected mutants, and tests that were tried")
    parser.add_argument("--tests", nargs="+", default=CONFIG["tests"], help="use these in place of config.toml's")
    options = parser.parse_args()
    # Removing the tests' folders from a disk can take longer than running the tests.
    with tempfile.TemporaryDirectory() as temporary, tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        options.work = Path(options.work or temporary).resolve()
        options.work.mkdir(exist_ok=True)
        fcntl.flock(os.open(options.work, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)  # two runs cannot share a copy
        copy = copy_project(options.work)
        os.chdir(copy)
        sys.path.insert(0, str(copy / "src"))
        sys.dont_write_bytecode = True
        os.environ.update(PYTHONPATH=str(copy / "src"), PYTHONDONTWRITEBYTECODE="1", OPENBLAS_NUM_THREADS="1")
        campaign = Campaign(options, copy / "src" / "sciverify", Path(scratch, "trial"))
        pytest.main([*options.tests, *_LEAN, f"--basetemp={scratch}/trial/tests"], [campaign, campaign.trials])
    return 0 if campaign.passed else 1


if __name__ == "__main__":
    sys.exit(main())
