"""Rules by field, frame and region, and rubrics that are wrong."""

import tomllib

import numpy as np
import pytest

import sciverify as sv
from sciverify import Outcome
from sciverify.testing.writers import write_athdf, write_hst

ONES = np.ones((1, 4, 8))


def rubric(text):
    return tomllib.loads(f"version = 1\n{text}")


@pytest.fixture
def runs(sides):
    """The candidate's rho is 1e-3 off from frame 2 on where x1 > 0.5, and its mass from row 3 on."""
    for folder, error in zip(sides, (1e-3, 0), strict=True):
        for frame in range(4):
            rho = ONES + error * (frame >= 2) * (np.arange(8) >= 4)
            write_athdf(folder / f"rotor.out1.{frame:05}.athdf", {"rho": rho, "vel1": ONES}, (1, 2, 4), time=frame / 10)
        write_hst(folder / "rotor.hst", {"time": np.arange(5) / 10, "mass": 1 + error * (np.arange(5) >= 3)})
    return sides


def failures(runs, text, **options):
    return {finding.field: finding.frames for finding in sv.compare(*runs, rubric=rubric(text), **options).failures}


BOTH, RHO, MASS = {"rho": (2, 3), "mass": (3, 4)}, {"rho": (2, 3)}, {"mass": (3, 4)}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ('match = "rho"', MASS),
        ('match = "r*"', MASS),
        ('match = "*1"', BOTH),
        ('match = ["rho", "mass"]', {}),
        ('match = "rotor.out1"', MASS),
        ('match = "*.hst"', RHO),
        ('match = "*.athdf"', MASS),
        ('match = "*.hst/m*"', RHO),
        ('match = "*"\nframes = 3', {"rho": (2,), "mass": (4,)}),
        ('match = "*"\nframes = [3, inf]', {"rho": (2,)}),
        ('match = "*"\ntimes = [0.15, 0.35]', {"mass": (4,)}),
        ('match = "*"\nregion = { x1v = [0.5, 1] }', MASS),
        ('match = "*"\nregion = { x1v = [0.6, 1] }', BOTH),
        ('match = "*"\nregion = { x1v = [0.5, 1], x2v = [0, 0.5] }', BOTH),
        ('match = "rho"\nindex = { i = [4, 7] }\nframes = 2', {"rho": (3,), **MASS}),
    ],
)
@pytest.mark.parametrize("effect", ["rtol = 1e-2", "skip = true"])
def test_what_a_rule_reaches(runs, rule, effect, expected):
    assert failures(runs, f"[[rule]]\n{rule}\n{effect}") == expected


def test_the_last_matching_rule_decides(runs):
    loose, tight = '[[rule]]\nmatch = "*"\nrtol = 1e-2\n', '[[rule]]\nmatch = "rho"\nrtol = 1e-4\nindex = { i = 7 }\n'
    assert failures(runs, tight + loose) == {}
    (failure,) = sv.compare(*runs, rubric=rubric(loose + tight)).failures
    assert (failure.cells_over, failure.cells) == (2 * 4, 4 * ONES.size)


def test_a_rule_adds_to_the_rubrics_tolerance_and_options_replace_that(runs):
    text = '[tolerance]\nrtol = 6e-4\n[[rule]]\nmatch = "rho"\natol = 6e-4'
    assert failures(runs, text) == MASS
    assert failures(runs, text, rtol=1e-5) == BOTH


def test_builtin_keeps_the_default_terms():
    pair = {"u": [1, -1, 5e-10 + 1e-9]}, {"u": [1, -1, 0.0]}
    assert not sv.compare(*pair, rubric=rubric("[tolerance]\natol = 1e-9"))
    assert sv.compare(*pair, rubric=rubric("[tolerance]\natol = 1e-9\nbuiltin = true"))


def test_the_scale_can_be_the_series_or_the_frame(sides):
    for folder, error in zip(sides, (1e-4, 0), strict=True):
        for frame, size in enumerate((1e-3, 1.0)):
            write_athdf(folder / f"run.out1.{frame:05}.athdf", {"rho": ONES * size + error})
    assert failures(sides, "[tolerance]\nstol = 1e-3") == {}
    assert failures(sides, '[tolerance]\nstol = 1e-3\nscale = "frame"') == {"rho": (0,)}


def test_missing_frames_do_not_change_the_scale(sides):
    write_athdf(sides[0] / "run.out1.00000.athdf", {"vel1": ONES * -3e-17})
    for frame, size in enumerate((1e-17, -1.0)):
        write_athdf(sides[1] / f"run.out1.{frame:05}.athdf", {"vel1": ONES * size})
    assert sv.compare(*sides).series[0].failed == (1,)


def test_times_have_a_tolerance_of_their_own(sides):
    for folder, time in zip(sides, (1.0001e-9, 1e-9), strict=True):
        write_athdf(folder / "run.out1.00000.athdf", {"rho": ONES}, time=time)
    assert sv.compare(*sides, atol=1).outcome is Outcome.WRONG_TIME
    assert failures(sides, '[[rule]]\nmatch = "*"\nrtol = 1') == {"time": (0,)}
    assert failures(sides, "[tolerance]\nrtol = 1\n[time]\nrtol = 1e-5") == {"time": (0,)}
    assert failures(sides, "[time]\natol = 1e-12") == {}
    assert failures(sides, '[[rule]]\nmatch = "time"\nskip = true') == {}
    assert sv.compare(*sides, rtol=1e-3).passed


def test_grids_have_a_tolerance_of_their_own(sides):
    import h5py

    for folder in sides:
        write_athdf(folder / "run.out1.00000.athdf", {"rho": ONES})
    with h5py.File(sides[0] / "run.out1.00000.athdf", "r+") as file:
        file["x1v"][:] += 1e-6
        file.attrs["NumCycles"] = 5
    assert sv.compare(*sides, rtol=1, atol=1).outcome is Outcome.WRONG_GRID
    assert failures(sides, "[grid]\natol = 1e-5") == {}
    assert failures(sides, '[grid]\natol = 1e-5\n[[rule]]\nmatch = "cycle"') == {"cycle": (0,)}


def test_include_and_exclude(runs):
    assert failures(runs, "", include="rho") == RHO
    assert failures(runs, "", include=["*.hst"]) == MASS
    assert failures(runs, "", exclude="*.0000[23].*") == MASS
    assert failures(runs, 'include = ["vel*"]') == {}
    assert sv.compare(*runs, exclude=["rho"]).not_compared["rotor.out1/rho"] == "excluded on request"
    with pytest.raises(sv.TaskError, match="no values"):
        sv.compare(*runs, exclude="*")
    with pytest.raises(sv.TaskError, match="typo"):
        sv.compare(*runs, include=["vel1", "typo"])


def test_an_excluded_file_is_never_opened(runs):
    (runs[1] / "rotor.hst").write_text("junk")
    assert failures(runs, "", exclude="*.hst") == RHO


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tolerance]\nrtoll = 1", "did you mean 'rtol'"),
        ("[tolerance]\nRTOL = 1", "did you mean 'rtol'"),
        ("rtol = 1e-3", "unknown key 'rtol'"),
        ('[tolerance]\nrtol = "1e-3"', "rtol='1e-3' is not a tolerance"),
        ("[tolerance]\natol = nan", "atol=nan"),
        ('[tolerance]\nnorm = "l2"', "needs a bound"),
        ('[tolerance]\nnorm = "l3"\nrtol = 1', "use one of"),
        ('[rule]\nmatch = "rho"', "double brackets"),
        ("[[rule]]\nrtol = 1", "rule 1: match must be"),
        ('[[rule]]\nmatch = "rho"\nskip = "no"', "true or false"),
        ('[[rule]]\nmatch = "rho"\nskip = true\nrtol = 1', "cannot go with"),
        ('[[rule]]\nmatch = "rho"\nframes = [3, 1]', "must be one number"),
        ('[[rule]]\nmatch = "Rho"\nrtol = 1', "rule 1 .* matches nothing.*rotor.out1/rho"),
        ('[[rule]]\nmatch = ["rho", "typo"]\nrtol = 1', "typo.* matches nothing"),
        ('[[rule]]\nmatch = "rho"\nframes = 9\nrtol = 1', "matches nothing"),
        ('[[rule]]\nmatch = "rho"\nregion = { x = [0, 1] }\nrtol = 1', r"region\.x1v"),
        ('[[rule]]\nmatch = "rho"\nregion = { x1v = [5, 6] }\nrtol = 1', "matches nothing"),
        ('[[rule]]\nmatch = "*"\nskip = true', "no values"),
    ],
)
def test_a_wrong_rubric_is_an_error_even_without_a_candidate(runs, text, message):
    with pytest.raises(sv.TaskError, match=message):
        sv.compare(runs[0] / "absent", runs[1], rubric=rubric(text))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no version"),
        (b"version = 2", "version 2"),
        (b"version = ", "not valid TOML"),
        ("version = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_rubric_file_is_named(tmp_path, data, message):
    (tmp_path / "r.toml").write_bytes(data)
    with pytest.raises(sv.TaskError, match=f"r.toml.*{message}"):
        sv.compare([1.0], [1.0], rubric=tmp_path / "r.toml")


def test_a_rubric_saved_on_windows(tmp_path):
    (tmp_path / "r.toml").write_bytes(b"\xef\xbb\xbfversion = 1\r\n\r\n[tolerance]\r\nrtol = 1E-2\r\n")
    assert sv.compare([1.001], [1.0], rubric=tmp_path / "r.toml").passed
