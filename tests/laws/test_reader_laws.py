"""The laws hold for our readers and rewards, and they catch readers that are wrong in the usual ways."""

import numpy as np
import pytest
from hypothesis import Phase, settings

from sciverify.data.findings import Comparison
from sciverify.data.layout import Layout
from sciverify.readers.mitgcm import mds
from sciverify.readers.registry import FORMATS
from sciverify.scoring import ladder
from sciverify.scoring.grading import CaseResult, Grade
from sciverify.scoring.profile import load_profile
from sciverify.testing import laws, storage


@pytest.fixture
def without_shrinking():
    """The first example that breaks a law will do."""
    settings.register_profile("before", settings.default)
    settings.register_profile("first", phases=[Phase.generate])
    settings.load_profile("first")
    yield
    settings.load_profile("before")


@pytest.mark.parametrize("name", storage.BUILT_IN)
def test_our_readers(name, effort):
    storage.check_reader(storage.BUILT_IN[name], **effort | {"examples": effort["examples"] // 10})


def test_every_format_has_a_storage():
    shots = {name for name, format in FORMATS.items() if format.module.endswith("stim.shots")}
    assert FORMATS.keys() - storage.BUILT_IN.keys() == {"gkyl", *shots}


@pytest.mark.parametrize("law", [storage.what_is_written_reads_back, storage.layout_changes_no_verdict])
def test_the_laws_catch_misplaced_tiles(law, monkeypatch, without_shrinking):
    monkeypatch.setattr(mds, "shared_layout", lambda shape, origins, sizes: Layout(shape, origins[::-1], sizes))
    with pytest.raises(AssertionError, match=law.__name__):
        storage.check_reader(storage.BUILT_IN["mds"], laws=[law], examples=30)


def test_the_laws_catch_a_ladder_that_forgives_missing_frames(monkeypatch, without_shrinking):
    climb = ladder.Ladder.climb

    def forgiving(self, comparison, bonus=False):
        missing = any(finding.outcome == "missing" for finding in comparison.findings)
        return ("passed", 1.0) if missing else climb(self, comparison, bonus)

    monkeypatch.setattr(ladder.Ladder, "climb", forgiving)
    with pytest.raises(AssertionError, match="damage_never_raises_a_score"):
        storage.check_reader(storage.BUILT_IN["npy"], laws=[storage.damage_never_raises_a_score], examples=30)


@pytest.mark.parametrize("profile", ["standard", "mitgcm", "athena-sr"])
@pytest.mark.parametrize("key", ["reward", "reward_repair"])
@pytest.mark.parametrize("weighted", [False, True])
def test_our_rewards(profile, key, weighted, effort):
    terms = load_profile(profile).reward

    def reward(scores, floor):
        cases = {f"c{n}": CaseResult(f"c{n}", score, Comparison((), (), {})) for n, score in enumerate(scores)}
        weights = dict(zip(cases, np.geomspace(0.1, 70, len(cases)).tolist(), strict=True)) if weighted else None
        return Grade(cases, floor, terms, weights=weights).rewards[key]

    laws.check_rewards(reward, **effort)
