"""Whatever the control says of another tolerance must hold when its lines are run."""

import shutil
import tomllib

import numpy as np
import pytest

import sciverify as sv
from sciverify.testing.writers import write_hst, write_tab

SWEEP = """
const form = document.querySelector(".control"), states = [];
const set = (name, value) => {
  form.elements[name].value = value;
  form.elements[name].dispatchEvent(new Event("input", { bubbles: true }));
};
const record = (tightest) => states.push({
  tightest,
  passes: form.elements.verdict.value === "The run would pass.",
  lines: form.querySelector("pre").textContent,
  rows: [...document.querySelectorAll(".trial")]
    .map((cell) => [cell.parentNode.firstChild.firstChild.data.trim(), cell.textContent]),
});
for (const scope of ["failing", "all"]) for (const term of ["stol", "atol"]) {
  set("scope", scope);
  set("term", term);
  for (const [rtol, amount] of [[0, 0], [17, 15], [27, 0], [33, 0], [33, 999]]) {
    set("rtol", rtol);
    set("amount", amount);
    record(false);
  }
  set("rtol", 11);
  form.elements.tightest.click();
  record(true);
  set("amount", form.elements.amount.value - 1);
  record(false);
}
return states;
"""
RANDOM = np.random.default_rng(6)
WAVE = np.sin(np.arange(200) / 9)


def noisy(values, level):
    return values * (1 + level * RANDOM.uniform(-1, 1, np.shape(values)))


def spoilt(values, index, value):
    values = values.copy()
    values[index] = value
    return values


def rubric(*rules, tolerance=""):
    return f"version = 1\n[tolerance]\n{tolerance}\n" + "".join(f"[[rule]]\n{rule}\n" for rule in rules)


def write_run(folder, level, frames=3, late=0.0):
    folder.mkdir()
    for number in range(frames):
        fields = {"rho": noisy(WAVE + 2, level * number), "vel1": noisy(WAVE, level * number / 100)}
        name = f"run.block{{}}.out1.0000{number}.tab"
        write_tab(folder, fields, name=name, time=number * (1 + late))
    write_hst(folder / "run.hst", {"time": range(frames), "mass": noisy(np.ones(frames), level)})
    return folder


def scenarios(folder):
    """By name: candidate, reference, rubric, and whether some tolerance passes the run."""
    pair = {"u": WAVE, "v": 1e6 * (WAVE + 2)}
    close = {"u": noisy(pair["u"], 1e-6), "v": noisy(pair["v"], 1e-9)}
    wild = close | {"u": spoilt(close["u"], 3, np.nan)}
    odd = {"a*": WAVE, "ab": WAVE, 'q"\\[x]': WAVE, "é/</script>": WAVE}
    ours, theirs = write_run(folder / "ours", 0), write_run(folder / "theirs", 1e-5)
    broken = [shutil.copytree(run, folder / f"broken-{run.name}") for run in (theirs, ours)]
    (broken[1] / "junk.npy").write_bytes(b"\x93NUMPY")
    edge = 'match = "u"\nindex = { axis0 = [0, 9] }\nskip = true'
    inherited = 'rtol = 1e-12\natol = 1e-9\nstol = 1e-7\nnorm = "l2"\nscale = "frame"'
    gap = {"u": spoilt(WAVE, 5, np.nan)}
    many = {f"f{number}": np.ones(2) for number in range(205)}
    return {
        "noise": (close, pair, None, True),
        "a bare array": (close["u"], WAVE, None, True),
        "errors on a step of the slider": (WAVE * (1 + 1e-3), WAVE, None, True),
        "integers and complex": ({"n": [10**18 + 1], "z": [1.001j]}, {"n": [10**18], "z": [1j]}, None, True),
        "inherited terms": (close, pair, rubric(tolerance=inherited), True),
        "a skipped region": (wild, pair, rubric(edge), True),
        "a skip before another field's rule": (wild, pair, rubric(edge, 'match = "v"\nrtol = 1e-12'), True),
        "a skip that is overruled": (wild, pair, rubric('match = "*"\nskip = true', 'match = "v"\nrtol = 0'), True),
        "a skip that is partly overruled": (
            wild,
            pair,
            rubric(edge, 'match = "u"\nindex = { axis0 = [8, 20] }\nrtol = 1e-12'),
            False,
        ),
        "declared NaN": ({"u": noisy(gap["u"], 1e-6)}, gap, rubric('match = "u"\nallow_nan = true'), True),
        "odd names": ({name: noisy(WAVE, 1e-6 * (name != "ab")) for name in odd}, odd, None, True),
        "frames and times": (write_run(folder / "late", 1e-5, late=1e-5), ours, None, True),
        "an unreadable file that is skipped": (*broken, rubric('match = "junk.npy"\nskip = true'), True),
        "a skipped file": (theirs, ours, rubric('match = "*.00002.tab"\nskip = true'), True),
        "a check": (close, pair, rubric('match = "u"\ncheck = "sign"\nrtol = 1e-12'), False),
        "NaN": (wild, pair, None, False),
        "a mask": (close | {"u": np.ma.masked_less(WAVE, -0.9)}, pair, None, False),
        "a missing field": ({"u": close["u"]}, pair, None, False),
        "missing frames": (write_run(folder / "short", 1e-5, frames=2), ours, None, False),
        "truth values": ({"b": [True, False]}, {"b": [True, True]}, None, False),
        "more failures than rows": ({name: values + 1e-6 for name, values in many.items()}, many, None, False),
    }


def options(text):
    return {"rubric": tomllib.loads(text)} if text else {}


def check_claims(states, candidate, reference, text):
    """Returns whether any state passes."""
    before = sv.compare(candidate, reference, **options(text))
    for state in {state["lines"]: state for state in states}.values():
        after = sv.compare(candidate, reference, **options(f"{text or ''}\n{state['lines']}".strip()))
        assert after.passed == state["passes"], state["lines"]
        assert sum(one.cells for one in after.findings) == sum(one.cells for one in before.findings), state["lines"]
        failing = {finding.name or "the array" for finding in after.failures}
        for name, claim in state["rows"]:
            if not claim.startswith("cannot pass: "):
                assert (name not in failing) == (claim in ("would pass", "unchanged")), (name, state["lines"])
    return any(state["passes"] for state in states)


def test_the_offered_lines_do_what_the_page_says(browse, page_of, tmp_path):
    cases = scenarios(tmp_path)
    pages = [page_of(candidate, reference, **options(text)) for candidate, reference, text, _ in cases.values()]
    swept = dict(zip(cases, browse(SWEEP, pages), strict=True))
    passable = {name: check_claims(swept[name], *case[:3]) for name, case in cases.items()}
    assert passable == {name: case[3] for name, case in cases.items()}
    assert all("allow_nan = true" in state["lines"] for state in swept["declared NaN"])
    assert [state["passes"] for state in swept["noise"] if state["tightest"]] == [True] * 4
    assert all(dict(state["rows"])["u"] == "cannot pass: non finite" for state in swept["NaN"])
    assert {claim for state in swept["missing frames"] for _, claim in state["rows"]} == {"cannot pass: missing"}


@pytest.mark.parametrize(
    ("case", "variant"),
    [("athena/runs/amr-blast", "defect-subtle"), ("gkeyll/runs/euler-sod", "defect-subtle-coefficient")],
)
def test_the_offered_lines_on_real_output(browse, page_of, corpus, case, variant):
    runs = corpus / case / variant, corpus / case / "reference"
    (states,) = browse(SWEEP, [page_of(*runs)])
    assert check_claims(states, *runs, None)
