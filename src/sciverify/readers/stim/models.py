"""Detector error models, which are equal when their widths and their merged errors are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import stim

from sciverify.data.field import Field
from sciverify.data.run import Run, Series
from sciverify.readers.files import File
from sciverify.readers.stim.programs import MAX_WORDS, Meaning, parse_with, program_series, read_program, shortened

_ERROR = re.compile(r"\nerror(?:\[[^\]\n]*\])?\(([^)]*)\)(.*)")


class Model(NamedTuple):
    """`errors` has the probability of each set of bits that flip together. Observables follow the detectors."""

    detectors: int
    observables: int
    errors: dict[tuple[int, ...], float]


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return program_series(files, reference, _interpret, _describe)


def parse(path: str) -> Model:
    """A model with its loops unrolled and its errors merged. Raises ValueError."""
    return _merged(read_program(path, MAX_WORDS)[0])


def _merged(text: str) -> Model:
    model = parse_with(stim.DetectorErrorModel, text)
    column = _Columns(model.num_detectors).__getitem__
    errors: dict[tuple[int, ...], float] = {}
    # Stim prints probabilities in full, and reading its text is several times faster than walking its objects.
    for number, targets in _ERROR.findall(f"\n{model.flattened()}".replace(" ^", "")):
        bits = sorted(map(column, targets.split()))
        if len(set(bits)) < len(bits):
            bits = _without_pairs(bits)
        key, chance = tuple(bits), float(number)
        other = errors.get(key, 0.0)
        errors[key] = chance * (1 - other) + other * (1 - chance)
    return Model(
        model.num_detectors,
        model.num_observables,
        {bits: errors[bits] for bits in sorted(errors) if bits and errors[bits]},
    )


class _Columns(dict[str, int]):
    """The column of a target such as `D3` or `L0`."""

    def __init__(self, detectors: int) -> None:
        self.detectors = detectors

    def __missing__(self, target: str) -> int:
        return self.setdefault(target, int(target[1:]) + self.detectors * (target[0] == "L"))


def _without_pairs(bits: list[int]) -> list[int]:
    odd: set[int] = set()
    for bit in bits:
        odd ^= {bit}
    return sorted(odd)


def _interpret(path: str, max_words: int) -> Meaning:
    text, words = read_program(path, max_words)
    detectors, observables, errors = model = _merged(text)
    chances = np.fromiter(errors.values(), np.float64, len(errors))
    fields = {"probability": Field.of(chances, axes=("error",), coordinates=partial(_places, model))}
    return Meaning({"detectors": detectors, "observables": observables}, list(errors), fields, words)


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
