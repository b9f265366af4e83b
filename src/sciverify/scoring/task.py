"""Finding a task's profile, its cases and their rubrics."""

from __future__ import annotations

import json
import os
from collections.abc import Hashable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, NamedTuple

from sciverify.data.errors import TaskError
from sciverify.scoring.profile import OWN_FORM, Profile, load_profile
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.rubric_file import load_document, parse_rubric

if TYPE_CHECKING:
    from sciverify.scoring.scienceide.contract import Contract

IMPORTED_RUBRIC = "rubric.json"
_REWARD_KEYS = ("reward", "equivalence_pass", "floor", "reward_repair", "speedup")


class Case(NamedTuple):
    """All that grading one case needs from the task.

    Attributes:
        document: The rubric as written, empty if there is none.
        folder: Where the rubric lies.
        contract: For an imported rubric: which files count, and how they pair.
        checks: The custom checks that apply.
    """

    name: str
    reference: str
    rubric: Rubric
    document: Mapping[str, Any]
    profile: Profile
    folder: str | None = None
    contract: Contract | None = None
    checks: tuple[Any, ...] = ()
    digit_credit: bool = False

    @property
    def fingerprint(self) -> str:
        """Changes with the rubric's terms and the checks' names, but not with comments, reasons or layout."""
        terms = _terms(self.document if self.contract is None else self.contract.terms(self.folder or ""))
        checks = [check_name(check) for check in self.checks] + self.rubric.input_digests()
        return digest(json.dumps([terms, checks] if checks else terms, sort_keys=True, default=str))

    @property
    def cache_key(self) -> Hashable:
        checks = tuple(check if isinstance(check, str) else id(check) for check in self.checks)
        return self.reference, self.folder, repr(self.document), self.profile.terms, checks


def digest(text: str) -> str:
    from hashlib import sha256

    return sha256(text.encode()).hexdigest()[:32]


def own_name(profile: Profile) -> str:
    """A name for the user's own profile that changes with its terms, but not with where it lies."""
    terms = {key: value for key, value in json.loads(profile.terms).items() if key != "check"}
    return f"{profile.name}@{digest(json.dumps(terms))[:8]}"


def check_name(check: Any) -> str:
    return check.rpartition(":")[2] if isinstance(check, str) else getattr(check, "__name__", type(check).__name__)


def infer_profile(rubrics: str | None, names: Sequence[str] | None) -> Profile:
    """The standard profile, unless the rubrics are ScienceIDE's. Raises TaskError if those leave a choice."""
    if rubrics is not None:
        folders = [os.path.join(rubrics, name) for name in names or _sub_folders(rubrics, "rubrics")]
        folders = [folder for folder in folders if not os.path.exists(os.path.join(folder, "rubric.toml"))]
        paths = [path for folder in folders if os.path.exists(path := os.path.join(folder, IMPORTED_RUBRIC))]
        if paths:
            from sciverify.scoring.scienceide.forms import profile_for

            return profile_for(paths)
    return load_profile("standard")


def load_cases(
    reference: str, rubrics: str | None, names: Sequence[str] | None, profile: Profile | None = None
) -> tuple[Case, ...]:
    """The named cases, or one for each sub-folder of the reference; of the rubrics, if those are imported."""
    profile = profile or load_profile("standard")
    own = OWN_FORM in profile.forms
    if own and (len(profile.forms) > 1 or profile.files):
        raise TaskError(f"the profile {profile.name}: the form {OWN_FORM} cannot go with other forms, or with [files]")
    if rubrics is None and not own:
        raise TaskError(f"the profile {profile.name} needs the folder with <case>/{IMPORTED_RUBRIC}; give --checks-dir")
    available = _sub_folders(reference, "reference")
    with_rubric = [] if rubrics is None else _sub_folders(rubrics, "rubrics")
    if rubrics is not None and not with_rubric:
        file = "rubric.toml" if own else IMPORTED_RUBRIC
        raise TaskError(f"{rubrics} has no sub-folders; put each case's rubric in {rubrics}/<case>/{file}")
    if names is None and not available:
        raise TaskError(f"{reference} has no sub-folders; put each case's output in {reference}/<case>/")
    if names is not None and (not names or len(set(names)) < len(names)):
        raise TaskError(f"cases={list(names)!r} must name at least one case, and each only once")
    for name in with_rubric if names is None else names:
        if name not in available:
            raise TaskError(f"the reference has no case {name!r}; its cases are {', '.join(available) or 'none'}")
    cases: dict[str, Case] = {}
    for name in names or (available if own else with_rubric):
        folder = os.path.join(rubrics, name) if rubrics is not None and (name in with_rubric or not own) else None
        case = _with_rubric(Case(name, os.path.join(reference, name), Rubric(), {}, profile, folder), own)
        checks = [rule.function for rule in profile.checks if any(fnmatchcase(name, one) for one in rule.cases)]
        if (key := profile.reward.key_of(name)) in cases or key in _REWARD_KEYS:
            raise TaskError(f"the reward key {key} of the case {name} is taken; rename the case")
        cases[key] = case._replace(checks=tuple(checks))
    _check_checks(profile, available)
    return tuple(cases.values())


def _with_rubric(case: Case, own: bool) -> Case:
    if case.folder is None:
        return case
    if not own:
        from sciverify.scoring.scienceide.forms import import_rubric

        document, contract = import_rubric(os.path.join(case.folder, IMPORTED_RUBRIC), case.profile)
        return case._replace(rubric=contract.rubric, document=document, contract=contract)
    if (path := _rubric_path(case.folder)) is None:
        return case
    document = load_document(path)
    return case._replace(rubric=parse_rubric(document, path), document=document)


def _check_checks(profile: Profile, names: Sequence[str]) -> None:
    """A check that cannot be loaded, or whose pattern is mistyped, must not be left out unnoticed."""
    for rule in profile.checks:
        from sciverify.scoring.checks import resolve

        resolve(rule.function)
        if not any(fnmatchcase(name, pattern) for name in names for pattern in rule.cases):
            raise TaskError(f"the check {check_name(rule.function)} applies to no case; they are {', '.join(names)}")


def _sub_folders(folder: str, what: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if entry.is_dir() and not entry.name.startswith("."))
    except OSError as error:
        raise TaskError(f"the {what} folder {folder} cannot be read: {error.strerror}") from error


def _rubric_path(folder: str) -> str | None:
    """A rubric under a slightly wrong name must not leave the case to the default tolerance unnoticed."""
    names = sorted(os.listdir(folder))
    found = [name for name in names if name.lower() == "rubric.toml"]
    others = [name for name in names if name.lower().startswith("rubric") or name.lower().endswith(".toml")]
    if len(found) != 1 and others:
        raise TaskError(f"{folder} holds {', '.join(others)}; the standard profile reads one file named rubric.toml")
    return os.path.join(folder, found[0]) if found else None


def _terms(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _terms(item) for key, item in value.items() if key not in ("reason", "version")}
    if isinstance(value, list):
        return [_terms(item) for item in value]
    return float(value) if type(value) is int else value
