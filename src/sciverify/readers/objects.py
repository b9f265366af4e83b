"""What other libraries' arrays mean besides their numbers: units, masks and labels. None of them is imported."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from sciverify.data.field import Field
from sciverify.readers.everyday.labels import declared_labels, enum_labels


def is_a(data: Any, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, name, ()) for name in classes))


def below(name: str, key: object) -> str:
    """The name of a part of an object, which may have none itself."""
    return f"{name}/{key}" if name else str(key)


def without_units(values: Any) -> tuple[Any, str | None]:
    """The numbers of a quantity, and the symbol of its units."""
    if hasattr(type(values), "m_as"):  # Pint
        return values.magnitude, format(values.units, "~D")
    if isinstance(values, np.ndarray):  # astropy's and unyt's quantities are subclasses
        units = getattr(values, "unit", getattr(values, "units", None))
        return values, None if units is None else str(units)
    return values, None


def field_of(values: Any) -> Field:
    """As `Field.of`, but nothing is lost that an array cannot hold."""
    numbers, units = without_units(values)
    field = Field.of(numbers, units=units)
    field.labels = enum_labels(field.dtype) if field.dtype.metadata else None
    attributes = getattr(values, "attrs", None)  # as Zarr's and h5netcdf's arrays have
    return declared(field, attributes) if isinstance(attributes, Mapping) else field


def declared(field: Field, attributes: Mapping[str, Any]) -> Field:
    """The field with what its attributes declare, where its values do not say so themselves."""
    from sciverify.readers.everyday.netcdf import described

    units, labels = field.units, field.labels
    field = described(field, attributes)
    field.units = field.units if units is None else units
    field.labels = {**declared_labels(attributes), **(labels or {})}
    return field
