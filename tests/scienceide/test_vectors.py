"""The recorded results of ScienceIDE's own graders."""

import json
import shutil
from pathlib import Path

import pytest

import sciverify as sv
from sciverify.cli import main
from sciverify.reports.grade_report import grade_report
from sciverify.scoring.profile import load_profile, profile_names
from sciverify.scoring.scienceide.forms import import_rubric

FOLDER = Path(__file__).parents[3] / "shared" / "corpus" / "scienceide"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the shared corpus is not here")
EXPECTED = {path.parts[-3]: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*/vectors/expected.json"))}
SOUND, FAULTY = (
    [(env, name) for env, all_ in EXPECTED.items() for name, one in all_.items() if ("upstream_fault" in one) == faulty]
    for faulty in (False, True)
)
NONE, BAD, BAD_01 = ("no_output", 0.0), ("nonconforming", 0.0), ("nonconforming", 0.1)
OK = "passed", 1.0
# The right outcome of each case, in sorted order, as each vector's `upstream_fault` states it.
RIGHT = {
    "athena-chemistry": {"wrong-time": [BAD_01, OK], "columns-renamed": [BAD_01, OK], "junk-only": [NONE] * 2},
    "athena-sgfft": {"junk-only": [NONE] * 2},
    "athena-sr": {
        "masked-timestamp": [OK] * 3,
        "underscore-in-number": [OK, OK, BAD_01],
        "partial-timing": [OK] * 3,
        "junk-only": [NONE] * 3,
    },
    "gkeyll-vlasov": {
        "nan-in-extra-sample": [OK, OK, BAD_01],
        "wrong-frame-time": [("diverged", 0.2), OK, OK],
        "wrong-width": [OK, OK, BAD_01],
        "empty-file": [OK, OK, BAD_01],
        "huge-metadata-length": [BAD_01, OK, OK],
        "junk-only": [NONE] * 3,
    },
    "dscribe-descriptors": {
        "missing-file": [OK, BAD],
        "missing-file-invariants": [BAD, OK],
        "missing-check": [NONE, OK],
        "run-failed": [OK, NONE],
        "nan": [BAD, BAD],
        "truncated": [OK, BAD],
        "wrong-length": [BAD, OK],
        "extra-status": [OK, OK],
        "reshaped": [OK, BAD],
    },
    "edkit-adaptive-krylov-time-evolution": {
        "missing-file": [OK, OK, BAD],
        "missing-check": [NONE, OK, OK],
        "run-failed": [OK, NONE, OK],
        "nan": [OK, OK, BAD],
        "truncated": [OK, BAD, OK],
        "wrong-time": [OK, OK, BAD],
    },
    "mitgcm-atmos": {
        "unknown-status": [NONE] * 2,
        "junk-wrong-time": [OK, BAD_01],
        "wrong-dims": [OK, BAD_01],
        "status-not-object": [OK, ("missing_output", 0.0)],
    },
    "mitgcm-mixing": {"no-dump": [OK, NONE], "trailing-bytes": [OK, BAD_01], "zero-dimension": [OK, BAD_01]},
    "nest-noble-element-microphysics": {"truncated": [OK, BAD], "single-zero": [BAD, BAD]},
    "stim-stab": {
        "missing-file": [OK, BAD, OK],
        "nan": [BAD, BAD, OK],
        "truncated": [OK, BAD, OK],
        "marker-only": [BAD] * 3,
        "zero-byte-file": [BAD, OK, OK],
        "wrong-length": [OK, BAD, OK],
        "overflowing-mean": [OK, BAD, OK],
        "complex-dtype": [BAD, OK, OK],
    },
}


def graded(env, name, **options):
    task = FOLDER / env / "vectors"
    options = options or ({"floor": 0} if env.startswith("athena") else {})
    return sv.Verifier(task / "reference", task / "checks", profile=env, **options).grade(task / "candidates" / name)


def details(env):
    path = FOLDER / env / "vectors" / "expected-detail.json"
    return json.loads(path.read_text()) if path.exists() else {}


def test_all_vectors_are_there():
    assert (len(SOUND), len(FAULTY)) == (136, 46)


@pytest.mark.parametrize(("env", "name"), SOUND)
def test_the_command_writes_the_recorded_reward(env, name, tmp_path):
    task, out = FOLDER / env / "vectors", tmp_path / "new" / "reward.json"
    paths = {"candidate": task / "candidates" / name, "reference": task / "reference", "checks-dir": task / "checks"}
    expected, options = dict(EXPECTED[env][name]), [f"--{key}={path}" for key, path in paths.items()]
    if env.startswith("athena"):
        options += ["--floor", "0"]
        expected |= {"floor": 0.0, "reward_repair": expected["reward"]}
    assert main(["grade", "--profile", env, *options, f"--out={out}", f"--report={tmp_path}/report.json"]) == 0
    assert out.read_text() == json.dumps(expected, indent=1, sort_keys=True) + "\n"


@pytest.mark.parametrize(("env", "name"), SOUND)
def test_the_report_has_the_recorded_figures(env, name):
    rows = grade_report(graded(env, name))["checks"]
    rows = rows if isinstance(rows, dict) else {row["check"]: row for row in rows}
    if details(env):
        recorded = details(env)[name]["checks"]
    else:
        report = json.loads((FOLDER / env / "vectors" / "expected_report.json").read_text())
        recorded = {row["check"]: row for row in report[name]}
    for case, row in recorded.items():
        # Where nothing was compared, upstream's figures are placeholders.
        keys = [key for key in row if row[key] is not None and (key in rows[case] or row[key])]
        # The modulus of a complex difference can round either way.
        wanted = {key: pytest.approx(row[key], 1e-15, 0) if type(row[key]) is float else row[key] for key in keys}
        assert {key: rows[case].get(key) for key in keys} == wanted


@pytest.mark.parametrize(
    ("env", "name"), [pair for pair in SOUND if "raw_floor_measurement" in details(pair[0]).get(pair[1], {})]
)
def test_raw_mode_gives_the_recorded_reward(env, name):
    recorded = details(env)[name]["raw_floor_measurement"]["reward"]
    rewards = graded(env, name, raw=True).rewards
    assert rewards == recorded if recorded else rewards["reward"] == 0


@pytest.mark.parametrize(("env", "name"), FAULTY)
def test_upstreams_faults_get_the_right_outcome(env, name):
    grade, right = graded(env, name), RIGHT[env][name]
    assert [(case.rung, case.score) for case in grade.cases.values()] == right
    assert grade.rewards.keys() >= EXPECTED[env]["identical"].keys()
    assert grade.reward == round(sum(score for _, score in right) / len(right), 6)
    assert grade.rewards["equivalence_pass"] == all(one == OK for one in right)
    assert grade.rewards["speedup"] == grade.rewards.get("grader_error", 0) == 0
    assert all(case.cause for case in grade.cases.values() if not case.passed)


def test_every_published_rubric_loads(tmp_path):
    rubrics = sorted(FOLDER.glob("*/validation/*/rubric.json"))
    assert {path.parts[-4] for path in rubrics} == set(profile_names()) - {"standard", "mitgcm", "athena-relativity"}
    for path in rubrics:
        assert import_rubric(str(path), load_profile(path.parts[-4]))[1].rubric.tolerance is not None
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        assert sv.Verifier(tmp_path, path.parents[1], profile=path.parts[-4], cases=path.parent.name, floor=0).cases


@pytest.mark.parametrize("env", sorted(set(EXPECTED) - {"stim-stab"}))
def test_the_rubrics_settle_the_profile(env):
    task = FOLDER / env / "vectors"
    inferred = sv.Verifier(task / "reference", task / "checks", floor=0)
    assert load_profile(inferred.profile).terms == load_profile(env).terms


def test_the_floor_is_the_one_that_upstream_measured(tmp_path):
    task = FOLDER / "gkeyll-vlasov" / "vectors"
    floor = sv.Verifier(task / "reference", task / "checks").measure_floor(task / "candidates" / "unfixed")
    assert floor.to_dict().items() >= json.loads((task / "floor.json").read_text()).items()


@pytest.mark.parametrize("env", EXPECTED)
def test_links_to_the_reference_earn_nothing(env, tmp_path):
    task = FOLDER / env / "vectors"
    verifier = sv.Verifier(task / "reference", task / "checks", profile=env, floor=0)
    (tmp_path / "folders").mkdir()
    for case in verifier.cases:
        (tmp_path / "folders" / case).symlink_to(task / "reference" / case)
    assert verifier.grade(tmp_path / "folders").reward == 0

    def link_all_but_markers(source, target):
        marker = Path(source).name in ("run.ok", "_run_status.json")
        return shutil.copyfile(source, target) if marker else Path(target).symlink_to(source)

    shutil.copytree(task / "reference", tmp_path / "files", copy_function=link_all_but_markers)
    assert {case.rung for case in verifier.grade(tmp_path / "files").cases.values()} == {"nonconforming"}
