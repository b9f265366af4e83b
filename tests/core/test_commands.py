"""The command line and its reports."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import sciverify as sv
from sciverify.cli import COMMANDS, main
from sciverify.reports import terminal
from sciverify.testing.writers import write_mds


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_compare_exit_statuses(run, example, tmp_path):
    reference = example / "reference"
    assert run("compare", example / "repaired", reference)[0] == 0
    assert run("compare", example / "unfixed", reference)[0] == 1
    assert run("compare", example / "unfixed", reference, "--rtol", "1e-3", "--atol", "1e-3")[0] == 0
    assert run("compare", example / "unfixed", reference, "--exclude", "*.tab")[0] == 0
    assert run("compare", tmp_path / "absent", reference)[0] == 1
    for wrong in (
        [tmp_path / "absent"],
        [tmp_path],
        [reference, "--rtol=-1"],
        [reference, "--format", "x"],
        [reference, "--rubric", tmp_path],
    ):
        status, out, error = run("compare", reference, *wrong)
        assert (status, out) == (2, "")
        assert error.startswith("sciverify compare: ")


def test_a_failure_tells_a_physicist_where_to_look(run, example):
    text = run("compare", example / "unfixed/shock", example / "reference/shock")[1]
    assert re.search(r"First divergence: srtube.out1/\w+, from frame 1 \(t = 0.125\)", text)
    assert re.search(r"srtube.out1/rho +out of bound +1 +96 +512 +\S+ +4.74e\+05 +5\n", text)
    assert re.search(r"worst cell: frame \d, i=\d+ \(x1v=\S+\)\n +candidate \d\.\d+, reference \d\.\d+, bound", text)
    assert "srtube.out1/cycle" in text.partition("Not compared:")[2]


def test_reports_are_strict_and_keep_names_as_text(run, sides, tmp_path):
    name = "<T&\x1b[31m\udcff>"
    write_mds(sides[0] / name, np.array([[np.nan, 1]]))
    write_mds(sides[1] / name, np.array([[np.inf, 1]]))
    report = strict_json(run("compare", *sides, "--json", "--junit", tmp_path / "new" / "junit.xml")[1])
    (finding,) = report["findings"]
    assert (report["passed"], report["outcome"], finding["name"]) == (False, "non_finite", name)
    assert (finding["worst"]["candidate"], finding["worst"]["reference"]) == ("nan", "inf")
    suite = ElementTree.parse(tmp_path / "new" / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert suite.find("testcase").get("name") == r"<T&\x1b[31m\udcff>"
    for arguments in (("compare", *sides), ("show", sides[0])):
        assert run(*arguments)[1].replace("\n", "").isprintable()


def test_floor_then_grade(run, example, tmp_path):
    task = "--reference", example / "reference", "--checks-dir", example / "rubrics"
    floor, reward, report = (tmp_path / "logs" / name for name in ("floor.json", "reward.json", "report.json"))
    assert run("floor", "--candidate", example / "unfixed", *task, "--out", floor)[0] == 0
    for candidate, earned in (("repaired", 1), ("unfixed", 0), ("absent", 0)):
        status, out, _ = run(
            "grade",
            "--candidate",
            example / candidate,
            *task,
            "--floor-file",
            floor,
            "--out",
            reward,
            "--report",
            report,
        )
        assert (status, out.count("\n"), strict_json(out)["reward_repair"]) == (0, 1, earned)
        assert strict_json(reward.read_text()) == strict_json(out) == strict_json(report.read_text())["rewards"]
    assert strict_json(report.read_text())["cases"]["shock"]["outcome"] == "no_output"
    raw = run("grade", "--candidate", example / "unfixed", *task, "--case", "gyre", "--raw-floor-measurement")[1]
    assert strict_json(raw) == {"reward": 1, "equivalence_pass": 1, "case_gyre": 1}


@pytest.mark.parametrize(
    "wrong", [("--floor", "1"), ("--floor", "x"), ("--floor-file", "absent"), ("--case", "x"), ("--profile", "x")]
)
def test_a_bad_task_leaves_no_reward_file(run, example, tmp_path, wrong):
    reward = tmp_path / "reward.json"
    reward.write_text('{"reward": 1}')
    status, out, _ = run(
        "grade", "--candidate", example / "repaired", "--reference", example / "reference", "--out", reward, *wrong
    )
    assert (status, out, reward.exists()) == (2, "", False)


def test_floor_refuses_a_build_that_passes(run, example, tmp_path):
    assert (
        run(
            "floor", "--candidate", example / "repaired", "--reference", example / "reference", "--out", tmp_path / "f"
        )[0]
        == 2
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("compare a.npy b.npy --html x --junit x", "--junit and --html both name x"),
        ("compare a.npy b.npy --html .", "--html . is a folder"),
        ("calibrate a.npy --accept b.npy --out r.toml --html a.npy", "both an input and an output"),
        ("calibrate a.npy --accept b.npy --out r.toml --html r.toml", "both an input and an output"),
        ("calibrate a.npy --accept b.npy --out b.npy --force", "is one of the runs"),
        ("grade --candidate . --reference . --out x --html x", "--out and --html both name x"),
    ],
)
def test_a_slip_costs_no_input_and_no_output(run, tmp_path, monkeypatch, call, words):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        np.save(name, [1.0])
    status, _, error = run(*call.split())
    assert (status, words in error) == (2, True)
    assert {path.name: np.load(path).tolist() for path in tmp_path.iterdir()} == {"a.npy": [1], "b.npy": [1]}


@pytest.mark.parametrize("candidate", ["repaired", "unfixed"])
def test_a_page_adds_no_field_to_the_terminal(run, example, tmp_path, candidate):
    call = "compare", example / candidate, example / "reference"
    plain, with_page = (run(*call, *more)[1].splitlines() for more in ([], ["--html", tmp_path / "page.html"]))
    assert [line.split()[:6] for line in plain] == [line.split()[:6] for line in with_page]


def test_a_device_takes_several_outputs(run, example):
    assert (
        run("compare", example / "repaired", example / "reference", "--junit", os.devnull, "--html", os.devnull)[0] == 0
    )


def test_show(run, example, tmp_path):
    assert re.search(r"Temp +value +float64 +4 x 12 x 20", run("show", example / "reference")[1])
    series = {one["name"]: one for one in strict_json(run("show", example / "reference", "--json")[1])["series"]}
    assert series["gyre/state"]["frames"] == [0, 40, 80, 120]
    assert series["shock/srtube.out1"]["fields"]["vel3"]["max"] == 0
    (tmp_path / "run.hst").write_text("junk")
    assert run("show", tmp_path)[0] == run("show", tmp_path / "absent")[0] == 2


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"sciverify {command} " in capsys.readouterr().out.partition("Example")[2]


def test_a_long_job_shows_progress_on_a_terminal_only(example, monkeypatch, capsys):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    screen, device = pty.openpty()
    with open(device, "w") as stream:
        with terminal.ProgressLine(stream) as progress:
            sv.compare(example / "repaired", example / "reference", progress=progress)
        assert b"frame 1 of 9, gyre/state" in os.read(screen, 4096)
    os.close(screen)
    assert terminal.ProgressLine().__enter__() is None


def test_the_example_script(example):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = subprocess.check_output(["sh", example / "grade.sh"], env=os.environ | {"PATH": path}, text=True)
    rewards = strict_json(output.splitlines()[-1])
    assert (rewards["floor"], rewards["reward_repair"]) == (0.5, 1)
