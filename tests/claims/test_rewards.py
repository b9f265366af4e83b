import pytest
from hypothesis import given
from hypothesis import strategies as st

from sciverify.claims import composite, coverage, parse_document, score_findings, shaping
from sciverify.data.errors import TaskError


def finding(claimed, row="Ours", column="Time (s)", **more):
    return {"claimed": claimed, "cells": [{"table": "Table 1", "row": row, "column": column}], **more}


TRUTHS = [finding("9.5", claim_text="ours takes 9.5 s"), finding("9.5 s", "Theirs")]


def test_all_truths_in_any_order_and_spelling_earn_one():
    assert score_findings([finding("9.50", "Theirs"), finding(9.5)], TRUTHS).reward == 1


@pytest.mark.parametrize(
    "wrong",
    [
        finding("9.5", column="Memory"),
        finding("9.5", row="Baseline"),
        finding("9.6"),
        finding("9.5 ms"),
        finding("too high"),
        finding("9.4 or 9.5"),
        finding(None),
        finding("9.5", operation="uncertainty"),
        finding("9.5", claim_text="ours takes 7 s"),
        {"claimed": "9.5"},
        "ours takes 9.5 s",
        None,
    ],
)
def test_a_wrong_finding_earns_nothing_and_costs_precision(wrong):
    assert score_findings([wrong], TRUTHS).reward == 0
    assert score_findings([wrong, TRUTHS[1]], TRUTHS).precision == 0.5


def test_a_repeat_earns_nothing_more():
    once = score_findings([finding("9.5")], TRUTHS)
    assert score_findings([finding("9.5"), finding("9.50 s"), finding("9.5")], TRUTHS) == once
    assert once.reward == pytest.approx(1.25 * 0.5 / (0.25 + 0.5))


def test_beta_weighs_recall():
    assert score_findings([finding("9.5")], TRUTHS, beta=1).reward == pytest.approx(2 / 3)


def test_only_silence_scores_on_a_clean_document():
    assert [score_findings(findings, []).reward for findings in ([], [finding("1")], [None])] == [1, 0, 0]
    assert score_findings([], TRUTHS).reward == 0


def test_a_flood_of_findings_earns_nothing():
    assert score_findings(TRUTHS * 501, TRUTHS).reward == 0


def test_a_document_resolves_short_names():
    document = parse_document("Code | Time (s)\n-|-\nOurs | 8.0\nTheirs | 7.0", format="markdown")
    findings = [finding("9.5", "ours", "Time"), finding("9.5")]
    assert score_findings(findings, TRUTHS[:1], document=document).reward == 1


def test_the_order_of_cells_matters_except_in_a_sum():
    cells = [finding("1", row)["cells"][0] for row in ("Ours", "Theirs")]
    for operation, reward in (("sum", 1), ("difference", 0)):
        truth = {"claimed": "3", "operation": operation, "cells": cells}
        assert score_findings([{**truth, "cells": cells[::-1]}], [truth]).reward == reward


@pytest.mark.parametrize(
    "call",
    [
        lambda: score_findings([], [finding("many")]),
        lambda: score_findings([], [], beta=0),
        lambda: composite({"a": 1}, {"b": 1}),
        lambda: composite({"a": float("nan")}, {"a": 1}),
        lambda: shaping(0, 1, gamma=1.5),
    ],
)
def test_a_bad_setting_raises(call):
    with pytest.raises(TaskError):
        call()


@given(st.lists(st.sampled_from("abcx"), min_size=2, max_size=20), st.floats(0.5, 1))
def test_discounted_shaping_sums_to_minus_the_first_potential(pages, gamma):
    potentials = [coverage(pages[: step + 1], "abc") for step in range(len(pages))]
    last = len(pages) - 2
    paid = [shaping(potentials[t], potentials[t + 1], gamma=gamma, done=t == last) for t in range(last + 1)]
    assert sum(gamma**t * reward for t, reward in enumerate(paid)) == pytest.approx(-potentials[0], abs=1e-12)
    assert all(reward <= 0 for t, reward in enumerate(paid) if pages[t + 1] in pages[: t + 1])
