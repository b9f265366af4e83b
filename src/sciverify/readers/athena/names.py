"""What Athena++'s file and variable names mean."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from sciverify.data import limits
from sciverify.data.run import Entry, Frame, Key, Series
from sciverify.readers.files import File

_FRAME_FILE = re.compile(r"(?P<problem>.+?)(?P<block>\.block\d+)?\.(?P<output>[^.]+)\.(?P<frame>\d{5,})\.\w+")
_VECTOR_COMPONENT = re.compile(r"(vel|mom|Bcc|B|[vmb]|Fr0?_?|(?:vel|mom|Bcc)_xyz)[123xyz]")


def is_output(file: File) -> bool:
    """Whether Athena++ wrote this file, going by its name or its first lines."""
    return (
        file.claimed
        or bool(_FRAME_FILE.fullmatch(file.basename) and ".block" in file.name)
        or b"# Athena++" in file.head[:200]
    )


def frame_series(files: Iterable[File], format: str, load: Callable[[list[File], str], Frame]) -> Iterator[Series]:
    """Group `<problem>[.block<B>].<output>.<frame>.<extension>` into series. `load` gets a frame's files."""
    groups: dict[str, dict[Key, list[File]]] = defaultdict(lambda: defaultdict(list))
    matches = [(file, _FRAME_FILE.fullmatch(file.basename)) for file in files]
    in_blocks = {
        (file.folder, *match.group("problem", "output")) for file, match in matches if match and match["block"]
    }
    for file, match in matches:
        if match is None:
            groups[file.name][None].append(file)
            continue
        # Blocks that were joined into one file afterwards may lie beside the originals.
        joined = not match["block"] and (file.folder, *match.group("problem", "output")) in in_blocks
        groups[f"{file.folder}{match['problem']}.{match['output']}{'.joined' * joined}"][int(match["frame"])].append(
            file
        )
    for name, frames in groups.items():
        entries = {
            key: Entry(tuple(file.name for file in frames[key]), partial(load, frames[key], name))
            for key in sorted(frames, key=lambda key: key or 0)
        }
        yield Series(name, format, entries)


def vector_group(series: str, variable: str) -> str | None:
    match = _VECTOR_COMPONENT.fullmatch(variable)
    return f"{series}/{match[1]}" if match else None


def check_distinct(names: list[str]) -> None:
    if len(names) > limits.MAX_FIELDS:
        raise ValueError(f"it has more than {limits.MAX_FIELDS} variables")
    if len(set(names)) < len(names):
        raise ValueError(f"two variables are both named {Counter(names).most_common(1)[0][0][:80]!r}")
