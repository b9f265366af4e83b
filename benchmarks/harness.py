"""Timing jobs side by side."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

SCIVERIFY = str(Path(sys.executable).with_name("sciverify"))
# An installed program starts from compiled bytecode.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Row(NamedTuple):
    """One line of the table. `met` is None where there is no target."""

    job: str
    ours: str
    peers: str
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def race(jobs: Mapping[str, Callable[[], object]], rounds: int = 5, calls: int = 1) -> dict[str, float]:
    """The best seconds per call of each job. Jobs take turns, after one round to fill the caches."""
    best = dict.fromkeys(jobs, float("inf"))
    for round_number in range(rounds + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            for _ in range(calls):
                job()
            if round_number:
                best[name] = min(best[name], (time.perf_counter() - start) / calls)
    return best


def command(*arguments: object, status: int = 0) -> Callable[[], None]:
    """A job that runs a process and checks its exit status."""

    def run() -> None:
        done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, env=ENVIRONMENT)
        assert done.returncode == status, f"{arguments} exited {done.returncode}: {done.stdout[-500:]}{done.stderr}"

    return run


def expect(verdict: Callable[[], object], expected: bool = True) -> Callable[[], None]:
    """A job that checks its own verdict."""

    def run() -> None:
        assert bool(verdict()) is expected

    return run


def speedup(job: str, times: Mapping[str, float], target: float | None = None, against: str | None = None) -> Row:
    """How many times faster `sciverify` is than the named peer, or else than the fastest."""
    peers = {name: seconds for name, seconds in times.items() if name != "sciverify"}
    ratio = (peers[against] if against else min(peers.values())) / times["sciverify"]
    listed = ", ".join(f"{name} {duration(seconds)}" for name, seconds in peers.items())
    goal = "" if target is None else f"{target:g}x"
    return Row(job, duration(times["sciverify"]), listed, f"{ratio:.1f}x faster", goal, target and ratio >= target)


def overhead(job: str, times: Mapping[str, float], limit: str, target: float | None = None) -> Row:
    """How many times as long `sciverify` takes as a job that sets the limit, such as only reading."""
    ratio = times["sciverify"] / times[limit]
    goal = "" if target is None else f"within {target:g}x"
    peer = f"{limit} {duration(times[limit])}"
    return Row(job, duration(times["sciverify"]), peer, f"{ratio:.2f}x as long", goal, target and ratio <= target)


def peak_memory(job: str, *arguments: object, status: int = 0, target_mb: float | None = None) -> Row:
    """The peak resident memory of a process."""
    # A child inherits its parent's peak, so a small process in between does the measuring.
    meter = (
        "import resource, subprocess, sys;"
        "status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode;"
        "print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", meter, *map(str, arguments)], env=ENVIRONMENT)
    exit_status, peak = map(int, output.split())
    assert exit_status == status
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    goal = "" if target_mb is None else f"under {target_mb:g} MB"
    return Row(job, f"{megabytes:.0f} MB", "", "", goal, target_mb and megabytes < target_mb)


def absent(job: str, peer: str) -> Row:
    return Row(job, "", f"{peer} is not installed")


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"
