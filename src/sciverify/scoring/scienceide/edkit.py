"""The EDKit environment: evolved states in TOML or in a binary file, each run judged by the input that it names."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from sciverify.comparators.matching import Mismatch
from sciverify.comparators.pairing import Progress
from sciverify.data.access import read_bytes
from sciverify.data.errors import TaskError
from sciverify.data.field import Field
from sciverify.data.findings import Finding, Outcome
from sciverify.readers.everyday.documents import parse_toml
from sciverify.scoring.folder import Folder
from sciverify.scoring.judging import Judgement, Reference
from sciverify.scoring.profile import from_table
from sciverify.scoring.scienceide.contract import (
    Fields,
    Tally,
    bound_fraction,
    check_shape,
    is_number,
    largest_error,
    tolerance_of,
    vetted,
)
from sciverify.tolerances.rubric import Rubric
from sciverify.tolerances.tolerance import EXACT, Tolerance

RESULT, STATES = "result.toml", "states.bin"
Table = Mapping[str, Any]
_INPUT = "ic/{}/input.toml"
_INPUTS = {"nominal": "nominal", "altbuild": "nominal", "variant": "variant"}


class Settings(NamedTuple):
    """A profile's `[files]` table."""

    ignored_statuses: Sequence[str] = ()
    ignored_diagnostics: Sequence[str] = ()


class _Contract:
    """What the two kinds share. `examine` checks one run's form, and gives its states by name."""

    file = RESULT

    def __init__(self, document: Table, files: Table) -> None:
        comparison = self.comparison = document["comparison"]
        self.settings = from_table(Settings, files, "the profile's [files]")
        self.tolerance = tolerance_of(comparison, required=())
        self.rubric = Rubric(self.tolerance)
        self.overrides = {
            name: tolerance_of({**comparison, **table}, required=())
            for name, table in (comparison.get("case_overrides") or {}).items()
        }

    def terms(self, folder: str) -> Any:
        paths = [os.path.join(folder, _INPUT.format(name)) for name in ("nominal", "variant")]
        inputs = [read_bytes(path).decode("latin-1") for path in paths if os.path.isfile(path)]
        return [inputs, *(self.comparison.get(key) for key in ("atol", "rtol", "case_overrides", "scientific"))]

    def examine(self, output: Folder, task: Folder, tally: Tally) -> Fields:
        raise NotImplementedError

    def read_reference(self, output: Folder, task: Folder) -> Fields:
        if input_name(output) != "nominal":
            raise TaskError("the reference must be a run of the nominal input")
        if task.has(variant := _INPUT.format("variant")):
            task.load(variant, read_toml)
        tally = Tally(None)
        with _blaming_the_file():
            states = {name: vetted(field) for name, field in self.examine(output, task, tally).items()}
            known = {case["id"] for case in problem_of(output, task)["cases"]}
        for finding in tally.comparison().failures:
            raise Mismatch(finding.outcome, f"{finding.name}: {finding.message}")
        if unknown := self.overrides.keys() - known:
            raise TaskError(f"case_overrides names {min(unknown)}, which is no case of the input")
        if EXACT in map(self._tolerance_of, states):
            raise TaskError("atol and rtol are both 0, which no evolved state can meet")
        if not states and not tally.comparison().passed:
            raise TaskError("the input asks for no state, status or diagnostic to compare")
        return states

    def judge(self, output: Folder, reference: Reference, progress: Progress | None) -> Judgement:
        tally, found = Tally(progress, margins=True), []
        with _blaming_the_file():
            states = self.examine(output, reference.task, tally)
        for name, ours in reference.parsed.items():
            with tally.attempt(self.file):
                if name not in states:
                    raise Mismatch(Outcome.MISSING, f"the reference's case {name} is missing")
                check_shape(states[name].shape, ours.shape)
                found += tally.compare(self.file, {name: states[name]}, {name: ours}, Rubric(self._tolerance_of(name)))
        fraction = bound_fraction(found)
        details = {"value": fraction, "bound_fraction": fraction, "distance": largest_error(found)}
        return Judgement(tally.comparison(), details=details)

    def _tolerance_of(self, case: str) -> Tolerance:
        return self.overrides.get(case, self.tolerance)


class States(_Contract):
    def examine(self, output: Folder, task: Folder, tally: Tally) -> Fields:
        problem, states = problem_of(output, task), {}
        results = results_of(output, problem)
        for case in problem["cases"]:
            name, result = case["id"], results[case["id"]]
            tally.add(RESULT, *self._reports(case, result))
            if case.get("mode") == "api":
                continue
            _check_times(case, result)
            states[name] = Field.of(states_of(case, result), axes=("time", "element"))
            for measure in case.get("measure", ()):
                numbers(result["observables"][measure], (len(case["times"]),), f"{name}: {measure}")
        return states

    def _reports(self, case: Table, result: Table) -> Iterator[Finding]:
        """What the run says of itself: its statuses and diagnostics."""
        wanted, said = (
            {key: value for key, value in table.items() if key not in self.settings.ignored_statuses}
            for table in (case.get("expected_statuses", {}), result.get("statuses", {}))
        )
        held = {key: key in wanted and said[key] == wanted[key] for key in said}
        absent = list(wanted.keys() - said)
        for key, limits in case.get("diagnostic_requirements", {}).items():
            if key in self.settings.ignored_diagnostics:
                continue
            if not is_number(value := result.get("diagnostics", {}).get(key)):
                absent.append(key)
            else:
                least, most, exact = (limits.get(limit, value) for limit in ("min", "max", "eq"))
                held[key] = held.get(key, True) and least <= value <= most and value == exact
        if absent:
            raise Mismatch(Outcome.MISSING, f"{RESULT}: {case['id']} does not report {min(absent)}")
        for key, holds in held.items():
            name = f"{case['id']}/{key}"
            if holds:
                yield Finding(Outcome.PASSED, RESULT, name, 1)
            else:
                yield Finding(Outcome.WRONG_LABEL, RESULT, name, 1, message="it is not what the input asks for")


class BinaryStates(_Contract):
    file = STATES

    def examine(self, output: Folder, task: Folder, tally: Tally) -> Fields:
        from sciverify.readers.everyday import raw

        problem, result = problem_of(output, task), output.load(RESULT, read_toml)
        case = problem["cases"][0]
        dimension = 2 ** case["hamiltonian"]["L"]
        wanted = {"check": problem["check"], "case": case["id"], "dimension": dimension, "states_file": STATES}
        for key, value in wanted.items():
            if result[key] != value or type(result[key]) is not type(value):
                raise ValueError(f"{key} is not {value!r}")
        _check_times(case, result)
        without_links = Folder(output.path, output.watch, links=False, model=output.model)
        shape = len(case["times"]), dimension
        return {case["id"]: without_links.read(STATES, lambda path: raw.parse(path, "<c16", shape))}


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    """TOML can hold anything where a table or a number is expected."""
    try:
        yield
    except KeyError as error:
        raise Mismatch(Outcome.MISSING, f"{RESULT} or its input lacks {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise Mismatch(Outcome.UNREADABLE, f"{RESULT}: {error}") from error


def read_toml(path: str) -> Table:
    document = parse_toml(read_bytes(path, dear=True).decode(), path)
    if type(document.get("schema_version")) is not int or document["schema_version"] != 1:
        raise ValueError("schema_version is not 1")
    return document


def input_name(output: Folder) -> str:
    lines = output.read("run.ok", lambda path: read_bytes(path).decode()).splitlines()
    said = {key.strip(): value.strip() for key, mark, value in (line.partition("=") for line in lines) if mark}
    if said.get("ic") not in _INPUTS:
        raise Mismatch(Outcome.UNREADABLE, f"run.ok: ic must be one of {', '.join(_INPUTS)}")
    return _INPUTS[said["ic"]]


def problem_of(output: Folder, task: Folder) -> Table:
    """The input that this run says it solved."""
    return task.load(_INPUT.format(input_name(output)), read_toml)


def results_of(output: Folder, problem: Table) -> Mapping[str, Table]:
    result = output.load(RESULT, read_toml)
    cases = {case["id"]: case for case in result["cases"]}
    names = [case["id"] for case in problem["cases"]]
    each_once = len(result["cases"]) == len(cases) == len(names)
    if result["check"] != problem["check"] or cases.keys() != set(names) or not each_once:
        raise ValueError("its check or its cases are not those of the input")
    return cases


def states_of(case: Table, result: Table) -> np.ndarray:
    size = case["dimension"] ** 2 if case.get("observable") == "density" else len(case["state_real"])
    shape = len(case["times"]), size
    real, imaginary = (numbers(result[key], shape, f"{case['id']}: {key}") for key in ("states_real", "states_imag"))
    return real + 1j * imaginary


def numbers(values: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    """A list, or a list of lists, of finite numbers."""
    rows = values if len(shape) > 1 else [values]
    lists = isinstance(values, list) and all(isinstance(row, list) and len(row) == shape[-1] for row in rows)
    if not lists or not all(shape) or len(values) != shape[0]:
        raise Mismatch(Outcome.WRONG_SHAPE, f"{RESULT}: {name} does not have the shape {shape}")
    if not all(all(map(is_number, row)) for row in rows):
        raise Mismatch(Outcome.NON_FINITE, f"{RESULT}: {name} holds something other than finite numbers")
    return np.array(values, np.float64)


def _check_times(case: Table, result: Table) -> None:
    if result["times"] != case["times"] or not all(map(is_number, result["times"])):
        raise Mismatch(Outcome.WRONG_TIME, f"{RESULT}: the times of {case['id']} are not those of the input")
