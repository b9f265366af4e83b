"""The guards leave room for what honest runs do."""

import numpy as np
import pytest

import sciverify as sv
from sciverify.testing import writers

GRID = np.arange(1.0, 64 * 64 + 1).reshape(1, 64, 64)


@pytest.fixture
def sides(tmp_path):
    for side in ("candidate", "reference"):
        (tmp_path / side / "case").mkdir(parents=True)
    return tmp_path / "candidate" / "case", tmp_path / "reference" / "case"


def reward(sides):
    return sv.grade(sides[0].parent, sides[1].parent).reward


def test_a_thousand_tiles_for_one_global_file(sides):
    writers.write_mds(sides[0] / "T", GRID, (2, 2))
    writers.write_mds(sides[1] / "T", GRID)
    assert reward(sides) == 1


def test_small_blocks_with_ghost_zones_and_more_digits(sides):
    writers.write_tab(sides[0], {"rho": GRID[0]}, (4, 4), ghosts=2)
    writers.write_tab(sides[1], {"rho": GRID[0]}, number_format="%.8e")
    assert reward(sides) == 1


def test_a_history_that_goes_on_for_far_longer(sides):
    for side, rows in zip(sides, (50_000, 5), strict=True):
        writers.write_hst(side / "run.hst", {"time": np.arange(rows), "mass": np.ones(rows)})
    assert reward(sides) == 1


def test_one_frame_that_is_too_large_costs_only_itself(sides):
    for side in sides:
        for frame in range(5):
            writers.write_tab(side, {"rho": GRID[0, 0]}, name=f"run.block{{}}.out1.{frame:05}.tab", time=frame)
    with open(sides[0] / "run.block0.out1.00001.tab", "ab") as stream:
        stream.truncate(1 << 30)
    assert reward(sides) == 0.5 * 3 / 4


def test_links_within_the_candidate_and_large_extra_files(sides):
    (store := sides[0].parent / "store").mkdir()
    writers.write_athdf(store / "frame", {"rho": GRID})
    writers.write_athdf(sides[1] / "run.out1.00000.athdf", {"rho": GRID})
    (sides[0] / "run.out1.00000.athdf").symlink_to("../store/frame")
    for name in ("core", "run.final.rst", "debug.txt", "run.hst"):
        with open(sides[0] / name, "wb") as stream:
            stream.truncate(1 << 34)
    assert reward(sides) == 1
