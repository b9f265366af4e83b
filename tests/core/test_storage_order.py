"""Cells pair by their place in the grid, however each side is cut up or transposed."""

from dataclasses import replace
from itertools import pairwise, permutations, product

import numpy as np
import pytest
from core.building import field, once, rubric

import sciverify as sv
from sciverify.api.comparing import examine
from sciverify.comparators import check, gathering, retile
from sciverify.comparators.matching import match_cells
from sciverify.data.layout import Layout
from sciverify.data.sources import InMemory


@pytest.fixture
def small_windows(request, monkeypatch):
    window, slab, overread = request.param
    monkeypatch.setattr(gathering, "_WINDOW", window)
    monkeypatch.setattr(gathering, "_MOST_OVERREAD", overread)
    monkeypatch.setattr(retile, "_SLAB", slab)
    monkeypatch.setattr(check, "BLOCK", 16)
    for cached in ("_in_slabs", "_gathering"):
        monkeypatch.setattr(retile, cached, getattr(retile, cached).__wrapped__)


def cut_up(grid, rng):
    """In uneven boxes, stored in any order."""
    edges = [sorted({0, length, *rng.integers(0, length, 3).tolist()}) for length in grid.shape]
    boxes = [np.array(box) for box in product(*map(pairwise, edges))]
    boxes = [boxes[number] for number in rng.permutation(len(boxes))]
    layout = Layout(grid.shape, [box[:, 0] for box in boxes], [box[:, 1] - box[:, 0] for box in boxes])
    stored = np.ma.concatenate([grid[tuple(slice(*ends) for ends in box)].ravel() for box in boxes])
    return replace(field(stored), shape=grid.shape, layout=layout)


@pytest.mark.parametrize("small_windows", [(1, 1000, 3), (40, 1000, 99), (40, 30, 0), (1000, 30, 3)], indirect=True)
@pytest.mark.parametrize(("shape", "dtype"), [((30,), "f8"), ((7, 9), ">f4"), ((4, 5, 6), "c16"), ((3, 2, 4, 3), "i2")])
def test_any_two_cuttings_pair_cell_by_cell(small_windows, shape, dtype):
    rng = np.random.default_rng(len(shape))
    grid = np.ma.masked_equal(np.arange(np.prod(shape)).reshape(shape).astype(dtype), 0)
    for _ in range(4):
        theirs, ours = cut_up(grid, rng), cut_up(grid, rng)
        assert retile.in_grid_order(theirs).stored()[1:].tolist() == list(range(1, grid.size))
        for any_order in (False, True):
            aligned = retile.align(theirs, ours, any_order)
            assert aligned[0].stored().tolist() == aligned[1].stored().tolist()
            assert aligned[0].to_numpy().tolist() == aligned[1].to_numpy().tolist() == grid.tolist()
        wrong, cell = grid.copy(), np.unravel_index(rng.integers(1, grid.size), shape)
        wrong[cell] += 1
        (finding,) = sv.compare(once(u=cut_up(wrong, rng)), once(u=ours)).findings
        assert (finding.cells, finding.cells_over, tuple(finding.worst.index.values())) == (grid.size - 1, 1, cell)


def test_a_thin_piece_of_a_large_box_is_read_alone():
    asked = []

    class Counting(InMemory):
        def read(self, start, stop):
            asked.append(stop - start)
            return super().read(start, stop)

    grid = np.arange(400.0).reshape(20, 20)
    ours = replace(field(grid[3].copy()), shape=grid.shape, layout=Layout(grid.shape, [3, 0], [1, 20]))
    assert sv.compare(once(u=replace(field(grid), source=Counting(grid))), once(u=ours)).passed
    assert asked == [20]


def stored_as(grid, order):
    return np.ascontiguousarray(grid.transpose(order)).transpose(np.argsort(order))


@pytest.mark.parametrize("theirs", [(0, 1, 2), (1, 2, 0), (2, 1, 0)])
@pytest.mark.parametrize("ours", list(permutations(range(3))))
def test_the_order_of_the_axes_in_memory_changes_no_finding(theirs, ours):
    grid = np.arange(1.0, 25).reshape(2, 3, 4)
    wrong = grid.copy()
    wrong[1, 0, 2] += 1
    wrong[0, 2, 3] += 0.5
    terms = rubric({"match": "*", "index": {"axis1": [2, 2]}, "atol": 1})
    for options, over in (({}, 2), ({"rubric": terms}, 1)):
        found = sv.compare(stored_as(wrong, theirs), stored_as(grid, ours), **options)
        assert found == sv.compare(wrong, grid, **options)
        assert (found.findings[0].cells_over, list(found.findings[0].worst.index.values())) == (over, [1, 0, 2])


def test_arrays_that_are_transposed_alike_are_compared_as_stored():
    grid = stored_as(np.arange(24.0).reshape(2, 3, 4), (1, 2, 0))
    theirs, ours = retile.align(field(grid), field(grid), any_order=True)
    assert np.shares_memory(theirs.stored(), grid)
    assert np.shares_memory(ours.stored(), grid)
    assert ours.to_numpy().tolist() == grid.tolist()
    assert retile.align(field(grid), field(grid))[1].stored().tolist() == list(range(24))


@pytest.mark.parametrize("masked", [(0,), (1,), (0, 1)])
def test_masks_of_transposed_arrays_stay_on_their_cells(masked):
    grid = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    sides = [np.ma.array(grid, mask=grid == 1) if side in masked else grid for side in range(2)]
    (finding,) = sv.compare(*sides).findings
    assert finding.passed if len(masked) == 2 else finding.worst.index == {"axis0": 0, "axis1": 1}


def test_the_rows_of_a_transposed_history_stay_its_frames():
    grid = np.asfortranarray(np.arange(1.0, 7).reshape(3, 2))
    wrong = np.asfortranarray(grid + (grid == 2))
    found = sv.compare(*(once(u=field(side, rows=np.array([10, 20, 30]))) for side in (wrong, grid)))
    assert found.findings[0].frames == (10,)


def test_the_worst_cell_of_fortran_ordered_files(tmp_path):
    grid = np.asfortranarray(np.arange(1.0, 7).reshape(2, 3))
    np.save(tmp_path / "a.npy", np.asfortranarray(grid + (grid == 3)))
    np.save(tmp_path / "b.npy", grid)
    assert sv.compare(tmp_path / "a.npy", tmp_path / "b.npy").findings[0].worst.index == {"axis0": 0, "axis1": 2}


def test_a_comparison_leaves_transposed_arrays_and_small_boxes_of_the_reference_as_stored():
    grid = np.arange(24.0).reshape(4, 6)
    rng = np.random.default_rng(0)
    theirs, ours = cut_up(grid, rng), cut_up(grid, rng)
    for sides in ((theirs, ours), [field(np.asfortranarray(grid))] * 2):
        ((settled,),) = examine(*(once(u=side) for side in sides)).fields["out", "u"].values()
        assert settled.check.reference.stored().tolist() != list(range(24))
    assert match_cells(theirs, ours).reference.stored().tolist() == list(range(24))


@pytest.mark.parametrize("small_windows", [(1, 1, 3)], indirect=True)
def test_a_refined_mesh_that_is_cut_into_slabs_keeps_its_levels(small_windows):
    def mesh(values, origins, levels):
        return replace(field(values, axes=("i",)), shape=(4,), layout=Layout((4,), origins, 2, levels, [True]))

    ours, theirs = mesh([1, 2, 3, 4, 5, 6], [0, 2, 2], [1, 1, 0]), mesh([5, 6, 1, 2, 9, 4], [2, 0, 2], [0, 1, 1])
    for skipped, passed in (([1, 1], True), ([2, 3], False)):
        terms = rubric({"match": "u", "index": {"i": skipped}, "skip": True})
        assert sv.compare(once(u=theirs), once(u=ours), rubric=terms).passed is passed


@pytest.mark.parametrize(("side", "in_c_order"), [(8, False), (9, True)])
def test_rows_against_many_columns_go_by_way_of_the_grid(side, in_c_order):
    grid = np.arange(float(side**2)).reshape(side, side)
    rows = Layout(grid.shape, [[row, 0] for row in reversed(range(side))], [1, side])
    columns = Layout(grid.shape, [[0, column] for column in range(side)], [side, 1])
    ours = replace(field(grid[::-1].copy()), layout=rows)
    aligned = retile.align(replace(field(grid.T.copy()), layout=columns), ours, any_order=True)
    assert aligned[0].stored().tolist() == aligned[1].stored().tolist()
    assert (aligned[1].layout is None) is in_c_order


def test_blocks_whose_edges_cut_one_another_without_end_are_refused():
    def staircase(side):
        columns = [([step, step], [side - step, 1]) for step in range(side)]
        rows = [([step, step + 1], [1, side - step - 1]) for step in range(side - 1)]
        return Layout((side, side), *zip(*columns, *rows, strict=True))

    assert staircase(300).complete
    with pytest.raises(ValueError, match="too irregular"):
        staircase(400)
