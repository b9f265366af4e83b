"""One right sample, handed in for several frames or files."""

import numpy as np
import pytest
from checks.judging import frames, judge, measured, sample, surface_code, write_shots

import sciverify as sv
from sciverify.comparators.checks import shot_copies

SEEN, IN_ROW = "shots seen in an earlier sample", "shots seen in the same row of an earlier sample"


def draws(seed, count=3, width=40, rate=0.2, shots=2000):
    return list(np.random.default_rng(seed).random((count, shots, width)) < rate)


def failed_frames(theirs, ours, **rule):
    found = judge(*(frames(range(len(ours)), side) for side in (theirs, ours)), **{"check": "shots"} | rule)
    return [frame for finding in found.failures for frame in finding.frames]


@pytest.mark.parametrize(
    ("third", "failed"),
    [
        (lambda a, b, c: c, []),
        (lambda a, b, c: b, [2]),
        (lambda a, b, c: a, [2]),
        (lambda a, b, c: a[::-1], [2]),
        (lambda a, b, c: np.vstack([c[100:], a[:50], b[:50]]), [2]),
    ],
    ids=["fresh", "the last", "the first", "reordered", "a few"],
)
def test_a_frame_of_copied_shots_fails(third, failed):
    own = draws(1)
    assert failed_frames([*own[:2], third(*own)], draws(0)) == failed


def test_the_rows_show_a_copy_of_shots_of_one_bit():
    own, ours = (draws(seed, width=1, rate=0.05) for seed in (1, 0))
    assert failed_frames(own, ours) == []
    found = measured(judge(frames(range(3), own[:1] * 3), frames(range(3), ours), check="shots"))
    assert found[SEEN].passed and not found[IN_ROW].passed


@pytest.mark.parametrize("shots", [1000, 2000, 9000])
def test_a_run_may_repeat_itself_as_the_reference_does_but_need_not(shots):
    own, ours = draws(1, shots=shots), draws(0)[:1] * 3
    assert failed_frames(own[:1] * 3, ours, shots=1000) == failed_frames(own, ours, shots=1000) == []


def test_the_reference_passes_against_itself_under_two_rules():
    ours = frames(range(3), draws(0))
    assert judge(ours, ours, {"match": "u", "check": "shots"}, check="shots").passed


def test_copies_are_found_among_a_share_of_the_hashes(monkeypatch):
    monkeypatch.setattr(shot_copies, "_MOST_KEPT", 200)
    own, ours = draws(1), draws(0)
    assert failed_frames([*own[:2], own[0][::-1]], ours) == [2]
    assert failed_frames(own, ours) == failed_frames(own[:1] * 3, ours[:1] * 3) == []


@pytest.mark.parametrize(("seeds", "passed"), [((2, 3), True), ((2, 2), False)])
def test_a_copied_file_fails_in_any_format(tmp_path, seeds, passed):
    for side, own in {"reference": (0, 1), "candidate": seeds}.items():
        for format, seed in zip(("b8", "hits"), own, strict=True):
            write_shots(tmp_path / side / "case" / format, sample(surface_code(), 3000, seed), surface_code(), format)
    assert (sv.grade(tmp_path / "candidate", tmp_path / "reference").reward == 1) == passed


def test_independent_frames_fail_no_more_often_than_stated():
    sides = [[frames(range(2), draws(2 * n + side, 2, 8, shots=200)) for side in (0, 1)] for n in range(60)]
    found = [measured(judge(*pair, top={"false_reject_rate": 0.49}, check="shots")) for pair in sides]
    assert sum(not one[name].passed for one in found if SEEN in one for name in (SEEN, IN_ROW)) <= 1


@pytest.mark.parametrize("third", [lambda a, b: a, lambda a, b: a[::-1], lambda a, b: b[::-1]])
def test_a_copied_sample_of_a_distribution_fails(third):
    own, ours = np.random.default_rng(0).normal(size=(2, 3, 500))
    assert failed_frames(own, ours, check="distribution", effect=0) == []
    assert failed_frames([*own[:2], third(*own[:2])], ours, check="distribution", effect=0) == [2]


def test_samples_of_two_values_may_have_the_same_counts():
    own, ours = np.random.default_rng(0).random((2, 2, 500)) < 0.5
    assert failed_frames([own[0], own[0][::-1]], ours, check="distribution", effect=0) == []


def test_a_histogram_copied_from_any_earlier_frame_fails():
    own, ours = np.random.default_rng(0).poisson(500, (2, 3, 30))
    assert failed_frames(own, ours, check="histogram", effect=0) == []
    assert failed_frames(own[[0, 1, 0]], ours, check="histogram", effect=0) == [2]
    assert failed_frames(own[[0, 1, 0]], ours[[0, 1, 0]], check="histogram", effect=0) == []


def test_rare_events_may_be_missing_from_several_frames():
    ours = np.arange(1000) < np.array([[1], [0], [2], [0]])
    assert failed_frames(ours[[1, 0, 1, 1]], ours, check="distribution", effect=0) == []


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_frame_may_repeat_where_the_reference_does_but_for_round_off(order):
    generator = np.random.default_rng(0)
    own, ours = generator.normal(size=(2, 2, 500))
    again = ours[0][order] * (1 + 1e-14 * generator.normal(size=500))
    assert failed_frames([*own, own[0][order]], [*ours, again], check="distribution", effect=0) == []


def test_a_copy_fails_though_the_samples_are_far_from_zero():
    own, ours = 1e9 + np.random.default_rng(0).normal(size=(2, 2, 500))
    assert failed_frames(own[[0, 0]], ours, check="distribution", effect=0) == [1]


@pytest.mark.parametrize(("hops", "failed"), [(3, []), (40, [2])])
def test_a_histogram_that_changes_slowly_may_come_back(hops, failed):
    own, ours = np.random.default_rng(0).poisson(5000, (2, 30))
    hop = np.pad([-1, 1], (0, 28))
    found = failed_frames([own, own + hop, own], [ours, ours + hop, ours + hops * hop], check="histogram", effect=0)
    assert found == failed


def test_shots_may_be_grouped_by_their_value():
    own, ours = (draws(seed, width=2, rate=0.5) for seed in (1, 0))
    assert failed_frames([shots[np.lexsort(shots.T)] for shots in own], ours) == []


@pytest.mark.parametrize("rule", [{"check": "shots"}, {"check": "distribution", "effect": 0}])
def test_the_cause_of_one_seed_throughout_says_what_to_do(rule):
    sides = (frames(range(3), side) for side in (draws(1)[:1] * 3, draws(0)))
    assert "a seed of its own" in judge(*sides, **rule).cause


def test_a_copy_fails_though_the_samples_are_tiny():
    own, ours = 1e-12 * np.random.default_rng(0).normal(size=(2, 2, 500))
    assert failed_frames(own[[0, 0]], ours, check="distribution", effect=0) == [1]


def test_a_frozen_frame_fails_where_the_references_samples_only_change_places():
    own, ours = np.random.default_rng(0).normal(size=(2, 500))
    assert failed_frames([own, own], [ours, ours[::-1]], check="distribution", effect=0) == [1]
