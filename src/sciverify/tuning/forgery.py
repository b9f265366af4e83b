"""Lazy candidates as files, for ScienceIDE's profiles, which read files themselves.

Each graded file keeps its headers, times and coordinates, so that the profile gets as far as judging its values.
"""

from __future__ import annotations

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sciverify.comparators.pairing import Progress
from sciverify.scoring.grading import CaseResult, grade_case
from sciverify.scoring.scienceide.gates import mark_success
from sciverify.scoring.task import Case
from sciverify.tuning.lazy import Trick, spoil
from sciverify.tuning.rewriting import rewriter

_FRAME_NUMBER = re.compile(r"(.*[._])(\d+)(\.(?:tab|vtk|data|gkyl))")


def grade_forged(
    case: Case, graded: Collection[str], trick: Trick | None, progress: Progress | None
) -> tuple[CaseResult, bool]:
    """What a copy of the reference earns with the trick played on these files, and whether there was any to play."""
    with TemporaryDirectory(prefix="sciverify-audit-") as root:
        applies = _forge(case, graded, trick, Path(root))
        mark_success(case.profile, root, os.path.dirname(case.reference), [case.name])
        return grade_case(case, root, progress), applies


def _forge(case: Case, graded: Collection[str], trick: Trick | None, root: Path) -> bool:
    target = root / case.name
    if trick is Trick.NOTHING:
        target.mkdir()
        return True
    shutil.copytree(case.reference, target, copy_function=shutil.copyfile, ignore_dangling_symlinks=True)
    for folder, _, _ in os.walk(target):
        os.chmod(folder, 0o700)  # the reference may be read-only
    if trick is None:
        return False
    frames = _frames_in({Path(case.reference, name).parent for name in graded})
    applied = [
        _forge_file(case, name, trick, target / name, frames.get(Path(case.reference, name), ())) for name in graded
    ]
    return any(applied)


def _forge_file(case: Case, name: str, trick: Trick, path: Path, frames: Sequence[Path]) -> bool:
    original, rewrite = Path(case.reference, name), rewriter(case, name)
    if rewrite is None or (len(frames) > 1 and original == frames[0]):
        return False
    if trick is Trick.CUT and path.suffix == ".data":
        return _end_earlier(path)
    if trick is Trick.CUT and len(frames) > 1 and _number(original) >= _number(frames[(len(frames) + 1) // 2]):
        path.unlink()
        return True
    initial: list[np.ndarray] = []
    applied: list[bool] = []

    def remember(values: np.ndarray, _: bool) -> np.ndarray:
        initial.append(values)
        return values

    def edit(values: np.ndarray, history: bool) -> np.ndarray:
        if trick is Trick.FROZEN:
            if history and len(values) > 1:
                initial.insert(0, values[:1].repeat(len(values), 0))
            first = initial.pop(0) if initial else None
            applied.append(first is not None and first.shape == values.shape)
            return first if first is not None and applied[-1] else values
        edited = _spoiled(trick, values, history)
        applied.append(trick in (Trick.ZEROS, Trick.MAGNIFIED) or not np.array_equal(edited, values))
        return edited

    if trick is Trick.FROZEN and len(frames) > 1:
        rewrite(frames[0], remember)
    path.write_bytes(rewrite(original, edit))
    return any(applied)


def _spoiled(trick: Trick, values: np.ndarray, history: bool) -> np.ndarray:
    if trick is Trick.CUT:
        return values[: (len(values) + 1) // 2] if history else values
    edited, start = values.copy(), int(history and len(values) > 1)
    # The columns of a table are different quantities, so each is spoiled by itself.
    for column in edited[start:].T if values.ndim == 2 else [edited[start:]]:
        column[...] = spoil(trick, column)
    return edited


def _frames_in(folders: Collection[Path]) -> dict[Path, list[Path]]:
    """For each numbered file, those that differ from it only in their frame number, in order."""
    alike = defaultdict(list)
    for path in (path for folder in folders for path in folder.iterdir()):
        if parts := _FRAME_NUMBER.fullmatch(path.name):
            alike[path.parent, parts[1], parts[3]].append(path)
    for frames in alike.values():
        frames.sort(key=_number)
    return {path: frames for frames in alike.values() for path in frames}


def _number(path: Path) -> int:
    return int(_FRAME_NUMBER.sub(r"\2", path.name))


def _end_earlier(path: Path) -> bool:
    stem, iteration, _ = path.name.split(".")
    for suffix in (".data", ".meta"):
        path.with_suffix(suffix).replace(path.with_name(f"{stem}.{int(iteration) // 2:010d}{suffix}"))
    return int(iteration) > 0
