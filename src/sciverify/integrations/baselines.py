"""Recording baselines, and comparing with them."""

from __future__ import annotations

import glob
import os
import re
import shutil
import warnings
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sciverify.api.comparing import compare
from sciverify.data.errors import TaskError
from sciverify.data.findings import Comparison
from sciverify.integrations import snapshots
from sciverify.reports.text import comparison_text

_NAME_LENGTH = 100


class Baseline:
    """The baselines of one test.

    Attributes:
        recorded: Those that did not exist before.

    Example:
        >>> baseline = Baseline(getfixture("tmp_path"), "test_decay")
        >>> baseline.check({"u": [1.0, 0.5]}).passed, [path.name for path in baseline.recorded]
        (True, ['test_decay.npz'])
    """

    def __init__(self, folder: Path, test: str, update: bool = False) -> None:
        self.folder, self.test, self.update = folder, test, update
        self.recorded: list[Path] = []
        self._names: list[str | None] = []

    def check(self, data: Any, name: str | None = None, **options: Any) -> Comparison:
        """Raise AssertionError unless the data matches its baseline. Without a baseline, record one.

        Args:
            data: An object that `compare` takes, such as an array or a data frame, or the path of a file or folder.
            name: Tells a test's baselines apart. By default they are numbered in the order of the calls.
            **options: Those of `compare`, such as `rubric`, `rtol` and `exclude`.
        """
        __tracebackhide__ = True
        on_disk = isinstance(data, str | os.PathLike)
        path = self.folder / (self._file_name(name) + ("" if on_disk else ".npz"))
        if self.update or not path.exists():
            return self._record(data, path, options)
        comparison = compare(data, _reference(data, path), **options)
        if not comparison.passed:
            advice = f"The baseline is {path}. If the change is intended, run pytest with --sciverify-update."
            raise AssertionError(f"{comparison_text(comparison)}\n\n{advice}")
        if new := [name for name, reason in comparison.not_compared.items() if reason.endswith("in the candidate")]:
            warnings.warn(f"{path} lacks {', '.join(new)}; record them with --sciverify-update", stacklevel=2)
        return comparison

    def _file_name(self, name: str | None) -> str:
        if name is not None and name in self._names:
            raise TaskError(f"name={name!r} is used twice in this test; give each baseline its own")
        self._names.append(name)
        count = self._names.count(None)
        whole = f"{self.test}--{name}" if name is not None else self.test + f"-{count}" * (count > 1)
        safe = re.sub(r"[^A-Za-z0-9_.-]+", "_", whole).strip("_.")[:_NAME_LENGTH]
        # Names that differ only in what was replaced, or in letter case, must not share a file.
        return safe if safe.lower() == whole else f"{safe}-{blake2b(ascii(whole).encode(), digest_size=4).hexdigest()}"

    def _record(self, data: Any, path: Path, options: dict[str, Any]) -> Comparison:
        """The old baseline goes only once the new one has been read back."""
        # Data that is empty or damaged, and a bad rubric, raise here.
        compare(data, data, **options)
        self.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".draft-", dir=self.folder) as scratch:
            draft = Path(scratch, "new")
            if isinstance(data, str | os.PathLike):
                _copy(Path(data), draft)
            else:
                snapshots.save(data, draft)
            if not (comparison := compare(data, _reference(data, draft), **options)).passed:
                raise TaskError(f"this cannot be a baseline, as it fails against its own copy: {comparison.cause}")
            if path.exists():
                path.rename(Path(scratch, "old"))
            elif not self.update:
                self.recorded.append(path)
            draft.rename(path)
        return comparison


def _reference(data: Any, stored: Path) -> Any:
    if not isinstance(data, str | os.PathLike):
        return snapshots.load(stored)
    # A file keeps its name, by which its format is known and rules find it.
    name = Path(data).name
    lone = not os.path.isdir(data) and any(stored.glob(f"{glob.escape(name)}*"))
    return stored / name if lone else stored


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        if target.resolve().is_relative_to(source.resolve()):
            raise TaskError(f"{source} holds the baselines; write the run's output to a folder of its own")
        shutil.copytree(source, target, ignore=_ignored)
        return
    target.mkdir()
    # MITgcm's files come in pairs, and may be named by their stem.
    stem = source.stem if source.suffix in (".meta", ".data") else None if source.exists() else source.name
    for file in [source] if stem is None else source.parent.glob(f"{glob.escape(stem)}.*"):
        shutil.copyfile(file, target / file.name)


def _ignored(folder: str, names: list[str]) -> list[str]:
    """What is never compared: hidden entries, broken links, pipes, and links back to a folder above."""
    here = Path(folder).resolve()
    return [
        name
        for name in names
        if name.startswith(".")
        or not ((path := here / name).is_file() or path.is_dir())
        or here.is_relative_to(path.resolve())
    ]
