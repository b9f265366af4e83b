"""Runs made in memory, for tests that pin what the comparators find."""

from contextlib import contextmanager

import numpy as np
import pytest

import sciverify as sv
from sciverify.data.field import Field
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.data.special import Words


def field(values, **properties):
    return Field.of(values, **properties)


def words(*items, **properties):
    return Words.lazy((len(items),), lambda: list(items), **properties)


def history(rows, values, **properties):
    return Field.of(np.array(values, float), rows=np.array(rows, np.int64), **properties)


def frame(fields):
    if isinstance(fields, Frame):
        return fields
    return Frame({name: one if isinstance(one, Field) else field(one) for name, one in fields.items()})


def series(frames, name="out", format="test", **properties):
    """`frames` maps each key to its fields, or to a function that loads them."""
    entries = {
        key: Entry((f"{name}.{key}",), fields if callable(fields) else lambda fields=fields: frame(fields))
        for key, fields in frames.items()
    }
    return Series(name, format, entries, **properties)


def run(*streams, **properties):
    streams = [one if isinstance(one, Series) else series(one) for one in streams]
    return Run({one.name: one for one in streams}, **properties)


def once(**fields):
    return run({None: fields})


def rubric(*rules, **tables):
    return {"version": 1, "rule": list(rules), **tables}


def sole(candidate, reference, margins=False, **tolerance):
    """The finding on one field."""
    terms = rubric(tolerance=tolerance)
    (finding,) = sv.compare(once(u=candidate), once(u=reference), rubric=terms, margins=margins).findings
    return finding


def refusal(call, *arguments, **options):
    with pytest.raises(sv.TaskError) as caught:
        call(*arguments, **options)
    return str(caught.value)


class Breaking:
    """A source that can be opened only so many times."""

    def __init__(self, values, times=0):
        self.values, self.times = np.array(values, float), times

    @contextmanager
    def open(self):
        self.times -= 1
        if self.times < 0:
            raise OSError("the disk is gone")
        yield lambda start, stop: self.values[start:stop]


def breaking(values, times=0, **properties):
    return Field((len(values),), np.dtype(float), Breaking(values, times), **properties)
