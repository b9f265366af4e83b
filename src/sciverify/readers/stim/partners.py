"""Finding the reference's series from which a candidate's file takes its terms."""

from __future__ import annotations

from collections.abc import Callable

from sciverify.data.run import Run, Series


def partner_finder(reference: Run | None, term: str) -> Callable[[str], Series | None]:
    """Looks up, by its own name or its file's, a series that has this term. A lone reference answers to any name."""
    having = [series for series in (reference.series.values() if reference else ()) if term in series.terms]
    if reference is not None and reference.lone and len(having) == 1:
        return lambda _name: having[0]
    return {name: series for series in having for name in (series.name, *series.files)}.get
