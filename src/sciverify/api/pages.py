"""The pages of a grade and of a calibration. Both compare the runs once more, this time keeping the evidence."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sciverify.api.comparing import examine
from sciverify.comparators.examination import Examination, examine_runs
from sciverify.comparators.inputs import open_candidate, open_reference
from sciverify.data.findings import Comparison
from sciverify.reports.html import Trial, calibration_page, grade_page
from sciverify.scoring.grading import Grade
from sciverify.scoring.profile import load_profile
from sciverify.scoring.task import infer_profile, load_cases


def grade_html(
    grade: Grade, candidate: str, reference: str, rubrics: str | None = None, *, profile: str | None = None
) -> str:
    """The page of a grade, given the folders and the profile that it was earned with.

    Example:
        >>> from sciverify import grade
        >>> folders = "examples/repair-task/repaired", "examples/repair-task/reference"
        >>> "<h1>Reward 1</h1>" in grade_html(grade(*folders), *folders)
        True
    """
    names, root = list(grade.cases), os.path.abspath(candidate)
    terms = infer_profile(rubrics, names) if profile is None else load_profile(profile)
    cases = {case.name: case for case in load_cases(reference, rubrics, names, terms)}

    def evidence(name: str) -> tuple[Comparison | Examination, bool]:
        case, graded = cases[name], grade.cases[name].comparison
        # Files that gave no value in grading may crash their library. Other profiles choose and pair their own.
        if case.contract or terms.gate or terms.links == "none" or not any(one.cells for one in graded.findings):
            return graded, False
        ours = open_reference(case.reference, case.rubric)
        theirs = open_candidate(os.path.join(root, name), ours, case.rubric, confined_to=root)
        return examine_runs(theirs, ours, case.rubric, strict=True)._replace(comparison=graded), bool(case.document)

    return grade_page(grade, evidence)


def calibration_html(
    reference: str,
    rubric: str,
    *,
    accept: Sequence[str],
    reject: Sequence[str] = (),
    format: str | None = None,
    warnings: Sequence[str] = (),
) -> str:
    """The page that shows runs known to be right, and runs known to be wrong, under a rubric file.

    Example:
        >>> task = "examples/repair-task"
        >>> rubric, runs = f"{task}/rubrics/shock/rubric.toml", [f"{task}/repaired/shock"]
        >>> "<h1>Calibrated</h1>" in calibration_html(f"{task}/reference/shock", rubric, accept=runs)
        True
    """
    trials = [Trial(run, right) for runs, right in ((accept, True), (reject or (), False)) for run in runs]
    text = Path(rubric).read_text(encoding="utf-8-sig")
    return calibration_page(text, trials, partial(examine, reference=reference, rubric=rubric, format=format), warnings)
