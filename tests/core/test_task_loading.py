"""Finding a task's cases, rubrics and profile, and what its author is told when that fails."""

import functools
import hashlib
import json
import os
from types import SimpleNamespace

import pytest
from core.building import refusal

import sciverify as sv
from sciverify.comparators.matching import Mismatch
from sciverify.data.access import Watch, read_bytes
from sciverify.data.findings import Comparison, Finding, Outcome
from sciverify.scoring import cache
from sciverify.scoring.folder import Folder
from sciverify.scoring.ladder import Ladder, Rung
from sciverify.scoring.profile import CheckRule, RewardTerms, load_profile, profile_names
from sciverify.scoring.task import check_name, infer_profile, load_cases, own_name

RUBRIC = 'version = 1\n[[rule]]\nmatch = "u"\nframes = [0, 1]\nreason = "why"\n'
LAST = '{name = "top", outcomes = ["passed"], score = 1}'
ONE_RUNG_EACH = "each outcome may be on one rung only, and exactly one rung has no outcomes and takes the rest"
RUNG_RANGE = "the rung low: score, share and bonus must be at least 0, and 1 at most together"


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Makes files, and folders for names that end in a slash, in the working folder."""
    monkeypatch.chdir(tmp_path)

    def write(*names, text=RUBRIC):
        for name in names:
            path = tmp_path / name
            (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
            if not name.endswith("/"):
                path.write_text(text)

    return write


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def mass(_):
    return None


def test_cases_are_the_references_folders(put):
    put("ref/b/", "ref/a/", "ref/c/", "ref/.git/", "ref/notes", "rub/a/Rubric.TOML", "rub/b/notes.md")
    profile = load_profile("standard")._replace(checks=(CheckRule(mass, ("a", "c*")),))
    a, b, c = load_cases("ref", "rub", None, profile)
    assert [(one.name, one.reference, one.folder, one.checks) for one in (a, b, c)] == [
        ("a", "ref/a", "rub/a", (mass,)),
        ("b", "ref/b", "rub/b", ()),
        ("c", "ref/c", None, (mass,)),
    ]
    assert (a.rubric.rules[0].match, a.document["version"], b.document, b.rubric.rules) == (("u",), 1, {}, ())
    assert a.fingerprint == digest('[{"rule": [{"frames": [0.0, 1.0], "match": "u"}]}, ["mass"]]')
    assert b.fingerprint == digest("{}")
    keys = [
        one.cache_key for one in (a, a._replace(checks=(len,)), a._replace(checks=("m:f",)), a._replace(document={}))
    ]
    assert len({*keys, a._replace(checks=("m:g",)).cache_key}) == 5
    assert [one.name for one in load_cases("ref", None, ["c", "a"])] == ["c", "a"]
    assert infer_profile("rub", None).name == "standard"
    put("rub/b/rubric.json", "rub/b/rubric.toml")
    assert infer_profile("rub", ["b"]).name == "standard"


def test_a_check_is_known_by_its_name():
    assert [check_name(one) for one in ("c:/a.py:mass", mass, functools.partial(mass))] == ["mass", "mass", "partial"]


@pytest.mark.parametrize(
    ("files", "names", "message"),
    [
        (["rub/a/"], None, "the reference folder ref cannot be read: No such file or directory"),
        (["ref/a/"], None, "the rubrics folder rub cannot be read: No such file or directory"),
        (["ref/a/", "rub/"], None, "rub has no sub-folders; put each case's rubric in rub/<case>/rubric.toml"),
        (["ref/", "rub/a/"], None, "ref has no sub-folders; put each case's output in ref/<case>/"),
        (["ref/", "rub/a/"], ["a"], "the reference has no case 'a'; its cases are none"),
        (["ref/b/", "ref/c/", "rub/a/"], None, "the reference has no case 'a'; its cases are b, c"),
        (["ref/a/", "rub/a/"], [], "cases=[] must name at least one case, and each only once"),
        (["ref/a/", "rub/a/"], ["a", "a"], "cases=['a', 'a'] must name at least one case, and each only once"),
        (
            ["ref/a/", "rub/a/RUBRIC.txt", "rub/a/bounds.TOML"],
            None,
            "rub/a holds RUBRIC.txt, bounds.TOML; the standard profile reads one file named rubric.toml",
        ),
    ],
)
def test_a_misplaced_task_is_explained(put, files, names, message):
    put(*files)
    assert refusal(load_cases, "ref", "rub", names) == message


def test_a_profile_must_fit_the_task(put):
    standard = load_profile("standard")
    put("ref/a-b/", "ref/a_b/", "rub/")

    def cause(names=None, rubrics=None, **terms):
        return refusal(load_cases, "ref", rubrics, names, standard._replace(**terms))

    mixed = "the profile standard: the form toml cannot go with other forms, or with [files]"
    assert cause(forms=("toml", "other")) == cause(files={"a": 1}) == mixed
    assert cause(forms=("other",)) == "the profile standard needs the folder with <case>/rubric.json; give --checks-dir"
    assert cause(rubrics="rub", forms=("other",)).endswith("rub/<case>/rubric.json")
    assert cause(checks=(CheckRule(mass, ("c",)),)) == "the check mass applies to no case; they are a-b, a_b"
    assert cause(reward=RewardTerms(underscores=True)).startswith("the reward key case_a_b of the case a_b is taken")
    for key in ("reward", "floor", "reward_repair", "speedup"):
        put(f"ref/{key}/")
        assert (
            cause([key], reward=RewardTerms("")) == f"the reward key {key} of the case {key} is taken; rename the case"
        )
    for function, error in (("math:pi", "TypeError('it is not a function')"), ("math:no", "AttributeError")):
        assert cause(checks=(CheckRule(function),)).startswith(f"the check {function!r} cannot be loaded ({error}")


def test_a_profile_extends_another(put, tmp_path):
    put("in/base.toml", text='version = 1\nframes = "all"\n[reward]\ndecimals = 2\nprefix = "a"\n')
    put(
        "in/mine.toml",
        text=f"""version = 1
        description = "mine"
        extends = "base.toml"
        links = "none"
        rung = [{{name = "low", score = 0.1, share = 0.2, bonus = 0.7}}, {LAST}]
        reward = {{prefix = "b", keys = ["speedup"], report = "by-name", timing = "known-cases"}}
        check = [{{function = "c.py:f", cases = ["a"]}}, {{function = "m:f"}}]""",
    )
    profile = load_profile("in/mine.toml")
    assert (profile.name, *profile[2:]) == (
        "mine",
        ("toml",),
        "none",
        {},
        {},
        Ladder((Rung("low", (), 0.1, 0.2, 0.7), Rung("top", ("passed",), 1)), "all"),
        RewardTerms("b", False, 2, ("speedup",), "known-cases", report="by-name"),
        (CheckRule(f"{tmp_path}/in/c.py:f", ("a",)), CheckRule("m:f")),
        False,
    )
    terms = json.loads(profile.terms)
    assert list(terms) == ["check", "forms", "frames", "links", "reward", "rung"]
    del terms["check"]
    assert own_name(profile) == f"mine@{digest(json.dumps(terms))[:8]}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends = 1", "extends must name another profile, which does not lead back to this one"),
        ('extends = "p.toml"', "extends must name another profile, which does not lead back to this one"),
        ("[rung]", "write each rung under a heading [[rung]], with double brackets"),
        ("[check]", "write each check under a heading [[check]], with double brackets"),
        ("forms = []", 'forms must list the forms of rubric that it reads, such as ["toml"]'),
        ('frames = "best"', "frames='best' is unknown; use one of worst-series, all"),
        ("links = []", "links=[] is unknown; use one of inside, none"),
        ('reward.report = "x"', "report='x' is unknown; use one of none, list, by-name"),
        ('reward.timing = "x"', "timing='x' is unknown; use one of none, every-case, known-cases"),
        ("reward.keys = [1]", "[reward]: keys=[1] must be a list of strings"),
        ("reward.underscores = 1", "[reward]: underscores=1 must be true or false"),
        ('reward.decimals = "1"', "[reward]: decimals='1' must be a number"),
        ("[[check]]", "[[check]]: function is missing; it must be a string"),
        ("[[rung]]", "[[rung]]: name is missing; it must be a string"),
        (f"rung = [{LAST}]", ONE_RUNG_EACH),
        (f'rung = [{{name = "low"}}, {LAST}, {LAST}]', ONE_RUNG_EACH),
        (f'rung = [{LAST}, {{name = "low"}}]', 'the last rung must have outcomes = ["passed"]'),
        (f'rung = [{{name = "low", score = -0.5}}, {LAST}]', RUNG_RANGE),
        (f'rung = [{{name = "low", score = 0.5, bonus = 0.500000001}}, {LAST}]', RUNG_RANGE),
    ],
)
def test_a_wrong_profile_is_explained(put, text, message):
    put("p.toml", text=f"version = 1\n{text}")
    assert refusal(load_profile, "p.toml").endswith(f"p.toml: {message}")


def test_only_shipped_profiles_have_names(put):
    names = profile_names()
    assert "standard" in names
    assert not any(name.startswith("_") for name in names)
    for name in ("other", "../profiles/standard", "_scienceide"):
        assert (
            refusal(load_profile, name) == f"profile={name!r} is unknown; use a .toml file or one of {', '.join(names)}"
        )
    assert refusal(load_profile, 1) == "profile=1 must be the name of a profile, or the path of a .toml file"
    for version in ("", "version = 2", "version = true"):
        put("p.toml", text=version)
        assert refusal(load_profile, "p.toml") == "p.toml: this release reads files that start with `version = 1`"


def test_a_folder_gives_only_regular_files_inside_the_candidate(put, tmp_path):
    put("run/a/u", "run/a/deep/v", "ref/u", text="1234")
    (tmp_path / "run/a/out").symlink_to("../../ref/u")
    (tmp_path / "run/a/in").symlink_to("u")
    root = Folder(str(tmp_path / "run"), Watch(str(tmp_path / "run")))
    folder = root.sub_folder("a", "ref")

    def fault(call, *arguments):
        with pytest.raises(Mismatch) as caught:
            call(*arguments)
        return f"{caught.value.outcome}: {caught.value}"

    assert (folder.names(), folder.has("out"), folder.has("w")) == (["deep", "in", "out", "u"], True, False)
    assert folder.file("in", 4) == str(tmp_path / "run/a/in")
    assert fault(folder.read, "u", len, 3) == "unreadable: u: it has 4 bytes; at most 3 are read"
    assert fault(folder.file, "deep") == "unreadable: deep: not a regular file"
    assert fault(folder.file, "deep/w") == "missing: deep/w is missing"
    assert fault(folder.file, "u/w") == "unreadable: u/w: Not a directory"
    assert fault(folder.sub_folder, "u") == "unreadable: u: not a folder"
    assert fault(folder.read, "u", lambda _: folder.file("w")) == "missing: u: w is missing"
    assert fault(folder.read, "u", lambda _: int("")).startswith("unreadable: u: invalid literal")
    for name in ("out", "../../ref/u"):
        assert fault(folder.file, name).startswith(f"unreadable: {name}: a link")
    strict = Folder("run", links=False).sub_folder("a")
    assert fault(strict.file, "in") == "unreadable: in: a link, which this profile does not follow"
    assert fault(Folder("absent").names) == "unreadable: the folder cannot be listed: No such file or directory"
    assert folder.load("u", list) is folder.load("u", list)
    assert folder.load("deep/v", str).endswith("deep/v")


@pytest.mark.parametrize("checks", [(), (mass,)])
def test_a_case_is_read_to_its_last_byte(put, checks, monkeypatch):
    monkeypatch.setattr("sciverify.comparators.twins._FIRST_BYTES", 1)
    monkeypatch.setattr("sciverify.comparators.twins._BYTES_AT_ONCE", 4)
    put("ref/a/u.csv", "ref/a/v.csv", "run/a/u.csv", text="u\n1\n2\n3\n")
    put("run/a/v.csv", text="u\n1\n2\n4\n")
    frames = []
    listener = SimpleNamespace(frame=lambda *news: frames.append(news[2]), values=lambda _: None)
    case = sv.Verifier("ref", checks=checks).grade("run", progress=listener).cases["a"]
    assert (case.name, case.score, case.rung, case.details, len(frames)) == ("a", 0, "failed", {}, 2)
    put("ref/a/v.csv", text="u\n1\n2\nnan\n")
    assert refusal(sv.grade, "run", "ref", checks=checks).startswith("case a: the reference has NaN")


@pytest.mark.parametrize(("terms", "score"), [("", 1), ('links = "none"', 0), ('gate.marker = "done"', 0)])
def test_a_profiles_gate_and_its_ban_on_links_each_hold_alone(put, tmp_path, terms, score):
    put("ref/a/u.csv", "run/a/copy", text="u\n1\n")
    put("ref/a/done", text="")
    put("p.toml", text=f"version = 1\n{terms}")
    (tmp_path / "run/a/u.csv").symlink_to("copy")
    assert sv.grade("run", "ref", profile="p.toml").reward == score


def test_a_named_case_must_be_in_the_reference_and_others_need_not_be(put):
    put("ref/a/", "rub/b/")
    assert [case.name for case in load_cases("ref", "rub", ["a"])] == ["a"]
    assert refusal(load_cases, "ref", None, ["c"]) == "the reference has no case 'c'; its cases are a"
    assert refusal(infer_profile, "absent", None).startswith("the rubrics folder absent cannot be read")


def test_a_custom_check_sees_both_sides_and_cannot_be_led_outside(put, tmp_path):
    put("ref/a/u.csv", "run/a/u.csv", text="u\n1\n")
    put("ref/a/extra", text="")
    (tmp_path / "run/a/extra").symlink_to("../../ref/a/extra")
    seen = []

    def look(run):
        seen.append((run.case, run.output.path, run.reference.path))
        run.output.file("extra")

    (finding,) = sv.grade("run", "ref", checks=[look]).cases["a"].comparison.failures
    assert seen == [("a", f"{tmp_path}/{side}/a", f"{tmp_path}/ref/a") for side in ("ref", "run")]
    assert (finding.outcome, finding.name) == ("unreadable", "look")
    assert finding.message.startswith("extra: a link")


def test_a_file_that_changes_during_a_custom_check_earns_nothing(put, tmp_path):
    put("ref/a/u.csv", "run/a/u.csv", text="u\n1\n")

    def meddle(run):
        run.output.read("u.csv", read_bytes)
        if run.output is not run.reference:
            put("run/a/u.csv", text="u\n1\n2\n")

    case = sv.grade("run", "ref", checks=[meddle]).cases["a"]
    assert (case.score, case.outcome) == (0, "unreadable")
    assert "changed" in case.cause


@pytest.mark.parametrize("checks", [(), (mass,)])
def test_each_case_is_held_to_its_own_cached_reference(put, checks, monkeypatch):
    monkeypatch.setattr("sciverify.scoring.grading.stamp_of", lambda *_: ())
    put("ref/a/u.csv", "run/a/u.csv", "run/b/u.csv", text="u\n1\n")
    put("ref/b/u.csv", text="u\n2\n")
    verifier = sv.Verifier("ref", checks=checks)
    assert [[case.score for case in verifier.grade("run").cases.values()] for _ in range(2)] == [[1, 0]] * 2
    put("ref/b/u.csv", text="u\n1\n")
    assert sv.grade("run", "ref", checks=checks).reward == 1


def test_a_refused_case_names_its_cause(put):
    put("ref/a/u.csv", "ref/a/done", "run/a/u.csv", text="u\n1\n")
    put("p.toml", text='version = 1\ngate.marker = "done"')
    found = sv.grade("run", "ref", profile="p.toml").cases["a"].comparison
    assert found == Comparison((Finding(Outcome.NO_OUTPUT, "", "", message="done is missing"),), (), {})


def test_a_file_may_be_only_as_large_as_its_model_justifies(put, tmp_path):
    put("ref/small", "ref/large", "run/small", "run/large", "run/other", text="")
    for name in ("ref/large", "run/small", "run/large", "run/other"):
        os.truncate(name, 1 << 30)
    folder = Folder("run", Watch("run"), model="ref")
    assert folder.file("large") == "run/large"
    assert folder.read("other", str, like="large") == "run/other"
    with pytest.raises(Mismatch, match=r"^small: .*reference") as caught:
        folder.file("small")
    assert caught.value.outcome == "unreadable"


def test_a_file_that_changes_after_it_was_compared_earns_nothing(put):
    put("ref/a/u.csv", "run/a/u.csv", text="u\n1\n")
    listener = SimpleNamespace(frame=lambda *_: None, values=lambda _: put("run/a/u.csv", text="u\n1\n2\n"))
    case = sv.Verifier("ref").grade("run", progress=listener).cases["a"]
    assert (case.score, case.outcome) == (0, "unreadable")
    assert "changed" in case.cause


def test_a_reference_that_has_just_changed_is_not_cached(put, monkeypatch):
    put("ref/u")
    changed = os.stat("ref/u").st_ctime_ns
    monkeypatch.setattr(cache, "time", SimpleNamespace(time_ns=lambda: changed + 1))
    assert cache.stamp_of("ref") is None
    monkeypatch.setattr(cache, "time", SimpleNamespace(time_ns=lambda: changed + 10**10))
    assert [entry[0] for entry in cache.stamp_of("ref")] == ["ref/u"]
