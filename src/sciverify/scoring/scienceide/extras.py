"""The reward keys that ScienceIDE adds to the scores."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

from sciverify.comparators.matching import Mismatch
from sciverify.data.access import Watch
from sciverify.scoring.floor import Floor
from sciverify.scoring.folder import Folder
from sciverify.scoring.grading import CaseResult
from sciverify.scoring.profile import Profile
from sciverify.scoring.scienceide.gates import read_json

# No solver starts, runs and writes its output in less.
LEAST_SECONDS = 1e-3


def extra_rewards(
    profile: Profile, cases: Mapping[str, CaseResult], floor: Floor | None, candidate: str, reference: str
) -> dict[str, float]:
    straw = (floor and floor.straw_status) or ""
    faulty = ("nonconforming",) if profile.raw else ("nonconforming", "no_output")
    values: dict[str, float] = {
        # A fault of the task raises, so a reward that is written never has one.
        "grader_error": 0,
        "nonconforming": int(any(case.rung in faulty for case in cases.values())),
        "straw_crashed": int(straw.startswith("crashed")),
        "straw_floor_was_crash": int(straw.startswith("crashed")),
        "straw_measurement_failed": int(straw.startswith("measurement_failed")),
    }
    if not profile.raw:
        timed = profile.reward.timing != "none" and all(case.passed for case in cases.values())
        values["speedup"] = _speedup(profile, cases, candidate, reference) if timed else 0.0
    return {key: values[key] for key in profile.reward.keys if key in values}


def _speedup(profile: Profile, cases: Collection[str], candidate: str, reference: str) -> float:
    """The smallest ratio of run times. It is 0 unless the candidate gives a credible time for every case."""
    try:
        ours = read_json(Folder(reference), "walltimes.json")
        theirs = read_json(Folder(candidate, Watch(candidate)), "timing.json")
        seconds = {case: float(theirs[case]) for case in cases}
        known = [case for case in cases if case in ours or profile.reward.timing == "every-case"]
        ratios = [float(ours[case]) / seconds[case] for case in known]
    except (Mismatch, LookupError, TypeError, ValueError, ArithmeticError):
        return 0.0
    credible = all(time >= LEAST_SECONDS for time in seconds.values()) and all(0 < one < math.inf for one in ratios)
    return round(min(ratios, default=0.0), 3) if credible else 0.0
