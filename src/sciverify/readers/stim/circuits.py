"""Stim circuits, which are equal when they are the same instructions once their loops are unrolled."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

import numpy as np
import stim

from sciverify.data.field import Field
from sciverify.data.run import Run, Series
from sciverify.readers.files import File
from sciverify.readers.stim.programs import Language, Meaning, program_series, shortened

_ANNOTATIONS = ("DETECTOR", "QUBIT_COORDS")


def read(files: list[File], reference: Run | None) -> Iterator[Series]:
    return program_series(files, reference, Language(stim.Circuit, _interpret, _describe))


def _interpret(circuit: stim.Circuit) -> Meaning:
    structure = str(circuit).split("\n") if len(circuit) else []
    numbers: dict[str, tuple[list[float], list[int]]] = {"probability": ([], []), "coordinate": ([], [])}
    # Stim prints only six digits of an argument. Most are detectors', which it gives quickest all at once.
    coordinates = iter(circuit.get_detector_coordinates().values())
    for index, line in enumerate(structure):
        if line.startswith("DETECTOR"):
            arguments = next(coordinates)
        else:
            arguments = circuit[index].gate_args_copy() if "(" in line else []
        if arguments and not line.startswith("OBSERVABLE_INCLUDE"):
            values, places = numbers["coordinate" if line.startswith(_ANNOTATIONS) else "probability"]
            values += arguments
            places += [index + 1] * len(arguments)
            shown = "_, " * (len(arguments) - 1) + "_"
        elif arguments:
            shown = f"{arguments[0]:.0f}"
        else:
            continue
        structure[index] = f"{line.rpartition('(')[0]}({shown}){line.rpartition(')')[2]}"
    fields = {
        name: Field.of(np.array(values, np.float64), axes=(name,), coordinates=partial(_places, name, places))
        for name, (values, places) in numbers.items()
    }
    sizes = {name: getattr(circuit, f"num_{name}") for name in ("qubits", "measurements", "detectors", "observables")}
    return Meaning(sizes, structure, fields)


def _places(axis: str, places: list[int]) -> dict[str, Field]:
    return {"instruction": Field.of(places, axes=(axis,))}


def _describe(theirs: Meaning, ours: Meaning) -> str:
    pairs = enumerate(zip_longest(theirs.structure, ours.structure, fillvalue="the end"), 1)
    number, (found, expected) = next((number, pair) for number, pair in pairs if pair[0] != pair[1])
    same = next((n for n, pair in enumerate(zip(found, expected, strict=False)) if pair[0] != pair[1]), 0)
    if same > 60:
        found, expected = (f"{line.split()[0]} ...{line[same - 20 :]}" for line in (found, expected))
    return f"{shortened(found)} in place of {shortened(expected)}, at unrolled instruction {number}"
