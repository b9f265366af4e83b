"""Which series, frames, fields, rows and cells answer to which, and what is said when none does."""

import math
from dataclasses import replace

import numpy as np
import pytest
from core.building import field, frame, history, once, refusal, rubric, run, series, words

import sciverify as sv
from sciverify.comparators import retile
from sciverify.comparators.areas import Survey
from sciverify.comparators.inputs import open_candidate, open_reference
from sciverify.comparators.pairing import compare_runs
from sciverify.comparators.places import describe_position
from sciverify.data.field import Role
from sciverify.data.findings import Finding, Outcome, SeriesResult
from sciverify.data.layout import Layout
from sciverify.data.run import Frame
from sciverify.data.special import Words
from sciverify.data.views import Growing
from sciverify.tolerances.rubric import Rubric, Rule

ONE = {"u": [1.0]}
GRID = np.arange(24.0).reshape(4, 6)


def faults(candidate, reference, **options):
    found = sv.compare(candidate, reference, **options)
    return [(one.outcome, one.name, one.message, one.frames) for one in found.failures]


def broken():
    raise ValueError("cut short")


def tiled(grid, origins, sizes):
    layout = Layout(grid.shape, origins, sizes)
    boxes = [
        grid[tuple(map(slice, at, at + size))].ravel() for at, size in zip(layout.origins, layout.sizes, strict=True)
    ]
    return replace(field(np.ma.concatenate(boxes)), shape=grid.shape, layout=layout)


def refined(values, origins, levels, **properties):
    layout = Layout((4,), origins, 2, levels, [True])
    return replace(field(np.array(values, float), axes=("i",), **properties), shape=(4,), layout=layout)


@pytest.mark.parametrize(
    ("candidate", "outcome", "message"),
    [
        (run(error="no folder"), "no_output", "no folder"),
        (run(), "no_output", "the candidate holds no output that can be compared"),
        (run({0: ONE}), "missing", "missing from the candidate; the reference has a/out.1"),
        (run(series({0: ONE}, "a/out")), "missing", "missing from the candidate; the reference has a/out.1"),
        (run(series({}, "a/out", errors={"a/out.x": "no number"})), "unreadable", "no number"),
        (run(series({1: broken}, "a/out")), "unreadable", "a/out.1: cut short"),
        (run(skipped={"a/out.1": "a pipe"}), "unreadable", "a/out.1: a pipe"),
        (run(skipped={"b": "a pipe", "a": "a link"}), "unreadable", "a: a link"),
        (run(series({1: ONE}, "a/out")), "wrong_label", "system is not stated; the reference has 'polar'"),
        (
            run(series({1: frame(ONE)._replace(labels={"system": "flat"})}, "a/out", "arrays")),
            "wrong_label",
            "system is 'flat'; the reference has 'polar'",
        ),
    ],
)
def test_a_frame_that_cannot_be_paired_fails_with_its_cause(candidate, outcome, message):
    reference = run(series({1: frame(ONE)._replace(labels={"system": "polar"})}, "a/out"))
    assert faults(candidate, reference) == [(outcome, "a/out", message, (1,))]
    assert sv.compare(run(series({1: ONE}, "a/out", "arrays")), reference).passed


@pytest.mark.parametrize(
    ("theirs", "outcome", "message"),
    [
        ({"v": GRID}, "missing", "the candidate lacks this field"),
        ({"u": GRID.T}, "wrong_shape", "its shape is (6, 4); the reference has (4, 6)"),
        ({"u": field(GRID, units="cm")}, "wrong_label", "its units are 'cm'; the reference has 'm'"),
        ({"u": field(GRID, axes=("y", "z"))}, "wrong_shape", "its axes are ('y', 'z'); the reference has ('y', 'x')"),
        (
            {"u": tiled(GRID, [[0, 0], [2, 0]], [[2, 6], [2, 2]])},
            "wrong_cells",
            "a tile is missing: 8 of the reference's 24 cells are absent, from index (2, 2)",
        ),
    ],
)
def test_a_field_that_cannot_be_paired_fails_with_its_cause(theirs, outcome, message):
    reference = run({3: {"u": field(GRID, units="m", axes=("y", "x"))}})
    assert faults(run({3: theirs}), reference) == [(outcome, "out/u", message, (3,))]


def test_axes_pair_by_name_with_their_masks():
    cube = np.ma.masked_equal(GRID.reshape(2, 3, 4), 5)
    reference = once(u=field(cube, axes=("z", "y", "x")))
    assert sv.compare(once(u=field(cube.transpose(1, 2, 0), axes=("y", "x", "z"))), reference).passed
    assert sv.compare(once(u=field(cube.data.T, axes=("x", "y", "z"))), reference).outcome is Outcome.WRONG_MASK
    square = np.ones((2, 2))
    for theirs in (field(square, axes=("x", "y")), replace(tiled(square, [0, 0], 2), axes=("x", "y"))):
        assert sv.compare(once(u=theirs), once(u=field(square, axes=("y", "x")))).passed == (theirs.layout is None)
    assert sv.compare(once(u=field(square, axes=("a", "b"))), once(u=replace(theirs, axes=("y", "x")))).passed
    assert sv.compare(once(u=field([1.0], axes=("row",))), once(u=field([1.0], axes=("x",)))).passed


@pytest.mark.parametrize(
    ("their_lone", "our_lone", "passed"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_only_lone_files_pair_whatever_their_names(their_lone, our_lone, passed):
    for theirs in (series({0: ONE}, "other"), series({5: ONE}), series({0: {"": [1.0]}})):
        assert sv.compare(run(theirs, lone=their_lone), run({0: ONE}, lone=our_lone)).passed == passed


def test_lone_files_pair_only_where_there_is_no_choice():
    def passes(theirs, ours):
        return sv.compare(run(theirs, lone=True), run(ours, lone=True)).passed

    assert passes({0: ONE}, {0: {"": [1.0]}})
    assert passes({0: ONE}, {0: {"out": [1.0], "n": field(3, role=Role.INFO)}})
    assert not passes({0: {"v": [1.0]}}, {0: ONE})
    assert not passes({0: ONE | {"v": [1.0]}}, {0: {"": [1.0]}})
    assert not passes({1: ONE, 2: ONE}, {3: ONE, 4: ONE})
    assert faults(run(skipped={"x": "a pipe"}, lone=True), run({0: ONE}, lone=True))[0][2] == "x: a pipe"


def test_an_alias_pairs_the_only_series_of_its_kind():
    a, b, c = (series({0: ONE}, name, alias="log") for name in "abc")
    assert sv.compare(run(b), run(a)).not_compared == {}
    assert sv.compare(run(b, c), run(a, c)).passed
    assert not sv.compare(run(b, c), run(a)).passed
    assert not sv.compare(run(c), run(a, c)).passed
    assert not sv.compare(run(series({0: ONE}, "b", alias="table")), run(a)).passed


def test_rows_pair_by_key():
    def table(rows, damage=None, wrong=None):
        values = np.ma.masked_equal([[row + (row == wrong), -row] for row in map(float, rows)], -4).reshape(-1, 2)
        return run({None: Frame({"u": field(values, rows=np.array(rows, int))}, damage=damage)})

    reference = table([2, 4, 6, 8])
    found = sv.compare(table([1, 2, 3, 4, 6, 8, 9]), reference)
    assert (found.passed, found.not_compared) == (True, {"out rows": "3 more in the candidate"})
    assert faults(table([2, 5, 6]), reference) == [
        ("missing", "out", "the candidate lacks 2 of the reference's 4 rows", (4, 8))
    ]
    assert faults(table([2, 4, 6], "cut"), reference) == [("unreadable", "out", "cut", (8,))]
    assert faults(table([]), reference) == [("missing", "out/u", "the candidate has no rows", (2, 4, 6, 8))]
    assert sv.compare(table([2, 4, 6], wrong=4), reference).series == (SeriesResult("out", 4, 2, (4, 8)),)
    late = rubric({"match": "u", "frames": [6, 9], "skip": True})
    assert sv.compare(table([2, 4, 7]), reference, rubric=late).series == (SeriesResult("out", 2, 2, ()),)
    assert faults(table([2, 6], wrong=6), reference, rubric=late)[0][3] == (4,)
    assert sv.compare(run(), reference, rubric=late).findings[0].frames == (2, 4)
    assert sv.compare(once(u=history([2, 4, 6, 8], np.ones((4, 3)))), reference).outcome is Outcome.WRONG_SHAPE


def test_the_rows_of_every_column_are_frames_and_a_static_field_fails_them_all():
    first = history([1, 2, 3], [1, 1, 1])
    fields = {"u": first, "v": replace(first), "w": history([4], [1]), "depth": [1.0]}
    terms = rubric({"match": "u", "frames": 3, "skip": True})
    assert sv.compare(once(**fields), once(**fields), rubric=terms).series == (SeriesResult("out", 4, 1, ()),)
    found = sv.compare(once(**fields | {"depth": [2.0]}), once(**fields))
    assert found.series == (SeriesResult("out", 4, 1, (1, 2, 3, 4)),)
    assert sv.compare(once(u=[2.0]), once(**ONE)).series == (SeriesResult("out", 1, None, (None,)),)
    assert sv.compare(run(), run({2: ONE, None: ONE, -1: ONE})).findings[0].frames == (None, -1, 2)


def test_all_that_is_left_out_is_listed():
    info = field(3, role=Role.INFO)
    candidate = run(
        {0: {"u": [1.0], "v": [1.0]}, 1: ONE, 2: ONE, 3: ONE},
        series({0: ONE}, "more"),
        series({}, "bare"),
        skipped={"core": "unknown", "notes": "empty"},
    )
    reference = run(
        series({0: broken}, "pickup", errors={"pickup.x": "no number"}),
        {0: {"n": info, "u": [1.0]}},
        skipped={"notes": "text"},
    )
    found = sv.compare(candidate, reference, exclude="pickup")
    assert found.passed
    assert list(found.not_compared.items()) == [
        ("bare", "only in the candidate"),
        ("core", "in the candidate: unknown"),
        ("more.0", "only in the candidate"),
        ("notes", "text"),
        ("out frames 1 ... 3", "only in the candidate"),
        ("out/n", "a count or solver detail, compared only if a rule names it"),
        ("out/v", "only in the candidate"),
        ("pickup.0", "excluded on request"),
        ("pickup.x", "excluded on request"),
    ]


def test_a_reference_that_proves_nothing_is_an_error():
    bare = once(t=field(1.0, role=Role.TIME), x=field([1.0], role=Role.GRID), u=np.zeros(0))
    assert refusal(sv.compare, bare, bare) == "the reference holds no values to compare"
    assert sv.compare(once(u=[1.0]), once(u=np.zeros(0))).outcome is Outcome.WRONG_SHAPE
    assert "no values" in refusal(compare_runs, once(u=[1.0]), once(u=np.zeros(0)), Rubric(), strict=True)
    cause = refusal(sv.compare, bare, run(skipped=dict.fromkeys("abcdef", "text")))
    assert cause == "the reference holds no values to compare; a: text; b: text; c: text; d: text; e: text"
    for reference, cause in ((run({0: broken}), "out.0: cut short"), (run(series({}, errors={"f": "bad"})), "bad")):
        assert refusal(sv.compare, bare, reference).startswith(f"the reference cannot be read: {cause}. To leave")
    assert refusal(sv.compare, bare, "absent").startswith("the reference cannot be read: ")
    assert sv.compare(*[once(u=[1.0], v=np.zeros(0))] * 2).passed


def test_nan_in_the_reference_is_noted_or_refused():
    nan = once(u=[math.nan, 1])
    assert compare_runs(nan, nan, Rubric()).notes == (
        "out/u: the reference holds NaN, which matches only NaN in the same cell",
    )
    assert sv.compare([math.nan], [math.nan]).notes[0].startswith("the array: ")
    assert refusal(compare_runs, run(), nan, Rubric(), strict=True) == (
        "the reference has NaN in out/u; if that is intended, give it a rule with allow_nan = true"
    )


def test_only_small_failures_of_the_default_rule_look_like_round_off():
    (note,) = sv.compare([1 + 14e-11], [1.0]).notes
    assert note == (
        "Every error is within 15 times the default bound, which looks like amplified round-off. "
        "If this run is known to be right, `sciverify calibrate` sets tolerances from it."
    )
    assert not sv.compare([1 + 16e-11], [1.0]).notes
    assert not sv.compare([1.0], [1.0]).notes
    candidate, reference = {"u": [1 + 2e-11], "v": [1 + 2e-11]}, {"u": [1.0], "v": [1.0]}
    assert not sv.compare(candidate, reference, rubric=rubric({"match": "u", "rtol": 1e-11})).notes
    assert not sv.compare(candidate, reference | {"w": [1.0]}).notes


def test_progress_is_told_of_each_frame_and_block():
    heard = []

    class Listener:
        frame = values = staticmethod(lambda *news: heard.append(news))

    runs = run({0: ONE, 1: {"u": GRID}}, series({0: ONE}, "b"))
    sv.compare(runs, runs, progress=Listener())
    assert heard == [(0, 3, "out"), (1,), (1, 3, "out"), (24,), (2, 3, "b"), (1,)]


@pytest.mark.parametrize("window", [4, 1000])
def test_any_two_tilings_pair_cell_by_cell(window, monkeypatch):
    monkeypatch.setattr(retile, "_SLAB", window)
    retile._in_slabs.cache_clear()
    grid = np.ma.masked_equal(GRID, 7)
    wrong = grid + (GRID == 15)
    rows, columns = ([[2, 0], [0, 0]], [2, 6]), ([[0, 4], [0, 0], [0, 2]], [4, 2])
    gaps = [[2, 3], [0, 0]], [2, 3]
    for theirs, ours, cells in (
        (rows, columns, 23),
        (None, rows, 23),
        (columns, None, 23),
        (columns, gaps, 11),
        (None, gaps, 11),
    ):
        candidate = wrong if theirs is None else tiled(wrong, *theirs)
        found = sv.compare(once(u=candidate), once(u=grid if ours is None else tiled(grid, *ours)))
        (finding,) = found.findings
        assert (finding.cells, finding.cells_over, finding.worst.index) == (cells, 1, {"axis0": 2, "axis1": 3})
        assert found.notes == ("out: the reference's tiles leave gaps, which are not compared",) * (ours is gaps)
    assert not sv.compare(*[once(u=tiled(grid, *rows))] * 2).notes
    retile._in_slabs.cache_clear()


@pytest.mark.parametrize("window", [1, 1000])
def test_refined_meshes_pair_block_by_block(window, monkeypatch):
    monkeypatch.setattr(retile, "_SLAB", window)
    centres = refined([2.5, 3.5, 1.25, 1.75, 0.25, 0.75], [2, 2, 0], [0, 1, 1])
    ours = refined([1, 2, 3, 4, 5, 6], [0, 2, 2], [1, 1, 0], coordinates=lambda: {"x": centres})
    (finding,) = sv.compare(once(u=refined([5, 6, 1, 2, 3, 9], [2, 0, 2], [0, 1, 1])), once(u=ours)).findings
    assert (finding.cells, finding.cells_over) == (6, 1)
    assert (finding.worst.index, finding.worst.level, finding.worst.coordinates) == ({"i": 3}, 1, {"x": 1.75})
    assert [describe_position(ours, n)[2]["x"] for n in range(6)] == [0.25, 0.75, 1.25, 1.75, 2.5, 3.5]
    assert Survey(ours).region(Rule((), index={"i": (1, 2)}))(0, 6).tolist() == [0, 0, 1, 1, 1, 0]
    assert Survey(ours).region(Rule((), region={"x": (0.75, 2.5)}, index={"i": (0, 1)}))(1, 6).tolist() == [
        1,
        1,
        1,
        0,
        0,
    ]
    message = "the meshes are refined differently: 6 of the reference's 6 cells are absent, from index (2,) on level 0"
    found = sv.compare(once(u=refined([1, 2, 3, 4, 5, 6], [0, 4, 6], [0, 1, 1])), once(u=ours))
    assert found.findings == (Finding(Outcome.WRONG_CELLS, "out", "u", message=message, frames=(None,)),)
    assert not found.notes


def test_both_sides_are_read_as_the_rubric_says(tmp_path):
    for side, value in (("a", 1), ("b", 2)):
        (tmp_path / side).mkdir()
        np.float32([value]).tofile(tmp_path / side / "u.xyz")
        (tmp_path / side / "v.json").write_text(f'{{"v": {value}}}')
    terms = rubric({"match": "v.json"}, read=[{"match": "*.xyz", "format": "raw", "dtype": "float32"}])
    assert [one.max_error for one in sv.compare(tmp_path / "a", tmp_path / "b", rubric=terms).failures] == [1, 1]
    found = sv.compare(tmp_path / "a/u.xyz", tmp_path / "b/u.xyz", format="raw", read={"dtype": "float32"})
    assert found.failures[0].max_error == 1
    lone = [(tmp_path / side / "v.json").rename(tmp_path / side / "v.xyz") for side in "ab"]
    assert sv.compare(*lone, format="json").failures[0].max_error == 1


def test_a_confined_candidate_gets_no_file_from_outside_and_no_more_than_its_share(tmp_path):
    for side in ("reference", "linked", "large"):
        (tmp_path / side).mkdir()
    (tmp_path / "reference/u.csv").write_text("u\n1\n")
    (tmp_path / "linked/u.csv").symlink_to(tmp_path / "reference/u.csv")
    with open(tmp_path / "large/u.csv", "w") as stream:
        stream.write("u\n" + "1\n" * 20_000)
        stream.truncate(1 << 24)
    reference = open_reference(tmp_path / "reference", Rubric())

    def cause(side):
        candidate = open_candidate(tmp_path / side, reference, Rubric(), confined_to=str(tmp_path / side))
        return compare_runs(candidate, reference, Rubric()).cause

    assert cause("reference") == ""
    assert "leads out of the candidate" in cause("linked")
    assert "reference" in cause("large")
    assert "reference" in sv.compare(tmp_path / "large", tmp_path / "reference").cause


def test_words_equal_only_the_same_words():
    def message(theirs, ours):
        ((outcome, _, text, _),) = faults(once(u=theirs), once(u=ours))
        return f"{outcome}: {text}"

    assert message([False], words("a")) == "wrong_label: it holds numbers; the reference has text"
    assert message(words("a"), [False]) == "wrong_label: it holds text; the reference has numbers"
    long = message(words("a", "b" * 81, "c"), words("a", "d" * 81, "e"))
    assert long == f"wrong_label: item 1 is '{'b' * 80}'; the reference has '{'d' * 80}'"
    assert message(*(Words.lazy((), one.split) for one in "ab")) == "wrong_label: it is 'a'; the reference has 'b'"
    assert message(Words.lazy((1,), broken), words("a")) == "unreadable: cut short"
    cause = refusal(sv.compare, once(u=words("a")), once(u=Words.lazy((1,), broken)))
    assert cause == "the reference cannot be read: cut short"


def test_wrong_words_fail_their_own_rows():
    def table(text):
        return once(u=words(*text, rows=np.arange(len(text))))

    assert faults(table("axc"), table("abcd"))[0][3] == (1, 3)
    terms = rubric({"match": "u", "frames": 1, "skip": True})
    assert faults(table("axcx"), table("abcd"), rubric=terms)[0][3] == (3,)
    assert sv.compare(table("axcd"), table("abcd"), rubric=terms).findings == (Finding("passed", "out", "u", 3, 0, 16),)


def test_only_an_array_that_grows_may_be_longer():
    ours = field(GRID[:2])
    growing = once(u=replace(ours, source=Growing(ours.source)))
    found = sv.compare(once(u=GRID[:3]), growing)
    assert (found.passed, found.not_compared) == (True, {"out rows": "1 more in the candidate"})
    for theirs in (GRID[:1], GRID.reshape(6, 4), GRID.reshape(2, 12), tiled(GRID, [0, 0], [4, 6])):
        assert sv.compare(once(u=theirs), growing).outcome is Outcome.WRONG_SHAPE
    assert sv.compare(once(u=GRID), once(u=ours)).outcome is Outcome.WRONG_SHAPE


def test_retiling_keeps_large_integers_exact():
    ours = np.full((2, 2), 2**60)
    assert not sv.compare(once(u=tiled(ours + 1, [[0, 1], [0, 0]], [2, 1])), once(u=ours)).passed


def test_a_frame_with_only_a_time_is_not_graded_and_a_skipped_one_is_not_opened():
    first, second = ({"t": field(time, role=Role.TIME)} for time in (1.0, 2.0))
    candidate, reference = run({0: ONE, 1: first, 3: ONE}), run({0: ONE, 1: second, 2: broken, 3: ONE})
    found = sv.compare(candidate, reference, rubric=rubric({"match": "*", "frames": 2, "skip": True}))
    assert (found.passed, found.series) == (True, (SeriesResult("out", 2, 0, ()),))


def test_an_axis_that_is_not_refined_keeps_its_indices():
    layout = Layout((2, 1), [0, 0], [2, 2], 1, [False, True])
    cells = replace(field(np.ones(4), axes=("j", "i")), shape=(2, 1), layout=layout)
    assert Survey(cells).region(Rule((), index={"j": (0, 0)}))(0, 4).tolist() == [1, 1, 0, 0]


def test_words_pair_by_row_key_as_numbers_do():
    def names(rows, words):
        return once(u=Words.lazy((len(rows),), words.split, rows=np.array(rows)))

    ours = names([1, 2, 3], "a b c")
    assert sv.compare(names([0, 1, 2, 3], "x a b c"), ours).passed
    assert faults(names([0, 1, 2, 3], "a b b c"), ours) == [
        ("wrong_label", "out/u", "item 0 is 'b'; the reference has 'a'", (1,))
    ]
    assert [fault[::3] for fault in faults(names([1, 3], "a c"), ours)] == [("missing", (2,))]
    assert [fault[::3] for fault in faults(names([1, 3], "a b"), ours)] == [("wrong_label", (2, 3))]
