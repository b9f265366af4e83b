import shutil

import numpy as np
import pytest
from checks.judging import frames, judge, lorenz_96, measured
from scipy import stats

import sciverify as sv
from sciverify.comparators.checks.ensembles import Ensemble
from sciverify.data.findings import Outcome
from sciverify.tolerances.rubric_file import load_rubric


def normal(seed, size=20_000):
    return np.random.default_rng(seed).normal(size=size)


def test_a_change_fails_only_if_it_matters():
    shifted, reference = normal(1) + 0.12, normal(0)
    comparison = judge(shifted, reference, check="distribution", effect=0.01)
    (statistic,) = measured(comparison).values()
    assert not comparison.passed
    assert statistic.p_value == stats.ks_2samp(shifted, reference).pvalue
    assert judge(shifted, reference, check="distribution", effect=0.1).passed
    assert 0.025 < statistic.detectable < 0.04


def test_the_number_of_samples():
    rule = {"check": "distribution", "effect": 0.01}
    assert judge(normal(1, 30_000), normal(0), **rule).passed
    assert judge(normal(1, 500), normal(0), **rule).outcome is Outcome.MISSING
    assert judge(normal(1, 500), normal(0), **rule, samples=500).passed
    assert judge(normal(1, 2_000_000), normal(0), **rule).outcome is Outcome.WRONG_SHAPE
    with pytest.raises(sv.TaskError, match="too few"):
        judge(normal(1, 20), normal(0, 20), **rule)


def test_a_constant_fails_though_its_distance_is_under_the_effect():
    rare = (normal(0) > 2) * 1.0
    assert judge((normal(1) > 2) * 1.0, rare, check="distribution", effect=0.1).passed
    assert not judge(rare * 0, rare, check="distribution", effect=0.1).passed


def test_histograms():
    def compare(sample, effect=0.005, factor=1, **keys):
        theirs, ours = (np.histogram(one, 40, (-3, 3))[0] for one in (sample, normal(0)))
        return judge(theirs * factor, ours, check="histogram", effect=effect, **keys)

    assert compare(normal(1)).passed
    assert not compare(normal(1) + 0.1).passed
    assert compare(normal(1) + 0.1, effect=0.1).passed
    assert "the total" in compare(normal(1, 10_000)).cause
    assert compare(normal(1, 10_000), samples=9000).passed
    assert not compare(normal(1, 10_000), samples=11_000).passed
    assert "whole numbers" in compare(normal(1), factor=0.3).cause


def test_a_copied_histogram_fails():
    counts = np.random.default_rng(0).multinomial(5000, np.full(20, 0.05), 4)
    reference = frames([0, 1], counts[:2])
    assert judge(frames([0, 1], counts[2:]), reference, check="histogram", effect=0).passed
    assert judge(frames([0, 1], counts[[2, 2]]), reference, check="histogram", effect=0).series[0].failed == (1,)


RUBRIC = """
version = 1
[[rule]]
match = "x"
check = "ensemble"
members = "members/*"
window = [20, inf]
"""


def save(folder, t, x):
    folder.mkdir(parents=True)
    np.savez(folder / "state.npz", t=t, x=x)
    return folder


@pytest.fixture(scope="module")
def chaos():
    return lorenz_96(36, 8, 0, steps=1600)


@pytest.fixture
def task(tmp_path, chaos):
    t, runs = chaos
    save(tmp_path / "reference" / "l96", t, runs[0])
    for number, run in enumerate(runs[1:30]):
        save(tmp_path / "rubrics" / "l96" / "members" / f"{number}", t, run)
    (tmp_path / "rubrics" / "l96" / "rubric.toml").write_text(RUBRIC)
    return tmp_path


def test_perturbed_starts_pass_and_a_changed_forcing_fails(task, chaos):
    t, runs = chaos
    verifier = sv.Verifier(task / "reference", task / "rubrics")
    candidates = [*runs[30:], *lorenz_96(2, 9, 1, steps=1600)[1], *lorenz_96(2, 7, 1, steps=1600)[1]]
    rewards = [verifier.grade(save(task / f"{n}" / "l96", t, x).parent).reward for n, x in enumerate(candidates)]
    assert rewards == [1] * 6 + [0] * 4
    assert not sv.compare(task / "0" / "l96", task / "reference" / "l96", rtol=0.1).passed


def test_a_bad_or_small_ensemble_raises_whatever_the_candidate_holds(task):
    members = task / "rubrics" / "l96" / "members"

    def grade():
        sv.grade(task / "nothing", task / "reference", rubrics=task / "rubrics")

    (members / "7" / "state.npz").write_bytes(b"PK")
    with pytest.raises(sv.TaskError, match=r"in the member .*7"):
        grade()
    for number in range(3, 29):
        shutil.rmtree(members / f"{number}")
    shutil.copytree(members / "0", members / "copy")
    with pytest.raises(sv.TaskError, match="has 4 different runs"):
        grade()


def test_an_ensemble_that_would_pass_zeros_raises(tmp_path):
    for seed in range(5):
        np.save(tmp_path / f"{seed}.npy", normal(seed, 50))
    with pytest.raises(sv.TaskError, match="run of zeros"):
        judge(normal(8, 50), normal(9, 50), check="ensemble", members=f"{tmp_path}/*.npy")


def test_what_the_members_hold_is_part_of_the_task(task):
    before = load_rubric(task / "rubrics" / "l96" / "rubric.toml").input_digests()
    floor = sv.Verifier(task / "reference", task / "rubrics").measure_floor(task / "rubrics")
    moved = shutil.move(task / "rubrics", task / "moved")
    assert load_rubric(moved / "l96" / "rubric.toml").input_digests() == before
    assert sv.Verifier(task / "reference", moved, floor=floor).floor == 0
    shutil.copy(moved / "l96" / "members" / "0" / "state.npz", moved / "l96" / "members" / "1")
    with pytest.raises(sv.TaskError, match="another rubric"):
        sv.Verifier(task / "reference", moved, floor=floor)


def test_a_broken_relation_between_usual_values_fails():
    common = normal(0, 40)
    ensemble = Ensemble(np.column_stack([common, common + 0.01 * normal(1, 40)]), np.zeros(2))
    assert all(one.passed for one in ensemble.each(["a", "b"], np.array([1, -1]), 1e-6))
    assert not ensemble.together(np.array([1, -1]), 1e-6)[0].passed
    assert ensemble.together(np.array([1, 1]), 1e-6)[0].passed


def test_the_p_values_of_a_normal_ensemble_are_uniform():
    tests = [
        [*(ensemble := Ensemble(runs[1:], np.zeros(3))).each(list("abc"), runs[0], 1), *ensemble.together(runs[0], 1)]
        for runs in normal(0, (1500, 9, 3))
    ]
    for column in zip(*tests, strict=True):
        assert stats.kstest([one.p_value for one in column], "uniform").pvalue > 0.01
