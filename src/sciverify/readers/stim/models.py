"""Detector error models, which are equal when their widths and their merged errors are."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import stim

from sciverify.data.field import Field
from sciverify.data.run import Run, Series
from sciverify.readers.files import File
from sciverify.readers.numerals import parse_numbers
from sciverify.readers.stim.programs import (
    MAX_WORDS,
    Language,
    Meaning,
    parse_with,
    program_series,
    read_program,
    shortened,
)

_ERROR = re.compile(r"\nerror(?:\[[^\]\n]*\])?\(([^)]*)\)(.*)")


class Model(NamedTuple):
    """`errors` has the probability of each set of bits that flip together. Observables follow the detectors."""

    detectors: int
    observables: int
    errors: dict[tuple[int, ...], float]


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return program_series(files, reference, Language(stim.DetectorErrorModel, _interpret, _describe))


def parse(path: str) -> Model:
    """A model with its loops unrolled and its errors merged. Raises ValueError."""
    return _merged(parse_with(stim.DetectorErrorModel, read_program(path, MAX_WORDS)[0]).flattened())


def _merged(model: stim.DetectorErrorModel) -> Model:
    column = _Columns(model.num_detectors).__getitem__
    errors: dict[tuple[int, ...], float] = {}
    # Stim prints probabilities in full, and reading its text is several times faster than walking its objects.
    found = _ERROR.findall(f"\n{model}".replace(" ^", ""))
    chances = parse_numbers([number for number, _ in found]).tolist()
    for chance, (_, targets) in zip(chances, found, strict=True):
        bits = tuple(sorted(map(column, targets.split())))
        if len(set(bits)) < len(bits):
            bits = tuple(bit for bit, count in Counter(bits).items() if count % 2)
        other = errors.get(bits, 0.0)
        errors[bits] = chance * (1 - other) + other * (1 - chance)
    errors.pop((), None)
    possible = filter(itemgetter(1), errors.items())
    return Model(model.num_detectors, model.num_observables, dict(sorted(possible, key=itemgetter(0))))


class _Columns(dict[str, int]):
    """The column of a target such as `D3` or `L0`."""

    def __init__(self, detectors: int) -> None:
        self.detectors = detectors

    def __missing__(self, target: str) -> int:
        return self.setdefault(target, int(target[1:]) + self.detectors * (target[0] == "L"))


def _interpret(unrolled: stim.DetectorErrorModel) -> Meaning:
    detectors, observables, errors = model = _merged(unrolled)
    chances = np.fromiter(errors.values(), np.float64, len(errors))
    fields = {"probability": Field.of(chances, axes=("error",), coordinates=partial(_places, model))}
    return Meaning({"detectors": detectors, "observables": observables}, list(errors), fields)


def _places(model: Model) -> dict[str, Field]:
    return {
        name: Field.of([float(bits[end]) for bits in model.errors], axes=("error",))
        for name, end in (("first_bit", 0), ("last_bit", -1))
    }


def _describe(theirs: Meaning, ours: Meaning) -> str:
    parts = []
    for kind, side, other in (("missing", ours, theirs), ("extra", theirs, ours)):
        if found := set(side.structure).difference(other.structure):
            detectors = side.sizes["detectors"]
            example = " ".join(f"D{bit}" if bit < detectors else f"L{bit - detectors}" for bit in min(found))
            parts.append(f"{len(found)} {kind} error{'s, such as' if len(found) > 1 else ':'} {shortened(example)}")
    return "; ".join(parts)
