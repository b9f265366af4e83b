"""Many rules on one field share the work of locating and reading its cells."""

from contextlib import contextmanager

import numpy as np
import pytest
from core.building import field, once, rubric

import sciverify as sv
from sciverify.comparators.check import BLOCK
from sciverify.data.field import Field


class Counted:
    def __init__(self, values):
        self.values, self.count = values.ravel(), 0

    @contextmanager
    def open(self):
        def read(start, stop):
            self.count += stop - start
            return self.values[start:stop]

        yield read


def test_cells_are_located_once_for_all_regions(monkeypatch):
    located, locate = [], Field.locate
    monkeypatch.setattr(Field, "locate", lambda self, cells: located.append(len(cells)) or locate(self, cells))
    rules = [{"match": "u", "index": {"axis1": n}, "rtol": 1e-9 * (n + 1)} for n in range(30)]
    assert sv.compare(once(u=np.ones((40, 40))), once(u=np.ones((40, 40))), rubric=rubric(*rules)).passed
    assert sum(located) == 1600


@pytest.mark.parametrize(("width", "name"), [(16, "u"), (16, "other"), (BLOCK // 2, "u")])
def test_a_history_is_read_once_for_all_ranges(width, name):
    values = np.broadcast_to(1.0, (40, width))
    sources = Counted(values), Counted(values)
    theirs, ours = (Field(values.shape, values.dtype, source, rows=np.arange(40)) for source in sources)
    rules = [{"match": "u", "frames": [n, n + 1], "rtol": 1e-9 * (n + 1)} for n in range(0, 40, 2)]
    assert sv.compare(once(**{name: theirs}), once(u=ours), rubric=rubric(*rules)).passed == (name == "u")
    assert max(source.count for source in sources) == values.size


@pytest.mark.parametrize("seed", range(20))
def test_each_cell_goes_to_the_last_rule_that_holds_it(seed):
    random, bounds, rules = np.random.default_rng(seed), np.full((6, 9), 0.5), []
    for _ in range(8):
        (first, last), (left, right) = (sorted(random.integers(length, size=2).tolist()) for length in bounds.shape)
        skip, atol = random.random() < 0.25, random.random()
        where = {"frames": [first, last]} | ({"index": {"axis1": [left, right]}} if random.random() < 0.7 else {})
        rules.append({"match": "u", **where, **({"skip": True} if skip else {"atol": atol})})
        bounds[first : last + 1, slice(left, right + 1) if "index" in where else ...] = np.inf if skip else atol
    bounds[5, 8] = 0.25
    rules.append({"match": "u", "index": {"axis0": 5, "axis1": 8}, "atol": 0.25})
    errors = random.random(bounds.shape)
    theirs, ours = (once(u=field(values, rows=np.arange(6))) for values in (errors, 0 * errors))
    (finding,) = sv.compare(theirs, ours, rubric=rubric(*rules, tolerance={"atol": 0.5})).findings
    assert finding.cells == np.isfinite(bounds).sum()
    assert finding.frames == tuple(np.flatnonzero((errors > bounds).any(axis=1)))
