"""What a field's numbers stand for, besides their units. Equal numbers mean the same only under equal labels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_OWN_CALENDAR = ("month_lengths", "leap_year", "leap_month")
ATTRIBUTES = ("calendar", *_OWN_CALENDAR, "positive", "flag_values", "flag_masks", "flag_meanings")
"""Those that `declared_labels` reads, besides `units`."""

_EPOCH_YEAR = re.compile(r"\ssince\s+([+-]?\d{0,9})", re.IGNORECASE).search
_CALENDARS = {"gregorian": "standard", "365_day": "noleap", "366_day": "all_leap"}
_FIRST_GREGORIAN_YEAR = 1583


def enum_codes(dtype: object) -> Mapping[Any, Any] | None:
    """The code for each label of an HDF5 enum, which h5py and netCDF4 keep with the type. None for other types."""
    metadata = getattr(dtype, "metadata", None)
    codes = metadata.get("enum") if isinstance(metadata, Mapping) else None
    return codes if isinstance(codes, Mapping) else None


def enum_labels(dtype: np.dtype) -> dict[str, str]:
    codes = enum_codes(dtype) or {}
    return _meanings("code", ((code, str(label)) for label, code in codes.items()))


def declared_labels(attributes: Mapping[str, Any]) -> dict[str, str]:
    """Those of the CF conventions: a calendar, the meanings of flags, and which way is positive."""
    labels = {}
    if isinstance(positive := attributes.get("positive"), str):
        labels["its positive direction"] = positive.strip().lower()
    if isinstance(meanings := attributes.get("flag_meanings"), str):
        for key, kind in (("flag_values", "code"), ("flag_masks", "bit mask")):
            labels |= _meanings(kind, zip(np.ravel(attributes.get(key, ())).tolist(), meanings.split(), strict=False))
    epoch = isinstance(units := attributes.get("units"), str) and _EPOCH_YEAR(units)
    if epoch or "calendar" in attributes:
        labels["its calendar"] = _calendar(attributes, epoch[1] if epoch else "")
    return labels


def _calendar(attributes: Mapping[str, Any], epoch_year: str) -> str:
    if "month_lengths" in attributes:
        keys = filter(attributes.__contains__, _OWN_CALENDAR)
        return ", ".join(f"{key} {np.ravel(attributes[key]).tolist()}" for key in keys)
    name = str(attributes.get("calendar", "standard")).strip().lower()
    # Counted from an epoch after the reform, these two give the same moments.
    if name == "proleptic_gregorian" and epoch_year.isdecimal() and int(epoch_year) >= _FIRST_GREGORIAN_YEAR:
        return "standard"
    return _CALENDARS.get(name, name)


def _meanings(kind: str, pairs: Iterable[tuple[Any, str]]) -> dict[str, str]:
    """Both ways round, so that neither a number nor a name can change its partner."""
    names: dict[str, list[str]] = {}
    for number, name in pairs:
        text = str(int(number) if isinstance(number, float) and number.is_integer() else number)
        names.setdefault(f"the meaning of the {kind} {text}", []).append(name)
        names.setdefault(f"the {kind} for {name!r}", []).append(text)
    return {label: " ".join(sorted(own)) for label, own in names.items()}
