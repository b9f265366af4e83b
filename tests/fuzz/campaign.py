"""Grades damaged copies of real files, and reports every crash, hang, grader error and wrong pass.

python tests/fuzz/campaign.py --trials 100000 [--seed 0] [--corpus ../shared/corpus] [--keep finds/]
"""

import argparse
import faulthandler
import json
import shutil
import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

import sciverify as sv
from sciverify.scoring.scienceide.gates import mark_success

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from fuzz.damage import damaged  # noqa: E402
from fuzz.judges import JUDGES  # noqa: E402

RTOL = 1e-6
SLOW_SECONDS, HANG_SECONDS = 2, 300
# Files of the corpus that are small and hold no ghost zones, which the judges would take for graded values.
CORPUS = {
    "athena": "athdf-1d-* athdf-2d-f32-one* athdf-2d-f64-B-only athdf-2d-no-mesh athdf-2d-uint16 athdf-3d-s[lm]*"
    " hst-* dat-* tab-1d-default tab-1d-full-cons tab-2d-slice-x1 vtk-2d-4blocks",
    "mitgcm": "diag-* mds-global-2d-f32 mds-tiled-2d-f32 pickup-seaice mnc-cube-part mnc-monitor",
    "gkeyll": "dynvec-chunks* dynvec-float32* field-* multirange-* v0-*",
    "stim": "models/small.dem models/small-syntax.dem models/repetition.* shots/m9.* shots/m65.*",
}


class Seed(NamedTuple):
    """The files of one case by name, and how to read them."""

    files: dict[str, bytes]
    options: dict = {}  # noqa: RUF012


def seed_of(*paths, **options):
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    if files[0].suffix[1:] in ("01", "b8", "r8", "ptb64", "hits", "dets"):
        options = (
            {"detectors": 5, "observables": 3} if files[0].stem == "d5-l3" else {"measurements": int(files[0].stem[1:])}
        )
    return Seed({file.name: file.read_bytes() for file in files}, options)


def seeds(corpus=None):
    """The project's samples, which cover every built-in format, and then the corpus."""
    samples = ROOT / "readers" / "samples"
    for pattern in ("athena/*", "mitgcm/*", "gkeyll/*", "hdf5/*", "netcdf/*", "numpy/*", "stim/*", "text/*"):
        yield from map(seed_of, sorted(samples.glob(pattern)))
    yield seed_of(samples / "raw" / "heat.bin", format="raw", dtype=">f8", shape=[-1, 8])
    yield Seed({"heat.jsonl": b'{"step": 1, "heat": 0.64}\n{"step": 2, "heat": 0.58}\n'})
    block = "// Begin MONITOR dynamic\n%MON time_tsnumber = {0}\n%MON ke_max = {0}.5E-01\n// End MONITOR dynamic\n"
    yield Seed(
        {
            "output.txt": "".join(
                f"(PID.TID 0000.0001) {line}" for n in (1, 2, 3) for line in block.format(n).splitlines(True)
            ).encode()
        }
    )
    if corpus is not None:
        for name, patterns in CORPUS.items():
            for pattern in patterns.split():
                yield from map(seed_of, sorted((corpus / name / "formats").glob(pattern)))
        log = (corpus / "mitgcm/formats/stdout-gyre/output.txt").read_bytes()
        start = log.rindex(b"\n", 0, log.index(b"Begin MONITOR dynamic")) + 1
        yield Seed({"output.txt": log[start : log.index(b"\n", log.index(b"End MONITOR dynamic")) + 1]})


class Case:
    """A seed, set up as a task with a candidate beside it."""

    def __init__(self, seed, folder):
        self.seed, self.candidate = seed, folder / "candidate"
        self.theirs, self.ours = self.candidate / "case", folder / "reference" / "case"
        for side in (self.theirs, self.ours):
            side.mkdir(parents=True)
            for name, data in seed.files.items():
                (side / name).write_bytes(data)
        first = next(iter(seed.files))
        alone = sv.read(self.ours / first if len(seed.files) == 1 else self.ours, **seed.options)
        self.format = next(iter(alone.series.values())).format
        rubric = f"version = 1\n[tolerance]\nrtol = {RTOL}\n[time]\nrtol = {RTOL}\n[grid]\nrtol = {RTOL}\n"
        if len(seed.files) == 1:
            rubric += f'[[read]]\nmatch = "{first}"\n'
            rubric += "".join(f"{key} = {json.dumps(value)}\n" for key, value in seed.options.items())
        if self.format == "sinter" or first.endswith(("01", "b8", "r8", "ptb64", "hits", "dets")):
            rubric += '[[rule]]\nmatch = "*"\ncheck = "pointwise"\n'
        (folder / "rubrics" / "case").mkdir(parents=True)
        (folder / "rubrics" / "case" / "rubric.toml").write_text(rubric)
        self.verifier = sv.Verifier(self.ours.parent, folder / "rubrics")
        assert self.verifier.grade(self.candidate).passed

    def judge(self, name, ungraded=()):
        """Whether a file that passed holds the reference's values: `right`, `wrong`, or `unjudged`."""
        decode = JUDGES[self.format]
        decode = partial(decode, width=self.seed.options) if decode.__name__ == "shots" else decode
        try:
            with warnings.catch_warnings(action="ignore"):
                theirs, ours = decode(self.theirs / name), decode(self.ours / name)
        except Exception:
            return "unjudged"
        return (
            "right"
            if all(key in theirs and holds(theirs[key], ours[key]) for key in ours.keys() - ungraded)
            else "wrong"
        )

    def trial(self, name, data):
        """What became of this file, and why."""
        (self.theirs / name).write_bytes(data)
        try:
            start = time.process_time()
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                result = self.verifier.grade(self.candidate).cases[self.theirs.name]
            if time.process_time() - start > SLOW_SECONDS:
                return "slow", result.cause
            if result.passed:
                return f"passed, {self.judge(name)}", ""
            if not result.cause or not 0 <= result.score < 1:
                return "misscored", repr(result)
            return "stopped in a worker" if "reading the candidate's files" in result.cause else "failed", result.cause
        except Exception as error:
            return "grader error", repr(error)
        finally:
            (self.theirs / name).write_bytes(self.seed.files[name])


class ProfileCase(Case):
    """A case of a ScienceIDE environment, whose profiles have parsers of their own."""

    def __init__(self, reference, rubrics, profile, folder, format):
        self.ours, self.candidate, self.theirs, self.format = reference, folder, folder / reference.name, format
        shutil.copytree(reference, self.theirs, copy_function=shutil.copyfile)
        self.verifier = sv.Verifier(reference.parent, rubrics, profile=profile, cases=reference.name, floor=0)
        mark_success(self.verifier.terms, str(folder), str(reference.parent), [reference.name])
        self.seed = Seed(
            {file.name: data for file in self.theirs.iterdir() if file.is_file() and (data := file.read_bytes())}
        )
        assert self.verifier.grade(folder).passed

    def judge(self, name):
        """The corpus' rubrics have bounds and exceptions that the judges do not know."""
        if self.format not in JUDGES:
            return "no judge"
        # These profiles take every .data file for the whole grid, whatever box its .meta states.
        return super().judge(name, ["places"]) if (self.ours / name).exists() and name != "run.ok" else "right"


def profile_cases(work, corpus=None):
    samples, bound = ROOT / "readers" / "samples", {"atol": 0, "rtol": RTOL}
    tab = "tube1.block0.out1.00001.tab"
    for number, (profile, format, pattern, listed) in enumerate(
        [
            ("athena-sr", "athena-tab", f"athena/tab/{tab}", None),
            ("mitgcm", "mds", "mitgcm/mds/*", "all"),
            (
                "gkeyll-vlasov",
                "gkyl",
                "gkeyll/field-meta.gkyl",
                [{"path": "field-meta.gkyl", "format": "gkyl-field-v1"}],
            ),
            ("dscribe-descriptors", "npy", "numpy/heat.npy", [{"path": "heat.npy", "format": "npy"}]),
        ]
    ):
        ours, rubrics = (work / f"profile{number}" / side / "case" for side in ("reference", "rubrics"))
        for folder in (ours, rubrics):
            folder.mkdir(parents=True)
        for file in samples.glob(pattern):
            shutil.copy(file, ours)
        if format in ("mds", "npy"):
            (ours / "run.ok").write_text("ic=nominal\n")
        frames = {"output_contract": {"frames": [tab]}, "tolerances": bound}
        (rubrics / "rubric.json").write_text(
            json.dumps({"comparison": bound | {"files": listed}} if listed else frames)
        )
        yield ProfileCase(ours, rubrics.parent, profile, ours.parents[1] / "candidate", format)
    for vectors in sorted(corpus.glob("scienceide/*/vectors")) if corpus else ():
        profile = vectors.parent.name
        for ours in sorted(vectors.glob("reference/*/"))[:2]:
            yield ProfileCase(ours, vectors / "checks", profile, work / profile / ours.name, profile)


def all_cases(work, corpus=None):
    return [
        *(Case(seed, work / str(number)) for number, seed in enumerate(seeds(corpus))),
        *profile_cases(work, corpus),
    ]


def holds(theirs, ours):
    """Values past the reference's last are later frames."""
    ours = np.ravel(ours).astype(np.float64)
    theirs = np.ravel(theirs).astype(np.float64)[: len(ours)]
    with np.errstate(all="ignore"):
        return len(theirs) == len(ours) and np.allclose(theirs, ours, RTOL * (1 + 1e-9), 0)


FAULTS = ("slow", "misscored", "grader error", "passed, wrong")


def run(cases, trials, seed=0, first=0):
    """Each trial's number, case, file name, bytes, outcome and cause. A trial depends only on its number and seed."""
    for number in range(first, first + trials):
        random, case = Random(f"{seed} {number}"), cases[number % len(cases)]
        name = random.choice(sorted(case.seed.files))
        data = damaged(random, case.seed.files[name])
        yield number, case, name, data, *case.trial(name, data)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first trial")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--format", action="append", help="damage only files of this format")
    parser.add_argument("--corpus", type=Path, help="damage the corpus in this folder too")
    parser.add_argument("--keep", type=Path, help="save here each file that was not plainly failed or rightly passed")
    args = parser.parse_args()
    counts = Counter()
    with tempfile.TemporaryDirectory() as work:
        cases = all_cases(Path(work), args.corpus and args.corpus.resolve())
        cases = [case for case in cases if case.format in (args.format or [case.format])]
        for number, case, name, data, outcome, cause in run(cases, args.trials, args.seed, args.first):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            counts[outcome] += 1
            if outcome not in ("failed", "passed, right", "passed, no judge"):
                print(number, case.format, name, outcome, ascii(cause[:200]), flush=True)
                if args.keep:
                    shutil.copytree(case.ours, args.keep / str(number), dirs_exist_ok=True)
                    (args.keep / str(number) / f"{name}.damaged").write_bytes(data)
            if counts.total() % 5000 == 0:
                print(counts.total(), dict(counts), flush=True)
    print(f"{counts.total()} damaged files from {len(cases)} cases: {dict(counts)}")
    return any(counts[fault] for fault in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
