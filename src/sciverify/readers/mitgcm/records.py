"""Which records of an MDS file belong to which field."""

from __future__ import annotations

import re
from typing import NamedTuple

from sciverify.data import limits
from sciverify.readers.mitgcm.meta import Meta

# A pickup stores each level as a record and does not say which fields have levels. These are MITgcm's own.
_LAYERED = re.compile(
    r"[UVW]vel|Theta|Salt|G[uvwts]Nm[12]|(Temp|Salt)Nm[12]|PhiHyd|Phi_NHyd|AddMass|FricHeat|SmagDiff|QH_GwNm[12]"
    r"|pTr\w\w(Nm1)?|gPtr\w\wm1|siTICES|si(AREA|HEFF|HSNOW)n"
)
_FLAT = re.compile(
    r"EtaN|dEtaHdt|EtaH|Phi_rLow|si(TICE|AREA|HEFF|HSNOW|HSALT|AGE|[UV]ICE|[UV]icNm1|Trac\d\d|Sigm(1|2|12))"
)


class Records(NamedTuple):
    """A field's records, and the name of the axis that they make if there are several."""

    numbers: range
    axis: str = "record"


def split_records(prefix: str, meta: Meta) -> dict[str, Records]:
    """Name the records. Where the file leaves their owners open, each is a field of its own, named by its number."""
    names, count = meta.names, meta.records
    if not names and (count == 1 or not prefix.startswith("pickup")):
        return {prefix: Records(range(count))}
    if names and len(set(names)) == len(names):
        layered = [bool(_LAYERED.fullmatch(name)) for name in names]
        if count == len(names) or (count % len(names) == 0 and not prefix.startswith("pickup") and not any(layered)):
            return {name: Records(range(number, count, len(names))) for number, name in enumerate(names)}
        known = all(deep or _FLAT.fullmatch(name) for name, deep in zip(names, layered, strict=True))
        levels, rest = divmod(count - layered.count(False), max(layered.count(True), 1))
        if known and any(layered) and levels > 0 and not rest:
            fields, first = {}, 0
            for name, deep in zip(names, layered, strict=True):
                fields[name] = Records(range(first, first + (levels if deep else 1)), "k")
                first = fields[name].numbers.stop
            return fields
    if count < len(names) or count > limits.MAX_FIELDS:
        raise ValueError(f"nrecords is {count}, which does not fit the {len(names)} names of fldList")
    return {f"record{number}": Records(range(number, number + 1)) for number in range(count)}
