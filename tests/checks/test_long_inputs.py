"""Checks on many rows. Each limit is many times what the check needs, and far under what a slow path takes."""

import time
import tracemalloc

import numpy as np
import pytest
from checks.judging import judge


@pytest.mark.parametrize(("rows", "shrink"), [(150_000, 0), (20_000, 1)])
def test_equal_or_crowded_rows_are_paired_quickly(rows, shrink):
    theirs, ours = np.random.default_rng(0).random((2, rows, 2)) * 30
    start = time.process_time()
    assert not judge(theirs * shrink, ours, check="unordered", atol=1).passed
    assert time.process_time() - start < 8


def test_many_equal_rows_keep_their_partners_while_others_are_searched():
    # Sorting pairs the last two rows wrongly.
    ours, theirs = ([[50.0, 50]] * 40 + last for last in ([[0, 0], [0.1, 1.5]], [[0, 1.6], [0.1, 0]]))
    assert judge(theirs, ours, check="unordered", atol=1).passed


def test_a_history_needs_no_python_object_for_each_row():
    run = {"t": np.arange(200_000.0), "u": np.ones(200_000)}
    judge(run, run, check="interpolate", atol=1)
    tracemalloc.start()
    try:
        assert judge(run, run, check="interpolate", atol=1).passed
        assert tracemalloc.get_traced_memory()[1] < 160 * 200_000
    finally:
        tracemalloc.stop()
