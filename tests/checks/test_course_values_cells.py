"""Which cells a course is made of, what each weighs, and when it counts as stopped."""

import math
from dataclasses import replace

import numpy as np
import pytest
from checks.judging import faults, frames, judge, measured, problem, table
from core.building import breaking, field, frame, history, once, run, series

from sciverify.comparators.checks.values import beyond_floats, lengthened, limited
from sciverify.comparators.checks.volumes import volumes
from sciverify.comparators.matching import Mismatch
from sciverify.data.field import Role
from sciverify.data.layout import Layout
from sciverify.data.special import Words

NAN, HUGE = math.nan, 2**53 + 1
SKIP = {"match": "*", "skip": True}
MEAN = {"match": "u", "check": "reduce", "statistic": "mean", "atol": 100}
ALL = MEAN | {"statistic": ["mean", "min", "max"]}
LOOSE = {"check": "reduce", "statistic": "mean", "rtol": 1e9}
LEFT = Layout((2,), [[0], [1]], [[2], [1]], [1, 0], [True])
RIGHT = Layout((2,), [[0], [2]], [[1], [2]], [0, 1], [True])
FINE = Layout((2,), [[0]], [[4]], [1], [True])
both_kinds = pytest.mark.parametrize("kind", [frames, table])


def summaries(*runs, **rule):
    return pytest.approx([one.candidate for one in measured(judge(*runs, **rule)).values()])


def laid(values, layout, **properties):
    return replace(field(np.ma.array(values, float), **properties), shape=layout.shape, layout=layout, axes=("i",))


def mesh(layout, values, faces=None):
    ends = {} if faces is None else {"x1f": faces[:-1], "x1f_upper": faces[1:]}
    return {"u": laid(values, layout)} | {name: laid(one, layout, role=Role.GRID) for name, one in ends.items()}


@both_kinds
@pytest.mark.parametrize("odd", [NAN, HUGE])
@pytest.mark.parametrize("sign", [1, -1])
def test_cells_that_are_masked_or_left_out_count_for_nothing(kind, odd, sign):
    values = np.array([[sign, 3 * sign, odd], [2 * sign, 6 * sign, odd]])
    expected = [3 * sign, *sorted([sign, 6 * sign])]
    masked = kind([0, 1], np.ma.array(values, mask=[[0, 0, 1]] * 2))
    assert summaries(masked, masked, **ALL) == expected
    assert judge(masked, masked, **ALL).findings[-1].cells == 4
    assert judge(kind([0, 1], np.ones((2, 3))), masked, **ALL).outcome == "wrong_mask"
    covered = {"index": {"axis0" if kind is frames else "axis1": [0, 1]}}
    for theirs in (kind([0, 1], values), masked):
        assert summaries(theirs, kind([0, 1], values), SKIP, **ALL, **covered) == expected


@both_kinds
def test_each_frame_has_the_references_own_mask(kind):
    values, gaps = np.array([[1.0, 9], [9, 3], [5, 9]]), np.array([[0, 1], [1, 0], [0, 1]])
    ours = kind(range(3), np.ma.array(values, mask=gaps))
    assert summaries(ours, ours, **ALL) == [3, 1, 5]
    assert summaries(ours, ours, SKIP, frames=[1, 2], **ALL) == [4, 3, 5]
    assert judge(kind(range(3), np.ma.array(values, mask=1 - gaps)), ours, **ALL).outcome == "wrong_mask"


@pytest.mark.parametrize("key", [0, None])
def test_fill_values_must_lie_in_the_references_cells(key):
    ours = run({key: {"u": field([[1.0, -9]], fills=(-9,))}})
    assert summaries(ours, ours, **MEAN) == [1]
    assert judge(run({key: {"u": [[1.0, 1]]}}), ours, **MEAN).outcome == "wrong_mask"


def test_cells_may_be_left_out_of_some_rows_only():
    ours, theirs = table([0, 2], [[1.0, 1], [1, 1]]), table([0, 0.5, 2], [[1.0, 2], [1, 7], [3, 99]])
    late = SKIP | {"frames": 1, "index": {"axis1": 1}}
    assert summaries(theirs, ours, MEAN | {"statistic": "max"}, late) == [7]


def test_a_history_is_cut_at_its_earliest_fault():
    ours, rule = table(range(4), np.c_[[0.0, 1, 2, 3]]), {"check": "drift", "atol": 9}
    for gap, bad, expected in ((1, 2, ("wrong_mask", (1, 2, 3))), (3, 2, ("non_finite", (2, 3)))):
        values = np.ma.array(np.where(np.arange(4) == bad, NAN, 1.0), mask=np.arange(4) == gap)
        assert [one[::2] for one in faults(table(range(4), values[:, None]), ours, **rule)] == [expected]
    assert faults(table([0, 1], np.c_[[0.0, 1]], "cut"), ours, **rule) == [("unreadable", "cut", (2, 3))]
    assert faults(table([0, 1, 1.6], np.c_[[0.0, 1, NAN]]), ours, **rule)[0][::2] == ("missing", (2, 3))


@both_kinds
def test_moduli_squares_and_large_integers(kind):
    waves = kind([0, 1], np.array([[3 + 4j, 1j], [-1, 5]]))
    assert summaries(waves, waves, **ALL) == [3, 1, 5]
    assert summaries(waves, waves, check="drift", squared=True, rtol=0) == [26, 0]
    for sign in (1, -1):
        ours = kind([0], [[sign * 2**53]])
        assert judge(ours, ours, **MEAN).passed
        assert not judge(kind([0], [[sign * HUGE]]), ours, **MEAN).passed


def test_which_integers_floats_cannot_hold():
    assert beyond_floats(np.array([-HUGE, 1 - HUGE, -200, HUGE - 1, HUGE])).tolist() == [1, 0, 0, 0, 1]
    assert beyond_floats(np.uint64([HUGE])).all()
    assert not beyond_floats(np.array([1e300])).any()
    line = np.arange(100) + HUGE
    assert "over 2**53" in problem(line, check="distribution", effect=0.1)


def test_what_cannot_be_read_as_numbers_is_named():
    assert faults(run({0: {"u": breaking([1])}}), run({0: {"u": [1.0]}}), **MEAN)[0][:2] == (
        "unreadable",
        "the disk is gone",
    )
    assert "text, not numbers" in problem(run({0: {"u": Words.lazy((1,), lambda: ["a"])}}), **MEAN)
    assert problem(run({0: {"u": np.zeros(0)}}), **MEAN) == "in the reference, it is empty"
    assert "too large" in problem(run({0: {"u": [1e200, -1e200]}}), **MEAN)


def test_a_candidate_may_be_sixteen_times_as_large_plus_a_million():
    ours, most = field(np.ones(3)), 48 + 2**20
    assert limited(replace(ours, shape=(most,)), ours).size == most
    with pytest.raises(Mismatch, match=f"{most + 1} values"):
        limited(replace(ours, shape=(most + 1,)), ours)


def test_only_the_first_axis_may_have_another_length():
    values, ours = np.arange(6.0).reshape(2, 3), field(np.ones((4, 2)), axes=("t", "x"), rows=np.arange(4))
    assert lengthened(field(values, axes=("x", "t")), ours).to_numpy().tolist() == values.T.tolist()
    for rows in (3, 4):
        theirs = field(np.arange(2.0 * rows).reshape(rows, 2), rows=10 * np.arange(rows))
        assert lengthened(theirs, ours).stored().tolist() == list(range(2 * rows))
    with pytest.raises(Mismatch, match=r"\(2, 3\)"):
        lengthened(field(values), ours)


def test_a_rate_is_fitted_to_the_candidates_own_times():
    values = np.c_[np.exp([0.0, 1])]
    assert summaries(frames([0, 1.05], values), frames([0, 1], values), check="rate", atol=1) == [1 / 1.05]


def test_another_mesh_is_weighed_and_selected_by_its_own_cells():
    ours, theirs = run({0: mesh(LEFT, [1, 1, 1])}), run({0: mesh(RIGHT, [2, 4, 8])})
    assert summaries(theirs, ours, **MEAN) == [4]
    assert summaries(theirs, ours, SKIP, index={"i": 1}, **MEAN) == [6]
    gap = np.ma.masked_equal([1, 1, 9], 9)
    assert judge(run({0: mesh(RIGHT, gap)}), run({0: mesh(LEFT, gap)}), **MEAN).outcome == "wrong_mask"
    longer = Layout((3,), RIGHT.origins, RIGHT.sizes, RIGHT.levels, RIGHT.refined)
    assert judge(run({0: mesh(longer, [1, 1, 1])}), ours, **MEAN).outcome == "wrong_shape"


def test_only_a_refined_mesh_without_weights_may_differ():
    half = Layout((2,), [[0]], [[1]])
    whole = run({0: {"u": [1.0, 1], "w": [1.0, 1]}})
    assert judge(run({0: mesh(half, [1])}), whole, SKIP, MEAN).outcome == "wrong_cells"
    assert judge(run({0: mesh(LEFT, [1, 1, 1])}), whole, SKIP, MEAN).passed
    assert judge(run({0: mesh(LEFT, [1, 1, 1])}), whole, SKIP, MEAN | {"weights": "w"}).outcome == "wrong_cells"
    assert "refined mesh" in problem(run({0: mesh(LEFT, [1, 1, 1]) | {"w": [1.0, 1]}}), weights="w", **MEAN)


@pytest.mark.parametrize(
    ("faces", "passed"), [([0, 4, 6, 8.0007], True), ([0, 4, 6, 8.0009], False), ([0, 4, 4, 8], False)]
)
def test_another_mesh_must_fill_the_domain_with_real_cells(faces, passed):
    found = judge(run({0: mesh(RIGHT, [1, 1, 1], faces)}), run({0: mesh(LEFT, [1, 1, 1], [0, 2, 4, 8])}), **MEAN)
    assert (found.passed, "fill a volume of 8" in found.cause) == (passed, not passed)


def test_motion_across_meshes_is_at_least_the_change_of_the_spread():
    def course(*later):
        return run({0: mesh(LEFT, [1, 1, 3]), 1: mesh(*later)})

    assert not judge(course(LEFT, [1, 1, 3]), course(FINE, [0, 0, 4, 4]), **LOOSE).passed
    assert judge(course(LEFT, [1, 1, 3]), course(FINE, [1, 1, 3, 3]), **LOOSE).passed
    assert judge(course(FINE, [1, 1, 3, 3]), course(LEFT, [0, 0, 4]), **LOOSE).passed


def test_weights_may_lie_in_a_file_of_their_own_and_be_masked():
    def weighed(name, weights, u=(1.0, 2, 4)):
        ours = run({0: {"u": u}}, series({None: {name.rpartition("/")[2]: weights}}, name))
        return ours, ours

    gap = np.ma.masked_equal([1.0, 3, 9], 9)
    for name in ("w", "a/b/w"):
        assert summaries(*weighed(name, gap), weights=name, **MEAN) == [1.75]
    tiles = laid([4, 1], Layout((3,), [[2], [0]], [[1], [1]]))
    assert summaries(*weighed("w", [1.0, 5, 2], tiles), weights="w", **MEAN) == [3]
    assert "must name a field" in problem(weighed("w", [1, 1, math.inf])[0], weights="w", **MEAN)


def test_volumes_of_rows_levels_and_short_axes():
    assert volumes(field(np.ones((2, 3, 4)), rows=np.arange(2)), frame({})).tolist() == [1] * 12
    rounded = mesh(LEFT, [1, 1, 1], [0, 1 + 2**-51, 2, 4])
    assert volumes(rounded["u"], frame(rounded)).tolist() == [1, 1, 2]
    uneven = mesh(LEFT, [1, 1, 1], [0, 1 + 1e-9, 2, 4])
    assert volumes(uneven["u"], frame(uneven))[0] == 1 + 1e-9
    assert volumes(field([1.0, 1], axes=("n",)), frame({"x0_bounds": [0.0, 6]})).tolist() == [1, 1]
    places = {"x": field([0.0, 3], axes=("x",)), "y": field([5.0], axes=("y",)), "z": field([0.0, 1, 3], axes=("z",))}
    box = field(np.ones((2, 1, 3)), axes=("x", "y", "z"), coordinates=lambda: places)
    assert volumes(box, frame({})).tolist() == [3, 4.5, 6] * 2


def stops_at(theirs, ours, width=1):
    """The first frame that fails, where each of `width` cells follows this course."""
    sides = (once(u=np.add.outer(np.array(one, float), np.arange(width))) for one in (theirs, ours))
    failures = faults(*sides, check="horizon", until=1)
    return failures[0][2][0] if failures else None


def test_few_values_may_be_sluggish_for_under_a_quarter_of_the_run():
    def slowing(frames, slow):
        return np.r_[np.arange(frames - slow), frames - slow - 1 + np.arange(1, slow + 1) / 1000], range(frames)

    assert [stops_at(*slowing(frames, 8)) for frames in (32, 33)] == [24, None]
    assert [stops_at(*slowing(32, 2), width) for width in (7, 8)] == [None, 30]


def test_a_run_may_rest_while_the_reference_does():
    assert stops_at([0, 1, *[1] * 10], [0, 1, *[1] * 9, 2]) is None
    assert stops_at([0, 1, *[1] * 10], [0, 1, *[1] * 10], 8) is None
    assert stops_at([0, 1, 1], [0, 1, 1 + 1e-9], 8) is None
    assert stops_at([0, 1, 1], [0, 1, 1 + 1e-8], 8) == 2


def test_a_number_that_never_moves_fails_however_short_the_run():
    assert not judge([1.0, 1], [1.0, 2], **LOOSE).passed
    assert judge([1.0, 1], [1.0, 1], **LOOSE).passed


def test_each_component_has_its_own_width():
    def pairs(last):
        return once(u=field(np.c_[[0.0, 1, last]][:, :, None] + np.zeros((4, 2)), axes=("t", "i", "component")))

    assert judge(pairs(1), pairs(2), **LOOSE).passed


def test_a_uniform_field_fails_only_where_the_references_is_not():
    cells = np.arange(8.0)
    for ours, passed in ((cells - 3.5, False), (5 + cells * 1e-10, True)):
        assert (
            judge(frames([0], [cells * 0 + 1]), frames([0], [ours]), check="reduce", statistic="max", rtol=9).passed
            == passed
        )


def test_a_member_that_has_stopped_is_refused(tmp_path):
    for number in range(6):
        np.save(tmp_path / f"{number}.npy", [100.0 + number, 105])
    assert "stopped changing" in problem(tmp_path / "0.npy", check="ensemble", members=str(tmp_path / "*.npy"))


def test_rows_keep_their_keys_without_times():
    ours = once(u=history([4, 5, 6], [1, 2, 3]))
    assert judge(once(u=[1.0, 2, 3]), ours, **MEAN).passed
