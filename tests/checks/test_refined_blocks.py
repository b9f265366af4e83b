"""Athena++'s .tab and .vtk files of a refined mesh, which record no levels."""

import h5py
import numpy as np
import pytest
from checks.judging import judge, measured

from sciverify.testing.writers import write_athdf

MEAN = {"match": "rho", "check": "reduce", "statistic": "mean", "rtol": 1e-5}


def tab(faces, values, time):
    names = "".join(f" {index} x{n + 1}v" for n, index in enumerate("ij"[: len(faces)]))
    lines = [f"# Athena++ data at time={time:e}  cycle=1  variables=prim", f"#{names} rho"]
    for cell in np.ndindex(values.shape):
        places = (f"{n + 2} {own[n : n + 2].mean():.5e}" for n, own in zip(cell[::-1], faces, strict=True))
        lines.append(f"{' '.join(places)} {values[cell]:.5e}")
    return "\n".join([*lines, ""]).encode()


def vtk(faces, values, time):
    axes = [*faces, [0.0], [0.0]][:3]
    text = f"# vtk DataFile Version 2.0\n# Athena++ data at time={time:e}  cycle=1  variables=prim\nBINARY\n"
    data = f"{text}DATASET RECTILINEAR_GRID\nDIMENSIONS {' '.join(str(len(one)) for one in axes)}\n".encode()
    for letter, one in zip("XYZ", axes, strict=True):
        data += f"{letter}_COORDINATES {len(one)} float\n".encode() + np.array(one, ">f4").tobytes() + b"\n"
    data += f"CELL_DATA {values.size}\nSCALARS rho float\nLOOKUP_TABLE default\n".encode()
    return data + values.astype(">f4").tobytes()


@pytest.fixture(params=[(tab, 1), (tab, 2), (vtk, 1), (vtk, 2)], ids=lambda one: f"{one[0].__name__}{one[1]}")
def mesh(request, tmp_path):
    """Writes rho = 1 + x on three root blocks along x, of which some are refined."""
    write, rank = request.param

    def written(name, refined, gain=1.0, width=1 / 3, shift=0.0):
        (folder := tmp_path / name).mkdir()
        blocks = [
            [
                (start + (step + np.linspace(0, 1, 5)) / parts) * width + shift
                for start, step in zip((root, 0), steps, strict=False)
            ]
            for root in range(3)
            for parts in [1 + (root in refined)]
            for steps in np.ndindex((parts,) * rank)
        ]
        for number, faces in enumerate(blocks):
            values = np.broadcast_to(gain * (1 + (faces[0][1:] + faces[0][:-1]) / 2), (4,) * rank)
            (folder / f"a.block{number}.out1.00000.{write.__name__}").write_bytes(write(faces, values, 0.0))
        return folder

    return written


@pytest.mark.parametrize("refined", [[0], [2], [0, 1], []])
def test_cells_weigh_by_volume_on_any_mesh(mesh, refined):
    reference = mesh("reference", [0])
    comparison = judge(mesh("right", refined), reference, **MEAN)
    assert comparison.passed, comparison.cause
    assert [one.reference for one in measured(comparison).values()] == [pytest.approx(1.5, rel=3e-6)]
    assert not judge(mesh("wrong", refined, gain=1.001), reference, **MEAN).passed


def test_the_mesh_must_fill_the_same_volume(mesh):
    rule, reference = MEAN | {"rtol": 1}, mesh("reference", [0])
    assert "cells reach" in judge(mesh("wide", [0], width=0.4), reference, **rule).cause
    next((holed := mesh("holed", [1])).glob("a.block1.*")).unlink()
    assert not judge(holed, reference, **rule).passed


@pytest.mark.parametrize("shift", [5, 0.05])
def test_the_mesh_must_lie_in_the_same_place(mesh, shift):
    assert "cells reach" in judge(mesh("moved", [2], shift=shift), mesh("reference", [0]), **MEAN | {"rtol": 9}).cause


def test_a_region_without_cells_is_named(mesh):
    rule = MEAN | {"region": {"x1v": [0, 0.025]}}
    assert (
        "none of its cells"
        in judge(mesh("coarse", [2]), mesh("fine", [0]), {"match": "rho", "skip": True}, **rule).cause
    )


def test_a_check_by_cell_still_needs_the_same_leaves(mesh):
    assert not judge(mesh("other", [2]), mesh("reference", [0]), match="rho", check="interpolate", atol=9).passed


@pytest.mark.parametrize(("shift", "passed"), [(0.0, True), (5.0, False)])
def test_a_sample_of_a_refined_mesh_must_lie_in_the_same_place(tmp_path, shift, passed):
    leaves = [(0, (0, 0, 1)), *((1, (0, j, i)) for j, i in np.ndindex(2, 2))]
    for side in "cr":
        write_athdf(tmp_path / f"{side}.athdf", {"rho": np.arange(512.0).reshape(1, 16, 32)}, (1, 8, 8), leaves=leaves)
    with h5py.File(tmp_path / "c.athdf", "r+") as file:
        for name in ("x1f", "x1v"):
            file[name][...] += shift
    rule = {"match": "rho", "check": "distribution", "effect": 0.1}
    assert judge(tmp_path / "c.athdf", tmp_path / "r.athdf", **rule).passed == passed
