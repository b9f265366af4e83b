"""NetCDF files, classic and 4, and what their attributes mean."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sciverify.data.access import Watched
from sciverify.data.boxes import from_array
from sciverify.data.field import Field, Role
from sciverify.data.run import Frame, Run, Series
from sciverify.data.special import Refused
from sciverify.data.views import Mapped
from sciverify.readers.everyday.labels import declared_labels
from sciverify.readers.everyday.records import add_fields, members
from sciverify.readers.everyday.roles import frame_of, is_time
from sciverify.readers.everyday.series import file_series
from sciverify.readers.everyday.valid_range import markers_of, valid_range
from sciverify.readers.files import File
from sciverify.readers.netcdf_classic import parse_header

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
        add_fields(fields, members(name, _decoded(field, own, path), path))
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


def within_range(field: Field, attributes: Mapping[str, Any], path: str | None = None) -> Field:
    """With its markers as fill values."""
    markers = _own_markers(field, attributes, path)
    return replace(field, fills=(*field.fills, *markers)) if markers else field


def _own_markers(field: Field, attributes: Mapping[str, Any], path: str | None) -> tuple[Any, ...]:
    """A candidate's file has none: those of the reference hold for it too."""
    return () if isinstance(path, Watched) else markers_of(field, attributes)


def _decoded(field: Field, attributes: Mapping[str, Any], path: str | None) -> Field:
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
        return within_range(field, attributes, path)

    @np.errstate(all="ignore")
    def unpack(packed: np.ndarray) -> np.ndarray:
        return np.where(field.no_data(packed), np.nan, packed.astype(np.float64) * scale + offset)

    fills = (np.nan,) if field.fills else ()
    unpacked = replace(field, dtype=np.dtype(np.float64), source=Mapped(field.source, unpack), fills=fills)
    # A range is in packed units, unless its type says otherwise.
    if field.dtype.kind != "f" and any(end.dtype.kind == "f" for end in valid_range(attributes).values()):
        return within_range(unpacked, attributes, path)
    markers = _own_markers(field, attributes, path)
    return replace(unpacked, fills=(*fills, *unpack(np.array(markers, field.dtype))))
