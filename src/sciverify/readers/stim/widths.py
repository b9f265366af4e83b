"""How many bits a shot has. No result format records that, so it comes from the rubric or the reference's folder."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from sciverify.data.errors import TaskError
from sciverify.readers.files import File

MAX_WIDTH = 1 << 24
_PARTS = ("measurements", "detectors", "observables")
_OPTIONS = ("width", *_PARTS)
ADVICE = "put its .stim or .dem file beside it, or give `width` in a [[read]] table of the rubric"


class Width(NamedTuple):
    """The bits of a shot, and how they divide, in this order, if that is known."""

    width: int
    measurements: int | None = None
    detectors: int | None = None
    observables: int | None = None

    @classmethod
    def of(cls, measurements: int = 0, detectors: int = 0, observables: int = 0) -> Width:
        return cls(measurements + detectors + observables, measurements, detectors, observables)

    @property
    def terms(self) -> dict[str, int]:
        return {name: count for name, count in self._asdict().items() if count is not None}


def width_from_options(file: File) -> Width | None:
    options = {key: value for key, value in file.options.items() if key != "format"}
    for key, value in options.items():
        if key not in _OPTIONS:
            raise TaskError(f"{file.name}: Stim's shots have no option {key!r}; use {', '.join(_OPTIONS)}")
        if type(value) is not int or value < 0:
            raise TaskError(f"{file.name}: {key}={value!r} is not a number of bits; use a whole number, like 24")
    if not options:
        return None
    parts = {key: options[key] for key in _PARTS if key in options}
    width = Width.of(**parts) if parts else Width(options["width"])
    if options.get("width", width.width) != width.width:
        raise TaskError(f"{file.name}: width={options['width']}, but {' + '.join(parts)} is {width.width}")
    if not 0 < width.width <= MAX_WIDTH:
        raise TaskError(f"{file.name}: a shot of {width.width} bits is not supported; use from 1 to {MAX_WIDTH}")
    return width


class Surroundings:
    """The circuits and models beside shot files. Each folder is listed once, and each program parsed once."""

    def __init__(self) -> None:
        self._programs: dict[str, list[str]] = {}
        self._sizes: dict[str, Width] = {}

    def width(self, file: File, check: Callable[[Width], object]) -> Width | None:
        """The likeliest kind of record for which `check` raises no ValueError. None if nothing lies beside the file."""
        sizes = self._sizes_beside(file)
        if sizes is None:
            return None
        _, measurements, detectors, observables = (count or 0 for count in sizes)
        kinds = {
            "det": Width.of(0, detectors, observables),
            "meas": Width.of(measurements),
            "": Width.of(0, detectors),
            "obs": Width.of(0, 0, observables),
        }
        words = re.findall(r"(?<![a-z])(det|meas|obs)", os.path.splitext(file.basename)[0].lower())
        first = [kinds[words[0]]] if len(set(words)) == 1 else []
        widths = [width for width in dict.fromkeys([*first, *kinds.values()]) if 0 < width.width <= MAX_WIDTH]
        causes = []
        for width in widths:
            try:
                check(width)
                return width
            except ValueError as error:
                causes.append(f"at the {width.width} bits a shot of the circuit or model beside it, {error}")
        raise ValueError(causes[0] if causes else f"the circuit or model beside it gives no usable width; {ADVICE}")

    def _sizes_beside(self, file: File) -> Width | None:
        folder, name = os.path.split(file.path)
        if folder not in self._programs:
            with os.scandir(folder or ".") as entries:
                self._programs[folder] = sorted(
                    entry.name
                    for entry in entries
                    if re.fullmatch(r"(?i)[^.].*\.(stim|dem)", entry.name) and entry.is_file()
                )
        programs = self._programs[folder]
        stem = os.path.splitext(name)[0]
        programs = [program for program in programs if os.path.splitext(program)[0] == stem] or programs
        # A circuit knows its measurements too.
        programs = [program for program in programs if program.lower().endswith(".stim")] or programs
        sizes = {self._sizes_of(os.path.join(folder, program)) for program in programs}
        if len(sizes) > 1:
            raise ValueError(
                f"the circuits or models beside it differ in width; name its own {stem}.stim or {stem}.dem, "
                "or give `width` in a [[read]] table of the rubric"
            )
        return sizes.pop() if sizes else None

    def _sizes_of(self, path: str) -> Width:
        if path not in self._sizes:
            import stim

            from sciverify.readers.stim.programs import parse_with, read_program

            constructor = stim.Circuit if path.lower().endswith(".stim") else stim.DetectorErrorModel
            try:
                program = parse_with(constructor, read_program(path, None)[0])
            except ValueError as error:
                raise ValueError(f"its width should come from {os.path.basename(path)}, but {error}") from error
            self._sizes[path] = Width.of(*(getattr(program, f"num_{part}", 0) for part in _PARTS))
        return self._sizes[path]
