"""NetCDF files, classic and 4, and what their attributes mean."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sciverify.data.boxes import from_array
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Run, Series
from sciverify.data.special import Refused
from sciverify.data.views import Mapped
from sciverify.readers.everyday.labels import declared_labels
from sciverify.readers.everyday.records import add_fields, members
from sciverify.readers.everyday.roles import frame_of, is_time
from sciverify.readers.everyday.series import file_series
from sciverify.readers.files import File
from sciverify.readers.netcdf_classic import parse_header

_ALWAYS_A_MARKER = 1000  # times the range. As data, it would swamp the scale, the norms and the means.
FILL_ATTRIBUTES = ("_FillValue", "missing_value")
_MAX_FILLS = 64
# What the library puts in cells that were never written. Bytes have no such value by default.
_DEFAULT_FILLS = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}


class Stored(NamedTuple):
    """A variable as the file holds it."""

    field: Field
    attributes: Mapping[str, Any]


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return file_series(files, reference, load_netcdf)


def load_netcdf(file: File, model: File | None) -> Frame:
    """Either kind of file."""
    if not file.head.startswith(b"CDF"):
        from sciverify.readers.everyday import hdf5

        return hdf5.load(file, model)
    header = parse_header(file.path)
    variables = {
        name: Stored(Field(one.shape, one.dtype, one.source(), one.dimensions), one.attributes)
        for name, one in header.variables.items()
    }
    unlimited = {one.dimensions[0] for one in header.variables.values() if one.record_stride}
    return netcdf_frame(
        file.path, variables, unlimited, {f"@{name}": value for name, value in header.attributes.items()}
    )


def netcdf_frame(
    path: str | None, variables: Mapping[str, Stored], unlimited: Collection[str], attributes: Mapping[str, Any]
) -> Frame:
    """Decode the variables by the CF conventions. The numeric `attributes` are compared only on request."""
    fields: dict[str, Field] = {}
    coordinates, records = set(), set()
    for name, (field, own) in variables.items():
        add_fields(fields, members(name, _decoded(field, own), path))
        folder, _, base = name.rpartition("/")
        coordinates |= {f"{folder}/{one}".lstrip("/") for one in str(own.get("coordinates", "")).split()}
        if field.axes == (base,) and (str(own.get("axis")) == "T" or " since " in str(own.get("units"))):
            records.add(base)
    if len(unlimited) == 1 and not records and not any(is_time(axis) for one in fields.values() for axis in one.axes):
        records.update(unlimited)
    for name, value in attributes.items():
        add_fields(fields, attribute_fields(name, value, Role.INFO))
    return frame_of(fields, records, coordinates)


def attribute_fields(name: str, value: Any, role: Role) -> dict[str, Field]:
    """An attribute's numbers, member by member. Those of a type that is not read are only listed."""
    array = np.asarray(value)
    if array.dtype.kind in "SU" or (array.dtype.kind == "O" and all(isinstance(one, str) for one in array.flat)):
        return {}
    fields = members(name, Field(array.shape, array.dtype, from_array(array), role=role), None)
    return {
        key: replace(one, role=Role.INFO) if isinstance(one.source, Refused) else one for key, one in fields.items()
    }


def described(field: Field, attributes: Mapping[str, Any]) -> Field:
    """The field with the units, labels and fill values that its attributes declare."""
    if field.dtype.names and (record := np.ravel(attributes.get("_FillValue", ()))).dtype.names == field.dtype.names:
        return replace(field, fills=(*field.fills, *record[:1]))
    if field.dtype.kind not in "iufc":
        return field
    fills = list(field.fills)
    for key in filter(attributes.__contains__, FILL_ATTRIBUTES):
        declared = np.ravel(attributes[key])
        if declared.size > _MAX_FILLS:  # each costs a pass over the values
            raise ValueError(f"{key} has {declared.size} values; at most {_MAX_FILLS} are supported")
        if declared.dtype.kind in "iuf":
            with np.errstate(all="ignore"):
                stored = declared.astype(field.dtype)
            # A value that an integer type cannot hold must not mask the one that it would wrap around to.
            fills += list(stored[stored == declared] if field.dtype.kind in "iu" else stored.real)
            if declared.dtype.kind == "f" and field.dtype.kind == "f" and field.dtype.itemsize > 4:
                fills += [twin for one in declared for twin in _twins(one) if twin not in fills]
    units = attributes.get("units")
    units = " ".join(units.split()) if isinstance(units, str) else None
    return replace(field, units=units, fills=tuple(fills), labels=declared_labels(attributes))


@np.errstate(all="ignore")
def _twins(fill: np.floating) -> list[np.float64]:
    """A fill value such as 1e20 is often single precision in the attribute and double in the data, or the reverse."""
    single = np.float32(fill)
    written = np.float64(str(single))
    return [written, np.float64(single)] if np.isfinite(single) and float(fill) in (written, float(single)) else []


def within_range(field: Field, attributes: Mapping[str, Any]) -> Field:
    """The field without the markers that lie far outside its valid range.

    A mere overshoot is still data. So are ordinary numbers, since a range is often left behind by a change of units.
    """
    ends = _valid_range(attributes)
    if field.dtype.kind not in "iuf" or not ends:
        return field
    if field.dtype.kind == "u" and "_Unsigned" in attributes:
        ends = {side: end.astype(field.dtype) if end.dtype.kind == "i" else end for side, end in ends.items()}
    low, high = float(ends.get("min", -np.inf)), float(ends.get("max", np.inf))
    lowest, highest = np.float64(low - max(abs(low), 1)), np.float64(high + max(abs(high), 1))
    if not low < high:
        return field
    huge = _ALWAYS_A_MARKER * max([1.0, *(abs(end) for end in (low, high) if np.isfinite(end))])

    def marked(values: np.ndarray) -> np.ndarray:
        far = ((values <= lowest) | (values >= highest)) & np.isfinite(values)
        sizes = np.abs(values[far].astype(np.float64))
        far[far] = (sizes >= huge) | np.isin(sizes, _markers())
        return far

    return replace(field, mask=Mapped(field.source, marked))


@cache
def _markers() -> np.ndarray:
    """Numbers such as 999.9 and 32767, in double and in single precision."""
    markers = [int(digit * length) / 10**places for digit in "789" for length in range(2, 10) for places in range(4)]
    markers += [2**bits - less for bits in (7, 8, 15, 16, 31, 32) for less in range(3)]
    return np.append(markers, np.array(markers, np.float32))


def _valid_range(attributes: Mapping[str, Any]) -> dict[str, Any]:
    if attributes.keys().isdisjoint(("valid_range", "valid_min", "valid_max")):
        return {}
    both = np.ravel(attributes.get("valid_range", ()))
    ends = {
        side: np.ravel(attributes.get(f"valid_{side}", both[place : place + 1] if both.size == 2 else ()))
        for place, side in enumerate(("min", "max"))
    }
    return {side: end[0] for side, end in ends.items() if end.size == 1 and end.dtype.kind in "iuf"}


def _decoded(field: Field, attributes: Mapping[str, Any]) -> Field:
    if field.dtype.kind not in "iuf":
        return described(field, attributes)
    if "_FillValue" not in attributes and field.dtype.str[1:] in _DEFAULT_FILLS:
        attributes = {**attributes, "_FillValue": field.dtype.type(_DEFAULT_FILLS[field.dtype.str[1:]])}
    field = described(field, attributes)
    if field.dtype.kind == "i" and str(attributes.get("_Unsigned")).lower() == "true":
        unsigned = np.dtype(f"u{field.dtype.itemsize}")
        source = Mapped(field.source, lambda values: values.astype(unsigned))
        field = replace(field, dtype=unsigned, source=source, fills=tuple(one.astype(unsigned) for one in field.fills))
    scale, offset = (np.float64(attributes.get(*key)).item() for key in (("scale_factor", 1), ("add_offset", 0)))
    if (scale, offset) == (1, 0):
        return within_range(field, attributes)

    @np.errstate(all="ignore")
    def unpack(packed: np.ndarray) -> np.ndarray:
        return np.where(field.no_data(packed), np.nan, packed.astype(np.float64) * scale + offset)

    fills = (np.nan,) if field.fills else ()
    unpacked = replace(field, dtype=np.dtype(np.float64), source=Mapped(field.source, unpack), fills=fills)
    # A range is in packed units, unless its type says otherwise.
    if field.dtype.kind != "f" and any(end.dtype.kind == "f" for end in _valid_range(attributes).values()):
        return within_range(unpacked, attributes)
    return replace(unpacked, mask=within_range(field, attributes).mask)
