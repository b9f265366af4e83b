"""The forms of ScienceIDE's rubric.json, and the importer of each."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sciverify.data.errors import TaskError
from sciverify.scoring.profile import Profile, choice, load_profile, profile_names

if TYPE_CHECKING:
    from sciverify.scoring.scienceide.contract import Contract

IMPORTERS = {
    "athena-frames": "athena:frames",
    "athena-tables": "athena:tables",
    "athena-vtk": "athena:vtk_blocks",
    "gkeyll": "gkeyll:Gkeyll",
    "mds": "mitgcm:FinalDump",
    "arrays": "arrays:arrays",
    "statistics": "arrays:statistics",
    "indexed": "arrays:indexed",
    "tables": "arrays:tables",
    "table-statistics": "arrays:table_statistics",
    "edkit-states": "edkit:States",
    "edkit-binary": "edkit:BinaryStates",
}


def import_rubric(path: str, profile: Profile) -> tuple[Mapping[str, Any], Contract]:
    """A rubric's contents, and what they ask for under this profile. Keys that no grader reads are ignored."""
    for listed in profile.forms:
        choice(f"the profile {profile.name}: forms", listed, IMPORTERS)
    document = _load(path)
    forms = _forms_of(document, path)
    form = next((form for form in profile.forms if form in forms), None)
    if form is None:
        fitting = ", ".join(_profiles_for([forms]))
        raise TaskError(f"the profile {profile.name} does not read {path}; these do: {fitting}")
    module, _, name = IMPORTERS[form].partition(":")
    if profile.files and module not in ("athena", "edkit"):
        raise TaskError(f"the profile {profile.name}: the form {form} takes no [files]")
    importer = getattr(import_module(f"{__package__}.{module}"), name)
    try:
        return document, importer(document, profile.files)
    except KeyError as error:
        raise TaskError(f"{path}: the key {error} is missing") from error
    except (TaskError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise TaskError(f"{path}: {error}") from error


def profile_for(paths: Sequence[str]) -> Profile:
    """The one set of rules that reads all these rubrics."""
    names = _profiles_for([_forms_of(_load(path), path) for path in paths])
    if not names:
        raise TaskError("no one profile reads all the rubrics; grade those of one environment at a time")
    if len({load_profile(name).terms for name in names}) > 1:
        raise TaskError(f"the rubrics do not settle the profile; give --profile as one of {', '.join(names)}")
    # Profiles with the same rules are named after an environment each, and all extend one that is not.
    return load_profile(next((name for name in ("mitgcm", "athena-relativity") if name in names), names[0]))


def _profiles_for(rubrics: Sequence[set[str]]) -> list[str]:
    return [name for name in profile_names() if all(forms & set(load_profile(name).forms) for forms in rubrics)]


def _load(path: str) -> Any:
    try:
        with open(path, "rb") as stream:
            return json.load(stream)
    except OSError as error:
        raise TaskError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise TaskError(f"{path} is not valid JSON: {error}") from error


def _forms_of(document: Any, path: str) -> set[str]:
    try:
        if "expected_final_vtk_blocks" in document:
            return {"athena-vtk"}
        if "comparison" not in document:
            return {"athena-frames" if "frames" in document["output_contract"] else "athena-tables"}
        comparison = document["comparison"]
        if "required_fields" in comparison or isinstance(comparison.get("files"), str):
            return {"mds"}
        if "invariants" in comparison and not comparison.get("files"):
            entries = comparison["invariants"]
            if any("index" in entry for entry in entries):
                return {"indexed"}
            text = all(entry.get("format", "text") == "text" for entry in entries)
            return {"statistics", "table-statistics"} if text else {"statistics"}
        if "key_columns" in comparison:
            return {"tables"}
        if "files" not in comparison and "atol" in comparison:
            return {"mds"}
        formats = {entry.get("format") for entry in comparison["files"]}
        if "f64-complex-interleaved" in formats:
            return {"edkit-binary"}
        if "toml-complex-state" in formats:
            return {"edkit-states"}
        if any(map(_is_gkeyll, comparison["files"])):
            return {"gkeyll"}
        if formats == {None}:
            return {"arrays", "tables", "gkeyll"}
        return {"arrays", "tables"} if formats <= {"text", None} else {"arrays"}
    except (LookupError, TypeError, AttributeError) as error:
        raise TaskError(
            f"{path} is in none of the forms of ScienceIDE's rubrics ({error!r}); our own are named rubric.toml"
        ) from error


def _is_gkeyll(entry: Mapping[str, Any]) -> bool:
    return entry.get("format", "").startswith("gkyl") or entry["path"].endswith(".gkyl")
