"""Floors, the choice of a profile, profiles of one's own, custom checks and the cache."""

import json
import os
import pickle
import re
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sciverify as sv
from sciverify.cli import main
from sciverify.comparators.matching import Mismatch
from sciverify.data import limits
from sciverify.data.findings import Outcome
from sciverify.readers.athena import tab
from sciverify.scoring import cache
from sciverify.scoring.checks import within
from sciverify.scoring.profile import STANDARD, load_profile, profile_names, shipped_folder
from sciverify.scoring.scienceide import athena_files
from sciverify.testing.writers import write_mds, write_tab

DOCS = Path(__file__).parents[2] / "docs"
TAB = "run.block0.out1.00000.tab"
SR_RUBRIC = {"output_contract": {"frames": [TAB]}, "tolerances": {"atol": 1e-3}}


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


@pytest.fixture
def ocean(task):
    """The candidate has diverged."""
    write_mds(task.ours / "T.0000000020", np.ones((2, 2)))
    task.set("mitgcm-ocean", {"comparison": {"atol": 1e-10, "files": "all"}})
    write_mds(task.theirs / "T.0000000020", np.zeros((2, 2)))
    return task


def test_every_shipped_profile_loads():
    assert len([load_profile(name) for name in profile_names()]) == 18


def test_the_standard_profile_is_what_its_file_says():
    written = tomllib.loads(Path(shipped_folder(), "profiles", "standard.toml").read_text())
    assert {key: written[key] for key in written.keys() - {"version", "description"}} == STANDARD


def test_the_floor_is_found_beside_the_checks(ocean, capsys):
    assert main(["floor", *ocean.arguments(), "--grade=grade.py", "--timeout=9", f"--out={ocean.root}/floor.json"]) == 0
    record = json.loads((ocean.root / "floor.json").read_text())
    assert (record["floor"], record["straw_status"], record["per_check"]) == (0.5, "ok", {"check_a_b": 0.5})
    expected = {"reward": 0.5, "floor": 0.5, "reward_repair": 0, "equivalence_pass": 0, "speedup": 0, "check_a_b": 0.5}
    assert ocean.grade(floor=None).rewards == expected


@pytest.mark.parametrize(
    "text", [None, "{", "{}", '{"floor": 1}', '{"floor": -0.1}', '{"floor": NaN}', '{"floor": true}']
)
def test_a_bad_or_absent_floor_leaves_no_reward(ocean, text, capsys):
    if text is not None:
        (ocean.root / "floor.json").write_text(text)
    (out := ocean.root / "reward.json").write_text("stale")
    assert main(["grade", *ocean.arguments(), f"--out={out}"]) == 2
    assert not out.exists() and "floor" in capsys.readouterr().err
    assert main(["grade", *ocean.arguments(), "--raw-floor-measurement"]) == 0
    assert json.loads(capsys.readouterr().out) == {"reward": 0.5, "equivalence_pass": 0, "check_a_b": 0.5}
    assert ocean.verifier(floor=None).measure_floor(ocean.candidate).floor == 0.5


def test_a_crashed_straw_is_graded_on_what_it_left(ocean, capsys):
    assert main(["floor", *ocean.arguments(), "--straw-status=crashed: run"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["floor"], record["straw_status"]) == (0.5, "crashed: run")


def test_a_perfect_straw_is_refused(ocean):
    with pytest.raises(sv.TaskError, match="no room"):
        ocean.verifier().measure_floor(ocean.ours.parent)


def test_a_floor_survives_prose_but_not_another_bound(ocean):
    floor = ocean.verifier().measure_floor(ocean.candidate)
    ocean.set("mitgcm", {"notes": "new", "comparison": {"atol": 1e-10, "files": "reworded"}})
    assert ocean.grade(floor=floor).reward_repair == 0
    ocean.set("mitgcm", {"comparison": {"atol": 1e-9, "files": "all"}})
    with pytest.raises(sv.TaskError, match="another rubric"):
        ocean.grade(floor=floor)


def test_stim_refuses_a_failed_measurement_and_is_not_inferred(task):
    task.set("stim-stab", {"comparison": {"atol": 0, "files": [{"path": "x.npy", "format": "npy"}]}})
    with pytest.raises(sv.TaskError, match="measurement failed"):
        task.verifier(floor=sv.Floor(0, straw_status="measurement_failed: x"))
    with pytest.raises(sv.TaskError, match="one of dscribe-descriptors, stim-stab"):
        task.verifier(profile=None)
    with pytest.raises(sv.TaskError, match="these do: dscribe-descriptors, stim-stab"):
        task.verifier(profile="athena-sr")


def test_cases_are_the_checks_folders(ocean):
    (ocean.ours.parent / "unlisted").mkdir()
    assert ocean.verifier().cases == ["a-b"]


def test_two_cases_may_not_share_a_key(ocean):
    for folder in (ocean.ours, ocean.check):
        folder.with_name("a_b").symlink_to(folder)
    with pytest.raises(sv.TaskError, match="check_a_b"):
        ocean.verifier()


@pytest.mark.parametrize(
    "rubric",
    [
        [],
        {"comparison": {"files": "all"}},
        {"comparison": {"atol": -1, "files": "all"}},
        {"comparison": {"atol": 1, "files": "all", "not_graded": "T"}},
        {"comparison": {"atol": 1, "files": "all", "not_graded": ["T"]}},
        {"comparison": {"atol": 1, "files": []}},
        {"comparison": {"atol": 1, "files": [{"path": "../a-b/run.ok", "format": "gkyl-dynvec"}]}},
        {**SR_RUBRIC, "canonicalization": {"wall_timestamp_regexes": ["("]}},
    ],
)
def test_a_bad_rubric_raises(ocean, rubric):
    with pytest.raises(sv.TaskError):
        ocean.set("mitgcm", rubric).grade(profile=None)


def test_the_documented_test_script(ocean):
    (ocean.root / "logs").mkdir()
    ocean.candidate.rename(ocean.root / "logs" / "artifacts")
    script = block("scienceide.md", "sh").replace(" /logs", " logs").replace(" /tests/", " ")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    reward = ocean.root / "logs" / "verifier" / "reward.json"
    assert subprocess.run(["sh", "-c", script], cwd=ocean.root, env=environment).returncode == 2
    assert not reward.exists()
    (ocean.root / "floor.json").write_text('{"floor": 0.2}')
    subprocess.run(["sh", "-c", script], cwd=ocean.root, env=environment, check=True)
    assert json.loads(reward.read_text())["reward_repair"] == 0.375


def test_the_standard_profile_loads_only_what_it_needs(example):
    code = f"import sys, sciverify; sciverify.grade('{example}/repaired', '{example}/reference'); print(*sys.modules)"
    assert not re.search(
        rb"scienceide|tomllib|scoring\.(floor|workers)", subprocess.check_output([sys.executable, "-c", code])
    )


def write_wave(root, density, exit=0):
    (folder := root / "wave").mkdir(parents=True, exist_ok=True)
    np.save(folder / "density.npy", np.array(density, float))
    (folder / "run.ok").touch()
    (folder / "status.json").write_text(json.dumps({"exit": exit}))
    return root


def test_the_documented_profile_and_check(tmp_path):
    (profile := tmp_path / "waves.toml").write_text(block("profiles.md", "toml"))
    (tmp_path / "physics.py").write_text(block("profiles.md", "python"))
    right = [[1, 3], [2, 2]]
    verifier = pickle.loads(pickle.dumps(sv.Verifier(write_wave(tmp_path / "reference", right), profile=profile)))
    for density, code, score in [
        (right, 0, 1),
        (right, 1, 0),
        ([[1, 3], [3, 1]], 0, 0.4),
        ([[1, 3], [2, 2 + 1e-11]], 0, 0.4),
        ([[1, 3], [3, 3]], 0, 0.2),
        ([1], 0, 0),
    ]:
        assert verifier.grade(write_wave(tmp_path / "run", density, code)).rewards["check_wave"] == score
    floor = verifier.measure_floor(tmp_path / "run")
    assert sv.Verifier(tmp_path / "reference", profile=profile, floor=floor).floor == 0
    profile.write_text(profile.read_text().replace("0.4", "0.3"))
    with pytest.raises(sv.TaskError, match="under the profile"):
        sv.Verifier(tmp_path / "reference", profile=profile, floor=floor)


def test_a_profile_can_extend_a_shipped_one(ocean):
    (profile := ocean.root / "mine.toml").write_text('version = 1\nextends = "mitgcm"\n[reward]\nprefix = "x_"')
    assert ocean.grade(profile=profile).rewards["x_a_b"] == 0.5


def test_a_profile_can_refuse_all_links(tmp_path):
    (profile := tmp_path / "mine.toml").write_text('version = 1\nlinks = "none"')
    reference, run = (write_wave(tmp_path / name, [1]) for name in ("reference", "run"))
    assert sv.grade(run, reference, profile=profile).reward == 1
    (run / "wave/density.npy").rename(run / "moved.npy")
    (run / "wave/density.npy").symlink_to(run / "moved.npy")
    assert (sv.grade(run, reference).reward, sv.grade(run, reference, profile=profile).reward) == (1, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rungs = []", "did you mean 'rung'"),
        ('extends = "mine.toml"', "lead back"),
        ('extends = "nothing"', "unknown"),
        ('forms = ["mds", "toml"]', "cannot go with"),
        ('[reward]\ndecimals = "6"', "must be a number"),
        ('[reward]\nkeys = ["speed"]', "unknown"),
        ("[gate]\nrequire = { exit = 0 }", "status_file"),
        ('[[rung]]\nname = "all"\nscore = 1', "last rung"),
        ('[[rung]]\nname = "ok"\noutcomes = ["passed"]', "takes the rest"),
        ('[[rung]]\nname = "a"\nscore = 0.6\nshare = 0.6\n[[rung]]\nname = "b"\noutcomes = ["passed"]', "1 at most"),
        ('[[check]]\nfunction = "absent.py:f"', "cannot be loaded"),
        ('[[check]]\nfunction = "math:sqrt"\ncases = ["wav"]', "applies to no case"),
    ],
)
def test_a_bad_profile_names_its_fault(tmp_path, text, message):
    (profile := tmp_path / "mine.toml").write_text(f"version = 1\n{text}")
    with pytest.raises(sv.TaskError, match=message):
        sv.Verifier(write_wave(tmp_path / "reference", [1]), profile=profile)


def test_a_check_from_python(tmp_path):
    def energy(run):
        return sv.compare(run.output.load("energy.json", lambda path: float(Path(path).read_text())), 2.0, atol=0.1)

    reference, run = (write_wave(tmp_path / name, [1]) for name in ("reference", "run"))
    with pytest.raises(sv.TaskError, match="fails the check energy"):
        sv.grade(run, reference, checks=[energy])
    (reference / "wave/energy.json").write_text("2")
    (run / "wave/energy.json").symlink_to(reference / "wave/energy.json")
    assert sv.grade(run, reference, checks=[energy]).cases["wave"].outcome == "unreadable"
    (run / "wave/energy.json").unlink()
    for text, outcome in (("2.05", "passed"), ("3", "out_of_bound"), ("x", "unreadable")):
        (run / "wave/energy.json").write_text(text)
        case = sv.grade(run, reference, checks=[energy]).cases["wave"]
        assert (case.outcome, case.score) == (outcome, outcome == "passed")


@pytest.mark.parametrize("verdict", [False, True, [False], np.False_])
def test_a_check_that_gives_a_truth_value_is_refused(tmp_path, verdict):
    with pytest.raises(sv.TaskError, match="fails the check"):
        sv.grade(write_wave(tmp_path, [1]), tmp_path, checks=[lambda run: verdict])


@pytest.mark.parametrize(("error", "bound"), [([], 1), (np.nan, 1), (0, np.nan), (np.inf, np.inf), (-2, 1), (2j, 1)])
def test_within_passes_only_on_proof(error, bound):
    assert not within("x", error, bound).passed


@pytest.fixture(params=["standard", "athena-sr"])
def counted(request, task, monkeypatch):
    """A verifier whose reference is old enough to be kept, and the list of its parses."""
    write_tab(task.ours, {"rho": np.ones(4)})
    task.set("athena-sr", SR_RUBRIC).theirs  # noqa: B018
    standard, parses = request.param == "standard", []
    module, name = (tab, "parse") if standard else (athena_files, "parse_table")
    parse = getattr(module, name)
    monkeypatch.setattr(module, name, lambda source: parses.append(source) or parse(source))
    while cache.stamp_of(str(task.root)) is None:
        time.sleep(0.01)
    return sv.Verifier(task.ours.parent) if standard else task.verifier(), parses


def test_equal_bytes_and_the_reference_are_parsed_once(task, counted):
    verifier, parses = counted
    assert verifier.grade(task.candidate).passed and len(parses) == 1
    write_tab(task.theirs, {"rho": np.full(4, 2.0)})
    assert not pickle.loads(pickle.dumps(verifier)).grade(task.candidate).passed and len(parses) == 2


def test_a_change_that_keeps_size_and_time_is_noticed(task, counted):
    verifier, _ = counted
    assert verifier.grade(task.candidate).passed
    before = os.stat(task.ours / TAB)
    write_tab(task.ours, {"rho": np.full(4, 2.0)})
    os.utime(task.ours / TAB, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not verifier.grade(task.candidate).passed
    while cache.stamp_of(str(task.root)) is None:
        time.sleep(0.01)
    assert not verifier.grade(task.candidate).passed


def test_threads_share_a_verifier(task, counted):
    verifier, _ = counted
    write_tab(task.theirs, {"rho": np.full(4, 2.0)})
    folders = [task.candidate, task.ours.parent] * 32
    with ThreadPoolExecutor(16) as pool:
        grades = list(pool.map(verifier.grade, folders))
    assert grades == [pickle.loads(pickle.dumps(verifier.grade(folder))) for folder in folders]


def test_the_cache_is_bounded_and_drops_the_least_recent(monkeypatch):
    monkeypatch.setenv("SCIVERIFY_CACHE_MB", "1")
    store, loads = cache.Cache(), []
    for key in "abacaXab":
        store.get(key, (), lambda key=key: loads.append(key) or bytes(2 << 20 if key == "X" else 400_000))
        assert store.bytes <= 1 << 20
    assert "".join(loads) == "abcXb"


def own_profile(folder, text):
    (folder / "own.toml").write_text(f"version = 1\n{text}")
    return folder / "own.toml"


def test_a_rubric_of_our_own_earns_no_bonus(tmp_path):
    rungs = '[[rung]]\nname = "a"\n[[rung]]\nname = "b"\noutcomes = ["passed"]\nscore = 0.5\nbonus = 0.5\n'
    reference = write_wave(tmp_path / "reference", [1])
    for gate in ("", '[gate]\nmarker = "run.ok"'):
        assert sv.grade(reference, reference, profile=own_profile(tmp_path, rungs + gate)).reward == 0.5


def test_an_export_is_graded_on_what_it_wraps(tmp_path):
    profile = own_profile(tmp_path, '[gate]\nstatus_file = "status.json"\nmanifest = "m.json"')
    reference, export = (write_wave(tmp_path / name, [1]) for name in ("reference", "export"))
    item = {"source": "/logs/artifacts", "destination": "artifacts/logs/artifacts", "type": "directory", "status": "ok"}
    (export / "m.json").write_text(json.dumps([item]))
    for value, reward in ((1, 1), (2, 0)):
        write_wave(export / "logs/artifacts", [value])
        assert sv.grade(export, reference, profile=profile).reward == reward


def test_no_check_is_asked_about_a_run_that_wrote_nothing(tmp_path):
    (tmp_path / "run/wave").mkdir(parents=True)
    asked, reference = [], write_wave(tmp_path / "reference", [1])
    assert sv.grade(tmp_path / "run", reference, checks=[asked.append]).cases["wave"].outcome == "no_output"
    assert [run.output.path for run in asked] == [str(reference / "wave")]


def test_a_check_is_loaded_again_when_its_file_changes(tmp_path):
    reference, path = write_wave(tmp_path / "reference", [1]), tmp_path / "a:b.py"
    path.write_text("def check(run): pass")
    assert sv.grade(reference, reference, checks=[f"{path}:check"]).passed
    path.write_text("def check(run): 1 / 0")
    os.utime(path, (1, 1))
    with pytest.raises(sv.TaskError, match="fails the check"):
        sv.grade(reference, reference, checks=[f"{path}:check"])


@pytest.mark.parametrize("profile", ["mitgcm", "athena-sr"])
def test_the_references_links_follow_the_profile_too(task, profile):
    write_tab(task.ours, {"rho": np.ones(4)})
    write_mds(task.ours / "T.0000000020", np.ones(2))
    task.set(profile, {"comparison": {"atol": 1, "files": "all"}} if profile == "mitgcm" else SR_RUBRIC).theirs  # noqa: B018
    for path in list(task.ours.iterdir()):
        path.rename(task.root / path.name)
        if profile == "mitgcm" or path.name == TAB:
            path.symlink_to(task.root / path.name)
    if profile == "mitgcm":
        assert task.grade().passed
    else:
        with pytest.raises(sv.TaskError, match="link"):
            task.grade()


@pytest.mark.parametrize("own", [False, True])
def test_a_candidate_may_have_as_many_entries_as_the_reference_justifies(ocean, monkeypatch, own):
    """Sixteen for each of the reference's four files, when none are to spare."""
    monkeypatch.setattr(limits, "SPARE_FILES", 0)
    options = {"profile": own_profile(ocean.root, 'links = "none"')} if own else {}
    if own:
        (ocean.check / "rubric.json").unlink()
    folders = [ocean.theirs / "a", ocean.theirs / "b"] if own else [ocean.theirs] * 2
    for folder, count, outcome in zip(
        folders, (50, 20), ("out_of_bound", "no_output" if own else "unreadable"), strict=True
    ):
        folder.mkdir(exist_ok=True)
        for number in range(count):
            (folder / f"{count}-{number}").touch()
        case = ocean.grade(**options).cases["a-b"]
        assert case.outcome == outcome
    assert "64" in case.cause


def test_a_fault_of_the_whole_case_is_its_only_finding(ocean):
    (ocean.theirs / "T.0000000020.data").unlink()
    assert (ocean.failures(), ocean.case().comparison.series) == ([("no_output", "", "")], ())


def test_a_check_that_is_an_object_is_named_by_its_class(tmp_path):
    class Energy:
        def __call__(self, run):
            raise Mismatch(Outcome.MISSING, "there is none")

    with pytest.raises(sv.TaskError, match="check Energy: there is none"):
        sv.grade(write_wave(tmp_path, [1]), tmp_path, checks=[Energy()])


def test_a_floor_is_a_plain_float():
    assert json.dumps(sv.Floor(np.float32(0.25)).floor) == "0.25"


def test_a_fault_in_a_rubric_of_our_own_names_its_file(tmp_path):
    (rubric := write_wave(tmp_path, [1]) / "wave/rubric.toml").write_text("version = 2")
    with pytest.raises(sv.TaskError, match=re.escape(str(rubric))):
        sv.Verifier(tmp_path, tmp_path)
