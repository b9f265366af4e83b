"""With no rubric, the verdict on every Athena++ and MITgcm run of the shared corpus is the true one."""

import json

import pytest

import sciverify as sv

CASES = [f"athena/runs/{name}" for name in ("sr-shock-tube", "orszag-tang", "amr-blast")]
CASES += [f"mitgcm/runs/{name}" for name in ("gyre", "gyre_mnc", "labsea")]


@pytest.mark.parametrize("case", CASES)
def test_verdicts_are_true_and_the_same_on_both_back_ends(corpus, case, use_backend):
    truth = json.loads((corpus / case / "truth.json").read_text())["variants"]
    results = []
    for name in ("numpy", "numba"):
        use_backend(name)
        results.append({variant: sv.compare(corpus / case / variant, corpus / case / "reference") for variant in truth})
    assert {variant: result.passed for variant, result in results[0].items()} == {
        variant: facts["equivalent"] for variant, facts in truth.items()
    }
    assert repr(results[0]) == repr(results[1])
    assert not any("round-off" in note for result in results[0].values() for note in result.notes)


@pytest.mark.parametrize(
    ("case", "variant", "outcome"),
    [
        ("athena/runs/amr-blast", "reblocked", "wrong_cells"),
        ("athena/runs/orszag-tang", "stopped-early", "missing"),
        ("athena/runs/sr-shock-tube", "defect-nan", "non_finite"),
        ("mitgcm/runs/gyre", "defect-subtle", "out_of_bound"),
        ("mitgcm/runs/gyre", "missing-tile", "unreadable"),
        ("mitgcm/runs/gyre_mnc", "missing-tile", "unreadable"),
    ],
)
def test_the_cause_is_named(corpus, case, variant, outcome):
    assert sv.compare(corpus / case / variant, corpus / case / "reference").outcome == outcome


@pytest.mark.parametrize("case", ["gyre", "gyre_mnc", "labsea"])
def test_a_reference_that_lost_a_tile_is_an_error(corpus, case):
    runs = corpus / "mitgcm" / "runs" / case
    with pytest.raises(sv.TaskError, match=r"tile .*is missing"):
        sv.compare(runs / "reference", runs / "missing-tile")
