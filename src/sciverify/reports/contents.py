"""What a run holds: its series, frames and fields, with their ranges."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.run import Run, Series
from sciverify.data.special import Words
from sciverify.reports.json_report import VERSION
from sciverify.reports.terminal import printable, table
from sciverify.reports.text import left_out_lines


def run_contents(run: Run) -> dict[str, Any]:
    """Reads every value once. A damaged file is listed under its series' `errors`."""
    return {"version": VERSION, "series": [_series(series) for series in run.series.values()], "skipped": run.skipped}


def contents_text(contents: dict[str, Any]) -> str:
    lines = []
    for series in contents["series"]:
        frames = [key for key in series["frames"] if key is not None]
        summary = (
            f"{len(frames)} frames, {frames[0]} to {frames[-1]}"
            if len(frames) > 1
            else "".join(f"frame {key}" for key in frames)
        )
        times = series["times"]
        summary += f", t = {times[0]:.6g}" + (f" to {times[-1]:.6g}" if len(times) > 1 else "") if times else ""
        lines += ["", printable(f"{series['name']} ({series['format']}): {summary.removeprefix(', ') or 'one frame'}")]
        rows = [_row(name, field) for name, field in series["fields"].items()]
        lines += table(("field", "role", "type", "shape", "min", "max", "NaN or inf"), rows, 4) if rows else []
        lines += [printable(f"  cannot be read: {error}") for error in series["errors"]]
    return "\n".join(lines + left_out_lines(contents["skipped"], False, "Not read:")).lstrip("\n")


def _row(name: str, field: dict[str, Any]) -> list[str]:
    shape = " x ".join(map(str, field["shape"])) or "scalar"
    shape += f", {field['levels']} levels" if field["levels"] > 1 else ""
    low, high = ("-" if field[end] is None else f"{field[end]:.6g}" for end in ("min", "max"))
    return [name, field["role"], field["dtype"], shape, low, high, str(field["non_finite"])]


def _series(series: Series) -> dict[str, Any]:
    fields: dict[str, dict[str, Any]] = {}
    frames: dict[int | None, None] = {}
    times: list[float] = []
    errors = list(dict.fromkeys(series.errors.values()))
    for key, entry in series.entries.items():
        try:
            frame = entry.load()
            for name, field in frame.fields.items():
                frames |= dict.fromkeys([key] if field.rows is None else field.rows.tolist())
                fields[name] = _summary(field, fields.get(name, {}))
            times += [] if frame.clock is None else frame.clock.stored().tolist()
        except ReadError as error:
            errors.append(str(error))
    ordered = sorted(frames, key=lambda key: -math.inf if key is None else key)
    return {
        "name": series.name,
        "format": series.format,
        "files": series.files,
        "frames": ordered,
        "times": times,
        "fields": fields,
        "errors": errors,
    }


def _summary(field: Field, earlier: dict[str, Any]) -> dict[str, Any]:
    """The field as in its last frame, with the range of its finite values (moduli, if complex) over all frames."""
    ends = [earlier[end] for end in ("min", "max") if earlier.get(end) is not None]
    non_finite = earlier.get("non_finite", 0)
    for block in () if isinstance(field, Words) else field.blocks():
        values = block[~field.no_data(block)] if field.fills else block
        # Swapping bytes once is quicker than having both reductions do it.
        values = np.abs(values) if values.dtype.kind == "c" else values.astype(values.dtype.type, copy=False)
        own = _ends(values)
        if not all(map(math.isfinite, own)):
            own = _ends(finite := values[np.isfinite(values)])
            non_finite += len(values) - len(finite)
        ends += own
    return {
        "role": str(field.role),
        "dtype": "text" if isinstance(field, Words) else _type_name(field.dtype),
        "axes": field.axis_names,
        "shape": field.shape,
        "levels": 1 if field.layout is None else field.layout.max_level + 1,
        "units": field.units,
        "min": min(ends, default=None),
        "max": max(ends, default=None),
        "non_finite": non_finite,
    }


@cache
def _type_name(dtype: np.dtype) -> str:
    return dtype.name  # which NumPy works out anew each time


def _ends(values: np.ndarray) -> list[float]:
    return [float(values.min()), float(values.max())] if len(values) else []
