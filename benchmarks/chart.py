"""Draws the README's chart from the table in docs/performance.md."""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
# Each bar's label, and a pattern for the whole name of its job in the table.
JOBS = {
    "NumPy arrays, 32M values": r"Two arrays of 32M float64",
    "MITgcm MDS, 268 MB": r"MDS, 268 MB a side, warm",
    "Athena++ HDF5, 1 GB, as a command": r"(The same|.*athdf).* 1\.07 GB.*",
    "NetCDF-4, 134 MB": r"NetCDF-4, 134 MB a side",
    "Text table, 20 MB": r"Table, %\.18e, 20 MB a side",
    "Gkeyll DG field, 268 MB": r"(.*: )?DG field of 32 components, 268 MB",
    "Stim shots, 33 MB": r"(.*: )?b8, 262,144 shots of 1,009 bits, 33\.3 MB",
}
SECONDS = {"µs": 1e-6, "ms": 1e-3, "s": 1.0}
# These stand out from a white page and from a dark one.
INK, BAR = "#768390", "#2f81f7"
STYLE = {
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "svg.fonttype": "none",
    "svg.hashsalt": "sciverify",
    **dict.fromkeys(("text.color", "ytick.labelcolor"), INK),
}


class Bar(NamedTuple):
    speedup: float
    label: str
    times: str


def read_bars(page: str) -> list[Bar]:
    rows = [[cell.strip() for cell in line.split("|")[1:5]] for line in page.splitlines() if line.startswith("|")]
    bars = []
    for label, pattern in JOBS.items():
        found = [row for row in rows if re.fullmatch(pattern, row[0]) and row[-1].endswith("x faster")]
        if len(found) != 1:
            raise SystemExit(f"{len(found)} rows of the table give a speed-up for {pattern!r}; adjust JOBS")
        [(_, ours, peers, ratio)] = found
        timed = re.findall(r"(?:^|, )(.+?) ([\d.]+) (µs|ms|s)(?=,|$)", peers)
        peer, time, unit = min(timed, key=lambda one: float(one[1]) * SECONDS[one[2]])
        bars.append(Bar(float(ratio.removesuffix("x faster")), label, f"{ours} against {time} {unit}, {peer}"))
    return sorted(bars)


def draw(bars: list[Bar], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(8.6, 0.34 * len(bars) + 0.5), layout="constrained")
    drawn = axes.barh([bar.label for bar in bars], [bar.speedup for bar in bars], height=0.62, color=BAR)
    axes.bar_label(drawn, [f"{bar.speedup:.1f}x" for bar in bars], padding=4, color=BAR, weight="bold")
    for row, bar in enumerate(bars):
        axes.annotate(bar.times, (bar.speedup, row), (44, 0), textcoords="offset points", va="center", size=8.5)
    axes.set_title("Times faster than the fastest peer", loc="left", size=11, weight="bold")
    axes.set(xticks=[], xlim=(0, 2.5 * bars[-1].speedup), frame_on=False)
    axes.tick_params(left=False)
    figure.savefig(path, transparent=True, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="?", type=Path, default=DOCS / "images" / "speed.svg", help="a .svg or .png file")
    with plt.style.context(["default", STYLE]):
        draw(read_bars((DOCS / "performance.md").read_text(encoding="utf-8")), parser.parse_args().out)
