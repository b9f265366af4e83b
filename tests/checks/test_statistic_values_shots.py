"""What the tests of shots take from a model, a circuit and the reference's first shots."""

import numpy as np
import pytest
from checks.judging import fisher, frames, judge, measured, near, packed, problem
from core.building import run, series
from scipy import stats

from sciverify.comparators.checks.model_rates import model_rates
from sciverify.comparators.checks.shots import ShotTests
from sciverify.readers.stim.models import Model

SHOTS = {"check": "shots"}


def coins(shots, width, seed=0):
    return np.random.default_rng(seed).random((shots, width)) < 0.5


def results(theirs, ours, *more, **named):
    tests = ShotTests(packed(ours), {"width": len(ours[0])}, *more, **named)
    return {one.name: one for one in tests.run(tests.count(packed(theirs), len(theirs)), 0.08)}


@pytest.mark.parametrize(("length", "ending"), [(8, "bit 7"), (10, "bit 7 ^ 2 more")])
def test_parities_are_tested_on_the_shots_that_did_not_choose_them(length, ending):
    theirs, ours = coins(100, 10, 1), coins(400, 10)
    found = results(theirs, ours, known=[tuple(range(length))])["parities"]
    odd = [int((side[:, :length].sum(axis=1) % 2).sum()) for side in (theirs, ours[200:])]
    assert (found.threshold, found.p_value) == (0.01, near(fisher(odd[0], 100, odd[1], 200)))
    assert found.rates[0].label.endswith(f"bit 6 ^ {ending}")


def test_pairs_are_tested_on_the_shots_that_did_not_choose_them():
    ours = np.zeros((400, 129), bool)
    ours[:, :2] = coins(400, 1)
    found = results(np.zeros((100, 129)), ours)["pairs"]
    assert (found.rates[0].label, found.reference) == ("bit 0 & bit 1", ours[100:, 0].mean())


def test_a_model_gives_the_pairs_and_their_rates():
    model = model_rates(Model(129, 0, {(0, 100): 0.25}), 129)
    found = results(np.zeros((100, 129)), np.zeros((4, 129)), model)["pairs"]
    assert (found.rates[0].label, found.reference) == ("bit 0 & bit 100", near(0.25))


def test_heavy_shots_and_repeats_are_counted_on_both_sides():
    found = results([[0, 0], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 1], [1, 1]])
    assert {rate.label for rate in found["heavy shots"].rates} == {f"shots with {n} or more ones" for n in (1, 2)}
    assert results([[0]], [[0]])["heavy shots"].rates[0].label == "shots with 1 or more ones"
    found = results(np.eye(30)[:10], np.eye(30)[10:])["repeats"]
    assert (found.candidate, found.reference) == (1, 1)


def test_each_frame_of_shots_has_a_share_of_the_rate():
    both = frames([0, 1], [coins(200, 3, seed) for seed in range(2)])
    assert measured(judge(both, both, **SHOTS))["bits"].threshold == 1e-6 / 8


def test_up_to_ten_times_the_references_shots_are_read():
    assert judge(coins(3000, 3, 1), coins(200, 3), shots=100, **SHOTS).findings[0].cells == 2000 * 3
    assert judge(np.zeros((2**20 + 2000, 1), bool), np.zeros((200, 1), bool), shots=1, **SHOTS).passed


@pytest.mark.parametrize(("ones", "blind"), [(5, True), (6, True), (12, False)])
def test_whether_empty_shots_would_pass(ones, blind):
    ours = np.c_[np.arange(100) < ones] * [1, 1]
    tests = ShotTests(packed(ours), {"width": 2}, known=[(0, 1)])
    assert tests.pass_empty_shots(100, 0.08) == blind == all(one.passed for one in results(ours * 0, ours).values())


def test_empty_shots_pass_if_they_are_too_few_for_any_test():
    tests = ShotTests(packed(coins(400, 3)), {"width": 3}, known=[(0, 1)])
    assert [tests.pass_empty_shots(shots, 0.08) for shots in (1, 20)] == [True, False]


def test_shots_that_are_all_alike_pass_only_where_the_references_are():
    ours = np.tile([1, 0], (4, 1))
    assert judge(np.tile([1, 0], (8, 1)), ours, **SHOTS).passed
    assert "all its shots are alike" in judge(ours[:, ::-1], ours, **SHOTS).cause
    rare = np.c_[np.ones(200), np.arange(200) == 0]
    assert judge(np.tile([1, 0], (200, 1)), rare, **SHOTS).passed
    assert not ShotTests(packed(ours * 0), {"width": 2}).pass_empty_shots(4, 0.01)


def test_a_model_must_be_readable_and_fit_the_reference(tmp_path):
    rule = SHOTS | {"model": str(model := tmp_path / "a.dem")}
    model.write_text("error(0.5) D0\n")
    assert 2 * stats.binom.cdf(0, 31, 0.5) > 1e-9 / 2 > 2 * stats.binom.cdf(0, 32, 0.5)
    assert judge(coins(31, 1), np.zeros((31, 1)), **rule).passed
    assert "do not fit the model" in problem(np.zeros((32, 1)), **rule)
    model.write_text("wrong(0.5) D0\n")
    assert "wrong" in problem(np.zeros((32, 1)), **rule).partition("cannot be read")[2]


FIRST, SECOND = "M 0 1 2 3\nDETECTOR rec[-4] rec[-3] rec[-2]", "M 0 1 2 3\nDETECTOR rec[-3] rec[-2] rec[-1]"


@pytest.mark.parametrize("folder", ["", "sub"])
@pytest.mark.parametrize(
    ("circuits", "watched"),
    [
        ({"a.stim": FIRST, "b.STIM": SECOND, ".c.stim": "junk"}, {"M0 ^ M1 ^ M2", "M1 ^ M2 ^ M3"}),
        ({"a.stim": FIRST, "shots.stim": SECOND}, {"M1 ^ M2 ^ M3"}),
        ({"a.stim": "junk"}, None),
    ],
)
def test_the_circuits_beside_measurements_name_their_parities(tmp_path, monkeypatch, folder, circuits, watched):
    monkeypatch.chdir(tmp_path)
    (tmp_path / folder).mkdir(exist_ok=True)
    for name, text in circuits.items():
        (tmp_path / folder / name).write_text(text)
    stream = series({None: {"u": packed(coins(200, 4))}}, terms={"width": 4, "measurements": 4})
    ours = run(stream, paths={"out.None": f"{folder}/shots.01".lstrip("/")})
    found = judge(ours, ours, **SHOTS)
    if watched:
        assert ({rate.label for rate in measured(found)["parities"].rates}, found.notes) == (watched, ())
    else:
        assert "junk" in found.notes[0].partition("are not tested")[2]
