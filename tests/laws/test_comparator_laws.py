"""The laws hold for our comparator, and they catch comparators that are wrong in the usual ways."""

import numpy as np
import pytest

import sciverify as sv
from sciverify.comparators import check, shortcut
from sciverify.testing import laws
from sciverify.testing.oracle import cells_over
from sciverify.testing.strategies import near_pairs
from sciverify.tolerances.rubric import Rubric


@pytest.mark.parametrize("law", laws.COMPARATOR_LAWS)
@pytest.mark.parametrize(("block", "threads"), [(check.BLOCK, "1"), (3, "3")])
def test_our_comparator(law, each_backend, block, threads, effort, monkeypatch):
    monkeypatch.setattr(check, "BLOCK", block)
    monkeypatch.setattr(shortcut, "BLOCK", block)
    monkeypatch.setenv("SCIVERIFY_THREADS", threads)
    laws.check_comparator(laws.pointwise, laws=[law], **effort)


def test_our_counts_are_the_oracles(each_backend, effort, monkeypatch):
    monkeypatch.setattr(check, "BLOCK", 5)

    def counts_agree(_, data):
        pair = data.draw(near_pairs())
        (finding,) = sv.compare(pair.candidate, pair.reference, rubric=Rubric(pair.tolerance)).findings
        over = cells_over(*pair)
        assert finding.cells_over == len(over)
        assert not over or np.ravel_multi_index(list(finding.worst.index.values()), pair.reference.shape) in over

    laws.check_laws(None, [counts_agree], 3 * effort["examples"], effort["random_seed"])


def ignores_nan(candidate, reference, tolerance):
    same_shape = candidate.shape == reference.shape
    return same_shape and laws.pointwise(np.where(np.isnan(candidate), reference, candidate), reference, tolerance)


def scales_by_the_candidate(candidate, reference, tolerance):
    return laws.pointwise(reference, candidate, tolerance)


def broadcasts(candidate, reference, tolerance):
    return laws.pointwise(np.resize(candidate, reference.shape), reference, tolerance)


def has_a_hidden_atol(candidate, reference, tolerance):
    with np.errstate(all="ignore"):
        return laws.pointwise(candidate, reference, tolerance) or bool((np.abs(candidate - reference) < 1e-8).all())


@pytest.mark.parametrize(
    ("wrong", "law"),
    [
        (ignores_nan, laws.agrees_with_the_oracle),
        (scales_by_the_candidate, laws.one_cell_past_its_bound_fails),
        (broadcasts, laws.another_shape_fails),
        (has_a_hidden_atol, laws.a_power_of_two_keeps_a_relative_verdict),
        (lambda candidate, reference, tolerance: np.array_equal(candidate, reference), laws.equals_itself),
        (
            lambda candidate, reference, tolerance: candidate.tobytes() == reference.tobytes(),
            laws.storage_changes_nothing,
        ),
    ],
)
def test_the_laws_bite(wrong, law):
    with pytest.raises(AssertionError, match=law.__name__):
        laws.check_comparator(wrong, laws=[law], examples=2000)


def test_the_reward_law_bites():
    with pytest.raises(AssertionError, match="rewards_are_bounded"):
        laws.check_rewards(lambda scores, floor: (np.mean(scores) - floor) / (1 - floor))
