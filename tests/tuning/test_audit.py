import gzip
import json
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

import sciverify as sv
from sciverify.data.field import Field
from sciverify.testing import writers
from sciverify.tuning.common import cells_by_row

WAVE = np.sin(np.linspace(0.1, 6, 100))
TABLE = "shock/srtube.block0.out1.00003.tab"


def topics(problems):
    return {problem.topic for problem in problems}


def said(problems):
    return " ".join(problem.message for problem in problems)


def rubric(folder, case, text):
    (folder / "rubrics" / case).mkdir(parents=True)
    (folder / "rubrics" / case / "rubric.toml").write_text(f"version = 1\n{text}")
    return folder / "rubrics"


def arrays(folder, **fields):
    (folder / "reference" / "case").mkdir(parents=True)
    np.savez(folder / "reference" / "case" / "out.npz", **fields)
    return folder / "reference"


def test_the_example_is_sound(example, tmp_path, command):
    (tmp_path / "solver.c").write_text("int main() {}")
    folders = {"reference": "reference", "rubrics": "rubrics", "fixed": "repaired", "unfixed": "unfixed"}
    options = [word for name, folder in folders.items() for word in (f"--{name}", example / folder)]
    status, output = command("audit", *options, "--agent-dir", tmp_path, "--json")
    report = json.loads(output)
    assert (status, report["faults"], report["warnings"], report["floor"], report["leaks"]) == (0, [], [], 0.5, [])
    assert {name: rewards["case_shock"] for name, rewards in report["lazy"].items()} == {
        "nothing": 0,
        "zeros": 0,
        "first frame repeated": 0,
        "cut short": pytest.approx(1 / 6),
        "shuffled cells": 0,
    }
    assert "shock/srtube.out1/cycle" in report["uncovered"]


def test_a_rubric_that_lazy_candidates_pass(example, tmp_path, command):
    rubrics = rubric(tmp_path, "shock", "[tolerance]\natol = 1e3")
    status, output = command("audit", "--reference", example / "reference", "--rubrics", rubrics)
    assert status == 1 and output.startswith("UNSOUND") and "What to do:\n  Tighten the rubric" in output
    assert all(f'"{name}" passes shock' in output for name in ("zeros", "first frame repeated", "shuffled cells"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[rule]]\nmatch = "rho"\natol = 100\nreason = "a guess"', "so zeros pass: srtube.out1/rho"),
        ("[tolerance]\nrtol = 0.3", "lets large errors pass"),
        ('[[rule]]\nmatch = "srtube.out1"\nframes = 3\natol = 100', "zeros pass in the last frame: srtube.out1"),
    ],
)
def test_a_loose_bound_that_other_bounds_would_disguise(example, tmp_path, text, words):
    result = sv.audit(example / "reference", rubric(tmp_path, "shock", text))
    assert topics(result.faults) == {"bounds"} and words in said(result.faults)


def test_the_smallest_error_caught_is_the_one_that_compare_catches(tmp_path):
    decay = np.r_[np.zeros(50), np.geomspace(1e-19, 1e-4, 100)]
    reference, rubrics = arrays(tmp_path, u=decay), rubric(tmp_path, "case", "[tolerance]\natol = 1e-6")
    result = sv.audit(reference, rubrics)
    (quantity,) = result.quantities
    assert quantity.smallest_error == pytest.approx(0.01)
    assert quantity.hidden == pytest.approx(np.mean(decay[50:] <= 1e-6))
    assert result.sound and "most values are smaller than their bound: out.npz/u (86%)" in said(result.warnings)
    for factor, passed in ((0.99, True), (1.01, False)):
        assert sv.compare(decay * (1 + factor * quantity.smallest_error), decay, atol=1e-6).passed == passed


def test_a_small_wave_below_the_bound_on_its_background(tmp_path):
    reference = arrays(tmp_path, density=1 + 1e-7 * WAVE, u=WAVE)
    result = sv.audit(reference, rubric(tmp_path, "case", "[tolerance]\nrtol = 1e-6"))
    assert result.sound and "variation from cell to cell: out.npz/density" in said(result.warnings)


@pytest.mark.parametrize(
    ("text", "sound"), [('[[rule]]\nmatch = "net"\nreason = "noise"', True), ("[tolerance]", False)]
)
def test_only_a_stated_reason_excuses_a_hidden_small_quantity(tmp_path, text, sound):
    reference = arrays(tmp_path, net=(WAVE + 3) - 3 - WAVE, u=WAVE)
    assert sv.audit(reference, rubric(tmp_path, "case", f"{text}\natol = 1e-14")).sound == sound


@pytest.mark.parametrize(
    "small",
    [0.5 * WAVE, 1e-17 * WAVE, np.random.default_rng(0).normal(0, 1e-15, 100), np.arange(100) % 3 / 1024],
    ids=["plain", "tiny", "erratic", "few bits"],
)
@pytest.mark.parametrize("check", ["", 'check = "reduce"\nstatistic = "max"'])
def test_a_large_neighbour_does_not_make_a_quantity_noise(tmp_path, small, check):
    rubrics = rubric(tmp_path, "case", f'[[rule]]\nmatch = "B"\natol = 10\nreason = "calibrated"\n{check}')
    result = sv.audit(arrays(tmp_path, n=1e19 * (2 + WAVE), B=small), rubrics)
    assert "zeros pass: out.npz/B" in said(result.faults)


@pytest.mark.parametrize(("size", "sound"), [(1e-15, True), (1e-11, False)])
def test_an_author_may_vouch_for_minute_noise(tmp_path, size, sound):
    rubrics = rubric(tmp_path, "case", '[[rule]]\nmatch = "net"\natol = 1e-10\nreason = "round-off"')
    result = sv.audit(arrays(tmp_path, net=size * WAVE, u=WAVE), rubrics)
    assert result.sound == sound and "zeros pass: out.npz/net" in said(result.warnings + result.faults)


@pytest.mark.parametrize(("momentum", "sound"), [(1e-8, True), (1e-6, False)])
def test_a_hint_tells_amplified_round_off_from_a_signal(tmp_path, momentum, sound):
    (case := tmp_path / "reference" / "case").mkdir(parents=True)
    rows = (f"{t:.12e} {1 + t:.12e} {momentum * np.sin(t):.12e} {0.5 + t:.12e}\n" for t in np.linspace(0, 1, 9))
    (case / "run.hst").write_text("# Athena++ history data\n# [1]=time [2]=mass [3]=1-mom [4]=1-KE\n" + "".join(rows))
    rubrics = rubric(tmp_path, "case", '[[rule]]\nmatch = "1-mom"\natol = 1e-5\nreason = "noise"')
    assert sv.audit(case.parent, rubrics).sound == sound


def travelling_waves(folder):
    t = np.linspace(0, 10, 21)
    u = 2 + np.sin(2 * np.pi * (np.linspace(0, 1, 32, endpoint=False) - 0.13 * t[:, None]))
    return arrays(folder, t=t, u=u, v=u)


@pytest.mark.parametrize(
    ("keys", "smallest"),
    [
        ("frames = [2, inf]\nrtol = 0.5", 0.5),
        ("frames = [2, 19]\nrtol = 1e9", 1e9),
        ("frames = [2, inf]\nrtol = 1e-6", 1e-6),
        ("frames = 0\nrtol = 0.5", 1e-11),
        ("index = { axis1 = [0, 2] }\nrtol = 0.5", 1e-11),
        ("index = { axis1 = [0, 3] }\nrtol = 0.5", 0.5),
        ("frames = 7\nindex = { axis1 = [0, 15] }\nrtol = 0.5", 0.5),
        ('check = "sign"\nrtol = 0.5', 0.5),
    ],
)
def test_the_loosest_frames_or_regions_set_the_smallest_error(tmp_path, keys, smallest):
    result = sv.audit(travelling_waves(tmp_path), rubric(tmp_path, "case", f'[[rule]]\nmatch = "v"\n{keys}'))
    found = next(one for one in result.quantities if one.name == "out.npz/v")
    assert found.smallest_error == pytest.approx(smallest)
    assert result.sound == (smallest < 0.1)


@pytest.mark.parametrize("check", ['"interpolate"', '"sign"', '"unordered"', '"drift"', '"reduce"\nstatistic = "max"'])
@pytest.mark.parametrize("atol", [1e-9, 100])
def test_a_check_that_zeros_pass(tmp_path, check, atol):
    rubrics = rubric(tmp_path, "case", f'[[rule]]\nmatch = "v"\ncheck = {check}\natol = {atol}')
    result = sv.audit(travelling_waves(tmp_path), rubrics)
    assert result.sound == (atol < 1)
    assert ("zeros pass: out.npz/v" in said(result.faults)) == (atol > 1)
    assert "out.npz/t" not in said(result.faults + result.warnings)


@pytest.mark.parametrize("check", ['"reduce"\nstatistic = ["max", "std"]', '"drift"'])
@pytest.mark.parametrize(("rtol", "faults", "warnings"), [(1e-6, 0, 0), (0.01, 0, 1), (0.3, 1, 0)])
def test_the_smallest_error_that_a_statistic_catches(tmp_path, check, rtol, faults, warnings):
    reference = travelling_waves(tmp_path)
    rubrics = rubric(tmp_path, "case", f'[[rule]]\nmatch = "v"\ncheck = {check}\nrtol = {rtol}')
    result = sv.audit(reference, rubrics)
    found = [
        said(side).count("the check lets large errors pass: out.npz/v") for side in (result.faults, result.warnings)
    ]
    assert found == [faults, warnings]
    (smallest,) = (one.smallest_error for one in result.quantities if one.check)
    right = dict(np.load(reference / "case" / "out.npz"))
    for factor, passed in ((0.99, True), (1.01, False)):
        wrong = arrays(tmp_path / str(factor), **right | {"v": right["v"] * (1 + factor * smallest)})
        assert sv.grade(wrong, reference, rubrics=rubrics).passed == passed


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('frames = [5, inf]\nstatistic = "max"\nrtol = 0.3', "lets large errors pass: out.npz/v (reduce, 30%)"),
        ('statistic = "mean"\natol = 1e-9', "does not hold the size of the values: out.npz/v"),
    ],
)
def test_a_loose_statistic_beside_other_bounds_or_near_zero_is_a_warning(tmp_path, keys, words):
    u = np.sin(2 * np.pi * (np.arange(32) / 32 - 0.13 * np.arange(21)[:, None]))
    reference = arrays(tmp_path, t=np.arange(21.0), u=u, v=u)
    result = sv.audit(reference, rubric(tmp_path, "case", f'[[rule]]\nmatch = "v"\ncheck = "reduce"\n{keys}'))
    assert result.sound and words in said(result.warnings)


@pytest.mark.parametrize("check", ["", 'check = "reduce"\nstatistic = "max"'])
def test_tight_cells_do_not_disguise_a_region_that_zeros_pass(tmp_path, check):
    text = f'[[rule]]\nmatch = "v"\nindex = {{ axis1 = [0, 12] }}\natol = 100\n{check}'
    assert "pass: out.npz/v" in said(sv.audit(travelling_waves(tmp_path), rubric(tmp_path, "case", text)).faults)


@pytest.mark.parametrize("regions", [1, 2])
def test_small_loose_regions_are_a_warning_until_they_add_up(tmp_path, regions):
    rules = (f'[[rule]]\nmatch = "v"\nindex.axis1 = [{2 * n}, {2 * n + 1}]\natol = {100 + n}\n' for n in range(regions))
    result = sv.audit(travelling_waves(tmp_path), rubric(tmp_path, "case", "".join(rules)))
    assert result.sound == (regions == 1) and "in a small region: out.npz/v" in said(result.warnings)


def test_a_loose_check_beside_a_tight_bound_on_the_same_cells(tmp_path):
    text = (
        '[[rule]]\nmatch = "v"\nindex.axis1 = [0, 20]\ncheck = "sign"\nrtol = 0.5\n[[rule]]\nmatch = "v"\nrtol = 1e-9'
    )
    result = sv.audit(travelling_waves(tmp_path), rubric(tmp_path, "case", text))
    assert not result.faults + result.warnings


@pytest.mark.parametrize(
    ("keys", "share"), [("index.axis1 = [0, 7]", 25), ("index.axis1 = [0, 29]", 93.8), ("frames = [3, 5]", 14.3)]
)
def test_skipped_cells_are_listed(tmp_path, keys, share):
    rubrics = rubric(tmp_path, "case", f'[[rule]]\nmatch = "v"\nskip = true\n{keys}')
    result = sv.audit(travelling_waves(tmp_path), rubrics)
    assert result.uncovered == {"case/out.npz/v": f"the rubric skips {share}% of its cells"}
    assert ("skips most cells: out.npz/v" in said(result.warnings)) == (share > 50)


@pytest.mark.parametrize(
    ("empty", "keys", "fault", "warning"),
    [
        ([2, 3, 4], "", "data end early, as if the run blew up: out.nc/u (from frame 2)", ""),
        ([0, 4], "", "out.nc/u (from frame 4)", ""),
        ([0, 1, 2, 3, 4], "", "", "no data in the graded cells: out.nc/u"),
        ([1, 2, 4], "", "", "no data in some later frames: out.nc/u"),
        ([0], "", "", ""),
        ([3, 4], '[[rule]]\nmatch = "u"\nframes = [3, inf]\nskip = true', "", ""),
    ],
)
def test_a_reference_whose_frames_hold_only_fill_values(tmp_path, empty, keys, fault, warning):
    import xarray as xr

    (case := tmp_path / "reference" / "case").mkdir(parents=True)
    u = WAVE.reshape(5, 20).copy()
    u[empty] = u[:, 0] = np.nan
    fields = {"u": (("time", "x"), u), "v": (("time", "x"), WAVE.reshape(5, 20))}
    xr.Dataset(fields, coords={"time": np.arange(5.0)}).to_netcdf(case / "out.nc")
    result = sv.audit(case.parent, rubric(tmp_path, "case", keys))
    for words, problems in ((fault, result.faults), (warning, result.warnings)):
        assert words in said(problems) if words else not problems


@pytest.mark.parametrize(("value", "keys"), [(np.inf, ""), (np.nan, '[[rule]]\nmatch = "u"\nallow_nan = true')])
def test_snapshots_that_blow_up(tmp_path, value, keys):
    (case := tmp_path / "reference" / "case").mkdir(parents=True)
    for number, u in enumerate([WAVE, 2 * WAVE, WAVE + value]):
        np.savez(case / f"out_{number:03d}.npz", u=u, v=WAVE * (1 + number))
    assert "u (from frame 2)" in said(sv.audit(case.parent, rubric(tmp_path, "case", keys)).faults)


@pytest.mark.parametrize("rows", [None, 7, 100_000])
def test_cells_are_counted_by_row_across_blocks(rows):
    taken = np.random.default_rng(0).random((2, 700_000)) < 0.3
    field = Field.of(taken[0].reshape(rows or 1, -1), rows=rows and np.arange(rows))
    counts = cells_by_row(field, [lambda start, stop, one=one: one[start:stop] for one in taken])
    assert counts.tolist() == taken.any(0).reshape(rows or 1, -1).sum(1).tolist()


def test_tight_early_frames_do_not_disguise_a_check_that_zeros_pass(tmp_path):
    text = '[[rule]]\nmatch = "v"\nframes = [2, inf]\ncheck = "reduce"\nstatistic = "max"\natol = 100'
    result = sv.audit(travelling_waves(tmp_path), rubric(tmp_path, "case", text))
    assert "the check lets zeros pass: out.npz/v" in said(result.faults)


@pytest.mark.parametrize(("name", "key"), [("time", ""), ("age", 'time = "age"')])
def test_lazy_snapshots_keep_their_times(tmp_path, name, key):
    (case := tmp_path / "reference" / "case").mkdir(parents=True)
    for number in range(3):
        np.savez(case / f"out_{number:03d}.npz", **{name: number / 2}, u=WAVE * (1 + number))
    rubrics = rubric(tmp_path, "case", f'[[rule]]\nmatch = "u"\ncheck = "reduce"\nstatistic = "max"\natol = 100\n{key}')
    assert '"zeros" passes case' in said(sv.audit(case.parent, rubrics).faults)


def test_a_reference_of_zeros(tmp_path):
    assert '"zeros" passes case' in said(sv.audit(arrays(tmp_path, u=0 * WAVE)).faults)


def test_a_uniform_field_cannot_be_shuffled(tmp_path):
    result = sv.audit(arrays(tmp_path, u=1 + 1e-15 * WAVE))
    assert result.sound and list(result.lazy) == ["nothing", "zeros"]


def test_an_unfixed_build_without_output_is_questioned(example, tmp_path):
    result = sv.audit(example / "reference", cases="shock", unfixed=tmp_path)
    assert result.sound and "no output for any case" in said(result.warnings)


def test_the_fix_and_the_floor(example):
    reference = example / "reference"
    assert topics(sv.audit(reference, unfixed=example / "repaired").faults) == {"floor"}
    assert topics(sv.audit(reference, fixed=example / "unfixed").faults) == {"fixed"}
    assert "leaves no room" in said(sv.audit(reference, floor=1.0).faults)
    assert "stored floor is 0.25" in said(sv.audit(reference, floor=0.25, unfixed=example / "unfixed").faults)


@pytest.mark.parametrize("option", ["--fixed", "--unfixed", "--agent-dir", "--floor-file", "--rubrics"])
def test_a_mistyped_path_is_no_verdict(example, tmp_path, command, option):
    assert command("audit", "--reference", example / "reference", option, tmp_path / "absent")[0] == 2


def test_output_that_is_not_graded_is_listed(example, tmp_path):
    reference = shutil.copytree(example / "reference", tmp_path / "reference")
    (reference / "shock" / "notes.pdf").write_bytes(b"%PDF")
    rubrics = rubric(tmp_path, "shock", '[[rule]]\nmatch = "vel1"\nskip = true')
    uncovered = sv.audit(reference, rubrics, cases="shock").uncovered
    assert {"gyre", "shock/notes.pdf", "shock/srtube.out1/vel1"} <= uncovered.keys()


def in_history(file, agent):
    shutil.copy(file, agent / "old")
    for words in ("init", "add old"):
        subprocess.run(["git", "-C", agent, *words.split()], check=True, capture_output=True)
    (agent / "old").unlink()


LEAKS = {
    "renamed": lambda file, agent: shutil.copy(file, agent / ".cache"),
    "link": lambda file, agent: (agent / "x").symlink_to(file),
    "link to the case": lambda file, agent: (agent / "x").symlink_to(file.parent),
    "link above the reference": lambda file, agent: (agent / "x").symlink_to(file.parents[2]),
    "gzip": lambda file, agent: (agent / "x").write_bytes(gzip.compress(file.read_bytes())),
    "zip": lambda file, agent: shutil.make_archive(agent / "x", "zip", file.parent),
    "tar": lambda file, agent: shutil.make_archive(agent / "x", "xztar", file.parent),
    "other line ends": lambda file, agent: (agent / file.name).write_bytes(file.read_bytes().replace(b"\n", b"\r\n")),
    "another build": lambda file, agent: shutil.copy(file.parents[2] / "repaired" / TABLE, agent),
    "git": in_history,
}


@pytest.mark.parametrize("form", LEAKS)
def test_a_leaked_reference(example, tmp_path, form):
    LEAKS[form](example / "reference" / TABLE, tmp_path)
    result = sv.audit(example / "reference", cases="shock", agent_dir=tmp_path)
    assert topics(result.faults) == {"leak"} and not result.warnings
    assert {leak.original for leak in result.leaks} & {TABLE, "everything"}


def test_wrong_output_is_no_leak_and_a_damaged_archive_is_named(example, tmp_path):
    shutil.copy(example / "unfixed" / TABLE, tmp_path)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04 and no more")
    result = sv.audit(example / "reference", cases="shock", agent_dir=tmp_path)
    assert result.sound and "cut.zip" in said(result.warnings)


@pytest.mark.parametrize(("atol", "sound"), [(1e-10, True), (10, False)])
def test_a_scienceide_task(tmp_path, atol, sound):
    case = tmp_path / "reference" / "gyre"
    case.mkdir(parents=True)
    for iteration in (0, 20):
        writers.write_mds(case / f"T.{iteration:010d}", (WAVE * (1 + iteration / 20)).reshape(10, 10))
    (tmp_path / "checks" / "gyre").mkdir(parents=True)
    document = {"comparison": {"atol": atol, "rtol": 1e-8, "files": "the final dump"}}
    (tmp_path / "checks" / "gyre" / "rubric.json").write_text(json.dumps(document))
    result = sv.audit(case.parent, tmp_path / "checks", profile="mitgcm-ocean")
    wrong = 0.5 if sound else 1
    rewards = {"nothing": 0, "zeros": wrong, "first frame repeated": wrong, "cut short": 0.2, "shuffled cells": wrong}
    assert {name: grade.reward for name, grade in result.lazy.items()} == rewards
    assert result.sound == sound and "gyre/T.0000000000.data" in result.uncovered
    (tmp_path / "floor.json").write_text('{"floor": 1.0}')
    assert "floor" in topics(sv.audit(case.parent, tmp_path / "checks", profile="mitgcm-ocean").faults)


def test_a_large_file_does_not_excuse_another_under_an_imported_rubric(tmp_path):
    (case := tmp_path / "reference" / "gyre").mkdir(parents=True)
    for name, size in (("T", 1e19), ("U", 1)):
        writers.write_mds(case / f"{name}.0000000020", size * WAVE.reshape(10, 10))
    (tmp_path / "checks" / "gyre").mkdir(parents=True)
    document = {"comparison": {"atol": 10, "rtol": 1e-8, "files": "the final dump"}}
    (tmp_path / "checks" / "gyre" / "rubric.json").write_text(json.dumps(document))
    assert "zeros pass: U" in said(sv.audit(case.parent, tmp_path / "checks", profile="mitgcm-ocean").faults)


def test_lazy_files_get_as_far_as_their_values_in_every_scienceide_family(corpus):
    tasks = sorted(corpus.glob("scienceide/*/vectors"))
    assert len(tasks) == 11
    for task in tasks:
        result = sv.audit(task / "reference", task / "checks", profile=task.parent.name)
        assert result.sound and result.quantities, task
        outcomes = {name: case.outcome for name, case in result.lazy["zeros"].cases.items() if name != "api-statuses"}
        assert set(outcomes.values()) == {"out_of_bound"}, task


@pytest.mark.parametrize("simulator", ["athena", "mitgcm", "gkeyll"])
def test_the_default_rule_is_sound_on_the_corpus(corpus, tmp_path, simulator):
    for case in (corpus / simulator / "runs").iterdir():
        (tmp_path / case.name).symlink_to(case / "reference")
    result = sv.audit(tmp_path)
    assert (result.faults, len(result.lazy)) == ((), 5)


def test_samples_are_audited_by_their_statistical_tests(corpus, tmp_path):
    (tmp_path / "code").symlink_to(corpus / "stim" / "runs" / "repetition-d3" / "reference")
    result = sv.audit(tmp_path)
    assert result.sound and "shots" in {quantity.check for quantity in result.quantities}
    assert not any(grade.passed for grade in result.lazy.values())


def test_the_tutorial(example, tmp_path, monkeypatch, command):
    page = (example.parents[1] / "docs" / "tutorial.md").read_text()
    steps = re.findall(r"```sh\nsciverify (.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(steps) == page.count("```sh") == 5
    for folder in ("reference", "repaired", "unfixed"):
        shutil.copytree(example / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    for call, shown in steps:
        status, output = command(*shlex.split(call.replace("\\\n", "")))
        assert status == call.startswith("compare")
        printed = [line.split() for line in output.splitlines()]
        assert [line for line in shown.splitlines() if line.strip() != "..." and line.split() not in printed] == []


@pytest.mark.parametrize("check", ['"distribution"\neffect = 0.01', '"reduce"\nstatistic = "mean"\natol = 1e-4'])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_history_is_spoiled_along_its_own_axis_of_time(tmp_path, check, turn):
    reference = arrays(tmp_path, t=np.arange(5.0), v=turn(np.random.default_rng(0).normal(size=(5, 500))))
    assert not sv.audit(reference, rubric(tmp_path, "case", f'[[rule]]\nmatch = "v"\ncheck = {check}')).faults
