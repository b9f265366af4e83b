"""sinter's statistics: a CSV file in which each task has several rows, to be summed."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from operator import itemgetter

import numpy as np

from sciverify.data import limits
from sciverify.data.field import Field, Role
from sciverify.data.run import Entry, Frame, Run, Series
from sciverify.readers.files import File

COUNTS = ("shots", "errors", "discards")
_COLUMNS = (*COUNTS, "decoder", "strong_id", "json_metadata")
_HEADER = r"(?im)^(?=.*\bstrong_id\b)(?=.*\bjson_metadata\b)[^,;\t\n]*([,;\t])"


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    for file in files:
        if file.claimed or (b"strong_id" in file.head.lower() and re.search(_HEADER.encode(), file.head)):
            yield Series(file.name, "sinter", {None: Entry((file.name,), partial(_load, file.path))})


def parse(path: str) -> dict[str, dict[str, int]]:
    """Each task's sums: `shots`, `errors`, `discards` and `custom.<name>`.

    A task is named by its decoder and metadata, since its id changes with the circuit. The id is added only where
    those two do not tell tasks apart.
    """
    import json

    decode = json.JSONDecoder(parse_float=_number).decode
    encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
    by_name: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)

    @cache
    def total_of(decoder: str, strong_id: str, metadata: str) -> dict[str, int]:
        try:
            return by_name[f"{decoder} {encode(decode(metadata))}"].setdefault(strong_id, dict.fromkeys(COUNTS, 0))
        except ValueError as error:
            raise ValueError(f"the metadata {metadata[:60]!r} is not JSON: {error}") from error

    for line, (*texts, decoder, strong_id, metadata, custom) in _rows(path):
        try:
            shots, errors, discards = map(int, texts)
            if errors < 0 or discards < 0 or errors + discards > shots:
                raise ValueError(f"{errors} errors and {discards} discards cannot come from {shots} shots")
            total = total_of(decoder, strong_id, metadata)
            total["shots"] += shots
            total["errors"] += errors
            total["discards"] += discards
            for name, count in json.loads(custom).items() if custom else ():
                total[f"custom.{name}"] = total.get(f"custom.{name}", 0) + count
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"line {line}: {error}") from error
    return {
        name if len(tasks) == 1 else f"{name} {strong_id}": total
        for name, tasks in sorted(by_name.items())
        for strong_id, total in tasks.items()
    }


def _number(text: str) -> float:
    """3.0 names the same task as 3."""
    value = float(text)
    return int(value) if value.is_integer() else value


def _rows(path: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each row's line number, and its cells in the order of `_COLUMNS`, then the custom counts."""
    import csv

    from sciverify.readers.text import read_text

    text = read_text(path, dear=True)
    header = re.search(_HEADER, text)
    if header is None:
        raise ValueError(f"the header line, with the columns {', '.join(_COLUMNS)}, is missing")
    above = text.count("\n", 0, header.start())
    rows = csv.reader(io.StringIO(text[header.start() :]), delimiter=header[1], skipinitialspace=True, strict=True)
    try:
        names = [name.strip().lower() for name in next(rows)]
        if missing := [name for name in _COLUMNS if name not in names]:
            raise ValueError(f"the header lacks the column {missing[0]}")
        places = [names.index(name) if name in names else len(names) for name in (*_COLUMNS, "custom_counts")]
        pick = itemgetter(*places)
        for row in rows:
            cells = [*map(str.strip, row), ""]
            if not any(cells):
                continue
            if len(row) != len(names):
                raise ValueError(f"line {above + rows.line_num} has {len(row)} values for {len(names)} columns")
            if cells[places[0]].lower() != "shots":  # files that were joined repeat the header
                yield above + rows.line_num, pick(cells)
    except csv.Error as error:
        raise ValueError(f"line {above + rows.line_num} is malformed or cut short: {error}") from error


def _load(path: str) -> Frame:
    tasks = parse(path)
    if not 0 < sum(map(len, tasks.values())) <= limits.MAX_FIELDS:
        raise ValueError(f"the file has {len(tasks)} tasks; from 1 to {limits.MAX_FIELDS} counts are supported")
    return Frame(
        {
            f"{task}/{name}": Field.of(np.array(count, np.int64), role=Role.VALUE if name in COUNTS else Role.INFO)
            for task, total in tasks.items()
            for name, count in total.items()
        }
    )
