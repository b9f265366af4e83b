import os
import shutil

import numpy as np
import pytest
import stim

from sciverify.cli import main
from sciverify.testing.writers import write_athdf

SURVEY = """
const all = (selector) => [...document.querySelectorAll(selector)];
const pixels = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer;
const colours = (canvas) => new Set(new Uint32Array(pixels(canvas))).size;
return {
  verdict: document.querySelector("main > :first-child h1").textContent,
  text: document.querySelector("main").innerText,
  panels: all(".panels figcaption").map((node) => node.textContent),
  charts: all(".charts svg").length,
  colours: all("foreignObject:first-of-type canvas").map(colours),
  specks: all(".speck").length,
  rates: all(".rates svg").length,
  marks: all(".margins circle").map((dot) => [dot.getAttribute("class"), parseFloat(dot.getAttribute("cx"))]),
  tags: [...new Set(all("*").map((node) => node.localName))],
  badNumbers: all("svg").filter((node) => /NaN|Infinity|undefined/.test(node.outerHTML)).length,
  overflow: document.documentElement.scrollWidth > innerWidth,
};
"""
LINE = ["Reference and candidate", "Candidate \u2212 reference", "Error / bound"]
IMAGE = ["Reference", "Candidate", *LINE[1:]]
MARKUP = '</script><img src=x onerror="problems.push(1)"><!--{{ 7 * 7 }}&amp;'


def run(tmp_path, *arguments, status):
    assert main([*map(str, arguments), "--html", str(tmp_path / "out" / "page.html")]) == status
    return (tmp_path / "out" / "page.html").read_text(encoding="utf-8")


def test_every_kind_of_field_is_drawn(browse, page_of, refined_leaves, tmp_path):
    cube = np.random.default_rng(1).uniform(1, 2, (16, 16, 16))
    for name, factor in (("ours", 1), ("theirs", cube[1:2])):
        write_athdf(tmp_path / f"{name}.athdf", {"rho": cube[:1] * factor}, (1, 4, 4), leaves=refined_leaves(1))
    extremes = np.array([1.7e308, -1.7e308, 5e-324, 0, np.inf, np.nan])
    pairs = [
        (cube[0, 0] + 1e-6, cube[0, 0], LINE),
        (cube[1], cube[0], IMAGE),
        (cube.T, cube, IMAGE),
        (tmp_path / "theirs.athdf", tmp_path / "ours.athdf", IMAGE),
        (cube[0] * 1j, cube[0] + 1j, IMAGE),
        (np.diag(np.arange(400) % 150 == 0) + 1.0, np.ones((400, 400)), IMAGE),
        (extremes[::-1], extremes, LINE),
        (np.outer(extremes, [1, -1]), np.outer(extremes, [-1, 0.5]), IMAGE),
        (np.full(4, np.nan), np.zeros(4), LINE),
        (np.ma.masked_all(4), np.zeros(4), LINE),
        ([True, False], [True, True], LINE),
        (1.0, 2.0, []),
        ([1.0], [1.0, 2.0], []),
    ]
    seen = browse(SURVEY, [page_of(candidate, reference) for candidate, reference, _ in pairs])
    assert [page["panels"] for page in seen] == [panels for _, _, panels in pairs]
    assert {(page["verdict"], page["badNumbers"], page["overflow"]) for page in seen} == {("Different", 0, False)}
    assert all(len(page["colours"]) == 4 and min(page["colours"]) > 5 for page in seen[1:5])
    assert seen[5]["specks"] == 3


def test_names_from_files_stay_text(browse, page_of, tmp_path):
    for name, value in (("ours", 1.0), ("theirs", 2.0)):
        (tmp_path / name).mkdir()
        for frame in range(2):
            write_athdf(tmp_path / name / f"<b>.out1.0000{frame}.athdf", {MARKUP: np.full((1, 2, 2), value)})
        np.save(tmp_path / name / os.fsdecode(b"<u>\xff\x1b.npy"), [value, 0])
    (tmp_path / "theirs" / "<s>.txt").write_text("words")
    (seen,) = browse(SURVEY, [run(tmp_path, "compare", tmp_path / "theirs", tmp_path / "ours", status=1)])
    assert all(name in seen["text"] for name in (f"<b>.out1/{MARKUP}", "<u>\\udcff\\x1b", "<s>.txt"))
    assert seen["charts"] == 1
    assert not {"img", "u", "s"} & {*seen["tags"]}


def test_samples_show_rates_with_intervals(browse, tmp_path):
    for name, noise in (("ours", 0.01), ("theirs", 0.02)):
        (tmp_path / name).mkdir()
        circuit = stim.Circuit.generated(
            "repetition_code:memory", distance=3, rounds=2, before_measure_flip_probability=noise
        )
        circuit.compile_detector_sampler(seed=1).sample_write(20_000, filepath=str(tmp_path / name / "shots.01"))
    (seen,) = browse(SURVEY, [run(tmp_path, "compare", tmp_path / "theirs", tmp_path / "ours", status=1)])
    rate = np.mean([line[0] == "1" for line in (tmp_path / "theirs" / "shots.01").read_text().split()])
    assert (seen["verdict"], seen["badNumbers"]) == ("Different", 0)
    assert seen["rates"] >= 6
    assert f"{rate:.4g} " in seen["text"]
    assert "another tolerance" not in seen["text"]


def test_the_commands_write_their_pages(browse, example, tmp_path):
    reference, repaired, unfixed = (example / name for name in ("reference", "repaired", "unfixed"))
    runs = "--accept", repaired / "shock", "--reject", unfixed / "shock"
    pages = [
        run(tmp_path, "compare", repaired / "gyre", reference / "gyre", status=0),
        run(tmp_path, "compare", tmp_path / "nothing", reference / "gyre", status=1),
        run(tmp_path, "grade", "--candidate", unfixed, "--reference", reference, "--floor", "0.5", status=0),
        run(tmp_path, "calibrate", reference / "shock", *runs, "--out", tmp_path / "rubric.toml", status=0),
    ]
    passed, absent, graded, calibrated = browse(SURVEY, pages)
    assert (passed["verdict"], passed["charts"], absent["verdict"]) == ("Equivalent", 1, "Different")
    assert "no output" in absent["text"]
    assert graded["verdict"] == "Reward 0.5"
    assert {*graded["panels"]} == {*LINE, *IMAGE}
    assert calibrated["verdict"] == "Calibrated"
    assert "version = 1" in calibrated["text"]
    furthest = [max(x for kind, x in calibrated["marks"] if kind == f"known-{side}") for side in ("right", "wrong")]
    assert furthest[0] < 50 < furthest[1]


def test_the_page_of_a_grade_follows_no_link_out_of_the_candidate(example, tmp_path):
    candidate = shutil.copytree(example / "unfixed", tmp_path / "candidate")
    (candidate / "shock" / "srtube.hst").unlink()
    (candidate / "shock" / "srtube.hst").symlink_to(example / "reference" / "shock" / "srtube.hst")
    page = run(tmp_path, "grade", "--candidate", candidate, "--reference", example / "reference", status=0)
    assert "srtube.out1/rho" in page
    assert "srtube.hst/mass" not in page


@pytest.mark.parametrize("option", ["--html", "--diff"])
def test_a_bad_reference_leaves_no_earlier_file(example, tmp_path, option):
    (tmp_path / "old").write_text("an earlier result")
    assert main(["compare", str(example / "repaired"), str(tmp_path / "nothing"), option, str(tmp_path / "old")]) == 2
    assert not (tmp_path / "old").exists()
