"""Finding a task's cases and their rubrics."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sciverify.data.errors import TaskError
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.rubric_file import load_document, parse_rubric


class Case(NamedTuple):
    """All that grading one case needs from the task. `document` is the rubric as written, empty if there is none."""

    name: str
    reference: str
    rubric: Rubric
    document: Mapping[str, Any]

    @property
    def fingerprint(self) -> str:
        """Changes with the rubric's terms, but not with its comments, reasons or layout."""
        from hashlib import sha256

        return sha256(json.dumps(_terms(self.document), sort_keys=True, default=str).encode()).hexdigest()[:32]


def load_cases(reference: str, rubrics: str | None, names: Sequence[str] | None) -> tuple[Case, ...]:
    """The named cases, or one for each sub-folder of the reference."""
    available = _sub_folders(reference, "reference")
    with_rubric = [] if rubrics is None else _sub_folders(rubrics, "rubrics")
    if rubrics is not None and not with_rubric:
        raise TaskError(f"{rubrics} has no sub-folders; put each case's rubric in {rubrics}/<case>/rubric.toml")
    if names is None and not available:
        raise TaskError(f"{reference} has no sub-folders; put each case's output in {reference}/<case>/")
    if names is not None and (not names or len(set(names)) < len(names)):
        raise TaskError(f"cases={list(names)!r} must name at least one case, and each only once")
    for name in with_rubric if names is None else names:
        if name not in available:
            raise TaskError(f"the reference has no case {name!r}; its cases are {', '.join(available) or 'none'}")
    cases = []
    for name in available if names is None else names:
        path = _rubric_path(os.path.join(rubrics, name)) if rubrics is not None and name in with_rubric else None
        document = {} if path is None else load_document(path)
        cases.append(
            Case(
                name,
                os.path.join(reference, name),
                Rubric() if path is None else parse_rubric(document, path),
                document,
            )
        )
    return tuple(cases)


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
