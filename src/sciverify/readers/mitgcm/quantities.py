"""What is known about MITgcm's quantities from their names: vectors, clocks and noise."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from sciverify.data.field import Field, Printed, Role

_VECTORS = (
    ("U", "V", "W"),
    ("UVEL", "VVEL", "WVEL"),
    ("UVELMASS", "VVELMASS", "WVELMASS"),
    ("Uvel", "Vvel", "Wvel"),
    ("uVeltave", "vVeltave", "wVeltave"),
    ("GuNm1", "GvNm1", "GwNm1"),
    ("GuNm2", "GvNm2", "GwNm2"),
    ("UICE", "VICE"),
    ("SIuice", "SIvice"),
    ("siUICE", "siVICE"),
    ("FU", "FV"),
    ("oceTAUX", "oceTAUY"),
    ("EXFuwind", "EXFvwind"),
)
_VECTOR_OF = {component: vector[0] for vector in _VECTORS for component in vector}
_STATISTIC = re.compile(r"(.+)_(max|min|mean|sd|del2|ave|std)")
_CLOCK = re.compile(r"time|(\w+_)?time_sec(ondsf)?")
# The surface-expansion terms are round-off noise whenever the tracer is constant.
_NOT_COMPARED = re.compile(r"iter|\w*_tsnumber|cg[23]d_.*|surfExpan_\w+_mean")


def vector_group(scope: str, name: str) -> str | None:
    return f"{scope}/{_VECTOR_OF[name]}" if name in _VECTOR_OF else None


def statistics_fields(
    columns: Mapping[str, tuple[np.ndarray, np.ndarray]], printed: Printed | None = None
) -> dict[str, Field]:
    """Fields from statistics that are given as (iterations, values).

    A mean or a deviation can be nothing but round-off of the field behind it, so it takes that field's extremes as
    its scale.
    """
    extremes = {name: _extreme(values) for name, (_, values) in columns.items() if name.endswith(("_max", "_min"))}
    fields = {}
    for name, (iterations, values) in columns.items():
        quantity = name.partition("#")[0]
        stem = (statistic := _STATISTIC.fullmatch(quantity)) and statistic[1]
        fields[name] = Field.of(
            values,
            axes=("row", *("region", "level")[3 - values.ndim :]) if values.ndim <= 3 else (),
            rows=iterations,
            role=Role.TIME
            if _CLOCK.fullmatch(quantity)
            else Role.INFO
            if _NOT_COMPARED.fullmatch(quantity)
            else Role.VALUE,
            printed=printed,
            scale_hint=max(extremes.get(f"{stem}_max", 0.0), extremes.get(f"{stem}_min", 0.0)) if stem else 0.0,
        )
    return fields


def _extreme(values: np.ndarray) -> float:
    sizes = np.abs(values[np.isfinite(values)])
    return float(sizes[sizes.argmax()]) if len(sizes) else 0.0
