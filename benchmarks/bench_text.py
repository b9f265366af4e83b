"""Tables, logs and documents, beside their usual readers and comparison tools."""

import json
import shutil
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from format_pairs import RTOL, agree, missing_tools, pair, size_of, versus
from harness import SCIVERIFY, Row, absent, command, expect, peak_memory, race, speedup

import sciverify as sv

NUMDIFF = ("numdiff", "-q", "-r", RTOL)
NAMES = list("abcdefgh")


def run(work: Path) -> Iterator[Row]:
    sv.warm_up()
    yield from missing_tools("Tables and logs", NUMDIFF)
    if find_spec("pyarrow") is None:
        yield absent("CSV files", "pyarrow")
    for name, suffix, write, readers, tool, rows, target in FORMATS:
        yield versus(name, pair(work, suffix, write, (100, 8)), readers, tool)
        yield versus(name, pair(work, suffix, write, (rows, 8)), readers, None, target)
    paths = pair(work, "csv", write_csv, (200_000, 8))
    shutil.copy(paths[1], paths[0])
    yield versus("CSV, the same bytes on both sides", paths, FRAMES, None, 2)
    yield failing_history(work)
    yield from long_tables(work)


def failing_history(work):
    paths = pair(work, "hst", write_history, (100_000, 8))
    write_history(paths[0], np.ones((100_000, 8)))
    jobs = {
        "sciverify": expect(partial(sv.compare, *paths), False),
        "pandas + allclose": expect(partial(agree, BETWEEN_BLANKS["pandas"], paths), False),
    }
    return speedup(f"Athena++ history, {size_of(paths)} a side, failing in every row", race(jobs, rounds=3), 1)


def long_tables(work):
    """As a command, which has no compiled parser until the text repays loading it."""
    paths = pair(work, "dat", np.savetxt, (50_000, 8))
    pieces = [path.read_bytes() for path in paths]
    script = (
        "import sys, numpy as np; a, b = map(np.loadtxt, sys.argv[1:]);"
        "assert a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=0)"
    )
    for repeats in (2, 16, 48):
        for path, piece in zip(paths, pieces, strict=True):
            with path.open("wb") as stream:
                stream.writelines([piece] * repeats)
        job = f"Table, {size_of(paths)} a side"
        if repeats < 48:
            jobs = {
                "sciverify": command(SCIVERIFY, "compare", *paths),
                "np.loadtxt + allclose": command(sys.executable, "-c", script, *paths),
            }
            yield speedup(f"{job}, as a command", race(jobs, rounds=3 if repeats == 2 else 1), 2.5)
        if repeats > 2:
            yield peak_memory(f"{job}, peak memory", SCIVERIFY, "compare", *paths, target_mb=250)


def write_csv(path, values, formats=("%.6e",) * 8, names=NAMES):
    np.savetxt(path, values, ",".join(formats), header=",".join(names), comments="")


def write_gaps(path, values):
    write_csv(path, np.where(np.arange(values.size).reshape(values.shape) % 11, values, np.nan))
    path.write_text(path.read_text().replace("nan", ""))


def write_blocks(path, values):
    with path.open("w") as stream:
        for block in values.reshape(-1, 100, 8):
            np.savetxt(stream, block, "%.12e", header="a block", footer="\n")


def write_as_r(path, values):
    numbered = np.column_stack([np.arange(len(values)), values])
    write_csv(path, numbered, ('"r%d"', *["%.15g"] * 8), [f'"{name}"' for name in ("row", *NAMES)])


def write_history(path, values):
    header = "Athena++ history data\n" + " ".join(f"[{n}]={name}" for n, name in enumerate(["time", *NAMES], 1))
    np.savetxt(path, np.column_stack([np.arange(len(values)), values]), "%.15e", header=header)


def write_log(path, values):
    np.savetxt(path, values[:, :2], "mass = %.15e, energy = %.15e")


def write_monitor(path, values):
    names = ["time_tsnumber", *(f"dynstat_{name}_max" for name in NAMES)]
    forms = ["%21d", *["%21.13E"] * len(NAMES)]
    block = "\n".join(f"(PID.TID 0000.0001) %%MON {name:29}= {form}" for name, form in zip(names, forms, strict=True))
    path.write_text("".join(block % (step, *row) + "\n" for step, row in enumerate(values.tolist())))


def read_monitor(path):
    columns = defaultdict(list)
    for line in path.read_text().splitlines():
        if "%MON" in line:
            name, _, value = line.partition("=")
            columns[name].append(float(value))
    return columns


def read_csv(path):
    with path.open() as stream:
        return {stream.readline(): np.loadtxt(stream, delimiter=",")}


def read_words(path):
    with path.open() as stream:
        header, rows = stream.readline(), np.loadtxt(stream, [("word", "U16"), ("numbers", float, 8)], delimiter=",")
    return {header: rows["numbers"], "word": rows["word"]}


def read_with_pyarrow(path):
    from pyarrow import csv

    table = csv.read_csv(path)
    return dict(zip(table.column_names, table.columns, strict=True))


def read_log(path):
    rows = np.fromregex(path, r"mass = ([^,]+), energy = (\S+)", [("mass", float), ("energy", float)])
    return {name: rows[name] for name in rows.dtype.names}


BETWEEN_BLANKS = {
    "np.loadtxt": lambda path: {"": np.loadtxt(path)},
    "pandas": lambda path: dict(pd.read_csv(path, sep=" ", header=None, comment="#").items()),
}
FRAMES = {"pandas": lambda path: dict(pd.read_csv(path).items())}
if find_spec("pyarrow"):
    FRAMES["pyarrow"] = read_with_pyarrow
FORMATS = [
    ("Table, %.18e", "dat", np.savetxt, BETWEEN_BLANKS, NUMDIFF, 100_000, 2.5),
    ("Table in blocks with comments", "dat", write_blocks, BETWEEN_BLANKS, None, 50_000, 2),
    ("CSV, %.6e", "csv", write_csv, {"np.loadtxt": read_csv, **FRAMES}, (*NUMDIFF, "-s", ",\\n"), 200_000, 2),
    ("CSV with empty cells", "csv", write_gaps, FRAMES, None, 100_000, 2),
    (
        "CSV with a column of words",
        "csv",
        partial(write_csv, formats=("H2", *["%.6e"] * 8), names=["species", *NAMES]),
        {"np.loadtxt": read_words, **FRAMES},
        None,
        100_000,
        2,
    ),
    ("CSV with quoted labels, as R writes it", "csv", write_as_r, FRAMES, None, 100_000, 2),
    ("Athena++ history", "hst", write_history, BETWEEN_BLANKS, None, 100_000, 2),
    ("MITgcm monitor log", "txt", write_monitor, {"a script": read_monitor}, None, 10_000, 2),
    ("Log", "log", write_log, {"np.fromregex": read_log}, (*NUMDIFF, "-s", ", \\n"), 100_000, 2),
    (
        "JSON",
        "json",
        lambda path, values: path.write_text(json.dumps({"u": values.tolist()})),
        {"json": lambda path: json.loads(path.read_text())},
        None,
        50_000,
        2,
    ),
    (
        "TOML",
        "toml",
        lambda path, values: path.write_text(f"u = {values.tolist()}"),
        {"tomllib": lambda path: tomllib.loads(path.read_text())},
        None,
        5_000,
        2,
    ),
]
