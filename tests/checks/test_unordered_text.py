"""Rows of rounded text are paired by the digit that was really printed."""

import numpy as np

import sciverify as sv


def test_close_rows_with_a_large_leading_digit_stay_apart(tmp_path):
    random = np.random.default_rng(0)
    rows = np.column_stack([9 + 4e-5 * np.arange(200), 9 + 4e-5 * random.integers(0, 2, 200)])
    flipped = rows + 1e-5 * random.integers(-1, 2, rows.shape)
    np.savetxt(tmp_path / "reference.dat", rows[random.permutation(200)], "%.5e")
    np.savetxt(tmp_path / "candidate.dat", flipped[random.permutation(200)], "%.5e")
    rubric = {"version": 1, "rule": [{"match": "*", "check": "unordered"}]}
    assert sv.compare(tmp_path / "candidate.dat", tmp_path / "reference.dat", rubric=rubric).passed
