"""Every rubric on the page about comparators passes a right run and fails a wrong one."""

import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from checks.judging import lorenz_96, sample, sinter, surface_code, write_shots

import sciverify as sv
from sciverify.data.field import Field
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.tolerances.check_options import KINDS

PAGE = (Path(__file__).parents[2] / "docs" / "comparators.md").read_text()
RUBRICS = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)


def checks_in(rubric):
    return [rule["check"] for rule in tomllib.loads(rubric)["rule"] if "check" in rule]


def runs_for(check, folder):
    """The reference, a right run and a wrong one."""
    random, t, x = np.random.default_rng(0), np.linspace(0, 10, 201), np.arange(32) * np.pi / 16
    if check == "shots":
        runs = [(surface_code(), 5000), (surface_code(), 2000), (surface_code(noise=0.008), 2000)]
        paths = [write_shots(folder / f"{n}", sample(*run, n), run[0]) for n, run in enumerate(runs)]
        shutil.copy(paths[0].with_suffix(".dem"), folder / "model.dem")
        return paths
    if check == "error_rate":
        return [sinter(folder / f"{shots}", (shots, 1000, 0)) for shots in (100_000, 96_000, 60_000)]
    if check in ("ensemble", "horizon"):
        times, runs = lorenz_96(32, 8, 0)
        (folder / "accepted").mkdir()
        for number, run in enumerate(runs[2:]):
            np.savez(folder / "accepted" / f"{number}.npz", t=times, x=run)
        return [{"t": times, "x": run} for run in (*runs[:2], *lorenz_96(1, 9, 0)[1])]
    if check == "distribution":
        draws = [random.rayleigh(scale, 5000) for scale in (1, 1, 1.3)]
        return [{"speed": one, "counts": np.histogram(one, 20, (0, 4))[0]} for one in draws]
    if check in ("drift", "reduce"):
        return [
            {"rho": 2 + gain * t[:, None] + np.sin(x - speed * t[:, None])}
            for speed, gain in ((1, 0), (2, 0), (1, 0.1))
        ]
    if check == "rate":
        energies = [np.exp(-rate * t) * np.cos(2 * t) ** 2 for rate in (0.3, 0.301, 0.31)]
        return [landau(t, np.column_stack([energy, 0 * t])) for energy in energies]
    if check == "interpolate":
        return [{"t": own, "energy": np.sin(own) + error} for own, error in ((t[::10], 0), (t, 0), (t, 0.01))]
    if check == "order":
        cells = np.array([32.0, 64, 128])
        return [{"cells": cells, "error": cells**-order} for order in (2, 2.05, 1.85)]
    table, order = random.normal(size=(9, 3)), random.permutation(9)
    if check == "phase":
        return [
            {"psi": phase * table, "eigenvectors": table * signs}
            for phase, signs in ((1 + 0j, 1), (1j, [1, -1, 1]), (1j, 2))
        ]
    return [
        {"position": table[one], "mass": table[other, 0]} for one, other in ((..., ...), (order, order), (order, ...))
    ]


def landau(times, energies):
    columns = {f"component{number}": Field.of(column) for number, column in enumerate(energies.T)}
    frame = Frame({"time": Field.of(times), **columns})
    return Run({"run-field-energy": Series("run-field-energy", "arrays", {None: Entry((), lambda: frame)})})


def test_the_page_has_a_rubric_for_every_check():
    assert {check for rubric in RUBRICS for check in checks_in(rubric)} == KINDS.keys()


@pytest.mark.parametrize("rubric", RUBRICS, ids=lambda rubric: checks_in(rubric)[0])
def test_a_rubric_of_the_page(tmp_path, rubric):
    reference, right, wrong = runs_for(checks_in(rubric)[0], tmp_path)
    (path := tmp_path / "rubric.toml").write_text(rubric)
    assert sv.compare(right, reference, rubric=path).cause == ""
    assert not sv.compare(wrong, reference, rubric=path).passed
