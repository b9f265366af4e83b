"""Changing the values in a file that ScienceIDE's profiles grade, and keeping its headers, times and coordinates."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Collection, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from sciverify.scoring.task import Case

_PLACES = (b"i", b"j", b"k", b"x1v", b"x2v", b"x3v", b"x1f", b"x2f", b"x3f")
_VTK_FIELD = re.compile(rb"\n?(?:SCALARS \S+ float\nLOOKUP_TABLE default|(VECTORS) \S+ float)\n")

Edit = Callable[[np.ndarray, bool], np.ndarray]
"""From one array, and whether its first axis is time, to what takes its place."""


def rewriter(case: Case, name: str) -> Callable[[Path, Edit], bytes] | None:
    """What gives the bytes of this file of the case once its values are edited. None for a file without values."""
    for view in getattr(case.contract, "views", ()):
        if view.file.path == name:
            if view.file.format in ("f64", "f32"):
                return partial(_raw, np.dtype(view.file.format.replace("64", "8").replace("32", "4")), view.file.skip)
            return _npy if view.file.format == "npy" else partial(_text, skip=view.file.skip, keys=view.key_columns)
    writers = {
        ".tab": _text,
        ".hst": _text,
        ".vtk": _vtk,
        ".data": _mds,
        ".gkyl": _gkyl,
        ".toml": _toml,
        ".bin": _states,
    }
    return writers.get(Path(name).suffix)


def _raw(dtype: np.dtype, offset: int, path: Path, edit: Edit) -> bytes:
    data = path.read_bytes()
    return data[:offset] + edit(np.frombuffer(data, dtype, offset=offset), False).tobytes()


def _mds(path: Path, edit: Edit) -> bytes:
    from sciverify.readers.mitgcm.meta import parse_meta

    meta = parse_meta(str(path.with_suffix(".meta")))
    return edit(np.fromfile(path, meta.dtype).reshape(meta.records, -1).T, False).T.tobytes()


def _npy(path: Path, edit: Edit) -> bytes:
    values, stream = np.load(path), BytesIO()
    np.save(stream, edit(values.reshape(-1), False).reshape(values.shape))
    return stream.getvalue()


def _text(path: Path, edit: Edit, skip: int = 0, keys: int = 0) -> bytes:
    lines = path.read_bytes().splitlines(keepends=True)
    rows = {number: line.split() for number, line in enumerate(lines) if number >= skip}
    headings = [b" ".join(row)[1:].split() for row in rows.values() if row and row[0].startswith(b"#")]
    rows = {number: row for number, row in rows.items() if row and not row[0].startswith(b"#")}
    width, history = min(map(len, rows.values())), path.suffix == ".hst"
    names = next((heading for heading in headings if len(heading) == width), [])
    fixed = {*range(2 if history else keys), *(column for column, name in enumerate(names) if name in _PLACES)}
    columns = [column for column in range(width) if column not in fixed and _is_numeric(rows.values(), column)]
    values = np.array([[float(row[column]) for column in columns] for row in rows.values()])
    edited = edit(values, history)
    for (number, row), old, new in zip(rows.items(), values.tolist(), edited.tolist(), strict=False):
        if old != new:
            for column, value in zip(columns, new, strict=True):
                row[column] = repr(value).encode()
            lines[number] = b" ".join(row) + b"\n"
    return b"".join(lines[: [*rows, len(lines)][len(edited)]])


def _is_numeric(rows: Collection[Sequence[bytes]], column: int) -> bool:
    return all(re.fullmatch(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", row[column]) for row in rows)


def _vtk(path: Path, edit: Edit) -> bytes:
    data = bytearray(path.read_bytes())
    header = re.search(rb"CELL_DATA (\d+)\n", data)
    assert header is not None  # the profile has vetted the reference
    cells, position = int(header[1]), header.end()
    while field := _VTK_FIELD.match(data, position):
        position = field.end() + 4 * cells * (3 if field[1] else 1)
        values = np.frombuffer(data[field.end() : position], ">f4").reshape(cells, -1)
        data[field.end() : position] = edit(values, False).tobytes()
    return bytes(data)


def _gkyl(path: Path, edit: Edit) -> bytes:
    from sciverify.readers.gkeyll import parser

    data, file = path.read_bytes(), parser.parse(str(path))
    if isinstance(file, parser.GridFile):
        offset: int = file.source.offset  # type: ignore[attr-defined]
        return (
            data[:offset]
            + edit(np.frombuffer(data, file.dtype, offset=offset).reshape(-1, file.shape[-1]), False).tobytes()
        )
    assert isinstance(file, parser.Dynvector)
    times = b"".join(data[chunk.times.offset : chunk.values.offset] for chunk in file.chunks)
    parts = [np.frombuffer(data, file.dtype, one.samples * file.components, one.values.offset) for one in file.chunks]
    values = edit(np.concatenate(parts).reshape(-1, file.components), True)
    # One chunk holds them all. Its header ends with the number of samples.
    first = file.chunks[0].times
    header = data[: first.offset - 8] + len(values).to_bytes(8, "little")
    return header + times[: len(values) * first.dtype.itemsize] + values.tobytes()


def _toml(path: Path, edit: Edit) -> bytes:
    import tomlkit

    document: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8"))
    evolved = [case for case in document.get("cases", ()) if "states_real" in case]
    changed = False
    for case in evolved:
        states = np.array(case["states_real"]) + 1j * np.array(case["states_imag"])
        edited = edit(states[..., None], True)[..., 0]
        changed |= not np.array_equal(edited, states)
        case.update(
            states_real=edited.real.tolist(), states_imag=edited.imag.tolist(), times=case["times"][: len(edited)]
        )
    return tomlkit.dumps(document).encode() if changed else path.read_bytes()


def _states(path: Path, edit: Edit) -> bytes:
    times = tomllib.loads(path.with_name("result.toml").read_text(encoding="utf-8"))["times"]
    return edit(np.fromfile(path, "<c16").reshape(len(times), -1, 1), True).tobytes()
