"""What it costs the command to refuse each hostile candidate of the tests, start-up and worker included.

`python benchmarks/bench_untrusted.py [PATTERN]` lists them one by one.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import ENVIRONMENT, Row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from untrusted.attacks import ATTACKS

SECONDS, MEGABYTES = 2, 300
# Workers are not waited for, and a child's peak would include that of the process that started it.
MEASURED = """
import os, resource, sys
from sciverify.cli import main
from sciverify.data import isolation
isolation.may_fork = True
main(sys.argv[1:])
while (workers := sys.modules.get("sciverify.scoring.workers")) and workers._pool.idle:
    workers._pool.idle.pop().close()
own = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(sum(os.times()[:4]), max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1000)
"""


class Cost(NamedTuple):
    name: str
    seconds: float
    megabytes: float
    cause: str


def costs(work: Path, pattern: str = "") -> Iterator[Cost]:
    for name in filter(re.compile(pattern).search, ATTACKS):
        options = ATTACKS[name].stage(root := work / "task") | {"candidate": root / "candidate"}
        arguments = [sys.executable, "-c", MEASURED, "grade", *(f"--{key}={value}" for key, value in options.items())]
        done = subprocess.run(arguments, capture_output=True, text=True, env=ENVIRONMENT, check=True, timeout=60)
        shutil.rmtree(root)
        rewards, figures = done.stdout.splitlines()
        assert not json.loads(rewards)["equivalence_pass"], name
        yield Cost(name, *map(float, figures.split()), done.stderr.strip())


def run(work: Path) -> Iterator[Row]:
    found = list(costs(work))
    slowest, largest = max(found, key=lambda cost: cost.seconds), max(found, key=lambda cost: cost.megabytes)
    job = f"of {len(found)} hostile candidates"
    yield Row(f"Slowest {job}", f"{slowest.seconds:.2f} s", slowest.name, "", f"{SECONDS} s", slowest.seconds < SECONDS)
    yield Row(
        f"Largest {job}",
        f"{largest.megabytes:.0f} MB",
        largest.name,
        "",
        f"{MEGABYTES} MB",
        largest.megabytes < MEGABYTES,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for cost in costs(Path(folder), *sys.argv[1:]):
            print(f"{cost.seconds:5.2f} s {cost.megabytes:5.0f} MB  {cost.name}  {cost.cause[:120]}", flush=True)
