"""Rows of tables: rounded text is paired by the digit that was really printed, and an index moves with its rows."""

import numpy as np
import pytest
from checks.judging import judge

import sciverify as sv


def test_close_rows_with_a_large_leading_digit_stay_apart(tmp_path):
    random = np.random.default_rng(0)
    rows = np.column_stack([9 + 4e-5 * np.arange(200), 9 + 4e-5 * random.integers(0, 2, 200)])
    flipped = rows + 1e-5 * random.integers(-1, 2, rows.shape)
    np.savetxt(tmp_path / "reference.dat", rows[random.permutation(200)], "%.5e")
    np.savetxt(tmp_path / "candidate.dat", flipped[random.permutation(200)], "%.5e")
    rubric = {"version": 1, "rule": [{"match": "*", "check": "unordered"}]}
    assert sv.compare(tmp_path / "candidate.dat", tmp_path / "reference.dat", rubric=rubric).passed


@pytest.mark.parametrize("index", ["id", "name", ["id", "name"]])
@pytest.mark.parametrize("match", ["*", "x"])
def test_the_index_of_a_data_frame_moves_with_its_rows(index, match):
    pd = pytest.importorskip("pandas")
    ours = pd.DataFrame({"id": [3, 5, 8], "name": ["a", "b", "c"], "x": [0.5, 0.1, 0.9]}).set_index(index)[["x"]]
    rule = {"match": match, "check": "unordered", "atol": 1e-9}
    assert judge(ours.iloc[::-1], ours, rule).passed
    assert not judge(ours.assign(x=[0.9, 0.1, 0.5]), ours, rule).passed
