import json
import tomllib

import numpy as np
import pytest

import sciverify as sv
from sciverify.comparators.pairing import compare_runs
from sciverify.data.field import Field, Role
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.readers.arrays import run_of_arrays
from sciverify.testing.writers import write_mds
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import DEFAULT
from sciverify.tuning import keeping
from sciverify.tuning.noise import Noise, Survey

X = np.linspace(0.1, 6, 400)
WAVE = np.sin(X)


def jitter(seed, shape=X.shape):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def passes(candidate, reference, result):
    return sv.compare(candidate, reference, rubric=tomllib.loads(result.text)).passed


@pytest.mark.parametrize(
    "case",
    [
        *(f"athena/runs/{name}" for name in ("amr-blast", "orszag-tang", "sr-shock-tube")),
        *(f"mitgcm/runs/{name}" for name in ("gyre", "gyre_mnc", "labsea")),
        *(f"gkeyll/runs/{name}" for name in ("euler-sod", "vlasov-landau", "vlasov-twostream")),
    ],
)
def test_any_two_correct_runs_of_the_corpus_judge_all_the_others(corpus, study, case):
    score = study.Case.load(corpus / case).score()
    assert score.pairs >= 3 and score.correct and score.defects
    assert score.perfect


def test_generated_noise_is_accepted_and_a_thousand_times_it_is_not(study):
    scores = {name: score for name, _, score in study.generated_scores(draws=1)}
    assert len(scores) == 7
    assert [name for name, score in scores.items() if not (score.perfect and score.defects)] == []


def test_each_quantity_gets_fifty_times_its_own_noise():
    reference = {"a": WAVE, "b": WAVE * 1e-20, "c": WAVE}
    runs = [reference | {"a": WAVE + 1e-4 * jitter(n), "b": (WAVE + 1e-7 * jitter(n)) * 1e-20} for n in (1, 2)]
    result = sv.calibrate(reference, runs)
    assert [result.quantities[name].stages[0].tolerance.atol for name in "abc"] == [5e-3, 5e-26, 0]
    assert result.quantities["a"].margin == pytest.approx(50, rel=0.01)
    assert "noise 1.0e-04 on values up to 1.0e+00, margin 50" in result.text
    assert result.quantities["c"].kind == "default"
    assert not passes(reference | {"c": WAVE + 1e-8}, reference, result)


def test_small_values_of_one_sign_stay_guarded():
    density = np.geomspace(1e-30, 1, len(X))
    result = sv.calibrate(density, [density * (1 + 1e-6 * jitter(n)) for n in (1, 2)])
    assert passes(density * (1 + 1e-6 * jitter(3)), density, result)
    assert not passes(np.r_[density[0] * 1.001, density[1:]], density, result)


def test_noise_in_proportion_to_signed_values_keeps_a_hold_on_small_ones():
    runs = [WAVE * (1 + 1e-6 * jitter(n)) for n in (1, 2, 3)]
    result = sv.calibrate(WAVE, runs[:2])
    assert passes(runs[2], WAVE, result)
    assert not passes(np.where(abs(WAVE) < 0.02, WAVE * 1.001, WAVE), WAVE, result)


@pytest.mark.parametrize("relative", [0, 1e-7])
def test_absolute_noise_on_a_tail_does_not_loosen_the_peak(relative):
    pulse = np.exp(-((X - 3) ** 2) * 8)
    runs = [pulse * (1 + relative * jitter(n + 9)) + 1e-10 * jitter(n) for n in (1, 2, 3)]
    result = sv.calibrate(pulse, runs[:2])
    assert passes(runs[2], pulse, result)
    assert not passes(pulse * (1 + 1e-4), pulse, result)
    assert not passes(pulse + 1e-7, pulse, result)


@pytest.mark.parametrize("size", [0.0, 0.25])
def test_a_quantity_that_is_only_noise(size):
    def run(seed, size=1.0):
        terms = size * jitter(seed, (20, 10))
        return {"u": WAVE, "net": np.c_[terms, -terms / 3, -2 * terms / 3].sum(axis=1)}

    result = sv.calibrate(run(0, size), [run(1), run(2)])
    assert (result.quantities["net"].kind, result.warnings) == ("noise only", ())
    assert passes(run(3), run(0, size), result)
    assert not passes(run(3, 1e3), run(0, size), result)


@pytest.mark.parametrize("unit", [1.0, 1e-17])
@pytest.mark.parametrize("wrong", [-WAVE, jitter(1)], ids=["sign", "erratic"])
def test_a_large_neighbour_does_not_make_a_quantity_noise(unit, wrong):
    density = 1e19 * (2 + WAVE)
    result = sv.calibrate({"n": density, "B": unit * WAVE}, [{"n": density, "B": unit * wrong}])
    assert result.quantities["B"].kind == "calibrated"
    assert all(words in " ".join(result.warnings) for words in ("far more than round-off", "zeros would pass, for B"))


def test_early_frames_are_held_tighter_when_noise_grows(study):
    clean, levels = np.tile(WAVE, (8, 1)), np.geomspace(1e-12, 1e-5, 8)[:, None]
    runs = [study.as_run({"u": clean + levels * jitter(n, clean.shape)}) for n in (1, 2, 3)]
    reference = study.as_run({"u": clean})
    result = sv.calibrate(reference, runs[:2])
    assert len(result.quantities["state/u"].stages) > 1
    assert passes(runs[2], reference, result)
    assert not passes(study.as_run({"u": clean + 1e-6}), reference, result)


def test_an_exact_initial_state_is_not_taken_for_growth(study):
    clean = np.tile(WAVE, (3, 1))
    run = clean + np.array([[1e-16], [1e-6], [1e-6]]) * jitter(1, clean.shape)
    result = sv.calibrate(study.as_run({"u": clean}), [study.as_run({"u": run})])
    assert passes(study.as_run({"u": clean.astype(np.float32)}), study.as_run({"u": clean}), result)


@pytest.mark.parametrize(("form", "unit"), [("%.5e", 1e-5), ("%.3e", 1e-3), ("%.4f", 1e-4)])
def test_a_flipped_last_digit_is_not_multiplied_by_fifty(tmp_path, form, unit):
    def save(name, change):
        np.savetxt(
            tmp_path / f"{name}.csv", np.c_[X, 3 + WAVE + change], fmt=form, delimiter=",", header="x,u", comments=""
        )
        return tmp_path / f"{name}.csv"

    reference, *runs = (save(f"run{n}", 0.05 * unit * jitter(n) * bool(n)) for n in range(4))
    result = sv.calibrate(reference, runs[:2])
    assert not sv.compare(runs[2], reference, rtol=0, atol=0)
    assert passes(runs[2], reference, result)
    assert not passes(save("wrong", 8 * unit), reference, result)


def test_integers_stay_exact_unless_they_differ():
    reference = {"steps": np.array([1000, 2000]), "cells": np.array([10**12])}
    result = sv.calibrate(reference, [reference | {"steps": np.array([1001, 2000])}])
    assert passes(reference | {"steps": np.array([1002, 2000])}, reference, result)
    assert not passes(reference | {"cells": np.array([10**12 + 1])}, reference, result)


@pytest.mark.parametrize(("noise", "defect"), [(1e-6, 3e-5), (1e-15, 1e-11)])
def test_the_bound_goes_between_right_and_wrong(noise, defect):
    reference = {"u": WAVE, "v": WAVE}
    right = [{name: WAVE + noise * jitter(n) for name in reference} for n in (1, 2, 3)]
    wrong = right[0] | {"u": WAVE + defect}
    assert passes(wrong, reference, sv.calibrate(reference, right[:2]))
    result = sv.calibrate(reference, right[:2], reject=[wrong])
    assert 5 * noise < result.quantities["u"].bound < defect / 5
    assert result.quantities["v"].margin >= 49
    assert (result.inseparable, result.rejected[0].quantity) == ([], "u")
    assert passes(right[2], reference, result) and not passes(wrong, reference, result)


def test_a_wrong_run_within_the_noise_is_named_and_changes_no_bound():
    right = [WAVE + 1e-8 * jitter(n) for n in (1, 2)]
    result = sv.calibrate(WAVE, right, reject=[WAVE + 1e-3, WAVE + 1.5e-8 * jitter(3)])
    assert result.inseparable == ["reject[1]"]
    assert "reject[1] cannot be told apart" in result.warnings[-1]
    assert result.rubric == sv.calibrate(WAVE, right).rubric


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        ([WAVE], "The accepted runs are identical"),
        ([WAVE, WAVE + 1e-15], "no evidence of noise: accept[0]"),
        ([WAVE + 1e-15, WAVE + 1e-4], "accept[1] differs by far more than round-off"),
        ([WAVE + 0.1], "zeros would pass"),
        ([WAVE + 1e-15], None),
        ([WAVE.astype(np.float32)], None),
    ],
)
def test_warnings(runs, words):
    warnings = sv.calibrate(WAVE, runs).warnings
    assert words in " ".join(warnings) if words else not warnings


@pytest.mark.parametrize("run", [WAVE[1:], np.r_[np.nan, WAVE[1:]], "no/such/folder"])
def test_a_run_that_differs_in_more_than_values_cannot_be_accepted(run):
    with pytest.raises(sv.TaskError, match="no tolerance can accept"):
        sv.calibrate(WAVE, [run])


@pytest.mark.parametrize(("room", "parses"), [(keeping.ROOM_BYTES, 2), (0, 4)])
def test_frames_are_parsed_once_while_there_is_room(monkeypatch, room, parses):
    monkeypatch.setattr(keeping, "ROOM_BYTES", room)
    parsed = []

    def run_of(values):
        def load():
            parsed.append(values)
            return Frame({"u": Field.of(values)})

        return Run({"out": Series("out", "arrays", {None: Entry((), load)})})

    result = sv.calibrate(run_of(WAVE), [run_of(WAVE + 1e-6 * jitter(1))])
    assert (len(parsed), result.quantities["out/u"].stages[0].tolerance.atol) == (parses, 5e-5)


def test_values_that_a_file_holds_plainly_take_half_the_room_at_most(monkeypatch, tmp_path):
    monkeypatch.setattr(keeping, "ROOM_BYTES", 3_000_000)
    for frame in range(2):
        write_mds(tmp_path / f"T.{frame:010}", np.ones((400, 400)))
    series = keeping.Keeper().kept(sv.read(tmp_path), "run")["T"]
    assert [series.frame(frame).fields["T"].stored().max() for frame in range(2)] == [1, 1]
    for frame in range(2):
        write_mds(tmp_path / f"T.{frame:010}", np.zeros((400, 400)))
    assert [series.frame(frame).fields["T"].stored().max() for frame in range(2)] == [1, 0]


def test_a_wrong_run_from_the_wrong_folder_is_no_evidence(example):
    result = sv.calibrate(example / "reference/shock", example / "repaired/shock", reject=example / "unfixed")
    assert "unfixed holds none of the reference's values" in result.warnings[0]


def test_wrong_calls():
    with pytest.raises(sv.TaskError, match="accept is empty"):
        sv.calibrate(WAVE, [])
    with pytest.raises(sv.TaskError, match="holds nothing to compare"):
        sv.calibrate(WAVE, [WAVE], reject=["no/such/folder"])


@pytest.mark.parametrize("name", ["u*", "u[0]", "u?", 'u"\\', "u\n[[rule]]", "u\x7f\x1b", "u#", "ü/v", "u.\udc80"])
def test_a_name_loosens_no_other_field(name):
    reference = dict.fromkeys([name, "u0", "u", "ux", "v"], WAVE)
    result = sv.calibrate(reference, [reference | {name: WAVE + 1e-6}])
    result.text.encode()
    assert passes(reference | {name: WAVE + 1e-5}, reference, result)
    assert not any(passes(reference | {other: WAVE + 1e-6}, reference, result) for other in ("u0", "u", "ux", "v"))


def test_files_of_one_name_in_two_folders_get_their_own_bounds(tmp_path):
    def save(run, top, inner):
        for place, change in (("c[1]", top), ("c[1]/sub", inner)):
            (tmp_path / run / place).mkdir(parents=True)
            np.save(tmp_path / run / place / "u[x].npy", WAVE + change)
        return tmp_path / run

    reference, right, wrong = save("reference", 0, 0), save("right", 1e-6, 0), save("wrong", 0, 1e-6)
    sv.calibrate(reference / "c[1]", right / "c[1]").save(tmp_path / "rubrics" / "c[1]" / "rubric.toml")
    verifier = sv.Verifier(reference, tmp_path / "rubrics")
    assert (verifier.grade(right).reward, verifier.grade(wrong).reward) == (1, 0)


AUTHORS = """\
# Top of the file
version = 1 # beside the version

# above my rule
[[rule]]
match = "mine"
atol = 1e-3 # beside my bound

[grid]
rtol = 1e-9

[[rule]]
match = "tight"
atol = 1e-12

[[rule]] # leave it out
match = "junk"
skip = true
"""


def test_an_update_keeps_what_the_author_wrote(tmp_path):
    reference, path = dict.fromkeys(["mine", "tight", "junk", "u", "v"], WAVE), tmp_path / "rubric.toml"

    def update(**noise):
        run = {name: WAVE + noise.get(name, 0) for name in reference} | {"junk": WAVE * np.nan}
        result = sv.calibrate(reference, [run], rubric=path)
        result.save(path, overwrite=True)
        assert sv.compare(run, reference, rubric=path)
        return result

    path.write_bytes(b"\xef\xbb\xbf" + AUTHORS.replace("\n", "\r\n").encode())
    first = update(mine=1e-6, tight=1e-8, u=1e-6, v=1e-7)
    kinds = {name: quantity.kind for name, quantity in first.quantities.items()}
    assert kinds == {"mine": "authored", "tight": "overruled", "u": "calibrated", "v": "calibrated"}
    edited = first.text.replace('match = "u"', 'match = [\n"u", # in a list\n] # beside u\n# inside u')
    edited = edited.replace('[[rule]]\nmatch = "v"', '# above v\n[[rule]] # heading of v\nmatch = "v"') + "# the end\n"
    path.write_text(edited)
    second = update(mine=1e-6, u=1e-8)
    added = ["# in a list", "# beside u", "# inside u", "# above v", "# heading of v", "# the end"]
    assert [line for line in [*AUTHORS.splitlines(), *added] if line not in second.text] == []
    assert [rule.match for rule in second.rubric.rules] == [("mine",), ("tight",), ("u",), ("junk",)]
    assert second.rubric.rules[2].tolerance.atol == 5e-7
    assert update(mine=1e-6, u=1e-8).text.split() == second.text.split()


def test_an_update_tightens_a_guess_that_lets_a_wrong_run_pass(tmp_path):
    path = tmp_path / "rubric.toml"
    path.write_text('version = 1\n[tolerance]\natol = 0.1\n[[rule]]\nmatch = "u"\nallow_nan = true\n')
    reference = {"u": np.r_[np.nan, WAVE]}
    result = sv.calibrate(
        reference, [{"u": reference["u"] + 1e-14}], reject=[{"u": reference["u"] + 1e-3}], rubric=path
    )
    assert not result.inseparable
    assert (result.rubric.rules[-1].tolerance, result.rubric.rules[-1].allow_nan) == (DEFAULT, True)


def test_the_command_never_overwrites_unasked(example, tmp_path, command):
    out = tmp_path / "rubric.toml"
    call = ["calibrate", example / "reference/shock", "--accept", example / "repaired/shock", "--out", out]
    out.write_text("version = 1\n# mine\n")
    status, output = command(*call)
    assert (status, out.read_text()) == (2, "version = 1\n# mine\n") and "--update" in output
    with pytest.raises(sv.TaskError, match="overwrite=True"):
        sv.calibrate(WAVE, [WAVE]).save(out)
    assert command(*call, "--update")[0] == 0 and "# mine" in out.read_text()
    assert command(*call, "--force")[0] == 0 and "# mine" not in out.read_text()
    out.write_text("version = ")
    assert command(*call, "--update")[0] == 2 and out.read_text() == "version = "


def test_the_command_fails_when_runs_cannot_be_told_apart(example, tmp_path, command):
    runs = ["--accept", example / "repaired/gyre", example / "unfixed/gyre", "--reject", example / "unfixed/gyre"]
    status, output = command("calibrate", example / "reference/gyre", *runs, "--out", tmp_path / "r.toml", "--json")
    assert (status, json.loads(output)["inseparable"]) == (1, [str(example / "unfixed/gyre")])


def test_the_command_writes_a_page(example, tmp_path, command):
    runs = ["--accept", example / "repaired/shock", "--reject", example / "unfixed/shock"]
    files = ["--out", tmp_path / "r.toml", "--html", tmp_path / "page.html"]
    assert command("calibrate", example / "reference/shock", *runs, *files)[0] == 0
    assert "srtube.out1/rho" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("smallest", "octave"), [(0.25, -1), (2.0**-1022, -1021), (5e-324, -1073)])
def test_noise_is_measured_in_each_octave(smallest, octave):
    noise, ours = Noise(Role.VALUE, DEFAULT, (), 6.0, 0.0), np.array([smallest, 4, 6])
    runs = (run_of_arrays(values) for values in (ours + np.array([0, 1, 1.125]), ours))
    compare_runs(*runs, Rubric(), margins=Survey(lambda settled: noise.add("run", settled)))
    assert noise.octaves == {octave: (1, 0, 0), 3: (2, 1.125, 0.25)}
